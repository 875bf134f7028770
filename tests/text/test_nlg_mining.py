import json
import random

import pytest
from click.testing import CliRunner
from small_corpus import official_corpus

from multiwoz_env.cli.data import data
from multiwoz_env.corpus.dialogs import CorpusDialog, CorpusTurn, find_value
from multiwoz_env.errors import InputError
from multiwoz_env.text.mining import load_mined, mine_templates, mined_path
from multiwoz_env.text.nlg import Nlg

THAI_IN_THE_WEST = (("restaurant", "inform", "food", "thai"), ("restaurant", "inform", "area", "west"))
BOOKED = [("booking", "request", "day", "?"), ("booking", "book", "ref", "ZZ99")]


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("MULTIWOZ_ENV_CACHE", str(tmp_path / "cache"))


def mined_from(text):
    spans = tuple(span for act in THAI_IN_THE_WEST if (span := find_value(text, act)))
    return mine_templates([CorpusDialog("D", None, {}, (CorpusTurn("user", text, THAI_IN_THE_WEST, spans),))])


def test_a_mined_template_takes_new_values_and_written_ones_say_the_rest():
    nlg = Nlg(mined=mined_from("Thai , out west , if you do n't mind ."))
    acts = [("restaurant", "inform", "area", "east"), ("restaurant", "inform", "food", "greek")]
    assert nlg.say("user", acts, random.Random(0)) == "greek, out east, if you don't mind."
    longer = nlg.say("user", [*acts, ("taxi", "inform", "leave", "09:15")], random.Random(0))
    assert longer.startswith("greek, out east") and "09:15" in longer
    assert "out east" not in nlg.say("system", acts, random.Random(0))


@pytest.mark.parametrize(
    "text",
    [
        "thai in the west , and cheap",
        "thai in the west for 4",
        "thai in the west for four",
        "thai in the west on mondays",
        "thai in the west , like golden wok",
        "thai in the west , like Smith 's",
        "thai in the west with parking",
        "thai in the west , yes thai",
        "thai over there",
    ],
)
def test_a_turn_with_a_value_baked_in_is_rejected(text):
    assert mined_from(text).count() == 0


def test_mined_templates_are_cached_and_used_only_when_asked_for(tmp_path):
    with pytest.raises(InputError, match="multiwoz-env data mine"):
        load_mined("val")
    (tmp_path / "val.json").write_text(json.dumps(official_corpus()))
    assert CliRunner().invoke(data, ["mine", "--corpus", str(tmp_path / "val.json")]).exit_code == 0
    assert (
        Nlg(mined=load_mined("val")).say("system", BOOKED, random.Random(0))
        == "Done, quote ZZ99. Which day, though?"
    )
    assert "quote" not in Nlg().say("system", BOOKED, random.Random(0))


@pytest.mark.parametrize(
    "stored", [[], {"format": 0}, {"format": 1, "templates": {"user hotel-inform-area": ["In the {3}."]}}]
)
def test_a_damaged_cache_is_refused(stored):
    mined_path("val").parent.mkdir(parents=True)
    mined_path("val").write_text(json.dumps(stored))
    with pytest.raises(InputError, match=r"val\.json"):
        load_mined("val")
