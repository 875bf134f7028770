"""Networks for agents that each see a part of the observation, and may remember."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from multiwoz_baselines.rl.sparse import SumRows, set_bits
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
    """A linear layer for each agent, on tensors of (agent, row, feature)."""

    def __init__(self, agents: int, inputs: int, outputs: int) -> None:
        super().__init__()
        self.weight, self.bias = initial(inputs, agents, outputs, inputs), initial(inputs, agents, outputs, 1)
        self.weight.data = self.weight.data.mT.contiguous().mT  # each input's weights side by side in memory

    def forward(self, inputs: Tensor, agents: slice) -> Tensor:
        bias, weight = (
            (self.bias, self.weight) if agents == _ALL else (self.bias[agents], self.weight[agents])
        )
        return torch.baddbmm(bias.mT, inputs, weight.mT)


class Team(nn.Module):
    """A network of two hidden layers for each agent, run as one batched operation. They share no weight.

    `views` has a mask of the observation for each agent, and `outputs` how many numbers each gives. With a
    `memory`, a GRU of that many units reads the first layer, and the second layer reads both.
    """

    columns: Tensor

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
        # A narrow view is filled up with a column beyond the observation, which is never set.
        columns = np.sort(np.where(views, np.arange(views.shape[1]), views.shape[1]))[:, :inputs].copy()
        self.register_buffer("columns", torch.from_numpy(columns))  # saved, since the weights go by them

    def _first_layer(self, observations: Tensor, agents: slice) -> Tensor:
        """For each agent and row, the sum of the weights of the set bits that it sees."""
        columns, count = self.columns[agents].cpu().numpy(), len(observations)
        inputs = np.full((len(columns), observations.shape[1] + 1), -1)  # each bit's row of weights, if any
        np.put_along_axis(inputs, columns, np.arange(columns.size).reshape(columns.shape), 1)
        rows, bits = set_bits(observations.bool())
        viewers, seen = set_bits(torch.from_numpy((inputs >= 0).take(bits, 1)))
        weight = self.first.weight if agents == _ALL else self.first.weight[agents]
        sums = SumRows.apply(
            weight.mT.flatten(0, 1),
            inputs[viewers, bits[seen]],
            viewers * count + rows[seen],
            len(columns) * count,
        )
        return sums.unflatten(0, (len(columns), count)) + self.first.bias[agents].mT

    def _recall(self, features: Tensor, memory: Tensor | None, sizes: Sequence[int], agents: slice) -> Tensor:
        """The GRU's state at each row."""
        gates = self.input_gates(features, agents).to(self.last.bias.dtype)
        state = gates.new_zeros(len(gates), sizes[0], self.memory) if memory is None else memory
        *turns, padding = gates.split([*sizes, gates.shape[1] - sum(sizes)], 1)
        states = []
        with torch.autocast(features.device.type, enabled=False):
            for turn in turns:
                state = state[:, : turn.shape[1]]
                new, old = turn.chunk(3, 2), self.memory_gates(state, agents).chunk(3, 2)
                reset, update = (new[0] + old[0]).sigmoid(), (new[1] + old[1]).sigmoid()
                state = torch.lerp((new[2] + reset * old[2]).tanh(), state, update)
                states.append(state)
        return torch.cat([*states, torch.zeros_like(padding[:, :, : self.memory])], 1)

    def step(
        self,
        observations: Tensor,
        memory: Tensor | None = None,
        sizes: Sequence[int] = (),
        agents: slice = _ALL,
    ) -> tuple[Tensor, Tensor | None]:
        """The agents' outputs side by side, and the memory after each row, of (agent, row, unit).

        The rows are one turn, or packed dialogs: `sizes[t]` rows of turn t, the longest dialogs first.
        """
        features = self._first_layer(observations, agents).relu_()
        if self.memory:
            memory = self._recall(features, memory, sizes or [len(observations)], agents)
            features = torch.cat([features, memory.to(features.dtype)], 2)
        padded = self.last(self.second(features, agents).relu_(), agents)
        outputs = [own[:, :count] for own, count in zip(padded, self.outputs[agents], strict=True)]
        return torch.cat(outputs, 1), memory

    def forward(self, observations: Tensor, sizes: Sequence[int] = ()) -> Tensor:
        return self.step(observations, None, sizes)[0]


class GreedyTeam:
    """Says every act that is more likely than not, in double precision. Deep copies share the weights."""

    context = True

    def __init__(self, team: Team, gated: bool, rules_version: int) -> None:
        self._team = copy.deepcopy(team).to("cpu", torch.float64).requires_grad_(False)
        self.private, self.gated, self.rules_version = len(team.outputs) > 1, gated, rules_version
        self._memories: dict[int, Tensor] = {}  # by agent, with a row for each of the batch

    def __deepcopy__(self, memo: dict[int, Any]) -> "GreedyTeam":
        twin = copy.copy(self)
        twin._memories = copy.deepcopy(self._memories, memo)
        return twin

    def _choose(self, agent: int, observations: Any, rows: Any, first: Any) -> np.ndarray:
        team, before = self._team, None
        if team.memory:
            rows, first = torch.tensor(np.atleast_1d(rows)).long(), torch.tensor(np.atleast_1d(first)).bool()
            kept = self._memories.get(agent, torch.zeros(1, 0, team.memory, dtype=torch.float64))
            self._memories[agent] = functional.pad(
                kept, (0, 0, 0, max(0, int(rows.max()) + 1 - kept.shape[1]))
            )
            before = self._memories[agent][:, rows] * ~first[:, None]
        seen = torch.from_numpy(np.array(observations, bool, ndmin=2))
        logits, after = team.step(seen, before, agents=slice(agent, agent + 1))
        if after is not None:
            self._memories[agent][:, rows] = after
        bits = (logits > 0).numpy().view(np.int8)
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
