"""The plan: which of a frame's values a client writes to which property of a character.

A face board and a character with shape keys get the same kind of plan. A frame's values are the
plan's controls, then a quaternion for each rotated bone of the face and neck, and then the body's
(`targets/body.py`). A quaternion is the bone's local rotation from its rest, as w, x, y, z.
"""

import zlib
from typing import NamedTuple, TypedDict

import numpy as np

from charface.body.pose import SkeletonPose
from charface.character import humanoid
from charface.character.names import words
from charface.errors import CharfaceError
from charface.geometry.arrays import Float32Array, Float64Array, Mask
from charface.targets.body import BodyBone, BodyRig
from charface.targets.bones import BonesByName, character_axes
from charface.targets.character import FaceMatch, match_face
from charface.targets.controls import locate_controls
from charface.targets.description import ArmatureDescription, Description
from charface.targets.mapping import Mapping
from charface.targets.metahuman import closure_groups
from charface.targets.regions import parts_of

# The usual necks and heads, for a client that has no daemon to ask: a MetaHuman's, the
# auto-rigger's, a VRM's and Mixamo's.
STANDARD_HEAD_CHAINS = (
    ("neck_01", "neck_02", "head"),
    humanoid.NAMES[humanoid.NECK : humanoid.HEAD + 1],
    ("Neck", "Head"),
    humanoid.MIXAMO_NAMES[humanoid.NECK : humanoid.HEAD + 1],
)
# A head that has rotated by under a milliradian is at rest. Blender's own arithmetic makes it so,
# and a take must bake to the same keys as its converted CSV and as stored scenes hold.
_SMALLEST_SINE = 5e-4  # of half the angle
_ESCAPES = str.maketrans(
    {'"': '\\"', "\\": "\\\\", "\t": "\\t", "\n": "\\n", "\r": "\\r"}
    | {"\a": "\\a", "\b": "\\b", "\f": "\\f"}
)


class PlanRow(NamedTuple):
    """One animatable number of a character, addressed as in a Blender F-curve."""

    owner: str  # an armature's name or, for a shape key, its mesh's
    data_path: str
    array_index: int
    position: int  # in the frame's values


class BoneRotation(TypedDict):
    """How one bone of the face or neck gets its local rotation."""

    owner: str
    bone: str
    angles: list[int | None] | None  # the controls that are its XYZ Euler angles; None: the head's
    weight: float  # the fraction of that rotation that it takes
    to_bone: list[list[float]]  # (3, 3), from character axes to the bone's at rest
    part: str | None  # "head", or a part of the face


class Plan(FaceMatch):
    """The reply to the request `character`. docs/reference/protocol.md gives each key."""

    layout: int
    rows: list[PlanRow]
    ranges: list[tuple[float, float]]  # of each control
    rotations: list[BoneRotation]
    held: list[list[int]]  # `closing`, with the positions of the rotations that they drive
    board: bool
    body: list[BodyBone]
    no_body: str | None  # why there are no such bones


class PlanEvaluator:
    """A plan, with the arithmetic that gives its rotations for one frame or for a clip."""

    def __init__(self, plan: Plan, mapping: Mapping | None, body: BodyRig | None) -> None:
        self.plan, self.controls = plan, tuple(plan["controls"])
        self.mapping = mapping  # None for a face board, or if nothing of the face can move
        self.body = body
        rotations = plan["rotations"]
        angles = [each["angles"] for each in rotations if each["angles"]]
        absent = len(self.controls)  # the position of a zero that is put after the controls
        self._angles = np.array([[absent if n is None else n for n in row] for row in angles], int)
        self._head_weights = np.array([each["weight"] for each in rotations[len(angles) :]])
        self._to_bone = np.array([each["to_bone"] for each in rotations]).reshape(-1, 3, 3)

    def rotations(
        self, controls: Float32Array, head_wxyz: Float64Array, body: SkeletonPose | None
    ) -> Float32Array:
        """Return the values that follow `controls`, (..., values). No `body`, no body bones."""
        wxyz = _fractions(head_wxyz, self._head_weights)
        if len(self._angles):
            padded = np.concatenate([controls, np.zeros_like(controls[..., :1])], axis=-1)
            wxyz = np.concatenate([_from_euler_xyz(padded[..., self._angles]), wxyz], axis=-2)
        wxyz[..., 1:] = (self._to_bone @ wxyz[..., 1:, None])[..., 0]
        values = wxyz.reshape(*wxyz.shape[:-2], 4 * wxyz.shape[-2])
        if body and self.body:
            values = np.concatenate([values, self.body.values(self.body.pose(body))], axis=-1)
        return values.astype("<f4")

    def undriven(self, driven_joints: Mask) -> list[int]:
        """Return the positions of the body bones whose joints, (52,), are not driven."""
        if self.body is None:
            return []
        first = len(self.controls) + 4 * len(self._to_bone)
        idle = np.flatnonzero(~driven_joints[self.body.joint_of_value])
        positions: list[int] = (first + idle).tolist()
        return positions


def make_plan(character: Description, board_mapping: Mapping | None = None) -> PlanEvaluator:
    """Make a character's plan. A face board's controls get their `parts` from `board_mapping`."""
    if character.board_axes:
        mapping, face = None, _match_board(character, board_mapping)
        ranges = character.board_axes
    else:
        mapping, face = match_face(character)
        ranges = mapping.axes if mapping else {}
    rotations = [
        _bone_rotation(character, bone, np.array(face["axes"]), face, angles=angles)
        for bone, angles in face["turns"].items()
    ]
    head = _head_rotations(character, face)
    rotated = {(each["owner"], each["bone"]) for each in head}
    rotations = [each for each in rotations if (each["owner"], each["bone"]) not in rotated] + head
    bones = [(each["owner"], each["bone"]) for each in rotations]
    layout = zlib.crc32(repr((face["mapping"], face["controls"], rotations)).encode())
    body, no_body = _match_body(character, bones)
    transforms = [(*each, "rotation_quaternion") for each in bones]
    if body:
        owner, names = body.bones[0]["owner"], [each["bone"] for each in body.bones]
        transforms += [(owner, name, "rotation_quaternion") for name in names]
        transforms += [(owner, name, "location") for name in body.translated]
        shape = repr((body.armature.names, body.armature.parents.tolist(), names, body.translated))
        layout = zlib.crc32(shape.encode() + body.armature.rest.tobytes(), layout)
    plan = Plan(
        **face,
        layout=layout,
        rows=_rows(character.name, face, transforms),
        ranges=list(ranges.values()),
        rotations=rotations,
        held=[_with_rotations(group, rotations, len(ranges)) for group in face["closing"]],
        board=bool(character.board_axes),
        body=body.bones if body else [],
        no_body=no_body,
    )
    return PlanEvaluator(plan, mapping, body)


def _match_board(board: Description, mapping: Mapping | None) -> FaceMatch:
    """Match a face board, whose bones are named by the controls of the performer's own mapping."""
    controls = list(board.board_axes or ())
    positions = locate_controls(controls, board)
    armature = BonesByName(board)
    head = armature.face_bones().head
    if head and len(words(head[-1].rpartition(":")[2])) > 1:  # such as CTRL_faceGUIfollowHead
        head = []
    return FaceMatch(
        summary="",
        mapping=None,
        blank=None,
        faults=[],
        controls=controls,
        keys={},
        moves=positions.locations,
        turns={},
        head=head,
        # Its controls are called left and right, but lie anywhere.
        axes=character_axes(board, armature, use_sides=False).tolist(),
        weights=[],
        closing=closure_groups(controls),
        parts=parts_of(controls, mapping) if mapping else [],
        questions=[],
    )


def _armature_called(character: Description, name: str) -> ArmatureDescription:
    for armature in (character, *character.armatures):
        if armature.name == name:
            return armature
    raise CharfaceError(f"The character has no armature called {name!r:.60}")


def _head_rotations(character: Description, face: FaceMatch) -> list[BoneRotation]:
    """Spread the head's rotation evenly over each head chain. A character's own comes first."""
    wanted = [(character.name, None)] if character.head is None else character.head
    rotations: list[BoneRotation] = []
    for name, bone in wanted:
        described = _armature_called(character, name)
        if described is character:
            chain, axes = face["head"], np.array(face["axes"])
        else:
            armature = BonesByName(described)
            chain, axes = armature.face_bones().head, character_axes(described, armature)
        if bone:
            chain = [each[0] for each in described.bones if each[0] == bone]
        own = [_bone_rotation(described, each, axes, face, weight=1 / len(chain)) for each in chain]
        if own and described is character:  # its parent armature would rotate it twice
            return own
        rotations += own
    return rotations


def _bone_rotation(
    armature: ArmatureDescription,
    bone: str,
    axes: Float64Array,
    face: FaceMatch,
    angles: list[int | None] | None = None,
    weight: float = 1.0,
) -> BoneRotation:
    index = [each[0] for each in armature.bones].index(bone)
    to_bone = armature.rest_rotations()[index].T @ axes
    part: str | None = "head"
    if angles:
        parts = [face["parts"][position] for position in angles if position is not None]
        part = next(filter(None, parts), None)
    return BoneRotation(
        owner=armature.name,
        bone=bone,
        angles=angles,
        weight=weight,
        to_bone=(to_bone.round(7) + 0.0).tolist(),
        part=part,
    )


def _match_body(
    character: Description, taken: list[tuple[str, str]]
) -> tuple[BodyRig | None, str | None]:
    """Match the body's bones, apart from those that are `taken`, or say why it has none."""
    described = _armature_called(character, character.body) if character.body is not None else None
    if described is None or not described.bones:
        return None, f"{character.name or 'The character'} has no armature for its body."
    described.rest_rotations()  # a damaged one is refused, and not taken for a creature's
    try:
        return BodyRig(described, {bone for owner, bone in taken if owner == described.name}), None
    except CharfaceError as error:  # a bust or a creature still has its face driven
        return None, str(error)


def _rows(root: str, face: FaceMatch, transforms: list[tuple[str, str, str]]) -> list[PlanRow]:
    """`transforms` has the owner, bone and attribute of the values that follow the controls."""
    rows = []
    for mesh, keys in face["keys"].items():
        for key, position in keys.items():
            rows.append(PlanRow(mesh, _data_path("key_blocks", key, "value"), 0, position))
    for bone, positions in face["moves"].items():
        path = _data_path("pose.bones", bone, "location")
        rows += [PlanRow(root, path, axis, n) for axis, n in enumerate(positions) if n is not None]
    first = len(face["controls"])
    for owner, bone, attribute in transforms:
        path, width = _data_path("pose.bones", bone, attribute), 3 if attribute == "location" else 4
        rows += [PlanRow(owner, path, index, first + index) for index in range(width)]
        first += width
    return rows


def _data_path(collection: str, item: str, attribute: str) -> str:
    return f'{collection}["{item.translate(_ESCAPES)}"].{attribute}'


def _with_rotations(group: list[int], rotations: list[BoneRotation], first: int) -> list[int]:
    """Add to the positions of some controls those of the rotations that they drive."""
    positions = list(group)
    for number, rotation in enumerate(rotations):
        if not set(group).isdisjoint(rotation["angles"] or ()):
            positions += range(first + 4 * number, first + 4 * number + 4)
    return positions


def _fractions(wxyz: Float64Array, weights: Float64Array) -> Float64Array:
    """Scale the angle of rotations, (..., 4), by each of `weights`, which gives (..., n, 4)."""
    w, vector = wxyz[..., None, :1], wxyz[..., None, 1:]
    sine = np.sqrt((vector * vector).sum(axis=-1, keepdims=True))
    half_angles = np.where(sine < _SMALLEST_SINE, 0, np.arctan2(sine, np.abs(w))) * weights[:, None]
    axis = vector / np.copysign(np.maximum(sine, _SMALLEST_SINE), w)
    return np.concatenate([np.cos(half_angles), np.sin(half_angles) * axis], axis=-1)


def _from_euler_xyz(angles: Float32Array) -> Float64Array:
    """Convert radians about X, then Y, then Z, (..., 3), to quaternions, (..., 4) wxyz."""
    halves = np.moveaxis(angles.astype(float), -1, 0) / 2
    (cx, cy, cz), (sx, sy, sz) = np.cos(halves), np.sin(halves)
    w = cx * cy * cz + sx * sy * sz
    x = sx * cy * cz - cx * sy * sz
    y = cx * sy * cz + sx * cy * sz
    z = cx * cy * sz - sx * sy * cz
    return np.stack([w, x, y, z], axis=-1)
