"""Lays a take's sound in the sequencer. It is packed, so it follows the .blend and undo."""

import itertools
import tempfile
from pathlib import Path
from typing import Any

import bpy

from ..common.objects import scene_fps
from .provenance import FORMAT_VERSION, RANGE, VERSION, Excerpt, Take

# Custom properties of sound strips, beside those that actions have too.
_TAKE = "charface_take"  # its id. In version 1, its name
_CAST = "charface_cast"

Line = tuple[str, Excerpt]  # what a baked line stores: its take's identity, and its excerpt


def lay(
    take: Take, characters: set[str], wav: bytes | None, excerpt: Excerpt, replaced: set[Line]
) -> None:
    """Lay `wav` in place of the take's earlier sound, and that of the lines that were `replaced`.

    With no `wav`, the earlier sound stays, and moves so as to be in step.
    """
    scene, frame = bpy.context.scene, int(excerpt.frame)
    every = getattr(scene.sequence_editor, "strips", ())
    earlier = [each for each in every if _is_replaced(each, take, characters, excerpt, replaced)]
    if not wav:
        for strip in earlier:
            stored, fps = Excerpt(*strip[RANGE]), scene_fps(scene)
            strip.frame_start = frame + round((stored.trim_in - excerpt.trim_in) * fps)
            strip[VERSION], strip[_TAKE] = FORMAT_VERSION, take.id
        return
    volume, channels = (earlier[0].volume, [earlier[0].channel]) if earlier else (1.0, [])
    for strip in earlier:
        _remove(strip, take, wav)
    strips, name = scene.sequence_editor_create().strips, f"{bpy.path.clean_name(take.name)}_.wav"
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        (path := Path(folder, name)).write_bytes(wav)
        strip = strips.new_sound(take.name, str(path), 128, frame)
        strip.sound.pack()
        strip.sound.filepath = f"//sounds/{take.id[:8]}_{name}"
    start, end = strip.frame_final_start, strip.frame_final_end
    taken = {s.channel for s in strips if s.frame_final_start < end and s.frame_final_end > start}
    strip.channel = next(n for n in itertools.chain(channels, itertools.count(1)) if n not in taken)
    strip[VERSION], strip[_TAKE], strip[_CAST] = FORMAT_VERSION, take.id, "\n".join(characters)
    strip[RANGE], strip.volume = [float(each) for each in excerpt], volume
    strip.show_waveform = True
    scene.sync_mode = "AUDIO_SYNC"  # else a slow viewport drifts from the sound
    if (workspace := bpy.context.workspace) and not workspace.sequencer_scene:
        workspace.sequencer_scene = scene


def _is_replaced(
    strip: Any, take: Take, characters: set[str], excerpt: Excerpt, replaced: set[Line]
) -> bool:
    """The same words are, if they were for one of these characters or lie just here."""
    if _TAKE not in strip:
        return False
    stored = Excerpt(*strip[RANGE])
    same_cast = not characters.isdisjoint(strip[_CAST].split("\n"))
    if strip[_TAKE] == take.id:
        return excerpt.overlaps(stored) and (same_cast or strip.frame_start == excerpt.frame)
    return same_cast and any((strip[_TAKE], stored[:2]) == (of, at[:2]) for of, at in replaced)


def _remove(strip: Any, take: Take, wav: bytes) -> None:
    """A sound that `take` may not give again stays in the file, with a fake user."""
    sound, same_take = strip.sound, strip[_TAKE] == take.id
    bpy.context.scene.sequence_editor.strips.remove(strip)
    if sound and not same_take and sound.packed_file and sound.packed_file.data != wav:
        sound.use_fake_user = True
    if sound and not sound.users:
        bpy.data.sounds.remove(sound)
