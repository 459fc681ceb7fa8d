"""Turns a plan and its values into a character's F-curves, and lays those and the sound."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import bpy
import numpy as np

from ..common.objects import scene_fps
from ..live import dna_addon, layers
from ..live.binding import PropertyBinding, bind, find_id
from ..live.character import SceneCharacter
from ..live.link import Message
from ..ui import connection, face_boards, following, replacing, scene_survey
from . import lip_sync_fields, rotations, sounds, strips
from .actions import Curves
from .provenance import Excerpt, Layer, Take
from .tables import Table

_LAST_FRAME = 1_048_574  # Blender's
_FAR = 10  # minutes from the start frame
_IDENTITY_WXYZ = (1.0, 0.0, 0.0, 0.0)
_STUCK = (
    "Render Animation may leave the face or head stuck with this version of the DNA add-on. "
    "Update it, or press Single Action, use its own Bake and turn its Auto Evaluate off"
)


class CharacterClip(NamedTuple):
    """What is to be keyed on one character."""

    character: SceneCharacter
    plan: Message
    frames: Table  # (n,) of the scene
    values: Table  # (n, positions): what the plan's rows refer to
    undriven: Sequence[int] = ()  # positions that are not to be keyed
    weights: Table | None = None  # (n, the plan's `body`): how fully each bone is driven

    def weight_of(self, bone: str | None = None, part: str | None = None) -> Table:
        """Return the weight of a body's bone, or the greatest of a part's, (n,)."""
        chosen = [bone == each["bone"] or part == each["part"] for each in self.plan["body"]]
        if self.weights is None or not self.weights.size:
            return np.zeros(len(self.frames))
        return self.weights[:, chosen].max(axis=1, initial=0).astype(float)


class BakeOptions(NamedTuple):
    """The panel's fields when Bake was pressed: the user may change them while the daemon works."""

    scene_uid: int
    fps: float
    start_frame: int
    timecode: str | None  # of the start frame; None unless By Timecode is on
    trim_in: float  # seconds
    trim_out: float  # seconds, or 0 for the take's end
    regions: frozenset[str]  # of a patch, in lower case
    blend: float  # seconds
    tolerance: float
    replace_head: bool
    lip_sync: Message  # laid over the take's settings [lip_sync]

    @classmethod
    def of(cls, scene: Any) -> "BakeOptions":
        """Read the panel's fields."""
        settings = scene.charface
        return cls(
            scene_uid=scene.session_uid,
            fps=scene_fps(scene),
            start_frame=settings.start_frame,
            timecode=settings.timecode if settings.by_timecode else None,
            trim_in=settings.trim_in,
            trim_out=settings.trim_out,
            regions=frozenset(name.lower() for name in settings.patch),
            blend=settings.blend,
            tolerance=settings.tolerance,
            replace_head=settings.replace_head,
            lip_sync=lip_sync_fields.chosen(settings),
        )

    def scene(self) -> Any:
        """Return the scene, which must still be the one that Bake was pressed in."""
        if bpy.context.scene.session_uid != self.scene_uid:
            raise ValueError("Another scene was opened meanwhile, so nothing was baked")
        return bpy.context.scene


def bake(
    take: Take, performances: list[CharacterClip], options: BakeOptions, sound: bytes | None = None
) -> str:
    """Key each character, run RigLogic once, and leave the result playing.

    Gives a notice, with a further line for each thing that the user should know.
    """
    scene, regions = options.scene(), ", ".join(sorted(options.regions))
    if any(abs(each.frames).max() > _LAST_FRAME for each in performances):
        raise ValueError("The take lies too far from the start frame. Check the Start timecode")
    work = [(each, _curves(each, options)) for each in performances]
    faceless = [each.character for each, (curves, _) in work if not _has_face(each, curves)]
    notes = [scene_survey.why_no_face(each) for each in faceless if not regions]
    if not any(any(curves.values()) for _, (curves, _) in work):
        if notes:
            raise ValueError(notes[0])
        if options.regions.issubset(replacing.BODY):
            causes = (each.plan.get("no_body") for each in performances)
            lacking = (
                f"{take.name} has no {regions}. Set Body to Upper or Full, or pick another take"
            )
            raise ValueError(f"Nothing to patch: {next(filter(None, causes), lacking)}")
        raise ValueError("Nothing to patch: turn Head on, or press Connect to learn the regions")
    if connection.session and not connection.daemon_status().get("recording"):
        connection.session.paused = True
    connection.put_back()
    cast = [each.character for each in performances]
    replaced: set[sounds.Line] = set()
    for each, (curves, rests) in work:
        layer = _layer(take, regions, each.frames, options)
        for owner, own in curves.items():
            rotations.add_layers(owner, own, each.plan)
        scene_survey.tie_face_to_body(each.character, each.plan)
        outcome = strips.lay(each.character.name, layer, curves, rests)
        replaced |= outcome.replaced
        notes += outcome.notes
    rotations.remove_unused_layers()
    following.untie_idle()
    first, last = min(p.frames[0] for p in performances), max(p.frames[-1] for p in performances)
    if not regions:
        excerpt = Excerpt(options.trim_in, options.trim_out, round(first))
        sounds.lay(take, {each.name for each in cast}, sound, excerpt, replaced)
    scene.frame_end = max(scene.frame_end, round(last))
    dna_addon.evaluate_riglogic(face_boards.metahumans(scene), {each.root: True for each in cast})
    what = f"{regions} of {take.name}" if regions else take.name
    if sound and not regions:
        what += " with its sound"
    notice = f"Baked {what} to frames {first:.0f} to {last:.0f}"
    if len(faceless) == len(cast) and not regions:
        notice += ", but no shape key moves"
    if (minutes := (first - options.start_frame) / scene.render.fps / 60) > _FAR:
        notice += f". That is {minutes:,.0f} minutes after the Start timecode: check it"
    if any(each.instance and not dna_addon.is_native(each) for each in cast):
        notice += f". {_STUCK}"
    return "\n".join([notice, *dict.fromkeys(notes)])


def bake_in_one_step(
    take: Take, performances: list[CharacterClip], options: BakeOptions, sound: bytes | None
) -> str:
    """As `bake`, from a timer, which has no undo step of its own."""
    with undo_step("Bake Take"):
        return bake(take, performances, options, sound)


@contextlib.contextmanager
def undo_step(name: str) -> Iterator[None]:
    """Make what is keyed meanwhile one step, which undo takes back alone."""
    connection.put_back()
    bpy.ops.ed.undo_push(message="Before Bake")
    yield
    bpy.ops.ed.undo_push(message=name)


def _has_face(performance: CharacterClip, curves: dict[Any, Curves]) -> bool:
    """Whether these curves move a face board, or any shape key."""
    if performance.character.is_board:
        return True
    keyed = (each for owner, each in curves.items() if owner.id_type == "KEY")
    return any(values.any() for each in keyed for values in each.values())


def _layer(take: Take, regions: str, frames: Table, options: BakeOptions) -> Layer:
    blend = options.blend * options.fps
    blend = min(blend, float(np.ptp(frames)) / 4) if regions else round(blend)
    excerpt = Excerpt(options.trim_in, options.trim_out, frames[0])
    return Layer(take, regions, excerpt, frames, blend, options.tolerance, options.lip_sync)


def _curves(
    performance: CharacterClip, options: BakeOptions
) -> tuple[dict[Any, Curves], dict[Any, Curves]]:
    """Build each owner's curves, or just a patch's, and each channel's rest value."""
    plan, values, regions = performance.plan, performance.values, options.regions
    curves: dict[Any, Curves] = {}
    rests: dict[Any, Curves] = {}
    has_root_motion = replacing.has_root_motion(plan)
    for binding in bind(plan, values.shape[1], set(performance.undriven)):
        owner = find_id(binding.owner, binding.collection)
        if binding.order:
            region = "legs" if binding.part == "root" else binding.part
            if (not regions or region in regions) and (binding.part != "root" or has_root_motion):
                if region in replacing.BODY:
                    moving, rest = _body_curves(performance, binding)
                else:
                    moving, rest = _rotation_curves(performance, binding, options.replace_head)
                curves.setdefault(owner, {}).update(moving)
                rests.setdefault(owner, {}).update({each: float(rest[each][0]) for each in rest})
            continue
        # An earlier bake is replaced on it, even if this one leaves it out.
        curves.setdefault(owner, {})
        rests.setdefault(owner, {})
        for index, position in zip(binding.indices, binding.positions, strict=True):
            part, column = plan["parts"][position], values[:, position].astype(float)
            if not regions or part in regions:
                is_constant = part is None and np.ptp(column) == 0
                curves[owner][binding.data_path, index] = column
                rests[owner][binding.data_path, index] = float(column[0]) if is_constant else 0.0
    return curves, rests


def _rotation_curves(
    performance: CharacterClip, binding: PropertyBinding, replace_head: bool
) -> tuple[Curves, Curves]:
    """Build one bone's curves, and the same with one row, for its rest."""
    rig = find_id(binding.owner, binding.collection)
    bone, part = rig.pose.bones[binding.item], binding.part
    wxyz, rest = performance.values[:, binding.positions], np.array([_IDENTITY_WXYZ])
    if part is None and not np.ptp(wxyz, axis=0).any():  # a mapping's constant
        rest = wxyz[:1]
    if rotations.meets_direct_bake(rig, performance.frames):
        return rotations.direct_curves(bone, wxyz), rotations.direct_curves(bone, rest)
    replaces: Any = 0.0
    if part == "head":  # with a body, it is measured against that chest
        replaces = 1.0 if replace_head else performance.weight_of(part="spine")
    return rotations.layer_curves(bone, wxyz, replaces), rotations.layer_curves(bone, rest, 0.0)


def _body_curves(performance: CharacterClip, binding: PropertyBinding) -> tuple[Curves, Curves]:
    """As `_rotation_curves`, for the rotation or the location of a bone of the body."""
    bone = find_id(binding.owner, binding.collection).pose.bones[binding.item]
    values, weight = performance.values[:, binding.positions], performance.weight_of(binding.item)
    if binding.attribute == layers.LOCATION:
        moving = rotations.location_curves(bone, values, weight)
    else:
        moving = rotations.layer_curves(bone, values, weight, binding.order)
    return moving, dict.fromkeys(moving, (0.0,))
