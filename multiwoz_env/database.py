"""The venues and trains as plain tables: the embedded ones, or a folder of MultiWOZ `*_db.json` files."""

import re
import textwrap
import warnings
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

from multiwoz_env.errors import InputError, located, unknown
from multiwoz_env.files import PathLike, read_bytes, read_json, read_records
from multiwoz_env.ontology import DOMAINS, ROW_SLOTS, find_slot, goal_spelling, squeezed
from multiwoz_env.spelling import UNKNOWN_WORDS, as_text, is_time_slot, parse_time

Row = dict[str, str]
Tables = dict[str, list[Row]]
"""Rows by domain, in file order, keyed by act slot. A taxi row is a `car`."""

DATA_FOLDER = Path(__file__).parent / "data"
MAX_ROWS = 20_000
UNKNOWN = "unknown"

# Foods that people ask for and Cambridge lacks. Generated goals draw on the first list.
GENERATED_ABSENT_FOODS = (
    *("brazilian", "caribbean", "danish", "ethiopian", "german", "greek", "hungarian", "malaysian"),
    *("moroccan", "persian", "polish", "russian", "swedish", "vegetarian", "welsh"),
)
ABSENT_FOODS = (
    *GENERATED_ABSENT_FOODS,
    *("afghan", "australian", "barbecue", "belgian", "cantonese", "cuban", "halal", "indonesian", "irish"),
    *("jamaican", "kosher", "scottish", "swiss", "vegan"),
)

_TABLE_FILE = re.compile(r"(.*)_db\.jsonl?")
# What MultiWOZ's releases hold beside the tables and their slots.
_EXTRA_FILES = re.compile(
    r"\..*|bus_db\.json|readme.*|licen[cs]e.*|.*-dbase\.db|(val|test)listfile\..*|tokenization\.md"
    r"|(data|dialogue_acts|ontology|postcode|slot_descriptions|system_acts)\.json"
)
_EXTRA_COLUMNS = {
    "attraction": ("id", "location", "openhours", "pricerange"),
    "hospital": ("id",),
    "hotel": ("id", "location", "n", "takesbookings"),
    "police": ("id",),
    "restaurant": ("id", "introduction", "location", "signature", "type"),
    "taxi": ("taxicolors", "taxitypes", "taxiphone"),
}
_OLD_TAXI_FILE = re.compile(rb'\[\s*"taxi_\w+"\s*:')
_REQUIRED_SLOTS = {"hospital": ("department",), "train": ("arrive", "day", "depart", "dest", "id", "leave")}
# MultiWOZ's goals ask for these, and its files leave them out.
_CAMBRIDGE_FACTS = {
    "hospital": {"addr": "Hills Rd, Cambridge", "post": "cb20qq"},
    "police": {"post": "cb11jg"},
}
_CAMBRIDGE_DIALLING_CODE = "01223"


@cache
def embedded_tables() -> Tables:
    stored = read_json(DATA_FOLDER / "database.json")
    return {
        domain: [dict(zip(table["slots"], row, strict=True)) for row in table["rows"]]
        for domain, table in stored.items()
    }


def read_tables(folder: PathLike) -> Tables:
    """The tables that `folder` has files for."""
    if not Path(folder).is_dir():
        raise InputError(f"{folder}: not a folder; a database is a folder of files such as hotel_db.json")
    paths: dict[str, Path] = {}
    ignored = []
    for path in sorted(Path(folder).iterdir()):
        if _EXTRA_FILES.fullmatch(path.name.lower()):
            continue
        if not (match := _TABLE_FILE.fullmatch(path.name.lower())):
            ignored += [path.name] if path.is_file() else []
        elif match[1] not in DOMAINS:
            with located(path):
                raise unknown("domain", match[1], DOMAINS)
        elif paths.setdefault(match[1], path) != path:
            raise InputError(f"{path}: a second file for {match[1]}")
    if not paths:
        raise InputError(f"{folder}: no database files, such as hotel_db.json")
    if ignored:
        _warn(f"{folder}: ignored the files {_listed(ignored)}; a table is named like hotel_db.json")
    if "taxi" in paths and _OLD_TAXI_FILE.search(read_bytes(paths["taxi"])):
        _warn(
            f"{paths.pop('taxi')}: not valid JSON, as in MultiWOZ before 2022-07; the embedded taxis are used"
        )
    return {domain: _read_table(domain, path) for domain, path in paths.items()}


def _warn(message: str) -> None:
    warnings.warn(message, stacklevel=3)


def _listed(names: Iterable[str]) -> str:
    return textwrap.shorten(", ".join(map(repr, names)), 500)


def _read_table(domain: str, path: Path) -> list[Row]:
    records = read_records(path)
    if len(records) > MAX_ROWS:
        raise InputError(f"{path}: {len(records)} rows are over the limit of {MAX_ROWS}")
    rows: list[Row] = []
    for place, record in records:
        with located(place):
            if not isinstance(record, dict):
                raise InputError("a row must be a JSON object")
            rows += _read_cars(record) if domain == "taxi" else [_read_row(domain, record)]
            if len(rows) > MAX_ROWS:
                raise InputError(f"over the limit of {MAX_ROWS} cars")
    slots, extras = ROW_SLOTS.get(domain, ()), _EXTRA_COLUMNS.get(domain, ())
    columns = dict.fromkeys(key for _, record in records for key in record)
    if ignored := [
        key for key in columns if find_slot(domain, key) not in slots and squeezed(key) not in extras
    ]:
        known = [goal_spelling(domain, slot) for slot in slots] or ["taxi_colors", "taxi_types"]
        _warn(f"{path}: ignored the columns {_listed(ignored)}; the known ones are {', '.join(known)}")
    return rows


def _read_row(domain: str, record: dict[str, Any]) -> Row:
    row = dict.fromkeys(ROW_SLOTS[domain], UNKNOWN)
    # A hotel's "price" holds its room rates; only "pricerange" is the slot.
    has_price_range = "pricerange" in map(squeezed, record)
    for key, value in record.items():
        slot = find_slot(domain, key)
        if slot not in row or value is None or (slot == squeezed(key) == "price" and has_price_range):
            continue
        with located(key):
            text = as_text(value)
            if is_time_slot(domain, slot) and parse_time(text) is None:
                raise InputError(f"{text!r} is not a time")
            if text.lower() in ("", *UNKNOWN_WORDS):
                continue
            if row[slot] not in (UNKNOWN, text):
                raise InputError(f"another column gives {row[slot]!r} for the same slot")
        row[slot] = text
    for slot in _REQUIRED_SLOTS.get(domain, ("name",)):
        if row[slot] == UNKNOWN:
            raise InputError(f"the row has no {goal_spelling(domain, slot)}")
    if row.get("phone", "").startswith(_CAMBRIDGE_DIALLING_CODE):
        row |= {slot: fact for slot, fact in _CAMBRIDGE_FACTS.get(domain, {}).items() if row[slot] == UNKNOWN}
    return row


def _read_cars(record: dict[str, Any]) -> list[Row]:
    lists = {squeezed(key): value for key, value in record.items()}
    colours, makes = lists.get("taxicolors"), lists.get("taxitypes")
    if not (isinstance(colours, list) and isinstance(makes, list) and colours and makes):
        raise InputError("expected the lists taxi_colors and taxi_types")
    if len(colours) * len(makes) > MAX_ROWS:
        raise InputError(f"colours times types are over the limit of {MAX_ROWS} cars")
    return [{"car": f"{as_text(colour)} {as_text(make)}"} for colour in colours for make in makes]
