"""Acts in English, for both speakers."""

import random
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby

from multiwoz_env.corpus.dialogs import CorpusTurn
from multiwoz_env.encoding.codec import checked_acts
from multiwoz_env.errors import unknown
from multiwoz_env.ontology import ROLES, Act
from multiwoz_env.text.mining import MinedTemplates
from multiwoz_env.text.phrasebook import Phrasebook, written_phrasebook
from multiwoz_env.text.templates import Sentence, fill, plain_act

_OPENING = ("greet", "welcome")
_CLOSING = ("thank", "reqmore", "bye")
_INTENT_ORDER = (
    *(*_OPENING, "nooffer", "nobook", "recommend", "inform"),
    *("book", "offerbooked", "select", "reqalts", "request", "offerbook", *_CLOSING),
)
_SLOT_ORDER = (
    *("none", "choice", "name", "id", "car", "department", "price", "stars", "food", "type", "area"),
    *("depart", "dest", "people", "stay", "day", "leave", "arrive", "time", "ticket", "internet", "parking"),
    *("addr", "post", "phone", "fee", "open", "ref"),
)


class Nlg:
    """With `multi_intent`, a sentence may say several acts; without, each act has its own.

    `mined` templates, if given, come first, and the written ones say what they lack.
    `phrasebooks` replaces the written templates of the speakers that it names.
    """

    def __init__(
        self,
        multi_intent: bool = True,
        mined: MinedTemplates | None = None,
        phrasebooks: Mapping[str, Phrasebook] | None = None,
    ) -> None:
        self._multi_intent, self.mined = multi_intent, mined
        self._phrasebooks = {speaker: written_phrasebook(speaker) for speaker in ROLES} | dict(
            phrasebooks or {}
        )

    def say(self, speaker: str, acts: Sequence[Sequence[str]], rng: random.Random) -> str:
        """The text depends on the acts and on `rng`, but not on the order of the acts."""
        return self.turn(speaker, acts, rng).text

    def turn(self, speaker: str, acts: Sequence[Sequence[str]], rng: random.Random) -> CorpusTurn:
        """As `say`, with the place of each value in the text."""
        if speaker not in ROLES:
            raise unknown("speaker", speaker, ROLES)
        ordered = sorted({plain_act(act) for act in checked_acts(acts)}, key=_speaking_order)
        text, spans = fill(self._sentences(speaker, ordered, rng))
        return CorpusTurn(speaker, text, tuple(ordered), tuple(spans))

    def _sentences(self, speaker: str, acts: list[Act], rng: random.Random) -> Iterator[Sentence]:
        phrasebook = self._phrasebooks[speaker]
        if not acts:
            yield Sentence(rng.choice(phrasebook.empty))
        elif self._multi_intent and (whole := self._from_corpus(speaker, acts, rng)):
            yield whole
        else:
            groups = [list(group) for _, group in groupby(acts, lambda act: act[:2])]
            for group in groups if self._multi_intent else [[act] for act in acts]:
                mined = self._from_corpus(speaker, group, rng)
                yield from [mined] if mined else phrasebook.sentences(group, rng)

    def _from_corpus(self, speaker: str, acts: list[Act], rng: random.Random) -> Sentence | None:
        return self.mined.sentence(speaker, acts, rng) if self.mined else None


def _speaking_order(act: Act) -> tuple[int | str, ...]:
    """Greetings; each domain, starting with how many rows match; the booking; farewells."""
    domain, intent, slot, value = act
    stage = 0 if intent in _OPENING else 3 if intent in _CLOSING else 2 if domain == "booking" else 1
    return stage, domain, slot != "choice", _INTENT_ORDER.index(intent), _SLOT_ORDER.index(slot), value
