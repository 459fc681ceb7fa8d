"""What a tracker saw in one frame. Packed, this is the webcam's packet."""

import math
from typing import NamedTuple

import msgpack
import numpy as np
from numpy.typing import NDArray

from charface.face.channels import CHANNEL_INDEX, HEAD, RAW, WEIGHTS
from charface.face.derived import smoothstep
from charface.face.estimator_table import estimator_spec
from charface.face.landmark_indices import INNER_LIPS, LANDMARK_COUNT, OUTER_EYE_CORNERS
from charface.face.observation import MadeBy
from charface.face.tuning import SCORES, SOLVER
from charface.geometry.arrays import Float64Array
from charface.geometry.rotations import camera_angles
from charface.targets.names import arkit_name
from charface.util.documents import Document

# MediaPipe's names, in the order that the scores are stored.
SCORE_NAMES = tuple(arkit_name(name) for name in WEIGHTS if name != "TongueOut")

# The gap between the lips, in eye spans.
_LIPS_MET = 0.012  # 1 mm
_LIPS_APART = 0.055  # 5 mm


class Landmarks(NamedTuple):
    """One frame's face, stored as a msgpack map. Arrays are little-endian float32, or None."""

    performer: str
    seconds: float  # by the camera's or the video's own clock
    skipped: int  # frames since the last one that the tracker had no time for
    captured: int  # nanoseconds on the daemon's clock
    width: int
    height: int
    landmarks: bytes | None = None  # (478, 3): x and z in widths, y in heights
    scores: bytes | None = None  # (51,) in the order of SCORE_NAMES
    matrix: bytes | None = None  # (4, 4) face to camera: cm, +X right, +Y up, +Z to the camera
    solved: Document | None = None  # an estimator's `fault`, `channels` and `controls`
    # Packets in takes of revision 1 lack the rest. The defaults say what made those.
    tracker: str = "mediapipe"
    model: str = ""  # its file's SHA-256
    estimator: str = SOLVER  # of `solved`, if that is there
    tongue: float = 0.0  # TongueOut
    brightness: float | None = None  # luma, 0 to 1: the face's 90th percentile; see brightness.py
    weights: str = ""  # the SHA-256 of that estimator's weights or binding
    stranger_to: str = ""  # the `Profile.face_id` that this face was found not to match
    covered: bool = False  # something hides the mouth; see occlusion.py
    approximate_scores: bool = False  # the learned estimator made them; see exact_scores.py

    @property
    def made_by(self) -> MadeBy:
        """The tracker, model, estimator and weights that gave this frame's channels."""
        if not self.solved:
            return MadeBy(self.tracker, self.model, SCORES)
        spec = estimator_spec(self.estimator)
        unnamed = spec.unnamed_weights if spec.calibrates_peaks else ""  # peaks go by the hash
        return MadeBy(self.tracker, self.model, self.estimator, self.weights or unnamed)

    @property
    def fault(self) -> str | None:
        """Why the estimator failed on this frame, if it did."""
        return self.solved.get("fault") if self.solved else None

    def points(self) -> Float64Array | None:
        """The landmarks, (478, 3) in pixels: x right, y up, z to the camera."""
        if not self.landmarks:
            return None
        stored = np.frombuffer(self.landmarks, "<f4").reshape(LANDMARK_COUNT, 3)
        return np.asarray(stored * np.array([self.width, -self.height, -self.width], float))

    def channels(self) -> Float64Array | None:
        """The scores and the head's angles, as a phone's 61 channels. None with no face."""
        points = self.points()
        if points is None or not (self.scores and self.matrix):
            return None
        channels = np.zeros(len(RAW))
        channels[: len(SCORE_NAMES)] = np.frombuffer(self.scores, "<f4")
        channels[CHANNEL_INDEX["TongueOut"]] = self.tongue
        # The score for mouthClose hardly moves, but the landmarks show whether the lips meet.
        channels[CHANNEL_INDEX["MouthClose"]] = channels[CHANNEL_INDEX["JawOpen"]] * lip_seal(
            points
        )
        channels[HEAD] = camera_angles(np.frombuffer(self.matrix, "<f4").reshape(4, 4).tolist())
        return channels

    def pack(self) -> bytes:
        """Serialise it as a packet's data."""
        named = self if self.solved else self._replace(estimator=SCORES, weights="")
        return bytes(msgpack.packb(named._asdict()))

    @classmethod
    def unpack(cls, data: bytes) -> "Landmarks":
        """Read a packet's data, ignoring unknown keys. `source.decode` checks the values."""
        stored = msgpack.unpackb(data)
        return cls(**{key: item for key, item in stored.items() if key in cls._fields})


def eye_span(points: NDArray[np.floating]) -> float:
    """The distance between the eyes' outer corners: about 9 cm."""
    return max(math.dist(*points[OUTER_EYE_CORNERS].tolist()), 1e-6)


def lip_gap(points: Float64Array) -> float:
    """The distance between the inner lips, in eye spans."""
    return math.dist(*points[INNER_LIPS].tolist()) / eye_span(points)


def lip_seal(points: Float64Array) -> float:
    """How far the lips meet: 1 where they touch, and 0 from 5 mm apart."""
    return 1 - smoothstep((lip_gap(points) - _LIPS_MET) / (_LIPS_APART - _LIPS_MET))
