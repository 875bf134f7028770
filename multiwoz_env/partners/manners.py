"""The named users: how likely each trait of the agenda user is in a dialog."""

from typing import NamedTuple

import numpy as np

from multiwoz_env.core.bits import bit, has, pop, rule, shared_rule, wide
from multiwoz_env.core.channel import another_option
from multiwoz_env.core.rng import any_of, happens, weighted
from multiwoz_env.core.search import search
from multiwoz_env.core.state import Db, Dialog, Matches
from multiwoz_env.encoding.codes import (
    DETAIL_FIELDS,
    DOMAIN_FIELDS,
    FIELD_DOMAIN,
    NAME_FIELDS,
    SEARCH_FIELDS,
    TAXI,
    TRAIN,
    VENUE_DOMAINS,
)

# How many acts a user has room for in a turn: one of these is drawn each turn.
_STYLES = {
    "brisk": "122333444444",
    "terse": "111111222222",
    "plain": "111222222333",
    "chatty": "344555566666",
    "curt": "111111111111",
    "gushing": "666666666666",
}
TURN_LENGTHS = np.array([list(map(int, lengths)) for lengths in _STYLES.values()])


class Traits(NamedTuple):
    """The chance of each in a dialog."""

    straddles: float = 0.0  # starts on the next domain in the turn that finishes the constraints of one
    passive: float = 0.0
    asks_for_name: float = 0.0
    wants_another: float = 0.0
    changes_mind: float = 0.0
    returns: float = 0.0  # leaves a request, or its change of mind, until the other domains are done
    declines: float = 0.0  # says so when it is offered a booking that it does not want
    hasty: float = 0.0  # asks and books before it has said all that it wants
    impatient: float = 0.0
    careless: float = 0.0


class User(NamedTuple):
    styles: dict[str, float]
    traits: Traits = Traits()
    patience: int = 3  # idle turns after which an impatient one leaves
    overlooks: float = 0.3  # the share of contradictions that a careless one misses


_BRISK = {"brisk": 1.0}
USERS = {
    "agenda": User(_BRISK),
    "terse": User({"terse": 1.0}),
    "chatty": User({"chatty": 1.0}, Traits(straddles=1, asks_for_name=1, declines=1)),
    "passive": User({"plain": 1.0}, Traits(passive=1, declines=1)),
    "fickle": User(_BRISK, Traits(wants_another=0.5, changes_mind=1, returns=0.5)),
    "impatient": User(_BRISK, Traits(impatient=1)),
    "careless": User(_BRISK, Traits(careless=1)),
    # The rates of MultiWOZ's people, but for the last two traits, which the corpus does not show.
    "population": User(
        {"terse": 0.30, "plain": 0.45, "brisk": 0.20, "chatty": 0.05},
        Traits(0.38, 0.12, 0.3, 0.03, 0.04, 0.1, 0.5, 0.0, 0.1, 0.1),
    ),
    "heldout": User(
        {"curt": 0.25, "plain": 0.25, "chatty": 0.25, "gushing": 0.25},
        Traits(0.9, 0.3, 0.7, 0.3, 0.4, 0.4, 0.9, 0.5, 0.3, 0.3),
        patience=2,
        overlooks=0.4,
    ),
}
(
    STRADDLES,
    PASSIVE,
    ASKS_FOR_NAME,
    WANTS_ANOTHER,
    CHANGES_MIND,
    RETURNS,
    DECLINES,
    HASTY,
    IMPATIENT,
    CARELESS,
) = range(len(Traits._fields))
_STYLE_WEIGHTS = np.cumsum([[user.styles.get(style, 0) for style in _STYLES] for user in USERS.values()], 1)
_STYLE_WEIGHTS /= _STYLE_WEIGHTS[:, -1:]
_CHANCES = np.array([user.traits for user in USERS.values()], float)
_PATIENCE, _OVERLOOKS = (np.array([user[place] for user in USERS.values()]) for place in (2, 3))
_ORDINARY_PATIENCE = 8
_TRIES = 8


@rule
def _changeable(d: Dialog) -> int:
    """Fields with no first choice of their own beside them, on which no other domain's search depends."""
    goal = d.goal
    fields, links = goal.constraints & ~goal.links & ~NAME_FIELDS, goal.links
    while links:
        field, links = pop(links)
        source = wide(goal.source[field])
        fields &= ~bit(source)
        if has(goal.follows, field) and FIELD_DOMAIN[field] != TAXI:
            fields &= ~(SEARCH_FIELDS[FIELD_DOMAIN[field]] | SEARCH_FIELDS[FIELD_DOMAIN[source]])
    changeable, domains = 0, goal.domains & (VENUE_DOMAINS | bit(TRAIN))
    while domains:
        domain, domains = pop(domains)
        for group in (SEARCH_FIELDS[domain], DETAIL_FIELDS[domain]):
            changeable |= 0 if goal.differing & group else fields & group
    return changeable


@rule
def _waver(d: Dialog, db: Db, matches: Matches) -> None:
    """Start from another value, which can be met too. So the goal stays what the user ends up wanting."""
    goal, fields = d.goal, _changeable(d)
    for _ in range(_TRIES if fields else 0):
        field = any_of(d.partner_rng, fields)
        goal.first[field] = another_option(db, d.partner_rng, field, wide(goal.final[field]))
        group = SEARCH_FIELDS[FIELD_DOMAIN[field]]
        if not has(group, field) or search(db, FIELD_DOMAIN[field], goal.constraints, goal.first, matches):
            d.manner.wavering = bit(field)
            d.user.first_choice |= bit(field)
            return
        goal.first[field] = goal.final[field]


@shared_rule
def draw_manner(d: Dialog, db: Db, user: int, matches: Matches) -> None:
    """For any user but the first, whose manner is all zeros."""
    manner, rng = d.manner, d.partner_rng
    manner.style = weighted(rng, _STYLE_WEIGHTS[user])
    for trait in range(_CHANCES.shape[1]):
        manner.traits |= bit(trait) if happens(rng, _CHANCES[user, trait]) else 0
    manner.patience = _PATIENCE[user] if has(manner.traits, IMPATIENT) else _ORDINARY_PATIENCE
    manner.overlooks = _OVERLOOKS[user] if has(manner.traits, CARELESS) else 0
    if has(manner.traits, CHANGES_MIND):
        _waver(d, db, matches)
    requests = d.goal.requests & DOMAIN_FIELDS[d.goal.order[0]]
    if has(manner.traits, RETURNS) and d.goal.length > 1 and not manner.wavering and requests:
        manner.deferred = bit(any_of(rng, requests))
