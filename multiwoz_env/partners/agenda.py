"""The agenda user (Schatzmann et al. 2007), in the manner that is drawn for each dialog.

Its stack is rebuilt from the user's state each turn, which does the work of pushing and cleaning. From
the top: corrections, answers to questions, then for the domain in hand its constraints, requests and booking.
"""

import numpy as np

from multiwoz_env.core.bits import add_action, bit, has, pop, rule, shared_rule, wide
from multiwoz_env.core.intrinsics import size
from multiwoz_env.core.rng import any_of, below, happens
from multiwoz_env.core.state import Dialog
from multiwoz_env.core.user import fall_back
from multiwoz_env.encoding.codes import (
    ANY_DETAIL_FIELD,
    ANY_REF_FIELD,
    ANY_SEARCH_FIELD,
    BYE,
    DETAIL_FIELDS,
    DOMAIN_FIELDS,
    END_ACTION,
    FIELD_DOMAIN,
    FIELD_SLOT,
    GENERAL,
    INFORM,
    NAME_FIELD,
    NAME_SLOT,
    NO_SLOT,
    NOBOOK,
    REQALTS,
    REQUEST,
    SEARCH_FIELDS,
    THANK,
    USER_ACTION,
    VENUE_DOMAINS,
)
from multiwoz_env.partners.manners import (
    ASKS_FOR_NAME,
    DECLINES,
    HASTY,
    PASSIVE,
    RETURNS,
    STRADDLES,
    TURN_LENGTHS,
    WANTS_ANOTHER,
)

LAST_TURN = 20  # of the plain agenda user; the others leave after idle turns
_MOST_ACTS = TURN_LENGTHS.max(axis=1)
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
def _is_unfinished(d: Dialog, domain: int) -> bool:
    user = d.user
    left = (user.to_say | user.requests & ~d.manner.deferred) & DOMAIN_FIELDS[domain]
    return left != 0 or has(user.bookings | ~user.mentioned, domain)


@rule
def _domain_in_hand(d: Dialog) -> int:
    """The first domain of the goal with something left to do."""
    for place in range(d.goal.length):
        if _is_unfinished(d, wide(d.goal.order[place])):
            return wide(d.goal.order[place])
    return _FINISHED


@rule
def _has_offer(d: Dialog, domain: int) -> bool:
    """It has said all that it looks for, and heard a name."""
    return has(d.user.named, NAME_FIELD[domain]) and not d.user.to_say & SEARCH_FIELDS[domain]


@shared_rule
def _think_again(d: Dialog) -> None:
    """Change its mind after an offer or a booking, or come back to what it left for the end."""
    manner, all_done = d.manner, _domain_in_hand(d) == _FINISHED
    manner.deferred *= not all_done
    if manner.wavering:
        field, _ = pop(manner.wavering)
        domain = FIELD_DOMAIN[field]
        ripe = not _is_unfinished(d, domain) or (has(ANY_SEARCH_FIELD, field) and _has_offer(d, domain))
        if all_done or (ripe and not has(manner.traits, RETURNS)):
            fall_back(d, manner.wavering)
            manner.wavering = 0


@rule
def _take_leave(d: Dialog, action: np.ndarray, satisfied: bool) -> None:
    _say(action, GENERAL, THANK if satisfied and happens(d.partner_rng, _THANKS) else BYE, NO_SLOT)
    add_action(action, END_ACTION)


@rule
def _urgent(d: Dialog, domain: int, fields: int, most: int) -> int:
    """Corrections, and answers to questions that it has not answered yet."""
    user = d.user
    informs = _some(d, user.inconsistent & user.to_say & fields, most)
    informs |= _some(d, user.asked & ~user.said & fields & ~informs, most - size(informs))
    # Refused with nothing to fall back on, or asked again and again: the system must have misheard.
    doubted = user.asked if user.idle_turns & 1 else 0
    refused = ANY_DETAIL_FIELD if has(wide(user.unbookable), domain) else ANY_SEARCH_FIELD
    if has(user.refused, domain) and not user.to_say & fields & refused:
        doubted = refused
    informs |= _some(d, doubted & user.said & fields & ~informs, most - size(informs))
    return informs


@rule
def _wants_another(d: Dialog, domain: int) -> bool:
    """Once, of a venue that it has not chosen itself, before it starts to book."""
    chosen = d.goal.constraints & bit(NAME_FIELD[domain]) | d.user.said & DETAIL_FIELDS[domain]
    return has(VENUE_DOMAINS, domain) and not chosen and _has_offer(d, domain)


@rule
def _forthcoming(d: Dialog, domain: int) -> int:
    """The fields that it gives unasked. A passive user waits to be asked, but not for ever."""
    user = d.user
    if not has(d.manner.traits, PASSIVE) or user.idle_turns or has(user.refused, domain):
        return -1
    return (
        (ANY_DETAIL_FIELD if has(user.invited, domain) else 0)
        | user.requested
        | d.goal.differing & ~user.first_choice
    )


@shared_rule
def _digress(d: Dialog, action: np.ndarray, domain: int, informs: int, room: int) -> None:
    """What some users add to a turn that has room left."""
    user, traits = d.user, d.manner.traits
    settled = not user.to_say & ~informs & SEARCH_FIELDS[domain]
    if room > 0 and has(traits, DECLINES) and has(user.invited & ~d.goal.bookings, domain):
        _say(action, domain, NOBOOK, NO_SLOT)
        room -= 1
    unnamed = has(VENUE_DOMAINS, domain) and not has(user.named | d.goal.constraints, NAME_FIELD[domain])
    if room > 0 and has(traits, ASKS_FOR_NAME) and settled and unnamed:
        _say(action, domain, REQUEST, NAME_SLOT)
        room -= 1
    for place in range(1, d.goal.length if has(traits, STRADDLES) and settled else 0):
        following = wide(d.goal.order[place])
        if d.goal.order[place - 1] == domain and has(user.open & ~user.mentioned, following):
            _say_fields(
                action, INFORM, _some(d, user.to_say & SEARCH_FIELDS[following] & ~d.goal.follows, room)
            )


@rule
def agenda_user(d: Dialog, action: np.ndarray, max_acts: int) -> None:
    user, manner, rng = d.user, d.manner, d.partner_rng
    if manner.wavering or manner.deferred:
        _think_again(d)
    domain = _domain_in_hand(d)
    gives_up = user.idle_turns >= manner.patience if manner.patience else d.utterances // 2 + 1 >= LAST_TURN
    if domain == _FINISHED or gives_up:
        _take_leave(d, action, domain == _FINISHED)
        return
    most = min(_MOST_ACTS[manner.style], max_acts)
    fields = DOMAIN_FIELDS[domain] & (
        ANY_SEARCH_FIELD | (ANY_DETAIL_FIELD if has(d.goal.bookings, domain) else 0)
    )
    informs = _urgent(d, domain, fields, most)
    if has(manner.traits, WANTS_ANOTHER) and not informs and _wants_another(d, domain):
        manner.traits &= ~bit(WANTS_ANOTHER)
        _say(action, domain, REQALTS, NO_SLOT)
        return

    length = TURN_LENGTHS[manner.style, below(rng, TURN_LENGTHS.shape[1])]
    length, to_say = min(max(length, size(informs) + 1), most), user.to_say & fields & _forthcoming(d, domain)
    hurries = has(manner.traits, HASTY) and has(user.mentioned, domain) and happens(rng, _GOES_STRAIGHT_ON)
    if not hurries:
        informs |= _some(d, to_say & ANY_SEARCH_FIELD & ~informs, length - size(informs))

    requests, unsaid = 0, user.to_say & fields & ANY_SEARCH_FIELD
    if hurries or (not unsaid & ~informs and (not unsaid or happens(rng, _GOES_STRAIGHT_ON))):
        requests = _some(d, user.requests & ~manner.deferred & DOMAIN_FIELDS[domain], length - size(informs))
        details = user.to_say & fields & ANY_DETAIL_FIELD
        if (details or has(user.bookings, domain)) and (not requests or happens(rng, _GOES_STRAIGHT_ON)):
            informs |= _some(d, details & to_say & ~informs, length - size(informs) - size(requests))
            if not details & ~informs and (not details or happens(rng, _ASKS_FOR_REFERENCE)):
                room = length - size(informs) - size(requests)
                requests |= _some(d, ANY_REF_FIELD & DOMAIN_FIELDS[domain], room)
    if hurries and not informs and not requests & ~user.requested:  # it has nothing new to hurry on to
        informs, requests = (
            _some(d, to_say & ANY_SEARCH_FIELD, length) or informs,
            requests * (not to_say & ANY_SEARCH_FIELD),
        )

    # A question that it has answered before comes last, or a system that asks everything would stall it.
    informs |= _some(d, user.asked & fields & ~informs, most - size(informs) - size(requests))
    if not informs and not (requests and (has(user.mentioned, domain) or most == 1)):
        _say(action, domain, INFORM, NO_SLOT)
        requests, length = _some(d, requests, most - 1), length - 1
    _say_fields(action, INFORM, informs)
    _say_fields(action, REQUEST, requests)
    if manner.traits:
        _digress(d, action, domain, informs, length - size(informs) - size(requests))
