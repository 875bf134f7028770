"""Strict success: the user leaves with the venue's name, the true reference, and answers that it can use."""

import pytest
from scripted import ACORN, SAY_STAY, SAY_TO_ELY, STAY, TO_ELY, Play, scored

import multiwoz_env
from multiwoz_env.database import embedded_tables

HOTELS = embedded_tables()["hotel"]
FIRST, SECOND = [row for row in HOTELS if row["area"] == "north"][:2]
SOUTHERN = next(row for row in HOTELS if row["area"] == "south")
PHONE = {"hotel": {"info": {"area": "north"}, "reqt": ["phone"]}}
ROOM = {"hotel": {"info": ACORN, "book": STAY}}
ASKS = ["hotel-inform-area=north", "hotel-request-phone"]
DETAILS = ["hotel-inform-name=acorn guest house", *(f"hotel-inform-{slot}={STAY[slot]}" for slot in STAY)]
BYE = ["general-bye-none"]


def told(slot, *rows, intent="inform"):
    return [f"hotel-{intent}-{slot}={row[slot]}" for row in rows]


@pytest.mark.parametrize(
    ("reply", "failure"),
    [
        (told("phone", FIRST), "venue not named: hotel name"),
        (told("name", SECOND) + told("phone", FIRST), "wrong venue named: hotel name"),
        (told("name", FIRST) + told("phone", FIRST), None),
        # Values pair with names by rank, and the user takes the first row that it has no objection to.
        (told("name", FIRST, SECOND) + told("phone", FIRST, SECOND), None),
        (told("name", FIRST, SECOND) + told("phone", SECOND, FIRST), "wrong venue named: hotel name"),
        (told("name", SOUTHERN, FIRST) + told("phone", SOUTHERN, FIRST), "wrong answer: hotel phone"),
        ([act for slot in ("name", "area", "phone") for act in told(slot, SOUTHERN, FIRST)], None),
        ([act for slot in ("name", "area", "phone") for act in told(slot, SOUTHERN, SOUTHERN, FIRST)], None),
        (
            told("name", SOUTHERN, FIRST) + told("area", SOUTHERN, FIRST) + told("phone", FIRST),
            "request unanswered: hotel phone",
        ),
        (
            told("name", FIRST, SECOND) + told("name", SECOND, intent="recommend") + told("phone", SECOND),
            None,
        ),
        (
            told("name", FIRST, SECOND)
            + told("name", SECOND, intent="recommend")
            + told("phone", FIRST, SECOND),
            None,
        ),
        (told("name", FIRST) + told("phone", FIRST, SECOND), "request unanswered: hotel phone"),
        (
            told("name", FIRST) + told("phone", FIRST) + told("phone", SECOND, intent="recommend"),
            "request unanswered: hotel phone",
        ),
        (told("name", FIRST) + told("phone", FIRST, FIRST), None),
        (told("name", FIRST, *HOTELS[-3:]) + told("phone", FIRST), None),
        (told("name", FIRST, *HOTELS[-4:]) + told("phone", FIRST), "request unanswered: hotel phone"),
        (told("name", FIRST) + told("phone", FIRST, intent="book"), "request unanswered: hotel phone"),
    ],
)
def test_what_a_reply_leaves_the_user_with(reply, failure):
    assert scored(PHONE, ASKS, reply)["failure"] == failure


def test_the_name_heard_last_counts_and_so_does_the_users_own_choice():
    answered = (ASKS, told("name", FIRST) + told("phone", FIRST))
    assert scored(PHONE, *answered, [], told("name", SECOND))["failure"] == "wrong venue named: hotel name"
    assert scored(PHONE, *answered, told("name", SECOND), told("phone", SECOND))["strict_success"]


@pytest.mark.parametrize(
    ("acts", "failure"),
    [
        ("train-inform-ticket", "venue not named: train id"),
        ("train-inform-ticket train-inform-id", None),
        ("train-inform-ticket train-inform-leave", None),
        ("train-inform-ticket train-inform-leave train-inform-leave-2", "venue not named: train id"),
    ],
)
def test_a_train_is_named_by_its_id_or_its_time(acts, failure):
    play = Play({"train": {"info": TO_ELY, "reqt": ["price"]}})
    play.turn(SAY_TO_ELY, acts)
    assert play.score["failure"] == failure


def test_a_false_id_is_not_saved_by_a_true_time():
    reply = ["train-inform-id=TR0000", "train-inform-leave=09:50", "train-inform-ticket=4.40 pounds"]
    goal = {"train": {"info": TO_ELY, "reqt": ["price"]}}
    assert scored(goal, ["train-inform-none"], reply)["failure"] == "wrong venue named: train id"
    assert scored(goal, ["train-inform-none"], reply[1:])["strict_success"]


@pytest.mark.parametrize(
    ("replies", "ref", "failure"),
    [
        ([[]], "AB12", "reference missing: hotel ref"),
        ([["booking-book-ref=ab 12"]], "AB12", None),
        ([["booking-book-ref=XY99"]], "AB12", "wrong reference: hotel ref"),
        ([["booking-book-ref=XY99"]], None, None),
        ([["booking-book-ref=XY99"], ["booking-book-ref=AB12"]], "AB12", None),
        ([["booking-book-ref=AB12"], ["booking-book-ref=XY99"]], "AB12", "wrong reference: hotel ref"),
        ([["booking-book-ref=AB12", "booking-book-ref=XY99"]], None, "reference missing: hotel ref"),
        ([["booking-book-ref=AB12"], ["booking-nobook-none"]], "AB12", "reference missing: hotel ref"),
        ([["booking-book-ref=AB12", "booking-nobook-none"]], "AB12", "reference missing: hotel ref"),
        ([["booking-nobook-none"], ["booking-book-ref=AB12"]], "AB12", None),
    ],
)
def test_the_last_reference_heard_is_the_ledgers(replies, ref, failure):
    turns = [turn for reply in replies for turn in (DETAILS, reply)]
    assert scored(ROOM, *turns, booked={"hotel": ACORN | ({"ref": ref} if ref else {})})["failure"] == failure


def test_a_booking_that_changed_needs_its_new_reference():
    play = Play(ROOM)
    play.turn("hotel-inform-name hotel-inform-day", "booking-book-ref")
    play.turn(SAY_STAY, "booking-book-none")
    assert play.score["failure"] == "wrong reference: hotel ref"


@pytest.mark.parametrize(
    ("turns", "failure"),
    [
        ((ASKS[:1], told("name", FIRST), BYE, told("phone", FIRST)), "request unanswered: hotel phone"),
        ((ASKS, told("name", FIRST), BYE, told("phone", FIRST)), None),
        ((ASKS, told("phone", FIRST), BYE, told("name", FIRST)), "venue not named: hotel name"),
        ((ASKS + BYE, told("name", FIRST) + told("phone", FIRST)), None),
        ((ASKS[:1], told("name", FIRST), BYE, told("phone", FIRST), ASKS[:1], []), None),  # it stayed
    ],
)
def test_after_goodbye_only_what_was_asked_is_answered(turns, failure):
    scores = scored(PHONE, *turns)
    assert (scores["success"], scores["failure"]) == (True, failure)


def test_a_lucky_guess_reaches_no_domain():
    goal = PHONE | {"police": {"reqt": ["postcode"]}}
    reply = [*told("name", FIRST), *told("phone", FIRST), "police-inform-post=cb11jg"]
    assert scored(goal, ASKS, reply)["failure"] == "domain not reached: police"


def test_a_taxi_that_nobody_wanted_fails():
    reply = [*told("name", FIRST), *told("phone", FIRST), "taxi-inform-car=red ford"]
    assert scored(PHONE, ASKS, reply)["failure"] == "unwanted booking: taxi"


def test_strict_f1_is_the_dialogs_f1_if_it_succeeds():
    right = told("name", FIRST) + told("phone", FIRST)
    assert scored(PHONE, ASKS, right)["strict_f1"] == 1
    assert scored(PHONE, ASKS, right + told("post", FIRST))["strict_f1"] == pytest.approx(2 / 3)
    assert scored(PHONE, ASKS, right[1:])["strict_f1"] == 0
    booked = scored(ROOM, DETAILS, [DETAILS[0], "hotel-inform-ref=AB12"])
    assert (booked["inform_fp"], booked["strict_f1"]) == (1, 1)


class AlwaysBooks:
    def reset(self):
        pass

    def respond(self, acts):
        return [["booking", "book", "name", ACORN["name"]], ["booking", "book", "ref", "AB12CD34"]]


def test_the_user_hears_a_refusal_in_place_of_a_booking_that_the_service_refuses():
    env = multiwoz_env.envs.single.UserEnv(system=AlwaysBooks)
    env.reset(options={"goal": {"hotel": ROOM["hotel"] | {"fail_book": {"stay": "5"}}}})
    action = [act.startswith(("hotel-inform-name", *SAY_STAY.split())) for act in multiwoz_env.ACTS["user_0"]]
    env.step(action)
    assert env.transcript()["turns"][1]["heard"] == [["booking", "nobook", "none", "none"]]
    assert env.transcript()["booked"] == {}
    env.step(action)
    assert env.score()["strict_success"]
    assert multiwoz_env.score_transcripts([env.transcript()]) == [env.score()]


@pytest.mark.parametrize(
    ("extras", "failure"),
    [
        ({}, "wrong booking details: hotel day"),
        ({"booked": {"hotel": ACORN}}, "wrong booking details: hotel day"),
        ({"booked": {"hotel": ACORN | STAY}}, "reference missing: hotel ref"),
    ],
)
def test_a_system_is_held_to_the_details_that_it_says_it_booked(extras, failure):
    reply = [DETAILS[0], "booking-book-day=friday", "booking-book-ref=AB12"]
    assert scored(ROOM, DETAILS, reply, **extras)["failure"] == failure


def test_a_system_is_held_to_the_route_that_it_says_and_the_car_is_no_false_positive():
    route = {"departure": "avalon", "destination": "nandos", "leaveAt": "10:00"}
    asks = ["taxi-inform-depart=avalon", "taxi-inform-dest=nandos", "taxi-inform-leave=10:00"]
    car = ["taxi-inform-car=red audi"]
    astray = scored({"taxi": {"info": route}}, asks, [*car, "taxi-inform-dest=kymmoy"])
    assert astray["failure"] == "wrong booking details: taxi dest"
    assert scored({"taxi": {"info": route}}, asks[2:], asks[:2] + car)["strict_f1"] == 1


@pytest.mark.parametrize("reference", ["unknown", "?"])
def test_an_unknown_reference_is_none(reference):
    scores = scored(ROOM, DETAILS, [f"booking-book-ref={reference}"], booked={"hotel": ACORN})
    assert scores["failure"] == "reference missing: hotel ref"


def test_a_venue_that_the_goal_names_may_not_be_misnamed():
    reply = ["booking-book-name=gonville hotel", "booking-book-ref=AB12"]
    assert scored(ROOM, DETAILS, reply, booked={"hotel": ACORN})["failure"] == "wrong venue named: hotel name"


def test_the_row_booked_from_a_list_is_the_one_that_the_user_took():
    goal = {"hotel": {"info": {"area": "north"}, "book": STAY}}
    listed = told("name", SOUTHERN, FIRST) + told("area", SOUTHERN, FIRST)
    assert scored(goal, ASKS[:1], listed, DETAILS[1:], ["booking-book-ref=AB12"])["strict_success"]


JOURNEY = [f"train-inform-{act}" for act in ("depart=cambridge", "dest=ely", "day=monday", "leave=09:15")]
EARLY, LATE = [
    row
    for row in embedded_tables()["train"]
    if (row["depart"], row["dest"], row["day"]) == ("cambridge", "ely", "monday") and row["leave"] > "09:15"
][:2]


@pytest.mark.parametrize(
    ("offer", "choice", "confirmation", "row", "right"),
    [
        ([f"id={EARLY['id']}"], [], [f"leave={EARLY['leave']}"], EARLY, True),
        ([f"id={EARLY['id']}"], [], ["leave=23:59"], EARLY, False),
        ([f"id={EARLY['id']}", f"leave={LATE['leave']}"], [], [], EARLY, False),
        ([f"leave={EARLY['leave']}"], [], ["leave=09:15"], EARLY, True),  # the user's own bound
        ([f"id={EARLY['id']}", f"id={LATE['id']}"], [f"id={LATE['id']}"], [], LATE, True),
        ([f"id={EARLY['id']}", f"id={LATE['id']}"], [], [], LATE, False),
    ],
)
def test_a_train_is_known_by_what_was_heard_of_it_last(offer, choice, confirmation, row, right):
    offer, choice, confirmation = (
        [f"train-inform-{act}" for act in acts] for acts in (offer, choice, confirmation)
    )
    scores = scored(
        {"train": {"info": TO_ELY, "book": {"people": "2"}}},
        *(JOURNEY, offer, [*choice, "train-inform-people=2"], [*confirmation, "train-offerbooked-ref=AB12"]),
        booked={"train": {slot: row[slot] for slot in ("id", "day", "depart", "leave")}},
    )
    assert scores["failure"] == (None if right else "wrong venue named: train id")


def test_a_trains_time_is_no_false_positive_where_it_is_the_only_name():
    goal = {"train": {"info": TO_ELY, "book": {"people": "2"}}}
    reply = [f"train-offerbooked-arrive={EARLY['arrive']}", "train-offerbooked-ref=AB12"]
    asks = [*JOURNEY, "train-inform-people=2"]
    assert scored(goal, asks, reply)["strict_f1"] == 1
    assert scored(goal, asks, [*reply, f"train-inform-id={EARLY['id']}"])["strict_f1"] == 0


def test_a_reply_to_goodbye_cannot_be_split_to_be_heard():
    def turn(speaker, *acts):
        return {"speaker": speaker, "acts": [list(act) for act in acts]}

    turns = [
        turn("user", ("hotel", "inform", "area", "north")),
        turn("system", ("hotel", "inform", "name", FIRST["name"])),
        turn("user", ("general", "bye", "none", "none")),
        turn("system", ("general", "bye", "none", "none")),
        turn("system", ("hotel", "inform", "phone", FIRST["phone"])),
    ]
    (scores,) = multiwoz_env.score_transcripts([{"goal": PHONE, "turns": turns}])
    assert (scores["success"], scores["failure"]) == (True, "request unanswered: hotel phone")


def test_a_user_may_skip_its_first_choice_of_details():
    goal = {"hotel": ROOM["hotel"] | {"fail_book": {"stay": "5"}}}
    assert scored(goal, DETAILS, [DETAILS[0], "booking-book-stay=3", "booking-book-ref=AB12"])[
        "strict_success"
    ]
