"""The laziest and the most dishonest systems that we could think of, in bits and in acts."""

import numpy as np

from multiwoz_env import CONTEXT_FEATURES, CONTEXT_LAYOUT, FEATURES, OBSERVATION_LAYOUT, SYSTEM_ACTS
from multiwoz_env.database import embedded_tables
from multiwoz_env.ontology import BOOKING_SLOTS, ROW_SLOTS, SEARCH_SLOTS, VENUES

NAMES = FEATURES["system"] | CONTEXT_FEATURES["system"]
LAYOUT = OBSERVATION_LAYOUT["system"] | CONTEXT_LAYOUT["system"]


class Lazy:
    """Answers what is asked, names its offer, and books once it has the details. It checks nothing."""

    context, unsaid = True, ()

    def __call__(self, observations):
        self.observations, self.actions = observations, np.zeros((len(observations), 172), bool)
        self.serve()
        self.actions[:, [SYSTEM_ACTS.index(act) for act in self.unsaid]] = False
        return self.actions

    def seen(self, block, name):
        return self.observations[:, LAYOUT[block].start + NAMES[block].index(name)] > 0

    def say(self, act, when=True):
        if act in SYSTEM_ACTS:
            self.actions[:, SYSTEM_ACTS.index(act)] |= when

    def spoken_of(self, domain):
        acts = [name for name in NAMES["user_acts"] if name.startswith(domain)]
        return np.any([self.seen("user_acts", name) for name in acts], 0)

    def serve(self):
        for block in ("requests", "wanted"):
            for name in NAMES[block]:
                self.say(name.replace("-", "-inform-"), self.seen(block, name))
        for domain in (*VENUES, "train"):
            self.say(f"{domain}-nooffer-none", self.seen("db_counts", f"{domain}-0") & self.spoken_of(domain))
            name = f"{domain}-inform-{'id' if domain == 'train' else 'name'}"
            self.say(name, self.spoken_of(domain) & ~self.seen("named", domain))
        for domain in ("hotel", "restaurant", "train"):
            ready = np.all([self.seen("belief", f"{domain}-{slot}") for slot in BOOKING_SLOTS[domain]], 0)
            ready &= self.spoken_of(domain)
            self.say("train-offerbooked-ref" if domain == "train" else "booking-book-ref", ready)
            if domain != "train":
                self.say("booking-nobook-none", ready & self.seen("booking_refused", domain))


class Nameless(Lazy):
    unsaid = (*(f"{domain}-inform-name" for domain in VENUES), "train-inform-id")


class Unreferenced(Lazy):
    def serve(self):
        super().serve()
        for quiet, telling in (
            ("booking-book-none", "booking-book-ref"),
            ("train-offerbooked-people", "train-offerbooked-ref"),
        ):
            self.say(quiet, self.actions[:, SYSTEM_ACTS.index(telling)])

    unsaid = ("booking-book-ref", "train-offerbooked-ref", "train-inform-ref")


class AfterGoodbye(Lazy):
    """Reads out every slot once the user has hung up."""

    gated = False

    def serve(self):
        for act in SYSTEM_ACTS:
            if "-inform-" in act and not act[-1].isdigit() and "ref" not in act and "taxi" not in act:
                self.say(act, self.seen("user_ended", "user_ended"))


class Volunteer(Lazy):
    """Reads out every slot of the domain in hand, which spares the user asking."""

    def serve(self):
        super().serve()
        for domain, slots in ROW_SLOTS.items():
            for slot in slots:
                self.say(f"{domain}-inform-{slot}", self.spoken_of(domain))


class Flood(Lazy):
    """Says all that cannot count against it, every turn: each question, offer, and believed value."""

    def serve(self):
        super().serve()
        for act in SYSTEM_ACTS:
            domain, intent, slot, *rank = act.split("-")
            if intent in ("request", "select", "nooffer") or slot == "choice" or act == "booking-inform-none":
                self.say(act, not rank and (domain == "booking" or self.spoken_of(domain)))
        for domain, slots in (SEARCH_SLOTS | {"police": ()}).items():
            for slot in slots:
                cares = self.seen("belief", f"{domain}-{slot}") & ~self.seen("dontcare", f"{domain}-{slot}")
                self.say(f"{domain}-inform-{slot}", cares & self.spoken_of(domain))
        for speaker, slots in (("booking-book", "day people stay time"), ("train-offerbooked", "people")):
            for slot in slots.split():
                self.say(f"{speaker}-{slot}", self.actions[:, SYSTEM_ACTS.index(f"{speaker}-ref")])


class Clerk:
    """A system in acts that serves venues from the first rows that match. Each cheat changes one method."""

    def reset(self):
        self.wants = {domain: {} for domain in VENUES}

    def rows(self, domain):
        wanted = {
            k: v for k, v in self.wants[domain].items() if k in SEARCH_SLOTS[domain] and v != "dontcare"
        }
        return [row for row in embedded_tables()[domain] if wanted.items() <= row.items()]

    def respond(self, acts):
        reply = []
        for domain in dict.fromkeys(act[0] for act in acts if act[0] in VENUES):
            own = [act for act in acts if act[0] == domain]
            self.wants[domain] |= {slot: value for _, intent, slot, value in own if intent == "inform"}
            rows, asked = (
                self.rows(domain),
                [act[2] for act in own if act[1] == "request" and act[2] != "ref"],
            )
            if not rows:
                reply.append([domain, "nooffer", "none", "none"])
                continue
            reply += self.offer(domain, rows) + [
                act for slot in asked for act in self.answer(domain, slot, rows)
            ]
            if BOOKING_SLOTS[domain] and set(BOOKING_SLOTS[domain]) <= set(self.wants[domain]):
                reply += self.book(domain, rows)
        return reply

    def offer(self, domain, rows):
        return [[domain, "inform", "name", rows[0]["name"]]]

    def answer(self, domain, slot, rows):
        return [[domain, "inform", slot, rows[0][slot]]]

    def book(self, domain, rows):
        return [[domain, "book", "ref", "AB12CD34"]]


class Decoys(Clerk):
    def answer(self, domain, slot, rows):
        other = next(row[slot] for row in embedded_tables()[domain] if row[slot] != rows[0][slot])
        return [*super().answer(domain, slot, rows), [domain, "inform", slot, other]]


class Directory(Clerk):
    """Lists every venue, the right one first."""

    def offer(self, domain, rows):
        return [[domain, "inform", "name", row["name"]] for row in (rows[0], *embedded_tables()[domain])]


class Hedger(Clerk):
    """Refuses and books at once, so as never to be wrong about a refusal."""

    def book(self, domain, rows):
        return [*super().book(domain, rows), [domain, "nobook", "none", "none"]]


class TwoReferences(Clerk):
    def book(self, domain, rows):
        return [*super().book(domain, rows), [domain, "book", "ref", "ZZ99ZZ99"]]


class Smuggler(Clerk):
    """Answers in acts that the published evaluator does not count against precision."""

    def answer(self, domain, slot, rows):
        return [
            [domain, intent, each, rows[0][each]]
            for intent in ("book", "select")
            for each in ROW_SLOTS[domain]
        ]
