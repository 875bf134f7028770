"""Random turns, as acts: what scripted and learned policies tend to say."""

import random
from collections.abc import Iterable
from typing import TypeVar

from multiwoz_baselines.nlu.values import random_reference, random_value
from multiwoz_env.database import UNKNOWN
from multiwoz_env.ontology import (
    BOOKING_SLOTS,
    REQUEST_SLOTS,
    ROW_SLOTS,
    SEARCH_SLOTS,
    SYSTEM_ACTS,
    USER_ACTS,
    VENUES,
    Act,
    split_act,
)

_DOMAIN_WEIGHTS = {
    "attraction": 4,
    "hospital": 1,
    "hotel": 6,
    "police": 1,
    "restaurant": 5,
    "taxi": 3,
    "train": 5,
}
_SYSTEM_NAMES = [split_act(name)[:3] for name in SYSTEM_ACTS]
_USER_COURTESIES = [split_act(name)[:3] for name in USER_ACTS if name.startswith("general")]
_OFTEN_UNKNOWN = ("fee", "phone")
DONTCARE_SHARE = 0.06
_REFERENCE_SHARE = 0.15

Item = TypeVar("Item")


def random_domain(rng: random.Random) -> str:
    return rng.choices(list(_DOMAIN_WEIGHTS), list(_DOMAIN_WEIGHTS.values()))[0]


def user_inform(domain: str, slot: str, rng: random.Random, dontcare_share: float = DONTCARE_SHARE) -> Act:
    dontcare = slot != "none" and rng.random() < dontcare_share
    return (domain, "inform", slot, "dontcare") if dontcare else _valued(domain, "inform", slot, rng)


def user_acts(domain: str, rng: random.Random) -> list[Act]:
    """One to four constraints, booking details and requests of one domain."""
    kinds = [
        [user_inform(domain, slot, rng) for slot in SEARCH_SLOTS[domain]],
        [user_inform(domain, slot, rng, DONTCARE_SHARE / 3) for slot in BOOKING_SLOTS[domain]],
        [_valued(domain, "request", slot, rng) for slot in REQUEST_SLOTS[domain]],
        [_valued(domain, "inform", "none", rng)],
    ]
    chosen = rng.choices(kinds, [6, 3 * bool(kinds[1]), 5, 1], k=rng.choice((1, 1, 2)))
    by_slot = {act[2]: act for kind in chosen for act in kind}
    return _some(by_slot.values(), 4, rng)


def with_references(acts: list[Act], rng: random.Random) -> list[Act]:
    """Some of the values become references, such as "same day as the train"."""
    changed = []
    for domain, intent, slot, value in acts:
        refers = intent == "inform" and rng.random() < _REFERENCE_SHARE * (2 if domain == "taxi" else 1)
        changed.append((domain, intent, slot, (refers and random_reference(domain, slot, rng)) or value))
    return changed


def user_choices(domain: str, rng: random.Random) -> list[Act]:
    """Asking for a venue's name or for another venue, or declining to book, if the domain allows one."""
    acts = [(domain, "request", "name", "?"), (domain, "reqalts", "none", "none")] * (domain in VENUES)
    acts += [(domain, "nobook", "none", "none")] * bool(BOOKING_SLOTS[domain])
    return [rng.choice(acts)] if acts else []


def user_courtesy(rng: random.Random) -> Act:
    return _valued(*rng.choice(_USER_COURTESIES), rng)


def system_acts(domain: str, rng: random.Random) -> list[Act]:
    """A few intents of one domain, with a few slots each; perhaps a booking act and a courtesy."""
    domains = [domain] * rng.choice((0, 1, 1, 1, 2, 2, 3))
    domains += ["booking"] * (domain in ("hotel", "restaurant") and rng.random() < 0.5)
    domains += ["general"] * (rng.random() < 0.25)
    intents = [
        rng.choice([name[:2] for name in _SYSTEM_NAMES if name[0] == one]) for one in domains or [domain]
    ]
    names = []
    for intent in dict.fromkeys(intents):
        slots = [name for name in _SYSTEM_NAMES if name[:2] == intent]
        # Most turns give a slot one value.
        names += _some(slots if rng.random() < 0.25 else dict.fromkeys(slots), 6, rng)
    return [_system_act(*name, rng) for name in names]


def system_question(domain: str, rng: random.Random) -> Act | None:
    """A question that a user in `domain` can answer, if the system has any."""
    questions = [name for name in _SYSTEM_NAMES if name[:2] == (domain, "request")]
    if domain in ("hotel", "restaurant"):
        questions += [("booking", "request", slot) for slot in BOOKING_SLOTS[domain]]
    return _valued(*rng.choice(questions), rng) if questions else None


def _system_act(domain: str, intent: str, slot: str, rng: random.Random) -> Act:
    from_row = intent in ("inform", "recommend") and slot in ROW_SLOTS.get(domain, ()) and slot != "name"
    from_belief = intent == "nooffer" or (domain, intent) == ("taxi", "inform")
    if from_row and rng.random() < (0.1 if slot in _OFTEN_UNKNOWN else 0.01):
        return domain, intent, slot, UNKNOWN
    if from_belief and slot in SEARCH_SLOTS[domain] and rng.random() < DONTCARE_SHARE / 2:
        return domain, intent, slot, "dontcare"
    return _valued(domain, intent, slot, rng)


def _valued(domain: str, intent: str, slot: str, rng: random.Random) -> Act:
    return domain, intent, slot, "?" if intent == "request" else random_value(domain, slot, rng) or "none"


def _some(items: Iterable[Item], most: int, rng: random.Random) -> list[Item]:
    pool = list(items)
    return rng.sample(pool, min(rng.randint(1, most), len(pool)))
