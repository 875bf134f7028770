import json
import re
from dataclasses import replace

import numpy as np
import pytest
import torch
from click.testing import CliRunner
from small_corpus import official_corpus

import multiwoz_env
from multiwoz_baselines.checkpoints import load_checkpoint
from multiwoz_baselines.dsmadpl.actor_critic import MAX_TURNS
from multiwoz_baselines.dsmadpl.dsmadpl import FITTED_SCORE, Dsmadpl
from multiwoz_baselines.dsmadpl.madpl import Madpl, served_as_asked
from multiwoz_baselines.dsmadpl.rmsprop import FusedRMSprop
from multiwoz_baselines.dsmadpl.tables import METHODS, fitted_turns, tables
from multiwoz_baselines.policies import shipped_folder
from multiwoz_baselines.results import read_runs
from multiwoz_baselines.rl import run as loop
from multiwoz_baselines.rl.networks import SYSTEM, USER, Policies, log_probability, mlp
from multiwoz_baselines.rl.trainer import Trainer, seeded
from multiwoz_env.cli import main


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    torch.set_num_threads(1)
    monkeypatch.setattr(loop, "_VALIDATIONS", 1)
    monkeypatch.setattr(Trainer, "validation_dialogs", 20)


def small(learner, **settings):
    settings = replace(learner.defaults, **{"dialogs_per_iteration": 5} | settings)
    return learner(settings, load_checkpoint(shipped_folder(learner.starts_from), Policies))


def play(trainer):
    return trainer._play(np.random.default_rng(0))


def invoke(*arguments):
    return CliRunner().invoke(main, [str(argument) for argument in arguments])


@pytest.mark.parametrize("learner", [Madpl, Dsmadpl])
def test_an_update_follows_the_gradient_of_the_papers_losses(learner):
    trainer = small(learner, dialogs=5)
    batch, critic = play(trainer), trainer.networks["critic"]
    targets = batch.rewards + 3  # as from a target network that has fallen behind
    values = critic(batch.user_observations, batch.system_observations)
    user = log_probability(trainer.policies[USER](batch.user_observations), batch.user_actions)
    system = trainer.policies[SYSTEM](batch.system_observations)
    if learner is Madpl:
        following = critic(batch.next_user_observations, batch.next_system_observations)
        errors = (batch.rewards + batch.discounts * following - values).detach()
        gain = user * (errors[:, 0] + errors[:, 2])
        gain += log_probability(system, batch.system_actions) * (errors[:, 1] + errors[:, 2])
    else:
        errors = (targets - values).detach()
        gain = user * errors[:, 0]
        for column, own in enumerate(multiwoz_env.ACTION_SLICES.values(), 1):
            gain += log_probability(system[:, own], batch.system_actions[:, own]) * errors[:, column]
    weights = [weight for weight in trainer.networks.parameters() if weight.requires_grad]
    expected = torch.autograd.grad(((targets - values).square().sum() - gain.sum()) / 32, weights)

    found = torch.autograd.grad(trainer._loss(batch, targets), weights)
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=1e-3)


def test_each_group_is_clipped_and_then_decayed_as_in_torch():
    def networks():
        with seeded(0):
            pair = torch.nn.ModuleList([mlp(6, 8, 3), mlp(6, 8, 3)])
        return pair, [{"params": pair[0].parameters()}, {"params": pair[1].parameters(), "weight_decay": 0.5}]

    (ours, our_groups), (theirs, their_groups) = networks(), networks()
    fused, plain = FusedRMSprop(our_groups, 0.01, max_norm=1), torch.optim.RMSprop(their_groups, 0.01)
    for scale in (0.01, 100, 1, 30):
        fused.descend(scale * sum(each(torch.eye(6)).square().sum() for each in ours))
        plain.zero_grad()
        (scale * sum(each(torch.eye(6)).square().sum() for each in theirs)).backward()
        for each in theirs:
            torch.nn.utils.clip_grad_norm_(each.parameters(), 1)
        plain.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict(), atol=1e-4, rtol=1e-4)


def test_a_budget_of_turns_is_met_exactly_with_dialogs_in_order():
    batch = play(small(Madpl, turns_per_iteration=150))
    goes_on = batch.turn[1:] > 0
    assert len(batch.turn) == 150 and (batch.turn == 0).sum() > 5
    assert torch.equal(batch.turn[1:][goes_on], batch.turn[:-1][goes_on] + 1)
    assert torch.equal(batch.next_user_observations[:-1][goes_on], batch.user_observations[1:][goes_on])
    assert not batch.discounts[:-1][~goes_on & (batch.turn[:-1] < MAX_TURNS - 1)].any()


@pytest.mark.parametrize(("learner", "reward", "discount"), [(Madpl, 0, 0.99), (Dsmadpl, -5, 0.0)])
def test_only_dsmadpl_is_paid_at_a_timeout(learner, reward, discount):
    trainer = small(learner, dialogs=5)
    last_layer = trainer.policies[USER][-1]
    torch.nn.init.constant_(last_layer.bias, -1000)
    last_layer.bias.data[multiwoz_env.ACTS["user_0"].index("general-thank-none")] = 1000
    batch = play(trainer)
    last = batch.turn == MAX_TURNS - 1
    assert len(batch.turn) == 5 * MAX_TURNS
    assert batch.rewards[last, 0].tolist() == [reward] * 5
    assert batch.discounts[last, 0].tolist() == pytest.approx([discount] * 5)


@pytest.mark.parametrize(
    ("bits", "served"),
    [
        ({"belief": "hotel-area"}, True),
        ({"requests": "hotel-phone"}, False),
        ({"belief": "hotel-people"}, False),
        ({"belief": "hotel-people", "booked": "hotel"}, True),
        ({"belief": "train-people", "booked": "hotel"}, False),
        ({"belief": "train-day"}, True),
    ],
)
def test_the_system_is_judged_on_what_the_user_has_said(bits, served):
    layout, names = multiwoz_env.OBSERVATION_LAYOUT[SYSTEM], multiwoz_env.FEATURES[SYSTEM]
    observations = np.zeros((1, layout["due"].stop), np.float32)
    for block, name in bits.items():
        observations[0, layout[block].start + names[block].index(name)] = 1
    assert served_as_asked(observations).tolist() == [served]


def test_a_user_who_leaves_at_once_costs_the_global_reward_and_not_the_systems():
    trainer = small(Madpl, dialogs=5)
    bias = trainer.policies[USER][-1].bias
    torch.nn.init.constant_(bias, -1000)
    bias.data[-1] = 1000
    _, system, shared = play(trainer).rewards.T
    assert (system >= 15).all() and (shared < 0).all()


def test_a_short_run_is_the_start_of_a_long_one(tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "_VALIDATIONS", 2)
    short, long = (
        loop.run(small(Dsmadpl, turns=turns, turns_per_iteration=64), tmp_path / str(turns)).record
        for turns in (128, 256)
    )
    assert [point["turns"] for point in long.curve] == [128, 256] and short.curve[-1] == long.curve[0]


@pytest.mark.parametrize(("option", "given", "done"), [("turns", 600, 1024), ("dialogs", 250, 250)])
def test_train_takes_either_budget(option, given, done, tmp_path):
    assert invoke("train", "madpl", "--init", "sl", f"--{option}", given, "--out", tmp_path).exit_code == 0
    assert load_checkpoint(tmp_path, Policies).record.progress[option] == done


@pytest.mark.parametrize("command", [["train", "madpl"], ["reproduce"]])
def test_two_budgets_are_refused(command, tmp_path):
    result = invoke(*command, "--turns", 1, "--dialogs", 1, "--out", tmp_path / "run")
    assert result.exit_code == 2 and "not both" in result.output and not (tmp_path / "run").exists()


def test_reproduce_runs_both_protocols_and_show_prints_them(tmp_path, monkeypatch):
    for learner, turns in ((Madpl, 32), (Dsmadpl, 64)):
        budget = {"turns": turns, "turns_per_iteration": 32, "dialogs_per_iteration": 5}
        monkeypatch.setattr(learner, "defaults", replace(learner.defaults, **budget))
    (tmp_path / "corpus.json").write_text(json.dumps(official_corpus(3)))
    options = ["--corpus", tmp_path / "corpus.json", "--epochs", 1, "--seeds", 1, "--out", tmp_path]
    result = invoke("reproduce", *options)
    assert result.exit_code == 0, result.output
    runs = read_runs(tmp_path / "results.json")["runs"]
    turns = {name: seeds[0]["progress"]["turns"] for name, seeds in runs.items() if not name.startswith("sl")}
    assert turns == {"madpl": 32, "dsmadpl": 64, "madpl-long": 64}
    shown = invoke("show", tmp_path / "results.json").output
    assert "(67.2) †" in shown and "after 64 turns each" in shown and shown.strip() in result.output


def test_the_rule_takes_the_point_of_the_mean_curve_nearest_to_the_paper():
    seeds = [(0.4, 0.672, 0.70, 0.9), (0.5, 0.5, 0.66, 0.672)]
    curves = [[{"turns": turns, FITTED_SCORE: each} for turns, each in enumerate(seed, 1)] for seed in seeds]
    assert fitted_turns({"dsmadpl": [{"curve": curve} for curve in curves]}) == 3


def test_the_default_budgets_are_those_of_the_stored_and_shipped_runs():
    runs = read_runs()["runs"]
    assert (Madpl.defaults.turns, Dsmadpl.defaults.turns) == (48 * 512, fitted_turns(runs))
    for learner in (Madpl, Dsmadpl):
        assert {run["progress"]["turns"] for run in runs[learner.method]} == {learner.defaults.turns}
    for method in METHODS:
        record = load_checkpoint(shipped_folder(method), Policies).record
        assert record.rules_version == multiwoz_env.RULES_VERSION
        assert record.curve == runs[method][record.settings["seed"]]["curve"]


def test_only_the_fitted_budget_is_marked():
    runs = read_runs()["runs"]
    assert tables(runs).count(") †") == 3
    runs["dsmadpl"][0]["settings"]["turns"] += 1
    assert "†" not in tables(runs)


@pytest.mark.parametrize("method", METHODS)
def test_a_shipped_model_scores_as_its_stored_seed(method):
    seed = load_checkpoint(shipped_folder(method), Policies).record.settings["seed"]
    stored = read_runs()["runs"][method][seed]["scores"]
    for pairing, user in (("self_play", method), ("agenda", "agenda")):
        report = multiwoz_env.evaluate(user, method)
        assert report["gated"] == method.endswith("dsmadpl")
        for score in ("success", "strict_success", "inform_f1"):  # it is rounded to half precision
            assert report["overall"][score] == pytest.approx(stored[pairing]["overall"][score], abs=0.01)


def test_the_stored_results_are_near_the_paper_and_name_each_miss():
    runs = read_runs()["runs"]
    near = int(re.search(r"16 overall success and F1 cells, (\d+) lie", tables(runs))[1])
    assert near >= 14 and tables(runs).count("\n- `") == 16 - near
    for run in runs["sl"]:
        run["scores"]["agenda"]["overall"]["success"] = 0.714
    assert "`sl`'s success with the agenda user (-10.0)" in tables(runs)
