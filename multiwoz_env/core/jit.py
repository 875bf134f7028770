"""How a rule is compiled, and the bit operations that rules are written in."""

from typing import Any

import numpy as np
from numba.extending import register_jitable

from multiwoz_env.codes import WORD_BITS
from multiwoz_env.core.machine import Function, lowest, wrapping_add

# Rules allocate nothing, so they need no reference counts; counting would cost more than the rules do.
JIT_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def rule(function: Function) -> Function:
    """Make a function callable from kernels. It stays plain Python for anyone else."""
    return register_jitable(**JIT_OPTIONS, forceinline=True)(function)


def shared_rule(function: Function) -> Function:
    """As `rule`, but called and not copied into each caller: for long ones, to keep compiling short."""
    return register_jitable(**JIT_OPTIONS, forceinline=False)(function)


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
    return lowest(mask), mask & wrapping_add(mask, -1)


@rule
def nth(mask: int, index: int) -> int:
    for _ in range(index):
        mask &= wrapping_add(mask, -1)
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
