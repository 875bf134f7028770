"""The ontology as integers and masks, for compiled code.

A *field* is a slot of a domain, such as the hotel's area. There are fewer than 64, so a set of fields is one
integer, and so is a set of domains. A set of actions takes up to three.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from multiwoz_env import ontology
from multiwoz_env.ontology import ACT_DOMAINS, DOMAINS, INTENTS, SLOTS, split_act

USER, SYSTEM = range(2)
ATTRACTION, HOSPITAL, HOTEL, POLICE, RESTAURANT, TAXI, TRAIN, BOOKING, GENERAL = range(len(ACT_DOMAINS))
DOMAIN_COUNT = len(DOMAINS)
INFORM, RECOMMEND, OFFERBOOK, OFFERBOOKED, REQUEST, SELECT, NOOFFER, BOOK, NOBOOK, REQALTS = range(10)
BYE, GREET, REQMORE, THANK, WELCOME = range(10, len(INTENTS))
CHOICE_SLOT, ID_SLOT, NAME_SLOT, NO_SLOT, REF_SLOT = map(SLOTS.index, ("choice", "id", "name", "none", "ref"))

# A value is a tag above a payload. The three plain values have tag 0.
NO_VALUE, DONTCARE, UNKNOWN = range(3)
PAYLOAD_BITS = 24
PAYLOAD = (1 << PAYLOAD_BITS) - 1
WORD, MINUTES, NUMBER, REFERENCE, ROW_POSITION, TAXI_PHONE, STRING, LINK = (
    tag << PAYLOAD_BITS for tag in range(1, 9)
)

ANY_SOURCE = 64
"""The payload of a `LINK` is the field that it refers to, or this for a bare "the same"."""

MAX_ACTS = 200
MAX_RANKS = 4  # values for a slot in one turn; any further one has this as its rank
ACT = np.dtype([("domain", "u1"), ("intent", "u1"), ("slot", "u1"), ("rank", "u1"), ("value", "i4")])


def _pairs(*tables: dict[str, tuple[str, ...]]) -> list[tuple[str, str]]:
    return sorted({(domain, slot) for table in tables for domain in table for slot in table[domain]})


BELIEF_CONSTRAINTS = _pairs(ontology.SEARCH_SLOTS, ontology.BOOKING_SLOTS)
BELIEF_REQUESTS = _pairs(ontology.REQUEST_SLOTS)
GOAL_CONSTRAINTS = [pair for pair in BELIEF_CONSTRAINTS if pair != ("police", "name")]
GOAL_REQUESTS = [(domain, slot) for domain, slot in BELIEF_REQUESTS if slot != "ref"]

# Constraints come first, so that an array of constraint values needs only the first fields.
FIELD_NAMES = list(
    dict.fromkeys(BELIEF_CONSTRAINTS + _pairs(ontology.REQUEST_SLOTS, ontology.FALSE_POSITIVE_SLOTS))
)
FIELD_OF = {pair: field for field, pair in enumerate(FIELD_NAMES)}
FIELD_COUNT, CONSTRAINT_COUNT = len(FIELD_NAMES), len(BELIEF_CONSTRAINTS)
NO_FIELD = -1
FIELD = np.array([[FIELD_OF.get((domain, slot), NO_FIELD) for slot in SLOTS] for domain in ACT_DOMAINS])
FIELD_DOMAIN = np.array([DOMAINS.index(domain) for domain, _ in FIELD_NAMES])
FIELD_SLOT = np.array([SLOTS.index(slot) for _, slot in FIELD_NAMES])


def mask_of(positions: Iterable[int]) -> int:
    mask = 0
    for position in positions:
        mask |= 1 << position
    return mask


def _fields(pairs: Iterable[tuple[str, str]]) -> int:
    return mask_of(FIELD_OF[pair] for pair in pairs)


def _by_domain(fields: int) -> np.ndarray:
    return np.array([fields & _fields(pair for pair in FIELD_NAMES if pair[0] == name) for name in DOMAINS])


ANY_SEARCH_FIELD = _fields(_pairs(ontology.SEARCH_SLOTS))
ANY_DETAIL_FIELD = _fields(_pairs(ontology.BOOKING_SLOTS))
ANY_REQUEST_FIELD = _fields(BELIEF_REQUESTS)
ANY_REF_FIELD = _fields(pair for pair in FIELD_NAMES if pair[1] == "ref")
ANY_TIME_BOUND = _fields([("train", "arrive"), ("train", "leave")])
FALSE_POSITIVE_FIELDS = _fields(_pairs(ontology.FALSE_POSITIVE_SLOTS))
NAME_AND_ROUTE_FIELDS = _fields(pair for pair in FIELD_NAMES if pair[1] in ("name", "depart", "dest"))
DOMAIN_FIELDS = _by_domain(_fields(FIELD_NAMES))
SEARCH_FIELDS = _by_domain(ANY_SEARCH_FIELD)
DETAIL_FIELDS = _by_domain(ANY_DETAIL_FIELD)
# All the fields of a set of domains, indexed by the set.
FIELDS_OF_DOMAINS = np.array(
    [
        sum(int(fields) for domain, fields in enumerate(DOMAIN_FIELDS) if domains >> domain & 1)
        for domains in range(1 << DOMAIN_COUNT)
    ]
)

TRAIN_ARRIVE, TRAIN_LEAVE = FIELD_OF["train", "arrive"], FIELD_OF["train", "leave"]
TAXI_CAR, TAXI_NUMBER = FIELD_OF["taxi", "car"], FIELD_OF["taxi", "phone"]
TAXI_ARRIVE, TAXI_LEAVE = FIELD_OF["taxi", "arrive"], FIELD_OF["taxi", "leave"]
TAXI_DEPART, TAXI_DEST = FIELD_OF["taxi", "depart"], FIELD_OF["taxi", "dest"]

ALL_DOMAINS = mask_of(range(DOMAIN_COUNT))
VENUE_DOMAINS = mask_of([ATTRACTION, HOTEL, RESTAURANT])
HOTEL_AND_RESTAURANT = mask_of([HOTEL, RESTAURANT])
BOOKABLE_DOMAINS = mask_of(map(DOMAINS.index, ontology.BOOKED_DOMAINS))
INFORMING_INTENTS = mask_of([INFORM, RECOMMEND, OFFERBOOK, OFFERBOOKED])

# What a user knows a row by.
TRAIN_ID = FIELD_OF["train", "id"]
_NAMES = {domain: FIELD_OF[domain, "name"] for domain in ontology.VENUES} | {"train": TRAIN_ID}
NAME_FIELD = np.array([_NAMES.get(domain, NO_FIELD) for domain in DOMAINS])
NAME_FIELDS = mask_of(_NAMES.values())

# The slot of another domain whose value a linked slot takes.
KINDRED_SLOTS = {
    pair: pair[1] for pair in BELIEF_CONSTRAINTS if pair[1] in ("area", "day", "people", "price")
} | {
    ("taxi", "arrive"): "time",
    ("taxi", "depart"): "name",
    ("taxi", "dest"): "name",
}
KINDRED_FIELDS = np.array(
    [
        _fields(
            (other, slot)
            for other, slot in BELIEF_CONSTRAINTS
            if slot == KINDRED_SLOTS.get(pair) and other not in (pair[0], "police")
        )
        for pair in BELIEF_CONSTRAINTS
    ]
)
# What a domain agent knows of the venue on offer, and a user may refer to.
ROW_FACT_NAMES = [
    (d, slot) for d, slot in BELIEF_CONSTRAINTS if d in ontology.VENUES and slot in ("area", "name", "price")
]
ROW_FACTS = _fields(ROW_FACT_NAMES)

# Where a field stands among a row's cells.
COLUMN_COUNT = max(map(len, ontology.ROW_SLOTS.values()))
_COLUMNS = {
    (domain, slot): slots.index(slot) for domain, slots in ontology.ROW_SLOTS.items() for slot in slots
}
COLUMN = np.array([_COLUMNS.get(pair, -1) for pair in FIELD_NAMES])

WORD_BITS = 64
USER_WORDS, SYSTEM_WORDS = 2, 3
NO_ACTION = -1
END_ACTION = ontology.USER_ACTS.index("end")


def _action_tables(names: tuple[str, ...]) -> tuple[np.ndarray, np.ndarray]:
    """Each action's (domain, intent, slot, rank), and the way back."""
    acts = np.array(
        [
            (ACT_DOMAINS.index(domain), INTENTS.index(intent), SLOTS.index(slot), rank)
            for domain, intent, slot, rank in map(split_act, names)
        ]
    )
    actions = np.full((len(ACT_DOMAINS), len(INTENTS), len(SLOTS), MAX_RANKS + 1), NO_ACTION, np.int16)
    actions[tuple(acts.T)] = np.arange(len(acts))
    return acts.astype(np.uint8), actions


# `end` is no act, and its place is held by one that nobody says.
USER_ACT, USER_ACTION = _action_tables(
    (*ontology.USER_ACTS[:END_ACTION], "general-greet-ref", *ontology.UNLISTED_USER_ACTS)
)
SYSTEM_ACT, SYSTEM_ACTION = _action_tables(ontology.SYSTEM_ACTS)


def pack_words(flags: np.ndarray, words: int) -> np.ndarray:
    """Booleans as `words` integers, the first flag in the lowest bit."""
    padded = np.zeros(words * WORD_BITS, bool)
    padded[: len(flags)] = flags
    return np.packbits(padded, bitorder="little").view("<i8")


def _actions_of(domains: int) -> np.ndarray:
    return pack_words(domains >> SYSTEM_ACT[:, 0].astype(int) & 1, SYSTEM_WORDS)


DOMAIN_ACTIONS = np.array([_actions_of(1 << domain) for domain in range(DOMAIN_COUNT)])
# The actions that pass the gate, indexed by the set of involved domains.
GATE = np.array([_actions_of(domains | mask_of([BOOKING, GENERAL])) for domains in range(1 << DOMAIN_COUNT)])

_SAID_FIELDS = np.where(
    (INFORMING_INTENTS >> SYSTEM_ACT[:, 1].astype(int) & 1 == 1) & (SYSTEM_ACT[:, 3] == 0),
    FIELD[SYSTEM_ACT[:, 0], SYSTEM_ACT[:, 2]],
    NO_FIELD,
)
# The actions by which a domain agent says a field of the row on offer.
SAYING_ACTIONS = np.array(
    [pack_words(np.equal(_SAID_FIELDS, field), SYSTEM_WORDS) for field in range(CONSTRAINT_COUNT)]
)

USER_AGENT, GENERAL_AGENT = map(ontology.AGENTS.index, ("user_0", "general_0"))
AGENT_COUNT = len(ontology.AGENTS)
DOMAIN_AGENT = np.array([ontology.AGENTS.index(f"{domain}_0") for domain in DOMAINS])


class EncodedGoal(NamedTuple):
    position: int  # in its list of goals; -1 if generated
    order: list[int]  # domains; the first `length` entries count
    length: int
    domains: int
    bookings: int  # domains in which a booking is wanted
    constraints: int  # fields of the final choice: search constraints and booking details
    first_constraints: int  # fields of the first choice
    differing: int  # fields in which the two differ
    requests: int
    links: int  # fields that take their value from their `source`
    follows: int  # those whose source the user leaves open, so that they follow the venue that it takes
    implied: int  # those that the goal does not spell out: a taxi between its venues
    source: list[int]  # fields, by field
    final: list[int]  # values, by field
    first: list[int]


_GOAL_ARRAYS = {"order": ("i1", DOMAIN_COUNT), "source": ("i1", CONSTRAINT_COUNT)} | dict.fromkeys(
    ("final", "first"), ("i4", CONSTRAINT_COUNT)
)
GOAL = np.dtype([(name, _GOAL_ARRAYS.get(name, "i8")) for name in EncodedGoal._fields], align=True)
