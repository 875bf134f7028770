"""Opt-in: name the Python of a venv that has TRL and this package in MULTIWOZ_TRL_PYTHON.

The tests download HuggingFaceTB/SmolLM2-135M-Instruct, and take some minutes on a processor.
"""

import json
import os
import re
import subprocess

import pytest
from shared_data import ROOT

PYTHON = os.environ.get("MULTIWOZ_TRL_PYTHON")
MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
pytestmark = pytest.mark.skipif(not PYTHON, reason="set MULTIWOZ_TRL_PYTHON to the Python of TRL's venv")

SCRIPTED = """
import json, sys
from pathlib import Path
sys.path.append(sys.argv[1])
from trl_grpo import AutoTokenizer, Episode, add_response_schema

tokenizer = AutoTokenizer.from_pretrained(sys.argv[2])
tokenizer.chat_template = Path(sys.argv[3]).read_text()
episode = Episode(add_response_schema(tokenizer), 0)
for message in sys.argv[4:]:
    episode.play(tokenizer.encode(message + tokenizer.eos_token), 4000)
own = [token for token, sampled in zip(episode.completion, episode.sampled, strict=True) if sampled]
shown = tokenizer.decode(episode.prompt + episode.completion)
turns = episode.env.transcript()["turns"]
call = turns[1]["tool_calls"][0]
said = [
    {"role": "system", "content": episode.env.system_prompt},
    {"role": "user", "content": turns[0]["text"]},
    {"role": "assistant", "tool_calls": [{"name": call["name"], "arguments": call["arguments"]}]},
    {"role": "tool", "content": json.dumps(call["result"])},
    {"role": "assistant", "content": turns[1]["text"]},
    {"role": "user", "content": turns[2]["text"]},
]
tools = episode.env.tools
public = tokenizer.apply_chat_template(said, tools=tools, add_generation_prompt=True, tokenize=False)
print(json.dumps([tokenizer.decode(own), shown, public]))
"""


def output_of(*arguments):
    process = subprocess.run(
        [os.path.abspath(PYTHON), *arguments], capture_output=True, text=True, check=False
    )
    assert process.returncode == 0, process.stderr
    return process.stdout


@pytest.fixture(scope="module")
def template():
    """SmolLM2's own has no tools. TRL ships Qwen's, which has the same special tokens."""
    folder = output_of(
        "-c", "import importlib.util as u; print(u.find_spec('trl').submodule_search_locations[0])"
    )
    return os.path.join(folder.strip(), "chat_templates", "qwen2_5.jinja")


def test_the_model_sees_only_what_was_said_and_is_trained_on_its_own_words(template):
    messages = ['<tool_call>\n{"name": "search_police", "arguments": {}}\n</tool_call>', "Try Parkside."]
    output = output_of("-c", SCRIPTED, ROOT / "examples", MODEL, template, *messages)
    own, shown, public = json.loads(output.splitlines()[-1])
    assert own == "<|im_end|>".join([*messages, ""])
    assert shown == public and "01223358966" in shown


def test_a_step_runs_and_the_model_is_saved(template, tmp_path):
    small = ("--steps=1", "--group=2", "--message-tokens=60", "--dialog-tokens=100", f"--out={tmp_path}")
    output = output_of(
        ROOT / "examples/trl_grpo.py", f"--model={MODEL}", f"--chat-template={template}", *small
    )
    assert re.search(r"rewards/dialog_score/mean': '?\d", output)
    assert (tmp_path / "model.safetensors").exists()
