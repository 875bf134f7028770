"""A system of six rules, written against the names of the observation's bits and of the acts.

The command line takes it too, from this folder: multiwoz-env evaluate --system handwritten_policy:Clerk
"""

import numpy as np

import multiwoz_env
from multiwoz_env import FEATURES, OBSERVATION_LAYOUT, SYSTEM_ACTS


class Clerk:
    """A callable from a batch of observations to a batch of action bits."""

    def __call__(self, observations: np.ndarray) -> np.ndarray:
        actions = np.zeros((len(observations), len(SYSTEM_ACTS)), bool)

        def seen(block: str, name: str) -> np.ndarray:
            bits = observations[:, OBSERVATION_LAYOUT["system"][block]]
            return bits[:, FEATURES["system"][block].index(name)] > 0

        def say(act: str, when: np.ndarray | bool) -> None:
            actions[:, SYSTEM_ACTS.index(act)] |= when

        # The gate drops what is said of a domain that the user is not talking about, so these need no `when`.
        for name in ("attraction-inform-name", "hotel-inform-name", "restaurant-inform-name"):
            say(name, True)
        say("train-inform-id", True)
        for request in FEATURES["system"]["requests"]:
            domain, slot = request.split("-")
            if slot != "ref":
                say(f"{domain}-inform-{slot}", seen("requests", request))
        for domain in ("attraction", "hotel", "restaurant"):
            say(f"{domain}-nooffer-none", seen("db_counts", f"{domain}-0"))
        for domain in ("hotel", "restaurant"):
            wants_booking = seen("booking_domain", domain) & seen("belief", f"{domain}-people")
            say("booking-book-ref", wants_booking)
            say("booking-nobook-none", wants_booking & seen("booking_refused", domain))
        say("train-offerbooked-ref", seen("belief", "train-people"))
        return actions


if __name__ == "__main__":
    scores = multiwoz_env.evaluate(user="agenda", system=Clerk())["overall"]
    print(
        "strict_success {strict_success:.3f}, strict_f1 {strict_f1:.3f}, turns {turns:.1f}".format(**scores)
    )
