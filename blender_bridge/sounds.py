"""Lays a take's sound in the sequencer. It is packed, so it follows the .blend and undo."""

import itertools
import tempfile
from pathlib import Path

import bpy

from .strips import Excerpt

# Custom properties of sound strips.
_TAKE, _CAST, _RANGE = "charface_take", "charface_cast", "charface_range"


def lay(take: str, characters: set[str], wav: bytes | None, excerpt: Excerpt) -> None:
    """It replaces the same words, if those were for one of these characters or lie just here."""
    scene, frame, volume = bpy.context.scene, int(excerpt.frame), 1.0
    for strip in list(getattr(scene.sequence_editor, "strips", ())):
        ours = strip.get(_TAKE) == take and excerpt.overlaps(strip.get(_RANGE))
        if ours and (characters & set(strip[_CAST].split("\n")) or strip.frame_start == frame):
            sound, volume = strip.sound, strip.volume
            scene.sequence_editor.strips.remove(strip)
            if sound and not sound.users:
                bpy.data.sounds.remove(sound)
    if not wav:
        return
    strips, name = scene.sequence_editor_create().strips, f"{bpy.path.clean_name(take)}_.wav"
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        (path := Path(folder, name)).write_bytes(wav)
        strip = strips.new_sound(take, str(path), 128, frame)
        strip.sound.pack()
        strip.sound.filepath = f"//sounds/{name}"
    start, end = strip.frame_final_start, strip.frame_final_end
    taken = {s.channel for s in strips if s.frame_final_start < end and s.frame_final_end > start}
    strip.channel = next(number for number in itertools.count(1) if number not in taken)
    strip[_TAKE], strip[_CAST], strip.show_waveform = take, "\n".join(characters), True
    strip[_RANGE], strip.volume = [float(each) for each in excerpt], volume
    scene.sync_mode = "AUDIO_SYNC"  # else a slow viewport drifts from the sound
    if (workspace := bpy.context.workspace) and not workspace.sequencer_scene:
        workspace.sequencer_scene = scene
