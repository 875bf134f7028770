"""Printing what came from a file, so that none of it acts on the terminal."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache

import click

from multiwoz_env.records.rendering import printable


def echo(text: str, err: bool = False) -> None:
    click.echo("\n".join(map(printable, text.split("\n"))), err=err)


def echo_notes(notes: Iterable[str], err: bool = False) -> None:
    for note in notes:
        echo(f"Note: {note}", err)


@contextmanager
def warnings_as_lines() -> Iterator[None]:
    """Each warning once, without the place in the source that raised it."""
    say_once = cache(lambda text: echo(f"Warning: {' '.join(text.split())}", err=True))
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: say_once(str(message))
        yield
