"""Whole episodes for offline RL, from the human corpus or from any policy's play."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from multiwoz_env.core.observations import OBSERVATION_LAYOUT
from multiwoz_env.corpus.reader import CorpusDialog
from multiwoz_env.encoding.codes import SYSTEM, USER
from multiwoz_env.engine.arrays import REWARDS
from multiwoz_env.engine.batch import Batch
from multiwoz_env.engine.game import Game
from multiwoz_env.engine.options import (
    MAX_DIALOGS,
    MAX_SEED,
    Options,
    check_choice,
    check_count,
    check_flag,
    default_user,
)
from multiwoz_env.engine.policies import Speakers, gating_of, load_policy, members, name_of
from multiwoz_env.errors import InputError
from multiwoz_env.files import PathLike
from multiwoz_env.ontology import ROLES, USER_AGENT
from multiwoz_env.records.replay import BATCH, Turn, corpus_batches

_DEFAULT_REWARDS = {"user": "roles", "system": "team"}  # those of the Gymnasium envs
_PAID = (REWARDS.index(USER_AGENT), REWARDS.index("system"))
_TURNS_PER_BATCH = 40 * 1024  # bounds the log that policies who speak in acts need


class Episode(NamedTuple):
    id: str
    observations: np.ndarray  # one more than there are steps
    actions: np.ndarray
    rewards: np.ndarray
    terminals: np.ndarray
    strict_success: bool


@dataclass(frozen=True, eq=False)
class Episodes(Sequence[Episode]):
    """One side's steps in order, dialog after dialog. An index gives one `Episode`. Bits are uint8."""

    # A row per step.
    dialog: np.ndarray  # its episode's index
    observations: np.ndarray
    actions: np.ndarray
    rewards: np.ndarray
    terminals: np.ndarray
    # A row per dialog.
    ids: np.ndarray  # the corpus's, or the dialog's number
    final_observations: np.ndarray
    strict_success: np.ndarray
    # Who played, and `gymnasium.make(env_id, **env_options)` is the env that they played in.
    source: str
    env_id: str
    env_options: dict[str, Any]

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, index: Any) -> Any:
        index = range(len(self))[index]
        if isinstance(index, range):
            return [self[each] for each in index]
        steps = slice(*self.dialog.searchsorted([index, index + 1]))
        observations = np.vstack([self.observations[steps], self.final_observations[index]])
        actions, rewards, terminals = self.actions[steps], self.rewards[steps], self.terminals[steps]
        success = bool(self.strict_success[index])
        return Episode(str(self.ids[index]), observations, actions, rewards, terminals, success)

    def next_observations(self) -> np.ndarray:
        """What followed each step."""
        following = np.roll(self.observations, -1, axis=0)
        following[self.terminals] = self.final_observations
        return following


def _bits_said(batch: Batch, role: int, rows: np.ndarray) -> np.ndarray:
    """The acts that a side has just said, as far as they have bits."""
    bits = batch.observe(role, rows)[:, OBSERVATION_LAYOUT[ROLES[role]][f"{ROLES[role]}_acts"]]
    if role == SYSTEM:
        return bits
    return np.hstack([bits, batch.observe(SYSTEM, rows)[:, OBSERVATION_LAYOUT["system"]["user_ended"]]])


def _record(
    batch: Batch, ids: Sequence[str], turns: Iterable[Turn], role: int, context: bool, in_acts: np.ndarray
) -> dict[str, np.ndarray]:
    """Play the first `len(ids)` rows to their ends. `in_acts` marks those in which `role` chooses no bits."""
    steps = []
    for rows, utter in turns:
        if role == SYSTEM:
            utter[USER]()
        # Rewards add up over a dialog here, since nothing clears them.
        observations, paid = batch.observe(role, rows, context).astype(np.uint8), batch.rewards(_PAID[role])
        utter[role]()
        actions = batch.held(role, rows)
        if (spoken := in_acts[rows]).any():
            actions[spoken] = _bits_said(batch, role, rows[spoken])
        if role == USER:
            utter[SYSTEM]()
        steps.append((rows, observations, actions, paid[rows]))

    order = np.concatenate([rows for rows, *_ in steps]).argsort(kind="stable")
    dialog, observations, actions, paid = (np.concatenate(parts)[order] for parts in zip(*steps, strict=True))
    rows, terminals = batch.all_rows[: len(ids)], np.append(dialog[1:] != dialog[:-1], True)
    paid_after = np.where(terminals, batch.rewards(_PAID[role])[dialog], np.roll(paid, -1))
    return {
        "observations": observations,
        "actions": actions,
        "rewards": paid_after - paid,
        "terminals": terminals,
        "ids": np.array(ids),
        "final_observations": batch.observe(role, rows, context).astype(np.uint8),
        "strict_success": batch.status().strict_success[rows],
    }


def _joined(parts: list[dict[str, np.ndarray]], role: str, source: str, options: dict[str, Any]) -> Episodes:
    arrays = {name: np.concatenate([part.pop(name) for part in parts]) for name in list(parts[0])}
    dialog = arrays["terminals"].cumsum() - arrays["terminals"]
    return Episodes(
        dialog, **arrays, source=source, env_id=f"MultiWOZ/{role.title()}-v0", env_options=options
    )


def corpus_episodes(
    dialogs: Sequence[CorpusDialog],
    role: str = "system",
    *,
    reward: str | None = None,
    context: bool = False,
    database: PathLike | None = None,
) -> Episodes:
    """The human dialogs as `replay_corpus` plays them, with the rewards that today's rules pay."""
    check_choice("role", role, ROLES)
    check_flag("context", context)
    reward = _DEFAULT_REWARDS[role] if reward is None else reward
    parts = []
    for batch, ids, turns in corpus_batches(dialogs, database, reward):
        parts.append(_record(batch, ids, turns, ROLES.index(role), context, np.ones(len(ids), bool)))
    return _joined(parts, role, "corpus", {"reward": reward, "context": context, "database": database})


def _turns(game: Game) -> Iterator[Turn]:
    while len(rows := game.batch.rows_due(USER)):
        yield rows, [partial(game.utter, role) for role in (USER, SYSTEM)]


def collect_episodes(
    dialogs: int,
    role: str = "system",
    *,
    user: Any = None,
    system: Any = "rule",
    seed: int = 0,
    context: bool | None = None,
    **options: Any,
) -> Episodes:
    """Play `user` against `system`, and keep `role`'s side.

    The policies and `options` are as in `evaluate`, and the defaults those of `role`'s Gymnasium env.
    Episode `i` is the first that row `i` of that vector env plays after `reset(seed=seed)`.
    """
    check_count("dialogs", dialogs, MAX_DIALOGS)
    check_count("seed", seed, MAX_SEED, lowest=0)
    check_choice("role", role, ROLES)
    track, own = Options.of(**options).track, ROLES.index(role)
    specs = default_user(track) if user is None else user, system
    context = track == "trip" if context is None else context
    check_flag("context", context)
    policies = [load_policy(spec, name, track) for spec, name in zip(specs, ROLES, strict=True)]
    options = {"reward": _DEFAULT_REWARDS[role]} | gating_of(policies[SYSTEM], track) | options
    rules = Options.of(**options)
    game = Game(min(dialogs, BATCH, _TURNS_PER_BATCH // rules.max_turns), rules, *policies, autoplay=False)
    batch, parts = game.batch, []
    speakers = np.array([isinstance(member, Speakers) for member in members(policies[own])])
    for first in range(0, dialogs, batch.size):
        rows = batch.all_rows[: dialogs - first]
        batch.seed(seed, first)
        batch.start(rows=rows)
        in_acts = speakers[batch.users_drawn(rows) if own == USER else np.zeros_like(rows)]
        ids = list(map(str, range(first, first + len(rows))))
        parts.append(_record(batch, ids, _turns(game), own, context, in_acts))
        if own == USER and game.plays_own_goals:
            raise InputError("a user that brings its own goals has no episodes: record the system's side")
    source = f"{name_of(specs[USER])} against {name_of(system)}, seed {seed}"
    return _joined(parts, role, source, options | {"context": context, ROLES[1 - own]: specs[1 - own]})
