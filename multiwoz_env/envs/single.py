"""Gymnasium's API: one side of the dialog against a partner."""

from typing import Any

import gymnasium
import numpy as np

from multiwoz_env.encoding.codes import SYSTEM, USER
from multiwoz_env.engine.arrays import REWARDS, UNOBSERVED
from multiwoz_env.envs.interface import RENDER_MODES, WHOLE_SYSTEM
from multiwoz_env.envs.shell import OVER, Shell
from multiwoz_env.errors import ResetNeeded
from multiwoz_env.ontology import USER_AGENT
from multiwoz_env.versions import RULES_VERSION

METADATA = {"render_modes": list(RENDER_MODES), "render_fps": 1, "rules_version": RULES_VERSION}


def verdicts(judge: str, success: Any, strict: Any) -> dict[str, Any]:
    return {
        "is_success": success if judge == "paper" else strict,
        "success": success,
        "strict_success": strict,
    }


class OneSided(Shell):
    """An env, single or vector, in which the caller plays `role` as one agent."""

    role: int

    def _take_side(self, size: int | None, options: dict[str, Any]) -> None:
        options = dict(options)
        if self.role == SYSTEM:
            self._agent, partners = WHOLE_SYSTEM, {"user": options.pop("user", None)}
            options.setdefault("reward", "team")
        else:
            self._agent, partners = USER_AGENT, {"system": options.pop("system", "rule")}
        self._set_up((self._agent,), size, options, partners)
        self._reward = REWARDS.index(self._agent)
        self._shape = self._shapes[self.role]

    def _with_legal_acts(self, info: dict[str, Any]) -> dict[str, Any]:
        if self._interface.shows_legal_acts:
            info["legal_acts"] = self._interface.legal_acts(self.batch)[self._agent]
        return info

    def action_masks(self) -> np.ndarray:
        """For sb3-contrib's MaskablePPO: whether each act may be left out, and whether it may be said."""
        legal = self._interface.legal_acts(self.batch)[self._agent] > 0
        return np.stack([np.ones_like(legal), legal], -1).reshape(*legal.shape[:-1], -1)

    def _both_sides(self, observations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return (observations, UNOBSERVED) if self.role == USER else (UNOBSERVED, observations)


class _SingleEnv(OneSided, gymnasium.Env):
    metadata = METADATA

    def __init__(self, **options: Any) -> None:
        if "frameskip" in options:
            # TorchRL offers it to every env, and takes it back only on these words.
            raise TypeError("unexpected keyword argument 'frameskip'")
        self._take_side(None, options)
        self.observation_space = self._interface.observation_spaces[self._agent]
        self.action_space = self._interface.action_spaces[self._agent]
        self._running = False

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict]:
        observations = np.empty(self._shape, np.float32)
        self._start(seed, options, *self._both_sides(observations))
        super().reset(seed=None if seed is None else int(seed))
        self._running = True
        return observations[0], self._with_legal_acts(verdicts("strict", False, False))

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        if not self._running:
            raise ResetNeeded(OVER)
        self._interface.hold(self.batch, self._agent, action)
        observations = np.empty(self._shape, np.float32)
        self.game.step(*self._both_sides(observations))
        *rewards, terminated, truncated, _, _, success, strict, _ = self.batch.result()
        self._running = not (terminated or truncated)
        if self.render_mode == "human":
            self.render()
        info = self._with_legal_acts(verdicts(self.batch.options.judge, success > 0, strict > 0))
        return observations[0], rewards[self._reward], terminated > 0, truncated > 0, info


class SystemEnv(_SingleEnv):
    """`MultiWOZ/System-v0`: the whole system; by default on team reward, against the agenda user."""

    role = SYSTEM


class UserEnv(_SingleEnv):
    """`MultiWOZ/User-v0`: the user, by default against the rule system."""

    role = USER
