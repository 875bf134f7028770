"""`multiwoz-env reproduce`: Tables 1 and 2 of the DSMADPL paper."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from multiwoz_baselines import commands
from multiwoz_baselines.dsmadpl import actor_critic, sl
from multiwoz_baselines.dsmadpl.dsmadpl import Dsmadpl
from multiwoz_baselines.dsmadpl.madpl import Madpl
from multiwoz_baselines.dsmadpl.tables import METHODS, Runs, kept_scores, tables
from multiwoz_baselines.policies import shipped_folder
from multiwoz_baselines.rl.checkpoints import Checkpoint, load_checkpoint
from multiwoz_baselines.rl.curves import draw_curves
from multiwoz_baselines.rl.run import play_pairings, run
from multiwoz_env import RULES_VERSION, SUITE_VERSION, InputError
from multiwoz_env.cli import Lazy, LazyGroup
from multiwoz_env.files import read_json, write_json, write_text

RESULTS_FORMAT = 0
_PAPERS = {"hceds": Lazy("multiwoz_baselines.hceds.reproduce:hceds_command", "HCEDS's tables.", "text")}
_LEARNERS = (Madpl, Dsmadpl)


def run_record(checkpoint: Checkpoint, track: str = "standard") -> dict[str, Any]:
    """How a model was trained, and its scores on the benchmark suite."""
    reports = play_pairings(checkpoint.policies, goals="benchmark", track=track)
    record = {name: getattr(checkpoint, name) for name in ("settings", "origin", "progress", "curve")}
    return record | {"scores": {pairing: kept_scores(report) for pairing, report in reports.items()}}


def write_results(path: Path, runs: Runs) -> None:
    versions = {"format": RESULTS_FORMAT, "rules_version": RULES_VERSION, "suite_version": SUITE_VERSION}
    write_json(path, versions | {"runs": runs})


def _is_results(value: Any) -> bool:
    return isinstance(value, dict) and {"format", "runs"} <= value.keys()


def draw_paper_curves(runs: Runs, path: Path) -> None:
    curves = {each.method: [record["curve"] for record in runs[each.method]] for each in _LEARNERS}
    draw_curves(curves, ("success", "strict_success", "system_acts_per_turn"), path)


def _train_all(examples: sl.Examples, seeds: int, epochs: int, dialogs: int, out: Path, device: str) -> Runs:
    runs: Runs = {method: [] for method in METHODS}
    for seed in range(seeds):
        click.echo(f"Seed {seed + 1} of {seeds}", err=True)
        for learner in _LEARNERS:
            cloning = sl.Cloning(learner.starts_from, sl.Settings(seed, epochs), examples, device)
            cloned = run(cloning, out / f"{cloning.method}-{seed}")
            settings = replace(learner.defaults, seed=seed, dialogs=dialogs)
            improved = run(learner(settings, cloned, device), out / f"{learner.method}-{seed}")
            for checkpoint in (cloned, improved):
                runs[checkpoint.method].append(run_record(checkpoint))
    return runs


def _report(runs: Runs) -> str:
    return f"Cloned from {sl.describe_origin(runs['sl'][0]['origin'])}.\n{tables(runs)}"


@click.group(cls=LazyGroup, lazy=_PAPERS, invoke_without_command=True)
@click.option("--pretrained", is_flag=True, help="Score the shipped checkpoints. It needs no corpus.")
@commands.corpus_option
@click.option("--seeds", default=5, type=click.IntRange(1, 100), help="How many, counting from 0.")
@commands.epochs_option
@click.option(
    "--dialogs", default=actor_critic.Settings.dialogs, type=commands.DIALOGS, help="Of each RL run."
)
@click.option(
    "--out",
    default="runs/reproduce",
    type=click.Path(file_okay=False, path_type=Path),
    help="For checkpoints, tables and curves. Runs that are there resume.",
)
@commands.device_option
@commands.threads_option
@click.pass_context
def reproduce_command(
    context: click.Context,
    pretrained: bool,
    corpus: str | None,
    seeds: int,
    epochs: int,
    dialogs: int,
    out: Path,
    device: str,
    threads: int,
) -> None:
    """Train the four methods of the DSMADPL paper, and make its Tables 1 and 2.

    For the tables of the HCEDS paper, run `multiwoz-env reproduce hceds`.
    """
    given = [name for name in context.params if context.get_parameter_source(name) != ParameterSource.DEFAULT]
    if context.invoked_subcommand:
        if given:
            raise click.UsageError(
                f"options go after '{context.invoked_subcommand}'; --{given[0]} is before it"
            )
        return
    if pretrained and (unused := sorted(set(given) - {"pretrained", "out", "threads"})):
        raise click.UsageError(f"--pretrained trains nothing, so it does not go with --{unused[0]}")

    prefix = "pretrained-" * pretrained  # so that one seed's figures never replace those of a full run
    names = [f"{prefix}{name}" for name in ("tables.md", "results.json", "curves.png")]
    writes = not pretrained or "out" in given
    if writes and (out / names[1]).exists() and not _is_results(read_json(out / names[1])):
        raise InputError(f"{out / names[1]} is not from this command; give another folder with --out")

    with commands.training(threads):
        if pretrained:
            runs = {method: [run_record(load_checkpoint(shipped_folder(method)))] for method in METHODS}
        else:
            runs = _train_all(sl.Examples.of(corpus), seeds, epochs, dialogs, out, device)
    report = _report(runs)
    click.echo(report)
    if writes:
        write_text(out / names[0], report)
        write_results(out / names[1], runs)
        draw_paper_curves(runs, out / names[2])
        click.echo(f"Wrote {', '.join(names)} in {out}", err=True)
