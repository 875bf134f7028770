"""PettingZoo's parallel API: nine players, or the eight system agents against a user."""

from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.utils.seeding import np_random
from pettingzoo import ParallelEnv

from multiwoz_env.encoding.codes import SYSTEM, USER
from multiwoz_env.engine.arrays import INVOLVED, UNOBSERVED
from multiwoz_env.envs.shell import OVER, Shell
from multiwoz_env.envs.single import METADATA
from multiwoz_env.errors import ResetNeeded
from multiwoz_env.ontology import AGENTS, SYSTEM_AGENTS, USER_AGENT

_INVOLVED = [[0, *agents] for agents in INVOLVED.T.tolist()]  # by a set of domains, for all nine
_NO_VERDICT = {"success": 0, "strict_success": 0}
ByAgent = dict[str, Any]


class DialogParallelEnv(Shell, ParallelEnv):
    """The user speaks, then the eight answer at once. With a partner as `user`, a step is a whole turn."""

    metadata = METADATA | {"name": "multiwoz_v0", "is_parallelizable": False}

    def __init__(self, partners: dict[str, Any], options: dict[str, Any]) -> None:
        agents = SYSTEM_AGENTS if partners else AGENTS
        self._set_up(agents, None, options, partners)
        self.possible_agents = list(agents)
        self.agents: list[str] = []
        self.observation_spaces = self._interface.observation_spaces
        self.action_spaces = self._interface.action_spaces
        self._user_plays = not partners
        self._flags = (dict.fromkeys(agents, False), dict.fromkeys(agents, True))
        self._due, self._verdict = USER, _NO_VERDICT
        self._np_random: np.random.Generator | None = None
        self._seed: int | None = None

    @property
    def np_random(self) -> np.random.Generator:
        """For wrappers; the dialogs have generators of their own."""
        self._np_random = self._np_random or np_random(self._seed)[0]
        return self._np_random

    def observation_space(self, agent: str) -> spaces.Space:
        return self.observation_spaces[self._interface.check_agent(agent)]

    def action_space(self, agent: str) -> spaces.Space:
        return self.action_spaces[self._interface.check_agent(agent)]

    def check_action(self, agent: str, action: Any) -> None:
        """Raise `InputError` unless `step` would take this action."""
        self._interface.hold(self.batch, agent, action)

    def reset(
        self, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[ByAgent, ByAgent]:
        user = np.empty(self._shapes[USER], np.float32) if self._user_plays else UNOBSERVED
        system = np.empty(self._shapes[SYSTEM], np.float32)
        self._start(seed, options, user, system)
        self.agents = self.possible_agents[:]
        if seed is not None:
            self._np_random, self._seed, self._verdict = None, int(seed), _NO_VERDICT
        observations, _, _, _, infos = self._results(user, system)
        # SuperSuit writes these over the last step's, and TorchRL needs the keys, so the verdict is carried.
        for info in infos.values() if self._verdict != _NO_VERDICT else ():
            info |= self._verdict
        self._verdict = _NO_VERDICT
        return observations, infos

    def step(self, actions: ByAgent) -> tuple[ByAgent, ByAgent, ByAgent, ByAgent, ByAgent]:
        if not self.agents:
            raise ResetNeeded(OVER)
        self._interface.hold_side(self.batch, self._due, actions)
        user = np.empty(self._shapes[USER], np.float32) if self._user_plays else UNOBSERVED
        system = np.empty(self._shapes[SYSTEM], np.float32)
        self.game.step(user, system)
        if self.render_mode == "human":
            self.render()
        return self._results(user, system)

    def _results(
        self, user: np.ndarray, system: np.ndarray
    ) -> tuple[ByAgent, ByAgent, ByAgent, ByAgent, ByAgent]:
        *paid, terminated, truncated, user_due, system_due, success, strict, key = self.batch.result()
        self._due = due = SYSTEM if system_due else USER
        success, strict, first = int(success), int(strict), 0 if self._user_plays else 1
        if terminated or truncated:
            self.agents, self._verdict = [], {"success": success, "strict_success": strict}
        agents, interface = self.possible_agents, self._interface
        infos: ByAgent = {
            agent: {"active": due, "involved": involved, "success": success, "strict_success": strict}
            for agent, involved in zip(agents, _INVOLVED[int(key)][first:])  # noqa: B905
        }
        if self._user_plays:
            infos[USER_AGENT]["active"] = int(user_due)
        if interface.shows_legal_acts:
            for agent, legal in interface.legal_acts(self.batch).items():
                infos[agent]["legal_acts"] = legal
        seen = self.batch.observe_privately(None, self._context)[:, 0] if interface.private else system[0]
        observations = interface.observations(user[0] if self._user_plays else None, seen)
        rewards = dict(zip(agents, paid[first:]))  # noqa: B905 (the agents come first)
        return (
            observations,
            rewards,
            self._flags[terminated > 0].copy(),
            self._flags[truncated > 0].copy(),
            infos,
        )


def parallel_env(**options: Any) -> DialogParallelEnv:
    """The nine-player game. Two steps make a turn; the action of an agent that is not due is ignored."""
    return DialogParallelEnv({}, options)


def system_parallel_env(user: Any = None, **options: Any) -> DialogParallelEnv:
    """The eight system agents against a user, by default the track's, one step per turn."""
    return DialogParallelEnv({"user": user}, options)
