"""Dialogs in which partners play one or both sides."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import numpy as np

from multiwoz_env.encoding.codec import checked_acts
from multiwoz_env.encoding.codes import SYSTEM, USER
from multiwoz_env.engine.dialogs import UNOBSERVED, numeric_array
from multiwoz_env.engine.kernels import KEEP_SIGNALS, RUN_SCRIPTS, START
from multiwoz_env.engine.options import Options
from multiwoz_env.engine.policies import Policy, Script, Speakers
from multiwoz_env.engine.suites import Suite, encode_goals
from multiwoz_env.engine.talk import Talk
from multiwoz_env.errors import InputError, located
from multiwoz_env.ontology import ROLES, SYSTEM_ACTS, USER_ACTS

ACTION_SIZES = (len(USER_ACTS), len(SYSTEM_ACTS))


class Game(Talk):
    """After each move, partners speak until the caller is due. A role without a partner is the caller's."""

    def __init__(
        self,
        size: int,
        options: Options,
        user: Policy | None = None,
        system: Policy | None = None,
        *,
        record: bool = False,
        **settings: Any,
    ) -> None:
        self.partners = (user, system)
        speaks_acts = any(isinstance(partner, Speakers) for partner in self.partners)
        super().__init__(size, options, record=record or speaks_acts, **settings)
        self.set_rules(
            script=[partner.code if isinstance(partner, Script) else 0 for partner in self.partners]
        )
        self._python_roles = [
            role for role, p in enumerate(self.partners) if not isinstance(p, Script | None)
        ]
        self._speakers = {
            role: p.make(size) for role, p in enumerate(self.partners) if isinstance(p, Speakers)
        }
        self.plays_own_goals = False
        self._introduced: dict[int, tuple[int, int]] = {}

    def advance(
        self,
        command: int,
        user_observations: np.ndarray = UNOBSERVED,
        system_observations: np.ndarray = UNOBSERVED,
        rows: np.ndarray | None = None,
        goals: Suite | None = None,
    ) -> None:
        """As `play`, with the partners' replies. If a partner fails, the dialogs are as they were."""
        if not self._python_roles:
            self.play(command | RUN_SCRIPTS, user_observations, system_observations, rows, goals)
            return
        with self._undone_on_error():
            self.play(command, rows=rows, goals=goals)
            if self._speakers:
                self._introduce_speakers()
            self.play(RUN_SCRIPTS | KEEP_SIGNALS, rows=rows)
            while any([self._let_speak(role) for role in self._python_roles]):  # noqa: C419 (both must speak)
                pass
        self.play(KEEP_SIGNALS, user_observations, system_observations, rows)

    def restart(self, seed: Any, *arguments: Any) -> None:
        """Seed, and `advance` to new dialogs. If that fails, the old ones and their seed are as they were."""
        with self._undone_on_error() if self._python_roles else nullcontext():
            self.seed(seed)
            self.advance(START, *arguments)

    @contextmanager
    def _undone_on_error(self) -> Iterator[None]:
        arrays = (self.records, self.signals, self.given_suites, self.log[:, :1])  # a restart rewrites that
        saved = [array.copy() for array in arrays]
        attributes = vars(self) | {"_words": dict(self._words), "_introduced": dict(self._introduced)}
        try:
            yield
        except BaseException:
            vars(self).update(attributes)
            for array, before in zip(arrays, saved, strict=True):
                array[...] = before
            raise

    def _introduce_speakers(self) -> None:
        """Reset the objects of new dialogs. A user whose `reset` returns a goal plays that one."""
        for row in np.flatnonzero(self.records["running"] & (self.records["utterances"] == 0)).tolist():
            dialog = self.dialog_id(row)
            if self._introduced.get(row) == dialog:
                continue
            if SYSTEM in self._speakers:
                self._speakers[SYSTEM][row].reset()
            own = self._speakers[USER][row].reset(self.goal(row)) if USER in self._speakers else None
            if isinstance(own, dict) and json.dumps(own, default=str) != json.dumps(self.goal(row)):
                self.plays_own_goals = True
                suite = encode_goals(
                    [("the user's own goal", own)], self.world, playable=False, may_be_empty=False
                )
                self.records["episode"][row] -= 1
                self.play(START | KEEP_SIGNALS, rows=np.array([row]), goals=suite)
                self._words.pop(row)
            self._introduced[row] = dialog

    def _let_speak(self, role: int) -> bool:
        rows = self.rows_due(role)
        if not len(rows):
            return False
        if role in self._speakers:
            self._let_objects_speak(role, rows)
            self.play(RUN_SCRIPTS | KEEP_SIGNALS, rows=rows)
        else:
            self.ask_policy(role, rows)
            self.play(1 << role | RUN_SCRIPTS | KEEP_SIGNALS, rows=rows)
        return True

    def ask_policy(self, role: int, rows: np.ndarray) -> None:
        """Hold the actions that a callable partner chooses for `rows`."""
        policy: Any = self.partners[role]
        owner = f"the {ROLES[role]} policy"
        bits = numeric_array(policy(self.observe(role, rows)), (len(rows), ACTION_SIZES[role]), owner)
        if not self.set_actions(role, bits, rows):
            raise InputError(f"the action of {owner} must hold only 0 and 1")

    def _let_objects_speak(self, role: int, rows: np.ndarray) -> None:
        turns, ended = [], []
        for row in rows.tolist():
            speaker = self._speakers[role][row]
            reply = speaker.respond([list(act) for act in self.last_heard(row)])
            with located(f"{type(speaker).__name__}.respond"):
                turns.append(checked_acts(reply))
            if hasattr(speaker, "is_terminated"):
                ended.append(bool(speaker.is_terminated()))
            else:
                ended.append(any(intent == "bye" for _, intent, _, _ in turns[-1]))
        self.say(rows, turns, ended)
