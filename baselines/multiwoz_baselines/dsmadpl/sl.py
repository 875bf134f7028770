"""`sl` and `sl-dsmadpl`: behaviour cloning with the weighted logistic loss of eq. 2."""

import hashlib
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

import multiwoz_env
from multiwoz_baselines.dsmadpl.rmsprop import FusedRMSprop
from multiwoz_baselines.rl.networks import OWNER, SYSTEM, USER, Policies
from multiwoz_baselines.rl.trainer import Trainer, seeded, shuffled_batches
from multiwoz_env.corpus.download import find_corpus
from multiwoz_env.files import PathLike

DEMONSTRATIONS = "demonstrations"
_DEMONSTRATED_DIALOGS = 2000


@dataclass(frozen=True)
class Settings:
    seed: int = 0
    epochs: int = 25
    hidden: int = 100
    batch: int = 32
    learning_rate: float = 1e-3
    user_weight: float = 4.0  # the paper's beta: how much more a missed act costs than a spurious one
    system_weight: float = 2.5


@dataclass(frozen=True)
class Examples:
    pairs: multiwoz_env.Pairs
    source: str

    @classmethod
    def of(cls, corpus: PathLike | None) -> "Examples":
        """From a path, from the downloaded corpus (None), or from the scripted pair (`DEMONSTRATIONS`)."""
        if corpus == DEMONSTRATIONS:
            return cls(multiwoz_env.demonstrations(_DEMONSTRATED_DIALOGS), DEMONSTRATIONS)
        try:
            path = find_corpus(corpus)
        except multiwoz_env.InputError as error:
            raise multiwoz_env.InputError(
                f"{error}. Or clone the scripted pair instead, with --corpus {DEMONSTRATIONS}"
            ) from None
        return cls(multiwoz_env.replay_corpus(multiwoz_env.read_corpus(path)), "corpus")

    def origin(self) -> dict[str, Any]:
        digest = hashlib.sha256()
        for array in vars(self.pairs).values():
            digest.update(array.tobytes())
        dialogs = len(np.unique(self.pairs.dialog))
        return {"source": self.source, "dialogs": dialogs, "digest": digest.hexdigest()[:16]}


def describe_origin(origin: dict[str, Any]) -> str:
    if origin.get("source") == DEMONSTRATIONS:
        return f"{origin.get('dialogs')} demonstrations of the scripted pair, not from the corpus"
    return f"{origin.get('dialogs')} dialogs of the {origin.get('source')}"


class Cloning(Trainer):
    """An iteration is an epoch. A domain agent learns from the turns in which it is involved."""

    optimizer: FusedRMSprop

    def __init__(self, method: str, settings: Settings, examples: Examples, device: str = "cpu") -> None:
        self.method, per_domain = method, {"sl": False, "sl-dsmadpl": True}[method]
        self.settings, self.iterations, self.origin = settings, settings.epochs, examples.origin()
        with seeded(settings.seed):
            self.policies = Policies(settings.hidden, per_domain, gated=per_domain)
        self.networks = nn.ModuleDict({"policies": self.policies}).to(device)
        self.optimizer = FusedRMSprop(self.policies.parameters(), settings.learning_rate)
        pairs, self._device, self._dialogs = examples.pairs, device, self.origin["dialogs"]
        mask = pairs.involved[:, OWNER] if per_domain else np.ones_like(pairs.system_actions)
        arrays = {
            USER: (pairs.user_observations, pairs.user_actions, np.ones_like(pairs.user_actions)),
            SYSTEM: (pairs.system_observations, pairs.system_actions, mask),
        }
        self._data = {
            role: [torch.from_numpy(np.ascontiguousarray(array)).to(device) for array in arrays[role]]
            for role in arrays
        }
        self._betas = {
            USER: torch.tensor(settings.user_weight, device=device),
            SYSTEM: torch.tensor(settings.system_weight, device=device),
        }

    def _loss(self, role: str, rows: Tensor) -> Tensor:
        observations, actions, mask = (tensor.index_select(0, rows).float() for tensor in self._data[role])
        logits = self.policies[role](observations)
        return binary_cross_entropy_with_logits(logits, actions, mask, pos_weight=self._betas[role])

    def iterate(self, iteration: int, rng: np.random.Generator) -> dict[str, float]:
        turns, total = len(self._data[USER][0]), 0.0
        for rows in shuffled_batches(turns, self.settings.batch, rng, self._device):
            loss = self._loss(USER, rows) + self._loss(SYSTEM, rows)
            self.optimizer.descend(loss)
            total += loss.item() * len(rows)
        return {"dialogs": self._dialogs, "turns": turns, "loss": total / turns}
