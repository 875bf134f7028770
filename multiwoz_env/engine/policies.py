"""Finding a policy by its name, its checkpoint folder or `module:factory`."""

import copy
import importlib
import inspect
import os
import re
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, reduce
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import Any

import numpy as np

from multiwoz_env.errors import InputError, unknown
from multiwoz_env.partners.scripts import SCRIPTS
from multiwoz_env.plugins import load_optional

SHIPPED = ("sl", "sl-dsmadpl", "madpl", "dsmadpl", "mappo")
_FACTORY = re.compile(r"([\w.]+):([\w.]+)")


@dataclass(frozen=True)
class Script:
    """A compiled partner."""

    code: int


@dataclass(frozen=True)
class Speakers:
    """Objects with `reset` and `respond`. Each dialog of a batch has its own."""

    first: Any
    factory: Callable[[], Any] | None = None

    def make(self, count: int) -> list[Any]:
        return [self.first] + [
            self.factory() if self.factory else copy.deepcopy(self.first) for _ in range(count - 1)
        ]


@dataclass(frozen=True)
class Actor:
    """A policy that chooses bits: a callable, or with a `memory` an object with `act`."""

    policy: Any
    memory: bool = False

    def act(self, observations: Any, rows: np.ndarray, first: np.ndarray) -> Any:
        return self.policy.act(observations, rows, first) if self.memory else self.policy(observations)


Policy = Script | Speakers | Actor


@cache
def _registered(role: str) -> dict[str, EntryPoint]:
    """What other packages offer."""
    return {point.name: point for point in entry_points(group=f"multiwoz_env.{role}s")}


def policy_names(role: str) -> list[str]:
    return list(dict.fromkeys([*SCRIPTS[role], *SHIPPED, *_registered(role)]))


def _baselines(loader: str) -> Callable[..., Any]:
    return load_optional(f"multiwoz_baselines.policies:{loader}", "baselines")


def _takes(function: Any, arguments: int) -> bool:
    try:
        inspect.signature(function).bind(*range(arguments))
    except (TypeError, ValueError):
        return False
    return True


def _import_factory(module: str, attribute: str) -> Callable[[], Any]:
    # A console script does not have the working folder on its path, where a user's own module usually is.
    if os.getcwd() not in sys.path and "" not in sys.path:
        sys.path.append(os.getcwd())
    try:
        factory: Any = reduce(getattr, attribute.split("."), importlib.import_module(module))
    except (ImportError, AttributeError, TypeError) as error:
        raise InputError(f"cannot load {module}:{attribute}: {error}") from None
    if not callable(factory):
        raise InputError(f"{module}:{attribute} must be a function or class that makes a policy")
    if not _takes(factory, 0):
        raise InputError(f"{module}:{attribute} must take no arguments, and return the policy")
    return factory


def _as_policy(made: Any, factory: Callable[[], Any] | None = None) -> Policy:
    if hasattr(made, "respond"):
        if not hasattr(made, "reset"):
            raise InputError(f"{type(made).__name__} has respond() but no reset()")
        return Speakers(made, factory)
    if isinstance(made, Policy):
        return made
    # A callable may have an `act` of its own, which means something else.
    if _takes(getattr(made, "act", None), 3):
        return Actor(made, memory=True)
    if callable(made):
        return Actor(made)
    raise InputError(
        "a policy is a name, a checkpoint folder, 'module:factory', a callable from observations to actions, "
        "an object with act(observations, rows, first), or one with reset() and respond(); "
        f"not {type(made).__name__}"
    )


def load_policy(spec: Any, role: str, track: str = "standard") -> Policy:
    """A registered loader is called as `loader(name or folder, role, track)`."""
    if isinstance(spec, type):
        return _as_policy(spec(), spec)
    if not isinstance(spec, str | os.PathLike):
        return _as_policy(spec)
    if isinstance(spec, str):
        if spec in SCRIPTS[role]:
            return Script(SCRIPTS[role][spec])
        if spec in SHIPPED:
            return _as_policy(_baselines("load_shipped")(spec, role, track))
        if spec in _registered(role):
            return _as_policy(_registered(role)[spec].load()(spec, role, track))
        if parts := _FACTORY.fullmatch(spec):
            factory = _import_factory(*parts.groups())
            return _as_policy(factory(), factory)
    if os.path.isdir(spec):
        return _as_policy(_baselines("load_folder")(Path(spec), role, track))
    raise unknown(f"{role} policy", os.fspath(spec), policy_names(role))


def gating_of(policy: Policy | None) -> dict[str, bool]:
    """The option that a system policy asks for with a `gated` attribute, since it was trained so."""
    gated = getattr(
        policy.first if isinstance(policy, Speakers) else getattr(policy, "policy", None), "gated", None
    )
    return {} if gated is None else {"gated": gated}
