"""Score the corpus's own dialogs, and set the simulated users beside its people, on its goals.

python scripts/compare_with_people.py CORPUS...
"""

import sys
import tempfile
from collections import Counter
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from tabulate import tabulate

import multiwoz_env
from multiwoz_env.engine.world import load_world
from multiwoz_env.evaluation.evaluate import summary
from multiwoz_env.evaluation.tables import score_table
from multiwoz_env.files import read_records
from multiwoz_env.ontology import DOMAINS
from multiwoz_env.records.transcripts import count_transcripts

Transcript = dict[str, Any]


def user_turns(transcript: Transcript) -> list[list[Any]]:
    return [turn["acts"] for turn in transcript["turns"] if turn["speaker"] == "user"]


def domains(acts: list[Any]) -> set[str]:
    return {act[0] for act in acts} & set(DOMAINS)


def returns(turns: list[list[Any]]) -> bool:
    order = [min(domains(acts)) for acts in turns if len(domains(acts)) == 1]
    return sum(one != other for one, other in pairwise(order)) >= max(len(set(order)), 1)


def act_shares(transcripts: list[Transcript]) -> Counter:
    counts = Counter(tuple(act[:3]) for one in transcripts for acts in user_turns(one) for act in acts)
    return Counter({act: count / counts.total() for act, count in counts.items()})


def habits(transcripts: list[Transcript], people: Counter) -> dict[str, str]:
    dialogs, shares = list(map(user_turns, transcripts)), act_shares(transcripts)
    lengths = np.array([len(acts) for turns in dialogs for acts in turns if domains(acts)])
    kinds = {
        "Two domains in one turn": lambda turns: any(len(domains(acts)) > 1 for acts in turns),
        "Opens with no constraint or request": lambda turns: all(act[2] == "none" for act in turns[0]),
        "Returns to an earlier domain": returns,
    }
    intents = [sum(share for act, share in shares.items() if act[1] == i) for i in ("inform", "request")]
    return {
        "Turns in a dialog": f"{np.mean(list(map(len, dialogs))):.1f}",
        "Acts a turn, farewells aside": f"{lengths.mean():.2f}",
        "Turns of 1 / 2 / 3 / 4 / more acts, %": " / ".join(
            f"{100 * np.mean(np.minimum(lengths, 5) == count):.0f}" for count in range(1, 6)
        ),
        "Informs / requests, % of acts": " / ".join(f"{100 * share:.0f}" for share in intents),
        "Distance from people's acts": f"{(shares - people).total():.2f}",
    } | {
        f"{name}, % of dialogs": f"{100 * np.mean(list(map(kind, dialogs))):.0f}"
        for name, kind in kinds.items()
    }


def main(paths: list[str]) -> None:
    people = [
        {
            "goal": dialog.ordered_goal(),
            "turns": [{"speaker": t.speaker, "acts": t.acts} for t in dialog.turns],
        }
        for path in paths
        for dialog in multiwoz_env.read_corpus(path)
    ]
    print(score_table(summary(count_transcripts(list(enumerate(people)), load_world()))), end="\n\n")
    columns = {"People": habits(people, act_shares(people))}
    with tempfile.TemporaryDirectory() as folder:
        for user in ("population", "agenda"):
            multiwoz_env.evaluate(user, goals=[one["goal"] for one in people], save=Path(folder, user))
            played = [transcript for _, transcript in read_records(Path(folder, user))]
            columns[f"`{user}`"] = habits(played, act_shares(people))
    rows = [[name, *(column[name] for column in columns.values())] for name in columns["People"]]
    print(tabulate(rows, ["", *columns], "github", disable_numparse=True))


if __name__ == "__main__":
    main(sys.argv[1:])
