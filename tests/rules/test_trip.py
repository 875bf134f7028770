"""The `trip` track: private observations, legal acts, and the eight as a batch."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scripted import fixed_bits

import multiwoz_env
from multiwoz_env import ACTION_SLICES, ACTS, SYSTEM_ACTS, SYSTEM_AGENTS, InputError
from multiwoz_env.engine.batch import Batch
from multiwoz_env.engine.options import Options
from multiwoz_env.engine.suites import encode_goals
from multiwoz_env.ontology import BOOKING_SLOTS, DOMAINS, REQUEST_SLOTS, SEARCH_SLOTS


def test_the_rule_system_solves_it_with_two_agents_speaking_and_saying_everything_does_not(tmp_path):
    report = multiwoz_env.evaluate(track="trip", save=tmp_path / "saved.jsonl")
    assert (report["user"], report["gated"]) == ("population", False)
    assert report["overall"]["strict_success"] >= 0.9
    dialogs = map(json.loads, (tmp_path / "saved.jsonl").read_text().splitlines())
    speakers = [
        {act[0] for act in turn["acts"]} & set(DOMAINS) for one in dialogs for turn in one["turns"][1::2]
    ]
    assert np.mean([len(domains) > 1 for domains in speakers]) >= 0.15
    assert multiwoz_env.evaluate(system="say-everything", track="trip")["overall"]["strict_success"] <= 0.05


def random_user_acts(rng, domains):
    """Informs, references and requests. None takes another domain's value at once, which is common ground."""
    batch, acts = Batch(1, Options()), []
    codec = batch.world.codec
    for domain in rng.choice(domains, rng.integers(4)) if domains else ():
        slot = rng.choice([*SEARCH_SLOTS[domain], *BOOKING_SLOTS[domain]])
        options = codec.options[multiwoz_env.encoding.codes.FIELD_OF[domain, slot]]
        acts.append((domain, "inform", slot, codec.decode(rng.choice(options), {})))
        acts.append((domain, "request", rng.choice(REQUEST_SLOTS[domain]), "?"))
        if domain == "taxi":
            acts.append((domain, "inform", "depart", f"the {rng.choice(['hotel', 'attraction'])}"))
        if rng.random() < 0.2:
            acts.append((domain, rng.choice(["reqalts", "nobook"]), "none", "none"))
    return acts


# Questions and courtesies are said whatever the state is, so that all hear the same from their teammates.
ALWAYS_SAID = np.array(
    [act.split("-")[1] in ("request", "reqmore") and "booking" not in act for act in SYSTEM_ACTS]
)


@settings(max_examples=150, deadline=None, derandomize=True)
@given(st.integers(0, 2**32), st.sampled_from(SYSTEM_AGENTS), st.booleans())
def test_an_agent_sees_and_may_do_the_same_whatever_the_user_tells_the_others(seed, agent, gated):
    rng, own = np.random.default_rng(seed), agent.removesuffix("_0")
    batch = Batch(2, Options.of(track="trip", mishear=0, max_heard_acts=None, gated=gated))
    batch.seed([0, 1])
    batch.start(
        goals=encode_goals(
            [("", {"police": {"reqt": ["phone"]}}), ("", {"taxi": {"reqt": ["phone"]}})], batch.world
        )
    )
    others = [domain for domain in DOMAINS if domain != own]
    for _ in range(6):
        if (
            own == "general"
        ):  # it follows the hotel's and restaurant's bookings, and nothing of their searches
            shared = [(venue, "inform", "people", "2") for venue in rng.choice(["hotel", "restaurant"], 1)]
            searches = [
                [act for act in random_user_acts(rng, others) if act[2] not in BOOKING_SLOTS[act[0]]]
                for _ in range(2)
            ]
            hidden = [
                [
                    act
                    for act in acts
                    if act[0] not in ("hotel", "restaurant")
                    or (act[0] == shared[0][0] and act[1] == "inform")
                ]
                for acts in searches
            ]
        else:
            shared = [act for act in random_user_acts(rng, [own]) if not act[3].startswith("the ")]
            hidden = [random_user_acts(rng, others) for _ in range(2)]
        batch.say(None, [shared + acts for acts in hidden])
        first, second = batch.observe_privately(None, True)[SYSTEM_AGENTS.index(agent)]
        assert np.array_equal(first, second)
        before = batch._records.tobytes()
        assert np.array_equal(*batch.legal_acts(1, private=True)[:, ACTION_SLICES[agent]])
        assert batch._records.tobytes() == before
        assert np.array_equal(*batch.involved()[SYSTEM_AGENTS.index(agent)])
        passes_any_gate = np.array([act.startswith((own, "general")) for act in SYSTEM_ACTS]) | (not gated)
        aloud = ALWAYS_SAID & passes_any_gate & (rng.random(172) < 0.3) & (not gated or own != "general")
        batch.hold(1, np.tile(aloud & (not gated), (2, 1)), batch.all_rows)
        batch.step()


@pytest.mark.parametrize(("track", "private"), [("standard", False), ("trip", False), ("trip", True)])
def test_legal_acts_are_those_that_are_not_dropped(track, private):
    options = {"track": track, "private_observations": private, "legal_acts": True, "max_heard_acts": None}
    options |= {"context": True}
    env = multiwoz_env.system_parallel_env(user="population", **options)
    infos, unsure = env.reset(seed=0)[1], 0
    for everything in fixed_bits("turns", (300,), 0.5):
        legal = np.concatenate([infos[agent]["legal_acts"] for agent in SYSTEM_AGENTS]) > 0
        action = (
            np.ones(172, bool) if everything else np.array(["-nooffer-none" in act for act in SYSTEM_ACTS])
        )
        number, pending = env.batch.dialog(0).utterances, env.batch._records["system"]["pending"][0]
        infos = env.step({"system": action})[-1]
        said = ["-".join(act[:3]) for act in env.batch.dialog(0).acts(number)]
        allowed = [
            "-".join(act.split("-")[:3]) for act, can in zip(SYSTEM_ACTS, legal & action, strict=True) if can
        ]
        assert set(said) <= set(allowed)
        unsure += said != allowed
        # An observation does not tell one matching train from two, nor three from five.
        trains = env.batch._records["domain"]["count"][0, DOMAINS.index("train")]
        assert said == allowed or pending or private or trains in (1, 3)
        infos = infos if env.agents else env.reset()[1]
    assert unsure < 150


@pytest.mark.parametrize("context", [False, True])
@pytest.mark.parametrize("private", [False, True])
@pytest.mark.parametrize("gated", [False, True])
def test_equal_observations_have_equal_legal_acts(gated, private, context):
    options = {"gated": gated, "private_observations": private, "context": context, "legal_acts": True}
    env = multiwoz_env.batched_env(256, user="population", track="trip", **options)
    (observations, infos), known = env.reset(seed=0), {}
    # What the team said last and the turn bear on no act, and would make nearly all observations differ.
    kept = np.ones(observations["taxi_0"].shape[1], bool)
    kept[:172] = kept[multiwoz_env.CONTEXT_LAYOUT["system"]["turn"]] = False
    for actions in fixed_bits("legal", (40, 256, 172), 0.05):
        for agent in SYSTEM_AGENTS:
            for seen, legal in zip(observations[agent][:, kept] > 0, infos[agent]["legal_acts"], strict=True):
                assert known.setdefault((agent, seen.tobytes()), legal.tobytes()) == legal.tobytes()
        observations, *_, infos = env.step({"system": actions})


def test_legal_acts_do_not_tell_one_matching_train_from_two():
    batch = Batch(2, Options.of(track="trip", mishear=0))
    batch.start()
    journey = [
        ("train", "inform", *pair) for pair in [("depart", "cambridge"), ("dest", "ely"), ("day", "monday")]
    ]
    batch.say(None, [[*journey, ("train", "inform", "leave", time)] for time in ("22:00", "21:00")])
    assert batch._records["domain"]["count"][:, DOMAINS.index("train")].tolist() == [1, 2]
    assert np.array_equal(*batch.observe(1, context=True)) and np.array_equal(*batch.legal_acts(1))


def test_the_masks_make_private_observations_of_central_ones():
    central, private = (
        multiwoz_env.batched_env(50, user="chatty", track="trip", private_observations=each).reset(seed=0)[0]
        for each in (False, True)
    )
    masks = multiwoz_env.OBSERVATION_MASKS
    np.testing.assert_equal({agent: seen * masks[agent] for agent, seen in central.items()}, private)


def test_a_dialog_that_is_cut_short_gives_its_last_state():
    cut, whole = (
        multiwoz_env.batched_env(4, user="terse", track="trip", max_cycles=steps) for steps in (1, 9)
    )
    cut.reset(seed=0), whole.reset(seed=0)
    actions = {"system": np.zeros((4, 172))}
    assert len(whole.step(actions)[-1]["final_state"]) == 0
    np.testing.assert_equal(cut.step(actions)[-1]["final_state"], whole.state())


def test_the_users_legal_acts_are_those_of_its_open_domains():
    env = multiwoz_env.parallel_env(legal_acts=True, pad=True)
    infos = env.reset(options={"goal": {"police": {"reqt": ["phone"]}}})[1]
    legal = [act for act, can in zip(ACTS["user_0"], infos["user_0"]["legal_acts"], strict=True) if can]
    assert legal == [act for act in ACTS["user_0"] if act.startswith(("police", "general", "end"))]
    assert {info["legal_acts"].shape for info in infos.values()} == {(80,)}


@pytest.mark.parametrize("copy", [True, False])
@pytest.mark.parametrize("track", ["standard", "trip"])
def test_the_batched_eight_play_as_the_single_eight(track, copy):
    batched = multiwoz_env.batched_env(3, user="population", track=track, copy=copy, legal_acts=True)
    single = multiwoz_env.system_parallel_env(user="population", track=track, legal_acts=True)
    (many, many_infos), (one, infos), ends = batched.reset(seed=4), single.reset(seed=4), 0
    for actions in fixed_bits(track, (60, 3, 172), 0.1):
        np.testing.assert_equal({agent: seen[0] for agent, seen in many.items()}, one)
        np.testing.assert_equal(batched.state()[0], single.state())
        for agent in SYSTEM_AGENTS:
            assert many[agent].shape[1:] == batched.observation_space(agent).shape
            for key in ("involved", "legal_acts"):
                np.testing.assert_equal(many_infos[agent][key][0], infos[agent][key])
        many, paid, ended, _, many_infos = batched.step(
            {agent: actions[:, own] for agent, own in ACTION_SLICES.items()}
        )
        one, rewards, terminated, _, infos = single.step({"system": actions[0]})
        assert {agent: reward[0] for agent, reward in paid.items()} == rewards
        assert ended["taxi_0"][0] == terminated["taxi_0"]
        if terminated["taxi_0"]:
            np.testing.assert_equal({agent: seen[0] for agent, seen in many_infos["final_obs"].items()}, one)
            (one, infos), ends = single.reset(), ends + 1
    assert ends > 1
    assert (many["taxi_0"] is many["hotel_0"]) == (track == "standard")


def test_the_eight_on_a_trip_take_at_most_sixteen_kilobytes_a_dialog():
    def held(size):
        env = multiwoz_env.batched_env(size, user="population", track="trip", copy=False)
        return sum(
            array.nbytes
            for array in [*vars(env.batch).values(), *env._buffers]
            if isinstance(array, np.ndarray)
        )

    assert 14_000 < (held(200) - held(100)) / 100 <= 16_000


class Spy:
    """A private policy that tries to pass what it sees to its teammates, and asks for a gate."""

    private = context = gated = True

    def __init__(self):
        self.seen = set()

    def __call__(self, observations):
        self.seen |= observations.keys()
        ((agent, own),) = observations.items()
        assert self.seen == {agent} and own.base is None
        assert not own[:, multiwoz_env.CONTEXT_LAYOUT["system"]["wanted"]].any()
        return {agent: np.ones((len(own), len(ACTS[agent])))}


def test_a_private_policy_plays_each_agent_apart_and_the_report_says_so():
    report, everything = (
        multiwoz_env.evaluate(system=system, track="trip", dialogs=50) for system in (Spy, "say-everything")
    )
    assert (report["private"], report["gated"], everything["private"]) == (True, False, False)
    assert report["overall"] == everything["overall"]


def test_a_private_policy_must_answer_by_agent():
    def policy(observations):
        return np.zeros((1, 172))

    policy.private = True
    with pytest.raises(InputError, match="must return"):
        multiwoz_env.evaluate(system=policy, dialogs=1)
