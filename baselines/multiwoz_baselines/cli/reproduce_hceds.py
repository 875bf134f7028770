"""`multiwoz-env reproduce hceds`."""

from contextlib import nullcontext
from pathlib import Path
from typing import Any

import click

from multiwoz_baselines.cli.options import FOLDER, seed_option
from multiwoz_baselines.hceds.tables import format_tables, play_systems
from multiwoz_baselines.nlu.table6 import format_table6, measure_table6
from multiwoz_baselines.nlu.training import Splits
from multiwoz_baselines.results import read_hceds, read_table6
from multiwoz_baselines.rl.run import locked
from multiwoz_env.corpus.dialogs import CorpusDialog
from multiwoz_env.corpus.download import find_corpus
from multiwoz_env.corpus.reader import read_corpus
from multiwoz_env.errors import InputError
from multiwoz_env.files import write_json, write_text

_CAVEATS = (
    "The paper's simulated user was DSTC8's, to which ConvLab-2's is the closest. HCENLU is the shipped "
    "`hcenlu`: a fine-tuned encoder, not the paper's network. Table 5, by people, is not reproduced."
)


def _corpus(path: Path | None, needed: bool) -> list[CorpusDialog]:
    try:
        found = find_corpus(path)
    except InputError:
        if needed or path:
            raise
        return []
    return read_corpus(found)


def _report(results: dict[str, Any], table6: dict[str, Any], stored: bool, retrained: bool) -> str:
    played = "{dialogs} dialogs a row with this project's users, goals {goals}, seed {seed}".format(**results)
    origin = (
        "trained in this run" if retrained else "as measured for this release; --retrain measures it anew"
    )
    tables = format_tables(results) | {f"Table 6: NLU on the test split ({origin})": format_table6(table6)}
    blocks = [f"## {title}\n\n{table}" for title, table in tables.items()]
    heading = f"# HCEDS\n\n{played}{', as measured for this release' * stored}. {_CAVEATS}"
    return "\n\n".join([heading, *blocks])


@click.command("hceds")
@click.option("--corpus", type=Path, help="A file, zip or folder.  [default: the downloaded corpus, if any]")
@click.option("--goals", default="benchmark", help="'benchmark', 'generated' or a file of goals.")
@click.option("--dialogs", type=int, help="For each row.  [default: the whole suite, or 1000 generated]")
@seed_option
@click.option("--pretrained/--retrain", default=True, help="Show Table 6 as stored, or train its rows again.")
@click.option("--stored", is_flag=True, help="Play nothing, and show the results that ship with the package.")
@click.option("--out", type=FOLDER, help="Write Markdown and JSON here.")
@click.option("--force", is_flag=True, help="Replace the files that are in --out.")
def hceds_command(
    corpus: Path | None,
    goals: str,
    dialogs: int | None,
    seed: int,
    pretrained: bool,
    stored: bool,
    out: Path | None,
    force: bool,
) -> None:
    """Tables 4, 6, 7 and 8 of the HCEDS paper, beside its figures.

    The end-to-end rows are played with the shipped NLUs. Those of Tables 7 and 8 need the corpus.
    """
    if stored and (corpus or dialogs or seed or goals != "benchmark" or not pretrained):
        raise click.UsageError("--stored plays nothing, so it goes with --out alone")
    known = [] if stored else _corpus(corpus, needed=not pretrained)
    test_split = [dialog for dialog in known if dialog.split == "test"]
    if corpus and not test_split:
        raise InputError(f"{corpus}: there is no test split, such as test.json.zip")
    if not pretrained:
        Splits.of(known)  # refuses now what could not be trained on after all the rows are played
    with locked(out) if out else nullcontext():
        for name in ("hceds.md", "hceds.json", "table6.json"):
            if out and not force and (out / name).exists():
                raise InputError(
                    f"{out / name} is there. Give another folder with --out, or replace it with --force"
                )
        results = read_hceds() if stored else play_systems(test_split, goals, dialogs, seed)
        table6 = read_table6() if pretrained else measure_table6(known, seed=seed)
        report = _report(results, table6, stored, not pretrained)
        click.echo(report)
        if out:
            write_text(out / "hceds.md", report + "\n")
            write_json(out / "hceds.json", results)
            write_json(out / "table6.json", table6)
