"""Policy networks. Each maps observations to one logit per act, and every act is a coin of its own."""

import copy
from collections.abc import Sequence
from itertools import pairwise
from typing import Annotated, Any

import numpy as np
import torch
from msgspec import Meta, Struct, structs, to_builtins
from torch import Tensor, nn
from torch.nn import functional

from multiwoz_baselines.checkpoints import Model
from multiwoz_baselines.rl.teams import ACT_COUNTS, ReactiveTeam, RecurrentTeam, Team, initial, private_views
from multiwoz_baselines.rl.teams import OWNER as OWNER
from multiwoz_env import ACTS, OBSERVATION_LAYOUT, RULES_VERSION, SYSTEM_ACTS, SYSTEM_AGENTS, InputError
from multiwoz_env.core.observations import observation_size
from multiwoz_env.schemas import checked

USER, SYSTEM = ROLES = ("user", "system")
USER_AGENT = "user_0"
OBSERVATION_SIZES = {role: OBSERVATION_LAYOUT[role]["due"].stop for role in ROLES}
ACTION_SIZES = {USER: len(ACTS[USER_AGENT]), SYSTEM: len(SYSTEM_ACTS)}


def mlp(*sizes: int) -> nn.Sequential:
    layers = [layer for pair in pairwise(sizes) for layer in (nn.Linear(*pair), nn.ReLU(inplace=True))]
    return nn.Sequential(*layers[:-1])


class DomainAgents(nn.Module):
    """Eight networks of two hidden layers that share no weight, run as one batched operation."""

    acts: Tensor

    def __init__(self, hidden: int) -> None:
        super().__init__()
        inputs, agents, widest = OBSERVATION_SIZES[SYSTEM], len(SYSTEM_AGENTS), max(ACT_COUNTS)
        self.weight1 = initial(inputs, inputs, agents * hidden)
        self.bias1 = initial(inputs, agents * hidden)
        self.weight2 = initial(hidden, agents, hidden, hidden)
        self.bias2 = initial(hidden, agents, hidden, 1)
        self.weight3 = initial(hidden, agents, widest, hidden)
        self.bias3 = initial(hidden, agents, widest, 1)
        acts = np.flatnonzero(np.arange(widest) < np.array(ACT_COUNTS)[:, None])
        self.register_buffer("acts", torch.from_numpy(acts), persistent=False)

    def forward(self, observations: Tensor) -> Tensor:
        # An observation has about 15 of its 357 bits set, so a sparse product beats a wide dense one.
        first = torch.sparse.mm(observations.to_sparse(), self.weight1).add_(self.bias1).relu_()
        by_agent = first.T.unflatten(0, (len(SYSTEM_AGENTS), -1))
        second = torch.baddbmm(self.bias2, self.weight2, by_agent).relu_()
        padded = torch.baddbmm(self.bias3, self.weight3, second)
        return padded.flatten(0, 1).index_select(0, self.acts).T.contiguous()


class _Description(Struct, omit_defaults=True):
    hidden: Annotated[int, Meta(ge=1, le=2048)]
    per_domain: bool
    gated: bool
    context: bool = False
    private: bool = False
    memory: Annotated[int, Meta(ge=0, le=2048)] = 0
    deaf: bool = False
    with_user: bool = True


class Policies(nn.ModuleDict, Model):
    """A user and a system, by role.

    The system is one network, one `per_domain` on the whole observation, or one per agent on its `private`
    observation. A private system, and one with a `memory`, always read the context.
    """

    def __init__(
        self,
        hidden: int,
        per_domain: bool,
        gated: bool,
        context: bool = False,
        private: bool = False,
        memory: int = 0,
        deaf: bool = False,
        with_user: bool = True,
    ) -> None:
        super().__init__()
        self.hidden, self.per_domain, self.gated, self.context = hidden, per_domain, gated, context
        self.private, self.memory, self.deaf, self.with_user = private, memory, deaf, with_user
        for role in ROLES if with_user else (SYSTEM,):
            self[role] = self._network(role)

    def _network(self, role: str) -> nn.Module:
        if role == SYSTEM and self.per_domain:
            return DomainAgents(self.hidden)
        if role == SYSTEM and self.private:
            return Team(private_views(self.deaf), ACT_COUNTS, self.hidden, self.memory)
        if role == SYSTEM and self.memory:
            whole = np.ones((1, observation_size(ROLES.index(role), True)), bool)
            return Team(whole, [ACTION_SIZES[role]], self.hidden, self.memory)
        inputs = observation_size(ROLES.index(role), self.context)
        return mlp(inputs, self.hidden, self.hidden, ACTION_SIZES[role])

    def description(self) -> dict[str, Any]:
        return to_builtins(_Description(*(getattr(self, name) for name in _Description.__struct_fields__)))

    @classmethod
    def described(cls, manifest: Any) -> "Policies":
        return Policies(**structs.asdict(checked(manifest, _Description, "a checkpoint of policies")))

    def step(self, role: str, observations: Tensor, memory: Tensor | None) -> tuple[Tensor, Tensor | None]:
        """The logits of one turn, and the memory after it if there is one, of (agent, row, unit)."""
        network, rows = self[role], len(observations)
        if not (isinstance(network, Team) and network.memory):
            return in_blocks(network, observations), None
        outputs, memory = network.step(_padded(observations), memory, [rows])
        return outputs[:rows].float(), memory

    def greedy(self, role: str, rules_version: int = RULES_VERSION) -> Any:
        if role not in self:
            raise InputError("this checkpoint holds a system alone, and no user")
        if isinstance(network := self[role], Team):
            return (RecurrentTeam if network.memory else ReactiveTeam)(network, self.gated, rules_version)
        return GreedyPolicy(network, role, self.gated, self.context, rules_version)


class GreedyPolicy:
    """Says every act that is more likely than not.

    It computes in double precision, so that rounding, which varies with the batch and the processor, is far
    too small to flip an act in practice.
    """

    def __init__(self, network: nn.Module, role: str, gated: bool, context: bool, rules_version: int) -> None:
        self._network = copy.deepcopy(network).to("cpu", torch.float64).requires_grad_(False)
        self.gated, self.context, self.rules_version = gated, context, rules_version  # as it was trained
        self._features = observation_size(ROLES.index(role), context)

    def __call__(self, observations: np.ndarray) -> np.ndarray:
        batch = torch.from_numpy(np.array(observations, np.float64, ndmin=2))
        if batch.shape[1] != self._features:
            raise InputError(
                f"this policy sees {self._features} features, not {batch.shape[1]}: "
                f"make the env with context={self.context}"
            )
        bits = (self._network(batch) > 0).numpy().view(np.int8)
        return bits if np.ndim(observations) > 1 else bits[0]


def log_probability(logits: Tensor, actions: Tensor) -> Tensor:
    """Of each whole action."""
    return -functional.binary_cross_entropy_with_logits(logits, actions, reduction="none").sum(1)


def _padded(inputs: Tensor) -> Tensor:
    """Each new batch size in bfloat16 compiles a kernel, so padding keeps them few."""
    if not torch.is_autocast_enabled("cpu"):
        return inputs
    return functional.pad(inputs, (0, 0, 0, -len(inputs) % (32 if len(inputs) < 256 else 128)))


def in_blocks(network: nn.Module, inputs: Tensor, sizes: Sequence[int] = ()) -> Tensor:
    """`network(inputs)`, or with the `sizes` of packed dialogs `network(inputs, sizes)`."""
    return (network(_padded(inputs), sizes) if sizes else network(_padded(inputs)))[: len(inputs)].float()
