"""What a corpus holds, whichever layout it came in, and the checks that the layouts share."""

import re
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

from multiwoz_env.errors import InputError, unknown
from multiwoz_env.ontology import ACT_SLOTS, Act, act_names, find_slot, goal_spelling, squeezed
from multiwoz_env.spelling import as_text

SPLITS = ("train", "val", "test")
MAX_TEXT_LENGTH = 5_000
MAX_ACTS_PER_TURN = 200

Goal = dict[str, dict[str, Any]]
_Kind = TypeVar("_Kind", dict, list, str)
_KIND_NAMES = {dict: "a JSON object", list: "a JSON array", str: "text"}
_SPLIT_BY_SPELLING = {"dev": "val", "valid": "val", "validation": "val"} | {split: split for split in SPLITS}


class Span(NamedTuple):
    """`text[start:end]` is where the value of `act` was said, perhaps in other words ("two" for 2)."""

    act: Act
    start: int
    end: int


@dataclass(frozen=True)
class CorpusTurn:
    speaker: str
    text: str
    acts: tuple[Act, ...]
    spans: tuple[Span, ...] = ()


@dataclass(frozen=True)
class CorpusDialog:
    id: str
    split: str | None
    goal: Goal
    turns: tuple[CorpusTurn, ...]

    def ordered_goal(self) -> Goal:
        """The goal with its domains in the order that the dialog takes them up, which no layout stores."""
        # A domain that the user's labels miss is placed by the system's; one that both miss comes last.
        by_user = {act[0] for turn in self.turns if turn.speaker == "user" for act in turn.acts}
        spoken = [
            act[0]
            for turn in self.turns
            for act in turn.acts
            if turn.speaker == "user" or act[0] not in by_user
        ]
        return {domain: self.goal[domain] for domain in (*spoken, *self.goal) if domain in self.goal}


def find_split(spelling: object) -> str | None:
    return _SPLIT_BY_SPELLING.get(squeezed(spelling))


def expect(value: Any, kind: type[_Kind], what: str) -> _Kind:
    if not isinstance(value, kind):
        raise InputError(f"{what} must be {_KIND_NAMES[kind]}")
    return value


def member(record: dict[str, Any], key: str, kind: type[_Kind]) -> _Kind:
    """A member that may be left out or null."""
    return kind() if record.get(key) is None else expect(record[key], kind, repr(key))


def turn_text(record: dict[str, Any], key: str) -> str:
    text = expect(record.get(key), str, repr(key))
    if len(text) > MAX_TEXT_LENGTH:
        raise InputError(f"a text of {len(text)} characters is over the limit of {MAX_TEXT_LENGTH}")
    return text


def few_enough(labels: list[Any]) -> list[Any]:
    if len(labels) > MAX_ACTS_PER_TURN:
        raise InputError(f"{len(labels)} labels are over the limit of {MAX_ACTS_PER_TURN} a turn")
    return labels


def span_bound(value: Any) -> int:
    text = as_text(value)
    if not re.fullmatch(r"-?\d+", text):
        raise InputError(f"a span's start and end must be whole numbers, not {text!r}")
    return int(text)


def goal_slot(domain: str, spelling: object) -> str:
    """MultiWOZ's own spelling of a slot in a goal."""
    slot = find_slot(domain, spelling)
    if slot is None:
        raise unknown(f"{domain} slot", spelling, [goal_spelling(domain, slot) for slot in ACT_SLOTS[domain]])
    return goal_spelling(domain, slot)


def find_value(text: str, act: Act, near: int = 0) -> Span | None:
    """The place nearest to `near` at which the act's value stands as whole words."""
    letters = [re.escape(word) for word in act[3].split()]
    matches = re.finditer(r"(?<!\w)" + r"\s*".join(letters) + r"(?!\w)", text, re.IGNORECASE)
    nearest = min(matches, key=lambda match: abs(match.start() - near), default=None)
    return Span(act, *nearest.span()) if nearest and letters else None


class ActReader:
    """Spells acts the project's way, and notes those that the ontology has no names for."""

    def __init__(self) -> None:
        self.left_out: list[str] = []

    def read(self, domain: Any, intent: Any, slot: Any, value: Any) -> Act | None:
        spellings, text = (as_text(domain), as_text(intent), as_text(slot)), as_text(value)
        try:
            names = act_names(*spellings)
        except InputError as error:
            self.left_out.append(str(error))
            return None
        return (*names, text or ("?" if names[1] == "request" else "none"))
