"""A leaderboard's three files, and whether a run may replace those that are there."""

from collections.abc import Mapping, Sequence, Set
from pathlib import Path
from typing import Any

from multiwoz_env.errors import InputError
from multiwoz_env.evaluation.inputs import input_files
from multiwoz_env.evaluation.results import checked_result, goals_digest, is_leaderboard
from multiwoz_env.files import PathLike, check_output, read_json
from multiwoz_env.ontology import ROLES

_SETTING = ("rules_version", "suite_version", "database", "seed", "dialogs")
_REMEDY = "Give another folder with --out, or replace it with --force"


def leaderboard_paths(folder: PathLike) -> list[Path]:
    return [Path(folder, f"leaderboard.{suffix}") for suffix in ("json", "md", "html")]


def run_of(setting: dict[str, Any], tracks: Sequence[Any], names: Mapping[str, Any]) -> dict[str, Any]:
    """What tells one run from another. It is known before anything is played."""
    entries = {f"{role}s": sorted(set(names[role])) for role in ROLES}
    digests = {track["track"]: goals_digest(setting, track) for track in tracks}
    goals = {"tracks": sorted(digests), "goals": digests}
    return {key: setting[key] for key in _SETTING} | goals | entries


def stored_run(result: dict[str, Any]) -> dict[str, Any]:
    tracks = result["tracks"]
    names = {
        role: [pair[role] for track in tracks for pair in track["pairs"]]
        + [error["name"] for track in tracks for error in track["errors"] if error["role"] == role]
        for role in ROLES
    }
    return run_of(result, tracks, names)


def failed_entries(result: dict[str, Any]) -> set[tuple[str, str, str]]:
    return {
        (track["track"], error["role"], error["name"])
        for track in result["tracks"]
        for error in track["errors"]
    }


def check_folder(
    paths: Sequence[Path],
    run: Mapping[str, Any],
    inputs: Sequence[Any],
    force: bool,
    failed: Set[tuple[str, str, str]] = frozenset(),
) -> None:
    """Refuse to write `paths` over an input or, unless forced, over anything but the same run.

    Nor may they lose the results of an entry that has `failed` this time.
    """
    for path in paths:
        check_output(path, input_files(*inputs))
    taken = [path for path in paths if path.exists()]
    if force or not taken:
        return
    try:
        stored = checked_result(read_json(leaderboard_paths(taken[0].parent)[0]))
    except InputError:
        stored = None
    if stored is None or not is_leaderboard(stored):
        raise InputError(f"{taken[0]} is there, and not from a run that this release can read. {_REMEDY}")
    for key, theirs in stored_run(stored).items():
        if theirs != run[key]:
            raise InputError(f"{taken[0]} is from another run: {key} {theirs!r}, not {run[key]!r}. {_REMEDY}")
    for track, role, name in sorted(failed - failed_entries(stored)):
        raise InputError(
            f"{taken[0]} has results of the {role} {name!r} on {track}, which now failed. {_REMEDY}"
        )
