"""The results file of `multiwoz-env reproduce`: how each seed was trained, and what it scored."""

from typing import Any, Literal, TypedDict

from msgspec import structs

from multiwoz_baselines.checkpoints import Checkpoint, Curve, Progress
from multiwoz_baselines.results import read_checked
from multiwoz_baselines.rl.networks import Policies
from multiwoz_baselines.rl.validation import play_pairings
from multiwoz_env import RULES_VERSION, SUITE_VERSION
from multiwoz_env.files import PathLike, write_json

GROUPS = {"2": "Two domains", "3": "Three domains", "overall": "Overall"}
# Each score's heading, and the factor by which it is shown.
COLUMNS = {
    "turns": ("turns", 1),
    "success": ("success", 100),
    "match": ("match", 100),
    "inform_recall": ("recall", 100),
    "inform_f1": ("F1", 100),
    "strict_success": ("strict", 100),
    "system_acts_per_turn": ("acts", 1),
}

Runs = dict[str, list[dict[str, Any]]]
"""By method, a `_Run` per seed."""


class _Run(TypedDict):
    settings: dict[str, Any]
    origin: dict[str, Any] | None
    progress: Progress
    curve: Curve
    scores: dict[str, dict[str, dict[str, float | None]]]  # by pairing, group and score


class _Results(TypedDict):
    format: Literal[0]
    rules_version: int
    suite_version: int
    runs: dict[str, list[_Run]]


def run_record(checkpoint: Checkpoint[Policies], track: str = "standard") -> dict[str, Any]:
    """How a model was trained, and its scores on the benchmark suite."""
    scores = {}
    for pairing, report in play_pairings(checkpoint.model, goals="benchmark", track=track).items():
        groups = report["by_domains"] | {"overall": report["overall"]}
        scores[pairing] = {group: {score: groups[group][score] for score in COLUMNS} for group in GROUPS}
    return structs.asdict(checkpoint.record) | {"scores": scores}


def write_results(path: PathLike, runs: Runs) -> None:
    write_json(
        path, {"format": 0, "rules_version": RULES_VERSION, "suite_version": SUITE_VERSION, "runs": runs}
    )


def read_results(path: PathLike) -> dict[str, Any]:
    return read_checked(path, _Results, "results of `reproduce` in format 0")
