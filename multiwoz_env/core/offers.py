"""Which row the system speaks of."""

import numpy as np

from multiwoz_env.core.acts import act_at, subject
from multiwoz_env.core.bits import bit, has, pop, rule, shared_rule, wide
from multiwoz_env.core.rng import below
from multiwoz_env.core.search import cell, fields_met, meets, next_match, nth_match, search
from multiwoz_env.core.state import NO_ROW, Db, Dialog, Matches, Utterance
from multiwoz_env.encoding.codes import (
    ANY_TIME_BOUND,
    ATTRACTION,
    BOOK,
    DOMAIN_COUNT,
    HOTEL,
    INFORM,
    NAME_FIELDS,
    NO_FIELD,
    OFFERBOOK,
    OFFERBOOKED,
    PAYLOAD,
    RECOMMEND,
    RESTAURANT,
    ROW_POSITION,
    SEARCH_FIELDS,
    SELECT,
    TAXI,
    TRAIN,
    TRAIN_ARRIVE,
    TRAIN_LEAVE,
    UNKNOWN,
    WORD_BITS,
)

COUNTED_DOMAINS = (ATTRACTION, HOTEL, RESTAURANT, TRAIN)
BUCKET_COUNT = 6
VENUE_BUCKET_BOUNDS, TRAIN_BUCKET_BOUNDS = np.array([0, 1, 2, 3, 4]), np.array([0, 2, 5, 10, 40])
FIRST_BUCKET = np.array(
    [
        COUNTED_DOMAINS.index(domain) * BUCKET_COUNT if domain in COUNTED_DOMAINS else -1
        for domain in range(DOMAIN_COUNT)
    ]
)


@rule
def _bucket_bound(domain: int, index: int) -> int:
    return TRAIN_BUCKET_BOUNDS[index] if domain == TRAIN else VENUE_BUCKET_BOUNDS[index]


@rule
def most_rows_shown(domain: int, count: int) -> int:
    """The highest count that an observation cannot tell from this one, if there is a highest."""
    for index in range(BUCKET_COUNT - 1):
        if count <= _bucket_bound(domain, index):
            return _bucket_bound(domain, index)
    return count


@rule
def set_count(d: Dialog, domain: int, count: int) -> None:
    d.domain[domain].count = count
    if FIRST_BUCKET[domain] >= 0:
        bucket = 0
        for index in range(BUCKET_COUNT - 1):
            bucket += count > _bucket_bound(domain, index)
        d.system.buckets &= ~((bit(BUCKET_COUNT) - 1) << FIRST_BUCKET[domain])
        d.system.buckets |= bit(FIRST_BUCKET[domain] + bucket)


@rule
def search_again(d: Dialog, db: Db, domain: int, matches: Matches) -> None:
    """After a change of belief. A venue stays on offer while it matches; a train or taxi is chosen anew."""
    state = d.domain[domain]
    if domain != TAXI:
        set_count(d, domain, search(db, domain, d.constraining, d.belief, matches))
    fields = d.constraining & SEARCH_FIELDS[domain]
    if domain == TAXI or domain == TRAIN or not meets(db, wide(state.offered), fields, d.belief):
        state.offered = NO_ROW
        d.system.named &= ~bit(domain)


@rule
def _closest_train(db: Db, field: int, wanted: int, matches: Matches) -> int:
    best, best_distance = NO_ROW, PAYLOAD
    for word in range(matches.first, matches.last):
        rows = matches.words[word]
        while rows:
            place, rows = pop(rows)
            distance = abs(cell(db, word * WORD_BITS + place, field) - wanted)
            if distance < best_distance:
                best, best_distance = word * WORD_BITS + place, distance
    return best


@shared_rule
def _choose_row(d: Dialog, db: Db, domain: int, matches: Matches) -> int:
    count = search(db, domain, d.constraining, d.belief, matches)
    bound = TRAIN_LEAVE if has(d.constraining, TRAIN_LEAVE) else TRAIN_ARRIVE
    if domain == TRAIN and has(d.constraining, bound):
        return _closest_train(db, bound, wide(d.belief[bound]), matches)
    return nth_match(matches, below(d.rng, count))


@rule
def offered_row(d: Dialog, db: Db, domain: int, matches: Matches) -> int:
    state = d.domain[domain]
    if state.offered == NO_ROW and state.count:
        state.offered = _choose_row(d, db, domain, matches)
    return wide(state.offered)


@rule
def put_on_offer(d: Dialog, db: Db, domain: int, row: int) -> None:
    if _fits(d, db, domain, row):
        d.domain[domain].offered = row


@shared_rule
def row_after(d: Dialog, db: Db, domain: int, row: int, rank: int, matches: Matches) -> int:
    """The match `rank` places after `row`, going round."""
    search(db, domain, d.constraining, d.belief, matches)
    while rank:
        row = next_match(matches, row)
        rank -= row != NO_ROW
    return row


@shared_rule
def offer_another(d: Dialog, db: Db, domain: int, matches: Matches) -> None:
    state = d.domain[domain]
    if state.offered != NO_ROW and state.count > 1 and domain != TAXI:
        state.offered = row_after(d, db, domain, wide(state.offered), 1, matches)
        d.system.booked &= ~bit(domain)


@rule
def taxi_ticket(d: Dialog) -> int:
    """A number that stands for the taxi on offer, and gives its car and phone."""
    if d.domain[TAXI].offered == NO_ROW:
        d.domain[TAXI].offered = 1 + below(d.rng, PAYLOAD)
    return wide(d.domain[TAXI].offered)


@shared_rule
def _row_with(d: Dialog, db: Db, domain: int, field: int, value: int) -> int:
    """Of the rows with this value, the one that fits the belief best: train ids and times repeat."""
    best, best_fit = NO_ROW, -1
    for row in range(db.rows[domain].first, db.rows[domain].first + db.rows[domain].count):
        if cell(db, row, field) == value:
            fit = fields_met(db, row, d.constraining & SEARCH_FIELDS[domain], d.belief)
            if fit > best_fit:
                best, best_fit = row, fit
    return best


@rule
def _follow_users_choice(d: Dialog, db: Db, matches: Matches) -> None:
    """A user who narrows the search to one row has chosen it over the one that the system named last."""
    for domain in range(DOMAIN_COUNT):
        if d.domain[domain].named != NO_ROW and d.domain[domain].count == 1:
            search(db, domain, d.constraining, d.belief, matches)
            d.domain[domain].named = nth_match(matches, 0)


@rule
def _fits(d: Dialog, db: Db, domain: int, row: int) -> bool:
    return meets(db, row, d.constraining & SEARCH_FIELDS[domain], d.belief)


@shared_rule
def _point_to_row(d: Dialog, db: Db, domain: int, field: int, value: int, rank: int) -> None:
    """Names, ids and times repeat, so a row that has the value and meets the belief stays the one meant."""
    state, by_time = d.domain[domain], has(ANY_TIME_BOUND, field)
    settled = _fits(d, db, domain, wide(state.named))
    if settled and (rank or cell(db, wide(state.named), field) == value):
        d.train_clue *= by_time or domain != TRAIN
        return
    row = _row_with(d, db, domain, field, value)
    if _fits(d, db, domain, row) or not (by_time or rank):
        state.named = row
        d.train_clue = field if by_time else d.train_clue * (domain != TRAIN)


@rule
def identify_rows(d: Dialog, db: Db, said: Utterance, matches: Matches) -> None:
    """Find the rows that acts from outside point to.

    A later clue overrules: a train's time, then a name or id, then a reference that is a row's position.
    Of several rows, it is the first that meets the belief.
    """
    _follow_users_choice(d, db, matches)
    if d.train_clue:
        _point_to_row(d, db, TRAIN, d.train_clue, cell(db, wide(d.domain[TRAIN].named), d.train_clue), 0)
    for by_time in (True, False):
        for weighed in (SELECT, INFORM, RECOMMEND, OFFERBOOK, OFFERBOOKED, BOOK):
            for index in range(said.count):
                domain, intent, slot, rank, value = act_at(said, index)
                domain, field = subject(d, domain, slot)
                clues = ANY_TIME_BOUND if by_time else NAME_FIELDS
                if intent == weighed and field != NO_FIELD and value > UNKNOWN and has(clues, field):
                    _point_to_row(d, db, domain, field, value, rank)
    for index in range(said.count):
        domain, _, slot, _, value = act_at(said, index)
        domain, field = subject(d, domain, slot)
        if field != NO_FIELD and 0 <= value - ROW_POSITION < db.rows[domain].count:
            d.domain[domain].named = db.rows[domain].first + value - ROW_POSITION
