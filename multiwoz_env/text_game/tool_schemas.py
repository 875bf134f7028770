"""What a language model is told: its task, and the tools as JSON schemas in the OpenAI format."""

import re
from typing import Any

from multiwoz_env.database import UNKNOWN
from multiwoz_env.encoding.codes import FIELD_OF
from multiwoz_env.engine.world import World
from multiwoz_env.ontology import BOOKED_DOMAINS, BOOKING_SLOTS, ROW_SLOTS, SEARCH_SLOTS, goal_spelling
from multiwoz_env.records.transcripts import ROW_KEYS

PAGE_SIZE = 5
MAX_LISTED_VALUES = 30

SYSTEM_PROMPT = """\
You work at a city's tourist information desk. You help a customer with attractions, hotels, restaurants, \
trains, taxis, the hospital and the police.

- Take every fact from the tools, and invent none. The customer cannot see your tool calls or their results.
- Search with all that the customer has told you. If nothing matches, say so; the customer will think again.
- Recommend one venue by its name, or one train by its id, and keep to it while it suits the customer. \
Never list more than four: the customer takes in nothing of a longer list.
- Answer what is asked, briefly and in plain English. Do not add facts that were not asked for.
- Book only when the customer wants it, and ask for any missing detail first. Only a booking tool makes a \
booking. Give the reference that it returns, or for a taxi the car and phone number.
- If a booking is refused, say so. If the customer changes a booked detail, book again.
- "The same day" or "from the hotel" refers to something earlier in the conversation."""

SEARCHED_SLOTS = {domain: SEARCH_SLOTS[domain] for domain in ROW_SLOTS} | {
    "train": (*SEARCH_SLOTS["train"], "id")
}
BOOKED_SLOTS = {domain: (*ROW_KEYS[domain], *BOOKING_SLOTS[domain]) for domain in BOOKED_DOMAINS} | {
    "taxi": SEARCH_SLOTS["taxi"]
}
TOOLS = {
    f"{verb}_{domain}": (verb, domain)
    for verb, domains in (("search", SEARCHED_SLOTS), ("book", BOOKED_SLOTS))
    for domain in domains
}

_BOOKING_RESULT = "Returns the reference, or booked: false if it is refused. Replaces an earlier booking."
_DESCRIPTIONS = {
    "search_attraction": "Find attractions.",
    "search_hospital": "Find the hospital's departments.",
    "search_hotel": "Find hotels and guest houses.",
    "search_police": "Find the police station.",
    "search_restaurant": "Find restaurants.",
    "search_train": "Find trains.",
    "book_hotel": f"Book a hotel. {_BOOKING_RESULT}",
    "book_restaurant": f"Book a table. {_BOOKING_RESULT}",
    "book_train": f"Book a train as search_train gave it; ids alone repeat. {_BOOKING_RESULT}",
    "book_taxi": "Book a taxi. Leave out what the customer left open. Returns the car and its phone number.",
}
# By slot, or by tool and slot.
_MEANINGS: dict[Any, str] = {
    "area": "The part of town",
    "arrive": "The latest arrival, as HH:MM",
    "day": "The day of the week",
    "depart": "Where it leaves from",
    "department": "The department's name",
    "dest": "Where it goes",
    "food": "The cuisine",
    "id": "The train's id",
    "internet": "Whether it has wifi",
    "leave": "The earliest departure, as HH:MM",
    "name": "Its name",
    "parking": "Whether it has parking",
    "people": "How many people",
    "price": "The price range",
    "stars": "The exact number of stars",
    "stay": "How many nights",
    "time": "The time, as HH:MM",
    "type": "The kind of place",
    ("book_hotel", "day"): "The day of arrival",
    ("book_taxi", "leave"): "The time of departure, as HH:MM",
    ("book_train", "leave"): "This train's own time of departure, as HH:MM",
}
_COUNTED_SLOTS = ("people", "stay")
# Users also want foods that no row has, and an enum would force a model to search for another.
_CLOSED_SLOTS = ("area", "day", "depart", "dest", "internet", "parking", "price", "stars", "type")


def tool_spelling(domain: str, slot: str) -> str:
    """A slot's name in a tool's arguments and results: MultiWOZ's own, in snake case."""
    return re.sub(r" |(?<=[a-z])(?=[A-Z])", "_", goal_spelling(domain, slot)).lower()


def _parameter(world: World, tool: str, slot: str) -> dict[str, Any]:
    domain, meaning = TOOLS[tool][1], _MEANINGS.get((tool, slot)) or _MEANINGS[slot]
    if slot in _COUNTED_SLOTS:
        return {"type": "integer", "description": meaning, "minimum": 1}
    if slot in _CLOSED_SLOTS and domain != "taxi":
        values = [world.codec.decode(value, {}) for value in world.codec.options[FIELD_OF[domain, slot]]]
        if 0 < len(values) <= MAX_LISTED_VALUES:
            return {"type": "string", "description": meaning, "enum": sorted(values)}
    if slot == "food":
        foods = sorted({row[slot] for row in world.tables[domain]} - {UNKNOWN})[:MAX_LISTED_VALUES]
        meaning += f", such as {', '.join(foods)}" * bool(foods)
    return {"type": "string", "description": meaning}


def _schema(world: World, tool: str) -> dict[str, Any]:
    (verb, domain), description = TOOLS[tool], _DESCRIPTIONS[tool]
    slots = (SEARCHED_SLOTS if verb == "search" else BOOKED_SLOTS)[domain]
    properties = {tool_spelling(domain, slot): _parameter(world, tool, slot) for slot in slots}
    required = list(properties) if verb == "book" and domain != "taxi" else []
    if verb == "search":
        description += f" Give only what the customer wants. Returns the count and a page of {PAGE_SIZE}."
        properties["page"] = {"type": "integer", "description": "The page, from 1", "minimum": 1}
    parameters = {"type": "object", "properties": properties, "required": required}
    return {
        "type": "function",
        "function": {"name": tool, "description": description, "parameters": parameters},
    }


def tool_schemas(world: World) -> list[dict[str, Any]]:
    """Their enums hold the values of this database."""
    return [_schema(world, tool) for tool in TOOLS]
