"""The game in English: NLG and NLU are a channel between speak and hear."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np

from multiwoz_env.corpus.dialogs import SPLITS
from multiwoz_env.encoding.codes import MAX_ACTS, SYSTEM, USER
from multiwoz_env.engine.batch import Rows
from multiwoz_env.engine.dialog_view import DialogView
from multiwoz_env.engine.game import Game
from multiwoz_env.engine.options import Options, check_choice
from multiwoz_env.engine.policies import Policy, Speakers, load_policy, members
from multiwoz_env.engine.suites import Suite
from multiwoz_env.engine.world import World
from multiwoz_env.errors import InputError
from multiwoz_env.ontology import DOMAINS, ROLES, Act
from multiwoz_env.plugins import load_optional
from multiwoz_env.text.english import english
from multiwoz_env.text.lexicon import Lexicon
from multiwoz_env.text.mining import load_mined
from multiwoz_env.text.nlg import Nlg
from multiwoz_env.text.passage import Passage
from multiwoz_env.text.references import with_references
from multiwoz_env.text_game.listener import Nlu, understand
from multiwoz_env.text_game.topics import NAME_KINDS, Context

TEXT_DEFAULTS = {"references": True}  # of the options, on every track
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
    def of(cls, spec: Any = None, templates: Any = "written", track: str = "standard") -> "TextUser":
        """`templates` is "written", the corpus split whose mined templates it prefers, or an `Nlg`."""
        policy = action_policy(spec, "user", track)
        if isinstance(templates, Nlg):
            return cls(policy, templates)
        check_choice("user_templates", templates, USER_TEMPLATES)
        return cls(policy, Nlg(mined=None if templates == "written" else load_mined(templates)))


def action_policy(spec: Any, role: str, track: str) -> Policy:
    policy = load_policy(spec, role, track)
    if any(isinstance(member, Speakers) for member in members(policy)):
        raise InputError(
            f"in the text game a {role} policy is a name, a checkpoint or a callable from observations to "
            "actions, not an object with respond()"
        )
    return policy


def load_nlu(name: Any) -> Nlu:
    return load_optional("multiwoz_baselines.nlu:load_nlu", "text")(name)


@lru_cache(maxsize=2)
def lexicon_of(world: World) -> Lexicon:
    return Lexicon(world.tables)


def _context(dialog: DialogView) -> Context:
    turns = [dialog.acts(number, "heard" if number % 2 else "said") for number in range(dialog.utterances)]
    return Context.after(turns, dialog.booking_domain)


def _is_asked_to_choose(dialog: DialogView) -> bool:
    heard = dialog.last_heard()
    intents, listed = {act[1] for act in heard}, [act[0] for act in heard if act[2] in NAME_KINDS]
    return ("select" in intents or len(listed) > len(set(listed))) and not intents & {"nooffer", "nobook"}


class TextGame:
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
        settings = {"autoplay": False, "words_book": system is not None, "world": world}
        self._game = Game(size, options, user.policy, policy, record=True, **settings)
        self.batch, self._user, self._system = self._game.batch, user, system

    def replies(self, rows: np.ndarray) -> np.ndarray:
        """How often the system has spoken in each dialog."""
        return np.array([len(self.batch.dialog(row).texts) // 2 for row in rows.tolist()])

    def start(self, rows: Rows = None, goals: Suite | None = None) -> None:
        """Start dialogs, and play them until the caller is due or, with a pipeline, to their end."""
        self.batch.start(rows=rows, goals=goals)
        self._let_user_speak()
        while self._system and len(due := self.batch.rows_due(SYSTEM)):
            texts = self._let_policy_speak(SYSTEM, due, self._system.nlg)[1]
            self.batch.hear(due, self._as_understood(due, texts))
            self._let_user_speak()

    def reply(self, rows: np.ndarray, texts: Sequence[str]) -> None:
        """The caller's move. What the user understands stands for its acts."""
        heard = self.batch.speak(rows, self._as_understood(rows, texts))
        self.batch.hear(rows, heard, keep_rewards=False)
        for row, text in zip(rows.tolist(), texts, strict=True):
            self.batch.dialog(row).texts.append(text)
        self._let_user_speak()

    def _let_policy_speak(self, role: int, rows: np.ndarray, nlg: Nlg) -> tuple[list[list[Act]], list[str]]:
        self._game.hold_choices(role, rows)
        turns, dialogs = self.batch.speak(rows), list(map(self.batch.dialog, rows.tolist()))
        for dialog, acts in zip(dialogs, turns, strict=True):
            rng = random.Random(f"{dialog.salt} {dialog.utterances}")
            text = nlg.say(ROLES[role], acts, rng)
            # It has no act for choosing, and would otherwise seem to ignore the question.
            if role == USER and _is_asked_to_choose(dialog) and any(act[0] in DOMAINS for act in acts):
                text = f"{rng.choice(english()['leaves_the_choice'])} {text}"
            dialog.texts.append(text)
        return turns, [dialog.texts[-1] for dialog in dialogs]

    def _let_user_speak(self) -> None:
        rows = self.batch.rows_due(USER)
        if not len(rows):
            return
        turns, texts = self._let_policy_speak(USER, rows, self._user.nlg)
        dialogs = list(map(self.batch.dialog, rows.tolist()))
        leaving = np.array(
            [
                dialog.utterances > 0
                and dialog.is_goodbye(dialog.utterances)
                and not any(act[0] in DOMAINS for act in acts)
                for dialog, acts in zip(dialogs, turns, strict=True)
            ]
        )
        if self._system and len(places := np.flatnonzero(~leaving).tolist()):
            contexts = [dialogs[place].texts[:-1] for place in places]
            understood = self._system.nlu.understand([texts[place] for place in places], contexts)
            for place, acts in zip(places, understood, strict=True):
                passage = Passage(texts[place], lexicon_of(self.batch.world))
                turns[place] = with_references(acts, passage)[:MAX_ACTS]
        self.batch.hear(rows, turns)
        self.batch.say(rows[leaving], [[]] * int(leaving.sum()))

    def _as_understood(self, rows: np.ndarray, texts: Sequence[str]) -> list[list[Act]]:
        contexts = map(_context, map(self.batch.dialog, rows.tolist()))
        lexicon = lexicon_of(self.batch.world)
        return [understand(text, context, lexicon) for text, context in zip(texts, contexts, strict=True)]
