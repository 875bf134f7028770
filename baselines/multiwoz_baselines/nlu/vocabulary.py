"""The words, intent labels and span kinds that a model knows, each with its number."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from multiwoz_baselines.nlu.examples import Example
from multiwoz_baselines.nlu.words import split_words
from multiwoz_env.text.templates import WORDED_VALUES

Names = tuple[str, ...]

UNKNOWN_WORD = 0
OUTSIDE, CONTINUATION, FIRST_SPAN_TAG = 0, 1, 2
"""BIOESX: the tags O and X, and then `POSITIONS` for each kind of span."""
POSITIONS = "BIES"
_MIN_WORD_COUNT = 3


def word_shape(word: str) -> str:
    """All phone numbers are one word, and so are all times."""
    return re.sub(r"\d", "0", word)


@dataclass(frozen=True)
class Vocabulary:
    words: tuple[str, ...]
    labels: tuple[Names, ...]
    """Speaker, domain, intent, slot and value."""
    span_kinds: tuple[Names, ...]
    """Speaker, domain, intent and slot."""

    @classmethod
    def of(cls, examples: Sequence[Example], with_words: bool) -> "Vocabulary":
        texts = {example.text for example in examples} if with_words else ()
        counts = Counter(word_shape(word) for text in texts for word in split_words(text))
        labels = {(one.speaker, *act) for one in examples for act in one.labels if act[3] in WORDED_VALUES}
        span_kinds = {(one.speaker, *span.act[:3]) for one in examples for span in one.spans}
        words = [word for word, count in counts.items() if count >= _MIN_WORD_COUNT]
        return cls(tuple(sorted(words)), tuple(sorted(labels)), tuple(sorted(span_kinds)))

    @cached_property
    def word_numbers(self) -> dict[str, int]:
        return {word: number for number, word in enumerate(self.words, UNKNOWN_WORD + 1)}

    @cached_property
    def label_numbers(self) -> dict[Names, int]:
        return {label: number for number, label in enumerate(self.labels)}

    @cached_property
    def tags(self) -> tuple[Names, ...]:
        return (("O",), ("X",), *((*kind, position) for kind in self.span_kinds for position in POSITIONS))

    @cached_property
    def tag_numbers(self) -> dict[Names, int]:
        return {tag: number for number, tag in enumerate(self.tags)}
