"""A reply may describe several rows. Which values belong to which?"""

from collections.abc import Iterator, Sequence
from itertools import groupby

from multiwoz_env.encoding.codes import MAX_RANKS
from multiwoz_env.ontology import BOOKING_SLOTS
from multiwoz_env.text.english import grammar, says
from multiwoz_env.text.passage import Passage
from multiwoz_env.text_game.facts import Fact
from multiwoz_env.text_game.topics import NAME_KINDS

Values = list[tuple[str, str]]
_SHARED = ""
_ORDINALS = ("first", "second", "third", "fourth")


def _distinct(facts: Sequence[Fact], slot: str) -> list[str]:
    own = [fact for fact in facts if fact.slot == slot]
    return list(dict.fromkeys(fact.value for fact in [one for one in own if not one.loose] or own))


def _values(facts: Sequence[Fact]) -> Values:
    slots = dict.fromkeys(fact.slot for fact in facts)
    return [(slot, value) for slot in slots for value in _distinct(facts, slot)[: MAX_RANKS + 1]]


def _owners(passage: Passage, facts: Sequence[Fact]) -> Iterator[tuple[str, Fact]]:
    """A value belongs to the name in its sentence, and else to the last one before it."""
    owners: list[str] = []
    for (start, end), group in groupby(facts, lambda fact: passage.span("sentence", fact.position)):
        own = list(group)
        names = [fact for fact in own if fact.slot in NAME_KINDS]
        values = [fact for fact in own if fact.slot not in NAME_KINDS]
        owners = list(dict.fromkeys(fact.value for fact in names)) or owners
        in_a_row = len(owners) > 1 and not (
            names and any(names[0].position < fact.position < names[-1].position for fact in values)
        )
        for fact in values:
            peers = [one for one in values if one.slot == fact.slot]
            if in_a_row:  # "A and B, on 123 and 456"
                yield owners[peers.index(fact)] if len(peers) == len(owners) else _SHARED, fact
            elif names:
                clause = passage.span("clause", fact.position)
                near = [one for one in names if clause[0] <= one.position < clause[1]] or names
                yield next((one for one in near[::-1] if one.position < fact.position), near[0]).value, fact
            else:
                yield owners[0] if owners and not says("shared", passage.rest[start:end]) else _SHARED, fact
        owners = owners if in_a_row else owners[-1:]


def _singled_out(passage: Passage, names: Sequence[Fact]) -> str | None:
    """The one that is recommended or booked, or else the one that is not among "the others"."""
    for unit in ("clause", "sentence"):
        words = [passage.around(name.position, unit) for name in names]
        picked = {
            name.value
            for name, text in zip(names, words, strict=True)
            if says("singles_out", text) and not says("sets_aside", text)
        }
        if len(picked) == 1:
            return picked.pop()
    listed = list(dict.fromkeys(name.value for name in names))
    for match in grammar("ordinal").finditer(passage.rest, names[-1].position):
        if says("singles_out", passage.around(match.start(), "sentence")):
            place = int(match["digit"]) - 1 if match["digit"] else _ORDINALS.index(match["word"].lower())
            return listed[place] if place < len(listed) else None
    others = next((name for name in names if name.value != names[0].value), names[0])
    return names[0].value if says("sets_aside", passage.rest[names[0].position : others.position]) else None


def paired(passage: Passage, facts: Sequence[Fact]) -> Values:
    """One domain's slots and values, in the order by which the rules pair values with names."""
    names = [fact for fact in facts if fact.slot in NAME_KINDS]
    rows: dict[str, list[Fact]] = {name.value: [name] for name in names}
    if len(rows) < 2:
        return _values(facts)
    booking = [fact for fact in facts if fact.slot in (*BOOKING_SLOTS[fact.domain], "ref")]
    shared: list[Fact] = []
    for owner, fact in _owners(passage, [fact for fact in facts if fact not in booking]):
        rows.get(owner, shared).append(fact)
    for row in rows.values():
        own = {fact.slot for fact in row}
        row += [fact for fact in shared if fact.slot not in own]
    if chosen := _singled_out(passage, names):
        return _values(rows[chosen] + booking)
    values = _values(booking)
    for slot in dict.fromkeys(fact.slot for row in rows.values() for fact in row):
        for row in list(rows.values())[: MAX_RANKS + 1]:
            if len(found := _distinct(row, slot)) != 1:
                break  # any later value would be taken for this row's
            values.append((slot, found[0]))
    return values
