"""Stable-Baselines3's `VecEnv`, natively. This is the only module of the package that imports torch."""

import time
from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode
from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvStepReturn

from multiwoz_env.engine.options import check_choice
from multiwoz_env.envs.vector import SystemVectorEnv, UserVectorEnv
from multiwoz_env.errors import InputError
from multiwoz_env.ontology import ROLES

_VERDICTS = ("is_success", "success", "strict_success")


class DialogVecEnv(VecEnv):
    """Reports `terminal_observation`, `is_success` and `episode`, so it needs no `VecMonitor`.

    One seed fixes the whole batch, as in `gymnasium.make_vec`. With Stable-Baselines3's `seed + index`, runs
    with the seeds 0 and 1 would share nearly all their goals.
    """

    def __init__(self, n_envs: int, role: str, options: dict[str, Any]) -> None:
        check_choice("role", role, ROLES)
        if options.get("copy", True) is not True:
            raise InputError(
                "copy must stay True: Stable-Baselines3 keeps the last observations while it steps"
            )
        make = SystemVectorEnv if role == "system" else UserVectorEnv
        self.vector_env = make(n_envs, autoreset_mode=AutoresetMode.SAME_STEP, **options)
        super().__init__(
            n_envs, self.vector_env.single_observation_space, self.vector_env.single_action_space
        )
        self._returns, self._lengths = np.zeros(n_envs), np.zeros(n_envs, int)
        self._created = time.time()
        self._actions: Any = None

    def reset(self) -> np.ndarray:
        goals = [options.get("goal") for options in self._options]
        observations, _ = self.vector_env.reset(seed=self._seeds[0], options={"goal": goals})
        self._reset_seeds()
        self._reset_options()
        self._returns[:] = self._lengths[:] = 0
        return observations

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        observations, rewards, terminated, truncated, extras = self.vector_env.step(self._actions)
        self._returns += rewards
        self._lengths += 1
        dones = terminated | truncated
        infos: list[dict[str, Any]] = [{} for _ in range(self.num_envs)]
        for info, legal in zip(infos, extras.get("legal_acts", ()), strict=False):
            info["legal_acts"] = legal
        (rows,) = dones.nonzero()
        if len(rows):
            seconds = round(time.time() - self._created, 6)
            columns = (
                extras["final_obs"],
                truncated,
                self._returns,
                self._lengths,
                *(extras[key] for key in _VERDICTS),
            )
            for row, final, cut, total, length, *verdicts in zip(
                rows.tolist(), *(column[rows].tolist() for column in columns), strict=True
            ):
                episode = {"r": total, "l": length, "t": seconds}
                infos[row] |= {"terminal_observation": final, "TimeLimit.truncated": cut, "episode": episode}
                infos[row].update(zip(_VERDICTS, verdicts, strict=True))
            self._returns[rows] = self._lengths[rows] = 0
        return observations, rewards, dones, infos

    def close(self) -> None:
        self.vector_env.close()

    def render(self, mode: str | None = None) -> Any:
        texts = self.vector_env.render(mode)
        return texts and "\n\n".join(texts)

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        # Callers expect the spaces of one dialog, and the vector env's are those of the batch.
        owner = self if attr_name in ("observation_space", "action_space") else self.vector_env
        return [getattr(owner, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        if indices is not None:
            raise InputError("the dialogs share their attributes, so set one without indices")
        setattr(self.vector_env, attr_name, value)

    def env_method(
        self, method_name: str, *arguments: Any, indices: VecEnvIndices = None, **named: Any
    ) -> list[Any]:
        """For the methods that concern one dialog."""
        check_choice("method", method_name, ("action_masks", "score", "transcript"))
        if method_name == "action_masks":
            return list(self.vector_env.action_masks()[list(self._get_indices(indices))])
        return [getattr(self.vector_env, method_name)(index) for index in self._get_indices(indices)]

    def env_is_wrapped(self, wrapper_class: type, indices: VecEnvIndices = None) -> list[bool]:
        # It does a Monitor's work, and `evaluate_policy` warns unless it finds one.
        return [wrapper_class.__name__ == "Monitor" for _ in self._get_indices(indices)]

    def get_images(self) -> Sequence[None]:
        return [None] * self.num_envs


def make_vec_env(
    n_envs: int = 1, seed: int | None = None, role: str = "system", **options: Any
) -> DialogVecEnv:
    """`n_envs` dialogs of `MultiWOZ/System-v0`, or with `role="user"` of `MultiWOZ/User-v0`."""
    env = DialogVecEnv(n_envs, role, options)
    if seed is not None:
        env.seed(seed)
    return env
