"""What `madpl` and `dsmadpl` share: one-step actor-critic in self-play, with a target network."""

import copy
import math
from abc import abstractmethod
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from multiwoz_baselines.checkpoints import Checkpoint
from multiwoz_baselines.dsmadpl.rmsprop import FusedRMSprop
from multiwoz_baselines.rl.networks import ROLES, SYSTEM, USER, Policies
from multiwoz_baselines.rl.rollouts import Arena, Rollout
from multiwoz_baselines.rl.trainer import Trainer, seeded, shuffled_batches
from multiwoz_env import InputError


@dataclass(frozen=True)
class Settings:
    seed: int = 0
    dialogs: int = 300_000
    dialogs_per_iteration: int = 250
    batch: int = 32
    discount: float = 0.99
    target_period: int = 400  # in updates
    user_learning_rate: float = 1e-4
    system_learning_rate: float = 1e-5
    critic_learning_rate: float = 1e-4


class ActorCritic(Trainer):
    """A method gives its rewards, a critic with a value for each, and how the TD errors reach the actors."""

    starts_from: str
    defaults: Settings
    optimizer: FusedRMSprop

    @abstractmethod
    def make_critic(self, hidden: int) -> nn.Module:
        """From the user's and the system's observations to a column per reward."""

    @abstractmethod
    def rewards(self, paid: dict[str, Tensor]) -> Tensor:
        """A column per reward, from what the env paid."""

    @abstractmethod
    def advantages(self, errors: Tensor) -> tuple[Tensor, Tensor]:
        """The user's and the system's: one column, or one per act."""

    def __init__(self, settings: Settings, start: Checkpoint[Policies], device: str = "cpu") -> None:
        if start.record.method != self.starts_from:
            raise InputError(f"{self.method} starts from {self.starts_from}, not from {start.record.method}")
        self.settings, self.policies, self._device = settings, copy.deepcopy(start.model), device
        self.origin = (start.record.origin or {}) | {"weights": start.model.digest()}
        self.iterations = math.ceil(settings.dialogs / settings.dialogs_per_iteration)
        with seeded(settings.seed):
            self._critic = self.make_critic(self.policies.hidden)
        self._target = copy.deepcopy(self._critic).requires_grad_(False)
        self.networks = nn.ModuleDict(
            {"policies": self.policies, "critic": self._critic, "target": self._target}
        )
        self.networks.register_buffer("updates", torch.tensor(0))
        self.networks.to(device)
        self.optimizer = FusedRMSprop(
            [
                {"params": self.policies[USER].parameters(), "lr": settings.user_learning_rate},
                {"params": self.policies[SYSTEM].parameters(), "lr": settings.system_learning_rate},
                {"params": self._critic.parameters(), "lr": settings.critic_learning_rate},
            ]
        )
        self._arena = Arena(settings.dialogs_per_iteration, ROLES, judge="paper", gated=self.policies.gated)

    def _targets(self, rollout: Rollout, rewards: Tensor) -> Tensor:
        values = self._target(*(rollout.moves[role].observations for role in ROLES))
        return rewards + self.settings.discount * rollout.at_next_turn(values)

    def _loss(self, observations: list[Tensor], actions: list[Tensor], targets: Tensor) -> Tensor:
        """Eqs. 3-4 and 7-8: the squared TD errors, less each action's log-probability times its advantage."""
        errors = targets - self._critic(*observations)
        loss, advantages = errors.square().sum(), self.advantages(errors.detach())
        for role, seen, bits, advantage in zip(ROLES, observations, actions, advantages, strict=True):
            surprisal = binary_cross_entropy_with_logits(self.policies[role](seen), bits, reduction="none")
            loss = loss + (advantage * surprisal).sum()
        return loss / self.settings.batch

    def iterate(self, iteration: int, rng: np.random.Generator) -> dict[str, float]:
        rollout = self._arena.play(self.policies, rng)
        rewards, moves = self.rewards(rollout.rewards), [rollout.moves[role] for role in ROLES]
        targets, updates = self._targets(rollout, rewards), self.networks.get_buffer("updates")
        for rows in shuffled_batches(len(rollout), self.settings.batch, rng, self._device):
            loss = self._loss(
                [each.observations.index_select(0, rows) for each in moves],
                [each.actions.index_select(0, rows) for each in moves],
                targets.index_select(0, rows),
            )
            self.optimizer.descend(loss)
            if int(updates.add_(1)) % self.settings.target_period == 0:
                self._target.load_state_dict(self._critic.state_dict())
                targets = self._targets(rollout, rewards)
        dialogs = self._arena.dialogs
        return {"dialogs": dialogs, "turns": len(rollout), "return": rewards.sum().item() / dialogs}
