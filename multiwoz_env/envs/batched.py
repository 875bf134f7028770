"""Many dialogs at once, for trainers that keep their own batches: nine players, or the eight."""

from typing import Any

import numpy as np
from gymnasium import spaces

from multiwoz_env.encoding.codes import AGENT_COUNT, SYSTEM, USER
from multiwoz_env.engine.arrays import REWARDS, UNOBSERVED, Status
from multiwoz_env.engine.options import MAX_DIALOGS, check_count, check_flag
from multiwoz_env.envs.shell import OVER, Shell
from multiwoz_env.errors import ResetNeeded
from multiwoz_env.ontology import AGENTS, SYSTEM_AGENTS, USER_AGENT
from multiwoz_env.records.transcripts import transcripts

ByAgent = dict[str, Any]
_PARTS = list(enumerate(REWARDS))[AGENT_COUNT:-1]


class BatchedEnv(Shell):
    """As `parallel_env`, or with a `user` as `system_parallel_env`, with a batch axis on every array.

    A dialog that ends restarts in the same step. Beside each agent's own, a step's infos hold `reward_parts`,
    and of the dialogs that just `ended` (their rows) the `final_obs`, `success` and `strict_success`, and
    with `record=True` the `transcripts`, and with `max_cycles` the `final_state`. Spaces are those of one
    dialog.
    """

    def __init__(self, num_envs: int, copy: bool = True, user: Any = None, **options: Any) -> None:
        check_count("num_envs", num_envs, MAX_DIALOGS)
        check_flag("copy", copy)
        self._user_plays = user is None
        agents = AGENTS if self._user_plays else SYSTEM_AGENTS
        self._set_up(agents, num_envs, options, {} if self._user_plays else {"user": user})
        self.num_envs, self.possible_agents, self.agents = num_envs, list(agents), list(agents)
        self._buffers = None if copy else self._new_buffers()
        self._due: list[int] = []

    def observation_space(self, agent: str) -> spaces.Space:
        return self._interface.observation_spaces[self._interface.check_agent(agent)]

    def action_space(self, agent: str) -> spaces.Space:
        return self._interface.action_spaces[self._interface.check_agent(agent)]

    def _new_buffers(self) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
        """For the user's observations, the system's, and in place of those the private ones."""
        user = np.empty(self._shapes[USER], np.float32) if self._user_plays else UNOBSERVED
        if self._interface.private:
            return user, UNOBSERVED, np.empty((len(SYSTEM_AGENTS), *self._shapes[SYSTEM]), np.float32)
        return user, np.empty(self._shapes[SYSTEM], np.float32), None

    def _observations(self, user: np.ndarray, system: np.ndarray, private: Any, rows: Any = None) -> ByAgent:
        if self._interface.private:
            system = self.batch.observe_privately(rows, self._context, private)
        elif rows is not None:
            system = system.take(rows, 0)
        if not self._user_plays:
            return self._interface.observations(None, system)
        return self._interface.observations(user if rows is None else user.take(rows, 0), system)

    def reset(self, seed: Any = None, options: dict[str, Any] | None = None) -> tuple[ByAgent, ByAgent]:
        user, system, private = self._buffers or self._new_buffers()
        self._start(seed, options, user, system)
        return self._observations(user, system, private), self._infos(self.batch.status())

    def _infos(self, status: Status) -> ByAgent:
        user, system = status.user_due.view(np.int8), status.system_due.view(np.int8)
        users_due = np.count_nonzero(user)
        self._due = [USER] if users_due == self.num_envs else [USER, SYSTEM] if users_due else [SYSTEM]
        infos = {USER_AGENT: {"active": user}} if self._user_plays else {}
        involved = self.batch.involved()
        for place, agent in enumerate(SYSTEM_AGENTS):
            infos[agent] = {"active": system, "involved": involved[place]}
        if self._interface.shows_legal_acts:
            for agent, legal in self._interface.legal_acts(self.batch).items():
                infos[agent]["legal_acts"] = legal
        return infos

    def step(self, actions: ByAgent) -> tuple[ByAgent, ByAgent, ByAgent, ByAgent, ByAgent]:
        """`actions["system"]`, 172 bits a dialog, may stand in for the eight system agents' actions."""
        if not self._due:
            raise ResetNeeded(OVER)
        for role in self._due:
            self._interface.hold_side(self.batch, role, actions)
        with self.game.undone_on_error():  # the user may fail as it opens the next dialog
            return self._step()

    def _step(self) -> tuple[ByAgent, ByAgent, ByAgent, ByAgent, ByAgent]:
        user, system, private = self._buffers or self._new_buffers()
        self.game.step(user, system)
        if self.render_mode == "human":
            self.render()
        rewards, status = self.batch.rewards(), self.batch.status()
        terminated, truncated, _, _, success, strict = status
        (ended,) = (terminated | truncated).nonzero()
        infos = {
            "reward_parts": {part: rewards[column] for column, part in _PARTS},
            "ended": ended,
            "final_obs": self._observations(user, system, None, ended),
            "success": success[ended],
            "strict_success": strict[ended],
        }
        if self.max_cycles is not None:  # a critic needs it only where a dialog is cut short
            infos["final_state"] = self._state(ended)
        if self.batch.recording:
            infos["transcripts"] = transcripts(self.batch, ended)
        if len(ended):
            self.game.start(user, system, [(ended, None)], keep_rewards=True)
            status = self.batch.status()
        return (
            self._observations(user, system, private),
            {agent: rewards[column] for column, agent in enumerate(self.agents, not self._user_plays)},
            dict.fromkeys(self.agents, terminated),
            dict.fromkeys(self.agents, truncated),
            self._infos(status) | infos,
        )


def batched_env(num_envs: int, **options: Any) -> BatchedEnv:
    return BatchedEnv(num_envs, **options)
