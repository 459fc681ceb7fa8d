"""A sound file as a recording: a voice, from which lip sync makes a whole face."""

import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from charface.audio.blocks import RATE, Block
from charface.engine.events import AUDIO, AUDIO_SENDER, SECOND, Packet
from charface.errors import CannotOpen, CharfaceError
from charface.recording.base import Recording
from charface.recording.input_file import InputFile

SUFFIXES = (
    *(".wav", ".flac", ".mp3", ".ogg", ".oga", ".opus", ".m4a"),
    *(".aac", ".aif", ".aiff", ".wma", ".caf", ".mka"),
)
MAX_HOURS = 12
_SIGNATURE = re.compile(
    rb"(RIFF|RF64|BW64)....WAVE|FORM....AIF|fLaC|OggS|caff\0|....ftypM4[AB]"
    rb"|ID3[\x02-\x04]|\xff[\xfb\xfa\xf3\xf2\xe3\xe2\xf1\xf9]",  # a tag, or a frame of MP3 or AAC
    re.DOTALL,
)
_LENGTH_TOLERANCE = 0.25  # seconds


def has_signature(start: bytes) -> bool:
    """Return whether a file that begins with these bytes is of a known sound format."""
    return bool(_SIGNATURE.match(start))


def audio_packets(blocks: Iterable[Block]) -> Iterator[Packet]:
    """Yield a file's audio in packets of a microphone's size."""
    for block in blocks:
        for piece in block.pieces():
            yield Packet(piece.time, AUDIO, AUDIO_SENDER, piece.pack(piece.time))


def readable_audio(media: InputFile, warn: Callable[[str], None]) -> Iterator[Block]:
    """Yield the audio that goes with a face. If decoding fails, `warn` and stop there."""
    from charface.audio.decoding import decode_audio  # FFmpeg is slow to load

    try:
        with media.open() as file:
            yield from decode_audio(file, media.name)
    except CharfaceError as error:
        warn(f"its sound could not all be read: {error}")


class SoundRecording(Recording):
    """A file's audio, and nothing else of it. Time 0 is its first sample, or its first picture."""

    has_sound = True
    has_exact_times = True

    def __init__(self, path: Path) -> None:
        from charface.audio.probe import probe  # FFmpeg is slow to load

        self.path = path
        self.performer = path.stem.encode(errors="replace").decode()
        self.warnings: list[str] = []
        with path.open("rb") as file:
            self._media = probe(file, str(path))
        if self._media.sound is None:
            raise CharfaceError(f"{path} has no sound, or none of a kind that FFmpeg can decode")
        self._check_length(self._media.seconds)

    def shows_a_face(self) -> bool:
        """Return False: it has only a voice."""
        return False

    def events(self) -> Iterator[Packet]:
        """Return the packets that a microphone would have sent."""
        return audio_packets(self.audio())

    def audio(self) -> Iterator[Block]:
        """Yield its audio as a player plays it: without an encoder's priming, and never back."""
        from charface.audio.decoding import decode_audio

        run, shift, end = None, 0, 0
        try:
            with self.path.open("rb") as file:
                for block in decode_audio(file, self.path.name):
                    if block.run != run:  # the stamps of files that were joined start anew
                        start = block.time + shift - block.end * SECOND // RATE
                        opens = run is None and not self._media.has_pictures
                        if opens or (run is not None and start < end):
                            shift += end - start
                        run = block.run
                    end = block.time + shift
                    self._check_length(end / SECOND)
                    yield block._replace(time=end)
        except CannotOpen:
            self.warn(f"it is damaged after {end / SECOND:.2f} s")
        if run is None:
            raise CharfaceError(f"{self.path} holds no sound: it is empty, cut short or damaged")
        self.end = end
        if self._media.seconds - end / SECOND > _LENGTH_TOLERANCE:
            stated = self._media.seconds
            self.warn(f"only {end / SECOND:.1f} s of about {stated:.1f} could be read")

    def describe(self) -> list[str]:
        """Return the sound's length, codec, sample rate and channels."""
        return [f"Sound only: {self.end / SECOND:.2f} s, {self._media.sound}"]

    def _check_length(self, seconds: float) -> None:
        if seconds > MAX_HOURS * 3600:
            raise CharfaceError(f"{self.path} is too long. The limit is {MAX_HOURS} hours")
