"""The nine-player game over many dialogs at once, for trainers that keep their own batches."""

from typing import Any

import numpy as np
from gymnasium import spaces

from multiwoz_env.encoding.codes import AGENT_COUNT, SYSTEM, USER
from multiwoz_env.engine.arrays import REWARDS
from multiwoz_env.engine.options import MAX_DIALOGS, check_count, check_flag
from multiwoz_env.envs.shell import OVER, Shell
from multiwoz_env.errors import ResetNeeded
from multiwoz_env.ontology import AGENTS, USER_AGENT
from multiwoz_env.records.transcripts import transcripts

ByAgent = dict[str, Any]


class BatchedEnv(Shell):
    """As `parallel_env`, with a batch axis on every array. A dialog that ends restarts in the same step.

    Beside each agent's `active`, a step's infos hold `reward_parts`, and of the dialogs that just `ended`
    (their rows) the `final_obs`, `success` and `strict_success`, and with `record=True` the `transcripts`.
    Spaces are those of one dialog.
    """

    def __init__(self, num_envs: int, copy: bool = True, **options: Any) -> None:
        check_count("num_envs", num_envs, MAX_DIALOGS)
        check_flag("copy", copy)
        self._set_up(AGENTS, num_envs, options, {})
        self.num_envs = num_envs
        self.possible_agents, self.agents = list(AGENTS), list(AGENTS)
        self._buffers = None if copy else self._new_observations()
        self._due: list[int] = []

    def observation_space(self, agent: str) -> spaces.Space:
        return self._interface.observation_spaces[self._interface.check_agent(agent)]

    def action_space(self, agent: str) -> spaces.Space:
        return self._interface.action_spaces[self._interface.check_agent(agent)]

    def _new_observations(self) -> tuple[np.ndarray, np.ndarray]:
        return self.batch.new_observations(USER), self.batch.new_observations(SYSTEM)

    def reset(self, seed: Any = None, options: dict[str, Any] | None = None) -> tuple[ByAgent, ByAgent]:
        user, system = self._buffers or self._new_observations()
        self._start(seed, options, user, system)
        return self._interface.observations(user, system), self._activity()

    def _activity(self) -> ByAgent:
        user, system = (due.view(np.int8) for due in self.batch.status()[2:4])
        users_due = np.count_nonzero(user)
        self._due = [USER] if users_due == self.num_envs else [USER, SYSTEM] if users_due else [SYSTEM]
        return {agent: {"active": user if agent == USER_AGENT else system} for agent in AGENTS}

    def step(self, actions: ByAgent) -> tuple[ByAgent, ByAgent, ByAgent, ByAgent, ByAgent]:
        """`actions["system"]`, 172 bits a dialog, may stand in for the eight system agents' actions."""
        if not self._due:
            raise ResetNeeded(OVER)
        for role in self._due:
            self._interface.hold_side(self.batch, role, actions)
        user, system = self._buffers or self._new_observations()
        self.batch.step(user, system)
        if self.render_mode == "human":
            self.render()
        rewards, (terminated, truncated, _, _, success, strict) = self.batch.rewards(), self.batch.status()
        (ended,) = (terminated | truncated).nonzero()
        infos = {
            "reward_parts": dict(zip(REWARDS[AGENT_COUNT:-1], rewards[AGENT_COUNT:], strict=False)),
            "ended": ended,
            "final_obs": self._interface.observations(user.take(ended, 0), system.take(ended, 0)),
            "success": success[ended],
            "strict_success": strict[ended],
        }
        if self.batch.recording:
            infos["transcripts"] = transcripts(self.batch, ended)
        if len(ended):
            self.batch.start(user, system, ended, keep_rewards=True)
        return (
            self._interface.observations(user, system),
            dict(zip(AGENTS, rewards, strict=False)),
            dict.fromkeys(AGENTS, terminated),
            dict.fromkeys(AGENTS, truncated),
            self._activity() | infos,
        )


def batched_env(num_envs: int, **options: Any) -> BatchedEnv:
    return BatchedEnv(num_envs, **options)
