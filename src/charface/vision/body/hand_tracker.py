"""Follows the performer's two hands, and tells which is which."""

import math
from dataclasses import dataclass

import numpy as np

from charface.body.landmarks import INDEXES, PINKIES, WRISTS, BodyLandmarks, PoseLandmarks
from charface.geometry.arrays import Float64Array, Pixels
from charface.vision.body.crops import crop_offset, eased, rough_hand_crop
from charface.vision.body.effort import Effort
from charface.vision.body.networks import HandNetworks, HandPrediction
from charface.vision.body.person import pixels_per_metre
from charface.vision.body.throttle import Throttle
from charface.vision.trackers.networks import Crop, whole_picture

_LEFT, _RIGHT = 0, 1
_CROP_TOLERANCE, _RUN_AGAIN_AT = 0.08, 0.2  # see `crop_offset`
_FOUND_AT = 0.8  # the presence that a new hand needs
_JUST_LOST = 0.3  # seconds in which a hand, most likely blurred, is looked for on every frame

# Metres across the picture.
_HAND_CROP, _ROUGH_CROP = 0.25, 0.4  # a usual side; the least side
_WRIST_SIGMA = 0.1  # between the pose's wrist and the hand's
_FROM_SEEN_WRIST, _FROM_GUESSED_WRIST = 0.25, 0.5  # at most
_MIN_SCALE = 0.6  # a hand's scale over the body's. A smaller one is far behind, on somebody else

# Log odds that a hand is the left one. An arm that clearly leads to it outweighs both.
_MAX_REMEMBERED, _MAX_BY_SHAPE = 2.5, 1.0


@dataclass
class _Track:
    crop: Crop  # for the next frame
    hand: HandPrediction
    remembered: float = 0.0  # log odds that it is the left hand, before this frame


class _Arms:
    """What the pose says about the wrists. Arrays are (left, right)."""

    def __init__(self, body: BodyLandmarks, pose: PoseLandmarks) -> None:
        self.pose, self.scale = pose, pixels_per_metre(pose)
        self.wrists = pose.picture[list(WRISTS)]
        self.trust = pose.visibility[list(WRISTS)] * body.in_picture(self.wrists)
        knuckles = pose.picture[list(INDEXES)]
        self.worth_a_look = body.in_picture(knuckles) & (pose.visibility[list(WRISTS)] > 0.2)

    def rough_crop(self, side: int, min_side: float) -> Crop:
        wrist, index, pinky = self.pose.picture[[WRISTS[side], INDEXES[side], PINKIES[side]]]
        return rough_hand_crop(wrist, index, pinky, max(_ROUGH_CROP * self.scale, min_side))

    def distances(self, hand: HandPrediction) -> Float64Array:
        """From each wrist to the hand's, in metres at the hand's own scale if that is larger."""
        scale = max(self.scale, _hand_scale(hand))
        return np.asarray(np.linalg.norm(self.wrists - hand.points[0, :2], axis=1) / scale)

    def can_hold(self, hand: HandPrediction) -> list[bool]:
        """Whether each arm might end in `hand`."""
        reach = _FROM_GUESSED_WRIST + self.trust * (_FROM_SEEN_WRIST - _FROM_GUESSED_WRIST)
        large_enough = _hand_scale(hand) >= _MIN_SCALE * self.scale
        return list((self.distances(hand) <= reach) & large_enough)

    def left_log_odds(self, hand: HandPrediction) -> float:
        near = np.exp(-0.5 * (self.distances(hand) / _WRIST_SIGMA) ** 2)
        left, right = self.trust * near + (1 - self.trust) * 0.1 + 0.005
        return math.log(left / right)


class HandTracker:
    """Finds hands at the pose's wrists or, failing that, by the palm detector."""

    def __init__(self, networks: HandNetworks, effort: Effort) -> None:
        self._networks, self._effort = networks, effort
        self._tracks: dict[int, _Track] = {}  # by side
        self._last_seen, self._last_side = [-math.inf, -math.inf], [0.0, 0.0]
        self._wrist_throttles = [Throttle(effort.search_every / 2) for _ in range(2)]
        self._urgent_throttle = Throttle(effort.search_every)
        self._routine_throttle = Throttle(3 * effort.search_every)

    def find(
        self, image: Pixels, seconds: float, body: BodyLandmarks, may_detect: bool
    ) -> tuple[Float64Array | None, Float64Array | None]:
        """The left and right hands of `body` in the next BGR frame.

        Unless it `may_detect`, no hand is looked for but at the wrists.
        """
        arms = _Arms(body, body.pose) if body.pose else None
        tracks: list[_Track] = []
        for old in self._tracks.values():
            _add(tracks, self._follow(image, old.crop, old), arms)
        urgent = not (tracks or arms)
        for side in (_LEFT, _RIGHT):
            if side not in _assign_sides(tracks, arms):
                _add(tracks, self._at_wrist(image, seconds, arms, side), arms)
                urgent |= self._just_lost(seconds, side)
        throttle = self._urgent_throttle if urgent else self._routine_throttle
        if may_detect and len(tracks) < 2 and throttle.allows(seconds):
            for crop in self._networks.detect(image, _search_region(image, arms))[:3]:
                if not any(_covers(track.crop, crop) for track in tracks):
                    _add(tracks, self._start(image, crop), arms)
        self._tracks = _assign_sides(tracks, arms)
        for side, track in self._tracks.items():
            self._last_seen[side], self._last_side[side] = seconds, track.crop.side
            log_odds = _left_log_odds(track, arms)
            track.remembered = min(max(log_odds, -_MAX_REMEMBERED), _MAX_REMEMBERED)
        left, right = self._tracks.get(_LEFT), self._tracks.get(_RIGHT)
        return left.hand.points if left else None, right.hand.points if right else None

    def _just_lost(self, seconds: float, side: int) -> bool:
        large = self._last_side[side] >= self._effort.small_hand
        return large and abs(seconds - self._last_seen[side]) <= _JUST_LOST

    def _at_wrist(
        self, image: Pixels, seconds: float, arms: _Arms | None, side: int
    ) -> _Track | None:
        if not (arms and arms.worth_a_look[side]):
            return None
        if self._just_lost(seconds, side):
            rough = arms.rough_crop(side, 1.3 * self._last_side[side])
            return self._follow(image, self._networks.correct(image, rough))
        small = _HAND_CROP * arms.scale < self._effort.small_hand
        if self._wrist_throttles[side].allows(seconds, 2 if small else 1):
            return self._start(image, self._networks.correct(image, arms.rough_crop(side, 0.0)))
        return None

    def _follow(self, image: Pixels, crop: Crop, old: _Track | None = None) -> _Track | None:
        hands = len(self._tracks) + (0 if old else 1)
        full = min(hands, 2) <= self._effort.full_hands and crop.side >= self._effort.small_hand
        hand = self._networks.predict(image, crop, full)
        if hand and crop_offset(crop, hand.ideal_crop) > _RUN_AGAIN_AT:
            crop = hand.ideal_crop
            hand = self._networks.predict(image, crop, full)
        if not hand:
            return None
        remembered = old.remembered if old else 0.0
        return _Track(eased(crop, hand.ideal_crop, _CROP_TOLERANCE), hand, remembered)

    def _start(self, image: Pixels, crop: Crop) -> _Track | None:
        track = self._follow(image, crop)
        return track if track and track.hand.presence >= _FOUND_AT else None


def _hand_scale(hand: HandPrediction) -> float:
    """The picture's scale at the hand, in pixels a metre."""
    in_picture, in_world = hand.points[:, :2].var(axis=0).sum(), hand.world[:, :2].var(axis=0).sum()
    return math.sqrt(in_picture / max(in_world, 1e-6))


def _search_region(image: Pixels, arms: _Arms | None) -> Crop:
    """The whole picture or, for somebody who is small in it, what their arms can reach."""
    whole = whole_picture(image)
    if not arms or 1.6 * arms.scale >= whole.side:
        return whole
    x, y = arms.wrists.mean(axis=0)
    return Crop(x, y, 1.6 * arms.scale, 0)


def _covers(crop: Crop, other: Crop) -> bool:
    return math.hypot(crop.x - other.x, crop.y - other.y) < 0.25 * crop.side


def _same_hand(first: _Track, second: _Track) -> bool:
    """Whether two tracks are on one real hand. Clasped hands are a left and a right of one size."""
    small, large = sorted([first.crop, second.crop], key=lambda crop: crop.side)
    gaps = np.linalg.norm(first.hand.points[:, :2] - second.hand.points[:, :2], axis=1)
    a_pair = (first.hand.leftness > 0.5) != (second.hand.leftness > 0.5)
    if a_pair and small.side > 0.6 * large.side:
        return bool(gaps.mean() < 0.08 * large.side)
    return _covers(large, small)


def _add(tracks: list[_Track], new: _Track | None, arms: _Arms | None) -> None:
    """Add a hand, unless it is somebody else's. Of two tracks on one real hand, keep the better."""
    if not new or (arms and not any(arms.can_hold(new.hand))):
        return
    for index, track in enumerate(tracks):
        if _same_hand(track, new):
            if new.hand.presence > track.hand.presence + 0.05:
                tracks[index] = new
            tracks[index].remembered = track.remembered + new.remembered  # opposite sides cancel
            return
    tracks.append(new)


def _left_log_odds(track: _Track, arms: _Arms | None) -> float:
    by_shape = _MAX_BY_SHAPE * (2 * track.hand.leftness - 1)
    return track.remembered + by_shape + (arms.left_log_odds(track.hand) if arms else 0.0)


def _assign_sides(tracks: list[_Track], arms: _Arms | None) -> dict[int, _Track]:
    """Give each side at most one hand. The surest hand chooses first."""
    sides: dict[int, _Track] = {}
    scored = [(_left_log_odds(track, arms), track) for track in tracks]
    for log_odds, track in sorted(scored, key=lambda pair: -abs(pair[0])):
        likely, unlikely = (_LEFT, _RIGHT) if log_odds > 0 else (_RIGHT, _LEFT)
        possible = arms.can_hold(track.hand) if arms else [True, True]
        if likely not in sides and possible[likely]:
            sides[likely] = track
        elif unlikely not in sides and possible[unlikely] and abs(log_odds) < _MAX_REMEMBERED:
            sides[unlikely] = track
    return sides
