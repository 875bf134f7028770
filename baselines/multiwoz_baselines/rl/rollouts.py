"""Playing a batch of whole dialogs with sampled actions."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import gymnasium
import numpy as np
import torch
from torch import Tensor

import multiwoz_env
from multiwoz_baselines.rl.networks import ACTION_SIZES, ROLES, SYSTEM, USER, USER_AGENT, Policies
from multiwoz_env import OBSERVATION_LAYOUT, SYSTEM_AGENTS
from multiwoz_env.core.observations import observation_size

_GOAL_VIEW = OBSERVATION_LAYOUT[USER]["to_say"].start
_ENV_IDS = {USER: "MultiWOZ/User-v0", SYSTEM: "MultiWOZ/System-v0"}
_Arrays = dict[str, np.ndarray]


def state_size(context: bool) -> int:
    """A central critic sees the env's `state()`, less the user's copy of the last acts."""
    return sum(observation_size(role, context) for role in range(len(ROLES))) - _GOAL_VIEW


@dataclass(frozen=True)
class Moves:
    """What one role saw and did, with a row per turn."""

    observations: Tensor
    actions: Tensor
    logits: Tensor
    legal: Tensor | None = None  # the acts that were not sure to be dropped
    states: Tensor | None = None


@dataclass(frozen=True)
class Rollout:
    """Whole dialogs, with a row per turn: all first turns, then all second turns, and so on."""

    moves: dict[str, Moves]  # by role
    rewards: dict[str, Tensor]  # of the whole turn, by agent and by part
    turn: Tensor  # from 0
    following: Tensor  # the row of the dialog's next turn, or `len(self)` after its last
    dialog: np.ndarray  # from 0; on the host

    def __len__(self) -> int:
        return len(self.turn)

    def at_next_turn(self, values: Tensor) -> Tensor:
        """Each row's successor in `values`, which is 0 once the dialog is over."""
        return torch.cat([values, torch.zeros_like(values[:1])])[self.following]

    def discounted_sums(self, values: Tensor, factor: float) -> Tensor:
        """From each turn to the end of its dialog."""
        sums, end = torch.cat([values, torch.zeros_like(values[:1])]), len(self)
        for count in reversed(self.turn.bincount().tolist()):
            rows = slice(end - count, end)
            sums[rows] += factor * sums[self.following[rows]]
            end -= count
        return sums[:-1]


class Arena:
    """The `roles` are learned, and a script plays any other: the `user` or the rule system.

    With `bits`, observations, states and actions are kept as booleans, which are quicker to copy and to read,
    and so are the legal acts.
    """

    def __init__(
        self, dialogs: int, roles: tuple[str, ...], states: bool = False, bits: bool = False, **options: Any
    ) -> None:
        self._bits, self._dtype = bits, torch.bool if bits else torch.float32
        self.dialogs, self.roles, self.options, self._with_states = dialogs, roles, options, states
        self._env: Any
        if roles == ROLES:
            self._env = multiwoz_env.batched_env(dialogs, copy=False, **options)
        else:
            self._env = gymnasium.make_vec(_ENV_IDS[roles[0]], dialogs, copy=False, **options)

    def _by_role(self, observations: Any) -> _Arrays:
        if self.roles == ROLES:
            return {USER: observations[USER_AGENT], SYSTEM: observations[SYSTEM_AGENTS[0]]}
        return {self.roles[0]: observations}

    def _reward_parts(self, infos: dict[str, Any]) -> _Arrays:
        """Of a step in self-play. A method with a reward of its own adds to them."""
        return infos["reward_parts"]

    def _step(self, role: str, actions: np.ndarray) -> tuple[_Arrays, _Arrays, np.ndarray]:
        if self.roles == ROLES:
            observations, rewards, ended, _, infos = self._env.step(
                {USER_AGENT if role == USER else SYSTEM: actions}
            )
            return self._by_role(observations), rewards | self._reward_parts(infos), ended[USER_AGENT]
        observations, _, ended, _, _ = self._env.step(actions)
        return self._by_role(observations), self._env.all_rewards(), ended

    def _kept(self, features: np.ndarray, rows: Any = slice(None)) -> Tensor:
        return torch.from_numpy((features > 0)[rows]).to(self._dtype)

    def _beside_observations(self, role: str, seen: Tensor, rows: np.ndarray) -> dict[str, Tensor]:
        """The optional fields of `Moves`."""
        batch, own, found = self._env.batch, ROLES.index(role), {}
        if self._bits:
            found["legal"] = self._kept(batch.legal_acts(own), rows)
        if self._with_states:
            other = self._kept(batch.observe(1 - own, rows, self.options.get("context", False)))
            user, system = (seen, other) if role == USER else (other, seen)
            found["states"] = torch.cat([user[:, _GOAL_VIEW:], system], 1)
        return found

    @torch.no_grad()
    def play(self, policies: Policies, rng: np.random.Generator) -> Rollout:
        """One fresh goal in each row. No env state outlives the call, so none has to be saved."""
        device = next(policies.parameters()).device
        observations = self._by_role(self._env.reset(seed=int(rng.integers(1 << 63)))[0])
        moves: dict[str, list[dict[str, Tensor]]] = defaultdict(list)
        memories: dict[str, Tensor] = {}
        rows, payments, going_on, dialog = np.arange(self.dialogs), [], [], []
        while len(rows):
            paid = []
            for role in self.roles:
                seen = self._kept(observations[role], rows)
                logits, memory = policies.step(role, seen.to(device), memories.get(role))
                memories |= {} if memory is None else {role: memory}
                chosen = rng.random(logits.shape, np.float32) < logits.sigmoid().cpu().numpy()
                move = {
                    "observations": seen,
                    "actions": torch.from_numpy(chosen).to(self._dtype),
                    "logits": logits,
                }
                moves[role].append(move | self._beside_observations(role, seen, rows))
                actions = np.zeros((self.dialogs, ACTION_SIZES[role]), np.int8)  # finished rows idle
                actions[rows] = chosen
                observations, rewards, ended = self._step(role, actions)
                paid.append(np.array(list(rewards.values())).take(rows, 1))
            payments.append(sum(paid))
            going_on.append(~ended[rows])
            dialog.append(rows)
            (kept,) = going_on[-1].nonzero()
            rows, memories = rows[kept], {role: memory[:, kept] for role, memory in memories.items()}

        def joined(turns: list[dict[str, Tensor]]) -> Moves:
            return Moves(**{name: torch.cat([turn[name] for turn in turns]).to(device) for name in turns[0]})

        continues = np.concatenate(going_on)
        following = np.where(continues, self.dialogs + continues.cumsum() - 1, len(continues))
        turn = np.repeat(np.arange(len(going_on)), [len(flags) for flags in going_on])
        return Rollout(
            {role: joined(moves[role]) for role in self.roles},
            dict(zip(rewards, torch.from_numpy(np.hstack(payments)).to(device), strict=True)),
            torch.from_numpy(turn).to(device),
            torch.from_numpy(following).to(device),
            np.concatenate(dialog),
        )
