"""Replaying corpus dialogs through the core, which gives the pairs that policies are cloned from."""

import os
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields
from functools import partial
from typing import Any

import numpy as np

from multiwoz_env.core.observations import OBSERVATION_LAYOUT
from multiwoz_env.corpus.reader import CorpusDialog
from multiwoz_env.encoding.codes import SYSTEM, USER
from multiwoz_env.encoding.goals import encode_goal
from multiwoz_env.engine.batch import Batch
from multiwoz_env.engine.game import Game
from multiwoz_env.engine.options import MAX_DIALOGS, MAX_TURNS, Options, check_count
from multiwoz_env.engine.policies import Script, load_policy, members
from multiwoz_env.engine.suites import encode_goals
from multiwoz_env.engine.world import World, load_world
from multiwoz_env.errors import InputError
from multiwoz_env.files import PathLike
from multiwoz_env.ontology import ROLES, SYSTEM_AGENTS, find_slot
from multiwoz_env.partners.scripts import SCRIPTS

BATCH = 2048

Turn = tuple[np.ndarray, Sequence[Callable[[], None]]]
"""The rows that play a turn, and for each role a function that makes it speak in them."""


@dataclass(frozen=True)
class Pairs:
    """What each side observed and did, as uint8 arrays with a row per turn."""

    dialog: np.ndarray  # which dialog the turn is from (int64)
    user_observations: np.ndarray
    user_actions: np.ndarray
    system_observations: np.ndarray
    system_actions: np.ndarray
    involved: np.ndarray  # a column per system agent; the general agent always is

    @classmethod
    def joined(cls, parts: Sequence["Pairs"]) -> "Pairs":
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))


def _play_turn(batch: Batch, turn: Turn, first_dialog: int = 0, context: bool = False) -> Pairs:
    """The actions are read back from what each side then observes."""
    rows, utter = turn
    user_observations = batch.observe(USER, rows, context)
    utter[USER]()
    system_observations = batch.observe(SYSTEM, rows, context)
    involved = batch.involved().T[rows] | (np.arange(len(SYSTEM_AGENTS)) == 0)
    utter[SYSTEM]()
    layout = OBSERVATION_LAYOUT["system"]
    arrays = (
        user_observations,
        np.hstack(
            [system_observations[:, layout["user_acts"]], system_observations[:, layout["user_ended"]]]
        ),
        system_observations,
        batch.observe(SYSTEM, rows)[:, layout["system_acts"]],
        involved,
    )
    return Pairs(rows + first_dialog, *(array.astype(np.uint8) for array in arrays))


def _goal_as_pursued(dialog: CorpusDialog) -> dict[str, Any]:
    """The goal in order of first mention, without the constraints that the user's labels never give."""
    acts = [act for turn in dialog.turns if turn.speaker == "user" for act in turn.acts]
    told = {(domain, slot) for domain, intent, slot, _ in acts if intent == "inform"}
    return {
        domain: {
            part: slots
            if part == "reqt"
            else {k: v for k, v in slots.items() if (domain, find_slot(domain, k)) in told}
            for part, slots in dialog.goal[domain].items()
        }
        for domain in dict.fromkeys(act[0] for act in acts)
        if domain in dialog.goal
    }


def _replayable(dialogs: Sequence[CorpusDialog], world: World) -> list[tuple[CorpusDialog, dict[str, Any]]]:
    kept, problems = [], []
    for dialog in dialogs:
        goal = _goal_as_pursued(dialog)
        try:
            encode_goal(goal, world.codec, {}, 0)
            if not 2 <= len(dialog.turns) <= 2 * MAX_TURNS:
                raise InputError(f"it must have from 1 to {MAX_TURNS} whole turns")
            if any(turn.speaker != ROLES[number % 2] for number, turn in enumerate(dialog.turns)):
                raise InputError("user and system do not speak in turn")
            kept.append((dialog, goal))
        except InputError as error:
            problems.append(f"dialog {dialog.id}: {error}")
    if not kept:
        raise InputError(f"no dialog can be replayed; {problems[0] if problems else 'the corpus is empty'}")
    if problems:
        warnings.warn(f"left out {len(problems)} of {len(dialogs)} dialogs; {problems[0]}", stacklevel=4)
    return kept


def _corpus_turns(batch: Batch, dialogs: Sequence[CorpusDialog]) -> Iterator[Turn]:
    lengths = np.array([len(dialog.turns) // 2 for dialog in dialogs])
    for turn in range(lengths.max()):
        rows = np.flatnonzero(lengths > turn)
        spoken = [
            [dialogs[row].turns[2 * turn + role].acts for row in rows.tolist()] for role in (USER, SYSTEM)
        ]
        last = lengths[rows] == turn + 1
        yield rows, [partial(batch.say, rows, turns, last, channel=False) for turns in spoken]


def corpus_batches(
    dialogs: Sequence[CorpusDialog], database: PathLike | None, reward: str = "roles"
) -> Iterator[tuple[Batch, list[str], Iterator[Turn]]]:
    """Started batches, each with its dialogs' ids and its turns to play."""
    if isinstance(dialogs, str | os.PathLike):
        raise InputError(f"expected dialogs, not a path: give read_corpus({os.fspath(dialogs)!r})")
    options, world = Options(reward=reward, max_turns=MAX_TURNS), load_world(database)
    kept = _replayable(dialogs, world)
    for first in range(0, len(kept), BATCH):
        some, goals = zip(*kept[first : first + BATCH], strict=True)
        ids = [dialog.id for dialog in some]
        batch = Batch(len(some), options, corpus=True, world=world)
        batch.seed(0, first)
        batch.start(goals=encode_goals(list(zip(ids, goals, strict=True)), world, playable=False))
        yield batch, ids, _corpus_turns(batch, some)


def replay_corpus(dialogs: Sequence[CorpusDialog], database: PathLike | None = None) -> Pairs:
    parts = []
    for number, (batch, _, turns) in enumerate(corpus_batches(dialogs, database)):
        parts += [_play_turn(batch, turn, number * BATCH) for turn in turns]
    return Pairs.joined(parts)


def scripted_batch(size: int, user: Any = None, **options: Any) -> Batch:
    """A compiled user and the rule system, who say one utterance a step."""
    rules = Options.of(**options)
    scripts = load_policy(user, "user", rules.track), load_policy("rule", "system")
    if not all(isinstance(member, Script) for member in members(scripts[USER])):
        raise InputError(f"only a compiled user can demonstrate: {', '.join(SCRIPTS['user'])}")
    return Game(size, rules, *scripts, autoplay=False).batch


def demonstrations(dialogs: int, seed: int = 0, context: bool = False, **options: Any) -> Pairs:
    """The pairs of a compiled `user`, by default the track's, and the rule system, on fresh goals."""
    check_count("dialogs", dialogs, MAX_DIALOGS)
    batch, parts = scripted_batch(dialogs, **options), []
    batch.seed(seed)
    batch.start()
    while len(rows := batch.rows_due(USER)):
        parts.append(_play_turn(batch, (rows, [partial(batch.step, rows=rows)] * 2), context=context))
    return Pairs.joined(parts)
