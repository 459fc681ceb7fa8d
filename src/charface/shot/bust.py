"""Tells a bust or a lone head from a body, and gives it a neck to turn its head on."""

import numpy as np
from scipy.spatial import KDTree

from charface.autorig.face.head import FoundFace
from charface.autorig.face.options import MARKERS
from charface.character import axes, humanoid
from charface.character.body_rig import BodyRig
from charface.character.model import Character
from charface.geometry.align import transformed
from charface.geometry.falloff import smoothstep
from charface.geometry.rotations import unit

# Lengths are in face space: X left, Y up and Z forward from between the eyes, which lie 1 apart.
_CHIN = MARKERS["chin"][0]
_BEHIND_THE_EYES = 1.4  # the spine
_NAPE_BEHIND = 2.6
_NECK_BLEND = 0.9  # under the jaw, the head's weight fades over this
_UNDER_THE_CHIN = 0.15
# Heights are in multiples of the chin's, which is about half a head under the eyes.
_JOINT_DEPTHS = (2.2, 1.95, 1.7, 1.45, 1.2, 0.55)  # from the hips up to the head
_NAPE_DEPTH = 0.5
_SHORTEST_BODY = 4.0  # the soles of a figure that is two and a half heads tall
_KEYED_EXTENT = 0.4  # of the whole mesh's


def carries_face_on_head(rigged: Character, face: FoundFace) -> bool:
    """Whether a new body rig puts the face on its neck and head, as it does on any real body."""
    _, nearest = KDTree(transformed(rigged.vertices, face.to_face)).query(face.landmarks)
    return bool(rigged.held_by(humanoid.NECK)[nearest].mean() > 0.9)


def has_room_for_a_body(character: Character, face: FoundFace) -> bool:
    """Whether the mesh reaches far enough from the eyes to have legs."""
    reach = -transformed(character.vertices, face.to_face)[:, 1].min()
    return bool(reach > _SHORTEST_BODY * -face.landmarks[_CHIN, 1])


def is_mostly_keyed(character: Character) -> bool:
    """Whether its shape keys move so much of it, as only a face's do of a head."""
    moved = np.zeros(len(character.vertices), bool)
    for mesh, span in zip(character.meshes, character.spans, strict=True):
        for target in mesh.morph_targets:
            moved[span] |= target.deltas().any(axis=1)
    if not moved.any():
        return False
    keyed, whole = (
        np.ptp(each, axis=0).max() for each in (character.vertices[moved], character.vertices)
    )
    return bool(keyed > _KEYED_EXTENT * whole)


def with_neck(character: Character, face: FoundFace) -> Character:
    """Return it upright, with a spine, a neck and a head. All under the neck stays still."""
    points, chin = transformed(character.vertices, face.to_face), face.landmarks[_CHIN]
    # The head ends at a plane that rises from under the chin to the nape.
    rise = np.array([0, _NAPE_DEPTH * chin[1], -_NAPE_BEHIND]) - chin * (0, 1, 1)
    above = (points - chin) @ unit(np.cross((1, 0, 0), rise)) + _UNDER_THE_CHIN
    on_head = smoothstep(above, -_NECK_BLEND / 2, 0)
    on_neck = smoothstep(above, -_NECK_BLEND, -_NECK_BLEND / 3) * (1 - on_head)
    skin = np.zeros((len(points), len(_JOINT_DEPTHS)), "f4")
    skin[:, humanoid.HEAD], skin[:, humanoid.NECK] = on_head, on_neck
    skin[:, humanoid.UPPER_CHEST] = (1 - on_head - on_neck).clip(0)

    landmarks = np.full((humanoid.LANDMARKS, 3), np.nan)
    for landmark, depth in (*enumerate(_JOINT_DEPTHS), (humanoid.CROWN, -1)):
        landmarks[landmark] = 0, depth * chin[1], -_BEHIND_THE_EYES
    to_world = np.linalg.inv(face.to_face).astype(float)
    frame = axes.square_frame(unit(to_world[:3, :3].T).T @ axes.Y_UP)
    rotations = np.tile(frame, (humanoid.JOINTS, 1, 1))
    rig = BodyRig(transformed(landmarks, to_world), rotations, skin, frame, [])
    placement = np.eye(4)
    placement[:3, :3] = frame.T
    return character.with_rig(rig, humanoid.NAMES, placement)
