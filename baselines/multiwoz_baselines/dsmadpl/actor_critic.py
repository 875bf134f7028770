"""What `madpl` and `dsmadpl` share: one-step actor-critic in self-play, with a target network."""

import copy
import math
from abc import abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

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

MAX_TURNS = 40
PUBLISHED_TURNS = 48 * 512  # the budget of MADPL's published code


@dataclass(frozen=True)
class Settings:
    seed: int = 0
    turns: int = PUBLISHED_TURNS
    turns_per_iteration: int = 512
    dialogs: int | None = None  # a budget in place of `turns`, under which every turn played is learnt from
    dialogs_per_iteration: int = 125
    batch: int = 32
    discount: float = 0.99
    target_period: int = 400  # in updates
    user_learning_rate: float = 1e-4
    system_learning_rate: float = 1e-5
    critic_learning_rate: float = 1e-4
    critic_weight_decay: float = 0.0
    max_gradient_norm: float | None = None  # of the user, the system and the critic, each on its own
    online_advantage: bool = False  # the next state's value is the critic's own, not the target network's


class Transitions(NamedTuple):
    """A row per turn."""

    user_observations: Tensor
    system_observations: Tensor
    user_actions: Tensor
    system_actions: Tensor
    next_user_observations: Tensor
    next_system_observations: Tensor
    rewards: Tensor
    discounts: Tensor  # 0 once the dialog is over
    turn: Tensor

    @torch.no_grad()
    def targets(self, critic: nn.Module) -> Tensor:
        values = critic(self.next_user_observations, self.next_system_observations)
        return self.rewards + self.discounts * values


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

    def make_arena(self, dialogs: int) -> Arena:
        return Arena(dialogs, ROLES, judge="paper", gated=self.policies.gated, max_turns=MAX_TURNS)

    def __init__(self, settings: Settings, start: Checkpoint[Policies], device: str = "cpu") -> None:
        if start.record.method != self.starts_from:
            raise InputError(f"{self.method} starts from {self.starts_from}, not from {start.record.method}")
        self.settings, self.policies, self._device = settings, copy.deepcopy(start.model), device
        self.origin = (start.record.origin or {}) | {"weights": start.model.digest()}
        self.iterations = math.ceil(
            settings.dialogs / settings.dialogs_per_iteration
            if settings.dialogs
            else settings.turns / settings.turns_per_iteration
        )
        with seeded(settings.seed):
            self._critic = self.make_critic(self.policies.hidden)
        self._target = copy.deepcopy(self._critic).requires_grad_(False)
        self.networks = nn.ModuleDict(
            {"policies": self.policies, "critic": self._critic, "target": self._target}
        )
        for count in ("updates", "turns"):
            self.networks.register_buffer(count, torch.tensor(0))
        self.networks.to(device)
        self.optimizer = FusedRMSprop(
            [
                {"params": self.policies[USER].parameters(), "lr": settings.user_learning_rate},
                {"params": self.policies[SYSTEM].parameters(), "lr": settings.system_learning_rate},
                {
                    "params": self._critic.parameters(),
                    "lr": settings.critic_learning_rate,
                    "weight_decay": settings.critic_weight_decay,
                },
            ],
            max_norm=settings.max_gradient_norm,
        )
        self._arena = self.make_arena(settings.dialogs_per_iteration)

    def _transitions(self, rollout: Rollout, limit: int | None = None) -> Transitions:
        """Dialog by dialog, up to `limit` turns in all."""
        order = torch.from_numpy(np.argsort(rollout.dialog, kind="stable")).to(self._device)
        rows = order[rollout.turn[order] < MAX_TURNS][:limit]
        following, user, system = rollout.following[rows], rollout.moves[USER], rollout.moves[SYSTEM]
        next_rows = following.clamp(max=len(rollout) - 1)  # any row will do where the discount is 0
        return Transitions(
            user.observations[rows],
            system.observations[rows],
            user.actions[rows],
            system.actions[rows],
            user.observations[next_rows],
            system.observations[next_rows],
            self.rewards(rollout.rewards)[rows],
            self.settings.discount * (following < len(rollout))[:, None],
            rollout.turn[rows],
        )

    def _play(self, rng: np.random.Generator) -> Transitions:
        """Dialogs run side by side. Under a budget of turns, those beyond it are thrown away."""
        if self.settings.dialogs:
            return self._transitions(self._arena.play(self.policies, rng))
        parts, wanted = [], self.settings.turns_per_iteration
        while wanted:
            parts.append(self._transitions(self._arena.play(self.policies, rng), wanted))
            wanted -= len(parts[-1].turn)
        return Transitions(*map(torch.cat, zip(*parts, strict=True)))

    def _loss(self, batch: Transitions, targets: Tensor) -> Tensor:
        """Eqs. 3-4 and 7-8: the squared TD errors, less each action's log-probability times its advantage."""
        observations = batch.user_observations, batch.system_observations
        values = self._critic(*observations)
        loss = (targets - values).square().sum()
        if self.settings.online_advantage:
            targets = batch.targets(self._critic)
        actions = batch.user_actions, batch.system_actions
        advantages = self.advantages(targets - values.detach())
        for role, seen, bits, advantage in zip(ROLES, observations, actions, advantages, strict=True):
            surprisal = binary_cross_entropy_with_logits(self.policies[role](seen), bits, reduction="none")
            loss = loss + (advantage * surprisal).sum()
        return loss / self.settings.batch

    def iterate(self, iteration: int, rng: np.random.Generator) -> dict[str, float]:
        played = self._play(rng)
        targets, updates = played.targets(self._target), self.networks.get_buffer("updates")
        for rows in shuffled_batches(len(targets), self.settings.batch, rng, self._device):
            batch = Transitions(*(column.index_select(0, rows) for column in played))
            self.optimizer.descend(self._loss(batch, targets.index_select(0, rows)))
            if int(updates.add_(1)) % self.settings.target_period == 0:
                self._target.load_state_dict(self._critic.state_dict())
                targets = played.targets(self._target)
        self.networks.get_buffer("turns").add_(len(targets))
        dialogs = int((played.turn == 0).sum())
        return {"dialogs": dialogs, "turns": len(targets), "return": played.rewards.sum().item() / dialogs}

    def validation_scores(self) -> dict[str, float]:
        return {"turns": int(self.networks.get_buffer("turns"))} | super().validation_scores()
