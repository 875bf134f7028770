"""The errors that a caller can cause. The command line prints them without a traceback."""

import difflib
from collections.abc import Iterable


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


class located:
    """Say where an `InputError` arose: a file, a line, a part of a goal.

    A class, since readers enter one for each value, and a generator costs four times as much.
    """

    def __init__(self, place: object) -> None:
        self._place = place

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, InputError):
            raise InputError(f"{self._place}: {error}") from None
