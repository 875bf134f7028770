"""Playing every user against every system on each track, and ranking both sides."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from tqdm import tqdm

from multiwoz_env.engine.options import TRACKS
from multiwoz_env.engine.policies import policy_names
from multiwoz_env.engine.scores import failure_counts, pooled_scores
from multiwoz_env.errors import InputError
from multiwoz_env.evaluation.evaluate import Trial
from multiwoz_env.evaluation.leaderboard.entries import Entries
from multiwoz_env.evaluation.leaderboard.folder import check_folder, leaderboard_paths, run_of
from multiwoz_env.evaluation.leaderboard.ranking import PANELS, RANKED_BY, panel, standings
from multiwoz_env.evaluation.leaderboard.samples import sample_dialogs
from multiwoz_env.evaluation.results import LEADERBOARD_FORMAT, TRACK_OPTIONS
from multiwoz_env.files import PathLike

MAX_ENTRIES = 100
MAX_TRACK_DIALOGS = 5_000_000  # each keeps 88 bytes until its track is ranked
_OF_A_TRACK = ("track", "goals_digest", *TRACK_OPTIONS)

Played = dict[tuple[str, str], np.ndarray]
"""The core's counts of each user and system, with a row per goal."""


@dataclass(frozen=True)
class Leaderboard:
    result: dict[str, Any]
    samples: dict[str, list[dict[str, Any]]]  # by track
    inputs: tuple[Any, ...] = ()  # the arguments of `input_files`


def _names(what: str, given: Sequence[PathLike] | None, default: Sequence[str]) -> list[str]:
    if given is None:
        return list(default)
    if not isinstance(given, list | tuple) or not all(isinstance(name, str | os.PathLike) for name in given):
        raise InputError(f"{what} must be a list of names")
    if not 1 <= len(given) <= MAX_ENTRIES:
        raise InputError(f"a leaderboard takes 1 to {MAX_ENTRIES} {what}, not {len(given)}")
    return list(dict.fromkeys(map(os.fspath, given)))


def _track_result(entries: Entries, played: Played) -> dict[str, Any]:
    users, systems = (entries.names[role] if played else [] for role in ("user", "system"))
    user_panel, system_panel = panel(users, "user"), panel(systems, "system")
    system_rows = [
        {"name": row["name"], "private": private} | row
        for private in (False, True)
        for row in standings(
            {s: [played[u, s] for u in user_panel] for s in systems if entries.private[s] == private}
        )
    ]
    return {
        "systems": {
            "ranked_over": user_panel,
            "missing": [name for name in PANELS["user"] if name not in users],
            "standings": system_rows,
        },
        "users": {
            "ranked_over": system_panel,
            "missing": [name for name in PANELS["system"] if name not in systems],
            "standings": standings({u: [played[u, s] for s in system_panel] for u in users}),
        },
        "pairs": [
            {
                "user": user,
                "system": system,
                "gated": bool(entries.trials[system].options.gated),
                "overall": pooled_scores(counts),
                "failures": failure_counts(counts),
            }
            for (user, system), counts in played.items()
        ],
        "errors": entries.errors,
    }


def _sampled_pairs(track: dict[str, Any]) -> list[tuple[str, str]]:
    """Each entry with the first partner that it is ranked over."""
    systems, users = track["systems"], track["users"]
    return [(systems["ranked_over"][0], row["name"]) for row in systems["standings"]] + [
        (row["name"], users["ranked_over"][0]) for row in users["standings"]
    ]


def play_leaderboard(
    users: Sequence[PathLike] | None = None,
    systems: Sequence[PathLike] | None = None,
    tracks: Sequence[str] | None = None,
    *,
    goals: Any = "benchmark",
    dialogs: int | None = None,
    seed: int = 0,
    database: PathLike | None = None,
    samples: bool = True,
    meant_for: PathLike | None = None,
    force: bool = False,
) -> Leaderboard:
    """Every pair plays the same goals. By default all registered policies play, on all tracks.

    An entry is a name, a checkpoint folder or "module:factory". One that cannot load or that raises is left
    out of that track, and listed under its `errors`. If `write_leaderboard` would refuse the folder
    `meant_for`, given `force`, it is refused now, before anything is played.
    """
    names = {
        "user": _names("users", users, policy_names("user")),
        "system": _names("systems", systems, policy_names("system")),
    }
    trials = [
        Trial.of(goals, dialogs, seed, track=track, database=database)
        for track in _names("tracks", tracks, list(TRACKS))
    ]
    pairs = list(product(names["user"], names["system"]))
    if len(pairs) * trials[0].dialogs > MAX_TRACK_DIALOGS:
        raise InputError(
            f"{len(pairs)} pairs of {trials[0].dialogs} dialogs are over the limit of "
            f"{MAX_TRACK_DIALOGS:,} dialogs a track"
        )
    common = {k: v for k, v in trials[0].description().items() if k not in (*_OF_A_TRACK, "gated")}
    board = Leaderboard(
        {"kind": "leaderboard", **common, "format": LEADERBOARD_FORMAT}
        | {"dialogs": trials[0].dialogs, "ranked_by": list(RANKED_BY), "tracks": []},
        {},
        (goals, database, *names["user"], *names["system"]),
    )
    if meant_for is not None:
        run = run_of(board.result, [trial.description() for trial in trials], names)
        check_folder(leaderboard_paths(meant_for), run, board.inputs, force)
    for trial in trials:
        entries = Entries(names, trial)
        progress = tqdm(pairs, trial.options.track, unit="pair", leave=False, disable=None)
        outcomes = {pair: entries.play(*pair) for pair in progress}
        played = {
            pair: counts for pair, counts in outcomes.items() if counts is not None and entries.has(*pair)
        }
        track = {rule: trial.description()[rule] for rule in _OF_A_TRACK} | _track_result(entries, played)
        board.result["tracks"].append(track)
        if samples:
            board.samples[trial.options.track] = sample_dialogs(entries, played, _sampled_pairs(track))
    return board
