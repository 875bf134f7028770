"""Training an NLU on a corpus."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch.nn import functional
from tqdm import tqdm

from multiwoz_baselines.nlu.augmentation import with_swapped_values, without_punctuation
from multiwoz_baselines.nlu.batches import NO_TAG
from multiwoz_baselines.nlu.bert import BertFeatures
from multiwoz_baselines.nlu.examples import Example, dialog_examples
from multiwoz_baselines.nlu.scoring import score
from multiwoz_baselines.nlu.synthetic import training_examples
from multiwoz_baselines.nlu.understanding import Nlu, Thresholds
from multiwoz_baselines.nlu.variants import find_variant
from multiwoz_baselines.nlu.vocabulary import Vocabulary
from multiwoz_baselines.nlu.words import split_words
from multiwoz_env.corpus.dialogs import CorpusDialog
from multiwoz_env.errors import InputError
from multiwoz_env.ontology import ROLES

BATCH_SIZE = 32
LEARNING_RATE = 2e-3
WEIGHT_DECAY = 0.05
GRADIENT_NORM = 5.0
WARM_UP_SHARE = 0.03
HELD_OUT_EVERY = 20
UNPUNCTUATED_SHARE = 0.3
_THRESHOLDS = (0.5, 0.4, 0.6, 0.3)


@dataclass(frozen=True)
class Recipe:
    variant: str = "hcenlu"
    epochs: int = 12
    swapped_copies: int = 1
    """Copies of each corpus sentence with other values. An epoch takes the sentence or one of its copies."""
    synthetic_turns: int = 0
    synthetic_per_epoch: tuple[int, int] = (0, 0)
    """How many of the user's and of the system's synthetic turns an epoch draws."""
    seed: int = 0


RECIPES = {
    "hcenlu": Recipe("hcenlu", 14, 2, 16_000, (4_000, 1_200)),
    "milu": Recipe("milu", 18, 6, 120_000, (3_000, 10_000)),
}


@dataclass(frozen=True)
class Splits:
    training: list[CorpusDialog]
    held_out: list[CorpusDialog]
    test: list[CorpusDialog]

    @classmethod
    def of(cls, dialogs: Sequence[CorpusDialog]) -> "Splits":
        """Hold out `val` if there is something else to train on, and else every twentieth dialog."""
        test = [dialog for dialog in dialogs if dialog.split == "test"]
        val = [dialog for dialog in dialogs if dialog.split == "val"]
        rest = [dialog for dialog in dialogs if dialog.split not in ("val", "test")]
        if rest and val:
            return cls(rest, val, test)
        usable = rest or val
        if len(usable) < 2:
            raise InputError("training needs at least 2 dialogs outside the test split")
        training = [dialog for number, dialog in enumerate(usable) if number % HELD_OUT_EVERY]
        return cls(training, usable[::HELD_OUT_EVERY], test)


def corpus_examples(dialogs: Sequence[CorpusDialog]) -> list[Example]:
    return dialog_examples(dialog.turns for dialog in dialogs)


def train(
    splits: Splits,
    recipe: Recipe,
    device: torch.device,
    bert: BertFeatures | None = None,
    after_epoch: Callable[[Nlu, float], None] = lambda nlu, held_out_f1: None,
    start: Nlu | None = None,
) -> Nlu:
    """A model with the last epoch's weights, and the thresholds that do best on the held-out dialogs.

    Training begins with the weights of `start`, if that is given.
    """
    rng = random.Random(recipe.seed)
    torch.manual_seed(recipe.seed)
    variant = find_variant(recipe.variant)
    if start and start.network.variant != variant:
        raise InputError(f"cannot train the variant {recipe.variant!r} from a model of {start.variant!r}")
    bert = bert or (BertFeatures(device) if variant.bert else None)
    originals = [example for example in corpus_examples(splits.training) if split_words(example.text)]
    choices = [[example, *_copies(example, recipe.swapped_copies, rng)] for example in originals]
    made_up = training_examples(recipe.synthetic_turns, rng, variant.reads_context)
    synthetic = [_carelessly(example, rng) for example in made_up]
    everything = [example for examples in choices for example in examples] + synthetic
    vocabulary = Vocabulary.of(originals + synthetic, with_words=not variant.bert)
    if not (vocabulary.labels and vocabulary.span_kinds):
        raise InputError("training needs a corpus that has both acts and spans")
    nlu = Nlu(recipe.variant, vocabulary, device, bert)
    if start:
        nlu.network.start_from(start.network)
    nlu.batcher.prepare(everything, progress=True)

    pools = [[example for example in synthetic if example.speaker == speaker] for speaker in ROLES]
    draws = [
        (pool, min(count, len(pool))) for pool, count in zip(pools, recipe.synthetic_per_epoch, strict=True)
    ]
    steps = recipe.epochs * -(-(len(choices) + sum(count for _, count in draws)) // BATCH_SIZE)
    optimizer = torch.optim.AdamW(
        nlu.network.parameters(), LEARNING_RATE, weight_decay=WEIGHT_DECAY, fused=True
    )
    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: _rate_factor((step + 0.5) / steps))
    held_out = corpus_examples(splits.held_out)
    with tqdm(total=steps, desc=recipe.variant, unit="batch", disable=None) as progress:
        for _ in range(recipe.epochs):
            examples = [rng.choice(examples) for examples in choices]
            examples += [example for pool, count in draws for example in rng.sample(pool, count)]
            nlu.network.train()
            for batch in _batches_of_like_length(nlu, examples, rng):
                optimizer.zero_grad()
                _loss(nlu, batch).backward()
                torch.nn.utils.clip_grad_norm_(nlu.network.parameters(), GRADIENT_NORM, foreach=True)
                optimizer.step()
                schedule.step()
                progress.update()
            held_out_f1 = score(nlu.label(held_out), held_out)["overall"]["f1"]
            progress.set_postfix(held_out_f1=held_out_f1)
            after_epoch(nlu, held_out_f1)
    _choose_thresholds(nlu, held_out)
    return nlu


def _copies(example: Example, count: int, rng: random.Random) -> list[Example]:
    return [_carelessly(with_swapped_values(example, rng), rng) for _ in range(count)]


def _carelessly(example: Example, rng: random.Random) -> Example:
    if example.speaker != "user" or rng.random() >= UNPUNCTUATED_SHARE:
        return example
    bare = without_punctuation(example)
    return bare if split_words(bare.text) else example


def _rate_factor(progress: float) -> float:
    return max(0.0, min(progress / WARM_UP_SHARE, 1.0, 1.5 * (1 - progress)))


def _batches_of_like_length(nlu: Nlu, examples: list[Example], rng: random.Random) -> list[list[Example]]:
    ordered = sorted(examples, key=lambda example: nlu.batcher.length(example) + 2 * rng.random())
    batches = [ordered[start : start + BATCH_SIZE] for start in range(0, len(ordered), BATCH_SIZE)]
    rng.shuffle(batches)
    return batches


def _loss(nlu: Nlu, examples: list[Example]) -> torch.Tensor:
    batch = nlu.batcher.batch(examples)
    true_bits, true_tags = nlu.batcher.targets(examples, batch)
    intents, tags = nlu.scores(batch)
    intent_loss = functional.binary_cross_entropy_with_logits(intents, true_bits, reduction="sum")
    tag_loss = functional.cross_entropy(
        tags.flatten(0, 1), true_tags.flatten(), ignore_index=NO_TAG, reduction="sum"
    )
    return (intent_loss + tag_loss) / BATCH_SIZE


def _choose_thresholds(nlu: Nlu, held_out: list[Example]) -> None:
    scores = {}
    for threshold in _THRESHOLDS:
        nlu.thresholds = Thresholds(threshold, threshold)
        scores[threshold] = score(nlu.label(held_out), held_out)
    nlu.thresholds = Thresholds(
        intent=max(scores, key=lambda threshold: scores[threshold]["intent"]["f1"]),
        tag=max(scores, key=lambda threshold: scores[threshold]["tag"]["f1"]),
    )
