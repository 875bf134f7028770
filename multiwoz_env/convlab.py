"""ConvLab's interface, both ways, without ConvLab: our systems as its agents, and its users as ours.

ConvLab's acts are `[intent, domain, slot, value]`, capitalised except in `general`. It takes `Booking` acts
to be about the domain that was named last, be it a train; ours are about a hotel or restaurant only.
"""

import copy
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from multiwoz_env.database import UNKNOWN
from multiwoz_env.encoding.codec import checked_acts
from multiwoz_env.encoding.goals import Goal
from multiwoz_env.engine.game import Game
from multiwoz_env.engine.options import MAX_TURNS, Options
from multiwoz_env.engine.policies import gating_of, load_policy
from multiwoz_env.engine.suites import encode_goals
from multiwoz_env.errors import InputError, ResetNeeded, located
from multiwoz_env.files import PathLike
from multiwoz_env.ontology import ACT_SLOTS, BOOKED_DOMAINS, DOMAINS, ROLES, Act, act_names

_INTENT_SPELLINGS = {name.lower(): name for name in ("NoBook", "NoOffer", "OfferBook", "OfferBooked")}
_VENUES = ("hotel", "restaurant")


def _has_known_names(act: Sequence[Any]) -> bool:
    try:
        act_names(*map(str, act[:3]))
    except InputError:
        return False
    return True


def from_convlab(acts: Any, ignore_unknown: bool = False) -> list[Act]:
    """ConvLab's acts as ours. An unknown intent, domain or slot raises `InputError` unless it is ignored."""
    if not isinstance(acts, list | tuple) or not all(
        isinstance(act, list | tuple) and len(act) == 4 for act in acts
    ):
        raise InputError(
            f"ConvLab's acts are a list of [intent, domain, slot, value], not {str(acts)[:80]!r}"
        )
    ours = [(domain, intent, slot, value) for intent, domain, slot, value in acts]
    return checked_acts([act for act in ours if not ignore_unknown or _has_known_names(act)])


def to_convlab(acts: Any) -> list[list[str]]:
    """Our acts in ConvLab's order and spelling, one for one."""
    return [
        [intent, domain, slot, value]
        if domain == "general"
        else [
            _INTENT_SPELLINGS.get(intent, intent.capitalize()),
            domain.capitalize(),
            slot if slot == "none" else slot.capitalize(),
            "?" if (slot, value) == ("fee", UNKNOWN) else value,  # as its database has it
        ]
        for domain, intent, slot, value in checked_acts(acts)
    ]


def _named_last(acts: Sequence[Act], before: str | None) -> str | None:
    return next((act[0] for act in reversed(acts) if act[0] in DOMAINS), before)


def _arranged(acts: Sequence[Act], topic: str | None, venue: str | None) -> list[Act]:
    """A system turn such that ConvLab ties each booking to the right domain.

    `topic` is the domain named last before it, and `venue` the one that our booking acts are about.
    """
    about_venue = any(act[0] == "booking" for act in acts)
    # As ConvLab's own system gives a train's reference, unless the booking acts are taken.
    train_reference = ("train", "offerbooked") if about_venue else ("booking", "book")
    acts = [(*train_reference, *act[2:]) if (act[0], act[2]) == ("train", "ref") else act for act in acts]
    acts = list(dict.fromkeys(acts))
    bookings = [act for act in acts if act[0] == "booking"]
    subject = venue if about_venue else "train"
    if not bookings or subject is None:
        return acts
    others = sorted((act for act in acts if act[0] != "booking"), key=lambda act: act[0] == subject)
    if _named_last(others, topic) != subject:
        others.append((subject, "inform", "none", "none"))
    return others + bookings


class ConvLabAgent:
    """One of our system policies as a ConvLab agent, which hears and says acts.

    `track` chooses among a policy's weights; the adapter adds no noise of its own.
    """

    def __init__(
        self,
        system: Any = "rule",
        *,
        name: str = "sys",
        seed: int | None = None,
        track: str = "standard",
        database: PathLike | None = None,
        ignore_unknown: bool = False,
    ) -> None:
        policy = load_policy(system, "system", Options.of(track=track).track)
        options = Options.of(max_turns=MAX_TURNS, database=database, **gating_of(policy, "standard"))
        self.name, self._ignore_unknown = name, ignore_unknown
        self._game = Game(1, options, system=policy, record=True)
        self._batch = self._game.batch
        self._batch.seed(seed)
        # The goal is the user's secret, and no system's observation depends on it.
        self._no_goal = encode_goals([("goal", {})], self._batch.world, playable=False)
        self.init_session()

    def init_session(self) -> None:
        self._game.start(starts=[(None, self._no_goal)])
        self._topic: str | None = None

    def response(self, observation: Any) -> list[list[str]]:
        """The system's reply to the user's acts."""
        heard = from_convlab(observation, self._ignore_unknown)
        if not len(self._batch.rows_due(ROLES.index("user"))):
            raise ResetNeeded(
                f"the policy failed, or the dialog reached {MAX_TURNS} turns: call init_session()"
            )
        dialog = self._batch.dialog(0)
        ledger = dialog.ledger()
        self._batch.say(None, [heard])
        self._game.reply()
        venue, topic = dialog.booking_domain, _named_last(heard, self._topic)
        reply = _arranged(self._with_references(dialog.last_heard(), ledger, venue), topic, venue)
        self._topic = _named_last(reply, topic)
        return to_convlab(reply)

    def _with_references(self, acts: list[Act], before: Mapping[str, Any], venue: str | None) -> list[Act]:
        """ConvLab knows a booking only by its reference, which is the row's position in its file."""
        ledger = self._batch.dialog(0).ledger()
        spoken = {venue if act[0] == "booking" else act[0] for act in acts if act[2] == "ref"}
        references = [
            ("booking" if domain == venue else domain, "book", "ref", f"{entry[0]:08d}")
            for domain, entry in ledger.items()
            if domain in BOOKED_DOMAINS and (domain in spoken or entry != before.get(domain))
        ]
        return [act for act in acts if act[2] != "ref"] + references


class ConvLabUser:
    """A ConvLab user policy as our user.

    The policy draws its own goal, and the env plays and scores that one. To have it play the env's goals
    instead, give `make_goal`: it turns a goal in ConvLab's format into the argument of `init_session`.
    """

    def __init__(
        self, policy: Any, *, make_goal: Callable[[Goal], Any] | None = None, ignore_unknown: bool = False
    ) -> None:
        for method in ("init_session", "predict", "is_terminated", "get_goal"):
            if not callable(getattr(policy, method, None)):
                raise InputError(f"{type(policy).__name__} is no ConvLab user policy: it has no {method}()")
        self.policy, self._make_goal, self._ignore_unknown = policy, make_goal, ignore_unknown
        self._topic: str | None = None
        self._venue: str | None = None

    def reset(self, goal: Goal) -> Goal | None:
        self._topic = self._venue = None
        if self._make_goal:
            self.policy.init_session(self._make_goal(goal_to_convlab(goal)))
            return None
        self.policy.init_session()
        own = self.policy.get_goal()
        if not isinstance(own, Mapping):
            raise InputError(f"get_goal() must return a dict by domain, not {type(own).__name__}")
        return copy.deepcopy(dict(own))  # the policy writes its progress into it

    def respond(self, acts: Any) -> list[Act]:
        heard = _arranged(checked_acts(acts), self._topic, self._venue)
        said = from_convlab(self.policy.predict(to_convlab(heard)), self._ignore_unknown)
        self._topic = _named_last([*heard, *said], self._topic)
        self._venue = _named_last([act for act in said if act[0] in _VENUES], self._venue)
        return said

    def is_terminated(self) -> bool:
        return bool(self.policy.is_terminated())


def goal_to_convlab(goal: Goal) -> Goal:
    """One of the env's goals as ConvLab's user holds it: what it still wants to hear is "?"."""
    converted = copy.deepcopy(goal)
    for parts in converted.values():
        if "reqt" in parts:
            parts["reqt"] = dict.fromkeys(parts["reqt"], "?")
        if "book" in parts:
            parts["booked"] = "?"
    return converted


def to_transcript(
    goal: Goal, turns: Sequence[Mapping[str, Any]], ignore_unknown: bool = False
) -> dict[str, Any]:
    """A dialog played in ConvLab, for `score_transcripts`. Each turn holds the "user" and "system" acts."""
    if not isinstance(turns, list | tuple):
        raise InputError(f"turns must be a list, not {type(turns).__name__}")
    utterances, topic = [], None
    for number, turn in enumerate(turns, 1):
        if not isinstance(turn, Mapping) or not all(role in turn for role in ROLES):
            raise InputError(f"turn {number} must hold the acts of 'user' and 'system'")
        for role in ROLES:
            with located(f"turn {number}: {role}"):
                acts = from_convlab(turn[role], ignore_unknown)
            ours = []
            for domain, intent, slot, value in acts:
                topic = domain if domain in DOMAINS else topic
                of_train = (domain, topic) == ("booking", "train") and slot in ACT_SLOTS["train"]
                ours.append(["train" if of_train else domain, intent, slot, value])
            utterances.append({"speaker": role, "acts": ours})
    return {"goal": goal, "turns": utterances}
