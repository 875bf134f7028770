"""The system's side of the game: it hears the user, speaks, and commits to what it said."""

import numpy as np

from multiwoz_env.core.acts import act_at, append, subject
from multiwoz_env.core.belief import answer_references, believe, hear_references, outdate_references, revise
from multiwoz_env.core.bits import add_action, bit, clear, has, has_action, pop, pop_action, rule, wide
from multiwoz_env.core.booking import RECEIPT_FIELDS, is_booking_act, is_refused, reference, write_entry
from multiwoz_env.core.listening import tells
from multiwoz_env.core.offers import offer_another, offered_row, row_after, taxi_ticket
from multiwoz_env.core.search import cell
from multiwoz_env.core.state import NO_ROW, Db, Dialog, Exchange, Matches, Rules, Utterance
from multiwoz_env.encoding.codes import (
    ALL_DOMAINS,
    ANY_DETAIL_FIELD,
    ANY_REF_FIELD,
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
    LINK,
    NAME_FIELDS,
    NAME_SLOT,
    NO_FIELD,
    NO_SLOT,
    NO_VALUE,
    NOBOOK,
    NOOFFER,
    NUMBER,
    PAYLOAD,
    REF_SLOT,
    REQALTS,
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
    WORD_BITS,
)

UNFILLABLE = -1
_ANY_BIT = WORD_BITS - 1  # keeps NO_FIELD a valid shift
_ENTRY_FIELDS = RECEIPT_FIELDS | ANY_DETAIL_FIELD | int(SEARCH_FIELDS[TAXI])


@rule
def _hear_wish(d: Dialog, domain: int, intent: int, slot: int) -> None:
    """Acts for which the observation has no bit: "another one", "which one?" and "no booking"."""
    view = d.system
    view.another |= bit(domain) if intent == REQALTS else 0
    view.declined |= bit(domain) if intent == NOBOOK else 0
    if intent == REQALTS or slot == NAME_SLOT or slot == CHOICE_SLOT:
        view.named &= ~bit(domain)
        add_action(view.heard_acts, wide(USER_ACTION[domain, INFORM, NO_SLOT, 0]))


@rule
def hear(d: Dialog, db: Db, heard: Utterance, matches: Matches) -> None:
    view = d.system
    clear(view.heard_acts, USER_WORDS)
    view.involved = view.just_told = view.courtesies = view.another = changed = referring = 0
    for index in range(heard.count):
        domain, intent, slot, rank, value = act_at(heard, index)
        add_action(view.heard_acts, wide(USER_ACTION[domain, intent, slot, 0]))
        field = FIELD[domain, slot]
        view.involved |= bit(domain) & ALL_DOMAINS
        if domain == GENERAL:
            view.courtesies |= bit(intent)
        elif intent == REQUEST and field != NO_FIELD and has(ANY_REQUEST_FIELD, field):
            view.requests |= bit(field)
        elif intent == INFORM and 0 <= field < CONSTRAINT_COUNT:
            if value >= LINK and rank == 0:
                d.source[field] = value & PAYLOAD
                referring |= bit(field)
            elif value != NO_VALUE and rank == 0:
                view.just_told |= bit(field)
                changed |= believe(d, field, value)
        elif domain < DOMAIN_COUNT:
            _hear_wish(d, domain, intent, slot)
    view.pending &= ~(view.just_told | referring)
    d.borrowed &= ~(view.just_told | referring)
    if referring:
        changed |= hear_references(d, referring)
        view.just_told |= referring & ~view.pending
    view.user_ended = d.user_ended
    d.ever_involved |= view.involved
    revise(d, db, view.involved, changed, matches)
    domains = view.involved
    while domains:
        domain, domains = pop(domains)
        d.domain[domain].involved_at = d.utterances
        view.declined &= ~bit(domain) if view.just_told & DETAIL_FIELDS[domain] else -1
        if has(view.another, domain):
            offer_another(d, db, domain, matches)
    if d.borrowed | view.pending | view.wanted:
        outdate_references(d, db, matches)
    _choose_booking_domain(d)


@rule
def _urgency(d: Dialog, domain: int) -> int:
    """Of a booking: the user has just spoken of it, or it has details and no current entry."""
    view = d.system
    spoken_of = view.just_told & DETAIL_FIELDS[domain] | view.requests & ANY_REF_FIELD & DOMAIN_FIELDS[domain]
    return 2 * (spoken_of != 0) + (
        view.believed & DETAIL_FIELDS[domain] != 0 and not has(view.booked, domain)
    )


@rule
def _choose_booking_domain(d: Dialog) -> None:
    mentioned = d.system.involved & HOTEL_AND_RESTAURANT
    if mentioned == HOTEL_AND_RESTAURANT:
        mentioned = bit(RESTAURANT if _urgency(d, RESTAURANT) > _urgency(d, HOTEL) else HOTEL)
    if mentioned:
        d.system.booking_domain = mentioned


@rule
def taxi_value(d: Dialog, db: Db, field: int) -> int:
    if field == TAXI_CAR:
        cars = db.options[TAXI_CAR]
        return wide(db.option_values[cars.first + taxi_ticket(d) % cars.count])
    return TAXI_PHONE | taxi_ticket(d) if field == TAXI_NUMBER else wide(d.belief[field])


@rule
def can_fill(
    d: Dialog, domain: int, intent: int, slot: int, field: int, rank: int, count: int, known: int
) -> bool:
    """Whether an act has something to say, with `count` matching rows and values for the `known` fields."""
    if domain == BOOKING:  # no hotel or restaurant has been spoken of
        return False
    if domain == GENERAL or intent == REQUEST:
        return True
    if domain == TAXI:
        return has(known | RECEIPT_FIELDS, field)
    if intent == NOBOOK:
        return has(d.system.refused, domain)
    if intent == NOOFFER:
        return count == 0 and (slot == NO_SLOT or has(known, field))
    if count <= rank or (intent == BOOK and has(d.system.refused, domain)):
        return False
    return field == NO_FIELD or has(known | ~ANY_DETAIL_FIELD, field)


@rule
def _fill(d: Dialog, db: Db, domain: int, intent: int, slot: int, rank: int, matches: Matches) -> int:
    """The value that an act takes, or UNFILLABLE."""
    domain, field = subject(d, domain, slot)
    count = wide(d.domain[domain].count) if domain < DOMAIN_COUNT else 0
    if not can_fill(d, domain, intent, slot, field, rank, count, d.constraining):
        return UNFILLABLE
    if domain == GENERAL or intent == REQUEST or intent == NOBOOK:
        return NO_VALUE
    if domain == TAXI:
        return taxi_value(d, db, field)
    if intent == NOOFFER:
        return NO_VALUE if slot == NO_SLOT else wide(d.belief[field])
    if slot == CHOICE_SLOT:
        return NUMBER | (count - rank)
    row = offered_row(d, db, domain, matches)
    d.domain[domain].named = row
    if slot == NO_SLOT:
        return NO_VALUE
    if slot == REF_SLOT:
        return reference(d, domain, row, d.belief)
    if has(ANY_DETAIL_FIELD, field):
        return wide(d.belief[field])
    return cell(db, row_after(d, db, domain, row, rank, matches) if rank else row, field)


@rule
def speak(d: Dialog, rules: Rules, db: Db, action: np.ndarray, exchange: Exchange, matches: Matches) -> None:
    sources = d.system.sources
    if sources:
        answer_references(d, db, action, exchange, matches)
    gate = GATE[d.system.involved | sources if rules.gated else ALL_DOMAINS]
    low, middle, high = action[0] & gate[0], action[1] & gate[1], action[2] & gate[2]
    while low | middle | high:
        index, low, middle, high = pop_action(low, middle, high)
        act = SYSTEM_ACT[index]
        domain, intent, slot, rank = wide(act[0]), wide(act[1]), wide(act[2]), wide(act[3])
        if rank == 0 or has_action(action, wide(SYSTEM_ACTION[domain, intent, slot, 0])):
            value = _fill(d, db, domain, intent, slot, rank, matches)
            if value != UNFILLABLE:
                append(exchange.said, domain, intent, slot, rank, value)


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
def _book(d: Dialog, rules: Rules, db: Db, domain: int, matches: Matches) -> bool:
    """Returns whether the ledger took it."""
    if domain == TAXI:
        if not has(d.system.booked, TAXI):
            d.ledger[TAXI_CAR] = d.ledger[TAXI_NUMBER] = NO_VALUE
        write_entry(d, db, domain, NO_ROW, d.belief)
        return True
    # The corpus's wizards booked rows that their labels often do not name.
    row = offered_row(d, db, domain, matches) if rules.corpus else wide(d.domain[domain].named)
    if row == NO_ROW or has(d.system.refused, domain):
        return False
    write_entry(d, db, domain, row, d.belief)
    return True


@rule
def commit(
    d: Dialog, rules: Rules, db: Db, exchange: Exchange, receipts: np.ndarray, matches: Matches
) -> int:
    """Returns the domains that spoke, `booking` and `general` among them. `receipts` is scratch space."""
    view, said = d.system, exchange.said
    clear(view.own_acts, SYSTEM_WORDS)
    speakers = bookings = quoted = 0
    for index in range(said.count):
        spoken_domain, intent, slot, rank, value = act_at(said, index)
        add_action(view.own_acts, wide(SYSTEM_ACTION[spoken_domain, intent, slot, rank]))
        speakers |= bit(spoken_domain)
        domain, field = subject(d, spoken_domain, slot)
        if domain >= DOMAIN_COUNT or (slot != NO_SLOT and value <= DONTCARE):
            continue
        told = bit(field & _ANY_BIT) * (tells(intent, field & _ANY_BIT) & (field != NO_FIELD))
        view.requests &= ~told
        view.named |= wide(told & NAME_FIELDS != 0) << domain
        books = is_booking_act(spoken_domain, intent, slot)
        if rules.words_book and (books or (domain == TAXI and intent == INFORM)):
            bookings |= wide(books) << domain
            if field != NO_FIELD and has(_ENTRY_FIELDS, field) and UNKNOWN < value < LINK:
                receipts[field], quoted = value, quoted | bit(field)
    exchange.refused = bookings & view.refused
    while bookings:
        domain, bookings = pop(bookings)
        # A system from outside is its own booking service: it books what it says that it books.
        fields = quoted & DOMAIN_FIELDS[domain] if _book(d, rules, db, domain, matches) else 0
        while fields:
            field, fields = pop(fields)
            d.ledger[field] = receipts[field]
    d.system_acts += said.count
    return speakers
