"""What every env shares: the game inside, the start of a dialog, and ways to look at it."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from multiwoz_env.core.observations import OBSERVATION_SIZES
from multiwoz_env.encoding.codes import SYSTEM, USER
from multiwoz_env.engine.dialogs import UNOBSERVED
from multiwoz_env.engine.game import Game
from multiwoz_env.engine.options import MAX_SEED, MAX_TURNS, check_choice, check_count
from multiwoz_env.engine.policies import gating_of, load_policy
from multiwoz_env.engine.scores import dialog_scores
from multiwoz_env.engine.suites import encode_goals
from multiwoz_env.envs.interface import RENDER_MODES, Interface, bits_space, split_options
from multiwoz_env.errors import InputError, ResetNeeded
from multiwoz_env.records.rendering import describe
from multiwoz_env.records.transcripts import transcript

OVER = "no dialog is running: call reset() first"


class Shell:
    """Mixed into each env. `size` is None for a single dialog, whose arrays have no batch axis."""

    render_mode: str | None

    def _set_up(
        self,
        agents: tuple[str, ...],
        size: int | None,
        options: dict[str, Any],
        partners: dict[str, Any],
    ) -> None:
        options = dict(options)
        max_cycles = options.pop("max_cycles", None)
        settings = {
            name: options.pop(name) for name in ("threads", "record") if size is not None and name in options
        }
        track = split_options(options)[0].track
        policies = {role: load_policy(spec, role, track) for role, spec in partners.items()}
        rules, presentation = split_options(gating_of(policies.get("system")) | options)
        self.render_mode = presentation.render_mode
        record = settings.pop("record", False) or size is None or self.render_mode is not None
        self.game = Game(1 if size is None else size, rules, **policies, record=record, **settings)
        self._interface = Interface(agents, presentation, () if size is None else (size,))
        self._single = size is None
        self._printed = (self.game.dialog_id(0), 0)
        self.state_space = bits_space(sum(OBSERVATION_SIZES))
        self.max_cycles = max_cycles

    @property
    def max_cycles(self) -> int | None:
        """The steps after which a dialog is truncated."""
        return self._max_cycles

    @max_cycles.setter
    def max_cycles(self, steps: int | None) -> None:
        utterances = 0
        if steps is not None:
            check_count("max_cycles", steps, 1 << 62)
            user, system = self.game.partners
            # With a partner a step is two utterances, and a partner user has spoken once before the first.
            utterances = min(steps, 2 * MAX_TURNS) * (1 if user is system is None else 2) + (user is not None)
        self.game.set_rules(max_utterances=utterances)
        self._max_cycles = steps

    def _start(
        self,
        seed: Any,
        options: Mapping[str, Any] | None,
        user_observations: np.ndarray = UNOBSERVED,
        system_observations: np.ndarray = UNOBSERVED,
        rows: np.ndarray | None = None,
    ) -> None:
        goals = None
        if options is not None:
            if not isinstance(options, Mapping):
                raise InputError(f"options must be a dict, not {type(options).__name__}")
            if rows is None and "reset_mask" in options:
                raise InputError("reset_mask is for Gymnasium's vector envs")
            goals = self._given_goals(options.get("goal"), self.game.size if rows is None else len(rows))
        if seed is not None and rows is not None:
            raise InputError("a seed restarts every dialog, so it does not go with reset_mask")
        if self._single and seed is not None:
            check_count("seed", seed, MAX_SEED, lowest=0)
        self.game.restart(seed, user_observations, system_observations, rows, goals)
        if self.render_mode == "human":
            self.render()

    def _given_goals(self, goal: Any, count: int) -> Any:
        if goal is None:
            return None
        if self._single or not isinstance(goal, list | tuple):
            return encode_goals([("goal", goal)], self.game.world).repeated(count)
        if len(goal) != count:
            raise InputError(f"expected one goal or {count}, not {len(goal)}")
        return encode_goals(
            [(f"goal {number}", each) for number, each in enumerate(goal, 1)], self.game.world
        )

    def _row(self, index: int) -> int:
        check_count("the dialog's index", index, self.game.size - 1, lowest=0)
        if not self.game.records["episode"][index]:
            raise ResetNeeded(OVER)
        return index

    def _recorded_row(self, index: int) -> int:
        if not self.game.recording:
            raise InputError("this batch keeps no transcripts; make it with record=True")
        return self._row(index)

    def state(self) -> np.ndarray:
        """The user's observation and the system's, joined."""
        self._row(0)
        state = np.hstack([self.game.observe(USER), self.game.observe(SYSTEM)])
        return state[0] if self._single else state

    def transcript(self, index: int = 0) -> dict[str, Any]:
        """The dialog so far. A batch keeps transcripts only if it was made with `record=True`."""
        return transcript(self.game, self._recorded_row(index))

    def score(self, index: int = 0) -> dict[str, Any]:
        """Both kinds of score, as if the dialog ended now."""
        return dialog_scores(self.game.counts(np.array([self._row(index)])))[0]

    def render(self, mode: str | None = None) -> Any:
        """The dialog (of a batch, the first) as text: returned if "ansi", printed as it grows if "human"."""
        if (mode or self.render_mode) is None:
            return None
        check_choice("render mode", mode or self.render_mode, RENDER_MODES)
        self._recorded_row(0)
        if (mode or self.render_mode) == "ansi":
            return "\n".join(describe(self.game, 0))
        dialog = self.game.dialog_id(0)
        printed = self._printed[1] if self._printed[0] == dialog else 0
        blocks = describe(self.game, 0, printed)
        for block in blocks:
            print(block)
        self._printed = (dialog, printed + len(blocks))
        return None

    def close(self, **_: Any) -> None:
        """An env holds nothing that needs closing."""
