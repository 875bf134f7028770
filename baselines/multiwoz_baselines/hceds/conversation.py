"""A conversation between a person and HCEDS."""

import datetime
import random
import re
from collections.abc import Iterator
from typing import NamedTuple

from multiwoz_baselines.hceds.clerk import Part, RuleSystem, phrase
from multiwoz_baselines.hceds.lexicon import Lexicon
from multiwoz_baselines.hceds.line import Line, Situation
from multiwoz_baselines.hceds.normalising import respelled, with_days_and_times, without_typos
from multiwoz_baselines.hceds.reading import Reading
from multiwoz_baselines.hceds.searching import OFFERS, clerk_for
from multiwoz_env.ontology import BOOKING_SLOTS, DOMAINS, Act
from multiwoz_env.text.nlg import Nlg
from multiwoz_env.text_game.listener import Nlu, checked_text

_CONTEXT_TURNS = 3
_ABOUT_THE_TOPIC = {
    *("another", "back", "book", "describe", "earlier", "first", "last", "later", "list", "name", "suggest")
}
_COURTESIES = ("greet", "thank", "bye")
_ORDINALS = ("first", "second", "third", "fourth", "fifth")
_ORDINAL = re.compile(rf"\bthe ({'|'.join(_ORDINALS)})( one)?\b")


class Reply(NamedTuple):
    text: str
    understood: list[Act]
    cues: list[str]
    """What was understood that is no act of the game, such as "another" or "yes"."""
    said: list[Act]
    over: bool


def _general(intent: str) -> list[Act]:
    return [("general", intent, "none", "none")]


class Conversation:
    """After a goodbye, the next line starts a new one."""

    def __init__(self, nlu: Nlu, seed: int = 0, now: datetime.datetime | None = None) -> None:
        self._nlu, self._nlg, self._rng, self._now = nlu, Nlg(), random.Random(seed), now
        self._system = RuleSystem(seed)
        self._lexicon = Lexicon(self._system.world.tables)
        self.reset()

    def reset(self) -> None:
        self._clerks = {domain: clerk_for(domain, self._system) for domain in DOMAINS}
        self._situation = Situation()
        self._context: list[str] = []
        self._last: list[Part] = []
        self._unplaced = ""  # a question that waits to be told which place it is about

    def reply(self, line: str) -> Reply:
        text = without_typos(respelled(checked_text(line, "the line")), self._lexicon.vocabulary)
        text = self._with_listed_names(with_days_and_times(text, self._now or datetime.datetime.now()))
        text = f"{self._unplaced} {text}".strip()
        guesses = self._nlu.understand([text], [self._context])[0]
        reading = Reading(Line(text, guesses, self._lexicon, self._situation))
        acts, cues = reading.acts, self._in_answer(reading.cues, reading.acts)
        over = "bye" in cues and all(act[2] == "none" for act in acts)
        farewell = [_general("welcome") * ("thank" in cues) + _general("bye")]
        parts = [part for part in (farewell if over else self._parts(acts, cues)) if part]
        words = " ".join(
            one if isinstance(one, str) else self._nlg.say("system", one, self._rng) for one in parts
        )
        said, topic = _acts_of(parts), self._situation.topic
        self._last, self._context = parts, [*self._context, text, words][-_CONTEXT_TURNS:]
        self._situation.asked = [
            act[2] for act in said if act[1] == "request" and act[0] in (topic, "booking")
        ]
        self._unplaced = text if "which" in cues and not self._unplaced else ""
        if over:
            self.reset()
        courtesies = [act for cue in _COURTESIES if cue in cues for act in _general(cue)]
        return Reply(words, acts + courtesies, sorted(cues - set(_COURTESIES)), said, over)

    def _with_listed_names(self, text: str) -> str:
        """After a list of names, "the second one" is a name."""
        names = sorted(value for _, _, slot, value in _acts_of(self._last) if slot == "name")
        by_ordinal = dict(zip(_ORDINALS, names, strict=False)) if len(names) > 1 else {}
        return _ORDINAL.sub(lambda match: respelled(by_ordinal.get(match[1], match[0])), text)

    def _in_answer(self, cues: set[str], acts: list[Act]) -> set[str]:
        """What "yes" and "no" mean after the last reply."""
        said = _acts_of(self._last)
        bare = not acts and not cues & (_ABOUT_THE_TOPIC - {"book"})
        if "no" in cues and not any(act[2] in ("day", "people", "stay", "time") for act in acts):
            cues = cues - {"book", "later", "yes"}
            return cues | {"bye"} if bare and _general("reqmore")[0] in said else cues
        offered = set(said) & set(OFFERS.values())
        return cues | {"book"} if "yes" in cues and bare and offered and not cues & {"bye", "thank"} else cues

    def _parts(self, acts: list[Act], cues: set[str]) -> Iterator[Part]:
        topic = self._situation.topic
        domains = list(dict.fromkeys(act[0] for act in acts))
        if "restart" in cues:
            self.reset()
            yield "" if domains else phrase("restart")
        elif "cancel" in cues:
            yield self._cancel(domains or self._situation.topics[::-1])
            return
        elif "beyond" in cues:
            yield phrase("beyond")
            # "Is it open on Sunday?" books nothing.
            acts = [act for act in acts if "book" in cues or act[2] not in BOOKING_SLOTS[act[0]]]
            domains = list(dict.fromkeys(act[0] for act in acts if act[2] != "none"))
        elif not domains and topic and cues & _ABOUT_THE_TOPIC:
            domains = [topic]
        for domain in domains:
            yield from self._serve(domain, [act for act in acts if act[0] == domain], cues)
        if not domains and "restart" not in cues:
            yield from self._small_talk(cues)

    def _serve(self, domain: str, acts: list[Act], cues: set[str]) -> Iterator[Part]:
        told = {slot: value for _, intent, slot, value in acts if intent == "inform" and slot != "none"}
        requests = [slot for _, intent, slot, _ in acts if intent == "request"]
        clerk, situation = self._clerks[domain], self._situation
        if "describe" in cues and domain not in ("taxi", "train"):
            requests += ["addr", "phone"]
        if "name" in cues and clerk.row and "name" in clerk.row and not told:
            yield [(domain, "inform", "name", clerk.row["name"])]
            if not requests:
                return
        yield from clerk.serve(dict(told), requests, cues)
        situation.topics = [*(one for one in situation.topics if one != domain), domain]
        situation.values |= {slot: value for slot, value in told.items() if value != "dontcare"}
        for slot in ("time", "leave", "arrive"):
            if ":" in told.get(slot, ""):
                situation.values["clock"] = told[slot]
        if clerk.row:
            situation.rows[domain] = clerk.row
            situation.values |= {slot: clerk.row[slot] for slot in ("area", "price") if slot in clerk.row}

    def _cancel(self, domains: list[str]) -> str:
        for domain in domains:
            if self._clerks[domain].booking:
                self._clerks[domain] = clerk_for(domain, self._system)
                return phrase("cancelled", domain=domain)
        return phrase("nothing_to_cancel")

    def _small_talk(self, cues: set[str]) -> Iterator[Part]:
        # An open question stays open, so that the next line can still answer it.
        questions = [act for act in _acts_of(self._last) if act[1] == "request" or act in OFFERS.values()]
        if "repeat" in cues and self._last:
            yield from self._last
        elif "beyond" in cues:
            yield questions or ("" if self._situation.topic else phrase("offer"))
        elif "help" in cues or cues & _ABOUT_THE_TOPIC:
            yield phrase("help")
        elif "which" in cues:
            yield phrase("which")
        elif "no" in cues:
            yield phrase("go_on")
        elif "thank" in cues:
            yield _general("welcome") + _general("reqmore")
        elif "greet" in cues:
            yield from (_general("greet"), questions or phrase("greet"))
        elif "yes" in cues:
            yield questions or phrase("go_on")
        else:
            yield from (phrase("puzzled"), questions or phrase("offer"))


def _acts_of(parts: list[Part]) -> list[Act]:
    return [act for part in parts if not isinstance(part, str) for act in part]
