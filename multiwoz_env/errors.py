"""The errors that a caller can cause. The command line prints them without a traceback."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """An argument, action or file is wrong. Nothing was changed."""


class ResetNeeded(RuntimeError):
    """No dialog is running."""


def unknown(kind: str, name: object, known: Iterable[str]) -> InputError:
    """An error for a name that is not among the known ones, with the nearest of them."""
    choices = list(known)
    shown = str(name)[:80]
    nearest = difflib.get_close_matches(shown, choices, n=1)
    hint = f"did you mean {nearest[0]!r}?" if nearest else f"choose from {', '.join(choices[:30])}"
    return InputError(f"unknown {kind} {shown!r}; {hint}")


@contextmanager
def located(place: object) -> Iterator[None]:
    """Say where an `InputError` arose: a file, a line, a part of a goal."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None
