"""The system's side of the game: it hears the user, speaks, and commits to what it said."""

import numpy as np

from multiwoz_env.core.acts import act_at, append, subject
from multiwoz_env.core.bits import add_action, bit, clear, has, has_action, pop, pop_action, rule, wide
from multiwoz_env.core.booking import is_booking_act, is_refused, reference, show_booking, write_entry
from multiwoz_env.core.offers import offered_row, row_after, search_again, taxi_ticket
from multiwoz_env.core.search import cell
from multiwoz_env.core.state import NO_ROW, Db, Dialog, Matches, Rules, Utterance
from multiwoz_env.encoding.codes import (
    ALL_DOMAINS,
    ANY_DETAIL_FIELD,
    ANY_REQUEST_FIELD,
    BOOK,
    BOOKING,
    CHOICE_SLOT,
    CONSTRAINT_COUNT,
    DETAIL_FIELDS,
    DOMAIN_COUNT,
    DOMAIN_FIELDS,
    DONTCARE,
    FIELD,
    GATE,
    GENERAL,
    HOTEL,
    HOTEL_AND_RESTAURANT,
    INFORM,
    INFORMING_INTENTS,
    NO_FIELD,
    NO_SLOT,
    NO_VALUE,
    NOBOOK,
    NOOFFER,
    NUMBER,
    REF_SLOT,
    REQUEST,
    RESTAURANT,
    SEARCH_FIELDS,
    SYSTEM_ACT,
    SYSTEM_ACTION,
    SYSTEM_WORDS,
    TAXI,
    TAXI_CAR,
    TAXI_NUMBER,
    TAXI_PHONE,
    UNKNOWN,
    USER_ACTION,
    USER_WORDS,
)

UNFILLABLE = -1


@rule
def hear(d: Dialog, db: Db, heard: Utterance, matches: Matches) -> None:
    view = d.system
    clear(view.heard_acts, USER_WORDS)
    view.involved = view.just_told = view.courtesies = changed = 0
    for index in range(heard.count):
        domain, intent, slot, rank, value = act_at(heard, index)
        add_action(view.heard_acts, wide(USER_ACTION[domain, intent, slot, 0]))
        field = FIELD[domain, slot]
        view.involved |= bit(domain) & ALL_DOMAINS
        if domain == GENERAL:
            view.courtesies |= bit(intent)
        elif intent == REQUEST and field != NO_FIELD:
            view.requests |= bit(field) & ANY_REQUEST_FIELD
        elif intent == INFORM and 0 <= field < CONSTRAINT_COUNT and value != NO_VALUE and rank == 0:
            view.just_told |= bit(field)
            changed |= bit(field) if d.belief[field] != value else 0
            d.belief[field] = value
            d.constraining = (
                d.constraining & ~bit(field) if value == DONTCARE else d.constraining | bit(field)
            )
    view.believed |= view.just_told
    view.user_ended = d.user_ended
    d.ever_involved |= view.involved
    domains = view.involved
    while domains:
        domain, domains = pop(domains)
        if changed & SEARCH_FIELDS[domain]:
            search_again(d, db, domain, matches)
        if changed & DOMAIN_FIELDS[domain]:
            show_booking(d, db, domain)
    _choose_booking_domain(d)


@rule
def _awaits_booking(d: Dialog, domain: int) -> bool:
    return d.system.believed & DETAIL_FIELDS[domain] != 0 and not has(d.system.booked, domain)


@rule
def _choose_booking_domain(d: Dialog) -> None:
    mentioned = d.system.involved & HOTEL_AND_RESTAURANT
    if mentioned == HOTEL_AND_RESTAURANT:
        restaurant = _awaits_booking(d, RESTAURANT) and not _awaits_booking(d, HOTEL)
        mentioned = bit(RESTAURANT if restaurant else HOTEL)
    if mentioned:
        d.system.booking_domain = mentioned


@rule
def _believed(d: Dialog, field: int) -> int:
    return wide(d.belief[field]) if has(d.constraining, field) else UNFILLABLE


@rule
def taxi_value(d: Dialog, db: Db, field: int) -> int:
    if field == TAXI_CAR:
        cars = db.options[TAXI_CAR]
        return wide(db.option_values[cars.first + taxi_ticket(d) % cars.count])
    return TAXI_PHONE | taxi_ticket(d) if field == TAXI_NUMBER else _believed(d, field)


@rule
def _fill(d: Dialog, db: Db, domain: int, intent: int, slot: int, rank: int, matches: Matches) -> int:
    """The value that an act takes, or UNFILLABLE."""
    domain, field = subject(d, domain, slot)
    if domain == BOOKING:
        return UNFILLABLE
    if domain == GENERAL or intent == REQUEST:
        return NO_VALUE
    if domain == TAXI:
        return taxi_value(d, db, field)
    count, refused = wide(d.domain[domain].count), has(d.system.refused, domain)
    if intent == NOBOOK:
        return NO_VALUE if refused else UNFILLABLE
    if intent == NOOFFER:
        return UNFILLABLE if count else NO_VALUE if slot == NO_SLOT else _believed(d, field)
    if count <= rank or (intent == BOOK and refused):
        return UNFILLABLE
    if slot == CHOICE_SLOT:
        return NUMBER | (count - rank)
    row = offered_row(d, db, domain, matches)
    d.domain[domain].named = row
    if slot == NO_SLOT:
        return NO_VALUE
    if slot == REF_SLOT:
        return reference(d, domain, row, d.belief)
    if has(ANY_DETAIL_FIELD, field):
        return _believed(d, field)
    return cell(db, row_after(d, db, domain, row, rank, matches) if rank else row, field)


@rule
def speak(d: Dialog, rules: Rules, db: Db, action: np.ndarray, said: Utterance, matches: Matches) -> None:
    gate = GATE[d.system.involved if rules.gated else ALL_DOMAINS]
    low, middle, high = action[0] & gate[0], action[1] & gate[1], action[2] & gate[2]
    while low | middle | high:
        index, low, middle, high = pop_action(low, middle, high)
        act = SYSTEM_ACT[index]
        domain, intent, slot, rank = wide(act[0]), wide(act[1]), wide(act[2]), wide(act[3])
        if rank == 0 or has_action(action, wide(SYSTEM_ACTION[domain, intent, slot, 0])):
            value = _fill(d, db, domain, intent, slot, rank, matches)
            if value != UNFILLABLE:
                append(said, domain, intent, slot, rank, value)


@rule
def book_through_service(d: Dialog, db: Db, domain: int, row: int, details: np.ndarray) -> int:
    """For a system that keeps its own state. Returns the reference, or NO_VALUE if it is refused."""
    if is_refused(d.goal, domain, details):
        return NO_VALUE
    write_entry(d, db, domain, row, details)
    if domain == TAXI:
        d.ledger[TAXI_CAR] = taxi_value(d, db, TAXI_CAR)
        d.ledger[TAXI_NUMBER] = taxi_value(d, db, TAXI_NUMBER)
    return reference(d, domain, row, details)


@rule
def _book(d: Dialog, rules: Rules, db: Db, domain: int, matches: Matches) -> None:
    if domain == TAXI:
        if not has(d.system.booked, TAXI):
            d.ledger[TAXI_CAR] = d.ledger[TAXI_NUMBER] = NO_VALUE
        write_entry(d, db, domain, NO_ROW, d.belief)
        return
    # The corpus's wizards booked rows that their labels often do not name.
    row = offered_row(d, db, domain, matches) if rules.corpus else wide(d.domain[domain].named)
    if row != NO_ROW and not has(d.system.refused, domain):
        write_entry(d, db, domain, row, d.belief)


@rule
def commit(d: Dialog, rules: Rules, db: Db, said: Utterance, matches: Matches) -> int:
    """Returns the domains that spoke, `booking` and `general` among them."""
    view = d.system
    clear(view.own_acts, SYSTEM_WORDS)
    speakers = bookings = car = number = 0
    for index in range(said.count):
        spoken_domain, intent, slot, rank, value = act_at(said, index)
        add_action(view.own_acts, wide(SYSTEM_ACTION[spoken_domain, intent, slot, rank]))
        speakers |= bit(spoken_domain)
        domain, field = subject(d, spoken_domain, slot)
        if domain >= DOMAIN_COUNT or (slot != NO_SLOT and value <= DONTCARE):
            continue
        if field != NO_FIELD and (has(INFORMING_INTENTS, intent) or intent == BOOK):
            view.requests &= ~bit(field)
        if rules.words_book and is_booking_act(spoken_domain, intent, slot, field):
            bookings |= bit(domain)
            car = value if field == TAXI_CAR else car
            number = value if field == TAXI_NUMBER else number
    while bookings:
        domain, bookings = pop(bookings)
        _book(d, rules, db, domain, matches)
    if car > UNKNOWN:
        d.ledger[TAXI_CAR] = car
    if number > UNKNOWN:
        d.ledger[TAXI_NUMBER] = number
    d.system_acts += said.count
    return speakers
