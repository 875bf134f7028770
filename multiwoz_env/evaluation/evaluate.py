"""Playing one user against one system on a suite of goals."""

import os
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from multiwoz_env.engine.batch import Batch
from multiwoz_env.engine.game import Game
from multiwoz_env.engine.options import MAX_SEED, Options, check_count, default_user
from multiwoz_env.engine.policies import (
    Mix,
    Script,
    Speakers,
    gating_of,
    is_private,
    load_policy,
    members,
    name_of,
    trait,
)
from multiwoz_env.engine.scores import column, failure_counts, pooled_scores
from multiwoz_env.engine.suites import Suite, load_suite
from multiwoz_env.engine.world import World, load_world
from multiwoz_env.errors import InputError
from multiwoz_env.evaluation.inputs import input_files
from multiwoz_env.evaluation.results import RESULT_FORMAT, TRACK_OPTIONS
from multiwoz_env.evaluation.saved_runs import locked, refuse_to_lose_work
from multiwoz_env.files import PathLike, check_output, record_writer
from multiwoz_env.records.transcripts import transcripts
from multiwoz_env.versions import PACKAGE_VERSION, RULES_VERSION, SUITE_VERSION

GENERATED_DIALOGS = 1000
MAX_EVALUATED_DIALOGS = 10_000_000
_BATCH = 1024
_SCRIPTED_BATCH = 256  # small enough to stay in the processor's cache
_RECORDED_TURNS = 10_000  # bounds the memory of a batch that keeps transcripts


@dataclass(frozen=True)
class Trial:
    """What is to be played. A dialog's goal and random draws depend on the seed and its number alone."""

    options: Options
    world: World
    suite: Suite
    goals_name: str
    dialogs: int
    seed: int

    @classmethod
    def of(cls, goals: Any, dialogs: int | None, seed: int, **given: Any) -> "Trial":
        options = Options.of(**given)
        world = load_world(options.database)
        suite = load_suite(goals, world, options.linked_goals)
        check_count("seed", seed, MAX_SEED, lowest=0)
        if dialogs is not None:
            check_count("dialogs", dialogs, len(suite) or MAX_EVALUATED_DIALOGS)
        name = os.fspath(goals) if isinstance(goals, str | os.PathLike) else "given"
        return cls(options, world, suite, name, int(dialogs or len(suite) or GENERATED_DIALOGS), int(seed))

    def batches(self, batch: Batch) -> Iterator[tuple[np.ndarray, Suite | None]]:
        """Seed `batch` for each part in turn, and give the rows and goals to start it with."""
        for first in range(0, self.dialogs, batch.size):
            rows = batch.all_rows[: self.dialogs - first]
            batch.seed(self.seed, first)
            yield rows, self.suite.part(first, first + len(rows)) if len(self.suite) else None

    def play_one(self, user: Any, system: Any, number: int) -> Batch:
        """The dialog of this number, from 0, as `play` has it."""
        game = Game(1, self.options, user, system, record=True, world=self.world)
        game.batch.seed(self.seed, number)
        game.start(starts=[(None, self.suite.part(number, number + 1) if len(self.suite) else None)])
        return game.batch

    def play(self, user: Any, system: Any, record: bool = False) -> Iterator[tuple[Game, np.ndarray]]:
        """Each finished batch and its rows. The policies come from `load_policy`."""
        kinds = {type(player) for player in (*members(user), system)}
        size = _SCRIPTED_BATCH if kinds == {Script} else _BATCH
        if record:
            size = min(size, _RECORDED_TURNS // self.options.max_turns)
        if Speakers in kinds:
            size = 1  # so that the caller's own object plays every dialog
        game = Game(min(size, self.dialogs), self.options, user, system, record=record, world=self.world)
        for rows, goals in self.batches(game.batch):
            game.start(starts=[(rows, goals)])
            yield game, rows

    def description(self) -> dict[str, Any]:
        """What a result must record to be played again."""
        rules = ("track", "gated", *TRACK_OPTIONS)
        return {
            "format": RESULT_FORMAT,
            "package_version": PACKAGE_VERSION,
            "rules_version": RULES_VERSION,
            "suite_version": SUITE_VERSION,
            "goals": self.goals_name,
            "goals_digest": self.suite.digest if len(self.suite) else None,
            "database": self.world.name,
            "seed": self.seed,
        } | {name: np.asarray(getattr(self.options, name)).item() for name in rules}


def summary(counts: np.ndarray, user: Any = None) -> dict[str, Any]:
    """Pooled scores: overall, by the number of domains in the goal, and for a mix by user."""
    domains, drawn = (column(counts, name).astype(int) for name in ("domains", "user"))
    sizes, places = (np.flatnonzero(np.bincount(each)).tolist() for each in (domains, drawn))
    report = {
        "overall": pooled_scores(counts),
        "by_domains": {str(size): pooled_scores(counts[domains == size]) for size in sizes},
        "failures": failure_counts(counts),
    }
    if isinstance(user, Mix):
        report["by_user"] = {user.names[place]: pooled_scores(counts[drawn == place]) for place in places}
    return report


def evaluate(
    user: Any = None,
    system: Any = "rule",
    goals: Any = "benchmark",
    *,
    dialogs: int | None = None,
    seed: int = 0,
    save: PathLike | None = None,
    **options: Any,
) -> dict[str, Any]:
    """Play each goal once, and report both kinds of score.

    `dialogs` takes the first goals of a suite, or sets how many are "generated". `save` writes the
    transcripts as JSON Lines. `options` are the game's, such as `track`; `gated` defaults to what the system
    asks for. The default `user` is the track's: "agenda", and on "trip" "population".
    """
    for option, attribute in (("context", "context"), ("private_observations", "private")):
        if option in options:
            raise InputError(
                f"{option} is not an option here: give the policy the attribute {attribute} = True"
            )
    track = Options.of(**options).track
    user = default_user(track) if user is None else user
    players = load_policy(user, "user", track), load_policy(system, "system", track)
    if save is not None:
        check_output(save, input_files(goals, options.get("database"), user, system))
    trial = Trial.of(goals, dialogs, seed, **gating_of(players[1], track) | options)
    counts = []
    with ExitStack() as stack:
        write = None
        if save is not None:
            stack.enter_context(locked(save))
            refuse_to_lose_work(Path(save), "Save to another file, or delete this one")
            write = stack.enter_context(record_writer(save))
        for game, rows in trial.play(*players, record=write is not None):
            counts.append(game.batch.counts(rows))
            if write:
                for transcript in transcripts(game.batch, rows):
                    write(transcript)
    names: dict[str, Any] = {"user": name_of(user), "system": name_of(system)}
    names |= {"private": is_private(players[1]), "system_rules_version": trait(players[1], "rules_version")}
    goals_played = {"goals": "the user's own", "goals_digest": None} if game.plays_own_goals else {}
    gating = {"gated": False} if isinstance(players[1], Speakers) else {}  # its acts enter past the gate
    return names | trial.description() | goals_played | gating | summary(np.concatenate(counts), players[0])
