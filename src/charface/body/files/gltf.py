"""A glTF, glb or VRM document: its arrays, its nodes, and a glb made from it.

The document stays plain JSON, so that materials and extensions pass through untouched. A typed
model (pygltflib) takes ten seconds to read a character with many clips.
"""

import base64
import contextlib
import json
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from charface.body import axes
from charface.body.bones import Armature
from charface.body.shape import MOST_TRIANGLES
from charface.errors import CharfaceError
from charface.geometry.arrays import Floats
from charface.geometry.skeleton import with_ancestors
from charface.paths import names_a_file

Json = dict[str, Any]
MESHOPT = ("EXT_meshopt_compression", "KHR_meshopt_compression")
DRACO = "KHR_draco_mesh_compression"
_COMPONENTS = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
_WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4, "MAT4": 16}
_IMAGE_STARTS = {b"\x89PNG": "png", b"\xff\xd8\xff": "jpeg", b"RIFF": "webp", b"\xabKTX": "ktx2"}
_DAMAGE = (LookupError, TypeError, ValueError, AttributeError, ArithmeticError, RuntimeError)


@contextlib.contextmanager
def reading(path: Path) -> Iterator[None]:
    """Whatever a document that breaks the specification raises becomes one plain error."""
    try:
        with np.errstate(all="ignore"):
            yield
    except ImportError as error:
        raise CharfaceError(
            f"{path} is compressed, and {error.name}, which unpacks it, has no build for this "
            "machine. Export it without compression."
        ) from None
    except (*_DAMAGE, struct.error) as error:
        detail = f"{type(error).__name__}: {str(error)[:200]}"
        raise CharfaceError(f"{path} is damaged, cut short or misnamed ({detail}).") from None


class Gltf:
    def __init__(self, content: bytes, path: Path) -> None:
        self.path, self._embedded = path, memoryview(b"")
        if content[:4] == b"glTF":
            total, size = struct.unpack_from("<II", content, 8)
            if total > len(content):
                raise CharfaceError(
                    f"{path} is cut short: it has {len(content):,} of {total:,} bytes."
                )
            content, self._embedded = content[20 : 20 + size], memoryview(content)[28 + size :]
        self.json: Json = json.loads(content)
        if not str(self.json["asset"]["version"]).startswith("2"):
            raise CharfaceError(f"{path} is not glTF 2. Export it again from a newer program.")
        self._buffers: dict[int, memoryview] = {}
        self._views: dict[int, memoryview] = {}
        self.nodes: list[Json] = self.json.get("nodes", [])
        self.parents = np.full(len(self.nodes), -1)
        for number, node in enumerate(self.nodes):
            self.parents[node.get("children", [])] = number
        try:
            self.order = with_ancestors(self.parents, np.arange(len(self.nodes)))
        except CharfaceError as error:
            raise CharfaceError(f"{path} is damaged: {error}.") from None
        self.local = np.array([_local_matrix(node) for node in self.nodes]).reshape(-1, 4, 4)
        self.world = self.chained(self.local)

    def chained(self, local: Floats) -> Floats:
        """World transforms from each node's own, (..., nodes, 4, 4)."""
        world = local.copy()
        for node in self.order[self.parents[self.order] >= 0]:
            world[..., node, :, :] = world[..., self.parents[node], :, :] @ local[..., node, :, :]
        return world

    def armature(self) -> Armature:
        names = [str(node.get("name", "")) if "mesh" not in node else "" for node in self.nodes]
        if not np.isfinite(self.world).all():
            raise ValueError("a node's transform is not finite")
        return Armature(names, self.parents, self.world, axes.Y_UP)

    def linked(self, uri: str) -> bytes:
        if uri.startswith("data:"):
            return base64.b64decode(uri.partition(",")[2])
        relative = Path(unquote(uri).replace("\\", "/"))
        if relative.anchor or not names_a_file(self.path.parent / relative):
            raise CharfaceError(
                f"{self.path} needs {unquote(uri)[:200]!r}, which is not beside it."
            )
        return (self.path.parent / relative).read_bytes()

    def view(self, number: int) -> memoryview:
        if number not in self._views:
            view = self.json["bufferViews"][number]
            packed = next((v for k, v in view.get("extensions", {}).items() if k in MESHOPT), None)
            data = self._bytes(packed or view)
            if packed:
                import meshopt

                _check_count(packed["count"] * packed["byteStride"] // 64)
                how = packed["count"], packed["byteStride"], packed["mode"], packed.get("filter")
                data = memoryview(meshopt.decode_gltf_buffer(bytes(data), *how).tobytes())
            self._views[number] = data
        return self._views[number]

    def _bytes(self, view: Json) -> memoryview:
        if (number := view["buffer"]) not in self._buffers:
            uri = self.json["buffers"][number].get("uri")
            self._buffers[number] = memoryview(self.linked(uri)) if uri else self._embedded
        start = view.get("byteOffset", 0)
        return self._buffers[number][start : start + view["byteLength"]]

    def array(self, number: int, decoded: NDArray[Any] | None = None) -> NDArray[Any]:
        """An accessor's values, (count, width). Draco gives them `decoded`, but not yet scaled."""
        accessor = self.json["accessors"][number]
        kind, width = np.dtype(_COMPONENTS[accessor["componentType"]]), _WIDTHS[accessor["type"]]
        _check_count(accessor["count"])
        values = (
            self._rows(accessor, accessor["count"], width, kind) if decoded is None else decoded
        )
        if sparse := accessor.get("sparse"):
            index_kind = np.dtype(_COMPONENTS[sparse["indices"]["componentType"]])
            rows = self._rows(sparse["indices"], sparse["count"], 1, index_kind)[:, 0]
            values[rows] = self._rows(sparse["values"], sparse["count"], width, kind)
        if accessor.get("normalized") and values.dtype.kind in "iu":
            return np.asarray(np.maximum(values / np.iinfo(kind).max, -1), "f4")
        return values

    def _rows(self, place: Json, count: int, width: int, kind: np.dtype[Any]) -> NDArray[Any]:
        if "bufferView" not in place:
            return np.zeros((count, width), kind)
        stride = self.json["bufferViews"][place["bufferView"]].get("byteStride")
        strides = stride or width * kind.itemsize, kind.itemsize
        data, start = self.view(place["bufferView"]), place.get("byteOffset", 0)
        if min(start, *strides) < 0:
            raise ValueError("an offset is negative")
        return np.ndarray((count, width), kind, data, start, strides).copy()


def _check_count(count: int) -> None:
    if count > 3 * MOST_TRIANGLES:
        raise CharfaceError(f"The mesh is too large: the limit is {MOST_TRIANGLES:,} triangles.")


def _local_matrix(node: Json) -> Floats:
    if "matrix" in node:
        return np.array(node["matrix"], float).reshape(4, 4).T
    matrix = np.eye(4)
    matrix[:3, :3] = Rotation.from_quat(node.get("rotation", (0, 0, 0, 1))).as_matrix()
    matrix[:3, :3] *= node.get("scale", 1)
    matrix[:3, 3] = node.get("translation", 0)
    return matrix


def decomposed(matrices: Floats) -> dict[str, Floats]:
    """Transforms, (n, 4, 4), as a node's translation, rotation and scale."""
    linear = matrices[:, :3, :3]
    scale = np.linalg.norm(linear, axis=1) * np.sign(np.linalg.det(linear))[:, None]
    rotation = Rotation.from_matrix(linear / scale[:, None]).as_quat()
    return {"translation": matrices[:, :3, 3], "rotation": rotation, "scale": scale}


class GlbWriter:
    """A new document, whose data is added piece by piece."""

    def __init__(self, document: Json) -> None:
        self.json: Json = document | {"accessors": [], "bufferViews": []}
        self._data = bytearray()

    def add_view(self, data: bytes, target: int | None = None) -> int:
        self._data += bytes(-len(self._data) % 4)
        view = {"buffer": 0, "byteOffset": len(self._data), "byteLength": len(data)}
        self.json["bufferViews"].append(view | ({"target": target} if target else {}))
        self._data += data
        return len(self.json["bufferViews"]) - 1

    def add_array(
        self, values: NDArray[Any], target: int | None = None, sparse: bool = False
    ) -> int:
        """Add an accessor. A `sparse` one stores only the rows that are not zero."""
        values = values.astype("<f4") if values.dtype.kind == "f" else values
        values = values.reshape(len(values), -1)
        accessor: Json = {
            "componentType": next(k for k, v in _COMPONENTS.items() if values.dtype == v),
            "type": next(name for name, width in _WIDTHS.items() if width == values.shape[1]),
            "count": len(values),
            "min": values.min(axis=0).tolist(),
            "max": values.max(axis=0).tolist(),
        }
        if sparse and len(rows := np.flatnonzero(values.any(axis=1))) < len(values) / 2:
            rows = rows if len(rows) else np.zeros(1, np.intp)  # some importers need one
            at = {"bufferView": self.add_view(rows.astype("<u4").tobytes()), "componentType": 5125}
            stored = {"bufferView": self.add_view(values[rows].tobytes())}
            accessor["sparse"] = {"count": len(rows), "indices": at, "values": stored}
        else:
            accessor["bufferView"] = self.add_view(values.tobytes(), target)
        self.json["accessors"].append(accessor)
        return len(self.json["accessors"]) - 1

    def copy_images(self, source: Gltf) -> list[str]:
        """Embed the pictures of `source`. Those that are missing stay links, and are returned."""
        images, missing = [], []
        for image in source.json.get("images", []):
            data = b""
            with contextlib.suppress(CharfaceError):
                uri = image.get("uri")
                data = source.linked(uri) if uri else bytes(source.view(image["bufferView"]))
            kind = next((v for start, v in _IMAGE_STARTS.items() if data.startswith(start)), None)
            if uri and not kind:
                missing.append(unquote(uri)[:200])
                images.append(image)
            else:
                named = {key: value for key, value in image.items() if key != "uri"}
                images.append(
                    {"mimeType": f"image/{kind}", **named, "bufferView": self.add_view(data)}
                )
        self.json["images"] = images
        return missing

    def glb(self) -> bytes:
        self._data += bytes(-len(self._data) % 4)
        document = self.json | {"buffers": [{"byteLength": len(self._data)}]}
        document = {key: value for key, value in document.items() if value not in ([], {})}
        text = json.dumps(document, separators=(",", ":"), allow_nan=False).encode()
        text += b" " * (-len(text) % 4)
        header = struct.pack(
            "<4sIII4s", b"glTF", 2, 28 + len(text) + len(self._data), len(text), b"JSON"
        )
        return b"".join([header, text, struct.pack("<I4s", len(self._data), b"BIN"), self._data])
