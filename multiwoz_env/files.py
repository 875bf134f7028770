"""Reading JSON as people save it, and writing files atomically."""

import json
import os
import re
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import platformdirs

from multiwoz_env.errors import InputError, located

PathLike = str | os.PathLike[str]

MAX_FILE_BYTES = 1 << 30
_NEXT_VALUE = re.compile(r"[^\s\ufeff]")


def cache_folder() -> Path:
    """Where downloads and derived files go; `MULTIWOZ_ENV_CACHE` moves it."""
    return Path(os.environ.get("MULTIWOZ_ENV_CACHE") or platformdirs.user_cache_dir("multiwoz_env"))


def read_bytes(path: PathLike) -> bytes:
    try:
        if os.path.getsize(path) > MAX_FILE_BYTES:
            raise InputError(f"{path}: larger than the limit of {MAX_FILE_BYTES >> 20} MiB")
        return Path(path).read_bytes()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


def _without_repeated_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        seen: set[str] = set()
        for key, _ in pairs:
            if key in seen:
                raise ValueError(f"the key {key!r} is given twice")
            seen.add(key)
    return mapping


def json_values(data: bytes) -> Iterator[tuple[int, Any]]:
    """Each top-level JSON value in `data`, with the line on which it starts."""
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"line {line}: not UTF-8 text; save the file as UTF-8") from None
    decoder = json.JSONDecoder(object_pairs_hook=_without_repeated_keys)
    line, counted, end = 1, 0, 0
    while start := _NEXT_VALUE.search(text, end):
        line += text.count("\n", counted, start.start())
        counted = start.start()
        try:
            value, end = decoder.raw_decode(text, counted)
        except json.JSONDecodeError as error:
            raise InputError(f"line {error.lineno}: not valid JSON ({error.msg})") from None
        except (ValueError, RecursionError) as error:
            raise InputError(f"line {line}: not valid JSON ({error})") from None
        yield line, value


def parse_json(data: bytes) -> Any:
    values = list(json_values(data))
    if len(values) != 1:
        raise InputError(f"expected one JSON value, found {len(values)}")
    return values[0][1]


def read_json(path: PathLike) -> Any:
    data = read_bytes(path)
    with located(path):
        return parse_json(data)


def read_records(path: PathLike) -> list[tuple[str, Any]]:
    """The items of a JSON Lines file or a JSON array, each with its place for error messages."""
    data = read_bytes(path)
    with located(path):
        values = list(json_values(data))
    if len(values) == 1 and isinstance(values[0][1], list):
        records = [(f"{path}: item {number}", item) for number, item in enumerate(values[0][1], 1)]
    else:
        records = [(f"{path}: line {line}", value) for line, value in values]
    if not records:
        raise InputError(f"{path}: the file is empty")
    return records


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """A temporary path that takes the place of `path` only if the block succeeds."""
    target = Path(path).resolve()  # a link stays a link
    if target.exists() and not target.is_file():
        raise InputError(f"cannot write {os.fspath(path)!r}: it is not a regular file")
    target.parent.mkdir(parents=True, exist_ok=True)
    temporary = target.with_name(f".{uuid.uuid4().hex[:8]}-{target.name}")
    try:
        yield temporary
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)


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
