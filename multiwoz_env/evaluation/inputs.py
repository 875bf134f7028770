"""The files that a run reads, and so must not write over."""

import importlib.util
import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from multiwoz_env.database import DATA_FOLDER
from multiwoz_env.engine.policies import parse_mix
from multiwoz_env.errors import InputError


def mixed_users(spec: Any) -> list[Any]:
    """The members that `load_policy` would load for a mix, without loading them. Else empty."""
    if isinstance(spec, str) and {",", "="} & set(spec) and not os.path.isdir(spec):
        with suppress(InputError):
            spec = parse_mix(spec)
    return list(spec) if isinstance(spec, list | tuple | Mapping) else []


def input_files(goals: Any = None, *others: Any) -> Iterator[Path]:
    """The files behind a run's goals and its other arguments: databases, policies and NLUs.

    The package's data and all imported code count too. Some of the paths do not exist.
    """
    for given in (goals, *others, *(member for other in others for member in mixed_users(other))):
        if isinstance(given, str | os.PathLike):
            yield Path(given)
            yield from Path(given).glob("*")
            module, is_factory, _ = os.fspath(given).partition(":")
            if is_factory:  # which may not be imported yet
                yield Path(module.replace(".", "/") + ".py")
    if isinstance(goals, str | os.PathLike):
        yield from Path(goals).glob("*/*")  # a corpus may have a folder per split
    yield from DATA_FOLDER.rglob("*")
    if baselines := importlib.util.find_spec("multiwoz_baselines"):
        yield from Path(baselines.origin or "").parent.glob("data/**/*")
    for imported in list(sys.modules.values()):
        if isinstance(source := getattr(imported, "__dict__", {}).get("__file__"), str):
            yield Path(source)
