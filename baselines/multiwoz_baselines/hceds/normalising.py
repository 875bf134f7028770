"""Typed text as the corpus would spell it: "Tmrw at 7pm, 2 ppl" becomes "friday at 19:00, 2 people"."""

import datetime
import difflib
import re
import unicodedata
from collections.abc import Collection

from multiwoz_env.spelling import DAYS, NUMBER_WORDS, format_time, parse_time

_CONTRACTIONS = "can't doesn't don't i'm isn't let's that's there's what's where's won't"
_SPELLINGS = (
    {word: str(number) for number, word in enumerate(NUMBER_WORDS) if word != "one"}
    | {word.replace("'", ""): word for word in _CONTRACTIONS.split()}
    | {day[:length]: day for day in DAYS for length in (3, 4, 5)}
    | {"weds": "wednesday", "tmrw": "tomorrow", "tmr": "tomorrow", "tonite": "tonight"}
    | {"u": "you", "r": "are", "pls": "please", "plz": "please", "ppl": "people", "pax": "people"}
    | {"thx": "thanks", "thanx": "thanks", "ty": "thanks", "wanna": "want to", "gimme": "give me"}
    | {"center": "centre", "theater": "theatre", "st": "saint", "addr": "address", "tel": "phone"}
)
_UNITS = r"(?:people|person|adult|child|guest|ticket|seat|night|day|star|week|more night)"
_REWRITES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in {
        r"\bwi[- ]fi\b": "wifi",
        r"\b([ap])\.m\b\.?": r"\1m",
        r"(\d)\s?\*": r"\1 star",
        r"(?<=[a-z\d])[-/](?=[a-z])": " ",
        rf"(\d)(?={_UNITS}|ppl)": r"\1 ",
        rf"\bone\b(?= ({_UNITS}|[ap]m\b|o'?clock|thirty))": "1",
        r"\b(past|quarter to|at|by|after) one\b": r"\1 1",
        r"\b(for|just|only)(?:(?<=just) the)? one\b(?! (in|with|that|near)\b)": r"\1 1",
        r"^one( please)?\W*$": "1",
        r"\b(a|1) week\b": "7 nights",
        r"\b(for|book|buy|get me) a (?:single )?(night|ticket|seat)\b(?! (club|out))": r"\1 1 \2",
        r"\bhow (expensive|pricey|cheap)\b": "how much",
        r"\bafter lunch\b": "afternoon",
        r"\blunch ?time\b": "noon",
        r"\b(train|railway) station\b": "station",
        r"\b((?:all|everything|else|help|are you|that's it)(?: \w+){0,3}) today\b": r"\1",
        r"\ba couple( of)?\b(?= (nights|days|tickets))": "2",
        r"\b((just|only|for) (for )?(me|myself)|by myself|on my own|alone)\b(?! and)": r"\1 1 person",
        r"\b((me|myself) and (my|a) \w+|my \w+ and (i|me))\b": "2 people",
        r"\b(find|book|get|choose|pick|check)(.{0,30}) for me 1 person": r"\1\2",
    }.items()
]
_CLOCK_WORDS = [
    (re.compile(pattern), replacement)
    for pattern, replacement in {
        r"\bhalf (?:past )?(\d{1,2})\b": r"\1:30",
        r"\b(?:a )?quarter past (\d{1,2})\b": r"\1:15",
        r"\b5 past (\d{1,2})\b": r"\1:05",
        r"\b(10|20|25) past (\d{1,2})\b": r"\2:\1",
        r"\b(\d{1,2}) thirty\b": r"\1:30",
        r"\b(\d{1,2}) fifteen\b": r"\1:15",
        r"\b(\d{1,2}) forty 5\b": r"\1:45",
        r"\b(\d{1,2}) ?(?:o'? ?clock|ish)\b": r"\1:00",
        r"\b(\d{1,2})[.h](\d\d)(?!\d)": r"\1:\2",
        r"\b(\d{1,2}) (15|30|45) ?(?=[ap]m\b)": r"\1:\2",
        r"\b([012]?\d)([0-5]\d) ?(?=[ap]m\b)": r"\1:\2",
        r"\b(at|by|after|before|around) ([012]?\d)([0-5]\d)\b": r"\1 \2:\3",
        r"^([012]\d)([0-5]\d)$": r"\1:\2",
        rf"\b(at|by|after|before|around|about|until) (\d{{1,2}})\b(?!:| (of us|{_UNITS}))": r"\1 \2:00",
        r"\b(12(:00)? )?(noon|midday)\b": "12:00 pm",
        r"\bmidnight\b": "24:00",
    }.items()
]
_QUARTER_TO = re.compile(r"\b(?:a )?quarter to ([1-9]|1[0-2])\b")
_TWELVE_HOURS = re.compile(
    r"\b(\d{1,2}(?::\d\d)?) ?(am\b|pm\b|in the morning|in the afternoon|in the evening|at night)"
)
_AT_ONCE = re.compile(
    r"\b(asap|as soon as possible|right away|immediately)\b|(^|(?<!not) right |(?<=leave )|(?<=taxi ))now\W*$"
)
_DAYS_AHEAD = {"the day after tomorrow": 2, "tomorrow": 1, "today": 0}
_WORD = re.compile(r"[a-z]+(?:'[a-z]+)?")
_SHORTEST_TYPO, _TYPO_LIKENESS = 5, 0.84


def respelled(text: str) -> str:
    """Lower case without accents, with usual spellings and numbers in digits."""
    letters = unicodedata.normalize("NFKD", text.casefold().replace("\N{RIGHT SINGLE QUOTATION MARK}", "'"))
    text = " ".join(letters.encode("ascii", "ignore").decode().replace("&", " and ").split())
    text = _WORD.sub(lambda word: _SPELLINGS.get(word[0], word[0]), text)
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    return text


def without_typos(text: str, vocabulary: Collection[str]) -> str:
    """A word one slip away from one in `vocabulary` becomes that word."""

    def mended(match: re.Match[str]) -> str:
        word = match[0]
        if len(word) < _SHORTEST_TYPO or word in vocabulary or "'" in word:
            return word
        alike = [one for one in vocabulary if one[0] == word[0] and len(one) >= _SHORTEST_TYPO]
        if word.removesuffix("s") in alike or word.removesuffix("d") in alike:
            return word
        swapped = sorted(one for one in alike if sorted(one) == sorted(word))
        return (swapped or difflib.get_close_matches(word, alike, 1, _TYPO_LIKENESS) or [word])[0]

    return _WORD.sub(mended, text)


def with_days_and_times(text: str, now: datetime.datetime) -> str:
    """Weekdays for "tomorrow", and the 24-hour clock. A time without am or pm stays "7:30"."""
    text = _AT_ONCE.sub(f"at {now:%H:%M}", text)
    text = re.sub(r"\btonight\b", "today evening", text)
    text = re.sub(r"\bthis (morning|afternoon|evening)\b", r"today \1", text)
    for words, ahead in _DAYS_AHEAD.items():
        text = re.sub(rf"\b{words}\b", DAYS[(now.weekday() + ahead) % len(DAYS)], text)
    text = _QUARTER_TO.sub(lambda match: f"{int(match[1]) - 1 or 12}:45", text)
    for pattern, replacement in _CLOCK_WORDS:
        text = pattern.sub(replacement, text)
    return _TWELVE_HOURS.sub(_on_the_24_hour_clock, text)


def _on_the_24_hour_clock(match: re.Match[str]) -> str:
    minutes = parse_time(match[1] + ("am" if match[2] in ("am", "in the morning") else "pm"))
    return match[0] if minutes is None else format_time(minutes)
