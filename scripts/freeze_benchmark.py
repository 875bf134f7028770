"""Draw the benchmark suites: generated goals in the DSMADPL paper's mix of sizes, and trips.

The suites are frozen. A new draw needs a new `SUITE_VERSION`.
"""

from pathlib import Path

import multiwoz_env
from multiwoz_env.engine.suites import BENCHMARK_FILE, TRIPS_FILE
from multiwoz_env.files import record_writer

# Far from any seed that someone would train with.
SEED = 0x6D756C7469776F7A2D62656E6368


def freeze(path: Path, track: str, room: dict[int, int]) -> None:
    """`room` says how many goals to keep, by their number of domains."""
    env = multiwoz_env.parallel_env(track=track)
    env.reset(seed=SEED)
    with record_writer(path) as write:
        while any(room.values()):
            goal = env.transcript()["goal"]
            if room[len(goal)]:
                room[len(goal)] -= 1
                write(goal)
            env.reset()


if __name__ == "__main__":
    freeze(BENCHMARK_FILE, "standard", {1: 2, 2: 746, 3: 252})
    freeze(TRIPS_FILE, "trip", {2: 220, 3: 480, 4: 300})
