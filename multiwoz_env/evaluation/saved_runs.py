"""Reading the file that a text evaluation saved, and keeping other runs from destroying it."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Annotated, Any, NotRequired, TypedDict

import filelock
from msgspec import Meta

from multiwoz_env.errors import InputError, located
from multiwoz_env.files import PathLike, cleaned_up, json_values, read_bytes
from multiwoz_env.schemas import checked

_LINE_START, _KEY_OF_A_RUN = b'{"format"', b'"user_drawn"'
_HEAD_BYTES = 1 << 22  # holds some dialogs of any run

_Count = Annotated[int, Meta(ge=0)]
_Number = Annotated[int, Meta(ge=1)]


class _Run(TypedDict):
    dialog: _Number
    trial: _Number
    planned: _Number  # dialogs times trials
    user_drawn: _Count
    replies: _Count
    settings: dict[str, Any]


class _Error(TypedDict):
    kind: str


class _Call(TypedDict):
    result: dict[str, Any]


class _Turn(TypedDict):
    tool_calls: NotRequired[list[_Call]]


class _Line(_Turn):
    run: _Run
    turns: list[_Turn]
    error: NotRequired[_Error]
    usage: NotRequired[dict[str, _Count]]


def saved_lines(path: Path) -> list[tuple[str, Any]]:
    """Without a last line that was cut off as it was written."""
    data = re.sub(rb"\n\0\0+\Z", b"\n", read_bytes(path))  # as a power cut leaves it; UTF-16 ends in one
    whole, _, last = data.rstrip().rpartition(b"\n")
    if _LINE_START.startswith(last[: len(_LINE_START)]):
        try:
            json.loads(last)
        except ValueError:
            data = whole
    with located(path):
        lines = [(f"{path}: line {number}", value) for number, value in json_values(data)]
    for place, value in lines:
        with located(place):
            checked(value, _Line, "a dialog that `evaluate --text` saved")
    return lines


def refuse_to_lose_work(path: Path, remedy: str) -> None:
    """A run that is unfinished or damaged, or that a model played, is not replaced unasked."""
    if not path.exists():
        return
    with path.open("rb") as file:
        if _KEY_OF_A_RUN not in file.read(_HEAD_BYTES).replace(b"\0", b""):  # be it saved as UTF-16
            return
    try:
        runs = [value["run"] for _, value in saved_lines(path)]
    except InputError as error:
        raise InputError(f"{error}. The file holds a run, so mend that line. {remedy}") from None
    if runs and (len(runs) < runs[-1]["planned"] or runs[-1]["settings"].get("model")):
        raise InputError(f"{path} holds {len(runs)} of the {runs[-1]['planned']} dialogs of a run. {remedy}")


@contextmanager
def locked(path: PathLike) -> Iterator[None]:
    """Keep other runs from saving to `path`."""
    target = Path(path).resolve()
    lock = target.with_name(f".{target.name}.lock")
    with ExitStack() as stack:
        try:
            stack.enter_context(filelock.FileLock(lock, timeout=0))
        except filelock.Timeout:
            raise InputError(f"another run is saving to {os.fspath(path)}") from None
        stack.enter_context(cleaned_up(lambda: lock.unlink(missing_ok=True)))
        yield
