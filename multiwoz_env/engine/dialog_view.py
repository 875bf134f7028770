"""One dialog of a batch, read in words."""

import copy
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from multiwoz_env.core.state import NO_ROW
from multiwoz_env.encoding import codes
from multiwoz_env.encoding.codec import Strings
from multiwoz_env.encoding.goals import Goal
from multiwoz_env.engine.suites import decoded_goal
from multiwoz_env.engine.world import World
from multiwoz_env.ontology import (
    AGENTS,
    BOOKED_DOMAINS,
    BOOKING_SLOTS,
    DOMAINS,
    REQUEST_SLOTS,
    ROLES,
    SEARCH_SLOTS,
    Act,
)

# What a ledger entry holds beside its row.
ENTRY_SLOTS = {domain: (*BOOKING_SLOTS[domain], "ref") for domain in BOOKED_DOMAINS} | {
    "taxi": (*SEARCH_SLOTS["taxi"], *REQUEST_SLOTS["taxi"])
}


@dataclass
class Words:
    """What a dialog holds as strings."""

    serial: int
    strings: Strings
    # Acts from outside as they were spelt, by "said" or "heard" and the utterance's number.
    spelt: dict[tuple[str, int], list[Act]] = field(default_factory=dict)
    texts: list[str] = field(default_factory=list)  # of a game in English
    tool_calls: dict[int, list[dict[str, Any]]] = field(default_factory=dict)  # by the utterance to come


class DialogView:
    """It follows the dialog as it goes on, until the row starts another."""

    def __init__(self, record: np.void, log: np.ndarray, words: Words, world: World) -> None:
        self._record, self._log, self._words, self.world = record, log, words, world
        self.serial, self.texts = words.serial, words.texts

    @property
    def utterances(self) -> int:
        return int(self._record["utterances"])

    @property
    def running(self) -> bool:
        return bool(self._record["running"])

    @property
    def truncated(self) -> bool:
        return bool(self._record["truncated"])

    @property
    def salt(self) -> int:
        """A number that depends on the seed and the dialog's number alone."""
        return int(self._record["salt"])

    @property
    def booking_domain(self) -> str | None:
        """The hotel or restaurant that `booking-*` acts are about."""
        domains = int(self._record["system"]["booking_domain"])
        return DOMAINS[domains.bit_length() - 1] if domains else None

    def goal(self, in_words: bool = False) -> Goal:
        return decoded_goal(self._record["goal"], self.world, self._words.strings, in_words)

    def acts(self, utterance: int, part: str = "said") -> list[Act]:
        """What was "said" or "heard" in one utterance of a recorded dialog."""
        exchange = self._log[utterance]
        part = part if exchange["altered"] else "said"
        if (part, utterance) in self._words.spelt:
            return self._words.spelt[part, utterance]
        return self._decoded(exchange[part]["acts"][: exchange[part]["count"]])

    def _decoded(self, acts: np.ndarray) -> list[Act]:
        return self.world.codec.decode_acts(acts, self._words.strings)

    def last_heard(self) -> list[Act]:
        """What the side that is due has just heard."""
        return self.acts(self.utterances - 1, "heard") if self.utterances else []

    def turns(self, first: int = 0) -> list[dict[str, Any]]:
        """The utterances from this one on, as transcripts hold them."""
        log, words, turns = self._log[first : self.utterances], self._words, []
        counts, rows = log["said"]["count"].tolist(), log["said"]["acts"]
        flags = zip(*(log[name].tolist() for name in ("altered", "answered", "ended")), strict=True)
        for place, (altered, answered, ended) in enumerate(flags):
            number = first + place
            said = words.spelt.get(("said", number)) or self._decoded(rows[place, : counts[place]])
            turn: dict[str, Any] = {"speaker": ROLES[number % 2], "acts": list(map(list, said))}
            if altered and (heard := self.acts(number, "heard")) != said:
                turn["heard"] = list(map(list, heard))
            if answered:
                turn["answered"] = [
                    [*names, codes.FIELD_NAMES[log[place]["source"][field]][0]]
                    for field, names in enumerate(codes.FIELD_NAMES)
                    if answered >> field & 1
                ]
            if number in words.tool_calls:
                turn["tool_calls"] = self.tool_calls(number)
            if self.texts:
                turn["text"] = self.texts[number] if number < len(self.texts) else ""
            if ended:
                turn["end"] = True
            turns.append(turn)
        return turns

    def record_tool_call(self, name: str, arguments: Any, result: dict[str, Any]) -> None:
        """A dialog that is over stays as it is."""
        if self.running:
            call = {"name": name, "arguments": arguments, "result": result}
            self._words.tool_calls.setdefault(self.utterances, []).append(call)

    def tool_calls(self, utterance: int) -> list[dict[str, Any]]:
        """Those that the system made before this utterance, which may be still to come."""
        calls = self._words.tool_calls.get(utterance)
        return copy.deepcopy(calls) if calls else []

    def is_goodbye(self, utterance: int) -> bool:
        return bool(self._log[utterance]["ended"])

    def rewards(self, utterance: int) -> dict[str, float]:
        return dict(zip(AGENTS, self._log[utterance]["payments"].tolist(), strict=False))

    def offered(self, domain: str) -> int | None:
        """The position in its table of the row on offer."""
        row = int(self._record["domain"]["offered"][DOMAINS.index(domain)])
        return None if row == NO_ROW else row - self.world.first_row(domain)

    def ledger(self) -> dict[str, tuple[int, dict[str, str | None]]]:
        """Each booked domain's row, as a position in its table (0 for the taxi), and details."""
        record, entries = self._record, {}
        booked, ledger = int(record["ledger_domains"]), record["ledger"].tolist()
        for domain, slots in ENTRY_SLOTS.items():
            index = DOMAINS.index(domain)
            if booked >> index & 1:
                values = {slot: ledger[codes.FIELD_OF[domain, slot]] for slot in slots}
                entries[domain] = (
                    int(record["domain"]["booked"][index]) - self.world.first_row(domain),
                    {slot: self.spelling(value) if value else None for slot, value in values.items()},
                )
        return entries

    def spelling(self, value: int) -> str:
        return self.world.codec.decode(value, self._words.strings)
