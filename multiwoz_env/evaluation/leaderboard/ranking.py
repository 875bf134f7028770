"""Ranking entries that played the same goals, and testing whether their order could be luck."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np

from multiwoz_env.engine.scores import column, failure_counts, pooled_scores

HELDOUT = "heldout"
# Frozen: a change moves every score, and so needs a new LEADERBOARD_FORMAT.
PANELS = {
    "user": ("agenda", "terse", "chatty", "passive", "fickle", "impatient", "careless", HELDOUT),
    "system": ("rule", "mappo"),
}
# Nothing breaks a tie: fewer turns would reward a flood of questions, and fewer acts checking nothing.
RANKED_BY = ("strict_f1", "strict_success")
SIGNIFICANCE = 0.05
_SWAPS = 10_000
_GOALS_AT_ONCE = 256


def panel(names: Sequence[str], role: str) -> list[str]:
    """The partners that the other side is ranked over. Others count only if none of the panel played."""
    return [name for name in PANELS[role] if name in names] or list(names)


def flipped_sums(values: np.ndarray) -> np.ndarray:
    """Sums over the first axis: as it is, and then with random signs, which are the same at every call."""
    rng = np.random.RandomState(0)  # its stream is the same in every release of numpy
    sums = np.zeros((_SWAPS, *values.shape[1:]))
    for first in range(0, len(values), _GOALS_AT_ONCE):
        block = values[first : first + _GOALS_AT_ONCE]
        flips = np.unpackbits(np.frombuffer(rng.bytes(_SWAPS * len(block) // 8), np.uint8))
        sums += block.sum(axis=0) - 2 * np.tensordot(flips.reshape(_SWAPS, -1), block, 1)
    sums[0] = values.sum(axis=0)
    return sums


def p_value(leads: np.ndarray) -> float:
    """Two-sided, from the `flipped_sums` of paired differences: a sign flip swaps two entries on one goal."""
    return float(np.mean(np.abs(leads) >= abs(leads[0]) - 1e-7))


def _order(scores: dict[str, Any]) -> tuple[float, ...]:
    # Rounded, so that the order of a sum never breaks a tie.
    return tuple(-round(scores[name], 10) for name in RANKED_BY)


def standings(played: Mapping[str, Sequence[np.ndarray]]) -> list[dict[str, Any]]:
    """The entries, best first. Each has the core's counts with each partner, a row per goal.

    A goal is the unit of intervals and tests, since the dialogs that share it are not independent. Each entry
    is tested against those below it, on the first score in which they differ.
    """
    means = {name: np.mean(counts, axis=0) for name, counts in played.items()}
    scores = {name: pooled_scores(means[name]) for name in played}
    orders = {name: _order(scores[name]) for name in played}
    rows: dict[str, dict[str, Any]] = {
        name: {
            "name": name,
            "rank": 1 + sum(order < orders[name] for order in orders.values()),
            "scores": scores[name] | {"dialogs": sum(map(len, played[name]))},
            "failures": failure_counts(np.concatenate(played[name])),
            "leads": [],
        }
        for name in sorted(played, key=orders.__getitem__)
    }
    if len(rows) > 1:
        # The sums are linear, so each entry's serve all its comparisons.
        sums = flipped_sums(np.array([[column(means[name], s) for s in RANKED_BY] for name in rows]).T).T
        for (upper, ours), (lower, theirs) in combinations(zip(rows, sums, strict=True), 2):
            deciding = int(np.argmax(np.not_equal(orders[upper], orders[lower])))
            p = p_value(ours[deciding] - theirs[deciding])
            lead = {"over": lower, "score": RANKED_BY[deciding]}
            rows[upper]["leads"].append(lead | {"p_value": p, "supported": p < SIGNIFICANCE})
    return list(rows.values())
