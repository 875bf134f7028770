"""Playing the dialogs of a text evaluation. Each is handed on as soon as it is over."""

import traceback
import warnings
from collections.abc import Generator, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from multiwoz_env.engine.suites import encode_goals
from multiwoz_env.evaluation.evaluate import MAX_EVALUATED_DIALOGS, Trial
from multiwoz_env.records.transcripts import transcripts
from multiwoz_env.text_game.game import Pipeline, TextGame, TextUser
from multiwoz_env.text_game.interruptions import EXCEPTION, TIMEOUT, Interruption, checked_reply
from multiwoz_env.text_game.tools import Tools

MAX_TRIALS = 100
_BATCH = 250
_RECORDED_TURNS = 20_000  # bounds a batch's memory


class Attempt(NamedTuple):
    """One play of one goal. Both count from 1."""

    trial: int
    dialog: int


@dataclass(frozen=True)
class Played:
    attempt: Attempt
    counts: np.ndarray
    replies: int
    transcript: dict[str, Any]


Plays = Generator[Played, None, None]


def start(game: TextGame, run: Trial, first: Attempt, rows: np.ndarray) -> None:
    """Start `first` and the goals that follow it, in adjacent rows.

    Each trial has the same goals, and other random draws for the user.
    """
    batch, skipped = game.batch, first.dialog - 1
    goals = run.suite.part(skipped, skipped + len(rows)) if len(run.suite) else None
    batch.seed(run.seed, skipped - int(rows[0]), rows)
    if first.trial > 1:
        if goals is None:
            batch.start(rows=rows)
            goals = encode_goals([("goal", batch.dialog(row).goal()) for row in rows.tolist()], run.world)
        batch.seed(run.seed, (first.trial - 1) * MAX_EVALUATED_DIALOGS + skipped - int(rows[0]), rows)
    game.start(rows, goals)


def finish(
    game: TextGame,
    attempt: Attempt,
    rows: np.ndarray,
    error: Interruption | None = None,
    usage: Mapping[str, int] | None = None,
) -> Played:
    """The dialog in a single row. One that was interrupted is scored as it stands."""
    (transcript,) = transcripts(game.batch, rows)
    if error:
        transcript["error"] = error.saved
        warnings.warn(f"a dialog ended early: {error}", stacklevel=2)
    if usage:
        transcript["usage"] = dict(usage)
    return Played(attempt, game.batch.counts(rows)[0], int(game.replies(rows)[0]), transcript)


def _stretches(attempts: Sequence[Attempt], longest: int) -> Iterator[list[Attempt]]:
    """Runs of adjacent goals in one trial."""
    for _, group in groupby(enumerate(attempts), lambda pair: (pair[1].trial, pair[1].dialog - pair[0])):
        adjacent = [attempt for _, attempt in group]
        yield from (adjacent[first : first + longest] for first in range(0, len(adjacent), longest))


def play_pipeline(run: Trial, user: TextUser, system: Pipeline, attempts: Sequence[Attempt]) -> Plays:
    size = min(run.dialogs, _RECORDED_TURNS // run.options.max_turns, _BATCH)
    game = TextGame(size, run.options, user, system, run.world)
    for stretch in _stretches(attempts, size):
        rows = game.batch.all_rows[: len(stretch)]
        start(game, run, stretch[0], rows)
        counts, replies = game.batch.counts(rows), game.replies(rows).tolist()
        yield from map(Played, stretch, counts, replies, transcripts(game.batch, rows))


def _guarded(method: Any, *arguments: Any) -> Any:
    try:
        return method(*arguments)
    except Exception as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        detail = f"{type(error).__name__} at {Path(frame.filename).name}:{frame.lineno}"
        raise Interruption(
            TIMEOUT if isinstance(error, TimeoutError) else EXCEPTION, detail, str(error)[:500]
        ) from error


def play_object(run: Trial, user: TextUser, system: Any, attempts: Sequence[Attempt]) -> Plays:
    game = TextGame(1, run.options, user, world=run.world)
    rows = game.batch.all_rows
    if hasattr(system, "connect"):
        system.connect(Tools(game.batch))
    for attempt in attempts:
        start(game, run, attempt, rows)
        error = None
        try:
            _guarded(system.reset)
            while (dialog := game.batch.dialog(0)).running:
                game.reply(rows, [checked_reply(_guarded(system.respond, dialog.texts[-1]))])
        except Interruption as interruption:
            error = interruption
        yield finish(game, attempt, rows, error)
