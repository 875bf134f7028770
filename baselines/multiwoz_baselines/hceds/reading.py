"""What a typed line means: the NLU's acts, checked and completed with the values that the lexicon finds.

The NLU misses and invents values in free typing, so the lexicon's outrank its own. It gives what that leaves
open: the domain, questions in other words, the roles of places and numbers, and values that no row has.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from multiwoz_baselines.hceds.normalising import chat_words, patterns, typed
from multiwoz_env.ontology import BOOKING_SLOTS, DOMAINS, REQUEST_SLOTS, SEARCH_SLOTS, VENUES, Act
from multiwoz_env.spelling import DAYS, YES_OR_NO_SLOTS
from multiwoz_env.text.lexicon import Lexicon
from multiwoz_env.text.passage import Passage
from multiwoz_env.text.quantities import Mention
from multiwoz_env.text.references import references

_STOPS, _REACH = ("depart", "dest"), 60
_SLOTS = {domain: {*SEARCH_SLOTS[domain], *BOOKING_SLOTS[domain]} for domain in DOMAINS}
_SLOTS_FOR = {"clock": ("time", "leave", "arrive"), "number": ("people", "stay", "time", "leave")}
_COSTS = {"attraction": "fee", "train": "ticket"}
_FIRST_MORNING_HOUR = {"restaurant": 11, "taxi": 8, "train": 6}


@dataclass
class Situation:
    topics: list[str] = field(default_factory=list)  # the domains spoken of, the latest last
    asked: list[str] = field(default_factory=list)  # the slots that the system just asked for
    evening: bool = False  # whether the last time that was spoken of was after noon


class Reading:
    """`acts` are the game's, `unwanted` are values that are ruled out, and `cues` are such as "yes"."""

    def __init__(self, text: str, guesses: Sequence[Act], lexicon: Lexicon, situation: Situation) -> None:
        self._passage = passage = Passage(text, lexicon)
        self._guesses, self._lexicon, self._situation = guesses, lexicon, situation
        self.cues = {word.kind for word in passage.words(patterns("cues"))}
        self.unwanted: list[tuple[str, str, str]] = []
        self._told: dict[tuple[str, str], str] = {}
        self._asked = passage.words(patterns("requests"))
        nouns = [one._replace(kind="noun", domains=(one.kind,)) for one in passage.nouns(patterns("domains"))]
        nouns = [noun for noun in nouns if not self._follows("negation", noun)]
        named = {noun.domains[0] for noun in nouns}
        self._by_taxi = "taxi" in named or (situation.topics[-1:] == ["taxi"] and "train" not in named)
        values = [one for one in passage.mentions if one.value != "hotel" or self._follows("real", one)]
        words = list(filter(None, map(self._unless_a_place, sorted(nouns + values))))
        self._anchors = [word for word in words if self._shows_domain(word, bool(nouns))]
        # Values without a role come last, to fill what the others leave open.
        for word in sorted(words, key=lambda one: (one.kind == "number", not passage.end_of_journey(one))):
            self._take(word)
        for domain, _, slot, value in references(passage, self._domain(0)):
            self._told.setdefault((domain, slot), value)
        self._take_worded_wishes()
        self._take_guesses()
        self.acts: list[Act] = [(domain, "inform", slot, one) for (domain, slot), one in self._told.items()]
        self.acts += dict.fromkeys(self._requests())
        opened = [word.domains[0] for word in self._anchors] * (not typed("looking_back", text))
        opened += [one[0] for one in self.unwanted]
        if not (opened or self.acts or self.cues) and len(text.split()) > 2:
            opened = [act[0] for act in guesses if act[1:3] == ("inform", "none")]
        self.acts += [(domain, "inform", "none", "none") for domain in dict.fromkeys(opened)]

    def _follows(self, words: str, word: Mention) -> bool:
        return bool(typed(words, self._passage.text[: word.start][-_REACH:]))

    def _shows_domain(self, word: Mention, has_nouns: bool) -> bool:
        if word.kind == "station":  # people say "in Cambridge" of anything
            return not has_nouns and (word.value != "cambridge" or self._follows("by_train", word))
        return word.kind in ("noun", "name", "type", "food", "department")

    def _domain(self, position: int, kind: str = "") -> str | None:
        """The nearest one with such a slot that the line shows; else the conversation's; else the NLU's."""
        shown = [one.domains[0] for one in self._passage.by_nearness(self._anchors, position)]
        guessed = [act[0] for act in self._guesses if act[0] in DOMAINS]
        likeliest = ["restaurant", "hotel", "train"] * bool(kind)
        slots = _STOPS if kind == "station" else _SLOTS_FOR.get(kind, [kind])
        choices = shown or [*self._situation.topics[::-1], *guessed, *likeliest]
        return next((domain for domain in choices if not kind or _SLOTS[domain] & set(slots)), None)

    def _role(self, domain: str, slots: Sequence[str], word: Mention) -> str:
        """Of several slots that a value could fill: the first that was asked for, else the NLU's choice."""
        slots = [slot for slot in slots if slot in _SLOTS[domain]]
        free = [slot for slot in slots if (domain, slot) not in self._told] or slots
        # In "cambridge london 8am" the order says more than the NLU does.
        alone = word.kind != "clock" and sum(one.kind == word.kind for one in self._passage.mentions) == 1
        said = self._passage.text[word.start : word.end]
        guessed = [act[2] for act in self._guesses if alone and act[3] == said]
        return min(free, key=lambda slot: 0 if slot in self._situation.asked else 1 + (slot not in guessed))

    def _unless_a_place(self, word: Mention) -> Mention | None:
        """A taxi's stop, or a place that another should be near, is not to be looked up."""
        domain, role = next(iter(word.domains), ""), self._passage.end_of_journey(word)
        if word.kind not in ("station", "addr", "name", "type") and not (
            word.kind == "noun" and domain in VENUES
        ):
            return None if self._follows("compared", word) else word
        answers = set(_STOPS) & set(self._situation.asked) and not self._follows("a", word)
        if self._by_taxi and (role or answers):
            place = f"the {domain}" if word.kind in ("noun", "type") else word.value
            self._told["taxi", role or self._role("taxi", _STOPS, word)] = place
        elif domain in VENUES and self._follows("nearby", word):
            rows = self._lexicon.rows_called(domain, word.value)
            return word._replace(kind="area", value=rows[0]["area"] if rows else f"same area as the {domain}")
        elif not self._follows("compared", word):
            return word
        return None

    def _take(self, word: Mention) -> None:
        kind, value, told = word.kind, word.value, self._told
        domain = word.domains[0] if word in self._anchors else self._domain(word.start, kind)
        if kind == "price" and self._domain(word.start) in _COSTS:
            self._asked.append(word)  # these are not searched by price, so say what it costs
        elif not domain or kind == "noun":
            return
        elif self._follows("checking", word) and kind in REQUEST_SLOTS[domain]:
            self._asked.append(word)
        elif self._follows("negation", word):
            self.unwanted += [(domain, kind, value)] * (domain in VENUES and kind in SEARCH_SLOTS[domain])
        elif kind == "station" and domain != "train":
            return
        elif kind == "station":
            if (role := self._passage.end_of_journey(word)) or not self._follows("in", word):
                told[domain, role or self._role(domain, _STOPS, word)] = value
        elif kind == "clock":
            self._take_time(domain, word)
        elif kind == "number":
            slot = self._role(domain, _SLOTS_FOR[kind], word)
            expected = slot in self._situation.asked or self._follows("amount", word)
            if expected and slot in ("people", "stay"):
                told.setdefault((domain, slot), value)
            elif expected and int(value) < 24:
                self._take_time(domain, word._replace(value=f"{int(value):02d}:00", loose=int(value) < 12))
        elif (domain, kind) == ("hotel", "day") and (domain, kind) in told:  # "Saturday to Monday"
            told[domain, "stay"] = str((DAYS.index(value) - DAYS.index(told[domain, kind]) - 1) % 7 + 1)
        else:
            told[domain, kind] = value

    def _take_time(self, domain: str, clock: Mention) -> None:
        rest, hour = self._passage.rest, int(clock.value[:2])
        slot = self._passage.end_in_time(clock) if domain != "restaurant" else None
        late = hour < _FIRST_MORNING_HOUR[domain] or (domain == "taxi" and self._situation.evening)
        hour += 12 * bool(clock.loose and (late or typed("evening", rest)) and "morning" not in rest)
        self._told[domain, slot or self._role(domain, _SLOTS_FOR["clock"], clock)] = (
            f"{hour:02d}{clock.value[2:]}"
        )
        self._situation.evening = hour >= 12

    def _take_worded_wishes(self) -> None:
        passage, told, domain = self._passage, self._told, self._domain(len(self._passage.text))
        for word in passage.words(patterns("slots")):
            clause, amenity = passage.around(word.start), word.kind in YES_OR_NO_SLOTS
            open_minded = typed("indifference", clause) or (amenity and typed("needless", clause))
            if amenity and not open_minded and typed("question", passage.around(word.start, "sentence")):
                self._asked.append(word)
            elif (own := self._domain(word.start, word.kind)) and (open_minded or amenity):
                told.setdefault((own, word.kind), "dontcare" if open_minded else "yes")
        if domain and not told and typed("indifference", passage.rest):
            told |= {
                (domain, one): "dontcare" for one in self._situation.asked if one in SEARCH_SLOTS[domain]
            }
        venue = next((one for one in self._situation.topics[::-1] if one in VENUES), "")
        for word in passage.words(patterns("implied")):
            domains, slot, value = chat_words()["implications"][word.kind]
            if (
                domain
                and domain in domains
                and (domain, "arrive") not in told
                and (venue or "{}" not in value)
            ):
                told.setdefault((domain, slot), value.format(venue))

    def _take_guesses(self) -> None:
        """A cuisine, place or name that the database lacks."""
        rest, stops = self._passage.rest, [slot for slot in _STOPS if slot in self._situation.asked]
        for _, intent, slot, value in self._guesses:
            word = Mention(start := rest.find(value), start + len(value), slot, value)
            if intent == "inform" and start >= 0 and (domain := self._domain(start)):
                role = self._passage.end_of_journey(word) if slot in _STOPS else None
                labelled = slot in ("name", "food", "department") and typed(slot, rest.replace(value, "@"))
                known = any(one.search(value) for one in (patterns("cues") | patterns("domains")).values())
                if (role or labelled) and slot in SEARCH_SLOTS[domain] and not known:
                    self._told.setdefault((domain, role or slot), value)
        understood = self._told or self._anchors or self.cues or self._asked
        if stops and not understood and (place := typed("bare_place", self._passage.text)):
            self._told[self._situation.topics[-1], stops[0]] = place["place"]

    def _requests(self) -> Iterator[Act]:
        asked = self._asked
        if not (asked or self._told or self.cues or self.unwanted) and " " in self._passage.text:
            asked = [Mention(0, 0, act[2], "") for act in self._guesses if act[1] == "request"]
        venues = [domain for domain in self._situation.topics if domain in VENUES][-2:]
        both = typed("both", self._passage.rest) and not self._anchors and venues
        self.cues |= {"which"} if asked and not (self._anchors or self._situation.topics) else set()
        for word in asked * ("which" not in self.cues):
            for domain in both or [str(self._domain(word.start))]:
                slot = _COSTS.get(domain, "price") if word.kind in ("price", *_COSTS.values()) else word.kind
                if slot in REQUEST_SLOTS[domain] and (domain, slot) not in self._told:
                    yield domain, "request", slot, "?"
                elif not self._told and len(asked) == 1:
                    self.cues.add("beyond")
