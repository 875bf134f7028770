"""What each utterance pays: the paper's reward for each role, or one reward for the team."""

import numpy as np

from multiwoz_env.core.bits import bit, has, pop, rule
from multiwoz_env.core.intrinsics import size
from multiwoz_env.core.scores import MET, domain_failure, lacking_an_answer, needless, passes_paper
from multiwoz_env.core.state import (
    BONUS_PART,
    FALSE_POSITIVE_PART,
    OUTCOME_PART,
    SILENT_PART,
    SYSTEM_PAY,
    TURN_PART,
    UNANSWERED_PART,
    USER_PART,
    Db,
    Dialog,
    Exchange,
    Matches,
    Rules,
)
from multiwoz_env.encoding.codes import (
    AGENT_COUNT,
    ANY_DETAIL_FIELD,
    ANY_REF_FIELD,
    BOOKING,
    DOMAIN_ACTIONS,
    DOMAIN_AGENT,
    DOMAIN_COUNT,
    DOMAIN_FIELDS,
    FIELDS_OF_DOMAINS,
    GENERAL,
    GENERAL_AGENT,
    HOTEL_AND_RESTAURANT,
    SYSTEM_WORDS,
    USER_AGENT,
)

EMPTY_ACTION = ACTING_UNINVOLVED = FAILURE = -5
SUCCESS = 20
DOMAIN_BONUS = 5

# The general agent books hotels and restaurants, so their details and references are its business.
GENERALS_DETAILS = int(FIELDS_OF_DOMAINS[HOTEL_AND_RESTAURANT]) & ANY_DETAIL_FIELD
GENERALS_REFERENCES = int(FIELDS_OF_DOMAINS[HOTEL_AND_RESTAURANT]) & ANY_REF_FIELD


@rule
def pay_user_turn(exchange: Exchange, premature_requests: int) -> None:
    empty = exchange.said.count == 0 and not exchange.ended
    exchange.payments[USER_PART] = EMPTY_ACTION * empty - premature_requests


@rule
def pay_uninvolved(d: Dialog, action: np.ndarray, payments: np.ndarray) -> None:
    """Judged on the bits, since the gate drops these acts before they are said."""
    for domain in range(DOMAIN_COUNT):
        chosen = 0
        for word in range(SYSTEM_WORDS):
            chosen |= action[word] & DOMAIN_ACTIONS[domain, word]
        payments[DOMAIN_AGENT[domain]] = ACTING_UNINVOLVED * (
            chosen != 0 and not has(d.system.involved | d.system.sources, domain)
        )


@rule
def is_general_addressed(d: Dialog) -> bool:
    return d.system.courtesies != 0 or d.system.just_told & GENERALS_DETAILS != 0


@rule
def pay_system_turn(d: Dialog, speakers: int, payments: np.ndarray) -> None:
    view = d.system
    involved = view.involved
    while involved:
        domain, involved = pop(involved)
        unanswered = size(view.requests & DOMAIN_FIELDS[domain] & ~GENERALS_REFERENCES)
        payments[DOMAIN_AGENT[domain]] = EMPTY_ACTION * (not has(speakers, domain)) - unanswered
    silent = speakers & (bit(BOOKING) | bit(GENERAL)) == 0
    payments[GENERAL_AGENT] = EMPTY_ACTION * (is_general_addressed(d) and silent) - size(
        view.requests & GENERALS_REFERENCES
    )
    payments[SILENT_PART] = EMPTY_ACTION * (speakers == 0)
    payments[UNANSWERED_PART] = -size(view.requests)
    payments[TURN_PART] = -1


@rule
def pay_progress(
    d: Dialog, rules: Rules, db: Db, first_mentions: int, matches: Matches, payments: np.ndarray
) -> None:
    """A domain's bonus is paid once, so stalling earns nothing."""
    payments[FALSE_POSITIVE_PART] = -size(needless(d, first_mentions))
    domains = d.goal.domains & ~d.completed & (-1 if rules.paper_judge else ~lacking_an_answer(d))
    while domains:
        domain, domains = pop(domains)
        if (
            passes_paper(d, db, domain)
            if rules.paper_judge
            else domain_failure(d, db, domain, matches) == MET
        ):
            d.completed |= bit(domain)
            payments[BONUS_PART] += DOMAIN_BONUS


@rule
def pay_end(d: Dialog, rules: Rules, payments: np.ndarray) -> None:
    user = d.user
    left_out = (
        user.first_choice
        | (d.goal.constraints & ~user.said)
        | (d.goal.requests & ~(user.requested | user.answered))
    )
    payments[USER_PART] += FAILURE if left_out else SUCCESS
    outcome = SUCCESS if (d.success if rules.paper_judge else d.strict_success) else FAILURE
    payments[OUTCOME_PART] = outcome
    payments[GENERAL_AGENT] += outcome
    domains = d.ever_involved
    while domains:
        domain, domains = pop(domains)
        payments[DOMAIN_AGENT[domain]] += outcome


@rule
def settle(rules: Rules, payments: np.ndarray) -> None:
    """Turn an utterance's payments into the chosen scheme's rewards."""
    if rules.team_reward:
        team = (
            payments[TURN_PART]
            + payments[BONUS_PART]
            + payments[FALSE_POSITIVE_PART]
            + payments[OUTCOME_PART]
        )
        for agent in range(AGENT_COUNT):
            payments[agent] = team
        payments[SYSTEM_PAY] = team
    else:
        payments[USER_AGENT] = payments[USER_PART]
        for agent in range(USER_AGENT + 1, AGENT_COUNT):
            payments[SYSTEM_PAY] += payments[agent]
