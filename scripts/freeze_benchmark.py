"""Draw the benchmark suite: generated goals, kept until the DSMADPL paper's mix of sizes is full.

The suite is frozen. A new draw needs a new `SUITE_VERSION`.
"""

import multiwoz_env
from multiwoz_env.engine.suites import BENCHMARK_FILE
from multiwoz_env.files import record_writer

# Far from any seed that someone would train with.
SEED = 0x6D756C7469776F7A2D62656E6368
GOALS_BY_SIZE = {1: 2, 2: 746, 3: 252}


def main() -> None:
    env, room = multiwoz_env.parallel_env(), dict(GOALS_BY_SIZE)
    env.reset(seed=SEED)
    with record_writer(BENCHMARK_FILE) as write:
        while any(room.values()):
            goal = env.transcript()["goal"]
            if room[len(goal)]:
                room[len(goal)] -= 1
                write(goal)
            env.reset()


if __name__ == "__main__":
    main()
