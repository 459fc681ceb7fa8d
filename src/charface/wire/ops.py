"""Each request's op and the type of its reply. docs/reference/protocol.md is the specification.

The daemon's request table and `Connection.call` both take these, so mypy checks both ends.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Generic, NotRequired, TypedDict, TypeVar

from charface.util.documents import Document
from charface.wire.messages import Status

if TYPE_CHECKING:  # a client need not load NumPy
    from charface.targets.plan import Plan

Reply = TypeVar("Reply")


@dataclass(frozen=True)
class Op(Generic[Reply]):
    """A request's name on the wire, tied to the type of its reply."""

    name: str


class EmptyReply(TypedDict):
    """A reply with only the keys that all have: `v` and `ok`."""


class SettingsReply(TypedDict):
    """The settings in force."""

    settings: Document  # shaped like the settings file
    unsaved: bool  # they have changed since the start or the last `save_settings`


class SaveSettingsReply(TypedDict):
    """Where the settings were saved."""

    path: str
    warnings: list[str]


class DevicesReply(TypedDict):
    """The devices that are now configured."""

    inputs: list[str]  # URLs
    outputs: list[str]
    webcam: str  # without any password
    microphone: str


class PluggedInReply(TypedDict):
    """The cameras and microphones of the daemon's machine."""

    cameras: list[list[str]]  # pairs of a number and a name
    microphones: list[str]
    faults: list[str]  # why a list is incomplete


class RecordStartReply(TypedDict):
    """The take that has started."""

    take: str  # the file's name
    time: float  # seconds on the daemon's monotonic clock


class RecordStopReply(TypedDict):
    """The take that has been written."""

    take: str
    id: str
    path: str
    dropped: int  # packets that the disk lost
    empty: bool  # nothing was sending
    warning: str | None


class MarkReply(TypedDict):
    """A take's mark."""

    good: bool
    note: str
    trim: NotRequired[tuple[float, float]]  # In and Out, in seconds from Record


class ListedTake(TypedDict):
    """What a list says of one take. The last two are there once it has been read through."""

    date: float  # seconds since 1970
    slate: str
    folder: str
    seconds: NotRequired[float | None]  # its length from Record
    performers: NotRequired[list[str]]


class DeleteTakeReply(TypedDict):
    """A take in the bin."""

    take: str
    key: str  # for `restore_take`
    time: float  # of its deletion, in seconds since 1970


class MovedTakeReply(TypedDict):
    """The name by which a take is listed now."""

    take: str


class TakesReply(TypedDict):
    """The contents of the take folder."""

    takes: list[str]  # newest first
    ids: dict[str, str]  # by name
    marks: dict[str, MarkReply]
    details: dict[str, ListedTake]
    deleted: list[DeleteTakeReply]  # the last first
    folder: str
    free: int  # bytes


class TakeReply(TypedDict):
    """Who performs in one take, and for how long."""

    id: str
    performers: list[str]
    seconds: float | None  # from Record; None for a video that states no length


class BakedCharacter(TypedDict):
    """One performer's frames for one character."""

    plan: "Plan"
    values: bytes  # float32, a row for each frame: the plan's controls, and then its rotations
    undriven: list[int]  # positions in a row that nothing drives in any frame
    weights: bytes  # float32, a row for each frame: how fully each of the plan's `body` is driven
    has_body: bool  # whether the performer has one, even if this character cannot show it


class BakedPerformer(TypedDict):
    """One of a bake's `performers`. docs/reference/protocol.md gives each key."""

    name: str
    controls: Sequence[str]
    parts: list[str | None]
    offset: float  # seconds
    start: float  # seconds
    timecode: float | None  # seconds of the day
    timecode_second: float
    tracked: bytearray
    table: bytearray
    mapped: list[bytearray]
    skeleton: bytearray
    characters: list[BakedCharacter]


class BakeReply(TypedDict):
    """A processed take: each performer's animation, and the audio."""

    id: str
    fps: float
    warnings: list[str]
    performers: list[BakedPerformer]
    sound: bytes | None  # a WAV


class MapReply(TypedDict):
    """ARKit weights, mapped to controls."""

    table: bytes  # little-endian float32, (frames, controls)


class SampleReply(TypedDict):
    """A performer's raw input over a few seconds. Arrays are little-endian float32."""

    width: int
    channels: bytes  # (frames, width)
    learned: bytes  # (frames, 52), or empty
    shape: str | None  # a webcam's `rest_shape`, as in a profile
    made_by: dict[str, str] | None


class ProfileReply(TypedDict):
    """The profile in force, or a blank one."""

    profile: Document  # shaped like its file
    learned_peaks: Document | None


class StoredProfileReply(TypedDict):
    """Where a new profile is stored."""

    path: str
    applied: bool  # false if the daemon's --profile overrides it


class UndoProfileReply(TypedDict):
    """What undoing a calibration did."""

    path: str
    restored: bool  # false if no profile applies now
    kept: str  # a copy of the profile that was undone


STATUS: Op[Status] = Op("status")
WATCH: Op[EmptyReply] = Op("watch")
RECENTRE: Op[EmptyReply] = Op("recentre")
SETTINGS: Op[SettingsReply] = Op("settings")
SAVE_SETTINGS: Op[SaveSettingsReply] = Op("save_settings")
DEVICES: Op[DevicesReply] = Op("devices")
PLUGGED_IN: Op[PluggedInReply] = Op("plugged_in")
RECORD_START: Op[RecordStartReply] = Op("record_start")
RECORD_STOP: Op[RecordStopReply] = Op("record_stop")
TAKES: Op[TakesReply] = Op("takes")
TAKE: Op[TakeReply] = Op("take")
MARK: Op[MarkReply] = Op("mark")
RENAME_TAKE: Op[MovedTakeReply] = Op("rename_take")
DELETE_TAKE: Op[DeleteTakeReply] = Op("delete_take")
RESTORE_TAKE: Op[MovedTakeReply] = Op("restore_take")
UPLOAD: Op[EmptyReply] = Op("upload")
BAKE: Op[BakeReply] = Op("bake")
CHARACTER: "Op[Plan]" = Op("character")
MAP: Op[MapReply] = Op("map")
SAMPLE: Op[SampleReply] = Op("sample")
SET_REST: Op[StoredProfileReply] = Op("set_rest")
# One op on the wire: it stores a profile if it is given one, and else reads one.
GET_PROFILE: Op[ProfileReply] = Op("profile")
SET_PROFILE: Op[StoredProfileReply] = Op("profile")
UNDO_PROFILE: Op[UndoProfileReply] = Op("undo_profile")
