"""What Gymnasium's, Stable-Baselines3's and SuperSuit's users do with any env."""

import gymnasium
import numpy as np
import pytest
import supersuit
from scripted import ACORN
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv

import multiwoz_env

SYSTEM, GOAL = "MultiWOZ/System-v0", {"hotel": {"info": ACORN, "reqt": ["phone"]}}
offers_rgb_array = pytest.mark.filterwarnings("ignore:.*rgb_array")


@offers_rgb_array
@pytest.mark.parametrize("env_id", [SYSTEM, "MultiWOZ/User-v0"])
def test_ppo_takes_an_id(env_id):
    assert PPO("MlpPolicy", env_id, n_steps=8, batch_size=8).learn(8).num_timesteps == 8


@offers_rgb_array
@pytest.mark.parametrize("kind", [DummyVecEnv, SubprocVecEnv])
def test_sb3s_own_vectorisers_take_an_id(kind):
    # A new process knows the id only if it names the package.
    env = make_vec_env(f"multiwoz_env:{SYSTEM}", 2, seed=0, vec_env_cls=kind)
    env.reset()
    assert env.step(np.zeros((2, 172), np.int8))[1].tolist() == [-1, -1]
    env.close()


def test_training_and_evaluation_gate_alike():
    env = gymnasium.make(SYSTEM).unwrapped
    env.reset(seed=0)
    while not env.step(np.ones(172))[2]:
        pass
    report = multiwoz_env.evaluate(system=lambda batch: np.ones((1, 172)), goals="generated", dialogs=1)
    assert report["overall"]["system_acts_per_turn"] == env.score()["system_acts_per_turn"]


def both_vector_envs(**options):
    return [gymnasium.make_vec(SYSTEM, 3, vectorization_mode=mode, **options) for mode in (None, "sync")]


def assert_same_play(envs, steps=4):
    for _ in range(steps):
        ours, theirs = (env.step(np.zeros((3, 172), np.int8))[:4] for env in envs)
        np.testing.assert_equal(ours, theirs)


def test_max_episode_steps_truncates_as_in_gymnasium():
    envs = both_vector_envs(max_episode_steps=2)
    for env in envs:
        env.reset(seed=[1, 2, 3])
    assert_same_play(envs, 6)


@pytest.mark.parametrize(
    ("seed", "mask"),
    [([7, None, 9], None), ([7, 8, 9], [True, False, True]), ([None, 8, 9], [True, True, False])],
)
def test_some_seeds_and_some_rows_reset_as_in_gymnasium(seed, mask):
    envs, observations = both_vector_envs(render_mode="ansi"), []
    for env in envs:
        env.reset(seed=[1, 2, 3])
        env.step(np.zeros((3, 172), np.int8))
        observations.append(env.reset(seed=seed, options=mask and {"reset_mask": np.array(mask)})[0])
    np.testing.assert_equal(*observations)
    assert_same_play(envs)
    assert envs[0].render() == envs[1].render()


def test_one_seed_with_a_mask_restarts_only_those_rows():
    env = gymnasium.make_vec(SYSTEM, 3, record=True)
    env.reset(seed=5)
    of_five = [env.transcript(row) for row in range(3)]
    env.reset(seed=0)
    of_zero = [env.transcript(row) for row in range(3)]
    env.reset(seed=5, options={"reset_mask": np.array([False, True, False])})
    assert [env.transcript(row) for row in range(3)] == [of_zero[0], of_five[1], of_zero[2]]


def test_sb3s_options_may_give_some_dialogs_a_goal():
    plain, env = (multiwoz_env.sb3.make_vec_env(3, seed=0, record=True) for _ in range(2))
    env.set_options([{"goal": GOAL}, {}, {}])
    env.reset(), plain.reset()
    assert env.env_method("transcript")[0]["goal"] == GOAL
    assert env.env_method("transcript")[1:] == plain.env_method("transcript")[1:]


def test_supersuit_keeps_the_verdict_of_the_dialog_that_ended():
    inner = multiwoz_env.system_parallel_env(pad=True, action_type="box", goals=GOAL, judge="paper")
    env = supersuit.pettingzoo_env_to_vec_env_v1(inner)
    env.reset(seed=0)
    steps = [env.step(np.ones(env.action_space.shape[-1:], np.float32)[None].repeat(8, 0)) for _ in range(9)]
    assert any(step[2][0] for step in steps)
    assert [step[4][0]["success"] for step in steps] == [step[2][0] for step in steps]
    assert env.reset(seed=0)[1][0]["success"] == 0


@pytest.mark.parametrize("make", [multiwoz_env.system_parallel_env, multiwoz_env.parallel_env])
def test_supersuit_skips_frames(make):
    env = supersuit.frame_skip_v0(make(), 2)
    env.reset(seed=0)
    env.step({agent: np.zeros(env.action_space(agent).shape, np.int8) for agent in env.agents})
    assert len(env.unwrapped.transcript()["turns"]) == (2 if "user_0" in env.agents else 5)


def test_the_text_env_in_other_processes_gives_words_or_names_the_remedy():
    with pytest.raises(ValueError, match="shared_memory=False"):
        gymnasium.make_vec("MultiWOZ/Text-v0", 1, vectorization_mode="async")
    settings = {"shared_memory": False, "context": "spawn"}
    env = gymnasium.make_vec("multiwoz_env:MultiWOZ/Text-v0", 1, "async", settings)
    assert env.reset(seed=0)[0] == (multiwoz_env.text_env().reset(seed=0)[0],)
    env.close()
