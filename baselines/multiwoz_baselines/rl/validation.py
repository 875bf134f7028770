"""Scoring a pair of policies."""

from typing import Any

from multiwoz_baselines.rl.networks import SYSTEM, USER, Policies
from multiwoz_env import evaluate

SELF_PLAY, AGENDA = PAIRINGS = ("self_play", "agenda")
POPULATION = "population"
_SEED = 1
_SCORES = ("success", "strict_success", "strict_f1", "inform_f1", "turns", "system_acts_per_turn")


def play_pairings(policies: Policies, pairings: tuple[str, ...] = PAIRINGS, **trial: Any) -> dict[str, Any]:
    """The system's report with each user: its own, or a compiled one."""
    system = policies.greedy(SYSTEM)
    return {
        pairing: evaluate(policies.greedy(USER) if pairing == SELF_PLAY else pairing, system, **trial)
        for pairing in pairings
    }


def validate(
    policies: Policies, track: str, dialogs: int, pairings: tuple[str, ...] = PAIRINGS
) -> dict[str, float]:
    """Scores on generated goals: nothing in training looks at a frozen suite."""
    reports = play_pairings(policies, pairings, goals="generated", dialogs=dialogs, seed=_SEED, track=track)
    return {f"{pair}/{name}": reports[pair]["overall"][name] or 0.0 for pair in pairings for name in _SCORES}
