"""The entries of one track: loading them, playing pairs of them, and telling whose fault an error is."""

import copy
import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from multiwoz_env.engine.batch import Batch
from multiwoz_env.engine.policies import (
    Actor,
    Mix,
    Policy,
    Script,
    Speakers,
    gating_of,
    is_private,
    load_policy,
    renewed,
)
from multiwoz_env.errors import InputError
from multiwoz_env.evaluation.evaluate import Trial
from multiwoz_env.ontology import ROLES
from multiwoz_env.records.rendering import printable

Entry = tuple[str, str]
"""A role and a name."""

_MAX_ERROR_LENGTH = 500


def error_text(error: BaseException) -> str:
    """One short line, with nothing in it that a terminal would obey."""
    text = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
    return printable(" ".join(text[:_MAX_ERROR_LENGTH].split()))


class _Watched:
    """Stands in for a policy, and notes each use of it: the last one used is to blame for an error."""

    def __init__(self, policy: Any, entry: Entry, entries: "Entries") -> None:
        self._policy, self._entry, self._entries = policy, entry, entries

    def __getattr__(self, name: str) -> Any:
        self._entries.last_used = self._entry
        return getattr(self._policy, name)

    def __deepcopy__(self, memo: dict[int, Any]) -> "_Watched":
        """The copies of a private policy report to the same `Entries`."""
        self._entries.last_used = self._entry
        return _Watched(copy.deepcopy(self._policy, memo), self._entry, self._entries)

    def __call__(self, observations: Any) -> Any:
        self._entries.last_used = self._entry
        return self._policy(observations)

    def reset(self, *goal: Any) -> None:
        self._entries.last_used = self._entry
        given = repr(goal)  # the policy may change what it is handed
        own = self._policy.reset(*goal)
        if goal and isinstance(own, dict) and repr((own,)) != given:
            raise InputError("reset() returned a goal of its own, but all entries must play the same goals")


class Entries:
    """An entry that cannot load or that raises leaves `names`, and its error goes to `errors`."""

    def __init__(self, names: Mapping[str, Sequence[str]], trial: Trial) -> None:
        self.names = {role: list(names[role]) for role in ROLES}
        self.errors: list[dict[str, str]] = []
        self.last_used: Entry | None = None
        self.trials: dict[str, Trial] = {}  # by system, since each may choose its gating
        self.private: dict[str, bool] = {}  # by system
        self._policies: dict[Entry, Policy] = {}
        for role in ROLES:
            for name in names[role]:
                with self._blaming((role, name)):
                    self._load(role, name, trial)

    def _load(self, role: str, name: str, trial: Trial) -> None:
        policy = load_policy(name, role, trial.options.track)
        if role == "system":
            options = dataclasses.replace(trial.options, **gating_of(policy, trial.options.track))  # type: ignore[arg-type]
            self.trials[name] = dataclasses.replace(trial, options=options)
            self.private[name] = is_private(policy)
        self._policies[role, name] = self._watched(policy, (role, name))

    def _watched(self, policy: Any, entry: Entry) -> Any:
        if isinstance(policy, Mix):
            return dataclasses.replace(policy, members=tuple(self._watched(m, entry) for m in policy.members))
        if isinstance(policy, Script):
            return policy

        def make() -> _Watched:
            self.last_used = entry
            return _Watched(policy.factory(), entry, self)

        if isinstance(policy, Speakers):
            return Speakers(_Watched(policy.first, entry, self), policy.factory and make)
        return Actor(_Watched(policy.policy, entry, self), policy.memory, policy.factory and make)

    @contextmanager
    def _blaming(self, suspect: Entry | None = None) -> Iterator[None]:
        self.last_used = suspect
        try:
            yield
        except (Exception, SystemExit) as error:
            if self.last_used is None:
                raise
            role, name = self.last_used
            self.names[role].remove(name)
            self.errors.append({"role": role, "name": name, "error": error_text(error)})

    def has(self, user: str, system: str) -> bool:
        return user in self.names["user"] and system in self.names["system"]

    def play(self, user: str, system: str) -> np.ndarray | None:
        """The core's counts with a row per goal, or None if either entry is out."""
        if self.has(user, system):
            with self._blaming():
                batches = self.trials[system].play(*self._pair(user, system))
                return np.concatenate([game.batch.counts(rows) for game, rows in batches])
        return None

    def record(self, user: str, system: str, number: int) -> Batch:
        """One dialog again, with its words."""
        return self.trials[system].play_one(*self._pair(user, system), number)

    def _pair(self, user: str, system: str) -> tuple[Policy, Policy]:
        """All pairs play the same goals, so an entry must bring nothing from one to the next."""
        return renewed(self._policies["user", user]), renewed(self._policies["system", system])
