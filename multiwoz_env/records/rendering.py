"""A recorded dialog as readable text: goal, turns in English and in acts, rewards and verdict."""

import random
import textwrap
from collections.abc import Sequence
from functools import cache
from itertools import groupby
from typing import Any

import numpy as np

from multiwoz_env.engine.scores import dialog_scores
from multiwoz_env.engine.talk import Talk
from multiwoz_env.ontology import AGENTS, ROLES
from multiwoz_env.text.nlg import Nlg

_WIDTH, _INDENT = 100, 12
_PART_LABELS = {
    "fail_info": "first tries",
    "info": "wants",
    "reqt": "asks for",
    "fail_book": "first books",
    "book": "books",
}
_nlg = cache(Nlg)


def _paragraph(label: str, text: str) -> str:
    return textwrap.fill(
        text,
        _WIDTH,
        initial_indent=label.ljust(_INDENT),
        subsequent_indent=" " * _INDENT,
        break_on_hyphens=False,
    )


def format_acts(acts: Sequence[Sequence[str]]) -> str:
    """Such as `hotel-inform(area=north, stars=4) general-reqmore`."""
    groups = []
    for (domain, intent), group in groupby(acts, lambda act: tuple(act[:2])):
        slots = [
            slot if intent == "request" else f"{slot}={value}"
            for _, _, slot, value in group
            if slot != "none"
        ]
        groups.append(f"{domain}-{intent}" + (f"({', '.join(slots)})" if slots else ""))
    return " ".join(groups) or "(no acts)"


def format_goal(parts: dict[str, Any]) -> str:
    """One domain of a goal."""

    def listed(part: Any) -> str:
        return ", ".join(
            part if isinstance(part, list) else (f"{slot}={value}" for slot, value in part.items())
        )

    return "; ".join(f"{label} {listed(parts[key])}" for key, label in _PART_LABELS.items() if parts.get(key))


def in_english(speaker: str, acts: Sequence[Sequence[str]]) -> str:
    """The same acts always read the same."""
    return _nlg().say(speaker, acts, random.Random(repr(acts)))


def _goal(talk: Talk, row: int) -> str:
    domains = (_paragraph(f" {domain}", format_goal(parts)) for domain, parts in talk.goal(row).items())
    return "\n".join(["Goal", *domains, ""])


def _utterance(talk: Talk, row: int, number: int) -> str:
    speaker, exchange = ROLES[number % 2], talk.log[row, number]
    said, heard = talk.acts(row, number, "said"), talk.acts(row, number, "heard")
    text = talk.text(row, number)
    lines = [
        _paragraph(
            f"{number // 2 + 1:>2} {speaker}", in_english(speaker, said) if text is None else text or "..."
        ),
        _paragraph("", f"[{format_acts(said)}{' end' if exchange['ended'] else ''}]"),
    ]
    if heard != said:
        lines.append(_paragraph("", f"heard as [{format_acts(heard)}]"))
    rewards = exchange["payments"][: len(AGENTS)].tolist()
    if talk.options.reward == "team":
        paid = [f"team {rewards[0]:+g}"] if number % 2 else []
    else:
        paid = [f"{agent} {reward:+g}" for agent, reward in zip(AGENTS, rewards, strict=True) if reward]
    if paid:
        lines.append(_paragraph("", f"reward: {', '.join(paid)}"))
    return "\n".join(lines)


def _verdict(talk: Talk, row: int) -> str:
    scores = dialog_scores(talk.counts(np.array([row])))[0]
    strict = "yes" if scores["strict_success"] else f"no ({scores['failure']})"
    figures = [f"{name} {scores[name]:.2f}" for name in ("match", "inform_f1") if scores[name] is not None]
    parts = [f"strict_success {strict}", f"success {'yes' if scores['success'] else 'no'}", *figures]
    return _paragraph(
        "Truncated" if talk.records["truncated"][row] else "Verdict",
        ", ".join([*parts, f"turns {scores['turns']}"]),
    )


def describe(talk: Talk, row: int, skip: int = 0) -> list[str]:
    """A block of text for the goal, one for each utterance so far, and one for the verdict at the end.

    The first `skip` blocks are left out.
    """
    utterances = int(talk.records["utterances"][row])
    blocks = [] if skip else [_goal(talk, row)]
    blocks += [_utterance(talk, row, number) for number in range(max(skip - 1, 0), utterances)]
    if not talk.records["running"][row] and skip <= utterances + 1:
        blocks.append("\n" + _verdict(talk, row))
    return blocks
