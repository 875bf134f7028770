"""A checkpoint of policies or of an NLU: `checkpoint.json`, and a safetensors file named by its SHA-256.

The JSON file is replaced last, so a process that is killed while saving leaves the earlier checkpoint whole.
"""

import hashlib
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any, Generic, Literal, TypeVar

import safetensors.torch
import torch
from msgspec import Meta, Struct, structs
from torch import Tensor, nn

from multiwoz_baselines.results import Count, Curve, Progress
from multiwoz_env import InputError
from multiwoz_env.errors import located
from multiwoz_env.files import PathLike, read_bytes, read_json, replacing, write_json
from multiwoz_env.schemas import checked

MANIFEST = "checkpoint.json"
_TRAINING = "training."


class Record(Struct):
    """How a model was trained."""

    method: str
    settings: dict[str, Any]
    origin: dict[str, Any] | None  # the data and the weights that it started from
    progress: Progress
    curve: Curve  # validation scores along the way
    rules_version: Count


class _Header(Struct):
    format: Literal[0]
    sha256: Annotated[str, Meta(pattern=r"^[0-9a-f]{64}\Z")]


class Model(nn.Module):
    """A network that its own keys in the manifest describe."""

    def description(self) -> dict[str, Any]:
        raise NotImplementedError

    @classmethod
    def described(cls, manifest: Any) -> Any:
        """The network that a manifest describes, untrained."""
        raise NotImplementedError

    def digest(self) -> str:
        return hashlib.sha256(_serialised(self.state_dict())).hexdigest()[:16]


M = TypeVar("M", bound=Model)


@dataclass(frozen=True)
class Checkpoint(Generic[M]):
    model: M
    record: Record
    training: dict[str, Tensor] = field(default_factory=dict)  # critics and optimiser, for resuming

    def save(self, folder: PathLike, dtype: torch.dtype = torch.float32) -> None:
        tensors = {name: tensor.to(dtype) for name, tensor in self.model.state_dict().items()}
        data = _serialised(tensors | {_TRAINING + name: tensor for name, tensor in self.training.items()})
        header = _Header(0, hashlib.sha256(data).hexdigest())
        weights = _weights_path(folder, header)
        with replacing(weights) as temporary:
            temporary.write_bytes(data)
        manifest = structs.asdict(header) | structs.asdict(self.record) | self.model.description()
        write_json(Path(folder, MANIFEST), manifest)
        for path in set(Path(folder).glob(f"weights-{'[0-9a-f]' * 12}.safetensors")) - {weights}:
            path.unlink()

    def export(self, folder: PathLike) -> None:
        """The model alone, in half precision."""
        replace(self, training={}).save(folder, torch.float16)


def _weights_path(folder: PathLike, header: _Header) -> Path:
    return Path(folder, f"weights-{header.sha256[:12]}.safetensors")


def _serialised(tensors: dict[str, Tensor]) -> bytes:
    return safetensors.torch.save({name: tensor.cpu().contiguous() for name, tensor in tensors.items()})


def copy_tensors(found: dict[str, Tensor], own: dict[str, Tensor]) -> None:
    """Into `own`, if all of them fit."""
    for name in sorted(found | own):
        theirs, ours = (tuple(each[name].shape) if name in each else "absent" for each in (found, own))
        if theirs != ours:
            raise InputError(f"does not fit the networks: {name} is {theirs} and should be {ours}")
        if found[name].is_complex() or not found[name].float().isfinite().all():
            raise InputError(f"{name} holds values that are not finite real numbers")
    for name, tensor in own.items():
        tensor.copy_(found[name])


def load_weights(model: Model, path: Path, sha256: str) -> dict[str, Tensor]:
    """Fill the model from a file, and return the training state that the file also holds."""
    data = read_bytes(path)
    with located(path):
        if hashlib.sha256(data).hexdigest() != sha256:
            raise InputError("corrupt, truncated or from another run: its checksum is not the manifest's")
        try:
            tensors = safetensors.torch.load(data)
        except (safetensors.SafetensorError, KeyError) as error:
            raise InputError(f"not a safetensors file ({error})") from None
        names = [name for name in tensors if name.startswith(_TRAINING)]
        training = {name.removeprefix(_TRAINING): tensors.pop(name) for name in names}
        copy_tensors(tensors, model.state_dict())
    return training


def load_checkpoint(folder: PathLike, kind: type[M]) -> Checkpoint[M]:
    """It loads whenever its weights fit, whichever rules it was trained on."""
    path = Path(folder, MANIFEST)
    if not path.is_file():
        raise InputError(f"{folder} is not a checkpoint folder: it has no {MANIFEST}")
    manifest = read_json(path)
    with located(path), torch.random.fork_rng(devices=[]):
        header = checked(manifest, _Header, "a checkpoint of format 0")
        record, model = checked(manifest, Record, "a checkpoint"), kind.described(manifest)
    return Checkpoint(model, record, load_weights(model, _weights_path(folder, header), header.sha256))
