"""A corpus as a suite of goals."""

import json

import pytest
from shared_data import SHARED, needs_shared
from small_corpus import official_corpus

from multiwoz_env.engine.suites import decoded_goal, load_suite
from multiwoz_env.engine.world import load_world


def played(goals):
    with pytest.warns(UserWarning) as caught:
        suite = load_suite(goals, load_world())
    (warning,) = caught
    pairs = zip(suite.records, suite.strings, strict=True)
    return [decoded_goal(record, suite.world, strings) for record, strings in pairs], str(warning.message)


def test_domains_play_in_the_dialogs_order_and_one_line_says_what_changed(tmp_path):
    corpus = official_corpus(2)
    corpus["D0"]["goal"] = {"police": {"reqt": ["phone"]}} | corpus["D0"]["goal"]
    corpus["D0"]["goal"]["taxi"] = {"reqt": ["phone"]}
    corpus["D0"]["log"][1]["dialog_act"]["Taxi-Request"] = [["Leave", "?"]]
    corpus["D1"]["goal"]["hotel"]["fail_info"] = {"area": "east"}
    path = tmp_path / "data.json"
    path.write_text(json.dumps(corpus))
    goals, line = played(path)
    assert [list(goal) for goal in goals] == [["hotel", "taxi", "police"], ["hotel"]]
    assert line == (
        f"{path}: put the domains in the dialog's order in 1, "
        "and dropped a `fail_info` that rows match in 1 of 2 goals"
    )


def test_a_fail_info_is_not_dropped_from_other_goals_in_silence():
    _, line = played([{"hotel": {"info": {"area": "north"}, "fail_info": {"area": "east"}}}])
    assert line == "goals: dropped a `fail_info` that rows match in 1 of 1 goals"


@needs_shared
def test_the_real_goals_seldom_start_with_the_taxi():
    goals, line = played(SHARED / "multiwoz")
    assert line.endswith("of 1999 goals")
    assert sum(len(goal) > 1 and next(iter(goal)) == "taxi" for goal in goals) < 10
