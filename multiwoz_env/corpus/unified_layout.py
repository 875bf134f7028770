"""ConvLab-3's unified layout, taken back to MultiWOZ's own goals and acts."""

import re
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
from multiwoz_env.ontology import DOMAINS, ROLES, Act, find_slot, squeezed
from multiwoz_env.spelling import as_text

LOSSES = (
    "ConvLab-3's unified layout has no labels for a plain `booking-inform` or `booking-nobook`, so they were "
    "guessed from the text, and none for `booking-book-none`; `multiwoz-env data download` has them all"
)

_BOOKING_DETAILS = ("day", "people", "stay", "time")
_LOST_INTENTS = {
    "inform": re.compile(
        r"\b(would you|do you|shall i|should i|can i|may i|want me to|like me to|if you)\b[^.?!]{0,50}"
        r"\b(book|reserve|reservations?|booking)\b",
        re.IGNORECASE,
    ),
    "nobook": re.compile(
        r"unsuccessful|(not|n't) (successful|available (for|at|on))|\bbooked (up|solid)|(fully|all) booked"
        r"|(unable|(not|n't) able) to (book|reserve|make|get|secure)|(not|n't) (book|accommodate)"
        r"|\bno (tables?|rooms?|availability|vacanc)",
        re.IGNORECASE,
    ),
}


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
    labels = few_enough([label for group in groups for label in member(groups, group, list)])
    names = [
        tuple(squeezed(expect(label, dict, "an act").get(key) or "") for key in ("domain", "intent", "slot"))
        for label in labels
    ]
    acts, spans = [], []
    for label, (domain, intent, slot) in zip(labels, names, strict=True):
        if speaker == "system":
            # The layout adds a bare `book` to each act that gives a reference or a car.
            if (intent, slot) == ("book", "") and (domain == "taxi" or (domain, "inform", "ref") in names):
                continue
            domain, intent = _original_names(domain, intent, slot, booked=(domain, "book", "") in names)
        act = reader.read(domain, intent, slot, "" if label.get("value") is None else label["value"])
        if act is None:
            continue
        acts.append(act)
        if "start" in label:
            start, end = span_bound(label["start"]), span_bound(label.get("end"))
            spans += [Span(act, start, end)] if 0 <= start < end <= len(text) else []
        elif act[3] not in ("?", "none", "yes", "no") and (span := find_value(text, act)):
            spans.append(span)
    if speaker == "system":
        acts += _lost_acts(text, acts)
    return CorpusTurn(speaker, text, tuple(acts), tuple(spans))


def _original_names(domain: str, intent: str, spelling: str, booked: bool) -> tuple[str, str]:
    """The layout gave each `booking-*` act to the domain at hand, and made informs of a booking's details."""
    if domain not in DOMAINS:
        return domain, intent
    slot = find_slot("booking", spelling)
    if domain == "train" and intent != "nobook":
        confirms = intent == "book" or (intent == "inform" and (booked or slot in ("none", "people")))
        return domain, "offerbooked" if confirms else intent
    if slot and intent in ("book", "nobook"):
        return "booking", intent
    if slot is None or domain not in ("hotel", "restaurant"):
        return domain, intent
    if intent == "inform" and (slot in (*_BOOKING_DETAILS, "ref") or (booked and slot == "name")):
        return "booking", "book"
    if intent == "request" and slot in _BOOKING_DETAILS:
        return "booking", intent
    return ("booking", "inform") if intent == "offerbook" else (domain, intent)


def _lost_acts(text: str, acts: list[Act]) -> list[Act]:
    """The offer to book, or the refusal, that a system's text has and the layout dropped."""
    if any(domain in ("attraction", "taxi", "train") for domain, *_ in acts):
        return []
    intents = {intent for domain, intent, *_ in acts if domain == "booking" or intent == "nooffer"}
    if _LOST_INTENTS["nobook"].search(text):
        return [] if intents - {"request", "inform"} else [("booking", "nobook", "none", "none")]
    return (
        [("booking", "inform", "none", "none")]
        if not intents and _LOST_INTENTS["inform"].search(text)
        else []
    )
