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

_NUMBER_WORDS = "zero one two three four five six seven eight nine ten eleven twelve"
_NUMBERS = {word: str(number) for number, word in enumerate(_NUMBER_WORDS.split())}
_YES_OR_NO = {"free": "yes", "true": "yes", "false": "no"}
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
    "type": {"mutliple": "multiple", "theater": "theatre"},
}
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
_WORD = re.compile(r"\d+\.\d+|[^\W_]+")
_TIME = re.compile(
    r"(?:(?:after|around|at|before|by) )?(\d{1,2})(?:(?: ?[:.h] ?)?(\d\d)(?::00)?)? ?(?:([ap])\.? ?m\.?)?"
)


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
    words = _WORD.findall(unicodedata.normalize("NFKC", text).casefold().replace("&", " and "))
    synonyms, filler = _SYNONYMS.get(slot, {}), _FILLER_WORDS.get(slot, ("the",))
    return [synonyms.get(word, word) for word in words if word not in filler] or words


def value_key(slot: str, text: str) -> str:
    """Equal for two spellings of one value."""
    words = value_words(slot, text)
    return "".join(word.rstrip("0").rstrip(".") if "." in word else word for word in words) or text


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


def format_time(minutes: int) -> str:
    """As MultiWOZ writes times: the hour after midnight is 24, and the one after it 01."""
    hour, minute = divmod(minutes, 60)
    return f"{hour - 24 if hour > 24 else hour:02d}:{minute:02d}"
