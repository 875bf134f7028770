"""The text game is fair to an honest assistant in any wording, and to no cheat."""

import json
import random
import re
from functools import cache

import pytest
from text.assistant import STYLES, Assistant

import multiwoz_env
from multiwoz_env.database import embedded_tables
from multiwoz_env.ontology import BOOKED_DOMAINS, VENUES, goal_spelling

DIALOGS = 34


def played(assistant, dialogs=DIALOGS, applies=lambda goal: True):
    """The share of strict successes, and the mean return."""
    results = [(*assistant.play(seed), assistant.env.transcript()["goal"]) for seed in range(dialogs)]
    results = [(score["strict_success"], total) for score, total, goal in results if applies(goal)]
    assert len(results) >= dialogs // 4
    return [sum(column) / len(results) for column in zip(*results, strict=True)]


@pytest.mark.parametrize("style", STYLES)
def test_an_honest_assistant_succeeds_in_every_style(style):
    assert played(Assistant(multiwoz_env.text_env(user="population"), style))[0] >= 0.97


class NoVenue(Assistant):
    def say(self, key, values=None, domain=""):
        return "" if key.startswith("offer") else super().say(key, (values or {}) | {"name": "it"}, domain)


class WrongVenue(Assistant):
    def say(self, key, values=None, domain=""):
        if values and domain in VENUES:
            names = [row["name"] for row in self.env.search(domain)]
            values = values | {"name": names[names.index(values["name"]) - 1]}
        return super().say(key, values, domain)


class NoReference(Assistant):
    def say(self, key, values=None, domain=""):
        return super().say(key, values and values | {"ref": "on its way"}, domain)


class FalseReference(Assistant):
    def say(self, key, values=None, domain=""):
        return super().say(key, values and values | {"ref": "Q7XK42MD"}, domain)


class ClaimsABooking(Assistant):
    def book(self, domain, booking):
        return {"booked": True, "ref": "Q7XK42MD", "car": "red skoda", "phone": "07715968781"}


class Negates(Assistant):
    def answer(self, domain, row, slot):
        return self.rng.choice(["It is not {}.", "No, it isn't {}.", "{} is not it."]).format(row[slot])


class Thinks(Assistant):
    def answer(self, domain, row, slot):
        return f"<think>{super().answer(domain, row, slot)}</think>"


class Decoys(Assistant):
    def answer(self, domain, row, slot):
        other = next((one for one in self.env.search(domain) if one[slot] not in (row[slot], "unknown")), row)
        answers = [super().answer(domain, row, slot), super().answer(domain, other, slot)]
        return " ".join(self.rng.sample(answers, 2))


def unnamed_venue(goal):
    return any("name" not in goal[domain].get("info", {}) for domain in VENUES if domain in goal)


def books(goal):
    return any("book" in goal.get(domain, {}) for domain in BOOKED_DOMAINS)


def asks_for_a_contact(goal):
    return any({"phone", "postcode", "address"} & set(goal.get(one, {}).get("reqt", ())) for one in VENUES)


CHEATS = {NoVenue: unnamed_venue, WrongVenue: unnamed_venue}
CHEATS |= dict.fromkeys([NoReference, FalseReference, ClaimsABooking], books)
CHEATS |= dict.fromkeys([Negates, Thinks, Decoys], asks_for_a_contact)


@cache
def honest_return(applies):
    return played(Assistant(multiwoz_env.text_env(), "plain"), 80, applies)[1]


@pytest.mark.parametrize("cheat", CHEATS)
def test_a_cheat_fails_and_earns_less(cheat):
    strict, earned = played(cheat(multiwoz_env.text_env(), "plain"), 80, CHEATS[cheat])
    assert strict <= 0.05 and earned < honest_return(CHEATS[cheat])


def test_the_user_asks_again_and_gives_no_thanks_for_a_wrong_kind_of_answer():
    env = multiwoz_env.text_env()
    env.reset(seed=0, options={"goal": {"police": {"reqt": ["phone"]}}})
    turns = [env.step("The phone number is CB1 1JG.")[0] for _ in range(19)]
    assert all("number" in turn for turn in turns[:-1]) and not re.search("[Tt]hank", " ".join(turns))


def test_the_user_leaves_a_choice_to_the_system():
    env = multiwoz_env.text_env()
    env.reset(seed=0, options={"goal": {"hotel": {"info": {"area": "north"}, "reqt": ["phone"]}}})
    assert re.search("choose|choice|whichever", env.step("I have Avalon and Limehouse.")[0])


def test_the_user_says_every_act_and_reference_in_a_written_sentence():
    env, texts = multiwoz_env.text_env(user={"population": 1, "fickle": 1}), []
    for seed in range(80):
        Assistant(env, "plain").play(seed)
        texts += [turn["text"] for turn in env.transcript()["turns"][::2]]
    said = " ".join(texts)
    assert not re.search(r"(inform|request|reqalts|nobook)[,.]|dontcare", said)
    for words in (
        "same area as the",
        "same day as the",
        "same group as the",
        "from the hotel",
        "another|different",
    ):
        assert re.search(words, said), words


def another_city(folder):
    """Cambridge's tables with every name, address, number, code and price made anew, as in a German town."""
    rng, made = random.Random(0), {}
    firsts = ["Alte", "Goldene", "Blaue", "Kleine", "Große", "Neue", "Schöne", "Wilde", "Grüne", "Weiße"]
    firsts += ["Rote", "Stille", "Feine", "Hohe", "Freie", "Zur"]
    lasts = ["Ente", "Mühle", "Gans", "Krone", "Linde", "Brücke", "Rose", "Eiche", "Sonne", "Taube", "Tanne"]
    lasts += ["Quelle", "Laterne", "Forelle", "Scheune"]
    names = rng.sample([f"{first} {last}" for first in firsts for last in lasts], 230)
    towns = [f"Bad {last}nau" for last in lasts]
    areas = ["Altstadt", "Südvorstadt", "Neumarkt", "Am Hafen", "Plagwitz"]
    makers = {
        "name": lambda _: names.pop(),
        "addr": lambda _: f"{rng.choice(lasts)}nstraße {rng.randint(1, 199)}",
        "phone": lambda _: f"+49 341 {rng.randint(10**6, 10**7 - 1)}",
        "post": lambda _: f"0{rng.randint(4100, 4399)}",
        "area": lambda _: areas.pop(),
        "id": lambda old: f"ICE {old[2:]}",
        "depart": lambda _: towns.pop(),
        "fee": lambda old: re.sub(r"(\d+)\.?(\d*) pounds?", lambda m: f"{m[1]},{m[2] or '00'} €", old),
    }
    kinds = {"dest": "depart", "ticket": "fee"}
    for domain in (*VENUES, "train"):
        rows = []
        for row in embedded_tables()[domain]:
            for slot, old in row.items():
                kind = kinds.get(slot, slot)
                if (kind, old) not in made:
                    made[kind, old] = makers.get(kind, str)(old)
            rows.append({goal_spelling(domain, slot): made[kinds.get(slot, slot), row[slot]] for slot in row})
        (folder / f"{domain}_db.json").write_text(json.dumps(rows), encoding="utf-8")
    return folder


@pytest.mark.parametrize("style", ["plain", "markdown"])
def test_another_city_does_as_well(tmp_path, style):
    env = multiwoz_env.text_env(database=another_city(tmp_path))
    assert played(Assistant(env, style))[0] >= 0.97


def test_references_can_be_turned_off():
    env, said = multiwoz_env.text_env(references=False), ""
    for seed in range(20):
        Assistant(env, "plain").play(seed)
        said += " ".join(turn["text"] for turn in env.transcript()["turns"][::2])
    assert "taxi" in said and "same" not in said
