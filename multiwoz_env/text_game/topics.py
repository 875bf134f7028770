"""Which domain each part of a reply is about."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from multiwoz_env.ontology import DOMAINS, SEARCH_SLOTS, Act
from multiwoz_env.text.english import english, says
from multiwoz_env.text.passage import Passage, Span
from multiwoz_env.text.quantities import Mention

NAME_KINDS = ("name", "id")
_TELLING_KINDS = ("car", "department", "food", "type")


@dataclass
class Context:
    """What the user has in mind as it listens."""

    own_turn: Sequence[Act] = ()
    said: dict[tuple[str, str], str] = field(default_factory=dict)  # its last value of each domain and slot
    names: dict[str, list[str]] = field(default_factory=dict)  # by domain, of the last turn that had any
    domains: list[str] = field(default_factory=list)  # that it has spoken of, the latest last
    booking_domain: str | None = None
    references: set[str] = field(default_factory=set)  # of bookings, that it has heard

    @classmethod
    def after(cls, turns: Sequence[Sequence[Act]], booking_domain: str | None = None) -> "Context":
        """`turns` are what it said and what it heard, by turns."""
        context = cls(booking_domain=booking_domain)
        for number, acts in enumerate(turns):
            names: dict[str, list[str]] = {}
            for domain, intent, slot, value in acts:
                if slot in NAME_KINDS and intent in ("inform", "recommend"):
                    names.setdefault(domain, []).append(value)
                if number % 2 == 0 and domain in DOMAINS:
                    context.domains.append(domain)
                    context.said |= {(domain, slot): value} if intent == "inform" else {}
            context.names |= names
            context.references |= {value for _, _, slot, value in acts if slot == "ref"}
            context.own_turn = context.own_turn if number % 2 else acts
        return context

    def asked(self, domain: str) -> list[str]:
        return [act[2] for act in self.own_turn if act[:2] == (domain, "request")]

    def topics(self) -> list[str]:
        """The domains of its last turn, those that it asked about first."""
        acts = sorted(self.own_turn, key=lambda act: act[1] != "request")
        return list(dict.fromkeys(act[0] for act in acts if act[0] in DOMAINS)) or list(self.domains[-1:])


class Topics:
    """A name or a domain's noun sets the topic until the next does. A landmark or a taxi's stop does not.

    `names` are the names and ids that the reply puts forward, each with one domain. `stops` are a taxi's.
    """

    def __init__(self, passage: Passage, context: Context) -> None:
        self._passage, self._context, self._users = passage, context, context.topics()
        self.names: list[Mention] = []
        self.stops: list[Mention] = []
        self.elsewhere: list[Span] = []  # what is said of some other place
        self._anchors: dict[int, list[Mention]] = {}  # by the start of their sentence
        self._carried: dict[int, str | None] = {}
        by_sentence: dict[int, list[Mention]] = {}
        for word in sorted(passage.nouns() + passage.mentions):
            by_sentence.setdefault(passage.span("sentence", word.start)[0], []).append(word)
        self._has_firm_name = {
            domain
            for one in passage.mentions
            if one.kind == "name" and not one.loose
            for domain in one.domains
        }
        topic = next(iter(self._users), None)
        for start, _ in passage.spans("sentence"):
            words = by_sentence.get(start, [])
            by_taxi = topic == "taxi" or any(word.kind in ("taxi", "car") for word in words)
            anchors = [found for word in words if (found := self._anchor(word, topic, by_taxi))]
            self._anchors[start], self._carried[start] = anchors, topic
            asks = says("question", passage.around(start, "sentence"))
            lasting = [one for one in anchors if not asks or one.domains[0] in self._users]
            topic = lasting[-1].domains[0] if lasting else topic

    def _anchor(self, word: Mention, topic: str | None, by_taxi: bool) -> Mention | None:
        before = self._passage.before(word)
        if word.kind in NAME_KINDS:
            return self._name(word, topic, by_taxi)
        if word.kind in DOMAINS:
            stop = by_taxi and word.kind != "taxi" and self._passage.end_of_journey(word)
            recalled = word.kind in self._context.domains and not says("aside", before)
            meant = (word.kind in self._users or recalled) and not stop and not says("landmark", before)
            return word._replace(domains=(word.kind,)) if meant else None
        domains = tuple(one for one in self._users if one in word.domains) or ("taxi",) * (word.kind == "car")
        telling = (
            word.kind in _TELLING_KINDS and word.value != "hotel" and domains and not says("landmark", before)
        )
        return word._replace(domains=domains) if telling else None

    def _name(self, name: Mention, topic: str | None, by_taxi: bool) -> Mention | None:
        passage, owners = self._passage, name.domains or ("train",)
        domain = next((one for one in (topic, *self._users) if one and one in owners), owners[0])
        name, before = name._replace(domains=(domain,)), passage.before(name)
        subject = says("calling", before) or passage.before(name, "sentence").strip().lower() in ("", "the")
        on_the_way = passage.end_of_journey(name) or (self._users == ["taxi"] and not subject)
        if name.kind == "name" and by_taxi and on_the_way:
            self.stops.append(name)
            return None
        in_mind = self._context.names.get(domain, [])
        landmark = name.kind == "name" and says("landmark", before)
        tip = name.value not in in_mind and passage.is_remark(name.start) and not self._may_be_offered(domain)
        if tip or (landmark and says("about_it", passage.after(name, "sentence"))):
            self.elsewhere.append((name.start, passage.span("sentence", name.start)[1]))
        if landmark or tip or passage.is_negated(name):
            return None
        if name.value not in in_mind and (name.loose or domain not in self._users):
            only_one = domain in self._users and not in_mind and domain not in self._has_firm_name
            introduced = says("naming", before) or (not name.loose and says("weak_naming", before))
            if passage.text[name.start : name.end] in english()["ordinary_words"]:  # "the place is lovely"
                introduced &= before.strip().lower() not in ("", "the")
            if not (only_one or (introduced and (domain in self._users or not name.loose))):
                return None
        self.names.append(name)
        return name

    def _may_be_offered(self, domain: str) -> bool:
        """Whether the user is waiting for a name, and the reply has given none so far."""
        acts = [act for act in self._context.own_turn if act[0] == domain]
        searching = any(act[1] == "reqalts" or act[2] in (*NAME_KINDS, "none") for act in acts) or any(
            act[1] == "inform" and act[2] in SEARCH_SLOTS[domain] for act in acts
        )
        waiting = searching or (bool(acts) and domain not in self._context.names)
        return waiting and not any(name.domains[0] == domain for name in self.names)

    def at(self, position: int, fitting: Collection[str] = DOMAINS) -> str | None:
        """The nearest of the `fitting` domains: in the clause, in the sentence, before it, or the user's."""
        sentence = self._passage.span("sentence", position)[0]
        anchors = self._passage.by_nearness(self._anchors[sentence], position)
        choices = (*(one.domains[0] for one in anchors), self._carried[sentence], *self._users)
        return next((domain for domain in choices if domain in fitting), None)
