"""Copies of a policy that play side by side."""

import copy
import random
from typing import Any

import numpy as np

from multiwoz_env.errors import InputError


def _branch_off(generator: Any, number: int) -> None:
    """Give a random generator a stream that depends on its own and on `number`. Leave anything else alone."""
    if isinstance(generator, np.random.Generator):
        bits = generator.bit_generator
        bits.state = type(bits)([int(generator.integers(1 << 63)), number]).state
    elif isinstance(generator, np.random.RandomState):
        generator.seed([generator.randint(1 << 31), number])
    elif isinstance(generator, random.Random):
        generator.seed(f"{generator.random()} {number}")
    elif type(generator).__module__ == "torch._C" and hasattr(
        generator, "manual_seed"
    ):  # torch may be absent
        generator.manual_seed(random.Random(f"{generator.initial_seed()} {number}").getrandbits(63))


def independent_copy(policy: Any, number: int) -> Any:
    """Plain deep copies would all draw the same random numbers, and so act in concert."""
    copied: dict[int, Any] = {}
    try:
        twin = copy.deepcopy(policy, copied)
    except (TypeError, RuntimeError, copy.Error) as error:
        raise InputError(
            f"this policy plays as several deep copies, and cannot be copied: {error}. "
            "Give it a __deepcopy__ that shares that part"
        ) from None
    for part in copied.values():
        _branch_off(part, number)
    return twin
