"""The user's side of the game: it speaks, commits to what it said, and hears the system."""

import numpy as np

from multiwoz_env.core.acts import act_at, append, subject
from multiwoz_env.core.bits import add_action, bit, clear, has, has_action, pop, pop_action, rule, wide
from multiwoz_env.core.intrinsics import size
from multiwoz_env.core.listening import contradicts, current_value, take_one_row, tells
from multiwoz_env.core.rng import happens
from multiwoz_env.core.state import Dialog, Exchange, Rules, Utterance
from multiwoz_env.encoding.codes import (
    ANY_DETAIL_FIELD,
    ANY_REF_FIELD,
    ANY_SOURCE,
    ANY_TIME_BOUND,
    BOOKING,
    CONSTRAINT_COUNT,
    DETAIL_FIELDS,
    DOMAIN_COUNT,
    DOMAIN_FIELDS,
    DONTCARE,
    END_ACTION,
    FIELD,
    FIELDS_OF_DOMAINS,
    GENERAL,
    INFORM,
    INFORMING_INTENTS,
    LINK,
    NAME_FIELDS,
    NO_FIELD,
    NO_VALUE,
    NOBOOK,
    NOOFFER,
    OFFERBOOK,
    PAYLOAD,
    REQALTS,
    REQUEST,
    SEARCH_FIELDS,
    SYSTEM_ACTION,
    SYSTEM_WORDS,
    TRAIN_ID,
    UNKNOWN,
    USER_ACT,
    USER_ACTION,
    USER_WORDS,
    WORD_BITS,
)

_TRAIN_NAMES = ANY_TIME_BOUND | 1 << TRAIN_ID


@rule
def may_say(d: Dialog, domain: int, field: int) -> bool:
    if domain == GENERAL:
        return True
    about_booking = field != NO_FIELD and has(ANY_DETAIL_FIELD | ANY_REF_FIELD, field)
    return has(d.user.open, domain) and (has(d.goal.bookings, domain) or not about_booking)


@rule
def _refers(d: Dialog, field: int) -> bool:
    """What only the system knows is always referred to; the user's own value only at its first mention."""
    user = d.user
    common_ground = has(user.said & ~user.first_choice, wide(d.goal.source[field])) and not has(
        user.said, field
    )
    return has(d.goal.follows, field) or common_ground


@rule
def speak(d: Dialog, rules: Rules, action: np.ndarray, exchange: Exchange) -> None:
    exchange.ended = has_action(action, END_ACTION)
    low, middle, high = action[0], action[1] & ~bit(END_ACTION - WORD_BITS), 0
    while low | middle:
        index, low, middle, high = pop_action(low, middle, high)
        domain, intent, slot = wide(USER_ACT[index, 0]), wide(USER_ACT[index, 1]), wide(USER_ACT[index, 2])
        field = FIELD[domain, slot]
        if may_say(d, domain, field):
            value = NO_VALUE
            if intent == INFORM and field != NO_FIELD:
                by_reference = rules.references and has(d.goal.links, field) and _refers(d, field)
                value = LINK | wide(d.goal.source[field]) if by_reference else current_value(d, field)
            append(exchange.said, domain, intent, slot, 0, value)


@rule
def _pick(d: Dialog, domain: int, name_field: int, name: int) -> None:
    d.heard[name_field], d.user.renamed = name, True
    d.user.named = d.user.named & ~DOMAIN_FIELDS[domain] | bit(name_field)


@rule
def commit(d: Dialog, exchange: Exchange) -> int:
    """Returns how many search constraints were still to say, summed over the requests made."""
    user = d.user
    clear(user.own_acts, USER_WORDS)
    told = requested = domains = 0
    for index in range(exchange.said.count):
        domain, intent, slot, _, value = act_at(exchange.said, index)
        add_action(user.own_acts, wide(USER_ACTION[domain, intent, slot, 0]))
        field = FIELD[domain, slot]
        if domain < DOMAIN_COUNT:
            domains |= bit(domain)
        if intent == INFORM and 0 <= field < CONSTRAINT_COUNT:
            told |= bit(field)
            if LINK <= value < LINK + ANY_SOURCE:
                user.referred |= bit(value & PAYLOAD)
            elif has(NAME_FIELDS, field) and value > UNKNOWN:
                _pick(d, domain, field, value)
        elif intent == INFORM and field == TRAIN_ID and value > UNKNOWN:
            _pick(d, domain, field, value)
        elif intent == REQUEST and field != NO_FIELD:
            requested |= bit(field)
        elif intent == REQALTS and domain < DOMAIN_COUNT:
            _reopen(d, domain, SEARCH_FIELDS[domain])
    news = told & user.to_say
    user.progressed = (told & ~user.said | requested & ~user.requested | domains & ~user.mentioned) != 0
    user.to_say &= ~told
    user.said |= told
    user.requested |= requested
    user.mentioned |= domains
    user.topics = domains
    user.inconsistent = user.refused = 0
    d.user_ended = exchange.ended
    premature = 0
    while domains:
        domain, domains = pop(domains)
        _reopen(d, domain, news)
        premature += size(requested & DOMAIN_FIELDS[domain]) * size(user.to_say & SEARCH_FIELDS[domain])
    return premature


@rule
def _reopen(d: Dialog, domain: int, news: int) -> None:
    """A new search constraint outdates the answers and the booking; a new detail only the booking."""
    if news & SEARCH_FIELDS[domain]:
        d.user.requests |= d.goal.requests & DOMAIN_FIELDS[domain]
    if news & DOMAIN_FIELDS[domain]:
        d.user.bookings |= d.goal.bookings & bit(domain)


@rule
def fall_back(d: Dialog, fields: int) -> None:
    """Move to the final choice. A first-choice constraint that it lacks must be taken back, if said."""
    user = d.user
    changed = user.first_choice & fields
    user.to_say = (user.to_say & ~changed) | (changed & (d.goal.constraints | user.said))
    user.said &= ~changed
    user.first_choice &= ~changed
    user.progressed |= changed != 0


@rule
def _open_domains(d: Dialog) -> None:
    d.user.open |= d.user.mentioned & d.goal.domains
    for place in range(1, d.goal.length):
        if has(d.user.mentioned, wide(d.goal.order[place - 1])):
            d.user.open |= bit(wide(d.goal.order[place]))


@rule
def _heeded_after_goodbye(d: Dialog) -> int:
    """The answers to what it asked, and the name and reference of what it spoke of as it left."""
    return d.user.requested | FIELDS_OF_DOMAINS[d.user.topics] & (NAME_FIELDS | ANY_REF_FIELD)


@rule
def _noticed(d: Dialog, contradicted: int) -> int:
    fields = contradicted if d.manner.overlooks else 0
    while fields:
        field, fields = pop(fields)
        contradicted &= ~bit(field) if happens(d.partner_rng, d.manner.overlooks) else -1
    return contradicted


@rule
def _remember(d: Dialog, given: int, told: np.ndarray) -> None:
    """A train is known by the id and times heard last. Its own bound, said back to the user, is no time."""
    user = d.user
    times = given & ANY_TIME_BOUND & user.said
    while times:
        field, times = pop(times)
        if told[field] == current_value(d, field) and (user.named | given & ~bit(field)) & _TRAIN_NAMES:
            given &= ~bit(field)
    user.named &= ~_TRAIN_NAMES if given & _TRAIN_NAMES else -1
    user.named |= given & (NAME_FIELDS | ANY_TIME_BOUND)
    user.renamed |= given & NAME_FIELDS != 0
    user.answered |= given
    while given:
        field, given = pop(given)
        d.heard[field] = told[field]


@rule
def _settle(d: Dialog, domain: int, given: int, no_offer: int, no_book: int) -> None:
    user = d.user
    if has(no_offer, domain):
        fall_back(d, SEARCH_FIELDS[domain])
    if not user.to_say & SEARCH_FIELDS[domain]:
        user.requests &= ~(given & DOMAIN_FIELDS[domain])
    if has(no_book, domain):  # which voids any reference, be it of this very turn
        fall_back(d, DETAIL_FIELDS[domain])
        user.answered &= ~(ANY_REF_FIELD & DOMAIN_FIELDS[domain])
        user.bookings |= d.goal.bookings & bit(domain)
    elif given & ANY_REF_FIELD & DOMAIN_FIELDS[domain] and not user.to_say & DOMAIN_FIELDS[domain]:
        user.bookings &= ~bit(domain)


@rule
def hear(d: Dialog, rules: Rules, heard: Utterance, told: np.ndarray) -> int:
    """Returns the fields that were informed for the first time. `told` is scratch space for their values."""
    user = d.user
    clear(user.heard_acts, SYSTEM_WORDS)
    right = wrong = unwanted = given = several = informed = asked = no_offer = no_book = invited = domains = 0
    for index in range(heard.count):
        spoken_domain, intent, slot, rank, value = act_at(heard, index)
        add_action(user.heard_acts, wide(SYSTEM_ACTION[spoken_domain, intent, slot, rank]))
        domain, field = subject(d, spoken_domain, slot)
        if domain >= DOMAIN_COUNT:
            continue
        domains |= bit(domain)
        no_offer |= bit(domain) if intent == NOOFFER else 0
        no_book |= bit(domain) if intent == NOBOOK else 0
        invited |= (
            bit(domain) if intent == OFFERBOOK or (spoken_domain == BOOKING and intent == INFORM) else 0
        )
        if field == NO_FIELD:
            continue
        if intent == REQUEST or (intent == NOOFFER and not has(d.goal.first_constraints, field)):
            asked |= bit(field)
        if intent == REQUEST or value <= (UNKNOWN if has(ANY_REF_FIELD, field) else DONTCARE):
            continue
        if has(user.said, field) and value != UNKNOWN:
            if contradicts(d, field, value):
                wrong |= bit(field)
                # An outside user may skip a first choice, so the final one is never wrong for a booking.
                unwanted |= wide(value != d.goal.final[field]) << field
            else:
                right |= bit(field)
        if tells(intent, field):
            several |= bit(field) if has(given, field) and told[field] != value else 0
            told[field] = value
            given |= bit(field)
            informed |= bit(field) if domain == spoken_domain and has(INFORMING_INTENTS, intent) else 0

    wrong &= ~right
    user.answered &= ~(several & ANY_REF_FIELD)
    listing = domains if several else 0
    while listing:
        domain, listing = pop(listing)
        lost, objections = take_one_row(d, heard, domain, several, told)
        given, wrong = given & ~lost, wrong | objections
    given &= _heeded_after_goodbye(d) if d.user_ended else -1
    _remember(d, given, told)

    user.asked, user.invited, user.refused = asked, invited, no_offer | no_book
    user.unbookable = no_book
    user.inconsistent = 0 if rules.corpus else _noticed(d, wrong)
    user.to_say |= user.inconsistent
    open_before = (user.requests, user.bookings)
    while domains:
        domain, domains = pop(domains)
        _settle(d, domain, given, no_offer, no_book)
        if wrong & unwanted & DETAIL_FIELDS[domain] and not rules.corpus:  # some other booking's reference
            user.answered &= ~(given & ANY_REF_FIELD & DOMAIN_FIELDS[domain])
    closed = open_before[0] & ~user.requests | open_before[1] & ~user.bookings
    user.idle_turns = 0 if user.progressed or closed else user.idle_turns + 1
    first_mentions = informed & ~user.informed
    user.informed |= informed
    _open_domains(d)
    return first_mentions
