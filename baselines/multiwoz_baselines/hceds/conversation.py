"""A conversation between a person and HCEDS: the same tracker, `rule` policy and NLG as are scored."""

import datetime
import random
import re
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from multiwoz_baselines.hceds.normalising import chat_words, normalised
from multiwoz_baselines.hceds.reading import Reading, Situation
from multiwoz_baselines.hceds.service import Part, Service, phrase
from multiwoz_env.ontology import Act
from multiwoz_env.text.english import english
from multiwoz_env.text.lexicon import Lexicon
from multiwoz_env.text.nlg import Nlg
from multiwoz_env.text_game.listener import Nlu, checked_text

_CONTEXT_TURNS = 3
_ABOUT_THE_TOPIC = {"another", "back", "book", "describe", "list", "name", "suggest"}
_ABOUT_THE_TOPIC |= {"earlier", "first", "last", "later"}
_ORDINALS = ("first", "second", "third", "fourth", "fifth")
_KEYWORD = re.compile(r"(?<![\\a-z])[a-z]+")


class Reply(NamedTuple):
    text: str
    understood: list[Act]
    cues: list[str]  # what was understood that is no act of the game, such as "yes" or "later"
    said: list[Act]
    over: bool


def _general(*intents: str) -> list[Act]:
    return [("general", intent, "none", "none") for intent in intents]


class Conversation:
    """After a goodbye, the next line starts a new one."""

    def __init__(self, nlu: Nlu, seed: int = 0, now: datetime.datetime | None = None) -> None:
        self._nlu, self._nlg, self._rng, self._now = nlu, Nlg(), random.Random(seed), now
        self._service, words = Service(seed), chat_words()
        self._lexicon = Lexicon(self._service.tables, words["aliases"])
        listed = [
            english()["domains"],
            *map(words.get, ("domains", "requests", "slots", "cues", "vocabulary")),
        ]
        self._vocabulary = {*self._lexicon.vocabulary, *_KEYWORD.findall(str(listed))}
        self.reset()

    def reset(self) -> None:
        self._service.reset()
        self._situation = Situation()
        self._context: list[str] = []
        self._last: list[Part] = []
        self._unplaced = ""  # a question that waits to be told which place it is about

    def reply(self, line: str) -> Reply:
        now = self._now or datetime.datetime.now()
        text = normalised(checked_text(line, "the line"), self._vocabulary, now)
        names = sorted(act[3] for act in _acts_of(self._last) if act[2] == "name")
        for ordinal, name in zip(_ORDINALS, names * (len(names) > 1), strict=False):
            text = re.sub(rf"\bthe {ordinal}( one)?\b", name.replace("\\", " "), text)
        text = f"{self._unplaced} {text}".strip()
        guesses = self._nlu.understand([text], [self._context])[0]
        reading = Reading(text, guesses, self._lexicon, self._situation)
        reading.cues = self._in_answer(reading.cues, reading.acts)
        acts, cues = reading.acts, reading.cues
        over = "bye" in cues and all(act[2] == "none" for act in acts)
        farewell = [_general("welcome") * ("thank" in cues) + _general("bye")]
        parts = [part for part in (farewell if over else self._parts(reading, cues)) if part]
        say = partial(self._nlg.say, "system", rng=self._rng)
        words = " ".join(part if isinstance(part, str) else say(part) for part in parts)
        self._last, self._context = parts, [*self._context, text, words][-_CONTEXT_TURNS:]
        about = ("booking", *self._situation.topics[-1:])
        self._situation.asked = [act[2] for act in _acts_of(parts) if act[1] == "request" and act[0] in about]
        self._unplaced = text if "which" in cues and not self._unplaced else ""
        if over:
            self.reset()
        return Reply(words, acts, sorted(cues), _acts_of(parts), over)

    def _in_answer(self, cues: set[str], acts: list[Act]) -> set[str]:
        """What "yes" and "no" mean after the last reply."""
        said, bare = _acts_of(self._last), not acts and not cues & (_ABOUT_THE_TOPIC - {"book"})
        if "no" in cues and not any(act[2] in ("day", "people", "stay", "time") for act in acts):
            leaves = bare and _general("reqmore")[0] in said
            return cues - {"book", "later", "yes"} | ({"bye"} if leaves else set())
        agrees = "yes" in cues and bare and not cues & {"bye", "thank"}
        return cues | {"book"} if agrees and any(map(_is_offer, said)) else cues

    def _parts(self, reading: Reading, cues: set[str]) -> Iterator[Part]:
        if "restart" in cues:
            self.reset()
        elif "beyond" in cues:  # "Is it open on Sunday?" books nothing
            yield phrase("beyond")
            reading.acts = [
                act for act in reading.acts if "book" in cues or act[2] not in ("none", "day", "time")
            ]
        topics, domains = self._situation.topics, list(dict.fromkeys(act[0] for act in reading.acts))
        if "cancel" in cues:
            yield self._service.cancel(domains or topics[::-1])
            return
        domains = domains or topics[-1:] * bool(cues & _ABOUT_THE_TOPIC and "beyond" not in cues)
        for domain in domains:
            yield from self._service.serve(domain, reading)
            topics[:] = [*(one for one in topics if one != domain), domain]
        if not domains:
            yield from self._small_talk(cues)

    def _small_talk(self, cues: set[str]) -> list[Part]:
        # An open question stays open, so that the next line can still answer it.
        questions = [act for act in _acts_of(self._last) if act[1] == "request" or _is_offer(act)]
        replies: dict[str, list[Part]] = {
            "restart": [phrase("restart")],
            "repeat": self._last or [phrase("help")],
            "beyond": [questions or phrase("offer")],
            "which": [phrase("which")],
            "no": [phrase("go_on")],
            "thank": [_general("welcome", "reqmore")],
            **{cue: [phrase("help")] for cue in ("help", *_ABOUT_THE_TOPIC)},
            "greet": [_general("greet"), questions or phrase("greet")],
            "yes": [questions or phrase("go_on")],
        }
        puzzled = [phrase("puzzled"), questions or phrase("offer")]
        return next((replies[cue] for cue in replies if cue in cues), puzzled)


def _is_offer(act: Act) -> bool:
    return act[:2] in (("booking", "inform"), ("train", "offerbook"))


def _acts_of(parts: list[Part]) -> list[Act]:
    return [act for part in parts if not isinstance(part, str) for act in part]
