"""The layout of the official MultiWOZ 2.1, and of ConvLab-2, whose text is tokenized."""

import re
from typing import Any

from multiwoz_env.corpus.dialogs import (
    ActReader,
    CorpusTurn,
    Goal,
    Span,
    expect,
    few_enough,
    find_value,
    goal_slot,
    member,
    span_bound,
    turn_text,
)
from multiwoz_env.errors import InputError, located, unknown
from multiwoz_env.ontology import DOMAINS, GOAL_PARTS, ROLES, Act, squeezed
from multiwoz_env.spelling import as_text

_GOAL_PARTS = {squeezed(part): part for part in GOAL_PARTS}
_NOT_DOMAINS = ("message", "topic", "eod", "messagelen", "domainordering", "bus")
_NOT_SLOTS = ("invalid", "preinvalid")
_TOKEN = re.compile(r"\S+")
_UNTOKENIZED = re.compile(r"\w[,.?!]\s|\w(?<! n)'\w")


def read_goal(record: dict[str, Any]) -> Goal:
    goal: Goal = {}
    for key, parts in record.items():
        domain = squeezed(key)
        if domain in _NOT_DOMAINS or not parts:
            continue
        if domain not in DOMAINS:
            raise unknown("domain", key, DOMAINS)
        with located(domain):
            if domain_goal := _read_domain_goal(domain, expect(parts, dict, "a domain's goal")):
                goal[domain] = domain_goal
    return goal


def _read_domain_goal(domain: str, parts: dict[str, Any]) -> dict[str, Any]:
    goal: dict[str, Any] = {}
    for key, slots in parts.items():
        part = _GOAL_PARTS.get(squeezed(key))
        if part is None:
            raise unknown("part of a goal", key, _GOAL_PARTS.values())
        if not slots:
            continue
        if part == "reqt":
            names = list(slots) if isinstance(slots, dict) else expect(slots, list, "'reqt'")
            goal[part] = [goal_slot(domain, name) for name in names]
        else:
            goal[part] = {
                goal_slot(domain, name): as_text(value)
                for name, value in expect(slots, dict, repr(part)).items()
                if squeezed(name) not in _NOT_SLOTS
            }
    return {part: slots for part, slots in goal.items() if slots}


def read_turn(record: dict[str, Any], position: int, reader: ActReader) -> CorpusTurn:
    text = turn_text(record, "text")
    # The official files write "No Annotation" in place of a few turns' acts.
    labels = {} if record.get("dialog_act") == "No Annotation" else member(record, "dialog_act", dict)
    rows = [
        (name, *_sized(pair, 2, "an act's slot and value"))
        for name, pairs in labels.items()
        for pair in expect(pairs, list, repr(name))
    ]
    acts = [act for row in few_enough(rows) if (act := _read_act(reader, *row))]
    tokens = [match.span() for match in _TOKEN.finditer(text)]
    spans = []
    for row in few_enough(member(record, "span_info", list)):
        name, slot, value, first, last = _sized(row, 5, "a span")
        # The act itself has been noted if it is unknown.
        act = _read_act(ActReader(), name, slot, value)
        if act and (span := _place(text, tokens, act, span_bound(first), span_bound(last))):
            spans.append(span)
    return CorpusTurn(ROLES[position % 2], text, tuple(acts), tuple(spans))


def _sized(row: Any, length: int, what: str) -> list[Any]:
    if not isinstance(row, list) or len(row) != length:
        raise InputError(f"{what} must be a JSON array of {length} items")
    return row


def _read_act(reader: ActReader, name: Any, slot: Any, value: Any) -> Act | None:
    domain, _, intent = as_text(name).partition("-")
    return reader.read(domain, intent, slot, value)


def _place(text: str, tokens: list[tuple[int, int]], act: Act, first: int, last: int) -> Span | None:
    """Spans count the tokens of ConvLab's text, so in the official text they drift at each comma."""
    if not 0 <= first <= last < len(tokens):
        return find_value(text, act, near=len(text))
    start, end = tokens[first][0], tokens[last][1]
    said = text[start:end]
    if said.lower() == act[3].lower():
        return Span(act, start, end)
    if _UNTOKENIZED.search(text, 0, end):
        return find_value(text, act, near=start)
    return Span(act, start, start + len(said.rstrip(",.?! ") or said))
