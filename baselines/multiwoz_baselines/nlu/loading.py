"""Loading an NLU by name or from a folder."""

from pathlib import Path
from typing import Literal

from msgspec import Struct

from multiwoz_baselines.checkpoints import load_checkpoint, load_weights
from multiwoz_baselines.devices import find_device
from multiwoz_baselines.nlu.bert import BertFeatures
from multiwoz_baselines.nlu.model import Network
from multiwoz_baselines.nlu.synthetic import DATA_FOLDER
from multiwoz_baselines.nlu.understanding import Nlu
from multiwoz_env.errors import located, unknown
from multiwoz_env.files import PathLike, read_json
from multiwoz_env.schemas import checked

SHIPPED = ("hcenlu", "milu")
OLD_MANIFEST = "nlu.json"


class _OldHeader(Struct):
    """Before NLUs were checkpoints. Their own keys were the same."""

    format: Literal[1]
    weights_sha256: str


def load_network(name_or_folder: PathLike) -> Network:
    folder = DATA_FOLDER / name_or_folder if name_or_folder in SHIPPED else Path(name_or_folder)
    if not folder.is_dir():
        raise unknown("NLU name or folder", name_or_folder, SHIPPED)
    if not (folder / OLD_MANIFEST).exists():
        return load_checkpoint(folder, Network).model
    manifest = read_json(folder / OLD_MANIFEST)
    with located(folder / OLD_MANIFEST):
        header, network = checked(manifest, _OldHeader, "an NLU of format 1"), Network.described(manifest)
    load_weights(network, folder / "weights.safetensors", header.weights_sha256)
    return network


def load_nlu(
    name_or_folder: PathLike = "hcenlu", device: str = "cpu", bert: BertFeatures | None = None
) -> Nlu:
    """A shipped NLU, "hcenlu" or "milu", or one that `multiwoz-env train hcenlu` wrote to a folder."""
    return Nlu(load_network(name_or_folder), find_device(device), bert)
