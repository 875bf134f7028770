"""Both kinds of score, and the faults that users of other MultiWOZ environments have reported."""

import itertools
import json

import pytest
from scripted import ACORN, ACORN_PHONE, ITALIAN, SAY_ITALIAN, SAY_STAY, STAY, TO_ELY, Play, scored
from shared_data import SHARED, needs_shared

import multiwoz_env
from multiwoz_env import InputError
from multiwoz_env.database import embedded_tables

PHONE = {"hotel": {"info": ACORN, "reqt": ["phone"]}}
ROOM = {"hotel": {"info": ACORN, "book": STAY}}
NAME = ["hotel-inform-name=acorn guest house"]
DETAILS = [*NAME, "hotel-inform-people=2", "hotel-inform-day=monday", "hotel-inform-stay=3"]
ROWS = embedded_tables()
REFERENCE = ["booking-book-ref=AB12CD34"]


def verdicts(scores):
    return scores["success"], scores["strict_success"], scores["failure"]


@needs_shared
def test_scores_agree_with_the_published_evaluator():
    lines = (SHARED / "reference" / "scored-dialogs.jsonl").read_text().splitlines()
    dialogs = list(map(json.loads, lines))
    assert len(dialogs) == 400
    for dialog, scores in zip(dialogs, multiwoz_env.score_transcripts(dialogs), strict=True):
        assert {name: scores[name] for name in dialog["expected"]} == pytest.approx(
            dialog["expected"], abs=1e-5
        )


def test_inform_counts_follow_the_published_formulas():
    goal = {"hotel": {"info": {"area": "north"}, "reqt": ["phone", "postcode", "stars"]}}
    answer = [f"hotel-recommend-phone={ACORN_PHONE}", "hotel-inform-post=dontcare", "hotel-select-stars=4"]
    extras = [
        "hotel-inform-area=north",
        *NAME,
        "hotel-inform-type=hotel",
        "police-inform-post=x",
        "police-inform-phone=1",
    ]
    scores = scored(goal, [], answer + extras)
    assert (scores["inform_tp"], scores["inform_fn"], scores["inform_fp"]) == (1, 2, 2)
    assert (
        scores["inform_f1"] == scores["inform_recall"] == scores["inform_precision"] == pytest.approx(1 / 3)
    )


def test_match_is_the_share_of_constraints_that_the_booked_row_meets():
    goal = {"hotel": {"info": {"area": "north", "stars": "3"}, "book": STAY}}
    assert scored(goal, booked={"hotel": ACORN})["match"] == 0.5
    assert scored(goal, booked={})["match"] == 0
    assert scored(ROOM, booked={"hotel": {"name": "avalon"}})["match"] is None
    assert scored(PHONE, booked={"hotel": ACORN})["match"] is None


def test_another_venues_phone_is_no_answer():
    assert verdicts(scored(PHONE, NAME, ["hotel-inform-phone=01223315702"])) == (
        True,
        False,
        "wrong answer: hotel phone",
    )
    assert verdicts(scored(PHONE, NAME, [f"hotel-inform-phone={ACORN_PHONE}"])) == (True, True, None)


def test_the_last_value_heard_counts():
    right, wrong = [f"hotel-inform-phone={ACORN_PHONE}"], ["hotel-inform-phone=1"]
    assert scored(PHONE, NAME, wrong, [], right)["strict_success"]
    assert not scored(PHONE, NAME, right, [], wrong)["strict_success"]


def test_all_answers_must_be_of_one_row():
    goal = {"hotel": {"info": {"area": "north"}, "reqt": ["phone", "postcode"]}}
    first, second = [row for row in ROWS["hotel"] if row["area"] == "north"][:2]
    for row, expected in ((first, True), (second, False)):
        answers = [f"hotel-inform-phone={first['phone']}", f"hotel-inform-post={row['post']}"]
        assert (
            scored(goal, [], [f"hotel-inform-name={first['name']}", *answers])["strict_success"] == expected
        )


def test_listing_every_phone_is_no_answer():
    phones = [f"hotel-inform-phone={row['phone']}" for row in ROWS["hotel"]]
    assert not scored(PHONE, NAME, phones[:2])["strict_success"]
    assert not scored(PHONE, NAME, phones)["strict_success"]


def test_an_invented_reference_is_no_booking():
    for extras in ({}, {"booked": {}}):
        scores = scored(ROOM, DETAILS, ["booking-book-ref=ABCD1234"], **extras)
        assert verdicts(scores) == (False, False, "booking missing: hotel")


def test_a_booking_needs_the_right_row_and_details():
    def booking(entry):
        return scored(ROOM, DETAILS, REFERENCE, booked={"hotel": entry})

    assert verdicts(booking(ACORN)) == (True, True, None)
    assert booking({"name": "avalon"})["failure"] == "wrong row booked: hotel name"
    assert booking(ACORN | {"stay": 4})["failure"] == "wrong booking details: hotel stay"


def test_the_answers_must_be_of_the_booked_row():
    goal = {"hotel": {"info": {"area": "north"}, "reqt": ["phone"], "book": STAY}}
    turns = (["hotel-inform-area=north"], [*NAME, *REFERENCE, f"hotel-inform-phone={ACORN_PHONE}"])
    assert scored(goal, *turns, booked={"hotel": ACORN | STAY})["strict_success"]
    assert (
        scored(goal, *turns, booked={"hotel": {"name": "avalon"} | STAY})["failure"]
        == "wrong answer: hotel phone"
    )


@pytest.mark.parametrize("booked", [{"hotel": ACORN}, {"restaurant": {"name": "cote"}}])
def test_an_unwanted_booking_fails(booked):
    scores = scored(PHONE, NAME, [f"hotel-inform-phone={ACORN_PHONE}"], booked=booked)
    assert verdicts(scores) == (True, False, f"unwanted booking: {next(iter(booked))}")


def test_a_taxi_must_be_booked_with_all_its_constraints():
    play = Play({"taxi": {"info": {"leaveAt": "10:00", "departure": "cote"}, "reqt": ["car type", "phone"]}})
    play.turn("taxi-inform-leave", "taxi-inform-car taxi-inform-phone")
    assert verdicts(play.score) == (True, False, "wrong booking details: taxi depart")
    play.turn("taxi-inform-depart", "taxi-inform-car")
    assert play.score["failure"] == "wrong answer: taxi phone"  # the phone is the first taxi's
    play.turn("taxi-request-phone", "taxi-inform-phone")
    assert play.score["strict_success"]


@pytest.mark.parametrize("spelling", ["unknown", "?", "Unknown"])
def test_a_truthful_unknown_is_right(spelling):
    def fee_accepted(name):
        goal = {"attraction": {"info": {"name": name}, "reqt": ["entrance fee"]}}
        return scored(goal, [], [f"attraction-inform-fee={spelling}"])["strict_success"]

    assert fee_accepted("adc theatre")
    assert not fee_accepted("all saints church")


@pytest.mark.parametrize(
    ("slot", "clean", "spelling"),
    [
        ("area", "centre", "centre of town"),
        ("area", "centre", "City Center"),
        ("pricerange", "moderate", "moderately priced"),
        ("type", "guesthouse", "Guest House"),
        ("stars", "4", "four stars"),
        ("stars", "4", 4),
        ("parking", "yes", True),
        ("name", "the lensfield hotel", "Lensfield"),
    ],
)
def test_other_spellings_are_understood(slot, clean, spelling):
    goal = Play({"hotel": {"info": {slot: spelling}, "reqt": ["phone"]}}).env.transcript()["goal"]
    assert goal["hotel"]["info"] == {slot: clean}


@pytest.mark.parametrize(
    ("spelling", "clean"),
    [
        ("9:15", "09:15"),
        ("7pm", "19:00"),
        ("7:30 P.M.", "19:30"),
        ("12am", "00:00"),
        ("noon", "12:00"),
        ("09:15:00", "09:15"),
    ],
)
def test_other_spellings_of_a_time_are_understood(spelling, clean):
    goal = Play({"train": {"info": TO_ELY | {"leaveAt": spelling}, "reqt": ["price"]}}).env.transcript()[
        "goal"
    ]
    assert goal["train"]["info"]["leaveAt"] == clean


@pytest.mark.parametrize(("arrival", "passes"), [("07:44", True), ("01:27", False), ("24:07", False)])
def test_an_arrival_after_midnight_is_late(arrival, passes):
    row = next(row for row in ROWS["train"] if row["arrive"] == arrival)
    info = {"departure": row["depart"], "destination": row["dest"], "day": row["day"], "arriveBy": "15:45"}
    told = [f"train-offerbooked-id={row['id']}", "train-offerbooked-ref=AB12CD34"]
    scores = scored(
        {"train": {"info": info, "book": {"people": 1}}}, [], told, booked={"train": row | {"people": 1}}
    )
    assert (scores["success"], scores["strict_success"]) == (passes, passes)


def test_an_arrival_after_midnight_is_told_and_accepted_as_the_timetable_has_it():
    row = next(row for row in ROWS["train"] if row["arrive"] == "01:27")
    info = {
        "departure": row["depart"],
        "destination": row["dest"],
        "day": row["day"],
        "leaveAt": row["leave"],
    }
    play = Play({"train": {"info": info, "reqt": ["arriveBy"]}})
    said = play.turn(
        "train-inform-depart train-inform-dest train-inform-day train-inform-leave", "train-inform-arrive"
    )
    assert said == {"train-inform-arrive": ["01:27"]}
    assert multiwoz_env.score_transcripts([play.env.transcript()])[0]["strict_success"]


def test_a_trains_route_counts_for_strict_success_only():
    elsewhere = next(
        r for r in ROWS["train"] if (r["day"], r["dest"]) == ("monday", "norwich") and r["leave"] > "10"
    )
    scores = scored(
        {"train": {"info": TO_ELY, "book": {"people": 1}}},
        ["train-inform-none"],
        booked={"train": elsewhere | {"people": 1}},
    )
    assert verdicts(scores) == (True, False, "wrong row booked: train dest")


def test_stalling_does_not_raise_the_return():
    def total(stalls):
        play, rewards = Play({"restaurant": {"info": ITALIAN, "reqt": ["phone"]}}, reward="team"), 0
        for user in [SAY_ITALIAN] * (1 + stalls) + ["end"]:
            play.turn(user, "restaurant-inform-phone")
            rewards += play.paid["general"]
        return rewards

    assert total(5) == total(0) - 5


def test_a_goal_that_only_books_a_named_venue_can_succeed():
    play = Play(ROOM)
    play.turn(f"hotel-inform-name {SAY_STAY}", "booking-book-ref")
    assert verdicts(play.score) == (True, True, None)


def test_a_time_that_is_no_time_matches_no_train():
    play = Play({"train": {"info": TO_ELY, "reqt": ["price"]}})
    play.env.batch.say(None, [[("train", "inform", "leave", "soonest")]])
    assert play.env.transcript()["turns"][0]["acts"] == [["train", "inform", "leave", "soonest"]]
    assert play.env.state()[358:][multiwoz_env.OBSERVATION_LAYOUT["system"]["db_counts"]][18] == 1


def test_a_misspelt_slot_is_an_error():
    with pytest.raises(InputError, match=r"turn 2: unknown hotel slot 'phnoe'; did you mean 'phone'"):
        scored(PHONE, NAME, ["hotel-inform-phnoe=1"])


def test_the_order_of_acts_on_different_slots_or_intents_never_matters():
    acts = [
        f"hotel-inform-phone={ACORN_PHONE}",
        *REFERENCE,
        "hotel-inform-name=avalon",
        "booking-book-name=acorn",
    ]
    goal = {"hotel": {"info": ACORN, "reqt": ["phone"], "book": STAY}}
    results = [scored(goal, DETAILS, list(order)) for order in itertools.permutations(acts)]
    assert results[0]["strict_success"]
    assert all(result == results[0] for result in results)


def test_saying_everything_games_only_the_published_score():
    overall = multiwoz_env.evaluate(system="say-everything")["overall"]
    assert overall["success"] > 0.85
    assert overall["strict_f1"] < overall["strict_success"] < 0.5
    assert overall["inform_f1"] < 0.7


def test_nothing_succeeds_without_a_dialog():
    assert scored({"hotel": {"info": ACORN}})["failure"] == "domain not reached: hotel"
    with pytest.raises(InputError, match="the goal is empty"):
        scored({})


@pytest.mark.parametrize(
    ("name", "books"), [("Acorn Guest House, Cambridge", True), ("Acorn Guest House Resort", False)]
)
def test_a_name_may_add_a_label_but_no_more(name, books):
    assert scored(ROOM, DETAILS, [f"booking-book-name={name}", *REFERENCE])["strict_success"] == books


def test_a_taxi_of_unknown_number_is_no_answer():
    goal = {"taxi": {"info": {"destination": "home"}, "reqt": ["phone"]}}
    assert Play(goal).env.transcript()["goal"] == goal
    assert scored(goal, ["taxi-inform-dest=home"], ["taxi-inform-phone=0123"])["strict_success"]
    assert not scored(goal, ["taxi-inform-dest=home"], ["taxi-inform-phone=?"])["strict_success"]


@pytest.mark.parametrize("confirmation", [["train-inform-leave=11:00", "train-inform-arrive=11:51"], []])
def test_a_train_described_before_its_day_is_known_is_the_one_of_the_final_belief(confirmation):
    journey = {"departure": "cambridge", "destination": "london kings cross", "day": "friday"}
    verdict = scored(
        {"train": {"info": journey | {"arriveBy": "12:00"}, "book": {"people": "2"}}},
        [
            "train-inform-depart=cambridge",
            "train-inform-dest=london kings cross",
            "train-inform-arrive=12:00",
        ],
        ["train-inform-arrive=11:51"],
        ["train-inform-day=friday", "train-inform-people=2"],
        [*confirmation, "train-offerbooked-ref=AB12CD34"],
    )
    assert verdict["failure"] is None


def test_a_position_may_be_a_number_and_must_be_the_rows():
    goal, turns = {"hotel": {"info": ACORN, "book": STAY}}, (["hotel-inform-name=acorn guest house"], [])
    assert scored(goal, *turns, booked={"hotel": ACORN | STAY | {"position": 1}})["match"] is None
    with pytest.raises(multiwoz_env.InputError, match="position 7"):
        scored(goal, *turns, booked={"hotel": ACORN | STAY | {"position": 7}})


@pytest.mark.parametrize("version", [7, "7", 7.0, "seven"])
def test_a_transcript_of_later_rules_is_refused(version):
    with pytest.raises(multiwoz_env.InputError, match="rules version"):
        scored({"hotel": {"info": ACORN}}, [], rules_version=version)


def test_saying_back_a_constraint_of_the_first_choice_alone_costs_no_strict_f1():
    first = {"food": "welsh", "pricerange": "cheap"}
    goal = {"restaurant": {"info": {"food": "thai"}, "fail_info": first, "reqt": ["phone"]}}
    report = multiwoz_env.evaluate("terse", goals=[goal] * 50)["overall"]
    assert report["inform_precision"] < 1 and report["strict_f1"] == 1
