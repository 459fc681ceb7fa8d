"""Turns tables of controls into each character's curves, and lays those and the sound."""

from typing import Any, NamedTuple

import bpy
import numpy as np
from mathutils import Euler

from . import hosts, live, posing, shaping, sounds, strips
from .actions import Curves, data_path
from .tables import Table

_LAST_FRAME = 1_048_574  # Blender's
_FAR = 10  # minutes from the start frame
_STILL_HEAD = [1.0, 0.0, 0.0, 0.0]
_STUCK = (
    "Render Animation may leave the face or head stuck with this version of the DNA add-on. "
    "Update it, or press Single Action, use its own Bake and turn its Auto Evaluate off"
)


class Performance(NamedTuple):
    part: live.Part
    frames: Table
    controls: list[str]
    table: Table
    parts: dict[str, str | None]  # of the face, by control. None is for a constant


def bake(take: str, performances: list[Performance], sound: bytes | None = None) -> str:
    """Key each character, run RigLogic once, and leave the result playing."""
    scene, settings = bpy.context.scene, bpy.context.scene.charface
    if any(abs(each.frames).max() > _LAST_FRAME for each in performances):
        raise ValueError("The take lies too far from the start frame. Check the Start timecode")
    chosen = {name.lower() for name in settings.patch}
    work = [(each, _curves(each, chosen)) for each in performances]
    if not any(any(curves.values()) for _, curves in work):
        raise ValueError("Nothing to patch: turn Head on, or press Connect to learn the regions")
    if live.session and not (live.session.link.status or {}).get("recording"):
        live.session.paused = True
    live.put_back()
    cast = [each.part.character for each in performances if each.part.character]
    for character, (each, curves) in zip(cast, work, strict=True):
        moves = {who: {c: v[:-1] for c, v in own.items()} for who, own in curves.items()}
        rests = {who: {c: float(v[-1]) for c, v in own.items()} for who, own in curves.items()}
        strips.lay(character.name, _layer(take, each.frames, chosen), moves, rests)
    first, last = min(p.frames[0] for p in performances), max(p.frames[-1] for p in performances)
    if not chosen:
        sounds.lay(take, {each.name for each in cast}, sound, _excerpt(round(first)))
    scene.frame_end = max(scene.frame_end, round(last))
    hosts.wake(hosts.hosted(scene), {each.board: True for each in cast})
    what = f"{', '.join(sorted(chosen))} of {take}" if chosen else take
    notice = f"Baked {what}{' with its sound' * bool(sound and not chosen)}"
    notice += f" to frames {first:.0f} to {last:.0f}"
    if (minutes := (first - settings.start_frame) / scene.render.fps / 60) > _FAR:
        notice += f". That is {minutes:,.0f} minutes after the Start timecode: check it"
    return notice + f". {_STUCK}" * any(each.instance and not each.native for each in cast)


def bake_in_one_step(take: str, performances: list[Performance], sound: bytes | None) -> str:
    """A timer has no undo step of its own."""
    live.put_back()
    bpy.ops.ed.undo_push(message="Before Bake")
    notice = bake(take, performances, sound)
    bpy.ops.ed.undo_push(message="Bake Take")
    return notice


def _excerpt(frame: float) -> strips.Excerpt:
    settings = bpy.context.scene.charface
    return strips.Excerpt(settings.trim_in, settings.trim_out, frame)


def _layer(take: str, frames: Table, chosen: set[str]) -> strips.Layer:
    settings, render = bpy.context.scene.charface, bpy.context.scene.render
    blend, excerpt = settings.blend * render.fps / render.fps_base, _excerpt(frames[0])
    if not chosen:
        return strips.Layer(take, take, excerpt, frames, round(blend), False, settings.tolerance)
    name, blend = f"{take} ({', '.join(sorted(chosen))})", min(blend, float(np.ptp(frames)) / 4)
    identity = f"{name} {frames[0]:.0f}"
    return strips.Layer(name, identity, excerpt, frames, blend, True, settings.tolerance)


def _curves(performance: Performance, chosen: set[str]) -> dict[Any, Curves]:
    """Each owner's values, for the `chosen` regions or all. A last row has the rest pose."""
    part, _, controls, table, parts = performance
    assert part.character
    if plan := part.character.plan if part.character.meshes else None:
        parts = dict(zip(plan["controls"], plan.get("parts", ()), strict=False))
    named = {
        name: np.append(values, values[0] * (parts.get(name, "") is None and np.ptp(values) == 0))
        for name, values in zip(controls, table.T, strict=False)
        if not chosen or parts.get(name) in chosen
    }
    curves = (_figure_curves if plan else _board_curves)(part.character, named)
    heads = [*table[:, -4:].tolist(), _STILL_HEAD]
    for chain in part.head_chains() if not chosen or "head" in chosen else ():
        curves.setdefault(chain.rig, {}).update(_rotation_curves(chain, heads))
    return curves


def _board_curves(character: hosts.Character, named: dict[str, Table]) -> dict[Any, Curves]:
    curves = {
        (data_path(control[:-3], "location"), "xyz".index(control[-1])): values
        for control, values in named.items()
        if control[:-3] in character.board.pose.bones and control[-3:-1] == ".t"
    }
    return {character.board: curves}


def _figure_curves(figure: hosts.Character, named: dict[str, Table]) -> dict[Any, Curves]:
    columns: Any = {slot: named[c] for slot, c in enumerate(figure.plan["controls"]) if c in named}
    owners: dict[Any, Curves] = {}
    for mesh, slots in shaping.free_keys(figure):
        keyed = ((key, slot) for key, slot in slots.items() if slot in columns)
        owners[mesh.data.shape_keys] = {(data_path(k, "value"), 0): columns[n] for k, n in keyed}
    bones: Curves = {}
    for bone, axes in shaping.bones_in(figure, "moves").items():
        path = data_path(bone, "location")
        bones |= {(path, index): columns[n] for index, n in enumerate(axes) if n in columns}
    for bone, axes in shaping.bones_in(figure, "turns").items():
        if known := [columns[slot] for slot in axes if slot in columns]:
            angles = np.column_stack([columns.get(slot, 0 * known[0]) for slot in axes]).tolist()
            turns = [Euler(row).to_quaternion() for row in angles]
            bones |= _rotation_curves(
                posing.Chain(figure.board, [bone], figure.plan["axes"]), turns
            )
    return owners | ({figure.board: bones} if bones else {})


def _rotation_curves(chain: posing.Chain, rotations: list[Any]) -> Curves:
    return {
        (data_path(bone.name, path), index): column
        for bone, path, values in posing.bone_rotations(chain, rotations)
        for index, column in enumerate(np.array([value[:] for value in values]).T)
    }
