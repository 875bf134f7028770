"""Ranking entries that played the same goals, and testing whether their order could be luck."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np

from multiwoz_env.engine.scores import column, dialog_scores, failure_counts, pooled_scores

SIGNIFICANCE = 0.05
RANKED_BY = {"strict_success": -1, "inform_f1": -1, "turns": 1}  # each with the sign that puts the best first
_RANDOM_SWAPS = 1999


def sign_flip_test(differences: np.ndarray) -> float:
    """The exact two-sided p-value of paired whole-number differences, were each as likely to be negated.

    On differences of -1, 0 and 1 this is McNemar's exact test.
    """
    sizes = np.abs(differences).astype(np.int64)
    total = int(sizes.sum())
    # The distribution of the positive differences' sum is a convolution, and so a product of spectra.
    angles = -2j * np.pi * np.fft.rfftfreq(total + 1)
    spectrum = np.ones(len(angles), complex)
    for size, times in zip(*np.unique(sizes, return_counts=True), strict=True):
        spectrum *= ((1 + np.exp(angles * size)) / 2) ** times
    smaller_side = (total - abs(int(differences.sum()))) // 2
    return float(np.clip(2 * np.fft.irfft(spectrum, total + 1)[: smaller_side + 1].sum(), 0, 1))


def _f1_swap_test(first: np.ndarray, second: np.ndarray) -> float:
    """The same test for F1, which is pooled and so no sum over goals: on a fixed sample of swaps."""
    chance = np.random.RandomState(0)  # its stream is the same in every release of numpy
    gaps = second - first
    swapped = [chance.randint(0, 2, len(gaps)) @ gaps for _ in range(_RANDOM_SWAPS)]
    moved = np.array([np.zeros(gaps.shape[1]), *swapped])
    ours, theirs = (
        np.array([scores["inform_f1"] or 0 for scores in dialog_scores(_without_causes(totals))])
        for totals in (first.sum(axis=0) + moved, second.sum(axis=0) - moved)
    )
    leads = np.abs(ours - theirs)
    return float(np.mean(leads >= leads[0] - 1e-12))


def _without_causes(totals: np.ndarray) -> np.ndarray:
    column(totals, "failure")[:] = 0  # a sum of causes is no cause
    return totals


def _order(scores: dict[str, Any]) -> tuple[float, ...]:
    # Rounded, so that the order of a sum never breaks a tie.
    return tuple(sign * round(scores[name] or 0, 10) for name, sign in RANKED_BY.items())


def _compare(first: np.ndarray, second: np.ndarray, score: str) -> float:
    if score == "inform_f1":
        return _f1_swap_test(first, second)
    return sign_flip_test(column(first, score) - column(second, score))


def standings(played: Mapping[str, Sequence[np.ndarray]]) -> list[dict[str, Any]]:
    """The entries, best first. Each has the core's counts with each partner, a line per goal.

    A goal is the unit of intervals and tests, since the dialogs that share it are not independent. Each entry
    is tested against those below it, on the first score in which they differ.
    """
    totals = {name: np.sum(counts, axis=0) for name, counts in played.items()}
    scores = {name: pooled_scores(totals[name] / len(counts)) for name, counts in played.items()}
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
    for upper, lower in combinations(rows, 2):
        differing = (s for s, a, b in zip(RANKED_BY, orders[upper], orders[lower], strict=True) if a != b)
        score = next(differing, "strict_success")
        p_value = _compare(totals[upper], totals[lower], score)
        rows[upper]["leads"].append(
            {
                "over": lower,
                "score": score,
                "p_value": round(p_value, 12),
                "supported": p_value < SIGNIFICANCE,
            }
        )
    return list(rows.values())
