"""Reads an OBJ file, through trimesh."""

import io
import logging
import re
from pathlib import Path
from typing import Any

import numpy as np

from charface.body import axes
from charface.body.rigging import Mesh
from charface.body.shape import check_size
from charface.errors import CharfaceError


def obj_mesh(path: Path) -> Mesh:
    """Its surface alone, with the vertices in the file's own order."""
    lines = re.findall(r"^(?:v|f) .*", _text(path), re.MULTILINE)
    bare = re.sub(r"/\S*", "", "\n".join(lines))  # texture corners would split the vertices
    (mesh,) = _load(bare, path, maintain_order=True).geometry.values()
    return Mesh(np.array(mesh.vertices), np.array(mesh.faces, np.intp), axes.Y_UP)


def obj_glb(path: Path) -> bytes:
    """It as a glb, with its objects, materials and textures."""
    from trimesh.visual.material import SimpleMaterial

    scene = _load(_text(path), path, split_objects=True)

    def without_metal(tree: dict[str, Any]) -> None:
        """OBJ knows no metal, but that is glTF's default."""
        for material in tree.get("materials", []):
            material.setdefault("pbrMetallicRoughness", {})["metallicFactor"] = 0

    for mesh in scene.geometry.values():
        picture = getattr(getattr(mesh.visual, "material", None), "image", None)
        if picture and "file_path" not in picture.info:
            # With no material of its own, trimesh would paint it nearly black.
            mesh.visual.material = SimpleMaterial(diffuse=(204, 204, 204, 255))
    return bytes(
        scene.export(file_type="glb", include_normals=True, tree_postprocessor=without_metal)
    )


def _text(path: Path) -> str:
    text = re.sub(
        r"[ \t]+", " ", path.read_text("utf-8-sig", errors="replace").replace("\\\n", " ")
    )
    text = re.sub(r"^ | $| ?#.*", "", text, flags=re.MULTILINE)
    check_size(vertices := text.count("\nv ") + text.startswith("v "), faces := text.count("\nf "))
    if not (vertices and faces):
        raise CharfaceError(f"{path} is empty, or is not an OBJ file in UTF-8: it has no faces.")
    return _absolute(text) if re.search(r"^f.*[ /]-", text, re.MULTILINE) else text


def _absolute(text: str) -> str:
    """3ds Max counts corners back from the last one so far, and trimesh from the last of all."""
    counts, lines = {"v": 0, "vt": 0, "vn": 0}, []
    for line in text.splitlines():
        kind, *corners = line.split() or [""]
        if kind in counts:
            counts[kind] += 1
        elif kind == "f":
            fields = [zip(corner.split("/"), counts.values(), strict=False) for corner in corners]
            parts = [[str(n + 1 + int(at)) if at[:1] == "-" else at for at, n in f] for f in fields]
            line = " ".join(["f", *map("/".join, parts)])
        lines.append(line)
    return "\n".join(lines)


def _load(text: str, path: Path, **options: bool) -> Any:
    import trimesh  # it takes a while, and most files do not need it

    logging.getLogger("trimesh").setLevel(logging.CRITICAL)
    resolver = trimesh.resolvers.FilePathResolver(path)
    return trimesh.load_scene(io.StringIO(text), "obj", resolver, process=False, **options)
