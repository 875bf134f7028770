"""The system hears, speaks and books."""

from unittest.mock import ANY

import pytest
from scripted import (
    ACORN,
    ACORN_PHONE,
    ITALIAN,
    SAY_ITALIAN,
    SAY_STAY,
    SAY_TABLE,
    SAY_TO_ELY,
    STAY,
    TABLE,
    TO_ELY,
    Play,
)

from multiwoz_env.database import embedded_tables

PHONE = {"restaurant": {"info": ITALIAN, "reqt": ["phone"]}}
FAILING = {"restaurant": {"info": ITALIAN, "fail_info": ITALIAN | {"food": "welsh"}, "reqt": ["phone"]}}
ROOM = {"hotel": {"info": ACORN, "book": STAY}}
REFUSED_ROOM = {"hotel": {"info": ACORN, "book": STAY, "fail_book": {"stay": "5"}}}
BOTH = {"restaurant": {"info": ITALIAN, "book": TABLE}} | ROOM
TRIP = {"train": {"info": TO_ELY, "book": {"people": "2"}}}
TAXI = {
    "taxi": {"info": {"leaveAt": "10:00", "departure": "nandos", "destination": "cote"}, "reqt": ["phone"]}
}
CHEAP_ITALIANS = {"pizza hut city centre", "ask restaurant", "zizzi cambridge"}


def buckets(play, domain):
    return {name for name in play.sees("system", "db_counts") if name.startswith(domain)}


def test_informs_overwrite_the_belief():
    play = Play(FAILING)
    play.turn(SAY_ITALIAN, "restaurant-nooffer-none")
    assert buckets(play, "restaurant") == {"restaurant-0"}
    play.user("restaurant-inform-food")
    assert buckets(play, "restaurant") == {"restaurant-3"}
    assert play.sees("system", "belief") == {"restaurant-area", "restaurant-food", "restaurant-price"}


def test_dontcare_is_believed_and_constrains_nothing():
    play = Play(PHONE)
    assert play.turn("restaurant-inform-name", "restaurant-inform-choice") == {
        "restaurant-inform-choice": ["110"]
    }
    assert play.sees("system", "belief") == {"restaurant-name"}


@pytest.mark.parametrize(("leave", "trains", "bucket"), [("23:00", 1, 1), ("19:00", 3, 2), ("09:15", 8, 3)])
def test_trains_have_their_own_buckets(leave, trains, bucket):
    play = Play({"train": {"info": TO_ELY | {"leaveAt": leave}, "reqt": ["price"]}})
    assert play.turn(SAY_TO_ELY, "train-inform-choice") == {"train-inform-choice": [str(trains)]}
    assert buckets(play, "train") == {f"train-{bucket}"}


def test_requests_stay_open_until_answered():
    play = Play(PHONE)
    play.turn("restaurant-request-phone restaurant-request-addr", "restaurant-inform-addr")
    play.turn("restaurant-inform-food")
    assert play.sees("system", "requests") == {"restaurant-phone"}


def test_the_gate_drops_uninvolved_agents_but_not_the_general_one():
    acts = "restaurant-request-area police-inform-phone general-reqmore-none"
    assert set(Play(PHONE).turn("restaurant-inform-food", acts)) == {
        "restaurant-request-area",
        "general-reqmore-none",
    }
    assert set(Play(PHONE, gated=False).turn("restaurant-inform-food", acts)) == set(acts.split())


@pytest.mark.parametrize("seed", range(5))
def test_the_offered_row_stays_while_it_matches(seed):
    play = Play(PHONE, seed)
    offer = play.turn(
        "restaurant-inform-food restaurant-inform-price", "restaurant-inform-name restaurant-inform-area"
    )
    (name,) = play.turn("restaurant-inform-area", "restaurant-recommend-name")["restaurant-recommend-name"]
    assert name in CHEAP_ITALIANS
    assert ([name] == offer["restaurant-inform-name"]) == (offer["restaurant-inform-area"] == ["centre"])
    assert play.turn("restaurant-inform-food", "restaurant-inform-name") == {"restaurant-inform-name": [name]}


def test_any_matching_row_may_be_offered():
    offers = {
        Play(PHONE, seed).turn(SAY_ITALIAN, "restaurant-inform-name")["restaurant-inform-name"][0]
        for seed in range(20)
    }
    assert offers == CHEAP_ITALIANS


def test_the_train_is_the_closest_to_the_time_asked():
    route = {key: value for key, value in TO_ELY.items() if key != "leaveAt"}
    play = Play({"train": {"info": route | {"arriveBy": "15:00"}, "reqt": ["price"]}})
    play.turn("train-inform-depart train-inform-dest train-inform-day", "train-inform-id")
    assert play.turn("train-inform-arrive", "train-inform-arrive") == {"train-inform-arrive": ["14:07"]}


def test_suffixes_speak_of_the_next_rows_and_need_the_unsuffixed_act():
    play = Play(PHONE)
    said = play.turn(SAY_ITALIAN, "restaurant-inform-name restaurant-inform-name-2 restaurant-inform-name-3")
    assert set(said["restaurant-inform-name"]) == CHEAP_ITALIANS
    assert play.turn("restaurant-inform-none", "restaurant-inform-name-2") == {}
    assert Play(ROOM).turn("hotel-inform-name", "hotel-inform-name hotel-inform-name-2") == {
        "hotel-inform-name": [ACORN["name"]]
    }


def test_unfillable_acts_are_dropped():
    acts = "restaurant-nooffer-food restaurant-inform-phone booking-nobook-none"
    assert Play(FAILING).turn(SAY_ITALIAN, acts) == {"restaurant-nooffer-food": ["welsh"]}
    play = Play(PHONE)
    assert list(play.turn(SAY_ITALIAN, acts)) == ["restaurant-inform-phone"]
    assert (
        play.sees("user", "system_acts") == play.sees("system", "system_acts") == {"restaurant-inform-phone"}
    )


def test_a_value_that_the_database_lacks_is_truthfully_unknown():
    play = Play({"attraction": {"info": {"name": "adc theatre"}, "reqt": ["entrance fee"]}})
    assert play.turn("attraction-inform-name", "attraction-inform-fee") == {
        "attraction-inform-fee": ["unknown"]
    }
    assert play.score["strict_success"]


def test_values_come_from_the_offered_row():
    assert Play(ROOM).turn("hotel-inform-name", "hotel-inform-phone") == {"hotel-inform-phone": [ACORN_PHONE]}


def test_booking_acts_go_to_the_domain_mentioned_last():
    play = Play(BOTH)
    assert play.turn("general-greet-none", "booking-book-ref booking-request-day") == {}
    play.turn(SAY_ITALIAN)
    play.turn("hotel-inform-name")
    play.turn("general-thank-none", "booking-book-none")
    assert (play.sees("system", "booking_domain"), list(play.booked)) == ({"hotel"}, ["hotel"])


def test_with_both_in_a_turn_the_one_that_awaits_booking_is_the_booking_domain():
    play = Play(BOTH)
    play.turn(SAY_ITALIAN)
    play.turn("restaurant-inform-none hotel-inform-name")
    assert play.sees("system", "booking_domain") == {"hotel"}
    play.turn(f"{SAY_TABLE} hotel-inform-none", "booking-book-ref")
    assert list(play.booked) == ["restaurant"]
    play.turn("restaurant-inform-none hotel-inform-none")
    assert play.sees("system", "booking_domain") == {"hotel"}


@pytest.mark.parametrize("act", ["train-offerbooked-id", "train-offerbooked-ref", "train-inform-ref"])
def test_the_acts_that_book_a_train(act):
    play = Play(TRIP)
    play.turn(f"{SAY_TO_ELY} train-inform-people", "train-offerbook-none train-offerbook-id")
    assert play.booked == {}
    play.turn("train-inform-none", act)
    assert (play.booked["train"]["leave"], play.sees("system", "booked")) == ("09:50", {"train"})
    assert play.score["failure"] == (None if act.endswith("ref") else "reference missing: train ref")


@pytest.mark.parametrize("act", ["taxi-inform-car", "taxi-inform-phone"])
def test_the_acts_that_book_a_taxi(act):
    play = Play(TAXI)
    play.turn("taxi-inform-leave", "taxi-inform-leave")
    assert play.sees("system", "booked") == set()
    play.turn("taxi-inform-none", act)
    assert play.sees("system", "booked") == {"taxi"}


def test_an_incomplete_booking_is_written_and_a_later_one_replaces_it():
    play = Play(ROOM)
    play.turn("hotel-inform-name hotel-inform-day", "booking-book-ref")
    assert play.booked == {"hotel": ACORN | {"day": "monday", "people": None, "stay": None, "ref": ANY}}
    assert play.sees("system", "booked") == {"hotel"}
    play.user(SAY_STAY)
    assert play.sees("system", "booked") == set()
    play.system("booking-book-ref")
    assert (play.booked, play.sees("system", "booked")) == ({"hotel": ACORN | STAY | {"ref": ANY}}, {"hotel"})


def test_the_service_refuses_the_first_details_and_shows_it():
    play = Play(REFUSED_ROOM)
    play.turn("hotel-inform-name hotel-inform-stay")
    assert play.sees("system", "booking_refused") == set()
    assert play.turn(SAY_STAY, "booking-book-ref booking-book-none booking-nobook-none") == {
        "booking-nobook-none": ["none"]
    }
    assert (play.sees("system", "booking_refused"), play.booked) == ({"hotel"}, {})
    play.user("hotel-inform-stay")
    assert play.sees("system", "booking_refused") == set()


def test_references_are_opaque_and_stay_with_their_booking():
    def references(seed):
        play = Play(ROOM, seed)
        return [
            play.turn(f"hotel-inform-name {SAY_STAY}", "booking-book-ref")["booking-book-ref"][0]
            for _ in range(2)
        ]

    first, second = references(0), references(1)
    assert first[0] == first[1] != second[0]
    assert len(first[0]) == 8 and not first[0].isdigit()


def test_outside_acts_book_the_row_that_they_point_to():
    def booked_by(*acts):
        play = Play(ROOM)
        play.user(f"hotel-inform-name {SAY_STAY}")
        play.env.batch.say(None, [acts])
        return play.booked.get("hotel", {}).get("name")

    assert booked_by(("booking", "book", "ref", "00000002")) == embedded_tables()["hotel"][2]["name"]
    assert booked_by(("booking", "book", "ref", "XY12"), ("hotel", "recommend", "name", "Avalon")) == "avalon"
    assert booked_by(("booking", "book", "ref", "XY12")) is None


def test_outside_acts_may_point_to_a_train_by_its_time():
    play = Play(TRIP)
    play.user(f"{SAY_TO_ELY} train-inform-people")
    play.env.batch.say(
        None, [[("train", "offerbooked", "leave", "11:50"), ("train", "offerbooked", "ref", "XY12")]]
    )
    assert (play.booked["train"]["leave"], play.score["strict_success"]) == ("11:50", True)


def test_the_row_that_the_user_picks_among_those_named_is_booked():
    play = Play(ROOM)
    play.user("hotel-inform-none")
    play.env.batch.say(None, [[("hotel", "inform", "name", name) for name in (ACORN["name"], "worth house")]])
    play.env.batch.say(None, [[("hotel", "inform", slot, value) for slot, value in (ACORN | STAY).items()]])
    play.env.batch.say(None, [[("booking", "book", "name", "none"), ("booking", "book", "ref", "XY12")]])
    assert play.score["strict_success"]
