"""HCENLU (Yang et al. 2020) and its ablations: from utterances to acts."""

from multiwoz_baselines.nlu.loading import load_nlu
from multiwoz_baselines.nlu.understanding import Nlu

__all__ = ["Nlu", "load_nlu"]
