"""Which domain a sentence is about, and moving an act that was heard without context to that domain."""

import re

from multiwoz_env.ontology import ACT_SLOTS, Act

DOMAIN_WORDS = {
    "attraction": r"attractions?|museums?|colleges?|entrance|admission",
    "hospital": r"hospitals?",
    "hotel": r"hotels?|guest ?houses?|accommodations?|lodgings?|to stay",
    "police": r"police",
    "restaurant": r"restaurants?",
    "taxi": r"taxis?|cabs?",
    "train": r"trains?",
}
_NAMED = {domain: re.compile(rf"\b({words})\b", re.IGNORECASE) for domain, words in DOMAIN_WORDS.items()}
_BOOKED_BY_GENERAL = ("hotel", "restaurant")
# Slots that MultiWOZ names otherwise in one domain, though people use the same words for them.
_COSTS = ("fee", "price", "ticket")
_COST_SLOT = {"attraction": "fee", "hotel": "price", "restaurant": "price", "train": "ticket"}


def named_domains(text: str) -> list[str]:
    return [domain for domain, words in _NAMED.items() if words.search(text)]


def moved_to(domain: str, act: Act) -> Act:
    """The act as one about `domain`; unchanged if that domain has no such act."""
    heard_domain, intent, slot, value = act
    if heard_domain in (domain, "general") or (heard_domain == "booking" and domain in _BOOKED_BY_GENERAL):
        return act
    if intent == "offerbooked" and domain in _BOOKED_BY_GENERAL:
        domain, intent = "booking", "book"
    elif heard_domain == "booking" and domain == "train":
        intent = {"book": "offerbooked", "inform": "offerbook"}.get(intent, intent)
    if slot in _COSTS and intent == "request":
        slot = _COST_SLOT.get(domain, slot)
    return (domain, intent, slot, value) if slot in ACT_SLOTS[domain] else act
