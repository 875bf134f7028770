"""The user speaks, and the user hears."""

from scripted import ACORN, ITALIAN, SAY_ITALIAN, SAY_STAY, SAY_TO_ELY, STAY, TO_ELY, Play

PHONE = {"restaurant": {"info": ITALIAN, "reqt": ["phone"]}}
FAILING = {"restaurant": {"info": ITALIAN, "fail_info": ITALIAN | {"food": "welsh"}, "reqt": ["phone"]}}
ROOM = {"hotel": {"info": ACORN, "book": STAY}}
THREE = PHONE | {"hotel": {"info": ACORN, "reqt": ["area"]}, "police": {"reqt": ["phone"]}}


def test_only_the_first_domain_is_open_at_the_start():
    play = Play(THREE)
    assert play.sees("user", "to_say") == {"restaurant-area", "restaurant-food", "restaurant-price"}
    assert play.sees("user", "requests") == {"restaurant-phone"}
    assert play.user("restaurant-inform-food hotel-inform-name taxi-inform-none") == {
        "restaurant-inform-food": ["italian"]
    }


def test_the_next_domain_opens_on_the_turn_after_a_mention():
    play = Play(THREE)
    play.turn("general-greet-none")
    assert "hotel-name" not in play.sees("user", "to_say")
    play.turn("restaurant-inform-none")
    assert "hotel-name" in play.sees("user", "to_say")
    assert list(play.user("hotel-inform-name police-request-phone")) == ["hotel-inform-name"]
    play.system()
    assert list(play.user("police-request-phone")) == ["police-request-phone"]


def test_domain_ordering_overrules_key_order():
    play = Play(THREE | {"domain_ordering": ["police", "hotel", "restaurant"]})
    assert play.sees("user", "requests") == {"police-phone"}


def test_booking_acts_are_dropped_where_no_booking_is_wanted():
    assert Play(PHONE).user("restaurant-inform-day restaurant-request-ref") == {}
    assert list(Play(ROOM).user("hotel-inform-day hotel-request-ref")) == [
        "hotel-inform-day",
        "hotel-request-ref",
    ]


def test_an_inform_takes_the_current_value_or_dontcare():
    said = Play(FAILING).user("restaurant-inform-food restaurant-inform-name")
    assert said == {"restaurant-inform-food": ["welsh"], "restaurant-inform-name": ["dontcare"]}


def _offer_of_another_area():
    """The user has said the area, and the system has misheard it."""
    play = Play({"hotel": {"info": {"area": "north"}, "reqt": ["phone"]}}, mishear=1.0)
    play.user("hotel-inform-area")
    return play


def test_a_contradiction_shows_for_one_turn_and_is_to_say_again():
    play = _offer_of_another_area()
    assert play.system("hotel-inform-area") != {"hotel-inform-area": ["north"]}
    assert play.sees("user", "inconsistency") == play.sees("user", "to_say") == {"hotel-area"}
    play.turn()
    assert (play.sees("user", "inconsistency"), play.sees("user", "to_say")) == (set(), {"hotel-area"})


def test_a_constraint_that_was_not_stated_cannot_be_contradicted():
    play = Play({"restaurant": {"info": {"food": "korean", "area": "centre"}, "reqt": ["phone"]}})
    assert play.turn("restaurant-inform-area", "restaurant-inform-food") != {
        "restaurant-inform-food": ["korean"]
    }
    assert play.sees("user", "inconsistency") == set()


def test_a_train_within_the_bound_is_no_contradiction():
    play = Play({"train": {"info": TO_ELY, "reqt": ["price"]}})
    assert play.turn(SAY_TO_ELY, "train-inform-leave") == {"train-inform-leave": ["09:50"]}
    assert play.sees("user", "inconsistency") == set()


def test_nooffer_moves_to_the_final_choice():
    play = Play(FAILING)
    play.turn(SAY_ITALIAN, "restaurant-nooffer-food")
    assert (play.sees("user", "refused"), play.sees("user", "to_say")) == (
        {"restaurant"},
        {"restaurant-food"},
    )
    assert play.sees("user", "inconsistency") == set()
    assert play.user("restaurant-inform-food") == {"restaurant-inform-food": ["italian"]}


def test_a_first_choice_that_the_final_one_lacks_is_taken_back():
    play = Play(
        {"restaurant": {"info": {"area": "north"}, "fail_info": {"food": "welsh"}, "reqt": ["phone"]}}
    )
    play.turn("restaurant-inform-food", "restaurant-nooffer-none")
    assert play.sees("user", "to_say") == {"restaurant-area", "restaurant-food"}
    assert play.user("restaurant-inform-food") == {"restaurant-inform-food": ["dontcare"]}


def test_nobook_moves_to_the_final_details():
    play = Play({"hotel": {"info": ACORN, "book": STAY, "fail_book": {"stay": "5"}}})
    assert play.user(f"hotel-inform-name {SAY_STAY}")["hotel-inform-stay"] == ["5"]
    play.system("booking-nobook-none")
    assert (play.sees("user", "refused"), play.sees("user", "to_say")) == ({"hotel"}, {"hotel-stay"})
    assert play.user("hotel-inform-stay") == {"hotel-inform-stay": ["3"]}


def test_an_answer_closes_a_request_only_once_the_search_is_said():
    play = Play(PHONE)
    play.turn("restaurant-inform-food", "restaurant-inform-phone")
    assert play.sees("user", "requests") == {"restaurant-phone"}
    play.turn(SAY_ITALIAN, "restaurant-inform-phone")
    assert play.sees("user", "requests") == set()


def test_select_answers_nothing():
    play = Play({"hotel": {"info": ACORN, "reqt": ["type"]}})
    assert play.turn("hotel-inform-name hotel-request-type", "hotel-select-type") == {
        "hotel-select-type": ["guesthouse"]
    }
    assert play.sees("user", "requests") == play.sees("system", "requests") == {"hotel-type"}
    assert play.score["inform_fn"] == 1


def test_a_mere_repeat_reopens_nothing():
    play = Play({"hotel": {"info": ACORN, "reqt": ["phone"], "book": STAY}})
    play.turn(f"hotel-inform-name {SAY_STAY}", "hotel-inform-phone booking-book-ref")
    play.user(f"hotel-inform-name {SAY_STAY}")
    assert play.sees("user", "requests") == play.sees("user", "booking_wanted") == set()


def test_a_correction_reopens_requests_and_booking():
    play = Play({"hotel": {"info": {"area": "north"}, "reqt": ["phone"], "book": {"stay": "3"}}}, mishear=1.0)
    play.turn("hotel-inform-area hotel-inform-stay", "hotel-inform-phone booking-book-ref")
    assert play.sees("user", "requests") == play.sees("user", "booking_wanted") == set()
    play.turn("hotel-inform-none", "hotel-inform-area")
    play.user("hotel-inform-area")
    assert (play.sees("user", "requests"), play.sees("user", "booking_wanted")) == (
        {"hotel-phone"},
        {"hotel"},
    )


def test_a_new_detail_leaves_answered_requests_closed():
    play = Play({"hotel": {"info": ACORN, "reqt": ["phone"], "book": STAY}})
    play.turn("hotel-inform-name", "hotel-inform-phone")
    play.user(SAY_STAY)
    assert play.sees("user", "requests") == set()


def test_a_booking_is_wanted_until_a_reference_comes_with_nothing_left_to_say():
    play = Play(ROOM)
    play.turn("hotel-inform-name hotel-inform-day", "booking-book-ref")
    assert play.sees("user", "booking_wanted") == {"hotel"}
    play.turn(SAY_STAY, "booking-book-none")
    assert play.sees("user", "booking_wanted") == {"hotel"}
    play.turn("hotel-request-ref", "booking-book-ref")
    assert play.sees("user", "booking_wanted") == set()


def test_one_right_value_among_several_is_enough():
    def inconsistent_after(*areas):
        game = _offer_of_another_area().env.batch
        game.say(None, [[("hotel", "inform", "area", area) for area in areas]])
        return bool(game._records["user"]["inconsistent"][0])

    assert inconsistent_after("east", "west")
    assert not inconsistent_after("east", "north")
    assert not inconsistent_after("north", "west")
