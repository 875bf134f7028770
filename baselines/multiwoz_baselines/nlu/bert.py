"""Frozen BERT features, computed once per utterance."""

from collections.abc import Iterable
from typing import NamedTuple

import torch
from torch import Tensor
from tqdm import tqdm

from multiwoz_baselines.devices import has_fast_bfloat16
from multiwoz_baselines.nlu.words import Words
from multiwoz_env.errors import InputError
from multiwoz_env.plugins import load_optional

BERT_NAME = "google-bert/bert-base-uncased"
# Trained NLUs depend on the exact features.
BERT_REVISION = "86b5e0934494bd15c9632b12f734a8a67f723594"
BERT_WIDTH = 768
BERT_LAYERS = 8
_MAX_PIECES = 512
_BATCH_SIZE = 64


def hub_error(name: str, megabytes: int) -> InputError:
    return InputError(
        f"cannot load {name} from the Hugging Face hub or its cache. Connect once to download it "
        f"({megabytes} MB), or set HF_HOME to a copy of a cache that has it, or use the NLU 'milu', "
        "which needs no download"
    )


class Pieces(NamedTuple):
    """An utterance's wordpieces."""

    features: Tensor
    word_numbers: list[int]


class BertFeatures:
    """The mean of BERT's lower layers, for each wordpiece. Holds about `capacity` utterances, or all."""

    def __init__(self, device: torch.device, capacity: int | None = None) -> None:
        transformers = load_optional("transformers", "text")
        # Else transformers reports each weight of the layers that are left out.
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        try:
            self._tokenizer = transformers.AutoTokenizer.from_pretrained(BERT_NAME, revision=BERT_REVISION)
            model = transformers.BertModel.from_pretrained(
                BERT_NAME,
                revision=BERT_REVISION,
                num_hidden_layers=BERT_LAYERS,
                add_pooling_layer=False,
                use_safetensors=True,
            )
        except OSError as error:
            raise hub_error(BERT_NAME, 440) from error
        precision = torch.bfloat16 if has_fast_bfloat16(device) else torch.float32
        self._model = torch.nn.Module.to(model, device, precision).eval()
        self._device, self._capacity = device, capacity
        self.cache: dict[Words, Pieces] = {}

    def prepare(self, utterances: Iterable[Words], progress: bool = False) -> None:
        """Make sure that `cache` has these utterances; those unused for longest make room."""
        wanted = dict.fromkeys(utterances)
        missing = sorted((words for words in wanted if words not in self.cache), key=len)
        starts = range(0, len(missing), _BATCH_SIZE)
        for start in tqdm(starts, "BERT features", leave=False, disable=None if progress else True):
            self._encode(missing[start : start + _BATCH_SIZE])
        if self._capacity is not None:
            for words in wanted:
                self.cache[words] = self.cache.pop(words)
            for words in list(self.cache)[: -max(self._capacity, len(wanted))]:
                del self.cache[words]

    @torch.no_grad()
    def _encode(self, utterances: list[Words]) -> None:
        encoded = self._tokenizer(
            [list(words) for words in utterances],
            is_split_into_words=True,
            padding=True,
            truncation=True,
            max_length=_MAX_PIECES,
            return_tensors="pt",
        ).to(self._device)
        layers = self._model(**encoded, output_hidden_states=True).hidden_states[1:]
        features = torch.stack(layers).mean(0).to("cpu", torch.bfloat16)
        for row, words in enumerate(utterances):
            numbers = [number for number in encoded.word_ids(row) if number is not None]
            self.cache[words] = Pieces(features[row, 1 : 1 + len(numbers)].clone(), numbers)
