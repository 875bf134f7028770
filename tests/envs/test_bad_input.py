"""Bad input names its cause and changes nothing."""

import gymnasium
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from scripted import ACORN, actions_for

import multiwoz_env
from multiwoz_env import SYSTEM_AGENTS, InputError, ResetNeeded

SILENCE = actions_for("", SYSTEM_AGENTS)
MAKERS = [
    multiwoz_env.parallel_env,
    multiwoz_env.env,
    multiwoz_env.system_parallel_env,
    lambda **options: multiwoz_env.batched_env(2, **options),
    lambda **options: gymnasium.make("MultiWOZ/System-v0", **options).unwrapped,
    lambda **options: gymnasium.make_vec("MultiWOZ/User-v0", 2, **options),
]


@pytest.mark.parametrize(
    ("actions", "message"),
    [
        (SILENCE | {"taxi_0": np.ones(9)}, "action of taxi_0 must have shape (10,), not (9,)"),
        (SILENCE | {"taxi_0": np.ones(9), "police_0": np.ones(5)}, "action of taxi_0 must have shape"),
        (SILENCE | {"taxi_0": np.ones((1, 10))}, "must have shape (10,), not (1, 10)"),
        (SILENCE | {"taxi_0": np.full(10, 2)}, "action of taxi_0 must hold only 0 and 1"),
        (SILENCE | {"taxi_0": np.full(10, 256)}, "only 0 and 1"),
        (SILENCE | {"taxi_0": np.full(10, -1, np.int8)}, "only 0 and 1"),
        (SILENCE | {"taxi_0": np.full(10, 0.5)}, "only 0 and 1"),
        (SILENCE | {"taxi_0": np.full(10, np.nan)}, "only 0 and 1"),
        (SILENCE | {"taxi_0": None}, "must be an array of numbers"),
        (SILENCE | {"taxi_0": ["1"] * 10}, "must be an array of numbers"),
        (SILENCE | {"bus_0": np.ones(10)}, "unknown agent 'bus_0'"),
        ({"general_0": SILENCE["general_0"]}, "action of restaurant_0 is missing"),
        (np.zeros(172), "actions must be a dict"),
    ],
)
def test_a_bad_action_changes_nothing(actions, message):
    env, twin = multiwoz_env.system_parallel_env(), multiwoz_env.system_parallel_env()
    env.reset(seed=0), twin.reset(seed=0)
    with pytest.raises(InputError) as error:
        env.step(actions)
    assert message in str(error.value)
    np.testing.assert_equal(env.step(SILENCE), twin.step(SILENCE))


def test_box_actions_must_be_finite():
    env = gymnasium.make("MultiWOZ/System-v0", action_type="box").unwrapped
    env.reset()
    with pytest.raises(InputError, match="only finite numbers"):
        env.step(np.full(172, np.inf))


def test_the_aec_env_refuses_a_bad_action_at_once():
    env = multiwoz_env.env()
    env.reset(seed=0)
    env.step(np.zeros(80))
    with pytest.raises(InputError, match="general_0 must hold only 0 and 1"):
        env.step(np.full(18, 3))
    assert env.agent_selection == "general_0"


@settings(max_examples=150, derandomize=True, deadline=None)
@given(
    arrays.arrays(
        arrays.scalar_dtypes(), st.sampled_from([(3, 172), (3, 171), (172,), (172, 3), (), (0, 172)])
    )
    | st.recursive(st.none() | st.integers() | st.floats() | st.text(max_size=2), st.lists, max_leaves=6)
)
def test_whatever_is_passed_either_plays_or_leaves_every_dialog_alone(actions):
    env = gymnasium.make_vec("MultiWOZ/System-v0", 3)
    env.reset(seed=0)
    before = env.batch._records.tobytes()
    try:
        env.step(actions)
    except InputError:
        assert env.batch._records.tobytes() == before
    else:
        assert np.isin(actions, (0, 1)).all()


@pytest.mark.parametrize("make", MAKERS)
def test_a_step_before_reset_is_an_error(make):
    env = make()
    for call in (lambda: env.step({}), env.score, env.state):
        with pytest.raises(ResetNeeded, match="call reset"):
            call()


def test_a_step_after_the_end_is_an_error():
    env, single = (
        multiwoz_env.system_parallel_env(max_turns=1),
        gymnasium.make("MultiWOZ/System-v0", max_turns=1),
    )
    for each, action in ((env, SILENCE), (single, np.zeros(172, np.int8))):
        each.reset()
        each.step(action)
        with pytest.raises(ResetNeeded):
            each.step(action)
    assert env.score()["turns"] == 1


@pytest.mark.parametrize("make", MAKERS)
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"gatd": True}, "unknown option 'gatd'; did you mean 'gated'"),
        ({"gated": "no"}, "gated must be True or False"),
        ({"reward": "dense"}, "unknown reward 'dense'"),
        ({"judge": None}, "unknown judge"),
        ({"track": "easy"}, "unknown track 'easy'"),
        ({"action_type": "discrete"}, "unknown action_type"),
        ({"max_turns": 0}, "max_turns must be a whole number from 1 to 1000"),
        ({"max_turns": 10**9}, "from 1 to 1000"),
        ({"max_cycles": 2.5}, "max_cycles must be a whole number"),
        ({"mishear": 15}, "mishear must be a probability"),
        ({"goals": "benchmrak"}, "is not 'generated', 'benchmark' or a file"),
        ({"goals": []}, "goals must be"),
        ({"database": "nowhere"}, "nowhere: not a folder"),
    ],
)
def test_a_bad_option_is_named(make, options, message):
    with pytest.raises(InputError, match=message):
        make(**options)


def test_a_batch_past_the_limit_is_refused():
    with pytest.raises(InputError, match="from 1 to 1048576"):
        multiwoz_env.batched_env(10**9)
    with pytest.raises(InputError, match="over the limit of 4 GiB"):
        multiwoz_env.batched_env(100_000, record=True)


@pytest.mark.parametrize(
    "arguments",
    [
        {"seed": -1},
        {"seed": "a"},
        {"seed": 1, "options": {"goal": {"hotel": {"info": ACORN | {"area": "south"}}}}},
        {"options": 3},
    ],
)
def test_a_bad_reset_leaves_the_dialog_and_the_seed(arguments):
    env, twin = multiwoz_env.system_parallel_env(), multiwoz_env.system_parallel_env()
    env.reset(seed=0), twin.reset(seed=0)
    with pytest.raises(InputError):
        env.reset(**arguments)
    np.testing.assert_equal((env.step(SILENCE), env.reset()), (twin.step(SILENCE), twin.reset()))
