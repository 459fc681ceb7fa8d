"""The colours and strokes that the pictures share, and how they are saved. Sizes are in pixels."""

import math

from PIL import Image, ImageDraw, ImageFont

from tests.support import ROOT

BACKDROP, INK, QUIET, BLUE = (38, 41, 48), (225, 228, 235), (150, 155, 165), (110, 170, 255)
MAX_WIDTH = 1400
Point = tuple[float, float]


def blank(width: int, height: int) -> tuple[Image.Image, ImageDraw.ImageDraw]:
    """Return an empty sheet, and a pen for it."""
    sheet = Image.new("RGB", (width, height), BACKDROP)
    return sheet, ImageDraw.Draw(sheet)


def label(
    draw: ImageDraw.ImageDraw,
    place: Point,
    text: str,
    size: int = 20,
    colour: tuple[int, int, int] = INK,
    anchor: str = "mm",
) -> None:
    """Write some text, by default centred on `place`."""
    draw.text(place, text, colour, ImageFont.load_default(size), anchor=anchor, align="center")


def arrow(draw: ImageDraw.ImageDraw, tail: Point, tip: Point) -> None:
    """Draw a horizontal arrow."""
    neck, y = tip[0] - math.copysign(18, tip[0] - tail[0]), tip[1]
    draw.line([tail, (neck, y)], fill=INK, width=4)
    draw.polygon([tip, (neck, y - 10), (neck, y + 10)], fill=INK)


def save(name: str, picture: Image.Image, width: int = MAX_WIDTH) -> None:
    """Write a picture into the manual, at most `width` wide, with 256 colours to keep it small."""
    picture = picture.convert("RGB")
    picture.thumbnail((width, width))
    palette = picture.quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=4)
    dithered = picture.quantize(palette=palette)
    dithered.save(ROOT / "docs" / "pictures" / f"{name}.png", optimize=True)
