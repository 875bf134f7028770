"""ConvLab-3's unified layout, taken back to MultiWOZ's own goals and acts."""

from typing import Any

from multiwoz_env.corpus import official_layout
from multiwoz_env.corpus.dialogs import (
    ActReader,
    CorpusTurn,
    Goal,
    Span,
    expect,
    few_enough,
    find_value,
    member,
    span_bound,
    turn_text,
)
from multiwoz_env.errors import unknown
from multiwoz_env.ontology import ROLES, find_slot, squeezed
from multiwoz_env.spelling import as_text

_BOOKING_DETAILS = ("day", "people", "stay", "time")


def read_goal(record: dict[str, Any]) -> Goal:
    """A value such as "3|2" holds the first choice, which fails, and then the final one."""
    goal: Goal = {}
    informs, requests = member(record, "inform", dict), member(record, "request", dict)
    for domain in informs | requests:
        parts: dict[str, Any] = {"info": {}, "fail_info": {}, "book": {}, "fail_book": {}}
        for slot, value in member(informs, domain, dict).items():
            part = "book" if squeezed(slot).startswith("book") else "info"
            *failing, parts[part][slot] = as_text(value).split("|")
            if failing:
                parts[f"fail_{part}"][slot] = failing[0]
        goal[domain] = parts | {"reqt": requests.get(domain)}
    return official_layout.read_goal(goal)


def read_turn(record: dict[str, Any], position: int, reader: ActReader) -> CorpusTurn:
    text, speaker = turn_text(record, "utterance"), squeezed(record.get("speaker"))
    if speaker not in ROLES:
        raise unknown("speaker", record.get("speaker"), ROLES)
    groups = member(record, "dialogue_acts", dict)
    acts, spans = [], []
    for label in few_enough([label for group in groups for label in member(groups, group, list)]):
        expect(label, dict, "an act")
        domain, intent, slot = (squeezed(label.get(key) or "") for key in ("domain", "intent", "slot"))
        if speaker == "system":
            domain, intent = _original_names(domain, intent, slot)
        act = reader.read(domain, intent, slot, "" if label.get("value") is None else label["value"])
        if act is None:
            continue
        acts.append(act)
        if "start" in label:
            start, end = span_bound(label["start"]), span_bound(label.get("end"))
            spans += [Span(act, start, end)] if 0 <= start < end <= len(text) else []
        elif act[3] not in ("?", "none", "yes", "no") and (span := find_value(text, act)):
            spans.append(span)
    return CorpusTurn(speaker, text, tuple(acts), tuple(spans))


def _original_names(domain: str, intent: str, spelling: str) -> tuple[str, str]:
    """The unified layout gave each `booking-*` act to the domain that was being booked."""
    if (domain, intent) == ("train", "book"):
        return domain, "offerbooked"
    if domain not in ("hotel", "restaurant"):
        return domain, intent
    slot = find_slot("booking", spelling)
    if (intent, slot) == ("inform", "ref"):
        return "booking", "book"
    if slot and (intent in ("book", "nobook") or (intent == "request" and slot in _BOOKING_DETAILS)):
        return "booking", intent
    if slot and intent == "offerbook":
        return "booking", "inform"
    return domain, intent
