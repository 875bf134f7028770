"""Finding values in a text: a database's own, in the spellings that people use, and quantities."""

import difflib
import re
import unicodedata
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache

from multiwoz_env.database import ABSENT_FOODS, UNKNOWN, Row, Tables
from multiwoz_env.spelling import DAYS, WORD_PATTERN
from multiwoz_env.text.english import english, grammar, says
from multiwoz_env.text.quantities import Mention, amount, quantities

Aliases = Mapping[str, Mapping[str, Sequence[str]]]
"""Other words for values, by kind and value."""

_KINDS = {slot: slot for slot in ("name", "id", "post", "area", "price", "food", "type", "department", "car")}
_KINDS |= {"addr": "addr", "depart": "station", "dest": "station"}
_TOKEN = re.compile(rf"{WORD_PATTERN}(?:'{WORD_PATTERN})*|&")
_LATIN_ACCENT = re.compile("[\u0300-\u036f']")
_PART_OF_A_NAME = re.compile(r"[ .'/!()-]*")
_SHORTEST_NAME, _SHORTEST_TYPO, _TYPO_LIKENESS = 4, 8, 0.87
_LONGEST_STREET_WORD = 12
_LONGEST_DIALLING_CODE, _SHORTEST_PHONE = 3, 6


@lru_cache(maxsize=1 << 16)
def _word(token: str) -> str:
    word = _LATIN_ACCENT.sub("", unicodedata.normalize("NFD", token.casefold()))
    return english()["spellings"].get(word, word)


def _words(text: str) -> list[str]:
    return [word for token in _TOKEN.findall(text) if (word := _word(token))]


def _extended(key: str, word: str) -> str:
    """Spaces do not count, except between numbers: "1-3" is not "13"."""
    return f"{key} {word}" if key[-1:].isdigit() and word[:1].isdigit() else key + word


def _key(words: Sequence[str]) -> str:
    key = ""
    for word in words:
        key = _extended(key, word)
    return key


def _outline(word: str) -> str:
    return word[:3] + word[-1]


def _shape(code: str) -> str:
    return re.sub(r"\d", r"\\d", re.escape(code.lower()))


def _short_names(name: str) -> Iterator[list[str]]:
    """Such as "acorn" for the acorn guest house, or "fitzwilliam" for its museum."""
    words, generic = _words(name), english()["generic_words"]
    telling = [place for place, word in enumerate(words) if word not in generic]
    for start in range(telling[0] + 1 if telling else 0):
        for end in range(min(telling[0] + 2, telling[-1] + 1), len(words) + 1):
            if not {words[start], words[end - 1]} & set(english()["joining_words"]):
                yield words[start:end]


def _addresses(address: str, name: str) -> Iterator[list[str]]:
    """Also without the building's name before its number, or the district after its street."""
    words, own_name, streets = _words(address), _words(name), english()["street_words"]
    words = words[len(own_name) :] or words if words[: len(own_name)] == own_name else words
    number = next((place for place, word in enumerate(words) if word[0].isdigit()), 0)
    ends = [end for end in range(number + 2, len(words)) if words[end - 1] in streets]
    yield from (
        words[start:end] for start in {0, number * (number < len(words) - 1)} for end in (*ends, len(words))
    )
    for place, part in enumerate(map(_words, address.split(","))):
        if part and part != own_name and (part[-1] in streets or not (place or ends or part[0].isdigit())):
            yield part


def _other_forms(kind: str, value: str) -> Iterator[str]:
    if kind == "name":
        yield from (re.sub(old, new, value, flags=re.I) for old, new in english()["name_forms"])
    elif kind in ("type", "food"):
        yield from (f"{value}s", f"{value}es")
    elif kind == "car":
        colour, _, make = value.partition(" ")
        yield from (f"{make} {joint} {colour}" for joint in ("", "in", "colour"))
        yield from (f"{colour} {joint} {make}" for joint in ("coloured", "make"))


class Lexicon:
    def __init__(self, tables: Tables, aliases: Aliases | None = None) -> None:
        self._rows: dict[tuple[str, str], list[Row]] = defaultdict(list)
        columns: dict[tuple[str, str], set[str]] = defaultdict(set)  # the domains that have each value
        for domain, rows in tables.items():
            for row in rows:
                self._rows[domain, row.get("name") or row.get("id", "")].append(row)
                for slot in sorted(row.keys() & _KINDS):
                    columns[_KINDS[slot], row[slot]].add(domain)
        columns |= {("day", day): set() for day in DAYS}
        columns |= {("food", food): {"restaurant"} for food in ABSENT_FOODS}
        self._domains = {pair: tuple(sorted(found)) for pair, found in columns.items() if pair[1] != UNKNOWN}
        self._meanings: dict[str, list[tuple[str, str]]] = defaultdict(list)
        self._short: set[str] = set()
        self._first_words: set[str] = set()
        self.vocabulary: set[str] = set()
        self._learn_phrases([english()["aliases"], aliases or {}])
        self._keys = sorted(self._meanings)
        self._by_outline: dict[str, list[str]] = defaultdict(list)
        for word in sorted(self.vocabulary):
            self._by_outline[_outline(word)].append(word)

        codes = {
            kind: {_shape(value) for own, value in self._domains if own == kind} for kind in ("id", "post")
        }
        self._codes = {  # for those that are made up
            kind: re.compile(rf"\b(?:{'|'.join(shapes)})\b", re.I)
            for kind, found in codes.items()
            if (shapes := sorted(shape for shape in found if re.search(r"[a-z]{2}.*(\\d){3}", shape)))
        }
        self._by_form = {
            (slot, self._form(slot, row[slot])): row[slot]
            for rows in tables.values()
            for row in rows
            for slot in row.keys() & {"phone", "fee", "ticket", "time"}
            if row[slot] != UNKNOWN
        }
        self._mended = lru_cache(maxsize=1 << 14)(self._nearest_word)

    def _learn(self, words: Sequence[str], meaning: tuple[str, str]) -> None:
        if words and meaning not in self._meanings[_key(words)]:
            self._meanings[_key(words)].append(meaning)
            self._first_words.add(words[0])
            self.vocabulary.update(filter(str.isalpha, words))

    def _learn_phrases(self, alias_lists: Sequence[Aliases]) -> None:
        """A value's own spelling comes before another's alias, and that before a shortened one."""
        for kind, value in self._domains:
            self._learn(_words(value) * (kind != "addr"), (kind, value))
        others = [(form, pair) for pair in self._domains for form in _other_forms(*pair)]
        others += [
            (alias, (kind, value))
            for aliases in alias_lists
            for kind, listed in aliases.items()
            for value in listed
            for alias in listed[value]
            if (kind, value) in self._domains
        ]
        for form, pair in others:
            if _key(_words(form)) not in self._meanings:
                self._learn(_words(form), pair)

        for row in (row for rows in self._rows.values() for row in rows):
            address = row.get("addr", UNKNOWN)
            shortened = (re.sub(old, new, address, flags=re.I) for old, new in english()["address_forms"])
            for form in dict.fromkeys([address, *shortened]) if address != UNKNOWN else ():
                for words in _addresses(form, row.get("name", "")):
                    self._learn(words, ("addr", address))

        short: dict[tuple[str, ...], set[tuple[str, str]]] = defaultdict(set)
        for kind, value in self._domains:
            for words in _short_names(value) if kind == "name" else ():
                short[tuple(words)].add((kind, value))
        for form_words, pairs in short.items():
            key = _key(form_words)
            free = key not in self._meanings and key not in english()["ordinary_words"]
            if len(pairs) == 1 and len(key) >= _SHORTEST_NAME and free:
                self._short.add(key)
                self._learn(form_words, *pairs)

    @staticmethod
    def _form(slot: str, text: str) -> str:
        if slot == "phone":
            return re.sub(r"\(0\)|\D", "", text).lstrip("0")
        if slot == "time":
            found = max(quantities(text), key=lambda one: one.end - one.start, default=None)
            return found.value if found else text
        return amount(text) or ("0.00" if says("free", text) else text)

    def spelt_as_in_database(self, slot: str, value: str) -> str | None:
        """Of a mention of a phone number, a sum of money or a duration."""
        if slot != "phone":
            return self._by_form.get((slot, value))
        digits = self._form(slot, value)
        if known := self._by_form.get((slot, f"1{digits}")):  # North America's code goes without a plus
            return known
        codes = range(1 + (_LONGEST_DIALLING_CODE if value.startswith(("+", "00")) else value[0] == "1"))
        return next(filter(None, (self._by_form.get((slot, digits[code:])) for code in codes)), None) or next(
            (
                phone
                for (own, form), phone in self._by_form.items()
                if own == slot and phone[0] == "+" and form.endswith(digits)
                if len(form) - _LONGEST_DIALLING_CODE <= len(digits) >= _SHORTEST_PHONE
            ),
            None,
        )

    def rows_called(self, domain: str, name: str) -> list[Row]:
        """By name or id. A table that has neither gives all its rows for the empty name."""
        return self._rows.get((domain, name), [])

    def is_address(self, text: str, row: Row) -> bool:
        return ("addr", row.get("addr")) in self._meanings.get(_key(_words(text)), ())

    def is_in_address(self, text: str, row: Row) -> bool:
        return f" {' '.join(_words(text))} " in f" {' '.join(_words(row.get('addr', '')))} "

    def _nearest_word(self, token: str) -> str:
        """A long word that is one slip away from the database's, which may itself be the misspelt one."""
        word = _word(token)
        if len(word) < _SHORTEST_TYPO or word in self.vocabulary or not word.isalpha():
            return word
        alike = self._by_outline.get(_outline(word), [])
        return (difflib.get_close_matches(word, alike, 1, _TYPO_LIKENESS) or [word])[0]

    def _opens_a_value(self, key: str) -> bool:
        place = bisect_right(self._keys, key)
        return place < len(self._keys) and self._keys[place].startswith(key)

    def _phrases(self, text: str) -> Iterator[Mention]:
        tokens = [(*match.span(), self._mended(match[0])) for match in _TOKEN.finditer(text)]
        for first, (start, _, key) in enumerate(tokens):
            last, unbroken = first, True
            # "In the expensive range" is not "inexpensive".
            while key and (key in self._first_words or key not in english()["joining_words"]):
                end = tokens[last][1]
                if key in self._meanings and tokens[last][2]:
                    yield from self._mention(text, start, end, key, unbroken)
                elif text.endswith("'s", 0, end) and key[:-1] in self._meanings:
                    yield from self._mention(text, start, end - 2, key[:-1], unbroken)
                last += 1
                if last == len(tokens) or not self._opens_a_value(key) or "\n" in text[end : tokens[last][0]]:
                    break
                unbroken &= bool(_PART_OF_A_NAME.fullmatch(text, end, tokens[last][0]))
                key = _extended(key, tokens[last][2])

    def _mention(self, text: str, start: int, end: int, key: str, unbroken: bool) -> Iterator[Mention]:
        said = text[start:end]
        meanings = [
            one for one in self._meanings[key] if unbroken or one[0] in ("addr", "car") or "," in one[1]
        ]
        following = _words(text[end : end + _LONGEST_STREET_WORD])[:1] if key in self._short else ()
        in_a_street = text.startswith(" ", end) and any(
            word in english()["street_words"] for word in following
        )
        # "A place to stay" is not the nightclub that is called The Place.
        ordinary = said in english()["ordinary_words"] and any(
            one[1].lower() == f"the {said}" for one in meanings
        )
        unnamed = ordinary and (text[:start][-4:].lower() != "the " or text.startswith(" to ", end))
        if meanings and not (in_a_street or unnamed) and said.casefold() != "we'd":
            kind, value = next((one for one in meanings if one[1].casefold() == said.casefold()), meanings[0])
            # "The place" and "ask" are words as well as names.
            plain = said.islower() or (key in self._short and says("sentence_start", text[:start][-8:]))
            loose = kind == "name" and plain and (key in self._short or " " not in said)
            yield Mention(start, end, kind, value, self._domains[kind, value], loose)

    def mentions(self, text: str) -> list[Mention]:
        """In order, and without overlaps: the longest wins."""
        phrases = list(self._phrases(text))
        # In "151 Hills Road, Cambridge", the hospital's "Hills Road, Cambridge" is longer, but not meant.
        numbered = [one for one in phrases if one.kind == "addr" and text[one.start].isdigit()]
        streets = {place for one in numbered for place in range(one.start + 1, one.end)}
        found = [
            *(one for one in phrases if one.kind != "addr" or one.start not in streets),
            *quantities(text),
        ]
        for kind, shape in self._codes.items():
            found += [Mention(*match.span(), kind, match[0]) for match in shape.finditer(text)]
        found += [
            Mention(*match.span(), "addr", match[0]) for match in grammar("street_address").finditer(text)
        ]
        taken, kept = bytearray(len(text)), []
        for mention in sorted(found, key=lambda one: one.start - one.end):
            if not any(taken[mention.start : mention.end]):
                taken[mention.start : mention.end] = b"\1" * (mention.end - mention.start)
                kept.append(mention)
        return sorted(kept)
