"""TorchRL's PPO learns the whole system, on the native vector env. Needs torchrl."""

import click
import gymnasium
import numpy as np
import torch
from tensordict.nn import TensorDictModule
from torch.distributions import Bernoulli, Independent
from torchrl.envs import GymWrapper
from torchrl.modules import MLP, ProbabilisticActor, ValueOperator
from torchrl.objectives import ClipPPOLoss
from torchrl.objectives.value import GAE

import multiwoz_env

N_ENVS, N_STEPS, EPOCHS, BATCH_SIZE = 256, 16, 3, 512


class ActSet(Independent):
    """One coin for each act."""

    def __init__(self, logits: torch.Tensor) -> None:
        super().__init__(Bernoulli(logits=logits, validate_args=False), 1, validate_args=False)


@click.command(help=__doc__, context_settings={"show_default": True})
@click.option("--turns", default=500_000, type=click.IntRange(1), help="How long to train.")
@click.option("--seed", default=0, type=click.IntRange(0))
def main(turns: int, seed: int) -> None:
    torch.set_num_threads(1)
    torch.manual_seed(seed)
    # TorchRL restarts ended dialogs itself, and refuses Gymnasium's default mode.
    env = GymWrapper(gymnasium.make_vec("MultiWOZ/System-v0", N_ENVS, autoreset_mode="Disabled"))
    env.set_seed(seed)
    features, acts = env.observation_spec["observation"].shape[-1], env.action_spec.shape[-1]

    network = MLP(features, acts, num_cells=[128], activation_class=torch.nn.ReLU)
    torch.nn.init.constant_(network[-1].bias, -3.0)  # start by saying few acts
    logits = TensorDictModule(network, ["observation"], ["logits"])
    actor = ProbabilisticActor(
        logits, ["logits"], distribution_class=ActSet, default_interaction_type="random", return_log_prob=True
    )
    critic = ValueOperator(MLP(features, 1, num_cells=[64], activation_class=torch.nn.ReLU))
    advantage = GAE(gamma=0.95, lmbda=0.8, value_network=critic, average_gae=True)
    loss = ClipPPOLoss(actor, critic, entropy_bonus=False)
    optimizer = torch.optim.Adam(loss.parameters(), 2e-3)

    state = env.reset()
    for _ in range(0, turns, N_ENVS * N_STEPS):
        with torch.no_grad():
            rollout = env.rollout(
                N_STEPS, actor, tensordict=state, auto_reset=False, break_when_any_done=False
            )
            state = env.maybe_reset(env.step_mdp(rollout[:, -1]))
            samples = advantage(rollout).reshape(-1)
        for _ in range(EPOCHS):
            for rows in torch.randperm(len(samples)).split(BATCH_SIZE):
                losses = loss(samples[rows])
                optimizer.zero_grad()
                (losses["loss_objective"] + losses["loss_critic"]).backward()
                optimizer.step()

    @torch.no_grad()
    def system(observations: np.ndarray) -> np.ndarray:
        return (network(torch.from_numpy(observations)) > 0).numpy()

    scores = multiwoz_env.evaluate(system=system)["overall"]
    print(
        "strict_success {strict_success:.3f}, strict_f1 {strict_f1:.3f}, turns {turns:.1f}".format(**scores)
    )


if __name__ == "__main__":
    main()
