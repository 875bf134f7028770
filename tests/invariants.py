"""Play random and all-ones actions on each track, and check what must always hold.

NUMBA_BOUNDSCHECK=1 python tests/invariants.py 10000000
"""

import sys

import numpy as np

import multiwoz_env
from multiwoz_env import OBSERVATION_LAYOUT
from multiwoz_env.encoding import codes

SIZE = 1024


def check(env, observations, rewards, infos):
    user, system, d = observations["user_0"], observations["general_0"], env.batch._records
    goal, view = d["goal"], d["system"]
    assert (system[:, OBSERVATION_LAYOUT["system"]["db_counts"]].reshape(SIZE, 4, 6).sum(axis=2) == 1).all()
    assert (user[:, 357] + system[:, 356] == 1).all(), "one side is due"
    assert (d["utterances"] < 2 * env.batch.options.max_turns).all()
    assert not (d["user"]["to_say"] & ~(goal["constraints"] | goal["first_constraints"])).any()
    assert not (d["user"]["requests"] & ~goal["requests"]).any()
    assert not ((d["user"]["open"] | d["completed"] | d["user"]["mentioned"]) & ~goal["domains"]).any()
    assert not (d["constraining"] & ~view["believed"]).any()
    assert not (view["booked"] & ~d["ledger_domains"]).any()
    assert not (view["pending"] & (view["believed"] | d["borrowed"])).any()
    assert not (d["borrowed"] & ~view["believed"]).any()
    assert env.batch.options.references or not (view["pending"] | d["borrowed"]).any()
    assert not (view["refused"] & ~goal["bookings"]).any()
    assert not (infos["strict_success"] & ~infos["success"]).any(), "strict success implies success"
    assert all(((reward >= -100) & (reward <= 40)).all() for reward in rewards.values())
    for domain, table in enumerate(env.batch.world.index["rows"][0]):
        rows = d["domain"]["offered"][:, domain]
        assert (
            domain == codes.TAXI
            or ((rows == 0) | (rows - table["first"] < table["count"]) & (rows >= table["first"])).all()
        )


def play(turns):
    """Half the turns of each track are gated. A quarter of the dialogs set every bit but `end`."""
    rng = np.random.default_rng(0)
    density = rng.choice([0.03, 0.2, 0.5, 1.0], (SIZE, 1))
    user, system = (rng.random((61, SIZE, count)) < density for count in (80, 172))
    user[..., -1] = rng.random((61, SIZE)) < 0.08
    played = 0
    for track in multiwoz_env.TRACKS:
        for options in ({"gated": True}, {"gated": False, "reward": "team"}):
            env = multiwoz_env.batched_env(
                SIZE, copy=False, track=track, private_observations=False, **options
            )
            env.reset(seed=played)
            for _ in range(-(-turns // (2 * SIZE))):
                for actions in ({"user_0": user[rng.integers(61)]}, {"system": system[rng.integers(61)]}):
                    observations, rewards, _, _, infos = env.step(actions)
                    check(env, observations, rewards, infos)
                played += SIZE
    return played


if __name__ == "__main__":
    print(f"{play(int(sys.argv[1]))} turns broke no invariant")
