"""How the simulated user understands the system's text."""

from collections.abc import Iterator, Sequence
from typing import Protocol

from multiwoz_env.encoding.codes import MAX_ACTS
from multiwoz_env.errors import InputError
from multiwoz_env.ontology import BOOKED_DOMAINS, BOOKING_SLOTS, DOMAINS, SEARCH_SLOTS, Act
from multiwoz_env.text.english import grammar, says, words_for
from multiwoz_env.text.lexicon import Lexicon
from multiwoz_env.text.markup import plain_text
from multiwoz_env.text.passage import Passage, Span
from multiwoz_env.text_game.facts import TOLD_ANYWHERE, Fact, Facts
from multiwoz_env.text_game.refusals import is_negative, refusals
from multiwoz_env.text_game.rows import paired
from multiwoz_env.text_game.topics import NAME_KINDS, Context, Topics

MAX_TEXT_LENGTH = 4000


class Nlu(Protocol):
    def understand(
        self,
        utterances: Sequence[str],
        contexts: Sequence[Sequence[str]] | None = None,
        speaker: str = "user",
    ) -> list[list[Act]]: ...


def checked_text(text: object, what: str) -> str:
    if not isinstance(text, str):
        raise InputError(f"{what} must be a string, not {type(text).__name__}")
    if len(text) > MAX_TEXT_LENGTH:
        raise InputError(f"{what} has {len(text)} characters, over the limit of {MAX_TEXT_LENGTH}")
    return text


def understand(text: str, context: Context, lexicon: Lexicon) -> list[Act]:
    visible = plain_text(text)[: 2 * MAX_TEXT_LENGTH]  # one character may stand for many
    return _Reply(Passage(visible, lexicon), context, lexicon).acts()[:MAX_ACTS]


def _within(span: Span, facts: Sequence[Fact]) -> list[Fact]:
    return [fact for fact in facts if span[0] <= fact.position < span[1]]


class _Reply:
    def __init__(self, passage: Passage, context: Context, lexicon: Lexicon) -> None:
        self._passage, self._context = passage, context
        self._topics = Topics(passage, context)
        self._reader = Facts(passage, self._topics, context, lexicon)
        self._facts = self._reader.stated()
        self._acts: list[Act] = []

    def acts(self) -> list[Act]:
        passage, asking, last, questions = self._passage, False, (0, 0), {}
        for start, end in passage.spans("sentence"):
            words = passage.rest[start:end]
            if says("retraction", words):
                self._drop(_within(last, self._facts))
            # The items of a list that a question opens are questions too.
            listed = asking and not _within((start, end), self._facts)
            if listed or says("question", words):
                questions[start] = (
                    start if listed or "?" not in words else self._start_of_question(start, end)
                )
                self._question((questions[start], end))
            asking, last = listed or (start in questions and says("list_follows", words)), (start, end)
            if says("offers_booking", words) and (domain := self._topics.at(start, BOOKED_DOMAINS)):
                self._say(domain, "offerbook")
        for start, end in passage.spans("statement"):
            sentence = passage.span("sentence", start)
            asks = "?" in passage.rest[slice(*sentence)]
            self._refusal((start, min(end, questions.get(sentence[0], end)) if asks else end))
        told = list(self._told())
        courtesies = [
            ("general", word.kind, "none", "none") for word in passage.words(words_for("courtesies"))
        ]
        return told + list(dict.fromkeys(self._acts + courtesies))

    def _start_of_question(self, start: int, end: int) -> int:
        """A question may follow a statement after a mere comma: "That failed, another day?"."""
        words = self._passage.rest[start:end]
        opening = grammar("question_start").search(words)
        return start + (opening.start() if opening else max(words.rfind(","), 0) * is_negative(words))

    def _drop(self, facts: Sequence[Fact]) -> None:
        self._facts = [fact for fact in self._facts if fact not in facts] if facts else self._facts

    def _named(self, domain: str, intent: str, slot: str, value: str) -> Act:
        """As a policy would say it, which is how a learned user knows it."""
        if domain == "train" and intent == "book":
            return domain, "offerbooked", slot, value
        of_booking = intent in ("book", "nobook", "offerbook") or slot in BOOKING_SLOTS[domain]
        if of_booking and domain == self._context.booking_domain:
            return "booking", "inform" if intent == "offerbook" else intent, slot, value
        return domain, intent, slot, value

    def _say(self, domain: str, intent: str, slot: str = "none", value: str = "none") -> None:
        self._acts.append(self._named(domain, intent, slot, value))

    def _question(self, span: Span) -> None:
        """What it asks for. "How about the Acorn, in the north?" also tells."""
        facts, words = _within(span, self._facts), self._passage.rest[slice(*span)]
        if any(fact.slot in NAME_KINDS for fact in facts):
            facts = [fact for fact in facts if fact.slot in BOOKING_SLOTS[fact.domain]]
        elif "?" in words:
            facts = [fact for fact in facts if fact.slot not in TOLD_ANYWHERE]
        else:
            facts = []
        self._drop(facts)
        if says("other_question", words) or (says("conditional", words) and "?" not in words):
            return
        asked = False
        for slot, pattern in words_for("questions").items():
            fitting = [one for one in DOMAINS if slot in (*SEARCH_SLOTS[one], *BOOKING_SLOTS[one])]
            if (match := pattern.search(words)) and (domain := self._topics.at(span[0] + match.start())):
                if domain in fitting:
                    self._say(domain, "request", slot, "?")
                    asked = True
                elif (domain, slot) in (("train", "time"), ("taxi", "time")) and not asked:
                    self._say(domain, "request", "leave", "?")
        if not asked and says("choose", words) and (domain := self._topics.at(span[0])):
            self._say(domain, "select")

    def _refusal(self, span: Span) -> None:
        words = self._passage.rest[slice(*span)]
        if not is_negative(words) or not (domain := self._topics.at(span[0])):
            return
        here = _within(span, self._facts)
        elsewhere = {fact.slot for fact in self._facts if fact.domain == domain and fact not in here}
        intents = refusals(words, domain, self._context, {fact.slot for fact in here}, elsewhere)
        for intent in intents:
            self._say(domain, intent)
        mentions = [one for one in self._passage.mentions if span[0] <= one.start < span[1]]
        for fact in filter(None, map(self._reader.of, mentions * ("nooffer" in intents))):
            if fact.domain == domain and fact.slot in SEARCH_SLOTS[domain]:
                self._say(domain, "nooffer", fact.slot, fact.value)
        if intents:  # with no row in sight, "I could look in the south" describes nothing either
            wishes = {*SEARCH_SLOTS[domain], *BOOKING_SLOTS[domain]} - {"name"}
            refused = here if elsewhere & set(NAME_KINDS) else self._facts
            self._drop([fact for fact in refused if fact.domain == domain and fact.slot in wishes])

    def _told(self) -> Iterator[Act]:
        for domain in dict.fromkeys(fact.domain for fact in self._facts):
            values = paired(self._passage, [fact for fact in self._facts if fact.domain == domain])
            booked = any(slot == "ref" for slot, _ in values)
            for slot, value in values:
                of_booking = booked and slot in (*BOOKING_SLOTS[domain], "ref")
                yield (
                    self._named(domain, "book", slot, value)
                    if of_booking
                    else (domain, "inform", slot, value)
                )
