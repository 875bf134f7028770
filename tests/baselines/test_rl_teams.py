import copy
import json
import runpy
import signal
from dataclasses import replace

import numpy as np
import pytest
import torch
from click.testing import CliRunner
from shared_data import ROOT

from multiwoz_baselines import mappo, policies
from multiwoz_baselines.checkpoints import load_checkpoint
from multiwoz_baselines.comparison import comparison_tables
from multiwoz_baselines.results import read_comparison, read_runs
from multiwoz_baselines.rl import run as loop
from multiwoz_baselines.rl.networks import SYSTEM, Policies
from multiwoz_baselines.rl.rollouts import Arena
from multiwoz_baselines.rl.teams import OWNS, Team
from multiwoz_baselines.rl.trainer import Trainer, minibatches, seeded
from multiwoz_env import ACTION_SLICES, SYSTEM_AGENTS, InputError, demonstrations, evaluate
from multiwoz_env.cli import main
from multiwoz_env.core.observations import VISIBLE
from multiwoz_env.partners.rule_team import RuleTeam

VARIANTS = {
    "mappo": {},
    "ippo-memory": {"ippo": True, "memory": 4},
    "mappo-deaf": {"deaf": True, "cold": True, "imitation_iterations": 0},
    "central-memory": {"private": False, "memory": 4},
}


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    torch.set_num_threads(1)
    monkeypatch.setattr(loop, "_VALIDATIONS", 1)
    monkeypatch.setattr(Trainer, "validation_dialogs", 10)


def small(variant, seed=0):
    sizes = {"dialogs": 30, "user_dialogs": 8, "varied_dialogs": 2, "hidden": 8, "critic_hidden": 8}
    given = sizes | {"minibatches": 2, "imitation_iterations": 1} | VARIANTS[variant]
    return mappo.Mappo(mappo.Settings.of("trip", seed=seed, **given))


def team(**options):
    with seeded(0):
        return Policies(8, False, False, True, **{"private": True, "with_user": False} | options)


def strict(system, track="trip", dialogs=300):
    return evaluate("population", system, "generated", dialogs=dialogs, track=track)["overall"][
        "strict_success"
    ]


def trip_observations():
    return demonstrations(40, context=True, track="trip").system_observations.astype(np.float32)


def test_the_scripted_team_solves_trips_and_plain_goals():
    assert evaluate(system="rule-team", track="trip", goals="generated", dialogs=1)["private"]
    assert strict("rule-team") > 0.88 and strict("rule-team", "standard") > 0.97


def test_the_scripted_team_needs_to_hear_its_questions():
    def unhearing(observations):
        ((agent, seen),) = observations.items()
        seen[:, : OWNS.shape[1]] *= OWNS[SYSTEM_AGENTS.index(agent)]
        return RuleTeam()(observations)

    unhearing.private = unhearing.context = True
    assert strict(unhearing) < strict("rule-team") - 0.3


@pytest.mark.parametrize("deaf", [False, True])
@pytest.mark.parametrize("scripted", [False, True])
def test_an_agent_reads_its_own_view_alone(scripted, deaf):
    """Training hands every agent the whole observation, so this is what keeps it private."""
    policy, whole = RuleTeam(deaf) if scripted else team(deaf=deaf).greedy(SYSTEM), trip_observations()
    heard = []
    for agent, visible, own in zip(SYSTEM_AGENTS, VISIBLE, OWNS, strict=True):
        private = whole * visible
        unhearing = private * np.r_[own, np.ones(len(visible) - len(own))]
        chosen = [policy({agent: seen})[agent] for seen in (whole, private, unhearing)]
        assert np.array_equal(chosen[0], chosen[1])
        heard.append(not np.array_equal(chosen[1], chosen[2]))
    assert any(heard) != deaf


def test_the_memory_is_a_gru():
    with seeded(0):
        network, gru, features = Team(np.ones((1, 3), bool), [1], 5, 4), torch.nn.GRU(5, 4), torch.rand(6, 5)
    for ours, kind in ((network.input_gates, "ih"), (network.memory_gates, "hh")):
        ours.weight.data[0], ours.bias.data[0, :, 0] = (
            getattr(gru, f"{part}_{kind}_l0") for part in ("weight", "bias")
        )
    expected, _ = gru(torch.nn.utils.rnn.PackedSequence(features, torch.tensor([3, 2, 1])))
    torch.testing.assert_close(
        network._recall(features[None], None, [3, 2, 1], slice(None))[0], expected.data
    )


def test_a_memory_is_the_same_in_rollouts_updates_and_play():
    networks, rng = team(memory=4), np.random.default_rng(0)
    rollout = Arena(12, (SYSTEM,), track="trip").play(networks, rng)
    moves, batches = rollout.moves[SYSTEM], minibatches(rollout.dialog, 3, True, rng, "cpu")
    assert sorted(torch.cat([rows for rows, _ in batches]).tolist()) == list(range(len(rollout)))
    for rows, sizes in batches:
        torch.testing.assert_close(networks[SYSTEM](moves.observations[rows], sizes), moves.logits[rows])
    assert not torch.allclose(networks[SYSTEM](moves.observations), moves.logits, atol=1e-3)

    policy, clear = networks.greedy(SYSTEM), moves.logits.abs() > 1e-5
    for turn in 2 * list(range(rollout.turn.max() + 1)):  # the second time, it must have forgotten
        at = (rollout.turn == turn).numpy()
        seen = dict.fromkeys(SYSTEM_AGENTS, moves.observations[at].numpy())
        chosen = policy.act(seen, rollout.dialog[at], np.full(at.sum(), turn == 0))
        bits = torch.from_numpy(np.hstack([chosen[agent] for agent in ACTION_SLICES]))
        assert (bits == (moves.logits[at] > 0))[clear[at]].all()


def test_copies_share_the_weights_and_not_the_memory():
    policy = team(memory=4).greedy(SYSTEM)
    twin = copy.deepcopy(policy)
    twin.act({"taxi_0": trip_observations()[:2]}, np.arange(2), np.ones(2, bool))
    assert twin._team is policy._team and twin._memories and not policy._memories


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_team_resumes_exactly_and_plays_every_track(variant, tmp_path):
    whole, trainer = loop.run(small(variant), tmp_path / "whole"), small(variant)
    iterate = trainer.iterate

    def interrupted(iteration, rng):
        if iteration == 1:
            signal.raise_signal(signal.SIGINT)
        return iterate(iteration, rng)

    trainer.iterate = interrupted
    with pytest.raises(loop.Stopped):
        loop.run(trainer, tmp_path / "parts")
    assert loop.run(small(variant), tmp_path / "parts").model.digest() == whole.model.digest()
    whole.export(tmp_path / "shipped")
    for track in ("trip", "standard"):
        report = evaluate(system=tmp_path / "shipped", track=track, goals="generated", dialogs=5)
        assert report["private"] == ("central" not in variant)
    with pytest.raises(InputError, match="no user"):
        evaluate(user=tmp_path / "shipped")


def test_a_team_learns_from_its_teacher():
    sizes = {"user_dialogs": 120, "varied_dialogs": 8, "hidden": 32, "imitation_learning_rate": 1e-2}
    trainer = mappo.Mappo(mappo.Settings.of("trip", **sizes))
    for iteration in range(25):
        trainer.iterate(iteration, np.random.default_rng(iteration))
    assert strict(trainer.policies.greedy(SYSTEM), dialogs=100) > 0.6


def test_an_act_that_is_not_legal_gets_no_policy_gradient():
    trainer = small("mappo")
    rollout = trainer._arenas[0].play(trainer.policies, np.random.default_rng(0))
    moves = rollout.moves[SYSTEM]
    logits = moves.logits.requires_grad_()
    trainer._samples(rollout, SYSTEM, 0.0).log_probabilities.sum().backward()
    torch.testing.assert_close(logits.grad, (moves.actions.float() - logits.sigmoid()) * moves.legal)


def test_the_largest_team_ships_in_under_a_megabyte():
    trainer = mappo.Mappo(mappo.Settings.of("trip", memory=mappo.MEMORY, user_dialogs=16))
    assert sum(2 * tensor.numel() for tensor in trainer.policies.state_dict().values()) < 10**6


def test_the_user_of_mappo_on_trip_is_the_standard_one(tmp_path, monkeypatch):
    loop.run(small("mappo"), tmp_path / "mappo-trip")
    load_checkpoint(policies.shipped_folder("mappo"), Policies).export(tmp_path / "mappo")
    monkeypatch.setattr(policies, "SHIPPED", tmp_path)
    assert evaluate("mappo", "mappo", "generated", dialogs=2, track="trip")["private"]


@pytest.mark.parametrize("options", [["--deaf"], ["--track", "trip", "--central", "--ippo"]])
def test_a_central_actor_has_no_teammates(options, tmp_path):
    result = CliRunner().invoke(main, ["train", "mappo", *options, "--out", str(tmp_path / "run")])
    assert "for a private team" in result.output and not (tmp_path / "run").exists()


def ship(runs, out, monkeypatch):
    script = runpy.run_path(str(ROOT / "scripts" / "ship_policies.py"))["main"]
    few = {"goals": "generated", "dialogs": 8}
    monkeypatch.setitem(script.callback.__globals__, "SELECTION_DIALOGS", 8)
    monkeypatch.setitem(
        script.callback.__globals__, "evaluate", lambda *pair, **rest: evaluate(*pair, **few, **rest)
    )
    return CliRunner().invoke(script, [str(runs), "--out", str(out)])


def test_the_script_scores_stores_and_ships(tmp_path, monkeypatch):
    for variant, seed in [("mappo", 0), ("mappo", 1), ("mappo-deaf", 0), ("central-memory", 0)]:
        loop.run(small(variant, seed), tmp_path / "runs" / f"{variant}-{seed}")
    for user in ("population", "agenda"):
        settings = replace(small("mappo").settings, track="standard", private=False, user=user)
        loop.run(mappo.Mappo(settings), tmp_path / "runs" / user)
    result = ship(tmp_path / "runs", tmp_path / "out", monkeypatch)
    assert result.exit_code == 0, result.output
    for name, labels in [
        ("teams", ["mappo-deaf (cold)", "mappo - rule-team"]),
        ("mappo", ["mappo-agenda", "fickle"]),
    ]:
        tables = comparison_tables(read_comparison(tmp_path / "out" / "results" / f"{name}.json"))
        assert tables in result.output and all(label in tables for label in labels)
        assert (tmp_path / "out" / f"{name}-curves.png").read_bytes().startswith(b"\x89PNG")
    trip, standard = (
        load_checkpoint(tmp_path / "out/policies" / name, Policies) for name in ("mappo-trip", "mappo")
    )
    assert trip.model.private and not trip.model.deaf and standard.record.settings["user"] == "population"

    # A variant that is trained again is replaced, and the others stay. So do weights that no run has met.
    loop.run(small("ippo-memory"), tmp_path / "later" / "ippo")
    loop.run(small("mappo-deaf", 5), tmp_path / "later" / "deaf")
    assert ship(tmp_path / "later", tmp_path / "out", monkeypatch).exit_code == 0
    stored = read_comparison(tmp_path / "out" / "results" / "teams.json")["compared"]
    seeds = [(each["name"], [run["seed"] for run in each["runs"]]) for each in stored[4:]]
    assert seeds == [("mappo", [0, 1]), ("ippo-memory", [0]), ("central-memory", [0]), ("mappo-deaf", [5])]
    assert (
        load_checkpoint(tmp_path / "out/policies/mappo-trip", Policies).model.digest() == trip.model.digest()
    )


def test_the_script_refuses_an_unfinished_run(tmp_path, monkeypatch):
    run = loop.run(small("mappo"), tmp_path / "runs" / "one")
    run.record.progress["dialogs"] = 10
    run.save(tmp_path / "runs" / "one")
    assert "not a finished run" in ship(tmp_path / "runs", tmp_path / "out", monkeypatch).output
    assert not (tmp_path / "out").exists()


def test_a_difference_holds_only_if_the_seeds_agree(tmp_path):
    def system(name, *shares):
        scores = [dict.fromkeys(("strict_success", "strict_f1"), share) for share in shares]
        runs = [
            {"seed": at, "scores": {"population": each, "heldout": each}} for at, each in enumerate(scores)
        ]
        return {
            "name": name,
            "track": "trip",
            "start": "cold",
            "private": True,
            "teacher": None,
            "runs": runs,
        }

    systems = [
        system("mappo", 0.8, 0.8, 0.8),
        system("ippo", 0.7, 0.8, 0.9),
        system("mappo-deaf", 0.5, 0.6, 0.55),
    ]
    tables = comparison_tables({"compared": systems})
    assert (
        "80.0 ±10.0" in tables and "-25.0 (-37.4 to -12.6) holds" in tables and "+24.8) not shown" in tables
    )
    (tmp_path / "other.json").write_text(json.dumps(read_runs()))
    with pytest.raises(InputError, match="a comparison of systems"):
        read_comparison(tmp_path / "other.json")
