"""Corrections for the ways in which MediaPipe misreads a face. They work in place."""

from dataclasses import dataclass

import numpy as np

from charface.face.channels import GAZE_PAIRS, SIDES, SLOT, Floats
from charface.face.derived import smoothstep

_LEFT, _RIGHT = (SLOT[f"EyeBlink{side}"] for side in SIDES)
_PUCKER, _FUNNEL, _LIP_RATIO = SLOT["MouthPucker"], SLOT["MouthFunnel"], SLOT["MouthClose"]
_PARTING = np.array([SLOT[f"Mouth{part}{s}"] for part in ("LowerDown", "UpperUp") for s in SIDES])
_DISTURBED_BY_BLINKS = np.array(
    [SLOT[name] for pair in (*GAZE_PAIRS, ("EyeSquintLeft", "EyeSquintRight")) for name in pair]
)
_LID_SETTLES = 0.3  # seconds until lowered lids count as a look down, not a blink


def sort_out_blinks(channels: Floats) -> None:
    """A small difference between the eyes is noise, and a large one is an understated wink."""
    mean, half = (channels[_LEFT] + channels[_RIGHT]) / 2, (channels[_LEFT] - channels[_RIGHT]) / 2
    half *= 0.5 + 1.2 * smoothstep((abs(half) - 0.04) / 0.14)
    channels[_LEFT], channels[_RIGHT] = min(max(mean + half, 0), 1), min(max(mean - half, 0), 1)


def free_the_lips(channels: Floats) -> None:
    """Pucker and funnel fire together, so they share one range. Lips that meet cannot part."""
    if (pout := channels[_PUCKER] + channels[_FUNNEL]) > 1:
        channels[_PUCKER] /= pout
        channels[_FUNNEL] /= pout
    channels[_PARTING] *= 1 - channels[_LIP_RATIO]


@dataclass(slots=True)
class GazeHold:
    """A closing eye reads as looking down and squinting. So while lids close, the eyes stay put."""

    held: Floats | None = None
    settled: float = 0.0  # how shut the lids have lately been

    def step(self, channels: Floats, seconds: float) -> None:
        shut = float(max(channels[_LEFT], channels[_RIGHT]))
        closed = smoothstep((shut - 0.6) / 0.2)
        if self.held is None:
            self.held, self.settled = np.zeros(len(_DISTURBED_BY_BLINKS)), shut
        hold = max(closed, smoothstep((shut - self.settled - 0.04) / 0.08))
        self.held = channels[_DISTURBED_BY_BLINKS] * (1 - hold) + self.held * hold
        channels[_DISTURBED_BY_BLINKS] = self.held
        risen = self.settled + (shut - self.settled) * min(seconds / _LID_SETTLES, 1) * (1 - closed)
        self.settled = min(shut, risen)
