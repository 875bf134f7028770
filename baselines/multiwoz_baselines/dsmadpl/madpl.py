"""`madpl` (Takanobu et al. 2020): a user and one ungated system, with a hybrid value network."""

import torch
from torch import Tensor, nn

from multiwoz_baselines.dsmadpl.actor_critic import ActorCritic, Settings
from multiwoz_baselines.rl.networks import OBSERVATION_SIZES, ROLES, mlp


class HybridValueNetwork(nn.Module):
    """An encoder per role. The user's and the system's values read their own; the global value reads both."""

    def __init__(self, hidden: int) -> None:
        super().__init__()
        self.user, self.system = (mlp(OBSERVATION_SIZES[role], hidden, hidden) for role in ROLES)
        self.user_value, self.system_value = nn.Linear(hidden, 1), nn.Linear(hidden, 1)
        self.global_value = nn.Linear(2 * hidden, 1)

    def forward(self, user_observations: Tensor, system_observations: Tensor) -> Tensor:
        user, system = self.user(user_observations).tanh(), self.system(system_observations).tanh()
        both = torch.cat([user, system], 1)
        return torch.cat([self.user_value(user), self.system_value(system), self.global_value(both)], 1)


class Madpl(ActorCritic):
    method, starts_from = "madpl", "sl"
    defaults = Settings(user_learning_rate=5e-5, system_learning_rate=1e-4)

    def make_critic(self, hidden: int) -> nn.Module:
        return HybridValueNetwork(hidden)

    def rewards(self, paid: dict[str, Tensor]) -> Tensor:
        system = paid["system_silent"] + paid["unanswered"] + paid["outcome"]
        shared = paid["turn"] + paid["domain_bonus"] + paid["outcome"]
        return torch.stack([paid["user"], system, shared], 1)

    def advantages(self, errors: Tensor) -> tuple[Tensor, Tensor]:
        user, system, shared = errors.split(1, 1)
        return user + shared, system + shared
