"""A database ready for play: its tables, its codec and its compiled index."""

import hashlib
import json
import os
from functools import cached_property, lru_cache
from typing import Any

from multiwoz_env.core.index import build_index
from multiwoz_env.database import Tables, embedded_tables, read_tables
from multiwoz_env.encoding.codec import Codec
from multiwoz_env.errors import InputError
from multiwoz_env.files import PathLike
from multiwoz_env.ontology import DOMAINS

EMBEDDED = "embedded"


class World:
    def __init__(self, own_tables: Tables) -> None:
        """`own_tables` take the place of the embedded ones of their domains."""
        self._own_tables = own_tables
        self.tables = embedded_tables() | own_tables
        self.codec = Codec(self.tables)
        self.index = build_index(self.codec)

    def first_row(self, domain: str) -> int:
        """The core's number for the first row of a table."""
        return int(self.index["rows"]["first"][0, DOMAINS.index(domain)])

    @cached_property
    def name(self) -> str:
        """What a result records of the database."""
        if self.tables == embedded_tables():
            return EMBEDDED
        return "sha256:" + hashlib.sha256(json.dumps(self.tables, sort_keys=True).encode()).hexdigest()[:16]

    def __reduce__(self) -> tuple[Any, ...]:
        return _world_of, (json.dumps(self._own_tables),)


@lru_cache(maxsize=4)
def _world_of(own_tables: str) -> World:
    """Keyed by content, so that many envs and copies share one index."""
    return World(json.loads(own_tables))


def load_world(database: PathLike | None = None) -> World:
    if database is None:
        return _world_of("{}")
    if not isinstance(database, str | os.PathLike):
        raise InputError(f"database must be the path of a folder, not {type(database).__name__}")
    return _world_of(json.dumps(read_tables(database)))
