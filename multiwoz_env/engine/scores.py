"""The core's counts as the scores that users read: of one dialog, or pooled with 95% intervals."""

from typing import Any

import numpy as np

from multiwoz_env.core import scores as core
from multiwoz_env.core.scores import COUNTS, FAILURES
from multiwoz_env.encoding.codes import FIELD_NAMES
from multiwoz_env.ontology import DOMAINS

Z_95 = 1.959964
_PLACES = (*map(" ".join, FIELD_NAMES), *DOMAINS)

# Every score is a ratio of weighted counts; "dialogs" counts 1 for each.
_RATIOS: dict[str, tuple[dict[str, int], dict[str, int]]] = {
    "strict_success": ({"strict_success": 1}, {"dialogs": 1}),
    "success": ({"success": 1}, {"dialogs": 1}),
    "strict_f1": ({"strict_f1": 1}, {"dialogs": 1}),
    "match": ({"match_sum": 1}, {"match_count": 1}),
    "inform_recall": ({"inform_tp": 1}, {"inform_tp": 1, "inform_fn": 1}),
    "inform_precision": ({"inform_tp": 1}, {"inform_tp": 1, "inform_fp": 1}),
    "inform_f1": ({"inform_tp": 2}, {"inform_tp": 2, "inform_fp": 1, "inform_fn": 1}),
    "turns": ({"turns": 1}, {"dialogs": 1}),
    "system_acts_per_turn": ({"system_acts": 1}, {"turns": 1}),
}
SCORES = tuple(_RATIOS)
_VERDICTS, _FRACTIONS = slice(0, 3), slice(0, 7)
_NUMERATORS, _DENOMINATORS = (
    np.array(
        [[ratio[side].get(count, 0) for ratio in _RATIOS.values()] for count in (*COUNTS, "dialogs")], float
    )
    for side in (0, 1)
)


def column(counts: np.ndarray, name: str) -> np.ndarray:
    """One of `COUNTS` for each dialog."""
    return counts[..., COUNTS.index(name)]


def _or_none(number: float) -> float | None:
    return None if number != number else number


def _failure(cause: int, place: int) -> str | None:
    return f"{FAILURES[cause]}: {_PLACES[place]}" if cause else None


def dialog_scores(counts: np.ndarray) -> list[dict[str, Any]]:
    """The scores of each dialog. A score with nothing to count is None."""
    with np.errstate(invalid="ignore"):
        ratios = counts @ _NUMERATORS[:-1] / (counts @ _DENOMINATORS[:-1] + _DENOMINATORS[-1])
    return [
        dict(zip(SCORES, map(_or_none, values), strict=True))
        | {"strict_success": bool(row[core.STRICT_SUCCESS]), "success": bool(row[core.SUCCESS])}
        | {name: int(row[COUNTS.index(name)]) for name in ("turns", "inform_tp", "inform_fp", "inform_fn")}
        | {"failure": _failure(int(row[core.FAILURE]), int(row[core.FAILURE_PLACE]))}
        for values, row in zip(ratios.tolist(), counts.tolist(), strict=True)
    ]


def pooled_scores(counts: np.ndarray) -> dict[str, Any]:
    """Scores over many dialogs. Intervals are Wilson's for the verdicts and `strict_f1`, else normal."""
    dialogs = len(counts)
    # Sums and products of the counts settle every score and its spread, with no array per score.
    sums = np.append(np.ones(dialogs) @ counts, dialogs)
    products = np.block([[counts.T @ counts, sums[:-1, None]], [sums]])
    with np.errstate(invalid="ignore", divide="ignore"):
        totals = sums @ _DENOMINATORS
        ratios = sums @ _NUMERATORS / totals
        centres = ratios.copy()
        residuals = _NUMERATORS - ratios * _DENOMINATORS
        spreads = Z_95 * np.sqrt(np.maximum((products @ residuals * residuals).sum(axis=0), 0)) / totals
        weight = Z_95**2 / np.float64(dialogs)
        centres[_VERDICTS] = (ratios[_VERDICTS] + weight / 2) / (1 + weight)
        spreads[_VERDICTS] = np.sqrt(spreads[_VERDICTS] ** 2 + weight**2 / 4) / (1 + weight)
    bounds = np.maximum(np.stack([centres - spreads, centres + spreads], axis=1), 0)
    bounds[_FRACTIONS] = np.minimum(bounds[_FRACTIONS], 1)
    pooled = dict(zip(SCORES, map(_or_none, ratios.tolist()), strict=True))
    intervals = {
        name: pair if pooled[name] is not None else None
        for name, pair in zip(SCORES, bounds.tolist(), strict=True)
    }
    return {"dialogs": dialogs, **pooled, "intervals": intervals}


def failure_counts(counts: np.ndarray) -> dict[str, int]:
    """How many dialogs missed `strict_success` for each reason."""
    tally = np.bincount(counts[:, core.FAILURE].astype(int), minlength=len(FAILURES)).tolist()
    return {cause: count for cause, count in zip(FAILURES, tally, strict=True) if cause}
