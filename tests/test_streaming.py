"""Long files are read a block at a time, and scored a batch at a time."""

import json
import tracemalloc

import pytest
from click.testing import CliRunner

from multiwoz_env import InputError, evaluate, files
from multiwoz_env.cli import main
from multiwoz_env.encoding.codec import checked_acts
from multiwoz_env.records import transcripts

VALUES = [{"name": "café 🙂", "stars": [1234567, True, None]}, 1234567.5, "text", {}, [1, [2]]]
BLOCKS = range(4, 40)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("indent", [None, 1])
def test_values_and_their_lines_do_not_depend_on_where_a_block_ends(encoding, indent, monkeypatch):
    texts = [json.dumps(value, ensure_ascii=False, indent=indent) for value in VALUES]
    lines = [1 + sum(text.count("\n") + 2 for text in texts[:place]) for place in range(len(texts))]
    for size in BLOCKS:
        monkeypatch.setattr(files, "_BLOCK_BYTES", size)
        read = files.json_values("\r\n\r\n".join(texts).encode(encoding))
        assert list(read) == list(zip(lines, VALUES, strict=True))


@pytest.mark.parametrize(
    ("ending", "message"),
    [
        (b'{"a": \n1,\n}\n{}\n', "line 6: not valid JSON"),
        (b'{"a": \n1', "line 5: not valid JSON"),
        (b'{"a": \n"caf\xe9"}\n', "line 5: not UTF-8"),
    ],
)
def test_an_error_names_its_line_in_any_block(ending, message, monkeypatch):
    for size in BLOCKS:
        monkeypatch.setattr(files, "_BLOCK_BYTES", size)
        with pytest.raises(InputError, match=message):
            list(files.json_values(b'{"a": 1}\n' * 3 + ending))


def test_scoring_keeps_little_of_each_transcript(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "_BLOCK_BYTES", 10_000)
    monkeypatch.setattr(transcripts, "_BATCH", 20)
    evaluate(dialogs=20, save=(path := tmp_path / "saved.jsonl"))
    text, peaks = path.read_text(), []
    for copies in (2, 2, 22):  # the first run fills the caches
        path.write_text(text * copies)
        tracemalloc.start()
        assert f" {20 * copies}\n" in CliRunner().invoke(main, ["score", str(path)]).stdout
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] - peaks[1] < len(text) * 20 / 4


def test_a_remembered_act_is_not_taken_for_one_that_compares_equal():
    acts = [["hotel", "inform", "parking", value] for value in (1, True, 1)]
    assert [act[3] for act in checked_acts(acts)] == ["1", "yes", "1"]
