"""The loop around a trainer: progress, validation, logs, and checkpoints that resume exactly."""

import json
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import filelock
import numpy as np
import torch
from torch.utils.tensorboard import SummaryWriter
from tqdm import tqdm

from multiwoz_baselines.checkpoints import MANIFEST, Checkpoint, M, Record, copy_tensors, load_checkpoint
from multiwoz_baselines.results import Progress
from multiwoz_baselines.rl import ranks
from multiwoz_baselines.rl.trainer import BaseTrainer
from multiwoz_env import RULES_VERSION, InputError
from multiwoz_env.errors import located
from multiwoz_env.files import PathLike

SAVE_SECONDS = 20
_VALIDATIONS = 10


class Stopped(KeyboardInterrupt):
    """Training was interrupted, and its checkpoint is saved."""


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keep other runs out of `folder`. Rank 0 holds the lock for all ranks, which are refused together."""
    with ExitStack() as stack:
        busy = False
        if ranks.rank() == 0:
            folder.mkdir(parents=True, exist_ok=True)
            try:
                stack.enter_context(filelock.FileLock(folder / ".lock", timeout=0))
            except filelock.Timeout:
                busy = True
        if ranks.total(torch.tensor(int(busy))):
            raise InputError(f"another run is writing to {folder}. Wait for it, or give another --out")
        yield


@contextmanager
def _deferred_interrupts() -> Iterator[threading.Event]:
    """The first Ctrl-C or SIGTERM only sets the event, so that the iteration can end. A second one acts."""

    def note(*_: Any) -> None:
        event.set()
        handlers.close()

    event = threading.Event()
    with ExitStack() as handlers:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                handlers.callback(signal.signal, number, signal.signal(number, note))
        yield event


def _identity(record: Record) -> dict[str, Any]:
    """What makes two runs the same, as JSON would hold it."""
    return json.loads(json.dumps({"method": record.method, **record.settings, "origin": record.origin}))


def _run_so_far(trainer: BaseTrainer[M], folder: Path) -> Checkpoint[M]:
    """The checkpoint in `folder`, to which the trainer is restored, or else a new one."""
    model, training = trainer.trained_model(), trainer.training_state()
    settings = asdict(trainer.settings) | {"ranks": ranks.count()}
    progress = Progress(iterations=0, dialogs=0, turns=0, cpu_seconds=0)
    record = Record(trainer.method, settings, trainer.origin, progress, [], RULES_VERSION)
    if not (folder / MANIFEST).exists():
        return Checkpoint(model, record)
    saved = load_checkpoint(folder, type(model))
    if saved.record.rules_version != RULES_VERSION:
        raise InputError(
            f"{folder} holds a run on version {saved.record.rules_version} of the rules, which cannot go on "
            f"under version {RULES_VERSION}. Give another folder with --out"
        )
    theirs = _identity(saved.record)
    for name, value in _identity(record).items():
        if theirs.get(name) != value:
            raise InputError(
                f"{folder} holds another run: its {name} is {theirs.get(name)!r}, not {value!r}. "
                "Give the same options to resume it, or another folder with --out"
            )
    with located(f"{folder} does not hold the training state of this run"):
        copy_tensors(saved.model.state_dict() | saved.training, model.state_dict() | training)
    return saved


def _save(state: Checkpoint[M], folder: Path) -> None:
    if not all(tensor.isfinite().all() for tensor in (*state.model.parameters(), *state.training.values())):
        raise InputError(f"training diverged, and was not saved to {folder}; try a lower learning rate")
    if not ranks.all_agree(state.model.digest()):
        raise RuntimeError("the ranks' weights differ")
    if ranks.rank() == 0:
        state.save(folder)


def run(trainer: BaseTrainer[M], folder: PathLike) -> Checkpoint[M]:
    """Train to the end, from the checkpoint in `folder` if there is one. Raises `Stopped` on Ctrl-C.

    An iteration's `rng` depends on the seed, its number and the rank alone, so a resumed run is the same run.
    """
    folder, leads = Path(folder), ranks.rank() == 0
    with locked(folder), ExitStack() as stack:
        state = _run_so_far(trainer, folder)
        progress = state.record.progress
        first, last = progress["iterations"], trainer.iterations
        if not ranks.all_agree(f"{first} {state.model.digest()}"):
            raise InputError(f"the ranks see different checkpoints in {folder}; copy it to every machine")
        if first >= last:
            return state
        interrupted = stack.enter_context(_deferred_interrupts())
        torch.set_flush_denormal(True)  # the optimiser's averages for rare features decay into slow denormals
        stack.callback(torch.set_flush_denormal, False)
        bar = tqdm(desc=trainer.method, initial=first, total=last, disable=None if leads else True)
        stack.enter_context(bar)
        log = leads and stack.enter_context(SummaryWriter(str(folder / "logs"), purge_step=first + 1))
        saved_at = time.monotonic()
        for done in range(first + 1, last + 1):
            started, rng = (
                time.process_time(),
                np.random.default_rng([trainer.settings.seed, done, ranks.rank()]),
            )
            figures = trainer.iterate(done - 1, rng)
            # Summed over the ranks, so that all of them save and stop at the same iteration.
            own = [figures.pop("dialogs"), figures.pop("turns"), time.process_time() - started]
            own += [interrupted.is_set(), time.monotonic() - saved_at > SAVE_SECONDS]
            dialogs, turns, seconds, stop, save = ranks.total(torch.tensor(own, dtype=torch.float64)).tolist()
            progress["iterations"] = done
            progress["dialogs"] += int(dialogs)
            progress["turns"] += int(turns)
            progress["cpu_seconds"] += seconds
            if log:
                if done * _VALIDATIONS // last > (done - 1) * _VALIDATIONS // last:
                    scores = trainer.validation_scores()
                    state.record.curve.append({"dialogs": progress["dialogs"], **scores})
                    bar.set_postfix_str(trainer.describe_scores(scores), refresh=False)
                    figures |= scores
                for name, value in figures.items():
                    log.add_scalar(name, value, done)
            bar.update()
            if stop or save or done == last:
                state = replace(state, model=trainer.trained_model(), training=trainer.training_state())
                _save(state, folder)
                saved_at = time.monotonic()
            if stop:
                raise Stopped(f"Stopped at iteration {done} of {last}, saved in {folder}.")
    return state
