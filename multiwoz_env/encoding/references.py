"""How a user refers to another domain's value: "same area as the hotel", or for a taxi "the hotel"."""

import re

from multiwoz_env.encoding.codes import ANY_SOURCE, FIELD_NAMES, FIELD_OF, KINDRED_SLOTS, LINK, PAYLOAD

_DOMAIN = r"(attraction|hotel|restaurant|train)"
_PLACE = re.compile(rf"(?:the|my|our|that) {_DOMAIN}")
_SAME = re.compile(rf"(?:(?:in|on|for|at|within) )?(?:the )?same\b(?:.*?\b{_DOMAIN}\b)?.*")
_NOUNS = {"price": "price range", "people": "group"}


def reference_value(domain: str, slot: str, text: str) -> int | None:
    """The value that `text` has as a reference, or None if it is none."""
    kindred = KINDRED_SLOTS.get((domain, slot))
    match = kindred and (_PLACE if kindred == "name" else _SAME).fullmatch(text.lower())
    return LINK | FIELD_OF.get((match[1], str(kindred)), ANY_SOURCE) if match else None


def reference_source(domain: str, slot: str, text: str) -> tuple[str, str] | None:
    """The domain and slot that `text` refers to, if it names them."""
    value = reference_value(domain, slot, text)
    return None if value is None or value & PAYLOAD == ANY_SOURCE else FIELD_NAMES[value & PAYLOAD]


def reference_text(value: int) -> str:
    if value & PAYLOAD == ANY_SOURCE:
        return "the same"
    domain, slot = FIELD_NAMES[value & PAYLOAD]
    return f"the {domain}" if slot == "name" else f"same {_NOUNS.get(slot, slot)} as the {domain}"
