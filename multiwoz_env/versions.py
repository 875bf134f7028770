"""Versions that results record. A change in behaviour needs a new number; a speed-up does not."""

PACKAGE_VERSION = "0.1.0"
RULES_VERSION = 0
SUITE_VERSION = 0
TEXT_VERSION = 0  # of the simulated user's templates, NLU and way of listening
