"""Policies with `act(observations, rows, first)`."""

import gymnasium
import numpy as np
import pytest
import torch

import multiwoz_env
from multiwoz_env.evaluation.leaderboard import play_leaderboard


class Recurrent:
    """An untrained GRU, whose choices depend on the whole dialog so far."""

    def __init__(self, features=357, acts=172):
        with torch.random.fork_rng():
            torch.manual_seed(0)
            self.cell, self.head = torch.nn.GRUCell(features, 16).double(), torch.nn.Linear(16, acts).double()
        self.hidden = torch.zeros(1024, 16, dtype=torch.float64)

    @torch.no_grad()
    def act(self, observations, rows, first):
        self.hidden[rows[first]] = 0
        self.hidden[rows] = self.cell(torch.from_numpy(observations).double(), self.hidden[rows])
        return (self.head(self.hidden[rows]) > 0.1).numpy()


class Forgetful(Recurrent):
    def act(self, observations, rows, first):
        return super().act(observations, rows, np.ones_like(first))


def test_a_recurrent_policy_gives_the_same_report_as_one_dialog_at_a_time():
    dialogs, policy = 1100, Recurrent()  # more than a batch, so that rows are used again
    report = multiwoz_env.evaluate(
        system=Recurrent(), goals="generated", dialogs=dialogs, seed=3, max_turns=6
    )
    env, transcripts = gymnasium.make("MultiWOZ/System-v0", max_turns=6).unwrapped, []
    for number in range(dialogs):
        env.batch.seed(3, number)
        (observation, _), first, done = env.reset(), True, False
        while not done:
            action = policy.act(observation[None], np.array([0]), np.array([first]))[0]
            (observation, _, done, _, _), first = env.step(action), False
        transcripts.append(env.transcript())
    verdicts = [transcript["verdict"] for transcript in transcripts]
    acts = sum(len(turn["acts"]) for transcript in transcripts for turn in transcript["turns"][1::2])
    for name in ("strict_success", "success", "turns"):
        assert report["overall"][name] == sum(verdict[name] for verdict in verdicts) / dialogs
    assert report["overall"]["system_acts_per_turn"] == acts / sum(verdict["turns"] for verdict in verdicts)
    forgetful = multiwoz_env.evaluate(
        system=Forgetful(), goals="generated", dialogs=dialogs, seed=3, max_turns=6
    )
    assert forgetful["overall"] != report["overall"]


class Counting:
    """A user that greets, and leaves on its third turn."""

    def __init__(self):
        self.turns = np.zeros(8, int)

    def act(self, observations, rows, first):
        self.turns[rows] = np.where(first, 1, self.turns[rows] + 1)
        actions = np.zeros((len(rows), 80), bool)
        actions[:, -1] = self.turns[rows] == 3
        return actions


def test_a_partner_with_a_memory_follows_dialogs_that_restart_apart():
    env, actions = gymnasium.make_vec("MultiWOZ/System-v0", 2, user=Counting()), np.zeros((2, 172))
    env.reset(seed=0)
    env.step(actions)
    env.reset(options={"reset_mask": np.array([True, False])})
    ends = np.array([env.step(actions)[2] for _ in range(7)])
    assert [np.flatnonzero(column).tolist() for column in ends.T] == [[2, 6], [1, 5]]


def test_the_leaderboard_plays_a_policy_with_a_memory():
    entry = f"{__name__}:Recurrent"
    (track,) = play_leaderboard(["agenda"], [entry], ["standard"], dialogs=20).result["tracks"]
    assert track["pairs"][0]["overall"] == multiwoz_env.evaluate(system=Recurrent(), dialogs=20)["overall"]


def silence(observations):
    return np.zeros((len(observations), 172))


@pytest.mark.parametrize(
    "act",
    [
        lambda self, seen: 1 / 0,
        lambda self, seen, greedy=True, mask=None: 1 / 0,
        lambda self, seen, state, mask: 1 / 0,
    ],
)
def test_a_callable_with_an_act_of_its_own_is_still_called(act):
    policy = type("Silent", (), {"act": act, "__call__": staticmethod(silence)})
    assert multiwoz_env.evaluate(system=policy, dialogs=2)["overall"]["system_acts_per_turn"] == 0


def test_an_act_is_known_by_its_names_or_by_needing_three_arguments():
    for members in (
        {
            "act": lambda self, seen, rows=None, first=None: silence(rows),
            "__call__": lambda self, seen: 1 / 0,
        },
        {"act": lambda self, seen, dialogs, new: silence(dialogs)},
    ):
        assert (
            multiwoz_env.evaluate(system=type("Own", (), members), dialogs=2)["overall"][
                "system_acts_per_turn"
            ]
            == 0
        )
    with pytest.raises(multiwoz_env.InputError, match=r"act\(observations, rows, first\)"):
        multiwoz_env.evaluate(system=type("Other", (), {"act": lambda self, seen, greedy=True, mask=None: 0}))
