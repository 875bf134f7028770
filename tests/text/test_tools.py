"""The database and the booking service, which need no NLU."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from multiwoz_env import InputError, ResetNeeded
from multiwoz_env.engine.batch import Batch
from multiwoz_env.engine.options import Options
from multiwoz_env.engine.suites import BENCHMARK_FILE, encode_goals
from multiwoz_env.files import read_records
from multiwoz_env.ontology import find_slot
from multiwoz_env.text_game.tool_schemas import tool_spelling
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
        assert json.dumps(Tools(batch).call(f"{call}_{domain}", arguments))
        try:
            assert isinstance(getattr(Tools(batch), call)(domain, **arguments), list | dict)
        except InputError as error:
            assert str(error)

    check()


def test_every_schema_names_arguments_and_values_that_its_tool_takes(batch):
    tools = Tools(batch)
    functions = [schema["function"] for schema in json.loads(json.dumps(tools.schemas))]
    assert len(functions) == 10
    for function in functions:
        for name, parameter in function["parameters"]["properties"].items():
            assert parameter["description"]
            for value in parameter.get("enum", [None]):
                result = tools.call(function["name"], {name: value})
                assert function["name"].startswith("book") or "error" not in result
                assert "unknown" not in result.get("error", "")


def test_no_enum_keeps_a_model_from_searching_for_what_a_user_wants(batch):
    properties = {
        s["function"]["name"]: s["function"]["parameters"]["properties"] for s in Tools(batch).schemas
    }
    checked = 0
    for _, goal in read_records(BENCHMARK_FILE):
        for domain in goal.keys() - {"taxi"}:
            for key, value in (
                *goal[domain].get("info", {}).items(),
                *goal[domain].get("fail_info", {}).items(),
            ):
                allowed = properties[f"search_{domain}"][tool_spelling(domain, find_slot(domain, key))].get(
                    "enum"
                )
                assert allowed is None or value in allowed
                checked += allowed is not None
    assert checked > 1000


def test_a_models_search_comes_in_pages_with_a_count(batch):
    tools = Tools(batch)
    assert len(json.dumps(first := tools.call("search_train"))) < 1500 and first["count"] == 2828
    pages = [tools.call("search_hotel", f'{{"area": "north", "page": {page}}}') for page in (1, '"2"', 3, 4)]
    assert [row["name"] for page in pages[:3] for row in page["rows"]] == [
        row["name"] for row in tools.search("hotel", area="north")
    ]
    assert (pages[0]["pages"], pages[3]) == (3, {"error": "page must be a whole number from 1 to 3, not 4"})


def test_a_train_is_found_by_its_id_and_booked_as_it_was_found(batch):
    tools = Tools(batch)
    assert [row["id"] for row in tools.search("train", trainID="tr 7409")] == ["TR7409"] * 2
    [row] = tools.call("search_train", {"train_id": "TR7409", "day": "monday"})["rows"]
    assert tools.call("book_train", row | {"people": 2})["booked"]
    assert batch.world.tables["train"][batch.dialog(0).ledger()["train"][0]]["leave"] == row["leave_at"]


@pytest.mark.parametrize(
    ("name", "arguments", "slot", "nearest"),
    [
        ("search_hotel", {"name": "acron", "area": "south"}, "name", "acorn guest house"),
        ("search_hospital", {"department": "cardio"}, "department", "cardiology"),
        ("search_restaurant", {"food": "itallian"}, "food", "italian"),
        ("search_restaurant", {"food": "korean", "area": "north"}, "area", "centre"),
        ("search_train", {"departure": "ely", "day": "monday", "leave_at": "23:50"}, "leave_at", "23:35"),
        ("book_hotel", {"name": "avallon", "day": "monday", "people": 2, "stay": 1}, "name", "avalon"),
    ],
)
def test_a_call_that_matches_nothing_names_the_near_values(batch, name, arguments, slot, nearest):
    result = Tools(batch).call(name, arguments)
    assert not result.get("rows") and not result.get("booked") and result["near"][slot][0] == nearest


@pytest.mark.parametrize(
    ("name", "arguments", "cause"),
    [
        ("search_hotels", "{}", "did you mean 'search_hotel'"),
        ("transcript", None, "unknown tool"),
        (None, None, "unknown tool"),
        ("search_hotel", '{"area": ', "not valid JSON"),
        ("search_hotel", "[" * 3000, "not valid JSON"),
        ("search_hotel", '["north"]', "a JSON object"),
        ("search_hotel", {"area": {"north"}}, "a JSON object"),
        ("search_hotel", {"area": "x" * 5000}, "over the limit"),
        ("search_train", {"leaves_at": "9:00"}, "did you mean 'leave_at'"),
        ("book_taxi", {"departure": "the hotel"}, "give the value or name itself"),
        ("book_hotel", {"day": "monday"}, "also needs name, people, stay"),
    ],
)
def test_a_models_mistake_is_a_result_that_a_transcript_can_hold(batch, name, arguments, cause):
    assert cause in Tools(batch).call(name, arguments)["error"]
    [call] = batch.dialog(0).tool_calls(0)
    assert len(json.dumps(call)) < 600 and batch.dialog(0).ledger() == {}


def test_a_model_cannot_book_while_no_dialog_is_running():
    assert Tools(Batch(1, Options())).call("book_taxi") == {"error": "no dialog is running"}
