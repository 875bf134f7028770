"""Lists of goals: the frozen benchmark, a user's file, or goals given in code."""

import hashlib
import json
import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from multiwoz_env.core.search import MATCHES
from multiwoz_env.corpus.reader import is_corpus, parse_corpus, read_corpus
from multiwoz_env.database import DATA_FOLDER
from multiwoz_env.encoding import codes
from multiwoz_env.encoding.codec import Strings
from multiwoz_env.encoding.goals import Goal, decode_goal, encode_goal
from multiwoz_env.engine import kernels
from multiwoz_env.engine.world import World
from multiwoz_env.errors import InputError, located
from multiwoz_env.files import read_records
from multiwoz_env.ontology import DOMAINS

BENCHMARK_FILE, TRIPS_FILE = DATA_FOLDER / "benchmark.jsonl", DATA_FOLDER / "benchmark-trip.jsonl"
MAX_GOALS = 1_000_000
# Only these have an act that tells the user to fall back.
_MAY_FAIL = codes.ANY_SEARCH_FIELD & int(codes.FIELDS_OF_DOMAINS[codes.VENUE_DOMAINS]) | (
    codes.ANY_DETAIL_FIELD & int(codes.FIELDS_OF_DOMAINS[codes.HOTEL_AND_RESTAURANT])
)


def decoded_goal(record: np.void, world: World, strings: Strings, in_words: bool = False) -> Goal:
    """A `codes.GOAL` record in MultiWOZ's format."""
    parts: list[Any] = [part.tolist() if isinstance(part, np.ndarray) else part for part in record.item()]
    return decode_goal(codes.EncodedGoal(*parts), world.codec, strings, in_words)


@dataclass(frozen=True)
class Suite:
    """Goal records, and by their `position` the strings of each that the database does not know."""

    records: np.ndarray
    strings: Sequence[Strings]
    world: World
    dropped_fail_infos: int = 0  # how many of the goals had one that rows match

    def __len__(self) -> int:
        return len(self.records)

    def part(self, start: int, stop: int) -> "Suite":
        return Suite(self.records[start:stop], self.strings, self.world)

    def repeated(self, times: int) -> "Suite":
        return Suite(np.repeat(self.records, times), self.strings, self.world)

    @cached_property
    def digest(self) -> str:
        """Equal for equal goals, however their file spelt them."""
        digest = hashlib.sha256()
        for record in self.records:
            goal = decoded_goal(record, self.world, self.strings[record["position"]])
            digest.update(json.dumps(goal).encode())
        return digest.hexdigest()[:16]


def encode_goals(
    goals: Sequence[tuple[str, Any]], world: World, *, playable: bool = True, may_be_empty: bool = True
) -> Suite:
    """Encode (place, goal) pairs. Unless `playable` is off, a goal that cannot be met is refused."""
    if len(goals) > MAX_GOALS:
        raise InputError(f"{len(goals)} goals are over the limit of {MAX_GOALS}")
    records = np.zeros(len(goals), codes.GOAL)
    strings: list[Strings] = [{} for _ in goals]
    for position, (place, goal) in enumerate(goals):
        with located(place):
            records[position] = encode_goal(goal, world.codec, strings[position], position)

    counts = np.full((len(goals), len(DOMAINS), 2), -1, np.int64)
    kernels.count_matches.run(records, np.zeros(1, MATCHES), world.index, counts)
    differing = records["differing"].copy()
    for domain, fields in enumerate(codes.SEARCH_FIELDS):
        _drop_first_choice(records, counts[:, domain, 0] > 0, int(fields))
    refused = (records["length"] == 0) & (playable or not may_be_empty)
    if playable:
        refused |= np.isin(counts[..., 1], (0, kernels.CANNOT_FOLLOW)).any(axis=1) | (
            records["differing"] & ~_MAY_FAIL != 0
        )
    for position in np.flatnonzero(refused)[:1]:
        goal = decoded_goal(records[position], world, strings[position])
        raise InputError(f"{goals[position][0]}: {_why_unplayable(goal, counts[position, :, 1])}")
    return Suite(records, strings, world, int((records["differing"] != differing).sum()))


def _drop_first_choice(records: np.ndarray, chosen: np.ndarray, fields: int) -> None:
    """A `fail_info` that rows do match would never fail."""
    columns = fields >> np.arange(codes.CONSTRAINT_COUNT, dtype=np.int64) & 1 == 1
    np.copyto(records["first"], records["final"], where=chosen[:, None] & columns)
    records["differing"][chosen] &= ~fields
    records["first_constraints"][chosen] &= ~fields
    records["first_constraints"][chosen] |= records["constraints"][chosen] & fields


def _why_unplayable(goal: dict[str, Any], counts: np.ndarray) -> str:
    if not goal:
        return "the goal is empty"
    for domain, parts in goal.items():
        if counts[DOMAINS.index(domain)] == 0:
            return f"no {domain} in the database meets {json.dumps(parts['info'])}"
        if counts[DOMAINS.index(domain)] == kernels.CANNOT_FOLLOW:
            return f"with some venues that the user would take, no {domain} meets its `same_as`"
    return "only attractions, hotels and restaurants can have a `fail_info` or `fail_book`"


def _given_suite(source: object, goals: Sequence[tuple[str, Any]], world: World, reordered: int = 0) -> Suite:
    """A user's goals, with a warning if any will not play as written."""
    suite = encode_goals(goals, world)
    changes = {
        "put the domains in the dialog's order": reordered,
        "dropped a `fail_info` that rows match": suite.dropped_fail_infos,
    }
    if said := [f"{change} in {count}" for change, count in changes.items() if count]:
        warnings.warn(f"{source}: {', and '.join(said)} of {len(goals)} goals", stacklevel=2)
    return suite


def _read_suite(path: Path, world: World) -> Suite:
    if path.is_dir() or path.suffix.lower() == ".zip":
        dialogs = read_corpus(path)
    else:
        records = read_records(path)
        values = [value for _, value in records]
        corpus = values[0] if len(values) == 1 and is_corpus(values[0]) else values
        if not is_corpus(corpus):
            # A transcript's goal counts too, so that saved dialogs can be played again.
            goals = [(place, v["goal"] if isinstance(v, dict) and "goal" in v else v) for place, v in records]
            return _given_suite(path, goals, world)
        with located(path):
            dialogs = parse_corpus(corpus)
    goals = [(f"{path}: dialog {dialog.id}", dialog.ordered_goal()) for dialog in dialogs]
    reordered = sum(list(goal) != list(dialog.goal) for (_, goal), dialog in zip(goals, dialogs, strict=True))
    return _given_suite(path, goals, world, reordered)


@lru_cache(maxsize=2)
def _benchmark(path: Path, world: World) -> Suite:
    goals = [(f"benchmark goal {number}", goal) for number, (_, goal) in enumerate(read_records(path), 1)]
    try:
        return encode_goals(goals, world)
    except InputError as error:
        raise InputError(
            f"{error}; the benchmark is for the embedded database, so use the goals 'generated'"
        ) from None


def load_suite(goals: Any, world: World, linked: bool = False) -> Suite:
    """The goals that the `goals` option names. "generated" has none: each dialog makes its own."""
    if isinstance(goals, str) and goals in ("generated", "benchmark"):
        path = TRIPS_FILE if linked else BENCHMARK_FILE
        return _benchmark(path, world) if goals == "benchmark" else Suite(np.zeros(0, codes.GOAL), [], world)
    if isinstance(goals, str | os.PathLike):
        if not os.path.exists(goals):
            raise InputError(
                f"goals {os.fspath(goals)!r} is not 'generated', 'benchmark' or a file that exists"
            )
        return _read_suite(Path(goals), world)
    if isinstance(goals, Mapping):
        return _given_suite("goals", [("goal", goals)], world)
    if isinstance(goals, list | tuple) and goals:
        return _given_suite(
            "goals", [(f"goal {number}", goal) for number, goal in enumerate(goals, 1)], world
        )
    raise InputError("goals must be 'generated', 'benchmark', a path, or one or more goals")
