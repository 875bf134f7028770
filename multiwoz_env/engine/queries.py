"""Searching the database outside any dialog."""

from collections.abc import Iterable, Mapping
from difflib import SequenceMatcher

import numpy as np

from multiwoz_env.core.search import MATCHES
from multiwoz_env.database import UNKNOWN
from multiwoz_env.encoding.codes import CONSTRAINT_COUNT, DONTCARE, FIELD_OF
from multiwoz_env.engine import kernels
from multiwoz_env.engine.world import World
from multiwoz_env.ontology import DOMAINS, SEARCH_SLOTS
from multiwoz_env.spelling import is_time_slot

NEAR_VALUES = 5
_NAMING_SLOTS = ("department", "id", "name")  # another of these is near only if it is spelt alike
_FARTHEST_NAME = 0.3
_COMPARED_LENGTH = 60


def matching_positions(world: World, domain: str, constraints: Mapping[str, str]) -> list[int]:
    """The rows that meet these constraints, as positions in the domain's table.

    A slot that users do not search by, such as a train's id, must be equal.
    """
    values, fields, exact = np.zeros(CONSTRAINT_COUNT, np.int32), 0, {}
    for slot, text in constraints.items():
        if (value := world.codec.encode(domain, slot, text, {})) == DONTCARE:
            continue
        if slot in SEARCH_SLOTS[domain]:
            values[FIELD_OF[domain, slot]] = value
            fields |= 1 << FIELD_OF[domain, slot]
        else:
            exact[slot] = text
    rows, matches = np.empty(len(world.tables[domain]), np.int64), np.zeros(1, MATCHES)
    count = kernels.find_rows.run(world.index, matches, DOMAINS.index(domain), fields, values, rows)
    positions = rows[:count] - world.first_row(domain)
    if exact:
        positions = positions[np.isin(positions, world.codec.positions_with(domain, exact))]
    return positions.tolist()


def _likeness(text: str, value: str) -> float:
    """From 0 to 1. People give part of a name, and most often its start."""
    text, value = text.casefold(), value.casefold()
    parts = (value, value[: len(text)])
    return 1 if text in value else max(SequenceMatcher(None, text, part).ratio() for part in parts)


def _nearest(world: World, domain: str, slot: str, text: str, positions: Iterable[int]) -> list[str]:
    values = {world.tables[domain][position][slot] for position in positions} - {UNKNOWN, text}
    if is_time_slot(domain, slot):
        minutes = {time: world.codec.known_value(domain, slot, time) or 0 for time in (text, *values)}
        distances: dict[str, float] = {time: abs(minutes[time] - minutes[text]) for time in values}
    else:
        distances = {value: 1 - _likeness(text[:_COMPARED_LENGTH], value) for value in values}
    if slot in _NAMING_SLOTS:
        values = {value for value in values if distances[value] <= _FARTHEST_NAME}
    return sorted(values, key=lambda value: (distances[value], value))[:NEAR_VALUES]


def near_values(world: World, domain: str, constraints: Mapping[str, str]) -> dict[str, list[str]]:
    """For each constraint of a search without rows, the values that come nearest.

    They are those that have rows if the other constraints stay; but for a value that no row has, which may be
    misspelt, those of the whole table.
    """
    near = {}
    for slot, text in constraints.items():
        others = {other: value for other, value in constraints.items() if other != slot}
        exists = is_time_slot(domain, slot) or matching_positions(world, domain, {slot: text})
        positions = matching_positions(world, domain, others if exists else {})
        if nearest := _nearest(world, domain, slot, text, positions):
            near[slot] = nearest
    return near
