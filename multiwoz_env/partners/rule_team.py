"""`rule-team`: the rule system as eight agents, each on its private observation, in plain numpy.

Two conventions stand in for what the central `rule` sees:

- An agent with a pending value asks for it aloud. In the next turn every venue agent that has a row answers,
  and the asker goes ahead, since sources speak first.
- A turn has room for four acts. A domain agent works out from its own state what the general agent will say
  about its booking, and leaves that much.

A `deaf` team hears no teammate, so its venue agents volunteer those values on a timetable that all know.
"""

from collections.abc import Iterable, Mapping
from functools import reduce
from typing import Any

import numpy as np

from multiwoz_env.core.observations import CONTEXT_FEATURES, FEATURES
from multiwoz_env.ontology import ACTS, BOOKING_SLOTS, REQUEST_SLOTS, SEARCH_SLOTS, SYSTEM_ACTS, VENUES

_BLOCKS = FEATURES["system"] | CONTEXT_FEATURES["system"]
_COLUMN = {
    feature: column
    for column, feature in enumerate((block, name) for block, names in _BLOCKS.items() for name in names)
}
_ACT_COLUMN = {act: column for acts in ACTS.values() for column, act in enumerate(acts)}
_ROOM = 4
_ROUTE, _JOURNEY, _TIMES = ("depart", "dest"), ("day", "depart", "dest"), ("leave", "arrive")
_SHARED = ("area", "price")
# The acts by which teammates ask for each fact of a venue's row.
_QUESTIONS = {"name": [f"taxi-request-{slot}" for slot in _ROUTE]} | {
    slot: [f"{venue}-request-{slot}" for venue in VENUES] for slot in _SHARED
}
_TIMETABLE = ("name", "area", "name", "price")

Mask = np.ndarray
"""A flag for each dialog."""


class _Turn:
    """What one agent sees of a batch of dialogs, and the acts that it has chosen so far."""

    def __init__(self, agent: str, observations: np.ndarray, deaf: bool) -> None:
        self._bits, self.deaf = np.ascontiguousarray(np.transpose(observations) > 0), deaf
        self.acts = np.zeros((len(ACTS[agent]), len(observations)), bool)
        self.never = np.zeros(len(observations), bool)
        self.room = np.full(len(observations), _ROOM)

    def has(self, block: str, *names: str) -> Mask:
        """Whether any of these bits is set. A name that the block lacks never is."""
        return self.any(self._bits[_COLUMN[block, name]] for name in names if (block, name) in _COLUMN)

    def any(self, masks: Iterable[Mask]) -> Mask:
        return reduce(np.logical_or, masks, self.never)

    def slots(self, block: str, domain: str, slots: Iterable[str]) -> Mask:
        return self.has(block, *(f"{domain}-{slot}" for slot in slots))

    def told(self, domain: str, *slots: str) -> Mask:
        return self.slots("user_acts", f"{domain}-inform", slots)

    def said(self, speaker: str, *slots: str) -> Mask:
        return self.slots("system_acts", speaker, slots)

    def lacks(self, domain: str, *slots: str) -> Mask:
        return self.any(~self.slots("belief", domain, [slot]) for slot in slots)

    def constrains(self, domain: str, slot: str) -> Mask:
        return ~self.lacks(domain, slot) & ~self.slots("dontcare", domain, [slot])

    def involved(self, domain: str) -> Mask:
        return self.has("user_acts", *(act for act in _BLOCKS["user_acts"] if act.startswith(domain)))

    def overflowed(self) -> Mask:
        """The team's last turn was too long, so the user missed some of it."""
        return self.never if self.deaf else self._bits[: len(SYSTEM_ACTS)].sum(0) > _ROOM

    def is_time_for(self, fact: str) -> Mask:
        """Whether venue agents say this fact of their rows now."""
        if not self.deaf:
            return self.has("system_acts", *_QUESTIONS[fact])
        turns = enumerate(_BLOCKS["turn"])
        return self.has("turn", *(turn for at, turn in turns if _TIMETABLE[at % len(_TIMETABLE)] == fact))

    def say(self, act: str, when: Mask) -> None:
        """If there is such an act, and room for it."""
        if act in _ACT_COLUMN:
            new = when & (self.room > 0) & ~self.acts[_ACT_COLUMN[act]]
            self.acts[_ACT_COLUMN[act]] |= new
            self.room -= new


def _booking_acts(turn: _Turn, domain: str) -> dict[str, Mask]:
    """Book, or ask for what a booking lacks. It reads only what the general agent sees of the domain too."""
    details = BOOKING_SLOTS[domain]
    speaker, book = ("train", "offerbooked") if domain == "train" else ("booking", "book")
    outdated = turn.slots("belief", domain, details) & ~turn.has("booked", domain)
    due = turn.told(domain, *details) | turn.has("requests", f"{domain}-ref") | outdated
    refused, complete = turn.has("booking_refused", domain), ~turn.lacks(domain, *details)
    acts = {"booking-nobook-none": due & refused}
    books = due & complete & ~refused
    # The user stops listening for mistakes once it has a reference, so details are said back with it.
    acts[f"{speaker}-{book}-ref"] = books
    for slot in details:
        acts[f"{speaker}-{book}-{slot}"] = books & (turn.told(domain, slot) | ~turn.has("booked", domain))
    for slot in details:
        acts[f"{speaker}-request-{slot}"] = due & ~refused & turn.lacks(domain, slot)
    return acts


def _general(turn: _Turn) -> None:
    for domain in ("hotel", "restaurant"):
        for act, when in _booking_acts(turn, domain).items():
            turn.say(act, when & turn.has("booking_domain", domain))
    turn.say("general-bye-none", turn.has("user_ended", "user_ended"))


def _confirm(turn: _Turn, domain: str, when: Mask) -> None:
    """Say back the new constraints; after a search that failed, which showed only some, all of them."""
    slots = SEARCH_SLOTS[domain]
    for slot in slots:
        turn.say(f"{domain}-inform-{slot}", when & turn.told(domain, slot) & turn.constrains(domain, slot))
    for slot in slots:
        failed = turn.said(f"{domain}-nooffer", "none", *slots)
        turn.say(f"{domain}-inform-{slot}", when & failed & turn.constrains(domain, slot))


def _answer_user(turn: _Turn, domain: str, when: Mask) -> None:
    for slot in REQUEST_SLOTS[domain]:
        if slot != "ref":
            turn.say(f"{domain}-inform-{slot}", when & turn.has("requests", f"{domain}-{slot}"))


def _report_no_match(turn: _Turn, domain: str, intent: str, when: Mask) -> None:
    for slot in SEARCH_SLOTS[domain]:
        turn.say(f"{domain}-{intent}-{slot}", when & turn.told(domain, slot) & turn.constrains(domain, slot))
    for slot in SEARCH_SLOTS[domain]:
        turn.say(f"{domain}-{intent}-{slot}", when & turn.constrains(domain, slot))
    turn.say(f"{domain}-{intent}-none", when)


def _venue(turn: _Turn, domain: str) -> None:
    involved, empty = turn.involved(domain), turn.has("db_counts", f"{domain}-0")
    pending = turn.slots("pending", domain, _SHARED)
    has_row = turn.slots("belief", domain, SEARCH_SLOTS[domain]) & ~empty
    if BOOKING_SLOTS[domain]:
        turn.room -= np.minimum(sum(_booking_acts(turn, domain).values()) * involved, _ROOM - 1)

    # What the user has itself said is common ground, so no teammate waits for it.
    for fact in _QUESTIONS:
        is_source = has_row & ~turn.constrains(domain, fact) & ~turn.slots("pending", domain, [fact])
        turn.say(f"{domain}-inform-{fact}", is_source & turn.is_time_for(fact) & ~(involved & turn.deaf))
    waits = turn.never
    for slot in _SHARED:
        asks = turn.slots("pending", domain, [slot]) & ~turn.is_time_for(slot)
        turn.say(f"{domain}-request-{slot}", asks)
        waits = waits | asks

    _report_no_match(turn, domain, "nooffer", involved & empty)
    _confirm(turn, domain, involved & ~empty)
    ready = involved & ~empty & ~waits
    missed = involved & turn.overflowed() & turn.said(f"{domain}-inform", "name")
    turn.say(f"{domain}-inform-name", ready & (~turn.has("named", domain) | pending) | missed)
    _answer_user(turn, domain, ready)
    idle = ready & turn.told(domain, "none") & ~turn.acts.any(0)
    turn.say(f"{domain}-inform-name", idle)
    for slot in SEARCH_SLOTS[domain]:
        if slot not in _QUESTIONS:  # teammates would take those for a question to them
            turn.say(f"{domain}-request-{slot}", idle & turn.lacks(domain, slot))


def _train(turn: _Turn, domain: str) -> None:
    involved, empty = turn.involved(domain), turn.has("db_counts", "train-0")
    _report_no_match(turn, domain, "request", involved & empty)  # it has no way to say that nothing matches
    ready = involved & ~empty
    _confirm(turn, domain, ready)
    settled = ~turn.lacks(domain, *_JOURNEY) | turn.slots("requests", domain, REQUEST_SLOTS[domain])
    missed = involved & turn.overflowed() & turn.said("train-inform", "id")
    turn.say("train-inform-id", ready & settled & ~turn.has("named", domain) | missed)
    _answer_user(turn, domain, ready)
    for act, when in _booking_acts(turn, domain).items():
        turn.say(act, ready & when & act.startswith(domain))
    untimed = ~turn.slots("belief", domain, _TIMES)
    for slot in (*_JOURNEY, *_TIMES):
        turn.say(f"train-request-{slot}", ready & (untimed if slot in _TIMES else turn.lacks(domain, slot)))
    unbooked = turn.lacks(domain, "people") & ~turn.has("no_booking", domain)
    turn.say("train-offerbook-none", ready & settled & unbooked)


def _taxi(turn: _Turn, domain: str) -> None:
    involved, answered = turn.involved(domain), turn.is_time_for("name")
    pending = turn.slots("pending", domain, _ROUTE)
    turn.room -= answered * sum(turn.slots("pending", domain, [slot]).astype(int) for slot in _ROUTE)
    gaps = {
        slot: turn.lacks(domain, slot) & ~(turn.slots("pending", domain, [slot]) & answered)
        for slot in _ROUTE
    }
    gaps |= dict.fromkeys(_TIMES, ~turn.slots("belief", domain, _TIMES))
    _confirm(turn, domain, involved)
    for slot, missing in gaps.items():
        turn.say(f"taxi-request-{slot}", involved & missing)
    ready = involved & ~turn.any(gaps.values())
    _answer_user(turn, domain, ready)
    for slot in REQUEST_SLOTS[domain]:
        turn.say(f"taxi-inform-{slot}", ready & (~turn.has("booked", domain) | pending))


def _service(turn: _Turn, domain: str) -> None:
    """The hospital and the police."""
    _answer_user(turn, domain, turn.involved(domain))


_POLICIES = dict.fromkeys(VENUES, _venue) | {"train": _train, "taxi": _taxi}


class RuleTeam:
    private = context = True

    def __init__(self, deaf: bool = False) -> None:
        self.deaf = deaf

    def __call__(self, observations: Mapping[str, Any]) -> dict[str, np.ndarray]:
        """From `{agent: (dialogs, features)}`, for any of the eight, to `{agent: (dialogs, its acts)}`."""
        actions = {}
        for agent, seen in observations.items():
            turn, domain = _Turn(agent, np.atleast_2d(seen), self.deaf), agent.removesuffix("_0")
            if domain == "general":
                _general(turn)
            else:
                _POLICIES.get(domain, _service)(turn, domain)
            actions[agent] = turn.acts.T.astype(np.int8).reshape(*np.shape(seen)[:-1], len(turn.acts))
        return actions
