from itertools import product
from math import comb

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from multiwoz_env.core.scores import COUNTS
from multiwoz_env.evaluation.leaderboard import panel
from multiwoz_env.evaluation.leaderboard.ranking import sign_flip_test, standings


def counts(goals=100, **columns):
    table = np.zeros((goals, len(COUNTS)))
    for name, values in ({"strict_success": 1, "inform_tp": 4, "turns": 6} | columns).items():
        table[:, COUNTS.index(name)] = values
    return table


def first_of(number, goals=100):
    return np.arange(goals) < number


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.integers(-5, 5), max_size=9))
def test_the_paired_test_equals_trying_every_sign(differences):
    sums = [abs(np.dot(signs, differences)) for signs in product((-1, 1), repeat=len(differences))]
    expected = np.mean(np.array(sums) >= abs(sum(differences)))
    assert sign_flip_test(np.array(differences)) == pytest.approx(expected)


def test_with_one_partner_the_paired_test_is_mcnemars():
    differences = np.array([1] * 270 + [-1] * 230 + [0] * 500)
    assert sign_flip_test(differences) == pytest.approx(2 * sum(comb(500, k) for k in range(231)) / 2**500)


def test_the_order_is_strict_success_then_f1_then_turns():
    rows = standings(
        {
            "fails": [counts(strict_success=first_of(50), turns=2)],
            "wordy": [counts(inform_fp=1, turns=3)],
            "slow": [counts(turns=7)],
            "best": [counts()],
        }
    )
    assert [(row["rank"], row["name"]) for row in rows] == [
        (1, "best"),
        (2, "slow"),
        (3, "wordy"),
        (4, "fails"),
    ]
    assert [(lead["score"], lead["supported"]) for lead in rows[0]["leads"]] == [
        ("turns", True),
        ("inform_f1", True),
        ("strict_success", True),
    ]


@pytest.mark.parametrize(
    "worse",
    [{"strict_success": ~first_of(3)}, {"inform_fp": first_of(3)}, {"turns": 6 + first_of(3)}],
    ids=lambda columns: next(iter(columns)),
)
def test_a_lead_on_three_goals_is_not_supported(worse):
    (lead,) = standings({"b": [counts(**worse)], "a": [counts()]})[0]["leads"]
    assert (lead["over"], lead["supported"]) == ("b", False)
    assert lead["p_value"] == pytest.approx(0.25, abs=0.03)


def test_pairing_supports_a_lead_that_is_within_the_intervals():
    upper, lower = standings(
        {name: [counts(strict_success=first_of(n))] for name, n in (("a", 56), ("b", 50))}
    )
    assert upper["scores"]["intervals"]["strict_success"][0] < lower["scores"]["strict_success"]
    assert upper["leads"][0]["supported"]


def test_more_partners_on_the_same_goals_are_not_more_evidence():
    played = {"a": [counts()], "b": [counts(strict_success=~first_of(3))]}
    once, often = standings(played), standings({name: tables * 6 for name, tables in played.items()})
    assert often[0]["leads"] == once[0]["leads"]
    assert often[1]["scores"] == once[1]["scores"] | {"dialogs": 600}


def test_equal_entries_share_a_rank():
    rows = standings({"a": [counts()], "b": [counts()], "c": [counts(turns=9)]})
    assert [row["rank"] for row in rows] == [1, 1, 3]
    assert not rows[0]["leads"][0]["supported"]


def test_an_entry_that_informs_nothing_is_ranked():
    rows = standings({"mute": [counts(inform_tp=0)], "speaks": [counts()]})
    assert [row["name"] for row in rows] == ["speaks", "mute"]


def test_controls_and_own_entries_are_partners_only_for_want_of_others():
    assert panel(["rule", "random", "say-everything", "mappo", "my:system"], "system") == ["rule", "mappo"]
    assert panel(["random", "my:user"], "user") == ["my:user"]
    assert panel(["random"], "user") == ["random"]
