"""Examples as tensors."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from multiwoz_baselines.nlu.bert import BERT_WIDTH, BertFeatures
from multiwoz_baselines.nlu.encoder import POSITIONS, SEPARATOR, START, PieceBatch, wordpieces
from multiwoz_baselines.nlu.examples import Example
from multiwoz_baselines.nlu.vocabulary import CONTINUATION, OUTSIDE, UNKNOWN_WORD, Vocabulary, word_shape
from multiwoz_baselines.nlu.words import Words, split_words, word_places
from multiwoz_env.ontology import ROLES

LSTM_CONTEXT_TURNS, LSTM_CONTEXT_PIECES = 3, 48
CONTEXT_PIECES, TURN_PIECES = 60, 32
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


@lru_cache(maxsize=1 << 16)
def _characters(word: str) -> list[int]:
    codes = [min(ord(character), ALPHABET_SIZE - 1) for character in word[:WORD_CHARACTERS]]
    return codes + [0] * (WORD_CHARACTERS - len(codes))


class Batcher(ABC):
    def __init__(self, vocabulary: Vocabulary, device: torch.device) -> None:
        self._vocabulary, self._device = vocabulary, device

    def prepare(self, examples: Sequence[Example], progress: bool = False) -> None:  # noqa: B027
        """Compute ahead what the other methods will need for these examples."""

    @abstractmethod
    def batch(self, examples: Sequence[Example]) -> Batch | PieceBatch: ...

    @abstractmethod
    def piece_words(self, example: Example) -> Sequence[int]:
        """For each piece of the utterance, the number of its word."""

    def length(self, example: Example) -> int:
        return len(self.piece_words(example))

    def first_pieces(self, example: Example) -> dict[int, int]:
        """The position of each word's first piece."""
        first_pieces: dict[int, int] = {}
        for piece, word in enumerate(self.piece_words(example)):
            first_pieces.setdefault(word, piece)
        return first_pieces

    def targets(self, examples: Sequence[Example]) -> tuple[Tensor, Tensor]:
        """Intent bits, and a tag for each piece. Of spans that overlap, the first is learnt."""
        known = self._vocabulary.label_numbers
        bits = np.zeros((len(examples), len(known)), np.float32)
        rows = np.full((len(examples), max(map(self.length, examples))), NO_TAG)
        for row, example in enumerate(examples):
            labels = ((example.speaker, *act) for act in example.labels)
            bits[row, [known[label] for label in labels if label in known]] = 1
            tags, first_pieces = self._word_tags(example), self.first_pieces(example)
            rows[row, : self.length(example)] = CONTINUATION
            rows[row, list(first_pieces.values())] = [tags[word] for word in first_pieces]
        return self._tensor(bits), self._tensor(rows)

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

    def _speakers(self, examples: Sequence[Example]) -> Tensor:
        return self._tensor([ROLES.index(example.speaker) for example in examples])

    def _tensor(self, numbers: list[int] | list[list[int]] | np.ndarray) -> Tensor:
        return torch.as_tensor(numbers, device=self._device)


class EncoderBatcher(Batcher):
    """The context is the end of each earlier turn, back to `CONTEXT_PIECES` in all."""

    def piece_words(self, example: Example) -> Sequence[int]:
        return wordpieces(example.text)[1][: POSITIONS - CONTEXT_PIECES - 1]

    def batch(self, examples: Sequence[Example]) -> PieceBatch:
        width, contexts = 1 + max(map(self.length, examples)), list(map(self._context, examples))
        end = width + max(len(pieces) for pieces, _ in contexts)
        pieces, segments = np.zeros((2, len(examples), end), np.int64)
        pieces[:, 0] = START
        for row, (example, (earlier, speakers)) in enumerate(zip(examples, contexts, strict=True)):
            length, start = self.length(example), end - len(earlier)
            pieces[row, 1 : 1 + length] = wordpieces(example.text)[0][:length]
            segments[row, :width] = ROLES.index(example.speaker)
            pieces[row, start:], segments[row, start:] = earlier, speakers
        # By its positions, the context ends just before the utterance.
        positions = [0, *range(CONTEXT_PIECES + 1, CONTEXT_PIECES + width)]
        positions += range(CONTEXT_PIECES + 1 - (end - width), CONTEXT_PIECES + 1)
        return PieceBatch(
            self._speakers(examples),
            self._tensor(pieces),
            self._tensor(positions),
            self._tensor(segments),
            self._tensor(pieces > 0),
            width,
        )

    def _context(self, example: Example) -> tuple[list[int], list[int]]:
        pieces: list[int] = []
        segments: list[int] = []
        for distance, text in enumerate(reversed(example.context), 1):
            turn = [*wordpieces(text)[0][-TURN_PIECES:], SEPARATOR]
            pieces[:0] = turn
            segments[:0] = [2 + (ROLES.index(example.speaker) + distance) % 2] * len(turn)
            if len(pieces) >= CONTEXT_PIECES:
                break
        return pieces[-CONTEXT_PIECES:], segments[-CONTEXT_PIECES:]


class LstmBatcher(Batcher):
    """Without BERT, each word is one piece."""

    def __init__(
        self, vocabulary: Vocabulary, bert: BertFeatures | None, with_context: bool, device: torch.device
    ) -> None:
        super().__init__(vocabulary, device)
        self._bert, self._with_context = bert, with_context

    def prepare(self, examples: Sequence[Example], progress: bool = False) -> None:
        """Run BERT on all that `batch` will need, in batches of like length."""
        if self._bert:
            texts = (text for one in examples for text in (one.text, *self._context(one)))
            self._bert.prepare(map(split_words, texts), progress)

    def piece_words(self, example: Example) -> Sequence[int]:
        return self._piece_words(split_words(example.text))

    def batch(self, examples: Sequence[Example]) -> Batch:
        table = {"": 0}
        utterances = [split_words(example.text) for example in examples]
        utterance = self._sequences([[words] for words in utterances], table, 0)
        context = None
        if self._with_context:
            # The empty word in front gives the first turn of a dialog something to attend to.
            contexts = [[None, *map(split_words, self._context(example))] for example in examples]
            context = self._sequences(contexts, table, -LSTM_CONTEXT_PIECES)
        known = self._vocabulary.word_numbers
        return Batch(
            self._speakers(examples),
            self._tensor([_characters(word) for word in table]),
            self._tensor([known.get(word_shape(word), UNKNOWN_WORD) if known else 0 for word in table]),
            utterance,
            context,
        )

    def _context(self, example: Example) -> tuple[str, ...]:
        return example.context[-LSTM_CONTEXT_TURNS:] if self._with_context else ()

    def _piece_words(self, words: Words) -> Sequence[int]:
        return self._bert.cache[words].word_numbers if self._bert else range(len(words))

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
