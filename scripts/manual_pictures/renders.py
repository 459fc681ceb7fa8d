"""The pictures of the example's character: by charface's commands, and rendered in Blender."""

import sys
import wave
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from scripts.manual_pictures.drawing import BLUE, INK, QUIET, arrow, blank, label, save
from scripts.manual_pictures.example import LINE, MARKERS, MESH, hero, made
from tests.support.blenders import run_in_blender

FPS = 30  # of a shot, and of the scene in render_views.py
MOUTH_FRAMES = (5, 19, 42, 77, 116, 126)
MOTION_FRAMES = {"idle": (10,), "talk": (20, 60), "walk": (0, 10, 20)}


def rendered(folder: Path, views: list[str]) -> list[Image.Image]:
    """Render each FILE:FRAME:FRAMING, at 300 x 420 on a clear ground."""
    result = run_in_blender("5.0.1", ["-m", "scripts.render_views", str(folder), *views])
    if result.returncode:
        sys.exit(result.stderr)
    return [Image.open(folder / f"view_{number}.png") for number in range(len(views))]


def draw_waveform(draw: ImageDraw.ImageDraw, path: Path, left: int, width: int, y: int) -> float:
    """Draw a 16-bit sound's envelope, centred on the row `y`. Return its length in seconds."""
    with wave.open(str(path)) as sound:
        samples = np.frombuffer(sound.readframes(sound.getnframes()), "<i2").astype(float)
        seconds = sound.getnframes() / sound.getframerate()
    peaks = np.array([np.abs(part).max() for part in np.array_split(samples, width // 3)])
    for number, height in enumerate(45 * peaks / peaks.max()):
        x = left + 3 * number
        draw.line([(x, y - height), (x, y + height)], fill=BLUE, width=2)
    return seconds


def shot(folder: Path) -> None:
    """Show the bare mesh and the line, and the shot that the README's command makes of them."""
    flags = f"--character {MESH} --markers {MARKERS} --motion walk"
    name = made(folder, f"convert {LINE} {flags}", "shot.glb")
    views = rendered(folder, [f"{MESH}:0:whole", f"{name}:10:whole", f"{name}:42:face"])
    sheet, draw = blank(1200, 460)
    for view, left in zip(views, (10, 610, 900), strict=True):
        sheet.paste(view, (left, 0), view)
    draw_waveform(draw, folder / LINE, left=365, width=180, y=210)
    arrow(draw, (575, 210), (650, 210))
    label(draw, (330, 210), "+", 44)
    for x, text in ((160, "hero.glb: a bare mesh"), (455, "line.wav"), (900, "shot.glb")):
        label(draw, (x, 440), text)
    save("shot", sheet)


def rigged(folder: Path) -> None:
    """Keep the picture by which `body rig` is checked."""
    made(folder, f"body rig {MESH} --picture rigged.png", "rigged.glb")
    save("rigged", Image.open(folder / "rigged.png"))


def plot(folder: Path) -> None:
    """Keep the curves of the spoken line."""
    save("plot", Image.open(folder / made(folder, f"plot {LINE}", "plot.png")))


def mouths(folder: Path) -> None:
    """Show the face at some moments of the line, above its waveform."""
    command = f"convert {LINE} --character {hero(folder)} --motion none --liveliness 0"
    name = made(folder, command, "speaking.glb")
    views = rendered(folder, [f"{name}:{frame}:face" for frame in MOUTH_FRAMES])
    sheet, draw = blank(1020, 390)
    seconds = draw_waveform(draw, folder / LINE, left=15, width=990, y=330)
    for number, (view, frame) in enumerate(zip(views, MOUTH_FRAMES, strict=True)):
        face = view.resize((170, 238))
        sheet.paste(face, (170 * number, 0), face)
        x = 15 + 990 * frame / FPS / seconds
        draw.line([(170 * number + 85, 242), (x, 280), (x, 380)], fill=INK, width=2)
    save("mouths", sheet)


def animated(folder: Path, motion: str) -> str:
    """Return the name of the character in one of the shipped motions."""
    return made(folder, f"body animate {hero(folder)} {motion}", f"{motion}.glb")


def motions(folder: Path) -> None:
    """Show a few frames of each shipped motion."""
    moments = [(motion, frame) for motion, frames in MOTION_FRAMES.items() for frame in frames]
    views = [f"{animated(folder, motion)}:{frame}:side" for motion, frame in moments]
    sheet, draw = blank(170 * len(views) + 40, 355)
    for number, view in enumerate(rendered(folder, views)):
        figure = view.resize((225, 315))
        sheet.paste(figure, (170 * number - 8, 0), figure)
        label(draw, (170 * number + 105, 335), moments[number][0])
    save("motions", sheet)


def framing(folder: Path) -> None:
    """Show what a camera should have in its picture, for each mode of body capture."""
    name = animated(folder, "talk")
    views = rendered(folder, [f"{name}:20:upper", f"{name}:20:whole"])
    captions = "upper: head, elbows and hands", "full: head to foot"
    sheet, draw = blank(1000, 345)
    for left, view, caption in zip((20, 510), views, captions, strict=True):
        figure = view.resize((200, 280))
        sheet.paste(figure, (left + 135, 20), figure)
        draw.rectangle((left, 20, left + 470, 300), outline=QUIET, width=2)
        label(draw, (left + 235, 323), caption)
    save("framing", sheet)
