"""Ship the median seed of each baseline, with every seed's results and the pictures in the docs.

multiwoz-env reproduce --out runs/all
multiwoz-env train mappo --track TRACK --seed SEED --out runs/all/mappo-TRACK-SEED    (for each)
python scripts/ship_policies.py runs/all
"""

import sys
from pathlib import Path

from multiwoz_baselines.checkpoints import load_checkpoint
from multiwoz_baselines.cli.reproduce import draw_paper_curves
from multiwoz_baselines.dsmadpl.tables import METHODS, run_record
from multiwoz_baselines.policies import SHIPPED
from multiwoz_baselines.results import write_runs
from multiwoz_baselines.rl.curves import draw_curves
from multiwoz_baselines.rl.networks import Policies
from multiwoz_baselines.rl.validation import PAIRINGS, validate
from multiwoz_env import TRACKS

IMAGES = Path(__file__).parents[1] / "docs" / "images"
RESULTS = SHIPPED.parent / "results"


def ship(runs: Path, name: str, shipped_name: str, track: str, score: str) -> list[dict]:
    """The seeds are ranked on generated goals, by `score` summed over both pairings."""
    seeds = [load_checkpoint(folder, Policies) for folder in sorted(runs.glob(f"{name}-[0-9]*"))]
    scores = [validate(seed.model, track, 2000) for seed in seeds]
    ranked = sorted(range(len(seeds)), key=lambda at: sum(scores[at][f"{pair}/{score}"] for pair in PAIRINGS))
    median = seeds[ranked[(len(seeds) - 1) // 2]]
    median.export(SHIPPED / shipped_name)
    print(f"{shipped_name}: seed {median.record.settings['seed']} of {len(seeds)}")
    return [run_record(seed, track) for seed in seeds]


def main(runs: Path) -> None:
    paper = {method: ship(runs, method, method, "standard", "success") for method in METHODS}
    write_runs(RESULTS / "dsmadpl.json", paper)
    draw_paper_curves(paper, IMAGES / "dsmadpl-curves.png")

    mappo = {
        track: ship(
            runs, f"mappo-{track}", f"mappo-{track}".removesuffix("-standard"), track, "strict_success"
        )
        for track in TRACKS
    }
    write_runs(RESULTS / "mappo.json", mappo)
    curves = {track: [record["curve"] for record in records] for track, records in mappo.items()}
    draw_curves(curves, ("strict_success", "inform_f1", "turns"), IMAGES / "mappo-curves.png")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
