"""The results files of `multiwoz-env reproduce` and of the shipped baselines. Reading them needs no torch."""

from pathlib import Path
from typing import Annotated, Any, Literal, NotRequired, TypedDict

from msgspec import Meta

from multiwoz_env import RULES_VERSION, SUITE_VERSION
from multiwoz_env.errors import located
from multiwoz_env.files import PathLike, read_json, write_json
from multiwoz_env.schemas import checked

_DATA = Path(__file__).parent / "data"

Runs = dict[str, list[dict[str, Any]]]  # by method, a `_Run` per seed
Count = Annotated[int, Meta(ge=0, le=2**53)]
Amount = Annotated[float, Meta(ge=0, le=2**53)]
Curve = list[dict[str, Count | Amount]]


class Progress(TypedDict):
    iterations: Count
    dialogs: Count
    turns: Count
    cpu_seconds: Amount


class _Run(TypedDict):
    settings: dict[str, Any]
    origin: dict[str, Any] | None
    progress: Progress
    curve: Curve
    scores: dict[str, dict[str, dict[str, float | None]]]  # by pairing, group and score


class _Runs(TypedDict):
    format: Literal[0]
    rules_version: int
    suite_version: int
    runs: dict[str, list[_Run]]


class Scores(TypedDict):
    strict_success: Amount
    strict_f1: Amount
    success: Amount
    turns: Amount
    system_acts_per_turn: Amount


class _Seed(TypedDict):
    """That of a learned system also holds its checkpoint's record: settings, progress and curve."""

    seed: int
    scores: dict[str, Scores]  # by user


class System(TypedDict):
    name: str
    track: str
    start: str  # "imitation", "cold" or "script"
    private: bool
    teacher: str | None
    runs: Annotated[list[_Seed], Meta(min_length=1)]


class Comparison(TypedDict):
    format: Literal[1]
    rules_version: int
    suite_version: int
    compared: list[System]


class _TextScores(TypedDict):
    strict_success: float | None  # ConvLab's evaluator has none
    intervals: dict[str, tuple[float, float] | None]
    dstc8: dict[str, float | None]


class _Hceds(TypedDict):
    format: Literal[1]
    goals: str
    dialogs: int
    seed: int
    rules_version: int
    rows: dict[str, _TextScores]


class _Table6(TypedDict):
    format: Literal[1]
    training_dialogs: int
    test_dialogs: int
    epochs: int
    seed: int
    rows: dict[str, dict[str, dict[str, float | dict[str, float]]]]
    variants: NotRequired[dict[str, str]]  # of the shipped rows


def _read(path: PathLike, schema: type, what: str) -> dict[str, Any]:
    """The whole file, with any keys that the schema does not name."""
    results = read_json(path)
    with located(path):
        checked(results, schema, what)
    return results


def read_runs(path: PathLike = _DATA / "results" / "dsmadpl.json") -> dict[str, Any]:
    return _read(path, _Runs, "results of `reproduce` in format 0")


def read_hceds(path: PathLike = _DATA / "results" / "hceds.json") -> dict[str, Any]:
    return _read(path, _Hceds, "results of `reproduce hceds` in format 1")


def read_table6(path: PathLike = _DATA / "nlu" / "table6.json") -> dict[str, Any]:
    return _read(path, _Table6, "Table 6 in format 1")


def read_comparison(path: PathLike = _DATA / "results" / "teams.json") -> Any:
    return _read(path, Comparison, "a comparison of systems in format 1")


def write_comparison(path: PathLike, systems: list[System]) -> Comparison:
    results = Comparison(format=1, rules_version=RULES_VERSION, suite_version=SUITE_VERSION, compared=systems)
    checked(results, Comparison, "a comparison of systems")
    write_json(path, results)
    return results


def write_runs(path: PathLike, runs: Runs) -> None:
    versions = {"format": 0, "rules_version": RULES_VERSION, "suite_version": SUITE_VERSION}
    write_json(path, versions | {"runs": runs})
