"""The HCEDS paper's Table 6: measuring its rows, and showing them beside the paper's."""

import random
from collections.abc import Iterable, Sequence
from tempfile import TemporaryDirectory
from typing import Any

from tabulate import tabulate

from multiwoz_baselines.devices import find_device
from multiwoz_baselines.nlu.bert import BertFeatures
from multiwoz_baselines.nlu.loading import load_nlu
from multiwoz_baselines.nlu.scoring import MEASURES, Scores, score
from multiwoz_baselines.nlu.svm import Svmlu
from multiwoz_baselines.nlu.synthetic import template_examples
from multiwoz_baselines.nlu.training import NluTrainer, Recipe, Splits, corpus_examples, corpus_scores
from multiwoz_baselines.nlu.understanding import Nlu
from multiwoz_baselines.nlu.variants import VARIANTS
from multiwoz_baselines.rl.run import run
from multiwoz_env.corpus.dialogs import CorpusDialog
from multiwoz_env.errors import InputError, unknown
from multiwoz_env.ontology import ROLES

ABLATION_EPOCHS = 6
TEMPLATE_TURNS = 2_000

# F1 for intent, tag and overall, in percent.
PAPER_F1 = {
    "svmlu": ("-", "-", 56),
    "onenet": ("-", "-", 64),
    "milu": (84, 82, 83),
    "b": (87, 83, 84),
    "b+c": (87, 82, 84),
    "b+c+s4t": (87, 84, 85),
    "b+c+s4t+a4i": (88, 84, 85),
    "b+c+s4t+a4it": (88, 83, 85),
    "shipped hcenlu": (88, 84, 85),
    "shipped milu": (84, 82, 83),
}
ROWS = tuple(PAPER_F1)

Results = dict[str, Any]


def score_on_corpus(nlu: Nlu, dialogs: Sequence[CorpusDialog]) -> Scores:
    return corpus_scores(nlu, corpus_examples(dialogs))


def score_on_templates(nlu: Nlu, turns: int = TEMPLATE_TURNS, seed: int = 0) -> dict[str, dict[str, float]]:
    """Each speaker's overall scores on random turns that are spoken through the written templates."""
    # Seeded with text, so that these are never the turns that a training seed draws.
    examples = template_examples(turns, random.Random(f"judging {seed}"))
    by_speaker = {speaker: [one for one in examples if one.speaker == speaker] for speaker in ROLES}
    return {speaker: score(nlu.label(said), said)["overall"] for speaker, said in by_speaker.items()}


def measure_table6(
    dialogs: Sequence[CorpusDialog],
    rows: Iterable[str] = ROWS,
    epochs: int = ABLATION_EPOCHS,
    seed: int = 0,
    device: str = "cpu",
) -> Results:
    """Score each row on the test split. All but the shipped models are first trained on the corpus."""
    rows, splits, place = list(rows), Splits.of(dialogs), find_device(device)
    if wrong := [row for row in rows if row not in ROWS]:
        raise unknown("row of Table 6", wrong[0], ROWS)
    if not splits.test:
        raise InputError(
            "Table 6 needs a corpus with a test split, such as the folder that holds test.json.zip"
        )
    bert = BertFeatures(place) if any(VARIANTS[row].bert for row in rows if row in VARIANTS) else None
    measured: Results = {}
    variants = {}
    for row in rows:
        if row.startswith("shipped"):
            nlu = load_nlu(row.removeprefix("shipped "), device, bert)
            measured[row] = score_on_corpus(nlu, splits.test) | {"templates": score_on_templates(nlu)}
            variants[row] = nlu.network.variant_name
        elif row == "svmlu":
            test = corpus_examples(splits.test)
            measured[row] = score(Svmlu(corpus_examples(splits.training)).label(test), test)
        else:
            trainer = NluTrainer(splits, Recipe(row, epochs, seed=seed), place, bert)
            with TemporaryDirectory() as folder:
                run(trainer, folder)
            measured[row] = score_on_corpus(trainer.nlu, splits.test)
    sizes = {"training_dialogs": len(splits.training), "test_dialogs": len(splits.test)}
    return {"format": 1, **sizes, "epochs": epochs, "seed": seed, "rows": measured, "variants": variants}


def format_table6(results: Results) -> str:
    """Recall, precision and F1 in percent, with the paper's F1 in brackets."""
    rows = []
    for row, paper in PAPER_F1.items():
        tuned = results.get("variants", {}).get(row) == "tuned"
        cells = [f"{row} (`tuned`, not the paper's network)" if tuned else row]
        for measure, published in zip(MEASURES, paper, strict=True):
            scores = results["rows"].get(row, {}).get(measure)
            ours = (
                " / ".join(f"{100 * scores[name]:.1f}" for name in ("recall", "precision", "f1"))
                if scores
                else "not run"
            )
            cells.append(f"{ours} ({published})")
        rows.append(cells)
    headers = ["Model", *(f"{measure.capitalize()} R / P / F1 (paper's F1)" for measure in MEASURES)]
    return tabulate(rows, headers, tablefmt="github")
