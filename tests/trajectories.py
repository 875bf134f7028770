"""Digests of fixed play through each env and track. Run this file to print them as JSON."""

import hashlib
import json
import sys
from itertools import cycle

import gymnasium
import numpy as np
from scripted import fixed_bits
from text.assistant import Assistant

import multiwoz_env
from multiwoz_env.partners.scripts import SCRIPTS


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
        users = list(SCRIPTS["user"])
        scores = multiwoz_env.evaluate(users, goals="generated", dialogs=4 * size, track=track)["overall"]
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


def _text_env(dialogs):
    """A clerk that books the first hotel whatever it hears, so that words, tools and rewards all play."""
    env = multiwoz_env.text_env(track="noisy", max_turns=6)
    for seed in range(dialogs):
        yield env.reset(seed=seed)[0]
        hotel, done = env.search("hotel")[seed], False
        receipt = env.book("hotel", name=hotel["name"], people=2, day="monday", stay=3)
        replies = cycle(
            [
                f"I recommend {hotel['name']}. The phone number is {hotel['phone']}.",
                f"I have booked it. Your reference number is {receipt.get('ref')}.",
                "Sorry, there is no match. Where are you leaving from?",
            ]
        )
        while not done:
            text, reward, done, _, _ = env.step(next(replies))
            yield text, reward
        yield env.transcript()["turns"], env.score()["strict_success"], env.score()["inform_f1"]


def text_digests(dialogs):
    traces = {"Text": list(_text_env(dialogs))}
    for style in ("concierge", "markdown", "texting"):
        assistant = Assistant(multiwoz_env.text_env(user="population"), style)
        traces[style] = [
            (assistant.play(seed)[1], assistant.env.transcript()["turns"]) for seed in range(dialogs)
        ]
    return {
        name: hashlib.sha256(json.dumps(trace).encode()).hexdigest()[:16] for name, trace in traces.items()
    }


if __name__ == "__main__":
    found = text_digests(8) if sys.argv[1] == "text" else digests(*map(int, sys.argv[1:]))
    print(json.dumps(found, indent=1))
