"""`demo`, `evaluate` and `score`."""

import json
import secrets
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from dataclasses import fields
from pathlib import Path
from typing import Any

import click
import numpy as np
from click.core import ParameterSource

from multiwoz_env.cli.output import echo, echo_notes
from multiwoz_env.engine.options import TRACKS, check_count, default_user
from multiwoz_env.engine.policies import gating_of, load_policy
from multiwoz_env.engine.scores import dialog_scores
from multiwoz_env.engine.world import load_world
from multiwoz_env.errors import InputError, located
from multiwoz_env.evaluation.evaluate import MAX_EVALUATED_DIALOGS, Trial, evaluate, summary
from multiwoz_env.evaluation.tables import evaluation_tables, score_table
from multiwoz_env.evaluation.text import evaluate_text
from multiwoz_env.files import check_output, parse_json, read_bytes, stream_records
from multiwoz_env.records.rendering import describe
from multiwoz_env.records.stored import Notes
from multiwoz_env.records.transcripts import counted_batches
from multiwoz_env.text_game.chat_model import ChatModel
from multiwoz_env.text_game.game import USER_TEMPLATES

_POLICY = "A name, a checkpoint folder or module:factory."
_TEXT_OPTIONS = ("nlu", "user_templates", "trials", "resume", "name")
_database = click.option("--database", type=Path, help="A folder of your own *_db.json files.")
_as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON in place of the table.")


def _players(command: Callable[..., None]) -> Callable[..., None]:
    for option in (
        _database,
        click.option("--track", type=click.Choice(list(TRACKS), case_sensitive=False), default="standard"),
        click.option("--system", default="rule", help=_POLICY),
        click.option("--user", help=f"{_POLICY} Or a mix: terse=3,chatty=1.  [default: the track's]"),
    ):
        command = option(command)
    return command


@click.command("demo")
@_players
@click.option("--goals", default="generated", help="'generated', 'benchmark', a file of goals or a corpus.")
@click.option("--dialog", default=1, type=click.IntRange(1), help="Which goal to play, counting from 1.")
@click.option("--seed", type=int, help="Play the same dialog again.")
def demo_command(user: str, system: str, goals: str, dialog: int, seed: int | None, **options: Any) -> None:
    """Show one dialog: its goal, turns, rewards and verdict."""
    user = user or default_user(options["track"])
    seed = secrets.randbelow(10_000) if seed is None else seed
    players = load_policy(user, "user", options["track"]), load_policy(system, "system", options["track"])
    trial = Trial.of(goals, None, seed, **gating_of(players[1], options["track"]), **options)
    check_count("--dialog", dialog, len(trial.suite) or MAX_EVALUATED_DIALOGS)
    batch = trial.play_one(*players, dialog - 1)
    click.echo("\n".join([f"{user} against {system}, seed {seed}\n", *describe(batch, 0)]))


def _model_options(command: Callable[..., None]) -> Callable[..., None]:
    """Named as the fields of `ChatModel`."""
    for option in (
        click.option("--timeout", type=float, help=f"Seconds for a request.  [default: {ChatModel.timeout}]"),
        click.option("--concurrency", type=int, help=f"Dialogs at once.  [default: {ChatModel.concurrency}]"),
        click.option("--extra-body", metavar="JSON", help="Further fields of each request."),
        click.option("--max-tokens", type=int, help="For each of its messages.  [default: the server's]"),
        click.option("--temperature", type=float, help="[default: the server's]"),
        click.option("--prompt", type=Path, help="A file with the model's system prompt."),
        click.option("--base-url", help="The model's server, such as http://127.0.0.1:8080/v1."),
        click.option("--model", "name", help="With --text, a language model to play the system."),
    ):
        command = option(command)
    return command


def _chat_model(settings: dict[str, Any], save: str | None) -> ChatModel:
    if "base_url" not in settings:
        raise click.UsageError("--model needs --base-url, the address of an OpenAI-compatible server")
    if path := settings.get("prompt"):
        if save is not None:
            check_output(save, [path])
        try:
            settings["prompt"] = read_bytes(path).decode("utf-8-sig").replace("\r\n", "\n").strip()
        except UnicodeDecodeError:
            raise InputError(f"{path}: not UTF-8 text; save the file as UTF-8") from None
    if "extra_body" in settings:
        with located("--extra-body"):
            settings["extra_body"] = parse_json(settings["extra_body"].encode(errors="replace"))
    return ChatModel(**settings)


@click.command("evaluate")
@_players
@click.option("--goals", default="benchmark", help="'benchmark', 'generated', a file of goals or a corpus.")
@click.option("--dialogs", type=int, help="How many to play.  [default: the whole suite, or 1000 generated]")
@click.option("--seed", default=0)
@click.option("--gated/--ungated", default=None, help="[default: as the system was trained, else gated]")
@click.option("--max-turns", type=int, help="[default: the track's]")
@click.option("--save", type=click.Path(dir_okay=False), help="Write the transcripts here, as JSON Lines.")
@click.option("--text", is_flag=True, help="Play in English, and add DSTC8's columns.")
@click.option("--nlu", help="With --text, the system's: 'hcenlu', 'milu' or a folder.  [default: hcenlu]")
@click.option(
    "--user-templates",
    type=click.Choice(USER_TEMPLATES),
    help="With --text, the written ones, or those mined from a split of the corpus.  [default: written]",
)
@click.option(
    "--trials", type=int, help="With --text, how often to play each goal, for pass^k.  [default: 1]"
)
@click.option(
    "--resume/--restart",
    default=None,
    help="With --text, go on with the run in the --save file, or replace it.",
)
@_model_options
@_as_json
def evaluate_command(as_json: bool, text: bool, **arguments: Any) -> None:
    """Play a user against a system, and print their scores with 95% intervals.

    With --text, the system is 'hceds', a factory of an object with reset() and respond(text), or an act-level
    policy, which then plays between the NLU and NLG of HCEDS. Or it is the language model that --model and
    --base-url name, whose key is read from OPENAI_API_KEY.
    """
    given = {name: value for name, value in arguments.items() if value is not None}
    if not text and (given["system"] == "hceds" or given.keys() & _TEXT_OPTIONS):
        raise click.UsageError(
            "--system hceds, --nlu, --user-templates, --trials, --resume and --model need --text"
        )
    if settings := {field.name: given.pop(field.name) for field in fields(ChatModel) if field.name in given}:
        if "name" not in settings:
            raise click.UsageError(f"--{next(iter(settings)).replace('_', '-')} needs --model")
        if click.get_current_context().get_parameter_source("system") != ParameterSource.DEFAULT:
            raise click.UsageError("give --model or --system, not both")
        given["system"] = _chat_model(settings, given.get("save"))
    with redirect_stdout(sys.stderr):  # what a policy prints must not get into the JSON
        report = evaluate_text(**given) if text else evaluate(**given)
    echo(json.dumps(report) if as_json else evaluation_tables(report))


@click.command("score")
@click.argument("file", type=Path)
@_database
@_as_json
def score_command(file: Path, database: Path | None, as_json: bool) -> None:
    """Score the transcripts in FILE (JSON Lines or a JSON array); with --json, one line for each."""
    notes, parts = Notes(), []
    for stored, counts in counted_batches(stream_records(file), load_world(database)):
        notes.add(stored, dialog_scores(counts))
        parts.append(counts)
    # Nothing is printed until the whole file is known to be well formed.
    if as_json:
        for counts in parts:
            echo("\n".join(map(json.dumps, dialog_scores(counts))))
    else:
        echo(score_table(summary(np.concatenate(parts))))
    echo_notes(notes, err=True)
