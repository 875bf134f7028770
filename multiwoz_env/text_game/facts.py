"""The values that a reply states, each with its domain and slot."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from multiwoz_env.database import UNKNOWN, Row
from multiwoz_env.ontology import ACT_SLOTS, DOMAINS, ROW_SLOTS
from multiwoz_env.spelling import YES_OR_NO_SLOTS
from multiwoz_env.text.english import says, words_for
from multiwoz_env.text.lexicon import Lexicon
from multiwoz_env.text.passage import Passage
from multiwoz_env.text.quantities import Mention, amount
from multiwoz_env.text_game.topics import NAME_KINDS, Context, Topics

_SLOT_OF_KIND = {
    "money": {"attraction": "fee", "train": "ticket"},
    "duration": {"train": "time"},
    "clock": {"restaurant": "time", "taxi": "leave", "train": "leave"},
    "station": {"train": "depart"},
    "price": {"hotel": "price", "restaurant": "price"},
    "ref": {"hotel": "ref", "restaurant": "ref", "train": "ref"},
}
_UNITS = {"money": "pounds", "duration": "minutes"}
# Everyday words, which count only where they are stated outright. A phone number is one wherever it stands.
_WORDED_KINDS = ("area", "price", "food", "type", "day", "stars", "stay", "people", "department")
# These cannot be a guess at what the user wants, so they count in a question or a remark too.
TOLD_ANYWHERE = (*NAME_KINDS, "addr", "phone", "post", "ref", "car")
_ENDS = ("leave", "arrive")
_BRITAIN = "+44"


class Fact(NamedTuple):
    position: int
    domain: str
    slot: str
    value: str
    loose: bool = False  # it gives way to another value for the slot


class Facts:
    def __init__(self, passage: Passage, topics: Topics, context: Context, lexicon: Lexicon) -> None:
        self._passage, self._topics, self._context, self._lexicon = passage, topics, context, lexicon
        self._clocks = [one for one in passage.mentions if one.kind == "clock"]

    def stated(self) -> list[Fact]:
        facts = [Fact(one.start, one.domains[0], one.kind, one.value) for one in self._topics.names]
        facts += [
            Fact(stop.start, "taxi", slot, stop.value)
            for stop in self._topics.stops
            if (slot := self._passage.end_of_journey(stop)) and not self._passage.is_negated(stop)
        ]
        values = (one for one in self._passage.mentions if not self._passage.is_negated(one))
        for fact in (*filter(None, map(self.of, values)), *self._amenities(), *self._free_entry()):
            if any(start <= fact.position < end for start, end in self._topics.elsewhere):
                continue
            if not self._passage.is_remark(fact.position):
                facts.append(fact)
            elif fact.slot in (*TOLD_ANYWHERE, *self._context.asked(fact.domain)):
                facts.append(fact._replace(loose=True))
        return sorted([*facts, *self._unknowns()])

    def of(self, mention: Mention) -> Fact | None:
        kind, value, passage = mention.kind, mention.value, self._passage
        slots = _SLOT_OF_KIND.get(kind) or {domain: kind for domain in DOMAINS if kind in ACT_SLOTS[domain]}
        fitting = [domain for domain in slots if kind != "type" or domain in mention.domains]
        if kind in NAME_KINDS or not (domain := self._topics.at(mention.start, fitting)):
            return None
        fact, before, after = Fact(mention.start, domain, slots[domain], value), *self._sides(mention)
        if kind in (*_WORDED_KINDS, "money") and says("hedge", before):
            return None
        match kind:
            case "addr":
                return self._address(fact, passage.text[mention.start : mention.end])
            case "ref":  # a new one replaces the old one beside it
                return fact._replace(loose=value in self._context.references)
            case "phone":
                at_home = f"0{value[3:].lstrip('0')}" if value.startswith(_BRITAIN) else value
                return fact._replace(value=self._lexicon.spelt_as_in_database(kind, value) or at_home)
            case "money" | "duration":
                known = self._lexicon.spelt_as_in_database(fact.slot, value)
                fact = fact._replace(value=known or f"{value} {_UNITS[kind]}")
                if kind == "duration":
                    aside = says("not_a_duration", after) or says("not_of_the_journey", before)
                    return None if aside else fact
                for_one = says("each", after) or any(
                    row.get(fact.slot) == fact.value for row in self._rows(fact)
                )
                total = (says("sum", before) or says("sum", after)) and not for_one
                fact = fact._replace(loose=says("for_several", after))
                return None if total else self._fare(fact)
            case "clock":
                return self._time(fact, mention)
            case "station":
                slot = passage.end_of_journey(mention)
                return fact._replace(slot=slot) if slot else None
            case "day":
                return None if domain == "hotel" and says("another_day", before) else fact
            case "area" | "food" | "type":
                opening = passage.before(mention, "sentence")
                alone = says("alternative", opening) and not after.strip(" .!\n").removesuffix("side")
                firm = (
                    says(f"firm_{kind}", opening)
                    or alone
                    or ("_" in opening and says("alternative", opening))
                )
                # People say "hotel" of any place to stay, and "the museum" of what they have described.
                if (
                    kind == "type"
                    and not alone
                    and says("definite", before)
                    and not says("type_label", after)
                ):
                    return None
                if says("landmark", before) or (value == "hotel" and not firm):
                    return None
                return fact._replace(loose=not firm) if firm or self._is_expected(fact) else None
        return fact

    def _is_expected(self, fact: Fact) -> bool:
        """It answers a question, repeats a wish, or stands beside a name."""
        start, end = self._passage.span("sentence", fact.position)
        return (
            fact.slot in self._context.asked(fact.domain)
            or self._context.said.get((fact.domain, fact.slot)) == fact.value
            or any(start <= name.start < end for name in self._topics.names)
        )

    def _sides(self, mention: Mention) -> tuple[str, str]:
        return self._passage.before(mention), self._passage.after(mention)

    def _rows(self, fact: Fact) -> list[Row]:
        """The rows that may be meant, the one that was named last first."""
        names = [one for one in self._topics.names if one.domains[0] == fact.domain]
        names.sort(key=lambda one: (one.start > fact.position, abs(one.start - fact.position)))
        meant = [one.value for one in names] or self._context.names.get(fact.domain, [])
        return [row for name in (*meant, "") for row in self._lexicon.rows_called(fact.domain, name)]

    def _address(self, fact: Fact, said: str) -> Fact | None:
        """An address may be shortened, but a street without the house's number is none."""
        for row in self._rows(fact):
            if self._lexicon.is_address(said, row):
                return fact._replace(value=row["addr"])
            if self._lexicon.is_in_address(said, row):
                return None
        return fact

    def _fare(self, fact: Fact) -> Fact | None:
        """What several tickets cost is not the price of one."""
        said = float(amount(fact.value) or 0)
        fares = [float(amount(row.get("ticket", "")) or 0) for row in self._rows(fact)]
        total = any(fare and math.isclose(said, fare * max(2, round(said / fare))) for fare in fares)
        return None if total and said not in fares else fact

    def _time(self, fact: Fact, clock: Mention) -> Fact | None:
        slot = fact.slot if fact.domain == "restaurant" else self._end_of_journey(clock)
        readings = [fact.value, f"{int(fact.value[:2]) + 12}{fact.value[2:]}"][: 1 + clock.loose]
        # "7:30" is in the evening for one who asked for 19:30, and "the 9:21" is whichever of its times fits.
        for one in [slot] if slot else _ENDS:
            known = [self._context.said.get((fact.domain, one)), *(row.get(one) for row in self._rows(fact))]
            if value := next((value for value in readings if value in known), None):
                fact, slot = fact._replace(value=value), one
                break
        asked = [one for one in _ENDS if one in self._context.asked(fact.domain)]
        slot = slot or (asked[0] if len(asked) == 1 else None)
        bound = fact.domain == "train" and says("bound", self._passage.before(clock))
        return fact._replace(slot=slot, loose=bound) if slot else None

    def _end_of_journey(self, clock: Mention) -> str | None:
        passage, place = self._passage, self._clocks.index(clock)
        for slot, pair in zip(
            _ENDS, (self._clocks[place : place + 2], self._clocks[max(place - 1, 0) : place + 1]), strict=True
        ):
            if len(pair) == 2 and says("time_range", passage.rest[pair[0].end : pair[1].start]):
                return slot
        return passage.end_in_time(clock)

    def _yes_or_no(self, word: Mention, words: list[Mention]) -> str | None:
        """The nearest words that say either decide: those of its clause, else after it, else before it."""
        passage = self._passage
        following = next((one.start - word.end for one in words if one.start > word.start), None)
        after = passage.after(word, "statement")
        if says("lacks_after", passage.after(word, "sentence")):
            return "no"
        for text in (passage.around(word.start), after[:following], passage.before(word, "statement"), after):
            if says("lacks", text) or says("has", text):
                return "no" if says("lacks", text) else "yes"
        return "yes" if says("has", passage.before(word, "sentence")) else None

    def _amenities(self) -> Iterator[Fact]:
        passage = self._passage
        words = [word for word in passage.words(words_for("facts")) if word.kind in YES_OR_NO_SLOTS]
        for word in words:
            clause = passage.around(word.start)
            if (
                not self._topics.at(word.start, ["hotel"])
                or says("hedge", clause)
                or says("no_record", clause)
            ):
                continue
            if value := self._yes_or_no(word, words):
                yield Fact(word.start, "hotel", word.kind, value)
        unnamed = set(YES_OR_NO_SLOTS) - {word.kind for word in words}
        asked = [slot for slot in self._context.asked("hotel") if slot in unnamed]
        # A bare "yes" may belong to the amenity that is named, unless it is the reply's first word.
        for start, end in passage.spans("sentence")[: 1 if words else None] if asked else ():
            for value in (value for value in ("yes", "no") if says(f"bare_{value}", passage.rest[start:end])):
                yield from (Fact(start, "hotel", slot, value) for slot in asked)

    def _free_entry(self) -> Iterator[Fact]:
        for start, end in self._passage.spans("clause"):
            clause = self._passage.rest[start:end]
            if says("free", clause) and not any(
                says(one, clause) for one in ("hedge", "no_record", "not_free")
            ):
                position = start + len(clause) // 2
                if self._topics.at(position) == "attraction" and not says("unlisted", clause):
                    value = self._lexicon.spelt_as_in_database("fee", "0.00") or "free"
                    yield Fact(start + len(clause.rstrip()) - 1, "attraction", "fee", value)

    def _unknowns(self) -> Iterator[Fact]:
        """That a value is not on record answers a question too."""
        passage = self._passage
        for word in passage.words(words_for("facts")):
            fitting = [domain for domain in ROW_SLOTS if word.kind in ROW_SLOTS[domain]]
            domain, clause = self._topics.at(word.start, fitting), passage.around(word.start)
            if domain and word.kind not in YES_OR_NO_SLOTS:
                trailing = says("unknown_after", passage.after(word, "sentence")) or (
                    word.kind != "fee" and says("none_before", passage.before(word) + word.value[:3])
                )
                if trailing or (says("not_known", clause) and not says("gives_a_value", passage.after(word))):
                    free = word.kind == "fee" and says("free", clause)
                    if not free or says("unlisted", clause) or says("no_record", clause):
                        yield Fact(word.start, domain, word.kind, UNKNOWN, loose=True)
