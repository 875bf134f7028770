"""The HCEDS paper's end-to-end tables (4, 7 and 8): playing their rows, and showing them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from tabulate import tabulate
from tqdm import tqdm

from multiwoz_baselines.nlu import load_nlu
from multiwoz_env import Pipeline, evaluate_text
from multiwoz_env.corpus.dialogs import CorpusDialog
from multiwoz_env.evaluation.text import DSTC8_FORMATS, dstc8_cells
from multiwoz_env.text.mining import mine_templates
from multiwoz_env.text.nlg import Nlg

_SETTING = ("goals", "goals_digest", "seed", "rules_version", "suite_version", "text_version")


class System(NamedTuple):
    """`mined` names the speaker that prefers templates mined from the corpus's test split."""

    nlu: str
    policy: str
    multi_intent: bool
    mined: str | None = None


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
    "HCEDS, mined user": HCEDS._replace(mined="user"),
    "-HCENLU, mined user": HCEDS._replace(nlu=BASELINE.nlu, mined="user"),
    "HCEDS, mined system": HCEDS._replace(mined="system"),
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
    "In people's words: templates mined from the test split": {
        name: "" for name, system in SYSTEMS.items() if system.mined
    },
}


def play_systems(
    test_split: Sequence[CorpusDialog], goals: str, dialogs: int | None, seed: int
) -> dict[str, Any]:
    """Every system's overall scores. Those with mined templates are left out if `test_split` is empty."""
    nlus = {name: load_nlu(name) for name in (BASELINE.nlu, HCEDS.nlu)}
    mined = mine_templates(test_split)
    playable = {name: system for name, system in SYSTEMS.items() if test_split or not system.mined}
    rows = {}
    for name, system in tqdm(playable.items(), unit="system", leave=False, disable=None):
        nlg = Nlg(system.multi_intent, mined if system.mined == "system" else None)
        report = evaluate_text(
            system=Pipeline(nlus[system.nlu], system.policy, nlg),
            goals=goals,
            dialogs=dialogs,
            seed=seed,
            user_templates=Nlg(mined=mined if system.mined == "user" else None),
        )
        rows[name] = report["overall"] | {"failures": report["failures"]}
    setting = {key: report[key] for key in _SETTING} | {"dialogs": report["overall"]["dialogs"]}
    return {"format": 1, **setting, "rows": rows}


def _cells(scores: dict[str, Any] | None, paper: str) -> list[str]:
    if scores is None:
        return ["needs the corpus"]
    cells = dstc8_cells(scores["dstc8"])
    for place, published in enumerate(paper.split()):
        cells[place] += f" ({published})"
    low, high = scores["intervals"]["success"]
    return [*cells, f"{100 * low:.1f}-{100 * high:.1f}", f"{scores['strict_success']:.1%}"]


def format_tables(results: dict[str, Any]) -> dict[str, str]:
    """Markdown by title, with the paper's figures in brackets."""
    headers = ["system", *DSTC8_FORMATS, "success, 95%", "strict_success"]
    tables = {}
    for title, rows in TABLES.items():
        cells = [[name, *_cells(results["rows"].get(name), paper)] for name, paper in rows.items()]
        padded = [row + [""] * (len(headers) - len(row)) for row in cells]
        tables[title] = tabulate(padded, headers, tablefmt="github", disable_numparse=True)
    return tables
