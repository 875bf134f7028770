"""HCENLU's network (Yang et al. 2020, equations 2 to 9)."""

from collections.abc import Sequence
from typing import Annotated, Any

import torch
from msgspec import Meta, Struct, structs
from torch import Tensor, nn
from torch.nn import functional

from multiwoz_baselines.checkpoints import Model
from multiwoz_baselines.nlu.batches import ALPHABET_SIZE, Batch, Sequences
from multiwoz_baselines.nlu.bert import BERT_WIDTH
from multiwoz_baselines.nlu.variants import find_variant
from multiwoz_baselines.nlu.vocabulary import OUTSIDE, Names, Vocabulary
from multiwoz_env.errors import InputError
from multiwoz_env.ontology import ROLES, act_names
from multiwoz_env.schemas import checked

CHARACTER_WIDTH, CHARACTER_FILTERS, CHARACTER_WINDOW = 16, 128, 3
WORD_WIDTH = 128
DROPOUT = 0.3
WORD_DROPOUT = 0.05
_NEVER = -1e4
_RARE = 5.0

_Chance = Annotated[float, Meta(gt=0, lt=1)]
_Classes = Annotated[list[str], Meta(min_length=1, max_length=5_000)]


class Thresholds(Struct):
    """The probability above which a label is given, and a word is part of a span."""

    intent: _Chance
    tag: _Chance


class _Description(Struct):
    variant: str
    thresholds: Thresholds
    labels: _Classes
    span_kinds: _Classes
    words: Annotated[list[str], Meta(max_length=200_000)]


def _classes(items: list[str], length: int) -> tuple[Names, ...]:
    classes = tuple(tuple(item.split()) for item in items)
    for names in classes:
        if len(names) != length or names[0] not in ROLES or act_names(*names[1:4]) != names[1:4]:
            raise InputError(f"{' '.join(names)!r} is not a speaker and an act")
    return classes


def _is_padding(sequences: Sequences) -> Tensor:
    steps = torch.arange(sequences.spellings.shape[1], device=sequences.lengths.device)
    return steps >= sequences.lengths[:, None]


class BiLstm(nn.Module):
    """Two plain LSTMs, of which one reads each text reversed: exact on padding, and faster than packing."""

    def __init__(self, inputs: int, hidden: int) -> None:
        super().__init__()
        self.forwards = nn.LSTM(inputs, hidden, batch_first=True)
        self.backwards = nn.LSTM(inputs, hidden, batch_first=True)

    def forward(self, inputs: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """The states at each step, and the last state of each direction."""
        count, width, features = inputs.shape
        # One dropout mask for all steps, which saves drawing most of the random numbers.
        inputs = inputs * functional.dropout(inputs.new_ones(count, 1, features), DROPOUT, self.training)
        rows = torch.arange(count, device=inputs.device)
        steps = torch.arange(width, device=inputs.device)
        reverse = (rows[:, None] * width + (lengths[:, None] - 1 - steps) % width).flatten()

        def reversed_texts(states: Tensor) -> Tensor:
            return states.flatten(0, 1).index_select(0, reverse).view(count, width, -1)

        ahead = self.forwards(inputs)[0]
        back = reversed_texts(self.backwards(reversed_texts(inputs))[0])
        return torch.cat([ahead, back], -1), torch.cat([ahead[rows, lengths - 1], back[:, 0]], -1)


class ActHead(nn.Module):
    """A linear layer in which classes that share a domain, an intent or a slot share part of their weights.

    So a rare class, such as `hotel-recommend-phone`, learns from the common ones.
    """

    membership: Tensor
    unsayable: Tensor

    def __init__(self, inputs: int, classes: Sequence[Names]) -> None:
        super().__init__()
        parts = [
            {*enumerate(names), (-1, "-".join(names[1:4])), (-2, "-".join(names[3:]))} for names in classes
        ]
        shared = sorted(set().union(*parts))
        self.row_names: dict[str, Sequence[object]] = {"own": classes, "bias": classes, "shared": shared}
        membership = torch.tensor([[part in own for part in shared] for own in parts], dtype=torch.float32)
        unsayable = [[names[0] in ROLES and names[0] != role for names in classes] for role in ROLES]
        self.register_buffer("membership", membership.view(len(classes), len(shared)) / 2, persistent=False)
        self.register_buffer("unsayable", torch.tensor(unsayable) * _NEVER, persistent=False)
        self.own = nn.Parameter(torch.randn(len(classes), inputs) * 0.01)
        self.shared = nn.Parameter(torch.randn(len(shared), inputs) * 0.01)
        self.bias = nn.Parameter(torch.full((len(classes),), -_RARE))

    def forward(self, steps: Tensor, context: Sequence[Tensor], speakers: Tensor) -> Tensor:
        """Scores for each step of each text, with `context` as if it were joined to every step."""
        weights, width = self.own + self.membership @ self.shared, steps.shape[-1]
        offsets = self.bias + self.unsayable[speakers]
        if context:
            offsets = offsets + functional.linear(torch.cat(list(context), -1), weights[:, width:])
        return functional.linear(steps, weights[:, :width]) + offsets[:, None]


class Network(Model):
    def __init__(self, variant_name: str, vocabulary: Vocabulary) -> None:
        super().__init__()
        self.variant = variant = find_variant(variant_name)
        self.variant_name, self.vocabulary, self.thresholds = variant_name, vocabulary, Thresholds(0.5, 0.5)
        hidden, both = variant.hidden, 2 * variant.hidden
        width = (BERT_WIDTH if variant.bert else WORD_WIDTH) + CHARACTER_FILTERS * variant.characters
        if not variant.bert:
            self.words = nn.Embedding(len(vocabulary.words) + 1, WORD_WIDTH)
            nn.init.normal_(self.words.weight, std=0.3)
        if variant.characters:
            self.characters = nn.Embedding(ALPHABET_SIZE, CHARACTER_WIDTH, padding_idx=0)
            self.character_filters = nn.Linear(CHARACTER_WINDOW * CHARACTER_WIDTH, CHARACTER_FILTERS)
        self.speakers = nn.Parameter(torch.randn(len(ROLES), width) * 0.1)
        self.utterance_lstm = BiLstm(width, hidden)
        self.intent_lstm = BiLstm(both, hidden)
        self.tag_lstm = BiLstm(both, hidden)
        if variant.reads_context:
            self.context_lstm = BiLstm(width, hidden)
        if variant.intent_attention or variant.tag_attention:
            self.bilinear = nn.Linear(both, both, bias=False)
        self.intent_head = ActHead(both * (1 + 2 * variant.intent_attention), vocabulary.labels)
        self.tag_head = ActHead(both * (1 + variant.tag_context + variant.tag_attention), vocabulary.tags)
        self.tag_head.bias.data[OUTSIDE] = 0

    def description(self) -> dict[str, Any]:
        return {
            "variant": self.variant_name,
            "thresholds": structs.asdict(self.thresholds),
            "labels": [" ".join(label) for label in self.vocabulary.labels],
            "span_kinds": [" ".join(kind) for kind in self.vocabulary.span_kinds],
            "words": list(self.vocabulary.words),
        }

    @classmethod
    def described(cls, manifest: Any) -> "Network":
        own = checked(manifest, _Description, "a checkpoint of an NLU")
        vocabulary = Vocabulary(tuple(own.words), _classes(own.labels, 5), _classes(own.span_kinds, 4))
        network = cls(own.variant, vocabulary)
        network.thresholds = own.thresholds
        return network

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """Intent scores (example, label) and tag scores (example, piece, tag)."""
        variant, lengths = self.variant, batch.utterance.lengths
        spellings = self._spelling_features(batch)
        tokens = self._embed(batch.utterance, spellings)
        tokens, _ = self.utterance_lstm(tokens + self.speakers[batch.speakers, None].to(tokens), lengths)
        intent_states, query = self.intent_lstm(tokens, lengths)
        tag_states, _ = self.tag_lstm(tokens, lengths)
        for_intents, for_tags = [], []
        if batch.context:
            states, summary = self.context_lstm(self._embed(batch.context, spellings), batch.context.lengths)
            summary = self._dropped(summary)
            for_tags += [summary] if variant.tag_context else []
            if variant.intent_attention or variant.tag_attention:
                scores = (states * self.bilinear(query)[:, None]).sum(-1)
                weights = scores.masked_fill(_is_padding(batch.context), _NEVER).softmax(-1)
                attended = self._dropped((weights[..., None].to(states) * states).sum(1))
                for_intents += [summary, attended] if variant.intent_attention else []
                for_tags += [attended] if variant.tag_attention else []
        pooled = intent_states.masked_fill(_is_padding(batch.utterance)[..., None], _NEVER).max(1).values
        return (
            self.intent_head(self._dropped(pooled)[:, None], for_intents, batch.speakers)[:, 0],
            self.tag_head(self._dropped(tag_states), for_tags, batch.speakers),
        )

    @torch.no_grad()
    def start_from(self, other: "Network") -> None:
        """Take the weights of a network of the same variant, whose vocabulary may differ."""
        theirs, their_rows, own_rows = other.state_dict(), other._row_names(), self._row_names()
        for name, weights in self.named_parameters():
            if name not in own_rows:
                weights.copy_(theirs[name])
                continue
            known = dict(zip(their_rows[name], theirs[name], strict=True))
            for row_name, row in zip(own_rows[name], weights, strict=True):
                row.copy_(known.get(row_name, row))

    def _row_names(self) -> dict[str, Sequence[object]]:
        """What each row stands for, in the weights that have a row for each item of the vocabulary."""
        heads = {"intent_head": self.intent_head, "tag_head": self.tag_head}
        rows = {
            f"{name}.{part}": names for name, head in heads.items() for part, names in head.row_names.items()
        }
        return rows | {"words.weight": (None, *self.vocabulary.words)}

    def _dropped(self, features: Tensor) -> Tensor:
        return functional.dropout(features, DROPOUT, self.training)

    def _spelling_features(self, batch: Batch) -> Tensor | None:
        """What depends on a word alone, once for each distinct word of the batch."""
        parts = []
        if not self.variant.bert:
            kept = torch.rand(batch.word_numbers.shape) >= WORD_DROPOUT * self.training
            parts.append(self.words(batch.word_numbers * kept.to(batch.word_numbers)))
        if self.variant.characters:
            letters = self.characters(functional.pad(batch.characters, (1, 1)))
            windows = letters.unfold(1, CHARACTER_WINDOW, 1).flatten(2)
            parts.append(self.character_filters(windows).max(1).values.relu())
        return torch.cat(parts, -1) if parts else None

    def _embed(self, sequences: Sequences, spellings: Tensor | None) -> Tensor:
        kind = sequences.lengths.device.type
        precision = torch.get_autocast_dtype(kind) if torch.is_autocast_enabled(kind) else torch.float32
        parts = [] if sequences.bert is None else [sequences.bert]
        parts += [] if spellings is None else [functional.embedding(sequences.spellings, spellings)]
        return torch.cat([part.to(precision) for part in parts], -1)
