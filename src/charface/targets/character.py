"""Makes a character's mapping from what a client says of its shape keys and face bones."""

import json
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple, TypedDict

import numpy as np

from charface.character.names import words
from charface.face.channels import SIDES, WEIGHTS, opposite, region
from charface.geometry.arrays import Float64Array
from charface.targets.bone_rotations import (
    ControlWeights,
    bone_rotations,
    driving_bones,
    probe_keys,
)
from charface.targets.bones import BonesByName, character_axes
from charface.targets.controls import AxisPositions, ControlPositions, KeyPositions, locate_controls
from charface.targets.description import Description
from charface.targets.keys import Key, KeyMatch, Presets, match_keys
from charface.targets.mapping import (
    Mapping,
    mapping_text,
    parse_mapping,
    usual_range,
)
from charface.targets.names import arkit_name
from charface.targets.regions import parts_of
from charface.targets.vrm import names_and_presets
from charface.util.documents import Document, validate

_NOTHING_KNOWN = (
    "No shape key has a name that charface knows. Press Save Mapping and fill it in, or add a row "
    "and pick the character's .vrm file as its mapping. 'charface face rig' adds known ones"
)
_ALL_EMPTY = (
    "Every shape key is empty: none moves a vertex. Export the character again with them, or make "
    "them with 'charface face rig'"
)
_VISEME_KEYS = [f"viseme_{name}" for name in ("aa", "E", "I", "O", "U", "PP")]
_VISEME_KEYS += ["eyeBlinkLeft", "eyeBlinkRight"]


class FaceMatch(TypedDict):
    """A plan's keys for how a face's controls were matched. See docs/reference/protocol.md."""

    summary: str
    mapping: str | None
    blank: str | None
    faults: list[str]
    controls: list[str]
    keys: KeyPositions
    moves: AxisPositions
    turns: AxisPositions
    head: list[str]
    axes: list[list[float]]
    weights: list[str]
    closing: list[list[int]]
    parts: list[str | None]
    questions: list[tuple[str, str | None]]


class MatchedFace(NamedTuple):
    """A character's mapping, and what a client is told of it."""

    mapping: Mapping | None  # None if nothing of the face can move
    reply: FaceMatch


def match_face(character: Description) -> MatchedFace:
    """Match a character's shape keys and face bones to channels, or apply its own mapping."""
    armature = BonesByName(character)
    names, presets = _keys(character)
    bones = armature.face_bones()
    empty = {(mesh, key) for mesh, each in character.meshes.items() for key in each.empty}
    match = match_keys(names, presets, empty, jaw_bone=bones.jaw is not None)
    probes = probe_keys(match)
    axes = character_axes(character, armature, character.centroid(probes.get("JawOpen")))
    if not bones.head and _is_named_in_a_mirror(character, probes, axes, armature):
        # Sided bones with no head are mere groups, and often named as the viewer sees them.
        axes = character_axes(character, armature, use_sides=False)
    notes: list[str] = []
    faults: list[str] = []
    mapping: Mapping | None
    if character.mapping is not None:
        mapping = parse_mapping(character.mapping, character.mapping_name)
        positions = locate_controls(list(mapping.axes), character)
        found, missing, faults = _review_mapping(character, mapping, positions, empty)
    else:
        if _is_named_in_a_mirror(character, probes, axes, armature):
            match = _mirrored(match)
            notes.append("its Left is its right")
        drawn = bool(presets) or _is_vroid(names)
        rotations = bone_rotations(character, match, bones, drawn)
        mapping = _mapping(_named(match, names.keys() - empty) | rotations, bones.head)
        positions = locate_controls(list(mapping.axes) if mapping else [], character)
        if rotations:
            parts = ["jaw" if axis[:-3] == bones.jaw else "eyes" for axis in rotations]
            notes.append(f"{' and '.join(dict.fromkeys(parts))} by bones")
        found, missing = _describe(match, by_bones=set().union(*rotations.values()))
        if match.scheme == "ARKit" and match.stand_ins:
            others = list(dict.fromkeys(names[key] for key in match.stand_ins))
            notes.append(f"{_first_few(others)} instead")
        if names and not match.coefficients:
            faults.append(_NOTHING_KNOWN if names.keys() - empty else _ALL_EMPTY)
    if positions.keys:
        found += f" on {_counted(len(positions.keys), 'mesh', 'meshes')}"
    if missing:
        notes.insert(0, f"no {_first_few(missing)}")
    head = bones.head if mapping is None or mapping.head is None else mapping.head
    questions: list[tuple[str, str | None]] = [(key, None) for key in sorted(set(probes.values()))]
    questions += [
        (probes[part], bone) for part, bone in driving_bones(bones).items() if part in probes
    ]
    reply = FaceMatch(
        summary="; ".join([found, *notes]),
        mapping=mapping_text(mapping) if mapping else None,
        blank=None if mapping else _blank(names),
        faults=faults,
        controls=list(mapping.axes) if mapping else [],
        keys=positions.keys,
        moves=positions.locations,
        turns=positions.rotations,
        head=[name for name in head if any(name == bone[0] for bone in character.bones)],
        axes=axes.tolist(),
        weights=[*map(arkit_name, WEIGHTS)],
        closing=_closing(mapping),
        parts=parts_of(mapping.axes, mapping) if mapping else [],
        questions=questions,
    )
    return MatchedFace(mapping, reply)


def _review_mapping(
    character: Description, mapping: Mapping, positions: ControlPositions, empty: set[Key]
) -> tuple[str, list[str], list[str]]:
    """Return a summary of a user's mapping, the controls that move nothing, and its faults."""
    on_keys = [
        ((mesh, key), position)
        for mesh, own in positions.keys.items()
        for key, position in own.items()
    ]
    moving = {position for key, position in on_keys if key not in empty}
    still = {position for _, position in on_keys} - moving
    missing = positions.unused + [name for n, name in enumerate(mapping.axes) if n in still]
    driven = set(mapping.constants).union(*(mapping.channels | mapping.derived).values())
    driven -= set(missing)
    file, faults = character.mapping_name, []
    if not driven:
        faults.append(f"{file} moves no key or bone of this character: edit it")
    for name in set(mapping.head or ()) - {bone[0] for bone in character.bones}:
        faults.append(f"{file} names the head bone {name!r:.60}, which is not there")
    return f"{file}, {len(driven)} of {len(mapping.axes)}", missing, faults


def _mirrored(match: KeyMatch) -> KeyMatch:
    swapped = {
        key: {opposite(channel): weight for channel, weight in weights.items()}
        for key, weights in match.coefficients.items()
    }
    return match._replace(coefficients=swapped)


def _counted(count: int, singular: str, plural: str) -> str:
    return f"{count} {plural if count > 1 else singular}"


def _first_few(names: list[str]) -> str:
    more = f" and {len(names) - 3} more" if len(names) > 3 else ""
    return ", ".join(names[:3]) + more


def _keys(character: Description) -> tuple[dict[Key, str], Presets]:
    """The name to go by for each key, and a VRM's expressions."""
    names: dict[Key, str] = {}
    presets: Presets = {}
    for mesh, each in character.meshes.items():
        excerpt = character.vrm or each.vrm
        given, own = names_and_presets(excerpt, each.keys) if excerpt else ({}, each.presets)
        names |= {(mesh, key): given.get(key, key) for key in each.keys}
        for preset, binds in own.items():
            weights = {(mesh, k): w for k, w in binds.items() if w and k in each.keys}
            presets.setdefault(preset, {}).update(weights)
    return names, presets


def _blank(names: Iterable[Key]) -> str:
    """For a character of which nothing is known: a mapping to fill in."""
    axes = {key: [0, 1] for _, key in names}
    channels: Document = {name: {} for name in WEIGHTS}
    return json.dumps(
        {"version": 2, "channels": channels, "axes": axes}, indent=2, ensure_ascii=False
    )


def _is_named_in_a_mirror(
    character: Description, probes: dict[str, str], axes: Float64Array, armature: BonesByName
) -> bool:
    """Some characters have the sides of Apple's own mask. Only sided bones can prove that."""
    left, right = (character.centroid(probes.get(f"EyeBlink{side}")) for side in SIDES)
    if left is None or right is None or not armature.leftward().any():
        return False
    return bool((left - right) @ axes[:, 0] < -0.5 * np.linalg.norm(left - right))


def _is_vroid(names: dict[Key, str]) -> bool:
    return any("fcl" in words(name) for name in names.values())


def _named(match: KeyMatch, every_key: Iterable[Key]) -> ControlWeights:
    """By control. A name that means something else on another mesh gets its mesh's in front."""
    meanings = {(key[1], str(match.coefficients.get(key))) for key in every_key}
    uses, seals = Counter(name for name, _ in meanings), "MouthClose" in match.channels
    return {
        name if uses[name] == 1 else f"{mesh}/{name}": {
            # With nothing to close the lips over an open jaw, the jaw itself must close.
            "LipGap" if channel == "JawOpen" and not seals else channel: weight
            for channel, weight in coefficients.items()
        }
        for (mesh, name), coefficients in match.coefficients.items()
    }


def _mapping(coefficients: ControlWeights, head: list[str] | None = None) -> Mapping | None:
    document: Document = {"version": 2, "blend": "sum", "head": head, "channels": {}, "derived": {}}
    for control, weights in coefficients.items():
        for channel, weight in weights.items():
            table = document["channels" if channel in WEIGHTS else "derived"]
            table.setdefault(channel, {})[control] = round(weight, 4)
    document["axes"] = {name: usual_range(name) for name in coefficients}
    return validate(Mapping, document, "The character's mapping") if coefficients else None


def standard_mapping(name: str) -> Mapping | None:
    """Return the mapping for `convert --target` of this name, if it is arkit or visemes."""
    keys = {"arkit": [*map(arkit_name, WEIGHTS)], "visemes": _VISEME_KEYS}.get(name.lower(), [])
    names = {("", key): key for key in keys}
    coefficients = _named(match_keys(names, {}), names)
    return _mapping({key: coefficients[key] for key in keys})


def _describe(match: KeyMatch, by_bones: set[str]) -> tuple[str, list[str]]:
    """What was found, and what is lacking."""
    if not match.coefficients:
        return "No shape key is known", []
    if match.scheme == "ARKit":
        missing = [
            arkit_name(name) + (" (empty)" if name in match.empty_channels else "")
            for name in WEIGHTS
            if name not in match.own_channels and name not in by_bones
        ]
        return f"ARKit, {len(match.own_channels & set(WEIGHTS))} of {len(WEIGHTS)}", missing
    count = len({name for _, name in match.coefficients})
    missing = [work for work in ("speech", "blink", "smile") if work not in match.topics]
    return f"{match.scheme}, {_counted(count, 'key', 'keys')}", missing


def _closing(mapping: Mapping | None) -> list[list[int]]:
    """Return the positions of the controls that show the left lid, the right lid and the mouth."""
    groups: list[set[str]] = [set(), set(), set()]
    for channel, weights in (mapping.channels | mapping.derived).items() if mapping else ():
        if channel.startswith(("Lip", "Viseme")) or region(channel) in ("mouth", "jaw", "tongue"):
            groups[2] |= weights.keys()
        elif region(channel) == "eyes":
            groups[channel.endswith("Right")] |= weights.keys()
    controls = list(mapping.axes) if mapping else []
    return [sorted(map(controls.index, group)) for group in groups]
