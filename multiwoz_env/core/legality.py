"""Which acts are worth choosing: all but those that are sure to be dropped."""

import numpy as np

from multiwoz_env.core.acts import subject
from multiwoz_env.core.bits import has, rule, wide
from multiwoz_env.core.state import Dialog, Rules
from multiwoz_env.core.system import can_fill
from multiwoz_env.core.user import may_say
from multiwoz_env.encoding.codes import (
    BOOKING,
    DOMAIN_COUNT,
    DOMAIN_FIELDS,
    END_ACTION,
    FIELD,
    MAX_RANKS,
    SYSTEM_ACT,
    USER_ACT,
)


@rule
def legal_user_acts(d: Dialog, out: np.ndarray) -> None:
    for index in range(END_ACTION):
        domain = wide(USER_ACT[index, 0])
        out[index] = may_say(d, domain, FIELD[domain, USER_ACT[index, 2]])
    out[END_ACTION] = True


@rule
def legal_system_acts(d: Dialog, rules: Rules, private: bool, out: np.ndarray) -> None:
    """An act is legal if it could be said, whatever teammates say and whatever its agent cannot see."""
    view = d.system
    for index in range(len(SYSTEM_ACT)):
        act = SYSTEM_ACT[index]
        speaker, intent, slot, rank = wide(act[0]), wide(act[1]), wide(act[2]), wide(act[3])
        domain, field = subject(d, speaker, slot)
        fewest = most = 0
        if domain < DOMAIN_COUNT:
            unsure = view.pending & DOMAIN_FIELDS[domain] != 0 or (private and speaker == BOOKING)
            count = wide(d.domain[domain].count)
            fewest, most = (0, MAX_RANKS) if unsure else (count, count)
        known = d.constraining | view.pending
        # That another agent waits for this one is not for it to see.
        referred_to = rules.references if private else has(view.sources, speaker)
        passes = speaker >= DOMAIN_COUNT or not rules.gated or has(view.involved, speaker) or referred_to
        out[index] = passes and (
            can_fill(d, domain, intent, slot, field, rank, fewest, known)
            or can_fill(d, domain, intent, slot, field, rank, most, known)
        )
