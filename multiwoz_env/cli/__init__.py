"""The `multiwoz-env` command. Subcommands are entry points, imported when they are called."""

from importlib.metadata import entry_points
from typing import Any

import click

from multiwoz_env.engine.policies import load_plugin
from multiwoz_env.errors import InputError
from multiwoz_env.versions import PACKAGE_VERSION


class PluginGroup(click.Group):
    """Its commands are the entry points of the group `multiwoz_env.{plugins}`."""

    def __init__(self, *arguments: Any, plugins: str, **settings: Any) -> None:
        super().__init__(*arguments, **settings)
        self._points = {point.name: point for point in entry_points(group=f"multiwoz_env.{plugins}")}

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(self._points)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return load_plugin(self._points[cmd_name]) if cmd_name in self._points else None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """Each group's own help lists its commands, since importing them all would load torch."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (InputError, OSError) as error:
            raise click.ClickException(str(error)) from None


_SETTINGS = {"show_default": True, "help_option_names": ["-h", "--help"], "max_content_width": 110}


@click.group(cls=PluginGroup, plugins="commands", context_settings=_SETTINGS)
@click.version_option(PACKAGE_VERSION)
def main() -> None:
    """The MultiWOZ dialog task as a multi-agent environment.

    \b
    Commands:
      demo         Show one dialog.
      evaluate     Play a user against a system, and print their scores.
      score        Score a file of transcripts.
      leaderboard  Play every user against every system, and rank them.
      bench        Time every interface.
      data         Download the corpus.
      train        Train a baseline.
      reproduce    Make the papers' tables.
      chat         Talk to HCEDS.
    """


@click.group(cls=PluginGroup, plugins="trainers")
def train() -> None:
    """Train a baseline.

    \b
    Commands:
      sl           Clone a user and one system from a corpus.
      sl-dsmadpl   Clone a user and the eight gated system agents.
      madpl        Actor-critic with a hybrid value network, from sl.
      dsmadpl      Domain-specific multi-agent actor-critic, from sl-dsmadpl.
      mappo        PPO with a central critic, after imitating the scripted pair; needs no corpus.
      hcenlu       The NLU of HCEDS.
    """
