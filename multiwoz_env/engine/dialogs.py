"""A batch of dialogs: the arrays that hold them, and checked calls into the kernels."""

import copy
import hashlib
import os
import secrets
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import numpy as np

from multiwoz_env.core.dialog import WORKSPACE
from multiwoz_env.core.observations import OBSERVATION_SIZES
from multiwoz_env.core.scores import COUNTS
from multiwoz_env.core.state import DIALOG, EXCHANGE
from multiwoz_env.encoding.codes import MAX_ACTS, SYSTEM, SYSTEM_WORDS, USER
from multiwoz_env.engine import kernels
from multiwoz_env.engine.kernels import GIVEN_GOALS, KEEP_SIGNALS, SIGNAL_COUNT, START, USER_DUE
from multiwoz_env.engine.options import MAX_DIALOGS, MAX_SEED, Options, check_count
from multiwoz_env.engine.suites import Suite, load_suite
from multiwoz_env.engine.world import World, load_world
from multiwoz_env.errors import InputError
from multiwoz_env.ontology import ROLES

UNOBSERVED = np.zeros((0, 0), np.float32)
"""Stands in for the observations of a side that nobody reads."""

MAX_THREADS = 256
MAX_LOG_BYTES = 4 << 30
_MIN_ROWS_PER_THREAD = 256
PACKED_DTYPES = frozenset(map(np.dtype, ("?", "i1", "u1", "i4", "i8", "f4", "f8")))


@cache
def _pool(process: int, threads: int) -> ThreadPoolExecutor:
    """One per process, since a forked child does not inherit its parent's threads."""
    return ThreadPoolExecutor(threads)


def _key(seed: int) -> int:
    check_count("seed", seed, MAX_SEED, lowest=0)
    return int.from_bytes(
        hashlib.blake2b(str(int(seed)).encode(), digest_size=8).digest(), "little", signed=True
    )


def numeric_array(values: Any, shape: tuple[int, ...], owner: str) -> np.ndarray:
    """`values` as an array of `shape` that the kernels can read."""
    try:
        array = np.asarray(values)
    except (ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"the action of {owner} is not an array: {error}") from None
    if array.dtype.kind not in "biuf":
        raise InputError(f"the action of {owner} must be an array of numbers, not {str(values)[:60]}")
    if array.shape != shape:
        raise InputError(f"the action of {owner} must have shape {shape}, not {array.shape}")
    array = np.ascontiguousarray(array, None if array.dtype in PACKED_DTYPES else np.float64)
    return array if array.flags.aligned else array.copy()


class Dialogs:
    """`size` dialogs under one set of options. Every env, evaluation and replay is a shell around this.

    `rows` always means an int64 array of positions in the batch, and None means all of them.
    """

    def __init__(
        self,
        size: int,
        options: Options,
        *,
        record: bool = False,
        threads: int = 1,
        world: World | None = None,
    ) -> None:
        check_count("the number of dialogs", size, MAX_DIALOGS)
        check_count("threads", threads, MAX_THREADS)
        if record and size * 2 * options.max_turns * EXCHANGE.itemsize > MAX_LOG_BYTES:
            raise InputError(
                f"recording {size} dialogs of {options.max_turns} turns is over the limit of 4 GiB"
            )
        self.size, self.options, self.recording = int(size), options, record
        self.world = world or load_world(options.database)
        self.suite = load_suite(options.goals, self.world)
        self.records = np.zeros(size, DIALOG)
        self.actions = np.zeros((size, len(ROLES), SYSTEM_WORDS), np.int64)
        self.signals = np.zeros((size, SIGNAL_COUNT), np.float32)
        self.all_rows = np.arange(size, dtype=np.int64)
        self.given_suites = np.empty(size, object)
        self.log = np.zeros((size, 2 * options.max_turns) if record else (1, 1), EXCHANGE)
        self._workspaces = [
            np.zeros(1, WORKSPACE) for _ in range(max(1, min(threads, size // _MIN_ROWS_PER_THREAD)))
        ]
        # A kernel's first arguments, for each thread.
        self._lanes = [
            (self.records, workspace, self.actions, self.log if record else self.log.copy(), self.signals)
            for workspace in self._workspaces
        ]
        self._seeded = self._copied = False
        self._seedings = 0
        self.set_rules(
            team_reward=options.reward == "team",
            paper_judge=options.judge == "paper",
            gated=options.gated,
            max_turns=options.max_turns,
            mishear=options.mishear,
            max_heard_acts=options.max_heard_acts or MAX_ACTS,
        )

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = state | {"_copied": True}
        # Arrays that were sent out of band arrive read-only.
        self.__dict__ = state if state["records"].flags.writeable else copy.deepcopy(state)

    def set_rules(self, **rules: Any) -> None:
        for workspace in self._workspaces:
            for name, value in rules.items():
                workspace["rules"][name] = value

    def seed(self, seed: Any, first_row: int = 0) -> None:
        """Fix the dialogs to come. With a seed per row, each plays as a single env with that seed would."""
        if seed is None and self._seedings and not (self._copied and self._is_worker()):
            self._copied = False
            return
        if isinstance(seed, list | tuple) or np.ndim(seed) == 1:
            if len(seed) != self.size:
                raise InputError(f"expected one seed or {self.size}, not {len(seed)}")
            self.records["key"], self.records["row"] = list(map(_key, seed)), 0
        else:
            self.records["key"] = _key(secrets.randbits(64) if seed is None else seed)
            self.records["row"] = self.all_rows + first_row
        self.records["episode"] = 0
        self._seeded, self._copied = seed is not None, False
        self._seedings += 1

    def _is_worker(self) -> bool:
        """Whether a copy is one of many, as SuperSuit makes them, which must not all play the same dialogs.

        Otherwise it carries on a seeded run, and must play just what the original would.
        """
        return not self._seeded or bool(
            (self.records["episode"] == 1).all() and self.records["utterances"].max() <= 1
        )

    def dialog_id(self, row: int) -> tuple[int, int]:
        """Differs for each dialog that a row plays."""
        return self._seedings, int(self.records["episode"][row])

    def rows_due(self, role: int) -> np.ndarray:
        return np.flatnonzero(self.signals[:, USER_DUE + role])

    def checked_rows(self, rows: np.ndarray | None) -> np.ndarray:
        if rows is None:
            return self.all_rows
        rows = np.ascontiguousarray(rows, np.int64)
        if rows.ndim != 1 or (
            len(rows) and not (0 <= rows[0] <= rows[-1] < self.size and (rows[1:] > rows[:-1]).all())
        ):
            raise InputError(f"rows must be rising positions from 0 to {self.size - 1}")
        return rows

    def set_actions(
        self, role: int, values: np.ndarray, rows: np.ndarray, first: int = 0, real: bool = False
    ) -> bool:
        """Hold a role's actions, from its action `first` on, for the next move. False if they are not bits.

        `values` comes from `numeric_array`, with one line for each of `rows`.
        """
        return kernels.packer(values.dtype).run(values, rows, self.actions, role, first, real)

    def play(
        self,
        command: int,
        user_observations: np.ndarray = UNOBSERVED,
        system_observations: np.ndarray = UNOBSERVED,
        rows: np.ndarray | None = None,
        goals: Suite | None = None,
    ) -> None:
        """Run `kernels.play`. The observations, from `new_observations`, are written in place."""
        rows = self.all_rows if rows is None else rows
        if goals is not None:
            assert command & START and len(goals) == len(rows)
            self.given_suites[rows] = goals
            command |= GIVEN_GOALS
        records = (self.suite if goals is None else goals).records
        run, index = kernels.play.run, self.world.index
        lanes = self._lanes
        if len(lanes) == 1 or len(rows) < 2 * _MIN_ROWS_PER_THREAD or goals is not None:
            run(*lanes[0], index, rows, records, user_observations, system_observations, command)
            return
        shared = (records, user_observations, system_observations, command)
        shares = np.array_split(rows, len(lanes))
        own, *others = [(*lane, index, share, *shared) for lane, share in zip(lanes, shares, strict=True)]
        jobs = [_pool(os.getpid(), len(others)).submit(run, *arguments) for arguments in others]
        run(*own)
        for job in jobs:
            job.result()

    def relay(
        self, stages: int, rows: np.ndarray, acts: np.ndarray, offsets: np.ndarray, ended: np.ndarray
    ) -> None:
        kernels.relay.run(*self._lanes[0], self.world.index, rows, acts, offsets, ended, stages)

    def new_observations(self, role: int) -> np.ndarray:
        return np.empty((self.size, OBSERVATION_SIZES[role]), np.float32)

    def observe(self, role: int, rows: np.ndarray | None = None) -> np.ndarray:
        """A fresh array of what a side observes now, with a line for each of `rows`."""
        rows = self.checked_rows(rows)
        observations = self.new_observations(role)
        self.play(
            KEEP_SIGNALS,
            observations if role == USER else UNOBSERVED,
            observations if role == SYSTEM else UNOBSERVED,
            rows,
        )
        return observations if len(rows) == self.size else observations[rows]

    def counts(self, rows: np.ndarray | None = None) -> np.ndarray:
        """The `core.scores.COUNTS` of each dialog as it stands."""
        rows = self.checked_rows(rows)
        counts = np.empty((len(rows), len(COUNTS)))
        kernels.score.run(self.records, self._workspaces[0], self.world.index, rows, counts)
        return counts
