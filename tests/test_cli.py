"""`demo`, `evaluate`, `score` and `bench`."""

import json
import re
import warnings

import pytest
from click.testing import CliRunner

from multiwoz_env import RULES_VERSION, SUITE_VERSION
from multiwoz_env.cli import main


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def test_demo_shows_a_dialog_that_its_seed_brings_back():
    first = run("demo").stdout
    assert "Goal" in first and "strict_success yes" in first
    assert run("demo", "--seed", first.splitlines()[0].split()[-1]).stdout == first


def test_demo_plays_that_dialog_of_a_suite_as_evaluate_does(tmp_path):
    setting = ("--goals", "benchmark", "--track", "hard", "--seed", 3)
    run("evaluate", *setting, "--dialogs", 5, "--save", tmp_path / "saved.jsonl")
    for number in (1, 5):
        played = run("demo", *setting, "--dialog", number).stdout.replace("Truncated", "Verdict  ")
        shown = run("show", tmp_path / "saved.jsonl", "--dialog", number).stdout
        without_rewards = re.sub(r" +reward: .*\n( {12}.*\n)*", "", played)
        assert without_rewards.splitlines()[1:] == shown.rstrip().splitlines()[1:]


def test_evaluate_prints_a_table_by_number_of_domains():
    table = run("evaluate").stdout
    for part in ("agenda against rule", "2 domains", "746", "100.0% (99.6-100.0)", "inform_f1"):
        assert part in table


def test_evaluate_saves_what_score_reads(tmp_path):
    path = tmp_path / "saved.jsonl"
    report = json.loads(
        run("evaluate", "--system", "random", "--dialogs", 50, "--save", path, "--json").stdout
    )
    lines = list(map(json.loads, run("score", path, "--json").stdout.splitlines()))
    assert (
        len(lines)
        == report["overall"]["dialogs"]
        == sum(part["dialogs"] for part in report["by_domains"].values())
    )
    assert sum(line["success"] for line in lines) / 50 == report["overall"]["success"]
    assert (report["rules_version"], report["suite_version"]) == (RULES_VERSION, SUITE_VERSION)
    assert run("score", path).stdout in run("evaluate", "--system", "random", "--dialogs", 50).stdout


def chatty_system():
    print("thinking", flush=True)
    return lambda observations: observations[:, :172] * 0


def test_what_a_policy_prints_stays_out_of_the_json(monkeypatch):
    monkeypatch.setattr(json, "chatty_system", chatty_system, raising=False)
    result = run("evaluate", "--system", "json:chatty_system", "--dialogs", 1, "--json")
    assert (json.loads(result.stdout)["overall"]["dialogs"], result.stderr) == (1, "thinking\n")


def worried_system():
    for _ in range(2):
        warnings.warn("mind\nthe \x1b[2Jgap", stacklevel=1)
    return chatty_system()


@pytest.mark.filterwarnings("always")
def test_a_warning_is_one_line_and_said_once(monkeypatch):
    monkeypatch.setattr(json, "worried_system", worried_system, raising=False)
    shown = warnings.showwarning
    result = run("evaluate", "--system", "json:worried_system", "--dialogs", 1)
    assert result.stderr == "Warning: mind the \\x1b[2Jgap\nthinking\n" and warnings.showwarning is shown


def test_intervals_cover_the_truth_about_95_times_in_100():
    def overall(seed, dialogs):
        arguments = (
            "--system",
            "say-everything",
            "--goals",
            "generated",
            "--dialogs",
            dialogs,
            "--seed",
            seed,
            "--json",
        )
        return json.loads(run("evaluate", *arguments).stdout)["overall"]

    truth, samples = overall(0, 50_000), [overall(seed, 200)["intervals"] for seed in range(1, 201)]
    for name in ("strict_success", "inform_f1", "turns", "system_acts_per_turn"):
        assert 180 <= sum(low <= truth[name] <= high for low, high in (each[name] for each in samples)) <= 198


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["score", "missing.jsonl"], "missing.jsonl: No such file"),
        (["evaluate", "--user", "agneda"], "did you mean 'agenda'"),
        (["evaluate", "--dialogs", 1001], "dialogs must be a whole number from 1 to 1000"),
        (
            ["demo", "--goals", "benchmark", "--dialog", 1001],
            "--dialog must be a whole number from 1 to 1000",
        ),
        (["data", "mine", "--corpus", "no\x1b[2J\nwhere"], r"no\x1b[2J\nwhere"),
        (["demo", "--seed", -1], "seed must be"),
    ],
)
def test_an_error_is_one_line(arguments, message):
    result = run(*arguments)
    assert (result.exit_code, len(result.stderr.splitlines())) == (1, 1)
    assert message in result.stderr


@pytest.mark.parametrize("group", [(), ("train",)])
def test_every_command_in_the_help_has_its_own(group):
    lines = run(*group, "--help").stdout.split("Commands:")[1].strip().splitlines()
    listed = [line.split()[0] for line in lines]
    assert len(listed) >= 6
    for name in listed:
        assert f"{name} [OPTIONS]" in run(*group, name, "--help").stdout


def test_bench_times_every_interface_against_a_yardstick():
    results = json.loads(run("bench", "--size", 64, "--seconds", 0.001, "--json").stdout)
    assert {"parallel_env", "batched_env", "make_vec System-v0", "gymnasium CartPole-v1"} <= {
        r["name"] for r in results
    }
    assert all(result["ratio"] > 0 for result in results)
    assert "| parallel_env" in run("bench", "--size", 64, "--seconds", 0.001, "--only", "parallel_env").stdout
