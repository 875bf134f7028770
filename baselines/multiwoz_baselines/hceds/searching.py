"""Serving a person who searches: for a venue or for a train."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import combinations

from multiwoz_baselines.hceds.clerk import TIMES, Clerk, Part, RuleSystem, TaxiClerk, phrase
from multiwoz_env.ontology import BOOKING_SLOTS, Act
from multiwoz_env.text.templates import YES_OR_NO_SLOTS, spoken_value

OFFERS: dict[str, Act] = {
    "hotel": ("booking", "inform", "none", "none"),
    "restaurant": ("booking", "inform", "none", "none"),
    "train": ("train", "offerbook", "none", "none"),
}
_DESCRIPTION = {
    "attraction": ("type", "area"),
    "hotel": ("type", "stars", "price", "area"),
    "restaurant": ("food", "price", "area"),
    "train": ("id", "leave", "arrive", "ticket"),
}
_OPENING_QUESTIONS = {
    "attraction": ("type", "area"),
    "hotel": ("area", "price"),
    "restaurant": ("food", "area"),
}
# When nothing matches, what is given up first.
_LEAST_MISSED = ("internet", "parking", "stars", "area", "price", "type", "food")
_JOURNEY = ("depart", "dest", "day")
_NEW_SEARCH = {"another", "back", "earlier", "later", "list"}
_LISTED = 5


@dataclass
class SearchClerk(Clerk):
    """Puts a row forward, answers for it, and books it. Requests and details wait until there is one."""

    details: dict[str, str] = field(default_factory=dict)
    requests: list[str] = field(default_factory=list)
    wants_booking: bool = False
    as_wished: bool = True  # False if this turn's offer is a substitute, which must not be booked unasked

    def serve(self, told: dict[str, str], requests: list[str], cues: set[str]) -> Iterator[Part]:
        details = {slot: told.pop(slot) for slot in BOOKING_SLOTS[self.domain] if slot in told}
        self.details |= details
        if "ref" in requests and self.booking and not (details or told):
            yield phrase("booked", domain=self.domain, ref=self.booking)
            cues = cues - {"book"}
        elif "ref" in requests:
            cues = cues | {"book"}
        self.requests += [slot for slot in requests if slot != "ref"]
        self.wants_booking = "book" in cues or bool(details) or (self.wants_booking and "no" not in cues)
        self.wants_booking &= "withhold" not in cues

        idle = not (requests or details or "book" in cues)
        searching = bool(told or self.position is None or idle or cues & _NEW_SEARCH)
        self.as_wished = True
        if searching:
            yield from self._search(told, cues)
        if self.position is None:
            return
        if self.requests:
            yield [act for act in self._ask({}, self.requests, self.position)[0] if act[2] in self.requests]
            self.requests = []
        if not BOOKING_SLOTS[self.domain]:
            yield from [phrase("no_booking")] if "book" in cues else []
        elif self.wants_booking and self.as_wished and (told or details or "book" in cues):
            yield self._book()
        elif searching or (details and not self.wants_booking):
            yield [OFFERS[self.domain]]

    def _search(self, told: dict[str, str], cues: set[str]) -> Iterator[Part]:
        raise NotImplementedError

    def _no_offer(self) -> list[Act]:
        wanted = {slot: value for slot, value in self.wanted.items() if value != "dontcare"}
        # The templates cannot say "no hotel with parking".
        return self._acts("nooffer", {"none": "none"} if wanted.keys() & YES_OR_NO_SLOTS else wanted)

    def _present(self, told: Mapping[str, str], position: int | None) -> list[Act]:
        requests, self.requests = [*_DESCRIPTION[self.domain], *self.requests], []
        said, self.position = self._ask(told, requests, position)
        return [act for act in said if act[0] == self.domain and act[1] in ("inform", "recommend")]

    def _book(self) -> list[Act]:
        said, _ = self._ask(self.details, ["ref"], self.position)
        references = [act for act in said if act[2] == "ref"]
        if not (references and self.row):
            return [act for act in said if act[1] == "request"]
        self.booking, self.wants_booking = references[0][3], False
        key = "id" if self.domain == "train" else "name"
        return [*(act for act in said if act[2] != key), (*references[0][:2], key, self.row[key])]


@dataclass
class VenueClerk(SearchClerk):
    shown: list[int] = field(default_factory=list)
    asked_wishes: bool = False

    def _search(self, told: dict[str, str], cues: set[str]) -> Iterator[Part]:
        if "name" in told and told["name"] != "dontcare":
            if not self._matches({"name": told["name"]}):
                self.position = None
                yield phrase("unknown_name", name=told["name"])
                return
            self.wanted = {"name": told["name"]}
            yield self._present(self.wanted, None)
            return
        if told or cues & {"another", "list"}:
            self.wanted.pop("name", None)
        self.wanted |= {slot: value for slot, value in told.items() if slot != "name"}
        if "list" in cues and not self.wanted:
            yield from self._choices(_OPENING_QUESTIONS[self.domain][0])
            return
        if not (self.wanted or self.asked_wishes or "suggest" in cues):
            self.asked_wishes = True
            yield self._acts("request", dict.fromkeys(_OPENING_QUESTIONS[self.domain], "?"))
            return
        if told and "another" in cues and self._matches(self.wanted) == [self.position]:
            # "What else is there in the east?"
            self.wanted = {slot: told[slot] for slot in told if slot != "name"}
        if not self._matches(self.wanted):
            yield self._no_offer()
            self.wanted, self.as_wished = self._relaxed(told), False
            if not self.wanted.keys() & told.keys() and len(told) == 1:
                yield from self._choices(*told)
                return
            yield phrase("instead")
        yield from self._offer(self._matches(self.wanted), cues)

    def _choices(self, slot: str) -> Iterator[Part]:
        values = sorted({spoken_value(self.table[one][slot]) for one in self._matches(self.wanted)})
        self.position = None
        yield from (phrase("choices", values=", ".join(values)), self._acts("request", {slot: "?"}))

    def _relaxed(self, told: Mapping[str, str]) -> dict[str, str]:
        """The most that can be had. Earlier wishes give way to the latest, as after a change of mind."""
        slots = sorted(self.wanted, key=_LEAST_MISSED.index)
        choices = [dropped for size in range(1, len(slots) + 1) for dropped in combinations(slots, size)]
        choices.sort(key=lambda dropped: len(told.keys() & dropped))
        rests = ({slot: self.wanted[slot] for slot in slots if slot not in dropped} for dropped in choices)
        return next(rest for rest in rests if self._matches(rest))

    def _offer(self, matches: list[int], cues: set[str]) -> Iterator[Part]:
        position = self.position if self.position in matches else None
        if "list" in cues and "another" not in cues and len(matches) > 1:
            self.position = None
            names = [(self.domain, "inform", "name", self.table[one]["name"]) for one in matches[:_LISTED]]
            yield self._acts("inform", {"choice": str(len(matches))}) + names
            yield self._acts("select", {"none": "none"})
            return
        if "another" in cues and position is not None:
            self.as_wished = False
            if len(matches) == 1:
                yield phrase("no_other")
                return
            if not set(matches) - set(self.shown):
                self.shown = [position]
                yield phrase("no_more")
            position = next(one for one in matches if one not in self.shown)
        yield self._present(self.wanted or {"area": "dontcare"}, position)
        self.shown += [] if self.position is None else [self.position]


class TrainClerk(SearchClerk):
    def _search(self, told: dict[str, str], cues: set[str]) -> Iterator[Part]:
        previous, self.position = self.position, None
        self._plan(told, cues)
        yield from self._check_route()
        journey = {slot: self.wanted[slot] for slot in _JOURNEY if slot in self.wanted}
        if len(journey) < len(_JOURNEY):
            yield [act for act in self._ask(journey, ())[0] if act[1] == "request"]
            return

        day = sorted(self._matches(journey), key=lambda one: self.table[one]["leave"])
        timed = any(self.wanted.get(slot, "dontcare") != "dontcare" for slot in TIMES)
        position = None  # leaves the choice to the rule system
        if cues & {"first", "last"}:
            position = day[0 if "first" in cues else -1]
        elif "list" in cues:
            yield phrase("departures", times=", ".join(self.table[one]["leave"] for one in day))
            yield self._acts("request", {"leave": "?"})
            return
        elif previous in day and not told:
            place = day.index(previous) + (-1 if "earlier" in cues else bool(cues & {"later", "another"}))
            position, self.as_wished = day[place] if 0 <= place < len(day) else previous, False
            if not 0 <= place < len(day):
                yield phrase("no_train", which="earlier" if place < 0 else "later")
        elif not self._matches(self.wanted):
            yield from (self._no_offer(), phrase("instead"))
            position, self.as_wished = day[0 if "arrive" in self.wanted else -1], False
        elif not timed and (set(TIMES) & set(self.wanted) or "suggest" in cues):
            position = day[0]
        elif not timed:
            yield from self._outline(journey, day)
            return
        said = self._present(self.wanted if position is None else journey, position)
        yield [act for act in said if act[2] != "choice"]

    def _plan(self, told: dict[str, str], cues: set[str]) -> None:
        """A return swaps the ends, and a new route starts afresh."""
        old = self.wanted
        if {"depart", "dest"} <= set(old):
            if "back" in cues or told.get("depart") == old["dest"] or told.get("dest") == old["depart"]:
                self.wanted = {"depart": old["dest"], "dest": old["depart"]}
                self.wanted |= {"day": old["day"]} if "day" in old and not self.booking else {}
            elif {"depart", "dest"} <= set(told) and told["dest"] != old["dest"]:
                self.wanted = {}
        self._update_journey(told)

    def _check_route(self) -> Iterator[Part]:
        route = {slot: value for slot, value in self.wanted.items() if slot in ("depart", "dest")}
        if not self._matches(route):
            stations = sorted({row["dest"] for row in self.table} - {"cambridge"})
            yield from (self._acts("nooffer", route), phrase("stations", stations=", ".join(stations)))
            for slot in [slot for slot in route if route[slot] != "cambridge"] or ["dest"]:
                del self.wanted[slot]

    def _outline(self, journey: dict[str, str], day: list[int]) -> Iterator[Part]:
        """What holds for all of the day's trains, and the question that picks one."""
        requests, self.requests = [slot for slot in self.requests if slot in ("ticket", "time")], []
        said, _ = self._ask(journey, requests, day[0])
        yield [act for act in said if act[1] == "inform" and act[2] not in (*_JOURNEY, "id")]
        yield phrase("timetable", first=self.table[day[0]]["leave"], last=self.table[day[-1]]["leave"])
        yield self._acts("request", {"leave": "?"})


def clerk_for(domain: str, system: RuleSystem) -> Clerk:
    kinds = {"taxi": TaxiClerk, "train": TrainClerk} | dict.fromkeys(_OPENING_QUESTIONS, VenueClerk)
    return kinds.get(domain, Clerk)(domain, system)
