"""Finding a policy by its name, its checkpoint folder or `module:factory`."""

import importlib
import inspect
import math
import numbers
import os
import re
import sys
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache, partial, reduce
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import Any

import numpy as np

from multiwoz_env.core.state import MAX_USERS
from multiwoz_env.engine.copies import independent_copy
from multiwoz_env.engine.options import TRACKS, default_user
from multiwoz_env.errors import InputError, unknown
from multiwoz_env.ontology import SYSTEM_AGENTS
from multiwoz_env.partners.rule_team import RuleTeam
from multiwoz_env.partners.scripts import SCRIPTS
from multiwoz_env.plugins import load_optional

SHIPPED = ("sl", "sl-dsmadpl", "madpl", "dsmadpl", "mappo")
_TEAMS: dict[str, dict[str, Any]] = {"user": {}, "system": {"rule-team": RuleTeam}}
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
            self.factory() if self.factory else independent_copy(self.first, row) for row in range(1, count)
        ]


@dataclass(frozen=True)
class Actor:
    """A policy that chooses bits: a callable, or with a `memory` an object with `act`."""

    policy: Any
    memory: bool = False
    factory: Callable[[], Any] | None = None

    def for_each_agent(self) -> "list[Actor]":
        """A private policy plays as eight copies, so that what one remembers cannot reach another."""
        # A function is not copied, and may be bound to its object. So each gets a new one if it can.
        made = [self.policy, *(self.factory() if self.factory else self.policy for _ in SYSTEM_AGENTS[1:])]
        return [replace(self, policy=independent_copy(each, number)) for number, each in enumerate(made)]

    def act(self, observations: Any, rows: np.ndarray, first: np.ndarray) -> Any:
        return self.policy.act(observations, rows, first) if self.memory else self.policy(observations)


@dataclass(frozen=True)
class Mix:
    """Users, of which each dialog draws one."""

    members: tuple[Script | Speakers | Actor, ...]
    weights: tuple[float, ...]
    names: tuple[str, ...]


Policy = Script | Speakers | Actor | Mix


def members(policy: Policy | None) -> tuple[Policy | None, ...]:
    return policy.members if isinstance(policy, Mix) else (policy,)


def renewed(policy: Policy) -> Policy:
    """Made again by its factory, if it has one, so that it remembers no earlier play."""
    if isinstance(policy, Mix):
        return replace(policy, members=tuple(map(renewed, policy.members)))  # type: ignore[arg-type]
    if isinstance(policy, Script) or policy.factory is None:
        return policy
    return (
        replace(policy, first=policy.factory())
        if isinstance(policy, Speakers)
        else replace(policy, policy=policy.factory())
    )


def name_of(spec: Any) -> str:
    if isinstance(spec, str | os.PathLike):
        return os.fspath(spec)
    if isinstance(spec, list | tuple):
        return ",".join(map(name_of, spec))
    if isinstance(spec, Mapping):
        return ",".join(f"{name_of(member)}={weight}" for member, weight in spec.items())
    return getattr(spec, "__name__", type(spec).__name__)


def trait(policy: Policy | None, name: str) -> Any:
    """What a policy says of itself: `gated`, `context` or `private`. None if it does not say."""
    return getattr(
        policy.first if isinstance(policy, Speakers) else getattr(policy, "policy", None), name, None
    )


@cache
def _registered(role: str) -> dict[str, EntryPoint]:
    """What other packages offer."""
    return {point.name: point for point in entry_points(group=f"multiwoz_env.{role}s")}


def policy_names(role: str) -> list[str]:
    return list(dict.fromkeys([*SCRIPTS[role], *_TEAMS[role], *SHIPPED, *_registered(role)]))


def _baselines(loader: str) -> Callable[..., Any]:
    return load_optional(f"multiwoz_baselines.policies:{loader}", "baselines")


def _takes(function: Any, arguments: int) -> bool:
    try:
        inspect.signature(function).bind(*range(arguments))
    except (TypeError, ValueError):
        return False
    return True


def _has_memory(made: Any) -> bool:
    """Many policies have an `act` that means something else, such as `act(obs, greedy=True, mask=None)`."""
    if not _takes(getattr(made, "act", None), 3):
        return False
    named = list(inspect.signature(made.act).parameters)[1:3] == ["rows", "first"]
    return named or not (callable(made) or _takes(made.act, 2))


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
    if (memory := _has_memory(made)) or callable(made):
        return Actor(made, memory, factory)
    raise InputError(
        "a policy is a name, a checkpoint folder, 'module:factory', a callable from observations to actions, "
        "an object with act(observations, rows, first), or one with reset() and respond(); "
        f"not {type(made).__name__}"
    )


def _load_mix(spec: Any, role: str, track: str) -> Mix:
    pairs = list(spec.items()) if isinstance(spec, Mapping) else [(member, 1) for member in spec]
    if role != "user" or not 1 <= len(pairs) <= MAX_USERS:
        raise InputError(f"only users can be mixed, from 1 to {MAX_USERS} of them")
    specs, weights = zip(*pairs, strict=True)
    if not all(isinstance(w, numbers.Real) and 0 <= float(w) < math.inf for w in weights) or not any(weights):
        raise InputError(f"the weights of users must be numbers from 0, and not all 0; not {list(weights)}")
    loaded: Any = tuple(load_policy(member, role, track) for member in specs)
    if any(isinstance(member, Mix) for member in loaded):
        raise InputError("a mix of users cannot hold another")
    names = list(map(name_of, specs))
    unique = (f"{name} #{at + 1}" if names.count(name) > 1 else name for at, name in enumerate(names))
    return Mix(loaded, tuple(map(float, weights)), tuple(unique))


def parse_mix(text: str) -> dict[str, float]:
    """The command line's "terse,chatty" or "terse=3,chatty=1"."""
    weights: dict[str, float] = defaultdict(float)
    for name, _, weight in (part.partition("=") for part in text.split(",")):
        try:
            weights[name.strip()] += float(weight or 1)
        except ValueError:
            raise InputError(f"a mix of users reads like terse=3,chatty=1; not {text[:80]!r}") from None
    return weights


def load_policy(spec: Any, role: str, track: str = "standard") -> Policy:
    """A registered loader is called as `loader(name, role, track)`. No user means the track's own."""
    spec = default_user(track) if spec is None and role == "user" else spec
    if isinstance(spec, type):
        return _as_policy(spec(), spec)
    if isinstance(spec, list | tuple | Mapping):
        return _load_mix(spec, role, track)
    if not isinstance(spec, str | os.PathLike):
        return _as_policy(spec)
    if isinstance(spec, str):
        if spec in SCRIPTS[role]:
            return Script(SCRIPTS[role][spec])
        if spec in _TEAMS[role]:
            return Actor(_TEAMS[role][spec]())
        if spec in SHIPPED:
            return _as_policy(_baselines("load_shipped")(spec, role, track))
        if spec in _registered(role):
            loader = partial(_registered(role)[spec].load(), spec, role, track)
            return _as_policy(loader(), loader)
        if parts := _FACTORY.fullmatch(spec):
            factory = _import_factory(*parts.groups())
            return _as_policy(factory(), factory)
    if os.path.isdir(spec):
        return _as_policy(_baselines("load_folder")(Path(spec), role, track))
    if isinstance(spec, str) and role == "user" and {",", "="} & set(spec):
        return _load_mix(parse_mix(spec), role, track)
    raise unknown(f"{role} policy", os.fspath(spec), policy_names(role))


def is_private(policy: Policy | None) -> bool:
    """Whether each of the eight agents is given its own observation alone."""
    return isinstance(policy, Actor) and bool(trait(policy, "private"))


def gating_of(policy: Policy | None, track: str) -> dict[str, bool]:
    """The option that a system policy asks for, since it was trained so, unless the track settles it."""
    gated = trait(policy, "gated")
    return {} if gated is None or "gated" in TRACKS[track] else {"gated": gated}
