"""The manual's diagrams. They need nothing from the folder that every maker is given."""

from pathlib import Path

from scripts.manual_pictures.drawing import BACKDROP, BLUE, INK, QUIET, arrow, blank, label, save

AMBER, GREEN, GREY = (255, 196, 107), (125, 205, 150), (175, 180, 190)


def machines(_: Path) -> None:
    """Draw a phone, a capture PC and Blender's PC, with the ports between them."""
    sheet, draw = blank(1000, 200)
    boxes = (
        (20, 160, "Phone", "Live Link Face"),
        (330, 570, "Capture PC", "charface-daemon --lan\nrecords the takes"),
        (790, 980, "Your PC", "Blender, with\nthe pairing line"),
    )
    for left, right, title, note in boxes:
        draw.rounded_rectangle((left, 30, right, 170), 12, outline=BLUE, width=3)
        label(draw, ((left + right) / 2, 65), title, 24)
        label(draw, ((left + right) / 2, 120), note, 18, QUIET)
    links = (
        (175, 315, "UDP 11111", "not encrypted"),
        (585, 775, "TCP 5570 and 5571", "encrypted"),
    )
    for left, right, ports, note in links:
        arrow(draw, (left, 100), (right, 100))
        label(draw, ((left + right) / 2, 72), ports, 18)
        label(draw, ((left + right) / 2, 128), note, 18, QUIET)
    save("machines", sheet)


def strips(_: Path) -> None:
    """Draw the layers of a baked scene, with the topmost first."""
    sheet, draw = blank(1000, 290)
    layers = (
        ("Your active action", GREY, [(220, 970, "a raised eyebrow, keyed by hand")]),
        ("Patches", AMBER, [(380, 480, "Eyes")]),
        ("Lines", BLUE, [(270, 560, "greeting_002"), (650, 920, "farewell_001")]),
        ("Your own strips", GREEN, [(220, 620, "walk"), (626, 970, "idle")]),
    )
    for row, (title, colour, spans) in enumerate(layers):
        y = 42 + 56 * row
        label(draw, (200, y), title, 20, INK, anchor="rm")
        for left, right, name in spans:
            draw.rounded_rectangle((left, y - 20, right, y + 20), 8, fill=colour)
            label(draw, ((left + right) / 2, y), name, 18, BACKDROP)
    label(draw, (200, 262), "Time", 20, QUIET, anchor="rm")
    arrow(draw, (220, 262), (970, 262))
    save("strips", sheet)
