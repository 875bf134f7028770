import copy

import numpy as np
import pytest
import torch

import multiwoz_env
from multiwoz_baselines.devices import has_fast_bfloat16
from multiwoz_baselines.dsmadpl.rmsprop import FusedRMSprop
from multiwoz_baselines.rl.networks import OWNER, ROLES, SYSTEM, USER, DomainAgents, Policies, mlp
from multiwoz_baselines.rl.rollouts import Arena, state_size
from multiwoz_baselines.rl.sparse import reading_bits
from multiwoz_baselines.rl.teams import Team
from multiwoz_baselines.rl.trainer import seeded


def observations(count=20):
    return (torch.rand(count, 357, generator=torch.Generator().manual_seed(0)) < 0.05).float()


def test_the_batched_agents_are_eight_separate_networks():
    agents, seen = DomainAgents(6), observations()
    seen[3] = 0
    separately = []
    for agent in range(8):
        own = slice(6 * agent, 6 * agent + 6)
        first = (seen @ agents.weight1[:, own] + agents.bias1[own]).relu()
        second = (first @ agents.weight2[agent].T + agents.bias2[agent, :, 0]).relu()
        logits = second @ agents.weight3[agent].T + agents.bias3[agent, :, 0]
        separately.append(logits[:, : np.count_nonzero(agent == OWNER)])
    expected, found = torch.cat(separately, 1), agents(seen)
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(
        *(torch.autograd.grad(each.square().sum(), list(agents.parameters())) for each in (found, expected))
    )


def test_the_fused_optimiser_is_rmsprop():
    with seeded(0):
        ours = mlp(357, 8, 3)
    with seeded(0):
        theirs = mlp(357, 8, 3)
    fused, plain = FusedRMSprop(ours.parameters(), 0.01), torch.optim.RMSprop(theirs.parameters(), 0.01)
    for _ in range(5):
        fused.descend(ours(observations()).square().sum())
        plain.zero_grad()
        theirs(observations()).square().sum().backward()
        plain.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict(), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("roles", [ROLES, (USER,), (SYSTEM,)])
def test_a_rollout_holds_each_dialog_whole_and_in_order(roles):
    with seeded(0):
        policies = Policies(8, per_domain=False, gated=True)
    torch.nn.init.constant_(policies[USER][-1].bias[-1], -2)
    rollout = Arena(30, roles, states=True, reward="team", gated=True).play(
        policies, np.random.default_rng(0)
    )
    paid, last = rollout.rewards, rollout.following == len(rollout)

    assert last.sum() == (rollout.turn == 0).sum() == 30
    assert torch.equal(paid["outcome"] != 0, last)
    assert torch.equal(rollout.at_next_turn(rollout.turn)[~last], rollout.turn[~last] + 1)
    assert torch.equal(
        paid["user_0"], paid["turn"] + paid["domain_bonus"] + paid["false_positives"] + paid["outcome"]
    )
    assert rollout.discounted_sums(paid["turn"], 1.0)[:30].sum() == -len(rollout)
    assert rollout.moves[roles[0]].states.shape == (len(rollout), state_size(False))
    # What a side observes of its own last acts was chosen on the row before, in the same dialog.
    role = roles[-1]
    moves, own = rollout.moves[role], multiwoz_env.OBSERVATION_LAYOUT[role][f"{role}_acts"]
    echoed = rollout.at_next_turn(moves.observations)[:, own]
    assert echoed.any() and (echoed <= moves.actions[:, : echoed.shape[1]]).all()


@pytest.mark.parametrize(
    ("capabilities", "device", "fast"),
    [
        ({"avx512_bf16": True}, "cpu", True),
        ({"avx512_bf16": True}, "cuda", False),
        ({"avx512_f": True, "avx512_bf16": False}, "cpu", False),  # emulated
        ({"neon": True}, "cpu", False),
        (None, "cpu", False),
    ],
)
def test_bfloat16_is_used_only_where_the_processor_has_it(capabilities, device, fast, monkeypatch):
    monkeypatch.delattr(torch.cpu, "get_capabilities", raising=False)
    if capabilities:
        monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: capabilities, raising=False)
    assert has_fast_bfloat16(torch.device(device)) is fast


def test_a_greedy_policy_does_not_depend_on_its_batch():
    policy, seen = Policies(8, per_domain=True, gated=True).greedy(SYSTEM), observations().numpy()
    assert np.array_equal(policy(seen), [policy(row) for row in seen])
    assert set(np.unique(policy(seen))) == {0, 1}


def test_a_sum_of_rows_is_the_linear_layer_that_it_replaces():
    dense, seen = mlp(357, 8, 3), observations()
    seen[[0, 3, -1]] = 0
    sparse = reading_bits(copy.deepcopy(dense))
    expected, found = dense(seen), sparse(seen.bool())
    torch.testing.assert_close(found, expected)
    expected.square().sum().backward()
    found.square().sum().backward()
    torch.testing.assert_close(*([each.grad for each in network.parameters()] for network in (sparse, dense)))
    torch.testing.assert_close(sparse.state_dict(), dense.state_dict())


def test_a_team_is_a_dense_network_on_each_view():
    views, seen = np.array([np.arange(357) % 2 == 0, np.arange(357) % 3 == 0]), observations()
    team, separately = Team(views, [3, 2], 6), []
    for agent, view in enumerate(views):
        features = seen[:, view]
        for layer in (team.first, team.second, team.last):
            outputs = features @ layer.weight[agent, :, : features.shape[1]].T + layer.bias[agent, :, 0]
            features = outputs.relu()
        separately.append(outputs[:, : team.outputs[agent]])
    expected, found = torch.cat(separately, 1), team(seen.bool())
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(
        *(torch.autograd.grad(each.square().sum(), list(team.parameters())) for each in (found, expected))
    )


@pytest.mark.parametrize("role", ROLES)
def test_a_rollout_of_bits_has_the_states_and_the_legal_acts_of_its_turns(role):
    policies = Policies(8, per_domain=False, gated=True)
    reading_bits(policies[role])
    rollout = Arena(30, (role,), states=True, bits=True).play(policies, np.random.default_rng(0))
    moves, layout = rollout.moves[role], multiwoz_env.OBSERVATION_LAYOUT[role]
    own = moves.observations[:, layout["to_say"].start :] if role == USER else moves.observations
    width = own.shape[1]
    assert torch.equal(moves.states[:, :width] if role == USER else moves.states[:, -width:], own)
    said = rollout.at_next_turn(moves.observations)[:, layout[f"{role}_acts"]]
    assert said.any() and (said <= moves.legal[:, : said.shape[1]]).all()
    assert moves.legal.float().mean() < 0.5
