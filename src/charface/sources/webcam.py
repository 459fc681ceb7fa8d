"""What the tracker saw in one picture, and the same as a phone's channels."""

import math
from typing import NamedTuple

import msgpack
import numpy as np

from charface.channels import HEAD, RAW, SLOT, WEIGHTS, Floats
from charface.pipeline.derived import smoothstep
from charface.sources.livelink import BadPacket, FrameTime, Packet

# MediaPipe's names, in the order that sightings store their scores.
SCORES = tuple(name[0].lower() + name[1:] for name in WEIGHTS if name != "TongueOut")
LANDMARKS = 478

_INNER_LIPS, _OUTER_EYE_CORNERS = (13, 14), (33, 263)
# The gap between the lips, as a share of the distance between the eyes' corners: 1 and 5 mm.
_LIPS_MET, _LIPS_APART = 0.012, 0.055
_NO_TIMECODE = FrameTime(0, 0.0, 0, 0)


class Picture(NamedTuple):
    """Stored in takes, as a msgpack map. The arrays are little-endian float32, or None."""

    performer: str
    seconds: float  # by the camera's or the video's own clock
    skipped: int  # pictures since the last one that the tracker had no time for
    captured: int  # nanoseconds on the daemon's clock
    width: int
    height: int
    landmarks: bytes | None = None  # (478, 3): x and z in widths, y in heights
    scores: bytes | None = None  # (51,) in the order of SCORES
    matrix: bytes | None = None  # (4, 4) face to camera: cm, +X right, +Y up, +Z to the camera

    def pack(self) -> bytes:
        return bytes(msgpack.packb(self._asdict()))

    @classmethod
    def unpack(cls, data: bytes) -> "Picture":
        return cls(
            **{key: item for key, item in msgpack.unpackb(data).items() if key in cls._fields}
        )


def decode(data: bytes) -> Packet:
    try:
        picture = Picture.unpack(data)
        channels = _channels(picture)
    except (ValueError, TypeError, AttributeError):
        raise BadPacket("junk", "it is not a webcam's sighting") from None
    if channels is not None and not np.isfinite(channels).all():
        raise BadPacket("not_finite", "it holds NaN or infinity")
    timing = picture.seconds, picture.skipped
    return Packet(b"charface-webcam", picture.performer, _NO_TIMECODE, channels, timing)


def _channels(picture: Picture) -> Floats | None:
    if not (picture.landmarks and picture.scores and picture.matrix):
        return None
    channels = np.zeros(len(RAW))
    channels[: len(SCORES)] = np.frombuffer(picture.scores, "<f4")
    # The score for mouthClose hardly moves, but the landmarks show whether the lips meet.
    channels[SLOT["MouthClose"]] = channels[SLOT["JawOpen"]] * _lips_met(picture, picture.landmarks)
    rotation = np.frombuffer(picture.matrix, "<f4").reshape(4, 4).tolist()
    channels[HEAD] = (  # of R = Ry(yaw) Rx(-pitch) Rz(roll)
        math.atan2(rotation[0][2], rotation[2][2]),
        math.atan2(rotation[1][2], math.hypot(rotation[1][0], rotation[1][1])),
        math.atan2(rotation[1][0], rotation[1][1]),
    )
    return channels


def _lips_met(picture: Picture, landmarks: bytes) -> float:
    points = np.frombuffer(landmarks, "<f4").reshape(LANDMARKS, 3)
    chosen = points[[*_INNER_LIPS, *_OUTER_EYE_CORNERS]]
    upper, lower, right, left = (chosen * (picture.width, picture.height, picture.width)).tolist()
    gap = math.dist(upper, lower) / max(math.dist(right, left), 1e-6)
    return 1 - smoothstep((gap - _LIPS_MET) / (_LIPS_APART - _LIPS_MET))
