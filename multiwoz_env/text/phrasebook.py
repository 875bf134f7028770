"""Written templates, put together from a frame and a phrase for each act.

A phrasebook is a TOML file: `nouns` for domains, `labels` for slots, what to say in an `empty` turn, and
patterns. A pattern serves some `intents` of some `domains` (default: all). Its `frames` have room for up to
`most` of its `parts` and `adjectives`, and for the value of its `lead` slot. Phrases are listed under `slot`,
`slot=kind` (a worded value, `unknown`, `several` or `same`), `domain slot`, or with `*` for any slot.
"""

import random
import re
import tomllib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import NamedTuple

from multiwoz_env.database import DATA_FOLDER, UNKNOWN
from multiwoz_env.ontology import ACT_DOMAINS, Act
from multiwoz_env.text.templates import WORDED_VALUES, Sentence

Phrases = dict[str, list[str]]

_SPACE_TO_DROP = re.compile(r" +(?=[ ,.?])|^ +| +$")
_A_BEFORE_VOWEL = re.compile(r"\ba(?= [aeiou])")


class _Topic(NamedTuple):
    """The acts that one phrase says: usually one, or the several values of one slot."""

    domain: str
    slot: str
    kind: str
    acts: tuple[Act, ...]

    def phrases_in(self, table: Phrases) -> list[str]:
        keys = (f"{self.domain} {self.slot}", self.slot, "*")
        return next((table[key + self.kind] for key in keys if key + self.kind in table), [])


@dataclass(frozen=True)
class Pattern:
    intents: list[str]
    domains: Sequence[str] = ACT_DOMAINS
    frames: Sequence[str] = ("{parts}",)
    parts: Phrases = field(default_factory=dict)
    adjectives: Phrases = field(default_factory=dict)
    lead: str | None = None
    joiner: str = "and"
    most: int = 1

    def cover(self, topics: Sequence[_Topic]) -> list[_Topic]:
        """The topics that this pattern would say, which start with its lead. Empty if it does not fit."""
        lead = [topic for topic in topics if topic.slot + topic.kind == self.lead]
        rest = [
            topic
            for topic in topics
            if topic not in lead and (topic.phrases_in(self.parts) or topic.phrases_in(self.adjectives))
        ]
        return lead + rest[: self.most] if rest and (lead or not self.lead) else []


@dataclass(frozen=True)
class Phrasebook:
    patterns: list[Pattern]
    nouns: Phrases = field(default_factory=dict)
    labels: Phrases = field(default_factory=dict)
    empty: Sequence[str] = ()
    any_order: bool = False
    """Whether the parts of a sentence are shuffled."""

    @classmethod
    def read(cls, path: Path) -> "Phrasebook":
        book = tomllib.loads(path.read_text(encoding="utf-8"))
        patterns = [Pattern(**pattern) for pattern in book.pop("pattern")]
        return cls(patterns, **book)

    def sentences(self, acts: Sequence[Act], rng: random.Random) -> Iterator[Sentence]:
        """Sentences for acts of one domain and intent. Patterns that say more at once are likelier."""
        domain, intent = acts[0][:2]
        patterns = [one for one in self.patterns if intent in one.intents and domain in one.domains]
        topics = _topics(acts)
        while topics:
            covers = [(pattern, pattern.cover(topics)) for pattern in patterns]
            fitting = [(pattern, cover) for pattern, cover in covers if topics[0] in cover]
            if fitting:
                pattern, said = rng.choices(fitting, [len(cover) ** 4 for _, cover in fitting])[0]
                yield self._compose(pattern, said, rng)
            else:
                said = topics[:1]
                yield from map(self._plain, said[0].acts)
            topics = [topic for topic in topics if topic not in said]

    def _compose(self, pattern: Pattern, topics: list[_Topic], rng: random.Random) -> Sentence:
        acts = [act for topic in topics for act in topic.acts]
        noun = rng.choice(self.nouns.get(topics[0].domain, [topics[0].domain]))

        def worded(phrase: str, topic: _Topic) -> str:
            gaps = _listed([f"{{{acts.index(act)}}}" for act in topic.acts], "or")
            label = rng.choice(self._labels(topic.domain, topic.slot))
            return phrase.replace("{value}", gaps).replace("{label}", label)

        parts, adjectives = [], []
        for topic in topics[1:] if pattern.lead else topics:
            before, after = topic.phrases_in(pattern.adjectives), topic.phrases_in(pattern.parts)
            if before and (not after or rng.random() < 0.5):
                adjectives.append(worded(rng.choice(before), topic))
            else:
                parts.append(worded(rng.choice(after), topic))
        if self.any_order:
            rng.shuffle(parts)
        template = worded(rng.choice(pattern.frames), topics[0]).replace("{adjectives}", " ".join(adjectives))
        template = template.replace("{parts}", _listed(parts, pattern.joiner)).replace("{thing}", noun)
        return Sentence(_A_BEFORE_VOWEL.sub("an", _SPACE_TO_DROP.sub("", template)), acts)

    def _labels(self, domain: str, slot: str) -> list[str]:
        return self.labels.get(f"{domain} {slot}") or self.labels.get(slot, [slot])

    def _plain(self, act: Act) -> Sentence:
        """For acts that no policy says, but that the corpus or another system may."""
        domain, intent, slot, value = act
        if slot == "none":
            return Sentence(f"{domain} {intent}.")
        ending = {"?": "?", "none": "."}.get(value, ": {0}.")
        return Sentence(f"{domain} {intent}, {self._labels(domain, slot)[0]}{ending}", [act])


@cache
def written_phrasebook(speaker: str) -> Phrasebook:
    return Phrasebook.read(DATA_FOLDER / "templates" / f"{speaker}.toml")


def _topics(acts: Sequence[Act]) -> list[_Topic]:
    grouped: dict[tuple[str, str], list[Act]] = {}
    for act in acts:
        kind = f"={act[3]}" if act[3] in (*WORDED_VALUES, UNKNOWN) else ""
        kind = "=same" if act[3].startswith("same ") else kind
        grouped.setdefault((act[2], kind), []).append(act)
    return [
        _Topic(group[0][0], slot, "=several" if len(group) > 1 else kind, tuple(group))
        for (slot, kind), group in grouped.items()
    ]


def _listed(phrases: list[str], joiner: str) -> str:
    if not joiner or len(phrases) < 2:
        return " ".join(phrases)
    return f"{', '.join(phrases[:-1])} {joiner} {phrases[-1]}"
