"""A text taken apart: its values, its sentences and clauses, and what the words around a value say of it."""

from bisect import bisect_right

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

    def words(self, table: str) -> list[Mention]:
        """The words of one of the tables of english.toml, each with its key as its kind."""
        return sorted(
            Mention(*match.span(), key, match[0])
            for key, pattern in words_for(table).items()
            for match in pattern.finditer(self.rest)
        )

    def nouns(self) -> list[Mention]:
        """The words for domains. "Hotel" is one, and a type as well."""
        hotels = [one._replace(kind="hotel") for one in self.mentions if one[2:4] == ("type", "hotel")]
        return sorted(self.words("domains") + hotels)

    def is_negated(self, mention: Mention) -> bool:
        """A name is seldom what a "not" in its clause is about, as in "there is no fee at Kettle's Yard"."""
        of = "_name" if mention.kind in ("name", "id") else ""
        return says(f"negates{of}", self.before(mention)) or says(f"denies{of}", self.after(mention))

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
        ends = {slot: match.end() for slot in ("leave", "arrive") for match in grammar(slot).finditer(before)}
        if says("deadline", before) and not says("leave", self.before(clock)):
            return "arrive"
        return max(ends, key=ends.__getitem__, default=None)
