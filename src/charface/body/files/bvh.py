"""Reads a BVH motion. It is parsed here because bvhio hangs on a file that is cut short."""

import re
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from charface.body import axes
from charface.body.bones import Armature
from charface.body.retarget import check_length
from charface.errors import CharfaceError
from charface.geometry.arrays import Floats

_MOST_BONES = 1000
_NUMBER = r"\s+([-+.,\deE]+)"
_STATEMENT = re.compile(
    rf"(?:ROOT|JOINT)[ \t]+(?P<name>[^\r\n{{]*)|(?P<end>End\s+Site)|(?P<close>}})"
    rf"|OFFSET{_NUMBER * 3}|CHANNELS\s+\d+(?P<channels>(?:\s+[XYZ](?:position|rotation|scale))*)",
    re.IGNORECASE,
)
_MOTION = re.compile(
    r"MOTION\s+Frames\s*:\s*(\d{1,9})\s+Frame\s+Time\s*:\s*([-+.,\deE]+)", re.IGNORECASE
)


def read_bvh(path: Path) -> tuple[Armature, Floats, float]:
    """Its skeleton, that skeleton's world transforms (frames, bones, 4, 4), and its rate."""
    text = path.read_text("utf-8-sig", errors="replace")
    if not (motion := _MOTION.search(text)):
        raise CharfaceError(
            f"{path} is not a whole BVH file in UTF-8: no MOTION and Frames follow its bones."
        )
    check_length(count := int(motion[1]))
    try:
        names, parents, offsets, channels = _hierarchy(text[: motion.start()])
        values = np.array(text[motion.end() :].replace(",", ".").split(), float)
        seconds = float(motion[2].replace(",", "."))
    except (ValueError, IndexError) as error:
        raise CharfaceError(f"{path} is damaged ({str(error)[:200]}).") from None
    width = sum(map(len, channels))
    if not width or len(values) < count * width or len(values) % width:
        raise CharfaceError(
            f"{path} is cut short or damaged: {count:,} frames of {width} channels need "
            f"{count * width:,} numbers, and it has {len(values):,}."
        )
    if not (1e-4 < seconds < 100 and (np.abs(np.append(offsets, values)) < 1e12).all()):
        raise CharfaceError(f"{path} is damaged: a value, or its Frame Time, is out of all range.")

    # The rest pose is carried along as one more frame.
    columns = iter(np.vstack([values[: count * width].reshape(count, width), np.zeros(width)]).T)
    world = np.tile(np.eye(4), (count + 1, len(names), 1, 1))
    world[:, :, :3, 3] = offsets
    for bone, parent in enumerate(parents):
        for channel, column in zip(channels[bone], columns, strict=False):
            if channel.endswith("rotation"):
                turn = Rotation.from_euler(channel[0], column[:, None], degrees=True).as_matrix()
                world[:, bone, :3, :3] = world[:, bone, :3, :3] @ turn
            elif channel.endswith("position"):
                world[:-1, bone, "xyz".index(channel[0]), 3] = column[:-1]
        if parent >= 0:
            world[:, bone] = world[:, parent] @ world[:, bone]
    fps = 1 / seconds
    fps = round(fps) if abs(fps - round(fps)) < 5e-4 * fps else fps  # 0.00833 means 120
    return Armature(names, np.array(parents), world[-1], axes.Y_UP), world[:-1], fps


def _hierarchy(text: str) -> tuple[list[str], list[int], Floats, list[list[str]]]:
    names: list[str] = []
    channels: list[list[str]] = []
    parents, offsets, inside = [], np.zeros((_MOST_BONES, 3)), [-1]
    for statement in _STATEMENT.finditer(text):
        if statement["name"] is not None or statement["end"]:
            if len(names) == _MOST_BONES:
                raise ValueError(f"it has over {_MOST_BONES} bones")
            names.append("End" if statement["end"] else statement["name"].strip())
            parents.append(inside[-1])
            channels.append([])
            inside.append(len(names) - 1)
        elif statement["close"]:
            inside.pop()
        elif statement["channels"] is not None:
            channels[inside[-1]] = statement["channels"].lower().split()
        else:
            offsets[inside[-1]] = [float(n.replace(",", ".")) for n in statement.group(4, 5, 6)]
    return names, parents, offsets[: len(names)], channels
