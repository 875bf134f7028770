"""The figures behind "Causes of the misses" in docs/baselines.md, as means over the seeds of a `reproduce`.

python scripts/measure_paper_gaps.py runs/reproduce
"""

import sys
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from torch import Tensor

from multiwoz_baselines.checkpoints import load_checkpoint
from multiwoz_baselines.dsmadpl.actor_critic import MAX_TURNS
from multiwoz_baselines.dsmadpl.madpl import Madpl
from multiwoz_baselines.dsmadpl.tables import LONG_MADPL, METHODS
from multiwoz_baselines.rl.networks import Policies
from multiwoz_baselines.rl.run import run
from multiwoz_baselines.rl.validation import play_pairings
from multiwoz_env import evaluate
from multiwoz_env.files import read_records

SCORES = ("success", "strict_success", "inform_f1", "system_acts_per_turn")


class MeanAdvantage(Madpl):
    """As in the published code, where every turn gets the mean advantage of its batch."""

    def advantages(self, errors: Tensor) -> tuple[Tensor, Tensor]:
        return super().advantages(errors.mean(0, keepdim=True))


def played(user: Path | str, system: Path, scratch: Path) -> list[dict]:
    evaluate(user, system, save=scratch / "dialogs.jsonl")
    return [dialog for _, dialog in read_records(scratch / "dialogs.jsonl")]


def timeouts(folder: Path, scratch: Path) -> list[float]:
    """With its own user: the share of dialogs that reach the limit, and the mean turns of the rest."""
    turns = np.array([dialog["verdict"]["turns"] for dialog in played(folder, folder, scratch)])
    return [np.mean(turns == MAX_TURNS), turns[turns < MAX_TURNS].mean()]


def success_by_first_choice(system: Path, scratch: Path) -> list[float]:
    """With the agenda user: the share of goals with a `fail_info`, and `success` on them and on the rest."""
    dialogs = played("agenda", system, scratch)
    fails = np.array([any("fail_info" in part for part in dialog["goal"].values()) for dialog in dialogs])
    success = np.array([dialog["verdict"]["success"] for dialog in dialogs])
    return [fails.mean(), success[fails].mean(), success[~fails].mean()]


def with_mean_advantage(clone: Path, scratch: Path) -> list[list[float]]:
    start = load_checkpoint(clone, Policies)
    settings = replace(Madpl.defaults, seed=start.record.settings["seed"])
    reports = play_pairings(run(MeanAdvantage(settings, start), scratch / clone.name).model)
    return [[report["overall"][score] for score in SCORES] for report in reports.values()]


def main(runs: Path, scratch: Path) -> None:
    torch.set_num_threads(1)
    for measure in (success_by_first_choice, timeouts):
        print(measure.__doc__)
        for method in (*METHODS, LONG_MADPL):
            seeds = [measure(folder, scratch) for folder in runs.glob(f"{method}-[0-9]*")]
            print(method, np.mean(seeds, 0).round(3))
    print(f"madpl with the batch's mean advantage, with its own user and the agenda user: {SCORES}")
    seeds = [with_mean_advantage(folder, scratch) for folder in runs.glob("sl-[0-9]*")]
    print(np.mean(seeds, 0).round(3), "±", np.std(seeds, 0, ddof=1).round(3), sep="\n")


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        main(Path(sys.argv[1]), Path(folder))
