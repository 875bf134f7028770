"""`madpl` (Takanobu et al. 2020): a user and one ungated system, with a hybrid value network."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from multiwoz_baselines.dsmadpl.actor_critic import MAX_TURNS, ActorCritic, Settings
from multiwoz_baselines.rl.networks import OBSERVATION_SIZES, ROLES, SYSTEM, mlp
from multiwoz_baselines.rl.rollouts import Arena
from multiwoz_env import FEATURES, OBSERVATION_LAYOUT, SYSTEM_AGENTS
from multiwoz_env.ontology import BOOKING_SLOTS

SUCCESS, FAILURE = 20, -5
# For each domain, the bits of the belief that are details of its booking.
_DETAILS = np.array(
    [
        [
            name in [f"{domain}-{slot}" for slot in BOOKING_SLOTS.get(domain, ())]
            for domain in FEATURES[SYSTEM]["booked"]
        ]
        for name in FEATURES[SYSTEM]["belief"]
    ]
)


def served_as_asked(observations: np.ndarray) -> np.ndarray:
    """From the system's last observations: no request is open, and all that has details is booked."""
    belief, requests, booked = (
        observations[:, OBSERVATION_LAYOUT[SYSTEM][block]] > 0 for block in ("belief", "requests", "booked")
    )
    return ~requests.any(1) & ~(belief @ _DETAILS & ~booked).any(1)


class MadplArena(Arena):
    """Adds the part `system_outcome`, which is judged on what the user has said and not on its goal."""

    def _reward_parts(self, infos: dict[str, Any]) -> dict[str, np.ndarray]:
        outcome = np.zeros(self.dialogs, np.float32)
        if len(infos["ended"]):
            served = served_as_asked(infos["final_obs"][SYSTEM_AGENTS[0]])
            outcome[infos["ended"]] = np.where(served, SUCCESS, FAILURE)
        return super()._reward_parts(infos) | {"system_outcome": outcome}


class HybridValueNetwork(nn.Module):
    """An encoder per role. The user's and the system's values read their own; the global value reads both."""

    def __init__(self, hidden: int) -> None:
        super().__init__()
        self.user, self.system = (mlp(OBSERVATION_SIZES[role], hidden, hidden) for role in ROLES)
        self.user_value, self.system_value = mlp(hidden, hidden, 1), mlp(hidden, hidden, 1)
        self.global_value = mlp(2 * hidden, hidden, 1)

    def forward(self, user_observations: Tensor, system_observations: Tensor) -> Tensor:
        user, system = self.user(user_observations).tanh(), self.system(system_observations).tanh()
        both = torch.cat([user, system], 1)
        return torch.cat([self.user_value(user), self.system_value(system), self.global_value(both)], 1)


class Madpl(ActorCritic):
    method, starts_from = "madpl", "sl"
    defaults = Settings(
        user_learning_rate=5e-5,
        system_learning_rate=1e-4,
        critic_learning_rate=3e-5,
        critic_weight_decay=1e-5,
        max_gradient_norm=10.0,
        online_advantage=True,
    )

    def make_arena(self, dialogs: int) -> Arena:
        """A timeout pays no final reward and is not terminal: the extra turn only gives the next state."""
        return MadplArena(dialogs, ROLES, judge="paper", gated=self.policies.gated, max_turns=MAX_TURNS + 1)

    def make_critic(self, hidden: int) -> nn.Module:
        return HybridValueNetwork(hidden)

    def rewards(self, paid: dict[str, Tensor]) -> Tensor:
        system = paid["system_silent"] + paid["unanswered"] + paid["system_outcome"]
        shared = paid["turn"] + paid["domain_bonus"] + paid["outcome"]
        return torch.stack([paid["user"], system, shared], 1)

    def advantages(self, errors: Tensor) -> tuple[Tensor, Tensor]:
        user, system, shared = errors.split(1, 1)
        return user + shared, system + shared
