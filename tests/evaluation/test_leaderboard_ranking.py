from itertools import product
from math import comb

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from multiwoz_env.core.scores import COUNTS
from multiwoz_env.engine.policies import policy_names
from multiwoz_env.evaluation.leaderboard.ranking import flipped_sums, p_value, panel, standings


def counts(goals=100, **columns):
    table = np.zeros((goals, len(COUNTS)))
    for name, values in (
        {"strict_f1": 1, "strict_success": 1, "system_acts": 20, "turns": 6} | columns
    ).items():
        table[:, COUNTS.index(name)] = values
    return table


def first_of(number, goals=100):
    return np.arange(goals) < number


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.integers(-5, 5), min_size=1, max_size=9))
def test_the_paired_test_agrees_with_trying_every_sign(sevenths):
    sums = [abs(np.dot(signs, sevenths)) for signs in product((-1, 1), repeat=len(sevenths))]
    expected = np.mean(np.array(sums) >= abs(sum(sevenths)))
    assert p_value(flipped_sums(np.array(sevenths) / 7)) == pytest.approx(expected, abs=0.015)


def test_on_wins_and_losses_the_paired_test_agrees_with_mcnemars():
    differences = np.array([1] * 270 + [0] * 500 + [-1] * 230)
    exact = 2 * sum(comb(500, k) for k in range(231)) / 2**500
    assert p_value(flipped_sums(differences)) == pytest.approx(exact, abs=0.008)


def test_equally_good_entries_are_told_apart_about_5_times_in_100():
    rng = np.random.default_rng(0)
    first, second = rng.random((2, 300, 1000)) * (rng.random((2, 300, 1000)) < 0.9)
    assert 30 <= sum(p_value(leads) < 0.05 for leads in flipped_sums(first - second).T) <= 70


def test_the_order_is_strict_f1_then_strict_success():
    rows = standings(
        {
            "wordy": [counts(strict_f1=0.4, system_acts=5)],
            "fails": [counts(strict_f1=first_of(50), strict_success=first_of(50), system_acts=5)],
            "best": [counts(strict_f1=0.5)],
        }
    )
    assert [(row["rank"], row["name"]) for row in rows] == list(enumerate(["best", "fails", "wordy"], 1))
    assert [(lead["score"], lead["supported"]) for lead in rows[0]["leads"]] == [
        ("strict_success", True),
        ("strict_f1", True),
    ]


@pytest.mark.parametrize(
    "worse",
    [{"strict_f1": 1 - first_of(3) / 3}, {"strict_success": ~first_of(3)}],
    ids=lambda columns: next(iter(columns)),
)
def test_a_lead_on_three_goals_is_not_supported(worse):
    (lead,) = standings({"b": [counts(**worse)], "a": [counts()]})[0]["leads"]
    assert (lead["over"], lead["score"], lead["supported"]) == ("b", *worse, False)
    assert lead["p_value"] == pytest.approx(0.25, abs=0.015)


def test_pairing_supports_a_lead_that_is_within_the_intervals():
    upper, lower = standings({name: [counts(strict_f1=first_of(n))] for name, n in (("a", 56), ("b", 50))})
    assert upper["scores"]["intervals"]["strict_f1"][0] < lower["scores"]["strict_f1"]
    assert upper["leads"][0]["supported"]


def test_more_partners_on_the_same_goals_are_not_more_evidence():
    played = {"a": [counts()], "b": [counts(strict_f1=~first_of(3), turns=first_of(50) * 10)]}
    once, often = standings(played), standings({name: tables * 6 for name, tables in played.items()})
    assert often[0]["leads"] == once[0]["leads"]
    assert often[1]["scores"] == once[1]["scores"] | {"dialogs": 600}
    assert once[1]["scores"]["intervals"]["turns"] == pytest.approx([4.02, 5.98], abs=1e-3)


def test_equal_entries_share_a_rank_however_much_they_say():
    rows = standings({"a": [counts()], "b": [counts(system_acts=5, turns=2)], "c": [counts(strict_f1=0.9)]})
    assert [row["rank"] for row in rows] == [1, 1, 3]
    assert not rows[0]["leads"][0]["supported"]


def test_the_panels_are_frozen_and_others_are_partners_only_for_want_of_them():
    named = ["agenda", "terse", "chatty", "passive", "fickle", "impatient", "careless", "heldout"]
    assert panel(["my:user", *reversed(policy_names("user"))], "user") == named
    assert panel(["my:system", *policy_names("system")], "system") == ["rule", "mappo"]
    assert panel(["sl", "terse"], "user") == ["terse"]
    assert panel(["random", "my:user"], "user") == ["random", "my:user"]
