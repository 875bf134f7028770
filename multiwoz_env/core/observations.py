"""What each side observes, as bits in a fixed layout."""

from collections.abc import Iterable
from itertools import accumulate

import numpy as np

from multiwoz_env import ontology
from multiwoz_env.core.bits import rule
from multiwoz_env.core.intrinsics import spread
from multiwoz_env.core.offers import BUCKET_COUNT, COUNTED_DOMAINS
from multiwoz_env.core.state import Dialog
from multiwoz_env.encoding import codes
from multiwoz_env.encoding.codes import FIELDS_OF_DOMAINS, SYSTEM, USER, WORD_BITS

_USER_ACTS = ontology.USER_ACTS[: codes.END_ACTION]
_BOOKED_BY_GENERAL = ("hotel", "restaurant")


def _names(pairs: list[tuple[str, str]]) -> tuple[str, ...]:
    return tuple(map("-".join, pairs))


# The name of every bit, block by block. Each name but the last two starts with its domain.
FEATURES = {
    "user": {
        "system_acts": ontology.SYSTEM_ACTS,
        "user_acts": _USER_ACTS,
        "to_say": _names(codes.GOAL_CONSTRAINTS),
        "requests": _names(codes.GOAL_REQUESTS),
        "inconsistency": _names(codes.GOAL_CONSTRAINTS),
        "refused": ontology.DOMAINS,
        "booking_wanted": ontology.BOOKED_DOMAINS,
        "due": ("due",),
    },
    "system": {
        "system_acts": ontology.SYSTEM_ACTS,
        "user_acts": _USER_ACTS,
        "belief": _names(codes.BELIEF_CONSTRAINTS),
        "requests": _names(codes.BELIEF_REQUESTS),
        "booked": ontology.DOMAINS,
        "db_counts": tuple(
            f"{ontology.DOMAINS[domain]}-{bucket}"
            for domain in COUNTED_DOMAINS
            for bucket in range(BUCKET_COUNT)
        ),
        "booking_refused": _BOOKED_BY_GENERAL,
        "booking_domain": _BOOKED_BY_GENERAL,
        "user_ended": ("user_ended",),
        "due": ("due",),
    },
}
OBSERVATION_LAYOUT = {
    role: {
        name: slice(end - len(blocks[name]), end)
        for name, end in zip(blocks, accumulate(map(len, blocks.values())), strict=True)
    }
    for role, blocks in FEATURES.items()
}
OBSERVATION_SIZES = tuple(OBSERVATION_LAYOUT[role]["due"].stop for role in ontology.ROLES)


def _bits(positions: Iterable[int]) -> tuple[int, ...]:
    return tuple((1 << np.array(list(positions), np.int64)).tolist())


def _field_bits(pairs: list[tuple[str, str]]) -> tuple[int, ...]:
    return _bits(codes.FIELD_OF[pair] for pair in pairs)


def _domain_bits(domains: tuple[str, ...]) -> tuple[int, ...]:
    return _bits(map(ontology.DOMAINS.index, domains))


_WORD = _bits(range(WORD_BITS))
_LAST_SYSTEM_WORD, _LAST_USER_WORD = (
    _WORD[: len(acts) % WORD_BITS] for acts in (ontology.SYSTEM_ACTS, _USER_ACTS)
)
_GOAL_CONSTRAINTS, _GOAL_REQUESTS = _field_bits(codes.GOAL_CONSTRAINTS), _field_bits(codes.GOAL_REQUESTS)
_BELIEF_CONSTRAINTS, _BELIEF_REQUESTS = (
    _field_bits(codes.BELIEF_CONSTRAINTS),
    _field_bits(codes.BELIEF_REQUESTS),
)
_DOMAINS, _BOOKABLE_DOMAINS = _domain_bits(ontology.DOMAINS), _domain_bits(ontology.BOOKED_DOMAINS)
_GENERALS_DOMAINS = _domain_bits(_BOOKED_BY_GENERAL)
_BUCKETS = _WORD[: len(FEATURES["system"]["db_counts"])]


@rule
def _write_acts(out: np.ndarray, system_acts: np.ndarray, user_acts: np.ndarray) -> int:
    at = spread(out, 0, system_acts[0], _WORD)
    at = spread(out, at, system_acts[1], _WORD)
    at = spread(out, at, system_acts[2], _LAST_SYSTEM_WORD)
    at = spread(out, at, user_acts[0], _WORD)
    return spread(out, at, user_acts[1], _LAST_USER_WORD)


@rule
def due(d: Dialog) -> int:
    return d.utterances & 1


@rule
def is_due(d: Dialog, role: int) -> bool:
    return d.running and due(d) == role


@rule
def _would_be_due(d: Dialog, role: int) -> bool:
    """Truncation is no part of the game, so a critic may bootstrap from the last observation."""
    return not d.terminated and due(d) == role


@rule
def observe_user(d: Dialog, out: np.ndarray) -> None:
    user = d.user
    open_fields = FIELDS_OF_DOMAINS[user.open]
    at = _write_acts(out, user.heard_acts, user.own_acts)
    at = spread(out, at, user.to_say & open_fields, _GOAL_CONSTRAINTS)
    at = spread(out, at, user.requests & open_fields, _GOAL_REQUESTS)
    at = spread(out, at, user.inconsistent, _GOAL_CONSTRAINTS)
    at = spread(out, at, user.refused, _DOMAINS)
    at = spread(out, at, user.bookings & user.open, _BOOKABLE_DOMAINS)
    out[at] = _would_be_due(d, USER)


@rule
def observe_system(d: Dialog, out: np.ndarray) -> None:
    view = d.system
    at = _write_acts(out, view.own_acts, view.heard_acts)
    at = spread(out, at, view.believed, _BELIEF_CONSTRAINTS)
    at = spread(out, at, view.requests, _BELIEF_REQUESTS)
    at = spread(out, at, view.booked, _DOMAINS)
    at = spread(out, at, view.buckets, _BUCKETS)
    at = spread(out, at, view.refused, _GENERALS_DOMAINS)
    at = spread(out, at, view.booking_domain, _GENERALS_DOMAINS)
    out[at] = view.user_ended
    out[at + 1] = _would_be_due(d, SYSTEM)
