"""Reads an OBJ file. It is parsed here because trimesh drops the lines that it cannot read."""

import re
from array import array
from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from charface.character.model import MOST_TRIANGLES, check_mesh_size
from charface.errors import CharfaceError
from charface.formats.gltf import GlbWriter, Json
from charface.formats.mtl import Library
from charface.formats.mtl_gltf import MaterialWriter
from charface.geometry.arrays import Float64Array, Indices
from charface.geometry.mesh import vertex_normals
from charface.geometry.rotations import unit
from charface.util.text import decode_text

_KINDS = ("v", "vt", "vn")  # what the three numbers of a face's corner count
_WINDOWS_NAN = re.compile(r"1\.#\w+|nan\(\w*\)")  # as Microsoft's C library prints it
_POLYPAINT = re.compile(r"^#MRGB ((?:[0-9a-fA-F]{8})+)", re.MULTILINE)  # ZBrush's: mask and colour


class Obj(NamedTuple):
    """A parsed OBJ, STL or PLY file, in its own space and order."""

    path: Path
    text: Callable[[], str]  # gives it as an OBJ that Blender reads alike, but for its materials
    positions: Float64Array  # (vertices, 3)
    colours: Float64Array | None  # (vertices, 3): sRGB from 0 to 1
    uvs: Float64Array  # (n, 2), with V up
    normals: Float64Array  # (n, 3)
    corners: Indices  # (triangles, 3, 3): each corner's position, UV and normal, or -1
    parts: dict[tuple[str, str], Indices]  # the triangles of each object and material
    library: Callable[[], Library]  # reads its materials
    warnings: list[str]


def read_obj(path: Path) -> Obj:
    """Parse an OBJ file into triangles, and refuse one that is damaged or cut short."""
    text = re.sub(r"\r\n?", "\n", decode_text(path.read_bytes())).replace("\\\n", " ")
    parser = _Parser()
    for line in re.finditer(r"^[ \t]*([^\s#].*)", text, re.MULTILINE):
        try:
            parser.read(line[1])
        except (ValueError, OverflowError) as error:
            fault = "cut short" if line.end() == len(text) else "damaged"
            number = text.count("\n", 0, line.start()) + 1
            raise CharfaceError(
                f"{path} is {fault} at line {number:,}, {line[1][:60]!r}: {str(error)[:80]}."
            ) from None
    if not (parser.counts[0] and parser.corners):
        raise CharfaceError(f"{path} is empty, cut short or not an OBJ file: it has no faces.")

    corners = np.array(parser.corners, np.intp).reshape(-1, 3, 3)
    corners[..., np.equal(parser.counts, 0)] = -1  # some programs number UVs that they never write
    for kind, count, highest in zip(_KINDS, parser.counts, corners.max(axis=(0, 1)), strict=True):
        if highest >= count:
            raise CharfaceError(
                f"{path} is cut short or damaged: a face needs {highest + 1:,} '{kind}' lines, "
                f"and it has {count:,}."
            )
    vertices, uvs, normals = (
        np.reshape(parser.values[kind], (-1, width))
        for kind, width in zip(_KINDS, (6, 2, 3), strict=True)
    )
    colours = None
    if not np.isnan(vertices[:, 3:]).all():
        colours = unit_colours(vertices[:, 3:])
    elif len(paint := bytes.fromhex("".join(_POLYPAINT.findall(text)))) == 4 * len(vertices):
        colours = np.frombuffer(paint, np.uint8).reshape(-1, 4)[:, 1:] / 255
    unused = len(vertices) - len(np.unique(corners[..., 0]))
    warnings = _signs_of_a_cut(path, parser.may_be_cut(text.rpartition("\n")[2]), unused)
    if short := parser.short_faces:
        warnings.append(
            f"{path} has faces with under three corners, which are left out: {len(short):,}, "
            f"such as {short[0]!r}."
        )
    parts = {key: np.array(rows, np.intp) for key, rows in parser.parts.items()}
    arrays = vertices[:, :3], colours, uvs, normals, corners
    plain = partial(_with_plain_colours, text, vertices[:, :3], colours)
    return Obj(path, plain, *arrays, parts, partial(Library, path, parser.libraries), warnings)


def unit_colours(values: Float64Array) -> Float64Array:
    """Return colours from 0 to 1, whether `values` run to 1 or to 255. What is NaN is white."""
    white = 255 if (values > 2).any() else 1
    return np.asarray(np.nan_to_num(values / white, nan=1).clip(0, 1))


def vertex_lines(positions: Float64Array, colours: Float64Array | None) -> Iterator[str]:
    """Yield an OBJ's line for each vertex."""
    rows = positions if colours is None else np.hstack([positions, colours])
    return (("v" + " %.9g" * len(row)) % tuple(row) for row in rows.tolist())


def _with_plain_colours(text: str, positions: Float64Array, colours: Float64Array | None) -> str:
    """Blender takes an OBJ's colours for sRGB, but only from 0 to 1."""
    if colours is None:
        return text
    lines = vertex_lines(positions, colours)
    return re.sub(r"(?m)^[ \t]*v[^\S\n].*", lambda _: next(lines), _POLYPAINT.sub("", text))


def srgb_to_linear(srgb: Float64Array) -> Float64Array:
    """Decode sRGB, by IEC 61966-2-1."""
    return np.where(srgb <= 0.04045, srgb / 12.92, ((srgb + 0.055) / 1.055) ** 2.4)


def _signs_of_a_cut(path: Path, open_end: bool, unused: int) -> list[str]:
    """OBJ states no counts, so a cut shows only in its last line and in vertices with no face."""
    if open_end and unused:
        raise CharfaceError(
            f"{path} is cut short: it ends in mid-line, and {unused:,} of its vertices have no "
            "face. Copy or export it again."
        )
    if open_end:
        return [f"{path} ends in mid-line. If it was cut short, faces are missing or wrong."]
    if unused:
        return [f"{unused:,} vertices of {path} have no face. If it was cut short, faces are lost."]
    return []


class _Parser:
    def __init__(self) -> None:
        self.values = {kind: array("d") for kind in _KINDS}
        self.counts = [0, 0, 0]
        self.corners = array("q")  # nine numbers for each triangle
        self.parts: dict[tuple[str, str], array[int]] = {}
        self.libraries: list[str] = []
        self.short_faces: list[str] = []  # those with under three corners
        self._object = self._material = ""
        self._sides = [0, 0]  # of the last two faces

    def read(self, line: str) -> None:
        kind, *words = _WINDOWS_NAN.sub("nan", line).partition("#")[0].split()
        if kind == "f":
            self._face(words)
        elif kind in _KINDS:
            self._vector(kind, [float(word.replace(",", ".")) for word in words])
        elif kind == "o":
            self._object = line[1:].strip()
        elif kind == "usemtl":  # a name may hold a #, as 3ds Max's do
            self._material = " ".join(line.split()[1:])
        elif kind == "mtllib":
            self.libraries.append(line[len(kind) :].strip())
        elif "\0" in line:
            raise ValueError("it holds zero bytes, as a file that was not fully written does")

    def _vector(self, kind: str, numbers: list[float]) -> None:
        if len(numbers) < (1 if kind == "vt" else 3):
            raise ValueError("numbers are missing")
        if kind == "v":
            numbers = numbers[:6] if len(numbers) >= 6 else [*numbers[:3], np.nan, np.nan, np.nan]
            check_mesh_size(self.counts[0] + 1)
        else:
            numbers = [*numbers, 0][:2] if kind == "vt" else numbers[:3]
        self.values[kind].extend(numbers)
        self.counts[_KINDS.index(kind)] += 1
        if max(self.counts) > 3 * MOST_TRIANGLES:  # one for each corner
            check_mesh_size(max(self.counts))

    def _face(self, words: list[str]) -> None:
        self._sides = [self._sides[1], len(words)]
        if len(words) < 3:  # old exporters write a loose edge so
            self.short_faces.append(" ".join(["f", *words])[:60])
            return
        check_mesh_size(0, len(self.corners) // 9 + len(words) - 2)
        corners = [self._corner(word) for word in words]
        if len({(uv < 0, normal < 0) for _, uv, normal in corners}) > 1:
            raise ValueError("its corners are not all written alike")
        rows = self.parts.setdefault((self._object, self._material), array("q"))
        for second, third in pairwise(corners[1:]):
            rows.append(len(self.corners) // 9)
            self.corners.extend(corners[0] + second + third)

    def _corner(self, word: str) -> list[int]:
        """Its position, UV and normal, from 0, or -1. A negative number counts back from here."""
        corner = [-1, -1, -1]
        for place, field in enumerate(word.split("/")[:3]):
            number = int(field or 0)
            corner[place] = number - 1 if number >= 0 else number + self.counts[place]
            if corner[place] < 0 and (number or place == 0):
                raise ValueError("a corner names no vertex")
        return corner

    def may_be_cut(self, tail: str) -> bool:
        """Whether `tail`, the text after the last line break, could be the start of more."""
        kind, *words = tail.split() or ["#"]
        if "#" in kind + tail:
            return False
        if kind != "f" or self._sides[1] < max(self._sides[0], 3):
            return True
        fields = words[-1].split("/")[:3]
        if not fields[-1] or tail[-1].isspace():
            return False
        return 10 * abs(int(fields[-1])) <= self.counts[len(fields) - 1]  # another digit would fit


def obj_glb(obj: Obj) -> tuple[bytes, list[str]]:
    """Return it as a glb, with its materials and textures, and warnings of what is missing."""
    writer = GlbWriter({"asset": {"version": "2.0"}})
    library = obj.library()
    materials = MaterialWriter(writer, library)
    smooth = vertex_normals(obj.positions.astype("f4"), obj.corners[..., 0])
    stated = np.vstack([np.nan_to_num(obj.normals), np.zeros(3)])  # the last row is for -1
    meshes: dict[str, list[Json]] = {}
    for (name, material), rows in obj.parts.items():
        corners, indices = np.unique(obj.corners[rows].reshape(-1, 3), axis=0, return_inverse=True)
        position, uv, normal = corners.T
        given = stated[normal]
        normals = np.where(given.any(axis=1, keepdims=True), given, smooth[position])
        arrays = {"POSITION": obj.positions[position], "NORMAL": unit(np.nan_to_num(normals))}
        if not np.isfinite(arrays["POSITION"].astype("f4")).all():
            raise CharfaceError(f"{obj.path} is damaged: some of its vertices are not finite.")
        if uv.max() >= 0:
            uvs = np.where(uv[:, None] < 0, 0, np.nan_to_num(obj.uvs[uv], posinf=0, neginf=0))
            arrays["TEXCOORD_0"] = uvs * (1, -1) + (0, 1)
        if obj.colours is not None:
            arrays["COLOR_0"] = srgb_to_linear(obj.colours[position])
        primitive = {
            "attributes": {key: writer.add_array(values) for key, values in arrays.items()},
            "indices": writer.add_array(indices.ravel().astype("<u4")),
            "material": materials.add(material, "TEXCOORD_0" in arrays, "COLOR_0" in arrays),
        }
        meshes.setdefault(name or obj.path.stem, []).append(primitive)
    writer.json["meshes"] = [{"name": name, "primitives": own} for name, own in meshes.items()]
    writer.json["nodes"] = [{"name": name, "mesh": number} for number, name in enumerate(meshes)]
    return writer.glb(), library.warnings


def plain_copy(obj: Obj, folder: Path) -> tuple[Path, list[str]]:
    """Write it into `folder` for Blender, in UTF-8 and with its textures found; and warnings."""
    library = obj.library()
    names = dict.fromkeys(material for _, material in obj.parts if material)
    (folder / "materials.mtl").write_text("".join(map(library.plain_text, names)), "utf-8")
    text = re.sub(r"(?m)^[ \t]*mtllib\b.*", "", obj.text())
    text = re.sub(r"(?m)^[ \t]*usemtl\b.*", lambda line: " ".join(line[0].split()), text)
    if "," in text:  # Blender would stop reading a number at a decimal comma
        text = re.sub(r"(?m)^[ \t]*v[tn]?[ \t].*", lambda line: line[0].replace(",", "."), text)
    copy = folder / f"{obj.path.stem}.obj"
    copy.write_text(f"mtllib materials.mtl\n{text}\n", "utf-8")
    return copy, library.warnings
