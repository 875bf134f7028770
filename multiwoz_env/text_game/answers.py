"""What the simulated user catches whatever the wording: the answer to its question, and a refusal.

Without this, a system that is right but speaks unlike the NLU's training data would be scored as wrong.
"""

import re
from collections.abc import Sequence

from multiwoz_env.database import UNKNOWN, Tables
from multiwoz_env.encoding.codec import Codec
from multiwoz_env.ontology import ROW_SLOTS, Act
from multiwoz_env.spelling import value_words

_LONGEST_VALUE = 14
_REFUSALS = ("nooffer", "nobook")
_CANNOT = r"(can|could|did|was|were|am|'m) ?(n't|'t|not)( able to)?|unable to"
_NO_BOOKING = re.compile(
    r"\b(booking|reservation|table|room)s?\b.{0,60}"
    r"(unsuccessful|failed|refused|declined|unavailable|(not|n't) (possible|available|successful|go through))"
    rf"|fully booked|\bno (availability|tables?|rooms?)\b"
    rf"|({_CANNOT}) (book|reserve|(make|complete) \w+ (book|res))"
)
_NO_OFFER = re.compile(
    rf"({_CANNOT}) (find|locate)|\bno(thing|ne)? (\w+ ){{0,6}}(match|result|found|fit|meet)"
    r"|\bthere( is| are|'s)( no|n't any)\b|\b(do not|don't) (have|see) any"
)
_LACK = re.compile(r"\b(no|any) (\w+ )?(parking|wi-?fi|internet|fee|charge|phone|need|info|problem)")
_THE_HOTEL = re.compile(r"\b(the|this|that|your) hotel\b(?! type)")
_REGRET = re.compile(
    r"n't|\b(no(t|ne|thing|pe)?\b|un(able|avail|fort|succ)|sorry|apolog|afraid|sadly|cannot|fail|refus|declin"
    r"|full|booked up|zero)"
)
_NEGATIVE = re.compile(r"\b(no|not|without|lacks|unavailable)\b|n't")
_NOT_KNOWN = re.compile(
    r"unknown|unavailable|(not|n't) (know|list|avail|have|provid|spec)|\bno (info|\w+ \w+ listed)"
)
_AMENITIES = ("internet", "parking")
_AFFIRMS = re.compile(
    r"\b(yes|has|have|with|free|offer|includ|provid|avail"
    r"|there (is|are)|there's|it does|they do|you (can|get))"
)
_HEDGES = re.compile(r"(not|n't) (know|sure|certain)|unknown|no info|\b(check|whether|if|maybe|perhaps)\b")
_SLOT_WORDS = {
    "fee": re.compile("fee|admission|entrance|price|cost"),
    "phone": re.compile("phone|number"),
    "internet": re.compile("wi-?fi|internet"),
    "parking": re.compile("parking"),
}
_CLAUSE_END = re.compile(r"[,;]|\b(?:but|though|although)\b|\band (?=no|it|is|has|there|does)")


def _states_amenity(text: str) -> bool:
    """Merely naming the wifi, as in "let me check the wifi", answers nothing."""
    return bool(_AFFIRMS.search(text) or _NEGATIVE.search(text)) and not _HEDGES.search(text)


class Answers:
    def __init__(self, tables: Tables, codec: Codec) -> None:
        self._tables, self._codec = tables, codec
        self._columns: dict[tuple[str, str], dict[str, str]] = {}

    def caught(self, sentence: str, heard: list[Act], domain: str, asked: Sequence[str]) -> list[Act]:
        """`heard` is the NLU's reading of a sentence about `domain`; `asked` are the user's questions."""
        text = sentence.lower().replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
        if not _REGRET.search(text):  # then it is no refusal, whatever the NLU says
            heard = [
                (act[0], "inform", *act[2:]) if act[1] == "nooffer" else act
                for act in heard
                if act[1] not in _REFUSALS or (act[1] == "nooffer" and act[2] != "none")
            ]
        if not _states_amenity(text):
            heard = [act for act in heard if act[1] == "request" or act[2] not in _AMENITIES]
        if text.endswith("?") or any(intent in _REFUSALS for _, intent, _, _ in heard):
            return heard
        refused = _NO_BOOKING.search(text) or _NO_OFFER.search(text)
        answered = False
        for slot in [slot for slot in ROW_SLOTS.get(domain, ()) if slot in asked]:
            # An NLU often gives only a part of a long address, and that part may be another row's.
            if slot != "addr" and any(act[2] == slot and self._is_known(act) for act in heard):
                answered = True
            elif answer := self._worded(text, slot) or (
                not refused and self._quoted(text, heard, domain, slot)
            ):
                kept = [act for act in heard if act[2] != slot and act[3].lower() not in answer.lower()]
                heard, answered = [*kept, (domain, "inform", slot, answer)], True
        if answered or not refused:
            return heard
        if _NO_BOOKING.search(text):
            return [("booking", "nobook", "none", "none")]
        # "There is no parking" and "there is no fee" describe a place.
        return heard if _LACK.search(text) else [(domain, "nooffer", "none", "none")]

    def _is_known(self, act: Act) -> bool:
        return act[2] == "ref" or self._codec.known_value(act[0], act[2], act[3]) is not None

    @staticmethod
    def _worded(text: str, slot: str) -> str | None:
        """Yes, no or unknown."""
        if slot not in _SLOT_WORDS:
            return None
        clause = next((part for part in _CLAUSE_END.split(text) if _SLOT_WORDS[slot].search(part)), None)
        if clause is None:
            return None
        if slot in _AMENITIES:
            return ("no" if _NEGATIVE.search(clause) else "yes") if _states_amenity(text) else None
        return UNKNOWN if _NOT_KNOWN.search(clause) else None

    def _quoted(self, text: str, heard: list[Act], domain: str, slot: str) -> str | None:
        """The longest of the slot's values in the database that the text has, outside other slots' values."""
        if slot in _AMENITIES:
            return None
        if (domain, slot) not in self._columns:
            values = {row[slot] for row in self._tables[domain]} - {UNKNOWN}
            self._columns[domain, slot] = {" ".join(value_words(slot, one)): one for one in sorted(values)}
        for act in heard:
            if slot != "addr" and act[2] not in (slot, "none") and self._is_known(act):
                text = text.replace(act[3].lower(), " ")
        words = value_words(slot, _THE_HOTEL.sub(" ", text) if slot == "type" else text)
        phrases = (
            " ".join(words[start : start + length])
            for length in range(min(_LONGEST_VALUE, len(words)), 0, -1)
            for start in range(len(words) - length + 1)
        )
        return next(filter(None, map(self._columns[domain, slot].get, phrases)), None)
