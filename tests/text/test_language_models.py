"""`evaluate --text --model`, against servers on loopback."""

import asyncio
import json
import re
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest
from click.testing import CliRunner
from shared_data import ROOT
from text.chat_server import completion, serving

from multiwoz_env import InputError, evaluate, evaluate_text, score_transcripts
from multiwoz_env.cli import main
from multiwoz_env.evaluation.saved_runs import locked
from multiwoz_env.files import read_records
from multiwoz_env.text_game.chat_model import ChatModel

pytest.importorskip("openai")
pytestmark = pytest.mark.filterwarnings("ignore:a dialog ended early")

KEY = "sk-made-up-for-this-test"
NAMES = ("cote", "graffiti", "kymmoy", "anatolia", "cocum", "eraina")
GOALS = [{"restaurant": {"info": {"name": name}, "reqt": ["phone"]}} for name in NAMES]


@pytest.fixture(autouse=True)
def own_folder_and_key(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    Path("goals.json").write_text(json.dumps(GOALS))


def wanted(request):
    said = " ".join(message["content"] for message in request["messages"] if message["role"] == "user")
    return next((name for name in NAMES if name in said.lower()), None)


def clerk(request):
    """Looks the restaurant up in each turn, and reads its number out."""
    if (name := wanted(request)) is None:
        return completion("Which restaurant is it?")
    if (last := request["messages"][-1])["role"] == "user":
        return completion(calls=[("search_restaurant", json.dumps({"name": name}))])
    return completion(f"The phone number is {json.loads(last['content'])['rows'][0]['phone']}.")


def failing(answer, name="kymmoy"):
    return lambda request: answer(request) if wanted(request) == name else clerk(request)


def play(server, save="saved.jsonl", timeout=30, concurrency=3, **arguments):
    model = ChatModel("clerk", server.url, timeout=timeout, concurrency=concurrency)
    return evaluate_text(system=model, goals="goals.json", save=save, **arguments)


def command(url, *arguments):
    return ["evaluate", "--text", "--model=clerk", f"--base-url={url}", "--goals=goals.json", *arguments]


def saved(path="saved.jsonl"):
    return [value for _, value in read_records(path)]


def test_a_model_that_uses_its_tools_succeeds_and_everything_is_counted():
    with serving(clerk) as server:
        report = play(server)
    requests, calls = len(server.requests), sum(r["messages"][-1]["role"] == "tool" for r in server.requests)
    assert (report["system"], report["overall"]["strict_success"], report["errors"]) == ("clerk", 1, {})
    assert report["usage"] == {
        "requests": requests,
        "prompt_tokens": 100 * requests,
        "completion_tokens": 7 * requests,
    }
    assert report["tool_calls"] == {"made": calls, "failed": 0} and calls >= len(GOALS)
    assert [line["goal"]["restaurant"]["info"]["name"] for line in saved()] == list(NAMES)
    assert score_transcripts(saved()) == [line["verdict"] for line in saved()]
    assert sorted(path.name for path in Path().iterdir()) == ["goals.json", "saved.jsonl"]


def test_dialogs_are_played_at_once_and_alike():
    together = threading.Barrier(len(GOALS), timeout=30)

    def waits_for_all(request):
        if len(request["messages"]) == 2:
            together.wait()
        return clerk(request)

    with serving(waits_for_all) as server:
        report = play(server, concurrency=len(GOALS))
    with serving(clerk) as server:
        assert play(server, "in-turn.jsonl", concurrency=1) == report
    assert saved() == saved("in-turn.jsonl")


def test_it_runs_inside_an_event_loop_as_in_a_notebook():
    async def cell():
        return play(server, dialogs=1)

    with serving(clerk) as server:
        assert asyncio.run(cell())["overall"]["strict_success"] == 1


@pytest.mark.parametrize(
    ("answer", "kind"),
    [
        (lambda _: time.sleep(3), "timeout"),
        (lambda _: (500, {"error": {"message": f"no luck with {KEY}"}}), "server error"),
        (lambda _: (400, {"error": {"message": "the context is full"}}), "server error"),
        (lambda _: (200, b"<html>"), "server error"),
        (lambda _: {"choices": []}, "server error"),
        (lambda _: completion("word " * 1000), "reply too long"),
        (lambda _: completion("The number", finish_reason="length"), "reply too long"),
        (lambda _: completion(calls=[("search_police", "{}")] * 7), "too many tool calls"),
    ],
)
def test_a_failure_costs_its_own_dialog_and_is_counted_apart(answer, kind):
    with serving(failing(answer)) as server, pytest.warns(UserWarning, match=kind) as warned:
        report = play(server, timeout=2 if kind == "timeout" else 30)
    assert (report["errors"], sum(report["failures"].values())) == ({kind: 1}, 0)
    assert [line["verdict"]["strict_success"] for line in map(with_verdict, saved())] == [
        name != "kymmoy" for name in NAMES
    ]
    assert report["overall"]["strict_success"] == 5 / 6
    assert f"error    {kind}" in CliRunner().invoke(main, ["show", "saved.jsonl", "--failed"]).stdout
    assert KEY not in Path("saved.jsonl").read_text() + json.dumps(report) + str(warned[0].message)


def with_verdict(line):
    return line | {"verdict": score_transcripts([line])[0]}


def test_a_malformed_call_gets_an_error_that_the_model_can_learn_from():
    def stumbles_first(request):
        if len(request["messages"]) == 2:
            answer = completion(calls=[("search_restaurant", '{"name": '), ("look_up", {"name": "cote"})])
            del answer["choices"][0]["message"]["tool_calls"][1]["id"]
            return answer
        return clerk(request | {"messages": request["messages"][:2] + request["messages"][5:]})

    with serving(stumbles_first) as server:
        report = play(server, dialogs=1)
    assert (report["overall"]["strict_success"], report["tool_calls"]["failed"]) == (1, 2)
    asked, *results = server.requests[1]["messages"][2:]
    assert [json.loads(call["function"]["arguments"]) for call in asked["tool_calls"]] == [
        {},
        {"name": "cote"},
    ]
    assert [call["id"] for call in asked["tool_calls"]] == [result["tool_call_id"] for result in results]
    assert "not valid JSON" in results[0]["content"] and "unknown tool" in results[1]["content"]


def test_long_thoughts_do_not_make_a_reply_too_long():
    def thinker(request):
        answer = clerk(request)
        message = answer["choices"][0]["message"]
        message["content"] = f"<think>{'hm ' * 2000}</think>{message['content'] or ''}"
        return answer

    with serving(thinker) as server:
        assert play(server, dialogs=1)["overall"]["strict_success"] == 1


@pytest.mark.parametrize(
    ("status", "advice"), [(401, "OPENAI_API_KEY"), (404, "base URL"), (400, "fails every request")]
)
def test_a_server_that_refuses_everything_stops_the_run_and_spares_the_file(status, advice):
    Path("saved.jsonl").write_text("kept")
    with serving(lambda _: (status, {"error": {"message": f"wrong key {KEY}"}})) as server:
        outcome = CliRunner().invoke(main, command(server.url, "--save=saved.jsonl", "--trials=100"))
    assert outcome.exit_code == 1 and advice in outcome.stderr and KEY not in outcome.output
    assert Path("saved.jsonl").read_text() == "kept" and len(server.requests) < 50


def test_resuming_plays_again_only_what_the_server_failed():
    def two_faults(request):
        return {"kymmoy": (503, {}), "cocum": completion("x" * 5000)}.get(wanted(request)) or clerk(request)

    with serving(two_faults) as server:
        assert play(server)["errors"] == {"reply too long": 1, "server error": 1}
    with serving(clerk) as server:
        assert play(server, resume=True)["errors"] == {"reply too long": 1}
        assert set(map(wanted, server.requests)) - {None} == {"kymmoy"}
        with pytest.raises(InputError, match="holds 6 of the 6 dialogs"):
            play(server)
        assert play(server, resume=False)["errors"] == {}


def test_a_killed_run_resumes_to_the_same_report_and_file():
    stalled, released = threading.Event(), threading.Event()

    def stall(request):
        stalled.set(), released.wait(60)
        return clerk(request)

    arguments = ("--save=saved.jsonl", "--concurrency=1", "--json")
    with serving(failing(stall, "anatolia")) as server:
        program = [sys.executable, "-c", "from multiwoz_env.cli import main; main()"]
        with subprocess.Popen([*program, *command(server.url, *arguments)]) as process:
            assert stalled.wait(300)
            second = CliRunner().invoke(main, command(server.url, *arguments, "--resume"))
            process.kill()
        released.set()
    assert "another run is saving" in second.stderr and len(saved()) == 3
    with Path("saved.jsonl").open("a") as file:
        file.write(json.dumps(saved()[0])[:200])
    with serving(clerk) as server:
        assert "--resume" in CliRunner().invoke(main, command(server.url, *arguments)).stderr
        resumed = CliRunner().invoke(main, command(server.url, *arguments, "--resume"))
        assert set(map(wanted, server.requests)) - {None} == set(NAMES[3:])
        assert json.loads(resumed.stdout) == play(server, "whole.jsonl")
    assert saved() == saved("whole.jsonl")


def test_the_commands_settings_reach_the_server_and_the_report_is_shown_again():
    Path("prompt.txt").write_bytes("\ufeffBe brief.\r\nBe kind.\r\n".encode())
    settings = ("--prompt=prompt.txt", "--temperature=0", "--max-tokens=99", '--extra-body={"top_k": 3}')
    with serving(clerk) as server:
        arguments = command(server.url.replace("//", "//me:secret@"), *settings, "--trials=2", "--dialogs=2")
        table = CliRunner().invoke(main, arguments).stdout
        report = CliRunner().invoke(main, [*arguments, "--json", "--save=saved.jsonl"]).stdout
        play(server, None, dialogs=1)
    first, default = server.requests[0], server.requests[-1]
    assert first["messages"][0] == {"role": "system", "content": "Be brief.\nBe kind."}
    assert (first["temperature"], first["max_completion_tokens"], first["top_k"]) == (0, 99, 3)
    assert default.keys() == {"model", "messages", "tools", "authorization"}
    assert default["authorization"] == f"Bearer {KEY}"
    assert "pass^2 100.0%" in table and "Tokens: " in table and "max_tokens 99" in table
    assert "secret" not in report + Path("saved.jsonl").read_text()
    Path("report.json").write_text(report)
    assert CliRunner().invoke(main, ["show", "report.json"]).stdout == table


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--model=m --base-url={url}", "need --text"),
        ("--text --model=m", "needs --base-url"),
        ("--text --model=m --base-url=", "must be like http"),
        ("--text --base-url={url}", "--base-url needs --model"),
        ("--text --model=m --base-url={url} --system=rule", "not both"),
        ("--text --model=m --base-url={url} --nlu=milu", "takes no nlu"),
        ("--text --model=m --base-url={url} --resume", "give the file"),
        ("--text --model=m --base-url={url} --concurrency=0", "concurrency must be"),
        ("--text --model=m --base-url={url} --timeout=nan", "timeout must be"),
        ("--text --model=m --base-url={url} --trials=101", "trials must be"),
        ("--text --model=m --base-url={url} --extra-body=[]", "a JSON object"),
        ("--text --model=m --base-url={url} --prompt=goals.json --save=goals.json", "replace the input"),
    ],
)
def test_bad_options_name_the_cause_and_send_nothing(arguments, cause):
    with serving(clerk) as server:
        outcome = CliRunner().invoke(main, ["evaluate", *arguments.format(url=server.url).split()])
    assert outcome.exit_code and cause in outcome.stderr and not server.requests


def test_the_manuals_code_runs(capsys):
    page = (ROOT / "docs" / "language-models.md").read_text(encoding="utf-8")
    with serving(lambda _: completion("Sorry, I cannot help.", finish_reason="length")) as server:
        page = page.replace("http://127.0.0.1:8080/v1", server.url)
        guide = re.search(r"```sh\n(.*?)```", page, re.DOTALL)[1].replace("\\\n", "")
        for line in re.findall(r"^multiwoz-env ([^#\n]*)", guide, re.MULTILINE):
            assert CliRunner().invoke(main, line).exit_code == 0
        assert len(saved("dialogs.jsonl")) == 50
        for block in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
            exec(block, {})
    assert "book_rate" in capsys.readouterr().out


@pytest.fixture
def paid_run():
    with serving(clerk) as server:
        play(server)
        yield server, Path("saved.jsonl").read_bytes()


def test_a_run_in_acts_replaces_neither_a_models_run_nor_one_under_way(paid_run):
    with pytest.raises(InputError, match="holds 6 of the 6 dialogs"):
        evaluate(dialogs=1, save="saved.jsonl")
    assert Path("saved.jsonl").read_bytes() == paid_run[1]
    with locked("live.jsonl"), pytest.raises(InputError, match="another run is saving"):
        evaluate(dialogs=1, save="live.jsonl")


def test_a_damaged_run_is_not_replaced_and_resumes_if_only_its_end_is_cut(paid_run):
    (server, whole), path = paid_run, Path("saved.jsonl")
    for damaged in (whole + b'{"for', whole + b"\0\0", whole[:-50] + b"\n", whole[:50] + whole[60:]):
        path.write_bytes(damaged)
        with pytest.raises(InputError, match="--restart"):
            play(server)
        assert path.read_bytes() == damaged
        if damaged[:60] == whole[:60]:
            assert play(server, resume=True)["overall"]["dialogs"] == len(GOALS)


def test_a_server_that_never_answers_in_time_stops_the_run():
    with serving(lambda request: time.sleep(0.3)) as server, pytest.raises(InputError, match="no answer in"):
        play(server, timeout=0.05)
    assert not Path("saved.jsonl").exists()


def test_what_no_request_could_carry_is_refused(monkeypatch):
    for value in (float("nan"), "\ud800", {1}):
        with pytest.raises(InputError, match="cannot be sent as JSON"):
            ChatModel("clerk", "http://127.0.0.1/v1", extra_body={"a": value})
    monkeypatch.setenv("OPENAI_API_KEY", f"{KEY}\u2019")
    with serving(clerk) as server, pytest.raises(InputError, match="OPENAI_API_KEY has a character"):
        play(server)
