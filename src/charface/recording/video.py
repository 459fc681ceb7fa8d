"""A video file as a recording: the face and body that the trackers find in it, and its sound."""

import tempfile
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from charface.audio.blocks import Block
from charface.engine.events import SECOND, Packet
from charface.face.tuning import TrackedMode
from charface.recording.base import Recording
from charface.recording.input_file import InputFile
from charface.recording.sound import readable_audio
from charface.recording.spool import PacketSpool
from charface.vision.config import WebcamSettings
from charface.vision.landmarks import Landmarks
from charface.vision.source import SOURCE
from charface.vision.time_range import WHOLE, TimeRange
from charface.vision.video import Video

_TRACKED_FIRST = 5 * SECOND  # with no face by then, only samples of the rest are searched


class VideoRecording(Recording):
    """A video, tracked once with `settings` however often it is read."""

    needs_tracking = True

    def __init__(
        self,
        path: Path,
        settings: WebcamSettings | None = None,
        body: TrackedMode | None = None,
        wanted: TimeRange = WHOLE,
    ) -> None:
        self.path = path
        self._video = Video(path, settings, body, wanted)
        self._shows_a_face: bool | None = None
        self.warnings: list[str] = []

    @cached_property
    def _packets(self) -> PacketSpool:
        return PacketSpool(self._video.track())

    def events(self) -> Iterator[Packet]:
        """Yield a packet of landmarks for each frame, timed from the first frame."""
        for packet in self._packets:
            self.progress = self._video.progress
            yield packet
        self.warn(*self._video.warnings)

    def audio(self) -> Iterator[Block]:
        """Yield the audio track, timed from the first frame."""
        return readable_audio(InputFile.on_disk(self.path), self.warn)

    def frame_rate(self) -> float | None:
        """Return its frames a second. This starts the tracking."""
        next(iter(self._packets), None)
        return self._video.fps or None

    def shows_a_face(self) -> bool:
        """Return False if it has audible sound, and no face is found in its pictures."""
        if self._shows_a_face is None:
            self._shows_a_face = self._search()
        return self._shows_a_face

    def _search(self) -> bool:
        if not any(block.samples.strip(b"\0") for block in self.audio()):
            return True  # there is nothing else to go by, so every frame is worth tracking
        for packet in self._packets:
            if _has_face(packet):
                return True
            if packet.time > _TRACKED_FIRST:
                break
        else:
            return False
        from charface.recording.video_samples import write_samples  # FFmpeg is slow to load

        with tempfile.TemporaryDirectory() as folder:
            samples = Path(folder, "samples.mkv")
            if write_samples(self.path, samples):
                # To its end, since Windows cannot remove a file that the tracker has open.
                return sum(map(_has_face, Video(samples, self._video.settings).track())) > 0
        return any(map(_has_face, self._packets))


def _has_face(packet: Packet) -> bool:
    return packet.source == SOURCE.name and bool(Landmarks.unpack(packet.data).landmarks)
