"""A performer's landmarks at rest: who they are, as against what they do."""

from collections.abc import Sequence

import numpy as np

from charface.channels import SIDES, SLOT, Floats
from charface.solver.align import align
from charface.sources.webcam import Picture, eye_span, lip_gap, picture_channels

_SECONDS, _MOST_SECONDS = 1.0, 4.0
_LIPS_TOGETHER, _AS_GOOD = 0.03, 0.012  # gaps, in eye spans
_BLINKS, _BLINKING = [SLOT[f"EyeBlink{side}"] for side in SIDES], 0.15
_EVERY = 1 / 40  # seconds


def typical_shape(frames: Sequence[Floats]) -> Floats:
    """The median of (478, 3) frames, turned as the middle one is, about 0 and in eye spans."""
    middle = frames[len(frames) // 2]
    middle = (middle - middle.mean(axis=0)) / eye_span(middle)
    evenly = np.ones(len(middle))
    return np.asarray(np.median([align(frame, middle, evenly)[0] for frame in frames], axis=0))


class RestFinder:
    """With no calibration, rest is the first second. If the lips part throughout, it looks on."""

    def __init__(self) -> None:
        self.done = False
        self._frames: list[tuple[float, float, Floats, Floats]] = []

    def add(self, picture: Picture) -> None:
        seconds, points, raw = picture.seconds, picture.points(), picture_channels(picture)
        if points is None or raw is None:
            return
        if self._frames and 0 <= seconds - self._frames[-1][0] < _EVERY:
            return
        self._frames.append((seconds, lip_gap(points), points, raw))
        waited = abs(seconds - self._frames[0][0]) + 2 * _EVERY
        met = sum(gap < _LIPS_TOGETHER for _, gap, _, _ in self._frames) >= 3
        self.done = waited >= (_SECONDS if met else _MOST_SECONDS)

    def rest(self) -> tuple[Floats, Floats] | None:
        """The shape and the raw channels, from the frames with lips shut and eyes open."""
        if not self._frames:
            return None
        _, gaps, points, raw = map(np.array, zip(*self._frames, strict=True))
        calm = gaps <= max(gaps.min() + _AS_GOOD, _LIPS_TOGETHER)
        blinks = raw[:, _BLINKS].max(axis=1)
        calm &= blinks <= np.median(blinks[calm]) + _BLINKING
        return typical_shape(list(points[calm])), np.median(raw[calm], axis=0)
