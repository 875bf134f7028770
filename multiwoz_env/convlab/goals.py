"""Goals as ConvLab's users hold them."""

import copy
from collections.abc import Mapping
from typing import Any

from multiwoz_env.encoding.goals import Goal
from multiwoz_env.encoding.references import reference_source
from multiwoz_env.ontology import find_slot

Link = tuple[str, str, str]
"""The domain, part and key of a value in a goal."""


def goal_to_convlab(goal: Goal) -> Goal:
    """One of the env's goals as ConvLab's user holds it: what it still wants to hear is "?"."""
    converted = copy.deepcopy(goal)
    for parts in converted.values():
        parts.pop("same_as", None)  # a linked value stands in its slot, outright or as a reference
        if "reqt" in parts:
            parts["reqt"] = dict.fromkeys(parts["reqt"], "?")
        if "book" in parts:
            parts["booked"] = "?"
    return converted


def goal_from_convlab(goal: Any) -> Any:
    """A copy without ConvLab-3's `book_again`, a second choice that its agenda user never comes to."""
    if not isinstance(goal, Mapping):
        return goal
    return {
        domain: {part: value for part, value in parts.items() if part != "book_again"}
        if isinstance(parts, Mapping)
        else parts
        for domain, parts in copy.deepcopy(dict(goal)).items()
    }


def open_links(goal: Goal) -> dict[Link, tuple[str, str]]:
    """The values that follow a venue yet to be taken, each with its source's domain and slot."""
    return {
        (domain, part, key): source
        for domain, parts in goal.items()
        for part in ("info", "fail_info")
        for key, text in parts.get(part, {}).items()
        if (source := reference_source(domain, str(find_slot(domain, key)), str(text)))
    }
