"""Trials, failures and resuming in `evaluate_text`, with systems that need no server."""

import json
from pathlib import Path

import numpy as np
import pytest

from multiwoz_env import InputError, Pipeline, evaluate_text, text_env
from multiwoz_env.evaluation.text import pass_k
from multiwoz_env.files import read_records

pytestmark = pytest.mark.filterwarnings("ignore:a dialog ended early")

POLICE = {"police": {"info": {}, "reqt": ["phone"]}}


class Operator:
    """Gives the police's number, unless `faults` has something else for this dialog."""

    def __init__(self, faults=None):
        self.faults, self.dialog = faults or {}, 0

    def connect(self, tools):
        self.tools = tools

    def reset(self):
        self.dialog += 1

    def respond(self, text):
        phone = self.tools.call("search_police")["rows"][0]["phone"]
        reply = self.faults.get(self.dialog, f"The phone number is {phone}.")
        if isinstance(reply, BaseException):
            raise reply
        return reply


class Deaf:
    def understand(self, utterances, contexts=None, speaker="user"):
        return [[] for _ in utterances]


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saved(path="saved.jsonl"):
    return [value for _, value in read_records(path)]


def test_an_objects_failure_costs_one_dialog_and_its_message_is_not_saved():
    faults = {1: KeyError("sk-secret"), 2: TimeoutError(), 4: [], 5: "a" * 4001, 6: "No."}
    with pytest.warns(UserWarning, match=r"KeyError at test_text_runs.py:\d+: 'sk-secret'"):
        report = evaluate_text(system=Operator(faults), goals=[POLICE] * 7, save="saved.jsonl")
    assert report["errors"] == {"exception": 1, "reply not text": 1, "reply too long": 1, "timeout": 1}
    assert (report["overall"]["strict_success"], sum(report["failures"].values())) == (2 / 7, 1)
    assert saved()[0]["tool_calls"][0]["name"] == "search_police"
    assert "sk-secret" not in Path("saved.jsonl").read_text()


@pytest.mark.parametrize(
    "options",
    [{}, {"goals": "generated", "user": "terse,chatty", "track": "noisy"}, {"track": "trip"}],
    ids=str,
)
def test_an_interrupted_run_resumes_to_the_same_report(options):
    options = options | {"dialogs": 3, "trials": 2, "max_turns": 5}
    with pytest.raises(KeyboardInterrupt):
        evaluate_text(system=Operator({5: KeyboardInterrupt()}), save="saved.jsonl", **options)
    with pytest.raises(InputError, match="holds 4 of the 6 dialogs"):
        evaluate_text(system=Operator(), save="saved.jsonl", **options)
    resumed = evaluate_text(system=(system := Operator()), save="saved.jsonl", resume=True, **options)
    assert resumed == evaluate_text(system=Operator(), save="whole.jsonl", **options)
    assert saved() == saved("whole.jsonl") and system.dialog == 2


def test_a_pipelines_run_can_grow():
    options = {"system": Pipeline(Deaf()), "goals": "generated", "max_turns": 3}
    evaluate_text(dialogs=2, save="saved.jsonl", resume=True, **options)
    grown = evaluate_text(dialogs=4, trials=2, save="saved.jsonl", resume=True, **options)
    assert grown == evaluate_text(dialogs=4, trials=2, save="whole.jsonl", **options)
    assert saved() == saved("whole.jsonl")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"seed": 1}, "played with seed 0, and this run has 1"),
        ({"goals": [POLICE] * 3}, "goals_digest"),
        ({"user": "terse"}, "user agenda"),
        ({"dialogs": 1}, "line 2: dialog 2 of trial 1 is beyond this run"),
        ({"save": "notes.jsonl"}, "line 1: not a dialog that"),
    ],
)
def test_another_run_is_not_resumed(change, cause):
    options = {"system": Operator, "goals": [POLICE] * 2, "save": "saved.jsonl"}
    evaluate_text(**options)
    Path("notes.jsonl").write_text(json.dumps({"goal": POLICE, "turns": []}))
    before = {path: path.read_bytes() for path in Path().iterdir()}
    with pytest.raises(InputError, match=cause):
        evaluate_text(**options | change, resume=True)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_finished_run_of_an_object_is_replaced():
    for dialogs in (2, 1):
        evaluate_text(system=Operator, goals=[POLICE] * dialogs, save="saved.jsonl")
    assert len(saved()) == 1


@pytest.mark.parametrize("goals", ["benchmark", "generated"])
def test_trials_have_the_same_goals_in_other_words(goals):
    evaluate_text(system=Operator, goals=goals, dialogs=5, trials=2, max_turns=2, save="saved.jsonl")
    evaluate_text(system=Operator, goals=goals, dialogs=5, max_turns=2, save="once.jsonl")
    first, second, once = saved()[:5], saved()[5:], saved("once.jsonl")
    assert [line["goal"] for line in first] == [line["goal"] for line in second]
    turns = [[line["turns"] for line in lines] for lines in (once, first, second)]
    assert turns[0] == turns[1] != turns[2]


def test_pass_k_is_the_chance_that_k_trials_all_succeed():
    assert pass_k(np.array([[1, 1, 0], [1, 1, 0], [1, 0, 0]])) == pytest.approx(
        {"1": 5 / 9, "2": (1 + 1 / 3) / 3, "3": 1 / 3}
    )
    report = evaluate_text(system=Operator({1: "No.", 5: "No."}), goals=[POLICE] * 3, trials=2, max_turns=4)
    assert report["pass_k"] == pytest.approx({"1": 4 / 6, "2": 1 / 3})


def test_trials_that_agree_do_not_narrow_the_intervals():
    faults = dict.fromkeys(range(1, 9, 2), "No.")
    once, often = (
        evaluate_text(system=Operator(faults), goals=[POLICE] * 2, trials=trials, max_turns=4)["overall"]
        for trials in (1, 4)
    )
    assert once["intervals"]["strict_success"] == pytest.approx(often["intervals"]["strict_success"])


def test_reset_by_number_starts_the_dialog_that_is_evaluated():
    evaluate_text(system=Operator, dialogs=3, seed=5, max_turns=1, save="saved.jsonl")
    env = text_env(goals="benchmark")
    for number, line in enumerate(saved(), 1):
        assert env.reset(seed=5, options={"goal": np.int64(number)})[0] == line["turns"][0]["text"]
        assert env.transcript()["goal"] == line["goal"]
    for number in (0, 1001, True):
        with pytest.raises(InputError, match="from 1 to 1000"):
            env.reset(options={"goal": number})
    with pytest.raises(InputError, match="goals='benchmark'"):
        text_env().reset(options={"goal": 1})
