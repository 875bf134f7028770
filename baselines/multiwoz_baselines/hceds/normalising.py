"""Typed text in its usual spelling: "Tmrw pls, a resturant" becomes "friday please, a restaurant"."""

import datetime
import difflib
import re
import tomllib
from collections.abc import Collection
from functools import cache
from pathlib import Path
from typing import Any

from multiwoz_env.spelling import DAYS
from multiwoz_env.text.english import compiled, whole_words
from multiwoz_env.text.markup import plain_text

_DAYS_AHEAD = {"the day after tomorrow": 2, "tomorrow": 1, "today": 0}
_WORD = re.compile(r"[a-z]+(?:'[a-z]+)?")
_SHORTEST_TYPO, _TYPO_LIKENESS = 5, 0.84


@cache
def chat_words() -> dict[str, Any]:
    return tomllib.loads((Path(__file__).parents[1] / "data" / "chat.toml").read_text(encoding="utf-8"))


@cache
def patterns(table: str) -> dict[str, re.Pattern[str]]:
    return whole_words(chat_words()[table])


def typed(name: str, text: str) -> re.Match[str] | None:
    return compiled(chat_words()["grammar"][name]).search(text)


def _mended(word: str, vocabulary: Collection[str]) -> str:
    """A word one slip away from one in `vocabulary` becomes that word."""
    known = "'" in word or any(word.removesuffix(ending) in vocabulary for ending in " sd")
    if word in chat_words()["spellings"] or known or len(word) < _SHORTEST_TYPO:
        return chat_words()["spellings"].get(word, word)
    alike = sorted(one for one in vocabulary if one[0] == word[0] and len(one) >= _SHORTEST_TYPO)
    swapped = [one for one in alike if sorted(one) == sorted(word)]
    return (swapped or difflib.get_close_matches(word, alike, 1, _TYPO_LIKENESS) or [word])[0]


def normalised(line: str, vocabulary: Collection[str], now: datetime.datetime) -> str:
    text = plain_text(line).casefold()
    text = _WORD.sub(lambda word: _mended(word[0], vocabulary), text)
    for pattern, replacement in chat_words()["rewrites"]:
        text = re.sub(pattern, replacement.replace("{now}", f"{now:%H:%M}"), text)
    for words, ahead in _DAYS_AHEAD.items():
        text = re.sub(rf"\b{words}\b", DAYS[(now.weekday() + ahead) % len(DAYS)], text)
    return text
