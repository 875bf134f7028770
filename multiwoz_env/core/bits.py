"""How a rule is compiled, and the bit operations that rules are written in."""

from typing import Any

import numpy as np
from numba.extending import register_jitable

from multiwoz_env.core.intrinsics import Function, lowest, wrapping_add
from multiwoz_env.encoding.codes import WORD_BITS

# Rules allocate nothing, so they need no reference counts; counting would cost more than the rules do.
JIT_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_WORD_SHIFT = WORD_BITS.bit_length() - 1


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
def locate(action: int) -> tuple[int, int]:
    """An action's word and bit: `divmod`, without its care for negative numbers."""
    return action >> _WORD_SHIFT, action & (WORD_BITS - 1)


@rule
def pop_action(low: int, middle: int, high: int) -> tuple[int, int, int, int]:
    """The first of a set of actions, and the rest. One loop for three words mispredicts least."""
    in_middle, in_high = (low == 0) & (middle != 0), (low | middle) == 0
    first = lowest(low | middle * in_middle | high * in_high) + WORD_BITS * (in_middle + 2 * in_high)
    return (
        first,
        pop(low)[1],
        middle & wrapping_add(middle, -wide(in_middle)),
        high & wrapping_add(high, -wide(in_high)),
    )


@rule
def add_action(words: np.ndarray, action: int) -> None:
    """Add to a set of actions. A negative action stands for an act that no policy has, and is left out."""
    word, position = locate(max(action, 0))
    words[word] |= wide(action >= 0) << position


@rule
def has_action(words: np.ndarray, action: int) -> bool:
    word, position = locate(action)
    return has(words[word], position)


@rule
def clear(numbers: np.ndarray, count: int) -> None:
    """With a constant `count` this is a few stores, and not a call."""
    for index in range(count):
        numbers[index] = 0
