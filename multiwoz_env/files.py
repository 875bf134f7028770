"""Reading JSON as people save it, and writing files atomically."""

import codecs
import io
import json
import os
import re
import signal
import stat
import threading
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import Any, BinaryIO

import platformdirs

from multiwoz_env.errors import InputError, located

PathLike = str | os.PathLike[str]

MAX_FILE_BYTES = 1 << 30
_BLOCK_BYTES = 1 << 20
_NEXT_VALUE = re.compile(r"[^\s\ufeff]")
_FATAL_SIGNALS = [number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP")]
_unfinished: dict[Callable[[], None], int] = {}  # how to undo each write, and the process that makes it


def cache_folder() -> Path:
    """Where downloads and derived files go; `MULTIWOZ_ENV_CACHE` moves it."""
    return Path(os.environ.get("MULTIWOZ_ENV_CACHE") or platformdirs.user_cache_dir("multiwoz_env"))


@contextmanager
def _opened(path: PathLike) -> Iterator[io.BufferedReader]:
    try:
        if os.path.getsize(path) > MAX_FILE_BYTES:
            raise InputError(f"{path}: larger than the limit of {MAX_FILE_BYTES >> 20} MiB")
        with open(path, "rb") as file:
            yield file
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


def read_bytes(path: PathLike) -> bytes:
    with _opened(path) as file:
        return file.read()


def _without_repeated_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        seen: set[str] = set()
        for key, _ in pairs:
            if key in seen:
                raise ValueError(f"the key {key!r} is given twice")
            seen.add(key)
    return mapping


def _streamed_values(file: BinaryIO) -> Iterator[tuple[int, Any]]:
    """Only a block of the text is held at a time, or a whole value where that is longer."""
    data = file.read(_BLOCK_BYTES)
    text_decoder = codecs.getincrementaldecoder(json.detect_encoding(data))()
    decoder = json.JSONDecoder(object_pairs_hook=_without_repeated_keys)
    text, line, last = "", 1, False  # `text` starts on `line`
    while not last:
        last = not data
        try:
            text += text_decoder.decode(data, last)
        except UnicodeDecodeError as error:
            line += text.count("\n") + error.object.count(b"\n", 0, error.start)
            raise InputError(f"line {line}: not UTF-8 text; save the file as UTF-8") from None
        lines = text if last else text[: text.rfind("\n") + 1]  # no string or number goes on past a line
        counted = end = 0
        while start := _NEXT_VALUE.search(lines, end):
            line += lines.count("\n", counted, start.start())
            counted = start.start()
            try:
                value, end = decoder.raw_decode(lines, counted)
            except json.JSONDecodeError as error:
                if not last and error.pos == len(lines):
                    end = counted
                    break
                line += lines.count("\n", counted, error.pos)
                raise InputError(f"line {line}: not valid JSON ({error.msg})") from None
            except (ValueError, RecursionError) as error:
                raise InputError(f"line {line}: not valid JSON ({error})") from None
            yield line, value
        line, text = line + lines.count("\n", counted, end), text[end:]
        data = file.read(max(_BLOCK_BYTES, 8 * len(text)))  # so that a long value is begun only a few times


def json_values(data: bytes) -> Iterator[tuple[int, Any]]:
    """Each top-level JSON value in `data`, with the line on which it starts."""
    return _streamed_values(io.BytesIO(data))


def parse_json(data: bytes) -> Any:
    values = list(json_values(data))
    if len(values) != 1:
        raise InputError(f"expected one JSON value, found {len(values)}")
    return values[0][1]


def read_json(path: PathLike) -> Any:
    data = read_bytes(path)
    with located(path):
        return parse_json(data)


def stream_records(path: PathLike) -> Iterator[tuple[str, Any]]:
    """The items of a JSON Lines file, one at a time, or of a JSON array; each with its place for errors."""
    with _opened(path) as file, located(path):
        values = _streamed_values(file)
        first = list(islice(values, 2))
        if len(first) == 1 and isinstance(first[0][1], list):
            first, values, unit = list(enumerate(first[0][1], 1)), iter(()), "item"
        else:
            unit = "line"
        if not first:
            raise InputError("the file is empty")
        for number, value in chain(first, values):
            yield f"{path}: {unit} {number}", value


def read_records(path: PathLike) -> list[tuple[str, Any]]:
    return list(stream_records(path))


def check_output(path: PathLike, inputs: Iterable[PathLike] = ()) -> None:
    """Refuse a path that cannot be written as a file, or that is one of `inputs` under any name."""
    name, target = os.fspath(path), Path(os.path.realpath(path))
    if os.path.basename(name) in ("", ".", "..") or (os.path.lexists(target) and not target.is_file()):
        raise InputError(f"cannot write {name!r}: it is not a regular file; give a file's name")
    folder = next(parent for parent in target.parents if parent.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise InputError(f"cannot write {name!r}: {folder} is not a folder that can be written")
    if target.exists():
        for given in inputs:
            if os.path.exists(given) and target.samefile(given):
                raise InputError(f"cannot write {name!r}: that would replace the input {os.fspath(given)!r}")
        if not os.access(target, os.W_OK):
            raise InputError(f"cannot write {name!r}: it is read-only")


def _undo_and_die(number: int, _: object) -> None:
    for undo, process in reversed(list(_unfinished.items())):
        if process == os.getpid():  # a forked child inherits the handler
            undo()
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
    os._exit(128 + number)  # a container's first process outlives the signal


@contextmanager
def cleaned_up(undo: Callable[[], None]) -> Iterator[None]:
    """As `finally`, but also on a signal that would end the process. A program's own handler stays."""
    in_main_thread = threading.current_thread() is threading.main_thread()
    taken = [n for n in _FATAL_SIGNALS if in_main_thread and signal.getsignal(n) == signal.SIG_DFL]
    _unfinished[undo] = os.getpid()
    for number in taken:
        signal.signal(number, _undo_and_die)
    try:
        yield
    finally:
        undo()
        del _unfinished[undo]
        for number in taken:
            if signal.getsignal(number) is _undo_and_die:
                signal.signal(number, signal.SIG_DFL)


def _create_like(path: Path, model: os.stat_result) -> None:
    """An empty file with the model's group and mode, which at no time is more open than the model."""
    mode = stat.S_IMODE(model.st_mode)
    path.touch(mode & stat.S_IRWXU, exist_ok=False)
    if path.stat().st_gid != model.st_gid:
        try:
            os.chown(path, -1, model.st_gid)
        except PermissionError:
            mode &= ~stat.S_IRWXG
    path.chmod(mode)


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """A temporary path that takes the place of `path`, and its mode, only if the block succeeds."""
    check_output(path)
    target = Path(path).resolve()  # a link stays a link
    temporary = target.with_name(f".{uuid.uuid4().hex[:8]}-{target.name}")
    with cleaned_up(lambda: temporary.unlink(missing_ok=True)):
        target.parent.mkdir(parents=True, exist_ok=True)
        if target.exists():
            _create_like(temporary, target.stat())
        yield temporary
        temporary.replace(target)


def write_text(path: PathLike, text: str) -> None:
    with replacing(path) as temporary:
        temporary.write_text(text, encoding="utf-8", newline="\n")


def write_json(path: PathLike, value: Any) -> None:
    write_text(path, json.dumps(value, indent=1) + "\n")


@contextmanager
def record_writer(path: PathLike) -> Iterator[Callable[[Any], object]]:
    """A function that adds a line to a JSON Lines file, which appears only if the block succeeds."""
    with replacing(path) as temporary, temporary.open("w", encoding="utf-8", newline="\n") as file:
        yield lambda record: file.write(json.dumps(record) + "\n")
