"""Reading and writing the acts of an utterance."""

from multiwoz_env.core.bits import rule, wide
from multiwoz_env.core.intrinsics import lowest
from multiwoz_env.core.state import Dialog, Utterance
from multiwoz_env.encoding.codes import BOOKING, FIELD


@rule
def append(utterance: Utterance, domain: int, intent: int, slot: int, rank: int, value: int) -> None:
    act = utterance.acts[utterance.count]
    act.domain, act.intent, act.slot, act.rank, act.value = domain, intent, slot, rank, value
    utterance.count += 1


@rule
def act_at(utterance: Utterance, index: int) -> tuple[int, int, int, int, int]:
    act = utterance.acts[index]
    return wide(act.domain), wide(act.intent), wide(act.slot), wide(act.rank), wide(act.value)


@rule
def subject(d: Dialog, domain: int, slot: int) -> tuple[int, int]:
    """The domain and field that a system act is about: `booking-*` acts go to the booking domain."""
    if domain == BOOKING and d.system.booking_domain:
        domain = lowest(d.system.booking_domain)
    return domain, FIELD[domain, slot]
