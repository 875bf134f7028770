"""A recorded dialog as readable text: goal, turns in English and in acts, rewards and verdict."""

import json
import random
import textwrap
from collections.abc import Sequence
from functools import cache
from itertools import groupby
from typing import Any

import numpy as np

from multiwoz_env.engine.batch import Batch
from multiwoz_env.engine.scores import dialog_scores
from multiwoz_env.ontology import USER_AGENT
from multiwoz_env.text.nlg import Nlg

_WIDTH, _INDENT = 100, 12
_LONGEST_RESULT = 300
_PART_LABELS = {
    "fail_info": "first tries",
    "info": "wants",
    "reqt": "asks for",
    "fail_book": "first books",
    "book": "books",
    "same_as": "shares",
}
_nlg = cache(Nlg)


def printable(text: str) -> str:
    """With escapes in place of all that a terminal would obey."""
    if text.isprintable():
        return text
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def paragraph(label: str, text: str) -> str:
    return textwrap.fill(
        printable(" ".join(text.split())),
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

    def listed(key: str) -> str:
        part, link = parts[key], " with the " if key == "same_as" else "="
        return ", ".join(part if isinstance(part, list) else map(link.join, part.items()))

    return "; ".join(f"{label} {listed(key)}" for key, label in _PART_LABELS.items() if parts.get(key))


def format_tool_call(call: dict[str, Any]) -> str:
    """Such as `search_hotel(area=north) -> count=13, page=1, pages=3, rows=acorn guest house; ...`."""

    def listed(values: Any) -> str:
        if not isinstance(values, dict):
            return str(values)
        return ", ".join(
            f"{key}={value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)}"
            for key, value in values.items()
        )

    result = call.get("result")
    if isinstance(result, dict) and isinstance(rows := result.get("rows"), list):
        names = (
            row.get("name") or row.get("train_id") or row.get("department")
            for row in rows
            if isinstance(row, dict)
        )
        result = result | {"rows": "; ".join(map(str, names)) or "none"}
    shown = textwrap.shorten(listed(result), _LONGEST_RESULT, placeholder=" ...")
    return f"{call['name']}({listed(call.get('arguments', ''))}) -> {shown}"


def tool_lines(calls: Sequence[dict[str, Any]]) -> list[str]:
    return [paragraph("   tool", format_tool_call(call)) for call in calls]


def in_english(speaker: str, acts: Sequence[Sequence[str]]) -> str:
    """The same acts always read the same."""
    return _nlg().say(speaker, acts, random.Random(repr(list(map(tuple, acts)))))


def goal_block(goal: dict[str, Any]) -> str:
    return "\n".join(["Goal", *(paragraph(f" {name}", format_goal(goal[name])) for name in goal), ""])


def turn_block(number: int, turn: dict[str, Any], paid: Sequence[str] = ()) -> str:
    """An utterance of a transcript."""
    text = (turn["text"] or "...") if "text" in turn else in_english(turn["speaker"], turn["acts"])
    lines = [f"[{format_acts(turn['acts'])}{' end' if turn.get('end') else ''}]"]
    lines += [f"heard as [{format_acts(turn['heard'])}]"] if "heard" in turn else []
    lines += [
        f"{source}_0 answers the reference for {domain} {slot}"
        for domain, slot, source in turn.get("answered", ())
    ]
    lines += [f"reward: {', '.join(paid)}"] if paid else []
    label = f"{number // 2 + 1:>2} {turn['speaker']}"
    calls = tool_lines(turn.get("tool_calls", ()))
    return "\n".join([*calls, paragraph(label, text), *(paragraph("", line) for line in lines)])


def verdict_block(scores: dict[str, Any], label: str = "Verdict") -> str:
    strict = "yes" if scores["strict_success"] else f"no ({scores['failure']})"
    shown = [name for name in scores if name == "match" or name.endswith("f1")]
    figures = [f"{name} {scores[name]:.2f}" for name in shown if scores[name] is not None]
    parts = [f"strict_success {strict}", f"success {'yes' if scores['success'] else 'no'}", *figures]
    return "\n" + paragraph(label, ", ".join([*parts, f"turns {scores['turns']}"]))


def describe(batch: Batch, row: int, skip: int = 0) -> list[str]:
    """A block of text for the goal, one for each utterance so far, and one for the verdict at the end.

    The first `skip` blocks are left out.
    """
    dialog = batch.dialog(row)
    blocks = [] if skip else [goal_block(dialog.goal())]
    first = max(skip - 1, 0)
    for number, turn in enumerate(dialog.turns(first), first):
        rewards = dialog.rewards(number)
        if batch.options.reward == "team":
            paid = [f"team {rewards[USER_AGENT]:+g}"] if number % 2 else []
        else:
            paid = [f"{agent} {reward:+g}" for agent, reward in rewards.items() if reward]
        blocks.append(turn_block(number, turn, paid))
    if not dialog.running and skip <= dialog.utterances + 1:
        (scores,) = dialog_scores(batch.counts(np.array([row])))
        blocks.append(verdict_block(scores, "Truncated" if dialog.truncated else "Verdict"))
    return blocks
