"""Tables of systems by users, from the scores of their seeds."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np
from tabulate import tabulate

from multiwoz_baselines.dsmadpl.tables import mean_interval
from multiwoz_baselines.results import Comparison, System

_SCORES = {"strict_success": "strict success", "strict_f1": "strict F1"}
_COMPARED_USERS = ("population", "heldout")


def variant_name(settings: Mapping[str, Any]) -> str:
    """Of a run of `train mappo`: "mappo" with the track's defaults, else such as "ippo-memory"."""
    private, on_trip = settings["private"], settings["track"] == "trip"
    parts = {
        "ippo": settings["ippo"],
        "mappo": not settings["ippo"] and (private or not on_trip),
        "central": on_trip and not private,
        "private": private and not on_trip,
        "memory": settings["memory"],
        "deaf": settings["deaf"],
        settings["user"]: settings["user"] != "population",
    }
    return "-".join(part for part, applies in parts.items() if applies)


def label(system: System) -> str:
    return system["name"] + " (cold)" * (system["start"] == "cold")


def _points(system: Mapping[str, Any], user: str, score: str = "strict_success") -> dict[int, float]:
    return {run["seed"]: 100 * run["scores"][user][score] for run in system["runs"]}


def _cell(system: System, user: str, score: str) -> str:
    points = np.array(list(_points(system, user, score).values()))
    return f"{points.mean():.1f}" + (f" ±{points.std(ddof=1):.1f}" if len(points) > 1 else "")


def _markdown(rows: Sequence[Sequence[str]], headings: Sequence[str]) -> str:
    return tabulate(rows, headings, "github", disable_numparse=True)


def _difference(first: System, second: System, user: str) -> str:
    """Seed by seed. A script has one score, which stands against every seed."""
    ours, theirs = _points(first, user), _points(second, user)
    theirs = dict.fromkeys(ours, theirs[0]) if second["start"] == "script" else theirs
    differences = np.array([ours[seed] - theirs[seed] for seed in ours if seed in theirs])
    if len(differences) < 2:
        return "too few seeds"
    low, high = mean_interval(differences)
    verdict = "holds" if low > 0 or high < 0 else "not shown"
    return f"{differences.mean():+.1f} ({low:+.1f} to {high:+.1f}) {verdict}"


def _are_compared(first: System, second: System) -> bool:
    """Two learned systems that differ in their start alone, or in one option."""
    options = [set(each["name"].split("-")) - {"mappo"} for each in (first, second)]
    return len(options[0] ^ options[1]) + (first["start"] != second["start"]) == 1


def _differences(systems: list[System]) -> list[list[str]]:
    learned = [each for each in systems if each["start"] != "script"]
    pairs = [(second, first) for first, second in combinations(learned, 2) if _are_compared(first, second)]
    pairs += [
        (each, other)
        for each in learned
        for other in systems
        if other["start"] == "script" and other["name"] == each["teacher"]
    ]
    return [
        [
            f"{label(first)} - {label(second)}",
            *(_difference(first, second, user) for user in _COMPARED_USERS),
        ]
        for first, second in pairs
    ]


def comparison_tables(results: Comparison) -> str:
    """As Markdown."""
    parts = [
        "A cell is the mean ± standard deviation of the seeds on the track's benchmark suite, in percent."
    ]
    for track in dict.fromkeys(system["track"] for system in results["compared"]):
        systems = [system for system in results["compared"] if system["track"] == track]
        users = list(systems[0]["runs"][0]["scores"])
        shown: list[list[str]] = []
        for score, title in _SCORES.items():
            rows = [
                [label(each), "private" if each["private"] else "central"]
                + ["-" if each["start"] == "script" else str(len(each["runs"]))]
                + [_cell(each, user, score) for user in users]
                for each in systems
            ]
            if rows == shown:
                parts.append(f"The cells of {title} are the same.")
            else:
                parts += [f"### `{track}`: {title}", _markdown(rows, ["system", "sees", "seeds", *users])]
            shown = rows
        if rows := _differences(systems):
            title = f"### `{track}`: differences in strict success, with 95% intervals over seeds"
            parts += [title, _markdown(rows, ["difference", *_COMPARED_USERS])]
    return "\n\n".join(parts) + "\n"
