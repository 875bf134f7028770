"""How a rule is compiled, and the bit operations that rules are written in."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numba import types
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import intrinsic, overload, register_jitable

from multiwoz_env.codes import WORD_BITS

Function = TypeVar("Function", bound=Callable[..., Any])

# Rules allocate nothing, so they need no reference counts; counting would cost more than the rules do.
JIT_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def rule(function: Function) -> Function:
    """Make a function callable from kernels. It stays plain Python for anyone else."""
    return register_jitable(**JIT_OPTIONS)(function)


def size(mask: int) -> int:
    """How many bits are set."""
    return (int(mask) % (1 << WORD_BITS)).bit_count()


def lowest(mask: int) -> int:
    """The position of the lowest set bit."""
    return (int(mask) & -int(mask)).bit_length() - 1


@intrinsic
def _count_ones(context: Any, mask: Any) -> Any:
    return types.int64(types.int64), lambda context, builder, signature, args: builder.ctpop(args[0])


overload(size, jit_options=JIT_OPTIONS, strict=False)(lambda mask: lambda mask: _count_ones(mask))
overload(lowest, jit_options=JIT_OPTIONS, strict=False)(lambda mask: lambda mask: trailing_zeros(mask))


@rule
def wide(number: Any) -> Any:
    """A narrow integer from a record as int64, the one type that rules compute in."""
    return np.int64(number)


@rule
def bit(position: int) -> Any:
    return np.int64(1) << position


@rule
def has(mask: int, position: int) -> bool:
    return (mask >> position) & 1 != 0


@rule
def pop(mask: int) -> tuple[int, int]:
    """The lowest member of a set, and the rest."""
    return lowest(mask), mask & (mask - 1)


@rule
def nth(mask: int, index: int) -> int:
    for _ in range(index):
        mask &= mask - 1
    return lowest(mask)


@rule
def add_action(words: np.ndarray, action: int) -> None:
    """Add to a set of actions. A negative action stands for an act that no policy has, and is left out."""
    if action >= 0:
        words[action // WORD_BITS] |= bit(action % WORD_BITS)


@rule
def has_action(words: np.ndarray, action: int) -> bool:
    return has(words[action // WORD_BITS], action % WORD_BITS)


@rule
def clear(words: np.ndarray) -> None:
    for index in range(len(words)):
        words[index] = 0
