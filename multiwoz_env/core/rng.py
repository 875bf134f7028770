"""Random numbers (SplitMix64) whose state lives in the dialog's record."""

import numpy as np

from multiwoz_env.core.bits import nth, rule
from multiwoz_env.core.intrinsics import size, wrapping_add, wrapping_multiply
from multiwoz_env.core.state import Rng

# The generator's constants, as signed integers: the arithmetic is int64 and wraps.
_STEP = 0x9E3779B97F4A7C15 - (1 << 64)
_FIRST_MULTIPLIER = 0xBF58476D1CE4E5B9 - (1 << 64)
_SECOND_MULTIPLIER = 0x94D049BB133111EB - (1 << 64)
_HALF = 1 << 32


@rule
def _fold(number: int, shift: int) -> int:
    return number ^ ((number >> shift) & ((1 << (64 - shift)) - 1))


@rule
def scramble(number: int) -> int:
    number = wrapping_multiply(_fold(number, 30), _FIRST_MULTIPLIER)
    return _fold(wrapping_multiply(_fold(number, 27), _SECOND_MULTIPLIER), 31)


@rule
def derive(key: int, number: int) -> int:
    """A new key that depends on both."""
    return scramble(wrapping_add(scramble(wrapping_add(key, _STEP)), number))


@rule
def _draw(rng: Rng) -> int:
    rng.state = wrapping_add(rng.state, _STEP)
    return scramble(rng.state) & (_HALF - 1)


@rule
def below(rng: Rng, limit: int) -> int:
    return (_draw(rng) * limit) >> 32


@rule
def uniform(rng: Rng) -> float:
    return _draw(rng) / _HALF


@rule
def happens(rng: Rng, probability: float) -> bool:
    return uniform(rng) < probability


@rule
def weighted(rng: Rng, cumulative: np.ndarray) -> int:
    drawn, index = uniform(rng), 0
    for place in range(len(cumulative)):
        index += cumulative[place] <= drawn
    return index


@rule
def any_of(rng: Rng, mask: int) -> int:
    return nth(mask, below(rng, size(mask)))
