"""Goal files, transcripts and database folders, as people really save them."""

import contextlib
import json
import pickle
import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scripted import ACORN, STAY, Play

import multiwoz_env
from multiwoz_env import InputError, files
from multiwoz_env.ontology import DOMAINS, SLOTS

GOALS = [
    {"hotel": {"info": ACORN, "book": STAY}},
    {"taxi": {"info": {"leaveAt": "19:00", "departure": "Café Müller"}, "reqt": ["phone"]}},
]
LINES = "".join(json.dumps(goal, ensure_ascii=False) + "\n" for goal in GOALS)
HOTEL = {
    "name": "Hôtel Un",
    "area": "docks",
    "pricerange": "cheap",
    "stars": 3,
    "parking": True,
    "phone": None,
}


def digest_of(path, data):
    path.write_bytes(data if isinstance(data, bytes) else data.encode())
    return multiwoz_env.evaluate(goals=path)["goals_digest"]


@pytest.mark.parametrize(
    "data",
    [
        LINES.encode("utf-8-sig"),
        LINES.encode("utf-16"),
        LINES.replace("\n", "\r\n"),
        "\n" + LINES.replace("\n", "\n \n"),
        LINES.strip(),
        unicodedata.normalize("NFD", LINES),
        LINES.replace("ller", "ller\\u0000"),
        json.dumps(GOALS, indent=2),
        "\n".join(json.dumps(goal, indent=2) for goal in GOALS),
        LINES.upper().replace("CAFÉ MÜLLER", "Café Müller"),
        LINES.replace('"2"', "2").replace('"3"', "3.0").replace("19:00", "7pm"),
    ],
)
def test_a_goal_file_reads_the_same_however_it_was_saved(tmp_path, data):
    assert digest_of(tmp_path / "mes données.json", data) == digest_of(tmp_path / "clean.jsonl", LINES)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("", "the file is empty"),
        (LINES.encode("cp1252"), "line 2: not UTF-8 text"),
        (LINES[:-10], "line 2: not valid JSON"),
        (LINES + '\n{"hotel": {"info": {"area": "mars"}}}', "line 4: no hotel in the database meets"),
        ('{"hotel": {}, "hotel": {}}', "the key 'hotel' is given twice"),
        ("[" * 100_000, "line 1: not valid JSON"),
    ],
)
def test_an_error_names_the_file_line_and_cause(tmp_path, data, message):
    with pytest.raises(InputError) as error:
        digest_of(tmp_path / "goals.jsonl", data)
    assert str(error.value).startswith(str(tmp_path / "goals.jsonl"))
    assert message in str(error.value)


def test_a_file_past_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "goals.jsonl").open("wb") as file:
        file.truncate(files.MAX_FILE_BYTES + 1)
    with pytest.raises(InputError, match="larger than the limit"):
        multiwoz_env.evaluate(goals=tmp_path / "goals.jsonl")


@pytest.mark.parametrize("track", list(multiwoz_env.TRACKS))
@pytest.mark.parametrize(
    ("user", "system"), [("population", "rule"), ("fickle", "random"), ("random", "say-everything")]
)
def test_saved_transcripts_score_as_they_were_played(tmp_path, track, user, system):
    path = tmp_path / "saved.jsonl"
    report = multiwoz_env.evaluate(user, system, "generated", dialogs=60, track=track, save=path)
    scores = multiwoz_env.score_transcripts([value for _, value in files.read_records(path)])
    assert scores == [value["verdict"] for _, value in files.read_records(path)]
    for name in ("strict_success", "success", "turns"):
        assert sum(each[name] for each in scores) / 60 == pytest.approx(report["overall"][name])
    tp, fp = (sum(each[name] for each in scores) for name in ("inform_tp", "inform_fp"))
    assert tp / (tp + fp) == pytest.approx(report["overall"]["inform_precision"])
    assert {
        cause: sum((each["failure"] or "").startswith(cause) for each in scores)
        for cause in report["failures"]
    } == report["failures"]


def test_a_failed_evaluation_leaves_the_old_transcripts(tmp_path):
    path = tmp_path / "saved.jsonl"
    path.write_text("kept")
    with pytest.raises(InputError):
        multiwoz_env.evaluate(system=lambda seen: seen, save=path)
    assert (path.read_text(), list(tmp_path.iterdir())) == ("kept", [path])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"turns": [{"speaker": "clerk", "acts": []}]}, "turn 1: unknown speaker 'clerk'"),
        ({"turns": [{"speaker": "user"}]}, "the turn has no 'acts'"),
        ({"turns": [{"speaker": "user", "acts": []}] * 1001}, "over the limit of 1000 turns"),
        ({"booked": {"hotel": {"name": "ritz"}}}, "booked hotel: no row has"),
        ({"booked": {"train": {"day": "monday"}}}, "several rows have"),
        ({"format": 2}, "newer than this release"),
    ],
)
def test_a_bad_transcript_is_refused(change, message):
    with pytest.raises(InputError, match=message):
        multiwoz_env.score_transcripts([{"goal": GOALS[0], "turns": []} | change])


@pytest.fixture
def database(tmp_path):
    (tmp_path / "Hotel_DB.json").write_text(json.dumps([HOTEL], ensure_ascii=False), encoding="utf-8-sig")
    (tmp_path / "taxi_db.json").write_text('[{"taxi_colors": ["pink"], "taxi_types": ["tram"]}]')
    return tmp_path


def test_a_database_folder_replaces_the_tables_that_it_has(database):
    play = Play({"hotel": {"info": {"area": "Docks"}, "reqt": ["phone"]}}, database=database, gated=False)
    play.env = pickle.loads(pickle.dumps(play.env))
    said = play.turn(
        "hotel-inform-area", "hotel-inform-name hotel-inform-parking hotel-inform-phone taxi-inform-car"
    )
    assert [value for (value,) in said.values()] == ["Hôtel Un", "yes", "unknown", "pink tram"]
    report = multiwoz_env.evaluate(goals="generated", database=database)
    assert (report["overall"]["strict_success"], report["database"][:7]) == (1, "sha256:")


def test_transcripts_of_an_odd_database_score_as_they_were_played(tmp_path):
    night = {"departure": "a", "destination": "b", "day": "monday", "leaveAt": "20:10", "arriveBy": "06:20"}
    tables = {
        "hotel": [{"name": "Chain", "pricerange": "$" * size, "phone": str(size)} for size in (1, 2, 3)],
        "attraction": [{"name": "The Green", "entrance fee": "none"}],
        "train": [night | {"trainID": "N1"}, night | {"trainID": "N2", "leaveAt": "05:00"}],
    }
    for domain, rows in tables.items():
        (tmp_path / f"{domain}_db.json").write_text(json.dumps(rows))
    report = multiwoz_env.evaluate(goals="generated", dialogs=200, database=tmp_path, save=tmp_path / "saved")
    transcripts = [value for _, value in files.read_records(tmp_path / "saved")]
    assert report["overall"]["strict_success"] == 1
    assert all(each["strict_success"] for each in multiwoz_env.score_transcripts(transcripts, tmp_path))
    assert {t["goal"].get("hotel", {}).get("info", {}).get("pricerange") for t in transcripts} > {"$", "$$$"}
    with pytest.raises(InputError, match="played on the database sha256:"):
        multiwoz_env.score_transcripts(transcripts)


def test_saving_keeps_a_link_and_refuses_a_folder(tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "target")
    multiwoz_env.evaluate(dialogs=1, save=tmp_path / "link")
    assert (tmp_path / "link").is_symlink() and (tmp_path / "target").read_text()
    with pytest.raises(InputError, match="not a regular file"):
        multiwoz_env.evaluate(dialogs=1, save=tmp_path)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("hotels_db.json", [], "unknown domain 'hotels'"),
        ("attraction_db.json", [], "the file is empty"),
        ("attraction_db.json", [{"area": "east"}], "attraction_db.json: item 1: the row has no name"),
        ("attraction_db.json", [{"name": "a"}] * 20_001, "over the limit of 20000"),
        ("train_db.json", [{"leaveAt": "dawn"}], "leaveAt: 'dawn' is not a time"),
    ],
)
def test_a_bad_database_is_refused(database, name, content, message):
    (database / name).write_text(json.dumps(content))
    with pytest.raises(InputError, match=message):
        multiwoz_env.parallel_env(database=database)


NAMES = st.sampled_from(
    [*DOMAINS, *SLOTS, "info", "reqt", "book", "fail_info", "fail_book", "domain_ordering"]
)
VALUES = st.sampled_from(
    ["north", "7pm", "29:59", "2", "²", "monday", "dontcare", "?", "ely", "00000001", "the", ""]
)
SCALARS = VALUES | st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5)
JSON = st.recursive(
    SCALARS | NAMES, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(NAMES, inner, max_size=3)
)
PARTS = st.dictionaries(
    st.sampled_from(["info", "fail_info", "book", "fail_book"]),
    st.dictionaries(st.sampled_from(["area", "day", "leave", "name", "people"]), SCALARS, max_size=2),
    max_size=2,
)
ANY_GOAL = JSON | st.dictionaries(st.sampled_from(DOMAINS), PARTS, max_size=2)


@settings(max_examples=200, derandomize=True, deadline=None)
@given(ANY_GOAL)
def test_any_goal_is_refused_or_can_be_met(goal):
    with contextlib.suppress(InputError):
        assert multiwoz_env.evaluate(goals=[goal])["overall"]["strict_success"] == 1


ACT_NAMES = [
    (domain, intent, slot)
    for domain, slots in multiwoz_env.ontology.ACT_SLOTS.items()
    for intent in multiwoz_env.ontology.INTENTS
    for slot in slots
    if (domain == "general") == (intent in multiwoz_env.ontology.GENERAL_INTENTS)
]
ACTS = st.lists(
    st.builds(lambda names, value: [*names, value], st.sampled_from(ACT_NAMES), SCALARS), max_size=8
)
TURNS = st.lists(
    st.fixed_dictionaries({"speaker": st.sampled_from(["user", "system"]), "acts": ACTS}), max_size=6
)


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.sampled_from(GOALS), TURNS | JSON, st.just({}) | JSON)
def test_any_transcript_is_refused_or_scored(goal, turns, booked):
    with contextlib.suppress(InputError):
        (scores,) = multiwoz_env.score_transcripts([{"goal": goal, "turns": turns, "booked": booked}])
        assert scores["success"] or not scores["strict_success"]
