"""A jaw that opens with the microphone's loudness. The engine's tests use it.

JawOpen is twice each block's RMS level, with full scale as 1, so a test can set it exactly.
"""

import numpy as np

from charface.audio.blocks import RATE, Block
from charface.engine.events import AUDIO
from charface.face.channels import RAW
from charface.face.observation import BadPacket, Observation
from charface.face.source import Source, Timeouts


def decode(data, memory):
    try:
        block = Block.unpack(data)
    except (ValueError, TypeError, LookupError):
        raise BadPacket("junk", "it is no block of audio") from None
    samples = np.frombuffer(block.samples, "<i2") / 32768
    channels = np.zeros(len(RAW))
    channels[RAW.index("JawOpen")] = 2 * np.sqrt(np.mean(samples**2))
    return [Observation(b"", "Microphone", channels, stamp=block.end / RATE)]


SOURCE = Source(
    AUDIO,
    "Toy Loudness",
    decode,
    exact_clock=True,
    part="mouth",
    joins="first face",
    timeouts=lambda _: Timeouts(idle=1.0),
)
