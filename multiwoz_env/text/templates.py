"""A template is a sentence with a numbered gap for each value, such as "a {0} hotel in the {1}"."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from multiwoz_env.corpus.dialogs import Span
from multiwoz_env.database import UNKNOWN
from multiwoz_env.ontology import Act
from multiwoz_env.spelling import DONTCARE_KEYS, NO_VALUE_WORDS, UNKNOWN_WORDS, YES_OR_NO_SLOTS, value_key

WORDED_VALUES = ("?", "none", "yes", "no", "dontcare")
"""Values that a template's own words express, so that they fill no gap."""

GAP = re.compile(r"\{(\d+|s)\}")
_SPOKEN = {
    "concerthall": "concert hall",
    "mutliple sports": "multiple sports",
    "swimmingpool": "swimming pool",
}
_VOWEL_SOUND = re.compile(r"(?!eu|one\b|uni)[aeiou]|8|1[18]\b", re.IGNORECASE)


class Sentence(NamedTuple):
    """Gap `{n}` takes the value of `acts[n]`; `{s}` is a plural ending unless the value before it is 1."""

    template: str
    acts: Sequence[Act] = ()


def spoken_value(value: str) -> str:
    return _SPOKEN.get(value, value).rstrip(",")


def plain_act(act: Act) -> Act:
    """The act with a worded or unknown value in its one spelling."""
    domain, intent, slot, value = act
    if slot == "none":
        value = "none"
    elif intent == "request":
        value = "?"
    elif value.lower() in NO_VALUE_WORDS:
        # The corpus labels "it has free parking" with the value "none".
        value = "yes" if slot in YES_OR_NO_SLOTS else "none"
    elif value.lower() in UNKNOWN_WORDS:
        value = UNKNOWN
    elif (key := value_key(slot, value)) in DONTCARE_KEYS:
        value = "dontcare"
    elif slot in YES_OR_NO_SLOTS and key in WORDED_VALUES:
        value = key
    return domain, intent, slot, value


def fill(sentences: Iterable[Sentence]) -> tuple[str, list[Span]]:
    """The sentences as one text, and where each value stands in it."""
    text, spans, value = "", [], ""
    for template, acts in sentences:
        first, *rest = GAP.split(template)
        text += (" " if text else "") + first[:1].upper() + first[1:]
        for gap, words in zip(rest[::2], rest[1::2], strict=True):
            if gap == "s":
                text += "" if value in ("1", "one") else "s"
            else:
                act = acts[int(gap)]
                value = spoken_value(act[3])
                if text.endswith((" a ", "A ")) and _VOWEL_SOUND.match(value):
                    text = text[:-1] + "n "
                spans.append(Span((*act[:3], value), len(text), len(text) + len(value)))
                text += value
            text += words
    return text, spans
