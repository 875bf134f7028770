"""Playing a stored result again, a leaderboard's or an evaluation's, and listing where it differs."""

import json
import math
import os
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from multiwoz_env.engine.options import TRACKS, Options, check_choice
from multiwoz_env.engine.policies import policy_names
from multiwoz_env.engine.world import load_world
from multiwoz_env.errors import InputError, located
from multiwoz_env.evaluation.evaluate import RESULT_FORMAT, Trial, evaluate
from multiwoz_env.evaluation.leaderboard import LEADERBOARD_FORMAT, play_leaderboard
from multiwoz_env.evaluation.leaderboard.entries import error_text
from multiwoz_env.files import PathLike, read_json
from multiwoz_env.ontology import ROLES
from multiwoz_env.versions import RULES_VERSION

_TOLERANCE = 1e-9  # sums of fractions vary in their last digits between machines
_NOT_COMPARED = ("package_version", "goals")  # the goals' digest is, and their file may have moved
_TRACK_OPTIONS = ("max_turns", "mishear", "max_heard_acts")
_TYPE_NAMES = {dict: "an object", list: "a list", str: "text", int: "a whole number"}
_ABSENT = object()


@dataclass(frozen=True)
class Verdict:
    """The result is confirmed if there are no `mismatches`. `notes` say what that does not cover."""

    mismatches: list[str]
    notes: list[str]
    dialogs: int


def _field(record: Any, key: str, kind: type = object) -> Any:
    if not isinstance(record, dict) or key not in record:
        raise InputError(f"not a result of `leaderboard` or `evaluate --json`: {key!r} is missing")
    if not isinstance(record[key], kind):
        raise InputError(f"{key!r} must be {_TYPE_NAMES[kind]}, not {_shown(record[key])}")
    return record[key]


def _shown(value: Any) -> str:
    if isinstance(value, dict | list):
        return f"{_TYPE_NAMES[type(value)]} of {len(value)}"
    return "nothing" if value is _ABSENT else json.dumps(value)[:80]


def _label(item: Any, position: int) -> str:
    keys = ("track", "name", "over", "user", "system") if isinstance(item, dict) else ()
    return ", ".join(item[key] for key in keys if key in item) or str(position)


def _differences(stored: Any, replayed: Any, place: str = "") -> Iterator[str]:
    if isinstance(stored, dict) and isinstance(replayed, dict):
        for key in replayed | stored:
            inner = f"{place}.{key if key in replayed else _shown(key)}"
            yield from _differences(stored.get(key, _ABSENT), replayed.get(key, _ABSENT), inner)
    elif isinstance(stored, list) and isinstance(replayed, list) and len(stored) == len(replayed):
        for position, (ours, theirs) in enumerate(zip(stored, replayed, strict=True)):
            yield from _differences(ours, theirs, f"{place}[{_label(theirs, position)}]")
    elif not _same(stored, replayed):
        yield f"{place.lstrip('.')}: the file has {_shown(stored)}, the replay {_shown(replayed)}"


def _same(stored: Any, replayed: Any) -> bool:
    if type(stored) is float and type(replayed) is float:
        return math.isclose(stored, replayed, abs_tol=_TOLERANCE)
    return isinstance(stored, bool) == isinstance(replayed, bool) and stored == replayed


def _without(record: dict[str, Any], keys: Sequence[str]) -> dict[str, Any]:
    return {key: value for key, value in record.items() if key not in keys}


def _check_allowed(role: str, name: str, allowed: Collection[str]) -> None:
    """Loading an entry runs its code, so a file alone may name only what is installed as a policy."""
    if name not in policy_names(role) and name not in allowed:
        raise InputError(
            f"the {role} {_shown(name)} is not a registered policy, and loading it could run its code. "
            f"If you trust it, name it too: --{role} {_shown(name)}"
        )


def _replay_leaderboard(stored: dict[str, Any], allowed: Collection[str], **settings: Any) -> Verdict:
    tracks = _field(stored, "tracks", list)
    track_names = [_field(track, "track", str) for track in tracks]
    if len(set(track_names)) < len(track_names):
        raise InputError("a track is given twice")
    rosters, notes = [], []
    for name, track in zip(track_names, tracks, strict=True):
        check_choice("track", name, tuple(TRACKS))
        pairs = _field(track, "pairs", list)
        roster = [list(dict.fromkeys(_field(pair, role, str) for pair in pairs)) for role in ROLES]
        for role, entries in zip(ROLES, roster, strict=True):
            for entry in entries:
                _check_allowed(role, entry, allowed)
        if pairs:
            rosters.append((track, roster))
        elif any(_field(_field(track, f"{role}s"), "standings") for role in ROLES):
            raise InputError(f"the track {name} has standings but no pairs")
        for error in _field(track, "errors", list):
            notes.append(f"{name}: {_shown(_field(error, 'name', str))} had failed, and was not played again")
    if not rosters:
        raise InputError("nothing was played in this result")

    mismatches: list[str] = []
    dialogs, skipped = 0, (*_NOT_COMPARED, "tracks")
    for track, (users, systems) in rosters:
        replayed = play_leaderboard(users, systems, [track["track"]], samples=False, **settings).result
        (again,) = replayed["tracks"]
        mismatches += _differences(_without(stored, skipped), _without(replayed, skipped))
        mismatches += [
            f"{track['track']}: the {e['role']} {e['name']} failed: {e['error']}" for e in again["errors"]
        ]
        if not again["errors"]:
            mismatches += _differences(
                _without(track, ["errors"]), _without(again, ["errors"]), track["track"]
            )
        dialogs += len(again["pairs"]) * replayed["dialogs"]
    return Verdict(list(dict.fromkeys(mismatches)), list(dict.fromkeys(notes)), dialogs)


def _replay_evaluation(stored: dict[str, Any], allowed: Collection[str], **settings: Any) -> Verdict:
    user, system = (_field(stored, role, str) for role in ROLES)
    _check_allowed("user", user, allowed)
    _check_allowed("system", system, allowed)
    rules = {name: _field(stored, name) for name in ("track", "gated", *_TRACK_OPTIONS)}
    played, preset = Options.of(**rules), Options.of(track=rules["track"])
    notes = [
        f"{name} is {getattr(played, name)}, where the {preset.track} track has {getattr(preset, name)}"
        for name in _TRACK_OPTIONS
        if getattr(played, name) != getattr(preset, name)
    ]
    try:
        replayed = evaluate(user, system, **settings, **rules)
    except (Exception, SystemExit) as error:
        return Verdict([f"the replay failed: {error_text(error)}"], notes, 0)
    mismatches = _differences(_without(stored, _NOT_COMPARED), _without(replayed, _NOT_COMPARED))
    return Verdict(list(mismatches), notes, replayed["overall"]["dialogs"])


def _settings(stored: dict[str, Any], dialogs: int, goals: Any, database: PathLike | None) -> dict[str, Any]:
    """What to play, once the goals and the database are known to be the result's."""
    if _field(stored, "database", str) != (name := load_world(database).name):
        raise InputError(
            f"it was played on the database {_shown(stored['database'])}, not {name}; use --database"
        )
    claimed, seed = _field(stored, "goals", str), _field(stored, "seed", int)
    if claimed in ("benchmark", "generated"):
        goals = claimed  # whatever else the caller names
    elif goals is None:
        if not (os.path.isfile(claimed) or os.path.isdir(claimed)):
            raise InputError(f"its goals {_shown(claimed)} are no file here; name their file with --goals")
        goals = claimed
    trial = Trial.of(goals, dialogs, seed, database=database)
    if trial.description()["goals_digest"] != _field(stored, "goals_digest"):
        raise InputError(f"it was played on other goals than those of {_shown(trial.goals_name)}")
    return {"goals": goals, "dialogs": dialogs, "seed": seed, "database": database}


def verify_result(
    path: PathLike, allowed: Collection[str] = (), *, goals: Any = None, database: PathLike | None = None
) -> Verdict:
    """Replay the result in a file. An entry that is not a registered name is loaded only if in `allowed`."""
    stored = read_json(path)
    with located(path):
        version = _field(stored, "format", int)
        is_leaderboard = stored.get("kind") == "leaderboard"
        if version > (LEADERBOARD_FORMAT if is_leaderboard else RESULT_FORMAT):
            raise InputError(f"format {version} is newer than this release reads; upgrade multiwoz_env")
        if _field(stored, "rules_version", int) != RULES_VERSION:
            raise InputError(
                f"it was played under rules version {stored['rules_version']}, and this release has "
                f"version {RULES_VERSION}; verify it with the release that made it"
            )
        if "text_version" in stored:
            raise InputError("a result of `evaluate --text` cannot be verified here; run that command again")
        dialogs = _field(stored if is_leaderboard else _field(stored, "overall"), "dialogs", int)
        replay = _replay_leaderboard if is_leaderboard else _replay_evaluation
        return replay(stored, allowed, **_settings(stored, dialogs, goals, database))
