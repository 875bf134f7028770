"""The compiled partners by name, and the choice among them."""

import numpy as np

from multiwoz_env.core.bits import add_action, clear, rule, wide
from multiwoz_env.core.observations import due
from multiwoz_env.core.rng import below, happens
from multiwoz_env.core.state import Db, Dialog, Workspace
from multiwoz_env.encoding.codes import END_ACTION, SYSTEM_ACT, SYSTEM_WORDS, USER
from multiwoz_env.partners.agenda import agenda_user
from multiwoz_env.partners.manners import USERS, draw_manner
from multiwoz_env.partners.rule_system import rule_system

NO_SCRIPT, RULE, PLAIN_RULE, RANDOM, SAY_EVERYTHING, AGENDA = range(6)
SCRIPTS = {
    "user": {name: AGENDA + place for place, name in enumerate(USERS)} | {"random": RANDOM},
    "system": {"rule": RULE, "rule-plain": PLAIN_RULE, "random": RANDOM, "say-everything": SAY_EVERYTHING},
}

_RANDOM_ACTS = 8
_RANDOM_END = 0.1


@rule
def script_due(d: Dialog) -> int:
    return wide(d.script[due(d)])


@rule
def choose_action(d: Dialog, work: Workspace, db: Db, action: np.ndarray) -> None:
    script = script_due(d)
    choices = END_ACTION if due(d) == USER else len(SYSTEM_ACT)
    clear(action, SYSTEM_WORDS)
    if script >= AGENDA:
        if script > AGENDA and d.utterances == 0:
            draw_manner(d, db, script - AGENDA, work.matches)
        agenda_user(d, action, work.rules.max_heard_acts)
    elif script == RANDOM:
        for _ in range(_RANDOM_ACTS):
            add_action(action, below(d.partner_rng, choices))
        if due(d) == USER and happens(d.partner_rng, _RANDOM_END):
            add_action(action, END_ACTION)
    elif script == SAY_EVERYTHING:
        for index in range(choices):
            add_action(action, index)
    else:
        rule_system(d.system, d.constraining, action, work.rules.max_heard_acts, script == RULE)
