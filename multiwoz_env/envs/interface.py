"""How agents see and act: their spaces, their observations, and the check of their actions."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from operator import itemgetter
from typing import Any

import numpy as np
from gymnasium import spaces

from multiwoz_env.core.observations import observation_size
from multiwoz_env.encoding.codes import SYSTEM, USER
from multiwoz_env.engine.arrays import ACTION_SLICES, PACKED_DTYPES, numeric_array
from multiwoz_env.engine.batch import Batch
from multiwoz_env.engine.options import Options, check_choice, check_flag, check_names
from multiwoz_env.errors import InputError, unknown
from multiwoz_env.ontology import ACTS, SYSTEM_ACTS, SYSTEM_AGENTS, USER_AGENT

RENDER_MODES = ("ansi", "human")
WHOLE_SYSTEM = "system"
"""The eight system agents as one, with their 172 actions in a row."""

_ACTION_COUNTS = {agent: len(acts) for agent, acts in ACTS.items()} | {WHOLE_SYSTEM: len(SYSTEM_ACTS)}
_SYSTEM_COUNTS = tuple(_ACTION_COUNTS[agent] for agent in SYSTEM_AGENTS)
_STARTS = {agent: columns.start for agent, columns in ACTION_SLICES.items()}
_system_actions = itemgetter(*SYSTEM_AGENTS)


def role_of(agent: str) -> int:
    return USER if agent == USER_AGENT else SYSTEM


def bits_space(size: int) -> spaces.Box:
    return spaces.Box(0, 1, (size,), np.float32)


class UnknownRenderMode(InputError, TypeError):
    """Stable-Baselines3 offers every env "rgb_array", and takes it back only on a `TypeError`."""


def check_render_mode(mode: Any) -> None:
    if mode is not None and (not isinstance(mode, str) or mode not in RENDER_MODES):
        raise UnknownRenderMode(*unknown("render_mode", mode, RENDER_MODES).args)


@dataclass(frozen=True)
class Presentation:
    """The options that change how the game looks, and not what is played."""

    action_type: str = "multibinary"
    pad: bool = False
    private_observations: bool = False
    context: bool = False
    legal_acts: bool = False
    render_mode: str | None = None

    def __post_init__(self) -> None:
        check_choice("action_type", self.action_type, ("multibinary", "multidiscrete", "box"))
        for name in ("pad", "private_observations", "context", "legal_acts"):
            check_flag(name, getattr(self, name))
        check_render_mode(self.render_mode)


def split_options(given: dict[str, Any], team: bool) -> tuple[Options, Presentation]:
    """In a `team` the system agents play apart."""
    shown = [field.name for field in fields(Presentation)]
    check_names(given, Presentation, Options)
    options = Options.of(**{name: value for name, value in given.items() if name not in shown})
    preset: dict[str, Any] = (
        {"context": True, "private_observations": team} if options.track == "trip" else {}
    )
    return options, Presentation(**preset | {name: value for name, value in given.items() if name in shown})


class Interface:
    """For one dialog, or with `axis=(size,)` for many."""

    def __init__(
        self, agents: tuple[str, ...], presentation: Presentation, axis: tuple[int, ...] = ()
    ) -> None:
        if presentation.private_observations and len(agents) == 1:
            raise InputError("private_observations is for envs in which the domain agents play apart")
        self.agents, self._axis = agents, axis
        self._known = {*agents, WHOLE_SYSTEM} if SYSTEM_AGENTS[0] in agents else set(agents)
        self._real = presentation.action_type == "box"
        self._padded = presentation.pad and len(agents) > 1
        self.private, self.context = presentation.private_observations, presentation.context
        self.shows_legal_acts = presentation.legal_acts
        self._widths = dict(_ACTION_COUNTS)
        sizes = {agent: observation_size(role_of(agent), self.context) for agent in agents}
        if self._padded:
            self._widths |= dict.fromkeys(agents, max(_ACTION_COUNTS[agent] for agent in agents))
            sizes = dict.fromkeys(agents, max(sizes.values()) + len(agents))
        self.observation_spaces = {agent: bits_space(size) for agent, size in sizes.items()}
        make_space: Any = {
            "multibinary": spaces.MultiBinary,
            "multidiscrete": lambda width: spaces.MultiDiscrete([2] * width),
            "box": lambda width: spaces.Box(-1, 1, (width,), np.float32),
        }[presentation.action_type]
        self.action_spaces = {agent: make_space(self._widths[agent]) for agent in agents}

    def check_agent(self, agent: str) -> str:
        if agent not in self.action_spaces:
            raise unknown("agent", agent, self.agents)
        return agent

    def observations(self, user: np.ndarray | None, system: np.ndarray) -> dict[str, np.ndarray]:
        """Each agent's. The system agents share one array, unless `system` has a private one for each."""
        observations = dict.fromkeys(self.agents, system)
        if self.private:
            observations.update(zip(SYSTEM_AGENTS, system, strict=True))
        if user is not None:
            observations[USER_AGENT] = user
        if self._padded:
            for index, (agent, bits) in enumerate(observations.items()):
                padded = np.zeros((*bits.shape[:-1], *self.observation_spaces[agent].shape), np.float32)
                padded[..., : bits.shape[-1]] = bits
                padded[..., index - len(self.agents)] = 1
                observations[agent] = padded
        return observations

    def legal_acts(self, batch: Batch) -> dict[str, np.ndarray]:
        """Each agent's, as wide as its action."""
        legal = {}
        for role in set(map(role_of, self.agents)):
            acts = batch.legal_acts(role, self.private, self.context)
            for agent in (agent for agent in self.agents if role_of(agent) == role):
                own = np.zeros((batch.size, self._widths[agent]), np.int8)
                own[:, : _ACTION_COUNTS[agent]] = acts[:, ACTION_SLICES.get(agent, slice(None))]
                legal[agent] = own if self._axis else own[0]
        return legal

    def checked(self, agent: str, action: Any) -> np.ndarray:
        """An agent's action without its padding, with a batch axis."""
        values = numeric_array(action, (*self._axis, self._widths[agent]), agent)
        if self._padded:
            values = np.ascontiguousarray(values[..., : _ACTION_COUNTS[agent]])
        return values if self._axis else values[None]

    def hold(self, batch: Batch, agent: str, action: Any) -> None:
        """Hand one agent's action to the batch. The system agents must come in their order."""
        values = self.checked(agent, action)
        if not batch.hold(role_of(agent), values, batch.all_rows, _STARTS.get(agent, 0), self._real):
            raise InputError(
                f"the action of {agent} must hold only {'finite numbers' if self._real else '0 and 1'}"
            )

    def hold_side(self, batch: Batch, role: int, actions: Any) -> None:
        """Hand the actions of the side that is due to the batch."""
        if type(actions) is not dict and not isinstance(actions, Mapping):
            raise InputError(f"actions must be a dict by agent, not {type(actions).__name__}")
        if not self._known.issuperset(actions):
            raise unknown("agent", next(agent for agent in actions if agent not in self._known), self.agents)
        agents = (
            (USER_AGENT,) if role == USER else (WHOLE_SYSTEM,) if WHOLE_SYSTEM in actions else SYSTEM_AGENTS
        )
        if (
            agents is SYSTEM_AGENTS
            and not (self._axis or self._padded)
            and self._hold_at_once(batch, actions)
        ):
            return
        if agents[0] == WHOLE_SYSTEM and not actions.keys().isdisjoint(SYSTEM_AGENTS):
            raise InputError("give the action of 'system' or those of its agents, not both")
        for agent in agents:
            if agent not in actions:
                raise InputError(f"the action of {agent} is missing, and it is due")
            self.hold(batch, agent, actions[agent])

    def _hold_at_once(self, batch: Batch, actions: Any) -> bool:
        """Eight small arrays cost less joined than one by one. In doubt, `hold` takes over and says why."""
        try:
            parts = _system_actions(actions)
            values = np.concatenate(parts)
        except (KeyError, ValueError, TypeError, RuntimeError):
            return False
        return (
            values.ndim == 1
            and values.dtype in PACKED_DTYPES
            and tuple(map(len, parts)) == _SYSTEM_COUNTS
            and batch.hold(SYSTEM, values[None], batch.all_rows, 0, self._real)
        )
