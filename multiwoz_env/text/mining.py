"""Templates mined from a corpus: whole turns, with gaps where their values stood."""

import hashlib
import json
import random
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from multiwoz_env.corpus.dialogs import SPLITS, CorpusDialog, CorpusTurn, expect
from multiwoz_env.database import UNKNOWN, embedded_tables
from multiwoz_env.errors import InputError, located, unknown
from multiwoz_env.files import cache_folder, read_json, write_json
from multiwoz_env.ontology import Act
from multiwoz_env.spelling import NUMBER_WORDS
from multiwoz_env.text.templates import GAP, WORDED_VALUES, Sentence, plain_act, spoken_value

FORMAT_VERSION = 1

# Words that state or point to a value, beyond the database's own.
_VALUE_HINTS = re.compile(
    rf"\d|\b({'|'.join(NUMBER_WORDS)}|twenty|dozen|single|both|couple"
    r"|several|many\b(?<!how many)|few|same|noon|midnight|morning|afternoon|evening|tonight|tomorrow|weekend"
    r"|lunch|dinner|breakfast|center|central|downtown|(north|south|east|west)ern|cheap\w+|moderately"
    r"|inexpensive|affordable|upscale|guest ?houses?|pool|sports|myself|husband|wife"
    r"|free(?! (wi-?fi|internet|parking)))\b",
    re.IGNORECASE,
)
_PROPER_NOUN = re.compile(r"(?<=[\w,}] )(?!I\b)[A-Z]")
_AMENITIES = {"internet": re.compile(r"wi-?fi|internet", re.I), "parking": re.compile(r"parking", re.I)}
_ORDINARY_WORDS = ("yes", "no", "free", "hotel", UNKNOWN)
_LONGEST_VALUE = 8
_TOKENIZED_SPACE = re.compile(r" (?=[,.?!;:]|n't\b|'\w)")


@dataclass(frozen=True)
class MinedTemplates:
    templates: dict[str, list[str]]
    """By signature: a speaker and sorted acts. Gap `{n}` belongs to the n-th of those acts."""

    def sentence(self, speaker: str, acts: Sequence[Act], rng: random.Random) -> Sentence | None:
        ordered = sorted(acts, key=_act_signature)
        choices = self.templates.get(_signature(speaker, ordered))
        return Sentence(rng.choice(choices), ordered) if choices else None

    def count(self) -> int:
        return sum(map(len, self.templates.values()))

    def digest(self) -> str:
        return hashlib.sha256(json.dumps(self.templates, sort_keys=True).encode()).hexdigest()[:16]


def mine_templates(dialogs: Iterable[CorpusDialog]) -> MinedTemplates:
    found: dict[str, set[str]] = {}
    for dialog in dialogs:
        for turn in dialog.turns:
            acts = sorted({plain_act(act) for act in turn.acts}, key=_act_signature)
            if acts and (template := _template(turn, acts)):
                found.setdefault(_signature(turn.speaker, acts), set()).add(template)
    return MinedTemplates({signature: sorted(found[signature]) for signature in sorted(found)})


def mine_into_cache(dialogs: Sequence[CorpusDialog]) -> dict[str, MinedTemplates]:
    """Mine each split for `load_mined`. Dialogs that have no split count as `train`."""
    mined = {}
    for split in SPLITS:
        if chosen := [dialog for dialog in dialogs if (dialog.split or "train") == split]:
            mined[split] = mine_templates(chosen)
            write_json(mined_path(split), {"format": FORMAT_VERSION, "templates": mined[split].templates})
    return mined


def mined_path(split: str) -> Path:
    if split not in SPLITS:
        raise unknown("split", split, SPLITS)
    return cache_folder() / "templates" / f"{split}.json"


def load_mined(split: str) -> MinedTemplates:
    path, remedy = mined_path(split), "run `multiwoz-env data mine`"
    if not path.exists():
        raise InputError(f"no templates have been mined from the {split} split; {remedy}")
    stored = read_json(path)
    with located(path):
        if expect(stored, dict, "the file").get("format") != FORMAT_VERSION:
            raise InputError(f"not in format {FORMAT_VERSION}; {remedy}")
        for signature, templates in expect(stored.get("templates"), dict, "'templates'").items():
            gaps = {str(number) for number, act in enumerate(signature.split()[1:]) if "=" not in act}
            for template in expect(templates, list, signature):
                if set(GAP.findall(expect(template, str, "a template"))) != gaps:
                    raise InputError(f"a template does not fit the acts {signature}; {remedy}")
    return MinedTemplates(stored["templates"])


def baked_value(template: str) -> str | None:
    """A value that the template would say whatever its acts' values are, if there is one."""
    text = GAP.sub("{}", template)
    if hint := _VALUE_HINTS.search(text):
        return hint[0]
    words = re.findall(r"\w+|\{", text.lower())
    for start in range(len(words)):
        for end in range(start + 1, min(start + _LONGEST_VALUE, len(words)) + 1):
            if (phrase := " ".join(words[start:end])) in _database_phrases():
                return phrase
    return None


@cache
def _database_phrases() -> frozenset[str]:
    tables = embedded_tables()
    values = {value for rows in tables.values() for row in rows for value in row.values()}
    values |= {word for row in tables["taxi"] for word in row["car"].split()}
    phrases = {" ".join(re.findall(r"\w+", spoken_value(value).lower())) for value in values}
    phrases -= {*_ORDINARY_WORDS, "the place"}
    # "The junction" is also named without its article, and "museum" in the plural.
    return frozenset(
        {form for phrase in phrases for form in (phrase, f"{phrase}s", phrase.removeprefix("the "))}
    )


def _act_signature(act: Act) -> str:
    return "-".join(act[:3]) + (f"={act[3]}" if act[3] in WORDED_VALUES else "")


def _signature(speaker: str, acts: Sequence[Act]) -> str:
    return " ".join([speaker, *map(_act_signature, acts)])


def _template(turn: CorpusTurn, acts: list[Act]) -> str | None:
    """None unless each value is said just as it is labelled, and nothing that is left names a value."""
    places = {plain_act(span.act): span for span in turn.spans}
    gaps = {number: places.get(act) for number, act in enumerate(acts) if act[3] not in WORDED_VALUES}
    placed = sorted((span.start, span.end, number) for number, span in gaps.items() if span)
    if len(placed) < len(gaps) or "{" in turn.text:
        return None
    template, done = "", 0
    for start, end, number in placed:
        if start < done or turn.text[start:end].lower() != acts[number][3].lower():
            return None
        template += f"{turn.text[done:start]}{{{number}}}"
        done = end
    template = _TOKENIZED_SPACE.sub("", " ".join((template + turn.text[done:]).split()))
    slots = {act[2] for act in acts}
    unlabelled = any(words.search(template) for slot, words in _AMENITIES.items() if slot not in slots)
    return None if unlabelled or _PROPER_NOUN.search(template) or baked_value(template) else template
