"""The tracker "direct": it runs MediaPipe's networks itself, with no smoothing and no telemetry.

Its crop moves only when the face has, which steadies the landmarks. That also lets other cores work
on a video's next frames with the present crop. If it then moves, their work is done again, so the
numbers are the same on any number of cores.
"""

import math
import threading
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

import cv2
import numpy as np

from charface.geometry.arrays import Pixels
from charface.vision.landmarks import lip_gap
from charface.vision.trackers.head_pose import HeadPoseEstimator
from charface.vision.trackers.networks import (
    Crop,
    LandmarkPrediction,
    MediaPipeNetworks,
    whole_picture,
)
from charface.vision.trackers.table import SAME_PERSON_TIMEOUT, TrackedFace

# How far a face may leave its crop, in sides, or rotate, in radians: before the next frame gets
# another; before this frame is run again.
_MOVE_CROP_AT, _RUN_AGAIN_AT = 0.06, 0.2
_TONGUE_LASTS = 0.06  # seconds. A blurred mouth can pass for a tongue, but only for a frame or two
_TONGUE_SCORES = 0.25, 0.8  # from the most that speech gives, to a tongue that is fully out
_TILES = [(x, y) for y in (0.5, 0.2, 0.8) for x in (0.5, 0.2, 0.8)]  # for a face that is small
_NO_SCORES = np.zeros(0, "<f4")


class _CropResult(NamedTuple):
    crop: Crop
    face: TrackedFace | None
    ideal_crop: Crop  # the crop that the face calls for

    def offset(self) -> float:
        """How far the crop is from the ideal one: the worst of its shift, scale and rotation."""
        crop, ideal = self.crop, self.ideal_crop
        shift = math.hypot(crop.x - ideal.x, crop.y - ideal.y) / crop.side
        rotation = abs(math.remainder(crop.angle - ideal.angle, math.tau))
        return max(shift, abs(ideal.side / crop.side - 1), rotation / 2)


class DirectTracker:
    """A `Tracker` that runs the networks through LiteRT, and holds its crop steady."""

    def __init__(self, model: str) -> None:
        self._model, self._head_pose = model, HeadPoseEstimator(model)
        self._thread_local = threading.local()
        self._crop: Crop | None = None  # while the face is followed
        self._last_crop: Crop | None = None  # where it was last
        self._last_seen, self._misses = -math.inf, 0
        self._with_scores = True  # as `find` was last asked
        self._tongues: deque[tuple[float, float]] = deque()
        cv2.setNumThreads(1)  # its threads would spin for longer than these small jobs take
        self._predict(np.zeros((64, 64, 3), np.uint8), Crop(32, 32, 64, 0))  # the first is slow

    def close(self) -> None:
        """Do nothing: it holds no resources."""

    def find(self, image: Pixels, seconds: float, with_scores: bool = True) -> TrackedFace | None:
        """Follow the performer's face into the next BGR frame."""
        self._with_scores = with_scores
        result = self._predict(image, self._crop) if self._crop else None
        return self._follow(image, seconds, result)

    def find_in_still(self, rgb: Pixels) -> TrackedFace | None:
        """Detect and refine the most confident face in an unrelated RGB image."""
        image = np.ascontiguousarray(rgb[..., ::-1])
        for crop in self._networks().detect(image, whole_picture(image))[:1]:
            return self._predict(image, self._predict(image, crop).ideal_crop).face
        return None

    def find_all(
        self, frames: Iterable[tuple[Pixels, float]], cores: int
    ) -> Iterator[TrackedFace | None]:
        """Yield what `find` would for each frame, working ahead on `cores` threads."""
        waiting: deque[tuple[Pixels, float, Future[_CropResult] | None]] = deque()
        with ThreadPoolExecutor(cores) as pool:

            def submit(
                image: Pixels, seconds: float
            ) -> tuple[Pixels, float, Future[_CropResult] | None]:
                work = pool.submit(self._predict, image, self._crop) if self._crop else None
                return image, seconds, work

            def finish_one() -> TrackedFace | None:
                (image, seconds, work), crop = waiting.popleft(), self._crop
                face = self._follow(image, seconds, work.result() if work else None)
                if self._crop != crop:
                    for _, _, stale in waiting:
                        if stale:
                            stale.cancel()
                    waiting.extend([submit(*waiting.popleft()[:2]) for _ in range(len(waiting))])
                return face

            for frame in frames:
                waiting.append(submit(*frame))
                if len(waiting) > cores + 1:
                    yield finish_one()
            while waiting:
                yield finish_one()

    def _networks(self) -> MediaPipeNetworks:
        if not hasattr(self._thread_local, "networks"):
            self._thread_local.networks = MediaPipeNetworks(self._model)
        networks: MediaPipeNetworks = self._thread_local.networks
        return networks

    def _predict(self, image: Pixels, crop: Crop) -> _CropResult:
        """It depends on nothing else, so any thread may call it."""
        prediction: LandmarkPrediction = self._networks().predict_landmarks(image, crop)
        if not prediction.presence > 0:
            return _CropResult(crop, None, crop)
        height, width = image.shape[:2]
        face = TrackedFace(
            prediction.points / np.array([width, height, width], "<f4"),
            self._networks().score(prediction.points) if self._with_scores else _NO_SCORES,
            self._head_pose.matrix(prediction.points, width, height),
            prediction.tongue if lip_gap(prediction.points.astype(float)) > 0.01 else 0.0,
        )
        return _CropResult(crop, face, Crop.around(prediction.points))

    def _follow(
        self, image: Pixels, seconds: float, result: _CropResult | None
    ) -> TrackedFace | None:
        if result and result.face and result.offset() > _RUN_AGAIN_AT:
            result = self._predict(image, result.ideal_crop)
        if not (result and result.face):
            result = self._search(image, seconds)
        if not (result and result.face):
            self._crop, self._misses = None, self._misses + 1
            return None
        self._crop = result.ideal_crop if result.offset() > _MOVE_CROP_AT else result.crop
        self._last_crop, self._last_seen, self._misses = result.ideal_crop, seconds, 0
        return result.face._replace(tongue=self._debounce_tongue(result.face.tongue, seconds))

    def _search(self, image: Pixels, seconds: float) -> _CropResult | None:
        """The performer: a face near their last position or, after a while, the largest."""
        whole, detect = whole_picture(image), self._networks().detect
        if self._last_crop and abs(seconds - self._last_seen) <= SAME_PERSON_TIMEOUT:
            last = self._last_crop
            found = detect(image, last._replace(side=2 * last.side)) or detect(image, whole)
            gaps = {}
            for crop in found:
                offset = max(abs(crop.x - last.x), abs(crop.y - last.y))
                gaps[crop] = offset / (crop.side + last.side)
            found = sorted((crop for crop in found if gaps[crop] < 1 / 3), key=gaps.__getitem__)
        else:
            x, y = _TILES[self._misses % len(_TILES)]
            tile = Crop(2 * whole.x * x, 2 * whole.y * y, 0.45 * whole.side, 0)
            found = sorted(detect(image, whole) or detect(image, tile), key=lambda crop: -crop.side)
        for crop in found[:2]:
            if (first := self._predict(image, crop)).face:
                return self._predict(image, first.ideal_crop)
        return None

    def _debounce_tongue(self, score: float, seconds: float) -> float:
        """TongueOut, from the least of the latest scores."""
        self._tongues.append((seconds, score))
        while len(self._tongues) > 1 and self._tongues[1][0] <= seconds - _TONGUE_LASTS:
            self._tongues.popleft()
        return float(np.interp(min(score for _, score in self._tongues), _TONGUE_SCORES, (0, 1)))
