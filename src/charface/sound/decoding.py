"""Reads the sound of any file that FFmpeg knows, as blocks."""

from collections.abc import Iterator
from typing import IO

import av

from charface.errors import CannotOpen
from charface.sound.blocks import RATE, Block

_GAP = 0.02  # seconds by which a file's stamps may leave its count of samples


def blocks_in(file: IO[bytes], name: str) -> Iterator[Block]:
    """Their times count from the first picture, if there is one. None come if it has no sound."""
    try:
        # A playlist could name other files, or addresses.
        with av.open(file, "r", container_options={"protocol_whitelist": "none"}) as container:
            yield from _decode(container)
    except av.FFmpegError:
        raise CannotOpen(f"{name} is damaged, or holds neither sound nor video") from None


def _decode(container: av.container.InputContainer) -> Iterator[Block]:
    streams = container.streams
    if not (stream := next((each for each in streams.audio if each.codec_context), None)):
        return
    lead = streams.video[0] if streams.video else stream
    zero = float((lead.start_time or 0) * (lead.time_base or 0))
    resampler, layout = None, None
    run, began, count, expected = 0, 0.0, 0, None
    for packet in container.demux(stream):
        try:
            frames = packet.decode()
        except av.InvalidDataError:  # the stamps of what follows leave room for it
            continue
        for frame in frames:
            assert isinstance(frame, av.AudioFrame)
            stamp = (expected or 0.0) if frame.time is None else frame.time - zero
            kind = frame.format.name, frame.layout.name, frame.sample_rate
            if not resampler or kind != layout or abs(stamp - (expected or 0.0)) > _GAP:
                resampler, layout = av.AudioResampler("s16", "mono", RATE), kind
                run, began, count, expected = run + 1, stamp, 0, stamp
            expected = (expected or 0.0) + frame.samples / frame.sample_rate
            for mono in resampler.resample(frame):
                end, samples = count + mono.samples, mono.to_ndarray().tobytes()
                yield Block(run, count, round((began + end / RATE) * 1e9), samples)
                count = end
