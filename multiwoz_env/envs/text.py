"""Gymnasium's API for the text game: the user's words in, the system's words out."""

import string
from typing import Any

import gymnasium

from multiwoz_env.core.state import SYSTEM_PAY
from multiwoz_env.database import Row
from multiwoz_env.engine.kernels import STRICT_SUCCESS, SUCCESS, TERMINATED, TRUNCATED
from multiwoz_env.engine.options import Options, check_choice
from multiwoz_env.envs.interface import RENDER_MODES
from multiwoz_env.envs.shell import OVER, Shell
from multiwoz_env.envs.single import METADATA
from multiwoz_env.errors import ResetNeeded
from multiwoz_env.text_game.game import TextGame, TextUser
from multiwoz_env.text_game.listener import MAX_TEXT_LENGTH, checked_text
from multiwoz_env.text_game.tools import Desk


class TextEnv(Shell, gymnasium.Env):
    """`MultiWOZ/Text-v0`: the whole system, by default on team reward against the agenda user.

    `search` and `book` may be called at any time between steps, and cost nothing.
    """

    metadata = METADATA
    game: TextGame

    def __init__(
        self,
        user: Any = "agenda",
        user_templates: Any = "written",
        render_mode: str | None = None,
        max_cycles: int | None = None,
        **options: Any,
    ) -> None:
        rules = Options.of(**{"reward": "team"} | options)
        if render_mode is not None:
            check_choice("render_mode", render_mode, RENDER_MODES)
        self.game = TextGame(1, rules, TextUser.of(user, user_templates, rules.track))
        self.render_mode, self.max_cycles = render_mode, max_cycles
        self._single, self._printed = True, (self.game.dialog_id(0), 0)
        self._desk = Desk(self.game)
        values = (value for rows in self.game.world.tables.values() for row in rows for value in row.values())
        letters = "".join(sorted(set(string.printable + "".join(values))))
        self.observation_space = gymnasium.spaces.Text(MAX_TEXT_LENGTH, min_length=0, charset=letters)
        self.action_space = gymnasium.spaces.Text(MAX_TEXT_LENGTH, min_length=0, charset=letters)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[str, dict]:
        self._start(seed, options)
        super().reset(seed=None if seed is None else int(seed))
        return self.game.texts[0][-1], self._info()

    def step(self, action: str) -> tuple[str, float, bool, bool, dict[str, Any]]:
        """The observation is the user's next turn, which is empty if the dialog was cut short."""
        if not self.game.records["running"][0]:
            raise ResetNeeded(OVER)
        self.game.reply(self.game.all_rows, [checked_text(action, "the action")])
        if self.render_mode == "human":
            self.render()
        texts, signals = self.game.texts[0], self.game.signals.tolist()[0]
        observation = texts[-1] if len(texts) % 2 else ""
        return observation, signals[SYSTEM_PAY], signals[TERMINATED] > 0, signals[TRUNCATED] > 0, self._info()

    def _info(self) -> dict[str, Any]:
        success, strict = (self.game.signals[0, [SUCCESS, STRICT_SUCCESS]] > 0).tolist()
        verdict = success if self.game.options.judge == "paper" else strict
        return {"is_success": verdict, "success": success, "strict_success": strict}

    def search(self, domain: str, /, **constraints: Any) -> list[Row]:
        """The database: see `Desk.search`."""
        return self._desk.search(domain, **constraints)

    def book(self, domain: str, /, **booking: Any) -> dict[str, Any]:
        """The booking service: see `Desk.book`."""
        return self._desk.book(domain, **booking)


def text_env(**options: Any) -> TextEnv:
    """The game in English, for any system that reads and writes text. Needs the `text` extra."""
    return TextEnv(**options)
