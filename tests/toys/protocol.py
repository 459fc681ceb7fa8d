"""A protocol with no ids and no clock, which spreads a face over packets.

"JawOpen 0.5" sets a channel, which holds until it is set again. "show Ada" completes a face.
"""

import numpy as np
from pydantic import Field

from charface.face.channels import RAW
from charface.face.observation import BadPacket, Observation
from charface.face.source import Source, State


class Memory(State):
    channels: dict[str, float] = Field(default_factory=dict)


def decode(data, memory):
    try:
        word, value = data.decode().split()
        if word == "show":
            return [Observation(b"", value, np.array([memory.channels.get(n, 0.0) for n in RAW]))]
        if word not in RAW or not abs(float(value)) < 10:
            raise ValueError
    except ValueError:
        raise BadPacket("junk", "it is no toy's") from None
    memory.channels[word] = float(value)
    return []


SOURCE = Source("toy", "Toy Face", decode, port=12999, memory=Memory)
