"""Policies that play as several copies."""

import random

import gymnasium
import numpy as np
import pytest
import torch

import multiwoz_env
from multiwoz_env import ACTS, SYSTEM_AGENTS, InputError

DRAWS = [
    (lambda: np.random.default_rng(0), lambda rng: rng.random()),
    (lambda: np.random.RandomState(0), lambda rng: rng.rand()),
    (lambda: random.Random(0), lambda rng: rng.random()),
    (lambda: torch.Generator().manual_seed(0), lambda rng: torch.rand(1, generator=rng).item()),
]


def silence(observations):
    return {agent: np.zeros((len(seen), len(ACTS[agent]))) for agent, seen in observations.items()}


def play(system):
    return multiwoz_env.evaluate(system=system, track="trip", dialogs=1, max_turns=1)


@pytest.mark.parametrize(("generator", "draw"), DRAWS)
def test_each_agent_draws_its_own_numbers_and_the_same_in_every_run(generator, draw):
    drawn = []

    class Team:
        private = True

        def __init__(self):
            self.rng = generator()

        def __call__(self, observations):
            drawn.append(draw(self.rng))
            return silence(observations)

    play(Team), play(team := Team())
    assert drawn[:8] == drawn[8:] and len(set(drawn)) == len(SYSTEM_AGENTS)
    assert draw(team.rng) == draw(generator())


def test_each_dialogs_copy_of_a_user_draws_its_own_numbers():
    drawn = set()

    class User:
        def __init__(self):
            self.rng = random.Random(0)

        def reset(self, goal):
            drawn.add(self.rng.random())

        def respond(self, acts):
            return []

    gymnasium.make_vec("MultiWOZ/System-v0", 5, user=User()).reset(seed=0)
    assert len(drawn) == 5


def test_a_function_that_is_bound_to_its_team_serves_one_agent():
    teams = []

    class Team:
        private = True

        def __init__(self):
            self.step = lambda observations: teams.append(self) or silence(observations)

        def __call__(self, observations):
            return self.step(observations)

    play(Team)
    assert len(set(map(id, teams))) == len(SYSTEM_AGENTS)


def test_the_agent_with_a_bad_action_is_named():
    def team(observations):
        return {agent: bits + 0.5 * (agent == "taxi_0") for agent, bits in silence(observations).items()}

    team.private = True
    with pytest.raises(InputError, match="taxi_0 must hold only 0 and 1"):
        play(team)
