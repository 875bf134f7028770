"""The game in English: NLG and NLU are a channel between speak and hear."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np

from multiwoz_env.corpus.dialogs import SPLITS
from multiwoz_env.encoding.codes import MAX_ACTS, SYSTEM, USER
from multiwoz_env.engine.dialogs import UNOBSERVED
from multiwoz_env.engine.game import Game
from multiwoz_env.engine.kernels import START
from multiwoz_env.engine.options import Options, check_choice
from multiwoz_env.engine.policies import Policy, Speakers, load_policy
from multiwoz_env.engine.suites import Suite
from multiwoz_env.engine.world import World
from multiwoz_env.errors import InputError
from multiwoz_env.ontology import ROLES, Act
from multiwoz_env.plugins import load_optional
from multiwoz_env.text.mining import load_mined
from multiwoz_env.text.nlg import Nlg
from multiwoz_env.text_game.answers import Answers
from multiwoz_env.text_game.listener import Listener, Nlu, topic_of

TEXT_VERSION = 0
"""Of the simulated user's templates, NLU and way of listening, which all move a text system's scores."""

USER_NLU = "milu"
USER_TEMPLATES = ("written", *SPLITS)


@dataclass(frozen=True)
class Pipeline:
    """A text system in three modules. The core tracks its state, and books what its policy says."""

    nlu: Nlu
    policy: Any = "rule"
    nlg: Nlg = field(default_factory=Nlg)


@dataclass(frozen=True)
class TextUser:
    """An act-level user with a voice."""

    policy: Policy
    nlg: Nlg

    @classmethod
    def of(cls, spec: Any = "agenda", templates: Any = "written", track: str = "standard") -> "TextUser":
        """`templates` is "written", the corpus split whose mined templates it prefers, or an `Nlg`."""
        policy = action_policy(spec, "user", track)
        if isinstance(templates, Nlg):
            return cls(policy, templates)
        check_choice("user_templates", templates, USER_TEMPLATES)
        return cls(policy, Nlg(mined=None if templates == "written" else load_mined(templates)))


def action_policy(spec: Any, role: str, track: str) -> Policy:
    policy = load_policy(spec, role, track)
    if isinstance(policy, Speakers):
        raise InputError(
            f"in the text game a {role} policy is a name, a checkpoint or a callable from observations to "
            "actions, not an object with respond()"
        )
    return policy


@lru_cache(maxsize=2)
def _listener(world: World) -> Listener:
    """Shared by all games, so that the model is loaded once and a sentence is read once."""
    nlu = load_optional("multiwoz_baselines.nlu:load_nlu", "text")(USER_NLU)
    return Listener(nlu, Answers(world.tables, world.codec))


class TextGame(Game):
    """Without a `system`, the caller plays it through `reply`. As in DSTC8, a bare goodbye gets no reply."""

    def __init__(
        self,
        size: int,
        options: Options,
        user: TextUser,
        system: Pipeline | None = None,
        world: World | None = None,
    ) -> None:
        policy = None if system is None else action_policy(system.policy, "system", options.track)
        super().__init__(size, options, user.policy, policy, record=True, world=world)
        self._user, self._system = user, system
        _listener(self.world)  # so that a missing extra shows at once
        self.texts: list[list[str]] = [[] for _ in range(size)]

    def text(self, row: int, utterance: int) -> str | None:
        return self.texts[row][utterance] if utterance < len(self.texts[row]) else ""

    def replies(self, rows: np.ndarray) -> np.ndarray:
        """How often the system has spoken in each dialog."""
        return np.array([len(self.texts[row]) // 2 for row in rows.tolist()])

    def advance(
        self,
        command: int,
        user_observations: np.ndarray = UNOBSERVED,
        system_observations: np.ndarray = UNOBSERVED,
        rows: np.ndarray | None = None,
        goals: Suite | None = None,
    ) -> None:
        """Start dialogs, and play them until the caller is due or, with a pipeline, to their end."""
        assert command == START, "the caller moves through `reply`"
        rows = self.checked_rows(rows)
        self.play(START, rows=rows, goals=goals)
        for row in rows.tolist():
            self.texts[row] = []
        self._let_user_speak()
        while self._system and len(rows := self.rows_due(SYSTEM)):
            texts = self._put_into_words(SYSTEM, rows, self._let_policy_speak(SYSTEM, rows), self._system.nlg)
            self.hear(rows, self._as_understood(rows, texts))
            self._let_user_speak()

    def reply(self, rows: np.ndarray, texts: Sequence[str]) -> None:
        """The caller's move. What the user understands stands for its acts, but words book nothing."""
        understood = self._as_understood(rows, texts)
        ledger = (self.records["ledger"], self.records["ledger_domains"], self.records["domain"]["booked"])
        before = [part.copy() for part in ledger]
        heard = self.speak(rows, understood)
        for part, saved in zip(ledger, before, strict=True):
            part[...] = saved
        self.signals[rows] = 0
        self.hear(rows, heard)
        for row, text in zip(rows.tolist(), texts, strict=True):
            self.texts[row].append(text)
        self._let_user_speak()

    def _let_policy_speak(self, role: int, rows: np.ndarray) -> list[list[Act]]:
        if callable(self.partners[role]):
            self.ask_policy(role, rows)
        return self.speak(rows)

    def _put_into_words(self, role: int, rows: np.ndarray, turns: list[list[Act]], nlg: Nlg) -> list[str]:
        # Wording is luck like any other: it depends on the seed and the dialog's number alone.
        luck = self.records[["salt", "utterances"]][rows].tolist()
        for row, acts, (salt, number) in zip(rows.tolist(), turns, luck, strict=True):
            self.texts[row].append(nlg.say(ROLES[role], acts, random.Random(f"{salt} {number}")))
        return [self.texts[row][-1] for row in rows.tolist()]

    def _let_user_speak(self) -> None:
        rows = self.rows_due(USER)
        if not len(rows):
            return
        turns = self._let_policy_speak(USER, rows)
        texts = self._put_into_words(USER, rows, turns, self._user.nlg)
        leaving = self.records["user_ended"][rows] & (self.records["utterances"][rows] > 0)
        leaving &= np.array([topic_of(acts) is None for acts in turns])
        if self._system and len(places := np.flatnonzero(~leaving).tolist()):
            contexts = [self.texts[rows[place]][:-1] for place in places]
            understood = self._system.nlu.understand([texts[place] for place in places], contexts)
            for place, acts in zip(places, understood, strict=True):
                turns[place] = acts[:MAX_ACTS]
        self.hear(rows, turns)
        self.say(rows[leaving], [[]] * int(leaving.sum()))

    def _as_understood(self, rows: np.ndarray, texts: Sequence[str]) -> list[list[Act]]:
        spoken = self.records["utterances"][rows].tolist()
        own_turns = [self.acts(row, count - 1) for row, count in zip(rows.tolist(), spoken, strict=True)]
        return _listener(self.world).understand(texts, own_turns)
