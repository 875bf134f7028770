"""Networks for agents that each see a part of the observation, and may remember."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from multiwoz_env import ACTION_SLICES, SYSTEM_ACTS, SYSTEM_AGENTS
from multiwoz_env.core.observations import VISIBLE

ACT_COUNTS = [ACTION_SLICES[agent].stop - ACTION_SLICES[agent].start for agent in SYSTEM_AGENTS]
OWNER = np.repeat(np.arange(len(SYSTEM_AGENTS)), ACT_COUNTS)
"""Which of the eight agents each system act belongs to."""
OWNS = np.arange(len(SYSTEM_AGENTS))[:, None] == OWNER
_ALL = slice(None)


def private_views(deaf: bool) -> np.ndarray:
    """The bits that each agent sees. Of the team's last acts, which come first, a deaf one sees its own."""
    visible = VISIBLE > 0
    if deaf:
        visible[:, : len(SYSTEM_ACTS)] = OWNS
    return visible


def initial(inputs: int, *shape: int) -> nn.Parameter:
    """As in `nn.Linear`."""
    return nn.Parameter(torch.empty(shape).uniform_(-(inputs**-0.5), inputs**-0.5))


class _Linears(nn.Module):
    """A linear layer for each agent, on tensors of (agent, feature, row)."""

    def __init__(self, agents: int, inputs: int, outputs: int) -> None:
        super().__init__()
        self.weight, self.bias = initial(inputs, agents, outputs, inputs), initial(inputs, agents, outputs, 1)

    def forward(self, inputs: Tensor, agents: slice) -> Tensor:
        layer = (self.bias, self.weight) if agents == _ALL else (self.bias[agents], self.weight[agents])
        return torch.baddbmm(*layer, inputs)


class Team(nn.Module):
    """A network of two hidden layers for each agent, run as one batched operation. They share no weight.

    `views` has a mask of the observation for each agent, and `outputs` how many numbers each gives. With a
    `memory`, a GRU of that many units reads the first layer, and the second layer reads both.
    """

    columns: Tensor
    kept: Tensor

    def __init__(self, views: np.ndarray, outputs: Sequence[int], hidden: int, memory: int = 0) -> None:
        super().__init__()
        agents, inputs = len(views), int(views.sum(1).max())
        self.outputs, self.memory = list(outputs), memory
        self.first = _Linears(agents, inputs, hidden)
        if memory:
            self.input_gates = _Linears(agents, hidden, 3 * memory)
            self.memory_gates = _Linears(agents, memory, 3 * memory)
        self.second = _Linears(agents, hidden + memory, hidden)
        self.last = _Linears(agents, hidden, max(outputs))
        # A narrow view is filled up with a column of zeros, which `forward` appends.
        columns = np.sort(np.where(views, np.arange(views.shape[1]), views.shape[1]))[:, :inputs].copy()
        kept = np.arange(max(outputs)) < np.array(outputs)[:, None]
        self.register_buffer("columns", torch.from_numpy(columns))  # saved, since the weights go by them
        self.register_buffer("kept", torch.from_numpy(np.flatnonzero(kept)), persistent=False)

    def _recall(self, features: Tensor, memory: Tensor | None, sizes: Sequence[int], agents: slice) -> Tensor:
        """The GRU's state at each row."""
        gates = self.input_gates(features, agents).to(self.last.bias.dtype)
        state = gates.new_zeros(len(gates), self.memory, sizes[0]) if memory is None else memory
        *turns, padding = gates.split([*sizes, gates.shape[2] - sum(sizes)], 2)
        states = []
        with torch.autocast(features.device.type, enabled=False):
            for turn in turns:
                state = state[:, :, : turn.shape[2]]
                new, old = turn.chunk(3, 1), self.memory_gates(state, agents).chunk(3, 1)
                reset, update = (new[0] + old[0]).sigmoid(), (new[1] + old[1]).sigmoid()
                state = torch.lerp((new[2] + reset * old[2]).tanh(), state, update)
                states.append(state)
        return torch.cat([*states, torch.zeros_like(padding[:, : self.memory])], 2)

    def step(
        self,
        observations: Tensor,
        memory: Tensor | None = None,
        sizes: Sequence[int] = (),
        agents: slice = _ALL,
    ) -> tuple[Tensor, Tensor | None]:
        """Outputs of (agent, output, row), and the memory after each row, of (agent, unit, row).

        The rows are one turn, or packed dialogs: `sizes[t]` rows of turn t, the longest dialogs first.
        """
        columns = self.columns[agents]
        by_feature = functional.pad(observations, (0, 1)).T.contiguous()
        seen = by_feature.index_select(0, columns.flatten()).unflatten(0, columns.shape)
        features = self.first(seen, agents).relu_()
        if self.memory:
            memory = self._recall(features, memory, sizes or [len(observations)], agents)
            features = torch.cat([features, memory.to(features.dtype)], 1)
        return self.last(self.second(features, agents).relu_(), agents), memory

    def joined(self, outputs: Tensor) -> Tensor:
        """All agents' outputs side by side, with a row per turn."""
        return outputs.flatten(0, 1).index_select(0, self.kept).T.contiguous()

    def forward(self, observations: Tensor, sizes: Sequence[int] = ()) -> Tensor:
        return self.joined(self.step(observations, None, sizes)[0])


class GreedyTeam:
    """Says every act that is more likely than not, in double precision. Deep copies share the weights."""

    context = True

    def __init__(self, team: Team, gated: bool, rules_version: int) -> None:
        self._team = copy.deepcopy(team).to("cpu", torch.float64).requires_grad_(False)
        self.private, self.gated, self.rules_version = len(team.outputs) > 1, gated, rules_version
        self._memories: dict[int, Tensor] = {}  # by agent, with a column for each row of the batch

    def __deepcopy__(self, memo: dict[int, Any]) -> "GreedyTeam":
        twin = copy.copy(self)
        twin._memories = copy.deepcopy(self._memories, memo)
        return twin

    def _choose(self, agent: int, observations: Any, rows: Any, first: Any) -> np.ndarray:
        team, before = self._team, None
        if team.memory:
            rows, first = torch.tensor(np.atleast_1d(rows)).long(), torch.tensor(np.atleast_1d(first)).bool()
            kept = self._memories.get(agent, torch.zeros(1, team.memory, 0, dtype=torch.float64))
            self._memories[agent] = functional.pad(kept, (0, max(0, int(rows.max()) + 1 - kept.shape[2])))
            before = self._memories[agent][:, :, rows] * ~first
        seen = torch.from_numpy(np.array(observations, np.float64, ndmin=2))
        logits, after = team.step(seen, before, agents=slice(agent, agent + 1))
        if after is not None:
            self._memories[agent][:, :, rows] = after
        bits = (logits[0, : team.outputs[agent]].T > 0).contiguous().numpy().view(np.int8)
        return bits if np.ndim(observations) > 1 else bits[0]

    def _act(self, observations: Any, rows: Any = None, first: Any = None) -> Any:
        if not self.private:
            return self._choose(0, observations, rows, first)
        return {
            agent: self._choose(SYSTEM_AGENTS.index(agent), seen, rows, first)
            for agent, seen in observations.items()
        }


class ReactiveTeam(GreedyTeam):
    def __call__(self, observations: Any) -> Any:
        return self._act(observations)


class RecurrentTeam(GreedyTeam):
    def act(self, observations: Any, rows: np.ndarray, first: np.ndarray) -> Any:
        return self._act(observations, rows, first)
