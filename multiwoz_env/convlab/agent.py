"""One of our systems in ConvLab's session."""

from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any

from multiwoz_env.convlab.acts import ConvLabActs, Translator, unified_slot
from multiwoz_env.engine.game import Game
from multiwoz_env.engine.options import MAX_TURNS, Options
from multiwoz_env.engine.policies import gating_of, load_policy
from multiwoz_env.engine.suites import encode_goals
from multiwoz_env.errors import ResetNeeded
from multiwoz_env.files import PathLike
from multiwoz_env.ontology import BOOKED_DOMAINS, BOOKING_SLOTS, DOMAINS, ROLES, Act


class ConvLabAgent:
    """One of our system policies as a ConvLab agent, which hears and says acts.

    `track` chooses among a policy's weights; the adapter adds no noise of its own.
    """

    nlu = nlg = policy = None  # the parts of a `PipelineAgent`, which ConvLab's evaluation loops look at

    def __init__(
        self,
        system: Any = "rule",
        *,
        name: str = "sys",
        seed: int | None = None,
        track: str = "standard",
        database: PathLike | None = None,
        ignore_unknown: bool = False,
        version: int | None = None,
    ) -> None:
        self.name, self._translator = name, Translator(version, ignore_unknown)
        self.agent_saves: list[Any] = []  # ConvLab-3's `evaluate` empties it
        gated = Options.of(track=track).gated
        policy = load_policy(system, "system", track)
        options = Options.of(
            max_turns=MAX_TURNS, database=database, **{"gated": gated} | gating_of(policy, track)
        )
        self._game = Game(1, options, system=policy, record=True)
        self._batch = self._game.batch
        self._batch.seed(seed)
        # The goal is the user's secret, and no system's observation depends on it.
        self._no_goal = encode_goals([("goal", {})], self._batch.world, playable=False)
        self.init_session()

    def init_session(self) -> None:
        self._game.start(starts=[(None, self._no_goal)])
        self._translator.reset()
        self.input_action: ConvLabActs = []
        self.output_action: ConvLabActs = []
        self.dst = SimpleNamespace(state=self._state())

    def response(self, observation: Any) -> ConvLabActs:
        """The system's reply to the user's acts."""
        if not len(self._batch.rows_due(ROLES.index("user"))):
            raise ResetNeeded(
                f"the policy failed, or the dialog reached {MAX_TURNS} turns: call init_session()"
            )
        dialog = self._batch.dialog(0)
        ledger = dialog.ledger()
        self._batch.say(None, [self._translator.read(observation)])
        self._game.reply()
        venue = dialog.booking_domain
        reply = self._translator.write_system(
            self._with_references(dialog.last_heard(), ledger, venue), venue
        )
        self.input_action, self.output_action = observation, reply
        self.dst.state |= self._state()
        return reply

    def get_in_da(self) -> ConvLabActs:
        return self.input_action

    def get_out_da(self) -> ConvLabActs:
        return self.output_action

    def _state(self) -> dict[str, Any]:
        """ConvLab-3's evaluator reads a booking's details from the tracker, so it shows the ledger's."""
        booked = {domain: details for domain, (_, details) in self._batch.dialog(0).ledger().items()}
        belief = {
            domain: {
                unified_slot(domain, slot): booked.get(domain, {}).get(slot) or ""
                for slot in BOOKING_SLOTS[domain]
            }
            for domain in DOMAINS
        }
        return {"belief_state": belief, "user_action": self.input_action, "system_action": self.output_action}

    def _with_references(self, acts: list[Act], before: Mapping[str, Any], venue: str | None) -> list[Act]:
        """ConvLab knows a booking only by its reference, which is the row's position in its file."""
        ledger = self._batch.dialog(0).ledger()
        spoken = {venue if act[0] == "booking" else act[0] for act in acts if act[2] == "ref"}
        references = [
            ("booking" if domain == venue else domain, "book", "ref", f"{entry[0]:08d}")
            for domain, entry in ledger.items()
            if domain in BOOKED_DOMAINS and (domain in spoken or entry != before.get(domain))
        ]
        return [act for act in acts if act[2] != "ref"] + references
