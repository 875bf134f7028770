"""Building the database's record: its cells, and a mask of matching rows for each constraint."""

import numpy as np

from multiwoz_env.core.search import DB, MASK, MAX_MASK_WORDS, MAX_MASKS, satisfies
from multiwoz_env.encoding.codec import Codec
from multiwoz_env.encoding.codes import ANY_TIME_BOUND, FIELD_OF, MINUTES, UNKNOWN, WORD_BITS, pack_words
from multiwoz_env.errors import InputError
from multiwoz_env.ontology import DOMAINS, ROW_SLOTS, SEARCH_SLOTS
from multiwoz_env.spelling import MINUTES_PER_DAY

_TOO_VARIED = "the database has too many distinct values to index"


class _Indexer:
    """Adds the masks of one table after another. Rows are given as sorted positions in their table."""

    def __init__(self, db: np.void) -> None:
        self._db, self._masks, self._words = db, 1, 0
        self.first_row = WORD_BITS  # so that row 0 can mean "no row"

    def _mask(self, rows: np.ndarray) -> tuple[int, int, int]:
        if not len(rows):
            return 0, 0, 0
        first, last = rows[0] // WORD_BITS, rows[-1] // WORD_BITS + 1
        at, self._words = self._words, self._words + last - first
        if self._words > MAX_MASK_WORDS:
            raise InputError(_TOO_VARIED)
        self._db["mask_words"][at : self._words] = pack_words(
            np.bincount(rows - first * WORD_BITS), last - first
        )
        start = self.first_row // WORD_BITS
        return at - start - first, start + first, start + last

    def _store(self, masks: np.ndarray) -> int:
        at, self._masks = self._masks, self._masks + len(masks)
        if self._masks > MAX_MASKS:
            raise InputError(_TOO_VARIED)
        self._db["masks"][at : self._masks] = masks
        return at

    def add_table(self, domain: int, rows: int) -> None:
        self._db["rows"][domain] = (self.first_row, rows)
        self._db["whole_table"][domain] = self._store(np.array([self._mask(np.arange(rows))], MASK))

    def add_values(self, field: int, column: np.ndarray) -> None:
        # Only rows with an equal value can satisfy one, so sorting spares a scan per value.
        order = np.argsort(column, kind="stable")
        order = order[column[order] != UNKNOWN]
        if len(order):
            values, starts = np.unique(column[order], return_index=True)
            masks = np.zeros(values[-1] - values[0] + 1, MASK)
            masks[values - values[0]] = np.array(list(map(self._mask, np.split(order, starts[1:]))), MASK)
            self._db["indexes"][field] = (self._store(masks), values[0], len(masks))

    def add_bounds(self, field: int, column: np.ndarray) -> None:
        bounds = MINUTES + np.arange(2 * MINUTES_PER_DAY)
        # Bounds that let the same number of distinct times pass share their words.
        passing = satisfies(field, bounds[:, None], np.unique(column)).sum(axis=1)
        _, examples, groups = np.unique(passing, return_index=True, return_inverse=True)
        shared = [self._mask(np.flatnonzero(satisfies(field, bound, column))) for bound in bounds[examples]]
        self._db["indexes"][field] = (self._store(np.array(shared, MASK)[groups]), MINUTES, len(bounds))


def build_index(codec: Codec) -> np.ndarray:
    """An array of one `DB` record."""
    index = np.zeros(1, DB)
    db, indexer = index[0], _Indexer(index[0])
    for domain, slots in ROW_SLOTS.items():
        cells = codec.cells[domain]
        db["cells"][indexer.first_row : indexer.first_row + len(cells), : len(slots)] = cells
        indexer.add_table(DOMAINS.index(domain), len(cells))
        for slot in SEARCH_SLOTS[domain]:
            field = FIELD_OF[domain, slot]
            add = indexer.add_bounds if ANY_TIME_BOUND >> field & 1 else indexer.add_values
            add(field, cells[:, slots.index(slot)])
        indexer.first_row += -(-len(cells) // WORD_BITS) * WORD_BITS
    stored = 0
    for field, values in codec.options.items():
        db["options"][field] = (stored, len(values))
        db["option_values"][stored : stored + len(values)] = values
        stored += len(values)
    return index
