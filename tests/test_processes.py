"""Other processes: bounds checks, no JIT, hash seeds, cold and unwritable caches, fork and spawn."""

import json
import multiprocessing
import os
import re
import shutil
import subprocess
import sys

import gymnasium
import numpy as np
import pytest
from shared_data import ROOT
from trajectories import digests

from multiwoz_env.engine.compiling import compiled_sources

# Compiles only the small kernels, which go through the same cache as the large one.
COUNT_TRAINS = """
import numpy as np
from multiwoz_env.engine import kernels, suites, world
for dtype in np.random.default_rng().permutation(["i1", "f4", "i8"]):
    held = np.zeros((1, 2, 3), np.int64)
    assert kernels.packer(np.dtype(dtype)).run(np.ones((1, 5), dtype), np.zeros(1, np.int64), held, 0, 0, 0)
    assert held[0, 0, 0] == 31
goals = suites.encode_goals([("", {"train": {"info": {"day": "monday"}}})], world.load_world())
counts = np.zeros((1, 7, 2), np.int64)
kernels.count_matches.run(goals.records, np.zeros(1, suites.MATCHES), goals.world.index, counts)
print(counts[0, 6, 1])
"""


def start(*arguments, cwd=ROOT / "tests", **variables):
    return subprocess.Popen(
        [sys.executable, *arguments], cwd=cwd, env=os.environ | variables, stdout=subprocess.PIPE, text=True
    )


def output(process):
    text = process.communicate()[0]
    assert process.returncode == 0
    return text.strip()


@pytest.mark.parametrize(
    ("variables", "size"),
    [
        ({"PYTHONHASHSEED": "1"}, 64),
        ({"PYTHONHASHSEED": "2"}, 64),
        ({"NUMBA_BOUNDSCHECK": "1"}, 64),
        ({"NUMBA_DISABLE_JIT": "1", "PYTHONWARNINGS": "error::RuntimeWarning"}, 4),
    ],
)
def test_other_processes_and_modes_play_the_same(variables, size):
    assert json.loads(output(start("trajectories.py", str(size), "22", **variables))) == digests(size, 22)


def test_random_and_all_ones_actions_break_no_invariant():
    assert (
        output(start("invariants.py", "100000", NUMBA_BOUNDSCHECK="1")) == "401408 turns broke no invariant"
    )


@pytest.fixture
def install(tmp_path, monkeypatch):
    monkeypatch.setenv("MULTIWOZ_ENV_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)
    shutil.copytree(
        ROOT / "multiwoz_env", tmp_path / "multiwoz_env", ignore=shutil.ignore_patterns("__pycache__")
    )
    return tmp_path


def test_processes_may_start_at_once_on_a_cold_cache_which_follows_the_rules(install):
    processes = [start("-c", COUNT_TRAINS, cwd=install) for _ in range(3)]
    assert list(map(output, processes)) == ["404"] * 3
    assert list((install / "cache").rglob("*.nbi"))
    assert not list((install / "multiwoz_env").rglob("*.nbi"))
    assert output(start("-c", COUNT_TRAINS, cwd=install)) == "404"

    callee = install / "multiwoz_env" / "core" / "search.py"
    callee.write_text(callee.read_text().replace("    count = 0\n", "    count = 1000\n"))
    assert output(start("-c", COUNT_TRAINS, cwd=install)) == "1404"


def test_the_cache_key_covers_every_compiled_source():
    sources = set(compiled_sources("multiwoz_env.engine.kernels"))
    package = ROOT / "multiwoz_env"
    compiled = {
        path for path in package.rglob("*.py") if re.search("^@(shared_)?rule", path.read_text(), re.M)
    }
    assert compiled | {package / "ontology.py", package / "data" / "goal_model.json"} <= sources


def test_an_install_with_nowhere_to_cache_works(install):
    # A file in a folder's place stops even root from writing.
    (install / "cache").touch()
    assert output(start("-c", COUNT_TRAINS, cwd=install)) == "404"
    assert not list(install.rglob("*.nbi"))


@pytest.mark.filterwarnings("ignore:.*multi-threaded.*:DeprecationWarning")
@pytest.mark.parametrize("method", sorted({"fork", "spawn"} & set(multiprocessing.get_all_start_methods())))
def test_workers_play_as_their_parent(method):
    env = gymnasium.make_vec("MultiWOZ/System-v0", 512, threads=2)
    env.reset(seed=0)  # the parent's threads are running before the fork
    actions = np.ones((512, 172), np.int8)
    with multiprocessing.get_context(method).Pool(1) as pool:
        np.testing.assert_equal(pool.apply_async(env.step, (actions,)).get(timeout=120), env.step(actions))


def test_the_package_does_not_import_torch():
    script = "import sys, multiwoz_env.cli.play as p; p.evaluate(dialogs=1); print('torch' in sys.modules)"
    assert output(start("-c", script)) == "False"
