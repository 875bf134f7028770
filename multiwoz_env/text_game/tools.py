"""The database and the booking service, for a system that keeps its own state and speaks only text."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numba import int64

from multiwoz_env.core.booking import is_refused, reference, write_entry
from multiwoz_env.core.search import DB, MATCHES, next_match, search
from multiwoz_env.core.state import DIALOG, NO_ROW
from multiwoz_env.core.system import taxi_value
from multiwoz_env.database import Row
from multiwoz_env.encoding import codes
from multiwoz_env.encoding.codes import CONSTRAINT_COUNT, FIELD_OF, TAXI, TAXI_CAR, TAXI_NUMBER
from multiwoz_env.engine.compiling import array, kernel
from multiwoz_env.engine.talk import Talk
from multiwoz_env.engine.world import World
from multiwoz_env.errors import InputError, ResetNeeded, located, unknown
from multiwoz_env.ontology import (
    BOOKED_DOMAINS,
    BOOKING_SLOTS,
    DOMAINS,
    ROW_SLOTS,
    SEARCH_SLOTS,
    find_slot,
    squeezed,
)
from multiwoz_env.records.transcripts import parse_booking
from multiwoz_env.spelling import NO_VALUE_WORDS, as_text, is_time_slot

_REFUSED = 0
_BOOKABLE = (*BOOKED_DOMAINS, "taxi")


@kernel(array(DB), array(MATCHES), int64, int64, array(np.int32), array(np.int64))
def _search(
    database: np.ndarray, matches: np.ndarray, domain: int, fields: int, values: np.ndarray, rows: np.ndarray
) -> int:
    count, row = search(database[0], domain, fields, values, matches[0]), NO_ROW
    for place in range(count):
        row = next_match(matches[0], row)
        rows[place] = row
    return count


@kernel(array(DIALOG), array(DB), int64, int64, array(np.int32))
def _book(dialogs: np.ndarray, database: np.ndarray, domain: int, row: int, details: np.ndarray) -> int:
    """Book in the first of `dialogs`. Returns the reference, or _REFUSED."""
    d, db = dialogs[0], database[0]
    if is_refused(d.goal, domain, details):
        return _REFUSED
    write_entry(d, db, domain, row, details)
    if domain == TAXI:
        d.ledger[TAXI_CAR] = taxi_value(d, db, TAXI_CAR)
        d.ledger[TAXI_NUMBER] = taxi_value(d, db, TAXI_NUMBER)
    return reference(d, domain, row, details)


def _known_domain(domain: Any, choices: tuple[str, ...], verb: str) -> str:
    if squeezed(domain) not in choices:
        raise unknown(f"domain to {verb}", domain, choices)
    return squeezed(domain)


def _by_slot(domain: str, given: Mapping[str, Any], slots: tuple[str, ...]) -> dict[str, str]:
    """The values that are given, under the project's slot names."""
    values = {}
    for key, value in given.items():
        slot = find_slot(domain, key)
        if slot is None or slot not in slots:
            raise unknown(f"{domain} slot", key, slots)
        with located(key):
            text = "" if value is None else as_text(value)
        if text.lower() not in NO_VALUE_WORDS:
            values[slot] = text
    return values


def _check_value(world: World, domain: str, slot: str, text: str) -> None:
    """A food or a place may be one that the database lacks; a time, day or number must be readable."""
    if (
        world.codec.known_value(domain, slot, text) not in (None, codes.UNKNOWN, codes.NUMBER)
        and text[0] != "-"
    ):
        return
    if is_time_slot(domain, slot):
        raise InputError(f"{slot} must be a time such as '19:30' or '7pm', not {text!r}")
    if slot in ("day", "people", "stay"):
        raise InputError(
            f"{slot} must be {'a weekday' if slot == 'day' else 'a number from 1'}, not {text!r}"
        )


def matching_positions(world: World, domain: str, constraints: Mapping[str, str]) -> list[int]:
    """The rows that meet these search constraints, as positions in the domain's table."""
    values, fields = np.zeros(CONSTRAINT_COUNT, np.int32), 0
    for slot, text in constraints.items():
        field = FIELD_OF[domain, slot]
        values[field] = world.codec.encode(domain, slot, text, {})
        fields |= int(values[field] != codes.DONTCARE) << field
    rows = np.empty(len(world.tables[domain]), np.int64)
    count = _search.run(world.index, np.zeros(1, MATCHES), DOMAINS.index(domain), fields, values, rows)
    return (rows[:count] - world.first_row(domain)).tolist()


class Desk:
    """What a clerk has at hand in one dialog. Slots are spelt as in acts or as in MultiWOZ's goals."""

    def __init__(self, talk: Talk) -> None:
        self._talk = talk

    def search(self, domain: str, /, **constraints: Any) -> list[Row]:
        """The rows that meet the constraints. A train's `leave` and `arrive` are bounds."""
        world, domain = self._talk.world, _known_domain(domain, tuple(ROW_SLOTS), "search")
        wanted = _by_slot(domain, constraints, SEARCH_SLOTS[domain])
        for slot, text in wanted.items():
            _check_value(world, domain, slot, text)
        return [
            dict(world.tables[domain][position]) for position in matching_positions(world, domain, wanted)
        ]

    def book(self, domain: str, /, **booking: Any) -> dict[str, Any]:
        """Book a row, given by its name or id or as `search` returned it, in place of any earlier booking.

        Returns `booked`, which is False if the service refuses these details, and else also the `ref`, or a
        taxi's `car` and `phone`.
        """
        talk, domain = self._talk, _known_domain(domain, _BOOKABLE, "book")
        if not talk.records["running"][0]:
            raise ResetNeeded("nothing can be booked while no dialog is running")
        row, details = self._order(domain, booking)
        values = np.zeros(CONSTRAINT_COUNT, np.int32)
        strings = talk.strings(0)
        for slot, text in details.items():
            values[FIELD_OF[domain, slot]] = talk.world.codec.encode(domain, slot, text, strings)
        receipt = {"ref": _book.run(talk.records, talk.world.index, DOMAINS.index(domain), row, values)}
        if receipt["ref"] == _REFUSED:
            return {"booked": False}
        if domain == "taxi":
            receipt = {slot: talk.records["ledger"][0, FIELD_OF[domain, slot]] for slot in ("car", "phone")}
        return {"booked": True} | {
            slot: talk.world.codec.decode(int(value), strings) for slot, value in receipt.items()
        }

    def _order(self, domain: str, booking: Mapping[str, Any]) -> tuple[int, dict[str, str]]:
        """The core's number for the row to book, and the checked details."""
        world = self._talk.world
        if domain == "taxi":
            row, details = NO_ROW, _by_slot(domain, booking, SEARCH_SLOTS[domain])
        else:
            given = _by_slot(domain, booking, (*ROW_SLOTS[domain], *BOOKING_SLOTS[domain]))
            position, details = parse_booking(domain, given, world)
            row = world.first_row(domain) + position
        if missing := [slot for slot in BOOKING_SLOTS[domain] if slot not in details]:
            raise InputError(f"a {domain} booking also needs {', '.join(missing)}")
        for slot, text in details.items():
            _check_value(world, domain, slot, text)
        return row, details
