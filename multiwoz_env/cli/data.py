"""`multiwoz-env data`: the corpus, and what is derived from it."""

from pathlib import Path

import click

from multiwoz_env.corpus.download import SOURCE, download_corpus, find_corpus
from multiwoz_env.corpus.reader import read_corpus
from multiwoz_env.text.mining import mine_into_cache, mined_path


@click.group()
def data() -> None:
    """Download the MultiWOZ corpus, or mine templates from it."""


@data.command()
@click.option(
    "--source", default=SOURCE, show_default="GitHub", metavar="URL", help="A mirror of the same files."
)
def download(source: str) -> None:
    """Fetch and verify MultiWOZ 2.1 with ConvLab-2's user acts."""
    click.echo(f"The corpus is in {download_corpus(source)}")


@data.command()
@click.option("--corpus", type=Path, help="A file, zip or folder.  [default: the downloaded corpus]")
def mine(corpus: Path | None) -> None:
    """Mine NLG templates from each split of the corpus into the cache."""
    for split, mined in mine_into_cache(read_corpus(find_corpus(corpus))).items():
        click.echo(f"{mined.count()} templates from the {split} split are in {mined_path(split)}")
