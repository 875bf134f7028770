"""Dialogs played in ConvLab, as our transcripts."""

from collections.abc import Mapping, Sequence
from typing import Any

from multiwoz_env.convlab.acts import Translator
from multiwoz_env.convlab.goals import goal_from_convlab
from multiwoz_env.encoding.goals import Goal
from multiwoz_env.errors import InputError, located
from multiwoz_env.ontology import ROLES


def to_transcript(
    goal: Goal, turns: Sequence[Mapping[str, Any]], ignore_unknown: bool = False
) -> dict[str, Any]:
    """A dialog played in ConvLab, for `score_transcripts`. Each turn holds the "user" and "system" acts."""
    if not isinstance(turns, list | tuple):
        raise InputError(f"turns must be a list, not {type(turns).__name__}")
    utterances, translator = [], Translator(ignore_unknown=ignore_unknown)
    for number, turn in enumerate(turns, 1):
        if not isinstance(turn, Mapping) or not all(role in turn for role in ROLES):
            raise InputError(f"turn {number} must hold the acts of 'user' and 'system'")
        for role in ROLES:
            with located(f"turn {number}: {role}"):
                utterances.append({"speaker": role, "acts": list(map(list, translator.read(turn[role])))})
    return {"goal": goal_from_convlab(goal), "turns": utterances}
