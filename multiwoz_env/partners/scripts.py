"""The compiled partners by name, and the choice among them."""

import numpy as np

from multiwoz_env.core.bits import add_action, clear, rule
from multiwoz_env.core.rng import below, happens
from multiwoz_env.core.state import Dialog, Rules
from multiwoz_env.encoding.codes import END_ACTION, SYSTEM_ACT, SYSTEM_WORDS, USER
from multiwoz_env.partners.agenda import agenda_user
from multiwoz_env.partners.rule_system import rule_system

NO_SCRIPT, AGENDA, RULE, PLAIN_RULE, RANDOM, SAY_EVERYTHING = range(6)
SCRIPTS = {
    "user": {"agenda": AGENDA, "random": RANDOM},
    "system": {"rule": RULE, "rule-plain": PLAIN_RULE, "random": RANDOM, "say-everything": SAY_EVERYTHING},
}

_RANDOM_ACTS = 8
_RANDOM_END = 0.1


@rule
def choose_action(d: Dialog, rules: Rules, role: int, action: np.ndarray) -> None:
    script = rules.script[role]
    choices = END_ACTION if role == USER else len(SYSTEM_ACT)
    clear(action, SYSTEM_WORDS)
    if script == AGENDA:
        agenda_user(d, action)
    elif script == RANDOM:
        for _ in range(_RANDOM_ACTS):
            add_action(action, below(d.partner_rng, choices))
        if role == USER and happens(d.partner_rng, _RANDOM_END):
            add_action(action, END_ACTION)
    elif script == SAY_EVERYTHING:
        for index in range(choices):
            add_action(action, index)
    else:
        rule_system(d.system, action, rules.max_heard_acts, script == RULE)
