import hashlib
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest
from click.testing import CliRunner
from shared_data import SHARED, needs_shared
from small_corpus import official_corpus, write_zip

from multiwoz_env.cli.data import data
from multiwoz_env.corpus import download
from multiwoz_env.corpus.download import Pin, corpus_folder, download_corpus, find_corpus
from multiwoz_env.corpus.reader import read_corpus
from multiwoz_env.errors import InputError


@pytest.fixture
def served(tmp_path, monkeypatch):
    """A loopback server's address and folder, with the pins set to its files."""
    folder, pins = tmp_path / "served", {}
    folder.mkdir()
    for split in ("train", "val", "test"):
        path = write_zip(folder / f"{split}.json.zip", {f"{split}.json": official_corpus(1, split)})
        content = path.read_bytes()
        pins[path.name] = Pin(hashlib.sha1(f"blob {len(content)}\0".encode() + content).hexdigest())
    monkeypatch.setattr(download, "PINS", pins)
    monkeypatch.setenv("MULTIWOZ_ENV_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", folder
        server.shutdown()


def test_the_command_downloads_a_corpus_that_is_then_found(served):
    with pytest.raises(InputError, match="multiwoz-env data download"):
        find_corpus()
    result = CliRunner().invoke(data, ["download", "--source", served[0]])
    assert str(corpus_folder()) in result.output
    assert {dialog.split for dialog in read_corpus(find_corpus())} == {"train", "val", "test"}


def test_only_damaged_files_are_fetched_again(served):
    address, folder = served
    download_corpus(address)
    (folder / "train.json.zip").unlink()
    (corpus_folder() / "val.json.zip").write_bytes(b"damaged")
    assert len(read_corpus(download_corpus(address))) == 3


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda path: path.write_bytes(path.read_bytes()[:-1]), "checksum differs"),
        (lambda path: path.unlink(), "404"),
    ],
)
def test_a_failed_download_leaves_nothing_behind(served, spoil, cause):
    address, folder = served
    spoil(folder / "train.json.zip")
    with pytest.raises(InputError, match=cause):
        download_corpus(address)
    assert list(corpus_folder().iterdir()) == []


def test_a_known_sha256_must_match_too():
    git_id_of_an_empty_file = "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391"
    assert Pin(git_id_of_an_empty_file).matches(b"")
    assert not Pin(git_id_of_an_empty_file, "0" * 64).matches(b"")


@needs_shared
@pytest.mark.parametrize("name", ["val.json.zip", "test.json.zip"])
def test_the_pins_are_those_of_the_real_files(name):
    assert download.PINS[name].matches((SHARED / "multiwoz" / name).read_bytes())
