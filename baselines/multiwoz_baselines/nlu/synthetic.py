"""Made-up dialogs: random acts, spoken through templates."""

import random
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from multiwoz_baselines.nlu import random_acts
from multiwoz_baselines.nlu.examples import Example, dialog_examples
from multiwoz_baselines.nlu.values import as_typed
from multiwoz_env.corpus.dialogs import CorpusTurn
from multiwoz_env.ontology import Act
from multiwoz_env.text.nlg import Nlg
from multiwoz_env.text.phrasebook import Phrasebook
from multiwoz_env.text.templates import WORDED_VALUES

DATA_FOLDER = Path(__file__).parents[1] / "data" / "nlu"
PHRASINGS = ("naming", "following", "answering")
_EXCHANGES = 4
_TYPED_SHARE = 0.3
_SINGLE_INTENT_SHARE = 0.2


@cache
def training_phrasebook(name: str) -> Phrasebook:
    return Phrasebook.read(DATA_FOLDER / "phrasings" / f"{name}.toml")


def training_examples(count: int, rng: random.Random, with_context: bool) -> list[Example]:
    """The system speaks its own templates; the user speaks phrasings that are kept for training."""
    dialogs = [list(_training_dialog(rng, with_context)) for _ in range(count // (2 * _EXCHANGES))]
    return dialog_examples(dialogs)


def template_examples(count: int, rng: random.Random) -> list[Example]:
    """Both sides speak the written templates, as in the text game. For measuring, never for training."""
    nlg, dialogs = Nlg(), []
    for _ in range(count // (2 * _EXCHANGES)):
        turns: list[CorpusTurn] = []
        for _ in range(_EXCHANGES):
            if not turns or rng.random() < 0.4:
                domain = random_acts.random_domain(rng)
            turns.append(nlg.turn("user", _named_acts(domain, rng), rng))
            turns.append(nlg.turn("system", random_acts.system_acts(domain, rng), rng))
        dialogs.append(turns)
    return dialog_examples(dialogs)


def _named_acts(domain: str, rng: random.Random) -> list[Act]:
    acts, chance = random_acts.user_acts(domain, rng), rng.random()
    if chance < 0.07:
        return [random_acts.user_courtesy(rng), *acts[: rng.choice((0, 0, 3))]]
    other = random_acts.random_domain(rng)
    return acts[:2] + random_acts.user_acts(other, rng)[:2] if chance < 0.25 and other != domain else acts


def _training_dialog(rng: random.Random, with_context: bool) -> Iterator[CorpusTurn]:
    domain, question, named = "", None, False
    for _ in range(_EXCHANGES):
        chance = rng.random()
        if question:
            phrasing, acts = "answering", [random_acts.user_inform(domain, question[2], rng, 0.15)]
        elif with_context and named and chance < 0.3:
            phrasing, acts = "following", random_acts.user_acts(domain, rng)
        else:
            domain = domain if domain and chance < 0.6 else random_acts.random_domain(rng)
            phrasing, acts = "naming", [] if rng.random() < 0.03 else _named_acts(domain, rng)
        # A turn can lean on its context only while that is about one domain.
        named = {act[0] for act in acts} == {domain}
        phrasebooks = {"user": training_phrasebook(phrasing)}
        nlg = Nlg(multi_intent=rng.random() > _SINGLE_INTENT_SHARE, phrasebooks=phrasebooks)
        yield nlg.turn("user", [_typed(act, rng) for act in acts], rng)

        asks = with_context and named and rng.random() < 0.25
        question = random_acts.system_question(domain, rng) if asks else None
        yield nlg.turn("system", [question] if question else _reply(domain, named, rng), rng)


def _reply(domain: str, one_domain: bool, rng: random.Random) -> list[Act]:
    if rng.random() < 0.01:
        return []
    acts = random_acts.system_acts(domain, rng)
    return acts if one_domain else acts + random_acts.system_acts(random_acts.random_domain(rng), rng)[:3]


def _typed(act: Act, rng: random.Random) -> Act:
    domain, intent, slot, value = act
    if value in WORDED_VALUES or rng.random() >= _TYPED_SHARE:
        return act
    return domain, intent, slot, as_typed(domain, slot, value, rng)
