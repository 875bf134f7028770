"""A report as a table for the terminal."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from tabulate import tabulate

from multiwoz_env.engine.options import TRACKS, Options
from multiwoz_env.engine.world import EMBEDDED
from multiwoz_env.evaluation.results import TRACK_OPTIONS
from multiwoz_env.evaluation.text import DSTC8_FORMATS, dstc8_cells


def scale_of(name: str, digits: int = 2) -> tuple[int, int, str]:
    """The factor, decimals and unit of a score, by its name; `digits` is for those that are no fraction."""
    if name.endswith(("success", "match", "rate")):
        return 100, 1, "%"
    return 1, 3 if name.endswith(("recall", "precision", "f1")) else digits, ""


def figure(scores: dict[str, Any], name: str, digits: int = 2) -> str:
    scale, digits, unit = scale_of(name, digits)
    return "-" if scores.get(name) is None else f"{float(scores[name]) * scale:.{digits}f}{unit}"


def interval(scores: dict[str, Any], name: str) -> str:
    scale, digits, _ = scale_of(name)
    return "-".join(f"{float(bound) * scale:.{digits}f}" for bound in scores["intervals"].get(name) or ())


def with_interval(scores: dict[str, Any], name: str) -> str:
    return "-" if scores.get(name) is None else f"{figure(scores, name)} ({interval(scores, name)})"


def score_table(report: dict[str, Any]) -> str:
    """A column per number of domains and a line per score, with its 95% interval; then why dialogs failed."""
    sizes = sorted(report["by_domains"])
    groups = {f"{size} domain{'s' * (size != '1')}": report["by_domains"][size] for size in sizes}
    groups["overall"] = report["overall"]
    lines = [["dialogs", *(str(scores["dialogs"]) for scores in groups.values())]]
    lines += [
        [name, *(with_interval(scores, name) for scores in groups.values())]
        for name in report["overall"]["intervals"]
    ]
    table = tabulate(lines, ["(95% interval)", *groups], disable_numparse=True)
    failures = ", ".join(f"{cause} {count}" for cause, count in report["failures"].items() if count)
    return f"{table}\n\nFailures: {failures}" if failures else table


def _heading(report: dict[str, Any]) -> str:
    heading = (
        "{user} against {system}: goals {goals}, track {track}, seed {seed}, rules version {rules_version}"
    )
    preset = Options(**TRACKS.get(report["track"], {}))
    preset = replace(preset, references=report["text_version"] > 0) if "text_version" in report else preset
    heading += "".join(
        f", {name} {{{name}}}"
        for name in ("gated", *TRACK_OPTIONS)
        if name in report and report[name] != getattr(preset, name)
    )
    heading += ", database {database}" * (report["database"] != EMBEDDED)
    heading += ", private observations" * bool(report.get("private"))
    if report.get("system_rules_version") not in (None, report["rules_version"]):
        heading += "\nThe system was trained under rules version {system_rules_version}"
    if "text_version" in report:
        heading += "\nIn English: text version {text_version}, user templates {user_templates}"
        heading += " ({mined_templates[count]} mined)" * bool(report["mined_templates"])
        heading += ", nlu {nlu}" * bool(report["nlu"])
    heading = heading.format_map(report)
    if "text_version" in report and report.get("model"):
        given = (f"{name} {value}" for name, value in report["model"].items() if value is not None)
        heading += f"\nA language model with tools: {', '.join(given)}"
    return heading


def _run_lines(report: dict[str, Any]) -> Iterator[str]:
    """What a text report tells of the run itself."""
    if report.get("errors"):
        yield "Ended early: " + ", ".join(f"{kind} {count}" for kind, count in report["errors"].items())
    if len(report.get("pass_k", ())) > 1:
        yield ", ".join(f"pass^{k} {chance:.1%}" for k, chance in report["pass_k"].items())
    if (calls := report.get("tool_calls")) and (calls["made"] or report.get("usage")):
        yield "Tool calls: {made:,}, of which {failed:,} got an error".format_map(calls)
    if usage := report.get("usage"):
        tokens = "Tokens: {prompt_tokens:,} in and {completion_tokens:,} out, in {requests:,} requests"
        yield tokens.format_map(usage)


def evaluation_tables(report: dict[str, Any]) -> str:
    """All of a report of `evaluate` or `evaluate_text`."""
    blocks = [_heading(report), score_table(report)]
    if "text_version" in report and (lines := list(_run_lines(report))):
        blocks.append("\n".join(lines))
    if "by_user" in report:
        names = ("strict_f1", "strict_success", "success", "turns")
        rows = [
            [user, str(scores["dialogs"]), *(with_interval(scores, name) for name in names)]
            for user, scores in report["by_user"].items()
        ]
        blocks.append(tabulate(rows, ["user", "dialogs", *names], disable_numparse=True))
    if "text_version" in report:
        row = ["overall", *dstc8_cells(report["overall"]["dstc8"])]
        blocks.append(tabulate([row], ["DSTC8's columns", *DSTC8_FORMATS], disable_numparse=True))
        blocks.append("The simulated user is not DSTC8's, so these do not rank a system on its leaderboard.")
    return "\n\n".join(blocks)
