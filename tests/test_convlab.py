import copy
import json
import re
from collections import Counter

import gymnasium
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from shared_data import ROOT, SHARED, needs_shared

from multiwoz_env import CONTEXT_LAYOUT, SYSTEM_ACTS, InputError, ResetNeeded, evaluate, score_transcripts
from multiwoz_env.convlab import (
    ConvLabAgent,
    ConvLabSystem,
    ConvLabUser,
    from_convlab,
    to_convlab,
    to_transcript,
)
from multiwoz_env.database import embedded_tables
from multiwoz_env.ontology import ACTS, UNLISTED_USER_ACTS, USER_ACTS, act_names, split_act


def inform(domain, **values):
    return [["Inform", domain, slot, value] for slot, value in values.items()]


def reference(domain, name):
    return f"{[row['name'] for row in embedded_tables()[domain]].index(name):08d}"


def references(reply):
    return [act for act in reply if act[2] == "Ref"]


def always(*names):
    def policy(observations):
        return np.tile(np.isin(SYSTEM_ACTS, names), (len(observations), 1))

    return policy


BYE = [["bye", "general", "none", "none"]]
HOTEL = inform("Hotel", Name="acorn guest house", Day="monday", People="2", Stay="3")
RESTAURANT = inform("Restaurant", Name="nandos", Day="monday", People="2", Time="19:00")
TRAIN = inform("Train", Depart="ely", Dest="cambridge", Day="monday", Leave="10:00", People="2")
GOAL = {
    "hotel": {
        "info": {"name": "acorn guest house"},
        "reqt": {"postcode": "?"},
        "book": {"day": "monday", "people": "2", "stay": "3"},
        "booked": "?",
    },
    "train": {
        "info": {"departure": "ely", "destination": "cambridge", "day": "monday", "leaveAt": "10:00"},
        "book": {"people": "2"},
        "booked": "?",
    },
}
USER_TURNS = [HOTEL, [["Request", "Hotel", "Post", "?"]], TRAIN, BYE]


class Scripted:
    """A ConvLab user policy that says given turns, and writes into its goal as ConvLab's does."""

    def __init__(self, goal=GOAL, turns=USER_TURNS):
        self.first_goal, self.turns = goal, turns

    def init_session(self, goal=None):
        self.goal, self.heard = goal or copy.deepcopy(self.first_goal), []

    def predict(self, acts):
        self.heard.append(acts)
        self.goal.clear()
        return self.turns[len(self.heard) - 1]

    def is_terminated(self):
        return len(self.heard) == len(self.turns)

    def get_goal(self):
        return self.goal


def session(agent, user_turns):
    agent.init_session()
    return [{"user": acts, "system": agent.response(acts)} for acts in user_turns]


def test_acts_change_order_and_spelling():
    theirs = [["NoOffer", "Hotel", "none", "none"], ["Inform", "Attraction", "Area", "east"], *BYE]
    ours = [("hotel", "nooffer", "none", "none"), ("attraction", "inform", "area", "east")]
    assert from_convlab(theirs) == [*ours, ("general", "bye", "none", "none")]
    assert to_convlab(from_convlab(theirs)) == theirs
    assert to_convlab([("attraction", "inform", "fee", "unknown")]) == inform("Attraction", Fee="?")


def test_the_agent_meets_a_goal_that_it_is_never_told():
    turns = session(ConvLabAgent("rule"), USER_TURNS)
    assert score_transcripts([to_transcript(GOAL, turns)])[0]["strict_success"]
    assert turns[-1]["system"] == BYE


@pytest.mark.parametrize(
    ("acts", "domain", "name"), [(HOTEL, "hotel", "acorn guest house"), (RESTAURANT, "restaurant", "nandos")]
)
def test_a_reference_is_the_rows_position(acts, domain, name):
    assert references(ConvLabAgent().response(acts)) == [["Book", "Booking", "Ref", reference(domain, name)]]


def test_a_taxi_has_no_reference():
    reply = ConvLabAgent().response(inform("Taxi", Depart="nandos", Dest="ely", Leave="10:00"))
    assert "Car" in [act[2] for act in reply] and not references(reply)


def test_references_count_rows_of_an_own_database(tmp_path):
    (tmp_path / "hotel_db.json").write_text(json.dumps([{"name": "a"}, {"name": "acorn guest house"}]))
    assert references(ConvLabAgent(database=tmp_path).response(HOTEL))[0][3] == "00000001"


@pytest.mark.parametrize("act", ["train-offerbooked-ref", "train-inform-ref", "train-offerbooked-people"])
def test_every_way_to_book_a_train_gives_convlabs_reference(act):
    reply = ConvLabAgent(always(act, "train-inform-id")).response(TRAIN)
    ((*names, value),) = references(reply)
    row = embedded_tables()["train"][int(value)]
    assert names == ["Book", "Booking", "Ref"] and len(value) == 8
    assert (row["depart"], row["day"]) == ("ely", "monday") and inform("Train", Id=row["id"])[0] in reply


def test_a_hotel_and_a_train_booked_in_one_turn_are_kept_apart():
    agent = ConvLabAgent(always("booking-book-ref", "train-inform-ref", "train-inform-id"))
    turns = session(agent, [HOTEL + TRAIN])
    assert [act[:3] for act in turns[0]["system"]] == [
        ["Inform", "Train", "Id"],
        ["OfferBooked", "Train", "Ref"],
        ["Inform", "Hotel", "none"],
        ["Book", "Booking", "Ref"],
    ]
    goal = {domain: parts | {"reqt": {}} for domain, parts in GOAL.items()}
    assert score_transcripts([to_transcript(goal, turns)])[0]["strict_success"]


def test_a_booking_follows_the_acts_of_its_own_domain():
    agent = ConvLabAgent(always("booking-book-ref", "hotel-inform-name", "train-inform-id"))
    assert [act[1] for act in agent.response(HOTEL + TRAIN)] == ["Train", "Hotel", "Booking"]


def test_a_session_forgets_the_one_before_and_a_seed_repeats_it():
    agent = ConvLabAgent()
    session(agent, [inform("Hotel", Stars="1")])
    assert "NoOffer" not in [act[0] for act in session(agent, [inform("Hotel", Area="north")])[0]["system"]]
    first, second, other = (session(ConvLabAgent("random", seed=seed), USER_TURNS) for seed in (1, 1, 2))
    assert first == second != other


def test_the_agent_outlasts_a_goodbye_and_the_games_turn_limit():
    assert references(session(ConvLabAgent(), [*[BYE] * 50, HOTEL])[-1]["system"])


def test_the_agent_is_gated_as_its_policy_asks():
    policy = always("police-inform-name")
    assert ConvLabAgent(policy).response(HOTEL) == []
    policy.gated = False
    assert [act[1] for act in ConvLabAgent(policy).response(HOTEL)] == ["Police"]


def test_an_object_that_speaks_acts_can_be_the_agent():
    class Booker:
        def reset(self):
            pass

        def respond(self, acts):
            return [["hotel", "inform", "name", acts[0][3]], ["hotel", "inform", "ref", "XYZ"]]

    reply = ConvLabAgent(Booker()).response(HOTEL)
    assert references(reply) == [["Book", "Booking", "Ref", reference("hotel", "acorn guest house")]]


def test_bad_acts_are_refused_and_the_session_goes_on():
    agent, odd = ConvLabAgent(seed=0), inform("Hotel", Colour="red")
    with pytest.raises(InputError, match="unknown hotel slot 'Colour'"):
        agent.response(RESTAURANT + odd)
    with pytest.raises(InputError, match=r"a list of \[intent, domain, slot, value\]"):
        agent.response("I need a hotel")
    assert agent.response(HOTEL) == ConvLabAgent(seed=0, ignore_unknown=True).response(HOTEL + odd)


def test_after_the_policy_fails_the_agent_asks_for_a_new_session():
    agent = ConvLabAgent(lambda observations: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        agent.response(HOTEL)
    with pytest.raises(ResetNeeded, match="init_session"):
        agent.response(HOTEL)


_PARTS = st.sampled_from(
    ["Inform", "Request", "Book", "Hotel", "Train", "Booking", "Ref", "Day", "", None, 3, []]
)
_ACTS = st.lists(st.sampled_from(HOTEL + RESTAURANT + TRAIN + BYE) | st.lists(_PARTS, max_size=5), max_size=6)


@settings(derandomize=True, max_examples=100, deadline=None)
@given(
    st.lists(_ACTS, max_size=4),
    st.sampled_from(["rule", "random", "say-everything"]),
    st.sampled_from([2, 3]),
)
def test_any_turns_get_an_input_error_or_a_reply_with_convlabs_references(turns, system, version):
    agent = ConvLabAgent(system, seed=0, version=version)
    for acts in turns:
        try:
            reply = agent.response(acts)
        except InputError:
            continue
        assert to_convlab(from_convlab(reply), version) == reply
        assert all(re.fullmatch(r"\d{8}", act[3]) for act in reply if act[2].lower() == "ref")


def test_a_convlab_user_plays_its_own_goal(tmp_path):
    policy = Scripted()
    report = evaluate(ConvLabUser(policy), "rule", "generated", dialogs=2, save=tmp_path / "t.jsonl")
    assert (report["overall"]["strict_success"], report["overall"]["turns"]) == (1, len(USER_TURNS))
    for line in (tmp_path / "t.jsonl").read_text().splitlines():
        assert json.loads(line)["goal"]["hotel"]["info"] == GOAL["hotel"]["info"]
    assert policy.heard[0] == [] and inform("Hotel", Post="cb41da")[0] in policy.heard[2]


def test_a_convlab_user_is_the_partner_in_a_vector_env():
    envs = gymnasium.make_vec("MultiWOZ/System-v0", 2, user=ConvLabUser(Scripted()))
    envs.reset(seed=0)
    endings = [envs.step(np.zeros((2, len(SYSTEM_ACTS)), np.int8))[2].tolist() for _ in USER_TURNS]
    assert endings == [[False, False]] * 3 + [[True, True]]


def test_a_convlab_user_hears_a_train_reference_as_a_booking():
    policy = Scripted()
    evaluate(ConvLabUser(policy), always("train-inform-ref"), dialogs=1)
    assert [act[:3] for act in policy.heard[-1]] == [["Book", "Booking", "Ref"]]


def test_a_convlab_user_can_be_given_the_envs_goal():
    goals = []
    user = ConvLabUser(Scripted({}), make_goal=lambda goal: goals.append(copy.deepcopy(goal)) or goal)
    assert evaluate(user, "rule", [GOAL])["overall"]["strict_success"] == 1
    assert goals == [GOAL]


def test_what_is_no_convlab_user_or_dialog_is_refused():
    with pytest.raises(InputError, match="no init_session"):
        ConvLabUser(object())
    with pytest.raises(InputError, match="get_goal"):
        ConvLabUser(Scripted(None)).reset({})
    with pytest.raises(InputError, match="turn 1 must hold"):
        to_transcript(GOAL, [{"user": BYE}])
    with pytest.raises(InputError, match="turn 1: system: unknown domain 'Bus'"):
        to_transcript(GOAL, [{"user": BYE, "system": inform("Bus", Day="monday")}])


def unified(domain, **values):
    return [["inform", domain, slot.replace("_", " "), value] for slot, value in values.items()]


UNIFIED_HOTEL = unified("hotel", name="acorn guest house", book_day="monday", book_people="2", book_stay="3")


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        (["inform", "hotel", "price range", "cheap"], ("hotel", "inform", "price", "cheap")),
        (["inform", "hotel", "", ""], ("hotel", "inform", "none", "none")),
        (["inform", "train", "day", "monday"], ("train", "inform", "day", "monday")),
        (["inform", "restaurant", "book time", "19:00"], ("restaurant", "inform", "time", "19:00")),
        (["request", "train", "duration", ""], ("train", "request", "time", "?")),
        (["request", "train", "price", ""], ("train", "request", "ticket", "?")),
        (["request", "taxi", "type", ""], ("taxi", "request", "car", "?")),
        (["inform", "taxi", "NotBook", "none"], ("taxi", "nobook", "none", "none")),
        (["bye", "general", "", ""], ("general", "bye", "none", "none")),
    ],
)
def test_unified_acts_convert_both_ways(theirs, ours):
    assert from_convlab([theirs]) == [ours]
    assert to_convlab([ours], version=3, speaker="user") == [theirs]


@pytest.mark.parametrize("version", [2, 3])
def test_every_act_comes_back_from_either_version(version):
    names = {split_act(name)[:3] for name in (*SYSTEM_ACTS, *USER_ACTS[:-1], *UNLISTED_USER_ACTS)}
    for domain, intent, slot in names:
        act = (domain, intent, slot, "?" if intent == "request" else "none" if slot == "none" else "2")
        for speaker in ("user", "system"):
            assert from_convlab(to_convlab([act], version, speaker)) == [act]


def test_a_bare_unified_booking_may_carry_the_reference():
    assert from_convlab([["book", "hotel", "none", "00000001"]]) == [("hotel", "book", "ref", "00000001")]


@pytest.mark.parametrize("version", [1, "3", True])
def test_an_unknown_version_is_refused(version):
    for make in (lambda: ConvLabAgent(version=version), lambda: to_convlab([], version)):
        with pytest.raises(InputError, match="version must be"):
            make()


def test_the_agent_books_in_unified_acts_and_shows_the_details_it_booked():
    agent = ConvLabAgent()
    reply = agent.response(UNIFIED_HOTEL)
    expected = UNIFIED_HOTEL + unified("hotel", ref=reference("hotel", "acorn guest house"))
    assert all(act in reply for act in expected) and reply[-1] == ["book", "hotel", "", ""]
    details = {"book day": "monday", "book people": "2", "book stay": "3"}
    assert agent.dst.state["belief_state"]["hotel"] == details
    turns = [{"user": UNIFIED_HOTEL, "system": reply}]
    goal = {"hotel": GOAL["hotel"] | {"reqt": {}, "book_again": {"stay": "2"}}}
    assert score_transcripts([to_transcript(goal, turns)])[0]["strict_success"]
    agent.init_session()
    assert agent.dst.state["belief_state"]["hotel"] == dict.fromkeys(details, "")


def test_the_agent_speaks_the_version_that_it_hears_or_is_given():
    either = [["inform", "hotel", "area", "north"]]
    turns = session(
        ConvLabAgent(always("hotel-inform-area")), [either, [["inform", "hotel", "", ""]], either]
    )
    assert [turn["system"] for turn in turns] == [inform("Hotel", Area="north"), either, either]
    assert ConvLabAgent(always("hotel-inform-area"), version=3).response(either) == either
    assert references(ConvLabAgent(version=2).response(UNIFIED_HOTEL))


def test_a_user_who_declines_to_book_is_not_asked_again():
    offer, declining = ["Inform", "Booking", "none", "none"], inform("Hotel", NotBook="none")
    assert to_convlab(from_convlab(declining), speaker="user") == declining
    assert to_convlab(from_convlab(declining)) == [["NoBook", "Hotel", "none", "none"]]  # a system refuses
    for said, offered_again in (([], True), (declining, False)):
        turns = session(ConvLabAgent(), [inform("Hotel", Area="north"), said + inform("Hotel", Stars="4")])
        assert [offer in turn["system"] for turn in turns] == [True, offered_again]


def test_any_will_do_gets_a_train_and_no_second_count():
    turns = session(ConvLabAgent(), [TRAIN[:3], inform("Train", Choice="any")])
    first, second = ([act[2] for act in turn["system"]] for turn in turns)
    assert "Choice" in first and "Id" in second and "Choice" not in second


@pytest.mark.parametrize(
    ("slot", "words", "value"),
    [
        ("Area", "same area as the hotel", "north"),
        ("Price", "in the same price range as the hotel", "cheap"),
        ("Day", "the same day", "monday"),
        ("People", "the same", "2"),
    ],
)
def test_the_agent_resolves_what_the_user_refers_to(slot, words, value):
    wanted = {"Area": "north", "Price": "cheap", "Day": "monday", "People": "2"}
    turns = [inform("Hotel", **wanted), inform("Restaurant", **wanted | {"Time": "19:00", slot: words})]
    assert [slot, value] in [act[2:] for act in session(ConvLabAgent(), turns)[1]["system"]]


def test_a_policy_with_context_and_a_memory_plays_through_the_agent():
    class Counting:
        context = True

        def __init__(self):
            self.seen = []

        def act(self, observations, rows, first):
            self.seen.append((bool(first[0]), observations[0, CONTEXT_LAYOUT["system"]["turn"]].argmax()))
            return always()(observations)

    policy = Counting()
    agent = ConvLabAgent(policy)
    session(agent, [HOTEL, BYE])
    session(agent, [HOTEL])
    assert policy.seen == [(True, 0), (False, 1), (True, 0)]


def test_a_private_policy_plays_through_the_agent_ungated_on_trip():
    class Private:
        private = True

        def __call__(self, seen):
            ((agent, observations),) = seen.items()
            return {agent: np.tile(np.isin(ACTS[agent], ["police-inform-name"]), (len(observations), 1))}

    assert ConvLabAgent(Private()).response(HOTEL) == []
    assert [act[1] for act in ConvLabAgent(Private(), track="trip").response(HOTEL)] == ["Police"]


def test_a_convlab_3_user_plays_its_goal_and_hears_unified_acts():
    goal = {"hotel": GOAL["hotel"] | {"book_again": {"stay": "2"}}}
    turns = [UNIFIED_HOTEL, [["request", "hotel", "postcode", ""]], [["bye", "general", "", ""]]]
    policy = Scripted(goal, turns)
    assert evaluate(ConvLabUser(policy), dialogs=1)["overall"]["strict_success"] == 1
    assert ["book", "hotel", "", ""] in policy.heard[1]
    assert policy.heard[2] == unified("hotel", postcode="cb41da")


@pytest.mark.parametrize(
    ("version", "heard"),
    [
        (2, [["Book", "Booking", "Ref", "X"], ["NoBook", "Booking", "none", "none"]]),
        (3, [*unified("hotel", ref="X"), ["book", "hotel", "", ""], ["nobook", "hotel", "", ""]]),
    ],
)
@pytest.mark.parametrize("domain", ["booking", "hotel"])
def test_a_user_hears_a_booking_and_a_refusal_however_they_are_said(version, heard, domain):
    policy = Scripted(turns=[HOTEL] * 3)
    user = ConvLabUser(policy, version=version)
    user.reset({})
    for acts in ([], [[domain, "book", "ref", "X"]], [[domain, "nobook", "none", "none"]]):
        user.respond(acts)
    assert policy.heard[1] + policy.heard[2] == heard


def test_a_linked_value_is_handed_over_in_words_and_then_follows_the_venue():
    class Keeping(Scripted):
        def predict(self, acts):
            self.heard.append(self.goal["taxi"]["info"]["destination"])
            return self.turns[len(self.heard) - 1]

    goal = {
        "hotel": {"info": {"area": "south", "pricerange": "moderate", "parking": "yes", "stars": "4"}},
        "taxi": {"info": {"departure": "ely", "leaveAt": "10:00"}, "same_as": {"destination": "hotel"}},
    }
    hotel = inform("Hotel", Area="south", Price="moderate", Parking="yes", Stars="4")
    policy = Keeping(turns=[hotel, inform("Taxi", Depart="ely", Leave="10:00", Dest="the hotel"), BYE])
    report = evaluate(ConvLabUser(policy, make_goal=lambda goal: goal), goals=[goal])
    assert report["overall"]["strict_success"] == 1 and "same_as" not in policy.goal["taxi"]
    assert policy.heard[:2] == ["the hotel", "aylesbray lodge guest house"]


def test_a_goal_reaches_the_policy_inside_one_that_takes_keywords_only():
    class Outer(Scripted):
        policy = Scripted()

        def init_session(self, **kwargs):
            self.policy.init_session(**kwargs)

    ConvLabUser(Outer(), make_goal=lambda goal: "made").reset({})
    assert Outer.policy.goal == "made"


@pytest.mark.parametrize("version", [2, 3])
def test_a_convlab_agent_serves_our_users(version):
    system = ConvLabSystem(ConvLabAgent(seed=0, version=version), version=version)
    goal = {"hotel": GOAL["hotel"], "train": GOAL["train"] | {"reqt": ["duration"]}}
    assert evaluate("population", system, [goal] * 20)["overall"]["strict_success"] == 1


def test_a_convlab_system_hears_the_booking_last_and_its_reply_is_about_that():
    class Booker:
        def init_session(self):
            pass

        def response(self, acts):
            self.heard = acts
            return [["Book", "Booking", "Ref", "00000007"]]

    system = ConvLabSystem(Booker())
    reply = system.respond([["train", "inform", "people", "2"], ["hotel", "nobook", "none", "none"]])
    assert system.agent.heard == inform("Hotel", NotBook="none") + inform("Train", People="2")
    assert reply == [("train", "book", "ref", "00000007")]
    with pytest.raises(InputError, match="is no ConvLab agent: it has no response"):
        ConvLabSystem(Scripted())


def test_the_docs_example_runs():
    example = re.search(r"```python\n(.*?)```", (ROOT / "docs/convlab.md").read_text(encoding="utf-8"), re.S)
    names = {}
    exec(example[1], names)
    assert references(names["reply"]) == [["Book", "Booking", "Ref", reference("restaurant", "nandos")]]


@pytest.fixture(scope="module")
def recorded():
    return list(map(json.loads, (SHARED / "reference/convlab-dialogs.jsonl").read_text().splitlines()))


def user_turns(dialog):
    return [turn["user"] for turn in dialog["turns"]]


@needs_shared
def test_convlabs_recorded_acts_come_back_as_they_were(recorded):
    turns = [acts for dialog in recorded for turn in dialog["turns"] for acts in turn.values()]
    assert len(turns) == 566
    for acts in turns:
        assert to_convlab(from_convlab(acts)) == [[*act[:3], " ".join(act[3].split())] for act in acts]


@needs_shared
def test_convlabs_own_dialogs_pass_the_published_score_but_often_mislead_the_user(recorded):
    scores = score_transcripts([to_transcript(**dialog) for dialog in recorded])
    # Its rule system resolves no reference, and recommends one venue but answers about another.
    assert [score["success"] for score in scores] == ["same " not in str(user_turns(d)) for d in recorded]
    assert Counter(score["failure"].split(":")[0] for score in scores if not score["strict_success"]) == {
        "wrong venue named": 28,
        "venue not named": 2,
        "wrong booking details": 1,
        "request unanswered": 1,
    }


def says_all_it_wants(dialog):
    """A recorded user cannot answer a question, nor ask for what only the recorded system volunteered."""
    said = {act[:3] for acts in user_turns(dialog) for act in from_convlab(acts)}
    wanted = {
        ("taxi", "inform", "dest") if domain == "taxi" else act_names(domain, "request", slot)
        for domain, parts in dialog["goal"].items()
        for slot in parts.get("reqt", ())
    }
    wanted |= (
        {("train", "inform", "day")} if "day" in dialog["goal"].get("train", {}).get("info", ()) else set()
    )
    return wanted <= said and "same " not in str(user_turns(dialog))


@needs_shared
def test_both_adapters_meet_the_goals_of_convlabs_recorded_user(recorded):
    dialogs, agent = list(filter(says_all_it_wants, recorded)), ConvLabAgent(seed=0)
    assert len(dialogs) == 49
    for dialog in dialogs:
        played = to_transcript(dialog["goal"], session(agent, user_turns(dialog)))
        assert score_transcripts([played])[0]["strict_success"], dialog["goal"]
        user = ConvLabUser(Scripted(dialog["goal"], user_turns(dialog)))
        assert evaluate(user, dialogs=1)["overall"]["strict_success"] == 1, dialog["goal"]


@needs_shared
def test_a_venue_asked_for_by_name_gets_the_reference_that_convlab_gave(recorded):
    agent, compared = ConvLabAgent(seed=0), 0
    for dialog in recorded:
        booked = [parts for parts in dialog["goal"].values() if "book" in parts]
        if booked and all("name" in parts["info"] for parts in booked):
            ours, theirs = (
                [act for turn in turns for act in references(turn["system"]) if act[0] == "Book"]
                for turns in (session(agent, user_turns(dialog)), dialog["turns"])
            )
            assert ours == theirs
            compared += len(theirs)
    assert compared >= 5
