"""Linked goals, and the references by which users give their values."""

import itertools
import json

import numpy as np
import pytest
from scripted import ACORN, STAY, TABLE, Play, scored

import multiwoz_env
from multiwoz_env import CONTEXT_FEATURES, CONTEXT_LAYOUT, InputError
from multiwoz_env.database import embedded_tables
from multiwoz_env.ontology import VENUES, find_slot

TABLES = embedded_tables()
MUSEUM = {"info": {"type": "museum"}, "reqt": ["phone"]}
NEARBY = {
    "attraction": MUSEUM,
    "restaurant": {"info": {}, "reqt": ["phone"], "same_as": {"area": "attraction"}},
}
RIDE = {
    "hotel": {"info": {"area": "north"}, "reqt": ["phone"]},
    "attraction": MUSEUM,
    "taxi": {"info": {"leaveAt": "10:00"}, "reqt": ["phone"]},
}


def generated(count, **options):
    env = multiwoz_env.batched_env(count, **options)
    env.reset(seed=0)
    return [env.batch.dialog(row).goal() for row in range(count)]


@pytest.fixture(scope="module")
def goals():
    return generated(20_000)


def rows_meeting(domain, info):
    """Written apart from the core, as a check on it."""
    wanted = {find_slot(domain, key): value for key, value in info.items()}
    return [row for row in TABLES[domain] if wanted.items() <= row.items()]


@pytest.mark.parametrize("track", ["standard", "trip"])
def test_every_goal_can_be_met_whichever_rows_are_offered(goals, track):
    followers = 0
    for goal in goals if track == "standard" else generated(20_000, track=track):
        assert track == "standard" or (
            2 <= len(goal) <= 4 and any("same_as" in parts for parts in goal.values())
        )
        for domain in set(VENUES) & set(goal):
            parts = goal[domain]
            follows = {
                key: source
                for key, source in parts.get("same_as", {}).items()
                if key in ("area", "pricerange")
            }
            choices = [
                {(key, row[find_slot(source, key)]) for row in rows_meeting(source, goal[source]["info"])}
                for key, source in follows.items()
            ]
            followers += not follows.keys() <= parts["info"].keys()
            for values in itertools.product(*choices):
                assert rows_meeting(domain, parts["info"] | dict(values))
    assert followers > 300


def gives(parts, key):
    return key in parts["info"] or key in parts.get("book", {})


@pytest.mark.parametrize(
    ("key", "among", "in_corpus"),
    [
        (None, lambda goal: True, 731 / 1999),
        ("departure", lambda goal: "taxi" in goal, 292 / 401),
        ("people", lambda goal: sum("book" in parts for parts in goal.values()) > 1, 1),
        ("day", lambda goal: sum(gives(parts, "day") for parts in goal.values()) > 1, 277 / 422),
        ("area", lambda goal: len(set(goal) & set(VENUES)) > 1, 176 / 653),
        ("pricerange", lambda goal: {"hotel", "restaurant"} <= set(goal), 55 / 191),
    ],
)
def test_links_come_at_the_rates_of_the_corpus(goals, key, among, in_corpus):
    links = [
        {key for parts in goal.values() for key in parts.get("same_as", ())} for goal in goals if among(goal)
    ]
    assert np.mean([key in keys if key else bool(keys) for keys in links]) == pytest.approx(
        in_corpus, rel=0.2
    )


@pytest.mark.parametrize(
    ("user", "track"), [("agenda", "standard"), ("fickle", "standard"), ("agenda", "trip")]
)
def test_every_linked_taxi_joins_the_venues_that_the_user_ended_up_with(tmp_path, user, track):
    multiwoz_env.evaluate(user, track=track, mishear=0, max_turns=40, save=tmp_path / "saved.jsonl")
    taxis = 0
    for dialog in map(json.loads, (tmp_path / "saved.jsonl").read_text().splitlines()):
        names = {act[0]: act[3] for turn in dialog["turns"][1::2] for act in turn["acts"] if act[2] == "name"}
        for key, slot in (("departure", "depart"), ("destination", "dest")):
            if source := dialog["goal"].get("taxi", {}).get("same_as", {}).get(key):
                taxis += 1
                assert dialog["booked"]["taxi"][slot] == names[source]
                assert dialog["booked"].get(source, {"name": names[source]})["name"] == names[source]
    assert taxis > 400


def test_generated_goals_read_back_as_they_are(goals):
    env = multiwoz_env.batched_env(500)
    env.reset(options={"goal": goals[:500]})
    assert [env.batch.dialog(row).goal() for row in range(500)] == goals[:500]


def test_a_taxi_without_places_runs_between_the_venues_and_comes_after_them():
    play = Play({"taxi": RIDE["taxi"]} | RIDE)
    assert list(play.env.transcript()["goal"].items()) == list(RIDE.items())
    (hotel,) = play.turn("hotel-inform-area", "hotel-recommend-name")["hotel-recommend-name"]
    (museum,) = play.turn("attraction-inform-type", "attraction-inform-name")["attraction-inform-name"]
    assert play.user("taxi-inform-depart taxi-inform-dest") == {
        "taxi-inform-depart": [hotel],
        "taxi-inform-dest": [museum],
    }


@pytest.mark.parametrize(
    ("route", "failure"),
    [
        (("avalon", "kambar"), None),
        (("kambar", "avalon"), None),
        (("the hotel", "the attraction"), None),
        (("worth house", "kambar"), "wrong booking details: taxi depart"),
    ],
)
def test_an_outside_taxi_may_join_its_venues_either_way(route, failure):
    goal = {
        "hotel": {"info": {"area": "north"}},
        "attraction": {"info": {"type": "nightclub"}},
        "taxi": RIDE["taxi"],
    }
    turns = [["hotel-inform-area=north"], ["hotel-inform-name=avalon"]]
    turns += [["attraction-inform-type=nightclub"], ["attraction-inform-name=kambar"]]
    turns += [[f"taxi-inform-depart={route[0]}", f"taxi-inform-dest={route[1]}", "taxi-inform-leave=10:00"]]
    assert scored(goal, *turns, ["taxi-inform-phone=0123"])["failure"] == failure


def test_a_linked_value_that_the_user_knows_is_filled_in():
    goal = {"hotel": {"info": ACORN, "book": STAY}, "train": {"same_as": {"People": "Hotel", "day": "hotel"}}}
    assert Play(goal).env.transcript()["goal"]["train"] == {
        "info": {"day": "monday"},
        "book": {"people": "2"},
        "same_as": {"day": "hotel", "people": "hotel"},
    }


@pytest.mark.parametrize(
    ("restaurant", "cause"),
    [
        ({"same_as": {"food": "hotel"}}, "unknown slot 'food'"),
        ({"same_as": {"area": "train"}}, "unknown domain for area"),
        ({"same_as": {"area": "attraction"}}, "does not give the attraction's area"),
        ({"same_as": {"people": "hotel"}}, "does not give the hotel's people"),
        ({"info": {"area": "east"}, "same_as": {"area": "hotel"}}, "can have no value of its own"),
        (
            {"info": {"pricerange": "cheap"}, "same_as": {"pricerange": "hotel"}},
            "is not the hotel's pricerange",
        ),
        ({"info": {"food": "korean"}, "same_as": {"area": "hotel"}}, "with some venues"),
        ({"info": {"area": "the same"}}, "not something that a user can want"),
    ],
)
def test_a_link_that_cannot_hold_is_refused(restaurant, cause):
    with pytest.raises(InputError, match=cause):
        Play({"hotel": {"info": {"pricerange": "moderate"}, "reqt": ["phone"]}, "restaurant": restaurant})


def context(play, block, agent="general_0"):
    bits = play.observations[agent][CONTEXT_LAYOUT["system"][block]]
    return {name for name, bit in zip(CONTEXT_FEATURES["system"][block], bits, strict=True) if bit}


def referring(goal=NEARBY, **options):
    play = Play(goal, references=True, context=True, **options)
    play.turn("attraction-inform-type", "attraction-recommend-name")
    assert play.user("restaurant-inform-area") == {"restaurant-inform-area": ["same area as the attraction"]}
    return play


def test_a_value_crosses_only_when_its_agent_says_it_while_it_is_pending():
    play = Play(NEARBY, references=True, context=True)
    play.turn("attraction-inform-type", "attraction-recommend-name attraction-inform-area")
    play.turn("restaurant-inform-area", "attraction-inform-name restaurant-request-area")
    assert (context(play, "pending"), context(play, "wanted")) == ({"restaurant-area"}, {"attraction-area"})
    assert play.user("restaurant-inform-area") == {"restaurant-inform-area": ["same area as the attraction"]}
    said = play.system("restaurant-inform-area attraction-inform-area")  # the source speaks first
    assert said["restaurant-inform-area"] == said["attraction-inform-area"]
    assert (context(play, "pending"), play.paid.get("attraction")) == (set(), None)


def test_a_value_is_stale_once_its_source_offers_another_row():
    play = referring()
    play.system("attraction-inform-area")
    play.env.batch.say(None, [[("attraction", "reqalts", "none", "none")]])
    play.env._due = 1
    play.system()
    assert context(play, "pending") == {"restaurant-area"}
    assert "restaurant-area" not in play.sees("system", "belief")


def test_what_the_user_has_said_resolves_at_once():
    goal = {
        "hotel": {"info": ACORN, "book": STAY},
        "restaurant": {"book": TABLE, "same_as": {"people": "hotel"}},
    }
    play = Play(goal, references=True, context=True)
    play.turn("hotel-inform-people")
    assert play.user("restaurant-inform-people") == {"restaurant-inform-people": ["same group as the hotel"]}
    assert context(play, "pending") == set()
    assert play.system("booking-book-people") == {"booking-book-people": ["2"]}


def test_a_fact_that_was_referred_to_is_no_false_positive_for_strict_f1():
    play = referring()
    play.system(
        "attraction-inform-area attraction-inform-phone restaurant-inform-name restaurant-inform-phone"
    )
    assert (play.score["inform_fp"], play.score["strict_f1"]) == (1, 1)


class Verbatim:
    """An outside user that reads its goal out, a domain a turn."""

    def reset(self, goal):
        self.turns = [
            [[domain, "inform", *item] for item in parts["info"].items()]
            + [[domain, "request", slot, "?"] for slot in parts["reqt"]]
            for domain, parts in goal.items()
        ]

    def respond(self, acts):
        return self.turns.pop(0) if self.turns else [["general", "bye", "none", "none"]]


@pytest.mark.parametrize("goal", [NEARBY, RIDE])
def test_an_outside_user_is_given_its_links_in_words_that_the_system_understands(goal):
    report = multiwoz_env.evaluate(Verbatim, "rule", [goal] * 20)
    assert (report["overall"]["strict_success"], report["goals"]) == (1, "given")


def test_rendering_shows_a_reference_and_who_answered_it():
    play = referring(render_mode="ansi")
    play.system("attraction-inform-area")
    for part in (
        "shares area with the attraction",
        "the same area as the attraction.",
        "attraction_0 answers the reference for restaurant area",
    ):
        assert part in play.env.render()


@pytest.mark.parametrize("order", list(itertools.permutations(VENUES)))
def test_a_chain_of_links_may_be_written_in_any_order(order):
    parts = {
        "hotel": {"info": {"area": "centre"}, "reqt": ["phone"]},
        "restaurant": {"info": {}, "reqt": ["phone"], "same_as": {"area": "hotel"}},
        "attraction": {"info": {}, "reqt": ["phone"], "same_as": {"area": "restaurant"}},
    }
    goal = {domain: parts[domain] for domain in order}
    assert multiwoz_env.evaluate(goals=[goal])["overall"]["strict_success"] == 1
    with pytest.raises(InputError, match="restaurant's area is itself linked"):
        multiwoz_env.evaluate(goals=[parts | {"hotel": {"info": {"stars": "4"}, "reqt": ["phone"]}}])
