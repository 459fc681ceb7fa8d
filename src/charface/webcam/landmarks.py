"""What the tracker saw in one picture, and the same as a phone's channels."""

import math
from typing import Any, NamedTuple

import msgpack
import numpy as np
from numpy.typing import NDArray

from charface.face.channels import HEAD, RAW, SLOT, WEIGHTS, Floats
from charface.face.derived import smoothstep
from charface.face.observation import Solved
from charface.geometry.rotations import camera_angles
from charface.inputs.livelink import BadPacket, FrameTime, Packet, not_finite

# MediaPipe's names, in the order that sightings store their scores.
SCORES = tuple(name[0].lower() + name[1:] for name in WEIGHTS if name != "TongueOut")
LANDMARKS = 478

_INNER_LIPS, _OUTER_EYE_CORNERS = [13, 14], [33, 263]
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
    solved: dict[str, Any] | None = None  # `fault`, and unless that has lasted, a `Solved`'s fields

    @property
    def fault(self) -> str | None:
        return self.solved.get("fault") if self.solved else None

    def points(self) -> Floats | None:
        """(478, 3) in pixels: x right, y up, z to the camera."""
        if not self.landmarks:
            return None
        stored = np.frombuffer(self.landmarks, "<f4").reshape(LANDMARKS, 3)
        return np.asarray(stored * np.array([self.width, -self.height, -self.width], float))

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
        points, solved = picture.points(), _solved(picture.solved or {})
        timing = float(picture.seconds), max(int(picture.skipped), 0)
        if not isinstance(picture.performer, str):
            raise TypeError
        if not math.isfinite(timing[0]) or not (points is None or np.abs(points).max() < 1e6):
            raise not_finite()
        channels = picture_channels(picture)
    except (ValueError, TypeError, AttributeError, OverflowError):
        raise BadPacket("junk", "it is not a webcam's sighting") from None
    if channels is not None and not np.isfinite(channels).all():
        raise not_finite()
    return Packet(
        b"charface-webcam", picture.performer, _NO_TIMECODE, channels, timing, points, solved
    )


def _solved(stored: dict[str, Any]) -> Solved | None:
    if "channels" not in stored:
        return None
    solved = Solved(stored["channels"], stored.get("controls", {}))
    for name, value in (*solved.channels.items(), *solved.controls.items()):
        if not (isinstance(name, str) and abs(value) <= 100):
            raise ValueError(name)
    return solved


def picture_channels(picture: Picture) -> Floats | None:
    points = picture.points()
    if points is None or not (picture.scores and picture.matrix):
        return None
    channels = np.zeros(len(RAW))
    channels[: len(SCORES)] = np.frombuffer(picture.scores, "<f4")
    # The score for mouthClose hardly moves, but the landmarks show whether the lips meet.
    apart = smoothstep((lip_gap(points) - _LIPS_MET) / (_LIPS_APART - _LIPS_MET))
    channels[SLOT["MouthClose"]] = channels[SLOT["JawOpen"]] * (1 - apart)
    channels[HEAD] = camera_angles(np.frombuffer(picture.matrix, "<f4").reshape(4, 4).tolist())
    return channels


def eye_span(points: NDArray[np.floating]) -> float:
    """The distance between the eyes' outer corners: about 9 cm."""
    return max(math.dist(*points[_OUTER_EYE_CORNERS].tolist()), 1e-6)


def lip_gap(points: Floats) -> float:
    """In eye spans."""
    return math.dist(*points[_INNER_LIPS].tolist()) / eye_span(points)
