"""Goals in MultiWOZ's own format, to and from integers."""

from collections.abc import Iterable, Mapping
from functools import lru_cache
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
_SEARCH_SLOTS = SEARCH_SLOTS | {"police": ()}
_LINKS = range(codes.LINK, codes.LINK + codes.ANY_SOURCE)
_SPELLINGS = [goal_spelling(*names) for names in FIELD_NAMES]
_EMPTY: tuple[Any, ...] = (None, {}, [])
_DOMAIN_KEYS = {domain: domain for domain in DOMAINS} | {"domainordering": "domain_ordering"}
# Keys of corpus and ConvLab goals that say nothing about what the user wants.
_NOTES = ("message", "topic", "invalid", "preinvalid", "booked")


def _entries(value: Any) -> list[tuple[str, Any]]:
    return [(key, item) for key, item in _items(value) if squeezed(key) not in _NOTES]


def _items(value: Any) -> Iterable[tuple[Any, Any]]:
    if not isinstance(value, (dict, Mapping)):
        raise InputError(f"expected a JSON object, not {type(value).__name__}")
    return value.items()


def _by_name(value: Any, kind: str, names: dict[str, str]) -> dict[str, Any]:
    """The non-empty entries of an object whose keys must be among `names`, in any spelling."""
    entries, seen = {}, set()
    for key, item in _items(value):
        if (name := names.get(key) or names.get(squeezed(key))) is None:
            if squeezed(key) in _NOTES:
                continue
            raise unknown(kind, key, names.values())
        if name in seen:
            raise InputError(f"the {kind} {name!r} is given twice")
        seen.add(name)
        if item not in _EMPTY:
            entries[name] = item
    return entries


def _slot(domain: str, spelling: Any, allowed: tuple[str, ...]) -> str:
    slot = find_slot(domain, spelling)
    if slot is None or slot not in allowed:
        raise unknown("slot", spelling, (goal_spelling(domain, slot) for slot in allowed))
    return slot


def _constraint(
    codec: Codec, domain: str, searched: bool, spelling: Any, raw: Any
) -> tuple[int, int | None] | None:
    """Its field, and its value if the game knows that. None for a note."""
    if squeezed(spelling) in _NOTES:
        return None
    slot = _slot(domain, spelling, (_SEARCH_SLOTS if searched else BOOKING_SLOTS)[domain])
    with located(spelling):
        value = codec.known_value(domain, slot, text := as_text(raw))
        if value is None or value not in _LINKS:
            codec.check_value(domain, slot, text)
    return FIELD_OF[domain, slot], value


_remembered_constraint = lru_cache(maxsize=1 << 13)(_constraint)


def _constraints(
    domain: str, part: Any, searched: bool, codec: Codec, strings: Strings, links: dict[int, int]
) -> dict[int, int]:
    """A value that is a reference in words goes to `links`."""
    values, given = {}, set()
    for spelling, raw in _items(part):
        read = _remembered_constraint if type(raw) is str else _constraint
        if (constraint := read(codec, domain, searched, spelling, raw)) is None:
            continue
        field, value = constraint
        if field in given:
            raise InputError(f"the slot {spelling!r} is given twice")
        given.add(field)
        if value is None:
            values[field] = codec.encode(*FIELD_NAMES[field], as_text(raw), strings)
        elif value in _LINKS:
            links[field] = value & codes.PAYLOAD
        elif value > codes.DONTCARE:
            values[field] = value
    return values


@lru_cache(maxsize=1024)
def _request_fields(domain: str, spellings: tuple[str, ...]) -> tuple[int, bool]:
    """Those but the reference, and whether that is asked for."""
    slots = {_slot(domain, spelling, REQUEST_SLOTS[domain]) for spelling in spellings}
    return mask_of(FIELD_OF[domain, slot] for slot in slots - {"ref"}), "ref" in slots


def _requests(domain: str, part: Any, booking_wanted: bool) -> int:
    if not isinstance(part, (list, tuple, Mapping)):
        raise InputError(f"expected a list of slots, not {type(part).__name__}")
    fields, reference = _request_fields(domain, tuple(map(str, part)))
    if reference and not booking_wanted:
        raise InputError("a reference is asked for, but there is no `book`")
    return fields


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
    if (order := domains.pop("domain_ordering", None)) is None:
        return domains
    if not isinstance(order, list | tuple) or not set(domains) <= set(map(squeezed, order)) <= set(DOMAINS):
        raise InputError(f"domain_ordering must list the goal's domains: {', '.join(domains)}")
    return {domain: domains[domain] for domain in map(squeezed, order) if domain in domains}


def _by_field(values: dict[int, int]) -> list[int]:
    listed = [codes.NO_VALUE] * CONSTRAINT_COUNT
    for field, value in values.items():
        listed[field] = value
    return listed


def _domain_goal(
    domain: str, content: Any, codec: Codec, strings: Strings
) -> tuple[dict[int, int], dict[int, int], dict[int, int], int, bool]:
    """Its final and its first values, its links, its requests, and whether it wants a booking."""
    parts = _by_name(content, "part", _PARTS)
    if domain == "taxi":
        parts.pop("book", None)  # a taxi is always booked
    links: dict[int, int] = {}
    values: list[dict[int, int]] = [{}, {}, {}, {}]
    try:
        for place, part in enumerate(("info", "fail_info", "book", "fail_book")):
            if part in parts:
                values[place] = _constraints(domain, parts[part], place < 2, codec, strings, links)
        if (part := "same_as") in parts:
            links = _links(domain, parts[part]) | links
        info, fail_info, book, fail_book = values
        books = bool(book or (links and mask_of(links) & codes.ANY_DETAIL_FIELD))
        requested = _requests(domain, parts[part], books) if (part := "reqt") in parts else 0
    except InputError:
        with located(part):
            raise
    if fail_book and not books:
        raise InputError("there is a `fail_book` but no `book`")
    return info | book, {**(fail_info or info), **book, **fail_book}, links, requested, books


def encode_goal(goal: Any, codec: Codec, strings: Strings, position: int) -> EncodedGoal:
    """Whether rows meet the goal is not checked here."""
    order, bookings, requests = [], 0, 0
    final: dict[int, int] = {}
    first: dict[int, int] = {}
    links: dict[int, int] = {}
    for domain, content in _ordered_domains(goal).items():
        with located(domain):
            own_final, own_first, own_links, requested, books = _domain_goal(domain, content, codec, strings)
        if requested or own_links or own_final or own_first:
            order.append(DOMAINS.index(domain))
            requests |= requested
            bookings |= books << order[-1]
            links |= own_links
            final |= own_final
            first |= own_first
    implied = {}
    if codes.TAXI in order and not {codes.TAXI_DEPART, codes.TAXI_DEST} & {*final, *links}:
        links |= (implied := _taxi_between_venues(order, final))
    follows = mask_of(_resolve(links, order, final, first)) if links else 0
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
        differing=0 if final == first else mask_of(field for field, _ in final.items() ^ first.items()),
        requests=requests,
        links=mask_of(links),
        follows=follows,
        implied=mask_of(implied),
        source=_by_field(links),
        final=_by_field(final),
        first=_by_field(first),
    )


@lru_cache(maxsize=4096)
def _fields(mask: int) -> tuple[int, ...]:
    return tuple(field for field in range(mask.bit_length()) if mask >> field & 1)


def decode_goal(encoded: EncodedGoal, codec: Codec, strings: Strings, in_words: bool = False) -> Goal:
    """With `in_words`, a value that follows a venue is there too, as the reference that a user would say."""

    def part(values: list[int], fields: int) -> dict[str, str]:
        hidden = 0 if in_words else encoded.follows | encoded.implied
        return {
            _SPELLINGS[field]: codec.decode(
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
            "reqt": [_SPELLINGS[field] for field in requests],
            "book": part(encoded.final, details),
            "fail_book": encoded.differing & details and part(encoded.first, details),
            "same_as": {
                _SPELLINGS[field]: FIELD_NAMES[encoded.source[field]][0]
                for field in _fields(encoded.links & ~encoded.implied & (search | details))
            },
        }
        goal[DOMAINS[domain]] = {"info": part(encoded.final, search)} | {
            k: v for k, v in optional_parts.items() if v
        }
    return goal
