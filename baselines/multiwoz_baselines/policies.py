"""The loaders behind policy names and checkpoint folders."""

from pathlib import Path
from typing import Any

from multiwoz_baselines.checkpoints import load_checkpoint
from multiwoz_baselines.rl.networks import Policies
from multiwoz_env.errors import located
from multiwoz_env.files import PathLike

SHIPPED = Path(__file__).parent / "data" / "policies"


def shipped_folder(name: str, track: str = "standard") -> Path:
    """A method that was not trained on `track` plays it with its standard weights."""
    own = SHIPPED / f"{name}-{track}"
    return own if own.is_dir() else SHIPPED / name


def load_folder(folder: PathLike, role: str, track: str = "standard") -> Any:
    checkpoint = load_checkpoint(folder, Policies)
    with located(folder):
        return checkpoint.model.greedy(role, checkpoint.record.rules_version)


def load_shipped(name: str, role: str, track: str = "standard") -> Any:
    """The runs on `trip` train no user, so there the standard track's plays."""
    return load_folder(shipped_folder(name, "standard" if (role, track) == ("user", "trip") else track), role)
