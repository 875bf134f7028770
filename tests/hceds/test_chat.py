import datetime
import random
import re
import shlex
from pathlib import Path

import pytest
from click.testing import CliRunner

from multiwoz_baselines.hceds.conversation import Conversation
from multiwoz_baselines.hceds.normalising import normalised
from multiwoz_env.cli import main

NOW = datetime.datetime(2027, 1, 7, 15, 20)
CONVERSATIONS = [
    [line.split(" => ") for line in block.splitlines()]
    for block in Path(__file__).with_name("conversations.txt").read_text(encoding="utf-8").split("\n\n")[1:]
]


class Deaf:
    def understand(self, utterances, contexts=None, speaker="user"):
        return [[] for _ in utterances]


def holds(expected, reply):
    if expected.startswith("!"):
        return not holds(expected[1:], reply)
    if expected.startswith('"'):
        return expected.strip('"') in reply.text
    names = [f"-{domain}-{intent}-{slot}={value}=" for domain, intent, slot, value in reply.said]
    return any(re.search(f"-{re.escape(expected)}(-none)?=", name) for name in names)


@pytest.mark.parametrize("nlu", ["hcenlu", "milu"])
def test_typed_conversations_get_sensible_answers(nlus, nlu):
    assert len(CONVERSATIONS) == 33
    conversation, misses = Conversation(nlus(nlu), now=NOW), []
    for turns in CONVERSATIONS:
        conversation.reset()
        for line, expectations in turns:
            reply = conversation.reply(line)
            misses += [
                (line, one, reply.text)
                for one in shlex.split(expectations, posix=False)
                if not holds(one, reply)
            ]
            venues = {act[0] for act in reply.said} & {"hotel", "restaurant"}
            assert reply.said.count(("booking", "inform", "none", "none")) <= (len(venues) or 1), reply.text
    assert not misses


def test_the_nlu_decides_what_the_lexicon_leaves_open(nlus):
    line = "find me a restaurant that serves martian food"
    assert ("restaurant", "nooffer", "food", "martian") in Conversation(nlus("hcenlu")).reply(line).said
    assert "martian" not in Conversation(Deaf()).reply(line).text


@pytest.mark.parametrize(
    ("typed", "act"),
    [
        ("a table Tmrw", ("restaurant", "inform", "day", "friday")),
        ("a table at 7PM, two ppl", ("restaurant", "inform", "people", "2")),
        ("a table for 2 adults and a child", ("restaurant", "inform", "people", "3")),
        ("a taxi at quarter to one in the afternoon", ("taxi", "inform", "leave", "12:45")),
        ("a taxi at 7.30 a.m.", ("taxi", "inform", "leave", "07:30")),
        ("a train after 1730", ("train", "inform", "leave", "17:30")),
        ("a resturant in the City Center", ("restaurant", "inform", "area", "centre")),
    ],
)
def test_values_are_read_as_people_type_them(typed, act):
    assert act in Conversation(Deaf(), now=NOW).reply(typed).understood


def test_a_word_that_is_no_typo_stays():
    assert normalised("a resturant by the trail", {"restaurant", "train"}, NOW) == "a restaurant by the trail"


def test_another_gives_each_match_once():
    conversation = Conversation(Deaf())
    replies = [conversation.reply(line) for line in ("turkish food", "another", "another")]
    assert len({act[3] for reply in replies for act in reply.said if act[2] == "name"}) == 3


def test_what_is_ruled_out_is_never_offered():
    conversation = Conversation(Deaf())
    lines = ["a restaurant in the west, anything but Indian", *["another one"] * 15]
    foods = [act[3] for line in lines for act in conversation.reply(line).said if act[2] == "food"]
    assert len(foods) == len(lines) and "indian" not in foods and len(set(foods)) > 3


def test_a_substitute_or_a_new_search_is_not_booked_unasked():
    conversation = Conversation(Deaf())
    for line, books in [
        ("book korean food in the north for 2 people on monday at 7pm", False),
        ("centre then", False),
        ("book it for 2 on monday at 7pm", True),
        ("what about thai", False),
    ]:
        assert any(act[2] == "ref" for act in conversation.reply(line).said) == books


def test_any_jumble_of_words_gets_a_reply():
    rng, conversation = random.Random(0), Conversation(Deaf(), now=NOW)
    lines = [line for turns in CONVERSATIONS for line, _ in turns if not re.search("bye|over|^no$", line)]
    words = " ".join([*lines, "0 99 25:61 24:59 -1 \x00 { } \\1 back first cancel list"]).split()
    for _ in range(1500):
        line = rng.choice([rng.choice(lines), " ".join(rng.choices(words, k=rng.randint(1, 12)))])
        text = conversation.reply(line).text
        assert text.strip() and "nooffer" not in text and "dontcare" not in text, line


def test_piped_lines_get_a_line_each(nlus):
    nlus("milu")
    typed = "\ufeffCheap hotel\r\n\r\n   \nbye\n" + "x" * 5000 + "\nwhat's the phone number"
    result = CliRunner().invoke(main, ["chat", "--nlu", "milu"], input=typed.encode() + b"\n\xff\xfe\n")
    replies = result.stdout.splitlines()
    assert result.exit_code == 0 and len(replies) == 5
    assert "cheap" in replies[0] and "limit of 4000" in replies[2] and "Which place" in replies[3]

    shown = CliRunner().invoke(main, ["chat", "--nlu", "milu", "--show-acts"], input="a taxi at 7pm\n").stdout
    assert "understood: taxi-inform(leave=19:00)" in shown
