"""A report as a table for the terminal."""

from typing import Any

from tabulate import tabulate

_PERCENTAGES = ("strict_success", "success", "match", "book_rate")
_FRACTIONS = ("inform_recall", "inform_precision", "inform_f1")


def _cell(name: str, scores: dict[str, Any]) -> str:
    if scores[name] is None:
        return "-"
    scale, digits, unit = (100, 1, "%") if name in _PERCENTAGES else (1, 3 if name in _FRACTIONS else 2, "")
    low, high = scores["intervals"][name]
    return f"{scores[name] * scale:.{digits}f}{unit} ({low * scale:.{digits}f}-{high * scale:.{digits}f})"


def score_table(report: dict[str, Any]) -> str:
    """A column per number of domains and a line per score, with its 95% interval; then why dialogs failed."""
    groups = {f"{size} domain{'s' * (size != '1')}": scores for size, scores in report["by_domains"].items()}
    groups["overall"] = report["overall"]
    lines = [["dialogs", *(str(scores["dialogs"]) for scores in groups.values())]]
    lines += [
        [name, *(_cell(name, scores) for scores in groups.values())]
        for name in report["overall"]["intervals"]
    ]
    table = tabulate(lines, ["(95% interval)", *groups], disable_numparse=True)
    failures = ", ".join(f"{cause} {count}" for cause, count in report["failures"].items() if count)
    return f"{table}\n\nFailures: {failures}" if failures else table
