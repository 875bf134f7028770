"""Stable-Baselines3 through SuperSuit: the eight system agents share one policy, each on its own reward.

Needs the `sb3` extra and supersuit. It is barely tuned, and learns far more slowly than sb3_ppo.py.
"""

import click
import numpy as np
import supersuit
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.utils import set_random_seed

import multiwoz_env
from multiwoz_env import ACTS, SYSTEM_AGENTS

COPIES = 32


def whole_system(model: PPO, observations: np.ndarray) -> np.ndarray:
    """Ask the shared policy once for each agent, as `pad=True` does, and join the 172 bits."""
    actions = []
    for agent, indicator in zip(SYSTEM_AGENTS, np.eye(len(SYSTEM_AGENTS)), strict=True):
        padded = np.hstack([observations, np.tile(indicator, (len(observations), 1))])
        actions.append(model.predict(padded, deterministic=True)[0][:, : len(ACTS[agent])])
    return np.hstack(actions) > 0.5


@click.command(help=__doc__, context_settings={"show_default": True})
@click.option("--turns", default=400_000, type=click.IntRange(1), help="How long to train.")
@click.option("--seed", default=0, type=click.IntRange(0))
def main(turns: int, seed: int) -> None:
    torch.set_num_threads(1)
    set_random_seed(seed)  # PPO(seed=...) would call seed(), which SuperSuit's env lacks

    # SuperSuit needs equal spaces, and cannot batch MultiBinary actions. In a box, over 0.5 says the act.
    env = multiwoz_env.system_parallel_env(user="agenda", pad=True, action_type="box")
    env = supersuit.pettingzoo_env_to_vec_env_v1(env)
    env = supersuit.concat_vec_envs_v1(env, COPIES, base_class="stable_baselines3")
    env.venv.reset(seed=seed * COPIES)  # seed after copying: copies of a seeded env play the same dialogs

    model = PPO(
        "MlpPolicy",
        env,
        n_steps=16,
        batch_size=1024,
        n_epochs=3,
        learning_rate=2e-3,
        gamma=0.9,
        gae_lambda=0.8,
        # A narrow Gaussian round 0 starts by saying few acts.
        policy_kwargs={"net_arch": [128, 64], "activation_fn": torch.nn.ReLU, "log_std_init": -1.0},
    )
    model.learn(turns * len(SYSTEM_AGENTS))

    scores = multiwoz_env.evaluate(system=lambda batch: whole_system(model, batch))["overall"]
    print(
        "strict_success {strict_success:.3f}, strict_f1 {strict_f1:.3f}, turns {turns:.1f}".format(**scores)
    )


if __name__ == "__main__":
    main()
