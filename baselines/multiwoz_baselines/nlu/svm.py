"""SVMLU (Mairesse et al. 2009): a linear classifier for each act, on a turn's n-grams.

An act with a value is asked of each phrase that is a known value of its slot, with a mark in its place.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from multiwoz_baselines.nlu.examples import Example
from multiwoz_baselines.nlu.vocabulary import Names, Vocabulary, word_shape
from multiwoz_baselines.nlu.words import Words, split_words, word_places
from multiwoz_env.corpus.dialogs import Span
from multiwoz_env.database import embedded_tables
from multiwoz_env.plugins import load_optional

_LONGEST_NGRAM, _LONGEST_VALUE = 3, 8
_COST, _STEPS = 0.3, 20_000
_MARK = "<value>"


class _Phrase(NamedTuple):
    """A known value in the example numbered `row`."""

    row: int
    start: int
    end: int
    slots: set[str]
    features: list[str]


def _shapes(text: str) -> Words:
    return tuple(map(word_shape, split_words(text)))


def _ngrams(words: Words) -> list[str]:
    marked = ("<s>", *words, "</s>")
    sizes = range(1, _LONGEST_NGRAM + 1)
    return [" ".join(marked[at : at + size]) for size in sizes for at in range(len(marked) - size + 1)]


def _vectorizer() -> Any:
    return load_optional("sklearn.feature_extraction.text:CountVectorizer", "text")(
        analyzer=list, binary=True
    )


def _fitted(features: Any, truth: list[bool]) -> Any:
    if len(set(truth)) == 1:
        return load_optional("sklearn.dummy:DummyClassifier", "text")().fit(features, truth)
    return load_optional("sklearn.svm:LinearSVC", "text")(C=_COST, max_iter=_STEPS, random_state=0).fit(
        features, truth
    )


class Svmlu:
    def __init__(self, examples: Sequence[Example]) -> None:
        self._slots: dict[Words, set[str]] = defaultdict(set)
        for example in examples:
            for span in example.spans:
                self._slots[_shapes(example.text[span.start : span.end])].add(span.act[2])
        for table in embedded_tables().values():
            for slot, value in {item for row in table for item in row.items()}:
                self._slots[_shapes(value)].add(slot)
        self._turn_vectorizer, self._phrase_vectorizer = _vectorizer(), _vectorizer()
        vocabulary, phrases = Vocabulary.of(examples, with_words=False), list(self._phrases(examples))

        self._labels: dict[Names, Any] = {}
        features = self._turn_vectorizer.fit_transform(_ngrams(_shapes(one.text)) for one in examples)
        for label in vocabulary.labels:
            rows = _turns_for(label, examples)
            self._labels[label] = _fitted(features[rows], [label[1:] in examples[row].labels for row in rows])

        self._span_kinds: dict[Names, Any] = {}
        features = self._phrase_vectorizer.fit_transform(phrase.features for phrase in phrases)
        said = {(row, *one.act[:3], *one[1:]) for row, turn in enumerate(examples) for one in turn.spans}
        for kind in vocabulary.span_kinds:
            if rows := _phrases_for(kind, phrases, examples):
                truth = [
                    (phrases[at].row, *kind[1:], phrases[at].start, phrases[at].end) in said for at in rows
                ]
                self._span_kinds[kind] = _fitted(features[rows], truth)

    def label(self, examples: Sequence[Example]) -> list[Example]:
        """The examples with the classifiers' labels and spans in place of their own."""
        labels: list[list[Any]] = [[] for _ in examples]
        features = self._turn_vectorizer.transform(_ngrams(_shapes(one.text)) for one in examples)
        for label, classifier in self._labels.items():
            for row in _accepted(classifier, features, _turns_for(label, examples)):
                labels[row].append(label[1:])

        spans: list[list[Span]] = [[] for _ in examples]
        phrases = list(self._phrases(examples))
        features = self._phrase_vectorizer.transform(phrase.features for phrase in phrases)
        for (speaker, domain, intent, slot), classifier in self._span_kinds.items():
            asked = _phrases_for((speaker, domain, intent, slot), phrases, examples)
            for row, start, end, *_ in map(phrases.__getitem__, _accepted(classifier, features, asked)):
                spans[row].append(Span((domain, intent, slot, examples[row].text[start:end]), start, end))
        return [
            replace(example, labels=tuple(labels[row]), spans=tuple(spans[row]))
            for row, example in enumerate(examples)
        ]

    def _phrases(self, examples: Sequence[Example]) -> Iterator[_Phrase]:
        for row, example in enumerate(examples):
            words, places = _shapes(example.text), word_places(example.text)
            for first in range(len(words)):
                for last in range(first, min(first + _LONGEST_VALUE, len(words))):
                    if slots := self._slots.get(value := words[first : last + 1]):
                        features = _ngrams((*words[:first], _MARK, *words[last + 1 :]))
                        features.append(" ".join((_MARK, "=", *value)))
                        yield _Phrase(row, places[first][0], places[last][1], slots, features)


def _turns_for(label: Names, examples: Sequence[Example]) -> list[int]:
    return [row for row, example in enumerate(examples) if example.speaker == label[0]]


def _phrases_for(kind: Names, phrases: list[_Phrase], examples: Sequence[Example]) -> list[int]:
    speaker, _, _, slot = kind
    return [
        at for at, one in enumerate(phrases) if slot in one.slots and examples[one.row].speaker == speaker
    ]


def _accepted(classifier: Any, features: Any, rows: list[int]) -> list[int]:
    return np.compress(classifier.predict(features[rows]), rows).tolist() if rows else []
