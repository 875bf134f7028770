"""HCEDS (Yang et al. 2020): HCENLU, the refined rule policy and multi-intent NLG."""

from multiwoz_baselines.nlu import load_nlu
from multiwoz_env import Pipeline
from multiwoz_env.files import PathLike


def load_text_system(nlu: PathLike = "hcenlu") -> Pipeline:
    return Pipeline(load_nlu(nlu))
