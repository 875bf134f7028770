"""Playing a dialog by the names of its acts."""

import hashlib

import numpy as np

import multiwoz_env
from multiwoz_env import ACTS, FEATURES, OBSERVATION_LAYOUT, SYSTEM_AGENTS

ITALIAN = {"food": "italian", "pricerange": "cheap", "area": "centre"}  # three restaurants
ACORN = {"name": "acorn guest house"}
ACORN_PHONE = "01223353888"
TO_ELY = {"departure": "cambridge", "destination": "ely", "day": "monday", "leaveAt": "09:15"}
TABLE = {"people": "2", "day": "monday", "time": "19:00"}
STAY = {"people": "2", "day": "monday", "stay": "3"}

SAY_ITALIAN = "restaurant-inform-food restaurant-inform-price restaurant-inform-area"
SAY_TO_ELY = "train-inform-depart train-inform-dest train-inform-day train-inform-leave"
SAY_TABLE = "restaurant-inform-people restaurant-inform-day restaurant-inform-time"
SAY_STAY = "hotel-inform-people hotel-inform-day hotel-inform-stay"


def actions_for(names, agents):
    chosen = set(names.split())
    assert chosen <= {act for agent in agents for act in ACTS[agent]}
    return {agent: np.array([act in chosen for act in ACTS[agent]], np.int8) for agent in agents}


def fixed_bits(label, shape, share):
    """Sparse bits that depend on nothing but `label`, not even on numpy's version."""
    data = hashlib.shake_256(label.encode()).digest(int(np.prod(shape)))
    return (np.frombuffer(data, np.uint8) < 256 * share).astype(np.int8).reshape(shape)


class Play:
    """`user` and `system` take act names, and return what was said as {name: [values]}."""

    def __init__(self, goal, seed=0, **options):
        self.env = multiwoz_env.parallel_env(**options)
        self.observations, self.infos = self.env.reset(seed=seed, options={"goal": goal})

    def _step(self, actions):
        self.observations, rewards, terminated, truncated, self.infos = self.env.step(actions)
        self.paid = {agent.removesuffix("_0"): reward for agent, reward in rewards.items() if reward}
        self.terminated, self.truncated = terminated["user_0"], truncated["user_0"]
        said = {}
        for *names, value in self.env.transcript()["turns"][-1]["acts"]:
            said.setdefault("-".join(names), []).append(value)
        return said

    def user(self, names=""):
        return self._step(actions_for(names, ["user_0"]))

    def system(self, names=""):
        return self._step(actions_for(names, SYSTEM_AGENTS))

    def turn(self, user="", system=""):
        self.user(user)
        return self.system(system)

    def sees(self, role, block):
        bits = self.observations["user_0" if role == "user" else "general_0"][OBSERVATION_LAYOUT[role][block]]
        return {name for name, bit in zip(FEATURES[role][block], bits, strict=True) if bit}

    @property
    def score(self):
        return self.env.score()

    @property
    def booked(self):
        return self.env.transcript()["booked"]


def scored(goal, *turns, **extras):
    """The scores of a transcript whose turns are lists of "domain-intent-slot=value"."""
    transcript = {
        "goal": goal,
        "turns": [
            {
                "speaker": ("user", "system")[number % 2],
                "acts": [
                    [*act.partition("=")[0].split("-"), act.partition("=")[2] or "none"] for act in acts
                ],
            }
            for number, acts in enumerate(turns)
        ],
    }
    return multiwoz_env.score_transcripts([transcript | extras])[0]
