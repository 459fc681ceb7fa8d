"""Finds blinks and lip closures: the few frames that neither smoothing nor resampling may lose."""

from typing import NamedTuple

from scipy.signal import find_peaks

from charface.face.channels import POSE, SIDES, SLOT, region
from charface.geometry.arrays import Floats, Indices

_JAW, _CLOSE, _SEAL = SLOT["JawOpen"], SLOT["MouthClose"], SLOT["LipsTogether"]
_MOUTH = [SLOT[name] for name in POSE if region(name) in ("mouth", "jaw", "tongue")]
_LIDS = {
    SLOT[f"EyeBlink{side}"]: [SLOT[n] for n in POSE if region(n) == "eyes" and n.endswith(side)]
    for side in SIDES
}


class Closures(NamedTuple):
    """Those of one kind, in rows of poses."""

    depth: Floats  # how shut it is in each row
    peaks: Indices  # the rows where it is most shut
    slots: list[int]  # the channels that must be kept there


def _found(
    depth: Floats, slots: list[int], prominence: float, least: float | None = None
) -> Closures:
    return Closures(depth, find_peaks(depth, height=least, prominence=prominence)[0], slots)


def in_raw(channels: Floats) -> list[Closures]:
    """The closures in unsmoothed channels, which must be prominent to stand out from noise."""
    blinks = [_found(channels[:, blink], [blink], 0.25) for blink in _LIDS]
    return [*blinks, _found(channels[:, _CLOSE] - channels[:, _JAW], [_JAW, _CLOSE], 0.05)]


def in_finished(pose: Floats) -> list[Closures]:
    """The closures in finished poses, each with the whole lid or mouth that goes with it."""
    blinks = [_found(pose[:, blink], lid, 0.05, least=0.3) for blink, lid in _LIDS.items()]
    seal, lip_gap = pose[:, _SEAL], pose[:, _JAW] * (1 - pose[:, _SEAL])
    return [
        *blinks,
        _found(seal, _MOUTH, 0.3, least=0.5),
        _found(-lip_gap, _MOUTH, 0.01, least=-0.2),
    ]
