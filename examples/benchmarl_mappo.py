"""BenchMARL's MAPPO on the eight system agents, each with a policy of its own.

It shows the wiring and is not tuned: this short run does not solve the task.
BenchMARL pins an older TorchRL, so give it its own venv: pip install . benchmarl
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
import numpy as np
import torch
from benchmarl.algorithms import MappoConfig
from benchmarl.environments.pettingzoo.common import PettingZooClass
from benchmarl.experiment import Experiment, ExperimentConfig
from benchmarl.models import MlpConfig
from tensordict import TensorDict
from torchrl.envs import EnvBase, ExplorationType, PettingZooWrapper, set_exploration_type

import multiwoz_env


class MultiWOZTask(PettingZooClass):
    """`config` holds the options of `system_parallel_env`."""

    def get_env_fun(
        self, num_envs: int, continuous_actions: bool, seed: int | None, device: Any
    ) -> Callable[[], EnvBase]:
        # BenchMARL makes all its envs with this function, and with one seed they would play the same goals.
        seeds = np.random.default_rng(seed)
        # It takes no vector of discrete actions. In a box, over 0.5 says the act.
        return lambda: PettingZooWrapper(
            multiwoz_env.system_parallel_env(action_type="box", **self.config),
            return_state=True,
            seed=int(seeds.integers(1 << 31)),
            device=device,
        )

    def supports_continuous_actions(self) -> bool:
        return True

    def has_render(self, env: EnvBase) -> bool:
        return False

    def max_steps(self, env: EnvBase) -> int:
        return self.config["max_turns"]

    @staticmethod
    def env_name() -> str:
        return "multiwoz"


@torch.no_grad()
@set_exploration_type(ExplorationType.DETERMINISTIC)
def whole_system(experiment: Experiment, observations: np.ndarray) -> np.ndarray:
    """Each agent is a group of one; they observe the same, and their actions join to the 172 bits."""
    seen = {"observation": torch.from_numpy(observations)[:, None]}
    groups = {group: TensorDict(seen, [len(observations), 1]) for group in experiment.group_map}
    chosen = experiment.policy(TensorDict(groups, [len(observations)]))
    return np.hstack([chosen[group, "action"][:, 0] for group in groups]) > 0.5


@click.command(help=__doc__, context_settings={"show_default": True})
@click.option("--turns", default=10_000, type=click.IntRange(1), help="How long to train.")
@click.option("--seed", default=0, type=click.IntRange(0))
@click.option("--folder", default="runs", type=Path, help="For BenchMARL's logs.")
def main(turns: int, seed: int, folder: Path) -> None:
    torch.set_num_threads(1)
    folder.mkdir(parents=True, exist_ok=True)
    config = ExperimentConfig.get_from_yaml()
    config.max_n_frames = turns
    config.on_policy_collected_frames_per_batch = min(turns, 1000)
    config.on_policy_minibatch_size = 250
    config.on_policy_n_minibatch_iters = 4
    config.lr, config.gamma = 2e-3, 0.9
    config.evaluation, config.create_json = False, False
    config.loggers, config.save_folder = ["csv"], str(folder)

    network = MlpConfig(num_cells=[128], layer_class=torch.nn.Linear, activation_class=torch.nn.ReLU)
    task = MultiWOZTask("system", {"user": "agenda", "max_turns": 40})
    experiment = Experiment(task, MappoConfig.get_from_yaml(), network, seed, config)
    experiment.run()

    scores = multiwoz_env.evaluate(system=lambda batch: whole_system(experiment, batch), gated=True)[
        "overall"
    ]
    print(
        "strict_success {strict_success:.3f}, inform_f1 {inform_f1:.3f}, turns {turns:.1f}".format(**scores)
    )


if __name__ == "__main__":
    main()
