"""The MultiWOZ dialog task as a multi-agent environment for PettingZoo and Gymnasium."""

import importlib
from typing import Any

import gymnasium
import pettingzoo

from multiwoz_env.core.observations import (
    CONTEXT_FEATURES,
    CONTEXT_LAYOUT,
    FEATURES,
    OBSERVATION_LAYOUT,
    OBSERVATION_MASKS,
)
from multiwoz_env.corpus.reader import read_corpus
from multiwoz_env.engine.arrays import ACTION_SLICES
from multiwoz_env.engine.options import TRACKS
from multiwoz_env.envs.aec import env
from multiwoz_env.envs.batched import batched_env
from multiwoz_env.envs.parallel import parallel_env, system_parallel_env
from multiwoz_env.envs.text import text_env
from multiwoz_env.errors import InputError, ResetNeeded
from multiwoz_env.evaluation.evaluate import evaluate
from multiwoz_env.evaluation.text import evaluate_text
from multiwoz_env.ontology import ACTS, AGENTS, SYSTEM_ACTS, SYSTEM_AGENTS
from multiwoz_env.records.episodes import Episodes, collect_episodes, corpus_episodes
from multiwoz_env.records.minari_export import export_minari
from multiwoz_env.records.replay import Pairs, demonstrations, replay_corpus
from multiwoz_env.records.transcripts import score_transcripts
from multiwoz_env.text_game.game import Pipeline
from multiwoz_env.versions import PACKAGE_VERSION, RULES_VERSION, SUITE_VERSION, TEXT_VERSION

__version__ = PACKAGE_VERSION
__all__ = [
    "ACTION_SLICES",
    "ACTS",
    "AGENTS",
    "CONTEXT_FEATURES",
    "CONTEXT_LAYOUT",
    "FEATURES",
    "OBSERVATION_LAYOUT",
    "OBSERVATION_MASKS",
    "RULES_VERSION",
    "SUITE_VERSION",
    "SYSTEM_ACTS",
    "SYSTEM_AGENTS",
    "TEXT_VERSION",
    "TRACKS",
    "Episodes",
    "InputError",
    "Pairs",
    "Pipeline",
    "ResetNeeded",
    "batched_env",
    "collect_episodes",
    "corpus_episodes",
    "demonstrations",
    "env",
    "evaluate",
    "evaluate_text",
    "export_minari",
    "parallel_env",
    "read_corpus",
    "replay_corpus",
    "score_transcripts",
    "system_parallel_env",
    "text_env",
]

# The ids name the spaces, which do not change with the rules.
for _side in ("System", "User"):
    gymnasium.register(
        f"MultiWOZ/{_side}-v0",
        entry_point=f"multiwoz_env.envs.single:{_side}Env",
        vector_entry_point=f"multiwoz_env.envs.vector:{_side}VectorEnv",
    )
gymnasium.register("MultiWOZ/Text-v0", entry_point="multiwoz_env.envs.text:TextEnv")

if hasattr(pettingzoo, "register"):  # from PettingZoo 1.27
    pettingzoo.register("aec", "MultiWOZ/Dialog-v0", env)
    pettingzoo.register("parallel", "MultiWOZ/Dialog-v0", parallel_env)
    pettingzoo.register("parallel", "MultiWOZ/System-v0", system_parallel_env)


def __getattr__(name: str) -> Any:
    # `sb3` imports torch, so it is loaded on use.
    if name == "sb3":
        return importlib.import_module("multiwoz_env.sb3")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
