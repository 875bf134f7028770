"""The text game for an outside system."""

import json
import pickle
import subprocess
import sys
import warnings

import gymnasium
import pytest
from click.testing import CliRunner
from gymnasium.utils.env_checker import check_env
from text.assistant import Assistant

import multiwoz_env
from multiwoz_env import InputError, ResetNeeded, evaluate_text
from multiwoz_env.cli import main
from multiwoz_env.text_game.listener import MAX_TEXT_LENGTH

PHONE = {"restaurant": {"info": {"name": "cote"}, "reqt": ["phone"]}}
TABLE = {
    "restaurant": {
        "info": {"food": "french", "area": "centre"},
        "book": {"day": "monday", "people": "2", "time": "19:00"},
    }
}
TAXI = {
    "taxi": {"info": {"departure": "cote", "destination": "avalon", "leaveAt": "10:00"}, "reqt": ["phone"]}
}


def repeat(env, goal, reply):
    env.reset(seed=0, options={"goal": goal})
    while not env.step(reply)[2]:
        pass
    return env.score()


class TableBooker:
    def connect(self, tools):
        self.tools = tools

    def reset(self):
        self.reference = None

    def respond(self, text):
        [row] = self.tools.search("restaurant", name="cote")
        receipt = self.tools.book("restaurant", **row, day="monday", people=2, time="7pm")
        return f"Your reference number is {receipt['ref']}."


def test_gymnasiums_checker_passes_without_warnings():
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        check_env(gymnasium.make("MultiWOZ/Text-v0").unwrapped, skip_render_check=True)


def test_another_venues_phone_number_is_no_answer():
    env = multiwoz_env.text_env()
    assert repeat(env, PHONE, "The phone number is 01223311053.")["strict_success"]
    assert (
        repeat(env, PHONE, "The phone number is 01223365599.")["failure"] == "wrong answer: restaurant phone"
    )


def test_an_invented_booking_is_no_booking():
    env = multiwoz_env.text_env()
    scores = repeat(env, TABLE, "I have booked you in at cote under the reference A2BCDEFG.")
    assert ["booking", "book", "ref", "A2BCDEFG"] in env.transcript()["turns"][1]["acts"]
    assert (scores["success"], scores["failure"]) == (False, "booking missing: restaurant")
    assert repeat(env, TAXI, "The taxi can be reached on 07700000001.")["failure"] == "booking missing: taxi"
    assert multiwoz_env.score_transcripts([env.transcript()]) == [env.score()]


def test_a_transcript_holds_the_words_and_scores_as_the_dialog_did():
    env = multiwoz_env.text_env()
    for seed in range(12):
        Assistant(env, "plain").play(seed)
        transcript = json.loads(json.dumps(env.transcript()))
        assert multiwoz_env.score_transcripts([transcript]) == [env.score()]
    assert all(turn["text"] for turn in transcript["turns"][:-1])


def test_the_dialog_ends_at_the_goodbye_and_pays_the_team_reward():
    env = multiwoz_env.text_env(render_mode="ansi")
    env.reset(seed=0, options={"goal": PHONE})
    done, total = False, 0
    while not done:
        _, reward, done, _, info = env.step("The phone number is 01223311053.")
        total += reward
    assert info == {"is_success": True, "success": True, "strict_success": True}
    assert total == 20 + 5 - env.score()["turns"]
    assert "The phone number is 01223311053." in env.render()
    with pytest.raises(ResetNeeded):
        env.step("Goodbye.")


def test_a_dialog_can_be_cut_short():
    env = multiwoz_env.text_env(max_cycles=2)
    env.reset(seed=0)
    assert [env.step("")[2:4] for _ in range(2)] == [(False, False), (False, True)]


def test_a_seed_fixes_the_words_and_a_pickled_env_goes_on_alike():
    env = multiwoz_env.text_env()
    assert env.reset(seed=3)[0] == multiwoz_env.text_env().reset(seed=3)[0] != env.reset(seed=4)[0]
    copy = pickle.loads(pickle.dumps(env))
    assert copy.step("Which area would you like?") == env.step("Which area would you like?")
    copy.book("taxi", leave="10:00")
    assert "taxi" in copy.transcript()["booked"] and not env.transcript()["booked"]


def test_bad_actions_change_nothing_and_odd_text_is_taken():
    env = multiwoz_env.text_env()
    with pytest.raises(ResetNeeded):
        env.step("Hello.")
    env.reset(seed=0)
    before = env.transcript()
    for action, cause in [(None, "must be a string"), ("a" * (MAX_TEXT_LENGTH + 1), "limit of 4000")]:
        with pytest.raises(InputError, match=cause):
            env.step(action)
    assert env.transcript() == before
    for action in ("", "\x00\ud800 🙂", "?" * MAX_TEXT_LENGTH, "1. " * 1300, "the address is " + "x" * 900):
        assert env.observation_space.contains(env.step(action)[0])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"user_templates": "tset"}, "did you mean 'test'"),
        ({"pad": True}, "unknown option"),
        ({"user": TableBooker}, "respond"),
    ],
)
def test_bad_options_name_the_cause(options, cause):
    with pytest.raises(InputError, match=cause):
        multiwoz_env.text_env(**options)


def test_an_evaluated_system_has_the_tools_and_gets_dstc8s_columns(tmp_path):
    report = evaluate_text(system=TableBooker, goals=[TABLE, PHONE], save=tmp_path / "dialogs.jsonl")
    saved = [json.loads(line) for line in (tmp_path / "dialogs.jsonl").read_text().splitlines()]
    booked, stalled = (sum(bool(turn["text"]) for turn in one["turns"][1::2]) for one in saved)
    assert stalled == 19
    columns = report["overall"]["dstc8"]
    assert (columns["success"], columns["book_rate"]) == (0.5, 1)
    assert columns["turns"] == (booked + 1 + stalled + 1) / 2
    assert columns["return"] == (80 - (booked - 1) - 40 - (stalled - 1)) / 2


def test_tool_calls_are_in_the_transcript_and_shown_before_their_reply(tmp_path):
    env = multiwoz_env.text_env(render_mode="ansi")
    env.search("police")
    env.reset(seed=0, options={"goal": TABLE})
    found = env.call("search_restaurant", '{"food": "french", "area": "centre"}')
    receipt = env.book("restaurant", name="cote", day="monday", people=2, time="7pm")
    env.step("I booked cote.")
    env.search("hotel", pricerange="cheap")
    transcript = env.transcript()
    assert [(call["name"], call["result"]) for call in transcript["turns"][1]["tool_calls"]] == [
        ("search_restaurant", found),
        ("book_restaurant", receipt),
    ]
    assert transcript["tool_calls"] == [
        {"name": "search_hotel", "arguments": {"pricerange": "cheap"}, "result": {"count": 10}}
    ]
    (tmp_path / "saved.json").write_text(json.dumps(transcript))
    for shown in (env.render(), CliRunner().invoke(main, ["show", str(tmp_path / "saved.json")]).stdout):
        line = "search_restaurant(food=french, area=centre) -> count=1, page=1, pages=1, rows=cote"
        assert shown.index(line) < shown.index(f"ref={receipt['ref']}") < shown.index("I booked cote.")
    env.reset(seed=0)
    assert "tool_calls" not in json.dumps(env.transcript())


def test_text_options_need_the_text_flag():
    result = CliRunner().invoke(main, ["evaluate", "--system", "hceds"])
    assert result.exit_code == 2 and "need --text" in result.output


def test_importing_the_package_does_not_import_torch():
    code = "import sys, multiwoz_env.cli.play; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
