"""The interfaces of ConvLab-2 and ConvLab-3, both ways, without importing either."""

from multiwoz_env.convlab.acts import from_convlab, to_convlab
from multiwoz_env.convlab.agent import ConvLabAgent
from multiwoz_env.convlab.goals import goal_to_convlab
from multiwoz_env.convlab.partners import ConvLabSystem, ConvLabUser
from multiwoz_env.convlab.transcripts import to_transcript

__all__ = [
    "ConvLabAgent",
    "ConvLabSystem",
    "ConvLabUser",
    "from_convlab",
    "goal_to_convlab",
    "to_convlab",
    "to_transcript",
]
