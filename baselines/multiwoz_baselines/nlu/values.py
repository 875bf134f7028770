"""Random values for made-up sentences: the database's, and the ways in which people type them."""

import random
import string
from functools import cache

from multiwoz_env.database import ABSENT_FOODS, embedded_tables
from multiwoz_env.encoding.codes import FIELD_OF, KINDRED_SLOTS
from multiwoz_env.ontology import VENUES
from multiwoz_env.spelling import DAYS, NUMBER_WORDS, is_time_slot

# Rarer wishes, many of which are foods only in context.
_RARE_FOODS = (
    "austrian, barbeque, basque, bistro, canapes, catalan, christmas, corsica, creative, crossover, "
    "eastern european, english, eritrean, fusion, latin american, light bites, middle eastern, "
    "modern american, north african, north indian, romanian, scandinavian, singaporean, south indian, "
    "steakhouse, sushi, traditional, tuscan, venetian, world"
)
# Table 6's variants were trained without these two, and a seed should draw the same sentences again.
_FOODS = sorted({*ABSENT_FOODS, *_RARE_FOODS.split(", ")} - {"barbecue", "ethiopian"})
_SHARED = {
    "area": ("area", "area", "part of town"),
    "day": ("day",),
    "people": ("group", "group of people", "number of people", "party"),
    "price": ("price range",),
    "time": ("time",),
}
_TYPED = {
    "centre": ("center", "city center", "city centre", "town centre", "centre of town"),
    "cheap": ("inexpensive",),
    "concerthall": ("concert hall",),
    "guesthouse": ("guest house",),
    "nightclub": ("night club",),
    "swimmingpool": ("swimming pool",),
    "theatre": ("theater",),
}


@cache
def _column(domain: str, slot: str) -> tuple[str, ...]:
    return tuple(sorted({row[slot] for row in embedded_tables().get(domain, ()) if slot in row}))


def random_value(domain: str, slot: str, rng: random.Random) -> str | None:
    """A value as the game spells it, or None for a slot that has no list of values."""
    if is_time_slot(domain, slot):
        minute = rng.choice((0, 15, 30, 45, rng.randrange(60), rng.randrange(60)))
        return f"{rng.randint(1, 24):02d}:{minute:02d}"
    match domain, slot:
        case _, "ref":
            return "".join(rng.choices(string.ascii_uppercase + string.digits, k=8))
        case _, "day":
            return rng.choice(DAYS)
        case _, "people" | "stay":
            return str(rng.randint(1, 8))
        case _, "stars":
            return str(rng.randint(0, 5))
        case _, "choice":
            return str(rng.randint(1, rng.choice((5, 10, 40, 110, 3000 if domain == "train" else 20))))
        case "taxi", "phone":
            return "".join(rng.choices(string.digits, k=11))
        case ("taxi", "depart" | "dest") | ("booking", "name"):
            return rng.choice(_column(rng.choice(VENUES[domain == "booking" :]), "name"))
        case "restaurant", "food" if rng.random() < 0.3:
            return rng.choice(_FOODS)
    return rng.choice(_column(domain, slot) or (None,))


def random_reference(domain: str, slot: str, rng: random.Random) -> str | None:
    """Words that take a value from another domain, or None for a slot that has none to take."""
    kindred = KINDRED_SLOTS.get((domain, slot))
    if kindred is None:
        return None
    sources = [other for other, name in FIELD_OF if name == kindred and other in (*VENUES, "train")]
    source = rng.choice([other for other in sources if other != domain])
    if kindred == "name":
        return f"{rng.choice(('the', 'the', 'the', 'my'))} {source}"
    same = f"same {rng.choice(_SHARED[kindred])}"
    return rng.choice(
        (*[f"{same} as the {source}"] * 3, f"the {same} as the {source}", f"the {same}", "the same")
    )


def as_typed(domain: str, slot: str, value: str, rng: random.Random) -> str:
    """The value as a person might type it: "7pm", "two", "city center"."""
    if is_time_slot(domain, slot):
        hour, minute = map(int, value.split(":"))
        clock, half = (hour - 1) % 12 + 1, "am" if hour % 24 < 12 else "pm"
        short = (f"{clock}{half}", f"{clock}{half}", f"{clock} {half}", f"{clock}:{minute:02d}{half}")
        return rng.choice((*short, *short, f"{clock}:{minute:02d} {half}", f"{hour}:{minute:02d}", "noon"))
    if slot in ("people", "stay", "stars"):
        return NUMBER_WORDS[int(value)]
    if slot in ("name", "depart", "dest"):
        return value.replace("'", "").removeprefix("the ").removesuffix(" restaurant")
    return rng.choice(_TYPED.get(value, (value,)))
