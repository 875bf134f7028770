"""The simulated user's way of listening, around an NLU whose readings are given."""

import pytest

from multiwoz_env.engine.world import load_world
from multiwoz_env.text_game.answers import Answers
from multiwoz_env.text_game.listener import Listener, sentences_of


class GivenNlu:
    def __init__(self, readings):
        self.readings, self.calls = readings, []

    def understand(self, utterances, contexts=None, speaker="user"):
        self.calls.append(utterances)
        return [self.readings.get(utterance, []) for utterance in utterances]


def listener(nlu):
    return Listener(nlu, Answers(load_world().tables, load_world().codec))


def heard(text, domain, asked="", readings=None):
    own = [(domain, "request", slot, "?") for slot in asked.split()] or [(domain, "inform", "none", "none")]
    return listener(GivenNlu(readings or {})).understand([text], [own])[0]


def test_sentences_do_not_end_inside_values():
    text = "It is at 12 St. Johns Street. It costs 3.50 pounds!\n\n- Phone: 1"
    assert sentences_of(text) == ["It is at 12 St. Johns Street.", "It costs 3.50 pounds!", "- Phone: 1"]
    assert max(map(len, sentences_of("word " * 800))) <= 400


def test_each_sentence_is_read_once_and_in_one_batch():
    nlu = GivenNlu({})
    ear = listener(nlu)
    ear.understand(["One. Two.", "Two. Three."], [[], []])
    ear.understand(["Three. One."], [[]])
    assert nlu.calls == [["One.", "Two.", "Three."]]


def test_a_sentence_without_a_domain_is_about_the_last_one():
    readings = {"Call 1.": [("attraction", "inform", "phone", "1")]}
    assert heard("Call 1.", "restaurant", readings=readings) == [("restaurant", "inform", "phone", "1")]
    assert heard("Now the hotel. Call 1.", "restaurant", readings=readings) == [
        ("hotel", "inform", "phone", "1")
    ]


def test_a_reference_goes_to_the_train_while_that_is_the_topic():
    readings = {"Reference AB12.": [("booking", "book", "ref", "AB12")]}
    assert heard("Reference AB12.", "train", readings=readings) == [("train", "offerbooked", "ref", "AB12")]


@pytest.mark.parametrize(
    ("text", "domain", "slot", "value"),
    [
        ("**Address:** Gonville Place", "hotel", "addr", "gonville place"),
        (
            "Try cafe jello gallery, 13 magdalene street.",
            "attraction",
            "addr",
            "cafe jello gallery, 13 magdalene street",
        ),
        ("That comes to £23.60 each.", "train", "ticket", "23.60 pounds"),
        ("It has wifi, but there's no parking.", "hotel", "parking", "no"),
        ("It has wifi, but there's no parking.", "hotel", "internet", "yes"),
        ("I don't have any details of the entrance fee.", "attraction", "fee", "unknown"),
    ],
)
def test_the_answer_to_a_question_is_caught_in_any_wording(text, domain, slot, value):
    assert heard(text, domain, slot) == [(domain, "inform", slot, value)]


def test_nothing_is_caught_that_was_not_asked_or_not_stated():
    assert heard("It is in the north.", "hotel", "phone") == []
    assert heard("Would you like the north?", "hotel", "area") == []
    assert heard("There is no parking.", "hotel") == []
    assert heard("The hotel is lovely.", "hotel", "type") == []


def test_a_refusal_needs_a_negative_word():
    readings = {
        text: [("hotel", "nooffer", "area", "north")] for text in ("Area: north", "None in the north")
    }
    assert heard("Area: north", "hotel", readings=readings) == [("hotel", "inform", "area", "north")]
    assert heard("None in the north", "hotel", readings=readings) == readings["None in the north"]


def test_refusals_are_caught_in_any_wording():
    assert heard("I couldn't find one in the north.", "hotel", "area") == [
        ("hotel", "nooffer", "none", "none")
    ]
    assert heard("Sadly they're fully booked.", "hotel") == [("booking", "nobook", "none", "none")]


@pytest.mark.parametrize(
    "text",
    ["Let me check the wifi.", "Wifi.", "I don't know about the wifi.", "It has wifi. It has no wifi."],
)
def test_naming_an_amenity_or_saying_both_answers_nothing(text):
    readings = {"Let me check the wifi.": [("hotel", "inform", "internet", "yes")]}
    assert heard(text, "hotel", "internet", readings) == []
