"""How events are stored in a take. docs/protocol.md is the specification."""

from typing import Annotated, NamedTuple

import msgpack
from pydantic import Field, StrictInt, StrictStr

from charface import __version__
from charface.documents import Document, Model
from charface.engine.events import Recentre, Restore, Retune
from charface.engine.recipe import REVISION, Recipe
from charface.engine.state import Snapshot

TAKE_VERSION = 1
MAGIC = b"\x89MCAP0\r\n"
MAX_CHUNK_BYTES = 32 * 2**20

# Fixed, so that messages still make sense when the chunk that declared their channel is damaged.
EVENTS_CHANNEL = 1
WEBCAM_CHANNEL = 2
FIRST_LIVELINK_CHANNEL = 256  # one for each sender's address


class Opening(NamedTuple):
    """What a take needs besides its datagrams to give the live result again."""

    time: int
    recipe: Recipe
    performers: list[Document]
    slate: str = ""
    number: int = 0
    pre_roll: int = 0  # nanoseconds from `time` until recording was asked for
    charface: str = __version__
    revision: int = REVISION


Note = Opening | Retune | Recentre | Restore

_KINDS: dict[str, type[Note]] = {
    "opening": Opening,
    "retune": Retune,
    "recentre": Recentre,
    "restore": Restore,
}


class _Checked(Model, extra="ignore"):
    """What any kind of note may hold, besides a recipe."""

    performers: Annotated[list[Snapshot], Field(strict=True)] = Field(default_factory=list)
    performer: StrictStr | None = None
    pre_roll: StrictInt = 0


def pack_note(note: Note) -> bytes:
    fields = note._asdict()
    del fields["time"]  # the MCAP message holds it
    if "recipe" in fields:
        fields["recipe"] = fields["recipe"].to_document()
    header = {"version": TAKE_VERSION, "kind": type(note).__name__.lower()}
    return bytes(msgpack.packb(header | fields))


def unpack_note(time: int, document: Document, origin: object) -> Note | None:
    """None for a kind that a later release added. Raises ValueError if it makes no sense."""
    kind = _KINDS.get(document["kind"])
    if kind is None:
        return None
    _Checked(**document)
    fields = {key: value for key, value in document.items() if key in kind._fields}
    if "recipe" in fields:
        fields["recipe"] = Recipe.from_document(fields["recipe"], origin)
    return kind(time, **fields)
