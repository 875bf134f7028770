"""The records that hold a dialog. A new dialog is all zeros but for its goal and random streams.

"Fields" and "domains" are sets, held as masks: see `multiwoz_env.encoding.codes`.
"""

from typing import Any, TypeAlias

import numpy as np

from multiwoz_env.encoding.codes import (
    ACT,
    AGENT_COUNT,
    CONSTRAINT_COUNT,
    DOMAIN_COUNT,
    FIELD_COUNT,
    GOAL,
    MAX_ACTS,
    SYSTEM_WORDS,
    USER_WORDS,
)

# numba's records have no static type, so these only name what a parameter holds.
Db: TypeAlias = Any
Dialog: TypeAlias = Any
Exchange: TypeAlias = Any
Goal: TypeAlias = Any
Matches: TypeAlias = Any
Rules: TypeAlias = Any
Rng: TypeAlias = Any
SystemView: TypeAlias = Any
Utterance: TypeAlias = Any
Workspace: TypeAlias = Any

NO_ROW = 0
MAX_USERS = 32  # in a mix


def record(*fields: tuple[Any, ...]) -> np.dtype:
    return np.dtype(list(fields), align=True)


RNG = record(("state", "i8"))

USER_STATE = record(
    ("heard_acts", "i8", SYSTEM_WORDS),
    ("own_acts", "i8", USER_WORDS),
    ("to_say", "i8"),  # fields
    ("requests", "i8"),  # fields still open
    ("inconsistent", "i8"),  # fields that the system just contradicted
    ("refused", "i8"),  # domains in which it just heard no-offer or no-book
    ("bookings", "i8"),  # domains in which a booking is still wanted
    ("open", "i8"),  # domains that it may speak of
    ("mentioned", "i8"),  # domains
    ("said", "i8"),  # fields whose current value it has said
    ("first_choice", "i8"),  # fields in which it has yet to fall back
    ("asked", "i8"),  # fields that the system just asked for, or found no row with
    ("invited", "i8"),  # domains in which the system just offered to book
    ("topics", "i8"),  # domains of its last turn
    ("requested", "i8"),  # fields that it has ever asked for
    ("referred", "i8"),  # fields of other domains that it has referred to
    ("answered", "i8"),  # fields for which the dialog's `heard` holds something
    ("named", "i8"),  # those of them by which it knows the row that it has in mind
    ("informed", "i8"),  # fields that the published evaluator counts as informed
    ("idle_turns", "i4"),  # since it last said something new, or got something that it wanted
    ("unbookable", "i1"),  # those of the `refused` domains in which it heard no-book
    ("progressed", "?"),  # in this turn
    ("renamed", "?"),  # linked values have yet to follow a name, or follow one that several rows have
)

# How the agenda user behaves in this dialog. All zeros is its plain manner.
MANNER = record(
    ("traits", "i8"),  # a set of `partners.manners.Traits`
    ("wavering", "i8"),  # the field about which it will change its mind
    ("deferred", "i8"),  # requests that it leaves for the end
    ("overlooks", "f4"),  # the chance of missing a contradiction
    ("style", "i2"),  # of turn lengths
    ("patience", "i2"),  # idle turns after which it leaves
)

# What the system agents observe, and sets that follow from `heard_acts`. The rule system sees nothing else.
SYSTEM_VIEW = record(
    ("own_acts", "i8", SYSTEM_WORDS),
    ("heard_acts", "i8", USER_WORDS),
    ("believed", "i8"),  # fields with a value, "dontcare" included
    ("requests", "i8"),  # fields still open
    ("booked", "i8"),  # domains whose ledger entry agrees with the belief
    ("buckets", "i8"),  # one bit per counted domain, for how many rows match
    ("refused", "i8"),  # domains whose believed details the booking service refuses
    ("booking_domain", "i8"),  # the hotel, the restaurant or neither, as a set
    ("user_ended", "i8"),
    ("involved", "i8"),  # domains of the user's last turn
    ("just_told", "i8"),  # fields that it gave a value
    ("courtesies", "i8"),  # its general intents
    # Observed only in the context block.
    ("pending", "i8"),  # fields that the user gave by a reference that is not yet answered
    ("wanted", "i8"),  # the fields of other domains that would answer them
    ("sources", "i8"),  # the domains of those
    ("named", "i8"),  # domains whose row on offer has been named
    ("another", "i8"),  # domains in which the user just asked for another row
    ("declined", "i8"),  # domains in which the user said that it wants no booking
)

DOMAIN_STATE = record(
    ("count", "i4"),  # rows that match the belief
    ("offered", "i4"),  # the row spoken of, drawn when first needed; for the taxi, a ticket number
    ("named", "i4"),  # the row that the system's words last pointed to, which a booking would take
    ("booked", "i4"),  # the ledger's row
    ("lent", "i4"),  # the row that references were answered from
    ("involved_at", "i4"),  # the utterance in which the user last spoke of it, from 1
)

DIALOG = record(
    # Kept from one dialog to the next.
    ("key", "i8"),  # from the seed
    ("row", "i8"),
    ("episode", "i8"),  # dialogs started since the seed was set
    ("serial", "i8"),  # dialogs ever started
    # Progress.
    ("utterances", "i8"),  # the user is due when this is even
    ("running", "?"),
    ("terminated", "?"),
    ("truncated", "?"),
    ("given_goal", "?"),  # from the caller of this start, not from the env's own goals
    ("success", "?"),  # both verdicts are set at termination
    ("strict_success", "?"),
    ("user_ended", "?"),
    ("user_drawn", "i1"),  # its place in the mix of users
    ("script", "i1", 2),  # the compiled partner in each role; 0 for none
    ("system_acts", "i8"),
    ("ever_involved", "i8"),  # domains
    ("completed", "i8"),  # domains whose bonus is paid
    # Separate streams, so that a compiled partner's draws change nothing else.
    ("rng", RNG),
    ("noise_rng", RNG),
    ("partner_rng", RNG),
    ("salt", "i8"),  # makes references opaque
    ("manner", MANNER),
    ("user", USER_STATE),
    ("system", SYSTEM_VIEW),
    ("constraining", "i8"),  # believed fields other than "dontcare"
    ("borrowed", "i8"),  # believed fields whose value another domain's row gave
    ("ledger_domains", "i8"),
    ("train_clue", "i8"),  # the time field by which outside acts pointed to a train; 0 if by its id
    ("domain", DOMAIN_STATE, DOMAIN_COUNT),
    ("belief", "i4", CONSTRAINT_COUNT),
    ("goal", GOAL),
    (
        "ledger",
        "i4",
        FIELD_COUNT,
    ),  # the details and reference of each booking; for the taxi its car and phone
    ("heard", "i4", FIELD_COUNT),  # the value that the user last took in for each field
    ("source", "i1", CONSTRAINT_COUNT),  # the field that a pending or borrowed one refers to
)

UTTERANCE = record(("count", "i8"), ("acts", ACT, MAX_ACTS))

REWARD_PARTS = ("user", "system_silent", "unanswered", "turn", "domain_bonus", "false_positives", "outcome")
# What an utterance pays: each agent, then the parts, then the eight system agents as one.
PAYMENT_COUNT = AGENT_COUNT + len(REWARD_PARTS) + 1
(
    USER_PART,
    SILENT_PART,
    UNANSWERED_PART,
    TURN_PART,
    BONUS_PART,
    FALSE_POSITIVE_PART,
    OUTCOME_PART,
    SYSTEM_PAY,
) = range(AGENT_COUNT, PAYMENT_COUNT)

# One utterance from mouth to ear.
EXCHANGE = record(
    ("payments", "f4", PAYMENT_COUNT),
    ("ended", "?"),  # the user closed the dialog
    ("altered", "?"),  # `heard` is filled in; otherwise the listener got `said`
    ("refused", "i1"),  # domains that the system tried to book with details that the service refuses
    ("answered", "i8"),  # pending fields whose value crossed in this utterance
    ("source", "i1", CONSTRAINT_COUNT),  # the field that each of those came from
    ("said", UTTERANCE),
    ("heard", UTTERANCE),
)

RULES = record(
    ("team_reward", "?"),
    ("paper_judge", "?"),
    ("gated", "?"),
    ("corpus", "?"),  # labels are noisy, so nothing is inconsistent
    ("words_book", "?"),  # booking acts write the ledger; otherwise only the booking service does
    ("autoplay", "?"),  # compiled partners speak whenever they are due
    ("max_turns", "i8"),
    ("max_utterances", "i8"),  # truncation; 0 for none
    ("mishear", "f8"),
    ("max_heard_acts", "i8"),
    ("references", "?"),  # the user may give a linked value by reference
    ("linked_goals", "?"),  # generated goals are whole trips
    ("system_script", "i8"),  # 0 for none
    ("user_scripts", "i8", MAX_USERS),
    ("user_weights", "f8", MAX_USERS),  # cumulative
)
