"""What each side observes, as bits in a fixed layout."""

from collections.abc import Iterable
from itertools import accumulate, pairwise

import numpy as np

from multiwoz_env import ontology
from multiwoz_env.core.bits import bit, rule
from multiwoz_env.core.intrinsics import spread
from multiwoz_env.core.offers import BUCKET_COUNT, COUNTED_DOMAINS
from multiwoz_env.core.state import Dialog
from multiwoz_env.encoding import codes
from multiwoz_env.encoding.codes import FIELDS_OF_DOMAINS, SYSTEM, USER, WORD_BITS

_USER_ACTS = ontology.USER_ACTS[: codes.END_ACTION]
_BOOKED_BY_GENERAL = ("hotel", "restaurant")


def _names(pairs: list[tuple[str, str]]) -> tuple[str, ...]:
    return tuple(map("-".join, pairs))


# The name of every bit, block by block. A name starts with its domain, if it has one.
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
_TURNS = tuple(f"turn-{number}" for number in range(1, 21))  # the last stands for any later one too
_OPTIONAL = [
    (domain, slot) for domain, slot in codes.GOAL_CONSTRAINTS if slot in ontology.SEARCH_SLOTS[domain]
]
_NAMED_DOMAINS = (*ontology.VENUES, "train")
# What `context=True` appends.
CONTEXT_FEATURES = {
    "user": {"turn": _TURNS},
    "system": {
        "turn": _TURNS,
        "dontcare": _names(_OPTIONAL),
        "pending": _names(list(codes.KINDRED_SLOTS)),
        "wanted": _names(codes.ROW_FACT_NAMES),
        "named": _NAMED_DOMAINS,
        "another": _NAMED_DOMAINS,
        "no_booking": ontology.BOOKED_DOMAINS,
    },
}


def _layout(blocks: dict[str, tuple[str, ...]], start: int = 0) -> dict[str, slice]:
    bounds = pairwise(accumulate(map(len, blocks.values()), initial=start))
    return {name: slice(*pair) for name, pair in zip(blocks, bounds, strict=True)}


OBSERVATION_LAYOUT = {role: _layout(blocks) for role, blocks in FEATURES.items()}
OBSERVATION_SIZES = tuple(OBSERVATION_LAYOUT[role]["due"].stop for role in ontology.ROLES)
CONTEXT_LAYOUT = {
    role: _layout(CONTEXT_FEATURES[role], start)
    for role, start in zip(ontology.ROLES, OBSERVATION_SIZES, strict=True)
}
_SIZES_WITH_CONTEXT = tuple([*CONTEXT_LAYOUT[role].values()][-1].stop for role in ontology.ROLES)


def observation_size(role: int, context: bool) -> int:
    return (_SIZES_WITH_CONTEXT if context else OBSERVATION_SIZES)[role]


def _may_see(agent: str, block: str, name: str) -> bool:
    domain, slot = name.split("-")[0], name.split("-")[-1]
    if block in ("system_acts", "user_ended", "due", "turn"):
        return True
    if agent != "general_0":
        return agent == f"{domain}_0" and block not in ("wanted", "booking_domain")
    about_booking = slot in (*ontology.BOOKING_SLOTS.get(domain, ()), "ref") or "book" in block
    return domain == "general" or (domain in _BOOKED_BY_GENERAL and about_booking)


VISIBLE = np.array(
    [
        [
            _may_see(agent, block, name)
            for block, names in (FEATURES["system"] | CONTEXT_FEATURES["system"]).items()
            for name in names
        ]
        for agent in ontology.SYSTEM_AGENTS
    ],
    np.float32,
)
"""For each system agent, the bits that a private observation keeps."""
OBSERVATION_MASKS = dict(zip(ontology.SYSTEM_AGENTS, VISIBLE > 0, strict=True))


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
_TURN_BITS, _NAMED_BITS = _WORD[: len(_TURNS)], _domain_bits(_NAMED_DOMAINS)
_OPTIONAL_BITS = _field_bits(_OPTIONAL)
_LINKABLE, _ROW_FACTS = _field_bits(list(codes.KINDRED_SLOTS)), _field_bits(codes.ROW_FACT_NAMES)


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
def _write_turn(d: Dialog, out: np.ndarray, at: int) -> int:
    return spread(out, at, bit(min(d.utterances // 2, len(_TURN_BITS) - 1)), _TURN_BITS)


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
    if len(out) > at + 1:
        _write_turn(d, out, at + 1)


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
    if len(out) > at + 2:
        at = spread(out, _write_turn(d, out, at + 2), view.believed & ~d.constraining, _OPTIONAL_BITS)
        at = spread(out, at, view.pending, _LINKABLE)
        at = spread(out, at, view.wanted, _ROW_FACTS)
        at = spread(out, at, view.named, _NAMED_BITS)
        at = spread(out, at, view.another, _NAMED_BITS)
        spread(out, at, view.declined, _BOOKABLE_DOMAINS)
