"""The booking service: its ledger, its refusals and its references."""

import numpy as np

from multiwoz_env.core.bits import bit, has, pop, rule, shared_rule, wide
from multiwoz_env.core.rng import derive
from multiwoz_env.core.search import meets
from multiwoz_env.core.state import Db, Dialog, Goal
from multiwoz_env.encoding.codes import (
    ANY_REF_FIELD,
    BOOK,
    BOOKING,
    DETAIL_FIELDS,
    DONTCARE,
    FIELD,
    FIELD_SLOT,
    HOTEL,
    INFORM,
    OFFERBOOKED,
    PAYLOAD,
    REF_SLOT,
    REFERENCE,
    RESTAURANT,
    SEARCH_FIELDS,
    SYSTEM_ACTION,
    TAXI,
    TAXI_CAR,
    TAXI_NUMBER,
    TRAIN,
)

_BOOKING_ACTS = np.zeros(SYSTEM_ACTION.shape[:3], bool)
_BOOKING_ACTS[TAXI, INFORM, FIELD_SLOT[[TAXI_CAR, TAXI_NUMBER]]] = True
_BOOKING_ACTS[[BOOKING, HOTEL, RESTAURANT, TRAIN], BOOK] = _BOOKING_ACTS[TRAIN, OFFERBOOKED] = True
_BOOKING_ACTS[[HOTEL, RESTAURANT, TRAIN], INFORM, REF_SLOT] = True

RECEIPT_FIELDS = ANY_REF_FIELD | 1 << TAXI_CAR | 1 << TAXI_NUMBER

ANY_REFERENCE = DONTCARE
"""In a ledger entry from outside that has none."""


@rule
def same_values(fields: int, left: np.ndarray, right: np.ndarray) -> bool:
    while fields:
        field, fields = pop(fields)
        if left[field] != right[field]:
            return False
    return True


@rule
def entry_fields(domain: int) -> int:
    """What a ledger entry notes of the belief. A taxi has no row, so its constraints stand there."""
    return SEARCH_FIELDS[TAXI] if domain == TAXI else DETAIL_FIELDS[domain]


@rule
def is_booking_act(domain: int, intent: int, slot: int) -> bool:
    return _BOOKING_ACTS[domain, intent, slot]


@rule
def is_refused(goal: Goal, domain: int, details: np.ndarray) -> bool:
    """Whether these details are the goal's `fail_book`."""
    fields = DETAIL_FIELDS[domain]
    return goal.differing & fields != 0 and same_values(goal.first_constraints & fields, goal.first, details)


@rule
def entry_agrees(d: Dialog, db: Db, domain: int) -> bool:
    if not (has(d.ledger_domains, domain) and same_values(entry_fields(domain), d.ledger, d.belief)):
        return False
    return domain == TAXI or meets(
        db, wide(d.domain[domain].booked), d.constraining & SEARCH_FIELDS[domain], d.belief
    )


@shared_rule
def show_booking(d: Dialog, db: Db, domain: int) -> None:
    d.system.booked &= ~bit(domain)
    d.system.refused &= ~bit(domain)
    if entry_agrees(d, db, domain):
        d.system.booked |= bit(domain)
    if is_refused(d.goal, domain, d.belief):
        d.system.refused |= bit(domain)


@rule
def reference(d: Dialog, domain: int, row: int, details: np.ndarray) -> int:
    """The same booking keeps its reference, which tells nothing of the row."""
    key, fields = derive(d.salt, row), DETAIL_FIELDS[domain]
    while fields:
        field, fields = pop(fields)
        key = derive(key, wide(details[field]))
    return REFERENCE | (key & PAYLOAD)


@rule
def write_entry(d: Dialog, db: Db, domain: int, row: int, details: np.ndarray) -> None:
    """Book `row`, replacing an earlier entry."""
    fields, state = entry_fields(domain), d.domain[domain]
    if not (has(d.ledger_domains, domain) and state.booked == row and same_values(fields, d.ledger, details)):
        d.ledger[FIELD[domain, REF_SLOT]] = reference(d, domain, row, details)
    while fields:
        field, fields = pop(fields)
        d.ledger[field] = details[field]
    state.booked = row
    d.ledger_domains |= bit(domain)
    show_booking(d, db, domain)


@rule
def declare_entry(d: Dialog, db: Db, domain: int, row: int, given: int, details: np.ndarray) -> None:
    """An outside service's entry. Details that it leaves out stay as booked, or come from the belief."""
    fields = entry_fields(domain) | given
    while fields:
        field, fields = pop(fields)
        if has(given, field):
            d.ledger[field] = details[field]
        elif not has(d.ledger_domains, domain):
            d.ledger[field] = d.belief[field]
    write_entry(d, db, domain, row, d.ledger)
    d.ledger[FIELD[domain, REF_SLOT]] = details[FIELD[domain, REF_SLOT]] or ANY_REFERENCE
