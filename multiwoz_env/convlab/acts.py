"""ConvLab's acts, `[intent, domain, slot, value]`, to ours and back.

ConvLab-2 capitalises them except in `general`, and takes `Booking` acts to be about the domain that was named
last, be it a train; ours are about a hotel or restaurant only. ConvLab-3's unified acts are in lower case,
spell slots out, leave empty what is "none" or "?", and put a booking under its own domain.
"""

from collections.abc import Sequence
from typing import Any

from multiwoz_env.database import UNKNOWN
from multiwoz_env.encoding.codec import checked_acts
from multiwoz_env.engine.options import check_choice, check_count
from multiwoz_env.errors import InputError
from multiwoz_env.ontology import (
    ACT_SLOTS,
    BOOKED_DOMAINS,
    BOOKING_SLOTS,
    DOMAINS,
    ROLES,
    Act,
    act_names,
    goal_spelling,
    squeezed,
)

ConvLabActs = list[list[str]]

BOOKED_VENUES = ("hotel", "restaurant")
_INTENT_SPELLINGS = {name.lower(): name for name in ("NoBook", "NoOffer", "OfferBook", "OfferBooked")}
_UNIFIED_SLOTS = {
    "arrive": "arrive by",
    "car": "type",
    "id": "train id",
    "leave": "leave at",
    "none": "",
    "open": "open hours",
    "price": "price range",
}
_DECLINING = "NotBook"  # the slot in which a user informs that it wants no booking


def unified_slot(domain: str, slot: str) -> str:
    if slot in BOOKING_SLOTS.get(domain, ()):
        return f"book {slot}"
    return _UNIFIED_SLOTS.get(slot, goal_spelling(domain, slot))


def _has_known_names(act: Sequence[Any]) -> bool:
    try:
        act_names(*map(str, act[:3]))
    except InputError:
        return False
    return True


def _read(intent: Any, domain: Any, slot: Any, value: Any) -> tuple[Any, ...]:
    if squeezed(slot) == squeezed(_DECLINING):
        return domain, "nobook", "none", "none"
    if isinstance(value, str) and not value:
        return domain, intent, slot, "?" if squeezed(intent) == "request" else "none"
    # ConvLab-3's policies give the reference as the value of a bare `book`.
    bare = squeezed(intent) == "book" and squeezed(slot) in ("", "none")
    return domain, intent, "ref" if bare and squeezed(value) != "none" else slot, value


def from_convlab(acts: Any, ignore_unknown: bool = False) -> list[Act]:
    """Either version's acts as ours. An unknown intent, domain or slot raises `InputError` unless ignored."""
    if not isinstance(acts, list | tuple) or not all(
        isinstance(act, list | tuple) and len(act) == 4 for act in acts
    ):
        raise InputError(
            f"ConvLab's acts are a list of [intent, domain, slot, value], not {str(acts)[:80]!r}"
        )
    ours = [_read(*act) for act in acts]
    return checked_acts([act for act in ours if not ignore_unknown or _has_known_names(act)])


def _written(act: Act, version: int, speaker: str) -> list[str]:
    domain, intent, slot, value = act
    value = "?" if (slot, value) == ("fee", UNKNOWN) else value  # as its database has it
    declines = domain in DOMAINS and intent == "nobook" and speaker == "user"
    if version == 3 and declines:
        return ["inform", domain, _DECLINING, "none"]
    if version == 3:
        empty = intent == "request" or value == "none"
        return [intent, domain, unified_slot(domain, slot), "" if empty else value]
    if declines:
        return ["Inform", domain.capitalize(), _DECLINING, "none"]
    if domain == "general":
        return [intent, domain, slot, value]
    intent = _INTENT_SPELLINGS.get(intent, intent.capitalize())
    return [intent, domain.capitalize(), slot if slot == "none" else slot.capitalize(), value]


def to_convlab(acts: Any, version: int = 2, speaker: str = "system") -> ConvLabActs:
    """Our acts in ConvLab's order and spelling, one for one. A user's `nobook` declines to book."""
    check_count("version", version, 3, lowest=2)
    check_choice("speaker", speaker, ROLES)
    return [_written(act, version, speaker) for act in checked_acts(acts)]


def named_last(acts: Sequence[Act], before: str | None, among: Sequence[str] = DOMAINS) -> str | None:
    return next((act[0] for act in reversed(acts) if act[0] in among), before)


def _is_unified(intent: str, domain: str, slot: str, value: str) -> bool:
    """Whether ConvLab-2 would not say it so in any letter case."""
    return intent.islower() and domain.islower() and (not slot or " " in slot or not value)


def _books(domain: str, intent: str, slot: str) -> bool:
    if domain == "taxi":
        return intent == "inform" and slot in ("car", "phone")
    return domain in BOOKED_DOMAINS and (
        intent in ("book", "offerbooked") or (intent, slot) == ("inform", "ref")
    )


def _under_own_domains(acts: Sequence[Act], venue: str | None) -> list[Act]:
    """A system turn as ConvLab-3 has it: a booking is a bare `book`, and its details are informs."""
    turn, bookings = [], []
    for domain, intent, slot, value in acts:
        if domain == "booking":
            if venue is None or slot not in ACT_SLOTS[venue]:
                continue
            domain, intent = venue, "offerbook" if intent == "inform" else intent
        if _books(domain, intent, slot):
            bookings.append((domain, "book", "none", "none"))
            turn += [] if slot == "none" else [(domain, "inform", slot, value)]
        else:
            turn.append((domain, intent, slot, value))
    return list(dict.fromkeys(turn + bookings))


def _after_their_domain(acts: Sequence[Act], topic: str | None, venue: str | None) -> list[Act]:
    """A system turn such that ConvLab-2 ties its `Booking` acts, of one domain at most, to the right one."""
    own = [
        (domain, intent, slot, value)
        for domain, intent, slot, value in acts
        if domain in BOOKED_DOMAINS
        and (intent in ("book", "nobook") or (slot == "ref" and _books(domain, intent, slot)))
    ]
    if not any(act[0] == "booking" for act in acts):
        venue = named_last(own, "train", BOOKED_VENUES)
    bookings, others = [], []
    for act in acts:
        domain, intent, slot, value = act
        if domain == "booking":
            bookings.append(act)
        elif domain == venue and act in own and slot in ACT_SLOTS["booking"]:
            bookings.append(("booking", intent if intent == "nobook" else "book", slot, value))
        elif intent != "nobook":  # which ConvLab-2 can say of no second domain
            others.append((domain, "offerbooked", slot, value) if act in own else act)
    if bookings and venue is not None:
        others.sort(key=lambda act: act[0] == venue)
        others += [] if named_last(others, topic) == venue else [(venue, "inform", "none", "none")]
    return list(dict.fromkeys(others + bookings))


class Translator:
    """The turns of one dialog. Without a `version` it writes ConvLab-2's acts until it reads unified ones."""

    def __init__(self, version: int | None = None, ignore_unknown: bool = False) -> None:
        if version is not None:
            check_count("version", version, 3, lowest=2)
        self._given, self._ignore_unknown = version, ignore_unknown
        self.reset()

    def reset(self) -> None:
        self._version = self._given or 2
        self._topic: str | None = None

    def read(self, acts: Any) -> list[Act]:
        ours = []
        for domain, intent, slot, value in from_convlab(acts, self._ignore_unknown):
            self._topic = domain if domain in DOMAINS else self._topic
            of_train = (domain, self._topic) == ("booking", "train") and slot in ACT_SLOTS["train"]
            ours.append(("train" if of_train else domain, intent, slot, value))
        if self._given is None and any(_is_unified(*map(str, act)) for act in acts):
            self._version = 3
        return ours

    def write_user(self, acts: Sequence[Act]) -> ConvLabActs:
        """The domain whose booking it speaks of comes last, since a `Booking` act in reply is about that."""
        booking = {domain for domain, _, slot, _ in acts if slot in ("ref", *BOOKING_SLOTS.get(domain, ()))}
        return self._write(sorted(acts, key=lambda act: act[0] in booking), "user")

    def write_system(self, acts: Sequence[Act], venue: str | None) -> ConvLabActs:
        """`venue` is the domain that our `booking-*` acts are about."""
        if self._version == 3:
            return self._write(_under_own_domains(acts, venue), "system")
        return self._write(_after_their_domain(acts, self._topic, venue), "system")

    def _write(self, acts: Sequence[Act], speaker: str) -> ConvLabActs:
        self._topic = named_last(acts, self._topic)
        return [_written(act, self._version, speaker) for act in acts]
