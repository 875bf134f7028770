import json
import os
import re
import subprocess
import sys

import pytest
from click.testing import CliRunner
from shared_data import ROOT, SHARED, needs_shared

import multiwoz_env
from multiwoz_env import Pipeline, evaluate_text
from multiwoz_env.cli import main

pytest.importorskip("torch")

from multiwoz_baselines.cli.reproduce_hceds import hceds_command
from multiwoz_baselines.hceds import tables
from multiwoz_baselines.results import read_hceds
from multiwoz_baselines.rl.run import locked


class Deaf:
    def __init__(self):
        self.batches = []

    def understand(self, utterances, contexts=None, speaker="user"):
        self.batches.append(len(utterances))
        return [[] for _ in utterances]


def test_hceds_succeeds_and_its_transcripts_score_the_same(nlus, tmp_path):
    saved = tmp_path / "dialogs.jsonl"
    overall = evaluate_text(system=Pipeline(nlus("hcenlu")), goals="generated", dialogs=25, save=saved)[
        "overall"
    ]
    assert overall["success"] >= 0.88 and overall["inform_f1"] >= 0.9
    scores = multiwoz_env.score_transcripts([json.loads(line) for line in saved.read_text().splitlines()])
    assert sum(one["strict_success"] for one in scores) / 25 == overall["strict_success"]
    assert overall["dstc8"]["turns"] == pytest.approx(overall["turns"])


def test_the_system_knows_only_what_its_nlu_gives_and_dialogs_are_batched():
    deaf = Deaf()
    assert evaluate_text(system=Pipeline(deaf), goals="generated", dialogs=10)["overall"]["success"] == 0
    assert deaf.batches == [10] * 19


def test_the_command_puts_any_policy_between_nlu_and_nlg():
    arguments = ["evaluate", "--text", "--nlu", "milu", "--goals", "generated", "--dialogs", "10", "--system"]
    table = CliRunner().invoke(main, [*arguments, "hceds"]).stdout
    assert "book_rate" in table and "not DSTC8's" in table
    reports = [
        json.loads(CliRunner().invoke(main, [*arguments, one, "--json"]).stdout) for one in ("rule", "random")
    ]
    assert reports[0]["overall"]["strict_success"] > reports[1]["overall"]["strict_success"] + 0.5
    assert reports[0]["text_version"] == multiwoz_env.TEXT_VERSION


def test_a_callable_policy_plays_inside_the_pipeline(nlus):
    def silent(observations):
        return observations[:, : len(multiwoz_env.SYSTEM_ACTS)] * 0

    report = evaluate_text(system=silent, nlu="milu", goals="generated", dialogs=2, max_turns=3)
    assert (report["overall"]["system_acts_per_turn"], report["overall"]["dstc8"]["turns"]) == (0, 4)


def test_the_stored_results_fill_every_table_and_the_docs_show_them(tmp_path):
    result = CliRunner().invoke(hceds_command, ["--stored", "--out", str(tmp_path)])
    assert result.exit_code == 0
    assert all(f"Table {number}" in result.stdout for number in (4, 5, 6, 7, 8))
    stored = json.loads((tmp_path / "hceds.json").read_text())
    assert stored["text_version"] == multiwoz_env.TEXT_VERSION
    hard = {tables.row_name(name, user) for name in tables.SYSTEMS for user in (tables.MINED, tables.CONVLAB)}
    assert stored["rows"].keys() == {"baseline", "HCEDS", *hard}
    docs = (ROOT / "docs" / "hceds.md").read_text(encoding="utf-8")
    assert all(table in docs for table in tables.format_tables(stored).values())


def test_reproduce_is_refused_a_folder_in_use(tmp_path):
    with locked(tmp_path):
        result = CliRunner().invoke(main, ["reproduce", "hceds", "--stored", "--out", str(tmp_path)])
    assert "another run is writing" in result.output and not list(tmp_path.glob("[!.]*"))


def test_reproduce_replaces_a_file_only_by_force(tmp_path):
    (own := tmp_path / "table6.json").write_text("mine")
    arguments = ["reproduce", "hceds", "--stored", "--out", str(tmp_path)]
    assert "--force" in CliRunner().invoke(main, arguments).output and own.read_text() == "mine"
    assert CliRunner().invoke(main, [*arguments, "--force"]).exit_code == 0 and own.read_text() != "mine"


def test_the_first_stored_format_still_opens():
    path = ROOT / "tests" / "samples" / "hceds-results-1.json"
    sample = read_hceds(path)
    assert sample == json.loads(path.read_text())
    with pytest.raises(multiwoz_env.InputError, match="not results of `reproduce hceds`"):
        read_hceds(path.with_name("table6-1.json"))
    assert "88.8%" in tables.format_tables(sample)["Table 4: automatic evaluation"]


@needs_shared
def test_reproduce_plays_every_row(nlus, monkeypatch):
    monkeypatch.setattr(tables, "load_nlu", nlus)
    nlus("hcenlu")
    arguments = [
        "--goals",
        "generated",
        "--dialogs",
        "2",
        "--corpus",
        str(SHARED / "multiwoz" / "test.json.zip"),
    ]
    result = CliRunner().invoke(hceds_command, arguments)
    assert result.exit_code == 0
    assert all(re.search(rf"{tables.MINED} +\| {re.escape(name)} ", result.stdout) for name in tables.SYSTEMS)


def test_without_the_model_hub_the_error_says_what_to_do(tmp_path):
    pytest.importorskip("transformers")
    settings = {
        name: value for name, value in os.environ.items() if not name.startswith(("HF_", "TRANSFORMERS_"))
    }
    code = "from multiwoz_env.cli import main; main(['evaluate', '--text', '--system', 'hceds'])"
    offline = settings | {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path)}
    result = subprocess.run(
        [sys.executable, "-c", code], env=offline, cwd=tmp_path, capture_output=True, text=True
    )
    assert result.returncode == 1 and "Traceback" not in result.stderr
    assert "HF_HOME" in result.stderr and "milu" in result.stderr
