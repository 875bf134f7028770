"""`leaderboard`."""

import json
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from multiwoz_env.cli.output import echo, echo_notes
from multiwoz_env.engine.options import TRACKS
from multiwoz_env.engine.policies import policy_names
from multiwoz_env.evaluation.leaderboard import play_leaderboard
from multiwoz_env.evaluation.leaderboard.verify import Verdict, verify_result
from multiwoz_env.evaluation.pages import left_out, terminal_tables, write_leaderboard

_SHOWN_MISMATCHES = 20
_NOT_FOR_VERIFYING = ("tracks", "dialogs", "seed", "out", "force", "as_json")


def _report_verdict(path: Path, verdict: Verdict) -> None:
    echo_notes(verdict.notes)
    if count := len(verdict.mismatches):
        echo("\n".join(verdict.mismatches[:_SHOWN_MISMATCHES]))
        raise click.ClickException(f"{path} is not verified: {count} mismatch{'es' * (count > 1)}")
    echo(f"{path} is verified: {verdict.dialogs:,} dialogs were played again, and every figure agrees.")


@click.command("leaderboard")
@click.argument("added_systems", metavar="[SYSTEM]...", nargs=-1)
@click.option("--add-user", "added_users", multiple=True, help="A user that joins the others.")
@click.option(
    "--system", "systems", multiple=True, help="Play only these systems.  [default: all registered]"
)
@click.option("--user", "users", multiple=True, help="Play only these users.  [default: all registered]")
@click.option(
    "--track",
    "tracks",
    multiple=True,
    type=click.Choice(list(TRACKS), case_sensitive=False),
    help="Play only these tracks.  [default: all]",
)
@click.option("--goals", help="'generated', a file of goals or a corpus.  [default: benchmark]")
@click.option("--dialogs", type=int, help="How many a pair.  [default: the whole suite, or 1000 generated]")
@click.option("--seed", default=0)
@click.option("--database", type=Path, help="A folder of your own *_db.json files.")
@click.option(
    "--out",
    default="leaderboard",
    type=click.Path(file_okay=False, writable=True),
    help="The folder for leaderboard.json, .md and .html.",
)
@click.option("--force", is_flag=True, help="Replace another run's files in --out.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON in place of the tables.")
@click.option(
    "--verify",
    metavar="RESULT",
    type=Path,
    help="Replay and check a leaderboard.json or a saved `evaluate --json`. Its module:factory entries and "
    "folders are loaded only if you name them too.",
)
@click.pass_context
def leaderboard_command(
    context: click.Context,
    added_systems: tuple[str, ...],
    added_users: tuple[str, ...],
    systems: tuple[str, ...],
    users: tuple[str, ...],
    tracks: tuple[str, ...],
    goals: str | None,
    out: str,
    force: bool,
    as_json: bool,
    verify: Path | None,
    **settings: Any,
) -> None:
    """Play every user against every system on each track, and rank both sides.

    Each SYSTEM joins the others. An entry is a name, a checkpoint folder or module:factory. Options that name
    entries or tracks can be repeated.
    """
    if verify:
        for option in context.command.params:
            if option.name in _NOT_FOR_VERIFYING and (
                context.get_parameter_source(option.name) is not ParameterSource.DEFAULT
            ):
                raise click.UsageError(f"{option.opts[0]} does not go with --verify")
        named = (*added_systems, *added_users, *systems, *users)
        _report_verdict(verify, verify_result(verify, named, goals=goals, database=settings["database"]))
        return
    with redirect_stdout(sys.stderr):  # what an entry prints is no part of the result
        board = play_leaderboard(
            [*(users or policy_names("user")), *added_users],
            [*(systems or policy_names("system")), *added_systems],
            tracks or None,
            goals="benchmark" if goals is None else goals,
            meant_for=out,
            force=force,
            **settings,
        )
    played = any(track["pairs"] for track in board.result["tracks"])
    if played:
        echo(json.dumps(board.result) if as_json else terminal_tables(board.result) + "\n")
    for line in left_out(board.result):
        echo(line, err=True)
    if not played:
        raise click.ClickException("no pair could be played, so nothing was written")
    echo(f"Wrote {', '.join(map(str, write_leaderboard(board, out, force=force)))}", err=True)
