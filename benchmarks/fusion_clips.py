"""The clips of `fusion.py`: real ones, spoilt in several ways, and each tracked only once."""

import csv
import functools
from typing import NamedTuple

import msgpack
import numpy as np

from charface.audio.blocks import RATE, Block
from charface.engine.events import SECOND
from charface.recording.base import Recording
from charface.vision.landmarks import Landmarks
from charface.vision.source import webcam_packet
from charface.vision.video import Video
from tests.support import data, likeness
from tests.support.films import sound_in
from tests.support.lip_sync import Lips
from tests.support.poor_pictures import covered, poor_webcam
from tests.support.webcam_truth import pictures, write_video

FPS = 25
LIPS_MEET = 0.02  # eye distances
COVERED = 1.0, 2.0  # seconds of each sentence
_FRAMES = 75  # of a sentence
_SAMPLES = _FRAMES * RATE // FPS


class Clip(Recording):
    """A webcam's packets, with any sound."""

    needs_tracking = True

    def __init__(self, path, packets, samples):
        self.path, self.packets, self.samples, self.warnings = path, packets, samples, []

    def events(self):
        return iter(self.packets)

    def audio(self):
        samples, size = self.samples.astype("<i2"), RATE // 50
        for first in range(0, len(samples) - size + 1, size):
            arrival = (first + size) * SECOND // RATE
            yield Block(0, first, arrival, samples[first : first + size].tobytes())


class Sentences(NamedTuple):
    """GRID sentences of one talker, one after the other. Tracking is kept in `folder`."""

    name: str
    videos: tuple
    folder: object

    @property
    def samples(self):
        sounds = (sound_in(video)[:_SAMPLES] for video in self.videos)
        return np.concatenate([np.pad(each, (0, _SAMPLES - len(each))) for each in sounds])

    def images(self):
        return [image for video in self.videos for image in _sentence(video)]

    def clean(self):
        return self._tracked("clean", self.images, FPS)

    def poor(self, phase):
        """At 12.5 fps, from frame `phase`. Its times, and its sound, count from that frame."""
        clip = self._tracked(f"poor{phase}", lambda: poor_webcam(self.images(), phase), FPS / 2)
        clip.samples = clip.samples[phase * RATE // FPS :]
        return clip

    def with_a_hand(self):
        def images():
            frames = zip(self.images(), self.points(), strict=True)
            return [
                covered(image, points, "hand") if is_covered(n / FPS) else image
                for n, (image, points) in enumerate(frames)
            ]

        return self._tracked("hand", images, FPS)

    def lost(self):
        """With no face wherever `with_a_hand` has the hand."""
        clip = self.clean()
        for n, packet in enumerate(clip.packets):
            if is_covered(n / FPS):
                empty = Landmarks(*Landmarks.unpack(packet.data)[:6])
                clip.packets[n] = packet._replace(data=empty.pack())
        return clip

    def silent(self, last):
        """Each sentence's frames up to the `last`, played to and fro with noise."""

        def images():
            rng = np.random.default_rng(0)
            order = abs((np.arange(_FRAMES) + last) % (2 * last) - last)
            frames = (_sentence(video)[n] for video in self.videos for n in order)
            return [(f + rng.normal(0, 2, f.shape)).clip(0, 255).astype("u1") for f in frames]

        return self._tracked(f"silent{last}", images, FPS)

    def points(self):
        """Each clean frame's landmarks in pixels, with y down."""
        return [Landmarks.unpack(each.data).points() * [1, -1, -1] for each in self.clean().packets]

    def truth(self):
        """The talker's lips, as tracked in the clean frames."""
        points = self.points()
        measured = likeness.measures(points, points[0])
        return Lips(np.arange(len(points)) / FPS, measured[:, 0], -measured[:, 1])

    def closures(self):
        """The seconds at which the lips are closest, for each word that begins with p or b."""
        truth, found = self.truth(), []
        for number, video in enumerate(self.videos):
            for start in _bilabial_starts().get(video.name, ()):
                moment = number * _FRAMES / FPS + start
                near = truth.between(moment - 0.06, moment + 0.1)
                found.append(near.time[near.opening.argmin()])
        return found

    def _tracked(self, kind, images, fps):
        cache = self.folder / f"{self.name}_{kind}.msgpack"
        if not cache.exists():
            video = write_video(cache.with_suffix(".avi"), images(), fps)
            cache.write_bytes(msgpack.packb([(p.time, p.data) for p in Video(video).track()]))
            video.unlink()
        packets = [webcam_packet(*each) for each in msgpack.unpackb(cache.read_bytes())]
        return Clip(cache, packets, self.samples)


def is_covered(seconds):
    within = (seconds + 1e-6) % (_FRAMES / FPS)
    return (within >= COVERED[0]) & (within < COVERED[1])


def talker_one(folder, first, count=10):
    """Every tenth of his sentences, from the `first`."""
    videos = sorted(data("speech/faces").glob("*.mp4"))[first::10][:count]
    return Sentences(f"s1_{first}_{count}", tuple(videos), folder)


def other_talkers(folder):
    names = "lbax4n", "lrwp9a", "swiz3n"
    return [Sentences(name, (data(f"webcam/video/grid_{name}.mpg"),), folder) for name in names]


@functools.cache
def _bilabial_starts():
    """By file name. The other talkers' are from PocketSphinx's forced alignment."""
    starts = {"grid_lbax4n.mpg": [0.7], "grid_lrwp9a.mpg": [1.25]}
    with data("speech/faces/words.tsv").open(newline="") as file:
        for row in csv.DictReader(file, delimiter="\t"):
            if row["word"].startswith(("p", "b")):
                starts.setdefault(row["file"], []).append(float(row["start"]))
    return starts


@functools.lru_cache(1)
def _sentence(video):
    images = pictures(video)[:_FRAMES]
    return images + images[-1:] * (_FRAMES - len(images))
