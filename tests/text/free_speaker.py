"""A text system for tests. It reads the user's acts off the transcript, and answers in its own words."""

WORDS = {
    "addr": ["The address is {}.", "It's located at {}.", "**Address:** {}", "You'll find it at {}."],
    "area": ["It's in the {}.", "It is in the {} part of town.", "- Area: {}"],
    "arrive": ["It arrives at {}.", "You'll get there at {}.", "- Arrival: {}"],
    "fee": ["The entrance fee is {}.", "Admission is {}.", "- Entrance fee: {}"],
    "food": ["They serve {} food.", "The cuisine is {}."],
    "id": ["The train ID is {}.", "That would be {}.", "- Train ID: {}"],
    "leave": ["It leaves at {}.", "Departure is at {}.", "- Departure: {}"],
    "phone": ["The phone number is {}.", "You can call them at {}.", "**Phone:** {}"],
    "post": ["The postcode is {}.", "Their postal code is {}.", "- Postcode: {}"],
    "price": ["It's in the {} price range.", "It is {}.", "- Price range: {}"],
    "stars": ["It has {} stars.", "It's a {}-star place."],
    "ticket": ["A ticket costs {}.", "The price is {} per person.", "- Price: {}"],
    "time": ["The journey takes {}.", "The travel time is {}.", "- Duration: {}"],
    "type": ["It's a {}.", "It is a {} type of place.", "- Type: {}"],
    "internet=yes": ["Yes, it has free wifi.", "Internet is included."],
    "internet=no": ["No, it doesn't have internet.", "Unfortunately there is no wifi."],
    "parking=yes": ["Yes, it has free parking.", "Parking is available."],
    "parking=no": ["No, it doesn't have parking.", "Unfortunately there is no parking."],
    "offer": ["I'd recommend {}!", "How about {}?", "Sure! {} would be a great choice."],
    "nooffer": ["I'm sorry, I couldn't find anything matching that.", "Unfortunately, there are no matches."],
    "nobook": ["I'm sorry, that booking was unsuccessful.", "Unfortunately they're fully booked then."],
    "ref": ["You're all set! Your reference number is {}.", "Booking was successful. Reference: {}"],
    "taxi": ["I've booked a {car} for you. The contact number is {phone}.", "Car: {car}\nPhone: {phone}"],
    "details": ["Could you give me the rest of the booking details?"],
}
DETAILS = {"hotel": {"day", "people", "stay"}, "restaurant": {"day", "people", "time"}, "train": {"people"}}


class FreeSpeaker:
    """`style` picks one wording of each thing."""

    def __init__(self, env, style=0):
        self.env, self.style, self.told, self.named = env, style, {}, None

    def say(self, key, *values, **named):
        return WORDS[key][self.style % len(WORDS[key])].format(*values, **named)

    def respond(self):
        acts = [act for act in self.env.transcript()["turns"][-1]["acts"] if act[0] != "general"]
        if not acts:
            return "Is there anything else?"
        domain = acts[0][0]
        told = self.told.setdefault(domain, {})
        told |= {slot: value for _, intent, slot, value in acts if intent == "inform" and slot != "none"}
        if domain == "taxi":
            return self.say("taxi", **self.env.book("taxi", **told))
        details = {slot: told[slot] for slot in DETAILS.get(domain, ()) if slot in told}
        rows = self.env.search(domain, **{slot: told[slot] for slot in told if slot not in details})
        if not rows:
            return self.say("nooffer")
        row, asked = rows[0], [act[2] for act in acts if act[1] == "request" and act[2] != "ref"]
        name = ("offer", row["name"]) if "name" in row else ("id", row["id"]) if "id" in row else None
        lines = [self.say(*name)] if name and name != self.named and domain != "police" else []
        self.named = name
        lines += [self.say(slot if slot in WORDS else f"{slot}={row[slot]}", row[slot]) for slot in asked]
        if details and set(details) == DETAILS[domain]:
            receipt = self.env.book(domain, **row | details)
            lines.append(self.say("ref", receipt["ref"]) if receipt["booked"] else self.say("nobook"))
        return "\n".join(lines) or self.say("details")

    def play(self, **reset):
        self.told, self.named, done, total = {}, None, False, 0
        self.env.reset(**reset)
        while not done:
            _, reward, done, _, info = self.env.step(self.respond())
            total += reward
        return info, total
