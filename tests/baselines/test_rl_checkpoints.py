import hashlib
import json
import shutil

import pytest
import safetensors.torch
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from shared_data import ROOT

from multiwoz_baselines import checkpoints
from multiwoz_baselines.checkpoints import load_checkpoint
from multiwoz_baselines.policies import load_folder
from multiwoz_baselines.rl.networks import Policies
from multiwoz_env import InputError, demonstrations, evaluate

SAMPLE = ROOT / "tests" / "samples" / "checkpoint-0"
MANIFEST = json.loads((SAMPLE / "checkpoint.json").read_text())


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(SAMPLE, tmp_path / "my modèle")


def weights(folder):
    return next(folder.glob("*.safetensors"))


def edit(folder, **changes):
    (folder / "checkpoint.json").write_text(json.dumps(MANIFEST | changes))


def put_weights(folder, data):
    sha256 = hashlib.sha256(data).hexdigest()
    (folder / f"weights-{sha256[:12]}.safetensors").write_bytes(data)
    edit(folder, sha256=sha256)


def test_the_stored_sample_opens_and_acts_as_it_did():
    system = load_folder(SAMPLE, "system")
    assert system.gated is True
    assert system(torch.eye(357).numpy()).sum() == 29688


def test_the_stored_sample_opens_whole(tmp_path):
    load_checkpoint(SAMPLE, Policies).save(tmp_path, torch.float16)
    assert json.loads((tmp_path / "checkpoint.json").read_text()) == MANIFEST


def test_a_checkpoint_of_other_rules_loads_and_names_them(folder, tmp_path):
    edit(folder, rules_version=7)
    load_checkpoint(folder, Policies).export(tmp_path / "exported")
    assert [load_folder(one, "user").rules_version for one in (SAMPLE, folder, tmp_path / "exported")] == [
        0,
        7,
        7,
    ]
    assert evaluate(system=folder, dialogs=3)["overall"] == evaluate(system=SAMPLE, dialogs=3)["overall"]


def test_a_manifest_saved_on_windows_opens(folder):
    path = folder / "checkpoint.json"
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert (
        load_checkpoint(folder, Policies).model.digest() == load_checkpoint(SAMPLE, Policies).model.digest()
    )


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"format": 1}, "not a checkpoint of format 0"),
        ({"rules_version": True}, "rules_version"),
        ({"hidden": 5}, "does not fit the networks"),
        ({"hidden": 10**9}, "<= 2048.*hidden"),
        ({"per_domain": False}, "does not fit the networks"),
        ({"gated": "false"}, "Expected `bool`.*gated"),
        ({"sha256": "../../other"}, "sha256"),
        ({"progress": {}}, "missing required field `iterations`"),
        ({"curve": [{"dialogs": float("nan")}]}, "curve"),
    ],
)
def test_a_mismatched_manifest_is_refused(folder, changes, message):
    edit(folder, **changes)
    with pytest.raises(InputError, match=message) as error:
        load_checkpoint(folder, Policies)
    assert str(folder) in str(error.value)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda folder: weights(folder).write_bytes(weights(folder).read_bytes()[:-9]), "truncated"),
        (lambda folder: weights(folder).write_bytes(weights(folder).read_bytes()[:-2] + b"xx"), "corrupt"),
        (lambda folder: weights(folder).unlink(), "safetensors: "),
        (lambda folder: (folder / "checkpoint.json").unlink(), "not a checkpoint folder"),
        (lambda folder: (folder / "checkpoint.json").write_text('{"format": 0,\n'), "line 2"),
        (lambda folder: put_weights(folder, b"not tensors"), "not a safetensors file"),
    ],
)
def test_damaged_files_are_refused(folder, damage, message):
    damage(folder)
    with pytest.raises(InputError, match=message):
        load_checkpoint(folder, Policies)


def test_weights_that_are_not_numbers_are_refused(folder):
    tensors = safetensors.torch.load(weights(folder).read_bytes())
    tensors["user.0.bias"] = torch.full_like(tensors["user.0.bias"], torch.nan)
    put_weights(folder, safetensors.torch.save(tensors))
    with pytest.raises(InputError, match="not finite"):
        load_checkpoint(folder, Policies)


def test_a_save_that_fails_leaves_the_earlier_checkpoint(folder, monkeypatch):
    changed = load_checkpoint(folder, Policies)
    torch.nn.init.zeros_(changed.model["user"][0].bias)
    monkeypatch.setattr(checkpoints, "write_json", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        changed.save(folder)
    assert (
        load_checkpoint(folder, Policies).model.digest()
        == load_checkpoint(SAMPLE, Policies).model.digest()
        != changed.model.digest()
    )


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=14),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(list(MANIFEST["progress"])), inner)
    ),
    max_leaves=6,
)


def test_any_manifest_opens_or_is_refused(folder):
    seen = demonstrations(1).system_observations

    @settings(max_examples=150, derandomize=True, deadline=None, database=None)
    @given(st.sampled_from(list(MANIFEST)), JSON)
    def check(name, value):
        edit(folder, **{name: value})
        try:
            assert load_folder(folder, "system")(seen).shape == (len(seen), 172)
        except InputError as error:
            assert str(folder) in str(error)

    check()
