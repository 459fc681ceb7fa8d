"""Decides which of a character's eye and jaw bones rotate, from how its keys move their flesh."""

import numpy as np

from charface.character.bone_matching import FaceBones
from charface.targets.description import Description
from charface.targets.keys import KeyMatch
from charface.targets.names import arkit_name

_EYE_ANGLE = 0.55  # radians for a weight of 1, a little under a person's
DRAWN_EYE_ANGLE = 0.2  # a VRM's iris is a flat disc, which leaves the eye if it rotates as far
_JAW_DROP, _JAW_SWING = 0.45, 0.1
_CARRIED = 0.05  # of a key's motion: with less on a bone's flesh, it leaves that to the bone
_ROTATED = 0.08  # radians: a key that swings the jaw's flesh as far does the bone's work

ControlWeights = dict[str, dict[str, float]]  # by control, then by channel


def driving_bones(bones: FaceBones) -> dict[str, str]:
    """Return the bone that could do each channel's work."""
    eyes = {f"EyeLookOut{side}": bone for side, bone in bones.eyes.items()}
    return eyes | ({"JawOpen": bones.jaw} if bones.jaw else {})


def probe_keys(match: KeyMatch) -> dict[str, str]:
    """For a few channels, name a key that shows where and how the channel acts."""
    found: dict[str, str] = {}
    coefficients = [
        (w, c, key) for (_, key), each in match.coefficients.items() for c, w in each.items()
    ]
    coefficients.sort(key=lambda each: -each[0])  # a mix's strongest key stands for it
    for weight, channel, key in coefficients:
        opens = channel in ("JawOpen", "LipGap", "VisemeAA")
        if weight > 0 and (opens or channel.startswith(("EyeBlink", "EyeLookOut"))):
            found.setdefault("JawOpen" if opens else channel, key)
    return found


def bone_rotations(
    character: Description, match: KeyMatch, bones: FaceBones, drawn: bool
) -> ControlWeights:
    """The eyes and the jaw rotate where no key does their work, or a key moves only the skin."""

    def leaves_it_still(bone: str) -> bool:
        channel = next(part for part, mover in driving_bones(bones).items() if mover == bone)
        key = probe_keys(match).get(channel)
        (held, far, *moment), (_, all_far, *_) = character.motion(key, bone), character.motion(key)
        takes_part = rotates = far > 0 and far >= _CARRIED * all_far
        if bone == bones.jaw and far > 0:  # it may hold only the teeth, a small part of the motion
            hinge = next(place for name, _, place in character.bones if name == bone)
            lever = np.linalg.norm(np.array(moment) / far - hinge)
            rotates = bool(far > _ROTATED * lever * held)
        # Character Creator's own keys only correct the skin around what its bones do.
        if bone.startswith("CC_Base_"):
            return not (rotates and key == arkit_name(channel))
        # A viseme that hardly drops the jaw was made that way.
        is_measured = held > 0 and all_far > 0
        return is_measured and not (takes_part or rotates) and "VisemeAA" not in match.channels

    rotations: ControlWeights = {}
    angle = DRAWN_EYE_ANGLE if drawn else _EYE_ANGLE
    for side, bone in bones.eyes.items():
        out = angle if side == "Left" else -angle
        by_keys = set() if leaves_it_still(bone) else match.channels
        for axis, ways in (("rx", {"Down": angle, "Up": -angle}), ("rz", {"Out": out, "In": -out})):
            gaze = {f"EyeLook{way}{side}": radians for way, radians in ways.items()}
            if left_over := {c: radians for c, radians in gaze.items() if c not in by_keys}:
                rotations[f"{bone}.{axis}"] = left_over
    if bones.jaw and ("speech" not in match.topics or leaves_it_still(bones.jaw)):
        rotations[f"{bones.jaw}.rx"] = {
            "JawOpen" if "MouthClose" in match.channels else "LipGap": _JAW_DROP
        }
        rotations[f"{bones.jaw}.rz"] = {"JawLeft": _JAW_SWING, "JawRight": -_JAW_SWING}
    return rotations
