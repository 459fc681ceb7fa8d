"""Decodes the audio of any file that FFmpeg knows, as blocks."""

from collections.abc import Iterator
from typing import IO

import av
import numpy as np

from charface.audio.blocks import RATE, Block
from charface.audio.containers import open_container, start_of, video_stream
from charface.audio.polarity import PolarityCorrector
from charface.errors import CannotOpen, CharfaceError

_MOST_RATE = 768_000  # Hz. The resampler's filter grows with it, to gigabytes by a damaged header
_LOUDEST = 1e6  # times full scale
_MOST_SPEAKERS = 8  # more channels are a recorder's tracks, which FFmpeg does not mix
_GAP = 0.02  # seconds by which a file's stamps may leave its count of samples


def decode_audio(file: IO[bytes], name: str) -> Iterator[Block]:
    """Yield a file's audio, if it has any. Times count from its first video frame, if any."""
    try:
        with open_container(file) as container:
            yield from _decode(container, name)
    except av.FFmpegError:
        raise CannotOpen(f"{name} is damaged, or holds neither sound nor video") from None


class _Downmix:
    """Turns frames that are like `first` into mono ones at `RATE`."""

    def __init__(self, first: av.AudioFrame) -> None:
        self._channels = first.layout.nb_channels
        self._to_floats = av.AudioResampler("flt")
        self._polarity = PolarityCorrector(self._channels, first.sample_rate)
        self._to_mono = av.AudioResampler("s16", "mono", RATE)

    def resample(self, frame: av.AudioFrame) -> Iterator[av.AudioFrame]:
        if self._channels == 1 and not frame.format.name.startswith(("flt", "dbl")):
            yield from self._to_mono.resample(frame)
            return
        for floats in self._to_floats.resample(frame):
            samples = floats.to_ndarray().astype("f4").reshape(-1, self._channels)
            # One NaN would spread through the resampler's filter, and sound as a loud click.
            samples = np.nan_to_num(samples, posinf=0, neginf=0).clip(-_LOUDEST, _LOUDEST)
            samples, layout = self._polarity.correct(samples), floats.layout.name
            if self._channels > _MOST_SPEAKERS:
                samples, layout = samples.mean(axis=1), "mono"
            corrected = av.AudioFrame.from_ndarray(samples.reshape(1, -1), "flt", layout)
            corrected.sample_rate = floats.sample_rate
            yield from self._to_mono.resample(corrected)


def _decode(container: av.container.InputContainer, name: str) -> Iterator[Block]:
    streams = container.streams
    if not (stream := next((each for each in streams.audio if each.codec_context), None)):
        return
    zero = start_of(video_stream(container) or stream)
    resampler, layout = None, None
    run, began, count, expected = 0, 0.0, 0, None
    for packet in container.demux(stream):
        try:
            frames = packet.decode()
        except av.InvalidDataError:  # the stamps of what follows leave room for it
            continue
        for frame in frames:
            assert isinstance(frame, av.AudioFrame)
            if frame.sample_rate > _MOST_RATE:
                raise CharfaceError(
                    f"{name} has sound at {frame.sample_rate:,} Hz, over the limit of "
                    f"{_MOST_RATE:,}. It may be damaged."
                )
            stamp = (expected or 0.0) if frame.time is None else frame.time - zero
            kind = frame.format.name, frame.layout.name, frame.sample_rate
            if not resampler or kind != layout or abs(stamp - (expected or 0.0)) > _GAP:
                resampler, layout = _Downmix(frame), kind
                run, began, count, expected = run + 1, stamp, 0, stamp
            expected = (expected or 0.0) + frame.samples / frame.sample_rate
            for mono in resampler.resample(frame):
                end, samples = count + mono.samples, mono.to_ndarray().tobytes()
                yield Block(run, count, round((began + end / RATE) * 1e9), samples)
                count = end
