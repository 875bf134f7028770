"""What the commands that train share."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click
import torch

from multiwoz_baselines.devices import find_device
from multiwoz_baselines.rl import ranks
from multiwoz_baselines.rl.run import Stopped
from multiwoz_env import InputError

INTERRUPTED = 130
DIALOGS = click.IntRange(1, 10**10)
FOLDER = click.Path(file_okay=False, path_type=Path)

seed_option = click.option("--seed", default=0, type=click.IntRange(0, 2**63 - 1), help="Of every draw.")
device_option = click.option(
    "--device", default="cpu", callback=lambda _, __, name: str(find_device(name)), help="A torch device."
)
threads_option = click.option(
    "--threads", default=1, type=click.IntRange(1, os.cpu_count()), help="Torch's CPU threads."
)


def run_options(name: str) -> Callable[[Any], Any]:
    """`--seed`, `--out` and `--device`. `name` is that of the default folder."""
    summary = f"The checkpoint folder. A run that is there resumes.  [default: runs/{name}-SEED]"
    return lambda command: seed_option(
        click.option("--out", type=FOLDER, help=summary)(device_option(command))
    )


@contextmanager
def training(threads: int | None = None, distributed: bool = False) -> Iterator[None]:
    if ranks.launched() > 1 and not distributed:
        raise InputError("only mappo trains under torchrun")
    if threads:
        torch.set_num_threads(threads)
    try:
        with ranks.joined():
            yield
    except Stopped as stop:
        click.echo(f"{stop} The same command resumes.", err=True)
        raise SystemExit(INTERRUPTED) from None
