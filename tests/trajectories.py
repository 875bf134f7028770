"""Digests of fixed play through each env and track. Run this file to print them as JSON."""

import hashlib
import json
import sys

import gymnasium
import numpy as np
from scripted import fixed_bits

import multiwoz_env


def _nine_players(size, turns, track):
    env = multiwoz_env.batched_env(size, track=track)
    env.reset(seed=0)
    for user, system in zip(
        fixed_bits("user", (turns, size, 80), 0.2), fixed_bits("system", (turns, size, 172), 0.2), strict=True
    ):
        for actions in ({"user_0": user}, {"system": system}):
            observations, rewards, terminated, _, _ = env.step(actions)
            yield from (
                observations["user_0"],
                observations["taxi_0"],
                *rewards.values(),
                terminated["user_0"],
            )


def _one_side(name, size, turns, track):
    env = gymnasium.make_vec(f"MultiWOZ/{name}-v0", size, track=track)
    env.reset(seed=0)
    for actions in fixed_bits(name, (turns, *env.action_space.shape), 0.2):
        yield from env.step(actions)[:3]


def digests(size, turns):
    found = {}
    for track in multiwoz_env.TRACKS:
        scores = multiwoz_env.evaluate(goals="generated", dialogs=size, track=track)["overall"]
        traces = {
            "Dialog": _nine_players(size, turns, track),
            "System": _one_side("System", size, turns, track),
            "User": _one_side("User", size, turns, track),
            "evaluate": [
                np.array(
                    [
                        scores[name]
                        for name in ("strict_success", "inform_f1", "turns", "system_acts_per_turn")
                    ]
                )
            ],
        }
        for name, trace in traces.items():
            # Adding zero turns -0.0 into 0.0.
            data = b"".join((array.astype("<f4") + 0).tobytes() for array in trace)
            found[f"{name} {track}"] = hashlib.sha256(data).hexdigest()[:16]
    return found


if __name__ == "__main__":
    print(json.dumps(digests(*map(int, sys.argv[1:])), indent=1))
