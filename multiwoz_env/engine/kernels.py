"""The entries into compiled code. Each runs the core's rules over some `rows` of a batch."""

from functools import cache

import numpy as np
from numba import int64

from multiwoz_env.core import dialog, observations
from multiwoz_env.core.belief import forget, recall_references
from multiwoz_env.core.bits import bit, clear, has, locate, rule, wide
from multiwoz_env.core.booking import declare_entry
from multiwoz_env.core.channel import transmit
from multiwoz_env.core.dialog import NO_POSITION, WORKSPACE
from multiwoz_env.core.intrinsics import CACHE_LINE, GATHER_WIDTH, gather, prefetch
from multiwoz_env.core.legality import legal_system_acts, legal_user_acts
from multiwoz_env.core.links import can_follow
from multiwoz_env.core.observations import due
from multiwoz_env.core.offers import identify_rows, put_on_offer
from multiwoz_env.core.rewards import GENERALS_REFERENCES, is_general_addressed
from multiwoz_env.core.scores import count_scores
from multiwoz_env.core.search import DB, MATCHES, next_match, search
from multiwoz_env.core.state import (
    DIALOG,
    EXCHANGE,
    NO_ROW,
    PAYMENT_COUNT,
    Dialog,
    Exchange,
    Utterance,
)
from multiwoz_env.core.system import book_through_service
from multiwoz_env.encoding.codes import (
    ACT,
    DOMAIN_COUNT,
    FIELDS_OF_DOMAINS,
    GENERAL,
    GOAL,
    SEARCH_FIELDS,
    SYSTEM_WORDS,
    TAXI,
    USER,
    WORD_BITS,
)
from multiwoz_env.engine.compiling import Kernel, array, kernel
from multiwoz_env.partners.scripts import choose_action, script_due

# A dialog's results are a step's payments and then these.
TERMINATED, TRUNCATED, USER_DUE, SYSTEM_DUE, SUCCESS, STRICT_SUCCESS = range(PAYMENT_COUNT, PAYMENT_COUNT + 6)
INVOLVED = STRICT_SUCCESS + 1  # a set of domains, `general` among them
RESULT_COUNT = INVOLVED + 1

# What `play` does.
MOVE, START, START_ENDED, SAME_EPISODE, GIVEN_GOALS, KEEP_REWARDS = (1 << n for n in range(6))
# What `relay` does, in this order.
SPEAK_ACTIONS, SAY_ACTS, SAY_GOODBYE, TRANSMIT, REPLACE_HEARD, CLEAR_REWARDS, HEAR = (
    1 << n for n in range(7)
)
CANNOT_FOLLOW = -2  # in place of a count of rows
# What `service` does.
BOOK, DECLARE, CANCEL, OFFER = range(4)

_DATABASE_AND_ROWS = (array(DB), array(np.int64))
_ACTIONS = array(np.int64, 3)  # by dialog and role
_BATCH = (array(DIALOG), array(WORKSPACE), _ACTIONS, array(EXCHANGE, 2), array(np.float32, 2))
_DIALOG_BYTES = DIALOG.itemsize
_CACHED_DIALOGS = 2048  # a smaller batch stays in the processor's caches, and fetching ahead only costs
_OBSERVATIONS = array(np.float32, 2)


@rule
def _exchange(log: np.ndarray, index: int, d: Dialog) -> Exchange:
    """A log of one record is scratch space: nothing is being recorded."""
    return log[0, 0] if log.shape[1] == 1 else log[index, d.utterances]


@rule
def _add_payments(exchange: Exchange, results: np.ndarray) -> None:
    for index in range(PAYMENT_COUNT):
        results[index] += exchange.payments[index]


@rule
def _report(d: Dialog, results: np.ndarray) -> None:
    results[TERMINATED], results[TRUNCATED] = d.terminated, d.truncated
    results[USER_DUE], results[SYSTEM_DUE] = observations.is_due(d, 0), observations.is_due(d, 1)
    results[SUCCESS], results[STRICT_SUCCESS] = d.success, d.strict_success
    books = d.system.requests & GENERALS_REFERENCES & FIELDS_OF_DOMAINS[d.system.involved] != 0
    results[INVOLVED] = d.system.involved | (bit(GENERAL) if is_general_addressed(d) or books else 0)


@kernel(
    *_BATCH,
    *_DATABASE_AND_ROWS,
    array(GOAL),
    _OBSERVATIONS,
    _OBSERVATIONS,
    int64,
    purpose="the game, for under a minute",
)
def play(
    dialogs: np.ndarray,
    workspace: np.ndarray,
    actions: np.ndarray,
    log: np.ndarray,
    results: np.ndarray,
    database: np.ndarray,
    rows: np.ndarray,
    goals: np.ndarray,
    user_observations: np.ndarray,
    system_observations: np.ndarray,
    command: int,
) -> None:
    """Start or move each dialog, let compiled partners speak until someone else is due, and observe."""
    work, db = workspace[0], database[0]
    for place in range(len(rows)):
        index = rows[place]
        d = dialogs[index]
        for offset in range(0, _DIALOG_BYTES if len(rows) > _CACHED_DIALOGS else 0, CACHE_LINE):
            prefetch(dialogs[rows[min(place + 2, len(rows) - 1)]], offset)
        if not command & KEEP_REWARDS:
            clear(results[index], PAYMENT_COUNT)
        moving = command & MOVE != 0
        if command & START or (command & START_ENDED and not d.running):
            d.episode -= command & SAME_EPISODE != 0
            dialog.start(d, work, db, goals, place if command & GIVEN_GOALS else NO_POSITION)
            moving = False
        while d.running and (moving or (work.rules.autoplay and script_due(d))):
            if script_due(d):
                choose_action(d, work, db, actions[index, due(d)])
            exchange = _exchange(log, index, d)
            dialog.begin(exchange)
            dialog.speak(d, work, db, actions[index, due(d)], exchange)
            dialog.commit(d, work, db, exchange)
            transmit(d, work.rules, db, due(d), exchange)
            dialog.hear(d, work, db, exchange)
            _add_payments(exchange, results[index])
            moving = False
        _report(d, results[index])
        if len(user_observations):
            observations.observe_user(d, user_observations[index])
        if len(system_observations):
            observations.observe_system(d, system_observations[index])


@rule
def _load(utterance: Utterance, acts: np.ndarray, first: int, last: int) -> None:
    utterance.count = last - first
    for index in range(first, last):
        utterance.acts[index - first] = acts[index]


@kernel(
    *_BATCH,
    *_DATABASE_AND_ROWS,
    array(ACT),
    array(np.int64),
    array(np.int64),
    purpose="the rules for outside acts",
)
def relay(
    dialogs: np.ndarray,
    workspace: np.ndarray,
    actions: np.ndarray,
    log: np.ndarray,
    results: np.ndarray,
    database: np.ndarray,
    rows: np.ndarray,
    acts: np.ndarray,
    offsets: np.ndarray,
    commands: np.ndarray,
) -> None:
    """Some of the steps of an utterance at each of `rows`, with acts from outside in place of the others."""
    work, db = workspace[0], database[0]
    for place in range(len(rows)):
        index, stages = rows[place], commands[place]
        d = dialogs[index]
        exchange = _exchange(log, index, d)
        if stages & (SPEAK_ACTIONS | SAY_ACTS):
            dialog.begin(exchange)
            if stages & SAY_ACTS:
                _load(exchange.said, acts, offsets[place], offsets[place + 1])
                exchange.ended = stages & SAY_GOODBYE != 0 and due(d) == USER
                if due(d) != USER:
                    identify_rows(d, db, exchange.said, work.matches)
                    recall_references(d, db, work.matches)
            else:
                if script_due(d):
                    choose_action(d, work, db, actions[index, due(d)])
                dialog.speak(d, work, db, actions[index, due(d)], exchange)
            dialog.commit(d, work, db, exchange)
        if stages & TRANSMIT:
            transmit(d, work.rules, db, due(d), exchange)
        if stages & REPLACE_HEARD:
            _load(exchange.heard, acts, offsets[place], offsets[place + 1])
            exchange.altered = True
        if stages & CLEAR_REWARDS:
            clear(results[index], PAYMENT_COUNT)
        if stages & HEAR:
            dialog.hear(d, work, db, exchange)
            _add_payments(exchange, results[index])
            _report(d, results[index])


@kernel(*_BATCH[:2], *_DATABASE_AND_ROWS, array(np.float64, 2))
def score(
    dialogs: np.ndarray, workspace: np.ndarray, database: np.ndarray, rows: np.ndarray, counts: np.ndarray
) -> None:
    for place in range(len(rows)):
        count_scores(dialogs[rows[place]], database[0], workspace[0].matches, counts[place])


@kernel(array(DIALOG), array(np.int64), array(np.float32, 2), array(np.float32), array(np.float32, 3))
def observe_privately(
    dialogs: np.ndarray, rows: np.ndarray, visible: np.ndarray, whole: np.ndarray, out: np.ndarray
) -> None:
    """`out` goes by agent and place among `rows`. `whole` is scratch space."""
    for place in range(len(rows)):
        observations.observe_system(dialogs[rows[place]], whole)
        for agent in range(len(out)):
            own, mask = out[agent, place], visible[agent]
            for index in range(len(whole)):
                own[index] = whole[index] * mask[index]


@kernel(*_BATCH[:2], *[int64] * 3, array(np.int8, 2))
def find_legal_acts(
    dialogs: np.ndarray, workspace: np.ndarray, role: int, private: int, context: int, out: np.ndarray
) -> None:
    for index in range(len(dialogs)):
        if role == USER:
            legal_user_acts(dialogs[index], out[index])
        else:
            legal_system_acts(dialogs[index], workspace[0].rules, private != 0, context != 0, out[index])


@kernel(array(DIALOG), array(DB), *[int64] * 5, array(np.int32))
def service(
    dialogs: np.ndarray,
    database: np.ndarray,
    index: int,
    order: int,
    domain: int,
    row: int,
    given: int,
    details: np.ndarray,
) -> int:
    """What a system does to one dialog besides speaking. A booking returns its reference."""
    d, db = dialogs[index], database[0]
    if order == BOOK:
        return book_through_service(d, db, domain, row, details)
    if order == DECLARE:
        declare_entry(d, db, domain, row, given, details)
    elif order == CANCEL:
        d.ledger_domains &= ~bit(domain)
    else:
        put_on_offer(d, db, domain, row)
    return 0


@kernel(array(DIALOG), array(WORKSPACE), array(DB), *[int64] * 3)
def retract(
    dialogs: np.ndarray, workspace: np.ndarray, database: np.ndarray, index: int, domain: int, fields: int
) -> None:
    forget(dialogs[index], database[0], domain, fields, workspace[0].matches)


@kernel(array(DB), array(MATCHES), int64, int64, array(np.int32), array(np.int64))
def find_rows(
    database: np.ndarray, matches: np.ndarray, domain: int, fields: int, values: np.ndarray, rows: np.ndarray
) -> int:
    count, row = search(database[0], domain, fields, values, matches[0]), NO_ROW
    for place in range(count):
        row = next_match(matches[0], row)
        rows[place] = row
    return count


@kernel(array(GOAL), array(MATCHES), array(DB), array(np.int64, 3))
def count_matches(goals: np.ndarray, matches: np.ndarray, database: np.ndarray, counts: np.ndarray) -> None:
    """How many rows meet each goal's first and final choice, by domain."""
    for index in range(len(goals)):
        goal = goals[index]
        for domain in range(DOMAIN_COUNT):
            if domain != TAXI and has(goal.domains, domain):
                db, found = database[0], counts[index, domain]
                found[0] = search(db, domain, goal.first_constraints & ~goal.follows, goal.first, matches[0])
                found[1] = search(db, domain, goal.constraints & ~goal.follows, goal.final, matches[0])
                if (
                    found[1]
                    and goal.follows & SEARCH_FIELDS[domain]
                    and not can_follow(goal, db, domain, matches[0])
                ):
                    found[1] = CANNOT_FOLLOW


def _pack(
    values: np.ndarray, rows: np.ndarray, actions: np.ndarray, role: int, first: int, real: int
) -> bool:
    """Store a role's actions from `first` on. Returns whether all were bits, or finite if `real`."""
    valid, width = True, values.shape[1]
    for value in values.flat:
        valid &= np.isfinite(value) if real else (value == 0) | (value == 1)
    for place in range(len(rows)):
        words = actions[rows[place], role]
        if first == 0:
            clear(words, SYSTEM_WORDS)
        for start in range(0, width, GATHER_WIDTH):
            at, count, bits = place * width + start, min(GATHER_WIDTH, width - start), 0
            if at + GATHER_WIDTH <= values.size:
                bits = gather(values, at) & (bit(count) - 1)
            else:  # a vector would reach past the array
                for index in range(count):
                    bits |= wide(values[place, start + index] > 0.5) << index
            word, position = locate(first + start)
            words[word] |= bits << position
            if position + count > WORD_BITS:
                words[word + 1] |= bits >> (WORD_BITS - position)
    return valid


@cache
def packer(dtype: np.dtype) -> Kernel:
    signature = (array(dtype, 2, readonly=True), array(np.int64), _ACTIONS, int64, int64, int64)
    return Kernel(_pack, signature, variant=dtype.name)
