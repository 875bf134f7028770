"""A batch in which partners play one or both sides."""

import json
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np

from multiwoz_env.encoding.codec import checked_acts
from multiwoz_env.encoding.codes import USER
from multiwoz_env.engine.arrays import ACTION_SIZES, ACTION_SLICES, UNOBSERVED, numeric_array
from multiwoz_env.engine.batch import Batch, Rows
from multiwoz_env.engine.options import Options
from multiwoz_env.engine.policies import Actor, Mix, Policy, Script, Speakers, is_private, members, trait
from multiwoz_env.engine.suites import Suite, encode_goals
from multiwoz_env.errors import InputError, located
from multiwoz_env.ontology import ACTS, ROLES, SYSTEM_AGENTS

_NO_UNDO = nullcontext()

Starts = Sequence[tuple[Rows, Suite | None]]
"""Groups of rows, each with its goals or with None for the batch's own."""


def _script(policy: Policy | None) -> int:
    return policy.code if isinstance(policy, Script) else 0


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
        weights = user.weights if isinstance(user, Mix) else (1,)
        users = [(_script(member), weight) for member, weight in zip(members(user), weights, strict=True)]
        # Those that play in Python, by role and place in the mix.
        self._players: dict[tuple[int, int], Actor | list[Any]] = {
            (role, place): member if isinstance(member, Actor) else member.make(size)
            for role, partner in enumerate((user, system))
            for place, member in enumerate(members(partner))
            if isinstance(member, Actor | Speakers)
        }
        record = record or any(isinstance(player, list) for player in self._players.values())
        self.batch = Batch(size, options, users=users, system=_script(system), record=record, **settings)
        self._team = system.for_each_agent() if isinstance(system, Actor) and is_private(system) else []
        self.plays_own_goals = False

    def undone_on_error(self) -> AbstractContextManager[None]:
        """Only a partner in Python can fail half way, so only that is worth a copy of the dialogs."""
        return self.batch.undone_on_error() if self._players else _NO_UNDO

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
        with self.undone_on_error():
            self.batch.seed(seed, rows=seeded_rows)
            for rows, goals in starts:
                self.batch.start(user, system, rows, goals, keep_rewards=keep_rewards)
            if self._players:
                self._let_partners_speak(user, system)

    def step(self, user: np.ndarray, system: np.ndarray, restart_ended: bool = False) -> None:
        """As `Batch.step`. If a partner fails, the dialogs are as they were."""
        if not self._players:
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

    def utter(self, role: int) -> None:
        """Without `autoplay`: one utterance by a role's partners, wherever they are due."""
        for key in self._players:
            if key[0] == role:
                self._let_speak(*key)
        self.batch.step(rows=self.batch.rows_due(role), keep_rewards=True)  # the compiled ones

    def _let_partners_speak(self, user: np.ndarray, system: np.ndarray) -> None:
        while any([self._let_speak(*key) for key in self._players]):  # noqa: C419 (all must speak)
            pass
        self.batch.observe_into(user, system)

    def _own(self, role: int, place: int, rows: np.ndarray) -> np.ndarray:
        return rows[self.batch.users_drawn(rows) == place] if role == USER else rows

    def _let_speak(self, role: int, place: int) -> bool:
        rows, player = self._own(role, place, self.batch.rows_due(role)), self._players[role, place]
        if len(rows) and isinstance(player, list):
            self._let_objects_speak(player, role, rows)
            self.batch.observe_into(UNOBSERVED, UNOBSERVED, rows)
        elif len(rows):
            self.hold_choices(role, rows)
            self.batch.step(rows=rows, keep_rewards=True)
        return len(rows) > 0

    def hold_choices(self, role: int, rows: np.ndarray) -> None:
        """Hold the actions that partners in Python choose. A script chooses when it speaks."""
        owner = f"the {ROLES[role]} policy"
        for (own_role, place), actor in self._players.items():
            own = self._own(role, place, rows)
            if own_role != role or not isinstance(actor, Actor) or not len(own):
                continue
            if not self.batch.hold(role, bits := self._choices(actor, role, own, owner), own):
                if role != USER and self._team:
                    owner = next(
                        a for a, acts in ACTION_SLICES.items() if not np.isin(bits[:, acts], (0, 1)).all()
                    )
                raise InputError(f"the action of {owner} must hold only 0 and 1")

    def _choices(self, actor: Actor, role: int, rows: np.ndarray, owner: str) -> np.ndarray:
        context, first = bool(trait(actor, "context")), self.batch.utterances(rows) < 2
        if role == USER or not self._team:
            chosen = actor.act(self.batch.observe(role, rows, context), rows.copy(), first)
            return numeric_array(chosen, (len(rows), ACTION_SIZES[role]), owner)
        parts = []
        for agent, member, seen in zip(
            SYSTEM_AGENTS, self._team, self.batch.observe_privately(rows, context), strict=True
        ):
            chosen = member.act({agent: seen.copy()}, rows.copy(), first.copy())
            if not isinstance(chosen, Mapping) or agent not in chosen:
                raise InputError(
                    "a private policy is given {agent: observations}, and must return {agent: actions}"
                )
            parts.append(numeric_array(chosen[agent], (len(rows), len(ACTS[agent])), agent))
        return np.hstack(parts)

    def _introduce_user(self, speaker: Any, row: int) -> None:
        """A user whose `reset` returns a goal plays that one."""
        own = speaker.reset(self.batch.dialog(row).goal(in_words=True))
        if isinstance(own, dict) and json.dumps(own, default=str) != json.dumps(
            self.batch.dialog(row).goal(in_words=True)
        ):
            self.plays_own_goals = True
            goals = [("the user's own goal", own)]
            suite = encode_goals(goals, self.batch.world, playable=False, may_be_empty=False)
            self.batch.start(rows=np.array([row], np.int64), goals=suite, keep_rewards=True, again=True)

    def _let_objects_speak(self, speakers: list[Any], role: int, rows: np.ndarray) -> None:
        turns, ended = [], []
        for row, utterances in zip(rows.tolist(), self.batch.utterances(rows).tolist(), strict=True):
            speaker = speakers[row]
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
