"""The database and the booking service, which need no NLU."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from multiwoz_env import InputError, ResetNeeded
from multiwoz_env.engine.batch import Batch
from multiwoz_env.engine.options import Options
from multiwoz_env.engine.suites import encode_goals
from multiwoz_env.text_game.tools import Tools

GOAL = {
    "hotel": {
        "info": {"name": "acorn guest house"},
        "book": {"day": "monday", "people": "2", "stay": "1"},
        "fail_book": {"stay": "3"},
    }
}


@pytest.fixture
def batch():
    batch = Batch(1, Options(), record=True)
    batch.seed(0)
    batch.start(goals=encode_goals([("goal", GOAL)], batch.world))
    return batch


def test_search_gives_the_rows_that_match_in_any_spelling(batch):
    expected = [
        row
        for row in batch.world.tables["restaurant"]
        if (row["area"], row["price"]) == ("centre", "moderate")
    ]
    assert len(expected) > 10
    found = Tools(batch).search(
        "Restaurant", area="city center", pricerange="moderately priced", food="dontcare"
    )
    assert found == expected
    assert Tools(batch).search("restaurant", food="martian", name=None) == []


def test_a_trains_times_are_bounds(batch):
    trains = Tools(batch).search("train", departure="ely", day="monday", leaveAt="9am", arriveBy="14:00")
    assert [train["leave"] for train in trains] == ["09:35", "11:35", "13:35"]


def test_rows_are_copies(batch):
    Tools(batch).search("police")[0]["phone"] = "999"
    assert Tools(batch).search("police")[0]["phone"] == "01223358966"


def test_the_goals_first_choice_is_refused_and_the_final_one_booked(batch):
    tools = Tools(batch)
    assert tools.book("hotel", name="acorn guest house", day="monday", people=2, stay=3) == {"booked": False}
    assert batch.dialog(0).ledger() == {}
    receipt = tools.book("hotel", name="Acorn Guest House", day="Mon", people="two", stay=1)
    assert receipt["booked"] and len(receipt["ref"]) == 8
    assert batch.dialog(0).ledger()["hotel"][1] == {
        "day": "monday",
        "people": "2",
        "stay": "1",
        "ref": receipt["ref"],
    }


def test_a_row_from_search_can_be_booked_and_a_later_booking_replaces_it(batch):
    tools = Tools(batch)
    first, second = tools.search("train", depart="ely", day="monday")[:2]
    assert tools.book("train", **first, people=2)["ref"] != tools.book("train", **second, people=2)["ref"]
    assert batch.world.tables["train"][batch.dialog(0).ledger()["train"][0]] == second


def test_a_taxi_comes_with_its_car_and_phone(batch):
    receipt = Tools(batch).book("taxi", depart="10 Mill Road", dest="nandos", leave="7pm")
    details = batch.dialog(0).ledger()["taxi"][1]
    assert (details["car"], details["phone"]) == (receipt["car"], receipt["phone"])
    assert (details["depart"], details["leave"]) == ("10 Mill Road", "19:00")


@pytest.mark.parametrize(
    ("call", "domain", "arguments", "cause"),
    [
        ("search", "hotle", {}, "did you mean 'hotel'"),
        ("search", "taxi", {}, "unknown domain to search"),
        ("search", "hotel", {"aera": "north"}, "did you mean 'area'"),
        ("search", "hotel", {"area": ["north"]}, "text or a number"),
        ("search", "train", {"leave": "soonest"}, "not a time"),
        ("book", "attraction", {"name": "kambar"}, "unknown domain to book"),
        ("book", "hotel", {"name": "the ritz", "day": "monday", "people": 2, "stay": 1}, "no row has"),
        ("book", "hotel", {"name": "avalon", "day": "monday"}, "also needs people, stay"),
        ("book", "hotel", {"name": "avalon", "day": "soon", "people": 2, "stay": 1}, "day of the week"),
        ("book", "hotel", {"name": "avalon", "day": "monday", "people": -2, "stay": 1}, "whole number"),
        ("book", "hotel", {"name": "avalon", "day": "monday", "people": 2, "stay": 0}, "can want"),
    ],
)
def test_bad_arguments_name_the_cause_and_book_nothing(batch, call, domain, arguments, cause):
    with pytest.raises(InputError, match=cause):
        getattr(Tools(batch), call)(domain, **arguments)
    assert batch.dialog(0).ledger() == {}


def test_booking_needs_a_running_dialog():
    with pytest.raises(ResetNeeded):
        Tools(Batch(1, Options())).book("taxi", leave="10:00")


def test_any_values_give_a_result_or_an_input_error(batch):
    values = st.one_of(
        st.text(max_size=12), st.integers(), st.none(), st.sampled_from(["avalon", "monday", "2"])
    )

    @settings(derandomize=True, max_examples=150, deadline=None, database=None)
    @given(
        st.sampled_from(["search", "book"]),
        st.sampled_from(["hotel", "train", "taxi"]),
        st.dictionaries(st.sampled_from(["name", "day", "people", "stay", "leave", "dest", "id"]), values),
    )
    def check(call, domain, arguments):
        try:
            assert isinstance(getattr(Tools(batch), call)(domain, **arguments), list | dict)
        except InputError as error:
            assert str(error)

    check()
