"""Which rows meet which constraints: one predicate, and the row masks that are precomputed from it."""

from typing import Any

import numpy as np

from multiwoz_env.codes import (
    ANY_TIME_BOUND,
    COLUMN,
    COLUMN_COUNT,
    CONSTRAINT_COUNT,
    DOMAIN_COUNT,
    FIELD_COUNT,
    MINUTES,
    PAYLOAD,
    SEARCH_FIELDS,
    TRAIN_ARRIVE,
    TRAIN_LEAVE,
    WORD,
    WORD_BITS,
)
from multiwoz_env.core.jit import has, nth, pop, rule, shared_rule, wide
from multiwoz_env.core.machine import lowest, size
from multiwoz_env.core.state import NO_ROW, Db, Matches, record
from multiwoz_env.database import MAX_ROWS

# Capacities. Memory that a small database leaves untouched costs nothing.
ROW_WORDS = 1 + DOMAIN_COUNT * (MAX_ROWS // WORD_BITS + 1)
MAX_SEARCH_WORDS = 1 << 17
MAX_MASKS = 1 << 18
MAX_MASK_WORDS = 1 << 22

# A set of rows: words `first` to `last` (exclusive) of it stand at `offset + word`. Mask 0 is empty.
MASK = record(("offset", "i8"), ("first", "i8"), ("last", "i8"))
SPAN = record(("first", "i8"), ("count", "i8"))

# Rows are numbered across domains, each domain starting a new word.
DB = record(
    ("rows", SPAN, DOMAIN_COUNT),
    ("whole_table", "i8", DOMAIN_COUNT),  # the mask of all its rows
    ("options", SPAN, FIELD_COUNT),  # the values that a field can take, within `option_values`
    ("option_values", "i4", MAX_MASKS),
    ("cells", "i4", (ROW_WORDS * WORD_BITS, COLUMN_COUNT)),
    ("mask_of", "i4", (MAX_SEARCH_WORDS, CONSTRAINT_COUNT)),  # by a value's payload and its field
    ("masks", MASK, MAX_MASKS),
    ("mask_words", "i8", MAX_MASK_WORDS),
)

# The result of a search.
MATCHES = record(("first", "i8"), ("last", "i8"), ("words", "i8", ROW_WORDS))


@rule
def satisfies(field: int, wanted: int, actual: Any) -> Any:
    """The one match predicate. A train's times are bounds; everything else must be equal."""
    if field == TRAIN_LEAVE or field == TRAIN_ARRIVE:
        both_times = (wanted & ~PAYLOAD == MINUTES) & (actual & ~PAYLOAD == MINUTES)
        return both_times & ((actual >= wanted) if field == TRAIN_LEAVE else (actual <= wanted))
    return actual == wanted


@rule
def cell(db: Db, row: int, field: int) -> int:
    return wide(db.cells[row, COLUMN[field]])


@rule
def fields_met(db: Db, row: int, fields: int, values: np.ndarray) -> int:
    """How many of the constraints `row` meets."""
    met = 0
    while fields:
        field, fields = pop(fields)
        met += satisfies(field, wide(values[field]), cell(db, row, field))
    return met


@rule
def meets(db: Db, row: int, fields: int, values: np.ndarray) -> bool:
    return row != NO_ROW and fields_met(db, row, fields, values) == size(fields)


@rule
def _mask(db: Db, field: int, value: int) -> Any:
    tag = MINUTES if has(ANY_TIME_BOUND, field) else WORD
    return db.masks[db.mask_of[value - tag, field] if 0 <= value - tag < MAX_SEARCH_WORDS else 0]


@shared_rule
def search(db: Db, domain: int, fields: int, values: np.ndarray, matches: Matches) -> int:
    """Find the rows of `domain` that meet its search constraints among `fields`, and count them."""
    fields &= SEARCH_FIELDS[domain]
    table = db.masks[db.whole_table[domain]]
    first, last, rest = table.first, table.last, fields
    while rest:
        field, rest = pop(rest)
        mask = _mask(db, field, wide(values[field]))
        first, last = max(first, mask.first), min(last, mask.last)
    last = max(first, last)
    found = matches.words[first:last]
    rows = db.mask_words[table.offset + first : table.offset + last]
    for word in range(len(found)):
        found[word] = rows[word]
    while fields:
        field, fields = pop(fields)
        offset = _mask(db, field, wide(values[field])).offset
        rows = db.mask_words[offset + first : offset + last]
        for word in range(len(found)):
            found[word] &= rows[word]
    count = 0
    for word in range(len(found)):
        count += size(found[word])
    matches.first, matches.last = first, last
    return count


@rule
def nth_match(matches: Matches, index: int) -> int:
    for word in range(matches.first, matches.last):
        if index < size(matches.words[word]):
            return word * WORD_BITS + nth(matches.words[word], index)
        index -= size(matches.words[word])
    return NO_ROW


@rule
def next_match(matches: Matches, after: int) -> int:
    """The first match beyond row `after`, or NO_ROW."""
    for word in range(max(matches.first, (after + 1) // WORD_BITS), matches.last):
        rows = matches.words[word] >> max(after + 1 - word * WORD_BITS, 0)
        if rows:
            return max(after + 1, word * WORD_BITS) + lowest(rows)
    return NO_ROW
