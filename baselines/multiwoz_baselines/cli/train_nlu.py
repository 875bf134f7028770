"""`multiwoz-env train hcenlu`."""

from dataclasses import replace
from pathlib import Path

import click

from multiwoz_baselines.cli.options import run_options, training
from multiwoz_baselines.devices import find_device
from multiwoz_baselines.nlu.loading import OLD_MANIFEST, load_network
from multiwoz_baselines.nlu.table6 import score_on_corpus
from multiwoz_baselines.nlu.training import RECIPES, NluTrainer, Splits
from multiwoz_baselines.nlu.understanding import Nlu
from multiwoz_baselines.nlu.variants import VARIANTS
from multiwoz_baselines.rl.run import run
from multiwoz_env.corpus.download import find_corpus
from multiwoz_env.corpus.reader import read_corpus
from multiwoz_env.errors import InputError

_EPOCHS_HELP = f"[default: {', '.join(f'{name} {recipe.epochs}' for name, recipe in RECIPES.items())}]"


@click.command("hcenlu")
@click.option("--corpus", type=Path, help="A file, zip or folder.  [default: the downloaded corpus]")
@click.option("--variant", type=click.Choice(list(VARIANTS)), help="[default: that of --start, or tuned]")
@click.option("--epochs", type=click.IntRange(1, 1000), help=_EPOCHS_HELP)
@click.option("--start", metavar="NLU", help="Begin with the weights of this shipped NLU or folder.")
@click.option("--synthetic/--no-synthetic", default=True, help="Add made-up turns, as the text game needs.")
@run_options("nlu-VARIANT")
def hcenlu_command(
    corpus: Path | None,
    variant: str | None,
    epochs: int | None,
    start: str | None,
    synthetic: bool,
    seed: int,
    device: str,
    out: Path | None,
) -> None:
    """Train an NLU on a corpus, and score it on the test split if there is one."""
    earlier = load_network(start) if start else None
    variant = variant or (earlier.variant_name if earlier else "tuned")
    usual = RECIPES.get(variant) or RECIPES["hcenlu" if VARIANTS[variant].bert else "milu"]
    recipe = replace(usual, variant=variant, epochs=epochs or usual.epochs, seed=seed)
    if not synthetic:
        recipe = replace(recipe, synthetic_turns=0, synthetic_per_epoch=(0, 0))
    place, folder = find_device(device), out or Path("runs", f"nlu-{variant}-{seed}")
    if (folder / OLD_MANIFEST).exists():
        raise InputError(
            f"{folder} holds a model already. To go on from it, give --start {folder} and another --out"
        )
    with training():
        splits = Splits.of(read_corpus(find_corpus(corpus)))
        trainer = NluTrainer(splits, recipe, place, start=earlier)
        nlu = Nlu(run(trainer, folder).model, place, trainer.bert)
    click.echo(f"Trained {variant} on {len(splits.training)} dialogs, and saved it in {folder}")
    name, dialogs = ("test", splits.test) if splits.test else ("held-out", splits.held_out)
    scores = ", ".join(
        f"{measure} {100 * one['f1']:.1f}" for measure, one in score_on_corpus(nlu, dialogs).items()
    )
    click.echo(f"F1 on {len(dialogs)} {name} dialogs: {scores}")
