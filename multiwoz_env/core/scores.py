"""Both verdicts on a dialog: the published formulas, and whether the user really got what they came for."""

import numpy as np

from multiwoz_env.core.bits import has, pop, rule, shared_rule, wide
from multiwoz_env.core.booking import entry_fields, same_values
from multiwoz_env.core.intrinsics import size
from multiwoz_env.core.search import cell, fields_met, meets, next_match, search
from multiwoz_env.core.state import NO_ROW, Db, Dialog, Matches
from multiwoz_env.encoding.codes import (
    BOOKABLE_DOMAINS,
    DOMAIN_FIELDS,
    FALSE_POSITIVE_FIELDS,
    MAX_RANKS,
    MINUTES,
    NAME_AND_ROUTE_FIELDS,
    REQUEST_POSITION,
    SEARCH_FIELDS,
    TAXI,
    TRAIN_ARRIVE,
)
from multiwoz_env.spelling import MINUTES_PER_DAY

COUNTS = (
    *("domains", "turns", "system_acts", "success", "strict_success"),
    *("inform_tp", "inform_fp", "inform_fn", "match_sum", "match_count", "failure"),
)
DOMAINS, TURNS, SYSTEM_ACTS, SUCCESS, STRICT_SUCCESS, TP, FP, FN, MATCH_SUM, MATCH_COUNT, FAILURE = range(
    len(COUNTS)
)

FAILURES = (
    *(None, "domain not reached", "request unanswered", "booking missing"),
    *("wrong row booked", "wrong booking details", "wrong answer", "unwanted booking"),
)
MET, NOT_REACHED, UNANSWERED, NOT_BOOKED, WRONG_ROW, WRONG_DETAILS, WRONG_ANSWER, UNWANTED = range(
    len(FAILURES)
)
NO_MATCH_TO_COUNT = -1.0


@rule
def false_positives(d: Dialog, informed: int) -> int:
    return informed & FALSE_POSITIVE_FIELDS & ~(d.goal.constraints | d.goal.requests)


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
def _was_heard(d: Dialog, field: int, truth: int) -> bool:
    # An arrival after midnight is stored a day on, and may have been heard as the clock shows it.
    on_the_clock = (
        truth - MINUTES_PER_DAY if field == TRAIN_ARRIVE and truth >= MINUTES + MINUTES_PER_DAY else truth
    )
    for rank in range(MAX_RANKS):
        answer = d.answers[REQUEST_POSITION[field], rank]
        if answer and (answer == truth or answer == on_the_clock):
            return True
    return False


@rule
def _answers_fit(d: Dialog, db: Db, domain: int, row: int) -> bool:
    requests = d.goal.requests & DOMAIN_FIELDS[domain]
    while requests:
        field, requests = pop(requests)
        if not _was_heard(d, field, wide(d.ledger[field]) if domain == TAXI else cell(db, row, field)):
            return False
    return True


@shared_rule
def domain_failure(d: Dialog, db: Db, domain: int, matches: Matches) -> int:
    """Why one of the goal's domains is not strictly met, or MET."""
    goal = d.goal
    constraints = goal.constraints & SEARCH_FIELDS[domain]
    if goal.requests & DOMAIN_FIELDS[domain] & ~d.user.answered:
        return UNANSWERED
    if domain == TAXI or has(goal.bookings, domain):
        row = wide(d.domain[domain].booked)
        if not has(d.ledger_domains, domain):
            return NOT_BOOKED
        if domain != TAXI and not meets(db, row, constraints, goal.final):
            return WRONG_ROW
        if not same_values(goal.constraints & entry_fields(domain), goal.final, d.ledger):
            return WRONG_DETAILS
        return MET if _answers_fit(d, db, domain, row) else WRONG_ANSWER
    if has(d.ledger_domains, domain):
        return UNWANTED
    if not goal.requests & DOMAIN_FIELDS[domain] and not has(d.user.mentioned, domain):
        return NOT_REACHED
    # The row on offer nearly always settles it, which spares the search.
    row = wide(d.domain[domain].offered)
    if meets(db, row, constraints, goal.final) and _answers_fit(d, db, domain, row):
        return MET
    search(db, domain, constraints, goal.final, matches)
    row = next_match(matches, NO_ROW)
    while row != NO_ROW and not _answers_fit(d, db, domain, row):
        row = next_match(matches, row)
    return WRONG_ANSWER if row == NO_ROW else MET


@rule
def failure(d: Dialog, db: Db, matches: Matches) -> int:
    """The first thing that stands between the dialog and `strict_success`, or MET."""
    for place in range(d.goal.length):
        domain = d.goal.order[place]
        cause = domain_failure(d, db, domain, matches)
        if cause != MET:
            return cause if has(d.user.mentioned, domain) else NOT_REACHED
    return UNWANTED if d.ledger_domains & BOOKABLE_DOMAINS & ~d.goal.bookings else MET


@rule
def paper_success(d: Dialog, db: Db) -> bool:
    passed = True
    for place in range(d.goal.length):
        passed &= passes_paper(d, db, d.goal.order[place])
    return passed


@rule
def count_scores(d: Dialog, db: Db, matches: Matches, counts: np.ndarray) -> None:
    counts[DOMAINS] = d.goal.length
    counts[TURNS] = (d.utterances + 1) // 2
    counts[SYSTEM_ACTS] = d.system_acts
    counts[SUCCESS] = paper_success(d, db)
    counts[FAILURE] = failure(d, db, matches)
    counts[STRICT_SUCCESS] = counts[FAILURE] == MET
    counts[TP] = size(d.goal.requests & d.user.informed)
    counts[FN] = size(d.goal.requests & ~d.user.informed)
    counts[FP] = size(false_positives(d, d.user.informed))
    counts[MATCH_SUM] = counts[MATCH_COUNT] = 0
    for place in range(d.goal.length):
        share = match(d, db, d.goal.order[place])
        if share != NO_MATCH_TO_COUNT:
            counts[MATCH_SUM] += share
            counts[MATCH_COUNT] += 1
