"""`multiwoz-env train METHOD` for the five policy baselines."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import click
import torch

from multiwoz_baselines import mappo
from multiwoz_baselines.checkpoints import MANIFEST, Checkpoint, load_checkpoint
from multiwoz_baselines.cli.options import DIALOGS, run_options, threads_option, training
from multiwoz_baselines.comparison import variant_name
from multiwoz_baselines.devices import has_fast_bfloat16
from multiwoz_baselines.dsmadpl import sl
from multiwoz_baselines.dsmadpl.actor_critic import ActorCritic
from multiwoz_baselines.dsmadpl.dsmadpl import Dsmadpl
from multiwoz_baselines.dsmadpl.madpl import Madpl
from multiwoz_baselines.policies import shipped_folder
from multiwoz_baselines.rl import ranks
from multiwoz_baselines.rl.networks import Policies
from multiwoz_baselines.rl.run import run
from multiwoz_baselines.rl.trainer import Trainer
from multiwoz_env import TRACKS, InputError

corpus_option = click.option(
    "--corpus",
    metavar="PATH",
    help=f"A file, zip or folder, or '{sl.DEMONSTRATIONS}' for the scripted pair.  [default: the download]",
)
epochs_option = click.option(
    "--epochs", default=sl.Settings.epochs, type=click.IntRange(1, 10**6), help="Of cloning."
)


def budget_options(command: Any) -> Any:
    """`--turns` and `--dialogs`, for `rl_budget`."""
    turns = f"Of each RL run.  [default: madpl {Madpl.defaults.turns}, dsmadpl {Dsmadpl.defaults.turns}]"
    click.option("--dialogs", type=DIALOGS, help="Of each RL run, in place of a budget of turns.")(command)
    return click.option("--turns", type=DIALOGS, help=turns)(command)


def rl_budget(turns: int | None = None, dialogs: int | None = None) -> dict[str, Any]:
    """The setting that was given, if any."""
    if turns and dialogs:
        raise click.UsageError("give a budget of --turns or of --dialogs, not both")
    return {name: value for name, value in (("turns", turns), ("dialogs", dialogs)) if value}


def _train(trainer: Trainer, out: Path) -> Checkpoint[Policies]:
    result = run(trainer, out)
    record, totals = result.record, "{dialogs:,} dialogs and {turns:,} turns in {cpu_seconds:.0f} s"
    if ranks.rank() == 0:
        click.echo(f"{record.method}: {totals.format(**record.progress)} of CPU time")
        if record.origin:
            click.echo(f"  cloned from {sl.describe_origin(record.origin)}")
        if record.curve:
            click.echo(f"  strict_success on generated goals: {trainer.describe_scores(record.curve[-1])}")
        click.echo(f"  saved in {out}, which `multiwoz-env evaluate` takes as --user or --system")
    return result


def _paper_command(method: str, summary: str, learner: type[ActorCritic] | None = None) -> click.Command:
    """Cloning, and then the learner's self-play if there is one."""
    cloned = learner.starts_from if learner else method

    @click.command(method, help=summary)
    @corpus_option
    @epochs_option
    @run_options(method)
    @threads_option
    def command(
        corpus: str | None, epochs: int, seed: int, out: Path | None, device: str, threads: int, **rl: Any
    ) -> None:
        init, out = rl.pop("init", None), out or Path("runs", f"{method}-{seed}")
        budget = rl_budget(**rl)
        if init is not None and (corpus is not None or epochs != sl.Settings.epochs):
            raise click.UsageError("--init clones nothing, so it does not go with --corpus or --epochs")
        if (out / MANIFEST).exists() and (theirs := load_checkpoint(out, Policies).record.method) != method:
            raise InputError(f"{out} holds another run: its method is {theirs!r}. Give another --out")
        with training(threads):
            if init is None:
                cloning = sl.Cloning(cloned, sl.Settings(seed, epochs), sl.Examples.of(corpus), device)
                start = _train(cloning, out / cloned if learner else out)
            else:
                start = load_checkpoint(shipped_folder(init) if init == cloned else init, Policies)
            if learner:
                _train(learner(replace(learner.defaults, seed=seed, **budget), start, device), out)

    if learner:
        init_help = f"Start from this checkpoint, or the shipped '{cloned}', and clone nothing."
        click.option("--init", metavar="FOLDER", help=init_help)(command)
        budget_options(command)
    return command


sl_command = _paper_command("sl", "Clone a user and one ungated system from a corpus.")
sl_dsmadpl_command = _paper_command("sl-dsmadpl", "Clone a user and the eight gated system agents.")
madpl_command = _paper_command("madpl", "Clone sl, then run actor-critic with a hybrid value network.", Madpl)
dsmadpl_command = _paper_command("dsmadpl", "Clone sl-dsmadpl, then run actor-critic on its agents.", Dsmadpl)


@click.command("mappo")
@click.option("--track", default="standard", type=click.Choice(list(TRACKS)))
@click.option(
    "--dialogs",
    type=DIALOGS,
    help=f"Over all ranks.  [default: {mappo.Settings.dialogs}; on standard {mappo.STANDARD['dialogs']}, "
    f"on trip {mappo.TRIP['dialogs']}]",
)
@click.option(
    "--user", default=mappo.Settings.user, help="A compiled user but heldout, or a mix: terse=3,chatty=1."
)
@click.option(
    "--private/--central",
    default=None,
    help="Eight actors on private observations, or one on the whole.  [default: private on trip]",
)
@click.option("--ippo", is_flag=True, help="A critic for each agent, on its own observation.")
@click.option("--memory", is_flag=True, help="Give each actor a GRU.")
@click.option("--deaf", is_flag=True, help="Hide teammates' acts from each agent, in training and in play.")
@click.option("--cold", is_flag=True, help="Start from random weights, with no imitation.")
@click.option(
    "--bfloat16/--float32",
    default=None,
    help="The precision of matrix products. The default is bfloat16 if the processor has AVX512-BF16.",
)
@run_options("VARIANT-TRACK")
@threads_option
def mappo_command(
    track: str, memory: bool, cold: bool, out: Path | None, device: str, threads: int, **options: Any
) -> None:
    """PPO on the team reward, after a short imitation of a script. It needs no corpus.

    Across processes: torchrun --nproc-per-node 2 --no-python multiwoz-env train mappo
    """
    given = {"bfloat16": has_fast_bfloat16(torch.device(device)), "memory": mappo.MEMORY * memory}
    given |= {name: value for name, value in options.items() if value is not None}
    settings = mappo.Settings.of(track, cold, **given)
    name = variant_name(asdict(settings)) + "-cold" * cold
    with training(threads, distributed=True):
        _train(mappo.Mappo(settings, device), out or Path("runs", f"{name}-{track}-{settings.seed}"))
