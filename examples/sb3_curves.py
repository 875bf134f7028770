"""Draw the learning curves of docs/algorithms.md: sb3_ppo.py, and the same without its bias.

Needs the `sb3` extra and matplotlib, and takes a few minutes.
"""

import time
from pathlib import Path

import click
import torch
from matplotlib.figure import Figure
from sb3_ppo import SCORES, learning_curve, make_model, scores_of

# For each: how to make a model from a seed, the number of seeds, and the turns to train.
VARIANTS = {
    "sb3_ppo.py": (make_model, 3, 500_000),
    "without the bias": (lambda seed: make_model(seed, initial_bias=0), 1, 1_000_000),
}
PLOTTED = ("strict_success", "strict_f1")


@click.command(help=__doc__)
@click.argument("picture", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--turns", type=click.IntRange(1), help="How long to train each, in place of its own length.")
def main(picture: Path, turns: int | None) -> None:
    torch.set_num_threads(1)
    picture.parent.mkdir(parents=True, exist_ok=True)
    figure = Figure(figsize=(9, 3.4), layout="constrained")
    panels = dict(zip(PLOTTED, figure.subplots(1, len(PLOTTED)), strict=True))
    for colour, (name, (make, seeds, own_turns)) in enumerate(VARIANTS.items()):
        for seed in range(seeds):
            model, start = make(seed), time.process_time()
            curve = [(model.num_timesteps, point) for point in learning_curve(model, turns or own_turns)]
            seconds = time.process_time() - start
            benchmark = SCORES.format(**scores_of(model, goals="benchmark"))
            print(f"{name}, seed {seed}, {seconds:.0f} s of CPU; benchmark: {benchmark}", flush=True)
            for score, panel in panels.items():
                points = [(trained / 1e6, point[score]) for trained, point in curve]
                panel.plot(*zip(*points, strict=True), f"C{colour}", label=None if seed else name)
    for score, panel in panels.items():
        panel.set(xlabel="million turns of training", ylabel=score, ylim=(0, 1.02))
        panel.grid(alpha=0.3)
    panels[PLOTTED[-1]].legend(loc="lower right")
    figure.savefig(picture, dpi=110)


if __name__ == "__main__":
    main()
