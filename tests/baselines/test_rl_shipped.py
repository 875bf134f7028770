import json

import gymnasium
import numpy as np
import pytest
from click.testing import CliRunner
from shared_data import ROOT

from multiwoz_baselines.comparison import comparison_tables
from multiwoz_baselines.dsmadpl.tables import METHODS, mean_interval, tables
from multiwoz_baselines.policies import SHIPPED, load_shipped
from multiwoz_baselines.results import read_comparison, read_runs
from multiwoz_env import InputError, evaluate
from multiwoz_env.cli import main


def overall(**players):
    return evaluate(**players)["overall"]


def test_mappo_solves_the_standard_track():
    against_agenda = overall(system="mappo")
    assert against_agenda["strict_success"] >= 0.99 and against_agenda["inform_f1"] >= 0.9
    assert overall(user="mappo", system="mappo")["strict_success"] >= 0.99


def test_the_hard_track_leaves_room_at_both_ends():
    flood, rule, mappo = (
        overall(user="population", system=name, track="hard")["strict_success"]
        for name in ("say-everything", "rule", "mappo")
    )
    assert flood < 0.1 and rule < mappo < 0.95


def test_a_shipped_user_is_an_env_partner():
    system = load_shipped("mappo", "system")
    env = gymnasium.make("MultiWOZ/System-v0", user="mappo", context=system.context)
    (observation, info), ended = env.reset(seed=0), False
    while not ended:
        observation, _, ended, _, info = env.step(system(observation))
    assert info["strict_success"]
    with pytest.raises(InputError, match="make the env with context=True"):
        system(gymnasium.make("MultiWOZ/System-v0").reset(seed=0)[0])


def test_pretrained_tables_need_no_corpus_and_write_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = CliRunner().invoke(main, ["reproduce", "--pretrained"])
    assert result.exit_code == 0 and not list(tmp_path.iterdir())
    assert f"{100 * overall(system='dsmadpl')['success']:.1f} (93.0)" in result.output


def test_the_docs_show_the_stored_results():
    runs = read_runs()["runs"]
    assert [len(runs[method]) for method in METHODS] == [5] * 4
    assert tables(runs) in (ROOT / "docs" / "baselines.md").read_text(encoding="utf-8")


@pytest.mark.parametrize(("page", "name"), [("baselines", "mappo"), ("teams", "teams")])
def test_the_docs_show_the_stored_comparisons(page, name):
    stored = read_comparison(SHIPPED.parent / "results" / f"{name}.json")
    assert comparison_tables(stored) in (ROOT / "docs" / f"{page}.md").read_text(encoding="utf-8")


def test_the_shipped_team_is_private_and_serves_users_that_it_has_not_met():
    report = evaluate("heldout", "mappo", track="trip")
    assert report["private"] and report["overall"]["strict_success"] >= 0.75


def test_the_first_results_format_opens_whole():
    samples = ROOT / "tests" / "samples"
    results = read_runs(samples / "dsmadpl-results-0.json")
    assert results == json.loads((samples / "dsmadpl-results-0.json").read_text())
    assert tables(results["runs"]) in (samples / "dsmadpl-tables-0.md").read_text(encoding="utf-8")


def test_pretrained_tables_name_other_rules(monkeypatch):
    monkeypatch.setattr("multiwoz_baselines.cli.reproduce.RULES_VERSION", 99)
    assert "of the rules, scored on 99" in CliRunner().invoke(main, ["reproduce", "--pretrained"]).output


def test_the_interval_is_students():
    assert mean_interval(np.array([1.0, 2, 3, 4, 5])) == pytest.approx((1.037, 4.963), abs=1e-3)
