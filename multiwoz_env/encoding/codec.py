"""Strings to tagged integers and back, for one database."""

import math
import re
import struct
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from itertools import accumulate, chain
from typing import Any

import numpy as np

from multiwoz_env.database import GENERATED_ABSENT_FOODS, UNKNOWN, Tables
from multiwoz_env.encoding import codes
from multiwoz_env.encoding.codes import FIELD_OF, MAX_ACTS, MAX_RANKS, MINUTES, NUMBER, PAYLOAD, STRING
from multiwoz_env.encoding.references import reference_text, reference_value
from multiwoz_env.encoding.vocabulary import Vocabulary
from multiwoz_env.errors import InputError
from multiwoz_env.ontology import ACT_DOMAINS, INTENTS, ROW_SLOTS, SEARCH_SLOTS, SLOTS, VENUES, Act, act_names
from multiwoz_env.spelling import (
    DAYS,
    DONTCARE_KEYS,
    MINUTES_PER_DAY,
    NO_VALUE_WORDS,
    PLACE_SLOTS,
    UNKNOWN_WORDS,
    YES_OR_NO_SLOTS,
    as_text,
    format_time,
    is_comparison,
    is_time_slot,
    parse_time,
    value_key,
    without_bound,
)

Strings = dict[str, tuple[int, str]]
"""One dialog's values that the database does not know: key -> (number, first spelling)."""

_SEQUENCES = {list, tuple}
_REMEMBERED_ACTS = 1 << 15
_NOT_KNOWN = -1
_ACT_BYTES = struct.Struct("=" + "".join(codes.ACT[name].char for name in codes.ACT.names or ()))
# By domain, intent and slot: an act's place among all acts sorted by name.
_ALPHABETICAL = [np.argsort(np.argsort(names)) for names in (ACT_DOMAINS, INTENTS, SLOTS)]
_NAME_ORDER = np.ravel_multi_index(np.ix_(*_ALPHABETICAL), tuple(map(len, _ALPHABETICAL)))
_NUMBER_SLOTS = ("choice", "people", "stay")
_PLAIN_VALUES = {codes.NO_VALUE: "none", codes.DONTCARE: "dontcare", codes.UNKNOWN: UNKNOWN}
# Values that users may want though no row has them, so that a first search can fail.
_OTHER_OPTIONS = {
    ("restaurant", "food"): GENERATED_ABSENT_FOODS,
    ("hotel", "stars"): tuple("012345"),
    ("hotel", "day"): DAYS,
    ("restaurant", "day"): DAYS,
}
_TIME_MEANINGS = {"leave": "the earliest time", "arrive": "the latest time", "time": "one exact time"}
_LATEST_NIGHT_ARRIVAL = 5 * 60
_TAXI_PHONE_PREFIX = "077"
_TAXI_PHONE = re.compile(rf"{_TAXI_PHONE_PREFIX}([0-9]{{8}})")
_ROW_POSITION = re.compile(r"00[0-9]{6}")
_SMALL_NUMBER = re.compile(r"[0-9]{1,6}")
_REFERENCE_LETTERS, _REFERENCE_DIGITS = "ABCDEFGHJKLMNPQRSTUVWXYZ", "23456789"
_REFERENCE_ALPHABETS = (_REFERENCE_LETTERS, _REFERENCE_DIGITS, *[_REFERENCE_LETTERS + _REFERENCE_DIGITS] * 6)
_REFERENCE_COUNT = math.prod(map(len, _REFERENCE_ALPHABETS))
_REFERENCE_FACTOR = 127_413_339_641  # shares no factor with the count, so that a reference can be read back
_INVERSE_FACTOR = pow(_REFERENCE_FACTOR, -1, _REFERENCE_COUNT)
_REFERENCE = re.compile("".join(f"[{alphabet}]" for alphabet in _REFERENCE_ALPHABETS))


def _quarter_hours(first_hour: int, last_hour: int) -> list[int]:
    return list(range(MINUTES + first_hour * 60, MINUTES + (last_hour + 1) * 60, 15))


def _numbers(highest: int) -> list[int]:
    return list(range(NUMBER + 1, NUMBER + highest + 1))


def _booking_reference(payload: int) -> str:
    """Eight capitals and digits, with a letter first so that it is never read as a row's position."""
    number, text = (payload + 1) * _REFERENCE_FACTOR % _REFERENCE_COUNT, ""
    for alphabet in _REFERENCE_ALPHABETS:
        number, index = divmod(number, len(alphabet))
        text += alphabet[index]
    return text


def _booking_reference_value(text: str) -> int | None:
    if not _REFERENCE.fullmatch(text):
        return None
    number = 0
    for letter, alphabet in zip(text[::-1], _REFERENCE_ALPHABETS[::-1], strict=True):
        number = number * len(alphabet) + alphabet.find(letter)
    payload = number * _INVERSE_FACTOR % _REFERENCE_COUNT - 1
    return codes.REFERENCE + payload if 0 <= payload <= PAYLOAD else None


def _checked_act(act: Any) -> Act:
    if not (isinstance(act, list | tuple) and len(act) == 4 and all(map(isinstance, act, (str,) * 3))):
        raise InputError(f"an act must be [domain, intent, slot, value], not {str(act)[:80]}")
    return (*act_names(*act[:3]), "none" if act[3] is None else as_text(act[3]))


class _Remembered(dict[Any, Any]):
    """A function's results for acts, most of which come again and again. Leaner than `lru_cache`."""

    def __init__(self, function: Callable[[Any], Any]) -> None:
        self._function = function

    def __missing__(self, act: tuple[Any, ...]) -> Any:
        result = self._function(act)
        if len(self) >= _REMEMBERED_ACTS:
            self.clear()
        if type(act[3]) is str:  # as a key, True is 1
            self[act] = result
        return result


class _CheckedActs(list[Act]):
    """These need no second check."""

    __slots__ = ()


_known_act = _Remembered(lambda act: _checked_act(list(act))).__getitem__


def checked_acts(acts: Any) -> list[Act]:
    """Acts from outside, with the project's names and their values as text. Raises `InputError`."""
    if type(acts) is _CheckedActs:
        return acts
    if not isinstance(acts, (list, tuple)):
        raise InputError(f"acts must be a list of [domain, intent, slot, value], not {type(acts).__name__}")
    if len(acts) > MAX_ACTS:
        raise InputError(f"{len(acts)} acts in one turn are over the limit of {MAX_ACTS}")
    if _SEQUENCES.issuperset(map(type, acts)):
        try:
            return _CheckedActs(map(_known_act, map(tuple, acts)))
        except TypeError:  # a part that cannot be hashed, which the check will name
            pass
    return _CheckedActs(map(_checked_act, acts))


class Codec:
    """The vocabulary of a database, its rows as integers, and the values that each field can take."""

    def __init__(self, tables: Tables) -> None:
        self._vocabulary = Vocabulary()
        self._known = lru_cache(maxsize=1 << 16)(self._look_up)
        self._encoded_act = _Remembered(self._encode_act).__getitem__
        self._decoded_act = lru_cache(maxsize=_REMEMBERED_ACTS)(self._decode_known_act)
        self._positions = lru_cache(maxsize=4096)(self._find_positions)

        columns = {
            (domain, slot): self._learn_column(domain, slot, [row[slot] for row in tables[domain]])
            for domain in ROW_SLOTS
            for slot in SEARCH_SLOTS[domain]
        }
        others = {
            (domain, slot): [
                (self._vocabulary.find(slot, text) or [self._vocabulary.add(slot, text)])[0] for text in texts
            ]
            for (domain, slot), texts in _OTHER_OPTIONS.items()
        }
        for domain, slots in ROW_SLOTS.items():
            for slot in slots:
                if (domain, slot) not in columns:
                    columns[domain, slot] = self._learn_column(
                        domain, slot, [row[slot] for row in tables[domain]]
                    )

        leave, arrive = np.array(columns["train", "leave"]), np.array(columns["train", "arrive"])
        columns["train", "arrive"] = np.where(arrive < leave, arrive + MINUTES_PER_DAY, arrive).tolist()
        self._end_of_night = min(int(leave.min()) - MINUTES, _LATEST_NIGHT_ARRIVAL)
        self.cells = {
            domain: np.array([columns[domain, slot] for slot in slots], np.int32).T
            for domain, slots in ROW_SLOTS.items()
        }

        places = [name for domain in VENUES for name in columns[domain, "name"]]
        options = {
            pair: columns.get(pair, []) + others.get(pair, []) for pair in codes.BELIEF_CONSTRAINTS
        } | {
            ("hotel", "people"): _numbers(8),
            ("hotel", "stay"): _numbers(5),
            ("restaurant", "people"): _numbers(8),
            ("restaurant", "time"): _quarter_hours(11, 20),
            ("taxi", "arrive"): _quarter_hours(7, 23),
            ("taxi", "car"): self._learn_column("taxi", "car", [row["car"] for row in tables["taxi"]]),
            ("taxi", "depart"): places,
            ("taxi", "dest"): places,
            ("taxi", "leave"): _quarter_hours(6, 23),
            ("train", "arrive"): _quarter_hours(6, 23),
            ("train", "leave"): _quarter_hours(5, 22),
            ("train", "people"): _numbers(8),
        }
        self.options = {
            FIELD_OF[pair]: sorted(set(values) - {codes.UNKNOWN}) for pair, values in options.items()
        }

        self._columns = {pair: set(values) for pair, values in columns.items()}
        self._columns["booking", "name"] = (
            self._columns["hotel", "name"] | self._columns["restaurant", "name"]
        )
        self._venues = set(places)

    def _learn_column(self, domain: str, slot: str, texts: Sequence[str]) -> list[int]:
        values = {text: self._learn(domain, slot, text) for text in dict.fromkeys(texts)}
        return [values[text] for text in texts]

    def _learn(self, domain: str, slot: str, text: str) -> int:
        if text == UNKNOWN:
            return codes.UNKNOWN
        if is_time_slot(domain, slot):
            return MINUTES + (parse_time(text) or 0)
        return self._vocabulary.add(slot, text)

    def _words_like(self, domain: str, slot: str, text: str) -> list[int]:
        """What `text` may spell: a value of the slot's own column, else part of a name, else any table's."""
        column = self._columns.get((domain, slot))
        found = self._vocabulary.find(slot, text, column)
        if not found and slot in PLACE_SLOTS and domain != "train":
            # A taxi may go anywhere: "home" is not the guest house "home from home".
            found = self._vocabulary.find_name(text, column or self._venues, any_ending=domain != "taxi")
        return found or self._vocabulary.find(slot, text)

    def _look_up(self, domain: str, slot: str, text: str) -> int | None:
        if slot == "ref" and (reference := _booking_reference_value(text)):  # as nearly all are spelt
            return reference
        key = value_key(slot, text)
        # A database may have a venue that is called "the hotel".
        if (link := reference_value(domain, slot, text)) and not self._vocabulary.find(slot, text):
            return link
        if text.lower() in UNKNOWN_WORDS:
            return codes.UNKNOWN
        if text.lower() in NO_VALUE_WORDS or key in DONTCARE_KEYS:
            # A database's own value comes first: an entrance fee may well be "none".
            words = self._words_like(domain, slot, text)
            own = [word for word in words if value_key(slot, self._vocabulary.text(word)) == key]
            return own[0] if own else codes.DONTCARE if key in DONTCARE_KEYS else codes.NO_VALUE
        if is_time_slot(domain, slot):
            arrival = (domain, slot) == ("train", "arrive")
            time = without_bound(slot, text)
            minutes = parse_time(time, last_hour=47) if arrival else parse_time(time)
            if minutes is None:
                return None
            after_midnight = arrival and minutes < self._end_of_night
            return MINUTES + minutes + after_midnight * MINUTES_PER_DAY
        if slot in _NUMBER_SLOTS:
            return NUMBER + int(key) if _SMALL_NUMBER.fullmatch(key) else None
        if slot == "ref":
            return (
                codes.ROW_POSITION + int(key)
                if _ROW_POSITION.fullmatch(key)
                else _booking_reference_value(key.upper())
            )
        if (domain, slot) == ("taxi", "phone"):
            number = _TAXI_PHONE.fullmatch(key)
            return codes.TAXI_PHONE + int(number[1]) if number and int(number[1]) <= PAYLOAD else None
        words = self._words_like(domain, slot, text)
        return words[0] if len(words) == 1 else None

    def known_value(self, domain: str, slot: str, text: str) -> int | None:
        """The value that `text` spells, or None if it is none that the game knows."""
        return self._known(domain, slot, text)

    def check_value(self, domain: str, slot: str, text: str) -> None:
        """Raise `InputError` unless `text` can be wanted. A food or place that no row has can be."""
        value = self._known(domain, slot, text)
        if value in (codes.UNKNOWN, NUMBER) or (value or 0) & ~PAYLOAD == codes.LINK:
            raise InputError(f"{text!r} is not something that a user can want")
        if value is not None:
            return
        if is_time_slot(domain, slot):
            raise InputError(
                f"{text!r} is not a time such as 19:00 or 7pm; {slot} can only be {_TIME_MEANINGS[slot]}"
            )
        if slot in _NUMBER_SLOTS or slot == "day":
            raise InputError(f"{text!r} is not a {'day of the week' if slot == 'day' else 'whole number'}")
        if is_comparison(slot, text):
            raise InputError(f"{text!r} is a comparison or a negation; {slot} takes one exact value")
        if domain != "taxi" and (words := self._words_like(domain, slot, text)):
            raise InputError(f"{text!r} could be {' or '.join(map(self._vocabulary.text, words[:5]))}")

    def encode(self, domain: str, slot: str, text: str, strings: Strings) -> int:
        """As `known_value`, but any other string gets a number in `strings`."""
        value = self._known(domain, slot, text)
        if value is None:
            return STRING + strings.setdefault(value_key(slot, text), (len(strings), text))[0]
        return value

    def decode(self, value: int, strings: Strings) -> str:
        tag, payload = value & ~PAYLOAD, value & PAYLOAD
        match tag:
            case codes.WORD:
                return self._vocabulary.text(value)
            case codes.MINUTES if payload >= MINUTES_PER_DAY + max(self._end_of_night, 60):
                # On the clock this would read as the same day, so the hours count on, as in timetables.
                return "{}:{:02d}".format(*divmod(payload, 60))
            case codes.MINUTES:
                return format_time(payload)
            case codes.NUMBER:
                return str(payload)
            case codes.REFERENCE:
                return _booking_reference(payload)
            case codes.ROW_POSITION:
                return f"{payload:08d}"
            case codes.TAXI_PHONE:
                return f"{_TAXI_PHONE_PREFIX}{payload:08d}"
            case codes.LINK:
                return reference_text(value)
            case codes.STRING:
                return next(text for number, text in strings.values() if number == payload)
        return _PLAIN_VALUES[value]

    def _encode_act(self, act: Act) -> bytes:
        """A `codes.ACT` of rank 0."""
        domain, intent, slot, text = act
        if slot in YES_OR_NO_SLOTS and intent in ("inform", "recommend") and text.lower() == "none":
            text = "yes"  # the corpus's label for "it has parking"
        value = codes.NO_VALUE if intent == "request" or slot == "none" else self._known(domain, slot, text)
        names = ACT_DOMAINS.index(domain), INTENTS.index(intent), SLOTS.index(slot)
        return _ACT_BYTES.pack(*names, 0, _NOT_KNOWN if value is None else value)

    def encode_turns(
        self, turns: Sequence[Sequence[Act]], strings_of: Callable[[int], Strings]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Checked acts as rows of `codes.ACT`, and where each turn's rows start and the last ones end.

        A turn's rows are sorted by name, since only the order of a slot's values matters. `strings_of` gives
        the strings of a turn's dialog.
        """
        acts, lengths = list(chain.from_iterable(turns)), list(map(len, turns))
        rows = np.frombuffer(b"".join(map(self._encoded_act, acts)), codes.ACT)
        turn_of = np.arange(len(turns)).repeat(lengths)
        keys = turn_of * _NAME_ORDER.size + _NAME_ORDER[rows["domain"], rows["intent"], rows["slot"]]
        order = keys.argsort(kind="stable")
        rows, keys = rows[order], keys[order]
        rows["rank"] = np.minimum(np.arange(len(keys)) - keys.searchsorted(keys), MAX_RANKS)
        for place in (rows["value"] == _NOT_KNOWN).nonzero()[0].tolist():
            domain, _, slot, text = acts[order[place]]
            rows["value"][place] = self.encode(domain, slot, text, strings_of(int(turn_of[place])))
        return rows, np.array([0, *accumulate(lengths)], np.int64)

    def decode_acts(self, rows: np.ndarray, strings: Strings) -> list[Act]:
        return [self._decoded_act(row) or self._decode_act(row, strings) for row in rows.tolist()]

    def _decode_known_act(self, row: tuple[int, ...]) -> Act | None:
        return None if row[-1] & ~PAYLOAD == STRING else self._decode_act(row, {})

    def _decode_act(self, row: tuple[int, ...], strings: Strings) -> Act:
        domain, intent, slot, _, value = row
        text = "?" if intent == codes.REQUEST else self.decode(value, strings)
        return ACT_DOMAINS[domain], INTENTS[intent], SLOTS[slot], text

    def positions_with(self, domain: str, values: Mapping[str, str]) -> list[int]:
        """The rows that have exactly these values."""
        return list(self._positions(domain, *values.items()))

    def _find_positions(self, domain: str, *values: tuple[str, str]) -> list[int]:
        found = np.ones(len(self.cells[domain]), bool)
        for slot, text in values:
            found &= self.cells[domain][:, ROW_SLOTS[domain].index(slot)] == self._known(domain, slot, text)
        return found.nonzero()[0].tolist()
