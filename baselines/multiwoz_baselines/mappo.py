"""`mappo`: PPO with GAE and a central critic on the team reward.

It needs no corpus: it first imitates the scripted pair for a few seconds. Then the user and the system each
play with the other and with a script, so that they keep to a language that strangers understand.
To try your own algorithm, copy this file and give its trainer to `rl.run.run`.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from multiwoz_baselines.rl import ranks
from multiwoz_baselines.rl.networks import ROLES, SYSTEM, USER, Policies, in_blocks, log_probability, mlp
from multiwoz_baselines.rl.rollouts import Arena, Rollout, state_size
from multiwoz_baselines.rl.trainer import Trainer, seeded
from multiwoz_baselines.rl.validation import POPULATION, SELF_PLAY
from multiwoz_env import InputError, demonstrations
from multiwoz_env.engine.policies import Script, load_policy, members


@dataclass(frozen=True)
class Settings:
    seed: int = 0
    track: str = "standard"
    dialogs: int = 600_000
    user: str = POPULATION  # a compiled user, or a mix of them
    # An iteration's dialogs, over all ranks.
    self_play_dialogs: int = 96
    user_dialogs: int = 640
    varied_dialogs: int = 256  # with references, as outside users make them
    rule_system_dialogs: int = 32
    hidden: int = 256
    epochs: int = 1
    minibatches: int = 8
    learning_rate: float = 1e-3  # falls to 0
    discount: float = 0.99
    gae_lambda: float = 0.8
    clip: float = 0.2
    max_gradient_norm: float = 1.0
    reward_scale: float = 0.1
    # At the team reward's full price for a turn, it pays to skip confirmations and to give slots unasked.
    turn_weight: float = 0.1
    # An entropy bonus would favour saying half of all acts. Instead each act's chance is drawn towards a
    # small prior: acts that help are said, and the rest are only tried now and then.
    prior: float = 0.01
    prior_weight: float = 0.003  # falls to 0
    # Confirming a value pays too late and too rarely to be found by chance, so training starts by imitation.
    imitation_iterations: int = 50
    imitation_learning_rate: float = 3e-3
    label_smoothing: float = 0.05  # the chance left to omit an act that the script says
    bfloat16: bool = False

    def __post_init__(self) -> None:
        for user in members(load_policy(self.user, "user", self.track)):
            if not isinstance(user, Script) or user == load_policy("heldout", "user"):
                raise InputError(
                    f"cannot train with {self.user!r}: heldout and users that are not compiled are for evaluation"
                )


class Samples(NamedTuple):
    observations: Tensor
    actions: Tensor
    log_probabilities: Tensor
    states: Tensor
    advantages: Tensor
    returns: Tensor


def _logit(chance: float) -> float:
    return math.log(chance / (1 - chance))


class Mappo(Trainer):
    method, pairings = "mappo", (SELF_PLAY, POPULATION)

    def __init__(self, settings: Settings, device: str = "cpu") -> None:
        self.settings, self.track, self._device = settings, settings.track, torch.device(device)
        mix: list[tuple[int, tuple[str, ...], dict[str, Any]]] = [
            (settings.self_play_dialogs, ROLES, {}),
            (settings.user_dialogs, (SYSTEM,), {"user": settings.user}),
            (settings.varied_dialogs, (SYSTEM,), {"user": settings.user, "references": True}),
            (settings.rule_system_dialogs, (USER,), {}),
        ]
        self._dialogs_per_iteration = sum(dialogs for dialogs, _, _ in mix)
        self.iterations = math.ceil(settings.dialogs / self._dialogs_per_iteration)
        with seeded(settings.seed):
            self.policies = Policies(settings.hidden, per_domain=False, gated=True, context=True)
            self._critic = mlp(state_size(True), settings.hidden, settings.hidden, 1)
        options: dict[str, Any] = {"track": self.track, "gated": self.policies.gated, "context": True}
        self._arenas = [
            Arena(math.ceil(dialogs / ranks.count()), roles, states=True, **options | own)
            for dialogs, roles, own in mix
        ]
        for network in self.policies.values():
            nn.init.constant_(list(network.parameters())[-1], _logit(settings.prior))
        self.networks = nn.ModuleDict({"policies": self.policies, "critic": self._critic}).to(device)
        self.optimizer = torch.optim.Adam(self.networks.parameters(), settings.learning_rate, fused=True)

    def _precision(self) -> torch.autocast:
        return torch.autocast(self._device.type, torch.bfloat16, enabled=self.settings.bfloat16)

    def _team_reward(self, paid: dict[str, Tensor]) -> Tensor:
        turn = self.settings.turn_weight * paid["turn"]
        return turn + paid["domain_bonus"] + paid["false_positives"] + paid["outcome"]

    def _samples(self, rollout: Rollout, role: str) -> Samples:
        settings, moves = self.settings, rollout.moves[role]
        states = moves.states
        assert states is not None
        values = in_blocks(self._critic, states)[:, 0]
        rewards = self._team_reward(rollout.rewards)
        errors = settings.reward_scale * rewards + settings.discount * rollout.at_next_turn(values) - values
        advantages = rollout.discounted_sums(errors, settings.discount * settings.gae_lambda)
        log_probabilities = log_probability(moves.logits, moves.actions)
        return Samples(
            moves.observations, moves.actions, log_probabilities, states, advantages, advantages + values
        )

    def _loss(self, role: str, batch: Samples, elapsed: float) -> Tensor:
        settings = self.settings
        with self._precision():
            logits = in_blocks(self.policies[role], batch.observations)
            values = in_blocks(self._critic, batch.states)[:, 0]
        advantages = (batch.advantages - batch.advantages.mean()) / (
            batch.advantages.std(correction=0) + 1e-8
        )
        ratios = (log_probability(logits, batch.actions) - batch.log_probabilities).exp()
        clipped = ratios.clamp(1 - settings.clip, 1 + settings.clip)
        gain = torch.minimum(ratios * advantages, clipped * advantages)
        # This has the gradient of the KL divergence from the prior, and needs no logarithm.
        divergence = (logits.sigmoid() * (logits.detach() - _logit(settings.prior))).sum(1)
        critic_error = (values - batch.returns).square()
        return (settings.prior_weight * (1 - elapsed) * divergence - gain + critic_error).mean()

    def _step(self, losses: list[Tensor], learning_rate: float) -> None:
        self.optimizer.zero_grad()
        torch.autograd.backward(losses)
        ranks.average_gradients(self.networks.parameters())
        nn.utils.clip_grad_norm_(self.networks.parameters(), self.settings.max_gradient_norm)
        self.optimizer.param_groups[0]["lr"] = learning_rate
        self.optimizer.step()

    def _minibatches(self, rows: int, count: int, rng: np.random.Generator) -> tuple[Tensor, ...]:
        """A fixed number of them, so that all ranks take the same number of steps."""
        return torch.from_numpy(rng.permutation(rows)).to(self._device).tensor_split(count)

    def _imitate(self, rng: np.random.Generator) -> dict[str, float]:
        settings = self.settings
        shown = [
            (arena.roles, demonstrations(arena.dialogs, int(rng.integers(1 << 63)), **arena.options))
            for arena in self._arenas
        ]
        data = {
            role: [
                torch.from_numpy(
                    np.concatenate(
                        [getattr(pairs, f"{role}_{part}") for roles, pairs in shown if role in roles]
                    )
                ).to(self._device)
                for part in ("observations", "actions")
            ]
            for role in ROLES
        }
        splits = [self._minibatches(len(data[role][0]), 2 * settings.minibatches, rng) for role in ROLES]
        for minibatch in zip(*splits, strict=True):
            losses = []
            for (role, (observations, actions)), rows in zip(data.items(), minibatch, strict=True):
                with self._precision():
                    logits = in_blocks(self.policies[role], observations[rows].float())
                chances = torch.where(actions[rows] > 0, 1 - settings.label_smoothing, settings.prior)
                losses.append(-log_probability(logits, chances).mean())
            self._step(losses, settings.imitation_learning_rate)
        dialogs = sum(arena.dialogs for arena in self._arenas)
        return {"dialogs": dialogs, "turns": sum(len(pairs.dialog) for _, pairs in shown)}

    def _reinforce(self, elapsed: float, rng: np.random.Generator) -> dict[str, float]:
        settings = self.settings
        with torch.no_grad(), self._precision():
            rollouts = [arena.play(self.policies, rng) for arena in self._arenas]
            samples = {}
            for role in ROLES:
                parts = [self._samples(each, role) for each in rollouts if role in each.moves]
                samples[role] = Samples(*map(torch.cat, zip(*parts, strict=True)))

        for _ in range(settings.epochs):
            splits = [
                self._minibatches(len(samples[role].actions), settings.minibatches, rng) for role in ROLES
            ]
            for minibatch in zip(*splits, strict=True):
                losses = [
                    self._loss(
                        role, Samples(*(part.index_select(0, rows) for part in samples[role])), elapsed
                    )
                    for role, rows in zip(ROLES, minibatch, strict=True)
                ]
                self._step(losses, settings.learning_rate * (1 - elapsed))

        dialogs = sum(arena.dialogs for arena in self._arenas)
        team_reward = sum(self._team_reward(each.rewards).sum().item() for each in rollouts)
        return {"dialogs": dialogs, "turns": sum(map(len, rollouts)), "return": team_reward / dialogs}

    def iterate(self, iteration: int, rng: np.random.Generator) -> dict[str, float]:
        if iteration < self.settings.imitation_iterations:
            return self._imitate(rng)
        return self._reinforce(iteration / self.iterations, rng)
