"""`multiwoz-env show`, and the notes of `score`."""

import copy
import json
import re

import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st
from shared_data import ROOT

from multiwoz_env import RULES_VERSION, evaluate, versions
from multiwoz_env.cli import main
from multiwoz_env.files import read_json, read_records
from multiwoz_env.ontology import ACT_SLOTS, GENERAL_INTENTS, INTENTS

SAMPLES = ROOT / "tests" / "samples"
CONTROL = "\x1b[2J\x9b\x07\r\u202e\ud800"
OUTSIDE = {
    "Goal": {"Hotel": {"INFO": {"Name": "Avalon"}, "Reqt": {"Phone": "?"}}, "message": ["go"], "taxi": {}},
    "Turns": [
        {"Speaker": "System", "Acts": [["general", "greet", "none", None]], "Text": "Hello there."},
        {"Speaker": "USER", "Acts": [["Hotel", "Inform", "Stars", 4]], "Text": None, "end": "false"},
        {"Speaker": "user", "Acts": [["Hotel", "Request", "Phone", "?"]], "Heard": []},
    ],
}


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(*arguments):
    """In colour, as click would otherwise take escape sequences out."""
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False, color=True)


def saved(*values, name="file.json"):
    with open(name, "w") as file:
        file.writelines(json.dumps(value) + "\n" for value in values)
    return name


def numbers(output):
    return [int(number) for number in re.findall(r"^Dialog (\d+) of", output, re.MULTILINE)]


@pytest.fixture(scope="module")
def transcripts(tmp_path_factory):
    path = tmp_path_factory.mktemp("played") / "saved.jsonl"
    evaluate(system="rule-plain", dialogs=12, track="hard", save=path)
    return [value for _, value in read_records(path)]


@pytest.mark.parametrize(
    "options", ["--track noisy --ungated --max-turns 5", "--text --system rule --nlu milu"]
)
def test_an_evaluation_is_shown_as_it_was_printed(options):
    command = ("evaluate", "--dialogs", 4, *options.split())
    report = json.loads(run(*command, "--json", "--save", "dialogs.jsonl").stdout)
    assert run("show", saved(report)).stdout == run(*command).stdout
    assert run("show", saved(report, report)).stdout.count("agenda against rule") == 2
    dialogs = run("show", "dialogs.jsonl").stdout
    assert numbers(dialogs) == [1, 2, 3, 4] and "Note" not in dialogs


def test_a_leaderboard_is_shown_as_it_was_printed_and_its_pages_come_back(tmp_path):
    played = run("leaderboard", "--user=agenda", "--system=rule", "--system=absent", "--dialogs=3")
    shown = run("show", "leaderboard/leaderboard.json", "--out", "again")
    assert shown.stdout.startswith(played.stdout) and "The system absent is left out" in shown.stdout
    first, again = tmp_path / "leaderboard", tmp_path / "again"
    for name in ("leaderboard.json", "leaderboard.md"):
        assert (again / name).read_bytes() == (first / name).read_bytes()
    page = re.sub(
        r'(?s)<section class="card">\n<h3>Sample.*?</section>\n', "", (first / "leaderboard.html").read_text()
    )
    assert (again / "leaderboard.html").read_text() == page


def with_more(value):
    """A result as other rules might store it, with one more score and one more cause of failure."""
    if isinstance(value, list):
        return list(map(with_more, value))
    if not isinstance(value, dict):
        return value
    value = {key: with_more(item) for key, item in value.items()}
    if "intervals" in value:
        value |= {"novel_f1": 0.4321, "intervals": value["intervals"] | {"novel_f1": [0.4, 0.5]}}
    if "failures" in value:
        value["failures"] |= {"novel cause": 3}
    return value


def test_tables_and_pages_show_the_scores_and_causes_that_are_stored(tmp_path):
    table = run("show", saved(with_more(read_json(SAMPLES / "evaluation.json")))).stdout
    assert re.search(r"novel_f1 +0.432 \(0.400-0.500\)", table) and "novel cause 3" in table
    board = with_more(read_json(SAMPLES / "leaderboard.json"))
    assert re.search(r"novel F1\n.*\n.* 0.432\n", run("show", saved(board)).stdout)
    table = run("show", saved(board | {"ranked_by": ["novel_f1", "turns"]}), "--out", "pages").stdout
    assert "Ranked by novel F1, then turns." in table and "0.432 (0.400-0.500)" in table
    page = (tmp_path / "pages/leaderboard.html").read_text()
    assert "ranked by novel F1, then turns" in page and "<b>0.432</b>" in page and "novel cause: 3" in page


def test_transcripts_can_be_narrowed_to_the_failed_or_to_one(transcripts):
    path = saved(*transcripts)
    failed = [n for n, each in enumerate(transcripts, 1) if not each["verdict"]["strict_success"]]
    passed = min(set(range(1, 13)) - set(failed))
    assert failed and numbers(run("show", path).stdout) == list(range(1, 13))
    shown = run("show", path, "--failed").stdout
    assert numbers(shown) == failed and shown.endswith(f"{len(failed)} of 12 failed.\n")
    assert numbers(run("show", path, "--dialog", 12).stdout) == [12]
    assert run("show", path, "--dialog", passed, "--failed").stdout == "0 of 1 failed.\n"


def test_an_outside_transcript_is_shown_in_the_projects_spelling():
    shown = run("show", saved([OUTSIDE])).stdout
    assert re.findall(r"(?m)^ (\d) (user|system)", shown) == [("1", "system"), ("2", "user"), ("3", "user")]
    for part in ("wants name=avalon; asks for phone", "Hello there.", "[hotel-inform(stars=4)]", "heard as"):
        assert part in shown
    assert "strict_success no" in shown and "Note" not in shown and "None" not in shown


def test_dialogs_of_an_own_database_need_it(tmp_path):
    (tmp_path / "db").mkdir()
    saved([{"name": "north station", "address": "1 road", "phone": "1"}], name="db/police_db.json")
    evaluate(goals=[{"police": {"reqt": ["address"]}}], database="db", save="saved.jsonl")
    assert "played on the database sha256:" in run("show", "saved.jsonl").stderr
    assert "1 road" in run("show", "saved.jsonl", "--database", "db").stdout


@pytest.mark.parametrize("command", ["show", "score"])
def test_other_rules_and_other_verdicts_are_noted(command, transcripts, monkeypatch):
    assert "Note" not in run(command, saved(*transcripts)).output
    forged = copy.deepcopy(transcripts)
    forged[2]["verdict"] |= {"turns": 99, "score_of_old": 1}
    output = run(command, saved(*forged)).output
    assert "1 of 12 transcripts: the stored verdict is not today's" in output
    assert "line 3: turns was 99, and is" in output and "rules version" not in output

    monkeypatch.setattr(versions, "RULES_VERSION", RULES_VERSION + 1)
    output = run(command, saved(*transcripts, OUTSIDE)).output
    assert f"12 of 13 transcripts: played under rules version {RULES_VERSION}," in output
    assert len(list(map(json.loads, run("score", "file.json", "--json").stdout.splitlines()))) == 13
    assert "Note: played under rules version 0" in run("show", SAMPLES / "evaluation.json").stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("transcripts.jsonl --dialog 5", "no dialog 5: the last is 4"),
        ("transcripts.jsonl --out pages", "--out needs"),
        ("evaluation.json --out pages", "--out needs"),
        ("leaderboard.json --force", "--force goes with --out"),
        ("leaderboard.json --failed", "need transcripts"),
        ("goals.jsonl", "neither transcripts"),
        ("checkpoint-0/checkpoint.json", "not a result"),
    ],
)
def test_what_does_not_fit_the_file_is_refused(arguments, message, tmp_path):
    name, *options = arguments.split()
    outcome = run("show", SAMPLES / name, *options)
    assert outcome.exit_code and message in outcome.stderr and not list(tmp_path.iterdir())


def test_the_order_of_keys_moves_no_column():
    stored = read_json(SAMPLES / "evaluation.json")
    stored["by_domains"] = dict(reversed(stored["by_domains"].items()))
    assert run("show", saved(stored)).stdout == run("show", SAMPLES / "evaluation.json").stdout


def test_a_newer_format_is_refused():
    assert "upgrade" in run("show", saved({"format": 99})).stderr


def places(value, path=()):
    items = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, item in items:
        yield (*path, key), item
        yield from places(item, (*path, key))


def changed(value, path, new):
    value = inner = copy.deepcopy(value)
    for key in path[:-1]:
        inner = inner[key]
    if new is ...:
        del inner[path[-1]]
    else:
        inner[path[-1]] = new
    return value


def stored_files():
    text = {"text_version": 0, "user_templates": "test", "mined_templates": {"count": 1}, "nlu": "milu"}
    evaluation = read_json(SAMPLES / "evaluation.json")
    evaluation["overall"]["dstc8"] = {"f1": 0.5}
    transcript = OUTSIDE | {
        "format": 0,
        "database": "embedded",
        "rules_version": 0,
        "verdict": {"failure": "x"},
    }
    mix = {"by_user": {"terse": evaluation["by_domains"]["2"]}, "private": True, "system_rules_version": 1}
    return [evaluation | text | mix, *map(read_json, sorted(SAMPLES.glob("leaderboard*.json"))), transcript]


@pytest.mark.parametrize("stored", stored_files(), ids=["evaluation", "format 1", "format 0", "transcript"])
def test_stored_text_does_not_act_on_the_terminal(stored):
    escaped = 0
    for path, old in places(stored):
        if isinstance(old, str):
            outcome = run("show", saved(changed(stored, path, old + CONTROL[:-1])))
            assert outcome.output.replace("\n", "").isprintable(), path
            escaped += "\\x1b[2J" in outcome.output
    assert escaped >= 2


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.data())
def test_a_mangled_file_is_shown_or_refused_in_one_line(data):
    stored = data.draw(st.sampled_from(stored_files()))
    path, _ = data.draw(st.sampled_from(list(places(stored))))
    values = [..., None, True, -1, 10**400, float("nan"), "", "{x}", CONTROL, [], [1], {}, {CONTROL: 1}]
    mangled = changed(stored, path, data.draw(st.sampled_from(values)))
    options = ("--out", "pages", "--force") if mangled.get("kind") == "leaderboard" else ()
    outcome = run("show", saved(mangled), *options)
    assert outcome.output.replace("\n", "").isprintable()
    assert outcome.exit_code == 0 or (outcome.stdout, outcome.stderr.count("\n")) == ("", 1)


@pytest.mark.parametrize("speaker", ["user", "system"])
def test_either_side_may_say_any_act(speaker):
    turns = [
        {"speaker": speaker, "acts": [[domain, intent, slot, value] for slot in slots]}
        for domain, slots in ACT_SLOTS.items()
        for intent in INTENTS
        for value in ("none", "{0}")
        if (domain == "general") == (intent in GENERAL_INTENTS)
    ]
    assert run("show", saved(OUTSIDE | {"Turns": turns})).stdout.count(f" {speaker} ") == len(turns)


@pytest.mark.parametrize(("end", "turns"), [("false", 2), ("No", 2), (0, 2), ("TRUE", 1), (1, 1)])
def test_score_and_show_read_a_foreign_turns_keys_alike(end, turns, tmp_path):
    said = [{"speaker": "user", "acts": [], "end": end}] + [
        {"speaker": "system", "acts": [], "answered": True}
    ] * 2
    (path := tmp_path / "theirs.json").write_text(
        json.dumps({"goal": {"police": {"reqt": ["phone"]}}, "turns": said})
    )
    assert f"turns {turns}" in " ".join(CliRunner().invoke(main, ["show", str(path)]).output.split())
