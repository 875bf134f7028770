"""Nine random players, in PettingZoo's parallel loop."""

import numpy as np

import multiwoz_env

env = multiwoz_env.parallel_env(render_mode="human", max_turns=5)
rng = np.random.default_rng(0)
observations, infos = env.reset(seed=0)
returns = dict.fromkeys(env.agents, 0.0)

while env.agents:
    # `action_space(agent).sample()` works too, but says half of all acts at once.
    due = [agent for agent in env.agents if infos[agent]["active"]]
    actions = {agent: rng.random(env.action_space(agent).shape) < 0.05 for agent in due}
    observations, rewards, terminations, truncations, infos = env.step(actions)
    for agent, reward in rewards.items():
        returns[agent] += reward

print("returns", returns)
print("score", env.score())
