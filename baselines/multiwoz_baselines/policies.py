"""The loaders behind policy names and checkpoint folders."""

from pathlib import Path

from multiwoz_baselines.checkpoints import load_checkpoint
from multiwoz_baselines.rl.networks import GreedyPolicy, Policies
from multiwoz_env.files import PathLike

SHIPPED = Path(__file__).parent / "data" / "policies"


def shipped_folder(name: str, track: str = "standard") -> Path:
    """A method that was not trained on `track` plays it with its standard weights."""
    own = SHIPPED / f"{name}-{track}"
    return own if own.is_dir() else SHIPPED / name


def load_folder(folder: PathLike, role: str, track: str = "standard") -> GreedyPolicy:
    checkpoint = load_checkpoint(folder, Policies)
    return checkpoint.model.greedy(role, checkpoint.record.rules_version)


def load_shipped(name: str, role: str, track: str = "standard") -> GreedyPolicy:
    return load_folder(shipped_folder(name, track), role)
