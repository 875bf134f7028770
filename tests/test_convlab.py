import copy
import json
import re

import gymnasium
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from shared_data import ROOT, SHARED, needs_shared

from multiwoz_env import SYSTEM_ACTS, InputError, ResetNeeded, evaluate, score_transcripts
from multiwoz_env.convlab import ConvLabAgent, ConvLabUser, from_convlab, to_convlab, to_transcript
from multiwoz_env.database import embedded_tables
from multiwoz_env.ontology import act_names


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
    agent = ConvLabAgent(always("booking-book-ref", "train-inform-ref"))
    turns = session(agent, [HOTEL + TRAIN])
    assert [act[:3] for act in turns[0]["system"]] == [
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
@given(st.lists(_ACTS, max_size=4), st.sampled_from(["rule", "random", "say-everything"]))
def test_any_turns_get_an_input_error_or_a_reply_with_convlabs_references(turns, system):
    agent = ConvLabAgent(system, seed=0)
    for acts in turns:
        try:
            reply = agent.response(acts)
        except InputError:
            continue
        assert to_convlab(from_convlab(reply)) == reply
        assert all(re.fullmatch(r"\d{8}", act[3]) for act in references(reply))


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
def test_convlabs_dialogs_fail_only_where_its_user_refers_to_another_venue(recorded):
    scores = score_transcripts([to_transcript(**dialog) for dialog in recorded])
    expected = ["same " not in str(user_turns(dialog)) for dialog in recorded]
    assert [score["strict_success"] for score in scores] == [score["success"] for score in scores] == expected
    assert sum(expected) == 58


def says_all_it_wants(dialog):
    """A recorded user cannot answer a question, nor ask for what only the recorded system volunteered."""
    said = {act[:3] for acts in user_turns(dialog) for act in from_convlab(acts)}
    wanted = {
        ("taxi", "inform", "dest") if domain == "taxi" else act_names(domain, "request", slot)
        for domain, parts in dialog["goal"].items()
        for slot in parts.get("reqt", ())
    }
    return wanted <= said and "same " not in str(user_turns(dialog))


@needs_shared
def test_both_adapters_meet_the_goals_of_convlabs_recorded_user(recorded):
    dialogs, agent = list(filter(says_all_it_wants, recorded)), ConvLabAgent(seed=0)
    assert len(dialogs) == 50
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
