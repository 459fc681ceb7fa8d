"""The marker file: twelve named points that say where a face is, as JSON.

    {"version": 1, "space": "file", "markers": {"left_eye_outer": [0.045, 1.62, 0.07], ...}}

`space` is "file" for the mesh file's own coordinates, or "blender" for Blender's world axes with
that file imported. An FBX is only ever seen through Blender, so for it the two are the same. An
object of names and points alone is read too.
"""

import json
import re
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from charface.autorig.face.detection.landmark_sets import markers_among
from charface.autorig.face.head import FoundFace
from charface.autorig.face.options import MARKERS
from charface.character import axes
from charface.character.model import Character
from charface.errors import CharfaceError, nearest
from charface.geometry.align import transformed
from charface.geometry.arrays import Float64Array
from charface.util.documents import AnyCase, Document, Model, read_json, require_version, validate

VERSION = 1


class _Header(Model):
    version: Annotated[int, Field(ge=1, le=VERSION)] = VERSION
    space: Annotated[Literal["file", "blender"], AnyCase] = "file"


class _Points(Model):
    markers: dict[str, tuple[float, float, float]]


def read_markers(path: Path, character: Character) -> Float64Array:
    """Return a file's markers, (12, 3), in the character's space and in `MARKERS`' order."""
    document = _with_plain_keys(read_json(path), path)
    require_version(document, VERSION, path)
    given = {key: document.pop(key) for key in _Header.model_fields if key in document}
    header = validate(_Header, given, path)
    if "markers" in document:
        if extra := [key for key in document if key != "markers"]:
            best = nearest(extra[0], [*_Header.model_fields, *MARKERS])
            raise CharfaceError(f"{path}: unknown key {extra[0]!r:.60} (the nearest is '{best}').")
        if not isinstance(document["markers"], dict):
            raise CharfaceError(f"{path}: 'markers' must give each name its [x, y, z], in braces.")
        document = _with_plain_keys(document["markers"], path)

    for name, point in document.items():
        if name not in MARKERS:
            best = nearest(name, MARKERS)
            raise CharfaceError(f"{path}: unknown marker {name!r:.60} (the nearest is '{best}').")
        if not (isinstance(point, list) and len(point) == 3):
            raise CharfaceError(f"{path}: {name} must be three numbers, as in [0.03, 1.62, 0.08].")
    if missing := [name for name in MARKERS if name not in document]:
        raise CharfaceError(f"{path} lacks these markers: {', '.join(missing)}.")
    points = validate(_Points, {"markers": document}, path).markers
    ordered = np.array([points[name] for name in MARKERS])
    return np.asarray(ordered @ _to_character(header.space, character).T)


def write_markers(path: Path, character: Character, face: FoundFace) -> None:
    """Write a face's markers in the file's own coordinates, one to a line, to be corrected."""
    points = markers_of(face) @ _to_character("file", character)
    decimals = 4 + int(np.ceil(np.log10(np.linalg.norm(face.to_face[0, :3]))))
    lines = [
        f'    "{name}": {json.dumps((point.round(decimals) + 0.0).tolist())}'
        for name, point in zip(MARKERS, points, strict=True)
    ]
    header = f'{{\n  "version": {VERSION},\n  "space": "file",\n  "markers": {{\n'
    path.write_text(header + ",\n".join(lines) + "\n  }\n}\n", encoding="utf-8")


def markers_of(face: FoundFace) -> Float64Array:
    """Return a face's markers, (12, 3), in the character's space and in `MARKERS`' order."""
    return transformed(markers_among(face.landmarks), np.linalg.inv(face.to_face).astype(float))


def _with_plain_keys(document: Document, path: Path) -> Document:
    """`document` with keys such as "Left Eye-Top" and "leftEyeTop" spelled left_eye_top."""
    spelling = {
        name.replace("_", ""): name for name in (*MARKERS, *_Header.model_fields, "markers")
    }
    plain: Document = {}
    for key, value in document.items():
        name = spelling.get(re.sub(r"[\W_]", "", key).casefold(), key)
        if name in plain:
            raise CharfaceError(f"{path}: the key {name!r} appears twice.")
        plain[name] = value
    return plain


def _to_character(space: str, character: Character) -> Float64Array:
    """The rotation, (3, 3), from a space to the character's own."""
    from_blender, source = character.armature.format_axes, character.source
    if space == "blender":
        return from_blender
    if source and source.is_bare_mesh:  # it may have been read through Blender
        return np.asarray(from_blender @ axes.Y_UP.T)
    return np.eye(3)
