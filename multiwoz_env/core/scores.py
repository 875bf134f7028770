"""Both verdicts on a dialog: the published formulas, and whether the user really got what they came for."""

import numpy as np

from multiwoz_env.core.bits import bit, has, pop, rule, shared_rule, wide
from multiwoz_env.core.booking import ANY_REFERENCE, RECEIPT_FIELDS, entry_fields
from multiwoz_env.core.intrinsics import lowest, size
from multiwoz_env.core.search import cell, fields_met, meets, next_match, satisfies, search
from multiwoz_env.core.state import NO_ROW, Db, Dialog, Matches
from multiwoz_env.encoding.codes import (
    ANY_REF_FIELD,
    ANY_TIME_BOUND,
    BOOKABLE_DOMAINS,
    DOMAIN_COUNT,
    DOMAIN_FIELDS,
    FALSE_POSITIVE_FIELDS,
    FIELD,
    FIELD_COUNT,
    FIELDS_OF_DOMAINS,
    MINUTES,
    NAME_AND_ROUTE_FIELDS,
    NAME_FIELD,
    NAME_FIELDS,
    NO_FIELD,
    REF_SLOT,
    SEARCH_FIELDS,
    TAXI,
    TAXI_DEPART,
    TAXI_DEST,
    TRAIN_ARRIVE,
    TRAIN_ID,
)
from multiwoz_env.spelling import MINUTES_PER_DAY

COUNTS = (
    *("domains", "turns", "system_acts", "success", "strict_success", "strict_f1"),
    *("inform_tp", "inform_fp", "inform_fn", "match_sum", "match_count", "failure", "failure_place", "user"),
)
DOMAINS, TURNS, SYSTEM_ACTS, SUCCESS, STRICT_SUCCESS, STRICT_F1, TP, FP, FN = range(9)
MATCH_SUM, MATCH_COUNT, FAILURE, FAILURE_PLACE, USER_DRAWN = range(9, len(COUNTS))

FAILURES = (
    *(None, "domain not reached", "request unanswered", "booking missing", "wrong row booked"),
    *("wrong booking details", "wrong answer", "unwanted booking", "reference missing", "wrong reference"),
    *("venue not named", "wrong venue named"),
)
MET, NOT_REACHED, UNANSWERED, NOT_BOOKED, WRONG_ROW, WRONG_DETAILS, WRONG_ANSWER, UNWANTED = range(8)
NO_REFERENCE, WRONG_REFERENCE, NOT_NAMED, WRONG_NAME = range(8, len(FAILURES))
PLACES = 1 << 4
"""A failure is its cause, plus this times its place: a field, or FIELD_COUNT plus a domain."""

NO_MATCH_TO_COUNT = -1.0


@rule
def false_positives(d: Dialog, informed: int) -> int:
    return informed & FALSE_POSITIVE_FIELDS & ~(d.goal.constraints | d.goal.requests)


@rule
def needless(d: Dialog, informed: int) -> int:
    """False positives but for what is needed unasked: a receipt, a train's name, a fact referred to.

    Nor does it count to say back a constraint of the first choice.
    """
    goal = d.goal
    train = NAME_FIELDS | (0 if has(d.user.informed, TRAIN_ID) else ANY_TIME_BOUND)
    taxi = 0 if goal.requests & DOMAIN_FIELDS[TAXI] else RECEIPT_FIELDS & DOMAIN_FIELDS[TAXI]
    needed = FIELDS_OF_DOMAINS[goal.bookings] & ANY_REF_FIELD | FIELDS_OF_DOMAINS[goal.domains] & (
        train | taxi
    )
    return false_positives(d, informed) & ~(needed | d.user.referred | goal.first_constraints)


@rule
def match(d: Dialog, db: Db, domain: int) -> float:
    if not has(d.goal.bookings, domain):
        return NO_MATCH_TO_COUNT
    if not has(d.ledger_domains, domain):
        return 0.0
    fields = d.goal.constraints & SEARCH_FIELDS[domain] & ~NAME_AND_ROUTE_FIELDS
    if not fields:
        return NO_MATCH_TO_COUNT
    return fields_met(db, wide(d.domain[domain].booked), fields, d.goal.final) / size(fields)


@rule
def passes_paper(d: Dialog, db: Db, domain: int) -> bool:
    return (
        not d.goal.requests & DOMAIN_FIELDS[domain] & ~d.user.informed and not 0 <= match(d, db, domain) < 1
    )


@rule
def _at_field(cause: int, fields: int) -> int:
    return cause + PLACES * lowest(fields) if fields else MET


@rule
def _at_domain(cause: int, domain: int) -> int:
    return cause + PLACES * (FIELD_COUNT + domain)


@rule
def _misheard(d: Dialog, db: Db, fields: int, row: int) -> int:
    """Those of `fields` whose value in this row, or for the booked taxi, the user does not hold."""
    wrong = 0
    while fields:
        field, fields = pop(fields)
        truth = wide(d.ledger[field]) if row == NO_ROW else cell(db, row, field)
        # An arrival after midnight is stored a day on, and may have been heard as the clock shows it.
        on_the_clock = truth - MINUTES_PER_DAY * (
            field == TRAIN_ARRIVE and truth >= MINUTES + MINUTES_PER_DAY
        )
        wrong |= wide((d.heard[field] != truth) & (d.heard[field] != on_the_clock)) << field
    return wrong


@rule
def _unmet(d: Dialog, db: Db, fields: int, row: int) -> int:
    """Those of the goal's `fields` that the row, or without one the ledger, does not meet."""
    unmet = 0
    while fields:
        field, fields = pop(fields)
        wanted = wide(d.goal.final[field])
        met = d.ledger[field] == wanted if row == NO_ROW else satisfies(field, wanted, cell(db, row, field))
        unmet |= 0 if met else bit(field)
    return unmet


@rule
def _name_failure(d: Dialog, db: Db, domain: int, row: int) -> int:
    name, clues = NAME_FIELD[domain], d.user.named & DOMAIN_FIELDS[domain]
    if name == NO_FIELD or has(d.goal.constraints & ~d.user.answered, name):
        return MET
    if not clues:
        return _at_field(NOT_NAMED, bit(name))
    return _at_field(WRONG_NAME, bit(name)) if _misheard(d, db, clues, row) else MET


@rule
def _row_failure(d: Dialog, db: Db, domain: int, row: int) -> int:
    """Whether what the user was told is the truth about this row."""
    wrong = _misheard(d, db, d.goal.requests & DOMAIN_FIELDS[domain], row)
    return _at_field(WRONG_ANSWER, wrong) if wrong else _name_failure(d, db, domain, row)


@rule
def _booking_failure(d: Dialog, db: Db, domain: int) -> int:
    goal, row, ref = d.goal, wide(d.domain[domain].booked), FIELD[domain, REF_SLOT]
    if not has(d.ledger_domains, domain):
        return _at_domain(NOT_BOOKED, domain)
    unmet = 0 if domain == TAXI else _unmet(d, db, goal.constraints & SEARCH_FIELDS[domain], row)
    if unmet:
        return _at_field(WRONG_ROW, unmet)
    unmet = _unmet(d, db, goal.constraints & entry_fields(domain), NO_ROW)
    # MultiWOZ's taxi runs "between the two places", either way.
    if d.ledger[TAXI_DEPART] == goal.final[TAXI_DEST] and d.ledger[TAXI_DEST] == goal.final[TAXI_DEPART]:
        unmet &= ~goal.implied
    if unmet:
        return _at_field(WRONG_DETAILS, unmet)
    if domain != TAXI and not has(d.user.answered, ref):
        return _at_field(NO_REFERENCE, bit(ref))
    if domain != TAXI and d.ledger[ref] != ANY_REFERENCE and d.ledger[ref] != d.heard[ref]:
        return _at_field(WRONG_REFERENCE, bit(ref))
    return _row_failure(d, db, domain, row)


@shared_rule
def domain_failure(d: Dialog, db: Db, domain: int, matches: Matches) -> int:
    """Why one of the goal's domains is not strictly met, or MET."""
    goal = d.goal
    # A lucky guess reaches no domain. But a transcript may have no labels for the user at all.
    wants = goal.requests & DOMAIN_FIELDS[domain] != 0 or has(goal.bookings, domain)
    if not has(d.user.mentioned, domain) and (d.user.mentioned or not wants):
        return _at_domain(NOT_REACHED, domain)
    unanswered = goal.requests & DOMAIN_FIELDS[domain] & ~d.user.answered
    if unanswered:
        return _at_field(UNANSWERED, unanswered)
    if domain == TAXI or has(goal.bookings, domain):
        return _booking_failure(d, db, domain)
    if has(d.ledger_domains, domain):
        return _at_domain(UNWANTED, domain)
    # The row on offer nearly always settles it, which spares the search.
    constraints, row = goal.constraints & SEARCH_FIELDS[domain], wide(d.domain[domain].offered)
    if meets(db, row, constraints, goal.final):
        cause = _row_failure(d, db, domain, row)
        if cause == MET or cause % PLACES == NOT_NAMED:
            return cause
    search(db, domain, constraints, goal.final, matches)
    # The nearest miss is a row that the answers fit, else the row that was named, else any.
    nearest, nearness, row = _at_domain(WRONG_ANSWER, domain), 0, next_match(matches, NO_ROW)
    while row != NO_ROW and nearest != MET:
        cause = _row_failure(d, db, domain, row)
        fit = 4 if cause == MET else 3 if cause % PLACES != WRONG_ANSWER else 1
        fit += fit == 1 and _name_failure(d, db, domain, row) == MET
        if fit > nearness:
            nearest, nearness = cause, fit
        row = next_match(matches, row)
    return nearest


@rule
def lacking_an_answer(d: Dialog) -> int:
    """Domains that cannot be met yet, found without a branch: most turns need no closer look."""
    missing = (d.goal.requests | FIELDS_OF_DOMAINS[d.goal.bookings] & ANY_REF_FIELD) & ~d.user.answered
    domains = 0
    for domain in range(DOMAIN_COUNT):
        domains |= wide(missing & DOMAIN_FIELDS[domain] != 0) << domain
    return domains


@rule
def failure(d: Dialog, db: Db, matches: Matches) -> int:
    """The first thing that stands between the dialog and `strict_success`, or MET."""
    for place in range(d.goal.length):
        cause = domain_failure(d, db, wide(d.goal.order[place]), matches)
        if cause != MET:
            return cause if d.user.mentioned else _at_domain(NOT_REACHED, wide(d.goal.order[place]))
    unwanted = d.ledger_domains & ~d.goal.bookings & (BOOKABLE_DOMAINS | bit(TAXI) & ~d.goal.domains)
    return _at_domain(UNWANTED, lowest(unwanted)) if unwanted else MET


@rule
def paper_success(d: Dialog, db: Db) -> bool:
    passed = True
    for place in range(d.goal.length):
        passed &= passes_paper(d, db, wide(d.goal.order[place]))
    return passed


@rule
def count_scores(d: Dialog, db: Db, matches: Matches, counts: np.ndarray) -> None:
    counts[DOMAINS] = d.goal.length
    counts[TURNS] = (d.utterances + 1) // 2
    counts[SYSTEM_ACTS] = d.system_acts
    counts[SUCCESS] = paper_success(d, db)
    counts[FAILURE_PLACE], counts[FAILURE] = divmod(failure(d, db, matches), PLACES)
    counts[STRICT_SUCCESS] = counts[FAILURE] == MET
    counts[TP] = size(d.goal.requests & d.user.informed)
    counts[FN] = size(d.goal.requests & ~d.user.informed)
    counts[FP] = size(false_positives(d, d.user.informed))
    errors = counts[FN] + size(needless(d, d.user.informed))
    counts[STRICT_F1] = counts[STRICT_SUCCESS] * (2 * counts[TP] / (2 * counts[TP] + errors) if errors else 1)
    counts[USER_DRAWN] = d.user_drawn
    counts[MATCH_SUM] = counts[MATCH_COUNT] = 0
    for place in range(d.goal.length):
        share = match(d, db, wide(d.goal.order[place]))
        if share != NO_MATCH_TO_COUNT:
            counts[MATCH_SUM] += share
            counts[MATCH_COUNT] += 1
