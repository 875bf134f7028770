"""What each side may see."""

import json

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from scripted import ACORN, ITALIAN, STAY, Play, fixed_bits
from shared_data import SHARED, needs_shared

import multiwoz_env
from multiwoz_env import ACTS, FEATURES, OBSERVATION_LAYOUT
from multiwoz_env.ontology import FALSE_POSITIVE_SLOTS, find_slot


def test_blocks_have_their_documented_sizes():
    sizes = {
        role: [block.stop - block.start for block in blocks.values()]
        for role, blocks in OBSERVATION_LAYOUT.items()
    }
    assert sizes == {"user": [172, 79, 31, 34, 31, 7, 3, 1], "system": [172, 79, 32, 37, 7, 24, 2, 2, 1, 1]}


@needs_shared
def test_acts_and_features_are_the_papers():
    spaces = json.loads((SHARED / "reference" / "spaces.json").read_text())
    assert {f"{agent}_0": tuple(acts) for agent, acts in spaces["acts"].items()} == ACTS
    assert list(FEATURES["system"]["belief"]) == spaces["belief_constraints"]
    assert list(FEATURES["system"]["requests"]) == spaces["belief_requests"]
    assert list(FEATURES["user"]["to_say"]) == spaces["goal_constraints"]
    assert list(FEATURES["user"]["requests"]) == spaces["goal_requests"]
    assert {domain: sorted(slots) for domain, slots in FALSE_POSITIVE_SLOTS.items()} == spaces[
        "false_positive_slots"
    ]
    for domain, slots in spaces["goal_slot_to_act_slot"].items():
        assert {spelling: find_slot(domain, spelling) for spelling in slots} == slots


def test_due_and_active_alternate():
    play = Play({"hotel": {"info": ACORN, "book": STAY}})
    for user_is_due, move in ((True, play.user), (False, play.system), (True, play.user)):
        assert (bool(play.sees("user", "due")), bool(play.sees("system", "due"))) == (
            user_is_due,
            not user_is_due,
        )
        assert (play.infos["user_0"]["active"], play.infos["taxi_0"]["active"]) == (
            user_is_due,
            not user_is_due,
        )
        move()


def test_state_is_both_observations():
    play = Play({"hotel": {"info": ACORN, "book": STAY}})
    play.turn("hotel-inform-name", "hotel-inform-area")
    assert np.array_equal(
        play.env.state(), np.concatenate([play.observations["user_0"], play.observations["taxi_0"]])
    )


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.integers(0, 2**32), st.booleans())
def test_the_system_sees_nothing_of_the_goal_but_what_was_said(seed, gated):
    """Users with different goals who say the same look the same, until a booking is refused."""
    user_bits, system_bits = fixed_bits(f"u{seed}", (5, 80), 0.25), fixed_bits(f"s{seed}", (5, 172), 0.3)
    user_bits[:, -1] = 0
    real, expected = multiwoz_env.parallel_env(gated=gated), []
    real.reset(seed=seed)
    for user, system in zip(user_bits, system_bits, strict=True):
        expected.append(real.step({"user_0": user})[0]["general_0"])
        real.step({"system": system})

    class Parrot:
        def reset(self, goal):
            self.turns = iter(real.transcript()["turns"][::2])

        def respond(self, acts):
            return next(self.turns)["acts"]

        def is_terminated(self):
            return False

    other = multiwoz_env.system_parallel_env(Parrot(), gated=gated)
    goal = {"restaurant": {"info": ITALIAN, "reqt": ["phone"]}}
    actual = [other.reset(seed=seed, options={"goal": goal})[0]["general_0"]]
    actual += [other.step({"system": system})[0]["general_0"] for system in system_bits[:-1]]
    for seen, wanted in zip(actual, expected, strict=True):
        if wanted[OBSERVATION_LAYOUT["system"]["booking_refused"]].any():
            break
        assert np.array_equal(seen, wanted)


def test_private_observations_show_a_domain_agent_only_its_own_features_and_what_was_said_aloud():
    goal = {"hotel": {"info": ACORN, "book": STAY}}
    shared, private = Play(goal), Play(goal, private_observations=True)
    for play in (shared, private):
        play.user("hotel-inform-name general-greet-none")
    names = np.array([name for block in FEATURES["system"].values() for name in block])
    assert set(names[private.observations["hotel_0"] > 0]) == {
        "hotel-inform-name",
        "hotel-name",
        "hotel-1",
        "due",
    }
    assert set(names[private.observations["train_0"] > 0]) == {"train-5", "due"}
    assert set(names[private.observations["general_0"] > 0]) == {"general-greet-none", "hotel", "due"}
    assert np.array_equal(private.observations["user_0"], shared.observations["user_0"])
    private.system("hotel-inform-name")
    assert set(names[private.observations["train_0"] > 0]) == {"train-5", "hotel-inform-name"}
