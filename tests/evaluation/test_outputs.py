"""What a command writes never costs the user an input, another run, or a file's privacy."""

import json
import os
import shutil
import signal
import stat
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from click.testing import CliRunner
from shared_data import ROOT

from multiwoz_env import InputError, evaluate, files
from multiwoz_env.cli import main
from multiwoz_env.engine.game import Game
from multiwoz_env.engine.suites import BENCHMARK_FILE
from multiwoz_env.evaluation import pages
from multiwoz_env.evaluation.inputs import input_files
from multiwoz_env.evaluation.leaderboard import play_leaderboard

SAMPLES = ROOT / "tests" / "samples"
RUN = ["leaderboard", "--user=agenda", "--system=rule", "--track=standard", "--dialogs=2"]
LINKS = {"symbolic": Path.symlink_to, "hard": Path.hardlink_to}
INPUTS = {
    "--goals=goals.jsonl": "goals.jsonl",
    "--goals=test.json.zip": "test.json.zip",
    "--goals=corpus": "corpus/test/data.json",
    "--database=db": "db/police_db.json",
    "--system=checkpoint": "checkpoint/checkpoint.json",
    "--user=checkpoint": "checkpoint/weights-770e04657bee.safetensors",
    "--user=terse=1,checkpoint=2": "checkpoint/checkpoint.json",
    "--system=own_system:make": "own_system.py",
}


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def inputs(tmp_path, monkeypatch):
    shutil.copy(SAMPLES / "goals.jsonl", tmp_path)
    shutil.copytree(SAMPLES / "checkpoint-0", "checkpoint")
    turn = {"text": "police phone", "dialog_act": {"Police-Request": [["Phone", "?"]]}}
    dialog = {"goal": {"police": {"reqt": ["phone"]}}, "log": [turn, turn]}
    files.write_json("corpus/test/data.json", {"A": dialog, "B": dialog})
    with zipfile.ZipFile("test.json.zip", "w") as archive:
        archive.write("corpus/test/data.json", "test.json")
    files.write_json("db/police_db.json", [{"name": "north station", "address": "1 road", "phone": "1"}])
    Path("own_system.py").write_text("def make():\n    return lambda seen: seen[:, :172] * 0\n")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield
    sys.modules.pop("own_system", None)


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def contents():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def assert_refused(message, *arguments):
    """Before any dialog is played, and with every file as it was."""
    before = contents()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Game, "__init__", lambda *_, **__: pytest.fail("it played"))
        outcome = run(*arguments)
    assert (outcome.exit_code, outcome.stdout) == (1, "") and message in outcome.stderr
    assert contents() == before


@pytest.mark.parametrize("command", ["evaluate", "evaluate --text --system=rule --nlu=milu"])
@pytest.mark.parametrize(("option", "path"), INPUTS.items())
def test_saving_refuses_an_input_under_any_name(command, option, path, inputs):
    for name, link in LINKS.items():
        link(Path(name), Path(path).resolve())
    Path("here").symlink_to(".")
    for name in (path, f"absent/../here/{path}", *LINKS):
        assert_refused("would replace the input", *command.split(), option, "--dialogs=1", "--save", name)


@pytest.mark.parametrize("mix", [["terse", Path("checkpoint")], {"terse": 1, "checkpoint": 2}], ids=str)
def test_saving_refuses_the_files_of_a_member_of_a_mix(mix, inputs):
    with pytest.raises(InputError, match="would replace the input"):
        evaluate(mix, dialogs=1, save="checkpoint/checkpoint.json")


def test_saving_refuses_the_files_of_an_nlu():
    shutil.copytree(ROOT / "baselines/multiwoz_baselines/data/nlu/milu", "mine")
    command = ("evaluate", "--text", "--system=rule", "--nlu=mine", "--save")
    assert_refused("would replace the input", *command, next(Path("mine").iterdir()))


def test_the_packages_own_data_and_imported_code_are_inputs_too():
    shipped = ROOT / "baselines/multiwoz_baselines/data/policies/sl/checkpoint.json"
    found = list(input_files("benchmark"))
    assert {BENCHMARK_FILE, Path(json.__file__)} <= set(found)
    assert any(path.parts[-3:] == shipped.parts[-3:] for path in found)


def test_a_new_file_may_stand_beside_inputs_and_an_old_one_be_replaced(inputs):
    evaluate(system="checkpoint", dialogs=1, save="checkpoint/dialogs.jsonl")
    for dialogs in (1, 2):
        evaluate(goals="goals.jsonl", dialogs=dialogs, save="saved.jsonl")
    assert len(files.read_records("saved.jsonl")) == 2


@pytest.mark.parametrize("link", LINKS.values())
@pytest.mark.parametrize(("option", "path"), INPUTS.items())
def test_a_leaderboard_refuses_an_input_even_by_force(option, path, link, inputs):
    link(Path("leaderboard.md"), Path(path).resolve())
    assert_refused("would replace the input", *RUN, option, "--out=.", "--force")


def test_write_leaderboard_refuses_an_input_and_another_run():
    shutil.copy(SAMPLES / "goals.jsonl", "leaderboard.json")
    first, second = (
        play_leaderboard(["agenda"], ["rule"], ["standard"], goals="leaderboard.json", dialogs=n)
        for n in (3, 2)
    )
    pages.write_leaderboard(first, "out")
    before = contents()
    with pytest.raises(InputError, match="would replace the input"):
        pages.write_leaderboard(first, ".", force=True)
    with pytest.raises(InputError, match="another run: dialogs 3, not 2"):
        pages.write_leaderboard(second, "out")
    assert contents() == before
    pages.write_leaderboard(second, "out", force=True)
    assert files.read_json("out/leaderboard.json")["dialogs"] == 2


@pytest.mark.parametrize(
    "option",
    [
        "--dialogs=3",
        "--seed=1",
        "--goals=generated",
        "--database=db",
        "--track=hard",
        "--user=random",
        "random",
    ],
)
def test_only_the_same_run_or_force_replaces_a_leaderboard(option, inputs):
    assert [run(*RUN, "absent").exit_code for _ in range(2)] == [0, 0]
    assert_refused("from another run", *RUN, "absent", option)
    before = contents()
    assert run(*RUN, "absent", option, "--force").exit_code == 0 and contents() != before


@pytest.mark.parametrize("name", ["leaderboard.json", "leaderboard.md", "leaderboard.html"])
def test_files_of_no_known_run_are_kept(name):
    Path(name).write_text("my notes")
    assert_refused("--force", *RUN, "--out=.")
    assert_refused("--force", "show", SAMPLES / "leaderboard.json", "--out=.")


def test_a_failure_among_the_three_files_replaces_none(monkeypatch):
    run(*RUN)
    before, write = contents(), Path.write_bytes

    def full_disk(path, data):
        if path.suffix == ".md":
            raise OSError("no space left")
        write(path, data)

    monkeypatch.setattr(Path, "write_bytes", full_disk)
    assert "no space left" in run(*RUN, "--seed=1", "--force").stderr
    assert contents() == before


def test_show_keeps_its_input_another_run_and_sample_dialogs():
    run(*RUN, "--out=.")
    stored = Path("leaderboard.json")
    assert_refused("from another run", "show", SAMPLES / "leaderboard.json", "--out=.")
    assert_refused("has sample dialogs", "show", stored, "--out=.")
    stored.write_text(compact := json.dumps(files.read_json(stored)))
    assert run("show", stored, "--out=.", "--force").exit_code == 0
    Path("leaderboard.md").unlink()
    assert run("show", stored, "--out=.").exit_code == 0
    assert stored.read_text() == compact and Path("leaderboard.md").exists()
    Path("leaderboard.html").unlink()
    Path("leaderboard.html").symlink_to(stored)
    assert_refused("would replace the input", "show", stored, "--out=.", "--force")


@pytest.mark.parametrize(
    "name", ["results/", "results/.", "new/results/", "kept/", "kept/inside.jsonl", "loop"]
)
def test_saving_needs_the_name_of_a_file(name):
    Path("kept").write_text("kept")
    Path("loop").symlink_to("loop")
    assert_refused("cannot write", "evaluate", "--dialogs=1", "--save", name)
    with pytest.raises(InputError, match="cannot write"):
        files.write_text(name, "")


@pytest.mark.parametrize("mode", [0o600, 0o640, 0o666, 0o755])
def test_a_replaced_file_keeps_its_mode_and_is_never_more_open(mode, monkeypatch):
    path, modes, chmod = Path("private"), [], Path.chmod
    path.touch()
    path.chmod(mode)
    monkeypatch.setattr(
        Path, "chmod", lambda self, new: (modes.append(self.stat().st_mode), chmod(self, new))
    )
    with files.replacing(path) as temporary:
        assert stat.S_IMODE(temporary.stat().st_mode) == mode
    evaluate(dialogs=1, save=path)
    assert stat.S_IMODE(path.stat().st_mode) == mode and path.read_text()
    assert modes and not any(stat.S_IMODE(created) & ~mode for created in modes)


SAVING = """
import multiprocessing, signal, sys, time
import multiwoz_env
from multiwoz_env.files import replacing

def wait(*_):
    print("saving", flush=True)
    time.sleep(60)
"""


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
@pytest.mark.parametrize(
    ("program", "status"),
    [
        ("multiwoz_env.evaluate(system=wait, dialogs=1, save='kept')", -signal.SIGTERM),
        ("with replacing('kept'), replacing('new') as new: new.touch(), wait()", -signal.SIGTERM),
        ("signal.signal(signal.SIGTERM, lambda *_: sys.exit(7))\nwith replacing('kept'): wait()", 7),
    ],
)
def test_sigterm_while_saving_leaves_nothing_behind(program, status):
    Path("kept").write_text("kept")
    with subprocess.Popen([sys.executable, "-c", SAVING + program], stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"saving\n" and len(contents()) > 1
        process.terminate()
    assert (process.returncode, contents()) == (status, {Path("kept"): b"kept"})


@pytest.mark.skipif(os.name != "posix", reason="needs fork")
def test_a_terminated_child_leaves_its_parents_file_and_the_handler_is_put_back():
    program = """
with replacing("kept") as temporary:
    temporary.write_text("new")
    child = multiprocessing.get_context("fork").Process(target=signal.raise_signal, args=[signal.SIGTERM])
    child.start(), child.join()
assert (child.exitcode, signal.getsignal(signal.SIGTERM)) == (-signal.SIGTERM, signal.SIG_DFL)
"""
    subprocess.run([sys.executable, "-c", SAVING + program], check=True)
    assert contents() == {Path("kept"): b"new"}
