"""Only the engine and the compiled code see kernel flags and raw records."""

import ast

import pytest
from shared_data import ROOT

from multiwoz_env.engine.batch import Batch
from multiwoz_env.engine.options import Options

INSIDE = tuple(ROOT / "multiwoz_env" / name for name in ("core", "partners", "engine"))
OUTSIDE = [
    path
    for folder in ("multiwoz_env", "baselines", "examples", "scripts")
    for path in sorted((ROOT / folder).rglob("*.py"))
    if path.parent not in INSIDE
]
# The layout of observations is public.
CLOSED = ("multiwoz_env.engine.kernels", "multiwoz_env.engine.compiling", "multiwoz_env.core", "numba")
OPEN = ("multiwoz_env.core.observations",)
RAW = {name for name in vars(Batch(1, Options())) if name.startswith("_")} | {"records"}


def breaches(source):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.ImportFrom):
            names = [f"{node.module}.{alias.name}" for alias in node.names]
            yield from (name for name in names if name.startswith(CLOSED) and not name.startswith(OPEN))
        elif isinstance(node, ast.Attribute) and (path := ast.unparse(node)) != f"self.{node.attr}":
            yield from [path] if node.attr in RAW or path.endswith("world.index") else []


def test_nothing_outside_the_engine_reaches_into_it():
    assert [(path.name, breach) for path in OUTSIDE for breach in breaches(path.read_text())] == []


@pytest.mark.parametrize(
    "source",
    [
        "from multiwoz_env.engine.kernels import START",
        "from multiwoz_env.engine import kernels",
        "from multiwoz_env.core.state import DIALOG",
        "env.batch._records['ledger']",
        "suite.records['length']",
        "batch.world.index['rows']",
    ],
)
def test_the_check_sees_a_breach(source):
    assert list(breaches(source))
