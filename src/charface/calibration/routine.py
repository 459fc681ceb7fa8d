"""The range-of-motion routine: what to ask for, and which channels each pose should move."""

from collections.abc import Iterable
from typing import NamedTuple

from charface.calibration.learn import SCALED
from charface.face.source import Source

_POSES = {
    "Close both eyes, and open them again": ("EyeBlink",),
    "Look amazed: eyes wide, brows up": ("EyeWide", "BrowInnerUp", "BrowOuterUp"),
    "Scowl: brows down, squint, wrinkle your nose": ("BrowDown", "EyeSquint", "NoseSneer"),
    "Smile widely, showing your teeth": (
        "MouthSmile",
        "MouthDimple",
        "CheekSquint",
        "MouthUpperUp",
    ),
    "Open your mouth wide, then bare your lower teeth": (
        "JawOpen",
        "MouthLowerDown",
        "MouthStretch",
    ),
    "Sulk: corners down, chin up": ("MouthFrown", "MouthShrug"),
    "Kiss, then say a big 'oh'": ("MouthPucker", "MouthFunnel"),
    "Move your mouth and jaw left, then right": ("MouthLeft", "MouthRight", "JawLeft", "JawRight"),
    "Press your lips together, then roll them in": ("MouthPress", "MouthRoll"),
    "Puff your cheeks, push your jaw out, show your tongue": (
        "CheekPuff",
        "JawForward",
        "TongueOut",
    ),
}


class Exercise(NamedTuple):
    """A prompt, and the channels that it should move."""

    prompt: str
    channels: list[str]


def routine(source: Source, sees_all: bool, absent: Iterable[str] = ()) -> list[Exercise]:
    """List the exercises for the channels that `source` tracks, but for those `absent`."""
    unseen = tuple(absent) + (() if sees_all else source.dead)
    seen = [name for name in SCALED if not name.startswith(unseen)]
    steps = [
        Exercise(text, [n for n in seen if n.startswith(stems)]) for text, stems in _POSES.items()
    ]
    return [step for step in steps if step.channels]
