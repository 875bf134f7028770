"""Your own user simulator, which speaks in acts, as the partner in evaluation and in an env.

The command line takes it too, from this folder: multiwoz-env evaluate --user own_simulator:BriskUser
"""

from typing import Any

import gymnasium

import multiwoz_env

Act = list[str]  # domain, intent, slot, value
SCORES = "strict_success {strict_success:.3f}, strict_f1 {strict_f1:.3f}, turns {turns:.1f}"


class BriskUser:
    """In each domain, says what it wants, then asks what it needs. It skips failing first choices."""

    def reset(self, goal: dict[str, Any]) -> None:
        # Slots may be spelt as in the goal ("pricerange", "leaveAt") or as in acts ("price", "leave").
        # A value that follows a venue comes in words, such as "the hotel", and is said as it is.
        self.agenda: list[list[Act]] = []
        for domain, wanted in goal.items():
            search = [[domain, "inform", slot, value] for slot, value in wanted.get("info", {}).items()]
            details = [[domain, "inform", slot, value] for slot, value in wanted.get("book", {}).items()]
            requests = [[domain, "request", slot, "?"] for slot in wanted.get("reqt", [])]
            self.agenda += [turn for turn in (search, details + requests) if turn]
        self.said: list[Act] = []
        self.repeats_left = 3

    def respond(self, system_acts: list[Act]) -> list[Act]:
        if self.said and not system_acts and self.repeats_left:
            self.repeats_left -= 1
        elif self.agenda:
            self.said = self.agenda.pop(0)
        else:
            return [["general", "bye", "none", "none"]]  # ends the dialog
        return self.said


if __name__ == "__main__":
    # Each dialog of a batch gets its own BriskUser.
    envs = gymnasium.make_vec("MultiWOZ/System-v0", num_envs=4, user=BriskUser, render_mode="human")
    envs.reset(seed=0)

    for linked in (False, True):
        scores = multiwoz_env.evaluate(user=BriskUser, system="rule", linked_goals=linked)["overall"]
        print(f"linked_goals={linked}: {SCORES.format(**scores)}")
