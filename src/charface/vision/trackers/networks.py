"""MediaPipe's three networks, run directly by LiteRT. An instance serves one thread."""

import functools
import math
import zipfile
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
from ai_edge_litert.interpreter import Interpreter

from charface.errors import CharfaceError
from charface.face.landmark_indices import OUTER_EYE_CORNERS
from charface.formats.npz import ZIP_DAMAGE
from charface.geometry.arrays import Float32Array, Pixels
from charface.vision.landmarks import SCORE_NAMES

CROP, _DETECTOR_SIZE = 256, 128  # pixels that the landmark network takes, and the detector
_MARGIN = 1.5  # a crop's side, over the face's
_MAX_BYTES = 50 * 10**6

# The landmarks that the score network takes: part of the model's contract.
_SCORED = np.array(
    """0 1 4 5 6 7 8 10 13 14 17 21 33 37 39 40 46 52 53 54 55 58 61 63 65 66 67 70 78 80 81 82 84
    87 88 91 93 95 103 105 107 109 127 132 133 136 144 145 146 148 149 150 152 153 154 155 157 158
    159 160 161 162 163 168 172 173 176 178 181 185 191 195 197 234 246 249 251 263 267 269 270 276
    282 283 284 285 288 291 293 295 296 297 300 308 310 311 312 314 317 318 321 323 324 332 334 336
    338 356 361 362 365 373 374 375 377 378 379 380 381 382 384 385 386 387 388 389 390 397 398 400
    402 405 409 415 454 466 468 469 470 471 472 473 474 475 476 477""".split(),  # noqa: SIM905
    int,
)
# It gives a neutral score, and then the others in alphabetical order.
_SCORE_INDICES = np.array([1 + sorted(SCORE_NAMES).index(name) for name in SCORE_NAMES])
_ANCHORS = np.concatenate(
    [
        np.repeat((np.indices((cells, cells))[::-1].reshape(2, -1).T + 0.5) / cells, each, axis=0)
        for cells, each in ((16, 2), (8, 6))
    ]
)


class Crop(NamedTuple):
    """A rotated square of an image, in its pixels."""

    x: float
    y: float
    side: float
    angle: float  # radians, clockwise

    @classmethod
    def around(cls, points: Float32Array) -> "Crop":
        """The crop that suits these landmarks: its eyes are level."""
        x, y = points[:, 0], points[:, 1]
        left, top, right, bottom = x.min(), y.min(), x.max(), y.max()
        right_eye, left_eye = points[OUTER_EYE_CORNERS, :2]
        across, down = (left_eye - right_eye).tolist()
        side = _MARGIN * float(max(right - left, bottom - top))
        return cls(float(left + right) / 2, float(top + bottom) / 2, side, math.atan2(down, across))

    def to_image(self, size: int) -> Any:
        """The affine map, (2, 3), from a crop of `size` pixels."""
        cos, sin = (f(self.angle) * self.side / size for f in (math.cos, math.sin))
        corner = self.x - (cos - sin) * size / 2, self.y - (sin + cos) * size / 2
        return np.array([[cos, -sin, corner[0]], [sin, cos, corner[1]]])

    def extract(self, image: Pixels, size: int) -> Any:
        """Resample this crop of a BGR `image` to RGB, (size, size, 3)."""
        halvings = min(round(math.log2(max(self.side / size, 1))), 4)  # thirds are much slower
        affine, shrink = self.to_image(size), 2**halvings
        reach = self.side / 2 * (abs(math.cos(self.angle)) + abs(math.sin(self.angle))) + shrink
        left, top = (int(max(at - reach, 0)) // shrink * shrink for at in (self.x, self.y))
        part = image[top : max(int(self.y + reach), 0), left : max(int(self.x + reach), 0)]
        height, width = (each // shrink for each in part.shape[:2])
        if height and width:
            image = part[: height * shrink, : width * shrink]
            # Pixels that were merely skipped would turn a sensor's noise into jitter.
            for _ in range(halvings):
                image = cv2.resize(image, None, None, 0.5, 0.5, cv2.INTER_AREA)  # type: ignore[assignment]
            affine[:, 2] -= np.array([left, top]) + (shrink - 1) / 2
            affine /= shrink
        rgba = cv2.cvtColor(image, cv2.COLOR_BGR2RGBA)  # four channels warp twice as fast as three
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        warped = cv2.warpAffine(rgba, affine, (size, size), None, flags, cv2.BORDER_REPLICATE)
        return cv2.cvtColor(warped, cv2.COLOR_RGBA2RGB)


def whole_picture(image: Pixels) -> Crop:
    """The upright square that holds all of `image`."""
    height, width = image.shape[:2]
    return Crop(width / 2, height / 2, max(width, height), 0)


class LandmarkPrediction(NamedTuple):
    """The landmark network's outputs for one crop."""

    points: Float32Array  # (478, 3) in the image's pixels: x right, y down, z away
    presence: float  # a logit
    tongue: float  # from 0 to 1


@functools.cache
def model_part(model: str, name: str) -> bytes:
    """Read one file out of a `face_landmarker.task`, once."""
    with Path(model).open("rb") as whole:
        try:
            with zipfile.ZipFile(whole) as archive, archive.open(name) as file:
                return file.read(_MAX_BYTES)
        except (*ZIP_DAMAGE, KeyError):
            raise CharfaceError(f"{model} is not a face_landmarker.task, or is damaged") from None


class _LiteRtModel:
    def __init__(self, model: str, name: str) -> None:
        self._net = Interpreter(model_content=model_part(model, f"{name}.tflite"), num_threads=1)
        self._net.allocate_tensors()
        self.input = self._net.tensor(self._net.get_input_details()[0]["index"])
        self._outputs = [each["index"] for each in self._net.get_output_details()]

    def run(self) -> list[Any]:
        self._net.invoke()
        return [self._net.get_tensor(index) for index in self._outputs]


class MediaPipeNetworks:
    """The face detector, the landmark network and the score network."""

    def __init__(self, model: str) -> None:
        names = "face_detector", "face_landmarks_detector", "face_blendshapes"
        self._detector, self._landmarks, self._scores = (
            _LiteRtModel(model, name) for name in names
        )

    def detect(self, image: Pixels, region: Crop) -> list[Crop]:
        """A crop for each face in one `region` of a BGR image, the most confident first."""
        self._detector.input()[0] = region.extract(image, _DETECTOR_SIZE) / 127.5 - 1
        boxes, logits = (each[0] for each in self._detector.run())
        confident = np.flatnonzero(logits[:, 0] > 0)
        confident = confident[np.argsort(-logits[confident, 0])]
        affine, found = region.to_image(_DETECTOR_SIZE), []
        # Each row has a centre, a size, and the positions of the eyes.
        rows = boxes[confident, :8].reshape(-1, 4, 2).astype(float)
        rows[:, [0, 2, 3]] += _ANCHORS[confident, None] * _DETECTOR_SIZE
        while len(rows):
            same = np.linalg.norm(rows[:, 0] - rows[0, 0], axis=1) <= abs(rows[0, 1, 0]) / 2
            (centre, size, right_eye, left_eye), rows = rows[same].mean(axis=0), rows[~same]
            x, y = affine @ (*centre, 1)
            angle = region.angle + math.atan2(*(left_eye - right_eye)[::-1])
            found.append(Crop(x, y, _MARGIN * size.max() * region.side / _DETECTOR_SIZE, angle))
        return found

    def predict_landmarks(self, image: Pixels, crop: Crop) -> LandmarkPrediction:
        """Predict the landmarks in one `crop` of a BGR image."""
        rgb = crop.extract(image, CROP)
        np.multiply(rgb, np.float32(1 / 255), out=self._landmarks.input()[0])
        points, presence, tongue = self._landmarks.run()
        points, affine = points.reshape(-1, 3), crop.to_image(CROP).astype("f4")
        points[:, :2] = points[:, :2] @ affine[:, :2].T + affine[:, 2]
        points[:, 2] *= crop.side / CROP
        return LandmarkPrediction(points, presence.item(), tongue.item())

    def score(self, points: Float32Array) -> Float32Array:
        """MediaPipe's own scores, in the order of `SCORE_NAMES`."""
        self._scores.input()[0] = points[_SCORED, :2]
        return np.asarray(self._scores.run()[0][_SCORE_INDICES])
