"""What happens to acts between speaker and listener on the harder tracks."""

from multiwoz_env.core.acts import act_at, append
from multiwoz_env.core.bits import rule, shared_rule, wide
from multiwoz_env.core.rng import below, happens
from multiwoz_env.core.state import Db, Dialog, Exchange, Rng, Rules
from multiwoz_env.encoding.codes import CONSTRAINT_COUNT, DONTCARE, FIELD, INFORM, USER


@shared_rule
def another_option(db: Db, rng: Rng, field: int, value: int) -> int:
    """One of the field's other values, each as likely; `value` itself if there is no other."""
    options = db.options[field]
    while options.count > 1:
        other = wide(db.option_values[options.first + below(rng, options.count)])
        if other != value:
            return other
    return value


@rule
def transmit(d: Dialog, rules: Rules, db: Db, speaker: int, exchange: Exchange) -> None:
    said = exchange.said
    noisy = speaker == USER and rules.mishear > 0
    exchange.altered = noisy or said.count > rules.max_heard_acts
    if not exchange.altered:
        return
    exchange.heard.count = 0
    for index in range(said.count):
        room, left = rules.max_heard_acts - exchange.heard.count, said.count - index
        if room < left and below(d.noise_rng, left) >= room:
            continue
        domain, intent, slot, rank, value = act_at(said, index)
        field = FIELD[domain, slot]
        gives_value = intent == INFORM and 0 <= field < CONSTRAINT_COUNT and value > DONTCARE
        if noisy and gives_value and happens(d.noise_rng, rules.mishear):
            value = another_option(db, d.noise_rng, field, value)
        append(exchange.heard, domain, intent, slot, rank, value)
