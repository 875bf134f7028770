"""Which rows meet which constraints: one predicate, and the row masks that are precomputed from it."""

from typing import Any

import numpy as np

from multiwoz_env.core.bits import nth, pop, rule, shared_rule, wide
from multiwoz_env.core.intrinsics import lowest, size
from multiwoz_env.core.state import NO_ROW, Db, Matches, record
from multiwoz_env.database import MAX_ROWS
from multiwoz_env.encoding.codes import (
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
    WORD_BITS,
)

# Capacities. Memory that a small database leaves untouched costs nothing.
ROW_WORDS = 1 + DOMAIN_COUNT * (MAX_ROWS // WORD_BITS + 1)
MAX_OPTIONS = 1 << 19
MAX_MASKS = 1 << 20
MAX_MASK_WORDS = 1 << 22
MAX_CONSTRAINTS = max(map(size, SEARCH_FIELDS))

# A set of rows: words `first` to `last` (exclusive) of it stand at `offset + word`. Mask 0 is empty.
MASK = record(("offset", "i4"), ("first", "i2"), ("last", "i2"))
# A field's masks, one for each of `count` values from `lowest` on.
INDEX = record(("first_mask", "i4"), ("lowest", "i4"), ("count", "i4"))
SPAN = record(("first", "i8"), ("count", "i8"))

# Rows are numbered across domains, each domain starting a new word.
DB = record(
    ("rows", SPAN, DOMAIN_COUNT),
    ("whole_table", "i8", DOMAIN_COUNT),  # the mask of all its rows
    ("options", SPAN, FIELD_COUNT),  # the values that a field can take, within `option_values`
    ("option_values", "i4", MAX_OPTIONS),
    ("cells", "i4", (ROW_WORDS * WORD_BITS, COLUMN_COUNT)),
    ("indexes", INDEX, CONSTRAINT_COUNT),
    ("masks", MASK, MAX_MASKS),
    ("mask_words", "i8", MAX_MASK_WORDS),
)

# The result of a search.
MATCHES = record(
    ("first", "i8"), ("last", "i8"), ("offsets", "i8", MAX_CONSTRAINTS), ("words", "i8", ROW_WORDS)
)


@rule
def satisfies(field: int, wanted: Any, actual: Any) -> Any:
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
    index = db.indexes[field]
    return db.masks[index.first_mask + value - index.lowest if 0 <= value - index.lowest < index.count else 0]


@shared_rule
def search(db: Db, domain: int, fields: int, values: np.ndarray, matches: Matches) -> int:
    """Find the rows of `domain` that meet its search constraints among `fields`, and count them."""
    fields &= SEARCH_FIELDS[domain]
    table, offsets = db.masks[db.whole_table[domain]], matches.offsets
    first, last = wide(table.first), wide(table.last)
    # Always the same number of masks: a loop of fixed length costs less than the branches that it saves.
    for place in range(MAX_CONSTRAINTS):
        offsets[place] = table.offset
    for place in range(size(fields)):
        field, fields = pop(fields)
        mask = _mask(db, field, wide(values[field]))
        offsets[place], first, last = mask.offset, max(first, wide(mask.first)), min(last, wide(mask.last))
    count = 0
    for word in range(first, last):
        rows = -1
        for place in range(MAX_CONSTRAINTS):
            rows &= db.mask_words[np.uint64(offsets[place] + word)]
        matches.words[word] = rows
        count += size(rows)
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
