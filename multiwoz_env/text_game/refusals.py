"""Whether a statement says that nothing matches, or that a booking failed."""

from collections.abc import Collection

from multiwoz_env.ontology import BOOKED_DOMAINS, BOOKING_SLOTS, SEARCH_SLOTS
from multiwoz_env.text.english import grammar, says, words_for
from multiwoz_env.text_game.facts import TOLD_ANYWHERE
from multiwoz_env.text_game.topics import NAME_KINDS, Context


def is_negative(words: str) -> bool:
    return any(says(name, words) for name in ("no_booking", "no_offer", "regret"))


def _describes(words: str) -> bool:
    """As "there is no parking" and "it is often full" do."""
    about_a_fact = any(pattern.search(words) for pattern in words_for("facts").values())
    return (about_a_fact and not says("of_a_search", words)) or says("habit", words)


def _serves(words: str, asked: Collection[str], here: set[str], elsewhere: set[str]) -> bool:
    """Whether the reply gives what was wanted. Beside a failed booking, a name alone does not."""
    if says("about_booking", words):
        return bool(elsewhere & {*TOLD_ANYWHERE, *asked} - set(NAME_KINDS))
    return bool(elsewhere & {*TOLD_ANYWHERE, *asked} or here & {*NAME_KINDS, *asked})


def refusals(words: str, domain: str, context: Context, here: set[str], elsewhere: set[str]) -> list[str]:
    """The intents in negative `words`. The reply tells the domain's slots `here` and `elsewhere`."""
    if says("conditional", words):  # "that failed, so tell me if you would like another day"
        words = grammar("consequence").split(words)[0]
    told = {act[2] for act in context.own_turn if act[0] == domain}
    booking, searching = bool(told & {*BOOKING_SLOTS[domain], "ref"}), bool(told & set(SEARCH_SLOTS[domain]))
    here = here - set(NAME_KINDS) if booking and domain in context.names else here  # a name is no news then
    no_booking, no_offer = says("no_booking", words), says("no_offer", words)
    of_booking, of_search = says("about_booking", words), says("about_search", words)
    booked = "ref" in here or ("ref" in elsewhere and says("other_matter", words))
    if booked or _describes(words) or says("conditional", words) or not is_negative(words):
        return []
    if not (no_booking or no_offer):
        if says("no_refusal", words) or _serves(words, context.asked(domain), here, elsewhere):
            return []
        no_booking, no_offer = of_booking, of_search
    if no_booking and of_booking and not of_search:
        no_offer = False

    if no_booking == no_offer:  # then what the user has just asked for settles it
        no_booking, no_offer = booking, searching or not booking
    elif no_offer and booking and of_booking:  # "I could not find a table"
        no_booking, no_offer = True, searching
    elif not booking and not any((domain, slot) in context.said for slot in BOOKING_SLOTS[domain]):
        no_offer = True  # "nothing is available", before any talk of booking
    return ["nobook"] * (no_booking and domain in BOOKED_DOMAINS) + ["nooffer"] * no_offer
