"""The eight system agents as an RLlib env. CHECKED ONLY BY RLLIB'S ENV CHECKER: never trained on.

Ray pins an older Gymnasium, so give it its own venv: pip install . "ray[rllib]" torch

This script starts no Ray cluster. To train, register `make_env` with `ray.tune.register_env`, and map each
agent to a policy of its own.
"""

from typing import Any

from ray.rllib.env.wrappers.pettingzoo_env import ParallelPettingZooEnv
from ray.rllib.utils.pre_checks.env import check_multiagent_environments

import multiwoz_env


def make_env(env_config: dict[str, Any]) -> ParallelPettingZooEnv:
    """`env_config` holds the options of `system_parallel_env`."""
    # RLlib's PPO has no distribution for MultiBinary actions.
    return ParallelPettingZooEnv(multiwoz_env.system_parallel_env(action_type="multidiscrete", **env_config))


if __name__ == "__main__":
    env = make_env({"user": "agenda"})
    check_multiagent_environments(env)
    print(f"RLlib's env checker passed, for {', '.join(sorted(env.possible_agents))}")
