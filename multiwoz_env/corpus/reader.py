"""Reading a MultiWOZ corpus from a file, a zip or a folder, in any layout that has goals and acts."""

import re
import warnings
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

from multiwoz_env.corpus import official_layout, unified_layout
from multiwoz_env.corpus.dialogs import ActReader, CorpusDialog, CorpusTurn, expect, find_split, member
from multiwoz_env.errors import InputError, located
from multiwoz_env.files import MAX_FILE_BYTES, PathLike, json_values, read_bytes
from multiwoz_env.spelling import as_text

__all__ = ["CorpusDialog", "CorpusTurn", "is_corpus", "parse_corpus", "read_corpus"]

_WHAT_TO_GET = (
    "Run `multiwoz-env data download`, or give MultiWOZ 2.1 in ConvLab-2's, the official "
    "or ConvLab-3's unified layout"
)
# What the releases call their dialogs. Beside them lie ontologies, databases and samples.
_RELEASE_FILE = re.compile(r"(data|dialogues(_\d+)?|train|val|valid|validation|dev|test)(\.jsonl?)?(\.zip)?")
_SPLIT_LIST = re.compile(r"(val|test)listfile\.(txt|json)")
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, UnicodeError)

_Files = dict[PurePosixPath, Callable[[], bytes]]


def read_corpus(path: PathLike) -> list[CorpusDialog]:
    """Every dialog under `path`. Raises `InputError`, with the file, dialog and turn, for what is wrong."""
    dialogs = _read_path(Path(path))
    seen: set[str] = set()
    for dialog in dialogs:
        if dialog.id in seen:
            raise InputError(f"{path}: the dialog {dialog.id} is there twice; keep one copy of the corpus")
        seen.add(dialog.id)
    return dialogs


def is_corpus(value: Any) -> bool:
    """Whether a parsed JSON value looks like a corpus, be it one that `parse_corpus` refuses."""
    records = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    first = next(iter(records), None)
    return isinstance(first, dict) and ("log" in first or ("turns" in first and "dialogue_id" in first))


def parse_corpus(value: Any, split: str | None = None) -> list[CorpusDialog]:
    """The dialogs of a parsed JSON value; `split` is for those that do not name their own."""
    if not is_corpus(value):
        raise InputError(f"not a MultiWOZ corpus. {_WHAT_TO_GET}")
    reader, dialogs = ActReader(), []
    for key, record in value.items() if isinstance(value, dict) else enumerate(value, 1):
        with located(f"dialog {key}"):
            dialogs.append(_read_dialog(str(key), expect(record, dict, "a dialog"), split, reader))
    has_goals = any(dialog.goal for dialog in dialogs)
    has_user_acts = any(turn.acts for dialog in dialogs for turn in dialog.turns if turn.speaker == "user")
    if not (has_goals and has_user_acts):
        lacking = "user acts, like MultiWOZ 2.0" if has_goals else "goals"
        raise InputError(f"this corpus has no {lacking}. {_WHAT_TO_GET}")
    if any("turns" in record for record in (value.values() if isinstance(value, dict) else value)):
        warnings.warn(unified_layout.LOSSES, stacklevel=2)
    if reader.left_out:
        warnings.warn(
            f"left out {len(reader.left_out)} of the corpus's acts; the first has an {reader.left_out[0]}",
            stacklevel=2,
        )
    return dialogs


def _read_dialog(key: str, record: dict[str, Any], split: str | None, reader: ActReader) -> CorpusDialog:
    if "services" in record and "goal" not in record:
        raise InputError(f"this is MultiWOZ 2.2's layout, which has no goals or acts. {_WHAT_TO_GET}")
    layout, turns_key = (unified_layout, "turns") if "turns" in record else (official_layout, "log")
    with located("goal"):
        goal = layout.read_goal(member(record, "goal", dict))
    turns = []
    for position, turn in enumerate(expect(record.get(turns_key), list, repr(turns_key))):
        with located(f"turn {position + 1}"):
            turns.append(layout.read_turn(expect(turn, dict, "a turn"), position, reader))
    name = as_text(record.get("original_id") or record.get("dialogue_id") or key).removesuffix(".json")
    return CorpusDialog(name, find_split(record.get("data_split")) or split, goal, tuple(turns))


def _read_path(path: Path) -> list[CorpusDialog]:
    if path.is_dir():
        files: _Files = {
            PurePosixPath(file.relative_to(path).as_posix()): partial(read_bytes, file)
            for pattern in ("*", "*/*")
            for file in sorted(path.glob(pattern))
            if file.is_file()
        }
        dialogs = [dialog for name in _dialog_files(path, files) for dialog in _read_path(path / name)]
        return _with_listed_splits(dialogs, files)
    if path.suffix.lower() == ".zip" and path.exists():
        return _read_zip(path)
    data = read_bytes(path)
    with located(path):
        return _parse_file(data, _split_in_name(path.name))


def _read_zip(path: Path) -> list[CorpusDialog]:
    try:
        with zipfile.ZipFile(path) as archive:
            # `read` stops at the size that a member declares, so this bounds what is unpacked.
            if sum(entry.file_size for entry in archive.infolist()) > MAX_FILE_BYTES:
                raise InputError(f"{path}: unpacks to more than the limit of {MAX_FILE_BYTES >> 20} MiB")
            files: _Files = {
                PurePosixPath(entry.filename): partial(_unpack, archive, entry)
                for entry in archive.infolist()
                if not entry.is_dir() and not entry.filename.lower().endswith(".zip")
            }
            dialogs = []
            for name in _dialog_files(path, files):
                with located(f"{path}: {name}"):
                    split = _split_in_name(name.name) or _split_in_name(path.name)
                    dialogs += _parse_file(files[name](), split)
            return _with_listed_splits(dialogs, files)
    except _ZIP_ERRORS as error:
        raise InputError(f"{path}: a corrupt or truncated zip ({error}); get it again") from None


def _unpack(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> bytes:
    with archive.open(entry) as file:
        return file.read(entry.file_size)


def _dialog_files(place: Path, files: _Files) -> list[PurePosixPath]:
    """The files with a release's names, or else all JSON files; of these, the ones nearest the top."""
    visible = [name for name in files if not any(part.startswith((".", "__MACOSX")) for part in name.parts)]
    names = [name for name in visible if _RELEASE_FILE.fullmatch(name.name.lower()) and name.suffix] or [
        name for name in visible if name.suffix.lower() in (".json", ".jsonl", ".zip")
    ]
    if not names:
        raise InputError(f"{place}: holds no corpus files, such as val.json.zip or data.json. {_WHAT_TO_GET}")
    depth = min(len(name.parts) for name in names)
    # A zip that was unpacked in place would give each dialog twice.
    unpacked = {name.with_name(f"{name.name}.zip") for name in names}
    return [name for name in names if len(name.parts) == depth and name not in unpacked]


def _split_in_name(name: str) -> str | None:
    return find_split(name.split(".")[0])


def _parse_file(data: bytes, split: str | None) -> list[CorpusDialog]:
    values = [value for _, value in json_values(data)]
    if not values:
        raise InputError("the file is empty")
    if is_corpus(values):  # JSON Lines, with a dialog on each line
        return parse_corpus(values, split)
    return [dialog for value in values for dialog in parse_corpus(value, split)]


def _with_listed_splits(dialogs: list[CorpusDialog], files: _Files) -> list[CorpusDialog]:
    """The official release lists its val and test dialogs in two files; the rest are for training."""
    listed = dict(_listed_splits(files))
    if not listed:
        return dialogs
    return [replace(dialog, split=dialog.split or listed.get(dialog.id, "train")) for dialog in dialogs]


def _listed_splits(files: _Files) -> Iterator[tuple[str, str]]:
    for name, read in files.items():
        if match := _SPLIT_LIST.fullmatch(name.name.lower()):
            for line in read().decode("utf-8-sig", errors="replace").split():
                yield line.removesuffix(".json"), match[1]
