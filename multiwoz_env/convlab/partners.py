"""ConvLab's users and systems as partners in our game."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

from multiwoz_env.convlab.acts import BOOKED_VENUES, Translator, named_last
from multiwoz_env.convlab.goals import Link, goal_from_convlab, goal_to_convlab, open_links
from multiwoz_env.encoding.codec import checked_acts
from multiwoz_env.encoding.goals import Goal
from multiwoz_env.errors import InputError
from multiwoz_env.ontology import Act


def _check_methods(thing: Any, kind: str, *methods: str) -> None:
    for method in methods:
        if not callable(getattr(thing, method, None)):
            raise InputError(f"{type(thing).__name__} is no ConvLab {kind}: it has no {method}()")


def _goal_taker(policy: Any) -> Any:
    """ConvLab's `RulePolicy` takes keywords only, and hands them to the policy that it holds."""
    kinds = [parameter.kind for parameter in inspect.signature(policy.init_session).parameters.values()]
    return getattr(policy, "policy", policy) if kinds == [inspect.Parameter.VAR_KEYWORD] else policy


class ConvLabUser:
    """A ConvLab user policy as our user.

    The policy draws its own goal, and the env plays and scores that one. To have it play the env's goals
    instead, give `make_goal`: it turns a goal in ConvLab's format into the argument of `init_session`.
    """

    def __init__(
        self,
        policy: Any,
        *,
        make_goal: Callable[[Goal], Any] | None = None,
        ignore_unknown: bool = False,
        version: int | None = None,
    ) -> None:
        _check_methods(policy, "user policy", "init_session", "predict", "is_terminated", "get_goal")
        self.policy, self._make_goal = policy, make_goal
        self._translator = Translator(version, ignore_unknown)
        self._venue: str | None = None
        self._links: dict[Link, tuple[str, str]] = {}

    def reset(self, goal: Goal) -> Goal | None:
        self._translator.reset()
        self._venue = None
        if self._make_goal:
            self._links = open_links(goal)
            _goal_taker(self.policy).init_session(self._make_goal(goal_to_convlab(goal)))
            return None
        self.policy.init_session()
        own = self.policy.get_goal()
        if not isinstance(own, Mapping):
            raise InputError(f"get_goal() must return a dict by domain, not {type(own).__name__}")
        return goal_from_convlab(own)  # a copy, since the policy writes its progress into it

    def respond(self, acts: Any) -> list[Act]:
        heard = checked_acts(acts)
        if self._links:
            self._follow_venues(heard)
        said = self._translator.read(self.policy.predict(self._translator.write_system(heard, self._venue)))
        self._venue = named_last(said, self._venue, BOOKED_VENUES)
        return said

    def is_terminated(self) -> bool:
        return bool(self.policy.is_terminated())

    def _follow_venues(self, heard: list[Act]) -> None:
        """ConvLab's user objects to all but the words in its goal, so those become the value it is told."""
        told = {
            (self._venue if domain == "booking" else domain, slot): value
            for domain, intent, slot, value in reversed(heard)  # of several rows, the first
            if intent in ("inform", "recommend", "book")
        }
        goal = self.policy.get_goal()
        for (domain, part, key), source in self._links.items():
            if source in told and key in goal.get(domain, {}).get(part, {}):
                goal[domain][part][key] = told[source]


class ConvLabSystem:
    """A ConvLab agent that hears and says acts, such as a tracker with a policy, as our system."""

    def __init__(self, agent: Any, *, version: int = 2, ignore_unknown: bool = False) -> None:
        _check_methods(agent, "agent", "init_session", "response")
        self.agent, self._translator = agent, Translator(version, ignore_unknown)

    def reset(self) -> None:
        self._translator.reset()
        self.agent.init_session()

    def respond(self, acts: Any) -> list[Act]:
        return self._translator.read(self.agent.response(self._translator.write_user(checked_acts(acts))))
