import json
import os
import signal
import socket
import subprocess
import sys
import time
from dataclasses import replace

import numpy as np
import pytest
import torch
from click.testing import CliRunner
from small_corpus import official_corpus

import multiwoz_env
from multiwoz_baselines import mappo
from multiwoz_baselines.checkpoints import load_checkpoint
from multiwoz_baselines.dsmadpl import sl
from multiwoz_baselines.dsmadpl.dsmadpl import Dsmadpl
from multiwoz_baselines.dsmadpl.madpl import Madpl
from multiwoz_baselines.policies import shipped_folder
from multiwoz_baselines.rl import run as loop
from multiwoz_baselines.rl.networks import Policies
from multiwoz_baselines.rl.rollouts import Arena
from multiwoz_baselines.rl.trainer import Trainer
from multiwoz_baselines.rl.validation import validate
from multiwoz_env.cli import main

COMMAND = [sys.executable, "-c", "from multiwoz_env.cli import main; main()"]


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    torch.set_num_threads(1)
    monkeypatch.setattr(loop, "_VALIDATIONS", 1)
    monkeypatch.setattr(Trainer, "validation_dialogs", 20)


def examples(dialogs=30):
    return sl.Examples(multiwoz_env.demonstrations(dialogs), sl.DEMONSTRATIONS)


def small_trainer(method, seed=0):
    if method == "mappo":
        mix = {"self_play_dialogs": 4, "user_dialogs": 2, "varied_dialogs": 2, "rule_system_dialogs": 2}
        return mappo.Mappo(mappo.Settings(seed, dialogs=30, hidden=16, imitation_iterations=1, **mix))
    if method.startswith("sl"):
        return sl.Cloning(method, sl.Settings(seed, epochs=3, hidden=16), examples())
    learner = {"madpl": Madpl, "dsmadpl": Dsmadpl}[method]
    settings = replace(learner.defaults, seed=seed, dialogs=30, dialogs_per_iteration=10, target_period=4)
    return learner(settings, load_checkpoint(shipped_folder(learner.starts_from), Policies))


def invoke(*arguments):
    return CliRunner().invoke(main, [str(argument) for argument in arguments])


def manifest(folder):
    return json.loads((folder / "checkpoint.json").read_text())


@pytest.mark.parametrize("stop", [1, 2])  # mappo's critic has its first gradient in the second iteration
@pytest.mark.parametrize("method", ["sl", "sl-dsmadpl", "madpl", "dsmadpl", "mappo"])
def test_ctrl_c_leaves_a_checkpoint_that_resumes_exactly(method, stop, tmp_path):
    whole = loop.run(small_trainer(method), tmp_path / "whole")

    trainer = small_trainer(method)
    iterate, handler = trainer.iterate, signal.getsignal(signal.SIGINT)

    def interrupted(iteration, rng):
        if iteration + 1 == stop:
            signal.raise_signal(signal.SIGINT)
        return iterate(iteration, rng)

    trainer.iterate = interrupted
    with pytest.raises(loop.Stopped, match=f"iteration {stop} of 3"):
        loop.run(trainer, tmp_path / "parts")
    assert signal.getsignal(signal.SIGINT) is handler
    assert load_checkpoint(tmp_path / "parts", Policies).model.digest() != whole.model.digest()

    resumed = loop.run(small_trainer(method), tmp_path / "parts")
    assert manifest(tmp_path / "parts")["sha256"] == manifest(tmp_path / "whole")["sha256"]
    assert (resumed.record.curve, resumed.record.progress["turns"]) == (
        whole.record.curve,
        whole.record.progress["turns"],
    )
    assert len(list((tmp_path / "parts").glob("*.safetensors"))) == 1
    assert list((tmp_path / "parts" / "logs").glob("events.*"))


def test_a_killed_command_resumes_exactly(tmp_path):
    arguments = ["train", "madpl", "--init", "sl", "--dialogs", "3000", "--out"]
    eager = f"from multiwoz_baselines.rl import run; run.SAVE_SECONDS = 0; {COMMAND[-1]}"
    with subprocess.Popen([*COMMAND[:-1], eager, *arguments, tmp_path / "parts"]) as process:
        while process.poll() is None and not (tmp_path / "parts" / "checkpoint.json").exists():
            time.sleep(0.01)
        process.kill()
    assert manifest(tmp_path / "parts")["progress"]["dialogs"] < 3000
    assert [invoke(*arguments, tmp_path / name).exit_code for name in ("parts", "whole")] == [0, 0]
    assert manifest(tmp_path / "parts")["sha256"] == manifest(tmp_path / "whole")["sha256"]


def test_another_run_in_the_folder_is_left_alone(tmp_path):
    loop.run(small_trainer("sl"), tmp_path)
    before = manifest(tmp_path)
    with pytest.raises(multiwoz_env.InputError, match="its seed is 0, not 1"):
        loop.run(small_trainer("sl", seed=1), tmp_path)
    with pytest.raises(multiwoz_env.InputError, match="its origin is"):
        loop.run(sl.Cloning("sl", small_trainer("sl").settings, examples(31)), tmp_path)
    assert manifest(tmp_path) == before


def test_a_second_run_is_refused_before_the_first_has_saved(tmp_path):
    first, refusals = small_trainer("sl"), []
    iterate = first.iterate

    def with_a_rival(iteration, rng):
        refusals.append(invoke("train", "madpl", "--init", "sl", "--dialogs", 1, "--out", tmp_path).output)
        return iterate(iteration, rng)

    first.iterate = with_a_rival
    done = loop.run(first, tmp_path)
    assert ["another run is writing" in output for output in refusals] == [True] * 3
    assert loop.run(small_trainer("sl"), tmp_path).model.digest() == done.model.digest()


@pytest.mark.parametrize(
    "options", [["--pretrained"], ["--corpus", "demonstrations", "--seeds", 1, "--epochs", 1, "--dialogs", 1]]
)
def test_reproduce_is_refused_a_folder_in_use(options, tmp_path):
    with loop.locked(tmp_path):
        assert "another run is writing" in invoke("reproduce", *options, "--out", tmp_path).output
    assert not list(tmp_path.glob("[!.]*"))


def test_a_run_of_other_rules_does_not_resume_but_can_start_another(tmp_path, monkeypatch):
    old = loop.run(small_trainer("sl"), tmp_path / "old")
    before, later = manifest(tmp_path / "old"), multiwoz_env.RULES_VERSION + 1
    monkeypatch.setattr(loop, "RULES_VERSION", later)
    with pytest.raises(multiwoz_env.InputError, match=f"cannot go on under version {later}"):
        loop.run(small_trainer("sl"), tmp_path / "old")
    assert manifest(tmp_path / "old") == before
    loop.run(Madpl(small_trainer("madpl").settings, old), tmp_path / "new")
    assert manifest(tmp_path / "new")["rules_version"] == later


@pytest.mark.parametrize(
    ("method", "gated"), [("madpl", [False]), ("dsmadpl", [True]), ("mappo", [True] * 4)]
)
def test_every_env_is_gated_as_the_policies_are(method, gated, monkeypatch):
    asked = []
    monkeypatch.setattr(Arena, "__init__", lambda *_, **options: asked.append(options.get("gated")))
    assert small_trainer(method).policies.gated == gated[0] and asked == gated


def test_a_checkpoint_without_its_optimiser_does_not_resume(tmp_path):
    done = loop.run(small_trainer("sl"), tmp_path)
    done.record.progress["iterations"] = 1
    done.export(tmp_path)
    with pytest.raises(multiwoz_env.InputError, match="training state"):
        loop.run(small_trainer("sl"), tmp_path)


@pytest.mark.parametrize("method", ["sl", "sl-dsmadpl"])
def test_cloning_learns_the_scripts(method, tmp_path):
    loop.run(sl.Cloning(method, sl.Settings(epochs=6, learning_rate=3e-3), examples(400)), tmp_path)
    report = multiwoz_env.evaluate(system=tmp_path, goals="generated", dialogs=200, seed=9)
    assert report["overall"]["strict_success"] > 0.7
    assert report["gated"] == (method == "sl-dsmadpl")


def test_mappo_improves_on_a_poor_imitation():
    mix = {"self_play_dialogs": 4, "user_dialogs": 240, "varied_dialogs": 8, "rule_system_dialogs": 4}
    trainer = mappo.Mappo(mappo.Settings(hidden=64, imitation_iterations=12, **mix))
    scores = []
    for iterations in (range(12), range(12, 50)):
        for iteration in iterations:
            trainer.iterate(iteration, np.random.default_rng(iteration))
        scores.append(validate(trainer.policies, "standard", 200)["agenda/strict_success"])
    assert scores[1] > max(0.7, scores[0] + 0.2)


def on_two_ranks(script, folder):
    if sys.platform != "linux":
        pytest.skip("names the loopback interface")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    loopback = ["--master-addr=127.0.0.1", f"--master-port={port}", "--local-addr=127.0.0.1"]
    subprocess.run(
        [*launcher, *loopback, script, folder],
        env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"},
        check=True,
        timeout=300,
    )


def test_every_rank_is_refused_a_folder_in_use(tmp_path):
    script = tmp_path / "train.py"
    script.write_text(
        "import os, sys, pathlib\n"
        "from click.testing import CliRunner\n"
        "from multiwoz_env.cli import main\n"
        "result = CliRunner().invoke(main, ['train', 'mappo', '--dialogs', '1', '--out', sys.argv[1]])\n"
        "pathlib.Path(sys.argv[1], 'rank' + os.environ['RANK']).write_text(result.output)\n"
    )
    with loop.locked(tmp_path):
        on_two_ranks(script, tmp_path)
    assert all("another run is writing" in (tmp_path / f"rank{rank}").read_text() for rank in (0, 1))


def test_two_ranks_share_the_dialogs_and_end_with_the_same_weights(tmp_path):
    script = tmp_path / "train.py"
    script.write_text(
        "import sys, pathlib\n"
        "from multiwoz_baselines import mappo\n"
        "from multiwoz_baselines.cli.options import training\n"
        "from multiwoz_baselines.rl import ranks, run\n"
        "with training(1, distributed=True):\n"
        "    settings = mappo.Settings(dialogs=2048, hidden=16, imitation_iterations=1)\n"
        "    done = run.run(mappo.Mappo(settings), sys.argv[1])\n"
        "    pathlib.Path(sys.argv[1], f'rank{ranks.rank()}').write_text(done.model.digest())\n"
    )
    on_two_ranks(script, tmp_path)
    saved = load_checkpoint(tmp_path, Policies)
    assert {(tmp_path / f"rank{rank}").read_text() for rank in (0, 1)} == {saved.model.digest()}
    assert (saved.record.settings["ranks"], saved.record.progress["dialogs"]) == (2, 2048)


def test_without_a_corpus_the_command_says_how_to_get_one(tmp_path, monkeypatch):
    monkeypatch.setenv("MULTIWOZ_ENV_CACHE", str(tmp_path))
    result = invoke("train", "dsmadpl", "--out", tmp_path / "run")
    assert result.exit_code == 1 and not (tmp_path / "run").exists()
    assert "data download" in result.output and "--corpus demonstrations" in result.output


def test_cloning_the_scripts_is_labelled(tmp_path):
    result = invoke("train", "sl", "--corpus", "demonstrations", "--epochs", 1, "--out", tmp_path)
    assert "not from the corpus" in result.output
    assert manifest(tmp_path)["origin"]["source"] == "demonstrations"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["train", "mappo", "--device", "abacus"], "cannot use the device 'abacus'"),
        (["train", "mappo", "--user", "heldout"], "for evaluation"),
        (["train", "mappo", "--user", "terse=3,heldout=1"], "for evaluation"),
        (["train", "mappo", "--user", "dsmadpl"], "for evaluation"),
        (["train", "mappo", "--dialogs", 0], "--dialogs"),
        (["train", "dsmadpl", "--init", shipped_folder("sl")], "starts from sl-dsmadpl, not from sl"),
        (["train", "madpl", "--init", "sl", "--corpus", "x"], "--init clones nothing"),
        (["train", "sl", "--corpus", "nowhere.zip"], "nowhere.zip"),
        (["reproduce", "--pretrained", "--seeds", 2], "trains nothing"),
    ],
)
def test_bad_options_are_named(arguments, message, tmp_path):
    result = invoke(*arguments, "--out", tmp_path / "run")
    assert result.exit_code in (1, 2) and message in result.output
    assert not (tmp_path / "run").exists()


def test_reproduce_trains_and_writes_everything(tmp_path, monkeypatch):
    for learner in (Madpl, Dsmadpl):
        monkeypatch.setattr(learner, "defaults", replace(learner.defaults, dialogs_per_iteration=10))
    (tmp_path / "corpus.json").write_text(json.dumps(official_corpus(3)))
    options = ["--corpus", tmp_path / "corpus.json", "--epochs", 1, "--dialogs", 10, "--seeds", 2]
    result = invoke("reproduce", *options, "--out", tmp_path)
    assert result.exit_code == 0, result.output
    text = (tmp_path / "tables.md").read_text(encoding="utf-8")
    assert all(part in text for part in ("3 dialogs of the corpus", "Table 2", "(67.2)", "±", "claims"))
    runs = json.loads((tmp_path / "results.json").read_text())["runs"]
    assert [record["settings"]["seed"] for record in runs["dsmadpl"]] == [0, 1]
    assert (tmp_path / "curves.png").read_bytes().startswith(b"\x89PNG")


def test_reproduce_leaves_results_that_are_not_its_own(tmp_path):
    (tmp_path / "results.json").write_text('{"mine": 1}')
    assert "is not from this command" in invoke("reproduce", "--out", tmp_path).output
    assert invoke("reproduce", "--pretrained", "--out", tmp_path).exit_code == 0
    assert (tmp_path / "results.json").read_text() == '{"mine": 1}'
    assert (tmp_path / "pretrained-results.json").exists()
