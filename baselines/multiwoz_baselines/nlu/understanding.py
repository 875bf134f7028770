"""A trained NLU: from utterances to acts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from multiwoz_baselines.devices import has_fast_bfloat16
from multiwoz_baselines.nlu.batches import Batcher, EncoderBatcher, LstmBatcher
from multiwoz_baselines.nlu.bert import BertFeatures
from multiwoz_baselines.nlu.examples import CONTEXT_TURNS, Example
from multiwoz_baselines.nlu.model import Network
from multiwoz_baselines.nlu.vocabulary import FIRST_SPAN_TAG, POSITIONS
from multiwoz_baselines.nlu.words import tidied, word_places
from multiwoz_env.corpus.dialogs import Span
from multiwoz_env.errors import InputError, unknown
from multiwoz_env.ontology import ROLES, Act
from multiwoz_env.spelling import MAX_VALUE_LENGTH

CACHED_UTTERANCES = 8_000
_BATCH_SIZE = 16


@dataclass
class _Run:
    """The words of a span, while it is being read."""

    start: int
    end: int
    kind_chances: Tensor


class Nlu:
    def __init__(self, network: Network, device: torch.device, bert: BertFeatures | None = None) -> None:
        self.network, self.vocabulary, self.device = network.to(device).eval(), network.vocabulary, device
        bert = (bert or BertFeatures(device, CACHED_UTTERANCES)) if network.variant.bert else None
        tuned = network.variant.network == "tuned"
        self.batcher: Batcher = (
            EncoderBatcher(self.vocabulary, device)
            if tuned
            else LstmBatcher(self.vocabulary, bert, network.variant.reads_context, device)
        )

    def understand(
        self,
        utterances: Sequence[str],
        contexts: Sequence[Sequence[str]] | None = None,
        speaker: str = "user",
    ) -> list[list[Act]]:
        """The acts in each utterance, with values as they were typed.

        `contexts` holds the earlier utterances of each one's dialog, oldest first.
        """
        if speaker not in ROLES:
            raise unknown("speaker", speaker, ROLES)
        texts = _texts(utterances, "utterances")
        if contexts is not None and len(contexts) != len(texts):
            raise InputError(f"{len(texts)} utterances need as many contexts, not {len(contexts)}")
        recent = [_texts(context, "a context")[-CONTEXT_TURNS:] for context in contexts or [()] * len(texts)]
        examples = [Example(speaker, text, context) for text, context in zip(texts, recent, strict=True)]
        return [
            list(dict.fromkeys([*(span.act for span in found.spans), *found.labels]))
            for found in self.label(examples)
        ]

    def label(self, examples: Sequence[Example]) -> list[Example]:
        """The examples with the model's labels and spans in place of their own."""
        self.network.eval()
        self.batcher.prepare(examples)
        labelled = [replace(example, labels=(), spans=()) for example in examples]
        lengths = [self.batcher.length(example) for example in examples]
        order = sorted((row for row, length in enumerate(lengths) if length), key=lengths.__getitem__)
        for start in range(0, len(order), _BATCH_SIZE):
            rows = order[start : start + _BATCH_SIZE]
            with torch.no_grad():
                intents, tags = self.network.chances(*self.scores([examples[row] for row in rows]))
            for row, label_chances, tag_chances in zip(rows, intents.cpu(), tags.cpu(), strict=True):
                first_pieces = self.batcher.first_pieces(examples[row])
                spans = tuple(self._spans(examples[row].text, tag_chances, first_pieces))
                labelled[row] = replace(examples[row], labels=self._labels(label_chances), spans=spans)
        return labelled

    def scores(self, examples: Sequence[Example]) -> tuple[Tensor, Tensor]:
        with torch.autocast(self.device.type, torch.bfloat16, enabled=has_fast_bfloat16(self.device)):
            intents, tags = self.network(self.batcher.batch(examples))
        return intents.float(), tags.float()

    def _labels(self, chances: Tensor) -> tuple[Act, ...]:
        """Of "yes", "no" and "dontcare" for one slot, only the likeliest."""
        likely = (chances > self.network.thresholds.intent).nonzero().flatten().tolist()
        labels = (self.vocabulary.labels[number] for number in sorted(likely, key=lambda one: chances[one]))
        values = {(domain, intent, slot): value for _, domain, intent, slot, value in labels}
        return tuple(sorted((*names, value) for names, value in values.items()))

    def _spans(self, text: str, chances: Tensor, first_pieces: dict[int, int]) -> Iterator[Span]:
        """Bounds come from the chances of B, I, E and S over all kinds; then the words vote on the kind."""
        by_kind = chances[list(first_pieces.values()), FIRST_SPAN_TAG:].unflatten(1, (-1, len(POSITIONS)))
        places, kind_chances = word_places(text), by_kind.sum(2)
        runs: list[_Run] = []
        goes_on: float | None = None
        for row, (word, (begin, inside, end, single)) in enumerate(
            zip(first_pieces, by_kind.sum(1).tolist(), strict=True)
        ):
            in_span = begin + inside + end + single
            if in_span <= self.network.thresholds.tag:
                goes_on = None
                continue
            if goes_on is not None and goes_on + (inside + end) / in_span > 1:
                runs[-1].end = places[word][1]
                runs[-1].kind_chances += kind_chances[row]
            else:
                runs.append(_Run(*places[word], kind_chances[row]))
            goes_on = (begin + inside) / in_span
        for run in runs:
            _, domain, intent, slot = self.vocabulary.span_kinds[int(run.kind_chances.argmax())]
            value = " ".join(text[run.start : run.end].split())
            if len(value) <= MAX_VALUE_LENGTH and any(map(str.isalnum, value)):
                yield Span((domain, intent, slot, value), run.start, run.end)


def _texts(texts: Sequence[str], what: str) -> tuple[str, ...]:
    if not isinstance(texts, list | tuple) or not all(isinstance(text, str) for text in texts):
        raise InputError(f"{what} must be a list of strings")
    return tuple(map(tidied, texts))
