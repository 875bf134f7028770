"""The words and patterns of data/english.toml."""

import re
import tomllib
from functools import cache
from typing import Any

from multiwoz_env.database import DATA_FOLDER


@cache
def english() -> dict[str, Any]:
    return tomllib.loads((DATA_FOLDER / "english.toml").read_text(encoding="utf-8"))


def compiled(pattern: str | list[str]) -> re.Pattern[str]:
    """A list holds alternatives."""
    return re.compile(pattern if isinstance(pattern, str) else "|".join(pattern), re.IGNORECASE)


def whole_words(table: dict[str, Any]) -> dict[str, re.Pattern[str]]:
    return {name: compiled(rf"\b(?:{compiled(words).pattern})(?!\w)") for name, words in table.items()}


@cache
def grammar(name: str) -> re.Pattern[str]:
    return compiled(english()["grammar"][name])


@cache
def words_for(table: str) -> dict[str, re.Pattern[str]]:
    return whole_words(english()[table])


def says(name: str, text: str) -> bool:
    return bool(grammar(name).search(text))
