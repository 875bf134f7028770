"""Serving a person in one domain: what to put to the rule system, and what of its answer to say.

The rule system is made for a user who knows its goal and asks for all that it needs. A person also expects
to be told about a place unasked, to change their mind, and to be asked before anything is booked.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from multiwoz_baselines.hceds.lexicon import chat_words
from multiwoz_env.database import Row
from multiwoz_env.engine.game import Game
from multiwoz_env.engine.options import Options
from multiwoz_env.engine.policies import load_policy
from multiwoz_env.engine.queries import matching_positions
from multiwoz_env.engine.suites import encode_goals
from multiwoz_env.ontology import Act

Part = str | list[Act]
"""A piece of a reply: a fixed sentence, or acts for the NLG."""

TIMES = ("leave", "arrive")
_DEFAULT_DEPARTMENT = "emergency department"


def phrase(name: str, /, **values: str) -> str:
    return chat_words()["replies"][name].format(**values)


class RuleSystem:
    """Each question is a fresh dialog of one turn, so a conversation has no turn limit."""

    def __init__(self, seed: int) -> None:
        self._batch = Game(
            1, Options(), None, load_policy("rule", "system"), record=True, autoplay=False
        ).batch
        self.world, self._seed = self._batch.world, seed
        self._no_goal = encode_goals([("a person", {})], self.world, playable=False)

    def answer(self, acts: Sequence[Act], position: int | None = None) -> tuple[list[Act], int | None]:
        """The reply to acts of one domain, and the row that it speaks of: `position`, if that is given."""
        batch, domain = self._batch, acts[0][0]
        batch.seed(self._seed)
        batch.start(goals=self._no_goal)
        batch.say(None, [acts])
        if position is not None:
            batch.offer(0, domain, position)
        batch.step()
        return batch.dialog(0).acts(1), batch.dialog(0).offered(domain)


@dataclass
class Clerk:
    """What a person wants in one domain. This base class serves the police and the hospital."""

    domain: str
    system: RuleSystem
    wanted: dict[str, str] = field(default_factory=dict)
    position: int | None = None  # of the row on offer
    booking: str | None = None  # the reference of the last one made

    @property
    def table(self) -> list[Row]:
        return self.system.world.tables[self.domain]

    @property
    def row(self) -> Row | None:
        return None if self.position is None else self.table[self.position]

    def serve(self, told: dict[str, str], requests: list[str], cues: set[str]) -> Iterator[Part]:
        if told and not self._matches(told):
            yield self._acts("nooffer", {"none": "none"})
            told = {}
        unasked = self.domain == "hospital" and not (told or self.wanted)
        self.wanted = told or self.wanted or ({"department": _DEFAULT_DEPARTMENT} if unasked else {})
        requests = requests or ["addr", "phone"]
        about_department = self.domain == "hospital" and "phone" in requests
        said, self.position = self._ask(self.wanted, requests)
        yield phrase("department", **self.wanted) if about_department else ""
        yield said
        if unasked and about_department:
            yield phrase("departments")

    def _update_journey(self, told: Mapping[str, str]) -> None:
        """A new time takes the place of both old ones."""
        if set(TIMES) & set(told):
            self.wanted = {slot: value for slot, value in self.wanted.items() if slot not in TIMES}
        self.wanted |= told

    def _matches(self, wanted: Mapping[str, str]) -> list[int]:
        return matching_positions(self.system.world, self.domain, wanted)

    def _acts(self, intent: str, values: Mapping[str, str]) -> list[Act]:
        return [(self.domain, intent, slot, value) for slot, value in values.items()]

    def _ask(
        self, told: Mapping[str, str], requests: Sequence[str], position: int | None = None
    ) -> tuple[list[Act], int | None]:
        acts = self._acts("inform", told or {"none": "none"})
        if requests:
            acts = acts[: len(told)] + self._acts("request", dict.fromkeys(requests, "?"))
        said, position = self.system.answer(acts, position)
        return [act for act in said if act[0] != "general"], position


class TaxiClerk(Clerk):
    def serve(self, told: dict[str, str], requests: list[str], cues: set[str]) -> Iterator[Part]:
        told = {slot: value for slot, value in told.items() if value != "dontcare"}
        if self.booking and "back" in cues:
            self.wanted = {"depart": self.wanted["dest"], "dest": self.wanted["depart"]}
        elif self.booking and ("another" in cues or {"depart", "dest"} <= set(told)):
            self.wanted = {}
        self._update_journey(told)
        said, _ = self._ask(self.wanted, ())
        questions = [act for act in said if act[1] == "request"]
        self.booking = None if questions else next(act[3] for act in said if act[2] == "phone")
        yield questions or [act for act in said if told or not requests or act[2] in requests]
