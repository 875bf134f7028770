"""Labelled utterances: what the NLU learns from and is scored on."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from multiwoz_env.corpus.dialogs import CorpusTurn, Span
from multiwoz_env.ontology import Act
from multiwoz_env.text.templates import WORDED_VALUES, YES_OR_NO_SLOTS

CONTEXT_TURNS = 6


@dataclass(frozen=True)
class Example:
    """`labels` are the acts that have no span: the intent head's share. `spans` are the tag head's."""

    speaker: str
    text: str
    context: tuple[str, ...] = ()
    labels: tuple[Act, ...] = ()
    spans: tuple[Span, ...] = ()


def dialog_examples(dialogs: Iterable[Sequence[CorpusTurn]]) -> list[Example]:
    return [
        _example(turn, tuple(earlier.text for earlier in turns[max(0, number - CONTEXT_TURNS) : number]))
        for turns in dialogs
        for number, turn in enumerate(turns)
    ]


def _example(turn: CorpusTurn, context: tuple[str, ...]) -> Example:
    # "Does n't matter" sometimes has a span, but its value is not the words that were said.
    spans = tuple(span for span in turn.spans if span.act[3] not in WORDED_VALUES)
    spanned = {span.act[:3] for span in spans}
    labels = [_label(act) for act in turn.acts if act[3] in WORDED_VALUES or act[:3] not in spanned]
    return Example(turn.speaker, turn.text, context, tuple(dict.fromkeys(labels)), spans)


def _label(act: Act) -> Act:
    """The corpus labels "it has free parking" with the value "none"."""
    domain, intent, slot, value = act
    return (domain, intent, slot, "yes") if slot in YES_OR_NO_SLOTS and value == "none" else act
