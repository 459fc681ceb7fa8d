"""A binding: where MediaPipe's landmarks lie on one head, and how it sees that head move."""

import hashlib
import zipfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from charface.errors import CharfaceError
from charface.face.landmark_indices import LANDMARK_COUNT
from charface.geometry.arrays import Float32Array, Indices
from charface.rig import Rig
from charface.rig.dna import DEMO_HEAD
from charface.util import paths
from charface.util.documents import require_version

BINDING_VERSION = 1
MAX_BYTES = 20_000_000
DEVIATION = 0.002  # eye spans: each coordinate's own error, beside a binding's `modes`
_SHIPPED = DEMO_HEAD.with_suffix(".binding.npz")


class Binding(NamedTuple):
    """One head's landmarks and their motion, in DNA units. Its file has an array for each field.

    A row of 1434 is x, y, z for each landmark. `responses` has each GUI axis's negative half first.
    The rows of `drift` are for x, y, z, xx, yy and xy of a rotation's axis times its sine.
    """

    dna: str  # its SHA-256
    mesh: int
    vertices: Indices  # (478, 3): the triangle that each landmark lies in
    shares: Float32Array  # (478, 3): barycentric weights
    rest: Float32Array  # (478, 3): the head's landmarks at rest, as MediaPipe sees them
    stability: Float32Array  # (478,): high for those that expressions leave alone
    responses: Float32Array  # (halves of axes, 1434): what MediaPipe sees of each; 0 if nothing
    drift: Float32Array  # (6, 1434): what it sees when a still face turns
    modes: Float32Array  # (k, 1434): its remaining errors, one standard deviation of each
    tracker: str = "mediapipe"  # a file of version 1 may lack this and the model
    model: str = ""  # its file's SHA-256


def fingerprint(path: Path) -> str:
    """A file's SHA-256."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def cache_path(dna: Path) -> Path:
    """Return where the binding of this DNA file is kept."""
    return paths.home() / "bindings" / f"{fingerprint(dna)[:16]}.npz"


def binding_for(rig: Rig) -> Binding:
    """Load a head's binding: the one that ships for the demo head, and else the cached one."""
    path, wanted = cache_path(rig.path), fingerprint(rig.path)
    if wanted == fingerprint(DEMO_HEAD):
        return load_binding(_SHIPPED)
    advice = f"Run: charface bind {rig.path}"
    try:
        binding = load_binding(path) if path.exists() else None
    except CharfaceError as error:
        raise CharfaceError(f"{error}. {advice}") from None
    halves = np.count_nonzero(rig.gui_ranges)
    if binding is None or binding.dna != wanted or len(binding.responses) != halves:
        raise CharfaceError(f"The solver has no binding for {rig.path.name} yet. {advice}")
    return binding


def save_binding(binding: Binding, path: Path) -> None:
    """Write a binding as a compressed .npz, atomically."""
    fields: dict[str, Any] = binding._asdict() | {"version": BINDING_VERSION}
    fields |= {name: fields[name].astype("f4") for name in ("shares", "rest", "stability", "drift")}
    fields |= {name: fields[name].astype("f2") for name in ("responses", "modes")}
    with paths.replacing(path) as partial, partial.open("wb") as file:
        np.savez_compressed(file, **fields)


def load_binding(path: Path) -> Binding:
    """Read and check a binding. Raises `CharfaceError` if it is damaged or too large."""
    try:
        with zipfile.ZipFile(path) as members:
            if sum(member.file_size for member in members.infolist()) > MAX_BYTES:
                raise CharfaceError(f"{path} is over the limit of 20 MB for a binding")
        with np.load(path, allow_pickle=False) as archive:
            require_version({"version": int(archive["version"])}, BINDING_VERSION, path)
            width = 3 * LANDMARK_COUNT
            shapes = {
                "shares": (LANDMARK_COUNT, 3),
                "rest": (LANDMARK_COUNT, 3),
                "stability": (LANDMARK_COUNT,),
            }
            shapes |= {"responses": (-1, width), "drift": (6, width), "modes": (-1, width)}
            arrays: Any = {
                name: np.asarray_chkfinite(archive[name], "f4").reshape(shape)
                for name, shape in shapes.items()
            }
            vertices = archive["vertices"].astype(np.intp).reshape(LANDMARK_COUNT, 3)
            made_by: Any = {
                key: str(archive[key]) for key in ("tracker", "model") if key in archive
            }
            return Binding(str(archive["dna"]), int(archive["mesh"]), vertices, **arrays, **made_by)
    except CharfaceError:
        raise
    except Exception:  # zipfile and NumPy's header parser have a dozen ways to fail
        raise CharfaceError(f"{path} is damaged, or not a binding") from None
