"""Stable-Baselines3's PPO learns the whole system from a cold start, against the agenda user.

Needs the `sb3` extra. docs/algorithms.md has its learning curve, and what each setting is worth.
"""

from collections.abc import Iterator
from typing import Any

import click
import torch
from stable_baselines3 import PPO

import multiwoz_env

TURNS_PER_REPORT = 32_768
VALIDATION_SEED = 1_000_000  # not a training seed, which would give the goals that were trained on
SCORES = "strict_success {strict_success:.3f}, strict_f1 {strict_f1:.3f}, turns {turns:.1f}"


def make_model(seed: int, initial_bias: float = -3.0) -> PPO:
    model = PPO(
        "MlpPolicy",
        multiwoz_env.sb3.make_vec_env(n_envs=256),
        n_steps=16,
        batch_size=512,
        n_epochs=3,
        learning_rate=2e-3,
        gamma=0.95,
        gae_lambda=0.8,
        policy_kwargs={"net_arch": {"pi": [128], "vf": [64]}, "activation_fn": torch.nn.ReLU},
        seed=seed,
    )
    # At a bias of 0 the policy starts by saying half of the 172 acts, and books what nobody wanted.
    torch.nn.init.constant_(model.policy.get_parameter("action_net.bias"), initial_bias)
    return model


def scores_of(model: PPO, **trial: Any) -> dict[str, Any]:
    def system(observations: Any) -> Any:
        return model.predict(observations, deterministic=True)[0]

    return multiwoz_env.evaluate(user="agenda", system=system, **trial)["overall"]


def learning_curve(model: PPO, turns: int) -> Iterator[dict[str, Any]]:
    """Train, and now and then give the scores on generated goals. The benchmark suite is for the end."""
    while model.num_timesteps < turns:
        model.learn(min(TURNS_PER_REPORT, turns - model.num_timesteps), reset_num_timesteps=False)
        yield scores_of(model, goals="generated", seed=VALIDATION_SEED)


@click.command(help=__doc__, context_settings={"show_default": True})
@click.option("--turns", default=500_000, type=click.IntRange(1), help="How long to train.")
@click.option("--seed", default=0, type=click.IntRange(0))
def main(turns: int, seed: int) -> None:
    torch.set_num_threads(1)
    model = make_model(seed)
    for scores in learning_curve(model, turns):
        print(f"after {model.num_timesteps} turns: {SCORES.format(**scores)}", flush=True)
    print(f"benchmark: {SCORES.format(**scores_of(model, goals='benchmark'))}")


if __name__ == "__main__":
    main()
