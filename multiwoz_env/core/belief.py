"""What the system believes that the user wants, references such as "same area as the hotel" included."""

import numpy as np

from multiwoz_env.core.bits import bit, has, pop, rule, shared_rule, wide
from multiwoz_env.core.booking import show_booking
from multiwoz_env.core.offers import offered_row, search_again
from multiwoz_env.core.search import cell
from multiwoz_env.core.state import NO_ROW, Db, Dialog, Exchange, Matches
from multiwoz_env.encoding.codes import (
    ANY_SOURCE,
    DOMAIN_FIELDS,
    DONTCARE,
    FIELD_DOMAIN,
    KINDRED_FIELDS,
    NO_VALUE,
    ROW_FACTS,
    SAYING_ACTIONS,
    SEARCH_FIELDS,
    SYSTEM_WORDS,
)


@rule
def believe(d: Dialog, field: int, value: int) -> int:
    """Returns the field as a set, if its value changed. NO_VALUE takes it back."""
    changed = bit(field) if d.belief[field] != value else 0
    d.belief[field] = value
    d.constraining = d.constraining & ~bit(field) | (bit(field) if value > DONTCARE else 0)
    d.system.believed = d.system.believed & ~bit(field) | (bit(field) if value != NO_VALUE else 0)
    return changed


@rule
def revise(d: Dialog, db: Db, domains: int, changed: int, matches: Matches) -> None:
    """Bring the search and the booking of these domains up to date with the fields that changed."""
    while domains:
        domain, domains = pop(domains)
        if changed & SEARCH_FIELDS[domain]:
            search_again(d, db, domain, matches)
        if changed & DOMAIN_FIELDS[domain]:
            show_booking(d, db, domain)


@rule
def forget(d: Dialog, db: Db, domain: int, fields: int, matches: Matches) -> None:
    """A person may take a wish back, which no act can say."""
    d.system.pending &= ~fields
    d.borrowed &= ~fields
    changed = 0
    while fields:
        field, fields = pop(fields)
        changed |= believe(d, field, NO_VALUE)
    revise(d, db, bit(domain), changed, matches)


@rule
def _latest(d: Dialog, fields: int) -> int:
    """The field whose domain the user spoke of last, or ANY_SOURCE."""
    latest, when = ANY_SOURCE, 0
    while fields:
        field, fields = pop(fields)
        if d.domain[FIELD_DOMAIN[field]].involved_at > when:
            latest, when = field, wide(d.domain[FIELD_DOMAIN[field]].involved_at)
    return latest


@rule
def _source_meant(d: Dialog, field: int, source: int) -> int:
    """A bare "the same", or one of a domain that was never spoken of, means the latest that fits."""
    kindred = KINDRED_FIELDS[field]
    if source == ANY_SOURCE or not has(kindred, source) or not d.domain[FIELD_DOMAIN[source]].involved_at:
        source = _latest(d, kindred & d.constraining or kindred & ROW_FACTS)
    return source


@shared_rule
def hear_references(d: Dialog, fields: int) -> int:
    """What the user has itself said resolves at once; the rest is pending. Returns what changed."""
    changed = 0
    while fields:
        field, fields = pop(fields)
        if d.source[field] == field and has(d.system.believed, field):
            continue  # "same area as the hotel", of the hotel itself
        source = _source_meant(d, field, wide(d.source[field]))
        known = source != ANY_SOURCE and has(d.constraining, source)
        changed |= believe(d, field, wide(d.belief[source]) if known else NO_VALUE)
        d.system.pending |= 0 if known else bit(field)
        d.source[field] = source if source != ANY_SOURCE and has(ROW_FACTS, source) else ANY_SOURCE
    return changed


@rule
def _show_wanted(d: Dialog) -> None:
    view = d.system
    view.wanted = view.sources = 0
    fields = view.pending
    while fields:
        field, fields = pop(fields)
        if d.source[field] != ANY_SOURCE:
            view.wanted |= bit(wide(d.source[field]))
            view.sources |= bit(FIELD_DOMAIN[d.source[field]])


@shared_rule
def outdate_references(d: Dialog, db: Db, matches: Matches) -> None:
    """A value is pending again once the row that it came from is no longer the source's."""
    fields = d.borrowed
    while fields:
        field, fields = pop(fields)
        state = d.domain[FIELD_DOMAIN[d.source[field]]]
        if state.lent != state.offered:
            d.borrowed &= ~bit(field)
            d.system.pending |= bit(field)
            revise(d, db, bit(FIELD_DOMAIN[field]), believe(d, field, NO_VALUE), matches)
    _show_wanted(d)


@rule
def _lend(d: Dialog, db: Db, field: int, row: int, matches: Matches) -> None:
    if row != NO_ROW:
        source = wide(d.source[field])
        d.domain[FIELD_DOMAIN[source]].lent = row
        d.system.pending &= ~bit(field)
        d.borrowed |= bit(field)
        revise(d, db, bit(FIELD_DOMAIN[field]), believe(d, field, cell(db, row, source)), matches)


@shared_rule
def answer_references(d: Dialog, db: Db, action: np.ndarray, exchange: Exchange, matches: Matches) -> None:
    """Sources speak first: a pending value crosses when the agent that knows it says it."""
    fields = d.system.pending
    while fields:
        field, fields = pop(fields)
        source, said = wide(d.source[field]), 0
        for word in range(SYSTEM_WORDS if source != ANY_SOURCE else 0):
            said |= action[word] & SAYING_ACTIONS[source, word]
        if said:
            _lend(d, db, field, offered_row(d, db, FIELD_DOMAIN[source], matches), matches)
            exchange.answered |= bit(field) & d.borrowed
            exchange.source[field] = source
    outdate_references(d, db, matches)


@shared_rule
def recall_references(d: Dialog, db: Db, matches: Matches) -> None:
    """A system from outside is of one mind, and knows the rows that it has named."""
    fields = d.system.pending | d.borrowed
    while fields:
        field, fields = pop(fields)
        if d.source[field] != ANY_SOURCE:
            state = d.domain[FIELD_DOMAIN[d.source[field]]]
            state.offered = state.named
            _lend(d, db, field, wide(state.named), matches)
    _show_wanted(d)
