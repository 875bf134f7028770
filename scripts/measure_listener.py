"""How much of what the corpus's wizards wrote does the text game's user hear as their labels have it?

python scripts/measure_listener.py CORPUS [--split test] [--show phone,nooffer]
"""

from collections import Counter
from collections.abc import Iterable

import click
from tabulate import tabulate

from multiwoz_env.corpus.reader import read_corpus
from multiwoz_env.engine.world import World, load_world
from multiwoz_env.ontology import Act
from multiwoz_env.text_game.game import lexicon_of
from multiwoz_env.text_game.listener import understand
from multiwoz_env.text_game.topics import Context

_TELLING = ("inform", "recommend", "offerbook", "offerbooked", "book")
_SLOTS = ("name", "id", "addr", "post", "phone", "ref", "car", "fee", "ticket", "time", "leave", "arrive")
_SLOTS += ("area", "price", "food", "type", "stars", "internet", "parking")


def _meaning(acts: Iterable[Act], world: World, strings: dict) -> set[tuple[str, int]]:
    """Slots with their values, and refusals. Labels often leave the domain of a booking open."""
    rows = [act for act in acts if act[1] in _TELLING and act[2] in _SLOTS]
    told = {
        (act[2], int(world.codec.encode_turns([[act]], lambda _: strings)[0]["value"][0])) for act in rows
    }
    return told | {(act[1], 0) for act in acts if act[1] in ("nooffer", "nobook")}


@click.command(help=__doc__)
@click.argument("corpus")
@click.option("--split", default="test")
@click.option("--show", default="", help="Print the turns in which these slots differ from the labels.")
def main(corpus: str, split: str, show: str) -> None:
    world, counts = load_world(), Counter[tuple[str, str]]()
    for dialog in (dialog for dialog in read_corpus(corpus) if dialog.split == split):
        for number, turn in enumerate(dialog.turns):
            if turn.speaker == "system":
                context, strings = Context.after([one.acts for one in dialog.turns[:number]]), {}
                acts = understand(turn.text, context, lexicon_of(world))
                heard, meant = (_meaning(each, world, strings) for each in (acts, turn.acts))
                for name, facts in (("heard", heard), ("meant", meant), ("both", heard & meant)):
                    counts.update((slot, name) for own, _ in facts for slot in (own, "all"))
                if slots := {slot for slot, _ in heard ^ meant} & set(show.split(",")):
                    differing = [[act for act in each if slots & set(act[1:3])] for each in (acts, turn.acts)]
                    click.echo("{}\n  heard {}\n  meant {}".format(turn.text, *differing))
    rows = [
        [slot, counts[slot, "meant"], *(counts[slot, "both"] / counts[slot, of] for of in ("heard", "meant"))]
        for slot in (*_SLOTS, "nooffer", "nobook", "all")
    ]
    click.echo(tabulate(rows, ["slot", "labels", "precision", "recall"], "github", floatfmt=".2f"))


if __name__ == "__main__":
    main()
