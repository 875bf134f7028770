"""The named users, and mixes of users."""

import json
from functools import cache
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

import gymnasium
import numpy as np
import pytest

import multiwoz_env
from multiwoz_env import InputError
from multiwoz_env.ontology import DOMAINS
from multiwoz_env.partners.manners import USERS


@cache
def dialogs(user, system="rule", **options):
    with TemporaryDirectory() as folder:
        multiwoz_env.evaluate(user, system, "generated", dialogs=300, save=Path(folder, "saved"), **options)
        return list(map(json.loads, Path(folder, "saved").read_text().splitlines()))


def turns(user, **options):
    return [turn["acts"] for dialog in dialogs(user, **options) for turn in dialog["turns"][::2]]


def share(user, happened, **options):
    return np.mean(
        [happened([turn["acts"] for turn in one["turns"][::2]]) for one in dialogs(user, **options)]
    )


def domains(acts):
    return {act[0] for act in acts} & set(DOMAINS)


@pytest.mark.parametrize("user", USERS)
def test_every_user_can_be_served_is_never_silent_and_keeps_to_the_channel(user):
    assert multiwoz_env.evaluate(user, goals="generated", dialogs=3000)["overall"]["strict_success"] >= 0.95
    assert min(map(len, turns(user))) >= 1
    for limit in (1, 4):
        assert {1, limit} >= {
            min(map(len, turns(user, max_heard_acts=limit))),
            max(limit, *map(len, turns(user, max_heard_acts=limit))),
        }


def test_terse_and_chatty_users_differ_in_how_much_they_say():
    assert [max(map(len, turns(user))) for user in ("terse", "agenda", "chatty")] == [2, 4, 6]
    straddling = [
        share(user, lambda said: any(len(domains(acts)) > 1 for acts in said))
        for user in ("agenda", "chatty")
    ]
    assert straddling[0] == 0 and straddling[1] > 0.3


def silence(observations):
    return np.zeros((len(observations), 172))


def test_a_passive_user_waits_to_be_asked_and_then_volunteers():
    for dialog in dialogs("passive", silence):
        first = dialog["turns"][0]["acts"]
        assert [act[2] for act in first if act[1] == "inform"] == ["none"]
    assert (
        share(
            "passive", lambda said: any(act[2] != "none" for acts in said[:4] for act in acts), system=silence
        )
        == 1
    )
    assert np.mean([len(one["turns"]) for one in dialogs("passive", "rule-plain")]) > np.mean(
        [len(one["turns"]) for one in dialogs("passive")]
    )


def changes_unrefused(dialog):
    failing = {domain for domain, parts in dialog["goal"].items() if {"fail_info", "fail_book"} & set(parts)}
    said = {
        tuple(act)
        for turn in dialog["turns"][::2]
        for act in turn["acts"]
        if act[0] in set(DOMAINS) - failing
    }
    return len(said) > len({act[:3] for act in said})


def returns(said):
    order = [domain for acts in said for domain in domains(acts)]
    return sum(a != b for a, b in pairwise(order)) >= len(set(order))


def test_a_fickle_user_changes_its_mind_asks_for_another_and_returns():
    for happened in (returns, lambda said: any(act[1] == "reqalts" for acts in said for act in acts)):
        assert share("agenda", happened) == 0 and share("fickle", happened) > 0.1
    assert not any(map(changes_unrefused, dialogs("agenda")))
    assert np.mean(list(map(changes_unrefused, dialogs("fickle")))) > 0.4


def test_asking_for_another_venue_brings_another():
    changed = []
    for dialog in dialogs("fickle"):
        names = {}
        for user, system in zip(dialog["turns"][::2], dialog["turns"][1::2], strict=True):
            new = {act[0]: act[3] for act in system["acts"] if act[2] == "name"}
            changed += [new[act[0]] != names[act[0]] for act in user["acts"] if act[1] == "reqalts"]
            names |= new
    assert 0.5 < np.mean(changed) < 1  # some searches have one match


def test_an_impatient_user_leaves_a_system_that_does_not_help():
    lengths = [
        np.mean([len(one["turns"]) / 2 for one in dialogs(user, silence)]) for user in ("impatient", "agenda")
    ]
    assert lengths[0] < 10 and lengths[1] == 20


def test_a_careless_user_lets_some_mishearing_pass():
    careless, agenda = (
        multiwoz_env.evaluate(user, goals="generated", track="noisy")["overall"]
        for user in ("careless", "agenda")
    )
    assert 0.6 < careless["strict_success"] < 0.9 < agenda["strict_success"]


def test_heldout_has_a_manner_and_ranges_that_the_population_lacks():
    population, heldout = USERS["population"], USERS["heldout"]
    assert population.traits.hasty == 0 < heldout.traits.hasty
    assert set(heldout.styles) - set(population.styles)


def test_all_users_play_the_same_goals():
    assert [one["goal"] for one in dialogs("heldout")] == [one["goal"] for one in dialogs("agenda")]


class Leaver:
    def reset(self, goal):
        pass

    def respond(self, acts):
        return [["general", "bye", "none", "none"]]


def ender(observations):
    return np.tile(np.arange(80) == 79, (len(observations), 1))


def test_a_mix_draws_a_user_for_each_dialog_and_is_reported_by_user():
    report = multiwoz_env.evaluate(
        {"terse": 2, ender: 1, Leaver: 1, "chatty": 0}, goals="generated", dialogs=800
    )
    by_user = report["by_user"]
    assert {name: scores["dialogs"] for name, scores in by_user.items()} == pytest.approx(
        {"terse": 400, "ender": 200, "Leaver": 200}, rel=0.2
    )
    assert [scores["strict_success"] for scores in by_user.values()] == [1, 0, 0]
    assert by_user["ender"]["turns"] == by_user["Leaver"]["turns"] == 1


def test_a_mix_reads_the_same_from_the_command_line_and_plays_in_an_env():
    reports = [
        multiwoz_env.evaluate(user, dialogs=50) for user in ({"terse": 3, "chatty": 1}, "terse=3,chatty=1")
    ]
    assert reports[0] == reports[1]
    env = gymnasium.make_vec("MultiWOZ/System-v0", 64, user=["agenda", ender, Leaver])
    env.reset(seed=0)
    assert 30 < env.step(np.zeros((64, 172)))[2].sum() < 55


@pytest.mark.parametrize(
    "mix", [[], {"terse": -1}, {"terse": 0}, {"terse": np.nan}, [["terse"]], ["terse"] * 33, "terse=a"]
)
def test_a_bad_mix_is_refused(mix):
    with pytest.raises(InputError):
        multiwoz_env.evaluate(mix, dialogs=1)


def test_only_the_ratio_of_a_mixs_weights_matters():
    huge, small = (
        multiwoz_env.evaluate(dict.fromkeys(["terse", "chatty"], weight), dialogs=20) for weight in (1e308, 1)
    )
    assert huge["by_user"] == small["by_user"]
