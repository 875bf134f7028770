"""Putting a person's acts to the rule system.

It is made for a user who knows its goal and asks for all that it needs. A person also takes wishes back,
expects to be told about a place unasked, and to be asked before anything is booked.
"""

from collections.abc import Iterable, Iterator

from multiwoz_baselines.hceds.normalising import chat_words
from multiwoz_baselines.hceds.reading import Reading
from multiwoz_env.engine.game import Game
from multiwoz_env.engine.options import MAX_TURNS, Options
from multiwoz_env.engine.policies import load_policy
from multiwoz_env.engine.queries import matching_positions
from multiwoz_env.engine.suites import encode_goals
from multiwoz_env.ontology import BOOKING_SLOTS, SEARCH_SLOTS, VENUES, Act
from multiwoz_env.spelling import format_time, parse_time

Part = str | list[Act]  # of a reply: a fixed sentence, or acts for the NLG

_TIMES, _ROUTE, _LISTED = {"leave", "arrive"}, {"depart", "dest"}, 5


def phrase(name: str, /, **values: str) -> str:
    return chat_words()["replies"][name].format(**values)


def _acts(domain: str, intent: str, values: dict[str, str]) -> list[Act]:
    return [(domain, intent, *pair) for pair in (values or {"none": "none"}).items()]


def _requests(domain: str, slots: Iterable[str]) -> list[Act]:
    return [(domain, "request", slot, "?") for slot in slots]


class Service:
    def __init__(self, seed: int) -> None:
        options, rule = Options(max_turns=MAX_TURNS), load_policy("rule", "system")
        self._batch, self._seed = Game(1, options, None, rule, record=True, autoplay=False).batch, seed
        self.tables = self._batch.world.tables

    def reset(self) -> None:
        self._batch.seed(self._seed)
        self._batch.start(goals=encode_goals([("a person", {})], self._batch.world, playable=False))
        self._waiting: dict[str, list[Act]] = {}  # questions and details, until there is a row for them
        self._unwanted: list[tuple[str, str, str]] = []

    def cancel(self, domains: list[str]) -> str:
        for domain in (domain for domain in domains if domain in self._batch.dialog(0).ledger()):
            self._batch.forget(0, domain, self._batch.belief(0, domain))
            self._batch.declare(0, domain, None)
            return phrase("cancelled", domain=domain)
        return phrase("nothing_to_cancel")

    def serve(self, domain: str, reading: Reading) -> Iterator[Part]:
        if not self._batch.dialog(0).running:
            self.reset()
            yield phrase("restart")
        acts, cues = [act for act in reading.acts if act[0] == domain], reading.cues
        told = {act[2]: act[3] for act in acts if act[1] == "inform" and act[2] in SEARCH_SLOTS[domain]}
        rest = self._waiting.get(domain, []) + [act for act in acts if act[2] not in (*told, "none")]
        asked = [
            slot for cue in sorted(cues) for slot in chat_words()["asks_for"].get(cue, {}).get(domain, ())
        ]
        rest += _requests(domain, asked)
        unwanted = [one for one in reading.unwanted if one[0] == domain]
        told, first = self._revised(domain, told, cues, unwanted), domain not in self._waiting
        wishes = {*self._batch.belief(0, domain), *told}
        vague = domain in VENUES and first and not (wishes or unwanted or cues & {"suggest", "list"})
        early = vague or (domain == "train" and not wishes >= {*_ROUTE, "day"})
        held = (*BOOKING_SLOTS[domain], "ref") * ("withhold" in cues)
        self._waiting[domain] = [act for act in rest if early or act[2] in held]
        rest = [act for act in rest if act not in self._waiting[domain]]
        if vague:
            yield _requests(domain, chat_words()["opening_questions"][domain])
            return
        unsettled = domain == "train" and (early or not (wishes & _TIMES or rest or "suggest" in cues))
        if (told or unwanted or "another" in cues or not rest) and not unsettled:
            rest += _requests(domain, chat_words()["descriptions"].get(domain, ()))
        rest += _requests(domain, ["id"]) * (domain == "train" and any(act[2] == "people" for act in rest))
        rest += _acts(domain, "reqalts", {}) * ("another" in cues and domain in VENUES)
        self._batch.say(None, [_acts(domain, "inform", told) + rest])
        yield from self._answer(domain, cues, {"general", *("id", "offerbook") * unsettled})
        yield phrase("no_booking") * ("book" in cues and domain == "attraction")

    def _revised(self, domain: str, told: dict, cues: set[str], unwanted: list) -> dict[str, str]:
        """Take back what these wishes outdate, and add those that the cues stand for."""
        old, position = self._batch.belief(0, domain), self._batch.dialog(0).offered(domain)
        if domain in VENUES and position is not None:  # "something cheaper in the same area"
            told |= {slot: self.tables[domain][position][slot] for slot in told if told[slot] == "the same"}
        stale = {slot for _, slot, value in unwanted if old.get(slot) == value}
        if domain in VENUES and (told or unwanted or cues & {"another", "list"}):
            stale |= set(SEARCH_SLOTS[domain]) if "name" in told else {"name"}
        if set(old) >= _ROUTE and ("back" in cues or told.get("depart") == old["dest"]):
            told, stale = {"depart": old["dest"], "dest": old["depart"]} | told, set(old) - {"people"}
        elif (
            domain == "train" and position is not None and not told and cues & {"earlier", "later", "another"}
        ):
            slot, step = ("arrive", -1) if "earlier" in cues else ("leave", 1)
            told = {slot: format_time((parse_time(self.tables[domain][position][slot]) or 0) + step)}
        if domain == "train" and cues & {"first", "last"}:
            told |= {"leave": "00:00"} if "first" in cues else {"arrive": "47:00"}
        stale |= _TIMES if _TIMES & set(told) or set(told) >= _ROUTE else set()
        changed = stale - set(told) or told.items() - old.items() or "another" in cues
        if changed and domain in self._batch.dialog(0).ledger():
            stale |= set(BOOKING_SLOTS[domain])  # or it would book the next row unasked
        self._batch.forget(0, domain, stale & set(old))
        overruled = {(domain, slot) for slot in (SEARCH_SLOTS[domain] if "name" in told else told)}
        self._unwanted = [one for one in self._unwanted if one[:2] not in overruled] + unwanted
        return told

    def _answer(self, domain: str, cues: set[str], unsaid: set[str]) -> Iterator[Part]:
        batch, table, belief = self._batch, self.tables[domain], self._batch.belief(0, domain)
        wanted = {
            slot: one for slot, one in belief.items() if slot in SEARCH_SLOTS[domain] and one != "dontcare"
        }
        found = [] if domain == "taxi" else matching_positions(batch.world, domain, wanted)
        unwanted = {one[1:] for one in self._unwanted if one[0] == domain}
        rows, offered = (
            [one for one in found if not unwanted & table[one].items()],
            batch.dialog(0).offered(domain),
        )
        if rows and unwanted and offered not in rows:
            batch.offer(0, domain, next((one for one in rows if one > (offered or 0)), rows[0]))
        if domain != "taxi" and not rows:
            batch.say(None, [[]])
            yield from self._no_match(domain, {} if found else wanted)
        elif "list" in cues and len(rows) > 1 and domain in VENUES:
            batch.say(None, [[]])
            yield [(domain, "inform", "name", table[one]["name"]) for one in rows[:_LISTED]]
            yield _acts(domain, "inform", {"choice": str(len(rows))}) + _acts(domain, "select", {})
        else:
            batch.step()
            yield phrase("no_other") * ("another" in cues and len(rows) == 1 and domain in VENUES)
            unsaid |= {"choice"} if rows != found else set()
            yield [act for act in batch.dialog(0).last_heard() if not unsaid & set(act[:3])]

    def _no_match(self, domain: str, wanted: dict[str, str]) -> Iterator[Part]:
        """It gives up the wish that stands in the way, and says what there is in its place."""
        yield _acts(domain, "nooffer", {} if "yes" in wanted.values() else wanted)
        self._unwanted = [one for one in self._unwanted if one[0] != domain]
        self._batch.forget(0, domain, BOOKING_SLOTS[domain])  # a substitute is not to be booked unasked
        for slot in (slot for slot in chat_words()["least_missed"] if wanted.pop(slot, None)):
            self._batch.forget(0, domain, [slot])
            if rows := matching_positions(self._batch.world, domain, wanted):
                values = ", ".join(sorted({self.tables[domain][one][slot] for one in rows}))
                yield phrase("choices", values=values) * (slot not in ("name", *_TIMES))
                yield _requests(domain, ["area" if slot == "name" else slot])
                return
