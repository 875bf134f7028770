"""`mappo`: PPO with GAE on the team reward, for one central system or for a team of eight.

It needs no corpus: it first imitates a script briefly, and then plays with the `population` of users.
Beside a central system, except on `trip`, it trains a user, which plays with the system and with a script,
so that both keep to a language that strangers understand.
To try your own algorithm, copy this file and give its trainer to `rl.run.run`.
"""

import copy
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from multiwoz_baselines.rl import ranks
from multiwoz_baselines.rl.networks import (
    ROLES,
    SYSTEM,
    USER,
    Policies,
    in_blocks,
    log_probability,
    mlp,
)
from multiwoz_baselines.rl.rollouts import Arena, Rollout, state_size
from multiwoz_baselines.rl.sparse import reading_bits
from multiwoz_baselines.rl.teams import OWNS, Team, private_views
from multiwoz_baselines.rl.trainer import Trainer, minibatches, seeded
from multiwoz_baselines.rl.validation import POPULATION, SELF_PLAY
from multiwoz_env import SYSTEM_AGENTS, TRACKS, InputError, demonstrations
from multiwoz_env.engine.policies import Script, load_policy, members
from multiwoz_env.partners.rule_team import RuleTeam

MEMORY = 32
_SYSTEM_ALONE = {"self_play_dialogs": 0, "rule_system_dialogs": 0, "user_dialogs": 960, "varied_dialogs": 64}
_PRIVATE = _SYSTEM_ALONE | {"hidden": 96}
# Four acts a turn and no gate leave little room for acts that are said by chance, hence the small prior.
TRIP = _SYSTEM_ALONE | {"dialogs": 700_000, "private": True, "prior": 0.002, "label_smoothing": 0.03}
TRIP |= {"critic_hidden": 128, "gae_lambda": 0.8}
# Nothing on `standard` prices a pushy question or a repeat, and other people's users stumble over those.
STANDARD = {"anchor_weight": 0.03, "imitation_iterations": 150, "dialogs": 400_000}
STANDARD |= {"hidden": 256, "critic_hidden": 256, "gae_lambda": 0.8}
# Most of what `hard` takes is saving turns, which is learnt slowly.
_OF_TRACK: dict[str, dict[str, Any]] = {"trip": TRIP, "standard": STANDARD, "hard": {"dialogs": 1_200_000}}
# Chance alone hardly ever finishes a domain, so a cold start needs a denser reward, and bolder steps.
_COLD = {
    "imitation_iterations": 0,
    "unanswered_weight": 1.0,
    "prior": 0.01,
    "learning_rate": 3e-3,
    "anchor_weight": 0.0,
}


@dataclass(frozen=True)
class Settings:
    seed: int = 0
    track: str = "standard"
    dialogs: int = 600_000
    user: str = POPULATION  # a compiled user, or a mix of them
    private: bool = False  # an actor for each agent, on its own observation
    ippo: bool = False  # and a critic too, in place of the central one
    memory: int = 0  # the units of each actor's GRU
    deaf: bool = False
    # An iteration's dialogs, over all ranks.
    self_play_dialogs: int = 96
    user_dialogs: int = 640
    varied_dialogs: int = 256  # with references, as outside users make them; on trip, with plain goals
    rule_system_dialogs: int = 32
    hidden: int = 192
    critic_hidden: int = 64
    epochs: int = 1
    minibatches: int = 8
    learning_rate: float = 1e-3  # falls to 0
    discount: float = 0.99
    gae_lambda: float = 0.9
    clip: float = 0.2
    max_gradient_norm: float = 1.0
    reward_scale: float = 0.1
    # At the team reward's full price for a turn, it pays to skip confirmations and to give slots unasked.
    turn_weight: float = 0.1
    unanswered_weight: float = 0.0  # the price of leaving a request open for a turn; falls to 0
    # An entropy bonus would favour saying half of all acts. Instead each act's chance is drawn towards a
    # small prior: acts that help are said, and the rest are only tried now and then.
    prior: float = 0.01
    prior_weight: float = 0.003  # falls to 0
    anchor_weight: float = 0.0  # of a pull towards the system as imitation left it, in place of that prior
    # Confirming a value pays too late and too rarely to be found by chance, so training starts by imitation.
    imitation_iterations: int = 50
    imitation_learning_rate: float = 3e-3
    label_smoothing: float = 0.05  # the chance left to omit an act that the script says
    bfloat16: bool = False

    @classmethod
    def of(cls, track: str = "standard", cold: bool = False, **given: Any) -> "Settings":
        """With the defaults of the track, of the start and of the kind of actor."""
        given = _OF_TRACK.get(track, {}) | (_COLD if cold else {}) | given
        given = (_PRIVATE if given.get("private") else {}) | (_COLD if cold else {}) | given
        return cls(track=track, **given)

    def __post_init__(self) -> None:
        if (self.ippo or self.deaf) and not self.private:
            raise InputError("--ippo and --deaf are for a private team, which is the default on trip")
        if self.private and (self.self_play_dialogs or self.rule_system_dialogs):
            raise InputError("a private team trains with compiled users alone: make its settings with `of`")
        for user in members(load_policy(self.user, "user", self.track)):
            if not isinstance(user, Script) or user == load_policy("heldout", "user"):
                raise InputError(
                    f"cannot train with {self.user!r}: heldout and uncompiled users are for evaluation"
                )


class Examples(NamedTuple):
    observations: Tensor
    actions: Tensor


class Samples(NamedTuple):
    observations: Tensor
    signs: Tensor  # 1 for an act that was chosen, -1 for one that was not, and 0 if it was not legal
    log_probabilities: Tensor  # a column for each actor
    states: Tensor  # what the critic sees
    advantages: Tensor  # a column for each critic
    returns: Tensor


def _logit(chance: float) -> float:
    return math.log(chance / (1 - chance))


class Mappo(Trainer):
    method = "mappo"

    def __init__(self, settings: Settings, device: str = "cpu") -> None:
        self.settings, self.track, self._device = settings, settings.track, torch.device(device)
        preset = TRACKS[self.track]
        variation = {"linked_goals": False} if preset.get("linked_goals") else {"references": True}
        mix: list[tuple[int, tuple[str, ...], dict[str, Any]]] = [
            (settings.self_play_dialogs, ROLES, {}),
            (settings.user_dialogs, (SYSTEM,), {"user": settings.user}),
            (settings.varied_dialogs, (SYSTEM,), {"user": settings.user, **variation}),
            (settings.rule_system_dialogs, (USER,), {}),
        ]
        self.iterations = math.ceil(settings.dialogs / sum(dialogs for dialogs, _, _ in mix))
        gated, with_user = (
            preset.get("gated", True),
            any(dialogs and USER in roles for dialogs, roles, _ in mix),
        )
        options: dict[str, Any] = {"track": self.track, "gated": gated, "context": True}
        self._arenas = [
            Arena(math.ceil(dialogs / ranks.count()), roles, not settings.ippo, bits=True, **options | own)
            for dialogs, roles, own in mix
            if dialogs
        ]
        self._dialogs = sum(math.ceil(dialogs / ranks.count()) for dialogs, _, _ in mix)
        self.pairings = (SELF_PLAY, POPULATION) if with_user else (POPULATION,)

        with seeded(settings.seed):
            # A private actor picks its own bits out of the whole observation, so one copy serves the eight.
            self.policies = Policies(
                settings.hidden,
                False,
                gated,
                True,
                settings.private,
                settings.memory,
                settings.deaf,
                with_user,
            )
            self._critic = (
                Team(private_views(settings.deaf), [1] * len(SYSTEM_AGENTS), settings.hidden)
                if settings.ippo
                else reading_bits(mlp(state_size(True), settings.critic_hidden, settings.critic_hidden, 1))
            )
        for network in self.policies.values():
            nn.init.constant_(list(reading_bits(network).parameters())[-1], _logit(settings.prior))
        self.networks = nn.ModuleDict({"policies": self.policies, "critic": self._critic}).to(device)
        self._parameters = list(self.networks.parameters())
        self.optimizer = torch.optim.Adam(self._parameters, settings.learning_rate, fused=True)
        if settings.anchor_weight:
            self._anchor = copy.deepcopy(self.policies[SYSTEM]).requires_grad_(False)
            self.networks.add_module("anchor", self._anchor)
        self._owners = torch.tensor(OWNS.T, dtype=torch.float32, device=device)

    def _precision(self) -> torch.autocast:
        return torch.autocast(self._device.type, torch.bfloat16, enabled=self.settings.bfloat16)

    def _team_reward(self, paid: dict[str, Tensor]) -> Tensor:
        turn = self.settings.turn_weight * paid["turn"]
        return turn + paid["domain_bonus"] + paid["false_positives"] + paid["outcome"]

    def _by_actor(self, role: str, logits: Tensor, signs: Tensor) -> Tensor:
        """The log probability of each actor's action, so that each has its own ratio to clip.

        An act that is not legal changes nothing, so its gradient would be noise. It only adds a constant.
        """
        by_act = ((logits * signs.float()).sigmoid() + 1e-30).log()
        private = role == SYSTEM and self.settings.private
        return by_act @ self._owners if private else by_act.sum(1, keepdim=True)

    def _samples(self, rollout: Rollout, role: str, elapsed: float) -> Samples:
        settings, moves = self.settings, rollout.moves[role]
        states = moves.observations if moves.states is None else moves.states
        with self._precision():
            values = in_blocks(self._critic, states)
        shaping = settings.unanswered_weight * (1 - elapsed) * rollout.rewards["unanswered"]
        rewards = (self._team_reward(rollout.rewards) + shaping)[:, None]
        errors = settings.reward_scale * rewards + settings.discount * rollout.at_next_turn(values) - values
        advantages = rollout.discounted_sums(errors, settings.discount * settings.gae_lambda)
        assert moves.legal is not None
        signs = (2 * moves.actions.view(torch.int8) - 1) * moves.legal.view(torch.int8)
        played = self._by_actor(role, moves.logits, signs)
        return Samples(moves.observations, signs, played, states, advantages, advantages + values)

    def _loss(self, role: str, batch: Samples, sizes: list[int], elapsed: float) -> Tensor:
        settings = self.settings
        with self._precision():
            logits = in_blocks(self.policies[role], batch.observations, sizes)
            values = in_blocks(self._critic, batch.states)
        advantages = (batch.advantages - batch.advantages.mean()) / (
            batch.advantages.std(correction=0) + 1e-8
        )
        ratios = (self._by_actor(role, logits, batch.signs) - batch.log_probabilities).exp()
        clipped = ratios.clamp(1 - settings.clip, 1 + settings.clip)
        gain = torch.minimum(ratios * advantages, clipped * advantages).sum(1)
        weight, prior = settings.prior_weight * (1 - elapsed), torch.tensor(_logit(settings.prior))
        if role == SYSTEM and settings.anchor_weight:
            with self._precision():
                weight, prior = settings.anchor_weight, in_blocks(self._anchor, batch.observations, sizes)
        # This has the gradient of the KL divergence from the prior, and needs no logarithm.
        divergence = (logits.sigmoid() * (logits.detach() - prior)).sum(1)
        critic_error = (values - batch.returns).square().mean(1)
        return (weight * divergence - gain + critic_error).mean()

    def _step(self, losses: list[Tensor], learning_rate: float) -> None:
        self.optimizer.zero_grad()
        torch.autograd.backward(losses)
        ranks.average_gradients(self._parameters)
        nn.utils.clip_grad_norm_(self._parameters, self.settings.max_gradient_norm)
        self.optimizer.param_groups[0]["lr"] = learning_rate
        self.optimizer.step()

    def _minibatches(
        self, data: dict[str, list[tuple[Any, np.ndarray]]], count: int, rng: np.random.Generator
    ) -> Iterator[list[tuple[str, Any, list[int]]]]:
        """One pass, with a minibatch of each role a step. `data` has each arena's rows, and their dialogs."""
        by_role = []
        for role, parts in data.items():
            arrays, dialogs = zip(*parts, strict=True)
            firsts = np.cumsum([0, *(dialog.max() + 1 for dialog in dialogs[:-1])])
            dialog = np.concatenate([dialog + first for dialog, first in zip(dialogs, firsts, strict=True)])
            whole = type(arrays[0])(*map(torch.cat, zip(*arrays, strict=True)))
            packed = role == SYSTEM and self.settings.memory > 0
            by_role.append(
                [(role, whole, *each) for each in minibatches(dialog, count, packed, rng, self._device)]
            )
        for step in zip(*by_role, strict=True):
            yield [
                (role, whole._make(part.index_select(0, rows) for part in whole), sizes)
                for role, whole, rows, sizes in step
            ]

    def _examples(self, arena: Arena, rng: np.random.Generator) -> tuple[dict[str, Examples], np.ndarray]:
        """A teacher sees what its pupil sees: `rule` teaches a central actor, and `rule-team` a team."""
        if self.settings.private:
            # As in DAgger, the team plays and the teacher says what it would have done.
            with self._precision():
                rollout = arena.play(self.policies, rng)
            seen = rollout.moves[SYSTEM].observations
            taught = RuleTeam(self.settings.deaf)(dict.fromkeys(SYSTEM_AGENTS, seen.cpu().numpy()))
            actions = torch.from_numpy(np.hstack(list(taught.values()))).to(self._device)
            return {SYSTEM: Examples(seen, actions)}, rollout.dialog
        options = arena.options
        if self.settings.anchor_weight and options.get("user") == POPULATION:
            options = options | {"user": {POPULATION: 3, "random": 1}}  # to see the teacher in odd states too
        pairs = demonstrations(arena.dialogs, int(rng.integers(1 << 63)), **options)
        arrays = {
            role: [getattr(pairs, f"{role}_{part}") for part in Examples._fields] for role in arena.roles
        }
        examples = {
            role: Examples(*(torch.from_numpy(part).to(self._device) for part in parts))
            for role, parts in arrays.items()
        }
        return examples, pairs.dialog

    def _imitate(self, rng: np.random.Generator) -> dict[str, float]:
        settings, shown = self.settings, [self._examples(arena, rng) for arena in self._arenas]
        data = {
            role: [(each[role], dialog) for each, dialog in shown if role in each] for role in self.policies
        }
        for step in self._minibatches(data, 2 * settings.minibatches, rng):
            losses = []
            for role, batch, sizes in step:
                with self._precision():
                    logits = in_blocks(self.policies[role], batch.observations.bool(), sizes)
                chances = torch.where(batch.actions > 0, 1 - settings.label_smoothing, settings.prior)
                losses.append(-log_probability(logits, chances).mean())
            self._step(losses, settings.imitation_learning_rate)
        return {"dialogs": self._dialogs, "turns": sum(len(dialog) for _, dialog in shown)}

    def _reinforce(self, elapsed: float, rng: np.random.Generator) -> dict[str, float]:
        settings = self.settings
        with self._precision():
            rollouts = [arena.play(self.policies, rng) for arena in self._arenas]
        with torch.no_grad():
            data = {
                role: [
                    (self._samples(each, role, elapsed), each.dialog)
                    for each in rollouts
                    if role in each.moves
                ]
                for role in self.policies
            }
        for _ in range(settings.epochs):
            for step in self._minibatches(data, settings.minibatches, rng):
                self._step(
                    [self._loss(*each, elapsed) for each in step], settings.learning_rate * (1 - elapsed)
                )

        team_reward = sum(self._team_reward(each.rewards).sum().item() for each in rollouts)
        successes = sum((each.rewards["outcome"] > 0).sum().item() for each in rollouts)
        figures = {"return": team_reward / self._dialogs, "strict_success": successes / self._dialogs}
        return {"dialogs": self._dialogs, "turns": sum(map(len, rollouts)), **figures}

    def iterate(self, iteration: int, rng: np.random.Generator) -> dict[str, float]:
        if iteration < self.settings.imitation_iterations:
            return self._imitate(rng)
        if iteration == self.settings.imitation_iterations and self.settings.anchor_weight:
            self._anchor.load_state_dict(self.policies[SYSTEM].state_dict())
        return self._reinforce(iteration / self.iterations, rng)
