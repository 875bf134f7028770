"""`multiwoz-env export`: episodes for offline RL."""

from pathlib import Path
from typing import Any

import click

from multiwoz_env.corpus.reader import read_corpus
from multiwoz_env.engine.options import TRACKS
from multiwoz_env.ontology import ROLES
from multiwoz_env.records.episodes import collect_episodes, corpus_episodes
from multiwoz_env.records.minari_export import export_minari, new_dataset_folder


@click.command("export")
@click.argument("dataset_id")
@click.option("--role", type=click.Choice(ROLES), default="system", help="Whose side to keep.")
@click.option("--corpus", type=Path, help="Replay this file, zip or folder of human dialogs.")
@click.option("--dialogs", type=int, help="Or play this many, on generated goals.")
@click.option("--user", help="As in evaluate.  [default: the track's]")
@click.option("--system", help="As in evaluate.  [default: rule]")
@click.option("--track", type=click.Choice(list(TRACKS)), help="[default: standard]")
@click.option("--seed", type=int, help="[default: 0]")
def export_command(dataset_id: str, role: str, corpus: Path | None, **play: Any) -> None:
    """Write episodes as the local Minari dataset DATASET_ID, such as multiwoz/rule-v0."""
    given = {name: value for name, value in play.items() if value is not None}
    if given if corpus else "dialogs" not in given:
        raise click.UsageError("give either --corpus, or --dialogs and the options of their play")
    new_dataset_folder(dataset_id)  # before the work
    episodes = corpus_episodes(read_corpus(corpus), role) if corpus else collect_episodes(role=role, **given)
    folder = export_minari(episodes, dataset_id)
    click.echo(f"{len(episodes)} episodes, of {len(episodes.rewards)} steps in all, are in {folder}")
