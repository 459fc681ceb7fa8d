"""Targets for the readers of characters and motions."""

import base64
import contextlib
import json
import struct

import DracoPy
import meshopt
import numpy as np
import trimesh
from PIL import Image

from charface.autorig import jobs
from charface.autorig.face.markers import read_markers
from charface.autorig.options import JobOptions
from charface.autorig.preprocess import WeldedMesh
from charface.character.body_rig import BodyRig
from charface.errors import CharfaceError
from charface.face.channels import POSE
from charface.formats.characters import read_character, write_character
from charface.formats.draco import draco_counts
from charface.formats.gltf import GlbWriter, reading
from charface.formats.motions import read_motion
from charface.monitor.stage import CharacterView, pose_from_channels
from charface.render.figure import Figure
from charface.shot import example
from charface.util.overwriting import Destination
from tests.support import (
    avatars,
    bridge_parts,
    dolls,
)
from tests.support.fuzzing import (
    as_json,
    mangle_arrays,
    mangle_bytes,
    mangle_document,
    mangled,
    written,
)


def _rig_and_save(path):
    """As `body rig` would, with a made-up rig in place of the networks' work."""
    character = read_character(path, ".glb")
    vertices = character.vertices
    WeldedMesh(vertices, character.faces, np.zeros(len(vertices), bool))
    marks, skin = (
        np.random.default_rng(0).random((65, 3)),
        np.eye(22)[np.arange(len(vertices)) % 22],
    )
    rig = BodyRig(marks, np.tile(np.eye(3), (52, 1, 1)), skin, np.eye(3), [])
    write_character(character.with_rig(rig, dolls.NAMES, np.eye(4)), path.with_name("rigged.glb"))


def meshes(folder):
    vertices, faces, _ = dolls.doll()
    small = {"vertices": vertices[: dolls.SHELL], "faces": faces[:60]}
    mesh = trimesh.Trimesh(**small, process=False)
    seeds = {
        "a.obj": dolls.obj_text(**small).encode(),
        "a.npz": dolls.save_doll(folder / "a.npz", **small).read_bytes(),
        "a.stl": mesh.export(file_type="stl"),
        "b.stl": mesh.export(file_type="stl_ascii").encode(),
        "a.ply": mesh.export(file_type="ply"),
        "b.ply": mesh.export(file_type="ply", encoding="ascii"),
    }

    def attempt(rng):
        name = rng.choice(list(seeds))
        _rig_and_save(written(folder / name, mangle_bytes(seeds[name], rng)))

    return attempt


def _animate(character, motion, target):
    jobs.run_passes(
        character, ["animate"], Destination(target, force=True), JobOptions(motion=motion)
    )


def _thin_doll(folder):
    vertices, _, owners = dolls.doll()
    arrays = {"vertices": vertices[::84], "skin": np.eye(22)[owners[::84]]}
    return dolls.save_doll(folder / "doll.npz", True, faces=np.arange(54).reshape(-1, 3), **arrays)


def bvhs(folder):
    seed, doll = dolls.bvh_text([{}, {"spine": (9, 9, 9)}]).encode(), _thin_doll(folder)
    return lambda rng: _animate(
        doll, written(folder / "a.bvh", mangle_bytes(seed, rng)), folder / "a.glb"
    )


def gltfs(folder):
    motion = written(folder / "a.bvh", dolls.bvh_text([{}, {"spine": (9, 9, 9)}]).encode())
    _animate(_thin_doll(folder), motion, folder / "seed.glb")
    seed = (folder / "seed.glb").read_bytes()
    end = 20 + int.from_bytes(seed[12:16], "little")
    document = json.loads(seed[20:end])
    document["buffers"][0]["uri"] = written(folder / "a.bin", seed[end + 8 :]).name

    def attempt(rng):
        content = mangle_bytes(seed, rng) if rng.random() < 0.3 else mangled(document, rng, as_json)
        path = written(folder / "a.gltf", content)
        _rig_and_save(path) if rng.random() < 0.5 else _animate(path, path, folder / "b.glb")

    return attempt


def figures(_):
    """A triangle with one shape key, on a head bone."""
    writer = GlbWriter({"asset": {"version": "2.0"}, "materials": [{"alphaMode": "MASK"}]})
    points, moves = (writer.add_array(each) for each in (np.eye(3), np.eye(3)[::-1] / 9))
    primitive = {
        "attributes": {"POSITION": points},
        "targets": [{"POSITION": moves}],
        "material": 0,
    }
    writer.json["meshes"] = [{"primitives": [primitive], "extras": {"targetNames": ["jawOpen"]}}]
    writer.json["nodes"] = [{"name": "Head", "children": [1, 2]}, {"mesh": 0}, {"name": "LeftEye"}]
    binds = {"morphTargetBinds": [{"node": 1, "index": 0, "weight": 1}]}
    writer.json["extensions"] = {"VRMC_vrm": {"expressions": {"preset": {"aa": binds}}}}
    document = _split(seed := writer.glb())

    def attempt(rng):
        by_bytes = rng.random() < 0.3
        content = mangle_bytes(seed, rng) if by_bytes else mangled(document, rng, as_json)
        on_stage = CharacterView(Figure(content, "a.glb"), "a.glb")
        json.dumps(on_stage.mesh(), allow_nan=False)
        on_stage.pose(pose_from_channels(np.ones(len(POSE)), on_stage.target))

    return attempt


def _split(glb):
    """A glb's document, with its data in a URI."""
    end = 20 + int.from_bytes(glb[12:16], "little")
    document = json.loads(glb[20:end])
    document["buffers"][0]["uri"] = f"data:;base64,{base64.b64encode(glb[end + 8 :]).decode()}"
    return document


def _json(document):
    return json.dumps(document, default=bytes.hex).encode()


def materials(folder):
    """An OBJ's texture coordinates, its MTL and its image, and a PLY's colours and texture."""
    Image.new("RGBA", (2, 2)).save(folder / "a.png")
    corners = "0 0 0", "1 0 0", "1 1 0", "0 1 1"
    obj = "mtllib a.mtl\no a\n" + "".join(f"v {each} 1 0 0\n" for each in corners)
    obj += "vt 0 0\nvt 1 1\nvn 0 0 1\ns 1\nusemtl a\nf 1/1/1 2/2/1 3/1/1 -1/2/1\n"
    mtl = "newmtl a\nKd 1 0.5 0\nKe 0 0 1\nNs 50\nd 0.5\nPm 1\nmap_d a.png\n"
    mtl += "map_Kd -s 2 2 1 -o 0.5 0 -clamp on a.png\nmap_Bump -bm 0.5 a.png\nmap_Pr a.png\n"
    ply = "ply\nformat ascii 1.0\ncomment TextureFile a.png\nelement vertex 4\n"
    ply += "".join(f"property float {name}\n" for name in ("x", "y", "z", "nx", "ny", "nz"))
    ply += "element face 1\nproperty list uchar int vertex_indices\n"
    ply += "property list uchar float texcoord\nproperty int texnumber\n"
    ply += "".join(f"property uchar {name}\n" for name in ("red", "green", "blue"))
    ply += "end_header\n" + "".join(f"{each} 0 0 1\n" for each in corners)
    ply += "4 0 1 2 3 8 0 0 1 0 1 1 0 1 0 255 9 9\n"
    seeds = {"a.obj": obj.encode(), "a.mtl": mtl.encode(), "a.ply": ply.encode()}
    seeds["a.png"] = (folder / "a.png").read_bytes()

    def attempt(rng):
        chosen = rng.choice(list(seeds))
        for name, seed in seeds.items():
            written(folder / name, mangle_bytes(seed, rng) if name == chosen else seed)
        _rig_and_save(folder / ("a.ply" if chosen == "a.ply" else "a.obj"))

    return attempt


def vrms(folder):
    """What VRM 0 and 1 add to a skinned glTF, as the rigger, the page and the bridge read it."""
    seeds = [_split(avatars.avatar(version)) for version in (0, 1)]

    def attempt(rng):
        seed = rng.choice(seeds)
        text = _json(seed | {"extensions": mangle_document(seed["extensions"], rng)})
        text += b" " * (-len(text) % 4)
        header = struct.pack("<4sIII4s", b"glTF", 2, 20 + len(text), len(text), b"JSON")
        path = written(folder / "a.vrm", header + text)
        with contextlib.suppress(ValueError):
            bridge_parts.vrm.read_excerpt(path)
        if rng.random() < 0.5:
            CharacterView(Figure(header + text, path.name), path.name).mesh()
        else:
            _rig_and_save(path)

    return attempt


def compressed(folder):
    """A Draco stream's counts, and what a glTF says of it. Its decoder is not ours to fuzz."""
    solid = trimesh.creation.icosphere(1)
    stream = DracoPy.encode(solid.vertices, solid.faces, create_metadata=True)
    (attribute,) = DracoPy.decode(stream).attributes
    packed = {"bufferView": 0, "attributes": {"POSITION": attribute["unique_id"]}}
    primitive = {"attributes": {"POSITION": 0}, "indices": 1}
    primitive["extensions"] = {"KHR_draco_mesh_compression": packed}
    seed = {
        "asset": {"version": "2.0"},
        "nodes": [{"mesh": 0}],
        "meshes": [{"primitives": [primitive]}],
        "accessors": [
            {"componentType": 5126, "type": "VEC3", "count": len(solid.vertices)},
            {"componentType": 5125, "type": "SCALAR", "count": solid.faces.size},
        ],
        "bufferViews": [{"buffer": 0, "byteLength": len(stream)}],
        "buffers": [{"uri": written(folder / "a.bin", stream).name, "byteLength": len(stream)}],
    }

    def attempt(rng):
        with contextlib.suppress(CharfaceError), reading(folder):
            draco_counts(mangle_bytes(stream, rng))
        _rig_and_save(written(folder / "a.gltf", _json(mangle_document(seed, rng))))

    return attempt


def arrays(folder):
    """The arrays inside an npz: a rigged character's and a motion's."""
    doll = _thin_doll(folder)
    motion = {"rotations": np.tile(np.eye(3), (3, 52, 1, 1)), "offset": np.ones((3, 3)), "fps": 30}
    joints = np.pad(dolls.JOINTS, ((0, 30), (0, 0)), constant_values=np.nan)  # no fingers
    np.savez(still := folder / "still.npz", **motion)
    readers = [
        (dict(np.load(doll)), lambda path: _animate(path, still, folder / "a.glb")),
        (motion | {"motion_version": 1, "rest_joints": joints}, read_motion),
    ]

    def attempt(rng):
        seed, read = rng.choice(readers)
        np.savez(folder / "a.npz", **mangle_arrays(seed, rng))
        read(folder / "a.npz")

    return attempt


def markers(folder):
    seed = json.loads((example.FILES / example.MARKERS).read_text())
    character = read_character(_thin_doll(folder))

    def attempt(rng):
        path = written(folder / "a.json", mangled(seed, rng, as_json))
        assert np.isfinite(read_markers(path, character)).all()

    return attempt


def meshopts(folder):
    """Buffer views of each of meshopt's modes and with a filter: their fields, and their bytes."""
    solid = trimesh.creation.icosphere(0)
    points, corners = solid.vertices.astype("<f4"), solid.faces.astype("<u4").ravel()
    filtered = meshopt.encode_filter_exp(points, 15)
    streams = [
        (filtered, {"mode": "ATTRIBUTES", "byteStride": 12, "filter": "EXPONENTIAL"}),
        (corners, {"mode": "TRIANGLES", "byteStride": 4}),
        (corners, {"mode": "INDICES", "byteStride": 4}),
    ]
    data, views = b"", []
    for rows, fields in streams:
        stream = meshopt.encode_gltf_buffer(rows, fields["mode"])
        place = {"buffer": 0, "byteOffset": len(data), "byteLength": len(stream)}
        packed = {"EXT_meshopt_compression": fields | place | {"count": len(rows)}}
        views.append({"buffer": 1, "byteLength": rows.nbytes, "extensions": packed})
        data += stream
    indices = {"componentType": 5125, "type": "SCALAR", "count": len(corners)}
    primitives = [{"attributes": {"POSITION": 0}, "indices": number} for number in (1, 2)]
    seed = {
        "asset": {"version": "2.0"},
        "nodes": [{"mesh": 0}],
        "meshes": [{"primitives": primitives}],
        "accessors": [
            {"bufferView": 0, "componentType": 5126, "type": "VEC3", "count": len(points)},
            *(indices | {"bufferView": number} for number in (1, 2)),
        ],
        "buffers": [{"uri": "a.bin", "byteLength": len(data)}, {"byteLength": 624}],
    }

    def attempt(rng):
        by_bytes = rng.random() < 0.5
        written(folder / "a.bin", mangle_bytes(data, rng) if by_bytes else data)
        document = seed | {"bufferViews": views if by_bytes else mangle_document(views, rng)}
        _rig_and_save(written(folder / "a.gltf", _json(document)))

    return attempt
