"""Finding the database's values in normalised text, under any of the names that people give them."""

import re
import tomllib
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from multiwoz_baselines.hceds.normalising import respelled
from multiwoz_baselines.hceds.topics import DOMAIN_WORDS
from multiwoz_env.database import ABSENT_FOODS, UNKNOWN, Row, Tables
from multiwoz_env.ontology import VENUES
from multiwoz_env.spelling import DAYS

ANY = "any"
_COLUMNS = (
    *((domain, "name") for domain in VENUES),
    *(("attraction", "type"), ("hotel", "type"), ("restaurant", "food"), ("hospital", "department")),
)
_LONGEST_PHRASE, _SHORTEST_NAME = 10, 4
_TOKEN = re.compile(r"[a-z\d:']+")
_KEYWORD = re.compile(r"(?<![\\a-z])[a-z]+")
_PEOPLE = r"people|persons?|adults?|guests?|passengers?|tickets?|seats?|of us|kids|children|child"
# Values that are numbers. A `clock` or `number` does not say by itself which slot it fills.
_COUNTED = [
    (domain, slot, re.compile(pattern))
    for domain, slot, pattern in (
        (ANY, "clock", r"\b((?:[01]?\d|2[0-4]):[0-5]\d)\b"),
        ("hotel", "stars", r"\b(\d) stars?\b"),
        ("hotel", "stay", r"\b([1-9]\d?) (?:nights?|days?)\b"),
        (ANY, "people", rf"\b([1-9]\d?) (?:train )?(?:{_PEOPLE})\b"),
        (
            ANY,
            "people",
            r"\b(?:party of|group of|family of|table for|room for|we are|we're) ([1-9]\d?)\b(?!:)",
        ),
        (ANY, "number", r"(?<![\d:-])\b([1-9]\d?)\b(?!:| rooms| \w+ (?:road|street|lane|avenue|way))"),
    )
]


class Mention(NamedTuple):
    start: int
    end: int
    domain: str
    slot: str
    value: str


@cache
def chat_words() -> dict[str, Any]:
    return tomllib.loads((Path(__file__).parents[1] / "data" / "chat.toml").read_text(encoding="utf-8"))


@cache
def patterns(table: str) -> dict[str, re.Pattern[str]]:
    """One of the tables of patterns in chat.toml."""
    listed = chat_words()[table]
    if table == "domains":
        listed = {domain: f"{words}|{listed[domain]}" for domain, words in DOMAIN_WORDS.items()}
    return {name: re.compile(rf"\b(?:{pattern})(?!\w)") for name, pattern in listed.items()}


@cache
def grammar(name: str) -> re.Pattern[str]:
    return re.compile(chat_words()["grammar"][name])


def _words(phrase: str) -> list[str]:
    return [token.replace("'", "") for token in _TOKEN.findall(respelled(phrase))]


def blanked(text: str, start: int, end: int) -> str:
    return text[:start] + "_" * (end - start) + text[end:]


class Lexicon:
    def __init__(self, tables: Tables) -> None:
        known = chat_words()
        self._rows = {row["name"]: row for domain in VENUES for row in tables[domain]}
        values = [(*pair, row[pair[1]]) for pair in _COLUMNS for row in tables[pair[0]]]
        values += [(ANY, slot, row[slot]) for slot in ("area", "price") for row in tables["restaurant"]]
        values += [("train", "station", row[slot]) for slot in ("depart", "dest") for row in tables["train"]]
        values += [("restaurant", "food", food) for food in ABSENT_FOODS]
        values += [(ANY, "day", day) for day in DAYS]
        # People say "hotel" of any place to stay.
        meanings = [one for one in dict.fromkeys(values) if one[2] not in (UNKNOWN, "hotel")]
        self._names = {meaning: _words(meaning[2]) for meaning in meanings if meaning[1] == "name"}

        phrases = [(_words(meaning[2]), meaning) for meaning in meanings]
        phrases += [(_words(f"{meaning[2]}s"), meaning) for meaning in meanings if meaning[1] == "type"]
        for place, aliases in known["aliases"].items():
            domain, slot = place.split()
            phrases += [(_words(one), (domain, slot, value)) for value in aliases for one in aliases[value]]
        self._meanings = self._short_names() | {"".join(words): meaning for words, meaning in phrases}
        for phrase in known["ordinary"]:
            self._meanings.pop(phrase, None)

        tables_of_patterns = [patterns(name) for name in ("domains", "requests", "slots", "cues")]
        listed = " ".join(one.pattern for table in tables_of_patterns for one in table.values())
        keywords = _KEYWORD.findall(f"{listed} {listed.replace('s?', '')} {known['vocabulary']}")
        self.vocabulary = frozenset([*keywords, *(word for words, _ in phrases for word in words)])

    def _short_names(self) -> dict[str, tuple[str, str, str]]:
        """Such as "acorn" for the acorn guest house, where only one name can be meant."""
        generic, found = chat_words()["generic_words"].split(), defaultdict(set)
        for meaning, words in self._names.items():
            words = words[words[0] == "the" :]
            core = [word for word in words if word not in generic]
            opening = (
                words[:2] if len(words) > 2 and words[1] not in ("and", "of", "on", "at", "from") else []
            )
            for form in (words, core, opening, words[words[0] == "cambridge" :]):
                if len(short := "".join(form)) >= _SHORTEST_NAME and set(form) & set(core):
                    found[short].add(meaning)
        return {short: meanings.pop() for short, meanings in found.items() if len(meanings) == 1}

    def row_called(self, name: str) -> Row:
        return self._rows.get(name, {})

    def name_with(self, phrase: str) -> tuple[str, str] | None:
        """The domain and name of the first venue whose name has all the telling words of `phrase`."""
        words = set(_words(phrase)) - set(chat_words()["generic_words"].split())
        fitting = (meaning for meaning, own in self._names.items() if words and words <= set(own))
        return next(((domain, name) for domain, _, name in fitting), None)

    def mentions(self, text: str) -> list[Mention]:
        """In order, and without overlaps: the longest phrase wins."""
        found = list(self._phrases(text))
        for mention in found:
            text = blanked(text, mention.start, mention.end)
        for domain, slot, pattern in _COUNTED:
            for match in pattern.finditer(text):
                found.append(Mention(match.start(1), match.end(), domain, slot, match[1]))
                text = blanked(text, match.start(1), match.end())
        return sorted(found)

    def _phrases(self, text: str) -> Iterator[Mention]:
        tokens = list(_TOKEN.finditer(text))
        words, first = [token[0].replace("'", "") for token in tokens], 0
        while first < len(tokens):
            lasts = range(min(first + _LONGEST_PHRASE, len(tokens)), first, -1)
            last = next((last for last in lasts if "".join(words[first:last]) in self._meanings), first)
            if last > first:
                meaning = self._meanings["".join(words[first:last])]
                yield Mention(tokens[first].start(), tokens[last - 1].end(), *meaning)
            first = max(last, first + 1)
