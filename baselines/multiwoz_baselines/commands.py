"""`multiwoz-env train METHOD` for the five policy baselines."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import click
import torch

from multiwoz_baselines import mappo
from multiwoz_baselines.devices import find_device
from multiwoz_baselines.dsmadpl import actor_critic, sl
from multiwoz_baselines.dsmadpl.dsmadpl import Dsmadpl
from multiwoz_baselines.dsmadpl.madpl import Madpl
from multiwoz_baselines.policies import shipped_folder
from multiwoz_baselines.rl import ranks
from multiwoz_baselines.rl.checkpoints import MANIFEST, Checkpoint, load_checkpoint
from multiwoz_baselines.rl.run import Stopped, describe_scores, run
from multiwoz_baselines.rl.trainer import Trainer
from multiwoz_env import TRACKS, InputError

INTERRUPTED = 130
DIALOGS = click.IntRange(1, 10**10)


def _checked_device(_: click.Context, __: click.Parameter, name: str) -> str:
    find_device(name)
    return name


device_option = click.option("--device", default="cpu", callback=_checked_device, help="A torch device.")
threads_option = click.option(
    "--threads", default=1, type=click.IntRange(1, os.cpu_count()), help="Torch's CPU threads."
)
corpus_option = click.option(
    "--corpus",
    metavar="PATH",
    help=f"A file, zip or folder, or '{sl.DEMONSTRATIONS}' for the scripted pair.  [default: the download]",
)
epochs_option = click.option(
    "--epochs", default=sl.Settings.epochs, type=click.IntRange(1, 10**6), help="Of cloning."
)


def _run_options(command: Callable[..., None]) -> Callable[..., None]:
    seed = click.option(
        "--seed", default=0, type=click.IntRange(0, 2**32 - 1), help="Of weights, goals and luck."
    )
    out = click.option(
        "--out",
        type=click.Path(file_okay=False, path_type=Path),
        help="The checkpoint folder. A run that is there resumes.  [default: runs/METHOD-SEED]",
    )
    return seed(out(device_option(threads_option(command))))


@contextmanager
def training(threads: int, distributed: bool = False) -> Iterator[None]:
    if ranks.launched() > 1 and not distributed:
        raise InputError("only mappo trains under torchrun")
    torch.set_num_threads(threads)
    try:
        with ranks.joined():
            yield
    except Stopped as stop:
        click.echo(f"{stop} The same command resumes.", err=True)
        raise SystemExit(INTERRUPTED) from None


def _train(trainer: Trainer, out: Path) -> Checkpoint:
    result = run(trainer, out)
    if ranks.rank() == 0:
        dialogs, turns, seconds = (result.progress[name] for name in ("dialogs", "turns", "cpu_seconds"))
        click.echo(f"{result.method}: {dialogs:,} dialogs and {turns:,} turns in {seconds:.0f} s of CPU time")
        if result.origin:
            click.echo(f"  cloned from {sl.describe_origin(result.origin)}")
        if result.curve:
            click.echo(f"  strict_success on generated goals: {describe_scores(result.curve[-1])}")
        click.echo(f"  saved in {out}, which `multiwoz-env evaluate` takes as --user or --system")
    return result


def _cloning_command(method: str, summary: str) -> click.Command:
    @click.command(method, help=summary)
    @corpus_option
    @epochs_option
    @_run_options
    def command(
        corpus: str | None, epochs: int, seed: int, out: Path | None, device: str, threads: int
    ) -> None:
        with training(threads):
            trainer = sl.Cloning(method, sl.Settings(seed, epochs), sl.Examples.of(corpus), device)
            _train(trainer, out or Path("runs", f"{method}-{seed}"))

    return command


def _actor_critic_command(method: type[actor_critic.ActorCritic], summary: str) -> click.Command:
    cloned = method.starts_from

    @click.command(method.method, help=summary)
    @corpus_option
    @epochs_option
    @click.option(
        "--init",
        metavar="FOLDER",
        help=f"Start from this checkpoint, or the shipped '{cloned}', and clone nothing.",
    )
    @click.option("--dialogs", default=method.defaults.dialogs, type=DIALOGS, help="Of self-play.")
    @_run_options
    def command(
        corpus: str | None,
        epochs: int,
        init: str | None,
        dialogs: int,
        seed: int,
        out: Path | None,
        device: str,
        threads: int,
    ) -> None:
        if init is not None and (corpus is not None or epochs != sl.Settings.epochs):
            raise click.UsageError("--init clones nothing, so it does not go with --corpus or --epochs")
        out = out or Path("runs", f"{method.method}-{seed}")
        if (out / MANIFEST).exists() and (theirs := load_checkpoint(out).method) != method.method:
            raise InputError(
                f"{out} holds another run: its method is {theirs!r}. Give another folder with --out"
            )
        with training(threads):
            if init is None:
                start = _train(
                    sl.Cloning(cloned, sl.Settings(seed, epochs), sl.Examples.of(corpus), device),
                    out / cloned,
                )
            else:
                start = load_checkpoint(shipped_folder(init) if init == cloned else init)
            _train(method(replace(method.defaults, seed=seed, dialogs=dialogs), start, device), out)

    return command


sl_command = _cloning_command("sl", "Clone a user and one ungated system from a corpus.")
sl_dsmadpl_command = _cloning_command("sl-dsmadpl", "Clone a user and the eight gated system agents.")
madpl_command = _actor_critic_command(
    Madpl, "Clone sl, then train it by actor-critic with a hybrid value network."
)
dsmadpl_command = _actor_critic_command(
    Dsmadpl, "Clone sl-dsmadpl, then train its nine agents by actor-critic."
)


def _has_fast_bfloat16() -> bool:
    capabilities: dict[str, Any] = getattr(torch.cpu, "get_capabilities", dict)()
    return bool(capabilities.get("avx512_bf16"))


@click.command("mappo")
@click.option("--track", default="standard", type=click.Choice(list(TRACKS)))
@click.option("--dialogs", default=mappo.Settings.dialogs, type=DIALOGS, help="Over all ranks.")
@click.option(
    "--bfloat16/--float32",
    default=_has_fast_bfloat16(),
    help="The precision of matrix products. The default is bfloat16 if the processor has AVX512-BF16.",
)
@_run_options
def mappo_command(
    track: str, dialogs: int, bfloat16: bool, seed: int, out: Path | None, device: str, threads: int
) -> None:
    """PPO with a central critic, after a short imitation of the scripted pair. It needs no corpus.

    Across processes: torchrun --nproc-per-node 2 --no-python multiwoz-env train mappo
    """
    with training(threads, distributed=True):
        trainer = mappo.Mappo(mappo.Settings(seed, track, dialogs, bfloat16=bfloat16), device)
        _train(trainer, out or Path("runs", f"mappo-{track}-{seed}"))
