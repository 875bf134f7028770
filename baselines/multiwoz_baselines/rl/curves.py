"""Learning curves as a picture."""

import numpy as np
from matplotlib.figure import Figure

from multiwoz_baselines.results import Curve
from multiwoz_baselines.rl.validation import AGENDA, SELF_PLAY
from multiwoz_env.files import PathLike, replacing

_PAIRINGS = {SELF_PLAY: "own user", AGENDA: "agenda user"}


def draw_curves(curves: dict[str, list[Curve]], scores: tuple[str, ...], path: PathLike) -> None:
    """A panel per pairing and score. Each name gets the mean of its seeds' curves, and their range."""
    figure = Figure(figsize=(3.4 * len(scores), 5.6), layout="constrained")
    panels = figure.subplots(len(_PAIRINGS), len(scores), sharex=True, sharey="col", squeeze=False)
    for (pairing, partner), row in zip(_PAIRINGS.items(), panels, strict=True):
        for score, panel in zip(scores, row, strict=True):
            for name, seeds in curves.items():
                thousands = [point["dialogs"] / 1000 for point in seeds[0]]
                values = np.array([[point[f"{pairing}/{score}"] for point in curve] for curve in seeds])
                panel.plot(thousands, values.mean(0), marker=".", label=name)
                panel.fill_between(thousands, values.min(0), values.max(0), alpha=0.2)
            panel.set_title(f"{score}, {partner}", fontsize=10)
            panel.grid(alpha=0.3)
    panels[0, 0].legend()
    figure.supxlabel(
        "thousands of training dialogs (scored on generated goals; mean and range of seeds)", fontsize=10
    )
    with replacing(path) as temporary:
        figure.savefig(temporary, dpi=90)
