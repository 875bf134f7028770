"""The venues and trains as plain tables: the embedded ones, or a folder of MultiWOZ `*_db.json` files."""

from functools import cache
from pathlib import Path
from typing import Any

from multiwoz_env.errors import InputError, located, unknown
from multiwoz_env.files import PathLike, read_json, read_records
from multiwoz_env.ontology import DOMAINS, ROW_SLOTS, find_slot, goal_spelling, squeezed
from multiwoz_env.spelling import UNKNOWN_WORDS, as_text, is_time_slot, parse_time

Row = dict[str, str]
Tables = dict[str, list[Row]]
"""Rows by domain, in file order, keyed by act slot. A taxi row is a `car`."""

DATA_FOLDER = Path(__file__).parent / "data"
MAX_ROWS = 20_000
UNKNOWN = "unknown"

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
    tables: Tables = {}
    for path in sorted(Path(folder).iterdir()):
        domain = path.name.lower().removesuffix("_db.json")
        if domain in (path.name.lower(), "bus") or domain.startswith("."):
            continue
        if domain not in DOMAINS:
            with located(path):
                raise unknown("domain", domain, DOMAINS)
        if domain in tables:
            raise InputError(f"{path}: a second file for {domain}")
        records = read_records(path)
        if len(records) > MAX_ROWS:
            raise InputError(f"{path}: {len(records)} rows are over the limit of {MAX_ROWS}")
        tables[domain] = []
        for place, record in records:
            with located(place):
                if not isinstance(record, dict):
                    raise InputError("a row must be a JSON object")
                tables[domain] += _read_cars(record) if domain == "taxi" else [_read_row(domain, record)]
                if len(tables[domain]) > MAX_ROWS:
                    raise InputError(f"over the limit of {MAX_ROWS} cars")
    if not tables:
        raise InputError(f"{folder}: no database files, such as hotel_db.json")
    return tables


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
        row[slot] = UNKNOWN if text.lower() in ("", *UNKNOWN_WORDS) else text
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
