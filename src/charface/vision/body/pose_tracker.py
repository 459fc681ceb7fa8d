"""Follows the performer's pose from frame to frame, and nobody else's."""

import math
from typing import NamedTuple

import numpy as np

from charface.body.landmarks import OTHER_SIDE, PoseLandmarks
from charface.geometry.arrays import Float64Array, Pixels
from charface.vision.body.crops import body_crop_under, crop_offset, eased
from charface.vision.body.effort import Effort
from charface.vision.body.flow import PoseFlow
from charface.vision.body.networks import PoseNetworks, PosePrediction
from charface.vision.body.person import Appearance, FaceBox
from charface.vision.body.throttle import Throttle
from charface.vision.trackers.networks import Crop, whole_picture
from charface.vision.trackers.table import SAME_PERSON_TIMEOUT

_CROP_TOLERANCE, _RUN_AGAIN_AT = 0.05, 0.12  # see `crop_offset`
_SAME_FACE = 1.1  # see `FaceBox.distance`
_NEARBY = 3.0  # the same: from where the performer was lost
_UNLIKE = 0.3  # see `Appearance.difference`
_SURELY = 0.6  # what is left of that limit for somebody who is elsewhere
# The clarity that a body needs, if no face vouches for it.
_FOUND_AT, _FOUND_AGAIN_AT, _LOST_AT = 0.78, 0.68, 0.55
_JUST_LOST = 0.4  # seconds
_FLOW_REACH, _FLOW_PAUSE = 0.07, 0.05  # seconds: the longest step; the wait after one that failed
_MAX_CANDIDATES = 3
_TILES = (0.5, 0.2, 0.8)  # along the picture's longer side, for somebody who is small in it


class _Look(NamedTuple):
    crop: Crop
    prediction: PosePrediction

    @property
    def face(self) -> FaceBox:
        return FaceBox.of_pose(self.prediction.landmarks)


class PoseTracker:
    """The body under the tracked face. With no face, the one that it has been following."""

    def __init__(self, networks: PoseNetworks, effort: Effort) -> None:
        self._networks, self._effort = networks, effort
        self._search_throttle = Throttle(effort.search_every)
        self._urgent_throttle = Throttle(effort.search_every / 3)
        self._rival_throttle = Throttle(2 * effort.search_every)
        self._crop: Crop | None = None  # while the body is followed
        self._last: PosePrediction | None = None
        self._flow: PoseFlow | None = None  # from the last frame, if the network saw that
        self._too_fast_at = -math.inf
        self._appearance: Appearance | None = None
        self._last_seen, self._searches = -math.inf, 0
        self._elapsed = math.inf  # seconds from then to the present frame

    @property
    def expects_performer(self) -> bool:
        """Whether they were seen so lately that anybody unlike them is taken for somebody else."""
        return self._elapsed <= SAME_PERSON_TIMEOUT

    def find(self, image: Pixels, seconds: float, face: FaceBox | None) -> PoseLandmarks | None:
        """Follow the performer into the next BGR frame."""
        self._elapsed = abs(seconds - self._last_seen)
        if not self.expects_performer:
            self._last = self._appearance = None
        if carried := self._carry(image, seconds):
            return carried
        look = self._follow(image, seconds, face)
        throttle = self._urgent_throttle if self._elapsed <= _JUST_LOST else self._search_throttle
        if not look and throttle.allows(seconds):
            look = self._search_by_face(image, face) if face else self._search(image)
            if look and face:  # the face may be that of a new performer
                self._last = self._appearance = None
        if not look:
            self._crop = None
            return None
        crop, prediction = look
        if self._effort.mirrored_look and (second := self._networks.predict(image, crop, True)):
            prediction = _combined(prediction, second, self._last)
        if self._appearance:
            self._appearance.update(image, prediction.landmarks, self._elapsed)
        else:
            self._appearance = Appearance(image, prediction.landmarks)
        self._crop = eased(crop, prediction.ideal_crop, _CROP_TOLERANCE)
        self._last, self._last_seen = prediction, seconds
        if self._effort.optical_flow and abs(seconds - self._too_fast_at) > _FLOW_PAUSE:
            self._flow = PoseFlow(image, crop, prediction.landmarks)
        return prediction.landmarks

    def _carry(self, image: Pixels, seconds: float) -> PoseLandmarks | None:
        """The last frame's pose, moved by optical flow. Never twice running, so it cannot drift."""
        flow, self._flow = self._flow, None
        if not flow or self._elapsed > _FLOW_REACH:
            return None
        if not (carried := flow.carry(image)):
            self._too_fast_at = seconds
        return carried

    def _follow(self, image: Pixels, seconds: float, face: FaceBox | None) -> _Look | None:
        look = self._look(image, self._crop) if self._crop else None
        if not look:
            return None
        if face:
            return look if look.face.distance(face) <= _SAME_FACE else None
        if look.prediction.clarity < _LOST_AT:
            return None
        if self._difference(image, look) > _UNLIKE and self._rival_throttle.allows(seconds):
            return self._better_match(image, look) or look
        return look

    def _look(self, image: Pixels, crop: Crop, min_clarity: float = 0.0) -> _Look | None:
        """Run the network, and once more if the crop turns out to fit the body badly."""
        prediction = self._networks.predict(image, crop)
        if prediction and crop_offset(crop, prediction.ideal_crop) > _RUN_AGAIN_AT:
            crop = prediction.ideal_crop
            prediction = self._networks.predict(image, crop)
        if not prediction or prediction.clarity < min_clarity:
            return None
        return _Look(crop, prediction)

    def _difference(self, image: Pixels, look: _Look) -> float:
        if not self._appearance:
            return 0.0
        return self._appearance.difference(image, look.prediction.landmarks, self._elapsed)

    def _better_match(self, image: Pixels, followed: _Look) -> _Look | None:
        """Somebody who passed in front may have taken the crop along: look for the performer.

        If nobody else is more like them, then they have only turned round, or the light changed.
        """
        to_beat = _SURELY * self._difference(image, followed)
        for person in self._networks.detect(image, whole_picture(image))[:_MAX_CANDIDATES]:
            if person.face.distance(followed.face) > _SAME_FACE:
                rival = self._look(image, person.crop, _FOUND_AT)
                if rival and self._difference(image, rival) < to_beat:
                    return rival
        return None

    def _search_by_face(self, image: Pixels, face: FaceBox) -> _Look | None:
        guess, whole = body_crop_under(face), whole_picture(image)
        people = self._networks.detect(image, guess if guess.side < whole.side else whole)
        crops = [person.crop for person in people if person.face.distance(face) <= _SAME_FACE]
        for crop in [*crops[:1], guess]:
            if (look := self._look(image, crop)) and look.face.distance(face) <= _SAME_FACE:
                return look
        return None

    def _search(self, image: Pixels) -> _Look | None:
        """With no face: somebody like the performer or, after a while, the largest person."""
        detect = self._networks.detect
        people = detect(image, whole_picture(image)) or detect(image, self._next_tile(image))
        if not self._last:
            people.sort(key=lambda person: -person.crop.side)
            looks = (self._look(image, each.crop, _FOUND_AT) for each in people[:_MAX_CANDIDATES])
            return next(filter(None, looks), None)
        last = FaceBox.of_pose(self._last.landmarks)
        people.sort(key=lambda person: person.face.distance(last))
        # The detector needs to see a head, and the pose network does not.
        for crop in [*(person.crop for person in people[:_MAX_CANDIDATES]), self._last.ideal_crop]:
            if look := self._look(image, crop, _FOUND_AGAIN_AT):
                limit = _UNLIKE if look.face.distance(last) <= _NEARBY else _SURELY * _UNLIKE
                if self._difference(image, look) <= limit:
                    return look
        return None

    def _next_tile(self, image: Pixels) -> Crop:
        height, width = image.shape[:2]
        along = _TILES[self._searches % len(_TILES)]
        self._searches += 1
        x, y = (along, 0.5) if width > height else (0.5, along)
        return Crop(x * width, y * height, 0.6 * max(width, height), 0)


def _combined(
    first: PosePrediction, second: PosePrediction, last: PosePrediction | None
) -> PosePrediction:
    """Average two looks at one frame. If they disagree on left and right, the last frame picks."""

    def gap(points: Float64Array, prediction: PosePrediction) -> float:
        return float(np.linalg.norm(points - prediction.landmarks.world, axis=1).mean())

    world = first.landmarks.world
    if gap(world[OTHER_SIDE], second) < gap(world, second):
        if last and gap(last.landmarks.world, second) < gap(last.landmarks.world, first):
            return second
        return first
    pairs = zip(first.landmarks, second.landmarks, strict=True)
    mean = PoseLandmarks(*((one + other) / 2 for one, other in pairs))
    return PosePrediction(mean, (first.alignment + second.alignment) / 2, first.clarity)
