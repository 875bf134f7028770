"""Every interface plays the same game."""

import copy
import pickle

import gymnasium
import numpy as np
import pytest
from scripted import ACORN, fixed_bits

import multiwoz_env
from multiwoz_env import AGENTS, SYSTEM_AGENTS
from multiwoz_env.cli.workloads import by_agent, scripted_actions

TURNS = 40
OPTIONS = {"gated": True, "reward": "roles", "track": "noisy"}
GOAL = {"hotel": {"info": ACORN, "reqt": ["phone"]}}


def random_actions(size):
    return fixed_bits("user", (TURNS, size, 80), 0.15), fixed_bits("system", (TURNS, size, 172), 0.15)


def nine_player_steps(user, system):
    return [step for u, s in zip(user, system, strict=True) for step in ({"user_0": u}, by_agent(s))]


def parallel_trace(steps, env=None):
    """Each step's observations (before any reset), rewards and ending."""
    env, trace = env or multiwoz_env.parallel_env(**OPTIONS), []
    env.reset(seed=0)
    for actions in steps:
        observations, rewards, terminated, _, _ = env.step(actions)
        trace.append(
            (observations["user_0"], observations["taxi_0"], list(rewards.values()), terminated["user_0"])
        )
        if not env.agents:
            env.reset()
    return trace


def assert_same(trace, expected):
    assert sum(step[-1] for step in expected) >= 2
    np.testing.assert_equal(trace, expected)


def test_aec_matches_parallel():
    steps = nine_player_steps(*(bits[:, 0] for bits in random_actions(1)))
    env, trace = multiwoz_env.env(**OPTIONS), []
    env.reset(seed=0)
    for actions in steps:
        for action in actions.values():
            env.step(action)
        trace.append(
            (
                env.observe("user_0"),
                env.observe("taxi_0"),
                list(env.rewards.values()),
                env.terminations["user_0"],
            )
        )
        if trace[-1][-1]:
            env.reset()
    assert_same(trace, parallel_trace(steps))


@pytest.mark.parametrize("copies", [True, False])
def test_each_row_of_a_batch_matches_parallel(copies):
    user, system = random_actions(3)
    env, trace = multiwoz_env.batched_env(3, copy=copies, **OPTIONS), []
    env.reset(seed=[5, 6, 0])
    for actions in nine_player_steps(user, system):
        observations, rewards, terminated, _, infos = env.step(actions)
        seen = infos["final_obs"] if terminated["user_0"][-1] else observations
        paid = [rewards[agent][-1] for agent in AGENTS]
        trace.append((seen["user_0"][-1].copy(), seen["taxi_0"][-1].copy(), paid, terminated["user_0"][-1]))
    assert_same(trace, parallel_trace(nine_player_steps(user[:, -1], system[:, -1])))


def one_sided_trace(role):
    """What one side sees and earns of the scripted pair's dialogs, turn by turn."""
    actions = [bits[:, 0] for bits in scripted_actions(1, TURNS + 1, track="noisy")]
    trace = parallel_trace(nine_player_steps(*actions))
    turns = []
    for user_step, system_step, next_step in zip(trace[::2], trace[1::2], trace[2::2], strict=False):
        ended = system_step[3]
        if role == "User":
            turns.append((system_step[0], user_step[2][0] + system_step[2][0], ended))
        else:
            turns.append(((system_step if ended else next_step)[1], sum(system_step[2][1:]), ended))
    return actions[role == "System"][:TURNS], turns


@pytest.mark.parametrize("role", ["System", "User"])
def test_gymnasium_matches_parallel(role):
    actions, expected = one_sided_trace(role)
    env, trace = gymnasium.make(f"MultiWOZ/{role}-v0", **OPTIONS), []
    env.reset(seed=0)
    for action in actions:
        trace.append(env.step(action)[:3])
        if trace[-1][-1]:
            env.reset()
    assert_same(trace, expected)


def test_system_parallel_env_matches_parallel():
    actions, expected = one_sided_trace("System")
    env, trace = multiwoz_env.system_parallel_env(**OPTIONS), []
    env.reset(seed=0)
    for action in actions:
        observations, rewards, terminated, _, _ = env.step(by_agent(action))
        trace.append((observations["taxi_0"], sum(rewards.values()), terminated["taxi_0"]))
        if not env.agents:
            env.reset()
    assert_same(trace, expected)


@pytest.mark.parametrize("role", ["System", "User"])
@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
@pytest.mark.parametrize("max_cycles", [None, 3])
def test_the_native_vector_env_matches_gymnasiums_own(role, mode, max_cycles):
    name = f"MultiWOZ/{role}-v0"
    native = gymnasium.make_vec(name, 3, autoreset_mode=mode, max_cycles=max_cycles)
    generic = gymnasium.make_vec(
        name, 3, "sync", vector_kwargs={"autoreset_mode": mode}, max_cycles=max_cycles
    )
    np.testing.assert_equal(native.reset(seed=[4, 5, 6])[0], generic.reset(seed=4)[0])
    ends = np.zeros(2)
    for actions in random_actions(3)[role == "System"]:
        ours, theirs = native.step(actions), generic.step(actions)
        np.testing.assert_equal(ours[:4], theirs[:4])
        np.testing.assert_equal(list(ours[4].get("final_obs", [])), list(theirs[4].get("final_obs", [])))
        ends += [ours[2].sum(), ours[3].sum()]
    assert ends[0 if max_cycles is None else 1] > 0


def test_sb3_matches_parallel():
    pytest.importorskip("stable_baselines3")
    actions, expected = one_sided_trace("System")
    env, trace = multiwoz_env.sb3.make_vec_env(1, seed=0, **OPTIONS), []
    env.reset()
    for action in actions:
        (observation,), (reward,), (done,), (info,) = env.step(action[None])
        trace.append((info.get("terminal_observation", observation), reward, done))
    assert_same(trace, expected)


def test_a_reset_mask_restarts_only_its_dialogs():
    env = gymnasium.make_vec("MultiWOZ/System-v0", 2)
    env.reset(seed=0)
    before = env.step(np.ones((2, 172), np.int8))[0]
    after = env.reset(options={"reset_mask": np.array([False, True])})[0]
    assert np.array_equal(after[0], before[0])
    assert before[1, :172].any() and not after[1, :172].any()


def test_truncation_mid_turn_lets_dialogs_fall_out_of_step():
    env = multiwoz_env.batched_env(2, max_cycles=3)
    env.reset(seed=0)
    actions = {"user_0": np.zeros((2, 80), np.int8), "system": np.zeros((2, 172), np.int8)}
    actions["user_0"][0, -1] = 1
    _, _, _, truncated, infos = [env.step(actions) for _ in range(3)][-1]
    assert (truncated["user_0"].tolist(), infos["user_0"]["active"].tolist()) == ([False, True], [0, 1])
    assert env.step(actions)[2]["user_0"].tolist() == [True, False]


def test_results_do_not_depend_on_the_thread_count():
    def trace(threads):
        env = gymnasium.make_vec("MultiWOZ/System-v0", 800, threads=threads, track="hard")
        return [env.reset(seed=0)[0], *(env.step(actions)[:4] for actions in random_actions(800)[1][:15])]

    np.testing.assert_equal(trace(3), trace(1))


@pytest.mark.parametrize(
    ("action_type", "convert"),
    [
        *(
            ("multibinary", lambda bits, dtype=dtype: bits.astype(dtype))
            for dtype in (bool, "u1", "i8", "f2", "f4", ">i4")
        ),
        ("multibinary", lambda bits: bits.tolist()),
        ("multibinary", lambda bits: np.repeat(bits, 2)[::2]),
        ("multidiscrete", lambda bits: bits.astype(np.int32)),
        ("box", lambda bits: bits * np.float32(1.2) - np.float32(0.6)),
    ],
)
def test_the_form_of_an_action_does_not_matter(action_type, convert):
    steps = nine_player_steps(*(bits[:, 0] for bits in random_actions(1)))
    converted = [{agent: convert(bits) for agent, bits in actions.items()} for actions in steps]
    assert_same(
        parallel_trace(converted, multiwoz_env.parallel_env(action_type=action_type, **OPTIONS)),
        parallel_trace(steps),
    )


def test_padding_adds_an_agent_indicator_and_ignores_extra_bits():
    plain, padded = multiwoz_env.system_parallel_env(), multiwoz_env.system_parallel_env(pad=True)
    plain.reset(seed=0), padded.reset(seed=0)
    actions = by_agent(random_actions(1)[1][0, 0])
    expected = plain.step(actions)[0]
    seen = padded.step(
        {agent: np.pad(bits, (0, 41 - len(bits)), constant_values=1) for agent, bits in actions.items()}
    )[0]
    for agent, indicator in zip(SYSTEM_AGENTS, np.eye(8), strict=True):
        assert np.array_equal(seen[agent], np.concatenate([expected[agent], indicator]))


def test_the_action_of_an_agent_that_is_not_due_is_ignored():
    env = multiwoz_env.parallel_env()
    env.reset(seed=0)
    assert env.step({"user_0": np.zeros(80, np.int8), "taxi_0": None})[4]["taxi_0"]["active"] == 1


@pytest.mark.parametrize("copies", [True, False])
def test_buffers_are_reused_only_on_request(copies):
    vector, batched = (
        gymnasium.make_vec("MultiWOZ/System-v0", 2, copy=copies),
        multiwoz_env.batched_env(2, copy=copies),
    )
    assert np.shares_memory(vector.reset()[0], vector.step(np.zeros((2, 172)))[0]) != copies
    first, second = batched.reset()[0], batched.step({"user_0": np.zeros((2, 80))})[0]
    assert np.shares_memory(first["user_0"], second["user_0"]) != copies
    assert len({id(second[agent]) for agent in SYSTEM_AGENTS}) == 1


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_an_env_survives_pickling_mid_dialog(clone):
    steps = nine_player_steps(*(bits[:, 0] for bits in random_actions(1)))
    env = multiwoz_env.parallel_env(**OPTIONS)
    env.reset(seed=0, options={"goal": {"taxi": {"info": {"departure": "my flat"}, "reqt": ["phone"]}}})
    env.step({"user_0": (np.arange(80) < 79).astype(np.int8)})

    def rest(env):
        results = []
        for actions in steps[1:]:
            results.append((env.step(actions), env.transcript()))
            if not env.agents:
                env.reset()
        return results

    np.testing.assert_equal(rest(clone(env)), rest(env))


@pytest.mark.parametrize("seed", [None, 0])
def test_copies_of_an_env_that_has_not_played_go_on_to_different_dialogs(seed):
    env = multiwoz_env.batched_env(8)
    env.reset(seed=seed)
    first, second = (copy.deepcopy(env).reset()[0]["user_0"] for _ in range(2))
    assert not np.array_equal(first, second)


def test_a_batch_takes_one_goal_or_one_each_and_keeps_transcripts_on_request():
    other = {"police": {"info": {}, "reqt": ["phone"]}}
    env = multiwoz_env.batched_env(2, record=True)
    for given, expected in ((GOAL, [GOAL, GOAL]), ([GOAL, other], [GOAL, other])):
        env.reset(options={"goal": given})
        assert [env.transcript(index)["goal"] for index in range(2)] == expected
    env.step({"user_0": np.ones((2, 80))})
    ended = env.step({"system": np.ones((2, 172))})[-1]["transcripts"]
    assert [(each["goal"], len(each["turns"])) for each in ended] == [(GOAL, 2), (other, 2)]


def test_a_dialog_takes_under_eight_kilobytes():
    def held(size):
        env = multiwoz_env.batched_env(size, copy=False)
        arrays = [*vars(env.batch).values(), *env._buffers]
        return sum(array.nbytes for array in arrays if isinstance(array, np.ndarray))

    assert 4000 < (held(200) - held(100)) / 100 < 8000


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_all_rewards_holds_the_parts_of_the_last_step(mode):
    env = gymnasium.make_vec("MultiWOZ/System-v0", 3, autoreset_mode=mode)
    env.reset(seed=0)
    for actions in random_actions(3)[1]:
        rewards, paid = env.step(actions)[1], env.all_rewards()
        parts = paid["turn"] + paid["domain_bonus"] + paid["false_positives"] + paid["outcome"]
        assert np.array_equal(parts, rewards) and np.array_equal(paid["user_0"], rewards)
