"""Episodes for offline RL, and their export to Minari."""

import json

import gymnasium
import minari
import numpy as np
import pytest
from click.testing import CliRunner
from minari.dataset._storages.hdf5_storage import HDF5Storage
from shared_data import SHARED, needs_shared
from small_corpus import official_corpus

import multiwoz_env
from multiwoz_env import ACTION_SLICES, ACTS, SYSTEM_ACTS, InputError, collect_episodes, export_minari
from multiwoz_env.cli import main
from multiwoz_env.corpus.reader import parse_corpus
from multiwoz_env.records import episodes as episodes_module

DIALOGS = 12


def hashed(observations, width):
    """A few acts that depend on every bit of the observation."""
    weights = np.random.default_rng(0).integers(1000, size=(observations.shape[1], width))
    return (observations @ weights) % 23 == 0


def stateless(observations):
    return hashed(observations, len(SYSTEM_ACTS))


def stateless_user(observations):
    return hashed(observations, len(ACTS["user_0"]))


class Counting:
    def __init__(self):
        self.turns = np.zeros(DIALOGS, int)

    def act(self, observations, rows, first):
        self.turns[rows] = np.where(first, 0, self.turns[rows] + 1)
        return np.arange(len(SYSTEM_ACTS)) % 7 == self.turns[rows, None] % 7


class Private:
    private = context = True

    def __call__(self, observations):
        return {agent: hashed(seen, len(ACTS[agent])) for agent, seen in observations.items()}


class Courteous:
    def reset(self):
        pass

    def respond(self, acts):
        return [["general", "reqmore", "none", "none"]]


class Brief:
    def reset(self, goal):
        self.turns = [[["general", "greet", "none", "none"]], [["general", "bye", "none", "none"]]]

    def respond(self, acts):
        return self.turns.pop(0)


def assert_the_env_agrees(episodes, seed, policy=None):
    """Step the vector env with `policy`, or else with the recorded actions."""
    env = gymnasium.make_vec(episodes.env_id, len(episodes), **episodes.env_options)
    observations, _ = env.reset(seed=seed)
    played = list(episodes)
    assert np.array_equal(observations, [episode.observations[0] for episode in played])
    for step in range(max(len(episode.rewards) for episode in played)):
        recorded = np.array([episode.actions[min(step, len(episode.actions) - 1)] for episode in played])
        actions = policy(observations) if policy else recorded
        observations, rewards, terminated, truncated, infos = env.step(actions)
        for row, episode in enumerate(played):
            if step < len(episode.rewards):
                assert np.array_equal(actions[row], episode.actions[step])
                assert np.array_equal(observations[row], episode.observations[step + 1])
                assert (rewards[row], terminated[row]) == (episode.rewards[step], episode.terminals[step])
                assert not truncated[row]
                assert infos["strict_success"][row] == (episode.strict_success and terminated[row])


@pytest.mark.parametrize("track", multiwoz_env.TRACKS)
@pytest.mark.parametrize("system", ["rule", stateless, Counting, Private, Courteous])
def test_the_env_plays_the_same_episodes(system, track):
    assert_the_env_agrees(collect_episodes(DIALOGS, system=system, track=track, seed=3), 3)


@pytest.mark.parametrize("reward", ["team", "roles"])
@pytest.mark.parametrize("user", ["fickle", stateless_user, Brief, ["terse", stateless_user, Brief]])
def test_a_policy_steps_the_env_through_its_episodes(user, reward):
    episodes = collect_episodes(DIALOGS, user=user, system=stateless, reward=reward, max_turns=6, seed=1)
    assert_the_env_agrees(episodes, 1, stateless)


@pytest.mark.parametrize("system", ["rule", stateless, Courteous])
@pytest.mark.parametrize("user", ["agenda", stateless_user, Brief])
def test_the_users_side(user, system):
    episodes = collect_episodes(DIALOGS, "user", user=user, system=system, track="hard", goals="benchmark")
    assert episodes.env_id == "MultiWOZ/User-v0"
    assert_the_env_agrees(episodes, 0)


def test_a_mix_of_users_keeps_each_ones_actions():
    episodes = collect_episodes(DIALOGS, "user", user=[Brief, stateless_user])
    greeting = np.array(ACTS["user_0"]) == "general-greet-none"
    brief = [np.array_equal(episode.actions[0], greeting) for episode in episodes]
    assert 0 < sum(brief) < DIALOGS
    for episode, is_brief in zip(episodes, brief, strict=True):
        assert is_brief or np.array_equal(episode.actions, stateless_user(episode.observations[:-1]))


def test_a_private_team_acts_on_what_each_agent_sees():
    episodes = collect_episodes(DIALOGS, system=Private, track="trip")
    seen, _ = multiwoz_env.batched_env(DIALOGS, user="population", track="trip").reset(seed=0)
    first = np.array([episode.actions[0] for episode in episodes])
    for agent, bits in Private()(seen).items():
        assert np.array_equal(first[:, ACTION_SLICES[agent]], bits)


def test_the_size_of_a_batch_changes_nothing(monkeypatch):
    whole = collect_episodes(DIALOGS, system=Counting, user="population")
    monkeypatch.setattr(episodes_module, "BATCH", 5)
    for name, array in vars(collect_episodes(DIALOGS, system=Counting, user="population")).items():
        assert np.array_equal(array, getattr(whole, name))


def test_steps_and_episodes_hold_the_same():
    episodes = collect_episodes(DIALOGS)
    assert [episode.id for episode in episodes] == list(map(str, range(DIALOGS)))
    assert np.array_equal(episodes.next_observations(), np.vstack([e.observations[1:] for e in episodes]))
    assert [episode.id for episode in (episodes[-1], *episodes[:2])] == ["11", "0", "1"]


class OwnGoal(Brief):
    def reset(self, goal):
        super().reset(goal)
        return {"police": {"reqt": ["phone"]}}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"dialogs": 0}, "dialogs must be"),
        ({"role": "hotel_0"}, "unknown role"),
        ({"seed": [1, 2]}, "seed must be"),
        ({"context": "yes"}, "context must be"),
        ({"pad": True}, "unknown option"),
        ({"role": "user", "user": OwnGoal}, "its own goals"),
    ],
)
def test_bad_arguments_are_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        collect_episodes(**{"dialogs": 2} | arguments)


def assert_the_pairs_agree(dialogs, role):
    episodes, pairs = multiwoz_env.corpus_episodes(dialogs, role), multiwoz_env.replay_corpus(dialogs)
    order = pairs.dialog.argsort(kind="stable")
    assert episodes.ids.tolist() == [dialog.id for dialog in dialogs]
    assert np.array_equal(episodes.dialog, pairs.dialog[order])
    for name in ("observations", "actions"):
        assert np.array_equal(getattr(episodes, name), getattr(pairs, f"{role}_{name}")[order])


@pytest.mark.parametrize("role", ["user", "system"])
def test_corpus_episodes_hold_the_pairs(role):
    assert_the_pairs_agree(parse_corpus(official_corpus(3)), role)


@needs_shared
@pytest.mark.parametrize("role", ["user", "system"])
def test_the_real_corpus_too(role):
    assert_the_pairs_agree(multiwoz_env.read_corpus(SHARED / "multiwoz" / "val.json.zip"), role)


def test_corpus_dialogs_are_paid_by_the_rules():
    def dialog(answer):
        log = [{"Police-Request": [["Phone", "?"]]}, answer, *[{"general-bye": [["none", "none"]]}] * 2]
        turns = [{"text": "", "dialog_act": acts, "span_info": []} for acts in log]
        return {"goal": {"police": {"reqt": ["phone"]}}, "log": turns}

    dialogs = parse_corpus({"A": dialog({"Police-Inform": [["Phone", "01223358966"]]}), "B": dialog({})})
    helped, ignored = multiwoz_env.corpus_episodes(dialogs)
    assert (helped.rewards.tolist(), helped.strict_success) == ([-1 + 5, -1 + 20], True)
    assert (ignored.rewards.tolist(), ignored.strict_success) == ([-1, -1 - 5], False)


@pytest.fixture
def datasets(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "datasets"))
    return tmp_path / "datasets"


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("role", ["user", "system"])
def test_minari_reads_the_export_back(datasets, role):
    episodes = collect_episodes(DIALOGS, role, user={"agenda": 2, "terse": 1}, track="trip", seed=5)
    assert export_minari(episodes, "multiwoz/rule-v0") == datasets / "multiwoz" / "rule-v0"
    assert list(minari.list_local_datasets()) == ["multiwoz/rule-v0"]
    dataset = minari.load_dataset("multiwoz/rule-v0")
    assert (dataset.total_episodes, dataset.total_steps) == (DIALOGS, len(episodes.rewards))
    notes = dataset.storage.get_episode_metadata(range(DIALOGS))
    for read, note, episode in zip(dataset, notes, episodes, strict=True):
        for name in ("observations", "actions", "rewards"):
            assert np.array_equal(getattr(read, name), getattr(episode, name))
        assert np.array_equal(read.terminations, episode.terminals) and not read.truncations.any()
        assert (note["dialog_id"], note["strict_success"]) == (episode.id, episode.strict_success)
    env = dataset.recover_environment()
    assert (env.observation_space, env.action_space) == (dataset.observation_space, dataset.action_space)
    assert np.array_equal(env.reset(seed=5)[0], dataset[0].observations[0])
    assert dataset[0].observations[0] in env.observation_space and dataset[0].actions[0] in env.action_space


def test_a_partner_in_python_leaves_the_dataset_without_an_env(datasets):
    with pytest.warns(UserWarning, match="not be able to recover the environment"):
        export_minari(collect_episodes(2, user=Brief), "brief-v0")
    dataset = minari.load_dataset("brief-v0")
    assert dataset.total_steps == 4 and dataset.env_spec is None


def test_a_dataset_is_never_replaced(datasets):
    export_minari(collect_episodes(3), "rule-v0")
    before = files_in(datasets)
    with pytest.raises(InputError, match="minari delete rule-v0"):
        export_minari(collect_episodes(2), "rule-v0")
    assert files_in(datasets) == before


@pytest.mark.parametrize("dataset_id", ["rule", "../rule-v0", "my rule-v0", "", None])
def test_a_bad_id_is_refused(datasets, dataset_id):
    with pytest.raises(InputError, match="id reads like"):
        export_minari(collect_episodes(1), dataset_id)


def test_a_failed_export_leaves_nothing(datasets, monkeypatch):
    def fail(*_):
        raise OSError("No space left on device")

    monkeypatch.setattr(HDF5Storage, "update_episode_metadata", fail)
    with pytest.raises(OSError, match="No space"):
        export_minari(collect_episodes(2), "rule-v0")
    assert list(datasets.iterdir()) == []


def test_the_command(datasets, tmp_path):
    def export(*arguments):
        return CliRunner().invoke(main, ["export", *arguments])

    corpus = tmp_path / "data.json"
    corpus.write_text(json.dumps(official_corpus(3)))
    assert "3 episodes" in export("human-v0", "--corpus", str(corpus), "--role", "user").output
    assert minari.load_dataset("human-v0").env_spec.id == "MultiWOZ/User-v0"
    assert "4 episodes" in export("rule-v0", "--dialogs", "4", "--user", "terse,chatty", "--seed", "1").output
    assert minari.load_dataset("rule-v0").env_spec.kwargs["user"] == "terse,chatty"
    assert "exists" in export("rule-v0", "--dialogs", "4").output
    assert export("x-v0").exit_code == export("x-v0", "--corpus", str(corpus), "--seed", "1").exit_code == 2
