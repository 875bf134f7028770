"""Generated goals, the frozen suite, and goals that users give."""

import json
from collections import Counter

import numpy as np
import pytest
from scripted import ACORN, ITALIAN, STAY, TO_ELY, Play
from shared_data import SHARED, needs_shared

import multiwoz_env
from multiwoz_env import InputError
from multiwoz_env.database import embedded_tables
from multiwoz_env.engine.suites import BENCHMARK_FILE
from multiwoz_env.ontology import DOMAINS, find_slot


def generated(count, seed=0):
    env = multiwoz_env.batched_env(count)
    env.reset(seed=seed)
    return [env.batch.dialog(row).goal() for row in range(count)]


@pytest.fixture(scope="module")
def goals():
    return generated(20_000)


def rows_meeting(domain, info):
    """Written apart from the core, as a check on it."""
    rows = embedded_tables()[domain]
    for key, value in sorted(info.items(), key=lambda item: item[0] in ("leaveAt", "arriveBy")):
        slot = find_slot(domain, key)
        if slot == "leave":
            rows = [row for row in rows if row["leave"] >= value]
        elif slot == "arrive":
            rows = [row for row in rows if row["leave"] < row["arrive"] <= value]
        else:
            rows = [row for row in rows if row[slot] == value]
    return rows


def test_every_generated_goal_can_be_met_and_every_first_choice_fails(goals):
    for goal in goals:
        for domain, parts in goal.items():
            assert parts.get("reqt") or parts.get("book")
            assert domain == "taxi" or rows_meeting(domain, parts["info"])
            assert "fail_info" not in parts or not rows_meeting(domain, parts["fail_info"])
            assert parts.get("fail_book") != parts.get("book", {})


@needs_shared
@pytest.mark.parametrize("domain", DOMAINS)
def test_generated_goals_follow_the_published_generator(goals, domain):
    statistics = json.loads((SHARED / "reference" / "goal-statistics.json").read_text())
    published = statistics["published_generator"][domain]
    parts = [goal[domain] for goal in goals if domain in goal]
    # The published hospital goals ask for the phone alone.
    requests = [
        [slot for slot in part.get("reqt", []) if domain != "hospital" or slot == "phone"] for part in parts
    ]
    measured = {
        "mean_constraints": np.mean([len(part["info"] | part.get("same_as", {})) for part in parts]),
        "mean_requests": np.mean(list(map(len, requests))),
        "books": np.mean(["book" in part for part in parts]),
        "first_search_fails": np.mean(["fail_info" in part for part in parts]),
        "first_booking_fails_if_books": np.mean(
            ["fail_book" in part for part in parts if "book" in part] or [0]
        ),
    }
    if domain == "police":  # the published goals never ask for its postcode, and the corpus's do
        assert measured.pop("mean_requests") == pytest.approx(2.05, rel=0.1)
    if domain == "taxi":  # the published generator often leaves out a place that ours links
        assert measured.pop("mean_constraints") == 3
    assert measured == pytest.approx({name: published[name] for name in measured}, rel=0.1)
    share = sum(weight for order, weight in statistics["domain_orders"].items() if domain in order.split("+"))
    assert len(parts) / len(goals) == pytest.approx(share, rel=0.1)


def test_the_benchmark_has_the_papers_mix():
    suite = list(map(json.loads, BENCHMARK_FILE.read_text().splitlines()))
    assert Counter(map(len, suite)) == {1: 2, 2: 746, 3: 252}


def test_a_goal_depends_on_seed_row_and_episode_alone():
    def second_goal(turns):
        env = multiwoz_env.system_parallel_env()
        env.reset(seed=7)
        for _ in range(turns):
            env.step({"system": np.ones(172, np.int8)})
        env.reset()
        return env.transcript()["goal"]

    assert second_goal(0) == second_goal(2)
    assert generated(3, seed=7) == generated(50, seed=7)[:3] != generated(3, seed=8)


def test_an_env_plays_each_goal_of_a_suite_once_before_any_twice():
    suite = [
        {"hotel": {"info": {"name": row["name"]}, "reqt": ["phone"]}} for row in embedded_tables()["hotel"]
    ]
    env = multiwoz_env.parallel_env(goals=suite)
    played = [
        (env.reset(seed=3 if episode == 0 else None), env.transcript()["goal"])[1]
        for episode in range(len(suite))
    ]
    assert sorted(map(str, played)) == sorted(map(str, suite))


def as_played(goal):
    return Play(goal).env.transcript()["goal"]


def test_a_fail_info_that_rows_match_is_dropped():
    goal = {"restaurant": {"info": ITALIAN, "reqt": ["phone"]}}
    assert as_played({"restaurant": goal["restaurant"] | {"fail_info": {"food": "indian"}}}) == goal


def test_a_partial_fail_book_is_completed():
    goal = as_played({"hotel": {"info": ACORN, "book": STAY, "fail_book": {"stay": 5}}})
    assert goal["hotel"]["fail_book"] == STAY | {"stay": "5"}


@pytest.mark.parametrize(
    ("given", "name"), [("ask", "ask restaurant"), ("meze bar restaurant", "meze bar"), ("Nandos", "nandos")]
)
def test_a_name_without_an_exact_match_matches_by_prefix(given, name):
    assert as_played({"restaurant": {"info": {"name": given}, "reqt": ["phone"]}})["restaurant"]["info"] == {
        "name": name
    }


def test_what_corpus_and_convlab_goals_add_is_ignored():
    hotel = {
        "info": ACORN,
        "fail_info": {},
        "reqt": {"phone": "?"},
        "book": STAY | {"invalid": False},
        "booked": "?",
    }
    goal = {"taxi": {}, "message": ["Find a hotel"], "topic": {"hotel": True}, "Hotel": hotel}
    assert as_played(goal) == {"hotel": {"info": ACORN, "reqt": ["phone"], "book": STAY}}


@pytest.mark.parametrize(
    ("goal", "message"),
    [
        (
            {"hotel": {"info": {"area": "mars"}, "reqt": ["phone"]}},
            'no hotel in the database meets {"area": "mars"}',
        ),
        ({"train": {"info": TO_ELY | {"departure": "norwich"}}}, "no train in the database meets"),
        ({"hotle": {"info": ACORN}}, "unknown domain 'hotle'; did you mean 'hotel'"),
        ({"hotel": {"infos": ACORN}}, "hotel: unknown part 'infos'"),
        ({"hotel": {"info": {"colour": "red"}}}, "hotel: info: unknown slot 'colour'"),
        ({"hotel": {"info": ACORN, "reqt": ["fax"]}}, "hotel: reqt: unknown slot 'fax'"),
        ({"hotel": {"info": ACORN, "reqt": "phone"}}, "expected a list of slots"),
        ({"hotel": {"info": ACORN, "book": STAY | {"day": "someday"}}}, "'someday' is not a day of the week"),
        ({"hotel": {"info": ACORN, "book": STAY | {"people": "many"}}}, "'many' is not a whole number"),
        ({"hotel": {"info": ACORN, "book": STAY | {"people": -2}}}, "'-2' is not a whole number"),
        ({"hotel": {"info": ACORN, "book": STAY | {"people": "1 or 2"}}}, "is not a whole number"),
        ({"hotel": {"info": ACORN, "book": STAY | {"people": "1-2"}}}, "is not a whole number"),
        ({"hotel": {"info": ACORN, "fail_book": STAY}}, "a `fail_book` but no `book`"),
        ({"train": {"info": TO_ELY | {"leaveAt": "soonest"}}}, "'soonest' is not a time"),
        ({"train": {"info": TO_ELY | {"leaveAt": 7}}}, "'7' is not a time"),
        (
            {"train": {"info": TO_ELY, "fail_info": {"departure": "oxford"}}},
            "only attractions, hotels and restaurants",
        ),
        ({"restaurant": {"info": {"name": "pizza hut"}}}, "could be pizza hut city centre or"),
        ({"hotel": {"info": {"area": "x" * 501}}}, "over the limit of 500"),
        ({}, "the goal is empty"),
        ("hotel", "expected a JSON object"),
    ],
)
def test_a_bad_goal_is_refused_with_the_reason(goal, message):
    with pytest.raises(InputError) as error:
        Play(goal)
    assert message in str(error.value)
