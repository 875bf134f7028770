"""A text taken apart: its values, its sentences and clauses, and what the words around a value say of it."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Mapping

from multiwoz_env.text.english import grammar, says, words_for
from multiwoz_env.text.lexicon import Lexicon
from multiwoz_env.text.quantities import Mention

Span = tuple[int, int]

_REACH = 90  # characters within which a word can bear on a value


class Passage:
    """`rest` is the text with its values blanked out by underscores, and its idioms by tildes."""

    def __init__(self, text: str, lexicon: Lexicon) -> None:
        self.text = text = grammar("car_park").sub("parking", text)  # which is no park
        self.mentions = lexicon.mentions(text)
        letters = list(text)
        for start, end, kind, *_ in self.mentions:
            letters[start:end] = letters[start:end] if kind == "number" else "_" * (end - start)
        self.rest = grammar("idiom").sub(lambda match: "~" * len(match[0]), "".join(letters))
        self._starts, starts = {}, {0, len(text) + 1}
        for unit in ("sentence", "statement", "clause"):  # each ends where the larger one does
            starts |= {match.end() for match in grammar(f"{unit}_end").finditer(self.rest)}
            self._starts[unit] = sorted(starts)

    def spans(self, unit: str) -> list[Span]:
        """`unit` is "sentence", "statement" (up to a "but" or a semicolon) or "clause"."""
        return list(zip(self._starts[unit], self._starts[unit][1:], strict=False))

    def span(self, unit: str, position: int) -> Span:
        place = bisect_right(self._starts[unit], position)
        return self._starts[unit][place - 1], self._starts[unit][place]

    def around(self, position: int, unit: str = "clause") -> str:
        start, end = self.span(unit, position)
        return self.rest[max(start, position - 2 * _REACH) : min(end, position + 2 * _REACH)]

    def before(self, mention: Mention, unit: str = "clause") -> str:
        return self.rest[max(self.span(unit, mention.start)[0], mention.start - _REACH) : mention.start]

    def after(self, mention: Mention, unit: str = "clause") -> str:
        return self.rest[mention.end : min(self.span(unit, mention.start)[1], mention.end + _REACH)]

    def words(self, patterns: Mapping[str, re.Pattern[str]]) -> list[Mention]:
        """Each match, with its pattern's key as its kind."""
        return sorted(
            Mention(*match.span(), key, match[0])
            for key, pattern in patterns.items()
            for match in pattern.finditer(self.rest)
        )

    def nouns(self, others: Mapping[str, re.Pattern[str]] | None = None) -> list[Mention]:
        """The words for domains, and any `others`. "Hotel" is one, and a type as well."""
        hotels = [one._replace(kind="hotel") for one in self.mentions if one[2:4] == ("type", "hotel")]
        return sorted(self.words(words_for("domains")) + self.words(others or {}) + hotels)

    def by_nearness(self, words: Iterable[Mention], position: int) -> list[Mention]:
        """Those in the clause at `position` first, and those before it before those after."""
        start, end = self.span("clause", position)
        return sorted(
            words,
            key=lambda one: (not start <= one.start < end, one.start > position, abs(one.start - position)),
        )

    def is_negated(self, mention: Mention) -> bool:
        """A name is seldom what a "not" in its clause is about, as in "there is no fee at Kettle's Yard"."""
        of = "_name" if mention.kind in ("name", "id") else ""
        before = self.before(mention)
        negated = says(f"negates{of}", before) and not says("opens_a_condition", before)
        return negated or says(f"denies{of}", self.after(mention))

    def is_remark(self, position: int) -> bool:
        """Whether the sentence has turned to a tip or a supposition by the end of this clause."""
        start, end = self.span("sentence", position)[0], self.span("clause", position)[1]
        return says("remark", self.rest[max(start, position - _REACH) : min(end, position + _REACH)])

    def end_of_journey(self, place: Mention) -> str | None:
        """Whether a journey starts or ends at this place, if the words around it say."""
        before = self.before(place, "sentence")
        if says("destination", before):
            return "dest"
        return "depart" if says("origin", before) or says("onwards", self.after(place)) else None

    def end_in_time(self, clock: Mention) -> str | None:
        """Whether a journey starts or ends at this time: the nearest word that says so decides."""
        before, after = self.before(clock, "sentence"), self.after(clock, "sentence")
        for slot in ("leave", "arrive"):
            if says(f"{slot}_label", after):
                return slot
        # In "to arrive in time, take TR1234 at 9:00", the verb is not about that time.
        trains = [
            clock.start - one.end for one in self.mentions if one.kind == "id" and one.end <= clock.start
        ]
        before = before[max(0, len(before) - min(trains, default=len(before))) :]
        ends = {slot: match.end() for slot in ("leave", "arrive") for match in grammar(slot).finditer(before)}
        if says("deadline", before) and not says("leave", self.before(clock)):
            return "arrive"
        return max(ends, key=ends.__getitem__, default=None)
