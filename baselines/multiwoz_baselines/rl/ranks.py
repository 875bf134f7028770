"""Training across the processes that `torchrun` starts. Without it there is one rank, and nothing to do."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, distributed


def launched() -> int:
    """How many processes were started."""
    return int(os.environ["WORLD_SIZE"]) if "TORCHELASTIC_RUN_ID" in os.environ else 1


def rank() -> int:
    return distributed.get_rank() if distributed.is_initialized() else 0


def count() -> int:
    return distributed.get_world_size() if distributed.is_initialized() else 1


@contextmanager
def joined() -> Iterator[None]:
    if launched() == 1:
        yield
        return
    distributed.init_process_group("gloo")
    try:
        yield
    finally:
        distributed.destroy_process_group()


def total(values: Tensor) -> Tensor:
    """Sum in place over the ranks."""
    if count() > 1:
        distributed.all_reduce(values)
    return values


def all_agree(value: str) -> bool:
    values = [value] * count()
    if count() > 1:
        distributed.all_gather_object(values, value)
    return len(set(values)) == 1


def average_gradients(parameters: Iterable[Tensor]) -> None:
    if count() > 1:
        gradients = [parameter.grad for parameter in parameters if parameter.grad is not None]
        mean = total(torch.cat([gradient.flatten() for gradient in gradients])).div_(count())
        for gradient, part in zip(gradients, mean.split([each.numel() for each in gradients]), strict=True):
            gradient.copy_(part.view_as(gradient))
