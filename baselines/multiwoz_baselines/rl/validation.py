"""Scoring a pair of policies."""

from typing import Any

from multiwoz_baselines.rl.networks import SYSTEM, USER, Policies
from multiwoz_env import evaluate

SELF_PLAY, AGENDA = PAIRINGS = ("self_play", "agenda")
_SEED = 1
_SCORES = ("success", "strict_success", "inform_f1", "turns", "system_acts_per_turn")


def play_pairings(policies: Policies, **trial: Any) -> dict[str, dict[str, Any]]:
    """The reports of the system with its own user and with the agenda user."""
    system = policies.greedy(SYSTEM)
    users = {SELF_PLAY: policies.greedy(USER), AGENDA: "agenda"}
    return {pairing: evaluate(user, system, **trial) for pairing, user in users.items()}


def validate(policies: Policies, track: str, dialogs: int) -> dict[str, float]:
    """Scores on generated goals: nothing in training looks at a frozen suite."""
    reports = play_pairings(policies, goals="generated", dialogs=dialogs, seed=_SEED, track=track)
    return {f"{pair}/{name}": reports[pair]["overall"][name] or 0.0 for pair in PAIRINGS for name in _SCORES}
