"""Fresh goals. Each is made from a real row, so each can be met."""

import numpy as np

from multiwoz_env.core.bits import bit, has, pop, rule, shared_rule, wide
from multiwoz_env.core.channel import another_option
from multiwoz_env.core.rng import any_of, below, happens, uniform
from multiwoz_env.core.search import cell, search
from multiwoz_env.core.state import Db, Goal, Matches, Rng
from multiwoz_env.database import DATA_FOLDER
from multiwoz_env.encoding.codes import (
    ANY_TIME_BOUND,
    DETAIL_FIELDS,
    DOMAIN_COUNT,
    DOMAIN_FIELDS,
    FIELD,
    FIELD_COUNT,
    FIELD_OF,
    MINUTES,
    NAME_SLOT,
    NO_VALUE,
    SEARCH_FIELDS,
    TAXI,
    TAXI_DEPART,
    TAXI_DEST,
    TRAIN,
    TRAIN_ARRIVE,
    TRAIN_LEAVE,
    UNKNOWN,
    VENUE_DOMAINS,
    mask_of,
)
from multiwoz_env.files import read_json
from multiwoz_env.ontology import DOMAINS

MODEL_FILE = DATA_FOLDER / "goal_model.json"
# The published generator's statistics, but for three things. Some constraints have no failing variant, so
# the chance of trying for one is above the published rate of failing. The taxi's constraint sets are those
# of a taxi between venues. Hospital goals ask for the address and postcode too, at the corpus's rates.
_MODEL = read_json(MODEL_FILE)


def _cumulative(weights: dict[str, float]) -> np.ndarray:
    totals = np.cumsum(list(weights.values()))
    return totals / totals[-1]


def _padded(rows: list, filler: float) -> np.ndarray:
    width = max(map(len, rows))
    return np.array([[*row, *[filler] * (width - len(row))] for row in rows])


def _by_domain(key: str) -> list:
    return [_MODEL["domains"][domain][key] for domain in DOMAINS]


def _request_chances() -> np.ndarray:
    """A slot is requested only when it is no constraint, so its rate is divided by how often that is."""
    chances = np.zeros(FIELD_COUNT)
    for domain, requests, sets in zip(
        DOMAINS, _by_domain("requests"), _by_domain("constraint_sets"), strict=True
    ):
        for slot, rate in requests.items():
            free = sum(weight for slots, weight in sets.items() if slot not in slots.split("+"))
            chances[FIELD_OF[domain, slot]] = rate * sum(sets.values()) / free
    return chances


_ORDERS = _padded([list(map(DOMAINS.index, order.split("+"))) for order in _MODEL["domain_orders"]], -1)
_ORDER_WEIGHTS = _cumulative(_MODEL["domain_orders"])
_CONSTRAINT_SETS = _padded(
    [
        [mask_of(FIELD_OF[domain, slot] for slot in slots.split("+") if slot) for slots in sets]
        for domain, sets in zip(DOMAINS, _by_domain("constraint_sets"), strict=True)
    ],
    0,
)
_CONSTRAINT_WEIGHTS = _padded(list(map(_cumulative, _by_domain("constraint_sets"))), 1.0)
_REQUEST_CHANCES = _request_chances()
_REQUESTABLE = mask_of(np.flatnonzero(_REQUEST_CHANCES).tolist())
_BOOKING_CHANCES = np.array(_by_domain("books"))
_FAILING_SEARCH_CHANCES = np.array(_by_domain("tries_a_failing_search"))
_FAILING_BOOKING_CHANCES = np.array(_by_domain("first_booking_fails"))

_NAMES = mask_of(int(field) for field in FIELD[:DOMAIN_COUNT, NAME_SLOT] if field >= 0)
_PEOPLE = mask_of(field for (_, slot), field in FIELD_OF.items() if slot == "people")
_QUARTER_HOUR = 15
_EARLIEST_TRAIN, _LATEST_TRAIN = MINUTES + 8 * 60, MINUTES + 21 * 60
_TRIES = 8


@rule
def _weighted(rng: Rng, cumulative: np.ndarray) -> int:
    drawn, index = uniform(rng), 0
    for place in range(len(cumulative)):
        index += cumulative[place] <= drawn
    return index


@rule
def _any_option(db: Db, rng: Rng, field: int) -> int:
    return wide(db.option_values[db.options[field].first + below(rng, db.options[field].count)])


@rule
def _draw_row(db: Db, rng: Rng, domain: int) -> int:
    """Any row; of trains, one in the daytime if a few tries find it."""
    row = 0
    for _ in range(_TRIES):
        row = db.rows[domain].first + below(rng, db.rows[domain].count)
        if domain != TRAIN or _EARLIEST_TRAIN <= cell(db, row, TRAIN_LEAVE) <= _LATEST_TRAIN:
            break
    return row


@rule
def _loose_bound(rng: Rng, field: int, time: int) -> int:
    """A quarter hour up to an hour from `time`, on the side that lets the train pass."""
    minutes, slack = time - MINUTES, below(rng, 4)
    if field == TRAIN_ARRIVE:
        return MINUTES + (-(-minutes // _QUARTER_HOUR) + slack) * _QUARTER_HOUR
    return MINUTES + max(minutes // _QUARTER_HOUR - slack, 0) * _QUARTER_HOUR


@rule
def _want(goal: Goal, field: int, value: int) -> None:
    goal.final[field] = goal.first[field] = value
    goal.constraints |= bit(field)


@rule
def _constrain_by_row(goal: Goal, db: Db, rng: Rng, fields: int, row: int) -> None:
    while fields:
        field, fields = pop(fields)
        value = cell(db, row, field)
        if value != UNKNOWN:
            _want(goal, field, _loose_bound(rng, field, value) if has(ANY_TIME_BOUND, field) else value)


@shared_rule
def _constrain_freely(goal: Goal, db: Db, rng: Rng, fields: int) -> None:
    while fields:
        field, fields = pop(fields)
        _want(goal, field, _any_option(db, rng, field))


@rule
def _plan_taxi(goal: Goal, db: Db, rng: Rng, fields: int, start: int, end: int) -> None:
    """Between the goal's two venues; a taxi on its own names both ends."""
    _constrain_freely(goal, db, rng, fields if start else fields | bit(TAXI_DEPART) | bit(TAXI_DEST))
    if start and has(fields, TAXI_DEPART):
        _want(goal, TAXI_DEPART, start)
    if end and has(fields, TAXI_DEST):
        _want(goal, TAXI_DEST, end)
    if has(goal.constraints, TAXI_DEST) and goal.final[TAXI_DEST] == goal.final[TAXI_DEPART]:
        _want(goal, TAXI_DEST, another_option(db, rng, TAXI_DEST, wide(goal.final[TAXI_DEST])))


@rule
def _add_failing_search(goal: Goal, db: Db, rng: Rng, domain: int, matches: Matches) -> None:
    """Change one constraint so that no row matches, if a few tries find such a change."""
    fields = goal.constraints & SEARCH_FIELDS[domain] & ~_NAMES
    for _ in range(_TRIES if fields else 0):
        field = any_of(rng, fields)
        goal.first[field] = another_option(db, rng, field, wide(goal.final[field]))
        if search(db, domain, goal.constraints, goal.first, matches) == 0:
            goal.differing |= bit(field)
            return
        goal.first[field] = goal.final[field]


@rule
def _add_booking(goal: Goal, db: Db, rng: Rng, domain: int) -> None:
    goal.bookings |= bit(domain)
    _constrain_freely(goal, db, rng, DETAIL_FIELDS[domain])
    if happens(rng, _FAILING_BOOKING_CHANCES[domain]):
        field = any_of(rng, DETAIL_FIELDS[domain] & ~_PEOPLE)
        goal.first[field] = another_option(db, rng, field, wide(goal.final[field]))
        goal.differing |= bit(field)


@rule
def _add_requests(goal: Goal, rng: Rng, domain: int) -> None:
    """Without a booking there is at least one, so that each domain asks something of the system."""
    free = fields = DOMAIN_FIELDS[domain] & _REQUESTABLE & ~goal.constraints
    while fields:
        field, fields = pop(fields)
        goal.requests |= bit(field) if happens(rng, _REQUEST_CHANCES[field]) else 0
    if not goal.requests & free and not has(goal.bookings, domain):
        goal.requests |= bit(any_of(rng, free))


@shared_rule
def generate_goal(goal: Goal, db: Db, rng: Rng, matches: Matches) -> None:
    """Fill in a blank goal."""
    goal.position = -1
    start = end = NO_VALUE
    for domain in _ORDERS[_weighted(rng, _ORDER_WEIGHTS)]:
        if domain < 0:
            break
        goal.order[goal.length] = domain
        goal.length += 1
        goal.domains |= bit(domain)
        fields = _CONSTRAINT_SETS[domain, _weighted(rng, _CONSTRAINT_WEIGHTS[domain])]
        if domain == TAXI:
            _plan_taxi(goal, db, rng, fields, start, end)
        else:
            row = _draw_row(db, rng, domain)
            _constrain_by_row(goal, db, rng, fields, row)
            if has(VENUE_DOMAINS, domain):
                name = cell(db, row, FIELD[domain, NAME_SLOT])
                start, end = (start, name) if start else (name, end)
        if happens(rng, _FAILING_SEARCH_CHANCES[domain]):
            _add_failing_search(goal, db, rng, domain, matches)
        if happens(rng, _BOOKING_CHANCES[domain]):
            _add_booking(goal, db, rng, domain)
        _add_requests(goal, rng, domain)
    goal.first_constraints = goal.constraints
