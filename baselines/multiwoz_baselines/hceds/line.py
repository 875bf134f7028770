"""A normalised line, taken apart: its values, its clauses, and the domain that each part is about."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from multiwoz_baselines.hceds.lexicon import ANY, VENUES, Lexicon, Mention, blanked, grammar, patterns
from multiwoz_env.database import Row
from multiwoz_env.ontology import BOOKING_SLOTS, DOMAINS, SEARCH_SLOTS, Act

STOPS = ("depart", "dest")
_LIKELIEST_DOMAINS = ("restaurant", "hotel", "train")
_SLOTS_FOR = {"clock": ("time", "leave"), "number": ("people", "leave")}
_REACH = 80  # characters in which the words before a value can bear on it
_SHORT_ANSWER = 40


@dataclass
class Situation:
    """What a short line may lean on."""

    topics: list[str] = field(default_factory=list)  # the domains spoken of, the latest last
    asked: list[str] = field(default_factory=list)  # the slots that the system just asked for
    rows: dict[str, Row] = field(default_factory=dict)  # what is on offer
    values: dict[str, str] = field(default_factory=dict)  # the latest value of each slot, and `clock`

    @property
    def topic(self) -> str | None:
        return self.topics[-1] if self.topics else None

    def places(self) -> list[str]:
        """The names of the places on offer, the latest last."""
        return [name for domain in self.topics if (name := self.rows.get(domain, {}).get("name"))]


def informable(domain: str) -> tuple[str, ...]:
    return (*SEARCH_SLOTS[domain], *BOOKING_SLOTS[domain])


class Line:
    """`guesses` are the NLU's acts. `rest` is the text with its values blanked out."""

    def __init__(self, text: str, guesses: Sequence[Act], lexicon: Lexicon, situation: Situation) -> None:
        self.text = self.rest = grammar("parking").sub("parking", text)
        self.guesses, self.lexicon, self.situation = guesses, lexicon, situation
        self.mentions = lexicon.mentions(self.text)
        for mention in self.mentions:
            self.rest = blanked(self.rest, mention.start, mention.end)
        self._clause_ends = [match.start() for match in grammar("clause_end").finditer(self.rest)]
        self.domain_words = [
            Mention(*match.span(), domain, "none", "none")
            for domain, pattern in patterns("domains").items()
            for match in pattern.finditer(self.rest)
            if not self.follows("negation", match.start())
        ]
        self.taxi_stops: list[tuple[str | None, str]] = []  # each with its role, if the words give one
        self.asks_for_facility = False
        self._set_landmarks_aside()
        self.anchors = sorted(one for one in self.domain_words + self.mentions if self._shows_domain(one))

    def _clause_bounds(self, position: int) -> tuple[int, int]:
        return (
            max((end for end in self._clause_ends if end <= position), default=0),
            min((end for end in self._clause_ends if end > position), default=len(self.text)),
        )

    def clause(self, position: int) -> str:
        return self.rest[slice(*self._clause_bounds(position))].lstrip(".?!; ")

    def before(self, position: int) -> str:
        return self.text[max(self._clause_bounds(position)[0], position - _REACH) : position]

    def follows(self, words: str, position: int) -> bool:
        """Whether the words before `position` fit a pattern of the grammar."""
        return bool(grammar(words).search(self.before(position)))

    def role(self, place: Mention) -> str | None:
        """Whether a journey starts or ends at this place, if the words around it say."""
        if self.follows("destination", place.start):
            return "dest"
        before_to = place.slot != "none" and self.text.startswith(" to ", place.end)
        return "depart" if before_to or self.follows("origin", place.start) else None

    def domain_at(self, position: int) -> str | None:
        return next(iter(self._shown(position)), self.situation.topic)

    def domain_for(self, slot: str, position: int) -> str | None:
        """The nearest domain with this slot that the line shows; else the conversation's; else the NLU's."""
        guessed = [act[0] for act in self.guesses if act[0] in DOMAINS]
        choices = self._shown(position) or [*self.situation.topics[::-1], *guessed, *_LIKELIEST_DOMAINS]
        slots = set(_SLOTS_FOR.get(slot, [slot]))
        return next((domain for domain in choices if slots & set(informable(domain))), None)

    def _shown(self, position: int) -> list[str]:
        start, end = self._clause_bounds(position)

        def distance(anchor: Mention) -> tuple[int, ...]:
            left, right = sorted((anchor.start, position))
            in_clause = start <= anchor.start < end
            return not in_clause, anchor.start >= end, "," in self.text[left:right], right - left

        return [one.domain for one in sorted(self.anchors, key=distance)]

    def _shows_domain(self, mention: Mention) -> bool:
        if mention.value == "cambridge":  # people say "in Cambridge" of anything
            return (
                bool(self.role(mention)) and not self.domain_words and not self.follows("trip", mention.start)
            )
        return mention.domain != ANY

    def _is_facility(self, place: Mention, named: set[str]) -> bool:
        """A hotel "with a pool" is no search for swimming pools."""
        of_hotel = "hotel" in named if named else self.situation.topic == "hotel"
        owned = self.follows("facility", place.start) and "you have" not in self.before(place.start)
        return place.slot == "type" and place.domain == "attraction" and of_hotel and owned

    def _set_landmarks_aside(self) -> None:
        """Places that are a taxi's stops, or that another place should be near, are not to be looked up."""
        named, situation = {word.domain for word in self.domain_words}, self.situation
        by_taxi = "taxi" in named or (situation.topic == "taxi" and "train" not in named)
        answering = set(STOPS) & set(situation.asked) and len(self.text) < _SHORT_ANSWER
        for place in sorted(self.domain_words + self.mentions):
            if place.slot not in ("none", "name", "type", "station") or place.domain == "taxi":
                continue
            row = self.lexicon.row_called(place.value) or situation.rows.get(place.domain, {})
            words = self.text[place.start : place.end]
            stop = self.role(place) or (answering and not re.search(r"\ban? ", self.text))
            if by_taxi and stop and not words.startswith("to "):
                name = place.value if place.slot == "station" else row.get("name", f"the {words}")
                self.taxi_stops.append((self.role(place), name))
            elif self._is_facility(place, named):
                self.asks_for_facility = True
            elif place.domain in VENUES and self.follows("nearby", place.start):
                if "area" in row and "same price" not in self.text:
                    self.mentions.append(place._replace(domain=ANY, slot="area", value=row["area"]))
            else:
                continue
            (self.domain_words if place.slot == "none" else self.mentions).remove(place)
        if by_taxi and grammar("between").search(self.text):
            self.taxi_stops += zip(STOPS, situation.places()[-2:], strict=False)
        elif by_taxi and (there := grammar("there").search(self.text)) and situation.places():
            self.taxi_stops.insert(0, ("depart" if "from" in there[0] else "dest", situation.places()[-1]))
