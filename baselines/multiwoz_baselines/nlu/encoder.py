"""A small pretrained transformer, to be fine-tuned, that reads an utterance together with its context."""

from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any, NamedTuple

import torch
from safetensors import safe_open
from torch import Tensor, nn
from torch.nn import functional

from multiwoz_baselines.nlu.bert import hub_error
from multiwoz_baselines.nlu.words import split_words
from multiwoz_env.plugins import load_optional

ENCODER_NAME = "sentence-transformers/all-MiniLM-L6-v2"
# Its wordpiece embeddings are not trained or stored, so trained NLUs depend on them.
ENCODER_REVISION = "1110a243fdf4706b3f48f1d95db1a4f5529b4d41"
ENCODER_WIDTH, _HEADS, _LAYERS, POSITIONS = 384, 12, 6, 512
START, SEPARATOR, _MASK = 101, 102, 103
DROPOUT = 0.1
MASKED_SHARE = 0.03
_EPSILON = 1e-12
_PRETRAINED_NAMES = {
    "query": "attention.self.query",
    "key": "attention.self.key",
    "value": "attention.self.value",
    "mix": "attention.output.dense",
    "first_norm": "attention.output.LayerNorm",
    "widen": "intermediate.dense",
    "narrow": "output.dense",
    "second_norm": "output.LayerNorm",
}


class PieceBatch(NamedTuple):
    """Each row is `START` and the utterance, padded to `width`, and then the context, padded too."""

    speakers: Tensor
    pieces: Tensor
    positions: Tensor
    segments: Tensor
    """The speaker's number, plus 2 in the context."""
    present: Tensor
    width: int


def _hub_file(name: str) -> str:
    try:
        return load_optional("huggingface_hub:hf_hub_download", "text")(
            ENCODER_NAME, name, revision=ENCODER_REVISION
        )
    except OSError as error:
        raise hub_error(ENCODER_NAME, 90) from error


def _pretrained(name: str) -> Tensor:
    """Rounded to half precision, in which the trained layers are shipped."""
    with safe_open(_hub_file("model.safetensors"), "pt") as file:
        return file.get_tensor(name).half()


@cache
def _tokenizer() -> Any:
    tokenizer = load_optional("tokenizers:Tokenizer", "text").from_file(_hub_file("tokenizer.json"))
    tokenizer.no_padding()
    return tokenizer


@lru_cache(maxsize=1 << 16)
def _word_pieces(word: str) -> Sequence[int]:
    return _tokenizer().encode(word, add_special_tokens=False).ids


@lru_cache(maxsize=1 << 15)
def wordpieces(text: str) -> tuple[list[int], list[int]]:
    """The text's pieces, and the number of the word that each belongs to."""
    words = list(map(_word_pieces, split_words(text)))
    return [piece for word in words for piece in word], [at for at, word in enumerate(words) for _ in word]


class _Layer(nn.Module):
    """BERT's, but only `states` are updated: they attend to themselves and to `context`."""

    def __init__(self) -> None:
        super().__init__()
        self.query, self.key, self.value, self.mix = (
            nn.Linear(ENCODER_WIDTH, ENCODER_WIDTH) for _ in range(4)
        )
        self.widen = nn.Linear(ENCODER_WIDTH, 4 * ENCODER_WIDTH)
        self.narrow = nn.Linear(4 * ENCODER_WIDTH, ENCODER_WIDTH)
        self.first_norm, self.second_norm = (nn.LayerNorm(ENCODER_WIDTH, _EPSILON) for _ in range(2))
        self.dropout = nn.Dropout(DROPOUT)

    def forward(self, states: Tensor, context: Tensor, present: Tensor) -> Tensor:
        everything = torch.cat([states, context], 1)
        query, key, value = (
            part.unflatten(-1, (_HEADS, -1)).transpose(1, 2)
            for part in (self.query(states), self.key(everything), self.value(everything))
        )
        attended = functional.scaled_dot_product_attention(query, key, value, present[:, None, None])
        states = self.first_norm(states + self.dropout(self.mix(attended.transpose(1, 2).flatten(2))))
        return self.second_norm(states + self.dropout(self.narrow(functional.gelu(self.widen(states)))))


class Encoder(nn.Module):
    embeddings: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("embeddings", _pretrained("embeddings.word_embeddings.weight"), persistent=False)
        self.positions = nn.Embedding(POSITIONS, ENCODER_WIDTH)
        self.segments = nn.Embedding(4, ENCODER_WIDTH)
        self.norm = nn.LayerNorm(ENCODER_WIDTH, _EPSILON)
        self.layers = nn.ModuleList(_Layer() for _ in range(_LAYERS))
        self.dropout = nn.Dropout(DROPOUT)

    def load_pretrained(self) -> None:
        modules = {"norm": "embeddings.LayerNorm"} | {
            f"layers.{number}.{ours}": f"encoder.layer.{number}.{theirs}"
            for number in range(_LAYERS)
            for ours, theirs in _PRETRAINED_NAMES.items()
        }
        weights = {
            f"{ours}.{part}": _pretrained(f"{theirs}.{part}")
            for ours, theirs in modules.items()
            for part in ("weight", "bias")
        }
        weights["positions.weight"] = _pretrained("embeddings.position_embeddings.weight")
        weights["segments.weight"] = _pretrained("embeddings.token_type_embeddings.weight")[[0, 0, 1, 1]]
        self.load_state_dict(weights)

    def forward(self, batch: PieceBatch) -> Tensor:
        """The states of `START` and of the utterance's pieces."""
        pieces = batch.pieces
        if self.training:
            masked = torch.rand(pieces.shape, device=pieces.device) < MASKED_SHARE
            pieces = pieces.masked_fill(masked & (pieces > _MASK), _MASK)
        states = self.embeddings[pieces] + self.positions(batch.positions) + self.segments(batch.segments)
        states = self.dropout(self.norm(states))
        # No layer updates the context, so a piece of it costs a sixth of one of the utterance.
        states, context = states[:, : batch.width], states[:, batch.width :]
        for layer in self.layers:
            states = layer(states, context, batch.present)
        return self.dropout(states)
