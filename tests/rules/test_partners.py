"""The agenda user and the rule system."""

import gymnasium
import numpy as np
import pytest
from scripted import ACORN, ITALIAN, STAY, TO_ELY, actions_for
from shared_data import SHARED, needs_shared

import multiwoz_env
from multiwoz_env import SYSTEM_AGENTS
from multiwoz_env.cli.workloads import scripted_actions
from multiwoz_env.database import embedded_tables

PHONE = {"hotel": {"info": ACORN, "reqt": ["phone"]}}


def test_the_pair_solves_the_benchmark():
    overall = multiwoz_env.evaluate()["overall"]
    assert overall["strict_success"] >= 0.995
    assert overall["strict_f1"] >= 0.995
    assert overall["turns"] <= 8


def test_the_pair_solves_fresh_goals():
    assert multiwoz_env.evaluate(goals="generated", dialogs=10_000)["overall"]["strict_success"] >= 0.995


@needs_shared
def test_the_pair_solves_the_corpus_goals():
    overall = multiwoz_env.evaluate(goals=SHARED / "multiwoz" / "test.json.zip")["overall"]
    assert overall["dialogs"] == 1000
    assert overall["strict_success"] >= 0.995


def test_confirming_is_what_copes_with_noise():
    refined, plain = (
        multiwoz_env.evaluate(system=name, goals="generated", track="noisy")["overall"]
        for name in ("rule", "rule-plain")
    )
    assert refined["strict_success"] > 0.97 > 0.7 > plain["strict_success"]


def test_a_learner_can_do_all_that_the_pair_does():
    """Their bits, played back through the public actions, win as they do."""
    env, verdicts = multiwoz_env.batched_env(64), []
    env.reset(seed=0)
    for user, system in zip(*scripted_actions(64, 30), strict=True):
        assert ((user[:, :-1].sum(axis=1) >= 1) & (user[:, :-1].sum(axis=1) <= 4)).all()
        env.step({"user_0": user})
        verdicts += env.step({"system": system})[-1]["strict_success"].tolist()
    assert len(verdicts) > 200
    assert all(verdicts)


def test_the_rule_system_is_a_function_of_its_observation():
    env, replies = multiwoz_env.batched_env(512, context=True), {}
    env.reset(seed=0)
    for user, system in zip(*scripted_actions(512, 20), strict=True):
        for observation, action in zip(env.step({"user_0": user})[0]["general_0"], system, strict=True):
            assert replies.setdefault(observation.tobytes(), action.tobytes()) == action.tobytes()
        env.step({"system": system})
    assert len(replies) < 512 * 20  # so some observations did come twice


class Agenda:
    """The agenda user against a system that is played by hand."""

    def __init__(self, goal, seed=0, **options):
        self.env = multiwoz_env.system_parallel_env(**options)
        self.env.reset(seed=seed, options={"goal": goal})

    def reply(self, names=""):
        self.env.step(actions_for(names, SYSTEM_AGENTS))
        return {"-".join(act[:3]): act[3] for act in self.env.transcript()["turns"][-1]["acts"]}


def test_the_agenda_user_answers_questions():
    assert Agenda(PHONE).reply("hotel-request-area")["hotel-inform-area"] == "dontcare"


def test_the_agenda_user_asks_again():
    user = Agenda(PHONE)
    assert [list(user.reply()) for _ in range(3)] == [["hotel-request-phone"]] * 3


def test_the_agenda_user_corrects():
    user = Agenda({"hotel": {"info": {"area": "north"}, "reqt": ["phone"]}}, mishear=1.0)
    assert user.reply("hotel-inform-area")["hotel-inform-area"] == "north"


def test_the_agenda_user_falls_back():
    user = Agenda(
        {"restaurant": {"info": {"food": "thai"}, "fail_info": {"food": "welsh"}, "reqt": ["phone"]}}
    )
    assert user.reply("restaurant-nooffer-none")["restaurant-inform-food"] == "thai"


def test_the_agenda_user_gives_up_after_twenty_turns():
    user = Agenda(PHONE)
    while user.env.agents:
        user.reply()
    assert user.env.score()["turns"] == 20


def test_the_agenda_user_varies_with_the_seed():
    goal = {"restaurant": {"info": ITALIAN, "reqt": ["phone"]}}
    assert len({str(Agenda(goal, seed).env.transcript()["turns"]) for seed in range(20)}) > 3


def rule_replies(goal, *turns):
    env = gymnasium.make("MultiWOZ/User-v0").unwrapped
    env.reset(seed=0, options={"goal": goal})
    for names in turns:
        env.step(actions_for(names, ["user_0"])["user_0"])
    return [{"-".join(act[:3]): act[3] for act in turn["acts"]} for turn in env.transcript()["turns"][1::2]]


def test_the_rule_system_recommends_a_row_and_stays_with_it():
    goal = {"restaurant": {"info": ITALIAN, "reqt": ["phone"]}}
    first, second = rule_replies(goal, "restaurant-inform-food", "restaurant-request-phone")
    (row,) = [
        row for row in embedded_tables()["restaurant"] if row["name"] == first["restaurant-recommend-name"]
    ]
    assert second == {"restaurant-inform-phone": row["phone"]}


def test_the_rule_system_asks_for_what_a_booking_lacks_and_then_books():
    goal = {"hotel": {"info": ACORN, "book": STAY}}
    asking, booking = rule_replies(
        goal, "hotel-inform-name hotel-inform-day", "hotel-inform-stay hotel-inform-people"
    )
    assert {act for act in asking if act.startswith("booking")} == {
        "booking-request-people",
        "booking-request-stay",
    }
    assert {"booking-book-ref", "booking-book-day", "booking-book-people", "booking-book-stay"} <= set(
        booking
    )


def test_the_rule_system_asks_for_the_rest_of_a_journey():
    (reply,) = rule_replies({"train": {"info": TO_ELY, "reqt": ["price"]}}, "train-inform-dest")
    assert {"train-request-day", "train-request-depart"} <= set(reply)


@pytest.mark.parametrize("track", list(multiwoz_env.TRACKS))
def test_demonstrations_are_the_scripted_pairs_turns(track):
    pairs = multiwoz_env.demonstrations(50, seed=3, track=track)
    turns = multiwoz_env.evaluate(goals="generated", dialogs=50, seed=3, track=track)["overall"]["turns"]
    assert len(pairs.dialog) == round(50 * turns)
    assert np.array_equal(pairs.user_actions[:, :-1], pairs.system_observations[:, 172:251])
