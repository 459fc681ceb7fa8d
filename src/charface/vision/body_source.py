"""The webcam's body as a source.

A packet holds the raw landmarks, so that a take can be solved again with no video, and the
skeleton that was fitted live, so that it keeps its streamed numbers when the fit changes.

Its data is a msgpack map of up to 16 kB, whose arrays are little-endian float32:

version, mode       1; "upper" or "full"
performer, seconds  as in the webcam's packet for the same frame, which arrives earlier
skipped             the webcam's packets since the last one, for which the body had no time
landmarks           nil, or the bytes of a msgpack map: `version` 1, `width`, `height`, `pose` and
                    `hands`. The pose is nil, or 33 x 6: x and y in pixels, visibility, and metres
                    from the mid-hip with x right, y down, z away. The hands are left and right,
                    each nil, or 21 x 3 in pixels
skeleton            nil, or 263 numbers, as for a bake in docs/reference/protocol.md
models              a SHA-256 over those of the networks
"""

import contextlib
from typing import Annotated, Literal, NamedTuple, Self

import msgpack
import numpy as np
from pydantic import Field

from charface.body.landmarks import BodyLandmarks
from charface.body.observation import BodyObservation
from charface.body.pose import SkeletonPose
from charface.body.quaternions import normalise
from charface.character import humanoid
from charface.engine.events import Packet
from charface.face.observation import BadPacket
from charface.face.source import Amount, Source, Timeouts
from charface.face.tuning import TrackedMode, Tuning
from charface.util.documents import Model

_DEVICE = b"charface-webcam-body"
_MAX_PACKET_BYTES = 16_384  # a packet has about 2,500
_MAX_TRAVEL = 1000.0  # metres
_UNIT_TOLERANCE = 0.01  # of a quaternion's length


class _StoredFrame(Model, extra="ignore", strict=True):
    version: Literal[1]
    performer: str
    seconds: Amount
    mode: TrackedMode
    landmarks: bytes | None
    skeleton: bytes | None
    skipped: Annotated[int, Field(ge=0, lt=2**31)]
    models: Annotated[str, Field(pattern="^[0-9a-f]{0,64}$")]


class BodyFrame(NamedTuple):
    """What the body's tracker and its fit made of one of the webcam's frames."""

    performer: str  # the webcam's
    seconds: float  # on the camera's clock: the face's packet for this frame has the same
    mode: TrackedMode
    landmarks: BodyLandmarks | None
    skeleton: SkeletonPose | None  # None with no body in view
    skipped: int = 0  # frames that the face's tracker took since the last, and the body's did not
    models: str = ""  # a SHA-256 over the networks' files

    def pack(self) -> bytes:
        """Serialise it as a msgpack map."""
        stored = self._asdict() | {
            "version": 1,
            "seconds": float(self.seconds),
            "landmarks": self.landmarks.pack() if self.landmarks else None,
            "skeleton": pack_skeleton(self.skeleton) if self.skeleton else None,
        }
        return bytes(msgpack.packb(stored))

    @classmethod
    def unpack(cls, data: bytes) -> Self:
        """Read what `pack` wrote. Anything else raises `BadPacket`."""
        try:
            if len(data) > _MAX_PACKET_BYTES:
                raise ValueError("too long")
            stored = _StoredFrame.model_validate(msgpack.unpackb(data))
            return cls(
                stored.performer,
                stored.seconds,
                stored.mode,
                None if stored.landmarks is None else BodyLandmarks.unpack(stored.landmarks),
                None if stored.skeleton is None else unpack_skeleton(stored.skeleton),
                stored.skipped,
                stored.models,
            )
        except (ValueError, TypeError):
            raise BadPacket("junk", "it is no frame of a body that this charface knows") from None


def pack_skeleton(skeleton: SkeletonPose) -> bytes:
    """Serialise one frame as little-endian float32: the rotations, confidences and root."""
    parts = skeleton.rotations_wxyz.ravel(), skeleton.confidence, skeleton.root
    return np.concatenate(parts).astype("<f4").tobytes()


def unpack_skeleton(data: bytes) -> SkeletonPose:
    """Read what `pack_skeleton` wrote. Anything else raises ValueError."""
    joints = humanoid.JOINTS
    row = np.frombuffer(data, "<f4").reshape(5 * joints + 3)
    if not (np.isfinite(row).all() and np.abs(row).max() <= _MAX_TRAVEL):
        raise ValueError("a number is out of range")
    rotations, confidence, root = np.split(row.astype(np.float64), [4 * joints, 5 * joints])
    rotations = rotations.reshape(joints, 4)
    if np.abs(np.linalg.norm(rotations, axis=1) - 1).max() > _UNIT_TOLERANCE:
        raise ValueError("a quaternion is not of unit length")
    return SkeletonPose(normalise(rotations), confidence.clip(0, 1), root)


def decode(data: bytes) -> BodyObservation:
    """Validate a packet and turn it into an observation. Raises `BadPacket`."""
    frame = BodyFrame.unpack(data)
    return BodyObservation(
        _DEVICE, frame.performer, frame.skeleton, stamp=frame.seconds, skipped=frame.skipped
    )


def _timeouts(tuning: Tuning) -> Timeouts:
    if tuning.body == "off":  # it eases to rest, and then leaves the rig to what else plays
        return Timeouts(idle=1.0)
    # Its tracker yields to the face's, so on a busy machine its frames come this far apart.
    return Timeouts(silence=1.1)


SOURCE = Source(
    "body",
    "Webcam's body",
    lambda data, _: (decode(data),),
    exact_clock=True,
    part="body",
    joins="camera's face",
    fitted=True,
    timeouts=_timeouts,
)


def mode_of(packet: Packet) -> str:
    """Return the mode in which a packet was tracked, or "" if it holds no body."""
    if packet.source == SOURCE.name:
        with contextlib.suppress(BadPacket):
            return BodyFrame.unpack(packet.data).mode
    return ""


def body_packet(time: int, data: bytes) -> Packet:
    """Wrap a packed `BodyFrame` as an event at `time`, in nanoseconds."""
    return Packet(time, SOURCE.name, "webcam", data)
