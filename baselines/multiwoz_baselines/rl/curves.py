"""Learning curves as a picture."""

import numpy as np
from matplotlib.figure import Figure

from multiwoz_baselines.results import Curve
from multiwoz_baselines.rl.validation import PAIRINGS, SELF_PLAY
from multiwoz_env.files import PathLike, replacing


def draw_curves(
    curves: dict[str, list[Curve]],
    scores: tuple[str, ...],
    path: PathLike,
    pairings: tuple[str, ...] = PAIRINGS,
    against: str = "dialogs",
) -> None:
    """A panel per pairing and score. Each name gets the mean of its seeds' curves, and their range."""
    figure = Figure(figsize=(3.4 * len(scores) + 2, 2.1 * len(pairings) + 1.4), layout="constrained")
    panels = figure.subplots(len(pairings), len(scores), sharex=True, sharey="col", squeeze=False)
    for pairing, row in zip(pairings, panels, strict=True):
        partner = "own user" if pairing == SELF_PLAY else f"{pairing} user"
        for score, panel in zip(scores, row, strict=True):
            for place, (name, seeds) in enumerate(curves.items()):
                thousands = np.mean([[point[against] for point in curve] for curve in seeds], 0) / 1000
                values = np.array([[point[f"{pairing}/{score}"] for point in curve] for curve in seeds])
                panel.plot(
                    thousands, values.mean(0), ".-" if place < 10 else ".--", label=name
                )  # colours repeat
                panel.fill_between(thousands, values.min(0), values.max(0), alpha=0.2)
            panel.set_title(f"{score}, {partner}", fontsize=10)
            panel.grid(alpha=0.3)
    figure.legend(*panels[0, 0].get_legend_handles_labels(), loc="outside right upper", fontsize=8)
    figure.supxlabel(
        f"thousands of training {against} (scored on generated goals; mean and range of seeds)", fontsize=10
    )
    with replacing(path) as temporary:
        figure.savefig(temporary, dpi=90)
