"""Each example runs as a script, from another folder.

BenchMARL and RLlib pin versions that conflict with the `dev` extra. To test their examples, name the Python
of a venv that has the library and this package in MULTIWOZ_BENCHMARL_PYTHON or MULTIWOZ_RLLIB_PYTHON.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def run(tmp_path):
    def output_of(script, *arguments, python=sys.executable):
        command = [python, EXAMPLES / script, *arguments]
        process = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
        assert process.returncode == 0, process.stderr
        return process.stdout

    return output_of


def other_python(variable):
    if not os.environ.get(variable):
        pytest.skip(f"set {variable} to the Python of that library's venv")
    return os.path.abspath(os.environ[variable])


def last_strict_success(output):
    return float(re.findall(r"strict_success ([\d.]+)", output)[-1])


def test_the_manuals_code_runs(tmp_path, monkeypatch, capsys):
    page = (EXAMPLES.parent / "docs" / "algorithms.md").read_text(encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), {})
    assert "strict_f1" in capsys.readouterr().out


def test_random_play(run):
    assert "Verdict" in run("random_play.py")


def test_handwritten_policy(run):
    assert float(re.findall(r"strict_f1 ([\d.]+)", run("handwritten_policy.py"))[-1]) > 0.95


def test_own_simulator_with_plain_and_linked_goals(run):
    scores = re.findall(r"linked_goals=\w+: strict_success ([\d.]+)", run("own_simulator.py"))
    assert len(scores) == 2 and min(map(float, scores)) > 0.95


def test_sb3_ppo_learns(run):
    output = run("sb3_ppo.py", "--turns", "260000")
    assert output.splitlines()[-1].startswith("benchmark")
    assert last_strict_success(output) > 0.9


def test_sb3_curves(run, tmp_path):
    run("sb3_curves.py", "curves.png", "--turns", "1")
    assert (tmp_path / "curves.png").read_bytes().startswith(b"\x89PNG")


def test_sb3_supersuit(run):
    assert "strict_success" in run("sb3_supersuit.py", "--turns", "500")


def test_torchrl_ppo(run):
    assert "strict_success" in run("torchrl_ppo.py", "--turns", "8000")


def test_benchmarl_mappo_learns(run, tmp_path):
    python = other_python("MULTIWOZ_BENCHMARL_PYTHON")
    output = run("benchmarl_mappo.py", "--turns", "196608", "--picture", "curve.png", python=python)
    assert last_strict_success(output) > 0.8
    assert (tmp_path / "curve.png").read_bytes().startswith(b"\x89PNG")


def test_rllib_env(run):
    assert "checker passed" in run("rllib_env.py", python=other_python("MULTIWOZ_RLLIB_PYTHON"))
