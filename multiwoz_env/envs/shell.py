"""What every env shares: the game inside, the start of a dialog, and ways to look at it."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from multiwoz_env.core.observations import observation_size
from multiwoz_env.encoding.codes import SYSTEM, USER
from multiwoz_env.engine.arrays import UNOBSERVED
from multiwoz_env.engine.batch import Batch, Rows
from multiwoz_env.engine.game import Game, Starts
from multiwoz_env.engine.options import MAX_SEED, MAX_TURNS, check_count
from multiwoz_env.engine.policies import gating_of, load_policy
from multiwoz_env.engine.scores import dialog_scores
from multiwoz_env.engine.suites import encode_goals
from multiwoz_env.envs.interface import Interface, bits_space, check_render_mode, split_options
from multiwoz_env.errors import InputError
from multiwoz_env.records.rendering import describe
from multiwoz_env.records.transcripts import transcripts

OVER = "no dialog is running: call reset() first"


class Shell:
    """Mixed into each env. `size` is None for a single dialog, whose arrays have no batch axis."""

    render_mode: str | None
    batch: Batch
    _single, _context = True, False
    _partner_roles: tuple[str, ...]
    _printed = (0, 0)  # a dialog's serial number, and how many of its blocks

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
        track = split_options(options, False)[0].track
        policies = {role: load_policy(spec, role, track) for role, spec in partners.items()}
        rules, presentation = split_options(
            gating_of(policies.get("system"), track) | options, len(agents) > 1
        )
        self.render_mode = presentation.render_mode
        record = settings.pop("record", False) or size is None or self.render_mode is not None
        self.game = Game(1 if size is None else size, rules, **policies, record=record, **settings)
        self.batch, self._partner_roles = self.game.batch, tuple(partners)
        self._interface = Interface(agents, presentation, () if size is None else (size,))
        self._single = size is None
        self._context = presentation.context
        self._shapes = [(self.batch.size, observation_size(role, self._context)) for role in (USER, SYSTEM)]
        self.state_space = bits_space(sum(width for _, width in self._shapes))
        self.max_cycles = max_cycles

    @property
    def max_cycles(self) -> int | None:
        """The steps after which a dialog is truncated."""
        return self._max_cycles

    @max_cycles.setter
    def max_cycles(self, steps: int | None) -> None:
        utterances = None
        if steps is not None:
            check_count("max_cycles", steps, 1 << 62)
            # With a partner a step is two utterances, and a partner user has spoken once before the first.
            roles = self._partner_roles
            utterances = min(steps, 2 * MAX_TURNS) * (1 + len(roles)) + ("user" in roles)
        self.batch.truncate_after(utterances)
        self._max_cycles = steps

    def _starts(self, seed: Any, options: Mapping[str, Any] | None, rows: Rows = None) -> Starts:
        """What the arguments of `reset` ask for. In a list of goals, None stands for one of the env's own."""
        if self._single and seed is not None:
            check_count("seed", seed, MAX_SEED, lowest=0)
        if options is not None and not isinstance(options, Mapping):
            raise InputError(f"options must be a dict, not {type(options).__name__}")
        if options and rows is None and "reset_mask" in options:
            raise InputError("reset_mask is for Gymnasium's vector envs")
        if not options or (goal := options.get("goal")) is None:
            return [(rows, None)]
        rows, world = self.batch.all_rows if rows is None else rows, self.batch.world
        if self._single or not isinstance(goal, list | tuple):
            return [(rows, encode_goals([("goal", goal)], world).repeated(len(rows)))]
        if len(goal) != len(rows):
            raise InputError(f"expected one goal or {len(rows)}, not {len(goal)}")
        given = np.array([each is not None for each in goal], bool)
        goals = [(f"goal {number}", each) for number, each in enumerate(goal, 1) if each is not None]
        return [(rows[given], encode_goals(goals, world)), (rows[~given], None)]

    def _start(
        self,
        seed: Any,
        options: Mapping[str, Any] | None,
        user: np.ndarray = UNOBSERVED,
        system: np.ndarray = UNOBSERVED,
        rows: Rows = None,
    ) -> None:
        self.game.start(user, system, self._starts(seed, options, rows), seed, rows)
        if self.render_mode == "human":
            self.render()

    def _row(self, index: int) -> np.ndarray:
        check_count("the dialog's index", index, self.batch.size - 1, lowest=0)
        self.batch.dialog(index)  # raises before the first reset
        return np.array([index])

    def _recorded_row(self, index: int) -> np.ndarray:
        if not self.batch.recording:
            raise InputError("this batch keeps no transcripts; make it with record=True")
        return self._row(index)

    def state(self) -> np.ndarray:
        """The user's observation and the system's, joined."""
        self._row(0)
        return self._state(None)[0] if self._single else self._state(None)

    def _state(self, rows: Rows) -> np.ndarray:
        return np.hstack([self.batch.observe(role, rows, self._context) for role in (USER, SYSTEM)])

    def transcript(self, index: int = 0) -> dict[str, Any]:
        """The dialog so far. A batch keeps transcripts only if it was made with `record=True`."""
        return transcripts(self.batch, self._recorded_row(index))[0]

    def score(self, index: int = 0) -> dict[str, Any]:
        """Both kinds of score, as if the dialog ended now."""
        return dialog_scores(self.batch.counts(self._row(index)))[0]

    def render(self, mode: str | None = None) -> Any:
        """The dialog (of a batch, the first) as text: returned if "ansi", printed as it grows if "human"."""
        if (mode or self.render_mode) is None:
            return None
        check_render_mode(mode)
        self._recorded_row(0)
        if (mode or self.render_mode) == "ansi":
            return "\n".join(describe(self.batch, 0))
        dialog = self.batch.dialog(0).serial
        printed = self._printed[1] if self._printed[0] == dialog else 0
        blocks = describe(self.batch, 0, printed)
        for block in blocks:
            print(block)
        self._printed = (dialog, printed + len(blocks))
        return None

    def close(self, **_: Any) -> None:
        """An env holds nothing that needs closing."""
