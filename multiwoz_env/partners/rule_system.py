"""The rule system (HCEDS, Algorithm 1): a request, inform or general policy per domain, then a merge.

It sees only the system's view, which is what the system agents observe. Acts are added from the most to the
least needed, so that it keeps to what a listener can take in. Each function takes and returns the room left.

The `refined` system also says back what it heard, asks for what a search or booking lacks, answers requests
of earlier turns, and books again after a change. The plain one is for ablations.
"""

import numpy as np

from multiwoz_env.core.bits import add_action, bit, has, has_action, pop, rule, shared_rule, wide
from multiwoz_env.core.offers import FIRST_BUCKET
from multiwoz_env.core.state import SystemView
from multiwoz_env.encoding.codes import (
    ANY_REF_FIELD,
    ANY_TIME_BOUND,
    BOOK,
    BOOKING,
    BYE,
    CHOICE_SLOT,
    DETAIL_FIELDS,
    DOMAIN_FIELDS,
    FIELD_OF,
    FIELD_SLOT,
    GENERAL,
    GREET,
    INFORM,
    NAME_SLOT,
    NO_SLOT,
    NOBOOK,
    NOOFFER,
    OFFERBOOK,
    OFFERBOOKED,
    RECOMMEND,
    REF_SLOT,
    REQMORE,
    REQUEST,
    SEARCH_FIELDS,
    SYSTEM_ACTION,
    TAXI,
    TAXI_ARRIVE,
    TAXI_CAR,
    TAXI_DEPART,
    TAXI_DEST,
    TAXI_LEAVE,
    TAXI_NUMBER,
    THANK,
    TRAIN,
    TRAIN_LEAVE,
    USER_ACTION,
    VENUE_DOMAINS,
    WELCOME,
    mask_of,
)

_TRAIN_JOURNEY = mask_of(FIELD_OF["train", slot] for slot in ("day", "depart", "dest"))
_TAXI_ROUTE, _TAXI_TIMES = mask_of([TAXI_DEPART, TAXI_DEST]), mask_of([TAXI_ARRIVE, TAXI_LEAVE])
_TAXI_BOOKING = mask_of([TAXI_CAR, TAXI_NUMBER])


@rule
def _say(action: np.ndarray, room: int, domain: int, intent: int, slot: int) -> int:
    index = wide(SYSTEM_ACTION[domain, intent, slot, 0])
    if room == 0 or index < 0 or has_action(action, index):
        return room
    add_action(action, index)
    return room - 1


@shared_rule
def _say_fields(action: np.ndarray, room: int, domain: int, intent: int, fields: int) -> int:
    while fields:
        field, fields = pop(fields)
        room = _say(action, room, domain, intent, FIELD_SLOT[field])
    return room


@rule
def _said_last(view: SystemView, domain: int, intent: int, fields: int) -> bool:
    while fields:
        field, fields = pop(fields)
        index = wide(SYSTEM_ACTION[domain, intent, FIELD_SLOT[field], 0])
        if index >= 0 and has_action(view.own_acts, index):
            return True
    return False


@rule
def _just_requested(view: SystemView, domain: int) -> int:
    requested, fields = 0, view.requests & DOMAIN_FIELDS[domain]
    while fields:
        field, fields = pop(fields)
        if has_action(view.heard_acts, wide(USER_ACTION[domain, REQUEST, FIELD_SLOT[field], 0])):
            requested |= bit(field)
    return requested


@rule
def _no_offer_policy(view: SystemView, action: np.ndarray, room: int, domain: int, refined: bool) -> int:
    believed = view.believed & SEARCH_FIELDS[domain] if refined else 0
    # The train agent has no way to say that nothing matches, so it asks again.
    intent = REQUEST if domain == TRAIN else NOOFFER
    room = _say_fields(action, room, domain, intent, believed & view.just_told)
    room = _say_fields(action, room, domain, intent, believed)
    return _say(action, room, domain, NOOFFER, NO_SLOT)


@rule
def _confirm(view: SystemView, action: np.ndarray, room: int, domain: int) -> int:
    """Say back the new constraints; after a search that failed, which showed only some, all of them."""
    fields = SEARCH_FIELDS[domain]
    room = _say_fields(action, room, domain, INFORM, view.just_told & fields)
    if _said_last(view, domain, REQUEST if domain == TRAIN else NOOFFER, view.believed & fields):
        room = _say_fields(action, room, domain, INFORM, view.believed & fields)
    return room


@rule
def _booking_policy(
    view: SystemView, action: np.ndarray, room: int, domain: int, requests: int, refined: bool
) -> int:
    details = DETAIL_FIELDS[domain]
    prompted = requests & ANY_REF_FIELD != 0 or view.just_told & details != 0
    outdated = refined and view.believed & details != 0 and not has(view.booked, domain)
    if not (prompted or outdated) or not (domain == TRAIN or has(view.booking_domain, domain)):
        return room
    speaker, intent = (TRAIN, OFFERBOOKED) if domain == TRAIN else (BOOKING, BOOK)
    if has(view.refused, domain):
        return _say(action, room, BOOKING, NOBOOK, NO_SLOT)
    if refined and details & ~view.believed:
        return _say_fields(action, room, speaker, REQUEST, details & ~view.believed)
    if refined:
        # Details before the reference: the user stops listening for mistakes once it has one.
        room = _say_fields(action, room, speaker, intent, details)
    return _say(action, room, speaker, intent, REF_SLOT)


@rule
def _taxi_policy(view: SystemView, action: np.ndarray, room: int, refined: bool) -> int:
    missing = (_TAXI_ROUTE & ~view.believed) | (0 if view.believed & _TAXI_TIMES else bit(TAXI_LEAVE))
    if refined and missing:
        return _say_fields(action, room, TAXI, REQUEST, missing)
    return room if has(view.booked, TAXI) else _say_fields(action, room, TAXI, INFORM, _TAXI_BOOKING)


@rule
def _inform_policy(view: SystemView, action: np.ndarray, room: int, domain: int, refined: bool) -> int:
    """Put a row forward. Naming only what was asked about keeps precision high."""
    if has(VENUE_DOMAINS, domain):
        if not has_action(action, wide(SYSTEM_ACTION[domain, INFORM, NAME_SLOT, 0])):
            room = _say(action, room, domain, RECOMMEND, NAME_SLOT)
            room = _say(action, room, domain, INFORM, CHOICE_SLOT)
    elif domain == TRAIN:
        missing = _TRAIN_JOURNEY & ~view.believed
        if not missing and not view.believed & ANY_TIME_BOUND:
            missing = bit(TRAIN_LEAVE)
        if refined and missing:
            room = _say_fields(action, room, TRAIN, REQUEST, missing)
        elif not view.believed & DETAIL_FIELDS[TRAIN]:
            room = _say(action, room, TRAIN, OFFERBOOK, NO_SLOT)
        room = _say(action, room, TRAIN, INFORM, CHOICE_SLOT)
    else:
        room = _say(action, room, domain, INFORM, NAME_SLOT)
    return room


@rule
def _domain_policy(view: SystemView, action: np.ndarray, room: int, domain: int, refined: bool) -> int:
    if FIRST_BUCKET[domain] >= 0 and has(view.buckets, FIRST_BUCKET[domain]):
        return _no_offer_policy(view, action, room, domain, refined)
    requests = view.requests & DOMAIN_FIELDS[domain] if refined else _just_requested(view, domain)
    if refined:
        room = _confirm(view, action, room, domain)
    room = _say_fields(action, room, domain, INFORM, requests & ~ANY_REF_FIELD)
    if domain == TAXI:
        return _taxi_policy(view, action, room, refined)
    if DETAIL_FIELDS[domain]:
        room = _booking_policy(view, action, room, domain, requests, refined)
    if view.just_told & SEARCH_FIELDS[domain] or not (requests or view.just_told & DETAIL_FIELDS[domain]):
        room = _inform_policy(view, action, room, domain, refined)
    elif not requests and room > 1:
        # An involved agent should say something: the row that the details are for.
        room = _say(action, room, domain, INFORM, NAME_SLOT)
    return room


@rule
def _general_policy(view: SystemView, action: np.ndarray, room: int, silent: bool) -> None:
    if has(view.courtesies, GREET):
        room = _say(action, room, GENERAL, GREET, NO_SLOT)
    if has(view.courtesies, THANK):
        room = _say(action, room, GENERAL, WELCOME, NO_SLOT)
    if view.user_ended or has(view.courtesies, BYE):
        _say(action, room, GENERAL, BYE, NO_SLOT)
    elif silent and not has(view.courtesies, GREET):
        _say(action, room, GENERAL, REQMORE, NO_SLOT)


@rule
def rule_system(view: SystemView, action: np.ndarray, max_acts: int, refined: bool) -> None:
    room, domains = max_acts, view.involved
    while domains:
        domain, domains = pop(domains)
        room = _domain_policy(view, action, room, domain, refined)
    _general_policy(view, action, room, room == max_acts)
