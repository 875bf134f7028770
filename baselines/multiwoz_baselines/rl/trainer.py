"""What the run loop needs of an algorithm."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Generic

import numpy as np
import torch
from torch import Tensor, nn

from multiwoz_baselines.checkpoints import M
from multiwoz_baselines.rl.networks import Policies
from multiwoz_baselines.rl.validation import PAIRINGS, validate


class BaseTrainer(ABC, Generic[M]):
    """All that changes in training must be in `networks` or `optimizer`, for those are what is saved."""

    method: str
    settings: Any  # a dataclass with a `seed`
    iterations: int
    networks: nn.Module  # the model, and critics if there are any
    optimizer: torch.optim.Optimizer
    origin: dict[str, Any] | None = None  # the data and the weights that it starts from
    headline: str  # the validation score to show

    @abstractmethod
    def trained_model(self) -> M: ...

    @abstractmethod
    def iterate(self, iteration: int, rng: np.random.Generator) -> dict[str, float]:
        """Learn a little, drawing only from `rng`. Returns figures to log, with `dialogs` and `turns`."""

    @abstractmethod
    def validation_scores(self) -> dict[str, float]:
        """Each is named "group/score"."""

    def describe_scores(self, scores: dict[str, float]) -> str:
        shown = [name for name in scores if name.endswith(f"/{self.headline}")]
        return ", ".join(f"{name.partition('/')[0]} {scores[name]:.1%}" for name in shown)

    def training_state(self) -> dict[str, Tensor]:
        """Everything but the model, not copied."""
        if not self.optimizer.state:
            self._lay_out_optimizer()
        own = set(self.trained_model().state_dict(keep_vars=True).values())
        named = self.networks.state_dict(keep_vars=True)
        tensors = {name: tensor.detach() for name, tensor in named.items() if tensor not in own}
        for index, moments in self.optimizer.state_dict()["state"].items():
            tensors |= {f"optimizer.{index}.{name}": tensor for name, tensor in moments.items()}
        return tensors

    def _lay_out_optimizer(self) -> None:
        """Torch makes a weight's state at its first gradient. This makes it all now, as zeros, so that every
        checkpoint of a run holds the same tensors."""
        before = {name: tensor.clone() for name, tensor in self.networks.state_dict().items()}
        for parameter in self.networks.parameters():
            parameter.grad = torch.zeros_like(parameter)
        self.optimizer.step()
        self.optimizer.zero_grad()
        self.networks.load_state_dict(before)  # undoes weight decay
        for moments in self.optimizer.state.values():
            for tensor in moments.values():
                tensor.zero_()


class Trainer(BaseTrainer[Policies]):
    """Of a user and a system."""

    policies: Policies
    track, headline, validation_dialogs = "standard", "strict_success", 500
    pairings: tuple[str, ...] = PAIRINGS

    def trained_model(self) -> Policies:
        return self.policies

    def validation_scores(self) -> dict[str, float]:
        return validate(self.policies, self.track, self.validation_dialogs, self.pairings)


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """For initial weights; the caller's global random state is left as it was."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield


Minibatch = tuple[Tensor, list[int]]
"""Rows, and if they are packed dialogs how many belong to each turn."""


def minibatches(
    dialog: np.ndarray, count: int, packed: bool, rng: np.random.Generator, device: Any
) -> list[Minibatch]:
    """A fixed `count` of them, so that all ranks take the same number of steps.

    `dialog` numbers each row's dialog, whose turns are in order. A memory needs whole dialogs, `packed`.
    """
    if not packed:
        return [
            (rows, [])
            for rows in torch.from_numpy(rng.permutation(len(dialog))).to(device).tensor_split(count)
        ]
    lengths, turn = np.bincount(dialog), np.empty_like(dialog)
    turn[np.argsort(dialog, kind="stable")] = np.arange(len(dialog)) - np.repeat(
        lengths.cumsum() - lengths, lengths
    )
    group = (rng.permutation(len(lengths)) % count)[dialog]
    order = torch.from_numpy(np.lexsort((dialog, -lengths[dialog], turn, group))).to(device)
    parts = order.split(np.bincount(group).tolist())
    return [(rows, np.bincount(turn[group == at]).tolist()) for at, rows in enumerate(parts)]


def shuffled_batches(count: int, size: int, rng: np.random.Generator, device: Any) -> tuple[Tensor, ...]:
    return torch.from_numpy(rng.permutation(count)).to(device).split(size)
