"""How the simulated user understands the system's text."""

import re
import textwrap
from collections.abc import Sequence
from typing import Protocol

from multiwoz_env.encoding.codes import MAX_ACTS
from multiwoz_env.errors import InputError
from multiwoz_env.ontology import DOMAINS, Act
from multiwoz_env.spelling import value_key
from multiwoz_env.text_game.answers import Answers
from multiwoz_env.text_game.topics import moved_to, named_domains

MAX_TEXT_LENGTH = 4000
_LONGEST_SENTENCE = 400
_REMEMBERED_SENTENCES = 50_000
_SLOTS_OF_FEW_VALUES = ("internet", "parking", "price")
_SENTENCE_END = re.compile(r"(?<=[.?!])(?<!\bst\.)\s+|\n", re.IGNORECASE)


class Nlu(Protocol):
    def understand(
        self,
        utterances: Sequence[str],
        contexts: Sequence[Sequence[str]] | None = None,
        speaker: str = "user",
    ) -> list[list[Act]]: ...


def checked_text(text: object, what: str) -> str:
    if not isinstance(text, str):
        raise InputError(f"{what} must be a string, not {type(text).__name__}")
    if len(text) > MAX_TEXT_LENGTH:
        raise InputError(f"{what} has {len(text)} characters, over the limit of {MAX_TEXT_LENGTH}")
    return text


def sentences_of(text: str) -> list[str]:
    return [
        piece
        for sentence in _SENTENCE_END.split(text)
        for piece in (
            textwrap.wrap(sentence, _LONGEST_SENTENCE) if len(sentence) > _LONGEST_SENTENCE else [sentence]
        )
        if piece.strip()
    ]


def topic_of(acts: Sequence[Act]) -> str | None:
    return next((domain for domain, _, _, _ in reversed(acts) if domain in DOMAINS), None)


class Listener:
    """Reads a sentence at a time. One that names no domain is about the domain that was spoken of last."""

    def __init__(self, nlu: Nlu, answers: Answers) -> None:
        self._nlu, self._answers = nlu, answers
        self._understood: dict[str, list[Act]] = {}

    def understand(self, texts: Sequence[str], own_turns: Sequence[Sequence[Act]]) -> list[list[Act]]:
        """The acts in each text, which replies to one of the user's `own_turns`."""
        turns = list(map(sentences_of, texts))
        if len(self._understood) > _REMEMBERED_SENTENCES:
            self._understood.clear()
        new = list(dict.fromkeys(one for turn in turns for one in turn if one not in self._understood))
        if new:
            self._understood.update(zip(new, self._nlu.understand(new, speaker="system"), strict=True))
        return [self._in_context(turn, own) for turn, own in zip(turns, own_turns, strict=True)]

    def _in_context(self, sentences: list[str], own_turn: Sequence[Act]) -> list[Act]:
        acts: list[Act] = []
        topic = topic_of(own_turn)
        for sentence in sentences:
            heard = self._understood[sentence]
            # "Gonville hotel" as a taxi's destination, or in a restaurant's address, is no change of subject.
            rest = sentence
            for _, _, slot, value in heard:
                rest = rest.replace(value, " ") if slot in ("addr", "depart", "dest") else rest
            named = named_domains(rest)
            if named and topic not in named:
                topic = named[0] if len(named) == 1 else None
            if topic:
                heard = heard if len(named) > 1 else [moved_to(topic, act) for act in heard]
                if not named:  # what fits no slot of the topic was misheard
                    heard = [act for act in heard if act[0] == topic or act[0] not in DOMAINS]
                asked = [act[2] for act in own_turn if act[:2] == (topic, "request")]
                heard = self._answers.caught(sentence, heard, topic, asked)
            acts += heard
        return _without_contradictions(list(dict.fromkeys(acts)))[:MAX_ACTS]


def _without_contradictions(acts: list[Act]) -> list[Act]:
    """These slots have so few values that a system could otherwise be right by saying them all."""
    answers = [act for act in acts if act[1] in ("inform", "recommend") and act[2] in _SLOTS_OF_FEW_VALUES]
    values: dict[tuple[str, str], set[str]] = {}
    for domain, _, slot, value in answers:
        values.setdefault((domain, slot), set()).add(value_key(slot, value))
    return [act for act in acts if act not in answers or len(values[act[0], act[2]]) == 1]
