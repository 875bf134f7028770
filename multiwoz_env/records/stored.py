"""Stored transcripts, from any system: as readable text, and how they stand to today's rules."""

import json
import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from multiwoz_env.encoding.codec import checked_acts
from multiwoz_env.engine.batch import Batch
from multiwoz_env.engine.options import Options
from multiwoz_env.engine.suites import encode_goals
from multiwoz_env.engine.world import World
from multiwoz_env.errors import InputError
from multiwoz_env.ontology import ROLES, squeezed
from multiwoz_env.records.rendering import goal_block, paragraph, tool_lines, turn_block, verdict_block
from multiwoz_env.records.transcripts import Stored, by_squeezed_key, is_marked_as_the_end
from multiwoz_env.schemas import checked
from multiwoz_env.spelling import as_text
from multiwoz_env.versions import rules_note


def _entries(value: Any) -> Mapping[str, Any]:
    return by_squeezed_key(value) if isinstance(value, Mapping) else {}


def is_transcript(value: Any) -> bool:
    return not {"goal", "turns"}.isdisjoint(_entries(value))


def _are_close(stored: Any, today: Any) -> bool:
    return type(stored) is float and isinstance(today, float) and math.isclose(stored, today, abs_tol=1e-9)


def _changed_scores(verdict: Any, scores: Mapping[str, Any]) -> dict[str, Any]:
    """The stored values that are not today's, of the scores that both verdicts have."""
    if verdict == scores:
        return {}
    stored = _entries(verdict)
    return {
        name: stored[key]
        for name, (key, today) in zip(scores, by_squeezed_key(scores).items(), strict=True)
        if key in stored and stored[key] != today and not _are_close(stored[key], today)
    }


def _verdict_changes(verdict: Any, scores: Mapping[str, Any]) -> str:
    changed = _changed_scores(verdict, scores).items()
    return "; ".join(
        f"{name} was {json.dumps(old)[:80]}, and is {json.dumps(scores[name])}" for name, old in changed
    )


class Notes:
    """On other rules and other verdicts, gathered as transcripts are scored."""

    def __init__(self) -> None:
        self._total = self._changed = 0
        self._played: Counter[int] = Counter()
        self._first_change = ""

    def add(self, transcripts: Sequence[Stored], scores: Sequence[Mapping[str, Any]]) -> None:
        self._total += len(transcripts)
        for (place, version, verdict), today in zip(transcripts, scores, strict=True):
            if version not in (None, ""):
                self._played[int(as_text(version or 0))] += 1
            if _changed_scores(verdict, today):
                self._changed += 1
                self._first_change = self._first_change or f"{place}: {_verdict_changes(verdict, today)}"

    def __iter__(self) -> Iterator[str]:
        for version, count in sorted(self._played.items()):
            if note := rules_note(version):
                yield f"{count} of {self._total} transcripts: {note}, by which they are scored"
        if self._changed:
            yield (
                f"{self._changed} of {self._total} transcripts: the stored verdict is not today's. "
                f"The first is {self._first_change}"
            )


def _tool_calls(entries: Mapping[str, Any]) -> list[dict[str, Any]]:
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
        turn |= {"speaker": squeezed(stored["speaker"]), "end": is_marked_as_the_end(stored)}
        if stored.get("text") is not None:
            turn["text"] = str(stored["text"])
        turn["tool_calls"] = _tool_calls(stored)
        with suppress(InputError):  # another system's transcript may keep something else under that key
            turn["answered"] = checked(stored.get("answered"), list[tuple[str, str, str]], "references")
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
    changes = _verdict_changes(entries.get("verdict"), scores)
    return [*blocks, paragraph("Stored", changes)] if changes else blocks
