"""The solver for a whole clip. It looks ahead, finds gravity and the floor, and pins the feet."""

from collections.abc import Sequence

import numpy as np

from charface.body.landmarks import BodyLandmarks
from charface.body.pose import SkeletonPose
from charface.bodyfit import camera, gravity, skeleton
from charface.bodyfit.clip_floor import stand_on_floor
from charface.bodyfit.clip_smoothing import smoothed
from charface.bodyfit.clip_track import Track, track_body
from charface.bodyfit.fitter import SHORTEST_FRAME
from charface.bodyfit.hand_model import with_hands
from charface.bodyfit.hands import clip_hands
from charface.bodyfit.lone_hands import LoneHands
from charface.bodyfit.posing import skeleton_pose
from charface.character import humanoid
from charface.face.tuning import TrackedMode
from charface.geometry.arrays import Float64Array
from charface.geometry.runs import runs

_FRAMES_AT_ONCE, _MOST_SAMPLES = 2000, 4000  # these bound the memory
_STRAY_BODIES = 0.1  # with fewer bodies than this for each frame with a hand, it is a hand's clip
_SEEN_CUTOFF = 0.5  # Hz


def fit_clip(
    landmarks: Sequence[BodyLandmarks | None], times: Float64Array, mode: TrackedMode
) -> SkeletonPose:
    """Fit frames taken at `times`, in seconds. A frame in a long gap has no confidence.

    In "full", the floor is at z = 0 and the hips start over the origin.
    """
    return fit_clip_and_camera(landmarks, times, mode)[0]


def fit_clip_and_camera(
    landmarks: Sequence[BodyLandmarks | None], times: Float64Array, mode: TrackedMode
) -> tuple[SkeletonPose, Float64Array]:
    """Also return the rotations, (frames, 3, 3), from the camera's axes to the character's."""
    times = np.cumsum(np.diff(times, prepend=times[:1]).clip(SHORTEST_FRAME))
    clip, to_character = (
        SkeletonPose.at_rest(times.shape),
        np.tile(camera.LEVEL, (len(times), 1, 1)),
    )
    if _shows_only_hands(landmarks):
        frames, (track, stretches) = list(landmarks), _track_lone_hands(landmarks, times)
    else:
        track, stretches, frames = track_body(landmarks, times, mode)
    if not stretches:
        return clip, to_character

    up, origin = _find_up(track, stretches, times), track.positions[stretches[0].start]
    hips_seen = track.seen[:, skeleton.HIPS].max(axis=1)
    roots = (track.positions - origin) @ gravity.to_character(up, np.array(hips_seen.max())).T
    for each in stretches:
        steadily_seen = smoothed(hips_seen[each], times[each], _SEEN_CUTOFF).clip(0, 1)
        to_character[each] = gravity.to_character(up, steadily_seen)
        part, pose = track.at(each), _frames_of(clip, each)
        forearms = [part.posed(n).rotations[humanoid.LOWER_ARMS] for n in range(len(pose.root))]
        hands = clip_hands(frames[each], np.array(forearms), times[each])
        _write(pose, mode, to_character[each] @ part.rotations, part.angles, roots[each], hands)
        if mode == "full":
            stand_on_floor(pose, part, times[each])
    start = clip.root[stretches[0].start] * (1, 1, 0)
    for each in stretches:
        clip.root[each] -= start
    return clip, to_character


def _frames_of(clip: SkeletonPose, frames: slice) -> SkeletonPose:
    """Return a view, through which the clip can be changed."""
    return SkeletonPose(*(each[frames] for each in clip))


def _write(
    clip: SkeletonPose,
    mode: TrackedMode,
    hips: Float64Array,
    angles: Float64Array,
    roots: Float64Array,
    hands: Float64Array,
) -> None:
    for start in range(0, len(hips), _FRAMES_AT_ONCE):
        some = slice(start, start + _FRAMES_AT_ONCE)
        pose = with_hands(skeleton_pose(mode, hips[some], angles[some], roots[some]), hands[some])
        clip.rotations_wxyz[some], clip.confidence[some], clip.root[some] = pose


def _find_up(track: Track, stretches: list[slice], times: Float64Array) -> Float64Array:
    shown = np.concatenate([np.arange(each.start, each.stop) for each in stretches])
    interval = max(gravity.SAMPLE_SECONDS, times[-1] / _MOST_SAMPLES)
    samples = shown[np.unique(times[shown] // interval, return_index=True)[1]]
    markers = np.array([track.posed(frame).markers for frame in samples])
    return gravity.find_up(markers, track.seen[samples])


def _shows_only_hands(landmarks: Sequence[BodyLandmarks | None]) -> bool:
    found = [frame for frame in landmarks if frame is not None]
    hands = sum(any(hand is not None for hand in frame.hands) for frame in found)
    return sum(frame.pose is not None for frame in found) < _STRAY_BODIES * hands


def _track_lone_hands(
    landmarks: Sequence[BodyLandmarks | None], times: Float64Array
) -> tuple[Track, list[slice]]:
    track, shown, lone = Track.empty(len(times)), np.zeros(len(times), bool), LoneHands()
    for frame, seconds in enumerate(np.diff(times, prepend=0).tolist()):
        if (state := lone.step(landmarks[frame], seconds)) is not None:
            track.positions[frame], track.rotations[frame], track.angles[frame] = state
            shown[frame] = True
    return track, runs(shown)
