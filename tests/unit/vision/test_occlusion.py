"""A covered mouth is noticed in real frames, and a talking one is not taken for covered."""

import functools

import numpy as np
import pytest

from charface.vision.landmarks import Landmarks
from charface.vision.occlusion import OcclusionDetector
from charface.vision.source import decode
from charface.vision.video import Video
from tests.support import data
from tests.support.poor_pictures import COVERS, covered
from tests.support.webcam_truth import pictures, write_video

pytestmark = pytest.mark.usefixtures("tracked_once")

HIDDEN = range(20, 35)


@functools.cache
def talker(name):
    """Two seconds of frames, with their packets."""
    path = data(f"webcam/video/grid_{name}.mpg")
    frames = zip(pictures(path)[:50], Video(path).track(), strict=False)
    return [(image, Landmarks.unpack(packet.data)) for image, packet in frames]


def hidden_by(cover, frames):
    return [
        covered(image, frame.points() * [1, -1, -1], cover) if n in frames else image
        for n, (image, frame) in enumerate(talker("lrwp9a"))
    ]


def found_in(images, name="lrwp9a"):
    detector = OcclusionDetector()
    return [
        n
        for n, (image, (_, frame)) in enumerate(zip(images, talker(name), strict=True))
        if detector.is_covered(image, np.frombuffer(frame.landmarks, "<f4").reshape(-1, 3), n / 25)
    ]


def test_packets_say_when_a_hand_hides_the_mouth_of_a_face_that_is_still_tracked(tmp_path):
    video = write_video(tmp_path / "hand.avi", hidden_by("hand", HIDDEN))
    seen = [decode(packet.data) for packet in Video(video).track()]
    assert all(each.channels is not None for each in seen)
    assert [n for n, each in enumerate(seen) if each.covered] == list(HIDDEN)


@pytest.mark.parametrize("cover", COVERS)
@pytest.mark.parametrize("frames", [HIDDEN, range(15)], ids=["later", "from the start"])
def test_any_cover_is_noticed_and_never_learnt_as_the_mouth(cover, frames):
    assert found_in(hidden_by(cover, frames)) == list(frames)


def test_a_change_of_light_and_a_grey_picture_cover_nothing():
    images = hidden_by("hand", ())
    dimmed = [(each * [0.5, 0.4, 0.3]).astype("u1") for each in images]
    assert found_in(images[:25] + dimmed[25:]) == []
    assert found_in([each[..., [1, 1, 1]] for each in images]) == []


def test_lips_that_are_lighter_than_the_beard_around_them_are_not_covered():
    assert found_in([image for image, _ in talker("swiz3n")], "swiz3n") == []
