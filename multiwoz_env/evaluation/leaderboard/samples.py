"""A few dialogs of a leaderboard to read: a typical success and a typical failure of each entry."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from multiwoz_env.core.scores import FAILURE, MET, TURNS
from multiwoz_env.engine.scores import dialog_scores
from multiwoz_env.evaluation.leaderboard.entries import Entries, error_text
from multiwoz_env.records.rendering import format_acts, format_goal, in_english
from multiwoz_env.records.transcripts import transcript


def _typical_dialogs(counts: np.ndarray) -> Iterator[int]:
    """The success of median length, and the same among the failures with the commonest cause."""
    causes = counts[:, FAILURE].astype(int)
    failed = causes[causes != MET]
    for cause in (MET, np.bincount(failed).argmax()) if len(failed) else (MET,):
        numbers = np.flatnonzero(causes == cause)
        if len(numbers):
            yield int(numbers[np.argsort(counts[numbers, TURNS], kind="stable")[len(numbers) // 2]])


def _in_words(entries: Entries, user: str, system: str, number: int) -> dict[str, Any]:
    try:
        game = entries.record(user, system, number)
    except (Exception, SystemExit) as error:
        return {"error": error_text(error)}
    dialog = transcript(game, 0)
    return {
        "scores": dialog_scores(game.counts())[0],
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
