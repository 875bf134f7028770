"""What happens to acts between speaker and listener."""

from multiwoz_env.core.acts import act_at, append, subject
from multiwoz_env.core.bits import bit, has, rule, shared_rule, wide
from multiwoz_env.core.booking import is_booking_act
from multiwoz_env.core.rng import below, happens
from multiwoz_env.core.state import Db, Dialog, Exchange, Rng, Rules
from multiwoz_env.encoding.codes import (
    CONSTRAINT_COUNT,
    DONTCARE,
    FIELD,
    INFORM,
    LINK,
    NO_SLOT,
    NO_VALUE,
    NOBOOK,
    USER,
)


@shared_rule
def another_option(db: Db, rng: Rng, field: int, value: int) -> int:
    """One of the field's other values, each as likely; `value` itself if there is no other."""
    options = db.options[field]
    while options.count > 1:
        other = wide(db.option_values[options.first + below(rng, options.count)])
        if other != value:
            return other
    return value


@shared_rule
def _refuse_bookings(d: Dialog, exchange: Exchange) -> None:
    """A system from outside cannot see a refusal coming, so the user hears that in place of the booking."""
    said, heard, refused = exchange.said, exchange.heard, wide(exchange.refused)
    heard.count = answered = 0
    for index in range(said.count):
        spoken_domain, intent, slot, rank, value = act_at(said, index)
        domain, _ = subject(d, spoken_domain, slot)
        if not (has(refused, domain) and is_booking_act(spoken_domain, intent, slot)):
            append(heard, spoken_domain, intent, slot, rank, value)
        elif not has(answered, domain):
            append(heard, spoken_domain, NOBOOK, NO_SLOT, 0, NO_VALUE)
            answered |= bit(domain)


@rule
def transmit(d: Dialog, rules: Rules, db: Db, speaker: int, exchange: Exchange) -> None:
    noisy = speaker == USER and rules.mishear > 0
    exchange.altered = noisy or exchange.said.count > rules.max_heard_acts or exchange.refused != 0
    if not exchange.altered:
        return
    if exchange.refused:
        _refuse_bookings(d, exchange)
    sent = exchange.heard if exchange.refused else exchange.said
    count, exchange.heard.count = sent.count, 0
    for index in range(count):
        room, left = rules.max_heard_acts - exchange.heard.count, count - index
        if room < left and below(d.noise_rng, left) >= room:
            continue
        domain, intent, slot, rank, value = act_at(sent, index)
        field = FIELD[domain, slot]
        gives_value = intent == INFORM and 0 <= field < CONSTRAINT_COUNT and DONTCARE < value < LINK
        if noisy and gives_value and happens(d.noise_rng, rules.mishear):
            value = another_option(db, d.noise_rng, field, value)
        append(exchange.heard, domain, intent, slot, rank, value)
