"""The `multiwoz-env` command. A subcommand is imported when it is called, since some load torch."""

from typing import Any, NamedTuple

import click

from multiwoz_env.cli.output import warnings_as_lines
from multiwoz_env.errors import InputError
from multiwoz_env.plugins import load_optional
from multiwoz_env.records.rendering import printable
from multiwoz_env.versions import PACKAGE_VERSION


class Lazy(NamedTuple):
    target: str  # module:name
    summary: str
    extra: str = "baselines"


class LazyGroup(click.Group):
    def __init__(self, *arguments: Any, lazy: dict[str, Lazy], **settings: Any) -> None:
        super().__init__(*arguments, **settings)
        self.lazy = lazy

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.lazy)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        command = self.lazy.get(cmd_name)
        return command and load_optional(command.target, command.extra)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, command.summary) for name, command in self.lazy.items()])

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with warnings_as_lines():
                return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (InputError, OSError) as error:
            raise click.ClickException(printable(str(error))) from None  # it may quote a file


_SETTINGS = {"show_default": True, "help_option_names": ["-h", "--help"], "max_content_width": 110}
_CLI, _POLICIES = "multiwoz_env.cli", "multiwoz_baselines.cli.train"
_COMMANDS = {
    "demo": Lazy(f"{_CLI}.play:demo_command", "Show one dialog."),
    "evaluate": Lazy(f"{_CLI}.play:evaluate_command", "Play a user against a system, and score them."),
    "score": Lazy(f"{_CLI}.play:score_command", "Score a file of transcripts."),
    "show": Lazy(f"{_CLI}.show:show_command", "Print a stored result, or transcripts."),
    "leaderboard": Lazy(f"{_CLI}.leaderboard:leaderboard_command", "Play every pair, and rank both sides."),
    "bench": Lazy(f"{_CLI}.bench:bench_command", "Time every interface."),
    "data": Lazy(f"{_CLI}.data:data", "Download the corpus."),
    "export": Lazy(f"{_CLI}.export:export_command", "Write episodes as a Minari dataset."),
    "train": Lazy(f"{_CLI}:train", "Train a baseline."),
    "reproduce": Lazy("multiwoz_baselines.cli.reproduce:reproduce_command", "Make the papers' tables."),
    "chat": Lazy("multiwoz_baselines.cli.chat:chat_command", "Talk to HCEDS.", "text"),
}
_TRAINERS = {
    "sl": Lazy(f"{_POLICIES}:sl_command", "Clone a user and one system from a corpus."),
    "sl-dsmadpl": Lazy(f"{_POLICIES}:sl_dsmadpl_command", "Clone a user and the eight gated system agents."),
    "madpl": Lazy(f"{_POLICIES}:madpl_command", "Actor-critic with a hybrid value network, from sl."),
    "dsmadpl": Lazy(f"{_POLICIES}:dsmadpl_command", "Domain-specific actor-critic, from sl-dsmadpl."),
    "mappo": Lazy(f"{_POLICIES}:mappo_command", "PPO for one system or a team; needs no corpus."),
    "hcenlu": Lazy("multiwoz_baselines.cli.train_nlu:hcenlu_command", "The NLU of HCEDS.", "text"),
}


@click.group(cls=LazyGroup, lazy=_COMMANDS, context_settings=_SETTINGS)
@click.version_option(PACKAGE_VERSION)
def main() -> None:
    """The MultiWOZ dialog task as a multi-agent environment."""


@click.group(cls=LazyGroup, lazy=_TRAINERS)
def train() -> None:
    """Train a baseline."""
