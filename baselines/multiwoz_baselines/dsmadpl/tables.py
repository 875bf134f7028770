"""Tables 1 and 2 and the paper's claims, from the scores of one or more seeds."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
from msgspec import structs
from tabulate import tabulate

from multiwoz_baselines.checkpoints import Checkpoint
from multiwoz_baselines.dsmadpl.dsmadpl import FITTED_SCORE, Dsmadpl
from multiwoz_baselines.results import Runs
from multiwoz_baselines.rl.networks import Policies
from multiwoz_baselines.rl.validation import AGENDA, SELF_PLAY, play_pairings

METHODS = ("sl", "sl-dsmadpl", "madpl", "dsmadpl")
LONG_MADPL = "madpl-long"  # the runs of madpl on the budget of dsmadpl
GROUPS = {"2": "Two domains", "3": "Three domains", "overall": "Overall"}
# Each score's heading, and the factor by which it is shown.
COLUMNS = {
    "turns": ("turns", 1),
    "success": ("success", 100),
    "match": ("match", 100),
    "inform_recall": ("recall", 100),
    "inform_f1": ("F1", 100),
    "strict_success": ("strict", 100),
    "system_acts_per_turn": ("acts", 1),
}
_HEADINGS = [heading for heading, _ in COLUMNS.values()]
_NEAR = 8  # points
_USERS = {SELF_PLAY: "own", AGENDA: "agenda"}
_TITLES = {SELF_PLAY: "Table 1: with the method's own user", AGENDA: "Table 2: with the agenda user"}

# The paper's figures in Tables 1 and 2, for the first five of COLUMNS.
PAPER = {
    ("sl", "2"): ("7.353 36.6 82.613 74.215 68.377", "7.453 94.5 95.473 98.646 80.24"),
    ("sl", "3"): ("10.778 13.1 57.333 61.019 71.442", "15.611 42.5 55.18 79.181 82.971"),
    ("sl", "overall"): ("8.214 30.7 76.688 69.534 69.343", "9.509 81.4 86.089 91.713 81.089"),
    ("sl-dsmadpl", "2"): ("6.393 42.2 74.456 78.523 64.986", "9.106 81.9 85.871 92.062 69.727"),
    ("sl-dsmadpl", "3"): ("8.071 19.0 55.647 66.889 69.505", "11.571 68.7 75.862 88.538 80.432"),
    ("sl-dsmadpl", "overall"): ("6.819 36.4 70.049 74.408 66.408", "9.726 78.5 83.597 90.805 73.146"),
    ("madpl", "2"): ("9.826 66.4 94.274 90.369 70.951", "7.704 95.4 96.005 98.615 75.465"),
    ("madpl", "3"): ("18.373 21.0 71.333 75.083 78.586", "13.607 58.0 65.146 85.382 83.827"),
    ("madpl", "overall"): ("11.975 55.0 88.906 84.945 73.245", "9.193 86.0 88.819 93.903 78.016"),
    ("dsmadpl", "2"): ("6.899 72.5 89.404 94.308 67.757", "6.595 96.1 96.907 99.077 71.184"),
    ("dsmadpl", "3"): ("10.611 51.1 76.174 90.753 78.234", "10.718 83.7 92.188 95.847 80.568"),
    ("dsmadpl", "overall"): ("7.831 67.2 86.321 93.054 71.11", "7.636 93.0 95.833 97.928 74.23"),
}

# That the first method does better than the second: in a pairing, on a group of goals, by a score.
_COMPARISONS = (
    ("sl-dsmadpl", "sl", SELF_PLAY, "overall", "success"),
    ("sl-dsmadpl", "sl", SELF_PLAY, "overall", "turns"),
    ("madpl", "sl", SELF_PLAY, "overall", "success"),
    ("dsmadpl", "sl-dsmadpl", SELF_PLAY, "overall", "success"),
    ("dsmadpl", "sl-dsmadpl", AGENDA, "overall", "success"),
    *(
        ("dsmadpl", "madpl", pairing, group, score)
        for pairing in (SELF_PLAY, AGENDA)
        for group, score in (
            ("overall", "success"),
            ("3", "success"),
            ("overall", "inform_recall"),
            ("overall", "turns"),
        )
    ),
    ("dsmadpl", "madpl", AGENDA, "overall", "match"),
)
# Student's t at 97.5% by degrees of freedom. Past the last, it errs on the wide side.
_T_975 = (12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262)


def run_record(checkpoint: Checkpoint[Policies], track: str = "standard") -> dict[str, Any]:
    """How a model was trained, and its scores on the benchmark suite."""
    scores = {}
    for pairing, report in play_pairings(checkpoint.model, goals="benchmark", track=track).items():
        groups = report["by_domains"] | {"overall": report["overall"]}
        scores[pairing] = {group: {score: groups[group][score] for score in COLUMNS} for group in GROUPS}
    return structs.asdict(checkpoint.record) | {"scores": scores}


def _ours(runs: Runs, method: str, pairing: str, group: str, score: str) -> np.ndarray:
    return np.array([run["scores"][pairing][group][score] for run in runs[method]], float) * COLUMNS[score][1]


def _published(method: str, pairing: str, group: str, score: str) -> float | None:
    figures = PAPER[method, group][list(_TITLES).index(pairing)].split()
    return dict(zip(COLUMNS, map(float, figures), strict=False)).get(score)


def _markdown(rows: Sequence[Sequence[str]], headings: Sequence[str]) -> str:
    return tabulate(rows, headings, "github", disable_numparse=True)


def _cell(seeds: np.ndarray) -> str:
    return f"{seeds.mean():.1f}" + (f" ±{seeds.std(ddof=1):.1f}" if len(seeds) > 1 else "")


def _is_fitted(runs: Runs) -> bool:
    settings = runs["dsmadpl"][0]["settings"]
    return not settings.get("dialogs") and settings.get("turns") == Dsmadpl.defaults.turns


def _table(runs: Runs, pairing: str) -> str:
    """The paper's three groups stand one below the other, so that the table fits a terminal."""
    rows = []
    for group, title in GROUPS.items():
        for method in METHODS:
            cells = []
            for score in COLUMNS:
                ours = _cell(_ours(runs, method, pairing, group, score))
                paper = _published(method, pairing, group, score)
                fitted = (method, pairing, score) == ("dsmadpl", SELF_PLAY, "success") and _is_fitted(runs)
                cells.append(ours + ("" if paper is None else f" ({paper:.1f})") + " †" * fitted)
            rows.append([title if method == METHODS[0] else "", method, *cells])
    return _markdown(rows, ["goals", "method", *_HEADINGS])


def mean_interval(differences: np.ndarray) -> tuple[float, float]:
    """Student's 95% interval."""
    margin = (
        _T_975[min(len(differences) - 1, len(_T_975)) - 1] * differences.std(ddof=1) / len(differences) ** 0.5
    )
    return differences.mean() - margin, differences.mean() + margin


def _verdict(runs: Runs, better: str, worse: str, place: list[str], published: float) -> list[str]:
    differences = _ours(runs, better, *place) - _ours(runs, worse, *place)
    low, high = mean_interval(differences)
    direction = "holds" if (low > 0) == (published > 0) else "reversed"
    interval = f"{differences.mean():+.1f} ({low:+.1f} to {high:+.1f})"
    return [interval, direction if low > 0 or high < 0 else "not shown"]


def _claims(runs: Runs) -> str:
    protocols = {"here (95% interval)": runs}
    if LONG_MADPL in runs:
        protocols = {"as published (95% interval)": runs, "at equal budgets": at_equal_budgets(runs)}
    rows = []
    for better, worse, *place in _COMPARISONS:
        pairing, group, score = place
        first, second = (_published(method, *place) or 0 for method in (better, worse))
        row = [
            f"{better} - {worse}",
            _USERS[pairing],
            COLUMNS[score][0] + (", three domains" if group == "3" else ""),
            f"{first - second:+.1f}",
        ]
        for each in protocols.values():
            row += _verdict(each, better, worse, place, first - second)
        rows.append(row)
    headings = [heading for name in protocols for heading in (name, "claim")]
    return _markdown(rows, ["difference", "user", "score", "paper", *headings])


def at_equal_budgets(runs: Runs) -> Runs:
    """With the long runs of `madpl`, if there are any, in place of those in Tables 1 and 2."""
    return runs | {"madpl": runs.get(LONG_MADPL, runs["madpl"])}


def fitted_turns(runs: Runs) -> int:
    """The budget of `dsmadpl`, which its paper does not give: the point of its mean curve at which `success`
    with its own user, on generated goals, is nearest to the paper's."""
    curves = [run["curve"] for run in runs["dsmadpl"]]
    success = 100 * np.mean([[point[FITTED_SCORE] for point in curve] for curve in curves], 0)
    nearest = np.abs(success - (_published("dsmadpl", SELF_PLAY, "overall", "success") or 0)).argmin()
    return curves[0][nearest]["turns"]


def _agreement(runs: Runs) -> str:
    misses = []
    places = list(product(METHODS, _TITLES, ["overall"], ("success", "inform_f1")))
    for place in places:
        method, pairing, _, score = place
        gap = _ours(runs, *place).mean() - (_published(*place) or 0)
        if abs(gap) > _NEAR:
            misses.append(f"`{method}`'s {COLUMNS[score][0]} with the {_USERS[pairing]} user ({gap:+.1f})")
    near = f"Of the {len(places)} overall success and F1 cells, {len(places) - len(misses)} lie within"
    return "\n- ".join([f"{near} {_NEAR} points of the paper." + " The others:" * bool(misses), *misses])


def _equal_table(runs: Runs) -> str:
    rows = [
        [user if method == "madpl" else "", method]
        + [_cell(_ours(at_equal_budgets(runs), method, pairing, "overall", score)) for score in COLUMNS]
        for pairing, user in _USERS.items()
        for method in ("madpl", "dsmadpl")
    ]
    return _markdown(rows, ["user", "method", *_HEADINGS])


def tables(runs: Runs) -> str:
    """As Markdown. The claims need intervals, and so two seeds or more."""
    seeds = len(runs[METHODS[0]])
    ours = f"the mean ± standard deviation of {seeds} seeds" if seeds > 1 else "one seed"
    parts = [f"A cell is {ours} on the benchmark suite, with the paper's figure in brackets."]
    for pairing, title in _TITLES.items():
        parts += [f"### {title}", _table(runs, pairing)]
    if _is_fitted(runs):
        parts += ["† The budget of `dsmadpl` was fitted to this score, on generated goals.", _agreement(runs)]
    if LONG_MADPL in runs:
        turns = runs[LONG_MADPL][0]["progress"]["turns"]
        parts += ["### At equal budgets", f"Overall, after {turns:,} turns each.", _equal_table(runs)]
    if seeds > 1:
        parts += ["### The paper's claims", _claims(runs)]
    return "\n\n".join(parts) + "\n"
