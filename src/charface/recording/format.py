"""How events are stored in a take. docs/reference/protocol.md is the specification."""

from typing import Any, NamedTuple

import msgpack
from pydantic import Field, StrictInt

from charface import __version__
from charface.engine.events import Event, Recentre, Restore, Retune
from charface.engine.recipe import Recipe
from charface.recording import migrations
from charface.recording.migrations import as_dict
from charface.recording.recipes import RecipeReader, RecipeWriter
from charface.util.documents import Document, Model

TAKE_VERSION = 1
# Raise this whenever a reader of the revision before would not give a new take's live numbers.
REVISION = 7
MAGIC = b"\x89MCAP0\r\n"
MAX_CHUNK_BYTES = 32 * 2**20

# Fixed, so that messages still make sense when the chunk that declared their channel is damaged.
EVENTS_CHANNEL = 1
WEBCAM_CHANNEL = 2  # the live webcam
PACKETS_CHANNEL = 3  # any other packet, with its source, sender and origin
SOUND_CHANNEL = 4
STOP_CHANNEL = 5  # one empty message, which tells how long the take ran after its last packet
FIRST_LIVELINK_CHANNEL = 256  # one for each sender and origin

STOP = "stop"  # the topic of `STOP_CHANNEL`, and the source of the packet that goes there


class Opening(NamedTuple):
    """What a take needs besides its events to give the live result again."""

    recipe: Recipe
    state: Restore  # its time is the take's start
    slate: str = ""
    number: int = 0
    pre_roll: int = 0  # nanoseconds from the start until recording was asked for
    charface: str = __version__
    revision: int = REVISION
    id: str = ""  # 32 random hex digits; a stored take may have none

    @property
    def time(self) -> int:
        """When the take starts, pre-roll included, in nanoseconds."""
        return self.state.time


class PacketEnvelope(Model, extra="ignore"):
    """A message on `PACKETS_CHANNEL`."""

    source: str
    sender: str
    origin: str
    data: bytes


class _Note(Model, extra="ignore"):
    """Every key that a message on `EVENTS_CHANNEL` may have."""

    kind: str
    origin: str = ""
    recipe: Document | None = None
    change: Document | None = None
    performer: str | None = None
    states: list[Any] = Field(default_factory=list)
    memories: list[Any] = Field(default_factory=list)
    slate: str = ""
    number: int = 0
    pre_roll: StrictInt = 0
    charface: str = ""
    revision: int = 1
    id: str = Field("", pattern=r"^([0-9a-f]{32})?$")


def pack_note(note: Opening | Retune | Recentre | Restore, recipes: RecipeWriter) -> bytes:
    """Encode a message for `EVENTS_CHANNEL`. The MCAP message holds the time."""

    def stored(state: Restore) -> Document:
        return {"states": state.performers, "memories": state.memories}

    fields: Document
    if isinstance(note, Opening):
        fields = note._asdict() | stored(note.state)
        fields |= {"kind": "opening", "recipe": recipes.open(note.recipe)}
        del fields["state"]
    elif isinstance(note, Retune):
        fields = {"kind": "change", "origin": note.origin, "change": recipes.change(note)}
    elif isinstance(note, Recentre):
        fields = {"kind": "recentre", "origin": note.origin, "performer": note.performer}
    else:
        fields = {"kind": "restore"} | stored(note)
    return bytes(msgpack.packb({"version": TAKE_VERSION} | fields, default=list))


def unpack_note(time: int, document: Document, recipes: RecipeReader) -> Opening | Event | None:
    """Decode a message of `EVENTS_CHANNEL`: None if it changes nothing, or its kind is unknown.

    Raises ValueError, TypeError or LookupError if it is malformed.
    """
    note = _Note(**migrations.upgrade_note(document))

    def state() -> Restore:
        mapping = recipes.mapping
        controls = mapping.axes | mapping.solver_axes if mapping else {}
        states = migrations.upgrade_states(document, controls).get("states", [])
        return Restore(time, list(map(as_dict, states)), list(map(as_dict, note.memories)))

    if note.kind in ("opening", "retune") and note.recipe:
        recipe = recipes.open(note.recipe, note.change)
        if note.kind == "retune":  # revision 1 stored the whole recipe each time
            return Retune(time, recipe)
        return Opening(
            recipe,
            state(),
            slate=note.slate,
            number=note.number,
            pre_roll=note.pre_roll,
            charface=note.charface,
            revision=note.revision,
            id=note.id,
        )
    if note.kind == "change" and note.change is not None:
        changed = recipes.change(note.origin, note.change)
        return Retune(time, changed, note.origin) if changed else None
    if note.kind == "recentre":
        return Recentre(time, note.performer, note.origin)
    return state() if note.kind == "restore" else None
