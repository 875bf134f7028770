"""Gymnasium's API for the text game: the user's words in, the system's words out."""

import numbers
import string
from collections.abc import Mapping
from typing import Any

import gymnasium
from gymnasium.vector.utils import create_shared_memory

from multiwoz_env.database import Row
from multiwoz_env.engine.options import Options, check_count
from multiwoz_env.engine.suites import Suite
from multiwoz_env.envs.interface import check_render_mode
from multiwoz_env.envs.shell import OVER, Shell
from multiwoz_env.envs.single import METADATA, verdicts
from multiwoz_env.errors import InputError, ResetNeeded
from multiwoz_env.text_game.game import TEXT_DEFAULTS, TextGame, TextUser
from multiwoz_env.text_game.listener import MAX_TEXT_LENGTH, checked_text
from multiwoz_env.text_game.tools import Tools


class Utterances(gymnasium.spaces.Text):
    """Gymnasium reads text from shared memory only once, and would repeat that for ever."""


@create_shared_memory.register(Utterances)
def _refuse_shared_memory(*_: Any, **__: Any) -> Any:
    raise gymnasium.error.CustomSpaceError("text needs vector_kwargs={'shared_memory': False}")


class TextEnv(Shell, gymnasium.Env):
    """`MultiWOZ/Text-v0`: the whole system, by default on team reward against the agenda user.

    `search`, `book` and `call` may be called at any time between steps, and cost nothing.
    """

    metadata = METADATA
    system_prompt = Tools.system_prompt
    _partner_roles = ("user",)

    def __init__(
        self,
        user: Any = None,
        user_templates: Any = "written",
        render_mode: str | None = None,
        max_cycles: int | None = None,
        **options: Any,
    ) -> None:
        rules = Options.of(**TEXT_DEFAULTS | {"reward": "team"} | options)
        check_render_mode(render_mode)
        self._text_game = TextGame(1, rules, TextUser.of(user, user_templates, rules.track))
        self.batch, self._tools = self._text_game.batch, Tools(self._text_game.batch)
        self.render_mode, self.max_cycles = render_mode, max_cycles
        values = (
            value for rows in self.batch.world.tables.values() for row in rows for value in row.values()
        )
        letters = "".join(sorted(set(string.printable + "".join(values))))
        self.observation_space = Utterances(MAX_TEXT_LENGTH, min_length=0, charset=letters)
        self.action_space = Utterances(MAX_TEXT_LENGTH, min_length=0, charset=letters)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[str, dict]:
        """The option "goal" is a goal, or the number of one of the env's `goals`, counting from 1."""
        number = options.get("goal") if isinstance(options, Mapping) else None
        if isinstance(number, numbers.Integral):
            ((rows, _),), goals = self._starts(seed, None), self._numbered_goal(number)
            self.batch.seed(seed, int(number) - 1)  # as `evaluate_text` plays it
        else:
            ((rows, goals),) = self._starts(seed, options)
            self.batch.seed(seed)
        self._text_game.start(rows, goals)
        super().reset(seed=None if seed is None else int(seed))
        observation, *_, info = self._results()
        return observation, info

    def _numbered_goal(self, number: Any) -> Suite | None:
        if not len(self.batch.suite):
            raise InputError("generated goals have no numbers; make the env with goals='benchmark' or a file")
        check_count("the goal's number", number, len(self.batch.suite))
        return self.batch.suite.part(int(number) - 1, int(number))

    def step(self, action: str) -> tuple[str, float, bool, bool, dict[str, Any]]:
        """The observation is the user's next turn, which is empty if the dialog was cut short."""
        if not self.batch.dialog(0).running:
            raise ResetNeeded(OVER)
        self._text_game.reply(self.batch.all_rows, [checked_text(action, "the action")])
        return self._results()

    def _results(self) -> tuple[str, float, bool, bool, dict[str, Any]]:
        if self.render_mode == "human":
            self.render()
        *_, reward, terminated, truncated, _, _, success, strict, _ = self.batch.result()
        texts, info = self.batch.dialog(0).texts, verdicts(self.batch.options.judge, success > 0, strict > 0)
        return texts[-1] if len(texts) % 2 else "", reward, terminated > 0, truncated > 0, info

    @property
    def tools(self) -> list[dict[str, Any]]:
        """The tools that `call` runs, as JSON schemas in the OpenAI format."""
        return self._tools.schemas

    def call(self, name: str, arguments: str | Mapping[str, Any] | None = None) -> dict[str, Any]:
        """A language model's tool call: see `Tools.call`."""
        return self._tools.call(name, arguments)

    def search(self, domain: str, /, **constraints: Any) -> list[Row]:
        """The database: see `Tools.search`."""
        return self._tools.search(domain, **constraints)

    def book(self, domain: str, /, **booking: Any) -> dict[str, Any]:
        """The booking service: see `Tools.book`."""
        return self._tools.book(domain, **booking)


def text_env(**options: Any) -> TextEnv:
    """The game in English, for any system that reads and writes text."""
    return TextEnv(**options)
