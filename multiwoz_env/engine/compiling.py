"""Compiling the entry kernels on first use, and caching them on disk."""

import contextlib
import hashlib
import os
import re
import sys
import tempfile
import types
from collections.abc import Callable
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core import event

from multiwoz_env.core.bits import JIT_OPTIONS
from multiwoz_env.database import DATA_FOLDER
from multiwoz_env.files import cache_folder

_ROOT = Path(__file__).parents[2]
_IMPORT = re.compile(r"^from (multiwoz_env[\w.]*) import (\([^)]*|.*)", re.MULTILINE)


def compiled_sources(module: str) -> list[Path]:
    """The files of a module and of all that it imports from this package, and the data that they name."""
    texts: dict[Path, str] = {}
    modules = [module]
    while modules:
        path = _ROOT.joinpath(*modules.pop().split(".")).with_suffix(".py")
        if path not in texts and path.is_file():
            texts[path] = path.read_text(encoding="utf-8")
            for parent, names in _IMPORT.findall(texts[path]):
                modules += [parent, *(f"{parent}.{name}" for name in re.findall(r"\b[a-z]\w*", names))]
    named = [path for path in DATA_FOLDER.glob("*.*") if any(path.name in text for text in texts.values())]
    return sorted([*texts, *named])


@cache
def _sources_digest(module: str) -> str:
    """numba notices changes to a kernel's own file only, and not whether bounds are checked."""
    digest = hashlib.sha256(os.environ.get("NUMBA_BOUNDSCHECK", "").encode())
    for path in compiled_sources(module):
        digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


def _enable_caching(dispatcher: Any) -> None:
    """In the user's cache folder. numba's default is the package, where the files outlive an uninstall."""
    config: Any = numba.config
    chosen = config.CACHE_DIR
    folder = Path(chosen or cache_folder() / "kernels")
    with contextlib.suppress(OSError):  # then each process compiles
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
        config.CACHE_DIR = str(folder)
        dispatcher.enable_caching()
    config.CACHE_DIR = chosen


class _Announcer(event.Listener):
    """Hears of a compilation only when the cache did not have it."""

    def __init__(self, message: str) -> None:
        self._message = message

    def on_start(self, _: event.Event) -> None:
        if self._message:
            print(self._message, file=sys.stderr, flush=True)
            self._message = ""

    def on_end(self, _: event.Event) -> None:
        pass


class Kernel:
    """An entry into compiled code, for one signature. `run` compiles or loads it when first read."""

    def __init__(
        self, function: Callable[..., Any], signature: tuple[Any, ...], purpose: str = "", variant: str = ""
    ):
        self._function, self._signature, self._purpose, self._variant = function, signature, purpose, variant

    @cached_property
    def run(self) -> Callable[..., Any]:
        if numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
            return self._interpreted
        # numba names cache files after the function. With a file per version and signature, processes that
        # start at once cannot mix up each other's entries.
        function = types.FunctionType(self._function.__code__, self._function.__globals__)
        function.__module__ = module = self._function.__module__
        function.__qualname__ = f"{self._function.__name__}_{self._variant}_{_sources_digest(module)}"
        dispatcher = numba.njit(nogil=True, **JIT_OPTIONS)(function)
        _enable_caching(dispatcher)
        message = (
            self._purpose and f"multiwoz_env: compiling {self._purpose}; later runs load it from a cache."
        )
        with event.install_listener("numba:compile", _Announcer(message)):
            dispatcher.compile(self._signature)
        dispatcher.disable_compile()
        return dispatcher

    @cached_property
    def unchecked(self) -> Callable[..., Any]:
        """As `run`, without the microsecond of checking types: for arrays that the engine made itself."""
        run: Any = self.run
        return run.get_overload(self._signature) if hasattr(run, "overloads") else run

    def _interpreted(self, *arguments: Any) -> Any:
        """Records are read by attribute, which plain Python allows only through a `recarray`."""
        return self._function(
            *(a.view(np.recarray) if isinstance(a, np.ndarray) and a.dtype.names else a for a in arguments)
        )


def array(dtype: Any, dimensions: int = 1, readonly: bool = False) -> Any:
    return numba.types.Array(numba.from_dtype(np.dtype(dtype)), dimensions, "C", readonly=readonly)


def kernel(*signature: Any, purpose: str = "") -> Callable[[Callable[..., Any]], Kernel]:
    """Declare an entry kernel. Give a `purpose` if compiling takes long enough to tell the user."""
    return lambda function: Kernel(function, signature, purpose)
