"""Finding a user's references in its words: "the same area as the hotel", "a taxi from the restaurant"."""

from collections.abc import Iterator, Sequence

from multiwoz_env.encoding.codes import KINDRED_SLOTS
from multiwoz_env.ontology import DOMAINS, VENUES, Act
from multiwoz_env.text.english import says, words_for
from multiwoz_env.text.passage import Passage


def references(passage: Passage, topic: str | None) -> Iterator[Act]:
    """As acts whose values the rules resolve. A sentence that names no other domain is about `topic`."""
    nouns = passage.nouns()
    for start, end in passage.spans("sentence"):
        named = [noun for noun in nouns if start <= noun.start < end]
        sources = [noun for noun in named if says("same_as", passage.before(noun))]
        subjects = [noun for noun in named if noun not in sources]
        by_taxi = any(noun.kind == "taxi" for noun in named) or (topic == "taxi" and bool(subjects))
        for noun in list(subjects) if by_taxi else ():
            slot = passage.end_of_journey(noun)
            if slot and noun.kind in VENUES and says("definite", passage.before(noun)):
                subjects.remove(noun)
                yield "taxi", "inform", slot, f"the {noun.kind}"
        for word in (word for word in passage.words(words_for("same")) if start <= word.start < end):
            source = next((noun for noun in sources if noun.start > word.start), None)
            nearest = min(subjects, key=lambda noun: abs(noun.start - word.start), default=None)
            domain = nearest.kind if nearest else topic
            if domain and (domain, word.kind) in KINDRED_SLOTS:
                yield (
                    domain,
                    "inform",
                    word.kind,
                    f"{word.value} as the {source.kind}" if source else "the same",
                )


def with_references(acts: Sequence[Act], passage: Passage) -> list[Act]:
    """An NLU tags spans, and a reference is seldom one: it gives "same area", or takes "hotel" for a type."""
    found = list(references(passage, next((act[0] for act in acts if act[0] in DOMAINS), None)))
    fields = {act[:3] for act in found}
    kept = [
        act for act in acts if act[:3] not in fields and not act[3].lower().startswith(("same", "the same"))
    ]
    return kept + found if found else list(acts)
