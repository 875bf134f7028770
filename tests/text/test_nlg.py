import itertools
import random
import re

import pytest

from multiwoz_env.errors import InputError
from multiwoz_env.ontology import (
    ACT_SLOTS,
    GENERAL_INTENTS,
    INTENTS,
    ROLES,
    SYSTEM_ACTS,
    USER_ACTS,
    split_act,
)
from multiwoz_env.text.mining import baked_value
from multiwoz_env.text.nlg import Nlg
from multiwoz_env.text.phrasebook import Phrasebook, written_phrasebook

NLG = Nlg()
SEEDS = range(12)
POSTCODE_AND_PHONE = [("hotel", "inform", "post", "cb21jf"), ("hotel", "inform", "phone", "01223336265")]


def sayable_turns(speaker):
    """Each act of the speaker's policies, with each kind of value that it can have."""
    for name in USER_ACTS[:-1] if speaker == "user" else SYSTEM_ACTS:
        domain, intent, slot, rank = split_act(name)
        if intent == "request" or slot == "none":
            yield [(domain, intent, slot, "?" if intent == "request" else "none")]
            continue
        values = ["yes", "no"] if slot in ("internet", "parking") else ["VALUE0"]
        if rank:
            yield [(domain, intent, slot, f"VALUE{number}") for number in range(rank + 1)]
        elif intent == "inform" and domain != "booking":
            values.append("dontcare" if speaker == "user" else "unknown")
        yield from ([(domain, intent, slot, value)] for value in values)


def texts(speaker, acts, nlg=NLG):
    return {nlg.say(speaker, acts, random.Random(seed)) for seed in SEEDS}


@pytest.mark.parametrize("speaker", ROLES)
def test_every_act_of_a_policy_has_several_written_texts(speaker, monkeypatch):
    monkeypatch.delattr(Phrasebook, "_plain")
    for acts in [[], *sayable_turns(speaker)]:
        said = texts(speaker, acts)
        assert len(said) > 1, acts
        for text in said:
            assert re.fullmatch(r"[A-Z][^{}]+[.?]", text) and "  " not in text, text
            assert all(act[3] in text for act in acts if act[3].startswith(("VALUE", "unknown"))), text


@pytest.mark.parametrize("speaker", ROLES)
def test_no_text_stands_for_two_different_acts(speaker):
    meanings = {}
    for acts in sayable_turns(speaker):
        for text in texts(speaker, acts):
            # The value tells the slot in "a cheap restaurant" and "a thai restaurant".
            meaning = [act[:2] if act[3].startswith("VALUE") else act for act in acts]
            assert meanings.setdefault(text, meaning) == meaning, text


@pytest.mark.parametrize("speaker", ROLES)
def test_no_written_template_has_a_value_baked_in(speaker):
    for pattern in written_phrasebook(speaker).patterns:
        for phrase in itertools.chain(pattern.frames, *pattern.parts.values(), *pattern.adjectives.values()):
            assert baked_value(phrase) is None, phrase


@pytest.mark.parametrize("speaker", ROLES)
def test_any_other_act_has_text_with_its_value(speaker):
    for domain, slots in ACT_SLOTS.items():
        for intent, slot in itertools.product(INTENTS, slots):
            if (domain == "general") == (intent in GENERAL_INTENTS):
                text = NLG.say(speaker, [(domain, intent, slot, "VALUE")], random.Random(0))
                assert "VALUE" in text or (text and (intent == "request" or slot == "none")), text


@pytest.mark.parametrize("multi_intent", [True, False])
def test_a_turn_of_all_acts_says_each_value_where_its_span_is(multi_intent):
    names = [split_act(name) for name in SYSTEM_ACTS]
    acts = [(*name[:3], f"V{number}") for number, name in enumerate(names)]
    turn = Nlg(multi_intent).turn("system", acts, random.Random(0))
    assert {span.act for span in turn.spans} == {
        act for act in acts if act[1] != "request" and act[2] != "none"
    }
    assert all(turn.text[span.start : span.end] == span.act[3] for span in turn.spans)


def test_multi_intent_joins_what_single_intent_says_apart():
    assert min(text.count(".") for text in texts("system", POSTCODE_AND_PHONE)) == 1
    assert {text.count(".") for text in texts("system", POSTCODE_AND_PHONE, Nlg(multi_intent=False))} == {2}


def test_the_order_of_acts_does_not_matter():
    assert texts("system", POSTCODE_AND_PHONE) == texts("system", POSTCODE_AND_PHONE[::-1])


def test_articles_plurals_and_misspelt_values_read_properly():
    expensive = " ".join(texts("user", [("restaurant", "inform", "price", "expensive")]))
    assert "an expensive" in expensive and "a expensive" not in expensive
    for nights, words in (("1", r"1 night\b"), ("2", "2 nights")):
        assert all(re.search(words, text) for text in texts("user", [("hotel", "inform", "stay", nights)]))
    assert all(
        "multiple sports" in text
        for text in texts("user", [("attraction", "inform", "type", "mutliple sports")])
    )


def test_braces_in_a_value_are_not_gaps():
    assert all("{0} {s}" in text for text in texts("system", [("hotel", "inform", "name", "{0} {s}")]))


@pytest.mark.parametrize(
    ("speaker", "act", "cause"),
    [
        ("robot", ("hotel", "inform", "area", "north"), "unknown speaker"),
        ("user", ("hotel", "inform", "aera", "north"), "did you mean 'area'"),
        ("user", ("hotel", "inform"), "domain, intent, slot, value"),
    ],
)
def test_bad_input_names_its_cause(speaker, act, cause):
    with pytest.raises(InputError, match=cause):
        NLG.say(speaker, [act], random.Random(0))
