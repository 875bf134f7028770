"""Stored transcripts, from any system: as readable text, and how they stand to today's rules."""

import json
import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from multiwoz_env.encoding.codec import checked_acts
from multiwoz_env.engine.batch import Batch
from multiwoz_env.engine.options import Options
from multiwoz_env.engine.suites import encode_goals
from multiwoz_env.engine.world import World
from multiwoz_env.ontology import ROLES, squeezed
from multiwoz_env.records.rendering import goal_block, paragraph, tool_lines, turn_block, verdict_block
from multiwoz_env.schemas import checked
from multiwoz_env.spelling import as_text
from multiwoz_env.versions import rules_note


def _entries(value: Any) -> dict[str, Any]:
    return {squeezed(key): item for key, item in value.items()} if isinstance(value, Mapping) else {}


def is_transcript(value: Any) -> bool:
    return not {"goal", "turns"}.isdisjoint(_entries(value))


def _agree(stored: Any, today: Any) -> bool:
    if isinstance(today, float) and type(stored) is float:
        return math.isclose(stored, today, abs_tol=1e-9)
    return stored == today


def _verdict_changes(transcript: Any, scores: Mapping[str, Any]) -> str:
    """Of the scores that both verdicts have."""
    stored = _entries(_entries(transcript).get("verdict"))
    return "; ".join(
        f"{name} was {json.dumps(stored[key])[:80]}, and is {json.dumps(today)}"
        for name, today in scores.items()
        if (key := squeezed(name)) in stored and not _agree(stored[key], today)
    )


def transcript_notes(records: Sequence[tuple[str, Any]], scores: Sequence[Mapping[str, Any]]) -> list[str]:
    """On other rules and other verdicts. `records` have been scored, and so are well formed."""
    versions = (_entries(value).get("rulesversion") for _, value in records)
    played = Counter(int(as_text(version or 0)) for version in versions if version not in (None, ""))
    notes = [
        f"{count} of {len(records)} transcripts: {note}, by which they are scored"
        for version, count in sorted(played.items())
        if (note := rules_note(version))
    ]
    changed = [
        f"{place}: {changes}"
        for (place, value), today in zip(records, scores, strict=True)
        if (changes := _verdict_changes(value, today))
    ]
    if changed:
        notes.append(
            f"{len(changed)} of {len(records)} transcripts: the stored verdict is not today's. "
            f"The first is {changed[0]}"
        )
    return notes


def _tool_calls(entries: dict[str, Any]) -> list[dict[str, Any]]:
    """Another system's transcript may keep something else under that key, which is ignored."""
    calls = entries.get("toolcalls")
    return (
        [call for call in calls if isinstance(call, dict) and "name" in call]
        if isinstance(calls, list)
        else []
    )


def _turn_blocks(turns: Sequence[Any]) -> Iterator[str]:
    number = 0
    for stored in map(_entries, turns):
        turn: dict[str, Any] = {key: checked_acts(stored[key]) for key in ("acts", "heard") if key in stored}
        turn |= {"speaker": squeezed(stored["speaker"]), "end": squeezed(stored.get("end")) in ("true", "1")}
        if stored.get("text") is not None:
            turn["text"] = str(stored["text"])
        turn["tool_calls"] = _tool_calls(stored)
        turn["answered"] = checked(stored.get("answered") or [], list[tuple[str, str, str]], "references")
        number += turn["speaker"] != ROLES[number % 2]  # as in scoring, the other side has passed
        yield turn_block(number, turn)
        number += 1


def describe_transcript(transcript: Any, scores: dict[str, Any], world: World) -> list[str]:
    """The blocks of `describe`, without the rewards, for a transcript that today's rules gave `scores`."""
    entries, batch = _entries(transcript), Batch(1, Options(), world=world)
    batch.start(goals=encode_goals([("goal", entries["goal"])], world, playable=False))
    blocks = [goal_block(batch.dialog(0).goal()), *_turn_blocks(entries["turns"])]
    blocks += tool_lines(_tool_calls(entries))
    if "kind" in (error := _entries(entries.get("error"))):
        blocks.append(paragraph("   error", ": ".join(map(str, error.values()))))
    blocks.append(verdict_block(scores))
    changes = _verdict_changes(transcript, scores)
    return [*blocks, paragraph("Stored", changes)] if changes else blocks
