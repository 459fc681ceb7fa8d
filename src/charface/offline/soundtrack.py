"""A recording's audio, cut to match a performer's rows."""

import contextlib
import wave
from collections.abc import Iterable, Iterator
from typing import BinaryIO

import numpy as np

from charface.audio.blocks import RATE
from charface.audio.resample import Samples, TimelineResampler
from charface.engine.events import SECOND
from charface.offline.dropouts import AudioDropouts
from charface.offline.timeline import PerformerTrack
from charface.recording.base import Recording

LONGEST_WAV = 12 * 3600  # seconds; the format ends at 4 GB


def audio_of(
    recording: Recording, track: PerformerTrack, skip: float = 0.0, seconds: float | None = None
) -> Iterator[Samples] | None:
    """Return the audio, if any, for the rows that `process` gave, less their first `skip` seconds.

    It follows the performer's clock, so that neither that nor the sound card's can drift away.
    """
    start, arrivals = track.begins + skip, track.floor.warp()
    seconds = track.length - skip if seconds is None else seconds
    origin = track.first.time
    sound = TimelineResampler(recording.audio, origin)
    if not sound:
        return None
    if recording.is_live_capture:
        early = track.sound_offset
        if track.is_voice:  # its first row's age includes how late that row came
            early += float(arrivals(np.zeros(1))[0])
        return sound.samples(lambda t: arrivals(start + t) - early, seconds)
    if not track.is_voice:  # whose silences are pauses
        span = origin + round(start * SECOND), origin + round((start + seconds) * SECOND)
        recording.warn(*AudioDropouts(recording.audio()).warnings("the video", span))
    return sound.samples(lambda t: start + t, seconds)


def write_wav(pieces: Iterable[Samples], file: BinaryIO) -> None:
    """Write mono 16-bit samples at 48 kHz as a WAV file."""
    with contextlib.closing(wave.Wave_write(file)) as wav:
        wav.setparams((1, 2, RATE, 0, "NONE", ""))
        for piece in pieces:
            wav.writeframesraw(piece.tobytes())
