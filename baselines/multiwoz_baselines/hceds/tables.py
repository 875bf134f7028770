"""The HCEDS paper's end-to-end tables (4, 7 and 8): playing their rows, and showing them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from tabulate import tabulate
from tqdm import tqdm

from multiwoz_baselines.nlu import load_nlu
from multiwoz_env import Pipeline, evaluate_text
from multiwoz_env.corpus.dialogs import CorpusDialog
from multiwoz_env.evaluation.tables import interval
from multiwoz_env.evaluation.text import DSTC8_FORMATS, dstc8_cells
from multiwoz_env.text.mining import mine_templates
from multiwoz_env.text.nlg import Nlg

_SETTING = ("goals", "goals_digest", "seed", "rules_version", "suite_version", "text_version")


class System(NamedTuple):
    nlu: str
    policy: str
    multi_intent: bool


HCEDS, BASELINE = System("hcenlu", "rule", True), System("milu", "rule-plain", False)
SYSTEMS = {
    "baseline": BASELINE,
    "+HCENLU": BASELINE._replace(nlu=HCEDS.nlu),
    "+SP": BASELINE._replace(policy=HCEDS.policy),
    "+MINLG": BASELINE._replace(multi_intent=True),
    "HCEDS": HCEDS,
    "-HCENLU": HCEDS._replace(nlu=BASELINE.nlu),
    "-SP": HCEDS._replace(policy=BASELINE.policy),
    "-MINLG": HCEDS._replace(multi_intent=False),
}
# The paper's figures, in the order of DSTC8's columns. Tables 7 and 8 start from its "(new)" rows.
TABLES: dict[str, dict[str, str]] = {
    "Table 4: automatic evaluation": {
        "baseline": "63.4% 30.41 7.67 0.72 0.83 0.75 86.4%",
        "HCEDS": "88.8% 61.56 7.00 0.92 0.96 0.93 93.8%",
    },
    "Table 7: one module of HCEDS in the baseline": {
        "baseline": "64.0% 31.12 7.68 0.74 0.84 0.77",
        "+HCENLU": "68.4% 36.25 7.83 0.77 0.86 0.79",
        "+SP": "80.2% 50.98 7.26 0.89 0.91 0.89",
        "+MINLG": "64.6% 32.31 7.21 0.74 0.84 0.77",
    },
    "Table 8: one module of the baseline in HCEDS": {
        "HCEDS": "87.6% 60.29 6.83 0.91 0.94 0.92",
        "-HCENLU": "78.2% 48.50 7.34 0.88 0.90 0.88",
        "-SP": "70.6% 39.46 7.26 0.77 0.89 0.81",
        "-MINLG": "86.8% 58.85 7.31 0.92 0.95 0.93",
    },
}
TABLE_4 = next(iter(TABLES))
# The users, as the tables name them. ConvLab's rows are played by tests/convlab_checkouts.py.
WRITTEN, MINED, CONVLAB = "agenda, written", "population, mined", "ConvLab-2"


def row_name(system: str, user: str) -> str:
    return system if user == WRITTEN else f"{system}: {user}"


def play_systems(
    test_split: Sequence[CorpusDialog], goals: str, dialogs: int | None, seed: int
) -> dict[str, Any]:
    """Table 4's systems with the written user, and all with the mined one if there is a test split."""
    nlus = {name: load_nlu(name) for name in (BASELINE.nlu, HCEDS.nlu)}
    users = {WRITTEN: ("agenda", Nlg()), MINED: ("population", Nlg(mined=mine_templates(test_split)))}
    pairs = [(name, WRITTEN) for name in TABLES[TABLE_4]] + [(name, MINED) for name in SYSTEMS if test_split]
    rows = {}
    for name, user in tqdm(pairs, unit="system", leave=False, disable=None):
        system, (policy, voice) = SYSTEMS[name], users[user]
        pipeline = Pipeline(nlus[system.nlu], system.policy, Nlg(system.multi_intent))
        report = evaluate_text(policy, pipeline, goals, dialogs=dialogs, seed=seed, user_templates=voice)
        rows[row_name(name, user)] = report["overall"] | {"failures": report["failures"]}
    setting = {key: report[key] for key in _SETTING} | {"dialogs": report["overall"]["dialogs"]}
    return {"format": 1, **setting, "rows": rows}


def _cells(scores: dict[str, Any]) -> list[str]:
    success, *others = dstc8_cells(scores["dstc8"])
    strict = scores["strict_success"]
    return [f"{success} ({interval(scores, 'success')})", *others, "-" if strict is None else f"{strict:.1%}"]


def format_tables(results: dict[str, Any]) -> dict[str, str]:
    """Markdown by title: the paper's rows, and then those of each user that played all of the table's."""
    headers = ["user", "system", "success (95%)", *list(DSTC8_FORMATS)[1:], "strict_success"]
    played, tables = results["rows"], {}
    shown: set[str] = set()
    for title, paper in TABLES.items():
        tables[title] = [["the paper's", system, *figures.split()] for system, figures in paper.items()]
        for user in (WRITTEN, MINED, CONVLAB):
            names = {system: row_name(system, user) for system in paper}
            if played.keys() >= set(names.values()):
                tables[title] += [[user, system, *_cells(played[name])] for system, name in names.items()]
                shown.update(names.values())
    if others := [["", name, *_cells(scores)] for name, scores in played.items() if name not in shown]:
        tables["Other rows"] = others
    return {
        title: tabulate(
            [row + ["-"] * (len(headers) - len(row)) for row in rows],
            headers,
            "github",
            disable_numparse=True,
        )
        for title, rows in tables.items()
    }
