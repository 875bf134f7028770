"""`dsmadpl` (eqs. 3-8): a user and eight gated domain agents, each with its own reward."""

import numpy as np
import torch
from torch import Tensor, nn

from multiwoz_baselines.dsmadpl.actor_critic import PUBLISHED_TURNS, ActorCritic, Settings
from multiwoz_baselines.rl.networks import OBSERVATION_SIZES, OWNER, ROLES, USER_AGENT, mlp
from multiwoz_baselines.rl.validation import SELF_PLAY, play_pairings
from multiwoz_env import SYSTEM_AGENTS

_COLUMN_OF_ACT = torch.from_numpy(OWNER + 1)
_PAPER_GOALS = {"2": 746, "3": 252}  # by the number of domains
FITTED_SCORE = f"{SELF_PLAY}/success_on_paper_mix"


class Critics(nn.Module):
    """The user's value (eq. 3), and the one value that all eight agents share (eq. 7)."""

    def __init__(self, hidden: int) -> None:
        super().__init__()
        self.user, self.system = (mlp(OBSERVATION_SIZES[role], hidden, hidden, 1) for role in ROLES)

    def forward(self, user_observations: Tensor, system_observations: Tensor) -> Tensor:
        shared = self.system(system_observations).expand(-1, len(SYSTEM_AGENTS))
        return torch.cat([self.user(user_observations), shared], 1)


class Dsmadpl(ActorCritic):
    method, starts_from = "dsmadpl", "sl-dsmadpl"
    defaults = Settings(turns=10 * PUBLISHED_TURNS)  # what `tables.fitted_turns` chooses

    def make_critic(self, hidden: int) -> nn.Module:
        return Critics(hidden)

    def rewards(self, paid: dict[str, Tensor]) -> Tensor:
        return torch.stack([paid[agent] for agent in (USER_AGENT, *SYSTEM_AGENTS)], 1)

    def advantages(self, errors: Tensor) -> tuple[Tensor, Tensor]:
        return errors[:, :1], errors.index_select(1, _COLUMN_OF_ACT.to(errors.device))

    def validation_scores(self) -> dict[str, float]:
        """Generated goals are often of one domain, so the budget is fitted on the paper's mix of them."""
        trial = {"goals": "generated", "dialogs": 4 * self.validation_dialogs, "seed": 2}
        groups = play_pairings(self.policies, (SELF_PLAY,), **trial)[SELF_PLAY]["by_domains"]
        success = np.average([groups[size]["success"] for size in _PAPER_GOALS], 0, [*_PAPER_GOALS.values()])
        return super().validation_scores() | {FITTED_SCORE: float(success)}
