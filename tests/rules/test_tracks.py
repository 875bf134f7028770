"""The channel of the harder tracks."""

import json
from collections import Counter

import pytest
from scripted import ITALIAN, SAY_ITALIAN, Play

import multiwoz_env

PHONE = {"restaurant": {"info": ITALIAN, "reqt": ["phone"]}}


def turns_played(tmp_path, **options):
    multiwoz_env.evaluate(goals="generated", dialogs=400, save=tmp_path / "saved.jsonl", **options)
    return [
        turn
        for line in (tmp_path / "saved.jsonl").read_text().splitlines()
        for turn in json.loads(line)["turns"]
    ]


@pytest.mark.parametrize("track", list(multiwoz_env.TRACKS))
def test_user_values_are_misheard_at_the_tracks_rate(tmp_path, track):
    turns = turns_played(tmp_path, track=track)
    assert not any("heard" in turn for turn in turns if turn["speaker"] == "system")
    pairs = [
        (said, heard)
        for turn in turns
        if turn["speaker"] == "user"
        for said, heard in zip(turn["acts"], turn.get("heard", turn["acts"]), strict=True)
    ]
    assert all(said[:3] == heard[:3] for said, heard in pairs)
    misheard = [said != heard for said, heard in pairs if said[3] not in ("?", "none", "dontcare")]
    assert sum(misheard) / len(misheard) == pytest.approx(
        multiwoz_env.TRACKS[track].get("mishear", 0), abs=0.025
    )


def test_a_misheard_value_is_another_of_its_slot():
    heard = set()
    for seed in range(40):
        play = Play(PHONE, seed, mishear=1.0)
        play.user("restaurant-inform-area")
        heard.add(play.env.transcript()["turns"][0]["heard"][0][3])
    assert heard == {"north", "south", "east", "west"}


def test_a_listener_takes_in_a_random_few_and_only_those_count():
    acts = [f"restaurant-inform-{slot}" for slot in ("addr", "area", "food", "name", "phone", "post")]
    tally = Counter()
    for seed in range(120):
        play = Play(PHONE, seed, max_heard_acts=4)
        play.turn(SAY_ITALIAN, " ".join(acts))
        heard = play.sees("user", "system_acts")
        assert (len(heard), play.sees("system", "system_acts")) == (4, set(acts))
        assert play.score["success"] == ("restaurant-inform-phone" in heard)
        tally.update(heard)
    assert all(tally[act] == pytest.approx(80, abs=15) for act in acts)


def test_an_option_overrules_its_track():
    report = multiwoz_env.evaluate(dialogs=1, track="hard", mishear=0)
    assert (report["mishear"], report["max_heard_acts"]) == (0, 4)
