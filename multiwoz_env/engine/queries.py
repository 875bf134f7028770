"""Searching the database outside any dialog."""

from collections.abc import Mapping

import numpy as np

from multiwoz_env.core.search import MATCHES
from multiwoz_env.encoding.codes import CONSTRAINT_COUNT, DONTCARE, FIELD_OF
from multiwoz_env.engine import kernels
from multiwoz_env.engine.world import World
from multiwoz_env.ontology import DOMAINS


def matching_positions(world: World, domain: str, constraints: Mapping[str, str]) -> list[int]:
    """The rows that meet these search constraints, as positions in the domain's table."""
    values, fields = np.zeros(CONSTRAINT_COUNT, np.int32), 0
    for slot, text in constraints.items():
        field = FIELD_OF[domain, slot]
        values[field] = world.codec.encode(domain, slot, text, {})
        fields |= int(values[field] != DONTCARE) << field
    rows, matches = np.empty(len(world.tables[domain]), np.int64), np.zeros(1, MATCHES)
    count = kernels.find_rows.run(world.index, matches, DOMAINS.index(domain), fields, values, rows)
    return (rows[:count] - world.first_row(domain)).tolist()
