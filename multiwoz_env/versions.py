"""Versions that results record. A change in behaviour needs a new number; a speed-up does not."""

PACKAGE_VERSION = "0.2.0"
RULES_VERSION = 1
SUITE_VERSION = 1
TEXT_VERSION = 1  # of the simulated user's templates, NLU and way of listening

RELEASE_OF_RULES = {0: "0.1.0", 1: "0.2.0"}
"""For each version of the rules, the last release that has it."""


def rules_note(played: int) -> str | None:
    """What to tell of something that was played under other rules than this release's."""
    if played == RULES_VERSION:
        return None
    return f"played under rules version {played}, and this release has version {RULES_VERSION}"
