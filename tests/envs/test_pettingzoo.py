"""PettingZoo's own tests, with warnings as errors."""

import warnings

import numpy as np
import pettingzoo
import pytest
from pettingzoo.test import api_test, parallel_api_test, parallel_seed_test, render_test, seed_test
from pettingzoo.test import state_test as check_state
from scripted import ACORN, STAY, Play

import multiwoz_env

pytestmark = pytest.mark.filterwarnings("error")

# The AEC test remarks on any env whose agents differ or act in bits. With `pad` and "box" it has no remarks.
REMARKS_ON_SPACES = (
    "Action space for each agent probably should be",
    "Agents have different (observation|action) space sizes",
    "Observations are different shapes",
)


def talkative(env):
    """A random user ends every other turn. This one never does."""
    space, sample = env.action_space("user_0"), env.action_space("user_0").sample
    space.sample = lambda *arguments, **named: sample() * (np.arange(80) < 79).astype(space.dtype)
    return env


@pytest.fixture(params=[lambda env: env, talkative], ids=["short", "long"])
def length(request):
    return request.param


@pytest.mark.parametrize("action_type", ["multibinary", "multidiscrete", "box"])
@pytest.mark.parametrize("pad", [False, True])
def test_parallel_api(length, action_type, pad):
    parallel_api_test(length(multiwoz_env.parallel_env(action_type=action_type, pad=pad)), num_cycles=100)
    parallel_api_test(multiwoz_env.system_parallel_env(action_type=action_type, pad=pad), num_cycles=100)


def test_aec_api(length):
    with warnings.catch_warnings():
        for remark in REMARKS_ON_SPACES:
            warnings.filterwarnings("ignore", remark)
        api_test(length(multiwoz_env.env()), num_cycles=50)
    api_test(length(multiwoz_env.env(pad=True, action_type="box")), num_cycles=50)


def test_seeds(length):
    seed_test(lambda: length(multiwoz_env.env()), num_cycles=100)
    parallel_seed_test(lambda: length(multiwoz_env.parallel_env()), num_cycles=100)
    parallel_seed_test(multiwoz_env.system_parallel_env, num_cycles=100)


def test_state(length):
    check_state(length(multiwoz_env.env()), multiwoz_env.parallel_env())


def test_render(length):
    render_test(lambda render_mode: length(multiwoz_env.env(render_mode=render_mode)))


@pytest.mark.skipif(not hasattr(pettingzoo, "make"), reason="PettingZoo has a registry from 1.27")
@pytest.mark.parametrize(
    ("api", "name", "agents"), [("aec", "Dialog", 9), ("parallel", "Dialog", 9), ("parallel", "System", 8)]
)
def test_the_envs_are_registered(api, name, agents):
    assert len(pettingzoo.make(api, f"MultiWOZ/{name}-v0", max_cycles=5).possible_agents) == agents


def test_in_the_aec_env_only_those_who_are_due_act():
    env = multiwoz_env.env()
    env.reset(seed=0)
    order = []
    for agent in env.agent_iter(18):
        assert env.infos[agent]["active"] == 1
        order.append(agent)
        env.step(np.zeros(env.action_space(agent).shape, np.int8))
    assert order == [*multiwoz_env.AGENTS] * 2


def test_rendering_shows_goal_turns_rewards_and_verdict(capsys):
    def play(mode):
        dialog = Play({"hotel": {"info": ACORN, "book": STAY}}, render_mode=mode)
        dialog.turn("hotel-inform-name end", "hotel-inform-area")
        return dialog.env.render()

    text = play("ansi")
    for part in (
        "wants name=acorn guest house",
        "hotel-inform(area=north)",
        "user_0 -5",
        "no (booking missing: hotel)",
    ):
        assert part in text
    assert text.count("north") == 2  # in English too
    assert play("human") is None
    assert capsys.readouterr().out == text + "\n"
