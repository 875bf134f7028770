"""The adapters inside ConvLab itself. MULTIWOZ_CONVLAB2 and MULTIWOZ_CONVLAB3 name the checkouts."""

import re
import shutil

import gymnasium
import numpy as np
import pytest
from convlab_checkouts import FOLDERS, SYSTEMS, THEIRS, USERS, add_hceds_rows, checkouts, scores, seed_all
from shared_data import ROOT

from multiwoz_env import SYSTEM_ACTS, score_transcripts
from multiwoz_env.convlab import ConvLabSystem, to_transcript

DIALOGS = 300
needs_convlab_2 = pytest.mark.skipif(2 not in FOLDERS, reason="needs a checkout in MULTIWOZ_CONVLAB2")


@pytest.fixture(params=[2, 3])
def convlab(request):
    if request.param not in FOLDERS:
        pytest.skip(f"needs a checkout in MULTIWOZ_CONVLAB{request.param}")
    with checkouts() as found:
        yield found[request.param]


@needs_convlab_2
@pytest.mark.parametrize("system", ["rule", "mappo"])
def test_our_system_beats_convlabs_with_its_user_and_evaluator(convlab, system):
    ours, theirs = (convlab.success(each, DIALOGS) for each in (system, THEIRS))
    assert (ours >= 0.98 and ours > theirs) if convlab.version == 2 else ours >= theirs


@pytest.mark.parametrize("system", SYSTEMS)
def test_no_shipped_system_makes_an_adapter_raise(convlab, system):
    played = [to_transcript(goal, turns) for goal, turns, _ in convlab.sessions(convlab.agent(system), 10)]
    assert len(score_transcripts(played)) == 10
    for own_goals in (True, False):
        assert scores(convlab.user(own_goals), system, 10, linked_goals=not own_goals)["turns"] > 1


@pytest.mark.parametrize(
    ("own_goals", "options"), [(True, {}), (False, {}), (False, {"linked_goals": True})], ids=str
)
def test_rule_serves_convlabs_user_in_our_game(convlab, own_goals, options):
    assert scores(convlab.user(own_goals), "rule", DIALOGS, **options)["strict_success"] >= 0.95


def test_convlabs_user_is_the_partner_in_a_vector_env(convlab):
    seed_all(0)
    envs = gymnasium.make_vec("MultiWOZ/System-v0", 2, user=convlab.user())
    envs.reset(seed=0)
    actions = np.random.default_rng(0).random((30, 2, len(SYSTEM_ACTS))) < 0.1
    assert np.any([envs.step(action.astype(np.int8))[2] for action in actions], axis=0).all()


@needs_convlab_2
@pytest.mark.parametrize("user", USERS)
def test_convlabs_rule_system_answers_our_users(convlab, user):
    assert scores(user, ConvLabSystem(convlab.rule_system()), 20)["success"] >= 0.8


@needs_convlab_2
@pytest.mark.parametrize("convlab", [2], indirect=True)
def test_convlabs_rule_system_fares_the_same_through_both_adapters(convlab):
    agents = convlab.rule_system(), convlab.agent(ConvLabSystem(convlab.rule_system()))
    direct, adapted = ([met for *_, met in convlab.sessions(agent, 150)] for agent in agents)
    assert direct == adapted and not all(direct)


@needs_convlab_2
@pytest.mark.parametrize("convlab", [2], indirect=True)
def test_hceds_hears_convlabs_user_in_english(convlab, tmp_path):
    results = pytest.importorskip("multiwoz_baselines.results")
    path = shutil.copy(ROOT / "tests/samples/hceds-results-1.json", tmp_path)
    tables = add_hceds_rows(convlab, path, dialogs=6, seed=1)
    assert [table.count("ConvLab-2") for table in tables.values()][:3] == [2, 4, 4]
    assert results.read_hceds(path)["rows"]["HCEDS: ConvLab-2"]["dstc8"]["success"] >= 0.5


def test_the_docs_examples_run(convlab):
    text = (ROOT / "docs/convlab.md").read_text(encoding="utf-8")
    blocks = [block for block in re.findall(r"```python\n(.*?)```", text, re.S) if "from convlab2" in block]
    assert len(blocks) == 3
    for block in blocks if convlab.version == 2 else blocks[:2]:
        seed_all(0)
        exec(block if convlab.version == 2 else block.replace("convlab2", "convlab"), {})
