"""RMSprop for batches of 32, where `torch.optim.RMSprop` takes 1.3 to 1.9 times the CPU time a turn."""

from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn.utils import clip_grad_norm_
from torch.optim.adam import adam

_step = partial(adam, fused=True, beta1=0.0, beta2=0.99, eps=1e-8, amsgrad=False, maximize=False)


class FusedRMSprop(torch.optim.Optimizer):
    """Torch fuses only Adam's step, and Adam without momentum or bias correction is RMSprop.

    Each group's gradient is clipped to `max_norm` on its own, and then gets the group's `weight_decay`.
    """

    def __init__(self, parameters: Any, learning_rate: float = 1e-3, max_norm: float | None = None) -> None:
        super().__init__(parameters, {"lr": learning_rate, "weight_decay": 0.0})
        self._max_norm = max_norm
        self._weights = [weight for group in self.param_groups for weight in group["params"]]
        self.state.update({weight: {"square_avg": torch.zeros_like(weight)} for weight in self._weights})
        self._squares = [
            [self.state[weight]["square_avg"] for weight in group["params"]] for group in self.param_groups
        ]
        # So many steps that the bias correction is exactly 1.
        self._steps = [
            [torch.tensor(1e6, device=square.device) for square in squares] for squares in self._squares
        ]

    def descend(self, loss: Tensor) -> None:
        """Backpropagate from `loss` and take one step."""
        gradients = iter(torch.autograd.grad(loss, self._weights))
        with torch.no_grad():
            for group, squares, steps in zip(self.param_groups, self._squares, self._steps, strict=True):
                # The fused step reads memory in order. Without momentum, the gradient is its own average.
                own = [next(gradients).contiguous() for _ in squares]
                if self._max_norm:
                    for weight, gradient in zip(group["params"], own, strict=True):
                        weight.grad = gradient
                    clip_grad_norm_(group["params"], self._max_norm, foreach=True)
                options = {name: group[name] for name in ("lr", "weight_decay")}
                _step(group["params"], own, own, squares, [], steps, **options)
