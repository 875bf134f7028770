"""Both reward schemes, and the end of a dialog."""

import numpy as np
import pytest
from scripted import ACORN, ITALIAN, SAY_ITALIAN, SAY_STAY, SAY_TO_ELY, STAY, TO_ELY, Play, actions_for

import multiwoz_env

PHONE = {"restaurant": {"info": ITALIAN, "reqt": ["phone", "address"]}}
ROOM = {"hotel": {"info": ACORN, "book": STAY}}
ANSWERS = "restaurant-inform-name restaurant-inform-phone restaurant-inform-addr"


def test_the_dialog_ends_after_the_reply_to_end():
    play = Play(PHONE)
    play.user("end")
    assert (play.terminated, play.sees("system", "user_ended")) == (False, {"user_ended"})
    play.system()
    assert (play.terminated, play.truncated, play.env.agents) == (True, False, [])


def test_max_turns_terminates_and_pays():
    play = Play(PHONE, max_turns=2)
    play.turn(SAY_ITALIAN, ANSWERS)
    assert not play.terminated
    play.turn("restaurant-inform-none", "restaurant-inform-name")
    assert (play.terminated, play.paid) == (True, {"user": 20, "general": 20, "restaurant": 20})


def test_max_cycles_truncates_and_pays_nothing():
    play = Play(PHONE, max_cycles=2)
    play.turn(SAY_ITALIAN, ANSWERS)
    assert (play.terminated, play.truncated, play.paid) == (False, True, {})


@pytest.mark.parametrize(
    ("acts", "paid"), [("", {"user": -5}), ("hotel-inform-area", {"user": -5}), ("end", {})]
)
def test_the_user_pays_for_saying_nothing(acts, paid):
    play = Play(PHONE)
    play.user(acts)
    assert play.paid == paid


def test_the_user_pays_per_request_for_each_constraint_still_to_say():
    play = Play(PHONE)
    play.user("restaurant-inform-food restaurant-request-phone restaurant-request-addr")
    assert play.paid == {"user": -4}


@pytest.mark.parametrize(
    ("user", "system", "reward"),
    [
        (f"{SAY_ITALIAN} restaurant-request-phone restaurant-request-addr", "", 20),
        (f"{SAY_ITALIAN} restaurant-request-phone", "", -5),
        ("restaurant-inform-food", ANSWERS, -5),
    ],
)
def test_the_users_final_reward_needs_every_constraint_and_request(user, system, reward):
    play = Play(PHONE)
    play.turn(f"{user} end", system)
    assert play.paid["user"] == reward


@pytest.mark.parametrize(("first_reply", "last_reply", "reward"), [(ANSWERS, "", 20), ("", ANSWERS, -5)])
def test_a_request_is_spared_only_by_what_the_user_heard_before_it_left(first_reply, last_reply, reward):
    play = Play(PHONE)
    play.turn(SAY_ITALIAN, first_reply)
    play.turn("end", last_reply)
    assert play.paid["user"] == reward


def test_the_user_must_have_said_its_final_choice():
    play = Play({"hotel": {"info": ACORN, "book": STAY, "fail_book": {"stay": "5"}}})
    play.turn(f"hotel-inform-name {SAY_STAY} end")
    assert play.paid["user"] == -5


@pytest.mark.parametrize("gated", [True, False])
def test_a_domain_agent_pays_for_acting_uninvolved(gated):
    play = Play(PHONE, gated=gated)
    play.turn(SAY_ITALIAN, "restaurant-inform-name taxi-request-dest")
    assert play.paid == {"taxi": -5}


@pytest.mark.parametrize("acts", ["", "restaurant-nooffer-none"])
def test_an_involved_agent_pays_for_saying_nothing(acts):
    play = Play(PHONE)
    play.turn(SAY_ITALIAN, acts)
    assert play.paid == {"restaurant": -5}


def test_an_involved_agent_pays_per_unanswered_request():
    play = Play(PHONE)
    play.turn(
        f"{SAY_ITALIAN} restaurant-request-phone restaurant-request-addr restaurant-request-post",
        "restaurant-inform-post",
    )
    assert play.paid == {"restaurant": -2}


@pytest.mark.parametrize(("answers", "outcome"), [(ANSWERS, 20), ("restaurant-inform-phone", -5)])
def test_the_general_agent_and_those_ever_involved_share_the_outcome(answers, outcome):
    play = Play(PHONE)
    play.turn(SAY_ITALIAN, answers)
    play.turn("end")
    assert play.paid == {"user": outcome, "general": outcome, "restaurant": outcome}


@pytest.mark.parametrize(
    ("acts", "reward"), [("general-thank-none", -5), ("hotel-inform-day", -5), ("hotel-inform-name", 0)]
)
def test_the_general_agent_pays_for_silence_when_addressed(acts, reward):
    play = Play(ROOM)
    play.turn(acts)
    assert play.paid.get("general", 0) == reward


def test_an_unanswered_reference_costs_whoever_could_give_it():
    play = Play(ROOM)
    play.turn("hotel-inform-name hotel-request-ref", "hotel-inform-name")
    assert play.paid == {"general": -1}
    play = Play({"train": {"info": TO_ELY, "book": {"people": "2"}}})
    play.turn(f"{SAY_TO_ELY} train-request-ref", "train-inform-id")
    assert play.paid == {"train": -1}


def team_reward(play):
    assert len(play.paid) == 9
    (reward,) = set(play.paid.values())
    return reward


def test_the_team_pays_a_turn_and_gets_each_domains_bonus_once():
    play = Play(PHONE, reward="team")
    play.user(SAY_ITALIAN)
    assert play.paid == {}
    play.system("restaurant-inform-phone")
    assert team_reward(play) == -1
    play.turn("restaurant-inform-none", ANSWERS)
    assert team_reward(play) == -1 + 5
    play.turn("restaurant-inform-none", ANSWERS)
    assert team_reward(play) == -1
    play.turn("end")
    assert team_reward(play) == -1 + 20


def test_the_team_pays_for_the_first_mention_of_a_false_positive_but_not_of_a_reference_or_train_id():
    play = Play({"train": {"info": TO_ELY, "reqt": ["duration"], "book": {"people": "2"}}}, reward="team")
    for reward in (-1 - 1, -1):
        play.turn(SAY_TO_ELY, "train-inform-id train-inform-ticket train-inform-leave train-inform-ref")
        assert team_reward(play) == reward
    assert play.score["inform_fp"] == 3


@pytest.mark.parametrize(("judge", "reward"), [("strict", -1 - 5), ("paper", -1 + 5 + 20)])
def test_the_judge_decides_what_success_pays(judge, reward):
    play = Play(PHONE, reward="team", judge=judge)
    play.turn(f"{SAY_ITALIAN} end", f"{ANSWERS} booking-book-none")
    assert team_reward(play) == reward


def test_the_batched_env_gives_the_parts():
    env = multiwoz_env.batched_env(1)
    env.reset(seed=0, options={"goal": PHONE})

    def parts(names, agents):
        infos = env.step({agent: bits[None] for agent, bits in actions_for(names, agents).items()})[-1]
        return {name: part.item() for name, part in infos["reward_parts"].items() if np.any(part)}

    assert parts("restaurant-request-phone", ["user_0"]) == {"user": -3}
    assert parts("", multiwoz_env.SYSTEM_AGENTS) == {"system_silent": -5, "unanswered": -1, "turn": -1}
    assert parts(f"{SAY_ITALIAN} restaurant-request-addr end", ["user_0"]) == {}
    assert parts(f"{ANSWERS} restaurant-inform-post", multiwoz_env.SYSTEM_AGENTS) == {
        "user": 20,
        "turn": -1,
        "domain_bonus": 5,
        "false_positives": -1,
        "outcome": 20,
    }
