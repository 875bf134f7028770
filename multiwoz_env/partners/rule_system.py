"""The rule system (HCEDS, Algorithm 1): a request, inform or general policy per domain, then a merge.

It sees only the system's view, which is what the system agents observe with `context`. Acts are added
from the most to the least needed, so that it keeps to what a listener can take in. Each function takes and
returns the room left.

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
    DOMAIN_ACTIONS,
    DOMAIN_FIELDS,
    FIELD_OF,
    FIELD_SLOT,
    GENERAL,
    GREET,
    ID_SLOT,
    INFORM,
    NAME_FIELD,
    NAME_FIELDS,
    NAME_SLOT,
    NO_FIELD,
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
    USER_ACTION,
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
def _confirm(view: SystemView, constraining: int, action: np.ndarray, room: int, domain: int) -> int:
    """Say back the new constraints; after a search that failed, which showed only some, all of them."""
    fields = SEARCH_FIELDS[domain] & constraining
    room = _say_fields(action, room, domain, INFORM, view.just_told & fields)
    if _said_last(view, domain, REQUEST if domain == TRAIN else NOOFFER, fields):
        room = _say_fields(action, room, domain, INFORM, fields)
    return room


@rule
def _has_no_match(view: SystemView, domain: int) -> bool:
    return FIRST_BUCKET[domain] >= 0 and has(view.buckets, FIRST_BUCKET[domain])


@rule
def _known(view: SystemView) -> int:
    """What is believed, or will be once this turn's sources have spoken."""
    return view.believed | (view.pending if view.wanted else 0)


@rule
def _name(view: SystemView, action: np.ndarray, room: int, domain: int) -> int:
    """Name the row on offer, if that has not been done or it is about to change."""
    name = NAME_FIELD[domain]
    if name == NO_FIELD or (has(view.named, domain) and not view.pending & DOMAIN_FIELDS[domain]):
        return room
    if domain == TRAIN or has_action(action, wide(SYSTEM_ACTION[domain, INFORM, NAME_SLOT, 0])):
        return _say(action, room, domain, INFORM, FIELD_SLOT[name])
    return _say(action, room, domain, RECOMMEND, NAME_SLOT)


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
def _is_idle(view: SystemView, domain: int) -> bool:
    """The user spoke of the domain, and neither told nor asked anything."""
    return not (view.just_told | view.requests | view.pending) & DOMAIN_FIELDS[domain]


@rule
def _taxi_policy(view: SystemView, action: np.ndarray, room: int, refined: bool) -> int:
    times = 0 if view.believed & _TAXI_TIMES else bit(TAXI_LEAVE)
    missing = _TAXI_ROUTE & ~_known(view) | (_TAXI_TIMES & ~view.believed if _is_idle(view, TAXI) else times)
    if refined and missing:
        return _say_fields(action, room, TAXI, REQUEST, missing)
    current = has(view.booked, TAXI) and not view.pending & DOMAIN_FIELDS[TAXI]
    return room if current else _say_fields(action, room, TAXI, INFORM, _TAXI_BOOKING)


@rule
def _journey_gaps(view: SystemView) -> int:
    missing = _TRAIN_JOURNEY & ~view.believed
    return missing if missing or view.believed & ANY_TIME_BOUND else ANY_TIME_BOUND


@rule
def _lead_on(view: SystemView, action: np.ndarray, room: int, domain: int, refined: bool) -> int:
    """After a search: ask for what it lacks, offer to book, and say how many rows match."""
    speaker, offer = (TRAIN, OFFERBOOK) if domain == TRAIN else (BOOKING, INFORM)
    gaps = _journey_gaps(view) if domain == TRAIN else view.pending & ~_known(view) & DOMAIN_FIELDS[domain]
    if _is_idle(view, domain) and has(view.named | bit(TRAIN), domain):
        gaps |= SEARCH_FIELDS[domain] & ~view.believed & ~NAME_FIELDS
    if refined:
        room = _say_fields(action, room, domain, REQUEST, gaps)
    bookable = domain == TRAIN or has(view.booking_domain, domain)
    if bookable and not view.believed & DETAIL_FIELDS[domain] and not has(view.declined, domain):
        room = _say(action, room, speaker, offer, NO_SLOT)
    # A count invites the answer "any will do", so it is given only with news.
    return _say(action, room, domain, INFORM, CHOICE_SLOT) if view.just_told & SEARCH_FIELDS[domain] else room


@rule
def _domain_policy(view: SystemView, action: np.ndarray, room: int, domain: int, refined: bool) -> int:
    if _has_no_match(view, domain):
        return _no_offer_policy(view, action, room, domain, refined)
    requests = view.requests & DOMAIN_FIELDS[domain] if refined else _just_requested(view, domain)
    # The name comes before the answers, since the user stays until it has those.
    if (
        domain != TRAIN
        or requests
        or view.believed & DETAIL_FIELDS[TRAIN]
        or not _TRAIN_JOURNEY & ~view.believed
    ):
        room = _name(view, action, room, domain)
    room = _say_fields(action, room, domain, INFORM, requests & ~ANY_REF_FIELD)
    if domain == TAXI:
        return _taxi_policy(view, action, room, refined)
    if DETAIL_FIELDS[domain]:
        room = _booking_policy(view, action, room, domain, requests, refined)
    if view.just_told & SEARCH_FIELDS[domain] or not (requests or view.just_told & DETAIL_FIELDS[domain]):
        room = _lead_on(view, action, room, domain, refined)
    if not _has_spoken(action, domain) and (room > 1 or not view.just_told & DETAIL_FIELDS[domain]):
        # An involved agent should say something: the row that the talk is about.
        room = _say(action, room, domain, INFORM, ID_SLOT if domain == TRAIN else NAME_SLOT)
    return room


@rule
def _has_spoken(action: np.ndarray, domain: int) -> bool:
    own = DOMAIN_ACTIONS[domain]
    return action[0] & own[0] | action[1] & own[1] | action[2] & own[2] != 0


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
def rule_system(
    view: SystemView, constraining: int, action: np.ndarray, max_acts: int, refined: bool
) -> None:
    room, domains = max_acts, view.sources
    while domains:
        domain, domains = pop(domains)
        room = _say_fields(action, room, domain, INFORM, view.wanted & DOMAIN_FIELDS[domain])
    domains = view.involved if refined else 0
    while domains:
        domain, domains = pop(domains)
        room = room if _has_no_match(view, domain) else _confirm(view, constraining, action, room, domain)
    domains = view.involved
    while domains:
        domain, domains = pop(domains)
        room = _domain_policy(view, action, room, domain, refined)
    _general_policy(view, action, room, room == max_acts)
