"""A database's strings as numbered words, and finding them under other spellings."""

from collections import defaultdict
from collections.abc import Collection

from multiwoz_env.encoding.codes import PAYLOAD, WORD
from multiwoz_env.spelling import PLACE_SLOTS, is_comparison, value_keys, value_words

_OMITTED_LABELS = {
    "and",
    "bed",
    "breakfast",
    "cambridge",
    "guest",
    "guesthouse",
    "hotel",
    "house",
    "restaurant",
}
_ADDED_LABELS = _OMITTED_LABELS | {"cinema", "college", "museum", "nightclub", "theatre"}


def _group(slot: str) -> str:
    return "place" if slot in PLACE_SLOTS else slot


class Vocabulary:
    """Strings that differ in more than letter case are different words."""

    def __init__(self) -> None:
        self._texts: list[str] = []
        self._by_key: dict[tuple[str, int, str], list[int]] = defaultdict(list)  # group, looseness, key
        self._names_starting: dict[str, list[int]] = defaultdict(list)

    def text(self, word: int) -> str:
        return self._texts[word & PAYLOAD]

    def add(self, slot: str, text: str) -> int:
        if same := self._by_key.get((_group(slot), 0, text.casefold())):
            return same[0]
        word = WORD + len(self._texts)
        self._texts.append(text)
        for looseness, key in enumerate(value_keys(slot, text)):
            self._by_key[_group(slot), looseness, key].append(word)
        if slot in PLACE_SLOTS:
            parts = value_words(slot, text)
            for length in range(1, len(parts)):
                self._names_starting["".join(parts[:length])].append(word)
        return word

    def find(self, slot: str, text: str, among: Collection[int] | None = None) -> list[int]:
        """The words that `text` spells most closely."""
        for looseness, key in enumerate(value_keys(slot, text)):
            words = self._by_key.get((_group(slot), looseness, key), ())
            if found := [word for word in words if among is None or word in among]:
                return found
        return []

    def find_name(self, text: str, among: Collection[int], *, any_ending: bool) -> list[int]:
        """The names that start with `text`; else those that it only adds a label to, such as "hotel"."""
        if is_comparison("name", text):
            return []
        parts = value_words("name", text)
        found = [
            name
            for name in self._names_starting.get("".join(parts), ())
            if name in among
            and (any_ending or _OMITTED_LABELS.issuperset(value_words("name", self.text(name))[len(parts) :]))
        ]
        while not found and parts and parts.pop() in _ADDED_LABELS:
            found = self.find("name", " ".join(parts), among)
        return found
