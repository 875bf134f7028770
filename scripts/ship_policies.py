"""Score finished runs of `mappo`, store and print the results, draw the curves, and ship the median seeds.

multiwoz-env train mappo --track TRACK --seed SEED --out runs/ANY_NAME    (for each; see docs/teams.md)
python scripts/ship_policies.py runs

A variant's stored results are replaced if the folder has runs of it, and are otherwise kept. A track's
shipped weights are replaced only if the folder has runs of the variant that they belong to.
"""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from statistics import mean, median_low
from typing import Any

import click
import numpy as np
import torch
from msgspec import structs

from multiwoz_baselines.checkpoints import MANIFEST, Checkpoint, load_checkpoint
from multiwoz_baselines.comparison import comparison_tables, label, variant_name
from multiwoz_baselines.policies import SHIPPED
from multiwoz_baselines.results import Scores, System, read_comparison, write_comparison
from multiwoz_baselines.rl.curves import draw_curves
from multiwoz_baselines.rl.networks import SYSTEM, Policies
from multiwoz_baselines.rl.validation import POPULATION, validate
from multiwoz_env import OBSERVATION_LAYOUT, RULES_VERSION, SUITE_VERSION, TRACKS, InputError, evaluate
from multiwoz_env.partners.manners import USERS
from multiwoz_env.partners.rule_team import RuleTeam

IMAGES = Path(__file__).parents[1] / "docs" / "images"
SELECTION_DIALOGS = 2000


class UnhelpfulTeam(RuleTeam):
    """A domain agent speaks only when the user has just spoken to it, so it serves no teammate."""

    def __call__(self, observations: Mapping[str, Any]) -> dict[str, np.ndarray]:
        actions = super().__call__(observations)
        for agent in actions.keys() - {"general_0"}:
            actions[agent] *= observations[agent][:, OBSERVATION_LAYOUT["system"]["user_acts"]].any(1)[
                :, None
            ]
        return actions


SCRIPTS = {
    "rule": "rule",
    "rule-team": "rule-team",
    "rule-team-deaf": RuleTeam(deaf=True),
    "rule-team-unhelpful": UnhelpfulTeam(),
}

Seeds = list[Checkpoint[Policies]]
Key = tuple[str, str, str]  # track, start and variant


def ship(seeds: Seeds, scores: list[float], folder: Path) -> None:
    median = seeds[scores.index(median_low(scores))]
    median.export(folder)
    click.echo(f"{folder.name}: seed {median.record.settings['seed']} of {len(seeds)}", err=True)


def selection_scores(seeds: Seeds, track: str) -> list[float]:
    """On generated goals, so that no choice rests on a suite or on `heldout`."""
    reports = [validate(seed.model, track, SELECTION_DIALOGS, (POPULATION,)) for seed in seeds]
    return [report[f"{POPULATION}/strict_success"] for report in reports]


def key_of(run: Checkpoint[Policies]) -> Key:
    settings = run.record.settings
    return (
        settings["track"],
        "imitation" if settings["imitation_iterations"] else "cold",
        variant_name(settings),
    )


def mappo_runs(runs: Path) -> dict[Key, Seeds]:
    """The seeds of each variant. Runs that are unfinished, or that cannot be pooled, are refused."""
    found: dict[Key, Seeds] = defaultdict(list)
    for folder in sorted(path.parent for path in runs.glob(f"*/{MANIFEST}")):
        run = load_checkpoint(folder, Policies)
        record, settings = run.record, run.record.settings
        if record.method != "mappo":
            continue
        if record.rules_version != RULES_VERSION or record.progress["dialogs"] < settings["dialogs"]:
            raise InputError(f"{folder} is not a finished run on version {RULES_VERSION} of the rules")
        seeds = found[key_of(run)]
        for other in seeds:
            differing = {name for name, value in settings.items() if other.record.settings[name] != value}
            if differing - {"ranks", "bfloat16"} != {"seed"}:
                raise InputError(f"{folder} must differ from the other runs of its variant in the seed alone")
        run.model.half().float()  # as it would be shipped
        seeds.append(run)
    return {key: sorted(seeds, key=lambda run: run.record.settings["seed"]) for key, seeds in found.items()}


def stored_systems(path: Path) -> list[System]:
    """Those that can stand in one table with today's scores."""
    if not path.exists():
        return []
    stored = read_comparison(path)
    current = (stored["rules_version"], stored["suite_version"]) == (RULES_VERSION, SUITE_VERSION)
    return stored["compared"] if current else []


def place_in_tables(system: System) -> tuple[int, int, int, str]:
    start = ["script", "imitation", "cold"].index(system["start"])
    return list(TRACKS).index(system["track"]), start, len(system["name"]), system["name"]


def scores_by_user(system: Any, track: str) -> dict[str, Any]:
    users = USERS if track == "standard" else (POPULATION, "heldout")
    reports = {user: evaluate(user, system, track=track)["overall"] for user in users}
    return {user: {name: report[name] for name in Scores.__annotations__} for user, report in reports.items()}


def scripted(name: str, track: str) -> System:
    runs: Any = [{"seed": 0, "scores": scores_by_user(SCRIPTS[name], track)}]
    return System(name=name, track=track, start="script", private=name != "rule", teacher=None, runs=runs)


def learned(key: Key, seeds: Seeds) -> System:
    (track, start, name), model = key, seeds[0].model
    teacher = "rule" + "-team" * model.private + "-deaf" * model.deaf if start == "imitation" else None
    runs: Any = [
        {"seed": seed.record.settings["seed"], "scores": scores_by_user(seed.model.greedy(SYSTEM), track)}
        | structs.asdict(seed.record)
        for seed in seeds
    ]
    return System(name=name, track=track, start=start, private=model.private, teacher=teacher, runs=runs)


def ship_mappo(groups: dict[Key, Seeds], name: str, data: Path, images: Path) -> None:
    results = data / "results" / f"{name}.json"
    systems = stored_systems(results)
    for track in dict.fromkeys(key[0] for key in groups):
        own = {key: seeds for key, seeds in groups.items() if key[0] == track}
        systems += [scripted(script, track) for script in (SCRIPTS if track == "trip" else ["rule"])]
        systems += [learned(key, seeds) for key, seeds in own.items()]
        # On trip the best private team that hears is shipped, and elsewhere the default.
        scores = {
            key: selection_scores(seeds, track)
            for key, seeds in own.items()
            for model, user in [(seeds[0].model, seeds[0].record.settings["user"])]
            if (
                model.private and not model.deaf and user == POPULATION
                if track == "trip"
                else key[1:] == ("imitation", "mappo")
            )
        }
        folder = data / "policies" / f"mappo-{track}".removesuffix("-standard")
        # Runs that have not met the shipped variant may be worse than it.
        if scores and (not folder.exists() or key_of(load_checkpoint(folder, Policies)) in scores):
            best = max(scores, key=lambda key: mean(scores[key]))
            click.echo(f"{track}: shipping {best[2]} from {best[1]}", err=True)
            ship(own[best], scores[best], folder)
    newest: Any = sorted({place_in_tables(each): each for each in systems}.values(), key=place_in_tables)
    click.echo(comparison_tables(write_comparison(results, newest)))
    curves = {
        f"{label(each)} on {each['track']}".removesuffix(" on trip"): [run["curve"] for run in each["runs"]]
        for each in newest
        if each["start"] != "script"
    }
    draw_curves(
        curves, ("strict_success", "strict_f1", "turns"), images / f"{name}-curves.png", (POPULATION,)
    )


@click.command(help=__doc__)
@click.argument("runs", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--out", type=Path, help="Write everything into this folder, and leave the repository alone.")
def main(runs: Path, out: Path | None) -> None:
    torch.set_num_threads(1)
    data, images = out or SHIPPED.parent, out or IMAGES
    try:
        groups = mappo_runs(runs)
    except InputError as error:
        raise click.ClickException(str(error)) from None
    if not groups:
        raise click.ClickException(f"{runs} holds no runs of mappo")
    for name, on_trip in (("mappo", False), ("teams", True)):
        if own := {key: seeds for key, seeds in groups.items() if (key[0] == "trip") == on_trip}:
            ship_mappo(own, name, data, images)


if __name__ == "__main__":
    main()
