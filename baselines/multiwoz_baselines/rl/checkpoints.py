"""A checkpoint is a folder: `checkpoint.json`, and a safetensors file that it names by its SHA-256.

The JSON file is replaced last, so a process that is killed while saving leaves the earlier checkpoint whole.
"""

import hashlib
import math
import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor

from multiwoz_baselines.rl.networks import Policies
from multiwoz_baselines.rl.trainer import seeded, shapes
from multiwoz_env import RULES_VERSION, InputError
from multiwoz_env.errors import located
from multiwoz_env.files import PathLike, read_bytes, read_json, replacing, write_json

FORMAT = 0
MANIFEST = "checkpoint.json"
MAX_HIDDEN = 2048
PROGRESS = ("iterations", "dialogs", "turns", "cpu_seconds")

_WEIGHTS = re.compile(r"weights-[0-9a-f]{12}\.safetensors")
_TRAINING = "training."
_FIELDS: dict[str, tuple[Any, str]] = {
    "rules_version": (int, "a whole number"),
    "method": (str, "a name"),
    "hidden": (int, "a whole number"),
    "per_domain": (bool, "true or false"),
    "gated": (bool, "true or false"),
    "settings": (dict, "an object"),
    "origin": (dict | None, "an object or null"),
    "progress": (dict, "an object"),
    "curve": (list, "a list"),
    "sha256": (str, "a checksum"),
}


def _weights_name(sha256: str) -> str:
    return f"weights-{sha256[:12]}.safetensors"


def _serialised(tensors: dict[str, Tensor]) -> bytes:
    return safetensors.torch.save({name: tensor.cpu().contiguous() for name, tensor in tensors.items()})


@dataclass(frozen=True)
class Checkpoint:
    method: str
    policies: Policies
    settings: dict[str, Any]
    origin: dict[str, Any] | None  # what the policies were cloned from
    progress: dict[str, Any]  # the totals named in PROGRESS
    curve: list[dict[str, float]]  # scores on generated goals along the way
    training: dict[str, Tensor] = field(default_factory=dict)  # critics and optimiser, for resuming

    def digest(self) -> str:
        """Of the policies alone."""
        return hashlib.sha256(_serialised(self.policies.state_dict())).hexdigest()[:16]

    def save(self, folder: PathLike, dtype: torch.dtype = torch.float32) -> None:
        tensors = {name: tensor.to(dtype) for name, tensor in self.policies.state_dict().items()}
        data = _serialised(tensors | {_TRAINING + name: tensor for name, tensor in self.training.items()})
        sha256 = hashlib.sha256(data).hexdigest()
        weights = Path(folder, _weights_name(sha256))
        with replacing(weights) as temporary:
            temporary.write_bytes(data)
        manifest = {"format": FORMAT, "rules_version": RULES_VERSION, "method": self.method, "sha256": sha256}
        manifest |= {name: getattr(self.policies, name) for name in ("hidden", "per_domain", "gated")}
        manifest |= {name: getattr(self, name) for name in ("settings", "origin", "progress", "curve")}
        write_json(Path(folder, MANIFEST), manifest)
        for path in Path(folder).iterdir():
            if _WEIGHTS.fullmatch(path.name) and path != weights:
                path.unlink()

    def export(self, folder: PathLike) -> None:
        """The policies alone, in half precision."""
        replace(self, training={}).save(folder, torch.float16)


def _is_amount(value: Any) -> bool:
    return type(value) in (int, float) and 0 <= value < 2**63 and math.isfinite(value)


def _check_manifest(manifest: Any) -> None:
    if not isinstance(manifest, dict) or "format" not in manifest:
        raise InputError("not a policy checkpoint: it has no 'format'")
    if manifest["format"] != FORMAT:
        raise InputError(f"format {manifest['format']!r:.40} is unknown; this release reads format {FORMAT}")
    for name, (kind, wanted) in _FIELDS.items():
        if name not in manifest:
            raise InputError(f"not a policy checkpoint: {name!r} is missing")
        if not isinstance(manifest[name], kind) or (kind is int and isinstance(manifest[name], bool)):
            raise InputError(f"{name!r} must be {wanted}, not {manifest[name]!r:.40}")
    if manifest["rules_version"] != RULES_VERSION:
        raise InputError(
            f"it was trained on version {manifest['rules_version']} of the rules, not {RULES_VERSION}"
        )
    if not 1 <= manifest["hidden"] <= MAX_HIDDEN:
        raise InputError(f"'hidden' must be from 1 to {MAX_HIDDEN}, not {manifest['hidden']}")
    if not _WEIGHTS.fullmatch(_weights_name(manifest["sha256"])):
        raise InputError("'sha256' must be a checksum in lower-case hexadecimal")
    progress = manifest["progress"]
    if not all(_is_amount(progress.get(name)) for name in PROGRESS) or progress["iterations"] % 1:
        raise InputError(f"'progress' must count {', '.join(PROGRESS)}")
    if not all(
        isinstance(point, dict) and all(map(_is_amount, point.values())) for point in manifest["curve"]
    ):
        raise InputError("'curve' must be a list of objects that hold numbers")


def _parse_weights(data: bytes, manifest: dict[str, Any]) -> tuple[Policies, dict[str, Tensor]]:
    if hashlib.sha256(data).hexdigest() != manifest["sha256"]:
        raise InputError(f"truncated, corrupt or from another run: its checksum is not the one in {MANIFEST}")
    try:
        tensors = safetensors.torch.load(data)
    except (safetensors.SafetensorError, KeyError) as error:
        raise InputError(f"not a safetensors file ({error})") from None
    training = {
        name.removeprefix(_TRAINING): tensors.pop(name)
        for name in list(tensors)
        if name.startswith(_TRAINING)
    }
    with seeded(0):
        policies = Policies(manifest["hidden"], manifest["per_domain"], manifest["gated"])
    found, expected = shapes(tensors), shapes(policies.state_dict())
    for name in sorted(found | expected):
        if found.get(name) != expected.get(name):
            raise InputError(
                f"does not fit the networks in {MANIFEST}: "
                f"{name} is {found.get(name, 'absent')} and should be {expected.get(name, 'absent')}"
            )
        if not tensors[name].is_floating_point() or not tensors[name].float().isfinite().all():
            raise InputError(f"{name} holds values that are not finite real numbers")
    policies.load_state_dict(tensors)
    return policies, training


def load_checkpoint(folder: PathLike) -> Checkpoint:
    path = Path(folder, MANIFEST)
    if not path.is_file():
        raise InputError(f"{folder} is not a checkpoint folder: it has no {MANIFEST}")
    manifest = read_json(path)
    with located(path):
        _check_manifest(manifest)
    weights = Path(folder, _weights_name(manifest["sha256"]))
    data = read_bytes(weights)
    with located(weights):
        policies, training = _parse_weights(data, manifest)
    progress = {name: manifest["progress"][name] for name in PROGRESS}
    return Checkpoint(
        manifest["method"],
        policies,
        manifest["settings"],
        manifest["origin"],
        progress,
        manifest["curve"],
        training,
    )
