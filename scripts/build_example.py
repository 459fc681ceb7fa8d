"""Builds the example's hero.glb:  python run.py python -m scripts.build_example

It is MakeHuman's figure with the demo head's face, dressed in pieces cut from MakeHuman's tights.
Lengths here are MakeHuman's decimetres: X left, Y up, Z front.

If the face moves, make markers.json again, with `charface face rig --save-markers`.
"""

from typing import NamedTuple

import numpy as np

from charface.formats.gltf import INDEX_DATA, VERTEX_DATA, GlbWriter
from charface.geometry.connectivity import unique_edges
from charface.geometry.falloff import smoothstep
from charface.geometry.mesh import split_quads, submesh, vertex_normals
from charface.shot.example import FILES, MESH
from charface.training.face.makehuman import MakeHumanMesh, download
from scripts.build_demo_head import cut, make_parts
from scripts.demo_head_parts import HAIR, SKIN, MeshPart, paint_skin

METRES = 0.105  # in a unit
SWEATER, TROUSERS, SHOES = (0.85, 0.42, 0.16), (0.17, 0.24, 0.36), (0.92, 0.91, 0.88)
HEM, CUFF = 0.55, -7.3  # the heights at which the sweater and the trousers end
HAIRLINE = {-0.2: 6.7, 0.2: 6.9, 0.42: 7.5, 0.72: 7.5, 0.8: 7.3, 1.0: 7.7, 1.25: 7.95}  # Y by Z
ROUGHNESS = {"eyeLeft": 0.15, "eyeRight": 0.15, "teeth": 0.3, "body": 0.55}


class Piece(NamedTuple):
    """One mesh of the figure."""

    name: str
    points: np.ndarray  # (vertices, 3)
    triangles: np.ndarray
    colours: np.ndarray  # sRGB: one for each vertex, or one for all


def as_piece(part: MeshPart) -> Piece:
    """Triangulate a part of the demo head."""
    return Piece(part.name, part.points, split_quads(part.faces), part.colours)


def clipped(piece: Piece, field: np.ndarray) -> Piece:
    """Keep where `field`, (vertices,), is positive. Triangles are cut, so the edge is smooth."""
    points, crossings, triangles = list(piece.points), {}, []
    for triangle in piece.triangles:
        polygon = []
        for start, end in zip(triangle, np.roll(triangle, -1), strict=True):
            if field[start] > 0:
                polygon.append(start)
            if (field[start] > 0) != (field[end] > 0):
                edge = frozenset((start, end))
                if edge not in crossings:
                    crossings[edge] = len(points)
                    along = np.clip(field[start] / (field[start] - field[end]), 0.02, 0.98)
                    points.append(points[start] + along * (points[end] - points[start]))
                polygon.append(crossings[edge])
        triangles += [(polygon[0], *polygon[n : n + 2]) for n in range(1, len(polygon) - 1)]
    kept, corners = submesh(np.array(triangles))
    return piece._replace(points=np.array(points)[kept], triangles=corners)


def inflated(piece: Piece, thickness: np.ndarray | float) -> Piece:
    """Move each vertex along its normal."""
    normals = vertex_normals(piece.points, piece.triangles)
    return piece._replace(points=piece.points + normals * np.reshape(thickness, (-1, 1)))


def smoothed(piece: Piece, rounds: int) -> Piece:
    """Laplacian smoothing, which takes the anatomy out of a garment. Open edges stay."""
    edges = np.column_stack([piece.triangles.ravel(), np.roll(piece.triangles, 1, 1).ravel()])
    pairs, uses = unique_edges(piece.triangles)
    border, points = np.unique(pairs[uses == 1]), piece.points
    for _ in range(rounds):
        sums = np.zeros_like(points)
        np.add.at(sums, edges[:, 0], points[edges[:, 1]])
        points = (points + sums / np.bincount(edges[:, 0])[:, None]) / 2
        points[border] = piece.points[border]
    return piece._replace(points=points)


def clothes(source: MakeHumanMesh) -> list[Piece]:
    """Cut a sweater, trousers and shoes from the tights. Each overlaps the one below it."""
    tights = smoothed(as_piece(cut(source, "", source.groups["helper-tights"], SKIN)), 4)
    x, y, _ = tights.points.T
    loose = 1 - smoothstep(y, 4.9, 5.6)  # the collar lies close
    loose *= 1 - smoothstep(abs(x), 3.6, 4.2)  # and so do the wrists
    garments = [
        ("sweater", SWEATER, 0.03 + 0.1 * loose, y - HEM),
        ("trousers", TROUSERS, 0.06 + 0.12 * smoothstep(-y, 1, 6), np.minimum(y - CUFF, 0.9 - y)),
        ("shoes", SHOES, 0.08, CUFF + 0.3 - y),
    ]
    return [
        clipped(inflated(tights, thickness), field)._replace(name=name, colours=np.array(colour))
        for name, colour, thickness, field in garments
    ]


def hair(head: Piece) -> Piece:
    """Raise a cap of hair from the scalp. The hairline drops from the forehead to the nape."""
    x, y, z = head.points.T
    above = y - np.interp(z, list(HAIRLINE), list(HAIRLINE.values()))
    thickness = smoothstep(above, -0.05, 0.25) * (0.06 + 0.1 * smoothstep(y, 7.6, 8.3))
    thickness += 0.1 * smoothstep(above, 0, 0.2) * smoothstep(z, 0.6, 1.3) * smoothstep(x, -0.6, 0)
    cap = clipped(inflated(head, thickness + 0.008), above)
    return cap._replace(name="hair", colours=np.array(HAIR))


def figure(source: MakeHumanMesh) -> list[Piece]:
    """Build every mesh. Of the skin, only the head and the hands are kept."""
    points, groups = source.points, source.groups
    eyes = {
        f"FACIAL_{side}_Eye": points[np.unique(groups[f"joint-{side.lower()}-eye"])].mean(axis=0)
        for side in "LR"
    }
    _, *face = map(as_piece, make_parts(source, eyes))
    x, y, z = points.T
    is_head, is_hand = (y > 5.7 - 0.4 * z) & (abs(x) < 0.95), abs(x) > 3.95
    quads = [quad for quad in groups["body"] if (is_head | is_hand)[quad].all()]
    skin = cut(source, "body", quads, SKIN)
    body = as_piece(skin._replace(colours=paint_skin(skin.points, skin.faces)))
    return [body, *face, hair(body), *clothes(source)]


def as_glb(pieces: list[Piece]) -> bytes:
    """Write the meshes, standing on the floor, with no skeleton and no morph targets."""
    floor = min(piece.points[:, 1].min() for piece in pieces)
    document = {"asset": {"version": "2.0"}, "nodes": [], "meshes": [], "materials": []}
    writer = GlbWriter(document | {"scene": 0, "scenes": [{"nodes": list(range(len(pieces)))}]})
    for number, (name, points, triangles, colours) in enumerate(pieces):
        arrays = {
            "POSITION": (points - (0, floor, 0)) * METRES,
            "NORMAL": vertex_normals(points, triangles),
        }
        surface = {"metallicFactor": 0, "roughnessFactor": ROUGHNESS.get(name, 0.85)}
        if colours.ndim == 2:
            arrays["COLOR_0"] = colours**2.2
        else:
            surface["baseColorFactor"] = [*(colours**2.2), 1]
        primitive = {
            "attributes": {
                key: writer.add_array(each, VERTEX_DATA) for key, each in arrays.items()
            },
            "indices": writer.add_array(triangles.astype("<u2").ravel(), INDEX_DATA),
            "material": number,
        }
        material = {"name": name, "pbrMetallicRoughness": surface, "doubleSided": True}
        writer.json["materials"].append(material)
        writer.json["meshes"].append({"name": name, "primitives": [primitive]})
        writer.json["nodes"].append({"name": name, "mesh": number})
    return writer.glb()


if __name__ == "__main__":
    print(f"{(FILES / MESH).write_bytes(as_glb(figure(download()))):,} bytes in {FILES / MESH}")
