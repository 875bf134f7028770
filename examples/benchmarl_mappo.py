"""BenchMARL's MAPPO trains the eight system agents from a cold start, each with a policy of its own.

BenchMARL pins an older TorchRL, so give it its own venv: pip install . benchmarl matplotlib
"""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
import numpy as np
import torch
from benchmarl.algorithms import Mappo, MappoConfig
from benchmarl.environments.pettingzoo.common import PettingZooClass
from benchmarl.experiment import Callback, Experiment, ExperimentConfig
from benchmarl.models import MlpConfig
from matplotlib.figure import Figure
from tensordict import TensorDict
from torch.distributions import Bernoulli, Independent
from torchrl.data import Binary, Composite, Unbounded
from torchrl.envs import EnvBase, ExplorationType, set_exploration_type
from torchrl.modules import ProbabilisticActor

import multiwoz_env
from multiwoz_env import ACTS, SYSTEM_AGENTS

N_ENVS, N_STEPS, BATCHES_PER_REPORT = 256, 16, 4
VALIDATION_SEED = 1_000_000  # not a training seed, which would give the goals that were trained on
SCORES = "strict_success {strict_success:.3f}, strict_f1 {strict_f1:.3f}, turns {turns:.1f}"
REWARD_SCALE = 0.1
# BenchMARL trains a group of agents at once, and they need equal spaces: the shorter actions are padded.
GROUP, WIDTHS = "agents", [len(ACTS[agent]) for agent in SYSTEM_AGENTS]
IS_ACT = np.arange(max(WIDTHS)) < np.array(WIDTHS)[:, None]


def grouped(**arrays: np.ndarray) -> TensorDict:
    """From arrays by dialog and agent."""
    shape = next(iter(arrays.values())).shape
    return TensorDict({GROUP: TensorDict(arrays, shape[:2])}, shape[:1])


def system_bits(chosen: TensorDict) -> np.ndarray:
    return chosen[GROUP, "action"].numpy()[:, IS_ACT]


class BatchedDialogs(EnvBase):
    """`batched_env` as a TorchRL env, so that one compiled call steps every dialog."""

    def __init__(self, size: int, seed: int | None, options: dict[str, Any]) -> None:
        super().__init__(batch_size=[size])
        self.dialogs = multiwoz_env.batched_env(size, **options)
        self.group_map = {GROUP: list(SYSTEM_AGENTS)}

        def spec(key: str, width: int) -> Composite:
            shape = (size, len(SYSTEM_AGENTS))
            return Composite({GROUP: Composite({key: Unbounded((*shape, width))}, shape=shape)}, shape=[size])

        observed = spec("observation", *self.dialogs.observation_space("general_0").shape)
        observed["state"] = Unbounded((size, *self.dialogs.state_space.shape))
        self.observation_spec = observed
        self.action_spec, self.reward_spec = spec("action", max(WIDTHS)), spec("reward", 1)
        self.done_spec = Binary(1, (size, 1), dtype=torch.bool)
        self._set_seed(seed)

    def _set_seed(self, seed: int | None) -> None:
        self.observations, _ = self.dialogs.reset(seed=seed)

    def _observed(self, **others: np.ndarray) -> TensorDict:
        observations = np.stack(list(self.observations.values()), 1)
        return grouped(observation=observations, **others).set("state", self.dialogs.state())

    def _reset(self, tensordict: TensorDict | None = None) -> TensorDict:
        # A dialog that ended has restarted already. All ends are terminal, so no critic needs its last state.
        return self._observed()

    def _step(self, tensordict: TensorDict) -> TensorDict:
        self.observations, rewards, terminated, _, _ = self.dialogs.step({"system": system_bits(tensordict)})
        reward = REWARD_SCALE * np.stack(list(rewards.values()), 1)[..., None]
        return self._observed(reward=reward).set("done", terminated["general_0"][:, None])


class ActSet(Independent):
    """One coin for each act. The offset makes a fresh policy say few."""

    def __init__(self, logits: torch.Tensor) -> None:
        super().__init__(Bernoulli(logits=logits - 3, validate_args=False), 1, validate_args=False)

    @property
    def deterministic_sample(self) -> torch.Tensor:
        return (self.base_dist.logits > 0).float()


class ActSetMappo(Mappo):
    """BenchMARL's own actors choose one action or draw from a Gaussian, and these choose a set of acts."""

    def _get_policy_for_loss(
        self, group: str, model_config: MlpConfig, continuous: bool
    ) -> ProbabilisticActor:
        agents = len(self.group_map[group])
        logits = Composite(logits=Unbounded(self.action_spec[group, "action"].shape), shape=[agents])
        network = model_config.get_model(
            input_spec=self.observation_spec,
            output_spec=Composite({group: logits}),
            agent_group=group,
            input_has_agent_dim=True,
            n_agents=agents,
            centralised=False,
            share_params=False,
            device=self.device,
            action_spec=self.action_spec,
        )
        return ProbabilisticActor(
            network,
            {"logits": (group, "logits")},
            [(group, "action")],
            distribution_class=ActSet,
            return_log_prob=True,
            log_prob_key=(group, "log_prob"),
        )


class ActSetMappoConfig(MappoConfig):
    @staticmethod
    def associated_class() -> type[Mappo]:
        return ActSetMappo


class MultiWOZTask(PettingZooClass):
    """`config` holds the options of `batched_env`."""

    def get_env_fun(
        self, num_envs: int, continuous_actions: bool, seed: int | None, device: Any
    ) -> Callable[[], EnvBase]:
        return lambda: BatchedDialogs(num_envs, seed, self.config)

    def observation_spec(self, env: EnvBase) -> Composite:
        return Composite({GROUP: env.full_observation_spec_unbatched[GROUP]})

    def state_spec(self, env: EnvBase) -> Composite:
        return Composite(state=env.full_observation_spec_unbatched["state"])

    def action_spec(self, env: EnvBase) -> Composite:
        return env.full_action_spec_unbatched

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
def scores_of(experiment: Experiment, **trial: Any) -> dict[str, Any]:
    def system(observations: np.ndarray) -> np.ndarray:
        return system_bits(experiment.policy(grouped(observation=np.stack([observations] * len(WIDTHS), 1))))

    return multiwoz_env.evaluate(user="agenda", system=system, **trial)["overall"]


class LearningCurve(Callback):
    """Scores on generated goals, by turns of training. The benchmark suite is for the end."""

    def on_setup(self) -> None:
        self.points: dict[int, dict[str, Any]] = {}

    def on_train_end(self, training_td: TensorDict, group: str) -> None:
        turns = self.experiment.total_frames
        if self.experiment.n_iters_performed % BATCHES_PER_REPORT == BATCHES_PER_REPORT - 1:
            self.points[turns] = scores_of(self.experiment, goals="generated", seed=VALIDATION_SEED)
            print(f"after {turns} turns: {SCORES.format(**self.points[turns])}", flush=True)


def make_experiment(turns: int, seed: int, folder: Path, curve: LearningCurve) -> Experiment:
    config = ExperimentConfig.get_from_yaml()
    config.max_n_frames = turns
    config.on_policy_n_envs_per_worker = N_ENVS
    config.on_policy_collected_frames_per_batch = N_ENVS * N_STEPS
    config.on_policy_minibatch_size, config.on_policy_n_minibatch_iters = 512, 2
    config.lr, config.gamma = 5e-3, 0.9
    config.evaluation, config.create_json = False, False
    config.loggers, config.save_folder = ["csv"], str(folder)  # the default logs online too

    mappo = ActSetMappoConfig(**vars(MappoConfig.get_from_yaml()) | {"lmbda": 0.7})
    actor, critic = (
        MlpConfig(num_cells=[width], layer_class=torch.nn.Linear, activation_class=torch.nn.ReLU)
        for width in (64, 64)
    )
    task = MultiWOZTask("system", {"user": "agenda", "reward": "team", "max_turns": 40})
    return Experiment(task, mappo, actor, seed, config, critic, [curve])


def draw(curves: list[LearningCurve], picture: Path) -> None:
    figure = Figure(figsize=(9, 3.4), layout="constrained")
    for score, panel in zip(("strict_success", "strict_f1"), figure.subplots(1, 2), strict=True):
        for points in (curve.points for curve in curves):
            panel.plot([turns / 1e6 for turns in points], [point[score] for point in points.values()], "C0")
        panel.set(xlabel="million turns of training", ylabel=score, ylim=(0, 1.02))
        panel.grid(alpha=0.3)
    picture.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(picture, dpi=110)


@click.command(help=__doc__, context_settings={"show_default": True})
@click.option("--turns", default=64 * N_ENVS * N_STEPS, type=click.IntRange(1), help="How long to train.")
@click.option("--seed", "seeds", default=[0], multiple=True, type=click.IntRange(0), help="One for each run.")
@click.option("--folder", default="runs", type=Path, help="For BenchMARL's logs.")
@click.option("--picture", type=click.Path(dir_okay=False, path_type=Path), help="Draw the curves here.")
def main(turns: int, seeds: tuple[int, ...], folder: Path, picture: Path | None) -> None:
    torch.set_num_threads(1)
    folder.mkdir(parents=True, exist_ok=True)
    curves = [LearningCurve() for _ in seeds]
    for seed, curve in zip(seeds, curves, strict=True):
        experiment, start = make_experiment(turns, seed, folder, curve), time.process_time()
        experiment.run()
        seconds, scores = time.process_time() - start, scores_of(experiment, goals="benchmark")
        print(f"seed {seed}, {seconds:.0f} s of CPU; benchmark: {SCORES.format(**scores)}", flush=True)
    if picture:
        draw(curves, picture)


if __name__ == "__main__":
    main()
