import json
import os
import random
import shutil
import signal
import subprocess
import sys
import zlib
from dataclasses import replace

import numpy as np
import pytest
import torch
from click.testing import CliRunner
from small_corpus import official_corpus

from multiwoz_baselines.cli.train_nlu import hcenlu_command
from multiwoz_baselines.nlu import Nlu, encoder, load_nlu
from multiwoz_baselines.nlu.augmentation import with_swapped_values, without_punctuation
from multiwoz_baselines.nlu.bert import BERT_WIDTH, BertFeatures, Pieces
from multiwoz_baselines.nlu.examples import Example
from multiwoz_baselines.nlu.layers import BiLstm
from multiwoz_baselines.nlu.model import new_network
from multiwoz_baselines.nlu.references import with_marked_references
from multiwoz_baselines.nlu.scoring import as_the_corpus_labels, score
from multiwoz_baselines.nlu.svm import Svmlu
from multiwoz_baselines.nlu.synthetic import (
    PHRASINGS,
    template_examples,
    training_examples,
    training_phrasebook,
)
from multiwoz_baselines.nlu.table6 import format_table6, measure_table6
from multiwoz_baselines.nlu.training import NluTrainer, Recipe, Splits, corpus_examples
from multiwoz_baselines.nlu.variants import VARIANTS
from multiwoz_baselines.nlu.vocabulary import Vocabulary
from multiwoz_baselines.nlu.words import split_words
from multiwoz_baselines.rl.run import Stopped, run
from multiwoz_env.corpus.dialogs import Span
from multiwoz_env.corpus.reader import parse_corpus
from multiwoz_env.errors import InputError
from multiwoz_env.text.phrasebook import written_phrasebook

CPU = torch.device("cpu")
DIALOGS = parse_corpus(official_corpus(3), "val")
USER, SYSTEM = corpus_examples(DIALOGS[:1])


class TwoPiecesAWord(BertFeatures):
    """Stands in for BERT, which these tests need not download. Its features depend on the batch."""

    def __init__(self, capacity=None):
        self.cache, self._capacity, self.encoded = {}, capacity, []

    def _encode(self, utterances):
        self.encoded += utterances
        for words in utterances:
            rng = torch.Generator().manual_seed(zlib.crc32(repr(utterances).encode()) + len(words))
            features = torch.randn(2 * len(words), BERT_WIDTH, generator=rng).bfloat16()
            self.cache[words] = Pieces(features, sorted([*range(len(words))] * 2))


@pytest.fixture
def small_encoder(monkeypatch):
    """Stands in for the hub's files: one layer of random weights, and two pieces a word."""

    def pretrained(name):
        rows = {"word": 200, "position": encoder.POSITIONS, "token_type": 2}
        width, kind = encoder.ENCODER_WIDTH, name.split(".")[1].removesuffix("_embeddings")
        outputs = 4 * width if "intermediate" in name else rows.get(kind, width)
        inputs = 4 * width if "0.output.dense" in name else width
        shape = (outputs,) if "bias" in name or "Norm" in name else (outputs, inputs)
        return (0.1 * torch.randn(shape, generator=torch.Generator().manual_seed(len(name)))).half()

    monkeypatch.setattr(encoder, "_LAYERS", 1)
    monkeypatch.setattr(encoder, "_pretrained", pretrained)
    monkeypatch.setattr(encoder, "_word_pieces", lambda word: [104 + ord(word[0]) % 90, 199])
    encoder.wordpieces.cache_clear()
    yield
    encoder.wordpieces.cache_clear()


def train(*arguments, **options):
    """One epoch."""
    trainer = NluTrainer(*arguments, **options)
    trainer.iterate(0, np.random.default_rng(0))
    return trainer.nlu


def manifest(folder):
    return json.loads((folder / "checkpoint.json").read_text())


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("nlu")
    (folder / "val.json").write_text(json.dumps(official_corpus(17)))
    options = f"--corpus {folder}/val.json --variant milu --epochs 60 --no-synthetic --out {folder}/model"
    result = CliRunner().invoke(hcenlu_command, options.split(), catch_exceptions=False)
    assert "F1 on 1 held-out dialogs" in result.output
    return folder / "model"


def test_the_command_trains_a_model_that_has_learnt_its_corpus(trained):
    assert load_nlu(trained).understand(["Done, quote XY77ZW21. Which day, though?"], speaker="system") == [
        [("booking", "book", "ref", "XY77ZW21"), ("booking", "request", "day", "?")]
    ]


def test_the_command_does_not_overwrite_a_model(trained):
    before = manifest(trained)
    options = f"--corpus {trained.parent}/val.json --variant milu --epochs 60 --no-synthetic --out {trained}"
    assert "F1 on 1 held-out" in CliRunner().invoke(hcenlu_command, options.split()).output
    for other, cause in (("--seed 1", "its seed is 0"), (f"--start {trained}", "its origin is")):
        with pytest.raises(InputError, match=f"holds another run: {cause}"):
            CliRunner().invoke(hcenlu_command, f"{options} {other}".split(), catch_exceptions=False)
    assert manifest(trained) == before


@pytest.mark.parametrize("variant", ["milu", "hcenlu", "tuned"])
def test_ctrl_c_leaves_a_model_that_works_and_resumes_exactly(variant, tmp_path, small_encoder):
    def trainer():
        return NluTrainer(Splits.of(DIALOGS), Recipe(variant, 3, 1, 40, (8, 8)), CPU, TwoPiecesAWord())

    whole, first = run(trainer(), tmp_path / "whole"), trainer()
    iterate = first.iterate
    first.iterate = lambda *arguments: signal.raise_signal(signal.SIGINT) or iterate(*arguments)
    with pytest.raises(Stopped, match="iteration 1 of 3"):
        run(first, tmp_path / "parts")
    assert load_nlu(tmp_path / "parts", bert=TwoPiecesAWord()).network.digest() != whole.model.digest()
    run(trainer(), tmp_path / "parts")
    ends = [manifest(tmp_path / name) for name in ("whole", "parts")]
    assert ends[0] | {"progress": 0} == ends[1] | {"progress": 0}


def test_another_process_draws_the_same_training_data():
    code = (
        "import torch; from small_corpus import official_corpus; "
        "from multiwoz_env.corpus.reader import parse_corpus; "
        "from multiwoz_baselines.nlu.training import *; "
        "splits = Splits.of(parse_corpus(official_corpus(3), 'val')); "
        "print(NluTrainer(splits, Recipe('milu', 1, 2, 2000), torch.device('cpu')).origin)"
    )
    settings = os.environ | {"PYTHONHASHSEED": "7", "PYTHONPATH": os.pathsep.join(sys.path)}
    theirs = subprocess.check_output([sys.executable, "-c", code], env=settings, text=True)
    assert theirs.strip() == str(NluTrainer(Splits.of(DIALOGS), Recipe("milu", 1, 2, 2000), CPU).origin)


def test_training_can_start_from_a_model_with_another_vocabulary(trained):
    earlier, splits = load_nlu(trained), Splits.of(DIALOGS)
    nlu = train(splits, Recipe("milu", epochs=1, synthetic_turns=80), CPU, start=earlier.network)
    assert nlu.vocabulary.labels != earlier.vocabulary.labels
    assert score(nlu.label([SYSTEM]), [SYSTEM])["overall"]["recall"] == 1
    with pytest.raises(InputError, match="cannot train the variant 'b' from a model of 'milu'"):
        train(splits, Recipe("b"), CPU, start=earlier.network)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format": 2}, "not a checkpoint of format 0"),
        ({"variant": "gpt"}, "unknown NLU variant"),
        ({"words": []}, "does not fit"),
        ({"labels": ["user hotel"]}, "not a speaker and an act"),
        ({"thresholds": {"intent": 2.0, "tag": 0.5}}, "thresholds.intent"),
        ({"labels": []}, "length >= 1"),
    ],
)
def test_a_mismatched_checkpoint_is_refused(trained, tmp_path, change, cause):
    path = shutil.copytree(trained, tmp_path / "copy") / "checkpoint.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(InputError, match=cause):
        load_nlu(path.parent)


def test_truncated_or_missing_weights_are_refused(trained, tmp_path):
    weights = next(shutil.copytree(trained, tmp_path / "copy").glob("*.safetensors"))
    weights.write_bytes(weights.read_bytes()[:-100])
    with pytest.raises(InputError, match="corrupt, truncated"):
        load_nlu(weights.parent)
    with pytest.raises(InputError, match="did you mean 'milu'"):
        load_nlu("mliu")


@pytest.mark.parametrize("variant", VARIANTS)
def test_each_head_sees_the_context_only_where_the_variant_says(variant, small_encoder):
    nlu = train(Splits.of(DIALOGS), Recipe(variant, epochs=1), CPU, TwoPiecesAWord())
    pair = [SYSTEM, replace(SYSTEM, context=("A taxi , then",))]
    nlu.batcher.prepare(pair)
    (intents, tags), (other_intents, other_tags) = (nlu.scores([one]) for one in pair)
    assert (not torch.equal(intents, other_intents)) == ("a4i" in variant or variant in ("hcenlu", "tuned"))
    assert (not torch.equal(tags, other_tags)) == ("s4t" in variant or variant in ("hcenlu", "tuned"))


def test_a_words_later_pieces_are_tagged_x():
    nlu = train(Splits.of(DIALOGS), Recipe("b", epochs=1), CPU, TwoPiecesAWord())
    nlu.batcher.prepare([USER])
    _, tags = nlu.batcher.targets([USER])
    assert "".join(nlu.vocabulary.tags[tag][-1] for tag in tags[0]) == "OXSXOXOXSXOXOXSXOX"


def test_padding_does_not_reach_the_states_of_a_text():
    lstm, inputs = BiLstm(4, 3).eval(), torch.randn(1, 7, 4)
    (padded, padded_last), (exact, exact_last) = (
        lstm(one, torch.tensor([5])) for one in (inputs, inputs[:, :5])
    )
    torch.testing.assert_close((padded[:, :5], padded_last), (exact, exact_last))


def test_the_encoder_reads_a_turn_the_same_in_any_batch(small_encoder, monkeypatch):
    monkeypatch.setattr("multiwoz_baselines.nlu.understanding.has_fast_bfloat16", lambda device: False)
    nlu = train(Splits.of(DIALOGS), Recipe("tuned", epochs=1), CPU)
    nlu.network.eval()
    longer = Example("user", "a taxi to ely " * 20, ("where to ? " * 30,) * 3)
    (intents, tags), (padded_intents, padded_tags) = nlu.scores([SYSTEM]), nlu.scores([SYSTEM, longer])
    torch.testing.assert_close(
        (padded_intents[:1], padded_tags[:1, : tags.shape[1]]), (intents, tags), atol=1e-3, rtol=1e-5
    )


def test_onenet_gives_one_domain_and_at_most_one_intent():
    examples = training_examples(160, random.Random(0), False)
    network = new_network("onenet", Vocabulary.of(examples, with_words=True))
    network.intent_head.bias.data += 10  # so that an untrained model gives labels
    found = Nlu(network, CPU).label(examples)
    domains = [{act[0] for act in (*one.labels, *(span.act for span in one.spans))} for one in found]
    assert max(len(some - {"booking", "general"}) for some in domains) == 1
    assert max(len(one.labels) for one in found) == 1


def test_svmlu_learns_labels_and_finds_values_that_only_the_database_has():
    svm = Svmlu(training_examples(800, random.Random(0), False))
    (found,) = svm.label([Example("user", "i need a train to peterborough. thanks")])
    assert [span.act for span in found.spans] == [("train", "inform", "dest", "peterborough")]
    assert svm.label([Example("user", "bye")])[0].labels == (("general", "bye", "none", "none"),)


def test_references_are_marked_as_the_corpus_would():
    text, names = "a table in the same area as the hotel", ("restaurant", "inform", "area")
    (span,) = with_marked_references(Example("user", text, spans=(Span((*names, text[11:]), 11, 37),))).spans
    assert text[span.start : span.end] == "same area"


def test_a_taxis_venues_are_marked_for_training_and_left_out_of_the_corpus_score():
    turn = Example(
        "user", "a taxi from the hotel to my restaurant", labels=(("taxi", "inform", "none", "none"),)
    )
    marked = with_marked_references(turn)
    assert [span.act[2:] for span in marked.spans] == [("depart", "the hotel"), ("dest", "my restaurant")]
    assert as_the_corpus_labels(marked) == turn
    assert as_the_corpus_labels(USER) == USER


def test_bert_runs_once_for_an_utterance_and_forgets_the_least_used():
    bert = TwoPiecesAWord(capacity=2)
    for word in "abac":
        bert.prepare([(word,)])
    assert (bert.encoded, list(bert.cache)) == ([("a",), ("b",), ("c",)], [("a",), ("c",)])


def test_the_test_split_is_never_trained_on():
    test = parse_corpus(official_corpus(2, "T"), "test")
    splits = Splits.of(DIALOGS + test)
    assert (splits.training, splits.held_out, splits.test) == (DIALOGS[1:], DIALOGS[:1], test)
    with pytest.raises(InputError, match="outside the test split"):
        Splits.of(test)


def test_swapped_values_and_dropped_punctuation_keep_their_spans():
    changed = without_punctuation(with_swapped_values(SYSTEM, random.Random(0)))
    (span,) = changed.spans
    assert changed.text[span.start : span.end] == span.act[3] != "AB12CD34"
    assert split_words(changed.text) == ("done", "quote", span.act[3].lower(), "which", "day", "though")


def test_scores_pool_labels_and_spans():
    scores = score([replace(USER, spans=USER.spans[:1]), SYSTEM], [USER, SYSTEM])
    assert scores["intent"]["f1"] == 1
    assert scores["tag"]["recall"] == 2 / 4
    assert scores["overall"] == {"recall": 3 / 5, "precision": 1, "f1": 6 / 8}


def test_table_6_shows_what_was_measured_and_what_was_not():
    results = measure_table6(DIALOGS + parse_corpus(official_corpus(1, "T"), "test"), ["milu"], epochs=1)
    milu, bert = format_table6(results).splitlines()[4:6]
    assert f"{100 * results['rows']['milu']['overall']['f1']:.1f} (83)" in milu
    assert "not run (84)" in bert


def sentence_shapes(phrasebook):
    """Frames, and the phrases that are whole sentences, without case or punctuation."""
    shapes = set(phrasebook.empty)
    for pattern in phrasebook.patterns:
        whole = [phrase for phrases in pattern.parts.values() for phrase in phrases]
        shapes.update(whole if list(pattern.frames) == ["{parts}"] else pattern.frames)
    return {tuple(filter(str.isalnum, split_words(shape))) for shape in shapes}


def test_training_phrasings_and_the_users_templates_are_disjoint():
    for name in PHRASINGS:
        assert not sentence_shapes(training_phrasebook(name)) & sentence_shapes(written_phrasebook("user"))
    learnt, judged = (
        {split_words(example.text) for example in examples if example.speaker == "user"}
        for examples in (
            training_examples(2000, random.Random(0), True),
            template_examples(2000, random.Random(0)),
        )
    )
    assert len(judged) > 500 and not learnt & judged
