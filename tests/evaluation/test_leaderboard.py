import copy
import html
import json
import re
import sys
from html.parser import HTMLParser

import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st
from shared_data import ROOT

from multiwoz_env import TRACKS, InputError, evaluate, versions
from multiwoz_env.cli import main
from multiwoz_env.engine.policies import policy_names
from multiwoz_env.engine.suites import BENCHMARK_FILE
from multiwoz_env.evaluation.leaderboard import Leaderboard, play_leaderboard
from multiwoz_env.evaluation.leaderboard import entries as leaderboard_entries
from multiwoz_env.evaluation.leaderboard.ranking import PANELS, RANKED_BY
from multiwoz_env.evaluation.leaderboard.verify import verify_result
from multiwoz_env.evaluation.pages import html_page, markdown_page, terminal_tables

MARKUP = "<script>alert(1)</script> | `x` *y* _z_ [a](http://b) www.c &amp; \\"
ENTRIES = f"""
import numpy as np
from multiwoz_env.ontology import ACTS

print("imported")

def silent():
    return lambda observations: np.zeros((len(observations), 172))

def ungated():
    def policy(observations):
        return np.ones((len(observations), 172))
    policy.gated = False
    return policy

def quitter():
    return lambda observations: np.eye(80)[[-1] * len(observations)]

def raises():
    return lambda observations: 1 / 0

def exits():
    raise SystemExit(3)

def misshapen():
    return lambda observations: np.zeros(3)

def squeezes():
    return lambda observations: np.zeros((len(observations), 172)).squeeze()

def markup():
    raise ValueError({MARKUP!r} + "\\n\\x1b[2J\\ud800")

calls = iter(range(25))

def tires():
    return lambda observations: np.zeros((len(observations), 172)) * next(calls)

class Fidget:
    def __init__(self):
        self.rng = np.random.default_rng(0)
    def __call__(self, observations):
        return self.rng.random((len(observations), 172)) < 0.1

class FidgetingTalker(Fidget):
    def reset(self):
        pass
    def respond(self, acts):
        return [["general", "reqmore", "none", "none"]] * int(self.rng.integers(9))

class Team:
    private, agent = True, None
    def act(self, observations, rows, first):
        (agent,) = observations
        assert self.agent in (None, agent), "one copy played two agents"
        self.agent = agent
        return {{agent: np.ones((len(rows), len(ACTS[agent])))}}

class BrokenTeam(Team):
    def act(self, observations, rows, first):
        return 1 / 0

class UncopyableTeam(Team):
    def __init__(self):
        self.calls = (call for call in range(3))

class Talker:
    def reset(self, goal=None):
        return goal
    def respond(self, acts):
        return [["hotel", "inform", "name", "<script>\\ud800"], ["general", "bye", "none", "none"]]

class Chooser(Talker):
    def reset(self, goal):
        return {{"police": {{"reqt": ["phone"]}}}}

class Stammerer(Talker):
    def respond(self, acts):
        return [["hotel", "inform", "colour", "red"]]
"""
SMALL = ["--user=agenda", "--user=random", "--system=rule", "--system=say-everything", "--dialogs=20"]


@pytest.fixture(autouse=True)
def own_module(tmp_path, monkeypatch):
    (tmp_path / "mine.py").write_text(ENTRIES)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    yield
    sys.modules.pop("mine", None)


def run(*arguments):
    outcome = CliRunner().invoke(main, list(map(str, arguments)))
    assert outcome.exception is None or isinstance(outcome.exception, SystemExit), outcome.exception
    return outcome


def play(users=("agenda",), systems=("rule",), track="standard", dialogs=20):
    board = play_leaderboard(users, systems, [track], dialogs=dialogs)
    return board, board.result["tracks"][0]


def names(track, side):
    return [row["name"] for row in track[side]["standings"]]


def saved(value, path):
    path.write_text(json.dumps(value))
    return path


def test_by_default_every_registered_policy_plays_every_track(monkeypatch):
    load = leaderboard_entries.load_policy
    monkeypatch.setattr(leaderboard_entries, "load_policy", lambda _, *rest: load("random", *rest))
    result = json.loads(run("leaderboard", "mine:silent", "--dialogs", 2, "--json").stdout)
    assert [track["track"] for track in result["tracks"]] == list(TRACKS)
    for track in result["tracks"]:
        assert [(pair["user"], pair["system"]) for pair in track["pairs"]] == [
            (user, system)
            for user in policy_names("user")
            for system in [*policy_names("system"), "mine:silent"]
        ]


@pytest.mark.parametrize("name", TRACKS)
def test_each_pair_scores_as_evaluate_does(name):
    _, track = play(["agenda", "random"], ["rule", "mine:ungated"], name)
    assert [pair["gated"] for pair in track["pairs"]] == [name != "trip", False] * 2
    for pair in track["pairs"]:
        alone = evaluate(pair["user"], pair["system"], dialogs=20, track=name)
        assert (pair["overall"], pair["failures"]) == (alone["overall"], alone["failures"])
    for key in ("goals_digest", "references", "linked_goals"):
        assert track[key] == alone[key]


def test_users_outside_the_panel_move_no_score():
    _, alone = play(["agenda"], ["say-everything", "rule"])
    _, among = play(["random", "population", "agenda", "mine:quitter"], ["say-everything", "rule"])
    assert among["systems"] == alone["systems"]
    assert names(among, "systems") == ["rule", "say-everything"]
    assert (among["systems"]["ranked_over"], among["users"]["ranked_over"]) == (["agenda"], ["rule"])
    assert set(names(among, "users")[:2]) == {"agenda", "population"}


def test_a_system_scores_its_mean_over_the_panel_and_heldout_is_shown_alone():
    board, track = play([*PANELS["user"], "random"], ["rule-plain"], "hard")
    scores = {pair["user"]: pair["overall"]["strict_f1"] for pair in track["pairs"]}
    pooled = track["systems"]["standings"][0]["scores"]["strict_f1"]
    assert pooled == pytest.approx(sum(scores[user] for user in PANELS["user"]) / 8)
    assert track["systems"]["missing"] == [] and abs(pooled - scores["heldout"]) > 0.01
    for text in views(board):
        assert re.search(rf"(?s)with heldout.*?{pooled:.3f} \S+[\s|]+{scores['heldout']:.3f}", text)


def views(board):
    return terminal_tables(board.result), markdown_page(board.result), Page(html_page(board)).text


def test_every_view_says_which_of_a_panel_did_not_play(monkeypatch):
    load = leaderboard_entries.load_policy
    monkeypatch.setattr(leaderboard_entries, "load_policy", lambda _, *rest: load("random", *rest))
    for text in views(play(PANELS["user"], PANELS["system"], dialogs=2)[0]):
        assert "Incomplete" not in text
    for text in views(play(PANELS["user"][:-2], ["rule"], dialogs=2)[0]):
        assert re.findall("Incomplete panel: (.*) did not play", text) == ["careless, heldout", "mappo"]


def test_private_systems_are_marked_and_ranked_apart():
    board, track = play(["agenda", "terse"], ["mine:Team", "random", "rule"], "trip")
    rows = track["systems"]["standings"]
    assert [(row["name"], row["private"], row["rank"], len(row["leads"])) for row in rows] == [
        ("rule", False, 1, 1),
        ("random", False, 2, 0),
        ("mine:Team", True, 1, 0),
    ]
    alone = evaluate("agenda", "mine:Team", dialogs=20, track="trip")
    assert track["pairs"][0]["overall"] == alone["overall"]
    assert all("turns" in sample for sample in board.samples["trip"])
    for text in views(board):
        assert text.index("random") < text.index("Private systems") < text.index("mine:Team")


@pytest.mark.parametrize("system", ["mine:Fidget", "mine:FidgetingTalker"])
def test_an_entry_brings_nothing_from_one_pair_to_the_next(system):
    alone, second = (play(users, [system])[1]["pairs"][-1] for users in (["terse"], ["agenda", "terse"]))
    assert alone == second


@pytest.mark.parametrize(
    ("role", "name", "error"),
    [
        ("system", "mine:raises", "ZeroDivisionError"),
        ("user", "mine:raises", "ZeroDivisionError"),
        ("system", "mine:exits", "SystemExit"),
        ("system", "mine:misshapen", "must have shape"),
        ("user", "mine:misshapen", "must have shape"),
        ("system", "mine:BrokenTeam", "ZeroDivisionError"),
        ("system", "mine:UncopyableTeam", "generator"),
        ("user", "terse=0,mine:raises=1", "ZeroDivisionError"),
        ("system", "mine:absent", "cannot load"),
        ("system", "rul", "did you mean 'rule'"),
        ("user", "mine:Stammerer", "unknown hotel slot"),
        ("user", "mine:Chooser", "a goal of its own"),
    ],
)
def test_a_failing_entry_is_reported_and_the_rest_go_on(role, name, error):
    sound = {
        "user": ["mine:Talker", "mine:quitter", "agenda"],
        "system": ["mine:silent", "mine:Talker", "rule"],
    }
    entered = sound | {role: [name, *sound[role]]}
    _, track = play(entered["user"], entered["system"], dialogs=3)
    ((blamed, text),) = [((item["role"], item["name"]), item["error"]) for item in track["errors"]]
    assert blamed == (role, name) and error in text
    assert track == play(sound["user"], sound["system"], dialogs=3)[1] | {"errors": track["errors"]}


def test_an_entry_that_fails_late_loses_its_earlier_pairs():
    _, track = play(["agenda", "random"], ["mine:tires", "rule"])
    assert [error["name"] for error in track["errors"]] == ["mine:tires"]
    assert {pair["system"] for pair in track["pairs"]} == {"rule"}


def test_samples_are_the_dialogs_that_were_scored(tmp_path):
    board, _ = play(["agenda"], ["rule-plain"], "noisy", dialogs=300)
    evaluate("agenda", "rule-plain", dialogs=300, track="noisy", save=tmp_path / "all.jsonl")
    scored = run("score", tmp_path / "all.jsonl", "--json").stdout.splitlines()
    samples = board.samples["noisy"]
    assert [sample["scores"]["strict_success"] for sample in samples] == [True, False]
    for sample in samples:
        assert sample["scores"] == json.loads(scored[sample["number"] - 1])
        assert len(sample["turns"]) == 2 * sample["scores"]["turns"]


def test_a_sample_that_cannot_be_recorded_says_why():
    board, track = play(systems=["mine:squeezes"])
    assert names(track, "systems") == ["mine:squeezes"]
    assert "must have shape (1, 172)" in html_page(board)


def test_the_command_writes_three_files_and_keeps_its_json_clean(tmp_path):
    outcome = run("leaderboard", "mine:silent", "mine:raises", *SMALL, "--json", "--out", "my résultats")
    folder = tmp_path / "my résultats"
    assert outcome.exit_code == 0
    assert json.loads(outcome.stdout) == json.loads((folder / "leaderboard.json").read_text())
    assert (
        "The system mine:raises is left out of standard, noisy, hard, trip: ZeroDivisionError"
        in outcome.stderr
    )
    for page in ("leaderboard.md", "leaderboard.html"):
        assert "mine:silent" in (folder / page).read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--user agenda --system mine:raises", "no pair could be played"),
        ("--dialogs 0", "dialogs must be a whole number"),
        ("--goals generated --dialogs 9000000", "over the limit"),
        ("--goals nowhere.jsonl", "nowhere.jsonl"),
        ("--out mine.py", "is a file"),
        ("--verify nowhere.json", "No such file"),
        ("--verify nowhere.json --seed 1", "--seed does not go with --verify"),
    ],
)
def test_bad_arguments_are_named_and_nothing_is_written(arguments, message, tmp_path):
    outcome = run("leaderboard", *arguments.split())
    assert outcome.exit_code != 0 and message in outcome.stderr
    assert not (tmp_path / "leaderboard").exists()


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attributes)

    def handle_data(self, data):
        self.text += data


def test_names_errors_and_values_stay_text_and_the_page_fetches_nothing(tmp_path, monkeypatch):
    name, load = f'" onclick="{MARKUP}', leaderboard_entries.load_policy
    monkeypatch.setattr(
        leaderboard_entries, "load_policy", lambda spec, *rest: load(spec.replace(name, "mine:Talker"), *rest)
    )
    outcome = run("leaderboard", "--user", name, "--system", name, "--system", "mine:markup", "--dialogs", 2)
    assert outcome.exit_code == 0 and "\x1b" not in outcome.output

    source = (tmp_path / "leaderboard/leaderboard.html").read_text(encoding="utf-8")
    page = Page(source)
    assert name in page.text and f"ValueError: {MARKUP}" in page.text and "name=<script>" in page.text
    assert "script" not in page.tags and not page.attributes & {"onclick", "src", "href"}
    assert "url(" not in source and "@import" not in source

    markdown = (tmp_path / "leaderboard/leaderboard.md").read_text(encoding="utf-8")
    assert not [mark for mark in ("<", "`", "*", "[", "\\", "_z", "://", "www.") if mark in markdown]
    cells = [html.unescape(cell).strip() for cell in markdown.split("|")]
    assert name in cells and any(cell.startswith(f"ValueError: {MARKUP}") for cell in cells)


def test_a_lead_in_doubt_is_marked_on_both_pages():
    board, track = play(systems=["rule", "random"])
    assert "| 1 ~" not in markdown_page(board.result) and "not clear of" not in html_page(board)
    track["systems"]["standings"][0]["leads"][0]["supported"] = False
    assert "| 1 ~" in markdown_page(board.result) and "not clear of random" in html_page(board)


@pytest.fixture(scope="module")
def results():
    return {
        "leaderboard": play(["agenda", "random"], ["rule", "random"], "noisy", 5)[0].result,
        "evaluation": evaluate(dialogs=5, track="noisy"),
    }


@pytest.mark.parametrize("goals", ["benchmark", "generated"])
def test_both_kinds_of_result_verify(goals, tmp_path):
    run("leaderboard", "mine:raises", *SMALL, "--goals", goals, "--seed", 4)
    outcome = run("leaderboard", "--verify", "leaderboard/leaderboard.json")
    assert outcome.exit_code == 0 and "320 dialogs" in outcome.stdout
    assert '"mine:raises" had failed' in outcome.stdout

    printed = run(
        "evaluate", "--goals", goals, "--dialogs", 9, "--ungated", "--max-turns", 5, "--json"
    ).stdout
    (tmp_path / "one.json").write_text(printed.replace("\n", "\r\n"), encoding="utf-16")  # as PowerShell's >
    outcome = run("leaderboard", "--verify", "one.json")
    assert outcome.exit_code == 0 and "max_turns is 5, where the standard track has" in outcome.stdout


@pytest.mark.parametrize(
    "arguments",
    [
        {"track": "trip"},
        {"track": "trip", "references": False},
        {"linked_goals": True, "references": True},
        {"user": "terse=3, chatty=1"},
        {"user": {"terse": 0.5, "heldout": 2}},
        {"user": {"terse": 1}},
        {"user": ["terse"]},
        {"user": ["terse", "terse", "fickle"]},
    ],
    ids=str,
)
def test_trips_and_mixes_verify(arguments, tmp_path):
    result = evaluate(dialogs=20, **arguments)
    verdict = verify_result(saved(result, tmp_path / "r.json"))
    assert verdict.mismatches == [] and bool(verdict.notes) == ("references" in arguments)
    for user in result.get("by_user", ()):
        assert not is_verified(changed(result, ("by_user", user, "turns"), 1.5), tmp_path / "r.json")


def test_each_track_has_its_own_goals(tmp_path):
    result = play_leaderboard(["agenda"], ["rule"], ["hard", "trip"], dialogs=3).result
    forged = changed(result, ("tracks", 1, "goals_digest"), result["tracks"][0]["goals_digest"])
    with pytest.raises(InputError, match="other goals"):
        verify_result(saved(forged, tmp_path / "r.json"))


@pytest.mark.parametrize("command", [["leaderboard", "--system", "rule"], ["evaluate"]])
def test_verifying_a_mix_imports_only_the_members_that_are_named(command, tmp_path):
    printed = run(*command, "--user", "terse=1,mine:quitter=2", "--dialogs", 9, "--json").stdout
    (tmp_path / "r.json").write_text(printed)
    del sys.modules["mine"]
    outcome = run("leaderboard", "--verify", "r.json", "--user", "terse")
    assert outcome.exit_code == 1 and '--user "mine:quitter"' in outcome.stderr and "mine" not in sys.modules
    assert run("leaderboard", "--verify", "r.json", "--user", "mine:quitter").exit_code == 0


def places(value, path=()):
    items = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, item in items:
        yield (*path, key), item
        yield from places(item, (*path, key))


def changed(result, path, value):
    result = inner = copy.deepcopy(result)
    for key in path[:-1]:
        inner = inner[key]
    if value is ...:
        del inner[path[-1]]
    else:
        inner[path[-1]] = value
    return result


def is_verified(result, path):
    try:
        verdict = verify_result(saved(result, path))
    except InputError as error:
        assert str(error).startswith(str(path))
        return False
    return not verdict.mismatches and not verdict.notes


@pytest.mark.parametrize("kind", ["leaderboard", "evaluation"])
def test_a_change_to_any_kind_of_figure_is_caught(kind, results, tmp_path):
    assert is_verified(results[kind], tmp_path / "r.json")
    figures = {
        tuple(key for key in path if isinstance(key, str))[-2:]: (path, value)
        for path, value in places(results[kind])
        if type(value) in (int, float)
    }
    assert len(figures) > 30
    for path, value in figures.values():
        nudged = value + (1 if type(value) is int else 1e-6)
        assert not is_verified(changed(results[kind], path, nudged), tmp_path / "r.json"), path


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.data())
def test_a_mangled_result_is_refused_without_a_crash(results, tmp_path_factory, data):
    result = results[data.draw(st.sampled_from(sorted(results)))]
    path, old = data.draw(st.sampled_from([place for place in places(result) if len(place[0]) < 6]))
    new = data.draw(
        st.sampled_from([..., None, True, -1, 10**400, float("nan"), "", "x:y", "\0", [], [1], {}])
    )
    harmless = path == ("package_version",) or old == new
    verified = is_verified(changed(result, path, new), tmp_path_factory.getbasetemp() / "mangled.json")
    assert harmless or not verified


def test_a_mismatch_is_placed_and_the_exit_is_not_zero(results, tmp_path):
    forged = changed(results["leaderboard"], ("tracks", 0, "pairs", 1, "overall", "turns"), 1.5)
    outcome = run("leaderboard", "--verify", saved(forged, tmp_path / "r.json"))
    assert outcome.exit_code == 1
    assert "noisy.pairs[agenda, random].overall.turns: the file has 1.5" in outcome.stdout


@pytest.mark.parametrize("command", [["leaderboard", "--user", "agenda"], ["evaluate"]])
def test_verifying_imports_only_what_the_command_line_names(command, tmp_path):
    printed = run(*command, "--system", "mine:silent", "--dialogs", 3, "--json").stdout
    (tmp_path / "r.json").write_text(printed.removeprefix("imported\n"))
    del sys.modules["mine"]
    for others in ([], ["mine:raises"]):
        outcome = run("leaderboard", "--verify", "r.json", *others)
        assert outcome.exit_code == 1 and '--system "mine:silent"' in outcome.stderr
        assert "mine" not in sys.modules
    assert run("leaderboard", "--verify", "r.json", "--system", "mine:silent").exit_code == 0

    sys.modules["mine"].silent = sys.modules["mine"].raises
    outcome = run("leaderboard", "--verify", "r.json", "mine:silent")
    assert outcome.exit_code == 1 and "ZeroDivisionError" in outcome.stdout


def test_moved_goals_are_known_by_their_digest(tmp_path):
    lines = BENCHMARK_FILE.read_text().splitlines(keepends=True)
    (tmp_path / "goals.jsonl").write_text("".join(lines[:3]))
    (tmp_path / "other.jsonl").write_text("".join(lines[3:6]))
    result = evaluate(goals="goals.jsonl")
    path = saved(result, tmp_path / "r.json")
    (tmp_path / "goals.jsonl").rename("moved.jsonl")
    assert "--goals" in run("leaderboard", "--verify", path).stderr
    assert "other goals" in run("leaderboard", "--verify", path, "--goals", "other.jsonl").stderr
    assert run("leaderboard", "--verify", path, "--goals", "moved.jsonl").exit_code == 0

    saved(result | {"goals": "benchmark"}, path)
    assert "other goals" in run("leaderboard", "--verify", path, "--goals", "moved.jsonl").stderr


def test_an_own_database_must_be_given_again(tmp_path):
    (tmp_path / "db").mkdir()
    saved([{"name": "north station", "address": "1 road", "phone": "1"}], tmp_path / "db/police_db.json")
    path = saved(evaluate(dialogs=3, database="db"), tmp_path / "r.json")
    assert "--database" in run("leaderboard", "--verify", path).stderr
    assert run("leaderboard", "--verify", path, "--database", "db").exit_code == 0


@pytest.mark.parametrize(
    ("key", "message"),
    [("format", "upgrade"), ("rules_version", "rules version 99"), ("text_version", "--text")],
)
def test_a_result_that_this_release_cannot_replay_says_so(key, message, results, tmp_path):
    with pytest.raises(InputError, match=message):
        verify_result(saved(results["leaderboard"] | {key: 99}, tmp_path / "r.json"))


@pytest.mark.parametrize("name", ["leaderboard.json", "evaluation.json"])
def test_verifying_older_rules_names_the_release_to_install(name, monkeypatch):
    monkeypatch.setattr(versions, "RULES_VERSION", 7)
    outcome = run("leaderboard", "--verify", ROOT / "tests/samples" / name)
    assert outcome.exit_code == 1 and "rules version 0" in outcome.stderr
    assert "install multiwoz_env 0.1.0" in outcome.stderr


def test_every_earlier_version_of_the_rules_has_its_release():
    assert set(versions.RELEASE_OF_RULES) >= {0, *range(versions.RULES_VERSION)}


def test_a_result_that_does_not_name_its_ranking_has_the_first_rules(results):
    stored = json.loads((ROOT / "tests/samples/leaderboard.json").read_text())
    assert "ranked by strict success, then inform F1, then turns" in html_page(Leaderboard(stored, {}))
    assert results["leaderboard"]["ranked_by"] == list(RANKED_BY)


def test_verifying_notes_a_gate_that_the_track_does_not_have(tmp_path):
    for track, notes in [("trip", ["gated is True, where the trip track has False"]), ("hard", [])]:
        report = evaluate(system="rule-team", track=track, gated=track == "trip", dialogs=3)
        assert verify_result(saved(report, tmp_path / f"{track}.json")).notes == notes


def test_an_entry_that_now_fails_keeps_its_stored_results(tmp_path, monkeypatch):
    arguments = ["leaderboard", *SMALL, "--system=mine:silent", "--track=standard", "--out=board"]
    assert run(*arguments).exit_code == 0
    before = (tmp_path / "board" / "leaderboard.json").read_bytes()
    monkeypatch.delattr(sys.modules["mine"], "silent")
    assert "'mine:silent' on standard, which now failed" in run(*arguments).output
    assert (tmp_path / "board" / "leaderboard.json").read_bytes() == before
    assert run(*arguments, "--force").exit_code == run(*arguments).exit_code == 0
