"""Training an NLU on a corpus."""

import hashlib
import random
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from tqdm import tqdm

from multiwoz_baselines.nlu.augmentation import with_swapped_values, without_punctuation
from multiwoz_baselines.nlu.bert import BertFeatures
from multiwoz_baselines.nlu.examples import Example, dialog_examples
from multiwoz_baselines.nlu.model import Network, Thresholds, TunedNetwork, new_network
from multiwoz_baselines.nlu.references import with_marked_references
from multiwoz_baselines.nlu.scoring import Scores, as_the_corpus_labels, score
from multiwoz_baselines.nlu.synthetic import training_examples
from multiwoz_baselines.nlu.understanding import Nlu
from multiwoz_baselines.nlu.variants import find_variant
from multiwoz_baselines.nlu.vocabulary import Vocabulary
from multiwoz_baselines.nlu.words import split_words
from multiwoz_baselines.rl.trainer import BaseTrainer, seeded
from multiwoz_env.corpus.dialogs import CorpusDialog
from multiwoz_env.errors import InputError
from multiwoz_env.ontology import ROLES
from multiwoz_env.text.mining import mine_templates

LEARNING_RATE, ENCODER_RATE = 2e-3, 3e-4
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
    batch_size: int = 32


RECIPES = {
    "hcenlu": Recipe("hcenlu", 14, 2, 16_000, (4_000, 1_200)),
    "milu": Recipe("milu", 18, 6, 120_000, (3_000, 10_000)),
    "tuned": Recipe("tuned", 5, 3, 36_000, (3_300, 300)),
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


def corpus_scores(nlu: Nlu, examples: Sequence[Example]) -> Scores:
    return score(list(map(as_the_corpus_labels, nlu.label(examples))), examples)


class NluTrainer(BaseTrainer[Network]):
    """An iteration is an epoch. After the last, the held-out dialogs choose the thresholds."""

    method, headline = "hcenlu", "f1"

    def __init__(
        self,
        splits: Splits,
        recipe: Recipe,
        device: torch.device,
        bert: BertFeatures | None = None,
        start: Network | None = None,
    ) -> None:
        rng, variant = random.Random(recipe.seed), find_variant(recipe.variant)
        if start and start.variant != variant:
            raise InputError(
                f"cannot train the variant {recipe.variant!r} from a model of {start.variant_name!r}"
            )
        self.settings, self.iterations, self._dialogs = recipe, recipe.epochs, len(splits.training)
        self._held_out = corpus_examples(splits.held_out)
        originals = [example for example in corpus_examples(splits.training) if split_words(example.text)]
        made_up: list[Example] = []
        if recipe.synthetic_turns:
            originals, mined = list(map(with_marked_references, originals)), mine_templates(splits.training)
            made_up = training_examples(recipe.synthetic_turns, rng, variant.reads_context, mined)
        self._choices = [[example, *_copies(example, recipe.swapped_copies, rng)] for example in originals]
        synthetic = [_carelessly(with_marked_references(example), rng) for example in made_up]
        self._pools = [[example for example in synthetic if example.speaker == role] for role in ROLES]
        digest = hashlib.sha256(repr((self._choices, synthetic, self._held_out)).encode()).hexdigest()[:16]
        self.origin = {"dialogs": self._dialogs, "digest": digest, "weights": start and start.digest()}
        vocabulary = Vocabulary.of(originals + synthetic, with_words=variant.learns_words)
        if not (vocabulary.labels and vocabulary.span_kinds):
            raise InputError("training needs a corpus that has both acts and spans")
        with seeded(recipe.seed):
            self.networks = network = new_network(recipe.variant, vocabulary)
        if start:
            network.start_from(start)
        elif isinstance(network, TunedNetwork):
            network.encoder.load_pretrained()
        self.bert = bert or (BertFeatures(device) if variant.bert else None)
        self.nlu = Nlu(network, device, self.bert)
        groups: dict[float, list[torch.Tensor]] = {}
        for name, weights in network.named_parameters():
            groups.setdefault(ENCODER_RATE if name.startswith("encoder.") else LEARNING_RATE, []).append(
                weights
            )
        rated = [{"params": weights, "initial_lr": rate} for rate, weights in groups.items()]
        self.optimizer = torch.optim.AdamW(rated, weight_decay=WEIGHT_DECAY, fused=True)

    def trained_model(self) -> Network:
        return self.nlu.network

    def iterate(self, iteration: int, rng: np.random.Generator) -> dict[str, float]:
        nlu, seed, losses = self.nlu, int(rng.integers(1 << 63)), []
        torch.manual_seed(seed)  # for dropout
        draws = random.Random(seed)
        # BERT's rounding depends on its batches, so a resumed run must encode the same ones: everything.
        nlu.batcher.prepare([one for group in self._choices + self._pools for one in group], progress=True)
        examples = [draws.choice(examples) for examples in self._choices]
        for pool, count in zip(self._pools, self.settings.synthetic_per_epoch, strict=True):
            examples += draws.sample(pool, min(count, len(pool)))
        batches = _batches_of_like_length(nlu, examples, self.settings.batch_size, draws)
        nlu.network.train()
        for step, batch in enumerate(tqdm(batches, unit="batch", leave=False, disable=None)):
            elapsed = (iteration + (step + 0.5) / len(batches)) / self.iterations
            for group in self.optimizer.param_groups:
                group["lr"] = group["initial_lr"] * _rate_factor(elapsed)
            self.optimizer.zero_grad()
            (loss := _loss(nlu, batch) / self.settings.batch_size).backward()
            torch.nn.utils.clip_grad_norm_(nlu.network.parameters(), GRADIENT_NORM, foreach=True)
            self.optimizer.step()
            losses.append(loss.detach())
        if iteration == self.iterations - 1:
            _choose_thresholds(nlu, self._held_out)
        return {"dialogs": self._dialogs, "turns": len(examples), "loss": torch.stack(losses).mean().item()}

    def validation_scores(self) -> dict[str, float]:
        scores = corpus_scores(self.nlu, self._held_out)
        return {f"{measure}/f1": one["f1"] for measure, one in scores.items()}


def _copies(example: Example, count: int, rng: random.Random) -> list[Example]:
    return [_carelessly(with_swapped_values(example, rng), rng) for _ in range(count)]


def _carelessly(example: Example, rng: random.Random) -> Example:
    if example.speaker != "user" or rng.random() >= UNPUNCTUATED_SHARE:
        return example
    bare = without_punctuation(example)
    return bare if split_words(bare.text) else example


def _rate_factor(progress: float) -> float:
    return max(0.0, min(progress / WARM_UP_SHARE, 1.0, 1.5 * (1 - progress)))


def _batches_of_like_length(
    nlu: Nlu, examples: list[Example], size: int, rng: random.Random
) -> list[list[Example]]:
    ordered = sorted(examples, key=lambda example: nlu.batcher.length(example) + 2 * rng.random())
    batches = [ordered[start : start + size] for start in range(0, len(ordered), size)]
    rng.shuffle(batches)
    return batches


def _loss(nlu: Nlu, examples: list[Example]) -> torch.Tensor:
    return nlu.network.loss(*nlu.scores(examples), *nlu.batcher.targets(examples))


def _choose_thresholds(nlu: Nlu, held_out: list[Example]) -> None:
    scores = {}
    for threshold in _THRESHOLDS:
        nlu.network.thresholds = Thresholds(threshold, threshold)
        scores[threshold] = corpus_scores(nlu, held_out)
    nlu.network.thresholds = Thresholds(
        intent=max(scores, key=lambda threshold: scores[threshold]["intent"]["f1"]),
        tag=max(scores, key=lambda threshold: scores[threshold]["tag"]["f1"]),
    )
