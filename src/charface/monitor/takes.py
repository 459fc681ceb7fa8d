"""One performer of a take, once it is baked: for playback, or as a CSV."""

import io
from pathlib import PurePath
from typing import NamedTuple

import numpy as np

from charface.body.pose import SkeletonPose
from charface.errors import CharfaceError
from charface.geometry.arrays import Float32Array
from charface.monitor.stage import ControlPose
from charface.outputs.controls import write_header, write_rows
from charface.recording.names import safe_slate
from charface.targets.mapping import Mapping, mapping_text
from charface.util.documents import Document
from charface.vision.body_source import pack_skeleton, unpack_skeleton
from charface.wire import ops
from charface.wire.connection import Connection

BAKE_TIMEOUT = 600  # seconds
_SKELETON_BYTES = len(pack_skeleton(SkeletonPose.at_rest()))


class ProcessedTake(NamedTuple):
    """One performer's controls, from the reply to `bake`."""

    take: str
    track: ops.BakedPerformer
    controls: list[str]
    table: Float32Array  # (frames, the controls and then the head's w, x, y, z)
    reply: ops.BakeReply  # without its performers, to free their tables
    length: float  # seconds to the last frame of any performer

    def pose(self, frame: int) -> ControlPose:
        """Return the pose at a frame, clamped to the take's length."""
        frame = min(max(frame, 0), len(self.table) - 1)
        row = self.table[frame].tolist()
        controls = dict(zip(self.controls, row, strict=False))
        return ControlPose(controls, row[-4:], self._body(frame))

    def _body(self, frame: int) -> SkeletonPose | None:
        packed = self.track["skeleton"][frame * _SKELETON_BYTES : (frame + 1) * _SKELETON_BYTES]
        skeleton = unpack_skeleton(bytes(packed)) if packed else None
        return skeleton if skeleton and skeleton.has_body else None

    def file_name(self) -> str:
        """Name the CSV download, as TAKE_PERFORMER.csv."""
        return f"{PurePath(self.take).stem}_{safe_slate(self.track['name'])}.csv"

    def csv(self) -> str:
        """Format it as `charface convert` would: a late joiner's rows begin at their offset."""
        text = io.StringIO()
        seconds = self.track["offset"] + np.arange(len(self.table)) / self.reply["fps"]
        write_header(self.controls, text)
        write_rows(np.column_stack([seconds, list(self.track["tracked"]), self.table]), text)
        return text.getvalue()


def process(
    daemon: Connection, given: Document, mapping: Mapping | None, to_play: bool
) -> ProcessedTake:
    """Have the daemon bake a take. `to_play` adds the sound and the body."""
    forwarded = "take", "id", "fps", "start", "end"
    job: Document = {key: given[key] for key in forwarded if key in given}
    mappings = [mapping_text(mapping)] if mapping else []
    job |= {"sound": to_play, "skeletons": to_play}
    reply = daemon.call(ops.BAKE, wait=BAKE_TIMEOUT, mappings=mappings, **job)
    return one_performer(reply, given["take"], given.get("performer"), mapping)


def one_performer(
    reply: ops.BakeReply, take: str, performer: object, mapping: Mapping | None
) -> ProcessedTake:
    """Take a performer out of a bake, which was made with `mapping` or else the take's own."""
    tracks, reply["performers"] = reply["performers"], []
    length = max(each["offset"] + (len(each["tracked"]) - 1) / reply["fps"] for each in tracks)
    track = _track_of(performer, take, tracks)
    controls = list(track["controls"])
    table = np.frombuffer(track["table"], "<f4").reshape(-1, len(controls) + 4)
    if mapping:
        own = np.frombuffer(track["mapped"][0], "<f4").reshape(len(table), -1)
        controls, table = list(mapping.axes), np.hstack([own, table[:, -4:]])
    return ProcessedTake(take, track, controls, table, reply, length)


def _track_of(name: object, take: str, tracks: list[ops.BakedPerformer]) -> ops.BakedPerformer:
    chosen = [each for each in tracks if each["name"] == name] if name else tracks
    if len(chosen) != 1:
        names = " and ".join(repr(each["name"]) for each in tracks)
        fault = f"nothing of {name!r:.60} in this range" if name else "several performers"
        raise CharfaceError(f"{take} has {fault}. It holds {names}.")
    return chosen[0]
