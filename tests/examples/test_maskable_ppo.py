"""sb3-contrib's MaskablePPO finds the envs' masks, and says only legal acts."""

import gymnasium
import numpy as np
import pytest
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.evaluation import evaluate_policy
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecNormalize

import multiwoz_env

ENVS = {
    "single": lambda: gymnasium.make("MultiWOZ/System-v0"),
    "user": lambda: gymnasium.make("MultiWOZ/User-v0"),
    "multidiscrete": lambda: gymnasium.make("MultiWOZ/System-v0", action_type="multidiscrete"),
    "dummy": lambda: make_vec_env("MultiWOZ/System-v0", 2),
    "native": lambda: multiwoz_env.sb3.make_vec_env(4),
    "native user": lambda: multiwoz_env.sb3.make_vec_env(4, role="user"),
    "normalised trip": lambda: VecNormalize(multiwoz_env.sb3.make_vec_env(4, track="trip")),
}


@pytest.mark.filterwarnings("ignore:.*(render_mode|Monitor)")
@pytest.mark.parametrize("name", ENVS)
def test_it_trains_on_legal_acts(name):
    model = MaskablePPO("MlpPolicy", ENVS[name](), n_steps=8, batch_size=8, n_epochs=1, seed=0).learn(8)
    said = model.rollout_buffer.actions > 0
    may_omit, may_say = np.moveaxis(model.rollout_buffer.action_masks.reshape(*said.shape, 2) > 0, -1, 0)
    assert may_omit.all() and not may_say.all()
    assert said.any() and not (said & ~may_say).any()
    returns, _ = evaluate_policy(model, model.env, 2, deterministic=False, return_episode_rewards=True)
    assert len(returns) == 2


def test_the_native_masks_are_the_legal_acts_of_the_dialogs_that_follow():
    env = multiwoz_env.sb3.make_vec_env(4, seed=0, legal_acts=True, max_turns=2)
    env.reset()
    for _ in range(3):
        infos = env.step(np.zeros((4, 172)))[3]
        masks = np.stack(env.env_method("action_masks"))
        assert np.array_equal(masks[:, 1::2], [info["legal_acts"] for info in infos])
