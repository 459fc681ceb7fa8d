"""A frame as the stream carries it."""

import msgpack

from charface.engine.events import SECOND
from charface.engine.pose import Frame
from charface.wire.messages import VERSION

_pack = msgpack.Packer().pack


def encode_frame(frame: Frame) -> bytes:
    message = {
        "v": VERSION,
        "performer": frame.performer,
        "seq": frame.seq,
        "time": frame.time / SECOND,
        "timecode": frame.packet.time.timecode() if frame.packet else None,
        "tracked": frame.tracked,
        "layout": frame.recipe.layout,
        "values": frame.values.tobytes(),
        "head": frame.head,
    }
    encoded: bytes = _pack(message)
    return encoded
