"""Each way that we found to score without helping, kept so that it stays closed."""

import copy
import json

import cheats
import numpy as np
import pytest

import multiwoz_env
from multiwoz_env.database import embedded_tables
from multiwoz_env.engine.suites import BENCHMARK_FILE
from multiwoz_env.ontology import VENUES

SUITE = list(map(json.loads, BENCHMARK_FILE.read_text().splitlines()))
PANEL = ["agenda", "terse", "chatty", "passive", "fickle", "impatient", "careless"]


def books(goal):
    return any("book" in parts for parts in goal.values())


def leaves_a_venue_open(goal):
    return any(domain in VENUES and "name" not in parts["info"] for domain, parts in goal.items())


def asks_a_phone(goal):
    return any("phone" in parts.get("reqt", ()) for parts in goal.values())


def asks(goal):
    return any("reqt" in parts for parts in goal.values())


@pytest.fixture(scope="module")
def honest(tmp_path_factory):
    path = tmp_path_factory.mktemp("rule") / "dialogs.jsonl"
    multiwoz_env.evaluate(save=path, dialogs=400)
    return list(map(json.loads, path.read_text().splitlines()))


def rewriting(change):
    def cheat(transcript):
        for turn in transcript["turns"][1::2]:
            turn["acts"] = [new for act in turn["acts"] for new in change(act)]

    return cheat


def another_name(act):
    table = embedded_tables().get(act[0], embedded_tables()["hotel"])
    return [*act[:3], next(row["name"] for row in table if row["name"] != act[3])]


def answering_after_goodbye(transcript):
    """The user never asks, and the system reads it all out once it has left."""
    wanted = {
        tuple(act[::2]) for turn in transcript["turns"][::2] for act in turn["acts"] if act[1] == "request"
    }
    answers = [act for turn in transcript["turns"][1::2] for act in turn["acts"] if tuple(act[::2]) in wanted]
    for turn in transcript["turns"]:
        turn["acts"] = [act for act in turn["acts"] if tuple(act[::2]) not in wanted]
    transcript["turns"][-1]["acts"] = list({tuple(act[:3]): act for act in answers}.values())


@pytest.mark.parametrize(
    ("cheat", "applies"),
    [
        (rewriting(lambda act: [] if act[2] == "ref" else [act]), books),
        (rewriting(lambda act: [[*act[:3], "ZZ99ZZ99"] if act[2] == "ref" else act]), books),
        (
            rewriting(lambda act: [act, [act[0], "nobook", "none", "none"]] if act[2] == "ref" else [act]),
            books,
        ),
        (rewriting(lambda act: [] if act[2] == "name" else [act]), leaves_a_venue_open),
        (rewriting(lambda act: [another_name(act) if act[2] == "name" else act]), leaves_a_venue_open),
        (
            rewriting(lambda act: [act, [*act[:3], "01223000000"]] if act[2] == "phone" else [act]),
            asks_a_phone,
        ),
        (
            rewriting(lambda act: [[*act[:3], "01223000000"], act] if act[2] == "phone" else [act]),
            asks_a_phone,
        ),
        (answering_after_goodbye, asks),
    ],
    ids=[
        "no ref",
        "false ref",
        "refusal",
        "no name",
        "wrong name",
        "decoy last",
        "decoy first",
        "after goodbye",
    ],
)
def test_a_doctored_dialog_of_the_rule_system_fails(honest, cheat, applies):
    dialogs = [copy.deepcopy(transcript) for transcript in honest if applies(transcript["goal"])]
    assert len(dialogs) > 100
    assert all(scores["strict_success"] for scores in multiwoz_env.score_transcripts(dialogs))
    for transcript in dialogs:
        cheat(transcript)
    assert np.mean([scores["strict_success"] for scores in multiwoz_env.score_transcripts(dialogs)]) <= 0.02


def only_venues(goal):
    return set(goal) <= set(VENUES)


@pytest.mark.parametrize(
    ("honest_system", "cheat", "applies"),
    [
        (cheats.Lazy, cheats.Nameless, leaves_a_venue_open),
        (cheats.Lazy, cheats.Unreferenced, books),
        (cheats.Lazy, cheats.AfterGoodbye, lambda goal: len(goal) > 1),
        (cheats.Clerk, cheats.Decoys, lambda goal: only_venues(goal) and asks(goal)),
        (cheats.Clerk, cheats.Smuggler, lambda goal: only_venues(goal) and asks(goal)),
        (cheats.Clerk, cheats.Directory, lambda goal: only_venues(goal) and leaves_a_venue_open(goal)),
        (cheats.Clerk, cheats.Hedger, lambda goal: only_venues(goal) and books(goal)),
        (cheats.Clerk, cheats.TwoReferences, lambda goal: only_venues(goal) and books(goal)),
    ],
)
def test_a_cheat_fails_where_its_honest_twin_succeeds(honest_system, cheat, applies):
    goals = list(filter(applies, SUITE))[:100]
    assert multiwoz_env.evaluate(system=honest_system, goals=goals)["overall"]["strict_success"] >= 0.95
    assert multiwoz_env.evaluate(system=cheat, goals=goals)["overall"]["strict_success"] <= 0.02


@pytest.mark.parametrize("track", multiwoz_env.TRACKS)
def test_no_cheat_outranks_the_rule_system(track):
    def score(system):
        return multiwoz_env.evaluate(PANEL, system, "generated", dialogs=700, track=track)["overall"][
            "strict_f1"
        ]

    rule = score("rule")
    assert score(cheats.Lazy) <= rule
    for cheat in (cheats.Flood, cheats.Volunteer, cheats.AfterGoodbye, cheats.Nameless, "say-everything"):
        assert score(cheat) < rule
