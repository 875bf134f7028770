"""The many ways to write a value ("7pm", "city center", "two people"), reduced to one."""

import re
import unicodedata
from functools import lru_cache

import numpy as np

from multiwoz_env.errors import InputError

MAX_VALUE_LENGTH = 500
MINUTES_PER_DAY = 24 * 60

DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
UNKNOWN_WORDS = ("?", "unknown")
NO_VALUE_WORDS = ("", "none", "not mentioned")
DONTCARE_KEYS = ("dontcare", "donotcare", "doesntmatter", "doesntcare", "any")
NUMBER_WORDS = (
    *("zero", "one", "two", "three", "four", "five", "six"),
    *("seven", "eight", "nine", "ten", "eleven", "twelve"),
)

PLACE_SLOTS = ("depart", "dest", "name")
YES_OR_NO_SLOTS = ("internet", "parking")
_CODE_SLOTS = ("id", "phone", "post", "ref")  # whose digits may be grouped at will
_NOUN_SLOTS = (*PLACE_SLOTS, "department", "food", "type")

_NUMBERS = {word: str(number) for number, word in enumerate(NUMBER_WORDS)}
_YES_OR_NO = {"free": "yes", "true": "yes", "false": "no"}
_IN_NAMES = {"center": "centre", "saint": "st", "saints": "sts", "street": "st", "theater": "theatre"}
_SYNONYMS = {
    "area": {"center": "centre", "central": "centre", "downtown": "centre"}
    | {f"{area}ern": area for area in ("north", "south", "east", "west")},
    "day": {day[:length]: day for day in DAYS for length in (3, 4, 5)} | {f"{day}s": day for day in DAYS},
    "internet": _YES_OR_NO,
    "parking": _YES_OR_NO,
    "people": _NUMBERS,
    "price": {"moderately": "moderate", "mid": "moderate", "cheaply": "cheap", "inexpensive": "cheap"}
    | {"expensively": "expensive"},
    "stars": _NUMBERS,
    "stay": _NUMBERS,
    "type": {"mutliple": "multiple", "theater": "theatre", "theaters": "theatres"}
    | {"architectural": "architecture", "boating": "boat"},
} | dict.fromkeys(PLACE_SLOTS, _IN_NAMES)
_FILLER_WORDS = {
    slot: {"the", *words.split()}
    for slot, words in {
        "area": "area city in of part side town",
        "day": "on",
        "fee": "gbp pound pounds",
        "food": "cuisine food",
        "people": "adults for guests people person persons ticket tickets",
        "price": "price priced range",
        "stars": "star stars",
        "stay": "day days for night nights",
        "ticket": "gbp pound pounds",
        "time": "min mins minute minutes",
    }.items()
}
# `\w` leaves out combining marks, which are the vowels of many scripts.
_MARKS = "".join(mark for mark in map(chr, range(1 << 16)) if unicodedata.category(mark) in ("Mc", "Mn"))
WORD_PATTERN = rf"[^\W_]+(?:[{_MARKS}]+[^\W_]*)*"
_WORD = re.compile(rf"\d+\.\d+|{WORD_PATTERN}")
_B_AND_B = re.compile(r"\bb *(?:and|n) *b\b")
_BETWEEN_WORDS = re.compile(r"(?<!\d) | (?!\d)")
_PLURAL_ENDING = re.compile(r"(?:(?<=ch|sh|ss)es|(?<!s)s)$")
_VAGUE_WORDS = {"a", "an", "attraction", "type", "venue"}
_OPERATOR = re.compile(r"[<>≤≥≠¬]|^[!~-]|!=|\+$|\d-$")
_WORDED_OPERATOR = re.compile(
    r"^(not|non|except|anything but|at (least|most)|\w+ than|under|over|above|below|up to)\b"
    r"|\b(or|and) (more|less|fewer|above|below|up|higher|lower|better|later|earlier)$",
    re.IGNORECASE,
)
_TIME = re.compile(r"(?:(?:around|at) )?(\d{1,2})(?:(?: ?[:.h] ?)?(\d\d)(?::00)?)? ?(?:([ap])\.? ?m\.?)?")
# The words that say what a slot means anyway.
_BOUND_WORDS = {"leave": ("after",), "arrive": ("before", "by")}


def as_text(value: object) -> str:
    """A JSON scalar as the string that it stands for."""
    return _tidy(value if type(value) is str else _scalar_text(value))


def _scalar_text(value: object) -> str:
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if not isinstance(value, str | int | float):
        raise InputError(f"a value must be text or a number, not {type(value).__name__}")
    return str(value)


@lru_cache(maxsize=1 << 14)
def _tidy(text: str) -> str:
    if len(text) > MAX_VALUE_LENGTH:
        raise InputError(f"a value of {len(text)} characters is over the limit of {MAX_VALUE_LENGTH}")
    text = " ".join(unicodedata.normalize("NFC", text).split())
    # Control characters would act on the terminal that shows the value.
    return text if text.isprintable() else "".join(filter(str.isprintable, text))


def value_words(slot: str, text: str) -> list[str]:
    """The words of a value that carry its meaning, each in its usual spelling."""
    text = unicodedata.normalize("NFKC", text).casefold().replace("&", " and ")
    words = _WORD.findall(_B_AND_B.sub("bed and breakfast", text) if slot in PLACE_SLOTS else text)
    synonyms, filler = _SYNONYMS.get(slot, {}), _FILLER_WORDS.get(slot, ("the",))
    return [synonyms.get(word, word) for word in words if word not in filler] or words


def _joined(slot: str, words: list[str]) -> str:
    """Spaces do not count, except between numbers: "1-3" is not "13"."""
    words = [word.rstrip("0").rstrip(".") if "." in word else word for word in words]
    return "".join(words) if slot in _CODE_SLOTS else _BETWEEN_WORDS.sub("", " ".join(words))


def value_key(slot: str, text: str) -> str:
    """Equal for two spellings of one value."""
    return text if _OPERATOR.search(text) else _joined(slot, value_words(slot, text)) or text


def value_keys(slot: str, text: str) -> list[str]:
    """Ever looser keys: without case, in the usual spelling, and without plurals and possessives."""
    keys = [text.casefold(), value_key(slot, text)]
    if slot in _NOUN_SLOTS and not _OPERATOR.search(text):
        words = [_PLURAL_ENDING.sub("", re.sub("ies$", "y", word)) for word in value_words(slot, text)]
        keys.append(
            _joined(slot, [w for w in words if w and (slot != "type" or w not in _VAGUE_WORDS)]) or text
        )
    return keys


def is_comparison(slot: str, text: str) -> bool:
    """Whether `text` bounds or excludes a value, as "<4" and "not cheap" do. Names may hold such words."""
    return bool(_OPERATOR.search(text) or (slot not in PLACE_SLOTS and _WORDED_OPERATOR.search(text)))


def is_time_slot(domain: str, slot: str) -> bool:
    """A train's `time` is its duration; any other is a time of day."""
    return slot in ("arrive", "leave") or (slot == "time" and domain != "train")


def parse_time(text: str, last_hour: int = 29) -> int | None:
    """Minutes after midnight. None for no time, and for a bare hour that fits either half of the day."""
    text = text.lower()
    if named := {"noon": 12 * 60, "midday": 12 * 60, "midnight": MINUTES_PER_DAY}.get(text):
        return named
    match = _TIME.fullmatch(text)
    if not match:
        return None
    hour, minute, half = int(match[1]), int(match[2] or 0), match[3]
    if minute > 59 or hour > last_hour or (not half and not match[2] and hour < 12):
        return None
    if half and hour <= 12:
        hour = hour % 12 + (12 if half == "p" else 0)
    elif half == "a":
        return None
    return hour * 60 + minute


def without_bound(slot: str, text: str) -> str:
    """The time in "after 9:15" for `leave`, and in "by 9:15" for `arrive`. The opposite word stays."""
    word, _, time = text.partition(" ")
    return time if word.lower() in _BOUND_WORDS.get(slot, ()) else text


def format_time(minutes: int) -> str:
    """As MultiWOZ writes times: the hour after midnight is 24, and the one after it 01."""
    hour, minute = divmod(minutes, 60)
    return f"{hour - 24 if hour > 24 else hour:02d}:{minute:02d}"
