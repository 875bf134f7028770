"""Marking references to another domain's value, which the corpus labels only in part.

The corpus marks "same area" without the "as the hotel" that follows, and never marks a taxi's "the hotel".
"""

import re
from dataclasses import replace

from multiwoz_baselines.nlu.examples import Example
from multiwoz_env.corpus.dialogs import Span
from multiwoz_env.encoding.references import reference_value
from multiwoz_env.ontology import Act

_SAME = re.compile(r"(?:the )?(same.*?)(?: as the .*)?$")
_VENUE = re.compile(r"\b(from|to) ((?:the|my) (?:attraction|hotel|restaurant))\b", re.I)
_TAXI_SLOTS = {"from": "depart", "to": "dest"}


def is_taxi_reference(act: Act) -> bool:
    return act[0] == "taxi" and reference_value(act[0], act[2], act[3]) is not None


def with_marked_references(example: Example) -> Example:
    """A user's turn with "same area" marked as the corpus would, and with the venues of a taxi marked too."""
    if example.speaker != "user":
        return example
    spans = [_as_in_the_corpus(span, example.text) for span in example.spans]
    if any(act[0] == "taxi" for act in (*example.labels, *(span.act for span in spans))):
        for match in _VENUE.finditer(example.text):
            names, (start, end) = ("taxi", "inform", _TAXI_SLOTS[match[1].lower()]), match.span(2)
            if not any(span.act[:3] == names or (start < span.end and span.start < end) for span in spans):
                spans.append(Span((*names, match[2]), start, end))
    return replace(example, spans=tuple(spans))


def _as_in_the_corpus(span: Span, text: str) -> Span:
    said = _SAME.match(text[span.start : span.end])
    return (
        Span((*span.act[:3], said[1]), span.start + said.start(1), span.start + said.end(1)) if said else span
    )
