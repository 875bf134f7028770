"""The loops that `bench` times: each interface, and its yardsticks, on actions that are drawn beforehand."""

import random
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np

from multiwoz_env import score_transcripts
from multiwoz_env.encoding.codes import SYSTEM, USER
from multiwoz_env.engine.arrays import ACTION_SIZES
from multiwoz_env.envs.aec import env as aec_env
from multiwoz_env.envs.batched import batched_env
from multiwoz_env.envs.interface import ACTION_SLICES
from multiwoz_env.envs.parallel import parallel_env, system_parallel_env
from multiwoz_env.envs.text import text_env
from multiwoz_env.evaluation.evaluate import evaluate
from multiwoz_env.files import read_records
from multiwoz_env.ontology import AGENTS, ROLES, USER_AGENT
from multiwoz_env.plugins import load_optional
from multiwoz_env.records.replay import scripted_batch
from multiwoz_env.text.nlg import Nlg

ACTION_KINDS = ("random", "rule-like")
CARTPOLE, ENVPOOL = "gymnasium CartPole-v1", "EnvPool CartPole-v1"
_TEXT_DIALOGS = 15
_RANDOM_ACTS = 3.5  # a turn, as many as the rule system says

Loop = Callable[[], int]
"""Plays from a reset, and returns how many steps or turns that was."""


@dataclass(frozen=True)
class Workload:
    name: str
    size: int
    unit: str
    build: Callable[[str], Loop]  # from a kind of actions
    kinds: Sequence[str] = ACTION_KINDS


def _length(size: int) -> int:
    return max(24, min(1000, 65536 // size))


@lru_cache(maxsize=2)
def scripted_actions(size: int, turns: int, idle_after_end: bool = False, **options: Any) -> list[np.ndarray]:
    """What the agenda user and the rule system do from seed 0: for each role, bits by turn and dialog.

    With `idle_after_end` a dialog's restart takes a turn, as under next-step autoreset.
    """
    batch = scripted_batch(size, **options)
    batch.seed(0)
    batch.start()
    tape = [np.zeros((turns, size, count), np.int8) for count in ACTION_SIZES]
    for turn in range(turns):
        rows, idle = batch.rows_due(USER), np.flatnonzero(batch.status().terminated)
        for role in (USER, SYSTEM):
            batch.step(rows=rows)
            tape[role][turn, rows] = batch.held(role, rows)
        batch.start(rows=idle if idle_after_end else np.flatnonzero(batch.status().terminated))
    return tape


def _actions(kind: str, size: int, idle_after_end: bool = False, **options: Any) -> list[np.ndarray]:
    if kind == "rule-like":
        return scripted_actions(size, _length(size), idle_after_end, **options)
    return _random_actions(size)


@lru_cache(maxsize=1)
def _random_actions(size: int) -> list[np.ndarray]:
    rng = np.random.default_rng(0)
    return [
        (rng.integers(0, 256, (_length(size), size, count), np.uint8) < 256 * _RANDOM_ACTS / count).view(
            np.int8
        )
        for count in ACTION_SIZES
    ]


def by_agent(system_bits: np.ndarray) -> dict[str, np.ndarray]:
    return {agent: system_bits[..., columns].copy() for agent, columns in ACTION_SLICES.items()}


def _nine_player_steps(user: np.ndarray, system: np.ndarray) -> list[dict[str, np.ndarray]]:
    return [step for u, s in zip(user, system, strict=True) for step in ({USER_AGENT: u}, by_agent(s))]


def _gymnasium_loop(env: Any, actions: Sequence[Any]) -> Loop:
    def loop() -> int:
        env.reset(seed=0)
        for action in actions:
            _, _, terminated, truncated, _ = env.step(action)
            if terminated or truncated:
                env.reset()
        return len(actions)

    return loop


def _parallel_loop(env: Any, steps: Sequence[Any]) -> Loop:
    def loop() -> int:
        env.reset(seed=0)
        for actions in steps:
            env.step(actions)
            if not env.agents:
                env.reset()
        return len(steps)

    return loop


def _batch_loop(
    reset: Callable[[], Any], step: Callable[[Any], Any], steps: Sequence[Any], count: int
) -> Loop:
    def loop() -> int:
        reset()
        for actions in steps:
            step(actions)
        return count

    return loop


def _nine_players(kind: str) -> Loop:
    return _parallel_loop(parallel_env(), _nine_player_steps(*(bits[:, 0] for bits in _actions(kind, 1))))


def _eight_players(kind: str) -> Loop:
    return _parallel_loop(system_parallel_env(), list(map(by_agent, _actions(kind, 1)[SYSTEM][:, 0])))


def _one_at_a_time(kind: str) -> Loop:
    env, steps = aec_env(), _nine_player_steps(*(bits[:, 0] for bits in _actions(kind, 1)))

    def loop() -> int:
        env.reset(seed=0)
        for actions in steps:
            for action in actions.values():
                env.last()
                env.step(action)
            if env.terminations[USER_AGENT]:
                env.reset()
        return len(steps) // 2 * len(AGENTS)

    return loop


def _single(role: int, kind: str) -> Loop:
    return _gymnasium_loop(
        gymnasium.make(f"MultiWOZ/{ROLES[role].title()}-v0"), list(_actions(kind, 1)[role][:, 0])
    )


def _vector(role: int, size: int, kind: str, copy: bool = True, threads: int = 1, **game: Any) -> Loop:
    env = gymnasium.make_vec(f"MultiWOZ/{ROLES[role].title()}-v0", size, copy=copy, threads=threads, **game)
    steps = list(_actions(kind, size, idle_after_end=True, **game)[role])
    env.reset(seed=0)
    # A step that only restarts a dialog is timed, but is no turn.
    restarts = sum(int(env.step(actions)[2].sum()) for actions in steps[:-1])
    return _batch_loop(partial(env.reset, seed=0), env.step, steps, size * len(steps) - restarts)


def _batched(size: int, kind: str, **options: Any) -> Loop:
    env, steps = batched_env(size, **options), _nine_player_steps(*_actions(kind, size))
    return _batch_loop(partial(env.reset, seed=0), env.step, steps, size * len(steps))


def _team(size: int, kind: str) -> Loop:
    env = batched_env(size, copy=False, track="trip", user="population")
    steps = list(map(by_agent, _actions(kind, size, track="trip")[SYSTEM]))
    return _batch_loop(partial(env.reset, seed=0), env.step, steps, size * len(steps))


def _sb3(size: int, kind: str) -> Loop:
    from multiwoz_env.sb3 import make_vec_env

    env, steps = make_vec_env(size), list(_actions(kind, size)[SYSTEM])
    return _batch_loop(lambda: (env.seed(0), env.reset()), env.step, steps, size * len(steps))


def _evaluation(goals: str, dialogs: int, _: str) -> Loop:
    return lambda: round(evaluate(goals=goals, dialogs=dialogs)["overall"]["turns"] * dialogs)


def _transcripts(dialogs: int) -> list[Any]:
    with tempfile.TemporaryDirectory() as folder:
        evaluate(dialogs=dialogs, save=(path := Path(folder, "dialogs.jsonl")))
        return [record for _, record in read_records(path)]


def _scoring(dialogs: int, _: str) -> Loop:
    transcripts = _transcripts(dialogs)
    return lambda: round(sum(scores["turns"] for scores in score_transcripts(transcripts)))


def _text(_: str) -> Loop:
    """The replies are what the rule system said in other dialogs, in its templates."""
    nlg, rng = Nlg(), random.Random(0)
    turns = [turn for transcript in _transcripts(_TEXT_DIALOGS) for turn in transcript["turns"][1::2]]
    return _gymnasium_loop(text_env(), [nlg.say("system", turn["acts"], rng) for turn in turns])


def _training(track: str, _: str) -> Loop:
    return load_optional("multiwoz_baselines.workloads:training", "baselines")(track)


def _cartpole(_: str) -> Loop:
    return _gymnasium_loop(
        gymnasium.make("CartPole-v1"), np.random.default_rng(0).integers(0, 2, 2000).tolist()
    )


def _envpool(size: int, _: str) -> Loop:
    import envpool

    env = envpool.make("CartPole-v1", env_type="gymnasium", num_envs=size, num_threads=1)
    steps = list(np.random.default_rng(0).integers(0, 2, (_length(size), size), np.int32))
    return _batch_loop(env.reset, env.step, steps, size * len(steps))


def _simple_spread(_: str) -> Loop:
    from mpe2.simple_spread import simple_spread

    env = simple_spread.parallel_env()
    moves = np.random.default_rng(0).integers(0, 5, (100, len(env.possible_agents))).tolist()
    return _parallel_loop(env, [dict(zip(env.possible_agents, step, strict=True)) for step in moves])


def workloads(sizes: Sequence[int]) -> Iterator[Workload]:
    """Each size's yardsticks come first."""
    random_only, scripted_only = ACTION_KINDS[:1], ACTION_KINDS[1:]
    yield Workload(CARTPOLE, 1, "steps", _cartpole, random_only)
    if find_spec("mpe2"):
        yield Workload("mpe2 simple_spread", 1, "steps", _simple_spread, random_only)
    yield Workload("parallel_env", 1, "steps", _nine_players)
    yield Workload("env (AEC)", 1, "steps", _one_at_a_time)
    yield Workload("system_parallel_env", 1, "turns", _eight_players)
    yield Workload("make System-v0", 1, "turns", partial(_single, SYSTEM))
    yield Workload("make User-v0", 1, "turns", partial(_single, USER))
    yield Workload("text_env", 1, "turns", _text, scripted_only)
    for size in sizes:
        if find_spec("envpool"):
            yield Workload(ENVPOOL, size, "steps", partial(_envpool, size), random_only)
        system = partial(_vector, SYSTEM, size)
        yield Workload("make_vec System-v0, copy=False", size, "turns", partial(system, copy=False))
        yield Workload("make_vec System-v0", size, "turns", system)
        yield Workload("make_vec User-v0", size, "turns", partial(_vector, USER, size))
        yield Workload("batched_env, copy=False", size, "steps", partial(_batched, size, copy=False))
        yield Workload("batched_env", size, "steps", partial(_batched, size))
        if find_spec("stable_baselines3"):
            yield Workload("sb3.make_vec_env", size, "turns", partial(_sb3, size))
        yield Workload(
            "evaluate, generated goals", size, "turns", partial(_evaluation, "generated", size), scripted_only
        )
        if size == 1024:
            yield Workload(
                "evaluate, benchmark", size, "turns", partial(_evaluation, "benchmark", 1000), scripted_only
            )
            for option, name in (("user", "population"), ("track", "noisy"), ("track", "hard")):
                variant = partial(system, copy=False, **{option: name})
                yield Workload(f"make_vec System-v0, copy=False, {name}", size, "turns", variant)
            yield Workload("batched_env, copy=False, the eight on trip", size, "turns", partial(_team, size))
            yield Workload("score_transcripts", size, "turns", partial(_scoring, 1000), scripted_only)
            for track in ("hard", "trip") if find_spec("torch") else ():
                yield Workload(
                    f"train mappo, {track}", size, "turns", partial(_training, track), scripted_only
                )
        if size >= 1024:
            yield Workload(
                "make_vec System-v0, copy=False, 2 threads",
                size,
                "turns",
                partial(system, copy=False, threads=2),
            )
