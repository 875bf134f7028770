"""The course of a dialog: its start, the three steps of an utterance, and its end."""

import numpy as np

from multiwoz_env.core import rewards, system, user
from multiwoz_env.core.bits import bit, clear, rule, wide
from multiwoz_env.core.generator import generate_goal
from multiwoz_env.core.intrinsics import copy_record
from multiwoz_env.core.links import follow_venues
from multiwoz_env.core.observations import due
from multiwoz_env.core.offers import set_count
from multiwoz_env.core.rng import derive, weighted
from multiwoz_env.core.scores import MET, failure, paper_success
from multiwoz_env.core.search import MATCHES
from multiwoz_env.core.state import DIALOG, PAYMENT_COUNT, RULES, Db, Dialog, Exchange, Workspace, record
from multiwoz_env.encoding.codes import DOMAIN_COUNT, FIELD_COUNT, SYSTEM, USER

# What one thread needs beside the dialogs.
WORKSPACE = record(("rules", RULES), ("matches", MATCHES), ("told", "i4", FIELD_COUNT), ("blank", DIALOG))

# A prime beyond any suite's size, so that a row meets every goal once before it meets one again.
_SUITE_STRIDE = 1_000_619
_TRIES = 16  # for a trip with a link, which a small database may not allow
NO_POSITION = -1


@rule
def start(d: Dialog, work: Workspace, db: Db, goals: np.ndarray, position: int) -> None:
    """Begin the next dialog: with the goal at `position`, else with one of `goals`, else with a fresh one."""
    key, row, episode, serial = d.key, d.row, d.episode, d.serial
    copy_record(d, work.blank)
    d.key, d.row, d.episode, d.serial = key, row, episode + 1, serial + 1
    dialog_key = derive(derive(key, row), episode)

    d.given_goal = position != NO_POSITION
    if len(goals):
        drawn = (derive(key, 0) % len(goals) + row + episode * _SUITE_STRIDE) % len(goals)
        copy_record(d.goal, goals[position if d.given_goal else drawn])
    else:
        d.rng.state = dialog_key
        for attempt in range(_TRIES):
            if attempt:
                copy_record(d.goal, work.blank.goal)
            generate_goal(d.goal, db, d.rng, wide(work.rules.linked_goals), work.matches)
            if d.goal.links or not work.rules.linked_goals:
                break
    # Set after the goal is drawn, so that no later draw betrays it.
    d.rng.state, d.noise_rng.state = derive(dialog_key, 1), derive(dialog_key, 2)
    d.partner_rng.state, d.salt = derive(dialog_key, 3), derive(dialog_key, 4)

    if work.rules.user_weights[0] < 1:
        d.user_drawn = weighted(d.partner_rng, work.rules.user_weights)
    d.script[USER], d.script[SYSTEM] = work.rules.user_scripts[d.user_drawn], work.rules.system_script

    goal = d.goal
    d.user.to_say, d.user.first_choice = goal.first_constraints, goal.differing
    d.user.requests, d.user.bookings = goal.requests, goal.bookings
    d.user.open = bit(wide(goal.order[0])) & goal.domains
    if work.rules.corpus:  # people's labels often leave out where the taxi goes
        d.user.to_say &= ~goal.implied
        goal.follows = 0
    if goal.follows:
        follow_venues(d, db, work.matches)
    for domain in range(DOMAIN_COUNT):
        set_count(d, domain, db.rows[domain].count)
    d.running = True


@rule
def begin(exchange: Exchange) -> None:
    clear(exchange.payments, PAYMENT_COUNT)
    exchange.said.count = exchange.refused = exchange.answered = 0
    exchange.ended = exchange.altered = False


@rule
def speak(d: Dialog, work: Workspace, db: Db, action: np.ndarray, exchange: Exchange) -> None:
    """Turn the due side's action bits into acts with values."""
    if due(d) == USER:
        user.speak(d, work.rules, action, exchange)
    else:
        if not work.rules.team_reward:
            rewards.pay_uninvolved(d, action, exchange.payments)
        system.speak(d, work.rules, db, action, exchange, work.matches)


@rule
def commit(d: Dialog, work: Workspace, db: Db, exchange: Exchange) -> None:
    """Update the speaker's own state from what it said."""
    if due(d) == USER:
        rewards.pay_user_turn(exchange, user.commit(d, exchange))
    else:
        rewards.pay_system_turn(
            d, system.commit(d, work.rules, db, exchange, work.told, work.matches), exchange.payments
        )


@rule
def hear(d: Dialog, work: Workspace, db: Db, exchange: Exchange) -> None:
    """Update the listener's state from what came through, and pass the turn."""
    rules = work.rules
    heard = exchange.heard if exchange.altered else exchange.said
    speaker = due(d)
    d.utterances += 1
    if speaker == USER:
        system.hear(d, db, heard, work.matches)
    else:
        first_mentions = user.hear(d, rules, heard, work.told)
        if d.goal.follows and d.user.renamed:
            follow_venues(d, db, work.matches)
        rewards.pay_progress(d, rules, db, first_mentions, work.matches, exchange.payments)
        d.terminated = d.user_ended or d.utterances >= 2 * rules.max_turns
    if d.terminated:
        d.success, d.strict_success = paper_success(d, db), failure(d, db, work.matches) == MET
        rewards.pay_end(d, rules, exchange.payments)
    d.truncated = not d.terminated and 0 < rules.max_utterances <= d.utterances
    d.running = not (d.terminated or d.truncated)
    rewards.settle(rules, exchange.payments)
