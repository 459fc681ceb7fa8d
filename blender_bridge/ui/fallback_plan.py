"""Plans for when there is no daemon to ask, as for a converted CSV and Clear Pose.

Controls go by their exact names. What names mean comes from `names.json`, which charface writes
when it builds the extension.
"""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from mathutils import Euler, Matrix, Quaternion

from ..common.bones import bone_path
from ..live.character import SceneCharacter
from ..live.description import describe_armature
from ..live.link import Message
from ..live.planner import plan_of
from .scene_survey import keyed_meshes


def exact_controls(character: SceneCharacter) -> list[str]:
    """Return the names of a face board's axes, or of a character's shape keys."""
    return list(dict.fromkeys(control for control, *_ in _targets(character)))


def _targets(character: SceneCharacter) -> Iterator[tuple[str, str, str, int]]:
    """Each control that the character has, with its owner, data path and index."""
    for bone in character.root.pose.bones if character.is_board else ():
        for index, axis in enumerate("xyz"):
            yield f"{bone.name}.t{axis}", character.root.name, bone.path_from_id("location"), index
    for mesh in keyed_meshes(character):
        for key in mesh.data.shape_keys.key_blocks[1:]:
            yield key.name, mesh.name, key.path_from_id("value"), 0


def make(character: SceneCharacter, controls: list[str]) -> Message:
    """Return a plan for these controls and the head, with the keys that writing and baking need."""
    names = json.loads((Path(__file__).parents[1] / "names.json").read_bytes())
    positions = {control: position for position, control in enumerate(controls)}
    rows = [(*row, positions[name]) for name, *row in _targets(character) if name in positions]
    if known := plan_of(character):
        rotations = [each for each in known["rotations"] if each["part"] == "head"]
    else:
        rotations = _head_rotations(character, names["head_chains"])
    for number, rotation in enumerate(rotations):
        path = f"{bone_path(rotation['bone'])}.rotation_quaternion"
        first = len(controls) + 4 * number
        rows += [(rotation["owner"], path, index, first + index) for index in range(4)]
    parts = names["parts"] if character.is_board else {}
    return {
        "controls": controls,
        "rows": rows,
        "ranges": [],
        "parts": [parts.get(control, "") for control in controls],
        "rotations": rotations,
        "body": [],
        "board": character.is_board,
    }


def _head_rotations(character: SceneCharacter, chains: list[list[str]]) -> list[Message]:
    """Spread the head's rotation over the standard chain that each rig has most of."""
    rotations: list[Message] = []
    for rig, chosen in character.head:
        bones = rig.data.bones if rig.pose else {}
        standard = max(([bones[n] for n in chain if n in bones] for chain in chains), key=len)
        chain = [bones[chosen]] if chosen in bones.keys() else standard  # noqa: SIM118
        axes = Matrix(describe_armature(rig)["upright"])
        # A rig that stands in its own space does so however it is laid down in the scene.
        if standard and (standard[-1].head_local - standard[0].head_local).normalized().z > 0.7:
            axes = Matrix.Identity(3)
        for bone in chain:
            rotations.append(
                {
                    "owner": rig.name,
                    "bone": bone.name,
                    "angles": None,
                    "weight": 1 / len(chain),
                    "to_bone": bone.matrix_local.to_3x3().transposed() @ axes,
                    "part": "head",
                }
            )
        if rig == character.root and any(each[-1] in bones for each in chains):
            break  # it has a head of its own, so its parent stays still
    return rotations


def with_rotations(plan: Message, controls: Any, heads_wxyz: Sequence[Sequence[float]]) -> Any:
    """Append to rows of a plan's `controls` the local rotations of its face and neck bones."""
    columns = [controls]
    for rotation in plan["rotations"]:
        if rotation["angles"]:
            still = np.zeros(len(controls))
            angles = [still if n is None else controls[:, n] for n in rotation["angles"]]
            whole = [Euler(row).to_quaternion() for row in np.column_stack(angles).tolist()]
        else:
            whole = [Quaternion(head) for head in heads_wxyz]
        to_bone = Matrix(rotation["to_bone"]) * rotation["weight"]
        local = [Quaternion(to_bone @ each.to_exponential_map())[:] for each in whole]
        columns.append(np.array(local))
    return np.hstack(columns)
