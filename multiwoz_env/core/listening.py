"""How the user takes a turn that gives several values for a slot."""

import numpy as np

from multiwoz_env.core.acts import act_at, subject
from multiwoz_env.core.bits import bit, has, rule, shared_rule, wide
from multiwoz_env.core.search import satisfies
from multiwoz_env.core.state import Dialog, Utterance
from multiwoz_env.encoding.codes import (
    ANY_DETAIL_FIELD,
    ANY_REF_FIELD,
    ANY_TIME_BOUND,
    BOOK,
    DOMAIN_FIELDS,
    DONTCARE,
    INFORM,
    INFORMING_INTENTS,
    MAX_RANKS,
    NAME_FIELD,
    NAME_FIELDS,
    NO_FIELD,
    NO_VALUE,
    SELECT,
    UNKNOWN,
)
from multiwoz_env.ontology import INTENTS

NO_RANK = -1
_TOLD_BY = np.array([-1 if INFORMING_INTENTS >> intent & 1 else 0 for intent in range(len(INTENTS))])
_TOLD_BY[BOOK] = NAME_FIELDS | ANY_TIME_BOUND | ANY_REF_FIELD | ANY_DETAIL_FIELD
_TOLD_BY[SELECT] = NAME_FIELDS


@rule
def current_value(d: Dialog, field: int) -> int:
    value = wide(d.goal.first[field] if has(d.user.first_choice, field) else d.goal.final[field])
    return DONTCARE if value == NO_VALUE else value


@rule
def contradicts(d: Dialog, field: int, value: int) -> bool:
    """Of a field whose value the user has said."""
    wanted = current_value(d, field)
    return (wanted != DONTCARE) & (not satisfies(field, wanted, value))


@rule
def tells(intent: int, field: int) -> bool:
    """Whether an act's value is taken as a fact. A question or a booking tells the name, but no phone."""
    return has(_TOLD_BY[intent], field)


@rule
def _told_at(d: Dialog, heard: Utterance, index: int, fields: int) -> tuple[int, int, int, int]:
    """The field, intent, rank and value of an act that tells one of `fields`; else NO_FIELD."""
    domain, intent, slot, rank, value = act_at(heard, index)
    _, field = subject(d, domain, slot)
    if field == NO_FIELD or not has(fields, field) or value <= DONTCARE or not tells(intent, field):
        field = NO_FIELD
    return field, intent, rank, value


@shared_rule
def _value_at(d: Dialog, heard: Utterance, field: int, wanted_rank: int) -> int:
    """The one value that the turn gives a field at this rank, or NO_VALUE."""
    found = NO_VALUE
    for index in range(heard.count):
        told, _, rank, value = _told_at(d, heard, index, bit(field))
        if told != NO_FIELD and rank == wanted_rank:
            if found and found != value:
                return NO_VALUE
            found = value
    return found


@rule
def _singled_out(d: Dialog, heard: Utterance, name_field: int) -> int:
    """The one name that is recommended or booked among those that are listed, or NO_VALUE."""
    name = NO_VALUE
    for index in range(heard.count):
        field, intent, _, value = _told_at(d, heard, index, bit(name_field))
        if field != NO_FIELD and intent != INFORM and intent != SELECT:
            if name and name != value:
                return NO_VALUE
            name = value
    return name


@shared_rule
def take_one_row(d: Dialog, heard: Utterance, domain: int, several: int, told: np.ndarray) -> tuple[int, int]:
    """Choose among the rows that a turn names, and leave that row's values in `told`.

    Returns the fields of the domain that are not about that row, and those that the user objects to.
    """
    fields, name_field = DOMAIN_FIELDS[domain] & ~ANY_REF_FIELD & ~ANY_DETAIL_FIELD, NAME_FIELD[domain]
    if name_field == NO_FIELD or not has(several, name_field):
        return several & DOMAIN_FIELDS[domain], 0
    name, chosen = _singled_out(d, heard, name_field), NO_RANK
    listed = objected = 0  # sets of ranks
    for index in range(heard.count):
        field, intent, rank, value = _told_at(d, heard, index, fields)
        if field == name_field:
            listed |= bit(rank)
            chosen = rank if value == name and (intent == INFORM or intent == SELECT) else chosen
        if (
            field != NO_FIELD
            and has(d.user.said, field)
            and value != UNKNOWN
            and contradicts(d, field, value)
        ):
            objected |= bit(rank)
    if has(listed, MAX_RANKS):  # more rows than anyone can keep apart
        return fields | several & DOMAIN_FIELDS[domain], 0
    if not name:
        chosen = 0
        while has(objected, chosen) and listed & ~objected:
            chosen += 1

    lost, objections = several & DOMAIN_FIELDS[domain] & ~fields, 0
    for index in range(heard.count):
        field, _, _, _ = _told_at(d, heard, index, fields)
        if field == NO_FIELD:
            continue
        if name and field == name_field:
            told[field] = name
        elif not name or has(several, field):  # a lone value is about the row that is singled out
            told[field] = _value_at(d, heard, field, chosen)
        if told[field] == NO_VALUE:
            lost |= bit(field)
        elif has(d.user.said, field) and told[field] != UNKNOWN and contradicts(d, field, wide(told[field])):
            objections |= bit(field)
    return (fields if has(lost, name_field) else 0) | lost, objections
