"""The options of the game, and the tracks that preset them."""

import numbers
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from multiwoz_env.encoding.codes import MAX_ACTS
from multiwoz_env.errors import InputError, unknown
from multiwoz_env.files import PathLike

MAX_TURNS = 1000
MAX_DIALOGS = 1 << 20
MAX_SEED = 1 << 128

TRACKS: dict[str, dict[str, Any]] = {
    "standard": {},
    "noisy": {"mishear": 0.15},
    "hard": {"mishear": 0.3, "max_heard_acts": 4, "max_turns": 12},
    "trip": {"mishear": 0.05, "max_heard_acts": 4, "max_turns": 18}
    | {"references": True, "linked_goals": True, "gated": False},
}


def default_user(track: str) -> str:
    return "population" if track == "trip" else "agenda"


def check_choice(name: str, value: Any, choices: tuple[str, ...]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise unknown(name, value, choices)


def check_names(given: dict[str, Any], *kinds: type) -> None:
    """Each of `given` must be a field of one of these dataclasses."""
    known = [field.name for kind in kinds for field in fields(kind)]
    for name in given:
        if name not in known:
            raise unknown("option", name, known)


def check_flag(name: str, value: Any) -> None:
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{name} must be True or False, not {value!r}")


def check_count(name: str, value: Any, highest: int, lowest: int = 1) -> None:
    if (
        isinstance(value, bool)
        or not isinstance(value, numbers.Integral)
        or not lowest <= int(value) <= highest
    ):
        raise InputError(f"{name} must be a whole number from {lowest} to {highest}, not {value!r}")


@dataclass(frozen=True)
class Options:
    """What is played. Make one with `Options.of`, which applies the track."""

    track: str = "standard"
    reward: str = "roles"
    judge: str = "strict"
    gated: bool = True
    max_turns: int = 40
    mishear: float = 0.0
    max_heard_acts: int | None = None
    references: bool = False
    linked_goals: bool = False
    goals: Any = "generated"
    database: PathLike | None = None

    @classmethod
    def of(cls, **given: Any) -> "Options":
        check_names(given, cls)
        track = given.get("track", cls.track)
        check_choice("track", track, tuple(TRACKS))
        return cls(**TRACKS[track] | given)

    def __post_init__(self) -> None:
        check_choice("reward", self.reward, ("roles", "team"))
        check_choice("judge", self.judge, ("strict", "paper"))
        for name in ("gated", "references", "linked_goals"):
            check_flag(name, getattr(self, name))
        check_count("max_turns", self.max_turns, MAX_TURNS)
        if self.max_heard_acts is not None:
            check_count("max_heard_acts", self.max_heard_acts, MAX_ACTS)
        if not isinstance(self.mishear, numbers.Real) or not 0 <= float(self.mishear) <= 1:
            raise InputError(f"mishear must be a probability from 0 to 1, not {self.mishear!r}")
