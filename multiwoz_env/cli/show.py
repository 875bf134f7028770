"""`show`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from multiwoz_env.cli.output import echo, echo_notes
from multiwoz_env.engine.scores import dialog_scores
from multiwoz_env.engine.world import load_world
from multiwoz_env.errors import InputError, located
from multiwoz_env.evaluation.pages import left_out, rewrite_pages, terminal_tables
from multiwoz_env.evaluation.results import checked_result, is_leaderboard
from multiwoz_env.evaluation.tables import evaluation_tables
from multiwoz_env.files import read_records
from multiwoz_env.plugins import load_optional
from multiwoz_env.records.stored import Notes, describe_transcript, is_transcript
from multiwoz_env.records.transcripts import counted_batches
from multiwoz_env.versions import rules_note


def _show_transcripts(
    records: Sequence[tuple[str, Any]], database: Path | None, failed: bool, dialog: int | None
) -> None:
    if dialog and dialog > len(records):
        raise InputError(f"there is no dialog {dialog}: the last is {len(records)}")
    world, chosen = load_world(database), records[dialog - 1 : dialog] if dialog else records
    notes, verdicts = Notes(), []
    for stored, counts in counted_batches(chosen, world):
        notes.add(stored, today := dialog_scores(counts))
        verdicts += today
    for number, ((_, transcript), scores) in enumerate(zip(chosen, verdicts, strict=True), dialog or 1):
        if not (failed and scores["strict_success"]):
            blocks = describe_transcript(transcript, scores, world)
            echo("\n".join([f"Dialog {number} of {len(records)}\n", *blocks, ""]))
    if failed or not dialog:
        echo(f"{sum(not scores['strict_success'] for scores in verdicts)} of {len(chosen)} failed.")
    echo_notes(notes)


def _baselines(target: str, extra: str = "baselines") -> Any:
    return load_optional(f"multiwoz_baselines.{target}", extra)


def _paper_tables(file: Path, stored: dict[str, Any]) -> str:
    """Of `reproduce`."""
    if "runs" in stored:
        return _baselines("dsmadpl.tables:tables")(_baselines("results:read_runs")(file)["runs"])
    if "compared" in stored:
        return _baselines("comparison:comparison_tables")(_baselines("results:read_comparison")(file))
    if "epochs" in stored:
        return _baselines("nlu.table6:format_table6", "text")(_baselines("results:read_table6")(file))
    tables = _baselines("hceds.tables:format_tables", "text")(_baselines("results:read_hceds")(file))
    heading = "With this project's users: {dialogs} dialogs a row, goals {goals}, seed {seed}."
    return "\n\n".join(
        [heading.format_map(stored), *(f"{title}\n\n{table}" for title, table in tables.items())]
    )


def _result_text(file: Path, place: str, stored: Any) -> str:
    if isinstance(stored, dict) and stored.keys() & {"runs", "rows", "compared"}:
        try:
            text = _paper_tables(file, stored)
        except (LookupError, TypeError) as error:  # their schemas leave methods and scores open
            raise InputError(f"{file}: it lacks what the paper's tables need: {error}") from None
    else:
        with located(place):
            result = checked_result(stored)
        if is_leaderboard(result):
            text = "\n\n".join([terminal_tables(result), *left_out(result)])
        else:
            text = evaluation_tables(result)
    note = "rules_version" in stored and rules_note(stored["rules_version"])
    return f"{text}\n\nNote: {note}; figures compare only within one version" if note else text


@click.command("show")
@click.argument("file", type=Path)
@click.option("--failed", is_flag=True, help="Only the dialogs without strict success.")
@click.option("--dialog", type=click.IntRange(1), help="Only this dialog, counting from 1.")
@click.option("--database", type=Path, help="The folder of *_db.json files that the dialogs were played on.")
@click.option("--out", type=click.Path(file_okay=False), help="Write a leaderboard's pages into this folder.")
@click.option("--force", is_flag=True, help="With --out, replace the pages or the run that are there.")
def show_command(
    file: Path, failed: bool, dialog: int | None, database: Path | None, out: str | None, force: bool
) -> None:
    """Print a stored result, or the dialogs in a file of transcripts.

    A result is a leaderboard.json, the saved output of `evaluate --json`, or a JSON file of `reproduce`.
    Transcripts are scored by today's rules.
    """
    records = read_records(file)
    first = records[0][1]
    if force and out is None:
        raise click.UsageError("--force goes with --out")
    if out is not None and not (len(records) == 1 and is_leaderboard(first)):
        raise click.UsageError("--out needs a file of one leaderboard")
    if is_transcript(first):
        _show_transcripts(records, database, failed, dialog)
        return
    if not (isinstance(first, dict) and "format" in first):
        raise InputError(
            f"{file}: neither transcripts, with a 'goal' and 'turns', nor a result, with a 'format'"
        )
    if failed or dialog or database:
        raise click.UsageError("--failed, --dialog and --database need transcripts, and this is a result")
    text = "\n\n".join(_result_text(file, place, stored) for place, stored in records)
    written = [] if out is None else rewrite_pages(first, file, out, force=force)
    echo(text)
    if written:
        echo(f"Wrote {', '.join(map(str, written))}", err=True)
