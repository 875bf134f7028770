"""Playing a text system against a simulated user, and reporting DSTC8's columns too."""

import math
from collections import Counter
from contextlib import ExitStack, closing
from dataclasses import replace
from itertools import product, starmap
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from multiwoz_env.corpus.dialogs import SPLITS
from multiwoz_env.engine.options import Options, check_count, check_flag, default_user
from multiwoz_env.engine.policies import Speakers, gating_of, is_private, load_policy, name_of
from multiwoz_env.engine.scores import column, failure_counts, pooled_scores
from multiwoz_env.errors import InputError
from multiwoz_env.evaluation.evaluate import MAX_EVALUATED_DIALOGS, Trial, summary
from multiwoz_env.evaluation.inputs import input_files
from multiwoz_env.evaluation.journal import Journal
from multiwoz_env.evaluation.saved_runs import locked, refuse_to_lose_work
from multiwoz_env.evaluation.text_play import MAX_TRIALS, Attempt, Played, Plays, play_object, play_pipeline
from multiwoz_env.files import PathLike, check_output
from multiwoz_env.plugins import load_optional
from multiwoz_env.text.mining import mined_path
from multiwoz_env.text_game.chat_model import ChatModel
from multiwoz_env.text_game.game import TEXT_DEFAULTS, Pipeline, TextUser, load_nlu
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
_MAY_CHANGE = ("format", "package_version", "goals")  # on resuming; the goals' digest may not
_TO_GO_ON = "Add --resume to go on with it or --restart to replace it (in Python, resume=True or False)"

TextSystem = Pipeline | Speakers | ChatModel


def load_text_system(spec: Any, nlu: PathLike | None, track: str) -> TextSystem:
    """HCEDS, a pipeline, a model, an object with `respond`, or a policy to put inside HCEDS."""
    policy = Pipeline.policy if isinstance(spec, str) and spec == DEFAULT_SYSTEM else spec
    system = spec if isinstance(spec, Pipeline | ChatModel) else load_policy(policy, "system", track)
    if not isinstance(system, TextSystem):
        return Pipeline(load_nlu(nlu or "hcenlu"), system)
    if nlu is not None:
        raise InputError("this system reads text itself, so it takes no nlu")
    return system


def _play(run: Trial, user: TextUser, system: TextSystem, attempts: list[Attempt]) -> Plays:
    if not attempts:
        return
    if isinstance(system, Pipeline):
        yield from play_pipeline(run, user, system, attempts)
    elif isinstance(system, Speakers):
        yield from play_object(run, user, system.first, attempts)
    else:
        yield from load_optional("multiwoz_env.evaluation.model_play:play_model", "llm")(
            run, user, system, attempts
        )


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


def pass_k(successes: np.ndarray) -> dict[str, float]:
    """From verdicts by trial and goal: for each k, the chance that k trials of a goal all succeed."""
    trials, wins = len(successes), successes.sum(axis=0).astype(int).tolist()
    return {
        str(k): sum(math.comb(won, k) for won in wins) / (len(wins) * math.comb(trials, k))
        for k in range(1, trials + 1)
    }


class _Tally:
    """What a report needs of each dialog, so that no transcript is kept."""

    def __init__(self) -> None:
        self.counts: dict[Attempt, np.ndarray] = {}
        self.replies: dict[Attempt, int] = {}
        self.errors: dict[Attempt, str] = {}
        self.usage: Counter[str] = Counter()
        self.tool_calls = {"made": 0, "failed": 0}

    def add(self, played: Played) -> None:
        attempt, transcript, turns = played.attempt, played.transcript, played.transcript["turns"]
        self.counts[attempt], self.replies[attempt] = played.counts, played.replies
        if "error" in transcript:
            self.errors[attempt] = transcript["error"]["kind"]
        self.usage.update(transcript.get("usage", {}))
        for call in (call for part in (*turns, transcript) for call in part.get("tool_calls", ())):
            self.tool_calls["made"] += 1
            self.tool_calls["failed"] += "error" in call["result"]

    def report(self, trials: int, user: Any) -> dict[str, Any]:
        attempts = sorted(self.counts)
        counts, replies = (
            np.array([each[attempt] for attempt in attempts]) for each in (self.counts, self.replies)
        )
        report = summary(counts, user)
        groups = [(report["overall"], np.ones(len(counts), bool))]
        groups += [
            (scores, column(counts, "domains") == int(size)) for size, scores in report["by_domains"].items()
        ]
        for scores, members in groups:
            scores["dstc8"] = dstc8_scores(scores, float(replies[members].mean()))
            # Trials of one goal are not independent, so the intervals are those of the goals' means.
            by_goal = counts[members].reshape(trials, -1, counts.shape[1]).mean(axis=0)
            scores["intervals"] = pooled_scores(by_goal)["intervals"]
        return report | {
            "failures": failure_counts(counts[[attempt not in self.errors for attempt in attempts]]),
            "errors": dict(sorted(Counter(self.errors.values()).items())),
            "trials": trials,
            "pass_k": pass_k(column(counts, "strict_success").reshape(trials, -1)),
            "tool_calls": self.tool_calls,
            "usage": dict(self.usage) or None,
        }


def evaluate_text(
    user: Any = None,
    system: Any = DEFAULT_SYSTEM,
    goals: Any = "benchmark",
    *,
    dialogs: int | None = None,
    trials: int = 1,
    seed: int = 0,
    save: PathLike | None = None,
    resume: bool | None = None,
    nlu: PathLike | None = None,
    user_templates: Any = "written",
    **options: Any,
) -> dict[str, Any]:
    """As `evaluate`, in English. Every score counts what the user understood; `dstc8` holds DSTC8's columns.

    `system` is "hceds"; or an act-level policy, which plays between HCEDS's NLU (or `nlu`) and its NLG; or a
    `Pipeline`; or a `ChatModel`; or an object with `reset()` and `respond(text) -> text`. If that object has
    `connect(tools)`, it is first given the database and booking service, as `Tools`.

    Each goal is played `trials` times. `save` gets each dialog as it ends. With `resume` True the run goes on
    from that file, and with False it replaces the file even if that holds unfinished or paid work.
    """
    options = TEXT_DEFAULTS | options
    track = Options.of(**options).track
    user = default_user(track) if user is None else user
    run = Trial.of(goals, dialogs, seed, **options)
    check_count("trials", trials, min(MAX_TRIALS, MAX_EVALUATED_DIALOGS // run.dialogs))
    if resume is not None:
        check_flag("resume", resume)
    if resume and save is None:
        raise InputError("to resume, give the file that the run was saved to")
    speaker = TextUser.of(user, user_templates, track)
    player = load_text_system(system, nlu, track)
    if save is not None:
        policy = system.policy if isinstance(system, Pipeline) else system
        given = (options.get("database"), user, policy, nlu, *map(mined_path, SPLITS))
        check_output(save, input_files(goals, *given))
    if isinstance(player, Pipeline):
        player = replace(player, policy=load_policy(player.policy, "system", track))
        run = replace(run, options=Options.of(**gating_of(player.policy, track) | options))

    mined, model = speaker.nlg.mined, player if isinstance(player, ChatModel) else None
    setting = {
        "user": name_of(user),
        "system": model.name if model else name_of(system),
        "private": isinstance(player, Pipeline) and is_private(player.policy),
        **run.description(),
        "text_version": TEXT_VERSION,
        "user_templates": name_of(user_templates),
        "mined_templates": mined and {"count": mined.count(), "digest": mined.digest()},
        "nlu": nlu and name_of(nlu),
        "model": model and model.description(),
    }
    attempts = list(starmap(Attempt, product(range(1, trials + 1), range(1, run.dialogs + 1))))
    tally, journal = _Tally(), None
    with ExitStack() as stack:
        if save is not None:
            stack.enter_context(locked(save))
            fixed = {name: value for name, value in setting.items() if name not in _MAY_CHANGE}
            journal = Journal(Path(save), fixed, len(attempts))
            if resume is None:
                refuse_to_lose_work(Path(save), _TO_GO_ON)
            for played in journal.resume(attempts[-1], run.world) if resume else ():
                tally.add(played)
        remaining = [attempt for attempt in attempts if attempt not in tally.counts]
        progress = stack.enter_context(
            tqdm(total=len(attempts), initial=len(tally.counts), unit="dialog", leave=False, disable=None)
        )
        for played in stack.enter_context(closing(_play(run, speaker, player, remaining))):
            if journal:
                journal.add(played)
            tally.add(played)
            progress.set_postfix({"errors": len(tally.errors)}, refresh=False)
            progress.update()
        if journal:
            journal.sort()
    return setting | tally.report(int(trials), speaker.policy)
