"""The database and the booking service, for a system that keeps its own state and speaks only text."""

import copy
import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from multiwoz_env.database import Row
from multiwoz_env.encoding.references import reference_value
from multiwoz_env.engine.batch import Batch
from multiwoz_env.engine.options import check_choice, check_count
from multiwoz_env.engine.queries import matching_positions, near_values
from multiwoz_env.errors import InputError, ResetNeeded, located, unknown
from multiwoz_env.files import parse_json
from multiwoz_env.ontology import BOOKING_SLOTS, ROW_SLOTS, find_slot, squeezed
from multiwoz_env.records.transcripts import ROW_KEYS, parse_booking
from multiwoz_env.spelling import NO_VALUE_WORDS, as_text
from multiwoz_env.text_game.tool_schemas import (
    BOOKED_SLOTS,
    PAGE_SIZE,
    SEARCHED_SLOTS,
    SYSTEM_PROMPT,
    TOOLS,
    tool_schemas,
    tool_spelling,
)

MAX_ARGUMENTS_LENGTH = 4000
_QUOTED_LENGTH = 200  # of a name, or of arguments that are no JSON object

Result = dict[str, Any]


def _known_domain(domain: Any, choices: tuple[str, ...], verb: str) -> str:
    if squeezed(domain) not in choices:
        raise unknown(f"domain to {verb}", domain, choices)
    return squeezed(domain)


def _by_slot(domain: str, given: Mapping[str, Any], slots: tuple[str, ...]) -> dict[str, str]:
    """The values that are given, under the project's slot names."""
    values: dict[str, str] = {}
    for key, value in given.items():
        slot = find_slot(domain, key)
        if slot is None or slot not in slots:
            raise unknown(f"{domain} slot", key, (tool_spelling(domain, slot) for slot in slots))
        with located(key):
            text = "" if value is None else as_text(value)
        if text.lower() not in NO_VALUE_WORDS:
            values[slot] = text
    return values


def _for_model(domain: str, values: Mapping[str, Any]) -> Result:
    return {tool_spelling(domain, slot): value for slot, value in values.items()}


def parse_arguments(arguments: Any) -> dict[str, Any]:
    """A tool call's arguments, given as JSON text or as a dict, as plain JSON data."""
    if not isinstance(arguments, str):
        try:
            arguments = json.dumps({} if arguments is None else arguments, default=as_text)
        except (TypeError, ValueError, RecursionError) as error:
            raise InputError(f"the arguments must be a JSON object: {error}") from None
    if len(arguments) > MAX_ARGUMENTS_LENGTH:
        raise InputError(f"the arguments are over the limit of {MAX_ARGUMENTS_LENGTH} characters")
    with located("the arguments"):
        parsed = parse_json((arguments.strip() or "{}").encode(errors="replace"))
    if not isinstance(parsed, dict) or any(isinstance(value, list | dict) for value in parsed.values()):
        raise InputError('the arguments must be a JSON object of single values, such as {"area": "north"}')
    return parsed


class Tools:
    """What a system may call in one dialog. Slots are spelt as in acts or as in MultiWOZ's goals.

    `search` and `book` are for programs, and `call` is for language models. The transcript records all three.
    """

    system_prompt = SYSTEM_PROMPT

    def __init__(self, batch: Batch, row: int = 0) -> None:
        self._batch, self._row = batch, row

    @property
    def schemas(self) -> list[dict[str, Any]]:
        """What `call` takes, as the `tools` of a chat completion."""
        return tool_schemas(self._batch.world)

    def search(self, domain: str, /, **constraints: Any) -> list[Row]:
        """The rows that meet the constraints. A train's `leave` and `arrive` are bounds."""
        domain = _known_domain(domain, tuple(SEARCHED_SLOTS), "search")
        wanted = _by_slot(domain, constraints, SEARCHED_SLOTS[domain])
        rows = self._find(domain, wanted)
        self._record(f"search_{domain}", _for_model(domain, wanted), {"count": len(rows)})
        return list(map(dict, rows))

    def book(self, domain: str, /, **booking: Any) -> Result:
        """Book a row, given by its name or id or as `search` returned it, in place of any earlier booking.

        Returns `booked`, which is False if the service refuses these details, and else also the `ref`, or a
        taxi's `car` and `phone`.
        """
        domain = _known_domain(domain, tuple(BOOKED_SLOTS), "book")
        given = self._booking(domain, booking)
        receipt = self._book(domain, given)
        self._record(f"book_{domain}", _for_model(domain, given), receipt)
        return receipt

    def call(self, name: str, arguments: str | Mapping[str, Any] | None = None) -> Result:
        """Run a model's tool call. Whatever is wrong with it comes back as `{"error": ...}`."""
        parsed = None
        try:
            parsed = parse_arguments(arguments)
            check_choice("tool", name, tuple(TOOLS))
            verb, domain = TOOLS[name]
            result = (
                self._search_page(domain, parsed) if verb == "search" else self._try_booking(domain, parsed)
            )
        except InputError as error:
            result = {"error": str(error)}
        except ResetNeeded:
            result = {"error": "no dialog is running"}
        self._record(
            str(name)[:_QUOTED_LENGTH], str(arguments)[:_QUOTED_LENGTH] if parsed is None else parsed, result
        )
        return result

    def _record(self, name: str, arguments: Any, result: Result) -> None:
        with suppress(ResetNeeded):  # the database is open before the first dialog
            self._batch.dialog(self._row).record_tool_call(name, arguments, copy.deepcopy(result))

    def _check(self, domain: str, values: Mapping[str, str]) -> None:
        for slot, text in values.items():
            try:
                self._batch.world.codec.check_value(domain, slot, text)
            except InputError:
                if reference_value(domain, slot, text):
                    raise InputError(
                        f"{text!r} refers to something earlier; give the value or name itself"
                    ) from None
                raise

    def _find(self, domain: str, wanted: Mapping[str, str]) -> list[Row]:
        world = self._batch.world
        self._check(domain, wanted)
        return [world.tables[domain][position] for position in matching_positions(world, domain, wanted)]

    def _near(self, domain: str, wanted: Mapping[str, str]) -> Result:
        near = near_values(self._batch.world, domain, wanted)
        return {"near": _for_model(domain, near)} if near else {}

    def _search_page(self, domain: str, arguments: Mapping[str, Any]) -> Result:
        constraints = {key: value for key, value in arguments.items() if key != "page"}
        wanted = _by_slot(domain, constraints, SEARCHED_SLOTS[domain])
        if not (rows := self._find(domain, wanted)):
            return {"count": 0, "rows": []} | self._near(domain, wanted)
        pages, asked = -(-len(rows) // PAGE_SIZE), as_text(arguments.get("page") or 1)
        page: Any = int(asked) if asked.isdecimal() else asked
        check_count("page", page, pages)
        shown = [_for_model(domain, row) for row in rows[(page - 1) * PAGE_SIZE : page * PAGE_SIZE]]
        return {"count": len(rows), "page": page, "pages": pages, "rows": shown}

    def _booking(self, domain: str, booking: Mapping[str, Any]) -> dict[str, str]:
        """A whole row may be given, of which only the key counts."""
        slots = BOOKED_SLOTS[domain]
        given = _by_slot(domain, booking, tuple(dict.fromkeys((*slots, *ROW_SLOTS.get(domain, ())))))
        return {slot: given[slot] for slot in slots if slot in given}

    def _try_booking(self, domain: str, arguments: Mapping[str, Any]) -> Result:
        given = self._booking(domain, arguments)
        key = {slot: given[slot] for slot in ROW_KEYS[domain] if slot in given}
        if key and not self._batch.world.codec.positions_with(domain, key):
            return {"error": f"no {domain} has {json.dumps(_for_model(domain, key))}"} | self._near(
                domain, key
            )
        return self._book(domain, given)

    def _book(self, domain: str, given: Mapping[str, str]) -> Result:
        world, dialog = self._batch.world, self._batch.dialog(self._row)
        if not dialog.running:
            raise ResetNeeded("nothing can be booked while no dialog is running")
        key = () if given.keys() & ROW_KEYS[domain] else ROW_KEYS[domain]  # part of one may name the row
        needed = (*key, *BOOKING_SLOTS[domain])
        if missing := [tool_spelling(domain, slot) for slot in needed if slot not in given]:
            raise InputError(f"a {domain} booking also needs {', '.join(missing)}")
        position, details = parse_booking(domain, given, world)
        self._check(domain, details)
        reference = self._batch.book(self._row, domain, position, details)
        if reference is None:
            return {"booked": False}
        if domain == "taxi":
            return {"booked": True} | {slot: dialog.ledger()[domain][1][slot] for slot in ("car", "phone")}
        return {"booked": True, "ref": reference}
