"""The loop around a trainer: progress, validation, logs, and checkpoints that resume exactly."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.utils.tensorboard import SummaryWriter
from tqdm import tqdm

from multiwoz_baselines.rl import ranks
from multiwoz_baselines.rl.checkpoints import MANIFEST, PROGRESS, Checkpoint, load_checkpoint
from multiwoz_baselines.rl.networks import SYSTEM, USER, Policies
from multiwoz_baselines.rl.trainer import Trainer
from multiwoz_env import InputError, evaluate
from multiwoz_env.errors import located
from multiwoz_env.files import PathLike

SELF_PLAY, AGENDA = PAIRINGS = ("self_play", "agenda")
SAVE_SECONDS = 20
_VALIDATIONS = 10
_VALIDATION_DIALOGS = 500
_VALIDATION_SEED = 1
_CURVE_SCORES = ("success", "strict_success", "inform_f1", "turns", "system_acts_per_turn")


class Stopped(KeyboardInterrupt):
    """Training was interrupted, and its checkpoint is saved."""


def play_pairings(policies: Policies, **trial: Any) -> dict[str, dict[str, Any]]:
    """The reports of the system with its own user and with the agenda user."""
    system = policies.greedy(SYSTEM)
    users = {SELF_PLAY: policies.greedy(USER), AGENDA: "agenda"}
    return {pairing: evaluate(user, system, **trial) for pairing, user in users.items()}


def validate(policies: Policies, track: str, dialogs: int) -> dict[str, float]:
    """Scores on generated goals: nothing in training looks at a frozen suite."""
    reports = play_pairings(policies, goals="generated", dialogs=dialogs, seed=_VALIDATION_SEED, track=track)
    return {
        f"{pairing}/{name}": report["overall"][name] or 0.0
        for pairing, report in reports.items()
        for name in _CURVE_SCORES
    }


def describe_scores(scores: dict[str, float]) -> str:
    return ", ".join(f"{name} {scores.get(f'{name}/strict_success', 0):.1%}" for name in PAIRINGS)


@contextmanager
def _deferred_interrupts() -> Iterator[threading.Event]:
    """The first Ctrl-C or SIGTERM only sets the event, so that the iteration can end. A second one acts."""
    event, numbers = threading.Event(), (signal.SIGINT, signal.SIGTERM)
    in_main_thread = threading.current_thread() is threading.main_thread()
    handlers = {number: signal.getsignal(number) for number in numbers if in_main_thread}

    def put_back() -> None:
        for number, handler in handlers.items():
            signal.signal(number, handler)

    def note(*_: Any) -> None:
        event.set()
        put_back()

    for number in handlers:
        signal.signal(number, note)
    try:
        yield event
    finally:
        put_back()


@contextmanager
def _without_denormals() -> Iterator[None]:
    """The optimiser's averages for rare features decay into denormal numbers, which are slow."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


def _resumed(trainer: Trainer, folder: Path) -> Checkpoint:
    """The run so far. Its policies are the trainer's own."""
    settings = asdict(trainer.settings) | {"ranks": ranks.count()}
    progress, curve = dict.fromkeys(PROGRESS, 0), []
    trainer.lay_out_optimizer()
    if (folder / MANIFEST).exists():
        saved = load_checkpoint(folder)
        theirs = {"method": saved.method, **saved.settings, "origin": saved.origin}
        for name, value in {"method": trainer.method, **settings, "origin": trainer.origin}.items():
            if theirs.get(name) != value:
                raise InputError(
                    f"{folder} holds another run: its {name} is {theirs.get(name)!r}, not {value!r}. "
                    "Give the same options to resume it, or another folder with --out"
                )
        with located(folder):
            trainer.restore(saved.policies, saved.training)
        progress, curve = saved.progress, saved.curve
    return Checkpoint(trainer.method, trainer.policies, settings, trainer.origin, progress, curve)


def _save(trainer: Trainer, state: Checkpoint, folder: Path) -> None:
    if not all(parameter.isfinite().all() for parameter in trainer.policies.parameters()):
        raise InputError(f"training diverged, and was not saved to {folder}; try a lower learning rate")
    if not ranks.all_agree(state.digest()):
        raise RuntimeError("the ranks' weights differ")
    state.training.update(trainer.state())
    if ranks.rank() == 0:
        state.save(folder)


def run(trainer: Trainer, folder: PathLike) -> Checkpoint:
    """Train to the end, from the checkpoint in `folder` if there is one. Raises `Stopped` on Ctrl-C.

    An iteration's luck depends on the seed, its number and the rank alone, so a resumed run is the same run.
    """
    folder, leads = Path(folder), ranks.rank() == 0
    state = _resumed(trainer, folder)
    progress, first, last = state.progress, int(state.progress["iterations"]), trainer.iterations
    if not ranks.all_agree(f"{first} {state.digest()}"):
        raise InputError(f"the ranks see different checkpoints in {folder}; copy it to every machine")
    if first >= last:
        return state
    with ExitStack() as stack:
        interrupted = stack.enter_context(_deferred_interrupts())
        stack.enter_context(_without_denormals())
        bar = stack.enter_context(
            tqdm(desc=trainer.method, initial=first, total=last, disable=None if leads else True)
        )
        log = (
            stack.enter_context(SummaryWriter(str(folder / "logs"), purge_step=first + 1)) if leads else None
        )
        saved_at = time.monotonic()
        for done in range(first + 1, last + 1):
            started = time.process_time()
            figures = trainer.iterate(
                done - 1, np.random.default_rng([trainer.settings.seed, done, ranks.rank()])
            )
            # Summed over the ranks, so that all of them save and stop at the same iteration.
            own = [figures.pop("dialogs"), figures.pop("turns"), time.process_time() - started]
            own += [interrupted.is_set(), time.monotonic() - saved_at > SAVE_SECONDS]
            dialogs, turns, seconds, stop, save = ranks.total(torch.tensor(own, dtype=torch.float64)).tolist()
            for name, amount in zip(PROGRESS, (1, int(dialogs), int(turns), seconds), strict=True):
                progress[name] += amount
            if log and done * _VALIDATIONS // last > (done - 1) * _VALIDATIONS // last:
                scores = validate(trainer.policies, trainer.track, _VALIDATION_DIALOGS)
                state.curve.append({"dialogs": progress["dialogs"], **scores})
                bar.set_postfix_str(describe_scores(scores), refresh=False)
                figures |= scores
            if log:
                for name, value in figures.items():
                    log.add_scalar(name, value, done)
            bar.update()
            if stop or save or done == last:
                _save(trainer, state, folder)
                saved_at = time.monotonic()
            if stop:
                raise Stopped(f"Stopped at iteration {done} of {last}, saved in {folder}.")
    return state
