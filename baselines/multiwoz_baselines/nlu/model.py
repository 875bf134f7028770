"""The NLUs' networks: an intent head and a tag head, on BiLSTMs or on a fine-tuned encoder."""

from collections.abc import Sequence
from typing import Annotated, Any

import torch
from msgspec import Meta, Struct, structs
from torch import Tensor, nn
from torch.nn import functional

from multiwoz_baselines.checkpoints import Model
from multiwoz_baselines.nlu.batches import ALPHABET_SIZE, NO_TAG, Batch, Sequences
from multiwoz_baselines.nlu.bert import BERT_WIDTH
from multiwoz_baselines.nlu.encoder import ENCODER_WIDTH, Encoder, PieceBatch
from multiwoz_baselines.nlu.layers import DROPOUT, NEVER, ActHead, BiLstm
from multiwoz_baselines.nlu.variants import find_variant
from multiwoz_baselines.nlu.vocabulary import OUTSIDE, Names, Vocabulary
from multiwoz_env.errors import InputError
from multiwoz_env.ontology import DOMAINS, ROLES, act_names
from multiwoz_env.schemas import checked

CHARACTER_WIDTH, CHARACTER_FILTERS, CHARACTER_WINDOW = 16, 128, 3
WORD_WIDTH = 128
WORD_DROPOUT = 0.05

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


def _tag_loss(tags: Tensor, true_tags: Tensor) -> Tensor:
    return functional.cross_entropy(
        tags.flatten(0, 1), true_tags.flatten(), ignore_index=NO_TAG, reduction="sum"
    )


class Network(Model):
    """`forward` gives intent scores (example, label) and tag scores (example, piece, tag)."""

    intent_head: ActHead
    tag_head: ActHead

    def __init__(self, variant_name: str, vocabulary: Vocabulary) -> None:
        super().__init__()
        self.variant = find_variant(variant_name)
        self.variant_name, self.vocabulary, self.thresholds = variant_name, vocabulary, Thresholds(0.5, 0.5)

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
        network = new_network(own.variant, vocabulary)
        network.thresholds = own.thresholds
        return network

    def loss(self, intents: Tensor, tags: Tensor, true_bits: Tensor, true_tags: Tensor) -> Tensor:
        """Of the scores that `forward` gives, summed over the batch."""
        intent_loss = functional.binary_cross_entropy_with_logits(intents, true_bits, reduction="sum")
        return intent_loss + _tag_loss(tags, true_tags)

    def chances(self, intents: Tensor, tags: Tensor) -> tuple[Tensor, Tensor]:
        return intents.sigmoid(), tags.softmax(-1)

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


class LstmNetwork(Network):
    """HCENLU (Yang et al. 2020, equations 2 to 9), and with parts left out MILU and the ablations."""

    def __init__(self, variant_name: str, vocabulary: Vocabulary) -> None:
        super().__init__(variant_name, vocabulary)
        variant = self.variant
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

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor]:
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
                weights = scores.masked_fill(_is_padding(batch.context), NEVER).softmax(-1)
                attended = self._dropped((weights[..., None].to(states) * states).sum(1))
                for_intents += [summary, attended] if variant.intent_attention else []
                for_tags += [attended] if variant.tag_attention else []
        pooled = intent_states.masked_fill(_is_padding(batch.utterance)[..., None], NEVER).max(1).values
        return (
            self._intents(self._dropped(pooled), for_intents, batch.speakers),
            self.tag_head(self._dropped(tag_states), for_tags, batch.speakers),
        )

    def _intents(self, pooled: Tensor, context: list[Tensor], speakers: Tensor) -> Tensor:
        return self.intent_head(pooled[:, None], context, speakers)[:, 0]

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


class OneNet(LstmNetwork):
    """One domain, at most one intent, and tags, learnt jointly (Kim et al. 2017).

    The domain rules out the other domains' acts. `booking` and `general` acts go with any.
    """

    label_domains: Tensor
    tag_domains: Tensor

    def __init__(self, variant_name: str, vocabulary: Vocabulary) -> None:
        super().__init__(variant_name, vocabulary)
        self.domain_head = nn.Linear(2 * self.variant.hidden, len(DOMAINS))
        for name, classes in (("label_domains", vocabulary.labels), ("tag_domains", vocabulary.tags)):
            belongs = [[names[1:2] == (domain,) for domain in DOMAINS] for names in classes]
            self.register_buffer(name, torch.tensor(belongs).float(), persistent=False)

    def _intents(self, pooled: Tensor, context: list[Tensor], speakers: Tensor) -> Tensor:
        """The labels' scores, then that of no label, then the domains'."""
        labels = functional.pad(super()._intents(pooled, context, speakers), (0, 1))
        return torch.cat([labels, self.domain_head(pooled)], -1)

    def loss(self, intents: Tensor, tags: Tensor, true_bits: Tensor, true_tags: Tensor) -> Tensor:
        """Of a turn's several intents or domains, any counts as right."""
        labels, domains = intents.tensor_split([-len(DOMAINS)], -1)
        true_labels = torch.cat([true_bits.bool(), ~true_bits.bool().any(-1, keepdim=True)], -1)
        true_domains = true_bits @ self.label_domains + self.tag_domains[true_tags.clamp(min=0)].sum(1) > 0
        true_domains |= ~true_domains.any(-1, keepdim=True)
        return _tag_loss(tags, true_tags) - sum(
            scores.log_softmax(-1).masked_fill(~right, NEVER).logsumexp(-1).sum()
            for scores, right in ((labels, true_labels), (domains, true_domains))
        )

    def chances(self, intents: Tensor, tags: Tensor) -> tuple[Tensor, Tensor]:
        labels, domains = intents.tensor_split([-len(DOMAINS)], -1)
        others = NEVER * (1 - functional.one_hot(domains.argmax(-1), len(DOMAINS))).float()
        best = (labels + functional.pad(others @ self.label_domains.T, (0, 1))).argmax(-1)
        bits = functional.one_hot(best, labels.shape[-1])[:, :-1].float()
        return bits, (tags + (others @ self.tag_domains.T)[:, None]).softmax(-1)


class TunedNetwork(Network):
    """The same two heads on a fine-tuned encoder. It is not in the paper."""

    def __init__(self, variant_name: str, vocabulary: Vocabulary) -> None:
        super().__init__(variant_name, vocabulary)
        self.encoder = Encoder()
        self.intent_head = ActHead(ENCODER_WIDTH, vocabulary.labels)
        self.tag_head = ActHead(2 * ENCODER_WIDTH, vocabulary.tags)
        self.tag_head.bias.data[OUTSIDE] = 0

    def forward(self, batch: PieceBatch) -> tuple[Tensor, Tensor]:
        states = self.encoder(batch)
        # A label is as likely as the piece that speaks for it most.
        votes = self.intent_head(states, [], batch.speakers)
        intents = votes.masked_fill(~batch.present[:, : batch.width, None], NEVER).max(1).values
        return intents, self.tag_head(states[:, 1:], [states[:, 0]], batch.speakers)


def new_network(variant_name: str, vocabulary: Vocabulary) -> Network:
    kinds = {"lstm": LstmNetwork, "onenet": OneNet, "tuned": TunedNetwork}
    return kinds[find_variant(variant_name).network](variant_name, vocabulary)
