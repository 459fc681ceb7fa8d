"""The meshes of a glTF document as they are shown: unpacked, skinned and placed in the world."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, vstack

from charface.body import axes
from charface.body.files.gltf import DRACO, Gltf, Json
from charface.body.retarget import Puppet
from charface.body.rigging import Mesh
from charface.body.shape import check_size
from charface.geometry.arrays import Array, Floats, Indices
from charface.geometry.skinning import Skinning, transform_each

_TRIANGLES, _STRIP, _FAN = 4, 5, 6
Attributes = dict[str, NDArray[Any]]


class Piece(NamedTuple):
    """One set of vertices in one node, and the primitives that share it."""

    node: int
    attributes: Attributes
    primitives: list[tuple[Json, Indices]]  # each with its indices, as they are stored
    skin: csr_array  # (vertices, nodes)
    to_world: Array  # (vertices, 3, 4)

    @property
    def vertices(self) -> Floats:
        return transform_each(self.to_world, self.attributes["POSITION"]).astype(float)

    @property
    def mirrored(self) -> bool:
        return bool(np.linalg.det(self.to_world[0, :, :3]) < 0)

    def triangles(self, primitive: Json, indices: Indices) -> Indices:
        """Anticlockwise in the world. Points and lines have none."""
        mode, steps = primitive.get("mode", _TRIANGLES), np.arange(max(len(indices) - 2, 0))
        corners = {
            _TRIANGLES: np.arange(len(indices) // 3 * 3).reshape(-1, 3),
            _STRIP: np.column_stack([steps, steps + 1 + steps % 2, steps + 2 - steps % 2]),
            _FAN: np.column_stack([0 * steps, steps + 1, steps + 2]),
        }.get(mode, np.empty((0, 3), np.intp))
        return np.asarray(indices[corners[:, ::-1] if self.mirrored else corners])


def pieces_of(gltf: Gltf) -> list[Piece]:
    scenes = gltf.json.get("scenes")
    shown = np.zeros(len(gltf.nodes), bool)
    shown[scenes[gltf.json.get("scene", 0)].get("nodes", []) if scenes else gltf.parents < 0] = True
    for number in gltf.order:
        shown[number] |= gltf.parents[number] >= 0 and shown[gltf.parents[number]]
    pieces: dict[str, Piece] = {}
    vertices = triangles = 0
    for number in (int(n) for n in np.flatnonzero(shown) if "mesh" in gltf.nodes[n]):
        for primitive in gltf.json["meshes"][gltf.nodes[number]["mesh"]]["primitives"]:
            if "POSITION" not in primitive["attributes"]:
                continue
            packed = primitive.get("extensions", {}).get(DRACO)
            key = repr((number, sorted(primitive["attributes"].items()), packed))
            if key not in pieces:
                vertices += gltf.json["accessors"][primitive["attributes"]["POSITION"]]["count"]
                check_size(vertices, triangles)
            attributes, indices = _unpack(gltf, primitive, packed, pieces.get(key))
            check_size(vertices, triangles := triangles + len(indices) // 3)
            if key not in pieces:
                pieces[key] = Piece(number, attributes, [], *_placing(gltf, number, attributes))
            pieces[key].primitives.append((primitive, indices))
    return [piece for piece in pieces.values() if len(piece.to_world)]


def _unpack(
    gltf: Gltf, primitive: Json, packed: Json | None, known: Piece | None
) -> tuple[Attributes, Indices]:
    decoded, indices = {}, None
    if packed:
        import DracoPy

        try:
            mesh = DracoPy.decode(bytes(gltf.view(packed["bufferView"])))
        except Exception as error:  # its own errors share no other base
            raise ValueError(f"Draco: {error}") from None
        by_id = {each["unique_id"]: each["data"] for each in mesh.attributes}
        decoded = {name: by_id[number] for name, number in packed["attributes"].items()}
        indices = mesh.faces
    elif "indices" in primitive:
        indices = gltf.array(primitive["indices"])
    wanted = {} if known else primitive["attributes"]
    attributes = {name: gltf.array(number, decoded.get(name)) for name, number in wanted.items()}
    attributes = known.attributes if known else attributes
    count = len(attributes["POSITION"])
    indices = np.arange(count) if indices is None else np.asarray(indices, np.intp).ravel()
    if {len(each) for each in attributes.values()} != {count} or (
        (indices < 0) | (indices >= count)
    ).any():
        raise ValueError("a mesh's arrays do not fit each other")
    return attributes, indices


def _placing(gltf: Gltf, node: int, attributes: Attributes) -> tuple[csr_array, Array]:
    count, transforms = len(attributes["POSITION"]), gltf.world.copy()
    sets = [name[-1] for name in attributes if name.startswith("JOINTS_")]
    bones, weights = np.full((count, 1), node), np.ones((count, 1))
    if sets and "skin" in gltf.nodes[node]:
        skin = gltf.json["skins"][gltf.nodes[node]["skin"]]
        joints = np.array(skin["joints"], np.intp)
        if "inverseBindMatrices" in skin:
            unbind = gltf.array(skin["inverseBindMatrices"]).reshape(-1, 4, 4).swapaxes(1, 2)
            transforms[joints] = transforms[joints] @ unbind[: len(joints)]
        bones = joints[np.hstack([attributes[f"JOINTS_{n}"] for n in sets]).astype(np.intp)]
        weights = np.hstack([attributes[f"WEIGHTS_{n}"] for n in sets]).astype(float)
        weights[weights.sum(axis=1) <= 0, 0] = 1
        weights /= weights.sum(axis=1, keepdims=True)
    rows = np.arange(count).repeat(bones.shape[1])
    matrix = csr_array((weights.ravel(), (rows, bones.ravel())), (count, len(gltf.nodes)))
    return matrix, Skinning(matrix).blend(transforms.astype("f4")).astype("f4")


def mesh_of(gltf: Gltf, pieces: list[Piece]) -> Mesh:
    vertices, faces, props = [np.empty((0, 3))], [np.empty((0, 3), np.intp)], [np.empty(0, np.intp)]
    bones = {joint for skin in gltf.json.get("skins", []) for joint in skin["joints"]}
    start = 0
    for piece in pieces:
        faces += [piece.triangles(*each) + start for each in piece.primitives]
        vertices.append(piece.vertices)
        start += len(vertices[-1])
        holder = -1 if "skin" in gltf.nodes[piece.node] else piece.node
        while holder >= 0 and holder not in bones:
            holder = gltf.parents[holder]
        name = str(gltf.nodes[holder].get("name")).lower()
        sign = 0 if holder < 0 else -1 if "hand" in name or "weapon" in name else 1
        props.append(np.full(len(vertices[-1]), sign * (piece.node + 1)))
    backward = "VRM" in gltf.json.get("extensions", {})
    return Mesh(np.vstack(vertices), np.vstack(faces), axes.Y_UP, np.concatenate(props), backward)


def puppet_of(gltf: Gltf, pieces: list[Piece]) -> Puppet:
    skins = [csr_array((0, len(gltf.nodes))), *(piece.skin for piece in pieces)]
    return Puppet(gltf.armature(), mesh_of(gltf, pieces).vertices, vstack(skins, "csr"))
