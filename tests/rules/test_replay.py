"""Replaying a corpus."""

import numpy as np
import pytest
from shared_data import SHARED, needs_shared

import multiwoz_env
from multiwoz_env import ACTS, FEATURES, OBSERVATION_LAYOUT, SYSTEM_ACTS, SYSTEM_AGENTS, InputError
from multiwoz_env.corpus.reader import parse_corpus

GOAL = {
    "hotel": {"info": {"area": "north", "stars": "4"}, "book": {"people": "2"}},
    "police": {"reqt": ["phone"]},
}
LOG = [
    {"Police-Request": [["Phone", "?"]]},
    {"Police-Inform": [["Phone", "999"]], "Hotel-Inform": [["Name", "avalon"], ["Name", "limehouse"]]},
    {"Hotel-Inform": [["Area", "north"], ["People", "2"]]},
    {
        "Hotel-Inform": [["Area", "south"]],
        "Hotel-Select": [["Stars", "4"]],
        "Booking-Book": [["Ref", "AB12"]],
    },
    {"general-bye": [["none", "none"]]},
    {"general-bye": [["none", "none"]]},
]


def corpus(**goals):
    log = [{"text": "", "dialog_act": acts, "span_info": []} for acts in LOG]
    return parse_corpus({name: {"goal": goal, "log": log} for name, goal in goals.items()})


def named(names, rows):
    return [set(np.array(names)[row > 0]) for row in rows]


def seen(pairs, role, block):
    return named(
        FEATURES[role][block], getattr(pairs, f"{role}_observations")[:, OBSERVATION_LAYOUT[role][block]]
    )


@pytest.fixture(scope="module")
def pairs():
    return multiwoz_env.replay_corpus(corpus(first=GOAL))


def test_domains_come_in_order_of_mention_without_constraints_never_given(pairs):
    assert seen(pairs, "user", "requests")[0] == {"police-phone"}
    assert seen(pairs, "user", "to_say") == [set(), {"hotel-area", "hotel-people"}, set()]


def test_nothing_is_gated_or_inconsistent_and_unknown_acts_are_left_out(pairs):
    assert named(SYSTEM_ACTS, pairs.system_actions)[:2] == [
        {"police-inform-phone", "hotel-inform-name", "hotel-inform-name-2"},
        {"hotel-inform-area", "booking-book-ref"},
    ]
    assert not any(seen(pairs, "user", "inconsistency"))
    assert seen(pairs, "system", "booked")[2] == {"hotel"}


def test_the_last_user_turn_carries_end(pairs):
    assert ["end" in acts for acts in named(ACTS["user_0"], pairs.user_actions)] == [False, False, True]


def test_involvement_follows_the_user_turn(pairs):
    assert named(SYSTEM_AGENTS, pairs.involved) == [
        {"general_0", "police_0"},
        {"general_0", "hotel_0"},
        {"general_0"},
    ]


def test_a_dialog_with_a_bad_goal_is_left_out_with_a_warning():
    bad = {"hotel": {"book": {"people": "several"}}}
    with pytest.warns(UserWarning, match="left out 1 of 2 dialogs; dialog second: hotel: book"):
        assert len(multiwoz_env.replay_corpus(corpus(first=GOAL, second=bad)).dialog) == 3
    with pytest.raises(InputError, match="no dialog can be replayed"):
        multiwoz_env.replay_corpus(corpus(second=bad))


@needs_shared
def test_nearly_all_corpus_dialogs_end_with_nothing_left_to_say():
    pairs = multiwoz_env.replay_corpus(multiwoz_env.read_corpus(SHARED / "multiwoz" / "val.json.zip"))
    last = pairs.user_observations[pairs.user_actions[:, -1] == 1]
    assert len(last) == 999
    assert last[:, OBSERVATION_LAYOUT["user"]["to_say"]].any(axis=1).mean() < 0.05
