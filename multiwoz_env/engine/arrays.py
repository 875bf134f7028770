"""The arrays that callers hand to a batch, and what the columns of those that it returns mean."""

from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from multiwoz_env.core.state import REWARD_PARTS
from multiwoz_env.errors import InputError
from multiwoz_env.ontology import ACT_DOMAINS, ACTS, AGENTS, SYSTEM_ACTS, SYSTEM_AGENTS, USER_ACTS

ACTION_SIZES = (len(USER_ACTS), len(SYSTEM_ACTS))
PACKED_DTYPES = frozenset(map(np.dtype, ("?", "i1", "u1", "i4", "i8", "f4", "f8")))
REWARDS = (*AGENTS, *REWARD_PARTS, "system")
"""What a step pays: each agent, the parts that rewards are made of, and the eight system agents as one."""

_AGENT_DOMAINS = np.array([ACT_DOMAINS.index(agent.removesuffix("_0")) for agent in SYSTEM_AGENTS])
INVOLVED = (np.arange(1 << len(ACT_DOMAINS)) >> _AGENT_DOMAINS[:, None] & 1).astype(np.int8)
"""Whether each system agent is involved, by a set of domains."""

_STARTS = list(accumulate((len(ACTS[agent]) for agent in SYSTEM_AGENTS), initial=0))
ACTION_SLICES = {agent: slice(*_STARTS[place : place + 2]) for place, agent in enumerate(SYSTEM_AGENTS)}
"""Where each system agent's actions stand among the 172."""

UNOBSERVED = np.zeros((0, 0), np.float32)
"""Stands in for the observations of a side that nobody reads."""


class Status(NamedTuple):
    """A flag for each dialog. The verdicts are set when it terminates."""

    terminated: np.ndarray
    truncated: np.ndarray
    user_due: np.ndarray
    system_due: np.ndarray
    success: np.ndarray
    strict_success: np.ndarray


def numeric_array(values: Any, shape: tuple[int, ...], owner: str) -> np.ndarray:
    """`values` as an array of `shape` that the kernels can read."""
    try:
        array = np.asarray(values)
    except (ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"the action of {owner} is not an array: {error}") from None
    if array.dtype.kind not in "biuf":
        raise InputError(f"the action of {owner} must be an array of numbers, not {str(values)[:60]}")
    if array.shape != shape:
        raise InputError(f"the action of {owner} must have shape {shape}, not {array.shape}")
    array = np.ascontiguousarray(array, None if array.dtype in PACKED_DTYPES else np.float64)
    return array if array.flags.aligned else array.copy()
