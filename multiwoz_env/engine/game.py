"""A batch in which partners play one or both sides."""

import json
from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

import numpy as np

from multiwoz_env.encoding.codec import checked_acts
from multiwoz_env.encoding.codes import USER
from multiwoz_env.engine.arrays import ACTION_SIZES, UNOBSERVED, numeric_array
from multiwoz_env.engine.batch import Batch, Rows
from multiwoz_env.engine.options import Options
from multiwoz_env.engine.policies import Actor, Policy, Script, Speakers
from multiwoz_env.engine.suites import Suite, encode_goals
from multiwoz_env.errors import InputError, located
from multiwoz_env.ontology import ROLES

Starts = Sequence[tuple[Rows, Suite | None]]
"""Groups of rows, each with its goals or with None for the batch's own."""


class Game:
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
        self._python_roles = [role for role, p in enumerate(self.partners) if isinstance(p, Actor | Speakers)]
        record = record or any(isinstance(partner, Speakers) for partner in self.partners)
        scripts = [partner.code if isinstance(partner, Script) else 0 for partner in self.partners]
        self.batch = Batch(size, options, scripts=scripts, record=record, **settings)
        self._speakers = {
            role: p.make(size) for role, p in enumerate(self.partners) if isinstance(p, Speakers)
        }
        self.plays_own_goals = False

    def start(
        self,
        user: np.ndarray = UNOBSERVED,
        system: np.ndarray = UNOBSERVED,
        starts: Starts = ((None, None),),
        seed: Any = None,
        seeded_rows: Rows = None,
        keep_rewards: bool = False,
    ) -> None:
        """As `Batch.start`, after seeding. If a partner fails, the dialogs and seeds are as they were."""
        with self.batch.undone_on_error() if self._python_roles else nullcontext():
            self.batch.seed(seed, rows=seeded_rows)
            for rows, goals in starts:
                self.batch.start(user, system, rows, goals, keep_rewards=keep_rewards)
            if self._python_roles:
                self._let_partners_speak(user, system)

    def step(self, user: np.ndarray, system: np.ndarray, restart_ended: bool = False) -> None:
        """As `Batch.step`. If a partner fails, the dialogs are as they were."""
        if not self._python_roles:
            self.batch.step(user, system, None, restart_ended)
            return
        with self.batch.undone_on_error():
            self.batch.step(restart_ended=restart_ended)
            self._let_partners_speak(user, system)

    def reply(self) -> None:
        """Let partners answer what the caller said through the batch's own verbs."""
        with self.batch.undone_on_error():
            self.batch.observe_into(UNOBSERVED, UNOBSERVED)
            self._let_partners_speak(UNOBSERVED, UNOBSERVED)

    def _let_partners_speak(self, user: np.ndarray, system: np.ndarray) -> None:
        while any([self._let_speak(role) for role in self._python_roles]):  # noqa: C419 (both must speak)
            pass
        self.batch.observe_into(user, system)

    def _let_speak(self, role: int) -> bool:
        rows = self.batch.rows_due(role)
        if len(rows) and role in self._speakers:
            self._let_objects_speak(role, rows)
            self.batch.observe_into(UNOBSERVED, UNOBSERVED, rows)
        elif len(rows):
            self.hold_choices(role, rows)
            self.batch.step(rows=rows, keep_rewards=True)
        return len(rows) > 0

    def hold_choices(self, role: int, rows: np.ndarray) -> None:
        """Hold the actions that a partner in Python chooses. A script chooses when it speaks."""
        actor, owner = self.partners[role], f"the {ROLES[role]} policy"
        if isinstance(actor, Actor):
            chosen = actor.act(self.batch.observe(role, rows), rows.copy(), self.batch.utterances(rows) < 2)
            if not self.batch.hold(role, numeric_array(chosen, (len(rows), ACTION_SIZES[role]), owner), rows):
                raise InputError(f"the action of {owner} must hold only 0 and 1")

    def _introduce_user(self, speaker: Any, row: int) -> None:
        """A user whose `reset` returns a goal plays that one."""
        own = speaker.reset(self.batch.dialog(row).goal())
        if isinstance(own, dict) and json.dumps(own, default=str) != json.dumps(
            self.batch.dialog(row).goal()
        ):
            self.plays_own_goals = True
            goals = [("the user's own goal", own)]
            suite = encode_goals(goals, self.batch.world, playable=False, may_be_empty=False)
            self.batch.start(rows=np.array([row], np.int64), goals=suite, keep_rewards=True, again=True)

    def _let_objects_speak(self, role: int, rows: np.ndarray) -> None:
        turns, ended = [], []
        for row, utterances in zip(rows.tolist(), self.batch.utterances(rows).tolist(), strict=True):
            speaker = self._speakers[role][row]
            if utterances < 2:
                self._introduce_user(speaker, row) if role == USER else speaker.reset()
            reply = speaker.respond(list(map(list, self.batch.dialog(row).last_heard())))
            with located(f"{type(speaker).__name__}.respond"):
                turns.append(checked_acts(reply))
            if hasattr(speaker, "is_terminated"):
                ended.append(bool(speaker.is_terminated()))
            else:
                ended.append(any(intent == "bye" for _, intent, _, _ in turns[-1]))
        self.batch.say(rows, turns, ended)
