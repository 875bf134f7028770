"""Examples as tensors."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from multiwoz_baselines.nlu.bert import BERT_WIDTH, BertFeatures
from multiwoz_baselines.nlu.examples import Example
from multiwoz_baselines.nlu.vocabulary import CONTINUATION, OUTSIDE, UNKNOWN_WORD, Vocabulary, word_shape
from multiwoz_baselines.nlu.words import Words, split_words, word_places
from multiwoz_env.ontology import ROLES

CONTEXT_PIECES = 48
WORD_CHARACTERS = 14
ALPHABET_SIZE = 128
NO_TAG = -100


class Sequences(NamedTuple):
    """Texts padded on the right. `spellings` indexes the batch's table of distinct words."""

    spellings: Tensor
    lengths: Tensor
    bert: Tensor | None


@dataclass
class Batch:
    speakers: Tensor
    characters: Tensor
    word_numbers: Tensor
    utterance: Sequences
    context: Sequences | None
    first_pieces: list[dict[int, int]]
    """For each example, the position of each word's first piece."""


@lru_cache(maxsize=1 << 16)
def _characters(word: str) -> list[int]:
    codes = [min(ord(character), ALPHABET_SIZE - 1) for character in word[:WORD_CHARACTERS]]
    return codes + [0] * (WORD_CHARACTERS - len(codes))


class Batcher:
    """Without BERT, each word is one piece."""

    def __init__(
        self, vocabulary: Vocabulary, bert: BertFeatures | None, with_context: bool, device: torch.device
    ) -> None:
        self._vocabulary, self._bert, self._device = vocabulary, bert, device
        self._with_context = with_context

    def prepare(self, examples: Sequence[Example], progress: bool = False) -> None:
        """Run BERT on all that `batch` will need, in batches of like length."""
        if self._bert:
            texts = (text for one in examples for text in (one.text, *self._context(one)))
            self._bert.prepare(map(split_words, texts), progress)

    def length(self, example: Example) -> int:
        return len(self._piece_words(split_words(example.text)))

    def batch(self, examples: Sequence[Example]) -> Batch:
        table = {"": 0}
        utterances = [split_words(example.text) for example in examples]
        utterance = self._sequences([[words] for words in utterances], table, 0)
        context = None
        if self._with_context:
            # The empty word in front gives the first turn of a dialog something to attend to.
            contexts = [[None, *map(split_words, example.context)] for example in examples]
            context = self._sequences(contexts, table, -CONTEXT_PIECES)
        known = self._vocabulary.word_numbers
        return Batch(
            self._tensor([ROLES.index(example.speaker) for example in examples]),
            self._tensor([_characters(word) for word in table]),
            self._tensor([known.get(word_shape(word), UNKNOWN_WORD) if known else 0 for word in table]),
            utterance,
            context,
            [self._first_pieces(words) for words in utterances],
        )

    def targets(self, examples: Sequence[Example], batch: Batch) -> tuple[Tensor, Tensor]:
        """Intent bits, and a tag for each piece. Of spans that overlap, the first is learnt."""
        vocabulary = self._vocabulary
        bits = torch.zeros(len(examples), len(vocabulary.labels))
        width, rows = batch.utterance.spellings.shape[1], []
        for row, (example, first_pieces) in enumerate(zip(examples, batch.first_pieces, strict=True)):
            numbers = (vocabulary.label_numbers.get((example.speaker, *act)) for act in example.labels)
            bits[row, [number for number in numbers if number is not None]] = 1
            tags, length = self._word_tags(example), self.length(example)
            rows.append([CONTINUATION] * length + [NO_TAG] * (width - length))
            for word, piece in first_pieces.items():
                rows[-1][piece] = tags[word]
        return bits.to(self._device), self._tensor(rows)

    def _word_tags(self, example: Example) -> list[int]:
        places = word_places(example.text)
        tags = [OUTSIDE] * len(places)
        for span in example.spans:
            words = [
                word for word, (start, end) in enumerate(places) if start < span.end and end > span.start
            ]
            if words and all(tags[word] == OUTSIDE for word in words):
                positions = "S" if len(words) == 1 else "B" + "I" * (len(words) - 2) + "E"
                for word, position in zip(words, positions, strict=True):
                    tags[word] = self._vocabulary.tag_numbers[example.speaker, *span.act[:3], position]
        return tags

    def _context(self, example: Example) -> tuple[str, ...]:
        return example.context if self._with_context else ()

    def _piece_words(self, words: Words) -> Sequence[int]:
        return self._bert.cache[words].word_numbers if self._bert else range(len(words))

    def _first_pieces(self, words: Words) -> dict[int, int]:
        first_pieces: dict[int, int] = {}
        for piece, word in enumerate(self._piece_words(words)):
            first_pieces.setdefault(word, piece)
        return first_pieces

    def _sequences(
        self, rows: Sequence[Sequence[Words | None]], table: dict[str, int], start: int
    ) -> Sequences:
        """Each row's utterances joined, from the piece `start` on."""
        spellings, features = [], []
        blank = torch.zeros(1, BERT_WIDTH, dtype=torch.bfloat16)
        for row in rows:
            pieces: list[str] = []
            for words in row:
                pieces += [""] if words is None else [words[word] for word in self._piece_words(words)]
            spellings.append(torch.tensor([table.setdefault(word, len(table)) for word in pieces[start:]]))
            if self._bert:
                parts = [blank if words is None else self._bert.cache[words].features for words in row]
                features.append(torch.cat(parts)[start:])
        return Sequences(
            pad_sequence(spellings, batch_first=True).to(self._device),
            self._tensor([len(row) for row in spellings]),
            pad_sequence(features, batch_first=True).to(self._device) if features else None,
        )

    def _tensor(self, numbers: list[int] | list[list[int]]) -> Tensor:
        return torch.tensor(numbers, device=self._device)
