"""An NLU on disk: half-precision weights in safetensors, and JSON for the rest."""

import hashlib
from pathlib import Path
from typing import Any

import safetensors.torch
import torch

from multiwoz_baselines.devices import find_device
from multiwoz_baselines.nlu.bert import BertFeatures
from multiwoz_baselines.nlu.synthetic import DATA_FOLDER
from multiwoz_baselines.nlu.understanding import Nlu, Thresholds
from multiwoz_baselines.nlu.variants import find_variant
from multiwoz_baselines.nlu.vocabulary import Names, Vocabulary
from multiwoz_env.corpus.dialogs import expect
from multiwoz_env.errors import InputError, located, unknown
from multiwoz_env.files import PathLike, read_bytes, read_json, replacing, write_json
from multiwoz_env.ontology import ROLES, act_names

FORMAT_VERSION = 1
SHIPPED = ("hcenlu", "milu")
DESCRIPTION_FILE, WEIGHTS_FILE = "nlu.json", "weights.safetensors"
MAX_VOCABULARY = 200_000
MAX_CLASSES = 5_000


def save_nlu(nlu: Nlu, folder: PathLike, training: dict[str, Any]) -> None:
    """`training` records how the model was made."""
    tensors = {name: tensor.to("cpu", torch.float16) for name, tensor in nlu.network.state_dict().items()}
    weights = safetensors.torch.save(tensors)
    description = {
        "format": FORMAT_VERSION,
        "variant": nlu.variant,
        "training": training,
        "weights_sha256": hashlib.sha256(weights).hexdigest(),
        "thresholds": nlu.thresholds._asdict(),
        "labels": [" ".join(label) for label in nlu.vocabulary.labels],
        "span_kinds": [" ".join(kind) for kind in nlu.vocabulary.span_kinds],
        "words": nlu.vocabulary.words,
    }
    with replacing(Path(folder) / WEIGHTS_FILE) as temporary:
        temporary.write_bytes(weights)
        write_json(Path(folder) / DESCRIPTION_FILE, description)


def load_nlu(
    name_or_folder: PathLike = "hcenlu", device: str = "cpu", bert: BertFeatures | None = None
) -> Nlu:
    """A shipped NLU, "hcenlu" or "milu", or one that `multiwoz-env train hcenlu` wrote to a folder."""
    folder = DATA_FOLDER / name_or_folder if name_or_folder in SHIPPED else Path(name_or_folder)
    if not folder.is_dir():
        raise unknown("NLU name or folder", name_or_folder, SHIPPED)
    description, weights = read_json(folder / DESCRIPTION_FILE), read_bytes(folder / WEIGHTS_FILE)
    with located(folder / DESCRIPTION_FILE):
        variant, vocabulary, thresholds = _read_description(expect(description, dict, "the file"))
    if hashlib.sha256(weights).hexdigest() != description.get("weights_sha256"):
        raise InputError(
            f"{folder / WEIGHTS_FILE}: corrupt, truncated, or not the file that {DESCRIPTION_FILE} describes"
        )
    nlu = Nlu(variant, vocabulary, find_device(device), bert)
    nlu.thresholds = thresholds
    try:
        nlu.network.load_state_dict(safetensors.torch.load(weights))
    except (RuntimeError, safetensors.SafetensorError):
        raise InputError(
            f"{folder}: the weights do not fit the variant and vocabulary in {DESCRIPTION_FILE}"
        ) from None
    return nlu


def _read_description(description: dict[str, Any]) -> tuple[str, Vocabulary, Thresholds]:
    if description.get("format") != FORMAT_VERSION:
        raise InputError(
            f"has format {description.get('format')!r}; this release reads format {FORMAT_VERSION}"
        )
    variant = expect(description.get("variant"), str, "'variant'")
    find_variant(variant)
    stored = expect(description.get("thresholds"), dict, "'thresholds'")
    thresholds: list[Any] = [stored.get(name) for name in Thresholds._fields]
    if not all(isinstance(threshold, float) and 0 < threshold < 1 for threshold in thresholds):
        raise InputError("the thresholds 'intent' and 'tag' must be numbers between 0 and 1")
    vocabulary = Vocabulary(
        _strings(description, "words", MAX_VOCABULARY),
        _classes(description, "labels", 5),
        _classes(description, "span_kinds", 4),
    )
    return variant, vocabulary, Thresholds(*thresholds)


def _strings(description: dict[str, Any], key: str, limit: int) -> tuple[str, ...]:
    items = expect(description.get(key), list, repr(key))
    if len(items) > limit:
        raise InputError(f"{len(items)} {key} are over the limit of {limit}")
    return tuple(expect(item, str, f"each of {key!r}") for item in items)


def _classes(description: dict[str, Any], key: str, length: int) -> tuple[Names, ...]:
    classes = tuple(tuple(item.split()) for item in _strings(description, key, MAX_CLASSES))
    for names in classes:
        if len(names) != length or names[0] not in ROLES or act_names(*names[1:4]) != names[1:4]:
            raise InputError(f"{' '.join(names)!r} in {key!r} is not a speaker and an act")
    if not classes:
        raise InputError(f"{key!r} is empty")
    return classes
