"""The database and the booking service, for a system that keeps its own state and speaks only text."""

from collections.abc import Mapping
from typing import Any

from multiwoz_env.database import Row
from multiwoz_env.engine.batch import Batch
from multiwoz_env.engine.queries import matching_positions
from multiwoz_env.errors import InputError, ResetNeeded, located, unknown
from multiwoz_env.ontology import BOOKED_DOMAINS, BOOKING_SLOTS, ROW_SLOTS, SEARCH_SLOTS, find_slot, squeezed
from multiwoz_env.records.transcripts import parse_booking
from multiwoz_env.spelling import NO_VALUE_WORDS, as_text

_BOOKABLE = (*BOOKED_DOMAINS, "taxi")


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


class Tools:
    """What a system may call in one dialog. Slots are spelt as in acts or as in MultiWOZ's goals."""

    def __init__(self, batch: Batch, row: int = 0) -> None:
        self._batch, self._row = batch, row

    def search(self, domain: str, /, **constraints: Any) -> list[Row]:
        """The rows that meet the constraints. A train's `leave` and `arrive` are bounds."""
        world, domain = self._batch.world, _known_domain(domain, tuple(ROW_SLOTS), "search")
        wanted = _by_slot(domain, constraints, SEARCH_SLOTS[domain])
        for slot, text in wanted.items():
            world.codec.check_value(domain, slot, text)
        return [
            dict(world.tables[domain][position]) for position in matching_positions(world, domain, wanted)
        ]

    def book(self, domain: str, /, **booking: Any) -> dict[str, Any]:
        """Book a row, given by its name or id or as `search` returned it, in place of any earlier booking.

        Returns `booked`, which is False if the service refuses these details, and else also the `ref`, or a
        taxi's `car` and `phone`.
        """
        world, domain = self._batch.world, _known_domain(domain, _BOOKABLE, "book")
        dialog = self._batch.dialog(self._row)
        if not dialog.running:
            raise ResetNeeded("nothing can be booked while no dialog is running")
        if domain == "taxi":
            position, details = None, _by_slot(domain, booking, SEARCH_SLOTS[domain])
        else:
            given = _by_slot(domain, booking, (*ROW_SLOTS[domain], *BOOKING_SLOTS[domain]))
            position, details = parse_booking(domain, given, world)
        if missing := [slot for slot in BOOKING_SLOTS[domain] if slot not in details]:
            raise InputError(f"a {domain} booking also needs {', '.join(missing)}")
        for slot, text in details.items():
            world.codec.check_value(domain, slot, text)
        reference = self._batch.book(self._row, domain, position, details)
        if reference is None:
            return {"booked": False}
        if domain == "taxi":
            return {"booked": True} | {slot: dialog.ledger()[domain][1][slot] for slot in ("car", "phone")}
        return {"booked": True, "ref": reference}
