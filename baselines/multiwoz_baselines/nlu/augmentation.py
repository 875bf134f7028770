"""Variations on labelled sentences, so that a model learns where values stand, not which they are."""

import random
import re
from dataclasses import replace

from multiwoz_baselines.nlu.examples import Example
from multiwoz_baselines.nlu.values import as_typed, random_value
from multiwoz_env.corpus.dialogs import Span
from multiwoz_env.text.templates import spoken_value

# The corpus's values of these slots ("several", "free", "hotels") do not fit where the database's do.
_KEPT_SLOTS = ("choice", "fee", "price", "type")
_TYPED_SHARE = 0.3
_PUNCTUATION = re.compile(r"[,.?!]")


def _rewritten(example: Example, values: dict[Span, str], punctuation: bool) -> Example:
    text, spans, done = "", [], 0
    for span in sorted(example.spans, key=lambda span: span.start):
        if span.start < done:
            continue
        between = example.text[done : span.start]
        text += between if punctuation else _PUNCTUATION.sub(" ", between)
        value = values.get(span, example.text[span.start : span.end])
        spans.append(Span((*span.act[:3], value), len(text), len(text) + len(value)))
        text, done = text + value, span.end
    text += example.text[done:] if punctuation else _PUNCTUATION.sub(" ", example.text[done:])
    return replace(example, text=text, spans=tuple(spans))


def without_punctuation(example: Example) -> Example:
    return _rewritten(example, {}, punctuation=False)


def with_swapped_values(example: Example, rng: random.Random) -> Example:
    """Other values of the same slots, in place of those that were said just as they are labelled."""
    values = {}
    for span in example.spans:
        domain, _, slot, value = span.act
        if slot in _KEPT_SLOTS or example.text[span.start : span.end].lower() != value.lower():
            continue
        if other := random_value(domain, slot, rng):
            typed = example.speaker == "user" and rng.random() < _TYPED_SHARE
            values[span] = as_typed(domain, slot, other, rng) if typed else spoken_value(other)
    return _rewritten(example, values, punctuation=True) if values else example
