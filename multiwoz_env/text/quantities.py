"""Values that are known by their form: times, sums of money, durations, counts, phone numbers and codes."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from multiwoz_env.spelling import MINUTES_PER_DAY, NUMBER_WORDS, parse_time


class Mention(NamedTuple):
    """`kind` is a slot, or else "station", "clock", "money", "duration" or "number".

    It is `loose` if its words may mean something else, or, of a clock time, either half of the day.
    """

    start: int
    end: int
    kind: str
    value: str
    domains: tuple[str, ...] = ()  # of a database's value: the tables that have it
    loose: bool = False


_TEENS = ("thirteen", "fourteen", "fifteen", "sixteen", "seventeen", "eighteen", "nineteen")
_TENS = ("twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety")
_NUMBERS = {word: number for number, word in enumerate(NUMBER_WORDS + _TEENS)} | {
    word: 10 * place for place, word in enumerate(_TENS, 2)
}
_IN_WORDS = rf"(?:{'|'.join(_TENS)})(?:[- ](?:{'|'.join(NUMBER_WORDS[1:10])}))?|{'|'.join(_NUMBERS)}"
_PARTS = {
    "N": rf"(?:\d{{1,3}}(?!\d)|(?:{_IN_WORDS})\b)",
    "HOUR": rf"(?:[012]?\d|(?:{'|'.join(NUMBER_WORDS[1:])})\b)",
    "HALF": r" ?[ap](?:\.m\b\.?(?! (?-i:[A-Z]))|\.? ?m\b)| in the (?:morning|afternoon|evening)| at night",
    "SUM": r"\d{1,6}(?:[.,]\d{1,3}){0,2}",
    "UNIT": r"pounds?|gbp|quid|euros?|eur|dollars?|usd|yen|rupees?|francs?|kr",
    "PEOPLE": "people|persons?|adults?|guests?|passengers?|travell?ers?|diners?|tickets?|seats?|ppl|pax|"
    "of (?:us|you)|child(?:ren)?|kids?|friends?",
    "IS": r"(?: (?:is|of|would be|will be))?(?::| -)? ",
}
_NUMBER = re.compile(rf"{_PARTS['N']}|\ban?\b", re.IGNORECASE)
_DATE = re.compile(r"\d{4}[-/]\d\d[-/]\d\d|\d\d?[-/.]\d\d?[-/.]\d{4}")
_PAST = {"half": 30, "quarter": 15}


def _number(text: str | None) -> int:
    words = re.split("[- ]", (text or "0").lower())
    return sum(int(word) if word.isdecimal() else _NUMBERS.get(word, 1) for word in words)


def _minutes(hour: str, minute: int, half: str | None) -> int | None:
    afternoon = half and not re.match(r" ?a\.? ?m| in the m", half.lower())
    minutes = parse_time(f"{_number(hour)}:{max(minute, 0):02d}{'pm' if afternoon else 'am' if half else ''}")
    return None if minutes is None else minutes + min(minute, 0)


def _clock(match: re.Match[str]) -> tuple[str, bool] | None:
    found = match.groupdict()
    hour, half, minute = found["hour"], found.get("half"), found.get("minute") or "0"
    sign = -1 if (found.get("way") or "").lower() == "to" else 1
    minutes = _minutes(hour, sign * (_PAST.get(minute.lower()) or _number(minute)), half)
    if minutes is None:
        return None
    either_half = not half and not hour.startswith("0") and _number(hour) < 12
    return "{:02d}:{:02d}".format(
        *divmod(minutes % MINUTES_PER_DAY if sign < 0 else minutes, 60)
    ), either_half


def amount(text: str) -> str | None:
    """The sum in a text such as "£2.50" or "2,5 €", in one spelling."""
    if not (match := re.search(_PARTS["SUM"], text)):
        return None
    whole, *cents = re.split(r"[.,](?=\d\d?$)", match[0])
    return f"{int(re.sub('[.,]', '', whole))}.{''.join(cents):0<2}"


def _money(match: re.Match[str]) -> str | None:
    found = match.groupdict()
    return f"{_number(found['whole'])}.{_number(found['cents']):02d}" if found else amount(match[0])


def _duration(match: re.Match[str]) -> str:
    found = match.groupdict()
    hours = 60 * _number(found.get("hours")) + 30 * ("half" in match[0].lower())
    return str(hours + _number(found.get("minutes")))


def _count(match: re.Match[str]) -> str:
    return str(sum(map(_number, _NUMBER.findall(match["n"]))))


def _phone(match: re.Match[str]) -> str | None:
    digits = re.sub(r"\(0\)|[^\d+]", "", match[0])
    return digits if 7 <= len(digits) <= 16 and not _DATE.fullmatch(match[0]) else None


def _code(match: re.Match[str]) -> str:
    return re.sub("[- ]", "", match.groupdict().get("n") or match[0]).upper()


_Reader = Callable[[re.Match[str]], str | tuple[str, bool] | None]
# Where two find the same words, the earlier wins.
_FORMS: list[tuple[str, str, _Reader]] = [
    ("money", r"(?:[£€$¥₹]|gbp|eur|usd) ?{SUM}(?: (?:{UNIT}))?|{SUM} ?(?:[£€$]|{UNIT})", _money),
    ("money", r"(?P<whole>{N}) (?:{UNIT})(?: (?:and )?(?P<cents>{N})(?: ?p| pence| cents)?(?! \w))?", _money),
    ("clock", r"(?P<hour>{HOUR})(?::|h)(?P<minute>\d\d)(?::00)?(?P<half>{HALF})?", _clock),
    ("clock", r"(?P<hour>{HOUR})(?:[-. ]?(?P<minute>\d\d|{N}))??(?: o'? ?clock)?(?P<half>{HALF})", _clock),
    ("clock", r"(?P<hour>{HOUR})(?: ?o'? ?clock|ish| (?P<minute>fifteen|thirty|forty[- ]five))", _clock),
    (
        "clock",
        r"(?P<minute>half|quarter|{N}(?= (minutes )?past))(?: minutes)? "
        r"(?P<way>past |to(?<=quarter to)|(?<=half ))"
        r" ?(?P<hour>{HOUR})(?P<half>{HALF})?",
        _clock,
    ),
    (
        "clock",
        r"(?:(?<=\bat )|(?<=\bby )|(?<=after )|(?<=before )|(?<=around ))"
        r"(?P<hour>{HOUR})(?:\.?(?P<minute>\d\d))?"
        r"(?![-:.]?\d| (?:of|or|more|\d|(?:\w+ ){{1,2}}(?:st|r(oa)?d|ave)))",
        _clock,
    ),
    ("money", r"\d{{1,3}}\.\d\d", _money),
    ("clock", r"(?:12(?::00)? )?(?:noon|midday)", lambda _: "12:00"),
    ("clock", r"(?<!after )(?<!past )midnight", lambda _: "24:00"),
    (
        "duration",
        r"(?P<hours>{N}|an)(?: and a half)?[- ]?(?:hours?|hrs?|h)(?: and a half|,?(?: and)?[- ]?"
        r"(?P<minutes>{N})[- ]?(?:minutes?|mins?|m)?)?",
        _duration,
    ),
    ("duration", r"(?P<minutes>{N})[- ]?(?:minutes?|mins?)|half an hour", _duration),
    ("stars", r"(?P<n>{N})(?:(?: out of |/)(?:5|five))?[- ]?(?:stars?|★)", _count),
    (
        "stars",
        r"(?:stars|(?:star )?rating|rated){IS}(?P<n>{N})(?:(?: out of |/)(?:5|five))?(?: stars?)?",
        _count,
    ),
    ("stars", r"★+", lambda match: str(len(match[0]))),
    ("stars", r"unrated|no stars?(?: rating)?(?! (?:rating )?(?:listed|info|on file))", lambda _: "0"),
    ("stay", r"(?P<n>{N})[- ]?(?:nights?|days?)(?! club)", _count),
    ("stay", r"(?:nights|stay):? (?P<n>{N})", _count),
    ("stay", r"(?:a|one|1) week", lambda _: "7"),
    (
        "people",
        r"(?P<n>{N} ?(?:train |adult )?(?:{PEOPLE})(?:,? (?:and|with|plus|\+) (?:{N}|an?) (?:{PEOPLE}))*)",
        _count,
    ),
    (
        "people",
        r"(?:(?:(?:party|group|family) of|(?:{PEOPLE}|party size):) |(?<=table for )|(?<=room for ))"
        r"(?P<n>{N})",
        _count,
    ),
    ("post", r"[a-z]{{1,2}}\d[a-z\d]? ?\d[a-z]{{2}}", _code),
    (
        "ref",
        r"(?:ref(?:erence)?|confirmation|booking (?:id|code|number))\b\.?(?: (?:number|code|no\.?|id))?"
        r"{IS}(?:# ?)?(?P<n>(?=[a-z-]*\d)[a-z\d][a-z\d-]{{3,19}}|(?-i:[A-Z]{{6,12}}))",
        _code,
    ),
    ("ref", r"(?=[a-z]+\d|\d+[a-z]+\d)(?:[a-z\d]{{7,12}}|[a-z\d]{{4}}-[a-z\d]{{4}})", _code),
    ("phone", r"(?:\+ ?)?(?:\(\d{{1,5}}\)|\d)(?:[-./ ]?(?:\(\d{{1,5}}\)|\d)){{3,15}}", _phone),
    ("number", r"(?P<n>{N})", _count),
]
_COMPILED = [
    (kind, re.compile(rf"(?<![^\W_])(?<!\d[:.])(?:{form.format(**_PARTS)})(?![^\W_]|[:.]\d)", re.I), read)
    for kind, form, read in _FORMS
]
# Every form has one of these, and most sentences have none.
_ANY_QUANTITY = re.compile(rf"\d|★|\b(?:{_IN_WORDS}|noon|mid(day|night)|hour|week|stars?|unrated)\b", re.I)


def quantities(text: str) -> Iterator[Mention]:
    """They may overlap."""
    for kind, form, read in _COMPILED if _ANY_QUANTITY.search(text) else ():
        for match in form.finditer(text):
            if found := read(match):
                value, loose = found if isinstance(found, tuple) else (found, False)
                yield Mention(*match.span(), kind, value, loose=loose)
