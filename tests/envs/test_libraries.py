"""The envs as Gymnasium, Stable-Baselines3, SuperSuit and TorchRL use them."""

import gymnasium
import numpy as np
import pytest
import supersuit
import torch
from gymnasium.utils import env_checker as gymnasium_checker
from stable_baselines3 import PPO
from stable_baselines3.common import env_checker as sb3_checker
from stable_baselines3.common.callbacks import EvalCallback
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import VecCheckNan, VecFrameStack, VecNormalize
from torchrl.envs import GymEnv, GymWrapper, PettingZooWrapper, check_env_specs

import multiwoz_env
from multiwoz_env import OBSERVATION_LAYOUT, SYSTEM_ACTS, InputError, ResetNeeded
from multiwoz_env.sb3 import make_vec_env

SYSTEM, USER = "MultiWOZ/System-v0", "MultiWOZ/User-v0"
ACTION_TYPES = ("multibinary", "multidiscrete", "box")
USER_ENDED = OBSERVATION_LAYOUT["system"]["user_ended"].start
POLICE_GOAL = {"police": {"info": {}, "reqt": ["phone"]}}
HOSPITAL_GOAL = {"hospital": {"info": {"department": "cardiology"}, "reqt": ["phone"]}}

pytestmark = pytest.mark.filterwarnings("error", "ignore:PettingZoo in TorchRL is tested using")


def random_actions(steps, n_envs, density=0.2):
    return np.random.default_rng(0).random((steps, n_envs, len(SYSTEM_ACTS))) < density


def play(env, steps=30):
    """Every observation of a VecEnv, under fixed actions."""
    return np.array([env.reset(), *(env.step(actions)[0] for actions in random_actions(steps, env.num_envs))])


def episode_ends(env, steps=60):
    env.reset()
    infos = [info for actions in random_actions(steps, env.num_envs) for info in env.step(actions)[3] if info]
    assert infos
    return infos


def small_ppo(env):
    return PPO("MlpPolicy", env, n_steps=8, batch_size=32, n_epochs=1, seed=0)


@pytest.mark.parametrize("action_type", ACTION_TYPES)
@pytest.mark.parametrize("name", [SYSTEM, USER])
def test_gymnasiums_checker_passes_without_warnings(name, action_type):
    gymnasium_checker.check_env(gymnasium.make(name, action_type=action_type, render_mode="ansi").unwrapped)


@pytest.mark.parametrize("action_type", ACTION_TYPES)
@pytest.mark.parametrize("name", [SYSTEM, USER])
def test_sb3s_checker_passes_without_warnings(name, action_type):
    env = gymnasium.make(name, action_type=action_type, render_mode="ansi")
    sb3_checker.check_env(env, skip_render_check=False)


def test_gymnasiums_vector_wrappers_count_the_same_episodes_in_both_reset_modes():
    first_returns = []
    for mode in ("NextStep", "SameStep"):
        env = gymnasium.wrappers.vector.RecordEpisodeStatistics(
            gymnasium.make_vec(SYSTEM, 4, autoreset_mode=mode)
        )
        env.reset(seed=0)
        returns = {}
        for actions in random_actions(20, 4):
            info = env.step(actions)[4]
            for row in np.flatnonzero(info.get("_episode", ())):
                returns.setdefault(row, info["episode"]["r"][row])
        first_returns.append(returns)
    assert len(first_returns[0]) == 4
    assert first_returns[0] == first_returns[1]


def supersuit_copies(action_type="box", base_class="gymnasium"):
    env = multiwoz_env.system_parallel_env(pad=True, action_type=action_type)
    return supersuit.concat_vec_envs_v1(supersuit.pettingzoo_env_to_vec_env_v1(env), 4, base_class=base_class)


def goals_of(copies):
    return [repr(copy.par_env.transcript()["goal"]) for copy in copies.vec_envs]


@pytest.mark.parametrize("seed", [None, 0])
def test_supersuits_copies_play_different_dialogs(seed):
    copies = supersuit_copies()
    copies.reset(seed=seed)
    streams = [goals_of(copies)]
    for _ in range(3):
        copies.reset()
        streams.append(goals_of(copies))
    assert len(set(zip(*streams, strict=True))) == 4


def test_supersuits_copies_of_an_env_that_was_reset_without_a_seed_differ():
    env = multiwoz_env.system_parallel_env(pad=True, action_type="box")
    env.reset()
    copies = supersuit.concat_vec_envs_v1(supersuit.pettingzoo_env_to_vec_env_v1(env), 8)
    copies.reset()
    assert len(set(goals_of(copies))) > 1


def test_a_seed_fixes_supersuits_copies():
    first, second = supersuit_copies(), supersuit_copies()
    for copies in (first, second):
        copies.reset(seed=3)
        copies.reset()
    assert goals_of(first) == goals_of(second)


@pytest.mark.parametrize("action_type", ["multidiscrete", "box"])
def test_ppo_trains_through_supersuit(action_type):
    env = supersuit_copies(action_type, "stable_baselines3")
    env.venv.reset(seed=0)
    model = PPO("MlpPolicy", env, n_steps=21, batch_size=21 * env.num_envs, n_epochs=1).learn(1)
    assert model.rollout_buffer.episode_starts[1:].any()


@pytest.mark.parametrize("action_type", ACTION_TYPES)
@pytest.mark.parametrize("make", [multiwoz_env.parallel_env, multiwoz_env.system_parallel_env])
def test_torchrl_takes_the_parallel_envs(make, action_type):
    check_env_specs(PettingZooWrapper(make(action_type=action_type), return_state=True, seed=0))


def test_torchrl_takes_the_aec_env():
    check_env_specs(PettingZooWrapper(multiwoz_env.env(), use_mask=True, seed=0))


@pytest.mark.parametrize("name", [SYSTEM, USER])
def test_torchrl_makes_the_gymnasium_envs_by_name(name):
    check_env_specs(GymEnv(name))


@pytest.mark.parametrize("mode", ["Disabled", "SameStep"])
def test_torchrl_takes_the_vector_env(mode):
    check_env_specs(GymWrapper(gymnasium.make_vec(SYSTEM, 4, autoreset_mode=mode)))


def test_torchrl_sees_the_last_observation_of_each_dialog_in_a_batch():
    env = GymWrapper(gymnasium.make_vec(SYSTEM, 4, autoreset_mode="Disabled"))
    env.set_seed(0)
    torch.manual_seed(0)
    rollout = env.rollout(25, break_when_any_done=False)
    ended = rollout["next", "done"][..., 0]
    assert ended.any()
    assert torch.equal(rollout["observation"][..., USER_ENDED] > 0, ended)
    assert (rollout["next", "observation"][ended][:, USER_ENDED] == 1).all()


def test_without_autoreset_a_dialog_that_is_over_must_be_restarted():
    env = gymnasium.make_vec(SYSTEM, 2, autoreset_mode="Disabled", max_turns=1)
    env.reset(seed=0)
    env.step(random_actions(1, 2)[0])
    env.reset(options={"reset_mask": np.array([True, False])})
    with pytest.raises(ResetNeeded, match="reset_mask"):
        env.step(random_actions(1, 2)[0])


def test_a_seed_fixes_the_vec_env():
    reseeded = make_vec_env(4, seed=9)
    play(reseeded)
    reseeded.seed(1)
    assert np.array_equal(play(make_vec_env(4, seed=1)), play(reseeded))


def test_a_seed_applies_to_one_reset_only():
    env = make_vec_env(8, seed=1)
    assert not np.array_equal(env.reset(), env.reset())


def test_neighbouring_seeds_and_rows_share_no_dialogs():
    runs = [play(make_vec_env(4, seed=seed)) for seed in (0, 1, None, None)]
    assert len({run[:, row].tobytes() for run in runs for row in range(4)}) == 16


def test_the_same_seed_trains_the_same_weights():
    first, second = (small_ppo(make_vec_env(4)).learn(64).policy.parameters_to_vector() for _ in range(2))
    assert np.array_equal(first, second)


@pytest.mark.parametrize("options", [{}, {"max_cycles": 4}, {"judge": "paper", "reward": "roles"}])
def test_the_vec_env_reports_what_a_single_env_plays(options):
    env, single = make_vec_env(3, seed=5, **options), gymnasium.make(SYSTEM, **options)
    assert np.array_equal(env.reset()[0], single.reset(seed=5)[0])
    rewards, episodes = [], 0
    for actions in random_actions(100, 3):
        observations, batch_rewards, dones, infos = env.step(actions)
        observation, reward, terminated, truncated, verdicts = single.step(actions[0])
        rewards.append(reward)
        assert (batch_rewards[0], dones[0]) == (reward, terminated or truncated)
        if dones[0]:
            assert np.array_equal(infos[0].pop("terminal_observation"), observation)
            episode = infos[0].pop("episode")
            assert (episode["r"], episode["l"]) == (sum(rewards), len(rewards))
            assert infos[0] == verdicts | {"TimeLimit.truncated": truncated}
            observation, rewards, episodes = single.reset()[0], [], episodes + 1
        else:
            assert infos[0] == {}
        assert np.array_equal(observations[0], observation)
    assert episodes >= 5


@pytest.mark.parametrize(("judge", "verdict"), [("strict", "strict_success"), ("paper", "success")])
def test_is_success_follows_the_judge(judge, verdict):
    infos = episode_ends(make_vec_env(16, seed=0, judge=judge))
    assert any(info["success"] != info["strict_success"] for info in infos)
    assert all(info["is_success"] is info[verdict] for info in infos)


def test_only_max_cycles_asks_sb3_to_bootstrap():
    assert any(info["TimeLimit.truncated"] for info in episode_ends(make_vec_env(4, seed=0, max_cycles=2)))
    assert not any(info["TimeLimit.truncated"] for info in episode_ends(make_vec_env(4, seed=0, max_turns=2)))


def test_a_reset_drops_the_statistics_of_unfinished_dialogs():
    env = make_vec_env(4, seed=0, max_turns=2)
    env.reset()
    env.step(np.zeros((4, len(SYSTEM_ACTS))))
    assert {info["episode"]["l"] for info in episode_ends(env)} == {2}


def test_later_steps_leave_returned_arrays_alone():
    env = make_vec_env(4, seed=0, max_turns=1)
    env.reset()
    actions = random_actions(5, 4)
    observations, rewards, dones, infos = env.step(actions[0])
    arrays = [observations, rewards, dones, *(info["terminal_observation"] for info in infos)]
    before = [array.copy() for array in arrays]
    for later in actions[1:]:
        env.step(later)
    assert all(map(np.array_equal, arrays, before))


def test_vec_normalize_scales_terminal_observations_and_keeps_raw_returns(tmp_path):
    raw = episode_ends(make_vec_env(4, seed=0))
    env = VecNormalize(make_vec_env(4, seed=0))
    scaled = episode_ends(env)
    assert [info["episode"]["r"] for info in scaled] == [info["episode"]["r"] for info in raw]
    assert scaled[-1]["terminal_observation"].min() < 0
    env.save(tmp_path / "statistics")
    assert VecNormalize.load(tmp_path / "statistics", make_vec_env(2)).reset().shape[0] == 2


@pytest.mark.parametrize("role", ["system", "user"])
def test_ppo_logs_episodes_through_sb3s_wrappers(role):
    env = VecCheckNan(VecFrameStack(VecNormalize(make_vec_env(4, role=role, max_turns=3)), 2), True)
    model = small_ppo(env).learn(32)
    assert len(model.ep_info_buffer) == len(model.ep_success_buffer) >= 8


def test_evaluate_policy_reports_unscaled_returns():
    model = small_ppo(make_vec_env(4))
    raw, scaled = (
        evaluate_policy(model, wrap(make_vec_env(4, seed=2)), 8, return_episode_rewards=True)
        for wrap in (lambda env: env, lambda env: VecNormalize(env, norm_obs=False))
    )
    assert len(raw[0]) == 8
    assert raw == scaled


def test_eval_callback_records_successes(tmp_path):
    callback = EvalCallback(make_vec_env(4, seed=2), eval_freq=8, n_eval_episodes=4, log_path=tmp_path)
    small_ppo(make_vec_env(4)).learn(32, callback)
    assert np.shape(callback.evaluations_successes) == (1, 4)


def test_goals_set_as_options_apply_to_the_next_reset():
    env = make_vec_env(2, seed=0, record=True)
    env.set_options([{"goal": POLICE_GOAL}, {"goal": HOSPITAL_GOAL}])
    env.reset()
    assert [list(each["goal"]) for each in env.env_method("transcript")] == [["police"], ["hospital"]]
    env.reset()
    assert list(env.env_method("transcript", indices=1)[0]["goal"]) != ["hospital"]


def test_the_vec_env_shows_the_attributes_of_one_dialog():
    env = make_vec_env(2, render_mode="ansi")
    env.reset()
    assert env.get_attr("action_space") == [gymnasium.make(SYSTEM).action_space] * 2
    assert not env.has_attr("no_such_attribute")
    assert env.render().startswith("Goal")


def test_the_vec_env_refuses_misuse():
    with pytest.raises(InputError, match="copy must stay True"):
        make_vec_env(2, copy=False)
    with pytest.raises(InputError, match="unknown role 'hotel'"):
        make_vec_env(2, role="hotel")
    env = make_vec_env(2)
    with pytest.raises(ResetNeeded):
        env.step(np.zeros((2, len(SYSTEM_ACTS))))
    env.reset()
    with pytest.raises(InputError, match="shape"):
        env.step(np.zeros((3, len(SYSTEM_ACTS))))
    with pytest.raises(InputError, match="share their attributes"):
        env.set_attr("max_cycles", 3, indices=0)
