"""The layers that the NLUs share."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from multiwoz_baselines.nlu.vocabulary import Names
from multiwoz_env.ontology import ROLES

DROPOUT = 0.3
NEVER = -1e4
_RARE = 5.0


class BiLstm(nn.Module):
    """Two plain LSTMs, of which one reads each text reversed: exact on padding, and faster than packing."""

    def __init__(self, inputs: int, hidden: int) -> None:
        super().__init__()
        self.forwards = nn.LSTM(inputs, hidden, batch_first=True)
        self.backwards = nn.LSTM(inputs, hidden, batch_first=True)

    def forward(self, inputs: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """The states at each step, and the last state of each direction."""
        count, width, features = inputs.shape
        # One dropout mask for all steps, which saves drawing most of the random numbers.
        inputs = inputs * functional.dropout(inputs.new_ones(count, 1, features), DROPOUT, self.training)
        rows = torch.arange(count, device=inputs.device)
        steps = torch.arange(width, device=inputs.device)
        reverse = (rows[:, None] * width + (lengths[:, None] - 1 - steps) % width).flatten()

        def reversed_texts(states: Tensor) -> Tensor:
            return states.flatten(0, 1).index_select(0, reverse).view(count, width, -1)

        ahead = self.forwards(inputs)[0]
        back = reversed_texts(self.backwards(reversed_texts(inputs))[0])
        return torch.cat([ahead, back], -1), torch.cat([ahead[rows, lengths - 1], back[:, 0]], -1)


class ActHead(nn.Module):
    """A linear layer in which classes that share a domain, an intent or a slot share part of their weights.

    So a rare class, such as `hotel-recommend-phone`, learns from the common ones.
    """

    membership: Tensor
    unsayable: Tensor

    def __init__(self, inputs: int, classes: Sequence[Names]) -> None:
        super().__init__()
        parts = [
            {*enumerate(names), (-1, "-".join(names[1:4])), (-2, "-".join(names[3:]))} for names in classes
        ]
        shared = sorted(set().union(*parts))
        self.row_names: dict[str, Sequence[object]] = {"own": classes, "bias": classes, "shared": shared}
        membership = torch.tensor([[part in own for part in shared] for own in parts], dtype=torch.float32)
        unsayable = [[names[0] in ROLES and names[0] != role for names in classes] for role in ROLES]
        self.register_buffer("membership", membership.view(len(classes), len(shared)) / 2, persistent=False)
        self.register_buffer("unsayable", torch.tensor(unsayable) * NEVER, persistent=False)
        self.own = nn.Parameter(torch.randn(len(classes), inputs) * 0.01)
        self.shared = nn.Parameter(torch.randn(len(shared), inputs) * 0.01)
        self.bias = nn.Parameter(torch.full((len(classes),), -_RARE))

    def forward(self, steps: Tensor, context: Sequence[Tensor], speakers: Tensor) -> Tensor:
        """Scores for each step of each text, with `context` as if it were joined to every step."""
        weights, width = self.own + self.membership @ self.shared, steps.shape[-1]
        offsets = self.bias + self.unsayable[speakers]
        if context:
            offsets = offsets + functional.linear(torch.cat(list(context), -1), weights[:, width:])
        return functional.linear(steps, weights[:, :width]) + offsets[:, None]
