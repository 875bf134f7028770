"""Building the database's record: its cells, and a mask of matching rows for each constraint."""

import numpy as np

from multiwoz_env.codec import Codec
from multiwoz_env.codes import (
    ANY_TIME_BOUND,
    FIELD_OF,
    MINUTES,
    PAYLOAD,
    UNKNOWN,
    WORD_BITS,
    pack_words,
)
from multiwoz_env.core.search import DB, MAX_MASK_WORDS, MAX_MASKS, MAX_SEARCH_WORDS, satisfies
from multiwoz_env.errors import InputError
from multiwoz_env.ontology import DOMAINS, ROW_SLOTS, SEARCH_SLOTS
from multiwoz_env.spelling import MINUTES_PER_DAY


class _MaskWriter:
    def __init__(self, db: np.void) -> None:
        self._db, self._masks, self._words = db, 1, 0

    def add(self, first_row: int, rows: np.ndarray) -> int:
        """Store a set of rows, given as sorted positions in a table that starts at `first_row`."""
        if not len(rows):
            return 0
        first, last = rows[0] // WORD_BITS, rows[-1] // WORD_BITS + 1
        end = self._words + last - first
        if end > MAX_MASK_WORDS or self._masks == MAX_MASKS:
            raise InputError("the database has too many distinct values to index")
        self._db["mask_words"][self._words : end] = pack_words(
            np.bincount(rows - first * WORD_BITS), last - first
        )
        start = first_row // WORD_BITS
        self._db["masks"][self._masks] = (self._words - start - first, start + first, start + last)
        self._masks, self._words = self._masks + 1, end
        return self._masks - 1


def build_index(codec: Codec) -> np.ndarray:
    """An array of one `DB` record."""
    if codec.search_word_count > MAX_SEARCH_WORDS:
        raise InputError(f"the database has over {MAX_SEARCH_WORDS} distinct values to search by")
    index = np.zeros(1, DB)
    db, masks = index[0], _MaskWriter(index[0])
    first_row = WORD_BITS  # so that row 0 can mean "no row"
    for domain, slots in ROW_SLOTS.items():
        cells = codec.cells[domain]
        db["rows"][DOMAINS.index(domain)] = (first_row, len(cells))
        db["cells"][first_row : first_row + len(cells), : len(slots)] = cells
        db["whole_table"][DOMAINS.index(domain)] = masks.add(first_row, np.arange(len(cells)))
        for slot in SEARCH_SLOTS[domain]:
            field, column = FIELD_OF[domain, slot], cells[:, slots.index(slot)]
            index_field = _index_bounds if ANY_TIME_BOUND >> field & 1 else _index_values
            index_field(db["mask_of"][:, field], masks, first_row, field, column)
        first_row += -(-len(cells) // WORD_BITS) * WORD_BITS
    stored = 0
    for field, values in codec.options.items():
        db["options"][field] = (stored, len(values))
        db["option_values"][stored : stored + len(values)] = values
        stored += len(values)
    return index


def _index_values(
    mask_of: np.ndarray, masks: _MaskWriter, first_row: int, field: int, column: np.ndarray
) -> None:
    # Only rows with an equal value can satisfy one, so sorting spares a scan per value.
    order = np.argsort(column, kind="stable")
    values, starts = np.unique(column[order], return_index=True)
    for value, rows in zip(values.tolist(), np.split(order, starts[1:]), strict=True):
        if value != UNKNOWN:
            mask_of[value & PAYLOAD] = masks.add(first_row, rows)


def _index_bounds(
    mask_of: np.ndarray, masks: _MaskWriter, first_row: int, field: int, column: np.ndarray
) -> None:
    times = np.unique(column)
    bounds = MINUTES + np.arange(2 * MINUTES_PER_DAY)
    # Bounds that let the same number of distinct times pass share a mask.
    passing = satisfies(field, bounds[:, None], times).sum(axis=1)  # type: ignore[arg-type]
    _, examples, groups = np.unique(passing, return_index=True, return_inverse=True)
    shared = [masks.add(first_row, np.flatnonzero(satisfies(field, bounds[at], column))) for at in examples]
    mask_of[: len(bounds)] = np.array(shared)[groups]
