"""Every tracker. A new one is one module with a `Tracker`, and one row here."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

from charface.geometry.arrays import Array, Pixels


class Face(NamedTuple):
    """A tracker's arrays for one picture, as `Landmarks` describes them."""

    landmarks: Array
    scores: Array
    matrix: Array


class Tracker(Protocol):
    def find(self, image: Pixels, seconds: float) -> Face | None:
        """The performer's face in the next BGR picture of a video."""

    def find_in_still(self, rgb: Pixels) -> Face | None:
        """The face in a picture that has nothing to do with the last one."""

    def close(self) -> None: ...


def _mediapipe(model: str) -> Tracker:
    from charface.webcam.mediapipe_tracker import MediaPipeTracker

    return MediaPipeTracker(model)


# Each takes the path of the face model, and imports its libraries only then.
TRACKERS: dict[str, Callable[[str], Tracker]] = {
    "mediapipe": _mediapipe,
}
DEFAULT_TRACKER = "mediapipe"
