"""A few dialogs of a leaderboard to read: a typical success and a typical failure of each entry."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from multiwoz_env.engine.scores import column
from multiwoz_env.evaluation.leaderboard.entries import Entries, error_text
from multiwoz_env.records.rendering import format_acts, format_goal, in_english
from multiwoz_env.records.transcripts import transcripts


def _typical_dialogs(counts: np.ndarray) -> Iterator[int]:
    """The success of median length, and the same among the failures with the commonest cause."""
    causes = column(counts, "failure").astype(int)
    failed = causes[causes != 0]
    for cause in (0, np.bincount(failed).argmax()) if len(failed) else (0,):
        numbers = np.flatnonzero(causes == cause)
        if len(numbers):
            yield int(numbers[np.argsort(column(counts, "turns")[numbers], kind="stable")[len(numbers) // 2]])


def _in_words(entries: Entries, user: str, system: str, number: int) -> dict[str, Any]:
    try:
        batch = entries.record(user, system, number)
    except (Exception, SystemExit) as error:
        return {"error": error_text(error)}
    (dialog,) = transcripts(batch, batch.all_rows)
    return {
        "scores": dialog["verdict"],
        "goal": {domain: format_goal(parts) for domain, parts in dialog["goal"].items()},
        "turns": [
            {
                "speaker": turn["speaker"],
                "text": in_english(turn["speaker"], turn["acts"]),
                "acts": format_acts(turn["acts"]),
                "heard": format_acts(turn["heard"]) if "heard" in turn else None,
            }
            for turn in dialog["turns"]
        ],
    }


def sample_dialogs(
    entries: Entries, played: Mapping[tuple[str, str], np.ndarray], pairs: Sequence[tuple[str, str]]
) -> list[dict[str, Any]]:
    return [
        {"user": user, "system": system, "number": number + 1} | _in_words(entries, user, system, number)
        for user, system in dict.fromkeys(pairs)
        for number in _typical_dialogs(played[user, system])
    ]
