"""Transcripts: writing one from a recorded dialog, and scoring any by playing it through the core."""

import gc
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from multiwoz_env.encoding.codec import checked_acts
from multiwoz_env.engine.batch import Batch, Spoken
from multiwoz_env.engine.dialog_view import ENTRY_SLOTS, DialogView
from multiwoz_env.engine.options import MAX_TURNS, Options
from multiwoz_env.engine.scores import dialog_scores
from multiwoz_env.engine.suites import encode_goals
from multiwoz_env.engine.world import EMBEDDED, World, load_world
from multiwoz_env.errors import InputError, located, unknown
from multiwoz_env.files import PathLike
from multiwoz_env.ontology import BOOKED_DOMAINS, DOMAINS, ROLES, Act, find_slot, squeezed
from multiwoz_env.spelling import as_text
from multiwoz_env.versions import RULES_VERSION

TRANSCRIPT_FORMAT = 1
ROW_KEYS = {
    "hotel": ("name",),
    "restaurant": ("name",),
    "train": ("id", "day", "depart", "leave"),
    "taxi": (),
}
_BATCH = 128

Record = tuple[str, Any]
"""A transcript's place, for error messages, and the transcript."""


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Transcripts are many small lists without cycles. Searching them for cycles is slow."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _transcript(dialog: DialogView) -> dict[str, Any]:
    world, booked = dialog.world, {}
    for domain, (position, details) in dialog.ledger().items():
        key = {slot: world.tables[domain][position][slot] for slot in ROW_KEYS[domain]}
        booked[domain] = key | details
        if key and world.name != EMBEDDED and len(world.codec.positions_with(domain, key)) > 1:
            booked[domain]["position"] = str(position)
    unanswered = dialog.tool_calls(dialog.utterances)
    return {
        "format": TRANSCRIPT_FORMAT,
        "rules_version": RULES_VERSION,
        "database": world.name,
        "goal": dialog.goal(),
        "turns": dialog.turns(),
        "booked": booked,
    } | ({"tool_calls": unanswered} if unanswered else {})


@_collector_paused()
def transcripts(batch: Batch, rows: np.ndarray) -> list[dict[str, Any]]:
    """Those of dialogs that are over carry their verdict."""
    dialogs = list(map(batch.dialog, rows.tolist()))
    return [
        _transcript(dialog) | ({} if dialog.running else {"verdict": verdict})
        for dialog, verdict in zip(dialogs, dialog_scores(batch.counts(rows)), strict=True)
    ]


class Stored(NamedTuple):
    """What a transcript says of how it was played and scored."""

    place: str
    rules_version: Any
    verdict: Any


@dataclass
class _Parsed:
    stored: Stored
    goal: Any
    spoken: Spoken
    booked: dict[str, tuple[int | None, dict[str, str]] | None]  # overrules what the acts book


@lru_cache(maxsize=256)
def _respelt(*keys: Any) -> tuple[str, ...] | None:
    """None if the keys are squeezed already."""
    return None if (respelt := tuple(map(squeezed, keys))) == keys else respelt


def by_squeezed_key(value: Mapping[Any, Any]) -> Mapping[str, Any]:
    keys = _respelt(*value)
    return value if keys is None else dict(zip(keys, value.values(), strict=True))


def _keys(value: Any, what: str, *required: str) -> Mapping[str, Any]:
    if not isinstance(value, (dict, Mapping)):
        raise InputError(f"{what} must be a JSON object, not {type(value).__name__}")
    entries = by_squeezed_key(value)
    for key in required:
        if key not in entries:
            raise InputError(f"{what} has no {key!r}")
    return entries


def is_marked_as_the_end(turn: Mapping[str, Any]) -> bool:
    end = turn.get("end")
    return (
        squeezed(end) not in ("", "false", "no", "0", "none", "null") if isinstance(end, str) else bool(end)
    )


def _parse_turns(turns: Any) -> Spoken:
    if not isinstance(turns, list | tuple):
        raise InputError(f"turns must be a list, not {type(turns).__name__}")
    said: list[list[Act]] = []
    heard: dict[int, list[Act]] = {}
    last_of_user: Mapping[str, Any] = {}
    reply_at = 0
    for number, raw in enumerate(turns, 1):
        try:
            turn = _keys(raw, "the turn", "speaker", "acts")
            if turn["speaker"] != (due := ROLES[len(said) % 2]) and squeezed(turn["speaker"]) != due:
                if squeezed(turn["speaker"]) not in ROLES:
                    raise unknown("speaker", turn["speaker"], ROLES)
                said.append([])
            said.append(checked_acts(turn["acts"]))
            if "heard" in turn:
                heard[len(said) - 1] = checked_acts(turn["heard"])
        except InputError:
            with located(f"turn {number}"):
                raise
        if len(said) % 2:
            last_of_user, reply_at = turn, len(said)
        if len(said) > 2 * MAX_TURNS:
            raise InputError(f"the dialog is over the limit of {MAX_TURNS} turns")
    goodbye = reply_at > 0 and (
        is_marked_as_the_end(last_of_user) or any(act[1] == "bye" for act in said[reply_at - 1])
    )
    if goodbye and len(said) > reply_at + 1:  # all that follows a goodbye is one reply
        rest = range(reply_at, len(said))
        heard[reply_at] = checked_acts([act for number in rest for act in heard.pop(number, said[number])])
        said[reply_at:] = [checked_acts([act for number in rest for act in said[number]])]
    return Spoken(said, heard, goodbye)


def parse_booking(domain: str, entry: Any, world: World) -> tuple[int | None, dict[str, str]]:
    wanted, entry = (*ROW_KEYS[domain], *ENTRY_SLOTS[domain]), _keys(entry, "the booking")
    values = {
        slot: as_text("none" if value is None else value)
        for key, value in entry.items()
        if (slot := find_slot(domain, key)) is not None and slot in wanted
    }
    if domain == "taxi":
        return None, values
    key = {slot: values.pop(slot) for slot in ROW_KEYS[domain] if slot in values}
    positions = world.codec.positions_with(domain, key) if key else []
    if (position := entry.get("position")) is not None:
        if not (chosen := [at for at in positions if str(at) == as_text(position)]):
            raise InputError(f"the {domain} at position {as_text(position)} does not have {key}")
        positions = chosen
    if not positions or (len(positions) > 1 and len(key) < len(ROW_KEYS[domain])):
        problem = "several rows have" if positions else "no row has"
        raise InputError(f"{problem} {key}; a booked {domain} is given by its {', '.join(ROW_KEYS[domain])}")
    return positions[0], values


def _parse(place: str, value: Any, world: World) -> _Parsed:
    entries = _keys(value, "the transcript", "goal", "turns")
    version = entries.get("format")
    for name, newest in (("format", TRANSCRIPT_FORMAT), ("rules version", RULES_VERSION)):
        number = as_text(entries.get(squeezed(name)) or 0)
        if number.isdecimal() and int(number) > newest:
            raise InputError(f"its {name} {number} is newer than this release reads; upgrade multiwoz_env")
        if name != "format" and not number.isdecimal():
            raise InputError(f"its {name} must be a whole number, not {number!r}")
    if version is not None and entries.get("database", world.name) != world.name:
        raise InputError(
            f"it was played on the database {entries['database']}, not {world.name}; give that one"
        )
    stored = Stored(place, entries.get("rulesversion"), entries.get("verdict"))
    parsed = _Parsed(stored, entries["goal"], _parse_turns(entries["turns"]), {})
    if entries.get("booked") is not None:
        # Only the project's own transcripts are sure to list a taxi.
        parsed.booked = dict.fromkeys(BOOKED_DOMAINS if version is None else ENTRY_SLOTS)
        for domain, entry in _keys(entries["booked"], "booked").items():
            with located(f"booked {domain}"):
                if domain not in DOMAINS:
                    raise unknown("domain", domain, DOMAINS)
                if domain in ENTRY_SLOTS and entry:
                    parsed.booked[domain] = parse_booking(domain, entry, world)
    return parsed


def _replay(dialogs: Sequence[_Parsed], world: World) -> np.ndarray:
    longest = max(len(dialog.spoken.said) for dialog in dialogs)
    batch = Batch(len(dialogs), Options(max_turns=max(1, (longest + 1) // 2)), world=world)
    goals = [(f"{dialog.stored.place}: goal", dialog.goal) for dialog in dialogs]
    batch.seed(0)
    batch.start(goals=encode_goals(goals, world, playable=False, may_be_empty=False))
    batch.replay([dialog.spoken for dialog in dialogs])
    for row, dialog in enumerate(dialogs):
        for domain, entry in dialog.booked.items():
            batch.declare(row, domain, entry)
    return batch.counts()


@_collector_paused()
def _count(records: Iterable[Record], world: World) -> tuple[list[Stored], np.ndarray] | None:
    dialogs = []
    for place, value in records:
        with located(place):
            dialogs.append(_parse(place, value, world))
    return ([dialog.stored for dialog in dialogs], _replay(dialogs, world)) if dialogs else None


def counted_batches(records: Iterable[Record], world: World) -> Iterator[tuple[list[Stored], np.ndarray]]:
    """For a few of `records` at a time: what they say of themselves, and the core's counts."""
    remaining = iter(records)
    while counted := _count(islice(remaining, _BATCH), world):
        yield counted


def count_transcripts(records: Iterable[Record], world: World) -> np.ndarray:
    return np.concatenate([counts for _, counts in counted_batches(records, world)])


def score_transcripts(transcripts: Sequence[Any], database: PathLike | None = None) -> list[dict[str, Any]]:
    """Both kinds of score for each transcript, whichever system it came from."""
    if not isinstance(transcripts, list | tuple):
        raise InputError(f"expected a list of transcripts, not {type(transcripts).__name__}")
    records = [(f"transcript {number}", value) for number, value in enumerate(transcripts, 1)]
    return dialog_scores(count_transcripts(records, load_world(database))) if records else []
