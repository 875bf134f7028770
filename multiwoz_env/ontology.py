"""Every name in the game: agents, domains, intents, slots and acts, and their other spellings."""

from functools import lru_cache

from multiwoz_env.errors import InputError, unknown

Act = tuple[str, str, str, str]
"""Domain, intent, slot and value, such as `("hotel", "inform", "area", "north")`."""

_SLOTS_BY_INTENT = {
    "user_0": {
        "attraction-inform": "area name none type",
        "attraction-request": "addr area fee phone post type",
        "general-bye": "none",
        "general-greet": "none",
        "general-thank": "none",
        "hospital-inform": "department none",
        "hospital-request": "addr phone post",
        "hotel-inform": "area day internet name none parking people price stars stay type",
        "hotel-request": "addr area internet parking phone post price ref stars type",
        "police-inform": "name none",
        "police-request": "addr phone post",
        "restaurant-inform": "area day food name none people price time",
        "restaurant-request": "addr area food phone post price ref",
        "taxi-inform": "arrive depart dest leave none",
        "taxi-request": "car phone",
        "train-inform": "arrive day depart dest leave none people",
        "train-request": "arrive id leave ref ticket time",
    },
    "general_0": {
        "booking-book": "day name none people ref stay time",
        "booking-inform": "name none",
        "booking-nobook": "none",
        "booking-request": "day people stay time",
        "general-bye": "none",
        "general-greet": "none",
        "general-reqmore": "none",
        "general-welcome": "none",
    },
    "restaurant_0": {
        "restaurant-inform": (
            "addr area area-2 choice choice-2 food food-2 food-3 name name-2 name-3 phone post post-2 "
            "price price-2"
        ),
        "restaurant-nooffer": "area food none price",
        "restaurant-recommend": "addr area food name price",
        "restaurant-request": "area food price",
        "restaurant-select": "food food-2 none price",
    },
    "attraction_0": {
        "attraction-inform": (
            "addr addr-2 addr-3 area area-2 choice choice-2 fee fee-2 name name-2 name-3 phone post "
            "type type-2 type-3 type-4"
        ),
        "attraction-nooffer": "area none type",
        "attraction-recommend": "addr area fee name phone post type",
        "attraction-request": "area name type",
        "attraction-select": "none type",
    },
    "hotel_0": {
        "hotel-inform": (
            "addr addr-2 area area-2 choice choice-2 internet name name-2 parking phone post price "
            "price-2 stars stars-2 type type-2"
        ),
        "hotel-nooffer": "area none price stars type",
        "hotel-recommend": "addr area internet name parking price stars type",
        "hotel-request": "area internet parking price stars type",
        "hotel-select": "none price type type-2",
    },
    "hospital_0": {
        "hospital-inform": "addr phone post",
    },
    "train_0": {
        "train-inform": "arrive arrive-2 choice day depart dest id leave leave-2 ref ticket time",
        "train-offerbook": "arrive id leave none",
        "train-offerbooked": "arrive depart dest id leave people ref ticket",
        "train-request": "arrive day depart dest leave people",
        "train-select": "none",
    },
    "taxi_0": {
        "taxi-inform": "arrive car depart dest leave phone",
        "taxi-request": "arrive depart dest leave",
    },
    "police_0": {
        "police-inform": "addr name phone post",
    },
}

ACTS: dict[str, tuple[str, ...]] = {
    agent: tuple(f"{intent}-{slot}" for intent, slots in intents.items() for slot in slots.split())
    for agent, intents in _SLOTS_BY_INTENT.items()
}
ACTS["user_0"] += ("end",)

AGENTS = tuple(ACTS)
USER_AGENT, SYSTEM_AGENTS = AGENTS[0], AGENTS[1:]
USER_ACTS = ACTS[USER_AGENT]
SYSTEM_ACTS = tuple(act for agent in SYSTEM_AGENTS for act in ACTS[agent])
# Compiled users may say these too. The system observes them only in its `context`.
UNLISTED_USER_ACTS = (
    *(
        f"{domain}-{act}"
        for domain in ("attraction", "hotel", "restaurant")
        for act in ("request-name", "reqalts-none")
    ),
    *(f"{domain}-nobook-none" for domain in ("hotel", "restaurant", "train")),
)
ROLES = ("user", "system")

DOMAINS = ("attraction", "hospital", "hotel", "police", "restaurant", "taxi", "train")
VENUES = ("attraction", "hotel", "restaurant")
ACT_DOMAINS = (*DOMAINS, "booking", "general")
GENERAL_INTENTS = ("bye", "greet", "reqmore", "thank", "welcome")
INTENTS = (
    *("inform", "recommend", "offerbook", "offerbooked", "request", "select", "nooffer", "book", "nobook"),
    "reqalts",  # a user's "another one, please"
    *GENERAL_INTENTS,
)


def _by_domain(**slots: str) -> dict[str, tuple[str, ...]]:
    return {domain: tuple(slots.get(domain, "").split()) for domain in DOMAINS}


SEARCH_SLOTS = _by_domain(
    attraction="area name type",
    hospital="department",
    hotel="area internet name parking price stars type",
    police="name",
    restaurant="area food name price",
    taxi="arrive depart dest leave",
    train="arrive day depart dest leave",
)
BOOKING_SLOTS = _by_domain(hotel="day people stay", restaurant="day people time", train="people")
BOOKED_DOMAINS = tuple(domain for domain in DOMAINS if BOOKING_SLOTS[domain])
REQUEST_SLOTS = _by_domain(
    attraction="addr area fee phone post type",
    hospital="addr phone post",
    hotel="addr area internet parking phone post price ref stars type",
    police="addr phone post",
    restaurant="addr area food phone post price ref",
    taxi="car phone",
    train="arrive id leave ref ticket time",
)
# The slots whose unasked mention the published evaluator counts against precision.
FALSE_POSITIVE_SLOTS = REQUEST_SLOTS | {
    "attraction": (*REQUEST_SLOTS["attraction"], "ref"),
    "hospital": ("phone", "ref"),
    "police": ("addr", "post", "ref"),
    "taxi": ("car", "phone", "ref"),
}
# What the database says of a row.
ROW_SLOTS = {
    domain: tuple(sorted({*SEARCH_SLOTS[domain], *REQUEST_SLOTS[domain]} - {"ref"}))
    for domain in DOMAINS
    if domain != "taxi"
}
# What an act may name: more than policies can say, since people and other systems say more.
ACT_SLOTS = {
    domain: tuple(
        sorted(
            {*SEARCH_SLOTS[domain], *BOOKING_SLOTS[domain], *REQUEST_SLOTS[domain]}
            | {"choice", "none", "ref"}
        )
    )
    for domain in DOMAINS
} | {"booking": ("day", "name", "none", "people", "ref", "stay", "time"), "general": ("none",)}
ACT_SLOTS["attraction"] += ("open", "price")
SLOTS = tuple(sorted({slot for slots in ACT_SLOTS.values() for slot in slots}))

# How MultiWOZ's goals and database files spell a slot, where acts spell it otherwise.
_GOAL_SPELLINGS = {
    "addr": "address",
    "arrive": "arriveBy",
    "car": "car type",
    "depart": "departure",
    "dest": "destination",
    "fee": "entrance fee",
    "id": "trainID",
    "leave": "leaveAt",
    "post": "postcode",
    "price": "pricerange",
    "ticket": "price",
}
GOAL_PARTS = ("info", "reqt", "book", "fail_info", "fail_book")


def goal_spelling(domain: str, slot: str) -> str:
    return "duration" if (domain, slot) == ("train", "time") else _GOAL_SPELLINGS.get(slot, slot)


def squeezed(name: object) -> str:
    """A name without its case, spaces, hyphens and underscores."""
    return _squeezed(str(name))


@lru_cache(maxsize=4096)
def _squeezed(name: str) -> str:
    return "".join(name.lower().replace("_", "").replace("-", "").split())


_SLOT_BY_SPELLING = {
    domain: {
        squeezed(spelling): slot
        for slot in slots
        for spelling in (slot, goal_spelling(domain, slot), f"book {slot}")
    }
    | {"": "none"}
    | ({"reference": "ref"} if "ref" in slots else {})
    for domain, slots in ACT_SLOTS.items()
}
_SLOT_BY_SPELLING["attraction"]["openhours"] = "open"
_SLOT_BY_SPELLING["taxi"] |= {"type": "car", "taxitypes": "car", "taxiphone": "phone"}


def find_slot(domain: str, spelling: object) -> str | None:
    """The act slot that `spelling` names in any of MultiWOZ's formats, or None."""
    return _SLOT_BY_SPELLING[domain].get(squeezed(spelling))


@lru_cache(maxsize=4096)
def act_names(domain: str, intent: str, slot: str) -> tuple[str, str, str]:
    """The project's spelling of an act's three names. Raises `InputError` for an unknown one."""
    known_domain, known_intent = squeezed(domain), squeezed(intent)
    if known_domain not in ACT_DOMAINS:
        raise unknown("domain", domain, ACT_DOMAINS)
    if known_intent not in INTENTS:
        raise unknown("intent", intent, INTENTS)
    if (known_domain == "general") != (known_intent in GENERAL_INTENTS):
        raise InputError(f"the intent {intent!r} does not go with the domain {domain!r}")
    known_slot = find_slot(known_domain, slot)
    if known_slot is None:
        raise unknown(f"{known_domain} slot", slot, ACT_SLOTS[known_domain])
    return known_domain, known_intent, known_slot


def split_act(name: str) -> tuple[str, str, str, int]:
    """Domain, intent, slot and rank of an action's name: `hotel-inform-name-2` has rank 1."""
    domain, intent, slot, *suffix = name.split("-")
    return domain, intent, slot, int(suffix[0]) - 1 if suffix else 0
