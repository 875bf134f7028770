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
from multiwoz_env.text.mining import MinedTemplates
from multiwoz_env.text.nlg import Nlg
from multiwoz_env.text.phrasebook import Phrasebook
from multiwoz_env.text.templates import WORDED_VALUES

DATA_FOLDER = Path(__file__).parents[1] / "data" / "nlu"
PHRASINGS = ("naming", "following", "answering")
_EXCHANGES = 4
_TYPED_SHARE = 0.3
_SINGLE_INTENT_SHARE = 0.2
_MINED_SHARE, _MINED_SINGLE_INTENT_SHARE = 0.6, 0.7
_CHOOSING_SHARE = 0.07
# A value of one of these shows which domain is meant.
_TELLING_SLOTS = (
    "depart",
    "department",
    "dest",
    "food",
    "internet",
    "name",
    "parking",
    "stars",
    "stay",
    "type",
)


@cache
def training_phrasebook(name: str) -> Phrasebook:
    return Phrasebook.read(DATA_FOLDER / "phrasings" / f"{name}.toml")


def training_examples(
    count: int, rng: random.Random, with_context: bool, mined: MinedTemplates | None = None
) -> list[Example]:
    """The system speaks its own templates. The user speaks `mined` ones, or phrasings kept for training."""
    dialogs = [list(_training_dialog(rng, with_context, mined)) for _ in range(count // (2 * _EXCHANGES))]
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


def _training_dialog(
    rng: random.Random, with_context: bool, mined: MinedTemplates | None
) -> Iterator[CorpusTurn]:
    domain, question, named = "", None, False
    for _ in range(_EXCHANGES):
        chance = rng.random()
        if question:
            phrasing, acts = "answering", [random_acts.user_inform(domain, question[2], rng, 0.15)]
        elif with_context and named and chance < 0.4:
            phrasing, acts = "following", random_acts.user_acts(domain, rng)
        else:
            domain = domain if domain and chance < 0.6 else random_acts.random_domain(rng)
            phrasing, acts = "naming", [] if rng.random() < 0.03 else _named_acts(domain, rng)
        if acts and not question and rng.random() < _CHOOSING_SHARE:
            acts = acts[: rng.choice((0, 1, 3))] + random_acts.user_choices(domain, rng) or acts
        # A turn can lean on its context only while that is about one domain.
        named = {act[0] for act in acts} == {domain}
        acts = random_acts.with_references([_typed(act, rng) for act in acts], rng)
        yield _user_turn(acts, phrasing, mined if rng.random() < _MINED_SHARE else None, rng)

        asks = with_context and named and rng.random() < 0.25
        question = random_acts.system_question(domain, rng) if asks else None
        nlg = Nlg(multi_intent=rng.random() > _SINGLE_INTENT_SHARE)
        yield nlg.turn("system", [question] if question else _reply(domain, named, rng), rng)


def _user_turn(
    acts: list[Act], phrasing: str, mined: MinedTemplates | None, rng: random.Random
) -> CorpusTurn:
    # Few mined turns say several acts, so they are mostly strung together, one for each act.
    multi_intent = rng.random() > (_MINED_SINGLE_INTENT_SHARE if mined else _SINGLE_INTENT_SHARE)
    turn = Nlg(multi_intent, mined, {"user": training_phrasebook(phrasing)}).turn("user", acts, rng)
    if mined and phrasing == "naming" and not _shows_its_domains(turn):
        return _user_turn(acts, phrasing, None, rng)
    return turn


def _shows_its_domains(turn: CorpusTurn) -> bool:
    nouns = training_phrasebook("naming").nouns
    shown = {domain for domain, intent, slot, _ in turn.acts if intent == "inform" and slot in _TELLING_SLOTS}
    shown |= {domain for domain in nouns if any(noun in turn.text.lower() for noun in nouns[domain])}
    return {act[0] for act in turn.acts} <= {*shown, "general"}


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
