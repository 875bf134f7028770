"""A leaderboard for people: tables for the terminal, Markdown, and one self-contained HTML page."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import jinja2
from tabulate import tabulate

from multiwoz_env.database import DATA_FOLDER
from multiwoz_env.engine.scores import CAUSES
from multiwoz_env.evaluation.leaderboard import Leaderboard
from multiwoz_env.evaluation.leaderboard.ranking import SIGNIFICANCE
from multiwoz_env.files import PathLike, write_json, write_text

_SIDES = {"systems": "users", "users": "systems"}
_COLUMNS = {
    "strict_success": "strict success",
    "inform_f1": "inform F1",
    "turns": "turns",
    "success": "success",
    "system_acts_per_turn": "system acts/turn",
}
_RANKING_RULE = (
    "Ranked by strict success, then inform F1, then turns. ~ marks a lead over the next entry that a paired "
    f"test on the same goals does not support (p >= {SIGNIFICANCE})."
)
# All but what is plain text in every Markdown. The last three would start emphasis or a link.
_MARKUP = re.compile(r"[^\w ,.:;'\"/()?=%+-]|(?<![^\W_])_|_(?![^\W_])|:(?=/)|(?<=www)\.", re.IGNORECASE)

Escape = Callable[[str], str]


def _markdown_text(text: str) -> str:
    return _MARKUP.sub(lambda match: f"&#{ord(match[0])};", text)


def _figure(scores: dict[str, Any], name: str) -> str:
    if scores[name] is None:
        return "-"
    return format(
        scores[name], ".1%" if name.endswith("success") else ".3f" if name == "inform_f1" else ".1f"
    )


def _interval(scores: dict[str, Any]) -> str:
    return "-".join(f"{100 * bound:.1f}" for bound in scores["intervals"]["strict_success"])


def _doubts(row: dict[str, Any]) -> list[str]:
    """The entries below this one that the test does not tell apart from it."""
    return [lead["over"] for lead in row["leads"] if not lead["supported"]]


def _lead_in_doubt(row: dict[str, Any]) -> bool:
    return any(not lead["supported"] for lead in row["leads"][:1])


def _setting(result: dict[str, Any]) -> str:
    return (
        "{dialogs:,} dialogs a pair; goals {goals}, seed {seed}, database {database}; "
        "rules version {rules_version}, suite version {suite_version}, multiwoz_env {package_version}"
    ).format(**result)


def _rules(track: dict[str, Any]) -> str:
    mishear, heard = track["mishear"], track["max_heard_acts"]
    parts = [f"{mishear:.0%} of the user's values are misheard" if mishear else "Nothing is misheard"]
    parts += [f"a listener takes in {heard} acts a turn"] if heard else []
    return "; ".join([*parts, f"a dialog has at most {track['max_turns']} turns."])


def _grid(track: dict[str, Any]) -> list[tuple[str, list[dict[str, Any]]]]:
    """Each system with its pairs, both sides in order of rank."""
    pairs = {(pair["user"], pair["system"]): pair for pair in track["pairs"]}
    systems, users = ([row["name"] for row in track[side]["standings"]] for side in _SIDES)
    return [(system, [pairs[user, system] for user in users]) for system in systems]


def _standings(track: dict[str, Any], side: str, style: str, escape: Escape) -> str:
    lines = [
        [
            f"{row['rank']}{' ~' * _lead_in_doubt(row)}",
            escape(row["name"]),
            f"{_figure(row['scores'], 'strict_success')} ({_interval(row['scores'])})",
            *(_figure(row["scores"], name) for name in list(_COLUMNS)[1:]),
        ]
        for row in track[side]["standings"]
    ]
    table = _table(lines, ["rank", side[:-1], *_COLUMNS.values()], style, left=2)
    partners = ", ".join(map(escape, track[side]["ranked_over"]))
    return f"{side.capitalize()}, pooled over the {_SIDES[side]} {partners}:\n\n{table}"


def _table(lines: list[list[str]], headers: list[str], style: str, left: int) -> str:
    alignment = ["left"] * left + ["right"] * (len(headers) - left)
    return tabulate(lines, headers, style, disable_numparse=True, colalign=alignment)


def terminal_tables(result: dict[str, Any]) -> str:
    blocks = [_setting(result), _RANKING_RULE]
    for track in result["tracks"]:
        if track["pairs"]:
            blocks.append(f"== {track['track']} == {_rules(track)}")
            blocks += [_standings(track, side, "simple", str) for side in _SIDES]
    return "\n\n".join(blocks)


def _markdown_track(track: dict[str, Any]) -> Iterator[str]:
    yield f"## {track['track']}\n\n{_rules(track)}"
    if track["pairs"]:
        yield from (_standings(track, side, "pipe", _markdown_text) for side in _SIDES)
        users = [_markdown_text(row["name"]) for row in track["users"]["standings"]]
        lines = [
            [_markdown_text(system), *(_figure(pair["overall"], "strict_success") for pair in pairs)]
            for system, pairs in _grid(track)
        ]
        yield "Strict success of each system (row) with each user (column):"
        yield _table(lines, ["system", *users], "pipe", left=1)
    if track["errors"]:
        lines = [
            [_markdown_text(error[key]) for key in ("role", "name", "error")] for error in track["errors"]
        ]
        yield "Left out:"
        yield _table(lines, ["role", "entry", "error"], "pipe", left=3)


def markdown_page(result: dict[str, Any]) -> str:
    blocks = ["# MultiWOZ leaderboard", _markdown_text(_setting(result)) + ".", _RANKING_RULE]
    return (
        "\n\n".join(blocks + [block for track in result["tracks"] for block in _markdown_track(track)]) + "\n"
    )


def html_page(board: Leaderboard) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(DATA_FOLDER),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    helpers = (_figure, _interval, _doubts, _lead_in_doubt, _setting, _rules, _grid)
    return environment.get_template("leaderboard.html.j2").render(
        {helper.__name__.lstrip("_"): helper for helper in helpers},
        result=board.result,
        samples=board.samples,
        sides=_SIDES,
        columns=_COLUMNS,
        causes=CAUSES,
        significance=SIGNIFICANCE,
    )


def write_leaderboard(board: Leaderboard, folder: PathLike) -> list[Path]:
    """Write leaderboard.json, .md and .html, and return their paths."""
    json_path, *page_paths = (Path(folder, f"leaderboard.{suffix}") for suffix in ("json", "md", "html"))
    pages = markdown_page(board.result), html_page(board)
    write_json(json_path, board.result)
    for path, page in zip(page_paths, pages, strict=True):
        write_text(path, page.encode(errors="backslashreplace").decode())  # an entry may say half a surrogate
    return [json_path, *page_paths]
