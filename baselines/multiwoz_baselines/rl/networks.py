"""Policy networks. Each maps observations to one logit per act, and every act is a coin of its own."""

import copy
from itertools import pairwise
from typing import Annotated, Any

import numpy as np
import torch
from msgspec import Meta, Struct, structs
from torch import Tensor, nn
from torch.nn import functional

from multiwoz_baselines.checkpoints import Model
from multiwoz_env import ACTION_SLICES, ACTS, OBSERVATION_LAYOUT, RULES_VERSION, SYSTEM_ACTS, SYSTEM_AGENTS
from multiwoz_env.core.observations import observation_size
from multiwoz_env.schemas import checked

USER, SYSTEM = ROLES = ("user", "system")
USER_AGENT = "user_0"
OBSERVATION_SIZES = {role: OBSERVATION_LAYOUT[role]["due"].stop for role in ROLES}
ACTION_SIZES = {USER: len(ACTS[USER_AGENT]), SYSTEM: len(SYSTEM_ACTS)}

_ACTS_PER_AGENT = [ACTION_SLICES[agent].stop - ACTION_SLICES[agent].start for agent in SYSTEM_AGENTS]
OWNER = np.repeat(np.arange(len(SYSTEM_AGENTS)), _ACTS_PER_AGENT)
"""Which of the eight agents each system act belongs to."""


def mlp(*sizes: int) -> nn.Sequential:
    layers = [layer for pair in pairwise(sizes) for layer in (nn.Linear(*pair), nn.ReLU(inplace=True))]
    return nn.Sequential(*layers[:-1])


def _initial(inputs: int, *shape: int) -> nn.Parameter:
    """As in `nn.Linear`."""
    return nn.Parameter(torch.empty(shape).uniform_(-(inputs**-0.5), inputs**-0.5))


class DomainAgents(nn.Module):
    """Eight networks of two hidden layers that share no weight, run as one batched operation."""

    acts: Tensor

    def __init__(self, hidden: int) -> None:
        super().__init__()
        inputs, agents, widest = OBSERVATION_SIZES[SYSTEM], len(SYSTEM_AGENTS), max(_ACTS_PER_AGENT)
        self.weight1 = _initial(inputs, inputs, agents * hidden)
        self.bias1 = _initial(inputs, agents * hidden)
        self.weight2 = _initial(hidden, agents, hidden, hidden)
        self.bias2 = _initial(hidden, agents, hidden, 1)
        self.weight3 = _initial(hidden, agents, widest, hidden)
        self.bias3 = _initial(hidden, agents, widest, 1)
        acts = np.flatnonzero(np.arange(widest) < np.array(_ACTS_PER_AGENT)[:, None])
        self.register_buffer("acts", torch.from_numpy(acts), persistent=False)

    def forward(self, observations: Tensor) -> Tensor:
        # An observation has about 15 of its 357 bits set, so a sparse product beats a wide dense one.
        first = torch.sparse.mm(observations.to_sparse(), self.weight1).add_(self.bias1).relu_()
        by_agent = first.T.unflatten(0, (len(SYSTEM_AGENTS), -1))
        second = torch.baddbmm(self.bias2, self.weight2, by_agent).relu_()
        padded = torch.baddbmm(self.bias3, self.weight3, second)
        return padded.flatten(0, 1).index_select(0, self.acts).T.contiguous()


class _Description(Struct):
    hidden: Annotated[int, Meta(ge=1, le=2048)]
    per_domain: bool
    gated: bool
    context: bool = False


class Policies(nn.ModuleDict, Model):
    """A user and a system, by role. The system is one network, or one `per_domain`."""

    def __init__(self, hidden: int, per_domain: bool, gated: bool, context: bool = False) -> None:
        def whole(role: str) -> nn.Module:
            return mlp(observation_size(ROLES.index(role), context), hidden, hidden, ACTION_SIZES[role])

        super().__init__({USER: whole(USER), SYSTEM: DomainAgents(hidden) if per_domain else whole(SYSTEM)})
        self.hidden, self.per_domain, self.gated, self.context = hidden, per_domain, gated, context

    def description(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _Description.__struct_fields__}

    @classmethod
    def described(cls, manifest: Any) -> "Policies":
        return Policies(**structs.asdict(checked(manifest, _Description, "a checkpoint of policies")))

    def greedy(self, role: str, rules_version: int = RULES_VERSION) -> "GreedyPolicy":
        return GreedyPolicy(self[role], self.gated, self.context, rules_version)


class GreedyPolicy:
    """Says every act that is more likely than not.

    It computes in double precision, so that rounding, which varies with the batch and the processor, is far
    too small to flip an act in practice.
    """

    def __init__(self, network: nn.Module, gated: bool, context: bool, rules_version: int) -> None:
        self._network = copy.deepcopy(network).to("cpu", torch.float64).requires_grad_(False)
        self.gated, self.context, self.rules_version = gated, context, rules_version  # as it was trained

    def __call__(self, observations: np.ndarray) -> np.ndarray:
        batch = torch.from_numpy(np.array(observations, np.float64, ndmin=2))
        bits = (self._network(batch) > 0).numpy().view(np.int8)
        return bits if np.ndim(observations) > 1 else bits[0]


def log_probability(logits: Tensor, actions: Tensor) -> Tensor:
    """Of each whole action."""
    return -functional.binary_cross_entropy_with_logits(logits, actions, reduction="none").sum(1)


def in_blocks(network: nn.Module, inputs: Tensor) -> Tensor:
    """`network(inputs)`. Each new batch size in bfloat16 compiles a kernel, so padding keeps them few."""
    if not torch.is_autocast_enabled("cpu"):
        return network(inputs).float()
    padded = functional.pad(inputs.bfloat16(), (0, 0, 0, -len(inputs) % (32 if len(inputs) < 256 else 128)))
    return network(padded)[: len(inputs)].float()
