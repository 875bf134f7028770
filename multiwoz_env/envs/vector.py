"""Gymnasium's vector API, natively: one compiled call steps every dialog."""

from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from multiwoz_env.encoding.codes import SYSTEM, USER
from multiwoz_env.engine.arrays import REWARDS
from multiwoz_env.engine.options import MAX_DIALOGS, check_choice, check_count, check_flag
from multiwoz_env.envs.shell import OVER
from multiwoz_env.envs.single import METADATA, OneSided, verdicts
from multiwoz_env.errors import InputError, ResetNeeded
from multiwoz_env.records.rendering import describe

_MODES = tuple(mode.value for mode in AutoresetMode)


class _DialogVectorEnv(OneSided, VectorEnv):
    """With `copy=False` each step overwrites the observations that the last one returned."""

    metadata = METADATA | {"autoreset_mode": AutoresetMode.NEXT_STEP}

    def __init__(
        self,
        num_envs: int = 1,
        copy: bool = True,
        autoreset_mode: Any = AutoresetMode.NEXT_STEP,
        max_episode_steps: int | None = None,
        **options: Any,
    ) -> None:
        if max_episode_steps is not None:
            check_count("max_episode_steps", max_episode_steps, 1 << 62)
            options["max_cycles"] = min(options.get("max_cycles") or max_episode_steps, max_episode_steps)
        check_count("num_envs", num_envs, MAX_DIALOGS)
        check_flag("copy", copy)
        check_choice("autoreset_mode", getattr(autoreset_mode, "value", autoreset_mode), _MODES)
        self._take_side(num_envs, options)
        self.num_envs = num_envs
        self.autoreset_mode = AutoresetMode(autoreset_mode)
        self.metadata = METADATA | {"autoreset_mode": self.autoreset_mode}
        self._same_step = self.autoreset_mode == AutoresetMode.SAME_STEP
        self.single_observation_space = self._interface.observation_spaces[self._agent]
        self.single_action_space = self._interface.action_spaces[self._agent]
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        self._buffer = None if copy else np.empty(self._shape, np.float32)
        self._started = False

    def _observations(self) -> np.ndarray:
        return np.empty(self._shape, np.float32) if self._buffer is None else self._buffer

    def reset(
        self, *, seed: Any = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        observations, rows = self._observations(), None
        if isinstance(options, dict) and "reset_mask" in options:
            if np.shape(options["reset_mask"]) != (self.num_envs,) or not self._started:
                raise InputError(f"reset_mask needs {self.num_envs} flags, and a full reset before it")
            rows = np.flatnonzero(options["reset_mask"])
            observations[:] = self.batch.observe(self.role, None, self._context)
        self._start(seed, options, *self._both_sides(observations), rows)
        super().reset(seed=seed if isinstance(seed, int) else None)
        self._started = True
        infos = self._infos(*self.batch.status()[-2:], np.zeros(self.num_envs, bool))
        return observations, self._with_legal_acts(infos)

    def _infos(self, success: np.ndarray, strict: np.ndarray, ended: np.ndarray) -> dict[str, Any]:
        masks = {"_is_success": ended, "_success": ended, "_strict_success": ended}
        return verdicts(self.batch.options.judge, success, strict) | masks

    def step(self, actions: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        if not self._started:
            raise ResetNeeded(OVER)
        if (
            self.autoreset_mode is AutoresetMode.DISABLED
            and len(self.batch.rows_due(self.role)) < self.num_envs
        ):
            raise ResetNeeded("a dialog is over: restart it with reset(options={'reset_mask': ...})")
        self._interface.hold(self.batch, self._agent, actions)
        if not self._same_step:
            return self._step()
        with self.game.undone_on_error():  # a partner may fail as it opens the next dialog
            return self._step()

    def _step(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        observations = self._observations()
        self.game.step(*self._both_sides(observations), True)  # and restart those that had ended
        rewards = self.batch.rewards(self._reward)
        terminated, truncated, _, _, success, strict = self.batch.status()
        ended = terminated | truncated
        infos = self._infos(success, strict, ended)
        if self.render_mode == "human":
            self.render()
        if self._same_step and len(rows := np.flatnonzero(ended)):
            final = np.full(self.num_envs, None, object)
            for row, observation in zip(rows.tolist(), observations[rows], strict=True):
                final[row] = observation
            infos |= {
                "final_obs": final,
                "_final_obs": ended,
                "final_info": dict(infos),
                "_final_info": ended,
            }
            self.game.start(*self._both_sides(observations), [(rows, None)], keep_rewards=True)
        return observations, rewards, terminated, truncated, self._with_legal_acts(infos)

    def all_rewards(self) -> dict[str, np.ndarray]:
        """What the last step paid each of the nine agents, the partner too, and each reward part."""
        return dict(zip(REWARDS[:-1], self.batch.rewards(), strict=False))

    def render(self, mode: str | None = None) -> Any:
        """With "ansi", a text for each dialog. "human" prints the first."""
        first = super().render(mode)
        return first and (first, *("\n".join(describe(self.batch, row)) for row in range(1, self.num_envs)))

    def close(self, **options: Any) -> None:
        VectorEnv.close(self, **options)


class SystemVectorEnv(_DialogVectorEnv):
    role = SYSTEM


class UserVectorEnv(_DialogVectorEnv):
    role = USER
