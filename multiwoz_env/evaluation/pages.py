"""A leaderboard for people: tables for the terminal, Markdown, and one self-contained HTML page."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import jinja2
from tabulate import tabulate

from multiwoz_env.database import DATA_FOLDER
from multiwoz_env.errors import InputError
from multiwoz_env.evaluation.leaderboard import Leaderboard
from multiwoz_env.evaluation.leaderboard.folder import (
    check_folder,
    failed_entries,
    leaderboard_paths,
    stored_run,
)
from multiwoz_env.evaluation.leaderboard.ranking import HELDOUT, SIGNIFICANCE
from multiwoz_env.evaluation.results import ranked_by
from multiwoz_env.evaluation.tables import figure, interval, with_interval
from multiwoz_env.files import PathLike, read_bytes, replacing

_SIDES = {"systems": "users", "users": "systems"}
_DETAILS = ("match", "inform_recall", "inform_precision")  # scores that are left to the JSON
_SAMPLES_HEADING = b"<h3>Sample dialogs</h3>"
# All but what is plain text in every Markdown. The last three would start emphasis or a link.
_MARKUP = re.compile(r"[^\w ,.:;'\"/()?=%+-]|(?<![^\W_])_|_(?![^\W_])|:(?=/)|(?<=www)\.", re.IGNORECASE)

Escape = Callable[[str], str]


def _markdown_text(text: str) -> str:
    return _MARKUP.sub(lambda match: f"&#{ord(match[0])};", text)


def _figure(scores: dict[str, Any], name: str) -> str:
    return figure(scores, name, digits=1)


def _label(score: str) -> str:
    return score.replace("_per_", "/").replace("_", " ").replace("f1", "F1")


def _columns(result: dict[str, Any], rows: list[dict[str, Any]]) -> list[str]:
    """The scores that rank, then the others that these standings have."""
    hidden = (*_DETAILS, *(f"{name}_per_turn" for name in ranked_by(result)))
    stored = (name for row in rows for name in row["scores"]["intervals"] if name not in hidden)
    return list(dict.fromkeys([*ranked_by(result), *stored]))


def _causes(rows: list[dict[str, Any]]) -> list[str]:
    return list(dict.fromkeys(cause for row in rows for cause in row["failures"]))


def _order(result: dict[str, Any]) -> str:
    return ", then ".join(map(_label, ranked_by(result))).replace(
        "system acts", "fewest system acts a dialog"
    )


def _ranking_rule(result: dict[str, Any], escape: Escape) -> str:
    return (
        f"Ranked by {escape(_order(result))}. ~ marks a lead over the next entry that a paired "
        f"test on the same goals does not support (p >= {SIGNIFICANCE})."
    )


def _doubts(row: dict[str, Any]) -> list[str]:
    """The entries below this one that the test does not tell apart from it."""
    return [lead["over"] for lead in row["leads"] if not lead["supported"]]


def _lead_in_doubt(row: dict[str, Any]) -> bool:
    return any(not lead["supported"] for lead in row["leads"][:1])


def _setting(result: dict[str, Any]) -> str:
    return (
        "{dialogs:,} dialogs a pair; goals {goals}, seed {seed}, database {database}; "
        "rules version {rules_version}, suite version {suite_version}, multiwoz_env {package_version}"
    ).format_map(result)


def _rules(track: dict[str, Any]) -> str:
    mishear, heard = track["mishear"], track["max_heard_acts"]
    parts = [f"{mishear:.0%} of the user's values are misheard" if mishear else "Nothing is misheard"]
    parts += [f"a listener takes in {heard} acts a turn"] if heard else []
    parts += ["a goal's domains are linked"] if track.get("linked_goals") else []
    parts += ["the user may refer to another domain's values"] if track.get("references") else []
    return "; ".join([*parts, f"a dialog has at most {track['max_turns']} turns."])


def _users(track: dict[str, Any]) -> list[str]:
    """Those that systems are ranked over come first; the others are in order of rank."""
    counted, users = track["systems"]["ranked_over"], [row["name"] for row in track["users"]["standings"]]
    return sorted(users, key=lambda user: counted.index(user) if user in counted else len(counted))


def _grid(track: dict[str, Any]) -> list[tuple[dict[str, Any], list[dict[str, Any]]]]:
    """Each system's standing, with its pairs."""
    pairs = {(pair["user"], pair["system"]): pair for pair in track["pairs"]}
    users = _users(track)
    return [(row, [pairs[user, row["name"]] for user in users]) for row in track["systems"]["standings"]]


def _groups(track: dict[str, Any], side: str) -> dict[str, list[dict[str, Any]]]:
    """The standings of a side that are ranked together, by their title."""
    groups = defaultdict(list)
    for row in track[side]["standings"]:
        groups[f"Private {side}" if row.get("private") else side.capitalize()].append(row)
    return groups


def _heldout(track: dict[str, Any], side: str) -> dict[str, dict[str, Any]]:
    """Each system's scores with the held-out user alone, if it played."""
    pairs = track["pairs"] if side == "systems" else []
    return {pair["system"]: pair["overall"] for pair in pairs if pair["user"] == HELDOUT}


def _shortfall(track: dict[str, Any], side: str) -> str:
    missing = ", ".join(track[side].get("missing", ()))
    return (
        missing
        and f"Incomplete panel: {missing} did not play. These scores do not compare with a full run's."
    )


def _standings(result: dict[str, Any], track: dict[str, Any], style: str, escape: Escape) -> Iterator[str]:
    for side, others in _SIDES.items():
        first, *rest = _columns(result, track[side]["standings"])
        heldout, partners = _heldout(track, side), ", ".join(track[side]["ranked_over"])
        headers = ["rank", side[:-1], _label(first), *[f"with {HELDOUT}"] * bool(heldout), *map(_label, rest)]
        for title, rows in _groups(track, side).items():
            lines = [
                [
                    f"{row['rank']}{' ~' * _lead_in_doubt(row)}",
                    escape(row["name"]),
                    with_interval(row["scores"], first),
                    *([_figure(heldout[row["name"]], first)] if heldout else []),
                    *(_figure(row["scores"], name) for name in rest),
                ]
                for row in rows
            ]
            yield escape(f"{title}, pooled over the {others} {partners}:")
            if shortfall := _shortfall(track, side):
                yield escape(shortfall)
            yield _table(lines, list(map(escape, headers)), style, left=2)


def _table(lines: list[list[str]], headers: list[str], style: str, left: int) -> str:
    alignment = ["left"] * left + ["right"] * (len(headers) - left)
    return tabulate(lines, headers, style, disable_numparse=True, colalign=alignment)


def terminal_tables(result: dict[str, Any]) -> str:
    blocks = [_setting(result), _ranking_rule(result, str)]
    for track in result["tracks"]:
        if track["pairs"]:
            blocks.append(f"== {track['track']} == {_rules(track)}")
            blocks += _standings(result, track, "simple", str)
    return "\n\n".join(blocks)


def left_out(result: dict[str, Any]) -> list[str]:
    """A line for each entry that failed."""
    tracks = defaultdict(list)
    for track in result["tracks"]:
        for error in track["errors"]:
            tracks[error["role"], error["name"], error["error"]].append(track["track"])
    return [
        f"The {role} {name} is left out of {', '.join(names)}: {error}"
        for (role, name, error), names in tracks.items()
    ]


def _markdown_track(result: dict[str, Any], track: dict[str, Any]) -> Iterator[str]:
    yield f"## {_markdown_text(track['track'])}\n\n{_rules(track)}"
    if track["pairs"]:
        yield from _standings(result, track, "pipe", _markdown_text)
        score = ranked_by(result)[0]
        users = list(map(_markdown_text, _users(track)))
        lines = [
            [
                _markdown_text(row["name"]) + " (private)" * row.get("private", False),
                *(_figure(pair["overall"], score) for pair in pairs),
            ]
            for row, pairs in _grid(track)
        ]
        yield f"Each system's (row) {_markdown_text(_label(score))} with each user (column):"
        yield _table(lines, ["system", *users], "pipe", left=1)
    if track["errors"]:
        lines = [
            [_markdown_text(error[key]) for key in ("role", "name", "error")] for error in track["errors"]
        ]
        yield "Left out:"
        yield _table(lines, ["role", "entry", "error"], "pipe", left=3)


def markdown_page(result: dict[str, Any]) -> str:
    blocks = [
        "# MultiWOZ leaderboard",
        _markdown_text(_setting(result)) + ".",
        _ranking_rule(result, _markdown_text),
    ]
    blocks += [block for track in result["tracks"] for block in _markdown_track(result, track)]
    return "\n\n".join(blocks) + "\n"


def html_page(board: Leaderboard) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(DATA_FOLDER),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    helpers = (
        _figure,
        interval,
        _label,
        _columns,
        _causes,
        _order,
        _doubts,
        _lead_in_doubt,
        _setting,
        _rules,
        _grid,
        _users,
        _groups,
        _shortfall,
        _heldout,
        ranked_by,
    )
    return environment.get_template("leaderboard.html.j2").render(
        {helper.__name__.lstrip("_"): helper for helper in helpers},
        result=board.result,
        samples=board.samples,
        sides=_SIDES,
        significance=SIGNIFICANCE,
    )


def _write(board: Leaderboard, paths: list[Path]) -> list[Path]:
    """No file is replaced until all are written."""
    texts = {
        ".json": json.dumps(board.result, indent=1) + "\n",
        ".md": markdown_page(board.result),
        ".html": html_page(board),
    }
    with ExitStack() as stack:
        for path in reversed(paths):  # so that the result is in place before its pages
            data = texts[path.suffix].encode(errors="backslashreplace")  # an entry may say half a surrogate
            stack.enter_context(replacing(path)).write_bytes(data)
    return paths


def write_leaderboard(board: Leaderboard, folder: PathLike, *, force: bool = False) -> list[Path]:
    """Write leaderboard.json, .md and .html, and return their paths. Another run's need `force`."""
    paths = leaderboard_paths(folder)
    check_folder(paths, stored_run(board.result), board.inputs, force, failed_entries(board.result))
    return _write(board, paths)


def rewrite_pages(result: dict[str, Any], source: Path, folder: PathLike, *, force: bool) -> list[Path]:
    """As `write_leaderboard`, for the checked result that was read from `source`, which stays as it is."""
    paths = leaderboard_paths(folder)
    if paths[0].exists() and paths[0].samefile(source):
        del paths[0]
    check_folder(paths, stored_run(result), [source], force, failed_entries(result))
    if not force and paths[-1].exists() and _SAMPLES_HEADING in read_bytes(paths[-1]):
        raise InputError(
            f"{paths[-1]} has sample dialogs, which a stored result lacks. "
            "Give another folder with --out, or replace it with --force"
        )
    return _write(Leaderboard(result, {}), paths)
