"""Printing what came from a file, so that none of it acts on the terminal."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import click

from multiwoz_env.errors import InputError
from multiwoz_env.records.rendering import printable


def echo(text: str, err: bool = False) -> None:
    click.echo("\n".join(map(printable, text.split("\n"))), err=err)


def echo_notes(notes: Iterable[str], err: bool = False) -> None:
    for note in notes:
        echo(f"Note: {note}", err)


@contextmanager
def printable_errors() -> Iterator[None]:
    """An error may quote the file."""
    try:
        yield
    except InputError as error:
        raise InputError(printable(str(error))) from None
