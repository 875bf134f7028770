"""Fetching the corpus, in ConvLab-2's layout, into the user's cache."""

import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import pooch

from multiwoz_env.errors import InputError
from multiwoz_env.files import PathLike, cache_folder, read_bytes, replacing

SOURCE = (
    "https://raw.githubusercontent.com/thu-coai/ConvLab-2/"
    "b014b81fcb1ff74f54681917eee39c14c87af3e5/data/multiwoz/"
)


class Pin(NamedTuple):
    """What a file must hash to. Git's blob id is the only digest that is known for every file."""

    git_blob_id: str
    sha256: str | None = None

    def matches(self, data: bytes) -> bool:
        blob_id = hashlib.sha1(b"blob %d\0" % len(data) + data).hexdigest()
        return blob_id == self.git_blob_id and self.sha256 in (None, hashlib.sha256(data).hexdigest())


PINS: Mapping[str, Pin] = {
    "train.json.zip": Pin("ab9c65bb433f0a344494d28874f31e4916ab0efd"),
    "val.json.zip": Pin(
        "7219d88a7c1dd6822c299d030233ed2ecef523ba",
        "25ddfd4d0b01304012b54e2d98caa038c91d95295c4b519cc721b9b616f506dc",
    ),
    "test.json.zip": Pin(
        "992547e1533b907a5fb876279c50d1887f945fa9",
        "438deb6ff5402cef5ff29cc0d5a10db818c1e9142727c1d631e71b563c66a5b4",
    ),
}


def corpus_folder() -> Path:
    return cache_folder() / "corpus"


def download_corpus(source: str = SOURCE) -> Path:
    """Fetch the files that are missing or damaged. A file takes its name only once it is verified."""
    for name, pin in PINS.items():
        path, url = corpus_folder() / name, f"{source.rstrip('/')}/{name}"
        if path.is_file() and pin.matches(read_bytes(path)):
            continue
        try:
            with replacing(path) as temporary:
                pooch.HTTPDownloader(progressbar=True)(url, str(temporary), None)
                if not pin.matches(read_bytes(temporary)):
                    raise InputError(f"{url} is not the expected file: its checksum differs")
        except OSError as error:
            raise InputError(
                f"cannot download {url} to {path.parent} ({error}). Try again, or fetch the files "
                "in another way and give their folder with --corpus"
            ) from None
    return corpus_folder()


def find_corpus(path: PathLike | None = None) -> Path:
    """`path` if it is given, and else the downloaded corpus."""
    if path is not None:
        return Path(path)
    if missing := [name for name in PINS if not (corpus_folder() / name).is_file()]:
        raise InputError(
            f"this needs the MultiWOZ corpus, and {corpus_folder()} lacks {', '.join(missing)}. "
            "Run `multiwoz-env data download`, or give a file, zip or folder with --corpus"
        )
    return corpus_folder()
