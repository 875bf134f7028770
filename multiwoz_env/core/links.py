"""Linked goals: values that one domain of a goal takes from another."""

from multiwoz_env.core.bits import bit, has, pop, rule, shared_rule, wide
from multiwoz_env.core.intrinsics import lowest
from multiwoz_env.core.search import cell, fields_met, meets, next_match, search
from multiwoz_env.core.state import NO_ROW, Db, Dialog, Goal, Matches
from multiwoz_env.encoding.codes import (
    ANY_DETAIL_FIELD,
    ANY_REF_FIELD,
    DOMAIN_FIELDS,
    FIELD_COUNT,
    FIELD_DOMAIN,
    NAME_FIELD,
    NO_VALUE,
    SEARCH_FIELDS,
    TAXI,
)


@rule
def _option(db: Db, field: int, index: int) -> int:
    return wide(db.option_values[db.options[field].first + index])


@shared_rule
def _rows_with(goal: Goal, db: Db, source: int, value: int, matches: Matches) -> int:
    """How many of the rows that the user would take have this value. With NO_VALUE, all of them."""
    goal.final[source] = value
    fields = goal.constraints & ~goal.follows | (bit(source) if value else 0)
    count = search(db, FIELD_DOMAIN[source], fields, goal.final, matches)
    goal.final[source] = NO_VALUE
    return count


@shared_rule
def can_follow(goal: Goal, db: Db, domain: int, matches: Matches) -> bool:
    """Whether a domain's area and price range can be met, whichever venue they come to follow."""
    one, rest = pop(goal.follows & SEARCH_FIELDS[domain])
    other = lowest(rest) if rest else one
    sources, kept, possible = (
        (wide(goal.source[one]), wide(goal.source[other])),
        (goal.final[one], goal.final[other]),
        True,
    )
    for source in sources:
        # A venue whose area is not known could not be followed.
        unknown = _rows_with(goal, db, source, NO_VALUE, matches)
        for index in range(db.options[source].count):
            unknown -= _rows_with(goal, db, source, _option(db, source, index), matches)
        possible &= unknown == 0
    for first in range(db.options[sources[0]].count):
        if possible and _rows_with(goal, db, sources[0], _option(db, sources[0], first), matches):
            for second in range(db.options[sources[1]].count if rest else 1):
                if not rest or _rows_with(goal, db, sources[1], _option(db, sources[1], second), matches):
                    goal.final[other] = _option(db, sources[1], second)
                    goal.final[one] = _option(db, sources[0], first)
                    possible &= search(db, domain, goal.constraints, goal.final, matches) > 0
    goal.final[one], goal.final[other] = kept
    return possible


@rule
def _venue_in_mind(d: Dialog, db: Db, domain: int, matches: Matches) -> int:
    """The row whose name the user took last. Until it has one, it imagines the first that would do."""
    fields = d.goal.constraints & SEARCH_FIELDS[domain]
    if not has(d.user.named, NAME_FIELD[domain]):
        search(db, domain, fields, d.goal.final, matches)
        return next_match(matches, NO_ROW)
    # Of a chain's branches it means one that would do, and that best fits what it has heard so far.
    d.user.renamed |= search(db, domain, bit(NAME_FIELD[domain]), d.heard, matches) > 1
    facts = d.user.answered & DOMAIN_FIELDS[domain] & ~(ANY_DETAIL_FIELD | ANY_REF_FIELD)
    best, best_fit, row = NO_ROW, -1, next_match(matches, NO_ROW)
    while row != NO_ROW:
        fit = FIELD_COUNT * meets(db, row, fields, d.goal.final) + fields_met(db, row, facts, d.heard)
        if fit > best_fit:
            best, best_fit = row, fit
        row = next_match(matches, row)
    return best


@shared_rule
def follow_venues(d: Dialog, db: Db, matches: Matches) -> None:
    """A linked value follows the venue that the user has in mind, and is to be said again if it changes."""
    goal, user = d.goal, d.user
    user.renamed = False
    for place in range(goal.length):
        fields = goal.follows & SEARCH_FIELDS[goal.order[place]]
        while fields:
            field, fields = pop(fields)
            source = wide(goal.source[field])
            if FIELD_DOMAIN[field] == TAXI and has(user.named, source):
                value = wide(d.heard[source])
            else:
                row = _venue_in_mind(d, db, FIELD_DOMAIN[source], matches)
                value = wide(goal.final[field]) if row == NO_ROW else cell(db, row, source)
            if value != goal.final[field]:
                goal.final[field] = goal.first[field] = value
                user.to_say |= bit(field)
                user.said &= ~bit(field)
