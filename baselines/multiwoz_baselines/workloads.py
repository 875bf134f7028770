"""The training loop that `bench` times."""

from collections.abc import Callable

import numpy as np
import torch

from multiwoz_baselines.mappo import Mappo, Settings


def training(track: str) -> Callable[[], int]:
    """An iteration of PPO on one thread. Imitation comes first, so that dialogs have their usual length."""
    torch.set_num_threads(1)
    settings = Settings.of(track, imitation_iterations=8)
    trainer, rng = Mappo(settings), np.random.default_rng(0)
    for iteration in range(settings.imitation_iterations):
        trainer.iterate(iteration, rng)
    return lambda: int(trainer.iterate(settings.imitation_iterations + 1, rng)["turns"])
