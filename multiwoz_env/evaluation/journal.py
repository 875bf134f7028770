"""The transcripts of a text evaluation, saved one by one so that the run can resume."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from multiwoz_env.engine.scores import column
from multiwoz_env.engine.world import World
from multiwoz_env.errors import InputError
from multiwoz_env.evaluation.saved_runs import saved_lines
from multiwoz_env.evaluation.text_play import Attempt, Played
from multiwoz_env.files import replacing
from multiwoz_env.records.transcripts import count_transcripts
from multiwoz_env.text_game.interruptions import ACCIDENTS


class Journal:
    """The file is left as it is until a dialog has been played."""

    def __init__(self, path: Path, settings: Mapping[str, Any], planned: int) -> None:
        self._path, self._settings, self._planned = path, json.loads(json.dumps(settings)), planned
        self._attempts: list[Attempt] = []  # by line
        self._kept: list[Played] | None = []  # those to write before the first new dialog

    def resume(self, last: Attempt, world: World) -> list[Played]:
        """The saved dialogs that need not be played again."""
        lines = {}
        for place, value in saved_lines(self._path) if self._path.exists() else ():
            run = value["run"]
            attempt = Attempt(run["trial"], run["dialog"])
            for name, own in self._settings.items():
                if (saved := run["settings"].get(name)) != own:
                    raise InputError(
                        f"{place}: played with {name} {str(saved)[:200]}, and this run has {own}"
                    )
            if attempt.dialog > last.dialog or attempt.trial > last.trial:
                raise InputError(
                    f"{place}: dialog {attempt.dialog} of trial {attempt.trial} is beyond this run, "
                    "which may add dialogs and trials but not drop any"
                )
            if value.get("error", {}).get("kind") not in ACCIDENTS:
                lines[attempt] = place, value
        kept = []
        if lines:
            counts = count_transcripts(list(lines.values()), world)
            column(counts, "user")[:] = [value["run"]["user_drawn"] for _, value in lines.values()]
            for (attempt, (_, value)), own_counts in zip(lines.items(), counts, strict=True):
                kept.append(Played(attempt, own_counts, value["run"]["replies"], value))
        self._kept = kept
        return kept

    def _line(self, played: Played) -> bytes:
        self._attempts.append(played.attempt)
        drawn = int(column(played.counts, "user"))
        run = played.attempt._asdict() | {"planned": self._planned, "user_drawn": drawn}
        run["replies"] = played.replies
        return json.dumps(played.transcript | {"run": run | {"settings": self._settings}}).encode() + b"\n"

    def add(self, played: Played) -> None:
        if self._kept is not None:
            with replacing(self._path) as temporary, temporary.open("wb") as file:
                file.writelines(map(self._line, (*self._kept, played)))
            self._kept = None
            return
        with self._path.open("ab") as file:
            file.write(self._line(played))

    def sort(self) -> None:
        """Dialogs that are played at once end in any order."""
        if self._attempts != sorted(self._attempts):
            lines = sorted(
                zip(self._attempts, self._path.read_bytes().splitlines(keepends=True), strict=True)
            )
            with replacing(self._path) as temporary, temporary.open("wb") as file:
                file.writelines(line for _, line in lines)
