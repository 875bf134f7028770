"""What a typed line means: the NLU's acts, checked and completed against the lexicon and the conversation.

An NLU that learnt from a thousand dialogs misses and invents things in free typing. So a value that the
lexicon finds, or a plain keyword, outranks it. The NLU decides what they leave open: values that the database
lacks, the role of a place or number, and questions and wishes that are put in other words.
"""

import re
from collections.abc import Iterator, Sequence

from multiwoz_baselines.hceds.lexicon import ANY, VENUES, Mention, grammar, patterns
from multiwoz_baselines.hceds.line import STOPS, Line, informable
from multiwoz_baselines.hceds.topics import moved_to
from multiwoz_env.ontology import REQUEST_SLOTS, SEARCH_SLOTS, Act
from multiwoz_env.spelling import DAYS

_AMENITIES = ("internet", "parking")
_OPEN_SLOTS = ("name", "food", "department")
_OPPOSITES = {"expensive": "moderate", "cheap": "moderate", "guesthouse": "hotel"}
_PARTS_OF_DAY = {"morning": "08:00", "afternoon": "13:00", "evening": "18:00", "night": "20:00"}
_FIRST_MORNING_HOUR = {"restaurant": 11, "taxi": 7, "train": 6}
_NEAR_HOURS = 3


class Reading:
    """`acts` are the game's. `cues` name the other things that the line says, such as "another" or "yes"."""

    def __init__(self, line: Line) -> None:
        self._line, self._situation = line, line.situation
        self.cues = {cue for cue, pattern in patterns("cues").items() if pattern.search(line.rest)}
        self.cues |= {"beyond"} if line.asks_for_facility else set()
        self._told: dict[tuple[str, str], str] = {}
        self._checked: list[tuple[int, str]] = []  # "is it cheap?" asks for the price

        for role, name in line.taxi_stops:
            self._tell_place("taxi", role, name)
        # Values without a role come last, to fill what the others leave open.
        for mention in sorted(line.mentions, key=self._lacks_role):
            self._take(mention)
        self._take_amenities()
        self._take_same_values()
        self._take_nights()
        self._take_part_of_day()
        self._take_indifference()
        self._take_unknown_places()
        self._take_guessed_values()
        self._take_bare_place()
        acts = [(domain, "inform", slot, value) for (domain, slot), value in self._told.items()]
        acts += dict.fromkeys(self._requests())
        self.acts: list[Act] = acts + self._openings({act[0] for act in acts})

    def _lacks_role(self, mention: Mention) -> bool:
        return mention.slot == "number" or (mention.slot == "station" and not self._line.role(mention))

    def _guessed_slot(self, text: str, slots: Sequence[str]) -> str | None:
        return next(
            (slot for _, _, slot, value in self._line.guesses if slot in slots and value == text), None
        )

    def _open_role(self, domain: str, slots: Sequence[str], text: str) -> str:
        """Of several slots that a value could fill: the one asked for, else the NLU's choice."""
        free = [slot for slot in slots if (domain, slot) not in self._told] or list(slots)
        asked = [slot for slot in free if slot in self._situation.asked and domain == self._situation.topic]
        return asked[0] if asked else self._guessed_slot(text, free) or free[0]

    def _tell_place(self, domain: str, role: str | None, place: str) -> None:
        self._told[domain, role or self._open_role(domain, STOPS, place)] = place

    def _take(self, mention: Mention) -> None:
        line, (start, _, _, slot, value) = self._line, mention
        domain = line.domain_for(slot, start) if mention.domain == ANY else mention.domain
        if slot == "price" and line.domain_at(start) in ("attraction", "train"):
            self._checked.append((start, slot))  # these are not searched by price, so say what it costs
        elif domain is None:
            return
        elif line.follows("checking", start) and slot in REQUEST_SLOTS[domain]:
            self._checked.append((start, slot))
        elif line.follows("negation", start):
            self._take_refusal(domain, slot, value)
        elif slot == "station":
            in_passing = not line.role(mention) and line.before(start).split()[-1:] == ["in"]
            if line.domain_at(start) == "train" and not in_passing:
                stations = [one for one in line.mentions if one.slot == "station" and not line.role(one)]
                in_order = "depart" if stations[:1] == [mention] and len(stations) > 1 else None
                self._tell_place("train", line.role(mention) or in_order, value)
        elif slot == "clock":
            self._take_time(domain, start, value)
        elif slot == "number":
            self._take_number(domain, start, value)
        elif slot == "people" and line.follows("more_people", start):
            self._told[domain, slot] = str(int(self._told.get((domain, slot), 0)) + int(value))
        else:
            self._told[domain, slot] = value

    def _take_refusal(self, domain: str, slot: str, value: str) -> None:
        if domain in VENUES and slot in SEARCH_SLOTS[domain] and (domain, slot) not in self._told:
            self._told[domain, slot] = _OPPOSITES.get(value, "dontcare")
            self.cues |= set() if value in _OPPOSITES else {"another"}

    def _take_time(self, domain: str, position: int, clock: str) -> None:
        slot = "time"
        if domain != "restaurant":
            before = re.split(r"\d:\d\d", self._line.before(position))[-1]
            arriving, leaving = (
                max((match.end() for match in grammar(words).finditer(before)), default=0)
                for words in ("arrival", "departure")
            )
            slot = "arrive" if arriving > leaving else "leave"
        hour, minute = clock.split(":")
        self._told[domain, slot] = f"{int(hour) + 12 * self._is_after_noon(domain, hour):02d}:{minute}"

    def _is_after_noon(self, domain: str, hour: str) -> bool:
        """Normalising writes a leading zero where "am" was given, so "7" may be either half of the day."""
        if hour.startswith("0") or int(hour) >= 12 or "morning" in self._line.rest:
            return False
        if re.search("afternoon|evening|night", self._line.rest):
            return True
        last = self._situation.values.get("clock")
        if domain == "taxi" and last and abs(int(last[:2]) - 12 - int(hour)) < _NEAR_HOURS:
            return True
        return int(hour) < _FIRST_MORNING_HOUR[domain]

    def _take_number(self, domain: str, position: int, number: str) -> None:
        """A bare number counts if it answers a question, if the NLU knows it, or if it follows "for"."""
        slots = [slot for slot in ("people", "stay", "time", "leave") if slot in informable(domain)]
        slots = [slot for slot in slots if (domain, slot) not in self._told]
        expected = set(slots) & set(self._situation.asked) or self._guessed_slot(number, slots)
        if slots and (expected or self._line.follows("amount", position)):
            slot = self._open_role(domain, slots, number)
            if slot in ("people", "stay"):
                self._told[domain, slot] = number
            elif int(number) <= 24:
                self._take_time(domain, position, f"{number}:00")

    def _take_amenities(self) -> None:
        line = self._line
        for slot in _AMENITIES:
            if not (match := patterns("slots")[slot].search(line.rest)):
                continue
            if grammar("question").search(line.clause(match.start())):
                self._checked.append((match.start(), slot))
            elif line.domain_at(match.start()) in (None, "hotel"):
                self._told["hotel", slot] = "dontcare" if line.follows("needless", match.start()) else "yes"
            else:
                self.cues.add("beyond")

    def _take_same_values(self) -> None:
        values = self._situation.values | {slot: value for (_, slot), value in self._told.items()}
        for slot, pattern in patterns("same").items():
            match = pattern.search(self._line.rest)
            if match and slot in values and (domain := self._line.domain_for(slot, match.start())):
                self._told.setdefault((domain, slot), values[slot])
        if (
            "time" in values
            and grammar("in_time").search(self._line.rest)
            and self._line.domain_at(0) == "taxi"
        ):
            self._told.setdefault(("taxi", "arrive"), values["time"])

    def _take_nights(self) -> None:
        if ("hotel", "day") not in self._told:
            return
        if (days := grammar("nights").search(self._line.text)) and set(days.groups()) <= set(DAYS):
            nights = (DAYS.index(days[2]) - DAYS.index(days[1]) - 1) % len(DAYS) + 1
            self._told |= {("hotel", "day"): days[1], ("hotel", "stay"): str(nights)}
        elif grammar("one_night").search(self._line.text):
            self._told.setdefault(("hotel", "stay"), "1")

    def _take_part_of_day(self) -> None:
        for part, clock in _PARTS_OF_DAY.items():
            match = re.search(rf"(?<!good )\b{part}\b", self._line.rest)
            if (
                match
                and self._line.domain_at(match.start()) == "train"
                and ("train", "arrive") not in self._told
            ):
                self._told.setdefault(("train", "leave"), clock)

    def _take_indifference(self) -> None:
        for match in grammar("indifference").finditer(self._line.rest):
            clause, domain = self._line.clause(match.start()), self._line.domain_at(match.start())
            named = [slot for slot, pattern in patterns("slots").items() if pattern.search(clause)]
            for slot in named or self._situation.asked:
                optional = domain and slot in SEARCH_SLOTS[domain] and slot not in ("day", *STOPS)
                if domain and optional and (slot in _AMENITIES or (domain, slot) not in self._told):
                    self._told[domain, slot] = "dontcare"
            self.cues |= set() if named else {"suggest"}

    def _take_unknown_places(self) -> None:
        """A street for the taxi, or a town that no train serves."""
        line = self._line
        for match in grammar("route").finditer(line.text):
            start, end = match.span("place")
            domain, role = line.domain_at(start), "depart" if match[0].startswith("from") else "dest"
            known = "_" in line.rest[start:end] or line.follows("wish", match.start())
            if domain and domain in ("taxi", "train") and not known:
                self._told.setdefault((domain, role), match["place"])
        if line.domain_at(0) == "train" and grammar("here").search(line.rest):
            self._told.setdefault(("train", "dest" if "to here" in line.rest else "depart"), "cambridge")

    def _take_guessed_values(self) -> None:
        """A name that the lexicon does not know in this form, or a cuisine that Cambridge lacks."""
        line = self._line
        for _, intent, slot, value in line.guesses:
            start = line.rest.find(value)
            if intent != "inform" or slot not in _OPEN_SLOTS or start < 0:
                continue
            if any(pattern.search(value) for pattern in patterns("cues").values()):
                continue
            if slot == "name" and (venue := line.lexicon.name_with(value)):
                self._told.setdefault((venue[0], slot), venue[1])
            elif (domain := line.domain_at(start)) and slot in SEARCH_SLOTS[domain]:
                labelled = grammar("label").match(line.rest, start + len(value))
                if line.follows("naming", start) if slot == "name" else labelled:
                    self._told.setdefault((domain, slot), value)

    def _take_bare_place(self) -> None:
        """After "where to?", a few words that mean nothing else are a place."""
        stops, topic = [slot for slot in STOPS if slot in self._situation.asked], self._situation.topic
        understood = self._told or self._line.domain_words or self.cues
        if topic and stops and not understood and (match := grammar("bare_place").fullmatch(self._line.text)):
            self._told[topic, stops[0]] = match["place"]

    def _requests(self) -> Iterator[Act]:
        line = self._line
        asked = self._checked + [
            (match.start(), slot)
            for slot, pattern in patterns("requests").items()
            for match in pattern.finditer(line.rest)
        ]
        if not (asked or self._told or self.cues) and len(line.text.split()) > 1:
            asked = [(0, slot) for _, intent, slot, _ in line.guesses if intent == "request"]
        venues = [domain for domain in self._situation.topics if domain in VENUES]
        both = grammar("both").search(line.rest) and len(venues) > 1 and not line.anchors
        for position, slot in asked:
            if (nearest := line.domain_at(position)) is None:
                self.cues.add("which")
                continue
            for domain in venues[-2:] if both else [nearest]:
                act = moved_to(domain, ("", "request", slot, "?"))
                if act[2] in REQUEST_SLOTS[domain] and (domain, act[2]) not in self._told:
                    yield act
                elif not self._told and len(asked) == 1:
                    self.cues.add("beyond")

    def _openings(self, spoken_of: set[str]) -> list[Act]:
        """Domains that are named and no more."""
        line = self._line
        if grammar("looking_back").search(line.text):
            self.cues.discard("book")
            return []
        domains = [word.domain for word in line.domain_words]
        if not (domains or spoken_of or self.cues) and len(line.text.split()) > 2:
            domains = [act[0] for act in line.guesses if act[1:3] == ("inform", "none")]
        return [(one, "inform", "none", "none") for one in dict.fromkeys(domains) if one not in spoken_of]
