"""What a value means, in goals, searches and answers."""

import pytest
from scripted import ACORN, STAY, TABLE, TO_ELY, Play, scored

from multiwoz_env import InputError
from multiwoz_env.engine.world import load_world
from multiwoz_env.ontology import ROW_SLOTS


def as_played(domain, info):
    return Play({domain: {"info": info}}).env.transcript()["goal"][domain]["info"]


@pytest.mark.parametrize(
    ("domain", "parts", "cause"),
    [
        ("train", {"info": TO_ELY | {"leaveAt": "before 10:00"}}, "leave can only be the earliest time"),
        ("train", {"info": TO_ELY | {"arriveBy": "after 18:00"}}, "arrive can only be the latest time"),
        ("taxi", {"info": {"leaveAt": "by 10:00"}}, "leave can only be the earliest time"),
        ("restaurant", {"book": TABLE | {"time": "after 7pm"}}, "time can only be one exact time"),
        ("hotel", {"book": STAY | {"people": "2+"}}, "is not a whole number"),
        ("hotel", {"book": STAY | {"day": "!monday"}}, "is not a day"),
        *(
            ("hotel", {part: {slot: value}}, "is a comparison or a negation")
            for part in ("info", "fail_info")
            for slot, value in [
                *(("stars", stars) for stars in ("<4", ">= 4", "≤4", "4+", "-4", "at least 4", "4 or more")),
                *(("pricerange", price) for price in ("!expensive", "!= expensive", "not expensive")),
                *(("name", "!avalon"), ("name", "!acorn"), ("type", "!hotels"), ("area", "!any")),
            ]
        ),
    ],
)
def test_a_comparison_or_negation_is_refused(domain, parts, cause):
    with pytest.raises(InputError, match=cause):
        Play({domain: parts})


def test_a_bound_may_say_what_its_slot_means():
    info = as_played("train", TO_ELY | {"leaveAt": "After 9:15", "arriveBy": "before 6pm"})
    assert (info["leaveAt"], info["arriveBy"]) == ("09:15", "18:00")


@pytest.mark.parametrize(
    ("domain", "slot", "given", "meant"),
    [
        ("restaurant", "name", "nandos city center", "nandos city centre"),
        ("hotel", "name", "finches b&b", "finches bed and breakfast"),
        ("hotel", "name", "city center north bed & breakfast", "city centre north b and b"),
        ("attraction", "name", "St. Catharine's College", "saint catharine's college"),
        ("attraction", "name", "all saint 's church", "all saints church"),
        ("attraction", "name", "christ college", "christ's college"),
        ("attraction", "name", "the junction theater", "the junction"),
        ("taxi", "destination", "finches b & b", "finches bed and breakfast"),
        ("taxi", "destination", "home", "home"),
        ("train", "destination", "london liverpool st", "london liverpool street"),
        ("attraction", "type", "parks", "park"),
        ("attraction", "type", "swimming pools", "swimmingpool"),
        ("hotel", "type", "guesthouses", "guesthouse"),
        ("restaurant", "food", "gastropubs", "gastropub"),
    ],
)
def test_a_loose_name_or_plural_is_the_value_meant(domain, slot, given, meant):
    assert as_played(domain, {slot: given}) == {slot: meant}


def test_every_value_of_the_database_is_itself():
    world = load_world()
    for domain, slots in ROW_SLOTS.items():
        for slot in set(slots) - {"arrive", "leave"}:
            for text in {row[slot] for row in world.tables[domain]}:
                value = world.codec.known_value(domain, slot, text)
                assert world.codec.decode(value, {}).lower() == text.lower()


@pytest.mark.parametrize(
    ("answer", "right"),
    [
        ("type=guest houses", True),
        ("type=hotels", False),
        ("type=!guesthouse", False),
        ("stars=<4", False),
        ("parking=none", True),
        ("internet=none", True),
        ("area=none", False),
    ],
)
def test_an_answer_is_read_as_it_was_meant(answer, right):
    goal = {"hotel": {"info": ACORN, "reqt": [answer.partition("=")[0]]}}
    acts = ["hotel-inform-name=acorn guest house", f"hotel-inform-{answer}"]
    assert scored(goal, [], acts)["strict_success"] == right


def test_parking_none_is_a_yes_even_where_that_is_wrong():
    name = next(row["name"] for row in load_world().tables["hotel"] if row["parking"] == "no")
    goal = {"hotel": {"info": {"name": name}, "reqt": ["parking"]}}
    scores = scored(goal, [], [f"hotel-inform-name={name}", "hotel-inform-parking=none"])
    assert (scores["success"], scores["strict_success"]) == (True, False)
