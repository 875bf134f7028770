"""A user's own database: nothing in it is merged or passed over in silence."""

import json

import pytest
from scripted import scored

import multiwoz_env
from multiwoz_env import InputError
from multiwoz_env.database import embedded_tables
from multiwoz_env.engine.world import load_world

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def folder_with(folder, **tables):
    for domain, rows in tables.items():
        (folder / f"{domain}_db.json").write_text(json.dumps(rows))
    return folder


def is_right(folder, slot, answer):
    goal = {"attraction": {"info": {"name": "a"}, "reqt": [slot]}}
    acts = [["attraction", "inform", "name", "a"], ["attraction", "inform", slot, answer]]
    transcript = {"goal": goal, "turns": [{"speaker": "system", "acts": acts}]}
    return multiwoz_env.score_transcripts([transcript], folder)[0]["strict_success"]


DIFFERENT = [
    ("address", "1-3 High Street", "13 High Street"),
    ("entrance fee", "2,50 €", "250 €"),
    ("address", "मोती महल", "माता महल"),
]
ALIKE = [("area", "Downtown", "Central"), ("type", "park", "parks"), ("entrance fee", "5 €", "5 $")]


@pytest.mark.parametrize(("slot", "true", "other"), DIFFERENT + ALIKE)
def test_distinct_values_stay_distinct(tmp_path, slot, true, other):
    folder_with(tmp_path, attraction=[{"name": "b", slot: other}, {"name": "a", slot: true}])
    assert is_right(tmp_path, slot, true.upper())
    assert not is_right(tmp_path, slot, other)


@pytest.mark.parametrize(("slot", "true", "other"), DIFFERENT)
def test_other_digits_or_vowels_are_no_loose_spelling(tmp_path, slot, true, other):
    assert not is_right(folder_with(tmp_path, attraction=[{"name": "a", slot: true}]), slot, other)


def test_a_loose_spelling_must_fit_one_value_of_its_column(tmp_path):
    hotels = [{"name": "a", "area": "Downtown"}, {"name": "b", "area": "Central"}]
    codec = load_world(folder_with(tmp_path, hotel=hotels, attraction=hotels[:1])).codec
    assert codec.decode(codec.known_value("attraction", "area", "centre"), {}) == "Downtown"
    with pytest.raises(InputError, match="'centre' could be Downtown or Central"):
        codec.check_value("hotel", "area", "centre")


def test_a_phone_number_may_be_grouped():
    goal = {"hotel": {"info": {"name": "acorn guest house"}, "reqt": ["phone"]}}
    answer = ["hotel-inform-name=acorn guest house", "hotel-inform-phone=01223 353 888"]
    assert scored(goal, [], answer)["strict_success"]


def test_a_jsonl_table_is_read_unless_it_is_the_second(tmp_path):
    (tmp_path / "hotel_db.jsonl").write_text('{"name": "a"}\n{"name": "b"}\n')
    assert [row["name"] for row in load_world(tmp_path).tables["hotel"]] == ["a", "b"]
    with pytest.raises(InputError, match="a second file for hotel"):
        load_world(folder_with(tmp_path, hotel=[{"name": "c"}]))


def test_unknown_files_and_columns_are_named(tmp_path):
    rows = [{"name": "a", "cuisine": "thai"}, {"name": "b", "phone_number": "1", "adress": "x"}]
    (tmp_path / "hotels.csv").touch()
    with pytest.warns(UserWarning) as caught:
        load_world(folder_with(tmp_path, restaurant=rows))
    files, columns = (str(warning.message) for warning in caught)
    assert "ignored the files 'hotels.csv'" in files
    assert "ignored the columns 'cuisine', 'phone_number', 'adress'" in columns


def test_multiwozs_own_extras_pass_without_a_warning(tmp_path):
    venue = {"name": "a", "id": "1", "location": [52, 0], "pricerange": "cheap"}
    folder_with(
        tmp_path,
        attraction=[venue | {"openhours": "?"}],
        hotel=[venue | {"price": {"single": "50"}, "takesbookings": "yes", "n": "x"}],
        restaurant=[venue | {"introduction": "", "signature": "", "type": "restaurant"}],
        taxi={"taxi_colors": ["pink"], "taxi_types": ["tram"], "taxi_phone": ["^[0-9]{10}$"]},
        bus=[],
    )
    for name in ("README.txt", "ontology.json", ".DS_Store"):
        (tmp_path / name).touch()
    assert load_world(tmp_path).tables["hotel"][0]["price"] == "cheap"


def test_two_columns_that_disagree_are_refused(tmp_path):
    with pytest.raises(InputError, match="address: another column gives 'x'"):
        load_world(folder_with(tmp_path, hotel=[{"name": "a", "addr": "x", "address": "y"}]))


def test_the_old_invalid_taxi_file_gives_the_embedded_taxis(tmp_path):
    path = tmp_path / "taxi_db.json"
    path.write_text("""[\n "taxi_colors" : ["green", 'pink'],\n "taxi_types": ['fiat'] ]""")
    with pytest.warns(UserWarning, match="the embedded taxis are used"):
        tables = load_world(folder_with(tmp_path, hotel=[{"name": "a"}])).tables
    assert (tables["taxi"], len(tables["hotel"])) == (embedded_tables()["taxi"], 1)
    path.write_text('{"taxi_colors": ["green"')
    with pytest.raises(InputError, match="not valid JSON"):
        load_world(tmp_path)


@pytest.mark.parametrize("track", ["standard", "trip"])
def test_a_link_follows_the_branch_of_a_chain_that_the_user_was_told_of(tmp_path, track):
    phones = {"north": "111111", "south": "222222"}
    folder_with(
        tmp_path,
        restaurant=[{"name": "wok", "food": "thai", "area": area, "phone": phones[area]} for area in phones],
        attraction=[{"name": f"{area} gallery", "area": area, "phone": phones[area]} for area in phones],
    )
    goal = {
        "restaurant": {"info": {"food": "thai"}, "reqt": ["phone"]},
        "attraction": {"reqt": ["phone"], "same_as": {"area": "restaurant"}},
    }
    options = {"track": track, "mishear": 0, "database": tmp_path, "save": tmp_path / ".saved"}
    assert multiwoz_env.evaluate("agenda", goals=[goal] * 20, **options)["overall"]["strict_success"] == 1
    dialogs = list(map(json.loads, (tmp_path / ".saved").read_text().splitlines()))
    heard = [
        frozenset(act[3] for turn in one["turns"] for act in turn["acts"] if act[1:3] == ["inform", "phone"])
        for one in dialogs
    ]
    assert set(heard) == {frozenset([phone]) for phone in phones.values()}
    assert all(scores["strict_success"] for scores in multiwoz_env.score_transcripts(dialogs, tmp_path))
