"""Fresh goals. Each is made from a real row, so each can be met."""

import numpy as np

from multiwoz_env.core.bits import bit, has, pop, rule, shared_rule, wide
from multiwoz_env.core.channel import another_option
from multiwoz_env.core.intrinsics import lowest
from multiwoz_env.core.links import can_follow
from multiwoz_env.core.rng import any_of, below, happens, weighted
from multiwoz_env.core.search import cell, nth_match, search
from multiwoz_env.core.state import Db, Goal, Matches, Rng
from multiwoz_env.database import DATA_FOLDER
from multiwoz_env.encoding.codes import (
    ANY_TIME_BOUND,
    BELIEF_CONSTRAINTS,
    DETAIL_FIELDS,
    DOMAIN_FIELDS,
    FIELD_COUNT,
    FIELD_OF,
    FIELDS_OF_DOMAINS,
    KINDRED_FIELDS,
    MINUTES,
    NAME_FIELD,
    NAME_FIELDS,
    NO_VALUE,
    RESTAURANT,
    ROW_FACTS,
    SEARCH_FIELDS,
    TAXI,
    TAXI_ARRIVE,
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
from multiwoz_env.ontology import DOMAINS, VENUES

MODEL_FILE = DATA_FOLDER / "goal_model.json"
# The published generator's statistics, but for three things. Some constraints have no failing variant, so
# the chance of trying for one is above the published rate of failing. The taxi's constraint sets are those
# of a taxi between venues. Hospital and police goals ask for the address and postcode at the corpus's rates.
# The chances of trying for a link are such that links come at the corpus's rates.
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


# Both tables of orders, the ordinary and then the trips', in one list. Each has its own weights.
_KINDS = (_MODEL["domain_orders"], _MODEL["trip_orders"])
_ORDERS = _padded([list(map(DOMAINS.index, order.split("+"))) for kind in _KINDS for order in kind], -1)
_ORDER_WEIGHTS, _TRIP_WEIGHTS = map(_cumulative, _KINDS)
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

_LINK_CHANCES = np.array(
    [
        [_MODEL[kind].get(slot, 0) * (domain != "taxi") for domain, slot in BELIEF_CONSTRAINTS]
        for kind in ("links", "trip_links")
    ]
)
_AREAS_AND_PRICES = ROW_FACTS & ~NAME_FIELDS
_AREAS = mask_of(FIELD_OF[domain, "area"] for domain in VENUES)
_LEAVES_OPEN = 0.7  # the chance that a trip's first venue may be anywhere, at any price
_TABLE_TIME = FIELD_OF["restaurant", "time"]
_PEOPLE = mask_of(field for (_, slot), field in FIELD_OF.items() if slot == "people")
_QUARTER_HOUR = 15
_EARLIEST_TRAIN, _LATEST_TRAIN = MINUTES + 8 * 60, MINUTES + 21 * 60
_TRIES = 8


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
def _link(goal: Goal, field: int, source: int) -> None:
    """A value that the user leaves to the system is followed, and filled in when the dialog starts."""
    goal.source[field] = source
    goal.links |= bit(field)
    goal.follows |= 0 if has(goal.constraints, source) else bit(field)
    _want(goal, field, wide(goal.final[source]))


@rule
def _unlink(goal: Goal, fields: int) -> None:
    goal.links &= ~fields
    goal.follows &= ~fields


@shared_rule
def _draw_links(goal: Goal, rng: Rng, fields: int, trip: int) -> None:
    while fields:
        field, fields = pop(fields)
        sources = KINDRED_FIELDS[field] & FIELDS_OF_DOMAINS[goal.domains] & (goal.constraints | ROW_FACTS)
        sources &= ~goal.follows
        if sources and happens(rng, _LINK_CHANCES[trip, field]):
            _link(goal, field, lowest(sources))


@shared_rule
def _constrain_with_links(
    goal: Goal, db: Db, rng: Rng, domain: int, fields: int, trip: int, matches: Matches
) -> bool:
    """By a row that has the linked values. What could not be met with every venue is left unlinked."""
    known = goal.links & ~goal.follows & fields
    for _ in range(_TRIES):
        count = search(db, domain, known, goal.final, matches)
        if not count:
            break
        row = nth_match(matches, below(rng, count))
        if domain == TRAIN and not _EARLIEST_TRAIN <= cell(db, row, TRAIN_LEAVE) <= _LATEST_TRAIN:
            continue
        _constrain_by_row(goal, db, rng, fields & ~goal.links, row)
        if not goal.follows & fields or can_follow(goal, db, domain, matches):
            return True
        _forget(goal, fields & ~goal.links)
        if trip and fields & ~goal.links:  # a traveller asks for less, to keep the trip together
            fields &= ~bit(any_of(rng, fields & ~goal.links))
    _unlink(goal, fields)
    _forget(goal, fields)
    return False


@rule
def _forget(goal: Goal, fields: int) -> None:
    goal.constraints &= ~fields
    while fields:
        field, fields = pop(fields)
        goal.final[field] = goal.first[field] = NO_VALUE


@rule
def _plan_taxi(goal: Goal, db: Db, rng: Rng, fields: int) -> None:
    """Between the last two venues, in time for a table if one is booked. On its own it names both ends."""
    start = end = TAXI
    for place in range(goal.length):
        if has(VENUE_DOMAINS, wide(goal.order[place])):
            start, end = end, wide(goal.order[place])
    if start == TAXI:
        _constrain_freely(goal, db, rng, fields | bit(TAXI_DEPART) | bit(TAXI_DEST))
        if goal.final[TAXI_DEST] == goal.final[TAXI_DEPART]:
            _want(goal, TAXI_DEST, another_option(db, rng, TAXI_DEST, wide(goal.final[TAXI_DEST])))
        return
    if has(goal.bookings & (bit(start) | bit(end)), RESTAURANT):
        start, end = start + end - RESTAURANT, RESTAURANT
        _link(goal, TAXI_ARRIVE, _TABLE_TIME)
    else:
        _constrain_freely(goal, db, rng, fields & ~(bit(TAXI_DEPART) | bit(TAXI_DEST)))
    _link(goal, TAXI_DEPART, NAME_FIELD[start])
    _link(goal, TAXI_DEST, NAME_FIELD[end])


@rule
def _add_failing_search(goal: Goal, db: Db, rng: Rng, domain: int, matches: Matches) -> None:
    """Change one constraint so that no row matches, if a few tries find such a change."""
    fields = goal.constraints & SEARCH_FIELDS[domain] & ~NAME_FIELDS & ~goal.links
    for _ in range(_TRIES if fields else 0):
        field = any_of(rng, fields)
        goal.first[field] = another_option(db, rng, field, wide(goal.final[field]))
        if search(db, domain, goal.constraints & ~goal.follows, goal.first, matches) == 0:
            goal.differing |= bit(field)
            return
        goal.first[field] = goal.final[field]


@rule
def _add_booking(goal: Goal, db: Db, rng: Rng, domain: int, trip: int) -> None:
    goal.bookings |= bit(domain)
    if goal.length > 1:
        _draw_links(goal, rng, DETAIL_FIELDS[domain], trip)
    _constrain_freely(goal, db, rng, DETAIL_FIELDS[domain] & ~goal.links)
    if happens(rng, _FAILING_BOOKING_CHANCES[domain]):
        field = any_of(rng, DETAIL_FIELDS[domain] & ~_PEOPLE & ~goal.links)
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


@rule
def _fit_for_trip(goal: Goal, rng: Rng, domain: int, fields: int) -> int:
    """The first venue often leaves its area and price range open, and later ones are near an earlier one."""
    if not has(VENUE_DOMAINS, domain) or fields & NAME_FIELDS:
        return fields
    if goal.domains & VENUE_DOMAINS != bit(domain):
        return fields | _AREAS & DOMAIN_FIELDS[domain]
    return (
        fields & ~_AREAS_AND_PRICES if fields & ~_AREAS_AND_PRICES and happens(rng, _LEAVES_OPEN) else fields
    )


@shared_rule
def generate_goal(goal: Goal, db: Db, rng: Rng, trip: int, matches: Matches) -> None:
    """Fill in a blank goal."""
    goal.position = -1
    order = len(_ORDER_WEIGHTS) + weighted(rng, _TRIP_WEIGHTS) if trip else weighted(rng, _ORDER_WEIGHTS)
    for domain in _ORDERS[order]:
        if domain < 0:
            break
        goal.order[goal.length] = domain
        goal.length += 1
        goal.domains |= bit(domain)
        fields = _CONSTRAINT_SETS[domain, weighted(rng, _CONSTRAINT_WEIGHTS[domain])]
        if domain == TAXI:
            _plan_taxi(goal, db, rng, fields)
        else:
            fields = _fit_for_trip(goal, rng, domain, fields) if trip else fields
            if goal.length > 1:
                _draw_links(goal, rng, fields, trip)
            if not (
                goal.links & fields and _constrain_with_links(goal, db, rng, domain, fields, trip, matches)
            ):
                _constrain_by_row(goal, db, rng, fields, _draw_row(db, rng, domain))
        if happens(rng, _FAILING_SEARCH_CHANCES[domain]):
            _add_failing_search(goal, db, rng, domain, matches)
        if happens(rng, _BOOKING_CHANCES[domain]):
            _add_booking(goal, db, rng, domain, trip)
        _add_requests(goal, rng, domain)
    goal.first_constraints = goal.constraints
