"""Gymnasium's API: one side of the dialog against a partner."""

from typing import Any

import gymnasium
import numpy as np

from multiwoz_env.core.observations import OBSERVATION_SIZES
from multiwoz_env.core.state import SYSTEM_PAY
from multiwoz_env.encoding import codes
from multiwoz_env.encoding.codes import SYSTEM, USER
from multiwoz_env.engine.dialogs import UNOBSERVED
from multiwoz_env.engine.kernels import STRICT_SUCCESS, SUCCESS, TERMINATED, TRUNCATED
from multiwoz_env.envs.interface import RENDER_MODES, WHOLE_SYSTEM
from multiwoz_env.envs.shell import OVER, Shell
from multiwoz_env.errors import ResetNeeded
from multiwoz_env.ontology import USER_AGENT

METADATA = {"render_modes": list(RENDER_MODES), "render_fps": 1}


class OneSided(Shell):
    """An env, single or vector, in which the caller plays `role` as one agent."""

    role: int

    def _take_side(self, size: int | None, options: dict[str, Any]) -> None:
        if self.role == SYSTEM:
            options = {"gated": False, "reward": "team"} | options
            self._agent, self._pay, partners = (
                WHOLE_SYSTEM,
                SYSTEM_PAY,
                {"user": options.pop("user", "agenda")},
            )
        else:
            options = dict(options)
            self._agent, self._pay, partners = (
                USER_AGENT,
                codes.USER_AGENT,
                {"system": options.pop("system", "rule")},
            )
        self._set_up((self._agent,), size, options, partners)
        self._verdict = SUCCESS if self.game.options.judge == "paper" else STRICT_SUCCESS
        self._shape = (self.game.size, OBSERVATION_SIZES[self.role])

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
        return observations[0], {"is_success": False, "success": False, "strict_success": False}

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        if not self._running:
            raise ResetNeeded(OVER)
        self._interface.hold(self.game, self._agent, action)
        observations = np.empty(self._shape, np.float32)
        self.game.advance(1 << self.role, *self._both_sides(observations))
        signals = self.game.signals.tolist()[0]
        terminated, truncated = signals[TERMINATED] > 0, signals[TRUNCATED] > 0
        self._running = not (terminated or truncated)
        if self.render_mode == "human":
            self.render()
        info = {
            "is_success": signals[self._verdict] > 0,
            "success": signals[SUCCESS] > 0,
            "strict_success": signals[STRICT_SUCCESS] > 0,
        }
        return observations[0], signals[self._pay], terminated, truncated, info


class SystemEnv(_SingleEnv):
    """`MultiWOZ/System-v0`: the whole system; by default ungated, on team reward, against the agenda."""

    role = SYSTEM


class UserEnv(_SingleEnv):
    """`MultiWOZ/User-v0`: the user, by default against the rule system."""

    role = USER
