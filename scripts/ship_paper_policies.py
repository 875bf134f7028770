"""Ship the median seed of each of the DSMADPL paper's methods, with every seed's results and the curves.

multiwoz-env reproduce --out runs/all
python scripts/ship_paper_policies.py runs/all
"""

import sys
from pathlib import Path
from statistics import median_low

import torch

from multiwoz_baselines.checkpoints import load_checkpoint
from multiwoz_baselines.cli.reproduce import draw_paper_curves
from multiwoz_baselines.dsmadpl.dsmadpl import Dsmadpl
from multiwoz_baselines.dsmadpl.tables import LONG_MADPL, METHODS, fitted_turns
from multiwoz_baselines.policies import SHIPPED
from multiwoz_baselines.results import read_runs, write_runs
from multiwoz_baselines.rl.networks import Policies
from multiwoz_baselines.rl.validation import PAIRINGS, validate
from multiwoz_env import RULES_VERSION

IMAGES = Path(__file__).parents[1] / "docs" / "images"
SELECTION_DIALOGS = 2000


def ship(method: str, folders: list[Path]) -> None:
    """The seeds are ranked on generated goals, by `success` summed over both pairings."""
    seeds = [load_checkpoint(folder, Policies) for folder in folders]
    reports = [validate(seed.model, "standard", SELECTION_DIALOGS) for seed in seeds]
    scores = [sum(report[f"{pairing}/success"] for pairing in PAIRINGS) for report in reports]
    median = seeds[scores.index(median_low(scores))]
    median.export(SHIPPED / method)
    print(f"{method}: seed {median.record.settings['seed']} of {len(seeds)}")


def main(folder: Path) -> None:
    torch.set_num_threads(1)
    results = read_runs(folder / "results.json")
    runs = results["runs"]
    if results["rules_version"] != RULES_VERSION or LONG_MADPL not in runs:
        sys.exit(f"{folder} is not from `reproduce` with its default budgets, on today's rules")
    if fitted_turns(runs) != Dsmadpl.defaults.turns:
        sys.exit(f"these curves give dsmadpl {fitted_turns(runs)} turns: make that its default, and train it")
    for method in METHODS:
        ship(method, [folder / f"{method}-{run['settings']['seed']}" for run in runs[method]])
    write_runs(SHIPPED.parent / "results" / "dsmadpl.json", runs)
    draw_paper_curves(runs, IMAGES / "dsmadpl-curves.png")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
