"""The versions of the rules, the suites and the file formats. See "Versions" in docs/architecture.md."""

import json

import pytest
from shared_data import ROOT
from trajectories import digests, text_digests

import multiwoz_env
from multiwoz_env.evaluation.leaderboard.verify import verify_result
from multiwoz_env.files import read_json, read_records

SAMPLES = ROOT / "tests" / "samples"


def test_behaviour_changes_only_with_the_rules_version():
    assert digests(64, 22) == read_json(SAMPLES / f"trajectories-v{multiwoz_env.RULES_VERSION}.json")


def test_the_text_game_changes_only_with_its_version():
    assert text_digests(8) == read_json(SAMPLES / f"text-v{multiwoz_env.TEXT_VERSION}.json")


def test_the_suites_change_only_with_their_version():
    found = [multiwoz_env.evaluate(dialogs=1, track=track)["goals_digest"] for track in ("standard", "trip")]
    assert found == {1: ["5b89d96b00da1455", "801ce8397061d865"]}[multiwoz_env.SUITE_VERSION]


def test_stored_goals_open_whole(tmp_path):
    multiwoz_env.evaluate(goals=SAMPLES / "goals.jsonl", save=tmp_path / "saved.jsonl")
    played = [transcript["goal"] for _, transcript in read_records(tmp_path / "saved.jsonl")]
    assert played == list(map(json.loads, (SAMPLES / "goals.jsonl").read_text().splitlines()))


def test_stored_transcripts_keep_their_published_scores():
    stored = read_json(SAMPLES / "evaluation.json")["overall"]
    scores = multiwoz_env.score_transcripts(
        [value for _, value in read_records(SAMPLES / "transcripts.jsonl")]
    )
    assert len(scores) == stored["dialogs"]
    for name in ("success", "turns"):
        assert sum(each[name] for each in scores) / len(scores) == stored[name]


def test_a_result_of_older_rules_names_the_release_that_verifies_it():
    with pytest.raises(multiwoz_env.InputError, match=r"0\.1\.0"):
        verify_result(SAMPLES / "evaluation.json")
