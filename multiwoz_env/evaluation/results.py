"""The stored results of `evaluate` and `leaderboard`: typed descriptions, and checking a file against them.

They require only what every release has written. A result keeps its other scores and causes of failure.
"""

from itertools import product
from typing import Annotated, Any, NotRequired, TypedDict

from msgspec import Meta

from multiwoz_env.errors import InputError
from multiwoz_env.schemas import checked

RESULT_FORMAT = 0
LEADERBOARD_FORMAT = 1
TRACK_OPTIONS = ("max_turns", "mishear", "max_heard_acts", "references", "linked_goals")
_FIRST_RANKING = ("strict_success", "inform_f1", "turns")  # of leaderboards that do not name theirs

_Count = Annotated[int, Meta(ge=0, le=1 << 62)]
_Fraction = Annotated[float, Meta(ge=0, le=1)]


class _Header(TypedDict):
    format: _Count


class _Setting(_Header):
    package_version: str
    rules_version: _Count
    suite_version: _Count
    goals: str
    goals_digest: NotRequired[str | None]
    database: str
    seed: int


class _Rules(TypedDict):
    track: str
    max_turns: _Count
    mishear: _Fraction
    max_heard_acts: _Count | None
    references: NotRequired[bool]
    linked_goals: NotRequired[bool]


class _Scores(TypedDict):
    dialogs: _Count
    strict_success: _Fraction
    intervals: dict[str, tuple[float, float] | None]  # its keys are the scores


class _Pair(TypedDict):
    user: str
    system: str
    gated: bool
    overall: _Scores
    failures: dict[str, _Count]


class _Evaluation(_Setting, _Rules, _Pair):
    by_domains: dict[str, _Scores]
    by_user: NotRequired[dict[str, _Scores]]
    private: NotRequired[bool]


class _Mined(TypedDict):
    count: _Count


class _TextScores(_Scores):
    dstc8: dict[str, float | None]


class _ToolCalls(TypedDict):
    made: _Count
    failed: _Count


class _Usage(TypedDict):
    requests: _Count
    prompt_tokens: _Count
    completion_tokens: _Count


class _Text(TypedDict):
    text_version: _Count
    user_templates: str
    mined_templates: _Mined | None
    nlu: str | None
    overall: _TextScores
    model: NotRequired[dict[str, str | float | None] | None]
    errors: NotRequired[dict[str, _Count]]
    trials: NotRequired[_Count]
    pass_k: NotRequired[dict[str, _Fraction]]
    tool_calls: NotRequired[_ToolCalls]
    usage: NotRequired[_Usage | None]


class _Lead(TypedDict):
    over: str
    p_value: float
    supported: bool


class _Standing(TypedDict):
    name: str
    private: NotRequired[bool]
    rank: _Count
    scores: _Scores
    failures: dict[str, _Count]
    leads: list[_Lead]


class _Side(TypedDict):
    ranked_over: list[str]
    missing: NotRequired[list[str]]
    standings: list[_Standing]


class _Error(TypedDict):
    role: str
    name: str
    error: str


class _Track(_Rules):
    goals_digest: NotRequired[str | None]
    systems: _Side
    users: _Side
    pairs: list[_Pair]
    errors: list[_Error]


class _Leaderboard(_Setting):
    dialogs: _Count
    ranked_by: Annotated[list[str], Meta(min_length=1)]
    tracks: list[_Track]


def is_leaderboard(value: Any) -> bool:
    return isinstance(value, dict) and value.get("kind") == "leaderboard"


def ranked_by(result: dict[str, Any]) -> list[str]:
    return result.get("ranked_by", list(_FIRST_RANKING))


def goals_digest(result: dict[str, Any], track: dict[str, Any]) -> str | None:
    """A leaderboard of format 0 has one for all its tracks."""
    return track.get("goals_digest", result.get("goals_digest"))


def _check_scores(scores: dict[str, Any], *required: str) -> None:
    for name in (*scores["intervals"], *required):
        if name not in scores or (scores[name] is not None and not scores["intervals"].get(name)):
            raise InputError(f"the score {name!r} or its interval is missing")
        checked([scores[name]], list[float | None], f"a value of the score {name!r}")


def _check_track(track: dict[str, Any], ranking: list[str]) -> None:
    users, systems = ([row["name"] for row in track[side]["standings"]] for side in ("users", "systems"))
    pairs = sorted((pair["user"], pair["system"]) for pair in track["pairs"])
    if len(pairs) != len(users) * len(systems) or (
        pairs != sorted(product(users, systems)) or bool(users) != bool(systems)
    ):
        raise InputError(f"the pairs of the track {track['track']!r} are not those of its standings")
    for pair in track["pairs"]:
        _check_scores(pair["overall"], "strict_success", *ranking[:2])  # those of the heat map
    for row in track["users"]["standings"] + track["systems"]["standings"]:
        _check_scores(row["scores"], "strict_success", *ranking)


def checked_result(value: Any) -> dict[str, Any]:
    """A leaderboard or an evaluation, whole, once it is known to be well formed."""
    version = checked(value, _Header, "a result of `leaderboard` or `evaluate --json`")["format"]
    if version > (LEADERBOARD_FORMAT if is_leaderboard(value) else RESULT_FORMAT):
        raise InputError(f"format {version} is newer than this release reads; upgrade multiwoz_env")
    if is_leaderboard(value):
        value = value | {"ranked_by": ranked_by(value)}
        checked(value, _Leaderboard, "a leaderboard")
        if len({track["track"] for track in value["tracks"]}) < len(value["tracks"]):
            raise InputError("a track is given twice")
        for track in value["tracks"]:
            _check_track(track, value["ranked_by"])
        return value
    checked(value, _Evaluation, "a result of `leaderboard` or `evaluate --json`")
    if "text_version" in value:
        checked(value, _Text, "a result of `evaluate --text --json`")
    for scores in (value["overall"], *value["by_domains"].values(), *value.get("by_user", {}).values()):
        _check_scores(scores, *value["overall"]["intervals"])
    return value
