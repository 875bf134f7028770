"""Any policy as the partner: a name, a batched callable, or an object that speaks in acts."""

import json

import gymnasium
import numpy as np
import pytest
from scripted import ACORN, ACORN_PHONE, STAY

import multiwoz_env
from multiwoz_env import InputError

PHONE = {"hotel": {"info": ACORN, "reqt": ["phone"]}}


def say_everything(observations):
    return np.ones((len(observations), 172), bool)


class Asker:
    """Names the goal's hotel and asks for its phone, then leaves."""

    def reset(self, goal):
        self.name, self.heard = goal["hotel"]["info"]["name"], []

    def respond(self, acts):
        self.heard += acts
        if any(act[2] == "phone" for act in self.heard):
            return [["general", "bye", "none", "none"]]
        return [["Hotel", "Inform", "Name", self.name.title()], ["hotel", "request", "phone", "?"]]


class Clerk:
    def reset(self):
        pass

    def respond(self, acts):
        return [("hotel", "inform", "name", "acorn guest house"), ("hotel", "inform", "phone", ACORN_PHONE)]


def test_a_callable_plays_as_its_compiled_twin():
    compiled, called = (
        multiwoz_env.evaluate(system=system, track="hard") for system in ("say-everything", say_everything)
    )
    assert called["overall"] == compiled["overall"]


def test_a_callable_partner_in_a_vector_env():
    envs = [
        gymnasium.make_vec("MultiWOZ/User-v0", 4, system=system)
        for system in ("say-everything", say_everything)
    ]
    actions = np.random.default_rng(0).random((30, 4, 80)) < 0.2
    np.testing.assert_equal(*([env.reset(seed=1), *map(env.step, actions)] for env in envs))


def test_a_system_plays_gated_or_not_as_it_asks():
    def ungated(observations):
        return say_everything(observations)

    ungated.gated = False
    assert multiwoz_env.evaluate(system=ungated, dialogs=1)["gated"] is False
    assert multiwoz_env.evaluate(system=ungated, dialogs=1, gated=True)["gated"] is True


def test_an_object_as_the_user(tmp_path):
    user = Asker()
    report = multiwoz_env.evaluate(user=user, goals=[PHONE, PHONE], save=tmp_path / "saved.jsonl")
    assert (report["overall"]["strict_success"], report["overall"]["turns"]) == (1, 2)
    assert ["hotel", "inform", "phone", ACORN_PHONE] in user.heard
    first_turn = json.loads((tmp_path / "saved.jsonl").read_text().splitlines()[0])["turns"][0]
    assert first_turn["acts"][0] == ["hotel", "inform", "name", "Acorn Guest House"]


def test_objects_on_both_sides():
    assert multiwoz_env.evaluate(user=Asker, system=Clerk(), goals=PHONE)["overall"]["strict_success"] == 1


def test_each_dialog_of_a_batch_has_its_own_object():
    env = gymnasium.make_vec("MultiWOZ/System-v0", 2, user=Asker(), goals=PHONE)
    env.reset(seed=0)
    actions = np.zeros((2, 172), np.int8)
    actions[0, multiwoz_env.SYSTEM_ACTS.index("hotel-inform-phone")] = 1
    endings = [env.step(actions)[2].tolist() for _ in range(5)]
    assert endings == [[False, False], [True, False], [False, False], [False, False], [True, False]]


def test_a_user_may_bring_its_own_goal():
    class Wilful(Asker):
        def reset(self, goal):
            super().reset(PHONE)
            return PHONE

    env = multiwoz_env.system_parallel_env(Wilful())
    env.reset(seed=0, options={"goal": {"hotel": {"info": ACORN, "book": STAY}}})
    assert env.transcript()["goal"] == PHONE
    assert multiwoz_env.evaluate(user=Wilful, dialogs=2)["goals"] == "the user's own"


def test_a_factory_is_found_in_the_working_folder(tmp_path, monkeypatch):
    (tmp_path / "my_quiet_policy.py").write_text("def make():\n    return lambda seen: seen[:, :172] * 0\n")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path / "elsewhere")  # so that the path is put back afterwards
    report = multiwoz_env.evaluate(system="my_quiet_policy:make", dialogs=5)
    assert (report["system"], report["overall"]["system_acts_per_turn"]) == ("my_quiet_policy:make", 0)


@pytest.mark.parametrize(
    ("reply", "error"),
    [
        ([["hotel", "inform", "phnoe", "1"]], "Clerk.respond: unknown hotel slot 'phnoe'"),
        ("hello", "acts must be a list"),
        ([["hotel", "inform"]], "an act must be"),
        ([["hotel", "inform", "phone", "1"]] * 201, "over the limit of 200"),
    ],
)
def test_a_partner_that_fails_leaves_the_dialog_as_it_was(reply, error):
    clerk = Clerk()
    env = gymnasium.make("MultiWOZ/User-v0", system=clerk).unwrapped
    env.reset(seed=0)
    before = env.state(), env.transcript()
    clerk.respond = lambda acts: reply
    with pytest.raises(InputError, match=error):
        env.step(np.ones(80, np.int8))
    np.testing.assert_equal((env.state(), env.transcript()), before)


def test_a_partner_that_fails_in_reset_leaves_the_dialog_and_its_seed():
    user = Asker()
    env, twin = (multiwoz_env.system_parallel_env(each, goals=PHONE) for each in (user, Asker()))
    env.reset(seed=0), twin.reset(seed=0)
    user.respond = lambda acts: "hello"
    with pytest.raises(InputError):
        env.reset(seed=5)
    del user.respond
    assert env.transcript() == twin.transcript()
    np.testing.assert_equal(env.reset(), twin.reset())


@pytest.mark.parametrize(
    ("system", "error"),
    [
        (lambda seen: np.zeros(172), r"the system policy must have shape \(3, 172\)"),
        (lambda seen: np.full((len(seen), 172), 0.5), "must hold only 0 and 1"),
        ("rules", "unknown system policy 'rules'; did you mean 'rule'"),
        ("agenda", "unknown system policy"),
        ("no_such_module:make", "cannot load no_such_module:make"),
        ("json:loads", "must take no arguments"),
        (3, "a policy is a name"),
    ],
)
def test_a_bad_policy_is_named(system, error):
    with pytest.raises(InputError, match=error):
        multiwoz_env.evaluate(system=system, dialogs=3)


@pytest.mark.parametrize("vector", [False, True])
def test_a_user_that_fails_as_it_opens_the_next_dialog_leaves_the_last_as_it_was(vector):
    failing = []

    class User:
        def act(self, observations, rows, first):
            if first.any() and failing:
                raise failing.pop()
            return np.ones((len(rows), 80))

    same_step = {"autoreset_mode": "SameStep", "user": User}
    env, twin = (
        gymnasium.make_vec("MultiWOZ/System-v0", 2, **same_step)
        if vector
        else multiwoz_env.batched_env(2, user=User)
        for _ in range(2)
    )
    env.reset(seed=0), twin.reset(seed=0)
    actions = np.ones((2, 172)) if vector else {"system": np.ones((2, 172))}
    failing.append(KeyError())
    with pytest.raises(KeyError):
        env.step(actions)
    np.testing.assert_equal(env.step(actions)[:4], twin.step(actions)[:4])
