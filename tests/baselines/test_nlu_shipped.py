import json
import random
import shutil
from dataclasses import asdict
from unittest import mock

import huggingface_hub
import pytest
import torch
import transformers
from click.testing import CliRunner
from shared_data import ROOT

from multiwoz_baselines.nlu import load_nlu
from multiwoz_baselines.nlu.bert import BertFeatures
from multiwoz_baselines.nlu.synthetic import DATA_FOLDER
from multiwoz_baselines.nlu.table6 import format_table6, score_on_templates
from multiwoz_baselines.nlu.training import RECIPES
from multiwoz_baselines.nlu.words import split_words, tidied
from multiwoz_baselines.results import read_table6
from multiwoz_env.cli import main
from multiwoz_env.database import embedded_tables
from multiwoz_env.encoding.codec import checked_acts
from multiwoz_env.errors import InputError
from multiwoz_env.text.nlg import Nlg
from multiwoz_env.text.templates import spoken_value


@pytest.fixture(scope="module")
def milu():
    return load_nlu("milu")


@pytest.fixture(scope="module")
def hcenlu():
    try:
        return load_nlu("hcenlu")
    except InputError as error:
        if "Hugging Face" not in str(error):
            raise
        pytest.skip("needs the encoder from the Hugging Face hub")


def test_milu_understands_the_systems_templates(milu):
    assert score_on_templates(milu, turns=400)["system"]["f1"] > 0.99


def test_milu_reads_every_venues_name_and_address(milu):
    nlg, rng = Nlg(), random.Random(0)
    turns = [
        [(domain, "recommend", "name", row["name"]), (domain, "inform", "addr", spoken_value(row["addr"]))]
        for domain in ("attraction", "hotel", "restaurant")
        for row in embedded_tables()[domain]
    ]
    heard = milu.understand([nlg.say("system", acts, rng) for acts in turns], speaker="system")
    assert [acts for acts, found in zip(turns, heard, strict=True) if set(acts) != set(found)] == []


def test_hcenlu_understands_the_users_templates(hcenlu):
    assert score_on_templates(hcenlu, turns=120)["user"]["f1"] > 0.9


def test_values_come_back_as_they_were_typed(hcenlu):
    (acts,) = hcenlu.understand(["need a TRAIN to Kings Lynn leaving after 7pm for two people"], [[]], "user")
    assert {act[2:] for act in acts} == {("dest", "Kings Lynn"), ("leave", "7pm"), ("people", "two")}


def test_the_context_settles_a_bare_answer(hcenlu):
    contexts = [
        ["i need a train", "For the train, which day is it for?"],
        ["book the restaurant for 2", "For the booking, what day is it for?"],
    ]
    assert hcenlu.understand(["tuesday", "tuesday"], contexts, "user") == [
        [("train", "inform", "day", "tuesday")],
        [("restaurant", "inform", "day", "tuesday")],
    ]


def test_apostrophes_may_be_left_out():
    typed, corpus = (
        "Im sure it doesnt matter, whats it important",
        "I 'm sure it does n't matter , what 's it important",
    )
    assert split_words(tidied(typed)) == split_words(corpus)


@pytest.mark.parametrize("name", ["milu", "hcenlu"])
def test_odd_text_gives_valid_acts(name, request):
    nlu = request.getfixturevalue(name)
    texts = ["", " \n", "\u200b", "\udcff", "\0", "İ 🚂 火车", "x" * 9000, "a taxi to ely " * 9000]
    heard = nlu.understand(texts, [[text] for text in texts], "user")
    assert heard[:2] == [[], []]
    assert [checked_acts(acts) for acts in heard] == heard
    assert nlu.understand([], [], "user") == []


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("hello", [[]], "user"), "list of strings"),
        ((["hello"], ["hi"], "user"), "a context must be a list"),
        ((["hello"], [], "user"), "as many contexts"),
        ((["hello"], [[]], "robot"), "unknown speaker"),
    ],
)
def test_bad_arguments_name_their_cause(milu, arguments, cause):
    with pytest.raises(InputError, match=cause):
        milu.understand(*arguments)


def test_without_the_hub_hcenlu_says_what_to_do_and_milu_works(monkeypatch):
    def unreachable(*arguments, **options):
        raise OSError("no connection")

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", unreachable)
    monkeypatch.setattr(transformers.AutoTokenizer, "from_pretrained", unreachable)
    with pytest.raises(InputError, match=r"bert-base.*Connect once"):
        BertFeatures(torch.device("cpu"))
    with pytest.raises(InputError, match=r"Connect once.*'milu'"):
        load_nlu("hcenlu")
    assert load_nlu("milu").understand(["Goodbye."], speaker="system") == [
        [("general", "bye", "none", "none")]
    ]


def test_bert_and_its_tokenizer_are_pinned(monkeypatch):
    revisions = []

    def from_pretrained(name, **options):
        revisions.append(options.get("revision"))
        return torch.nn.Identity()

    for kind in (transformers.AutoTokenizer, transformers.BertModel):
        monkeypatch.setattr(kind, "from_pretrained", from_pretrained)
    BertFeatures(torch.device("cpu"))
    assert revisions == ["86b5e0934494bd15c9632b12f734a8a67f723594"] * 2


def test_the_encoder_is_pinned(hcenlu, monkeypatch):
    download = mock.Mock(wraps=huggingface_hub.hf_hub_download)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    load_nlu("hcenlu")
    assert download.call_args.kwargs == {"revision": "1110a243fdf4706b3f48f1d95db1a4f5529b4d41"}


@pytest.mark.parametrize(("name", "recipe"), [("hcenlu", RECIPES["tuned"]), ("milu", RECIPES["milu"])])
def test_a_shipped_nlu_is_a_whole_run_of_the_commands_recipe(name, recipe):
    record = json.loads((DATA_FOLDER / name / "checkpoint.json").read_text())
    assert record["settings"] == json.loads(json.dumps(asdict(recipe) | {"ranks": 1}))
    assert (record["progress"]["iterations"], record["origin"]["weights"]) == (recipe.epochs, None)


def test_a_folder_of_format_1_opens_whole(tmp_path):
    shutil.unpack_archive(ROOT / "tests/samples/nlu-1.zip", tmp_path)
    nlu = load_nlu(tmp_path)
    assert nlu.network.description().items() <= json.loads((tmp_path / "nlu.json").read_text()).items()
    assert nlu.understand(["Done, quote XY77ZW21. Which day, though?"], speaker="system") == [
        [("booking", "book", "ref", "XY77ZW21"), ("booking", "request", "day", "?")]
    ]
    options = ["train", "hcenlu", "--variant", "milu", "--out", str(tmp_path)]
    assert "holds a model already" in CliRunner().invoke(main, options).output


def test_table_6_of_format_1_opens_whole():
    path = ROOT / "tests/samples/table6-1.json"
    assert read_table6(path) == json.loads(path.read_text())
    assert "100.0 (83)" in format_table6(read_table6(path))


def test_the_shipped_files_are_small_and_the_manual_has_their_figures():
    assert sum(path.stat().st_size for path in DATA_FOLDER.rglob("*.*")) < 28e6
    assert format_table6(read_table6()) in (ROOT / "docs/nlu.md").read_text(encoding="utf-8")
