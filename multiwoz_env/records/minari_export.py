"""Writing episodes as a local Minari dataset."""

import dataclasses
import os
import shutil
import uuid
from pathlib import Path

import gymnasium
import numpy as np

from multiwoz_env.errors import InputError
from multiwoz_env.files import cleaned_up
from multiwoz_env.plugins import load_optional
from multiwoz_env.records.episodes import Episodes
from multiwoz_env.versions import RULES_VERSION


def new_dataset_folder(dataset_id: str) -> Path:
    """Where Minari keeps a dataset of this id, which must be free."""
    load_optional("minari.dataset._storages.hdf5_storage", "minari")
    from minari.dataset.minari_dataset import parse_dataset_id
    from minari.storage import get_dataset_path

    try:
        parse_dataset_id(dataset_id)
    except (TypeError, ValueError):
        raise InputError(f"a Minari dataset's id reads like multiwoz/rule-v0; not {dataset_id!r}") from None
    folder = get_dataset_path(dataset_id)
    if os.path.lexists(folder):
        raise InputError(f"{folder} exists; give another version, or first run: minari delete {dataset_id}")
    return folder


def export_minari(episodes: Episodes, dataset_id: str) -> Path:
    """Write a dataset for `minari.load_dataset(dataset_id)`, and return its folder. It appears only whole."""
    if not isinstance(episodes, Episodes):
        raise InputError(
            f"expected all that collect_episodes or corpus_episodes gave, not a {type(episodes).__name__}"
        )
    folder = new_dataset_folder(dataset_id)
    import minari
    from minari.data_collector import EpisodeBuffer
    from minari.dataset.minari_storage import MinariStorage

    options = {
        name: os.fspath(value) if isinstance(value, os.PathLike) else value
        for name, value in episodes.env_options.items()
    }
    folder.parent.mkdir(parents=True, exist_ok=True)
    temporary = folder.with_name(f".{uuid.uuid4().hex[:8]}-{folder.name}")  # Minari lists no hidden folders
    with cleaned_up(lambda: shutil.rmtree(temporary, ignore_errors=True)):
        temporary.mkdir()
        storage = MinariStorage.new(
            temporary / "data",
            gymnasium.spaces.Box(0, 1, episodes.observations.shape[1:], np.float32),
            gymnasium.spaces.MultiBinary(episodes.actions.shape[1]),
            dataclasses.replace(gymnasium.spec(episodes.env_id), kwargs=options),
        )
        storage.update_metadata(
            {
                "dataset_id": dataset_id,
                "minari_version": minari.__version__,
                "algorithm_name": episodes.source,
                "rules_version": RULES_VERSION,
            }
        )
        storage.update_episodes(
            EpisodeBuffer(
                observations=episode.observations.astype(np.float32),
                actions=episode.actions.astype(np.int8),
                rewards=episode.rewards,
                terminations=episode.terminals,
                truncations=np.zeros_like(episode.terminals),  # the turn limit is part of the game
            )
            for episode in episodes
        )
        verdicts = zip(episodes.ids.tolist(), episodes.strict_success.tolist(), strict=True)
        storage.update_episode_metadata({"dialog_id": name, "strict_success": met} for name, met in verdicts)
        temporary.rename(folder)  # fails if another process has written the dataset meanwhile
    return folder
