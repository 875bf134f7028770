"""Dialogs in words: reading their goals and acts, and letting acts in from outside."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from multiwoz_env.encoding import codes
from multiwoz_env.encoding.codec import Strings, checked_acts
from multiwoz_env.encoding.goals import Goal, decode_goal
from multiwoz_env.engine.dialogs import Dialogs
from multiwoz_env.engine.kernels import HEAR, REPLACE_HEARD, SAY_ACTS, SPEAK_ACTIONS, TRANSMIT
from multiwoz_env.errors import InputError, ResetNeeded
from multiwoz_env.ontology import BOOKED_DOMAINS, BOOKING_SLOTS, DOMAINS, REQUEST_SLOTS, SEARCH_SLOTS, Act

# What a ledger entry holds beside its row.
ENTRY_SLOTS = {domain: BOOKING_SLOTS[domain] for domain in BOOKED_DOMAINS} | {
    "taxi": (*SEARCH_SLOTS["taxi"], *REQUEST_SLOTS["taxi"])
}


@dataclass
class _Words:
    """What one dialog holds as strings."""

    dialog: tuple[int, int]
    strings: Strings
    # Acts from outside as they were spelt, by "said" or "heard" and the utterance's number.
    raw: dict[tuple[str, int], list[Act]] = field(default_factory=dict)


class Talk(Dialogs):
    """`say` is a whole utterance from outside. `speak` and `hear` are its halves, for a channel."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._words: dict[int, _Words] = {}

    def _words_of(self, row: int) -> _Words:
        dialog = self.dialog_id(row)
        if row not in self._words or self._words[row].dialog != dialog:
            record = self.records[row]
            suite = self.given_suites[row] if record["given_goal"] else self.suite
            self._words[row] = _Words(
                dialog, dict(suite.strings[record["goal"]["position"]]) if len(suite) else {}
            )
        return self._words[row]

    def strings(self, row: int) -> Strings:
        return self._words_of(row).strings

    def text(self, row: int, utterance: int) -> str | None:
        """The words that were spoken, in a game that is played in text."""
        return None

    def goal(self, row: int) -> Goal:
        if not self.records["episode"][row]:
            raise ResetNeeded("there is no dialog yet: call reset() first")
        return decode_goal(self.records["goal"][row], self.world.codec, self._words_of(row).strings)

    def acts(self, row: int, utterance: int, part: str = "said") -> list[Act]:
        """What was "said" or "heard" in one utterance of a recorded dialog."""
        exchange, words = self.log[row, utterance], self._words_of(row)
        part = part if exchange["altered"] else "said"
        if (part, utterance) in words.raw:
            return words.raw[part, utterance]
        return self.world.codec.decode_acts(exchange[part]["acts"][: exchange[part]["count"]], words.strings)

    def last_heard(self, row: int) -> list[Act]:
        """What the side that is due has just heard."""
        utterances = int(self.records["utterances"][row])
        return self.acts(row, utterances - 1, "heard") if utterances else []

    def _relay(self, stages: int, rows: np.ndarray | None, turns: Sequence[Any], ended: Any = False) -> None:
        rows = self.checked_rows(rows)
        if not self.records["running"][rows].all():
            raise ResetNeeded("a dialog is over or has not started: call reset()")
        assert self.recording or (stages & HEAR and stages & (SAY_ACTS | SPEAK_ACTIONS)), "halves need a log"
        checked = list(map(checked_acts, turns))
        encoded: list[Any] = []
        offsets = [0]
        if stages & (SAY_ACTS | REPLACE_HEARD):
            part = "said" if stages & SAY_ACTS else "heard"
            for row, number, acts in zip(
                rows.tolist(), self.records["utterances"][rows].tolist(), checked, strict=True
            ):
                words = self._words_of(row)
                encoded += self.world.codec.encode_acts(acts, words.strings)
                offsets.append(len(encoded))
                if self.recording:
                    words.raw[part, number] = acts
        self.relay(
            stages, rows, np.array(encoded, codes.ACT), np.array(offsets), np.full(len(rows), ended, bool)
        )

    def say(self, rows: np.ndarray | None, turns: Sequence[Any], ended: Any = False) -> None:
        """The side that is due says a list of acts in each dialog, and the other hears it."""
        self._relay(SAY_ACTS | TRANSMIT | HEAR, rows, turns, ended)

    def speak(
        self, rows: np.ndarray | None, turns: Sequence[Any] | None = None, ended: Any = False
    ) -> list[list[Act]]:
        """The side that is due speaks: `turns` if given, else its script or held actions. Nobody hears yet.

        Returns what gets past the track's noise, for the caller's own channel.
        """
        rows = self.checked_rows(rows)
        self._relay((SPEAK_ACTIONS if turns is None else SAY_ACTS) | TRANSMIT, rows, turns or (), ended)
        return [self.acts(row, int(self.records["utterances"][row]), "heard") for row in rows.tolist()]

    def let_script_speak(self, rows: np.ndarray | None) -> None:
        """One utterance by the compiled partner that is due, and no more."""
        self._relay(SPEAK_ACTIONS | TRANSMIT | HEAR, rows, ())

    def hear(self, rows: np.ndarray | None, turns: Sequence[Any]) -> None:
        """The listener takes in these acts in place of what was just spoken."""
        self._relay(REPLACE_HEARD | HEAR, rows, turns)

    def ledger(self, row: int) -> dict[str, tuple[int, dict[str, str | None]]]:
        """Each booked domain's row, as a position in its table (0 for the taxi), and details."""
        record, strings = self.records[row], self.strings(row)
        entries = {}
        for domain, slots in ENTRY_SLOTS.items():
            index = DOMAINS.index(domain)
            if record["ledger_domains"] >> index & 1:
                values = {slot: int(record["ledger"][codes.FIELD_OF[domain, slot]]) for slot in slots}
                entries[domain] = (
                    int(record["domain"]["booked"][index]) - self.world.first_row(domain),
                    {slot: self.world.codec.decode(v, strings) if v else None for slot, v in values.items()},
                )
        return entries

    def set_ledger(self, row: int, domain: str, position: int | None, details: Mapping[str, str]) -> None:
        """Overrule a ledger entry, or remove it. Details that are not given stay, or come from the belief."""
        record, index = self.records[row], DOMAINS.index(domain)
        if position is None:
            record["ledger_domains"] &= ~(1 << index)
            return
        if not 0 <= position < len(self.world.tables[domain]):
            raise InputError(f"there is no {domain} at position {position}")
        for slot in ENTRY_SLOTS[domain]:
            at = codes.FIELD_OF[domain, slot]
            if slot in details:
                record["ledger"][at] = self.world.codec.encode(domain, slot, details[slot], self.strings(row))
            elif at < codes.CONSTRAINT_COUNT and not record["ledger_domains"] >> index & 1:
                record["ledger"][at] = record["belief"][at]
        record["ledger_domains"] |= 1 << index
        record["domain"]["booked"][index] = self.world.first_row(domain) + position
