"""The programs of release 0.1.0's manual and examples run unchanged, and every stored sample opens."""

import re
import runpy
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest
from click.testing import CliRunner
from shared_data import ROOT, SHARED

import multiwoz_env
from multiwoz_env.cli import main
from multiwoz_env.files import read_json, read_records

RELEASE = "7e83a89"
SAMPLES = ROOT / "tests" / "samples"

# The Python blocks of each program, by their places on the page.
PROGRAMS = [
    ("README.md", [0]),
    ("docs/algorithms.md", [0, 1, 2]),
    ("docs/convlab.md", [0]),
    ("docs/data.md", [0]),
    ("docs/env.md", [0]),
    ("docs/leaderboard.md", [0]),
    ("docs/nlu.md", [0]),
    ("docs/nlu.md", [1]),
    ("docs/scores.md", [0]),
    ("docs/text.md", [0]),
    ("docs/text.md", [1]),
]
# Each has a placeholder for something of the reader's: a policy, acts, a folder.
FRAGMENTS = [("docs/convlab.md", 1), ("docs/convlab.md", 2), ("docs/nlu.md", 2)]
# The smallest options of each, and what it prints.
EXAMPLES = {
    "handwritten_policy.py": ("", "strict_success"),
    "own_simulator.py": ("", "strict_success"),
    "random_play.py": ("", "Verdict"),
    "sb3_curves.py": ("curves.png --turns 1", "stock PPO"),
    "sb3_ppo.py": ("--turns 1", "benchmark"),
    "sb3_supersuit.py": ("--turns 1", "strict_success"),
    "torchrl_ppo.py": ("--turns 1", "strict_success"),
}
NEED_THEIR_OWN_VENV = ["benchmarl_mappo.py", "rllib_env.py"]


@cache
def git(*arguments):
    if not shutil.which("git"):
        pytest.skip("needs git")
    process = subprocess.run(["git", *arguments], cwd=ROOT, capture_output=True, encoding="utf-8")
    if process.returncode and arguments[0] == "cat-file":
        pytest.skip(f"needs the commit {RELEASE}, which this copy of the project lacks")
    process.check_returncode()
    return process.stdout


def released_files(*folders):
    git("cat-file", "-e", f"{RELEASE}^{{commit}}")
    paths = git("ls-tree", "-r", "--name-only", RELEASE, *folders).split()
    return {path: git("show", f"{RELEASE}:{path}") for path in paths if path.endswith((".md", ".py"))}


def blocks(text):
    return re.findall(r"```python\n(.*?)```", text, re.DOTALL)


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    yield
    for name in ("my_agent", "sb3_ppo"):
        sys.modules.pop(name, None)


def test_the_tables_here_leave_out_no_program():
    pages = released_files("README.md", "docs")
    listed = [(page, place) for page, places in PROGRAMS for place in places] + FRAGMENTS
    assert sorted(listed) == [(page, n) for page, text in pages.items() for n in range(len(blocks(text)))]
    assert sorted([*EXAMPLES, *NEED_THEIR_OWN_VENV]) == [Path(p).name for p in released_files("examples")]


@pytest.mark.parametrize(("page", "places"), PROGRAMS, ids=str)
def test_a_program_of_the_released_manual_runs(page, places):
    program = "\n".join(blocks(released_files(page)[page])[place] for place in places)
    if "val.json.zip" in program:
        shutil.copy(next(SHARED.rglob("val.json.zip"), None) or pytest.skip("needs ../shared's corpus"), ".")
    Path("my_agent.py").write_text(program, encoding="utf-8")
    try:
        runpy.run_path("my_agent.py", run_name="__main__")
    except multiwoz_env.InputError as error:
        if "hcenlu" in program and "Hugging Face" in str(error):
            pytest.skip("needs a model from the Hugging Face hub")
        raise
    if program.startswith("# my_agent.py"):
        assert multiwoz_env.evaluate(system="my_agent:make", dialogs=2)["gated"] is False


@pytest.mark.parametrize("name", EXAMPLES)
def test_a_released_example_runs(name, monkeypatch, capsys):
    """In this process, so that torch is imported once."""
    for path, text in released_files("examples").items():
        Path(Path(path).name).write_text(text, encoding="utf-8")
    options, expected = EXAMPLES[name]
    monkeypatch.setattr(sys, "argv", [name, *options.split()])
    try:
        runpy.run_path(name, run_name="__main__")
    except SystemExit as stop:
        assert not stop.code
    assert expected in capsys.readouterr().out


def shows(expected):
    def reader(path):
        outcome = CliRunner().invoke(main, ["show", str(path)], catch_exceptions=False)
        assert outcome.exit_code == 0 and re.search(expected, outcome.stdout), outcome.output

    return reader


def plays_as_goals(path):
    assert multiwoz_env.evaluate(goals=path)["overall"]["dialogs"] == len(read_records(path))


def plays_as_policies(path):
    assert multiwoz_env.evaluate(path, path, dialogs=2)["overall"]["dialogs"] == 2


def holds_digests(path):
    assert {len(bytes.fromhex(digest)) for digest in read_json(path).values()} == {8}


def understands(path):
    from multiwoz_baselines.nlu import load_nlu

    shutil.unpack_archive(path, "nlu")
    assert len(load_nlu("nlu").understand(["a cheap hotel"], [[]], "user")) == 1


def holds_the_tables_of_its_results(path):
    results = path.with_name(path.name.replace("tables", "results")).with_suffix(".json")
    shows(re.escape(path.read_text(encoding="utf-8").partition("\n")[2].strip()))(results)


READERS = {
    "checkpoint-*": plays_as_policies,
    "comparison-1.json": shows(r"mappo +\| private \| 1 +\| 93\.9"),
    "dsmadpl-results-*.json": shows("Table 2: with the agenda user"),
    "dsmadpl-tables-*.md": holds_the_tables_of_its_results,
    "evaluation.json": shows(r"strict_success .* 75\.0% \(30\.1-95\.4\)"),
    "evaluation-mix-0.json": shows(r"(?s)track trip.*\nterse +\d .*\nheldout +\d "),
    "goals.jsonl": plays_as_goals,
    "hceds-results-*.json": shows(r"HCEDS +\| 99\.4%"),
    "leaderboard.json": shows(r"1 +rule +100\.0% \(72\.2-100\.0\)"),
    "leaderboard-1.json": shows(r"(?s)Private systems.*Incomplete panel.*\n1 +team:Team +0\.000"),
    "nlu-*.zip": understands,
    "table6-*.json": shows(r"milu +\| 100\.0 / 100\.0 / 100\.0 "),
    "text-v*.json": holds_digests,
    "trajectories-v*.json": holds_digests,
    "transcripts.jsonl": shows("Dialog 4 of 4"),
    "transcripts-1.jsonl": shows("Dialog 2 of 2"),
}


@pytest.mark.parametrize("path", sorted(SAMPLES.iterdir()), ids=lambda path: path.name)
def test_a_sample_opens(path):
    readers = [reader for pattern, reader in READERS.items() if path.match(pattern)]
    assert len(readers) == 1, "name its reader in READERS"
    readers[0](path)
