"""The user's side of the game: it speaks, commits to what it said, and hears the system."""

import numpy as np

from multiwoz_env.core.acts import act_at, append, subject
from multiwoz_env.core.bits import add_action, bit, clear, has, has_action, pop, pop_action, rule, wide
from multiwoz_env.core.intrinsics import size
from multiwoz_env.core.search import satisfies
from multiwoz_env.core.state import Dialog, Exchange, Rules, Utterance
from multiwoz_env.encoding.codes import (
    ANY_DETAIL_FIELD,
    ANY_REF_FIELD,
    BOOK,
    CONSTRAINT_COUNT,
    DETAIL_FIELDS,
    DOMAIN_COUNT,
    DOMAIN_FIELDS,
    DONTCARE,
    END_ACTION,
    FIELD,
    GENERAL,
    INFORM,
    INFORMING_INTENTS,
    MAX_RANKS,
    NO_FIELD,
    NO_VALUE,
    NOBOOK,
    NOOFFER,
    REQUEST,
    REQUEST_POSITION,
    SEARCH_FIELDS,
    SYSTEM_ACTION,
    SYSTEM_WORDS,
    UNKNOWN,
    USER_ACT,
    USER_ACTION,
    USER_WORDS,
    WORD_BITS,
)

TOO_MANY_ANSWERS = -1


@rule
def current_value(d: Dialog, field: int) -> int:
    value = wide(d.goal.first[field] if has(d.user.first_choice, field) else d.goal.final[field])
    return DONTCARE if value == NO_VALUE else value


@rule
def may_say(d: Dialog, domain: int, field: int) -> bool:
    if domain == GENERAL:
        return True
    about_booking = field != NO_FIELD and has(ANY_DETAIL_FIELD | ANY_REF_FIELD, field)
    return has(d.user.open, domain) and (has(d.goal.bookings, domain) or not about_booking)


@rule
def speak(d: Dialog, action: np.ndarray, exchange: Exchange) -> None:
    exchange.ended = has_action(action, END_ACTION)
    low, middle, high = action[0], action[1] & ~bit(END_ACTION - WORD_BITS), 0
    while low | middle:
        index, low, middle, high = pop_action(low, middle, high)
        domain, intent, slot = wide(USER_ACT[index, 0]), wide(USER_ACT[index, 1]), wide(USER_ACT[index, 2])
        field = FIELD[domain, slot]
        if may_say(d, domain, field):
            value = current_value(d, field) if intent == INFORM and field != NO_FIELD else NO_VALUE
            append(exchange.said, domain, intent, slot, 0, value)


@rule
def commit(d: Dialog, exchange: Exchange) -> int:
    """Returns how many search constraints were still to say, summed over the requests made."""
    user = d.user
    clear(user.own_acts, USER_WORDS)
    told = requested = domains = 0
    for index in range(exchange.said.count):
        domain, intent, slot, _, _ = act_at(exchange.said, index)
        add_action(user.own_acts, wide(USER_ACTION[domain, intent, slot, 0]))
        field = FIELD[domain, slot]
        if domain < DOMAIN_COUNT:
            domains |= bit(domain)
        if intent == INFORM and 0 <= field < CONSTRAINT_COUNT:
            told |= bit(field)
        elif intent == REQUEST and field != NO_FIELD:
            requested |= bit(field)
    news = told & user.to_say
    user.to_say &= ~told
    user.said |= told
    user.covered |= requested
    user.mentioned |= domains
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
def _note_answer(d: Dialog, field: int, value: int, first_of_turn: bool) -> None:
    """Keep one turn's values. More than any policy can give count as none, or a list of all would do."""
    answers = d.answers[REQUEST_POSITION[field]]
    if first_of_turn:
        clear(answers, MAX_RANKS)
    for rank in range(MAX_RANKS):
        if answers[rank] == NO_VALUE or answers[rank] == value:
            answers[rank] = value
            return
    for rank in range(MAX_RANKS):
        answers[rank] = TOO_MANY_ANSWERS


@rule
def _fall_back(d: Dialog, fields: int) -> None:
    """Move to the final choice. A first-choice constraint that it lacks must be taken back, if said."""
    user = d.user
    changed = user.first_choice & fields
    user.to_say = (user.to_say & ~changed) | (changed & (d.goal.constraints | user.said))
    user.said &= ~changed
    user.first_choice &= ~changed


@rule
def _open_domains(d: Dialog) -> None:
    d.user.open |= d.user.mentioned & d.goal.domains
    for place in range(1, d.goal.length):
        if has(d.user.mentioned, d.goal.order[place - 1]):
            d.user.open |= bit(d.goal.order[place])


@rule
def hear(d: Dialog, rules: Rules, heard: Utterance) -> int:
    """Returns the fields that were informed for the first time."""
    user = d.user
    clear(user.heard_acts, SYSTEM_WORDS)
    right = wrong = given = informed = asked = no_offer = no_book = domains = 0
    for index in range(heard.count):
        spoken_domain, intent, slot, rank, value = act_at(heard, index)
        add_action(user.heard_acts, wide(SYSTEM_ACTION[spoken_domain, intent, slot, rank]))
        domain, field = subject(d, spoken_domain, slot)
        if domain >= DOMAIN_COUNT:
            continue
        domains |= bit(domain)
        no_offer |= bit(domain) if intent == NOOFFER else 0
        no_book |= bit(domain) if intent == NOBOOK else 0
        if field == NO_FIELD:
            continue
        if intent == REQUEST or (intent == NOOFFER and not has(d.goal.first_constraints, field)):
            asked |= bit(field)
        if intent == REQUEST or value == NO_VALUE or value == DONTCARE:
            continue
        if has(user.said, field) and value != UNKNOWN:
            wanted = current_value(d, field)
            if wanted == DONTCARE or satisfies(field, wanted, value):
                right |= bit(field)
            else:
                wrong |= bit(field)
        if has(INFORMING_INTENTS, intent) or intent == BOOK:
            if has(d.goal.requests, field):
                _note_answer(d, field, value, not has(given, field))
            given |= bit(field)
            informed |= bit(field) if domain == spoken_domain and intent != BOOK else 0

    user.asked = asked
    user.refused = no_offer | no_book
    user.inconsistent = 0 if rules.corpus else wrong & ~right
    user.to_say |= user.inconsistent
    while domains:
        domain, domains = pop(domains)
        if has(no_offer, domain):
            _fall_back(d, SEARCH_FIELDS[domain])
        if has(no_book, domain):
            _fall_back(d, DETAIL_FIELDS[domain])
        if not user.to_say & SEARCH_FIELDS[domain]:
            user.requests &= ~(given & DOMAIN_FIELDS[domain])
        if given & ANY_REF_FIELD & DOMAIN_FIELDS[domain] and not user.to_say & DOMAIN_FIELDS[domain]:
            user.bookings &= ~bit(domain)
    user.covered |= given
    user.answered |= given & d.goal.requests
    first_mentions = informed & ~user.informed
    user.informed |= informed
    _open_domains(d)
    return first_mentions
