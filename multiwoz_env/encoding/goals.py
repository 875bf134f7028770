"""Goals in MultiWOZ's own format, to and from integers."""

from collections.abc import Iterator, Mapping
from typing import Any

from multiwoz_env.encoding import codes
from multiwoz_env.encoding.codec import Codec, Strings
from multiwoz_env.encoding.codes import (
    CONSTRAINT_COUNT,
    FIELD_NAMES,
    FIELD_OF,
    KINDRED_SLOTS,
    EncodedGoal,
    mask_of,
)
from multiwoz_env.errors import InputError, located, unknown
from multiwoz_env.ontology import (
    BOOKING_SLOTS,
    DOMAINS,
    GOAL_PARTS,
    REQUEST_SLOTS,
    SEARCH_SLOTS,
    VENUES,
    find_slot,
    goal_spelling,
    squeezed,
)
from multiwoz_env.spelling import as_text

Goal = dict[str, Any]

_PARTS = {squeezed(part): part for part in (*GOAL_PARTS, "same_as")}
_DOMAIN_KEYS = {domain: domain for domain in DOMAINS} | {"domainordering": "domain_ordering"}
# Keys of corpus and ConvLab goals that say nothing about what the user wants.
_NOTES = ("message", "topic", "invalid", "preinvalid", "booked")


def _entries(value: Any) -> Iterator[tuple[str, Any]]:
    if not isinstance(value, Mapping):
        raise InputError(f"expected a JSON object, not {type(value).__name__}")
    return ((key, item) for key, item in value.items() if squeezed(key) not in _NOTES)


def _by_name(value: Any, kind: str, names: dict[str, str]) -> dict[str, Any]:
    """The non-empty entries of an object whose keys must be among `names`, in any spelling."""
    entries = {}
    for key, item in _entries(value):
        name = names.get(squeezed(key))
        if name is None:
            raise unknown(kind, key, names.values())
        if name in entries:
            raise InputError(f"the {kind} {name!r} is given twice")
        entries[name] = item
    return {name: item for name, item in entries.items() if item not in (None, {}, [])}


def _slot(domain: str, spelling: Any, allowed: tuple[str, ...]) -> str:
    slot = find_slot(domain, spelling)
    if slot is None or slot not in allowed:
        raise unknown("slot", spelling, (goal_spelling(domain, slot) for slot in allowed))
    return slot


def _is_link(value: int) -> bool:
    return codes.LINK <= value < codes.LINK + codes.ANY_SOURCE


def _constraints(
    domain: str, part: Any, allowed: tuple[str, ...], codec: Codec, strings: Strings
) -> dict[int, int]:
    values = {}
    for spelling, raw in _entries(part):
        slot = _slot(domain, spelling, allowed)
        field = FIELD_OF[domain, slot]
        if field in values:
            raise InputError(f"the slot {spelling!r} is given twice")
        with located(spelling):
            text = as_text(raw)
            values[field] = codec.encode(domain, slot, text, strings)
            if not _is_link(values[field]):
                codec.check_value(domain, slot, text)
    return {field: value for field, value in values.items() if value > codes.DONTCARE}


def _requests(domain: str, part: Any, booking_wanted: bool) -> int:
    if not isinstance(part, list | tuple | Mapping):
        raise InputError(f"expected a list of slots, not {type(part).__name__}")
    slots = {_slot(domain, spelling, REQUEST_SLOTS[domain]) for spelling in part}
    if "ref" in slots and not booking_wanted:
        raise InputError("a reference is asked for, but there is no `book`")
    return mask_of(FIELD_OF[domain, slot] for slot in slots - {"ref"})


def _links(domain: str, part: Any) -> dict[int, int]:
    """The source of each field in a `same_as`."""
    links = {}
    for spelling, source in _entries(part):
        slot = _slot(domain, spelling, tuple(slot for owner, slot in KINDRED_SLOTS if owner == domain))
        field = FIELD_OF[domain, slot]
        sources = {FIELD_NAMES[each][0]: each for each in _fields(int(codes.KINDRED_FIELDS[field]))}
        if squeezed(source) not in sources:
            raise unknown(f"domain for {spelling}", source, sources)
        links[field] = sources[squeezed(source)]
    return links


def _taxi_between_venues(order: list[int], final: dict[int, int]) -> dict[int, int]:
    """As in MultiWOZ: to the last venue from the one before, or to the table that it arrives for."""
    names = [int(codes.NAME_FIELD[domain]) for domain in order if DOMAINS[domain] in VENUES][-2:]
    if final.get(codes.TAXI_ARRIVE, -1) == final.get(FIELD_OF["restaurant", "time"]):
        names.sort(key=lambda name: name == FIELD_OF["restaurant", "name"])
    return dict(zip((codes.TAXI_DEST, codes.TAXI_DEPART), reversed(names), strict=False))


def _resolve(
    links: dict[int, int], order: list[int], final: dict[int, int], first: dict[int, int]
) -> list[int]:
    """Fill in the linked values that the user knows itself. Returns the fields that follow a venue."""
    for _ in links:  # a chain may be written in any order
        final.update({field: final[source] for field, source in links.items() if source in final} | final)
    follows = []
    for field, source in links.items():
        (domain, slot), (other, other_slot) = FIELD_NAMES[field], FIELD_NAMES[source]
        name, other_name = goal_spelling(domain, slot), f"{other}'s {goal_spelling(other, other_slot)}"
        with located(f"{domain}: same_as: {name}"):
            if source in final:
                if final[field] != final[source]:
                    raise InputError(f"its own value is not the {other_name}")
                first.setdefault(field, final[source])
            elif source in links:
                raise InputError(f"the {other_name} is itself linked; name the domain that it follows")
            elif not codes.ROW_FACTS >> source & 1 or DOMAINS.index(other) not in order:
                raise InputError(f"the goal does not give the {other_name}")
            elif field in final or field in first:
                raise InputError(
                    f"it follows the {other} that the user takes, so it can have no value of its own"
                )
            elif domain != "taxi" and order.index(DOMAINS.index(other)) > order.index(DOMAINS.index(domain)):
                raise InputError(f"the {other} must come first, for its {name} to be known")
            else:
                follows.append(field)
    return follows


def _ordered_domains(goal: Any) -> dict[str, Any]:
    domains = _by_name(goal, "domain", _DOMAIN_KEYS)
    order = domains.pop("domain_ordering", list(domains))
    if not isinstance(order, list | tuple) or not set(domains) <= set(map(squeezed, order)) <= set(DOMAINS):
        raise InputError(f"domain_ordering must list the goal's domains: {', '.join(domains)}")
    return {domain: domains[domain] for domain in map(squeezed, order) if domain in domains}


def encode_goal(goal: Any, codec: Codec, strings: Strings, position: int) -> EncodedGoal:
    """Whether rows meet the goal is not checked here."""
    order, bookings, requests = [], 0, 0
    final: dict[int, int] = {}
    first: dict[int, int] = {}
    links: dict[int, int] = {}
    for domain, content in _ordered_domains(goal).items():
        with located(domain):
            parts = _by_name(content, "part", _PARTS)
            if domain == "taxi":
                parts.pop("book", None)  # a taxi is always booked
            search_slots = () if domain == "police" else SEARCH_SLOTS[domain]
            values = {}
            for part in ("info", "fail_info", "book", "fail_book"):
                with located(part):
                    allowed = search_slots if part.endswith("info") else BOOKING_SLOTS[domain]
                    values[part] = _constraints(domain, parts.get(part, {}), allowed, codec, strings)
            with located("same_as"):
                own_links = _links(domain, parts.get("same_as", {}))
            for choice in values.values():  # a value may be a reference in words
                own_links |= {
                    field: choice.pop(field) & codes.PAYLOAD
                    for field in list(choice)
                    if _is_link(choice[field])
                }
            books = bool(values["book"] or mask_of(own_links) & codes.ANY_DETAIL_FIELD)
            with located("reqt"):
                requested = _requests(domain, parts.get("reqt", []), books)
            if values["fail_book"] and not books:
                raise InputError("there is a `fail_book` but no `book`")
        if requested or own_links or any(values.values()):
            order.append(DOMAINS.index(domain))
            requests |= requested
            bookings |= books << DOMAINS.index(domain)
            links |= own_links
            final |= values["info"] | values["book"]
            first |= (values["fail_info"] or values["info"]) | values["book"] | values["fail_book"]
    implied = {}
    if codes.TAXI in order and not {codes.TAXI_DEPART, codes.TAXI_DEST} & {*final, *links}:
        links |= (implied := _taxi_between_venues(order, final))
    follows = mask_of(_resolve(links, order, final, first))
    for source in [links[field] for field in links if FIELD_NAMES[field][0] == "taxi"]:
        if (place := order.index(codes.FIELD_DOMAIN[source])) > order.index(codes.TAXI):
            order.insert(place, order.pop(order.index(codes.TAXI)))
    return EncodedGoal(
        position=position,
        order=order + [0] * (len(DOMAINS) - len(order)),
        length=len(order),
        domains=mask_of(order),
        bookings=bookings,
        constraints=mask_of(final) | follows,
        first_constraints=mask_of(first) | follows,
        differing=mask_of(field for field, _ in final.items() ^ first.items()),
        requests=requests,
        links=mask_of(links),
        follows=follows,
        implied=mask_of(implied),
        source=[links.get(field, 0) for field in range(CONSTRAINT_COUNT)],
        final=[final.get(field, codes.NO_VALUE) for field in range(CONSTRAINT_COUNT)],
        first=[first.get(field, codes.NO_VALUE) for field in range(CONSTRAINT_COUNT)],
    )


def _fields(mask: int) -> list[int]:
    return [field for field in range(mask.bit_length()) if mask >> field & 1]


def decode_goal(encoded: EncodedGoal, codec: Codec, strings: Strings, in_words: bool = False) -> Goal:
    """With `in_words`, a value that follows a venue is there too, as the reference that a user would say."""

    def part(values: list[int], fields: int) -> dict[str, str]:
        hidden = 0 if in_words else encoded.follows | encoded.implied
        return {
            goal_spelling(*FIELD_NAMES[field]): codec.decode(
                codes.LINK | encoded.source[field] if encoded.follows >> field & 1 else values[field], strings
            )
            for field in _fields(fields & ~hidden)
            if values[field]
        }

    goal = {}
    for domain in encoded.order[: encoded.length]:
        search, details = int(codes.SEARCH_FIELDS[domain]), int(codes.DETAIL_FIELDS[domain])
        requests = _fields(encoded.requests & int(codes.DOMAIN_FIELDS[domain]))
        optional_parts = {
            "fail_info": encoded.differing & search and part(encoded.first, search),
            "reqt": [goal_spelling(*FIELD_NAMES[field]) for field in requests],
            "book": part(encoded.final, details),
            "fail_book": encoded.differing & details and part(encoded.first, details),
            "same_as": {
                goal_spelling(*FIELD_NAMES[field]): FIELD_NAMES[encoded.source[field]][0]
                for field in _fields(encoded.links & ~encoded.implied & (search | details))
            },
        }
        goal[DOMAINS[domain]] = {"info": part(encoded.final, search)} | {
            k: v for k, v in optional_parts.items() if v
        }
    return goal
