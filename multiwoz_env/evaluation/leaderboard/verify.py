"""Playing a stored result again, a leaderboard's or an evaluation's, and listing where it differs."""

import json
import math
import os
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from multiwoz_env.engine.options import TRACKS, Options
from multiwoz_env.engine.policies import policy_names
from multiwoz_env.engine.world import load_world
from multiwoz_env.errors import InputError, located
from multiwoz_env.evaluation.evaluate import Trial, evaluate
from multiwoz_env.evaluation.inputs import mixed_users
from multiwoz_env.evaluation.leaderboard import play_leaderboard
from multiwoz_env.evaluation.leaderboard.entries import error_text
from multiwoz_env.evaluation.results import TRACK_OPTIONS, checked_result, goals_digest, is_leaderboard
from multiwoz_env.files import PathLike, read_json
from multiwoz_env.ontology import ROLES
from multiwoz_env.versions import RELEASE_OF_RULES, rules_note

_TOLERANCE = 1e-9  # sums of fractions vary in their last digits between machines
_NOT_COMPARED = ("package_version", "goals")  # the goals' digest is, and their file may have moved
_ABSENT = object()


@dataclass(frozen=True)
class Verdict:
    """The result is confirmed if there are no `mismatches`. `notes` say what that does not cover."""

    mismatches: list[str]
    notes: list[str]
    dialogs: int


def _shown(value: Any) -> str:
    if isinstance(value, dict | list):
        return f"{'a list' if isinstance(value, list) else 'an object'} of {len(value)}"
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
    members = mixed_users(name) if role == "user" and name not in allowed else []
    for member in members or [name]:
        if member not in policy_names(role) and member not in allowed:
            raise InputError(
                f"the {role} {_shown(member)} is not a registered policy, and loading it could run its code. "
                f"If you trust it, name it too: --{role} {_shown(member)}"
            )


def _check_goals(digest: str | None, **settings: Any) -> None:
    trial = Trial.of(**settings)
    if trial.description()["goals_digest"] != digest:
        raise InputError(f"it was played on other goals than those of {_shown(trial.goals_name)}")


def _replay_leaderboard(stored: dict[str, Any], allowed: Collection[str], **settings: Any) -> Verdict:
    rosters, notes = [], []
    for track in stored["tracks"]:
        _check_goals(goals_digest(stored, track), **settings, track=track["track"])
        roster = [list(dict.fromkeys(pair[role] for pair in track["pairs"])) for role in ROLES]
        for role, entries in zip(ROLES, roster, strict=True):
            for entry in entries:
                _check_allowed(role, entry, allowed)
        if track["pairs"]:
            rosters.append((track, roster))
        for error in track["errors"]:
            notes.append(f"{track['track']}: {_shown(error['name'])} had failed, and was not played again")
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
    user, system = stored["user"], stored["system"]
    _check_allowed("user", user, allowed)
    _check_allowed("system", system, allowed)
    if "by_user" in stored and ("," not in user or any(" #" in name for name in stored["by_user"])):
        user = user if "=" in user else user.split(",")  # a list of one or with repeats, which no text spells
    rules: dict[str, Any] = {name: stored.get(name) for name in ("track", "gated", *TRACK_OPTIONS)}
    _check_goals(stored.get("goals_digest"), **settings, **rules)
    played, preset = Options.of(**rules), Options.of(track=rules["track"])
    notes = [
        f"{name} is {getattr(played, name)}, where the {preset.track} track has {getattr(preset, name)}"
        for name in dict.fromkeys([*TRACK_OPTIONS, *TRACKS[preset.track]])
        if getattr(played, name) != getattr(preset, name)
    ]
    try:
        replayed = evaluate(user, system, **settings, **rules)
    except (Exception, SystemExit) as error:
        return Verdict([f"the replay failed: {error_text(error)}"], notes, 0)
    mismatches = _differences(_without(stored, _NOT_COMPARED), _without(replayed, _NOT_COMPARED))
    return Verdict(list(mismatches), notes, replayed["overall"]["dialogs"])


def _settings(stored: dict[str, Any], dialogs: int, goals: Any, database: PathLike | None) -> dict[str, Any]:
    """What to play, once the database is known to be the result's."""
    if stored["database"] != (name := load_world(database).name):
        raise InputError(
            f"it was played on the database {_shown(stored['database'])}, not {name}; use --database"
        )
    claimed, seed = stored["goals"], stored["seed"]
    if claimed in ("benchmark", "generated"):
        goals = claimed  # whatever else the caller names
    elif goals is None:
        if not (os.path.isfile(claimed) or os.path.isdir(claimed)):
            raise InputError(f"its goals {_shown(claimed)} are no file here; name their file with --goals")
        goals = claimed
    return {"goals": goals, "dialogs": dialogs, "seed": seed, "database": database}


def verify_result(
    path: PathLike, allowed: Collection[str] = (), *, goals: Any = None, database: PathLike | None = None
) -> Verdict:
    """Replay the result in a file. An entry that is not a registered name is loaded only if in `allowed`."""
    stored = read_json(path)
    with located(path):
        stored = checked_result(stored)
        if note := rules_note(stored["rules_version"]):
            release = RELEASE_OF_RULES.get(stored["rules_version"])
            remedy = f"install multiwoz_env {release}" if release else "upgrade multiwoz_env"
            raise InputError(f"it was {note}; to verify it, {remedy}")
        if "text_version" in stored:
            raise InputError("a result of `evaluate --text` cannot be verified here; run that command again")
        dialogs = (stored if is_leaderboard(stored) else stored["overall"])["dialogs"]
        replay = _replay_leaderboard if is_leaderboard(stored) else _replay_evaluation
        return replay(stored, allowed, **_settings(stored, dialogs, goals, database))
