import json
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from shared_data import SHARED, needs_shared
from small_corpus import official_corpus, official_dialog, unified_act, unified_dialog, write_zip

from multiwoz_env.corpus import reader
from multiwoz_env.corpus.reader import is_corpus, parse_corpus, read_corpus
from multiwoz_env.errors import InputError

pytestmark = pytest.mark.filterwarnings("ignore:ConvLab-3's unified layout")


def said(turn):
    return [turn.text[span.start : span.end] for span in turn.spans]


def test_a_dialog_has_a_clean_goal_and_the_projects_act_names():
    (dialog,) = parse_corpus(official_corpus())
    assert dialog.goal == {
        "hotel": {
            "info": {"pricerange": "cheap", "area": "north"},
            "book": {"people": "2", "day": "friday", "stay": "3"},
            "fail_book": {"stay": "4"},
            "reqt": ["postcode"],
        }
    }
    user, system = dialog.turns
    assert (user.speaker, system.speaker, dialog.split) == ("user", "system", None)
    assert system.acts == (("booking", "book", "ref", "AB12CD34"), ("booking", "request", "day", "?"))
    assert said(user) == ["cheap", "north", "two"]


def test_the_unified_layout_gives_the_same_dialog():
    assert parse_corpus([unified_dialog()]) == parse_corpus(official_corpus(), split="val")


@pytest.mark.parametrize(
    ("label", "act"),
    [
        (unified_act("hotel", "book", ""), ("booking", "book", "none", "none")),
        (unified_act("restaurant", "nobook", "book time", "19:00"), ("booking", "nobook", "time", "19:00")),
        (unified_act("restaurant", "offerbook", ""), ("booking", "inform", "none", "none")),
        (unified_act("hotel", "request", "area"), ("hotel", "request", "area", "?")),
        (unified_act("train", "book", ""), ("train", "offerbooked", "none", "none")),
        (unified_act("train", "request", "day"), ("train", "request", "day", "?")),
    ],
)
def test_unified_booking_acts_get_their_original_names(label, act):
    dialog = unified_dialog()
    dialog["turns"][1]["dialogue_acts"] = {"binary": [label]}
    assert parse_corpus([dialog])[0].turns[1].acts == (act,)


@pytest.mark.parametrize(
    ("text", "labels", "acts"),
    [
        (
            "All set.",
            ["hotel,book,", "hotel,inform,ref", "hotel,inform,name", "hotel,inform,book day"],
            ["booking-book-ref", "booking-book-name", "booking-book-day"],
        ),
        (
            "All set.",
            ["train,book,", "train,inform,ref", "train,inform,price"],
            ["train-offerbooked-ref", "train-offerbooked-ticket"],
        ),
        ("All set.", ["taxi,book,", "taxi,inform,type"], ["taxi-inform-car"]),
        ("It opens at 9.", ["attraction,inform,open hours"], ["attraction-inform-open"]),
        ("Shall I book a room?", ["hotel,inform,name"], ["hotel-inform-name", "booking-inform-none"]),
        ("Shall I book a seat?", ["train,offerbook,"], ["train-offerbook-none"]),
        ("They are fully booked.", [], ["booking-nobook-none"]),
    ],
)
def test_what_the_unified_layout_changed_is_restored_with_a_warning(text, labels, acts):
    dialog = unified_dialog()
    dialog["turns"][1]["utterance"] = text
    dialog["turns"][1]["dialogue_acts"] = {"binary": [unified_act(*label.split(",")) for label in labels]}
    with pytest.warns(UserWarning, match="guessed from the text"):
        assert ["-".join(act[:3]) for act in parse_corpus([dialog])[0].turns[1].acts] == acts


def test_spans_are_found_in_text_that_is_not_tokenized():
    corpus = official_corpus()
    corpus["D0"]["log"][1]["text"] = "Done, quote AB12CD34. Which day, though?"
    assert said(parse_corpus(corpus)[0].turns[1]) == ["AB12CD34"]


def test_a_span_past_the_text_is_dropped_and_its_act_kept():
    corpus = official_corpus()
    corpus["D0"]["log"][0]["span_info"][2][3:] = [40, 41]
    user = parse_corpus(corpus)[0].turns[0]
    assert (said(user), len(user.acts)) == (["cheap", "north"], 3)


def test_an_act_outside_the_ontology_is_left_out_with_a_warning():
    corpus = official_corpus()
    corpus["D0"]["log"][0]["dialog_act"]["Hotel-Inform"].append(["Aera", "east"])
    with pytest.warns(UserWarning, match="left out 1 .* 'Aera'"):
        assert len(parse_corpus(corpus)[0].turns[0].acts) == 3


def test_a_folder_of_zips_has_splits_by_file_name(tmp_path):
    write_zip(tmp_path / "train.json.zip", {"train.json": official_corpus(2, "A")})
    write_zip(tmp_path / "val.json.zip", {"val.json": official_corpus(1, "B")})
    (tmp_path / "val.json").write_text(json.dumps(official_corpus(1, "B")))
    (tmp_path / "ontology.json").write_text("{}")
    assert {one.id: one.split for one in read_corpus(tmp_path)} == {"A0": "train", "A1": "train", "B0": "val"}


def test_the_official_zip_has_splits_by_its_lists(tmp_path):
    members = {
        "MultiWOZ_2.1/data.json": {f"{name}.json": official_dialog() for name in "ABC"},
        "MultiWOZ_2.1/valListFile.txt": "\ufeffB.json\r\n",
        "MultiWOZ_2.1/testListFile.txt": "C.json\n",
        "MultiWOZ_2.1/hotel_db.json": [],
        "__MACOSX/data.json": "not JSON",
    }
    dialogs = read_corpus(write_zip(tmp_path / "MultiWOZ_2.1.zip", members))
    assert {one.id: one.split for one in dialogs} == {"A": "train", "B": "val", "C": "test"}


def test_json_lines_with_a_byte_order_mark(tmp_path):
    path = tmp_path / "my café.jsonl"
    lines = [json.dumps(unified_dialog() | {"original_id": name}) for name in "AB"]
    path.write_text("\r\n\r\n".join(lines), encoding="utf-8-sig")
    assert [dialog.id for dialog in read_corpus(path)] == ["A", "B"]


def test_two_copies_of_a_dialog_are_refused(tmp_path):
    for name in ("val.json", "test.json"):
        (tmp_path / name).write_text(json.dumps(official_corpus()))
    with pytest.raises(InputError, match="D0 is there twice"):
        read_corpus(tmp_path)


def test_layouts_without_goals_or_acts_say_what_to_download():
    without_acts = official_corpus()
    without_acts["D0"]["log"] = [{"text": "Hello"}]
    version_2_2 = [{"dialogue_id": "D0", "services": ["hotel"], "turns": []}]
    for corpus, cause in ((without_acts, "no user acts"), (version_2_2, "2.2's layout, which has no goals")):
        assert is_corpus(corpus)
        with pytest.raises(InputError, match=f"{cause}.*multiwoz-env data download"):
            parse_corpus(corpus)


@pytest.mark.parametrize("value", [None, 3, [], {}, {"hotel": {"info": {}}}, [{"goal": {}, "turns": []}]])
def test_goals_and_transcripts_are_not_corpora(value):
    assert not is_corpus(value)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "the file is empty"),
        (json.dumps(official_corpus())[:-9], "line 1: not valid JSON"),
        ('{"D0": {"log": [{"text": 5}]}}', "dialog D0: turn 1: 'text' must be text"),
        ('{"D0": {"goal": {"hotle": {"info": {}}}, "log": []}}', "did you mean 'hotel'"),
        (json.dumps({"D0": {"log": [{"text": "a" * 5001}]}}), "over the limit"),
    ],
    ids=["empty", "truncated", "type", "domain", "long"],
)
def test_a_bad_file_is_named_with_its_cause(tmp_path, content, cause):
    (tmp_path / "bad.json").write_text(content)
    with pytest.raises(InputError, match=f"bad.json: .*{cause}"):
        read_corpus(tmp_path / "bad.json")


@pytest.mark.parametrize("name", ["missing.zip", "missing.json", "."])
def test_a_missing_corpus_is_refused(tmp_path, name):
    with pytest.raises(InputError, match=r"No such file|no corpus files"):
        read_corpus(tmp_path / name)


def test_a_zip_that_is_cut_or_damaged_is_refused(tmp_path):
    path = write_zip(tmp_path / "val.json.zip", {"val.json": official_corpus(9)})
    whole = path.read_bytes()
    for damaged in (whole[:-30], whole[:90] + bytes(20) + whole[110:]):
        path.write_bytes(damaged)
        with pytest.raises(InputError, match="corrupt or truncated zip"):
            read_corpus(path)


def test_a_zip_that_unpacks_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(reader, "MAX_FILE_BYTES", 1 << 20)
    with pytest.raises(InputError, match="unpacks to more than the limit of 1 MiB"):
        read_corpus(write_zip(tmp_path / "val.json.zip", {"val.json": " " * (2 << 20)}))


def places(value):
    items = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    return [place for key, item in items for place in [(value, key), *places(item)]]


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(
    st.booleans(),
    st.integers(0, 999),
    st.sampled_from([None, True, -1, 1e99, "", "x", "(", [], [[]], {"a": 1}]),
)
@pytest.mark.filterwarnings("ignore:left out")
def test_a_wrong_value_anywhere_is_refused_or_read_into_sound_spans(unified, number, junk):
    corpus = [unified_dialog()] if unified else official_corpus()
    container, key = places(corpus)[number % len(places(corpus))]
    container[key] = junk
    try:
        (dialog,) = parse_corpus(corpus)
    except InputError:
        return
    assert all(0 <= span.start < span.end <= len(turn.text) for turn in dialog.turns for span in turn.spans)


@needs_shared
def test_the_real_files():
    folder = SHARED / "multiwoz"
    assert Counter(dialog.split for dialog in read_corpus(folder / "val.json.zip")) == {"val": 999}
    official = {dialog.id: dialog for dialog in read_corpus(folder / "samples/multiwoz21-data.json")}
    unified = {dialog.id: dialog for dialog in read_corpus(folder / "samples/convlab3-unified.json")}
    assert (len(official), len(unified)) == (5, 10)
    for name in official.keys() & unified.keys():
        assert official[name].goal == unified[name].goal
        for turns in zip(official[name].turns[1::2], unified[name].turns[1::2], strict=True):
            original, restored = ({act[:3] for act in turn.acts if act[0] == "booking"} for turn in turns)
            assert original == restored
    with pytest.raises(InputError, match="no goals or acts"):
        read_corpus(folder / "samples/multiwoz22-dialogues.json")
