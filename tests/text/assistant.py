"""An honest scripted assistant for the text game, which can speak in any style of `styles/*.toml`.

It reads the user's acts off the transcript, so that only its own words are on trial. A style lists wordings
for each thing that it may say. Their gaps are the row's slots, `{domain}`, `{ref}`, `{total}`, the booking's
details, and a taxi's `{car}`, `{phone}`, `{depart}` and `{dest}`; an offer among others also has `{{count}}`
and `{{others}}`. Its `forms` say how values are spelt.
"""

import random
import re
import tomllib
from pathlib import Path

from multiwoz_env.ontology import BOOKING_SLOTS, SEARCH_SLOTS
from multiwoz_env.spelling import NUMBER_WORDS

STYLES = {
    path.stem: tomllib.loads(path.read_text(encoding="utf-8"))
    for path in sorted(Path(__file__).with_name("styles").glob("*.toml"))
}
SPOKEN = {
    "concerthall": "concert hall",
    "mutliple sports": "multiple sports",
    "swimmingpool": "swimming pool",
}


def twelve_hours(clock, pattern):
    hour, minute = map(int, clock.split(":"))
    half = "pm" if hour % 24 >= 12 else "am"
    return pattern.format(
        h=hour % 12 or 12, m=f"{minute:02d}", p=half, P=half.upper(), d=".".join(half) + "."
    )


def spelt(slot, value, forms):
    """`forms` has a pattern for a kind of value; any that it lacks is said as the database has it."""
    if value == "unknown":
        return value
    if ":" in value and "clock" in forms:
        return twelve_hours(value, forms["clock"])
    if slot == "phone" and "phone" in forms and value.isdigit():
        return forms["phone"].format(a=value[:5], b=value[5:], n=value[1:5], c=value[5:8], d=value[8:])
    if slot == "post" and "post" in forms and not value.isdigit():
        return forms["post"].format(a=value[:-3].upper(), b=value[-3:].upper())
    if (pounds := re.fullmatch(r"([\d.]+) pounds?", value)) and "money" in forms:
        return forms["money"].format(float(pounds[1]))
    if (minutes := re.fullmatch(r"(\d+) minutes", value)) and "hours" in forms:
        hours, rest = divmod(int(minutes[1]), 60)
        return forms["hours" if hours else "minutes"].format(h=hours, m=rest)
    if slot in ("people", "stay", "stars") and forms.get("number_words"):
        return NUMBER_WORDS[int(value)]
    if slot == "addr" and forms.get("short_addresses"):
        value = re.sub(r"(?<=Street|. Road) (City Centre|Chesterton|Fen Ditton|Newnham)$", "", value)
        value = value.replace("saint ", "St. ").replace(" road", " Rd")
    if slot in ("name", "addr", "depart", "dest", "day", "food", "car") and forms.get("capitals"):
        return " ".join(
            word if word in ("and", "of") else word[:1].upper() + word[1:] for word in value.split()
        )
    return forms.get("words", {}).get(value, SPOKEN.get(value, value))


class Assistant:
    def __init__(self, env, style):
        self.env, self.style = env, STYLES[style]

    def say(self, key, values=None, domain=""):
        """A style may have wordings of its own for a domain, as in "train ref"."""
        wordings = self.style["say"].get(f"{domain} {key}") or self.style["say"].get(key) or [""]
        forms = self.style.get("forms", {})
        gaps = {slot: spelt(slot, value, forms) for slot, value in (values or {}).items()}
        return self.rng.choice(wordings).format(**{"domain": domain} | gaps)

    def resolved(self, slot, value):
        source = re.fullmatch(r"(?:same .* as )?the (attraction|hotel|restaurant|train)", value)
        if not source:
            return value
        known = self.told.get(source[1], {}) | self.rows.get(source[1], {})
        return known.get({"depart": "name", "dest": "name", "arrive": "time"}.get(slot, slot), "dontcare")

    def respond(self):
        acts = self.env.transcript()["turns"][-1]["acts"]
        domains = dict.fromkeys(act[0] for act in acts if act[0] != "general")
        for domain, intent, slot, value in acts:
            if intent == "inform" and slot != "none":
                self.told.setdefault(domain, {})[slot] = value
        order = sorted(domains, key=list(self.told | domains).index)
        parts = [self.serve(domain, [act for act in acts if act[0] == domain]) for domain in order]
        if len(parts) > 1:
            parts = [
                f"{self.say('heading', domain=one)}{part}" for one, part in zip(order, parts, strict=True)
            ]
        words = [self.say("opening"), *parts, self.say("closing")]
        return self.style.get("between_parts", " ").join(filter(None, words))

    def serve(self, domain, acts):
        told = {slot: self.resolved(slot, value) for slot, value in self.told.get(domain, {}).items()}
        told = {slot: value for slot, value in told.items() if value != "dontcare"}
        asked = [slot for _, intent, slot, _ in acts if intent == "request"]
        lines = self.taxi(told) if domain == "taxi" else self.venue(domain, told, asked, acts)
        return self.style.get("between_lines", " ").join(filter(None, lines))

    def taxi(self, told):
        if missing := [slot for slot in ("depart", "dest") if slot not in self.told.get("taxi", {})]:
            return [self.say(f"ask {slot}", domain="taxi") for slot in missing]
        receipt = self.book("taxi", told)
        route = self.say("route", told) if {"depart", "dest"} <= set(told) else ""
        return [self.say("taxi", {slot: receipt[slot] for slot in ("car", "phone")}), route]

    def book(self, domain, booking):
        return self.env.book(domain, **booking)

    def venue(self, domain, told, asked, acts):
        wanted = {slot: told[slot] for slot in told if slot in SEARCH_SLOTS[domain]}
        rows, last = self.env.search(domain, **wanted), self.rows.get(domain)
        if not rows:
            return [self.say("nooffer", domain=domain)]
        another = any(act[1] == "reqalts" for act in acts)
        row = self.rows[domain] = rows[(rows.index(last) + another) % len(rows) if last in rows else 0]
        lines = self.offer(domain, row, rows) if row != last or another or "name" in asked else []
        lines += [self.answer(domain, row, slot) for slot in asked if slot not in ("ref", "name")]
        details = {slot: told[slot] for slot in BOOKING_SLOTS[domain] if slot in told}
        missing = [slot for slot in BOOKING_SLOTS[domain] if slot not in details]
        if (details or "ref" in asked) and missing:
            lines += [self.say(f"ask {slot}", domain=domain) for slot in missing]
        elif details:
            lines.append(self.confirmation(domain, row, details))
        elif missing and not asked:
            lines.append(self.say("offer to book", domain=domain))
        return lines

    def offer(self, domain, row, rows):
        if domain in ("police", "hospital"):
            return []
        others = [one for one in rows if one != row][:2]
        listed = [self.say("option", one, domain) for one in others]
        if others and all(listed):
            gaps = {"count": str(len(rows)), "others": self.style.get("between_options", "\n").join(listed)}
            return [self.say("offer among others", row, domain).format(**gaps)]
        return [self.say("offer", row, domain)]

    def answer(self, domain, row, slot):
        worded = row[slot] in ("yes", "no", "unknown", "free")
        return self.say(f"{slot}={row[slot]}" if worded else slot, row, domain)

    def confirmation(self, domain, row, details):
        receipt = self.book(domain, row | details)
        if not receipt["booked"]:
            return self.say("nobook", row | details, domain)
        fare = re.match(r"[\d.]*", row.get("ticket", ""))[0]
        total = {"total": f"{float(fare) * int(details['people']):.2f} pounds"} if fare else {}
        return self.say("ref", row | details | total | {"ref": receipt["ref"]}, domain)

    def play(self, seed, **reset):
        """The dialog's scores, and its return."""
        self.rng, self.told, self.rows = random.Random(seed), {}, {}
        self.env.reset(seed=seed, **reset)
        done, total = False, 0
        while not done:
            _, reward, terminated, truncated, _ = self.env.step(self.respond())
            done, total = terminated or truncated, total + reward
        return self.env.score(), total
