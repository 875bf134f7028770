"""First layers for observations of bits. About one bit in 20 is set, so a product is a short sum of rows."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional


def _sum_rows(table: Tensor, rows: np.ndarray, sums: np.ndarray, count: int) -> Tensor:
    """`count` sums, where `table[rows[i]]` goes into number `sums[i]`. `sums` must be sorted."""
    starts = np.bincount(sums + 1, minlength=count + 1).cumsum()[:-1]
    indices, offsets = (torch.from_numpy(each).to(table.device, torch.int64) for each in (rows, starts))
    return functional.embedding_bag(indices, table.detach().contiguous(), offsets, mode="sum")


class SumRows(torch.autograd.Function):
    """The gradient is a sum of rows too, and far quicker as one than by `embedding_bag`'s own backward."""

    @staticmethod
    def forward(context: Any, table: Tensor, rows: np.ndarray, sums: np.ndarray, count: int) -> Tensor:
        context.pairs = rows, sums, len(table)
        return _sum_rows(table, rows, sums, count)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None, None]:
        rows, sums, count = context.pairs
        order = np.argsort(rows.astype(np.min_scalar_type(count)), kind="stable")  # a radix sort
        return _sum_rows(gradient, sums[order], rows[order], count), None, None, None


def set_bits(bits: Tensor) -> tuple[np.ndarray, np.ndarray]:
    """The row and the column of each, in order."""
    places = np.flatnonzero(bits.cpu().numpy())
    rows = places // bits.shape[1]
    return rows, places - rows * bits.shape[1]


class BitLinear(nn.Module):
    """A linear layer that also takes booleans. It is saved as `nn.Linear` is."""

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        # The same matrix, with each input's weights side by side in memory.
        self.weight, self.bias = nn.Parameter(layer.weight.detach().T.contiguous().T), layer.bias

    def forward(self, inputs: Tensor) -> Tensor:
        if inputs.dtype != torch.bool:
            return functional.linear(inputs, self.weight, self.bias)
        rows, columns = set_bits(inputs)
        return SumRows.apply(self.weight.T, columns, rows, len(inputs)).add_(self.bias)


def reading_bits(network: nn.Module) -> nn.Module:
    """Give an `mlp` a first layer that takes booleans. A `Team` has one already."""
    if isinstance(network, nn.Sequential) and isinstance(first := network[0], nn.Linear):
        network[0] = BitLinear(first)
    return network
