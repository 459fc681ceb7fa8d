"""The messages on the stream and the request socket. docs/protocol.md is the specification."""

from typing import Any, Literal, TypedDict

VERSION = 1
DEFAULT_PORT = 5570
MAX_REQUEST_BYTES = 2**18

FRAME_TOPIC = b"frame"
STATUS_TOPIC = b"status"
# Released clients subscribe by prefix, so no other topic may begin like those two.
DETAIL_TOPIC = b"detail"
PICTURE_TOPIC = b"picture"
SHAPES_TOPIC = b"shapes"


class PerformerStatus(TypedDict):
    name: str
    source: str  # such as "livelink" or "webcam"
    label: str  # the source's name for people
    calibrated: bool
    estimator: str | None  # None for a source that has no landmarks
    solving: bool
    sender: str
    state: Literal["tracking", "no face", "silent"]
    rate: float  # packets a second
    packets: int
    lost: int
    absent: list[str]  # weights that their app does not send


class InputStatus(TypedDict):
    source: str
    label: str
    addresses: list[str]  # each address:port at which it listens
    phone: str | None  # the address:port that it asks to send
    advice: str | None  # what to do, while nobody sends


class RecordingStatus(TypedDict):
    take: str | None  # the file's name, once it is open
    seconds: float


class SoundStatus(TypedDict):
    name: str
    level: float  # the latest peak, in decibels below full scale
    state: Literal["on", "silent", "clipping", "missing"]


class Status(TypedDict):
    v: int
    charface: str
    time: float  # seconds on the daemon's monotonic clock
    layout: int
    controls: list[str]
    ranges: list[tuple[float, float]]
    performers: list[PerformerStatus]
    livelink: list[str]  # each address:port that a phone can send to
    inputs: list[InputStatus]
    dropped: dict[str, int]
    recording: RecordingStatus | None
    sound: SoundStatus | None  # None with no microphone
    problems: list[str]
    problem_codes: list[str]  # one for each of the problems


def success(result: dict[str, Any]) -> dict[str, Any]:
    return {"v": VERSION, "ok": True, **result}


def refusal(reason: str) -> dict[str, Any]:
    return {"v": VERSION, "ok": False, "error": reason}


def version_fault(daemon: object, client: object) -> str | None:
    """Which side to update, if the two cannot work together."""
    if daemon == client:
        return None
    if not isinstance(daemon, int) or not isinstance(client, int):
        return f"Every message needs its protocol version: v = {VERSION}"
    older = "charface on the capture PC" if daemon < client else "the Blender bridge or client"
    return f"The daemon speaks protocol {daemon} and its client {client}: update {older}"
