"""What the simulated user hears in a reply."""

import hashlib
import json
import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from shared_data import SHARED, needs_shared

from multiwoz_env.database import DATA_FOLDER
from multiwoz_env.encoding.codec import checked_acts
from multiwoz_env.engine.world import load_world
from multiwoz_env.text_game.game import lexicon_of
from multiwoz_env.text_game.listener import MAX_TEXT_LENGTH, understand
from multiwoz_env.text_game.topics import Context
from multiwoz_env.versions import TEXT_VERSION


def heard(turn, text):
    """`turn` is the user's domain, then the slots that it asked for, or with a value told."""
    domain, *slots = turn.split()
    own = [
        (domain, "inform", *slot.split("=")) if "=" in slot else (domain, "request", slot, "?")
        for slot in slots
    ]
    acts = understand(
        text, Context.after([own or [(domain, "inform", "none", "none")]]), lexicon_of(load_world())
    )
    words = [
        [part for part in act if part not in (domain, "inform", "none", "?")]
        for act in acts
        if act[0] != "general"
    ]
    return "; ".join(map(" ".join, words))


CASES = Path(__file__).with_name("replies.txt").read_text(encoding="utf-8").splitlines()[1:]


@pytest.mark.parametrize("case", CASES)
def test_what_is_heard(case):
    turn, text, expected = (part.strip() for part in f"{case} ".split(" | "))
    assert heard(turn, text.replace("\\n", "\n")) == expected


@pytest.mark.parametrize(
    "frame", ["The best one is {}, and it is a {}.", "One is {}, which is in the west and is a {}."]
)
def test_a_type_is_heard_after_every_name_however_long(frame):
    """A pattern that could split a name in many ways would never finish this."""
    for row in load_world().tables["attraction"]:
        assert f"type {row['type']}" in heard(
            "attraction type", frame.format(row["name"].title(), row["type"])
        )


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Your new reference is K7QD2MXA. Your old reference, B4XX2ZZA, is no longer valid.", ["K7QD2MXA"]),
        ("It is K7QD2MXA (replacing B4XX2ZZA).", ["K7QD2MXA"]),
        ("Your reference is still B4XX2ZZA.", ["B4XX2ZZA"]),
        ("Unfortunately, I wasn't able to get Acorn Guest House for 3 nights.", ["none"]),
    ],
)
def test_a_changed_booking(text, expected):
    before = [("hotel", "inform", "name", "acorn guest house"), ("hotel", "book", "ref", "B4XX2ZZA")]
    context = Context.after([[("hotel", "inform", "stay", "2")], before, [("hotel", "inform", "stay", "3")]])
    acts = understand(text, context, lexicon_of(load_world()))
    assert [value for _, intent, slot, value in acts if slot == "ref" or intent == "nobook"] == expected


PIECES = [case.split(" | ")[1] for case in CASES]


@settings(max_examples=150, deadline=None, derandomize=True)
@given(
    st.lists(st.sampled_from(" ".join(PIECES).split()) | st.text(max_size=4), max_size=40),
    st.sampled_from(" \n|"),
)
def test_any_text_gives_valid_acts(words, joint):
    context = Context.after([[("train", "request", "arrive", "?"), ("hotel", "inform", "people", "2")]])
    acts = understand(joint.join(words)[:MAX_TEXT_LENGTH], context, lexicon_of(load_world()))
    assert checked_acts(acts) == acts


def test_the_users_english_is_pinned_to_the_text_version():
    files = [DATA_FOLDER / "english.toml", DATA_FOLDER / "templates" / "user.toml"]
    digest = hashlib.sha256("".join(path.read_text(encoding="utf-8") for path in files).encode())
    assert (TEXT_VERSION, digest.hexdigest()[:12]) == (1, "b32b5be78bae")


def users_acts(text):
    """As far as the listener needs them. The file has only the user's words."""
    domain = re.search("attraction|restaurant|taxi|train|hotel|place to stay|accommodation", text)[0]
    domain = domain if domain in ("attraction", "restaurant", "taxi", "train") else "hotel"
    asked = {"arrive": "train arrive|the arrival time", "leave": "train leave|the departure time"}
    acts = [(domain, "request", slot, "?") for slot in asked if re.search(asked[slot], text)]
    return [
        (domain, "inform", *(("people", "2") if re.search("book|reserve", text) else ("none",) * 2)),
        *acts,
    ]


@needs_shared
def test_nearly_every_fact_of_a_real_assistants_replies_is_heard():
    world, dialogs, hits = load_world(), {}, []
    for line in (SHARED / "reference" / "assistant-replies.jsonl").read_text(encoding="utf-8").splitlines():
        record = json.loads(line)
        turns = dialogs.setdefault(record["dialog"], [])
        turns.append(users_acts(record["user"]))
        topic, strings = turns[-1][0][0], {}
        turns.append(understand(record["reply"], Context.after(turns), lexicon_of(world)))
        for domain, slot, value in record["meant"]:
            acts = [act for act in turns[-1] if act[0] == (topic if domain == "booking" else domain)]
            if slot in ("request", "nooffer", "nobook"):
                hits.append(any(act[1:3] == (slot, value) for act in acts))
            else:
                told = [act[3] for act in acts if act[2] == slot and act[1] not in ("request", "nooffer")]
                codes = [world.codec.encode(domain, slot, one, strings) for one in (value, *told)]
                hits.append(codes[0] in codes[1:])
    assert len(hits) == 223 and sum(hits) >= 0.97 * len(hits)
