"""`multiwoz-env reproduce`: Tables 1 and 2 of the DSMADPL paper."""

from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from multiwoz_baselines.checkpoints import load_checkpoint
from multiwoz_baselines.cli.options import FOLDER, device_option, threads_option, training
from multiwoz_baselines.cli.train import budget_options, corpus_option, epochs_option, rl_budget
from multiwoz_baselines.dsmadpl import sl
from multiwoz_baselines.dsmadpl.dsmadpl import Dsmadpl
from multiwoz_baselines.dsmadpl.madpl import Madpl
from multiwoz_baselines.dsmadpl.tables import LONG_MADPL, METHODS, at_equal_budgets, run_record, tables
from multiwoz_baselines.policies import shipped_folder
from multiwoz_baselines.results import Runs, read_runs, write_runs
from multiwoz_baselines.rl.curves import draw_curves
from multiwoz_baselines.rl.networks import Policies
from multiwoz_baselines.rl.run import locked, run
from multiwoz_env import RULES_VERSION
from multiwoz_env.cli import Lazy, LazyGroup
from multiwoz_env.errors import located
from multiwoz_env.files import write_text

_PAPERS = {"hceds": Lazy("multiwoz_baselines.cli.reproduce_hceds:hceds_command", "HCEDS's tables.", "text")}
_LEARNERS = (Madpl, Dsmadpl)


def draw_paper_curves(runs: Runs, path: Path) -> None:
    """Each curve starts at its clone's last point."""
    runs = at_equal_budgets(runs)
    curves = {
        each.method: [
            [cloned["curve"][-1] | {"turns": 0}, *improved["curve"]]
            for cloned, improved in zip(runs[each.starts_from], runs[each.method], strict=True)
        ]
        for each in _LEARNERS
    }
    draw_curves(curves, ("success", "strict_success", "inform_f1"), path, against="turns")


def _train_all(
    examples: sl.Examples, seeds: int, epochs: int, budget: dict[str, Any], out: Path, device: str
) -> Runs:
    """Without a `budget` for both, each learner has its own, and `madpl` runs again on that of `dsmadpl`."""
    runs: Runs = {method: [] for method in METHODS}
    for seed in range(seeds):
        click.echo(f"Seed {seed + 1} of {seeds}", err=True)
        for learner in _LEARNERS:
            cloning = sl.Cloning(learner.starts_from, sl.Settings(seed, epochs), examples, device)
            cloned = run(cloning, out / f"{cloning.method}-{seed}")
            runs[cloning.method].append(run_record(cloned))
            budgets = {learner.method: budget}
            if learner is Madpl and not budget:
                budgets[LONG_MADPL] = {"turns": Dsmadpl.defaults.turns}
            for name, own in budgets.items():
                trainer = learner(replace(learner.defaults, seed=seed, **own), cloned, device)
                runs.setdefault(name, []).append(run_record(run(trainer, out / f"{name}-{seed}")))
    return runs


def _report(runs: Runs) -> str:
    others = {record["rules_version"] for records in runs.values() for record in records} - {RULES_VERSION}
    note = f" Trained on version {min(others)} of the rules, scored on {RULES_VERSION}." if others else ""
    return f"Cloned from {sl.describe_origin(runs['sl'][0]['origin'])}.{note}\n{tables(runs)}"


@click.group(cls=LazyGroup, lazy=_PAPERS, invoke_without_command=True)
@click.option("--pretrained", is_flag=True, help="Score the shipped checkpoints. It needs no corpus.")
@corpus_option
@click.option("--seeds", default=5, type=click.IntRange(1, 100), help="How many, counting from 0.")
@epochs_option
@budget_options
@click.option(
    "--out",
    default="runs/reproduce",
    type=FOLDER,
    help="For checkpoints, tables and curves. Runs that are there resume.",
)
@device_option
@threads_option
@click.pass_context
def reproduce_command(
    context: click.Context,
    pretrained: bool,
    corpus: str | None,
    seeds: int,
    epochs: int,
    turns: int | None,
    dialogs: int | None,
    out: Path,
    device: str,
    threads: int,
) -> None:
    """Train the four methods of the DSMADPL paper, and make its Tables 1 and 2.

    madpl trains for its authors' budget, and dsmadpl for one fitted to its paper. For the curves, madpl
    also trains for as long as dsmadpl. With --turns or --dialogs, both train for that alone.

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

    budget = rl_budget(turns, dialogs)

    prefix = "pretrained-" * pretrained  # so that one seed's figures never replace those of a full run
    names = [f"{prefix}{name}" for name in ("tables.md", "results.json", "curves.png")]
    writes = not pretrained or "out" in given
    if writes and (out / names[1]).exists():
        with located("--out holds a file that is not from this command"):
            read_runs(out / names[1])

    examples = None if pretrained else sl.Examples.of(corpus)
    with training(threads), locked(out) if writes else nullcontext():
        if examples:
            runs = _train_all(examples, seeds, epochs, budget, out, device)
        else:
            runs = {name: [run_record(load_checkpoint(shipped_folder(name), Policies))] for name in METHODS}
        click.echo(report := _report(runs))
        if writes:
            write_text(out / names[0], report)
            write_runs(out / names[1], runs)
            draw_paper_curves(runs, out / names[2])
            click.echo(f"Wrote {', '.join(names)} in {out}", err=True)
