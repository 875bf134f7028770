"""A batch of dialogs: the arrays that hold them, and the verbs that play them."""

import copy
import hashlib
import os
import secrets
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from multiwoz_env.core.dialog import WORKSPACE
from multiwoz_env.core.observations import VISIBLE, observation_size
from multiwoz_env.core.scores import COUNTS
from multiwoz_env.core.state import DIALOG, EXCHANGE, MAX_USERS, NO_ROW, PAYMENT_COUNT
from multiwoz_env.encoding import codes
from multiwoz_env.encoding.codec import checked_acts
from multiwoz_env.encoding.codes import MAX_ACTS, SYSTEM_WORDS, USER
from multiwoz_env.engine import kernels
from multiwoz_env.engine.arrays import ACTION_SIZES, INVOLVED, UNOBSERVED, Status
from multiwoz_env.engine.dialog_view import DialogView, Words
from multiwoz_env.engine.kernels import (
    GIVEN_GOALS,
    HEAR,
    KEEP_REWARDS,
    MOVE,
    REPLACE_HEARD,
    RESULT_COUNT,
    SAME_EPISODE,
    SAY_ACTS,
    SAY_GOODBYE,
    SPEAK_ACTIONS,
    START,
    START_ENDED,
    TRANSMIT,
    USER_DUE,
)
from multiwoz_env.engine.options import MAX_DIALOGS, MAX_SEED, Options, check_count
from multiwoz_env.engine.suites import Suite, load_suite
from multiwoz_env.engine.world import World, load_world
from multiwoz_env.errors import InputError, ResetNeeded
from multiwoz_env.ontology import DOMAINS, ROLES, Act

MAX_THREADS = 256
MAX_LOG_BYTES = 4 << 30
_MIN_ROWS_PER_THREAD = 256

Rows = np.ndarray | None
"""Rising positions in the batch, as int64. None means all of them."""


class Spoken(NamedTuple):
    """A dialog in checked acts."""

    said: list[list[Act]]  # by user and system in turn
    heard: dict[int, list[Act]]  # by utterance, where it is not what was said
    goodbye: bool  # whether the user's last turn closed the dialog


@cache
def _pool(process: int, threads: int) -> ThreadPoolExecutor:
    """One per process, since a forked child does not inherit its parent's threads."""
    return ThreadPoolExecutor(threads)


def _key(seed: int | None) -> int:
    seed = secrets.randbits(64) if seed is None else seed
    check_count("seed", seed, MAX_SEED, lowest=0)
    digest = hashlib.blake2b(str(int(seed)).encode(), digest_size=8).digest()
    return int.from_bytes(digest, "little", signed=True)


class Batch:
    """`size` dialogs under one set of options. Every env, evaluation and replay holds one.

    `users` are pairs of a script and a weight, of which each dialog draws one, and `system` is a script; 0 is
    none. With `autoplay` scripts speak whenever they are due; without, only in a `step` or `speak`. Unless
    `words_book`, only `book` writes the ledger. The labels of a `corpus` are noisy, and taken lightly.
    """

    def __init__(
        self,
        size: int,
        options: Options,
        *,
        users: Sequence[tuple[int, float]] = ((0, 1),),
        system: int = 0,
        autoplay: bool = True,
        words_book: bool = True,
        corpus: bool = False,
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
        self.suite = load_suite(options.goals, self.world, options.linked_goals)
        self.all_rows = np.arange(size, dtype=np.int64)
        self._records = np.zeros(size, DIALOG)
        self._actions = np.zeros((size, len(ROLES), SYSTEM_WORDS), np.int64)
        self._results = np.zeros((size, RESULT_COUNT), np.float32)
        self._given_suites = np.empty(size, object)
        self._log = np.zeros((size, 2 * options.max_turns) if record else (1, 1), EXCHANGE)
        self._words: dict[int, Words] = {}
        # A kernel's first arguments, for each thread.
        self._threads = [
            (self._records, np.zeros(1, WORKSPACE), self._actions, log, self._results)
            for _ in range(max(1, min(threads, size // _MIN_ROWS_PER_THREAD)))
            for log in [self._log if record else self._log.copy()]
        ]
        self._keyed = self._seeded = self._copied = False
        scripts, weights = np.zeros((2, MAX_USERS))
        scripts[: len(users)], weights[: len(users)] = zip(*users, strict=True)
        weights = (weights / weights.max()).cumsum()
        self._set_rules(
            team_reward=options.reward == "team",
            paper_judge=options.judge == "paper",
            gated=options.gated,
            max_turns=options.max_turns,
            mishear=options.mishear,
            max_heard_acts=options.max_heard_acts or MAX_ACTS,
            references=options.references,
            linked_goals=options.linked_goals,
            system_script=system,
            user_scripts=scripts,
            user_weights=weights / weights[-1],
            autoplay=autoplay,
            words_book=words_book,
            corpus=corpus,
        )

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = state | {"_copied": True}
        # Arrays that were sent out of band arrive read-only.
        self.__dict__ = state if state["_records"].flags.writeable else copy.deepcopy(state)

    def _set_rules(self, **rules: Any) -> None:
        for _, workspace, *_ in self._threads:
            own = workspace["rules"]
            for name, value in rules.items():
                own[name] = value

    def truncate_after(self, utterances: int | None) -> None:
        self._set_rules(max_utterances=utterances or 0)

    def seed(self, seed: Any, first_row: int = 0, rows: Rows = None) -> None:
        """Fix the dialogs to come. With a seed per row, each plays as a single env with that seed would.

        A seed of None keeps the sequence going, or draws one where there is none yet.
        """
        goes_on = self._keyed and not (self._copied and self._is_worker())
        if seed is not None or not goes_on:
            rows, records = self._checked(rows), self._records
            if isinstance(seed, list | tuple) or np.ndim(seed) == 1:
                if len(seed) != self.size:
                    raise InputError(f"expected one seed or {self.size}, not {len(seed)}")
                rows = rows[[seed[row] is not None or not goes_on for row in rows.tolist()]]
                records["key"][rows], records["row"][rows] = [_key(seed[row]) for row in rows.tolist()], 0
            else:
                records["key"][rows], records["row"][rows] = _key(seed), rows + first_row
            records["episode"][rows] = 0
            self._keyed, self._seeded = True, seed is not None
        self._copied = False

    def _is_worker(self) -> bool:
        """Whether a copy is one of many, as SuperSuit makes them, which must not all play the same dialogs.

        Otherwise it carries on a seeded run, and must play just what the original would.
        """
        return not self._seeded or bool(
            (self._records["episode"] == 1).all() and self._records["utterances"].max() <= 1
        )

    @contextmanager
    def undone_on_error(self) -> Iterator[None]:
        arrays = (self._records, self._results, self._given_suites, self._log[:, :1])  # a start rewrites that
        saved, attributes = [array.copy() for array in arrays], vars(self) | {"_words": dict(self._words)}
        try:
            yield
        except BaseException:
            vars(self).update(attributes)
            for array, before in zip(arrays, saved, strict=True):
                array[...] = before
            raise

    def _checked(self, rows: Rows) -> np.ndarray:
        if rows is None:
            return self.all_rows
        rows = np.ascontiguousarray(rows, np.int64)
        if rows.ndim != 1 or (
            len(rows) and not (0 <= rows[0] <= rows[-1] < self.size and (rows[1:] > rows[:-1]).all())
        ):
            raise InputError(f"rows must be rising positions from 0 to {self.size - 1}")
        return rows

    def _play(
        self, command: int, rows: np.ndarray, user: np.ndarray, system: np.ndarray, goals: Suite | None = None
    ) -> None:
        run, threads, index = kernels.play.unchecked, self._threads, self.world.index
        records = (self.suite if goals is None else goals).records
        if len(threads) == 1 or len(rows) < 2 * _MIN_ROWS_PER_THREAD or goals is not None:
            run(*threads[0], index, rows, records, user, system, command)
            return
        own, *others = [
            (*arrays, index, share, records, user, system, command)
            for arrays, share in zip(threads, np.array_split(rows, len(threads)), strict=True)
        ]
        jobs = [_pool(os.getpid(), len(others)).submit(run, *arguments) for arguments in others]
        run(*own)
        for job in jobs:
            job.result()

    def start(
        self,
        user: np.ndarray = UNOBSERVED,
        system: np.ndarray = UNOBSERVED,
        rows: Rows = None,
        goals: Suite | None = None,
        *,
        keep_rewards: bool = False,
        again: bool = False,
    ) -> None:
        """Begin new dialogs, or the same ones `again` with other `goals`, which has one for each row.

        Each side's observations are written to its array, which comes from `new_observations`.
        """
        rows = self.all_rows if rows is None else rows
        command = START | KEEP_REWARDS * keep_rewards | SAME_EPISODE * again
        if goals is not None:
            assert len(goals) == len(rows)
            self._given_suites[rows], command = goals, command | GIVEN_GOALS
        self._play(command, rows, user, system, goals)

    def hold(self, role: int, bits: np.ndarray, rows: np.ndarray, first: int = 0, real: bool = False) -> bool:
        """Keep a role's actions, from its action `first` on, for the next step. False if they are not bits.

        `bits` comes from `numeric_array`, with one action for each of `rows`.
        """
        return kernels.packer(bits.dtype).unchecked(bits, rows, self._actions, role, first, real)

    def held(self, role: int, rows: np.ndarray) -> np.ndarray:
        """The actions that were last held, or that a script chose."""
        bits = np.unpackbits(self._actions[rows, role].view(np.uint8), axis=1, bitorder="little")
        return bits[:, : ACTION_SIZES[role]]

    def step(
        self,
        user: np.ndarray = UNOBSERVED,
        system: np.ndarray = UNOBSERVED,
        rows: Rows = None,
        restart_ended: bool = False,
        keep_rewards: bool = False,
    ) -> None:
        """The side that is due says its held action, or what its script chooses."""
        command = MOVE | START_ENDED * restart_ended | KEEP_REWARDS * keep_rewards
        self._play(command, self.all_rows if rows is None else rows, user, system)

    def new_observations(self, role: int, context: bool = False) -> np.ndarray:
        return np.empty((self.size, observation_size(role, context)), np.float32)

    def observe_into(self, user: np.ndarray, system: np.ndarray, rows: Rows = None) -> None:
        """Compiled partners that are due speak first, under `autoplay`."""
        self._play(KEEP_REWARDS, self._checked(rows), user, system)

    def observe(self, role: int, rows: Rows = None, context: bool = False) -> np.ndarray:
        """A fresh array of what a side observes in each of `rows`."""
        out = self.new_observations(role, context)
        self.observe_into(out if role == USER else UNOBSERVED, UNOBSERVED if role == USER else out, rows)
        return out if rows is None or len(rows) == self.size else out[rows]

    def observe_privately(self, rows: Rows, context: bool, out: np.ndarray | None = None) -> np.ndarray:
        """What each system agent may see, by agent and place among `rows`."""
        rows, size = self._checked(rows), observation_size(codes.SYSTEM, context)
        out = np.empty((len(VISIBLE), len(rows), size), np.float32) if out is None else out
        kernels.observe_privately.run(self._records, rows, VISIBLE, np.empty(size, np.float32), out)
        return out

    def legal_acts(self, role: int, private: bool = False, context: bool = True) -> np.ndarray:
        out = np.empty((self.size, ACTION_SIZES[role]), np.int8)
        kernels.find_legal_acts.run(*self._threads[0][:2], role, private, context, out)
        return out

    def _relay(self, stages: int, rows: Rows, turns: Sequence[Any], ended: Any = False) -> None:
        rows = self._checked(rows)
        if not self._records["running"][rows].all():
            raise ResetNeeded("a dialog is over or has not started: call reset()")
        assert self.recording or (stages & SAY_ACTS and stages & HEAR), "half an utterance needs a log"
        assert stages & SPEAK_ACTIONS or len(turns) == len(rows)
        turns, positions = list(map(checked_acts, turns)), rows.tolist()
        if self.recording:
            part, numbers = (
                "said" if stages & SAY_ACTS else "heard",
                self._records["utterances"][rows].tolist(),
            )
            for row, number, acts in zip(positions, numbers, turns, strict=False):
                self._words_of(row).spelt[part, number] = acts
        self._run_relay(rows, turns, stages | SAY_GOODBYE * np.full(len(rows), ended, bool).astype(np.int64))

    def _run_relay(self, rows: np.ndarray, turns: Sequence[Sequence[Act]], commands: np.ndarray) -> None:
        encoded = self.world.codec.encode_turns(turns, lambda turn: self._words_of(int(rows[turn])).strings)
        kernels.relay.run(*self._threads[0], self.world.index, rows, *encoded, commands)

    def say(self, rows: Rows, turns: Sequence[Any], ended: Any = False, channel: bool = True) -> None:
        """The side that is due says a list of acts in each dialog, and the other hears it.

        Without the `channel`, which has the track's noise and the refusals, it hears just what was said.
        """
        self._relay(SAY_ACTS | TRANSMIT * channel | HEAR, rows, turns, ended)

    def speak(self, rows: Rows, turns: Sequence[Any] | None = None, ended: Any = False) -> list[list[Act]]:
        """The first half of `say`, or without `turns` of `step`. Returns what gets past the track's noise."""
        self._relay((SPEAK_ACTIONS if turns is None else SAY_ACTS) | TRANSMIT, rows, turns or (), ended)
        dialogs = map(self.dialog, self._checked(rows).tolist())
        return [dialog.acts(dialog.utterances, "heard") for dialog in dialogs]

    def hear(self, rows: Rows, turns: Sequence[Any], keep_rewards: bool = True) -> None:
        """The second half: the listener takes in these acts in place of what was just spoken."""
        self._relay(REPLACE_HEARD | HEAR | kernels.CLEAR_REWARDS * (not keep_rewards), rows, turns)

    def replay(self, dialogs: Sequence[Spoken]) -> None:
        """Play a whole dialog in each row, from its start, with no channel."""
        turns: list[list[Act]] = []
        commands: list[int] = []
        firsts = []
        for said, heard, goodbye in dialogs:
            firsts.append(len(turns))
            own, stages = list(said), [SAY_ACTS | HEAR] * len(said)
            if goodbye:
                stages[(len(said) - 1) // 2 * 2] |= SAY_GOODBYE
            for number in sorted(heard, reverse=True):
                own.insert(number + 1, heard[number])
                stages[number : number + 1] = stages[number] & ~HEAR, REPLACE_HEARD | HEAR
            turns += own
            commands += stages
        rows = self.all_rows.repeat(np.diff([*firsts, len(turns)]))
        self._run_relay(rows, turns, np.array(commands, np.int64))

    def _service(
        self, row: int, order: int, domain: str, position: int | None, details: Mapping[str, str]
    ) -> int:
        values, given = np.zeros(codes.FIELD_COUNT, np.int32), 0
        strings = self._words_of(row).strings if details else {}
        for slot, text in details.items():
            values[field := codes.FIELD_OF[domain, slot]] = self.world.codec.encode(
                domain, slot, text, strings
            )
            given |= 1 << field
        table_row = NO_ROW if position is None else self.world.first_row(domain) + position
        arguments = row, order, DOMAINS.index(domain), table_row, given, values
        return kernels.service.unchecked(self._records, self.world.index, *arguments)

    def book(self, row: int, domain: str, position: int | None, details: Mapping[str, str]) -> str | None:
        """Book the row at `position` in its table, or a taxi. Returns the reference, or None if refused."""
        reference = self._service(row, kernels.BOOK, domain, position, details)
        return self.dialog(row).spelling(reference) if reference else None

    def declare(self, row: int, domain: str, entry: tuple[int | None, Mapping[str, str]] | None) -> None:
        """Take an outside booking service's word for a ledger entry, or for there being none."""
        if entry or self._records["ledger_domains"].item(row) >> DOMAINS.index(domain) & 1:
            self._service(row, kernels.DECLARE if entry else kernels.CANCEL, domain, *entry or (None, {}))

    def offer(self, row: int, domain: str, position: int) -> None:
        """Have the system speak of this row, as long as it matches."""
        self._service(row, kernels.OFFER, domain, position, {})

    def belief(self, row: int, domain: str) -> dict[str, str]:
        """What the system believes that the user wants."""
        values = zip(codes.FIELD_NAMES, self._records["belief"][row].tolist(), strict=False)
        return {
            slot: self.dialog(row).spelling(value) for (own, slot), value in values if value and own == domain
        }

    def forget(self, row: int, domain: str, slots: Iterable[str]) -> None:
        fields = codes.mask_of(codes.FIELD_OF[domain, slot] for slot in slots)
        kernels.retract.run(*self._threads[0][:2], self.world.index, row, DOMAINS.index(domain), fields)

    def _words_of(self, row: int) -> Words:
        record = self._records[row]
        if row not in self._words or self._words[row].serial != record["serial"]:
            suite = self._given_suites[row] if record["given_goal"] else self.suite
            strings = suite.strings[record["goal"]["position"]] if len(suite) else {}
            self._words[row] = Words(int(record["serial"]), dict(strings))
        return self._words[row]

    def dialog(self, row: int) -> DialogView:
        if not self._records["serial"][row]:
            raise ResetNeeded("there is no dialog yet: call reset() first")
        log = self._log[row if self.recording else 0]
        return DialogView(self._records[row], log, self._words_of(row), self.world)

    def rows_due(self, role: int) -> np.ndarray:
        return np.flatnonzero(self._results[:, USER_DUE + role])

    def utterances(self, rows: np.ndarray) -> np.ndarray:
        return self._records["utterances"][rows]

    def users_drawn(self, rows: np.ndarray) -> np.ndarray:
        return self._records["user_drawn"][rows]

    def involved(self) -> np.ndarray:
        """For each system agent and dialog, whether the user's last turn was its business."""
        return INVOLVED.take(self._results[:, kernels.INVOLVED].astype(np.intp), 1)

    def result(self) -> list[float]:
        """Of the first dialog: the last step's `REWARDS`, its `Status`, and a key of `INVOLVED`."""
        return self._results.tolist()[0]

    def rewards(self, column: int | slice = slice(PAYMENT_COUNT)) -> np.ndarray:
        """What the last step paid: an array for each of `REWARDS`, or for one of them."""
        return self._results[:, column].T.copy()

    def status(self) -> Status:
        return Status._make(np.greater(self._results[:, PAYMENT_COUNT:-1].T, 0, order="C"))

    def counts(self, rows: Rows = None) -> np.ndarray:
        """What the scores are made from, for each dialog as it stands: see `engine.scores`."""
        rows = self._checked(rows)
        counts = np.empty((len(rows), len(COUNTS)))
        kernels.score.run(*self._threads[0][:2], self.world.index, rows, counts)
        return counts
