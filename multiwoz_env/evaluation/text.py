"""Playing a text system against a simulated user, and reporting DSTC8's columns too."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

import numpy as np
from tqdm import tqdm

from multiwoz_env.corpus.dialogs import SPLITS
from multiwoz_env.engine.options import Options, default_user
from multiwoz_env.engine.policies import Speakers, gating_of, is_private, load_policy, name_of
from multiwoz_env.engine.scores import column
from multiwoz_env.errors import InputError
from multiwoz_env.evaluation.evaluate import Trial, summary
from multiwoz_env.evaluation.inputs import input_files
from multiwoz_env.files import PathLike, check_output, record_writer
from multiwoz_env.records.transcripts import transcripts
from multiwoz_env.text.mining import mined_path
from multiwoz_env.text_game.game import Pipeline, TextGame, TextUser, load_nlu
from multiwoz_env.text_game.listener import checked_text
from multiwoz_env.text_game.tools import Tools
from multiwoz_env.versions import TEXT_VERSION

DEFAULT_SYSTEM = "hceds"
STEP_REWARD, SUCCESS_REWARD, FAILURE_REWARD = -1, 80, -40
DSTC8_FORMATS = {
    "success": ".1%",
    "return": ".2f",
    "turns": ".2f",
    "precision": ".3f",
    "recall": ".3f",
    "f1": ".3f",
    "book_rate": ".1%",
}
_BATCH = 250
_RECORDED_TURNS = 20_000  # bounds a batch's memory


def load_text_system(spec: Any, nlu: PathLike | None, track: str) -> Pipeline | Speakers:
    """HCEDS, a pipeline, an object with `respond`, or a policy to put inside HCEDS."""
    policy = Pipeline.policy if isinstance(spec, str) and spec == DEFAULT_SYSTEM else spec
    system = spec if isinstance(spec, Pipeline) else load_policy(policy, "system", track)
    if not isinstance(system, Pipeline | Speakers):
        return Pipeline(load_nlu(nlu or "hcenlu"), system)
    if nlu is not None:
        raise InputError("this system reads text itself, so it takes no nlu")
    return system


def _play_pipeline(trial: Trial, user: TextUser, system: Pipeline) -> Iterator[tuple[TextGame, np.ndarray]]:
    size = min(trial.dialogs, _RECORDED_TURNS // trial.options.max_turns, _BATCH)
    game = TextGame(size, trial.options, user, system, trial.world)
    for rows, goals in trial.batches(game.batch):
        game.start(rows, goals)
        yield game, rows


def _play_object(trial: Trial, user: TextUser, system: Any) -> Iterator[tuple[TextGame, np.ndarray]]:
    game = TextGame(1, trial.options, user, world=trial.world)
    if hasattr(system, "connect"):
        system.connect(Tools(game.batch))
    for rows, goals in trial.batches(game.batch):
        game.start(rows, goals)
        system.reset()
        while (dialog := game.batch.dialog(0)).running:
            reply = system.respond(dialog.texts[-1])
            game.reply(rows, [checked_text(reply, f"the reply of {type(system).__name__}.respond")])
        yield game, rows


def dstc8_scores(scores: dict[str, Any], mean_replies: float) -> dict[str, Any]:
    """DSTC8's columns. Each reply pays a step's reward, but for the last, which pays the outcome."""
    outcome = scores["success"] * SUCCESS_REWARD + (1 - scores["success"]) * FAILURE_REWARD
    return {
        "success": scores["success"],
        "return": outcome + STEP_REWARD * (mean_replies - 1),
        "turns": mean_replies + 1,
        "precision": scores["inform_precision"],
        "recall": scores["inform_recall"],
        "f1": scores["inform_f1"],
        "book_rate": scores["match"],
    }


def dstc8_cells(scores: dict[str, Any]) -> list[str]:
    return [
        "-" if scores.get(name) is None else format(scores[name], form)
        for name, form in DSTC8_FORMATS.items()
    ]


def evaluate_text(
    user: Any = None,
    system: Any = DEFAULT_SYSTEM,
    goals: Any = "benchmark",
    *,
    dialogs: int | None = None,
    seed: int = 0,
    save: PathLike | None = None,
    nlu: PathLike | None = None,
    user_templates: Any = "written",
    **options: Any,
) -> dict[str, Any]:
    """As `evaluate`, in English. Every score counts what the user understood; `dstc8` holds DSTC8's columns.

    `system` is "hceds"; or an act-level policy, which plays between HCEDS's NLU (or `nlu`) and its NLG; or a
    `Pipeline`; or an object with `reset()` and `respond(text) -> text`. If that object has `connect(tools)`,
    it is first given the database and booking service, as `tools.search` and `tools.book`.
    """
    track = Options.of(**options).track
    user = default_user(track) if user is None else user
    trial = Trial.of(goals, dialogs, seed, **options)
    speaker = TextUser.of(user, user_templates, track)
    player = load_text_system(system, nlu, track)
    if save is not None:
        policy = system.policy if isinstance(system, Pipeline) else system
        given = (options.get("database"), user, policy, nlu, *map(mined_path, SPLITS))
        check_output(save, input_files(goals, *given))
    if isinstance(player, Pipeline):
        player = replace(player, policy=load_policy(player.policy, "system", track))
        trial = replace(trial, options=Options.of(**gating_of(player.policy, track) | options))
        batches = _play_pipeline(trial, speaker, player)
    else:
        batches = _play_object(trial, speaker, player.first)

    batch_counts, batch_replies = [], []
    with ExitStack() as stack:
        write = None if save is None else stack.enter_context(record_writer(save))
        progress = stack.enter_context(tqdm(total=trial.dialogs, unit="dialog", leave=False, disable=None))
        for game, rows in batches:
            batch_counts.append(game.batch.counts(rows))
            batch_replies.append(game.replies(rows))
            progress.update(len(rows))
            if write:
                for transcript in transcripts(game.batch, rows):
                    write(transcript)

    counts, replies = np.concatenate(batch_counts), np.concatenate(batch_replies)
    report = summary(counts, speaker.policy)
    report["overall"]["dstc8"] = dstc8_scores(report["overall"], float(replies.mean()))
    for size, scores in report["by_domains"].items():
        scores["dstc8"] = dstc8_scores(scores, float(replies[column(counts, "domains") == int(size)].mean()))
    mined = speaker.nlg.mined
    text = {
        "text_version": TEXT_VERSION,
        "user_templates": name_of(user_templates),
        "mined_templates": mined and {"count": mined.count(), "digest": mined.digest()},
        "nlu": nlu and name_of(nlu),
    }
    private = isinstance(player, Pipeline) and is_private(player.policy)
    names = {"user": name_of(user), "system": name_of(system), "private": private}
    return names | trial.description() | text | report
