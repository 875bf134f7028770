"""PettingZoo's AEC API, in which only the agents that are due act."""

from typing import Any

import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv

from multiwoz_env.envs.parallel import DialogParallelEnv, parallel_env
from multiwoz_env.envs.shell import OVER
from multiwoz_env.errors import ResetNeeded
from multiwoz_env.ontology import AGENTS, USER_AGENT


class DialogAECEnv(AECEnv):
    """The user acts, then each system agent in order. Their acts are said together, after the last."""

    metadata = DialogParallelEnv.metadata

    def __init__(self, **options: Any) -> None:
        super().__init__()
        self._parallel = parallel_env(**options)
        self.render_mode = self._parallel.render_mode
        self.state_space = self._parallel.state_space
        self.possible_agents = self._parallel.possible_agents[:]
        self.observation_spaces = self._parallel.observation_spaces
        self.action_spaces = self._parallel.action_spaces
        self.agents: list[str] = []
        self._observations: dict[str, np.ndarray] = {}

    @property
    def np_random(self) -> np.random.Generator:
        return self._parallel.np_random

    def observation_space(self, agent: str) -> spaces.Space:
        return self._parallel.observation_space(agent)

    def action_space(self, agent: str) -> spaces.Space:
        return self._parallel.action_space(agent)

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> None:
        self._observations, self.infos = self._parallel.reset(seed, options)
        self.agents = self.possible_agents[:]
        self.agent_selection = USER_AGENT
        self.rewards = dict.fromkeys(AGENTS, 0.0)
        self._cumulative_rewards = dict.fromkeys(AGENTS, 0.0)
        self.terminations, self.truncations = dict.fromkeys(AGENTS, False), dict.fromkeys(AGENTS, False)
        self._skip_agent_selection = None
        self._held: dict[str, np.ndarray] = {}

    def observe(self, agent: str) -> np.ndarray:
        if not self._observations:
            raise ResetNeeded(OVER)
        self.observation_space(agent)  # raises for an unknown agent
        return self._observations[agent].copy()

    def step(self, action: Any) -> None:
        if not self.agents:
            raise ResetNeeded(OVER)
        agent = self.agent_selection
        if self.terminations[agent] or self.truncations[agent]:
            self._was_dead_step(action)
            return
        self._parallel.check_action(agent, action)
        self._held[agent] = np.array(action)
        self._cumulative_rewards[agent] = 0.0
        if agent == USER_AGENT or agent == AGENTS[-1]:
            results = self._parallel.step(self._held)
            self._observations, self.rewards, self.terminations, self.truncations, self.infos = results
            self._accumulate_rewards()
        else:
            self.rewards = dict.fromkeys(AGENTS, 0.0)
        self.agent_selection = AGENTS[(AGENTS.index(agent) + 1) % len(AGENTS)]

    def state(self) -> np.ndarray:
        return self._parallel.state()

    def transcript(self) -> dict[str, Any]:
        return self._parallel.transcript()

    def score(self) -> dict[str, Any]:
        return self._parallel.score()

    def render(self, mode: str | None = None) -> Any:
        return self._parallel.render(mode)

    def close(self) -> None:
        self._parallel.close()


def env(**options: Any) -> DialogAECEnv:
    """The nine-player game, one agent at a time."""
    return DialogAECEnv(**options)
