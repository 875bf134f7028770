"""Which acts are worth choosing: all but those that are sure to be dropped."""

import numpy as np

from multiwoz_env.core.acts import subject
from multiwoz_env.core.bits import has, rule, wide
from multiwoz_env.core.offers import most_rows_shown
from multiwoz_env.core.state import Dialog, Rules
from multiwoz_env.core.system import can_fill
from multiwoz_env.core.user import may_say
from multiwoz_env.encoding.codes import (
    ANY_DETAIL_FIELD,
    BOOKING,
    DOMAIN_COUNT,
    DOMAIN_FIELDS,
    END_ACTION,
    FIELD,
    FIELD_OF,
    KINDRED_SLOTS,
    MAX_RANKS,
    SYSTEM_ACT,
    USER_ACT,
    mask_of,
)

_LINKABLE = mask_of(FIELD_OF[pair] for pair in KINDRED_SLOTS)


@rule
def legal_user_acts(d: Dialog, out: np.ndarray) -> None:
    for index in range(END_ACTION):
        domain = wide(USER_ACT[index, 0])
        out[index] = may_say(d, domain, FIELD[domain, USER_ACT[index, 2]])
    out[END_ACTION] = True


@rule
def legal_system_acts(d: Dialog, rules: Rules, private: bool, context: bool, out: np.ndarray) -> None:
    """An act is legal if it could be said, whatever teammates say and whatever its agent cannot see."""
    view = d.system
    # Only the context block shows what is pending, and which search slots are "dontcare".
    pending = view.pending | (_LINKABLE if rules.references and not context else 0)
    known = d.constraining | pending | view.believed & (ANY_DETAIL_FIELD if context else -1)
    # That another agent waits for this one is for a central policy to see.
    sources = -1 if rules.references and (private or not context) else view.sources
    for index in range(len(SYSTEM_ACT)):
        act = SYSTEM_ACT[index]
        speaker, intent, slot, rank = wide(act[0]), wide(act[1]), wide(act[2]), wide(act[3])
        domain, field = subject(d, speaker, slot)
        fewest = most = 0
        if domain < DOMAIN_COUNT:
            unsure = pending & DOMAIN_FIELDS[domain] != 0 or (private and speaker == BOOKING)
            count = wide(d.domain[domain].count)
            fewest, most = (0, MAX_RANKS) if unsure else (count, most_rows_shown(domain, count))
        passes = speaker >= DOMAIN_COUNT or not rules.gated or has(view.involved | sources, speaker)
        out[index] = passes and (
            can_fill(d, domain, intent, slot, field, rank, fewest, known)
            or can_fill(d, domain, intent, slot, field, rank, most, known)
        )
