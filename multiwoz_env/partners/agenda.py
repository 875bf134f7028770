"""The agenda user (Schatzmann et al. 2007).

Its stack is rebuilt from the user's state each turn, which does the work of pushing and cleaning. From
the top: corrections, answers to questions, then for the domain in hand its constraints, requests and booking.
It pops up to four acts.
"""

import numpy as np

from multiwoz_env.core.bits import add_action, bit, has, pop, rule, wide
from multiwoz_env.core.intrinsics import size
from multiwoz_env.core.rng import any_of, below, happens
from multiwoz_env.core.state import Dialog
from multiwoz_env.encoding.codes import (
    ANY_DETAIL_FIELD,
    ANY_REF_FIELD,
    ANY_SEARCH_FIELD,
    BYE,
    DOMAIN_FIELDS,
    END_ACTION,
    FIELD_DOMAIN,
    FIELD_SLOT,
    GENERAL,
    INFORM,
    NO_SLOT,
    REQUEST,
    THANK,
    USER_ACTION,
)

PATIENCE = 20
MAX_ACTS_PER_TURN = 4
_TURN_LENGTHS = np.array([1, 2, 2, 3, 3, 3, 4, 4, 4, 4, 4, 4])
_GOES_STRAIGHT_ON = 0.5
_ASKS_FOR_REFERENCE = 0.3
_THANKS = 0.8
_FINISHED = -1


@rule
def _say(action: np.ndarray, domain: int, intent: int, slot: int) -> None:
    add_action(action, wide(USER_ACTION[domain, intent, slot, 0]))


@rule
def _say_fields(action: np.ndarray, intent: int, fields: int) -> None:
    while fields:
        field, fields = pop(fields)
        _say(action, FIELD_DOMAIN[field], intent, FIELD_SLOT[field])


@rule
def _some(d: Dialog, fields: int, room: int) -> int:
    """As many of `fields` as there is room for, drawn at random."""
    for _ in range(size(fields) - max(room, 0)):
        fields &= ~bit(any_of(d.partner_rng, fields))
    return fields


@rule
def _domain_in_hand(d: Dialog) -> int:
    """The first domain of the goal with something left to do."""
    user = d.user
    for place in range(d.goal.length):
        domain = d.goal.order[place]
        if (user.to_say | user.requests) & DOMAIN_FIELDS[domain] or has(
            user.bookings | ~user.mentioned, domain
        ):
            return domain
    return _FINISHED


@rule
def _take_leave(d: Dialog, action: np.ndarray, satisfied: bool) -> None:
    _say(action, GENERAL, THANK if satisfied and happens(d.partner_rng, _THANKS) else BYE, NO_SLOT)
    add_action(action, END_ACTION)


@rule
def _urgent(d: Dialog, domain: int, fields: int) -> int:
    """Corrections, and answers to questions that it has not answered yet."""
    user = d.user
    informs = _some(
        d, (user.inconsistent & user.to_say | user.asked & ~user.said) & fields, MAX_ACTS_PER_TURN
    )
    if has(user.refused, domain) and not user.inconsistent & fields and not user.to_say & fields:
        # Refused with nothing to fall back on: the system must have misheard, so say it again.
        informs |= _some(d, user.said & fields, MAX_ACTS_PER_TURN - size(informs))
    return informs


@rule
def agenda_user(d: Dialog, action: np.ndarray) -> None:
    user = d.user
    domain = _domain_in_hand(d)
    if domain == _FINISHED or d.utterances // 2 + 1 >= PATIENCE:
        _take_leave(d, action, domain == _FINISHED)
        return
    fields = DOMAIN_FIELDS[domain] & (
        ANY_SEARCH_FIELD | (ANY_DETAIL_FIELD if has(d.goal.bookings, domain) else 0)
    )

    informs = _urgent(d, domain, fields)
    length = max(
        _TURN_LENGTHS[below(d.partner_rng, len(_TURN_LENGTHS))], min(size(informs) + 1, MAX_ACTS_PER_TURN)
    )
    informs |= _some(d, user.to_say & fields & ANY_SEARCH_FIELD & ~informs, length - size(informs))

    requests = 0
    if not informs & user.to_say & ANY_SEARCH_FIELD or happens(d.partner_rng, _GOES_STRAIGHT_ON):
        requests = _some(d, user.requests & DOMAIN_FIELDS[domain], length - size(informs))
        if has(user.bookings, domain) and (not requests or happens(d.partner_rng, _GOES_STRAIGHT_ON)):
            details = user.to_say & fields & ANY_DETAIL_FIELD
            informs |= _some(d, details & ~informs, length - size(informs) - size(requests))
            if not details & ~informs and (not details or happens(d.partner_rng, _ASKS_FOR_REFERENCE)):
                requests |= _some(
                    d, ANY_REF_FIELD & DOMAIN_FIELDS[domain], length - size(informs) - size(requests)
                )

    # A question that it has answered before comes last, or a system that asks everything would stall it.
    informs |= _some(d, user.asked & fields & ~informs, MAX_ACTS_PER_TURN - size(informs) - size(requests))
    if not informs and not has(user.mentioned, domain):
        _say(action, domain, INFORM, NO_SLOT)
        requests = _some(d, requests, MAX_ACTS_PER_TURN - 1)
    _say_fields(action, INFORM, informs)
    _say_fields(action, REQUEST, requests)
