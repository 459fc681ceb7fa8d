"""RigLogic: from face-board controls to joints, blend shape channels and animated maps."""

import os
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from charface.errors import CharfaceError
from charface.rig.binary import Damaged
from charface.rig.check import check_behaviour, check_mesh, unsupported_feature
from charface.rig.dna import LAYERS, Record, read_dna
from charface.rig.rbf import Solver
from charface.rig.steps import Array, JointMap, Psds, Table, count_of_lod, of_lod, run_network

DEMO_HEAD = Path(__file__).with_name("demo_head.dna")


class Outputs(NamedTuple):
    """Flat float32 arrays, as RigLogic gives them. A batch has a row for each frame."""

    joints: Array  # nine offsets from neutral for each joint: translation, rotation, scale
    channels: Array
    maps: Array
    raw: Array


class Rig:
    """A head's behaviour. Its meshes load when they are first used."""

    def __init__(self, path: Path, dna: dict[str, Any]) -> None:
        self.path, self._dna = path, dna
        names, behaviour = dna["defn"], dna["bhvr"]
        self.gui_names: list[str] = names.gui
        self.raw_names: list[str] = names.raw
        self.joint_names: list[str] = names.joints
        self.channel_names: list[str] = names.channels
        self.map_names: list[str] = names.maps
        self.mesh_names: list[str] = names.meshes
        self.lod_count: int = dna["desc"].lods
        first_rbf = len(names.raw) + behaviour.psd_count + len(dna["mlbh"].controls)
        extension, rbf = dna["rbfe"], dna["rbfb"]
        self._size = first_rbf + len(extension.controls if extension.poses else rbf.poses)
        check_behaviour(dna, self._size)

        self._gui_table = Table(behaviour.gui_to_raw, len(names.raw))
        self._psds = Psds(behaviour.psds)
        own_control = [
            Record(gates=[], outputs=[first_rbf + k], weights=[1.0]) for k in range(len(rbf.poses))
        ]
        poses = [
            Record(scale=pose.scale, **vars(controls))
            for pose, controls in zip(rbf.poses, extension.poses or own_control, strict=True)
        ]
        self._solvers = [Solver(each, poses, dna["desc"].angle_unit == 0) for each in rbf.solvers]
        self._by_lod: dict[int, tuple[JointMap, Table]] = {}
        turning = [
            i for i, name in enumerate(names.raw) if name[-3:] in (".qx", ".qy", ".qz", ".qw")
        ]
        self._quaternion_slots = np.array(turning, np.intp)
        self.quaternion_names: list[str] = [names.raw[slot] for slot in turning]
        self._at_rest = np.array([name.endswith("w") for name in self.quaternion_names], np.float32)

        # (GUI controls, 2). The file has no ranges: a control's is the span of its rows.
        self.gui_ranges: Array = np.zeros((len(names.gui), 2), np.float32)
        np.minimum.at(self.gui_ranges[:, 0], self._gui_table.input, self._gui_table.low[:, 0])
        np.maximum.at(self.gui_ranges[:, 1], self._gui_table.input, self._gui_table.high[:, 0])

    @classmethod
    def load(cls, path: str | os.PathLike[str] = DEMO_HEAD) -> Self:
        """Without a path, the demo head. Raises `CharfaceError` for a file that it cannot run."""
        path = Path(path)
        dna = read_dna(path, LAYERS.keys() - {"geom"})
        if not dna["defn"].gui:
            what = "a body DNA" if dna["defn"].joints else "empty"
            raise CharfaceError(f"{path} is {what}: it has no face controls. Give the head's DNA.")
        if feature := unsupported_feature(dna):
            raise CharfaceError(f"{path} uses {feature}, which charface does not run")
        try:
            return cls(path, dna)
        except Damaged as fault:
            raise CharfaceError(f"{path} is damaged: {fault}") from None

    def evaluate(
        self, gui: ArrayLike, quaternions: ArrayLike | None = None, lod: int = 0
    ) -> Outputs:
        """`gui` is in the order of `gui_names`: one frame, or a row for each.

        `quaternions` is in the order of `quaternion_names`, and None means rest. As in RigLogic,
        a control outside its range counts as 0.
        """
        return self._outputs(self._raw(gui, quaternions), lod, np.ndim(gui) == 1)

    def evaluate_raw(self, raw: ArrayLike, lod: int = 0) -> Outputs:
        """The same from raw controls, in the order of `raw_names`."""
        return self._outputs(_columns(raw, len(self.raw_names), "raw"), lod, np.ndim(raw) == 1)

    def gui_of(self, controls: Mapping[str, float]) -> NDArray[np.float64]:
        """`controls` in the order of `gui_names`, and 0 for the others. Unknown names are left."""
        return np.array([controls.get(name, 0.0) for name in self.gui_names])

    def _raw(self, gui: ArrayLike, quaternions: ArrayLike | None) -> Array:
        raw = self._gui_table(_columns(gui, len(self.gui_names), "gui"))
        turns = self._at_rest if quaternions is None else np.asarray(quaternions)
        if turns.ndim > 1 and turns.shape[-1] == 4 and len(self._at_rest) > 4:
            turns = turns.reshape(*turns.shape[:-2], -1)
        raw[self._quaternion_slots] = _columns(turns, len(self._at_rest), "quaternions")
        return raw

    def _controls(self, raw: Array, lod: int, slopes: Array | None = None) -> Array:
        """Raw, PSD, network and RBF controls. `slopes` comes filled in for the raw ones."""
        if not 0 <= lod < self.lod_count:
            raise CharfaceError(f"This rig has LODs 0 to {self.lod_count - 1}, not {lod}")
        controls = np.zeros((self._size, raw.shape[1]), np.float32)
        controls[: len(raw)] = raw
        learnt = self._dna["mlbh"]
        for network in of_lod(learnt.lod_networks, lod):
            run_network(learnt.networks[network], controls, slopes)
        for index in of_lod(self._dna["rbfb"].lod_solvers, lod):
            self._solvers[index](controls, slopes)
        self._psds(controls)
        if slopes is not None:
            self._psds.slopes(controls, slopes)
        return controls

    def _controls_and_slopes(
        self, gui: ArrayLike, raw: Array, lod: int, downward: NDArray[np.bool_] | None
    ) -> tuple[Array, Array]:
        values = _columns(gui, len(self.gui_names), "gui")
        if downward is not None and np.shape(downward) != (len(values),):
            raise CharfaceError(f"downward needs true or false for each of {len(values)} controls")
        down = (values[:, 0] >= self.gui_ranges[:, 1]) | (
            False if downward is None else np.asarray(downward, bool)
        )
        slopes = np.zeros((self._size, len(values)), np.float32)
        slopes[: len(raw)] = self._gui_table.slopes(values, down)
        return self._controls(raw, lod, slopes), slopes

    def _channel_sources(self, lod: int) -> tuple[Any, Any]:
        """The channels of this LOD, and the control that each one copies."""
        channels = self._dna["bhvr"].channels
        count = count_of_lod(channels.count_of_lod, lod)
        return channels.output[:count], channels.input[:count]

    def _outputs(self, raw: Array, lod: int, single: bool) -> Outputs:
        controls, behaviour = self._controls(raw, lod), self._dna["bhvr"]
        if lod not in self._by_lod:
            joints, rows = len(self.joint_names), count_of_lod(behaviour.maps.rows_of_lod, lod)
            self._by_lod[lod] = (
                JointMap(behaviour.groups, lod, np.arange(joints), joints),
                Table(behaviour.maps.table, len(self.map_names), rows),
            )
        joint_map, map_table = self._by_lod[lod]
        channels = np.zeros((len(self.channel_names), raw.shape[1]), np.float32)
        written, read = self._channel_sources(lod)
        channels[written] = controls[read]
        arrays = joint_map(controls), channels, map_table(controls), raw
        return Outputs(*(array[:, 0] if single else array.T for array in arrays))

    @cached_property
    def _meshes(self) -> list[Record]:
        meshes: list[Record] = read_dna(self.path, ["geom"])["geom"][: len(self.mesh_names)]
        if not meshes:
            raise CharfaceError(f"{self.path} has no mesh. Export the DNA with its geometry.")
        try:
            for mesh in meshes:
                check_mesh(mesh, len(self.joint_names), len(self.channel_names))
        except Damaged as fault:
            raise CharfaceError(f"{self.path} is damaged: {fault}") from None
        return meshes


def _columns(values: ArrayLike, count: int, what: str) -> Array:
    """(count, frames), from one frame or from a row for each."""
    array = np.asarray(values, np.float32)
    if array.ndim not in (1, 2) or array.shape[-1] != count:
        raise CharfaceError(f"{what} needs {count} values a frame, not the shape {array.shape}")
    return array[:, None] if array.ndim == 1 else np.ascontiguousarray(array.T)
