"""One small dialog, written for the tests, in each layout that the corpus reader takes."""

import json
import zipfile


def official_dialog():
    return {
        "goal": {
            "message": ["Find a hotel"],
            "topic": {"hotel": False},
            "taxi": {},
            "hotel": {
                "info": {"pricerange": "cheap", "area": "north"},
                "fail_info": {},
                "book": {"people": "2", "day": "friday", "stay": "3", "invalid": False},
                "fail_book": {"stay": "4"},
                "reqt": ["postcode"],
            },
        },
        "log": [
            {
                "text": "Any cheap lodging up north , for two ?",
                "dialog_act": {"Hotel-Inform": [["Price", "cheap"], ["Area", "north"], ["People", "2"]]},
                "span_info": [
                    ["Hotel-Inform", "Price", "cheap", 1, 1],
                    ["Hotel-Inform", "Area", "north", 4, 4],
                    ["Hotel-Inform", "People", "2", 7, 7],
                ],
            },
            {
                "text": "Done , quote AB12CD34 . Which day , though ?",
                "dialog_act": {"Booking-Book": [["Ref", "AB12CD34"]], "Booking-Request": [["Day", "?"]]},
                "span_info": [["Booking-Book", "Ref", "AB12CD34", 3, 3]],
            },
        ],
    }


def unified_act(domain, intent, slot, value=None, **place):
    return {"domain": domain, "intent": intent, "slot": slot} | ({"value": value} if value else {}) | place


def unified_dialog():
    informs = {
        "price range": "cheap",
        "area": "north",
        "book people": "2",
        "book day": "friday",
        "book stay": "4|3",
    }
    return {
        "dialogue_id": "multiwoz21-validation-0",
        "original_id": "D0.json",
        "data_split": "validation",
        "goal": {
            "description": "Find a hotel",
            "inform": {"hotel": informs},
            "request": {"hotel": {"postcode": ""}},
        },
        "turns": [
            {
                "speaker": "user",
                "utterance": "Any cheap lodging up north , for two ?",
                "dialogue_acts": {
                    "categorical": [
                        unified_act("hotel", "inform", "price range", "cheap"),
                        unified_act("hotel", "inform", "area", "north"),
                    ],
                    "non-categorical": [unified_act("hotel", "inform", "book people", "2", start=33, end=36)],
                },
            },
            {
                "speaker": "system",
                "utterance": "Done , quote AB12CD34 . Which day , though ?",
                "dialogue_acts": {
                    "non-categorical": [unified_act("hotel", "inform", "ref", "AB12CD34", start=13, end=21)],
                    "binary": [unified_act("hotel", "request", "book day")],
                },
            },
        ],
    }


def official_corpus(count=1, prefix="D"):
    return {f"{prefix}{number}": official_dialog() for number in range(count)}


def write_zip(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, value in members.items():
            archive.writestr(name, value if isinstance(value, str) else json.dumps(value))
    return path
