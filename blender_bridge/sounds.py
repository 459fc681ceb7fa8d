"""Lays a take's sound in the sequencer. It is packed, so it follows the .blend and undo."""

import itertools
import tempfile
from pathlib import Path

import bpy

_TAKE, _CAST = "charface_take", "charface_cast"  # custom properties of sound strips


def lay(take: str, characters: set[str], wav: bytes | None, frame: int) -> None:
    """It replaces the same take's, if that was for one of these characters or lies just here."""
    scene = bpy.context.scene
    for strip in list(getattr(scene.sequence_editor, "strips", ())):
        ours = strip.get(_TAKE) == take
        if ours and (characters & set(strip[_CAST].split("\n")) or strip.frame_start == frame):
            sound = strip.sound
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
    scene.sync_mode = "AUDIO_SYNC"  # else a slow viewport drifts from the sound
    if (workspace := bpy.context.workspace) and not workspace.sequencer_scene:
        workspace.sequencer_scene = scene
