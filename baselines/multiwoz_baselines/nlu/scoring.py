"""Micro-averaged precision, recall and F1, as in the HCEDS paper's Table 6."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace

from multiwoz_baselines.nlu.examples import Example
from multiwoz_baselines.nlu.references import is_taxi_reference
from multiwoz_baselines.nlu.words import split_words

Scores = dict[str, dict[str, float]]


def _labels(example: Example) -> set[Hashable]:
    return set(example.labels)


def _spans(example: Example) -> set[Hashable]:
    return {(span.act[:3], span.start, span.end) for span in example.spans}


def _acts(example: Example) -> set[Hashable]:
    said = {(span.act[:3], split_words(example.text[span.start : span.end])) for span in example.spans}
    return {*said, *example.labels}


_MEASURES: dict[str, Callable[[Example], set[Hashable]]] = {
    "intent": _labels,
    "tag": _spans,
    "overall": _acts,
}
MEASURES = tuple(_MEASURES)


def as_the_corpus_labels(example: Example) -> Example:
    """Without the user's acts that the game has and the corpus's labelling scheme has not."""
    if example.speaker != "user":
        return example
    labels = [
        act
        for act in example.labels
        if act[1] not in ("nobook", "reqalts") and act[1:3] != ("request", "name")
    ]
    spans = [span for span in example.spans if not is_taxi_reference(span.act)]
    return replace(example, labels=tuple(labels), spans=tuple(spans))


def score(found: Sequence[Example], truth: Sequence[Example]) -> Scores:
    """Intent: the acts that have no span. Tag: the spans. Overall: act, slot and the value as it was said."""
    scores = {}
    for name, items in _MEASURES.items():
        pairs = [(items(guess), items(true)) for guess, true in zip(found, truth, strict=True)]
        right = sum(len(guess & true) for guess, true in pairs)
        guessed, wanted = sum(len(guess) for guess, _ in pairs), sum(len(true) for _, true in pairs)
        scores[name] = {
            "recall": right / max(wanted, 1),
            "precision": right / max(guessed, 1),
            "f1": 2 * right / max(guessed + wanted, 1),
        }
    return scores
