"""`bench`: the speed of every interface, as a ratio to yardsticks timed in the same run."""

import json
import math
import time
import warnings
from itertools import groupby
from typing import Any

import click
from tabulate import tabulate
from tqdm import tqdm

from multiwoz_env.cli.workloads import ACTION_KINDS, CARTPOLE, ENVPOOL, Workload, workloads

_ROUNDS = 5


def _measure(group: list[Workload], seconds: float, progress: tqdm) -> list[dict[str, Any]]:
    """Each loop's best rate. The loops take turns, so that a busy moment does not fall on one alone."""
    loops = [(workload, kind, workload.build(kind)) for workload in group for kind in workload.kinds]
    rates = [0.0] * len(loops)
    for _ in range(_ROUNDS):
        for index, (_, _, loop) in enumerate(loops):
            deadline = time.perf_counter() + seconds / _ROUNDS
            while (start := time.perf_counter()) < deadline:
                rates[index] = max(rates[index], loop() / (time.perf_counter() - start))
        progress.update(len(group) / _ROUNDS)
    return [
        {
            "name": workload.name,
            "size": workload.size,
            "unit": workload.unit,
            "actions": kind,
            "per_second": rate,
        }
        for (workload, kind, _), rate in zip(loops, rates, strict=True)
    ]


def _add_ratios(results: list[dict[str, Any]]) -> None:
    """Batches are measured against EnvPool at their size, if installed, and all else against CartPole."""
    rates = {(result["name"], result["size"]): result["per_second"] for result in results}
    for result in results:
        pooled = (result["size"] > 1 or result["name"] == ENVPOOL) and (ENVPOOL, result["size"]) in rates
        result["yardstick"] = ENVPOOL if pooled else CARTPOLE
        result["ratio"] = result["per_second"] / rates[result["yardstick"], result["size"] if pooled else 1]


def _table(results: list[dict[str, Any]]) -> str:
    lines = []
    for key, kinds in groupby(
        results, lambda r: (r["name"], r["size"], r["unit"], r["yardstick"].split()[0])
    ):
        cells = {r["actions"]: f"{r['per_second']:,.0f} ({r['ratio']:.2f}x)" for r in kinds}
        lines.append([*key, *(cells.get(kind, "") for kind in ACTION_KINDS)])
    headers = [
        "interface",
        "dialogs",
        "unit",
        "against",
        *(f"a second, {kind} actions" for kind in ACTION_KINDS),
    ]
    return tabulate(lines, headers, "github", colalign=("left", "right", "left", "left", "right", "right"))


@click.command("bench")
@click.option(
    "--size",
    "sizes",
    multiple=True,
    default=(1, 64, 1024, 16384),
    type=click.IntRange(1, 65536),
    help="Dialogs in a batch; may be repeated.",
)
@click.option("--seconds", default=0.3, type=click.FloatRange(0.001, 60), help="Spent on each figure.")
@click.option("--only", default="", help="Time only the interfaces whose name holds this text.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON in place of the table.")
def bench_command(sizes: tuple[int, ...], seconds: float, only: str, as_json: bool) -> None:
    """Time every interface, resets included, beside CartPole-v1, and EnvPool and mpe2 where installed."""
    if math.isnan(seconds):
        raise click.BadParameter("not a number", param_hint="--seconds")
    chosen = [w for w in workloads(sorted(set(sizes))) if only in w.name or w.name in (CARTPOLE, ENVPOOL)]
    results = []
    with (
        warnings.catch_warnings(),
        tqdm(total=len(chosen), bar_format="{l_bar}{bar}", disable=None, leave=False) as progress,
    ):
        warnings.filterwarnings("ignore", ".*precision lowered")  # of EnvPool's spaces
        for _, group in groupby(chosen, lambda workload: workload.size):
            results += _measure(list(group), seconds, progress)
    _add_ratios(results)
    click.echo(json.dumps(results) if as_json else _table(results))
