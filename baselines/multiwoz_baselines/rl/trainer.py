"""What the run loop needs of an algorithm."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from multiwoz_baselines.rl.networks import Policies
from multiwoz_env import InputError


class Trainer(ABC):
    """All that changes in training must be in `networks` or `optimizer`, for those are what is saved."""

    method: str
    settings: Any  # a dataclass with a `seed`
    iterations: int
    policies: Policies
    networks: nn.Module  # the policies, and critics if there are any
    optimizer: torch.optim.Optimizer
    track = "standard"
    origin: dict[str, Any] | None = None  # what the policies were cloned from

    @abstractmethod
    def iterate(self, iteration: int, random: np.random.Generator) -> dict[str, float]:
        """Learn a little, with no luck but `random`. Returns figures to log, with `dialogs` and `turns`."""

    def lay_out_optimizer(self) -> None:
        """Torch makes a weight's state at its first gradient. This makes it all now, as zeros, so that every
        checkpoint of a run holds the same tensors."""
        if self.optimizer.state:
            return
        for parameter in self.networks.parameters():
            parameter.grad = torch.zeros_like(parameter)
        self.optimizer.step()
        self.optimizer.zero_grad()
        for moments in self.optimizer.state.values():
            for tensor in moments.values():
                tensor.zero_()

    def state(self) -> dict[str, Tensor]:
        """Everything but the policies."""
        tensors = {
            name: tensor
            for name, tensor in self.networks.state_dict().items()
            if not name.startswith("policies.")
        }
        for index, moments in self.optimizer.state_dict()["state"].items():
            tensors |= {f"optimizer.{index}.{name}": tensor for name, tensor in moments.items()}
        return tensors

    def restore(self, policies: Policies, tensors: dict[str, Tensor]) -> None:
        own = self.state()
        if shapes(own) != shapes(tensors) or shapes(policies.state_dict()) != shapes(
            self.policies.state_dict()
        ):
            raise InputError(f"it does not hold the training state of this {self.method} run")
        self.policies.load_state_dict(policies.state_dict())
        for name, tensor in own.items():
            tensor.copy_(tensors[name])


def shapes(tensors: dict[str, Tensor]) -> dict[str, tuple[int, ...]]:
    return {name: tuple(tensor.shape) for name, tensor in tensors.items()}


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """For initial weights; the caller's global random state is left as it was."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield


def shuffled_batches(count: int, size: int, random: np.random.Generator, device: Any) -> tuple[Tensor, ...]:
    return torch.from_numpy(random.permutation(count)).to(device).split(size)
