"""All that charface needs to know of one kind of input. `inputs/table.py` lists them."""

import functools
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Protocol, Self

from pydantic import Field

from charface.face.observation import Speech, Timecode
from charface.face.tuning import LipSync, Tuning
from charface.geometry.arrays import Float64Array
from charface.util.documents import Model

SILENCE_SECONDS, IDLE_SECONDS = 0.25, 30.0  # the usual `Timeouts`

Amount = Annotated[float, Field(ge=-1e9, le=1e9)]

# A face and a mouth are decoded as `Observation`s, and a body as `BodyObservation`s. A mouth is
# fused with its performer's face, or is the whole face if they have none.
PartName = Literal["face", "body", "mouth"]
# Whose performer a feed joins, if they lack its part. With no such performer, it stands alone.
# The "first face" is the first that is sending, unless `lip_sync.performer` names another.
# The "camera's face" is that of its subject, or a phone's: see `engine/body_host.py`.
# A body that joins the "same sender" has a face whose head counts from its chest already.
JoinRule = Literal["nobody", "same subject", "same sender", "first face", "camera's face"]


class AnyObservation(Protocol):
    """What the observations of every part have in common: who was seen, and when."""

    @property
    def device(self) -> bytes:
        """The sender's id, or nothing if its protocol has none."""

    @property
    def subject(self) -> str:
        """The performer's name, as sent."""

    @property
    def timecode(self) -> Timecode:
        """The sender's timecode."""

    @property
    def stamp(self) -> float | None:
        """Seconds on the sender's clock, if that is no timecode."""

    @property
    def skipped(self) -> int:
        """Frames that the sender left out since its last one."""


class State(Model, extra="ignore", frozen=False):
    """What a step remembers from frame to frame, as a take stores it.

    A new field needs a default. If an old field changes its meaning, raise `version`'s default,
    and migrate in a validator.
    """

    version: int = 1

    @classmethod
    def load(cls, stored: object) -> Self:
        """Check stored state. Raises ValueError if it is damaged, or of a later version."""
        state = cls.model_validate(stored)
        if state.version > cls.model_fields["version"].default:
            raise ValueError("it is of a later version")
        return state


class Corrections(State):
    """Corrects the ways in which a source misreads any face. An instance serves one performer.

    This base corrects nothing. A taught profile replaces the corrections.
    """

    ranges: ClassVar[dict[str, tuple[float, float]]] = {}  # rest and peak, until calibrated
    blink_fraction: ClassVar[float] = 1.0  # of a calibrated blink's travel that shuts the eye

    @staticmethod
    def measure(channels: Float64Array) -> None:
        """Correct raw channels in place, before they are rescaled."""

    def step(self, channels: Float64Array, seconds: float) -> None:
        """Correct rescaled channels in place, before they are filtered."""


class Animator(Protocol):
    """Makes channels of a source's speech. An instance serves one feed."""

    @property
    def state(self) -> State:
        """All that it remembers."""

    def step(self, speech: Speech, settings: LipSync) -> Float64Array:
        """Return the next row's channels, (61,) as `channels.RAW`."""


class Handshake(NamedTuple):
    """How to get frames from an app that sends only when it is asked."""

    port: int  # the phone's
    greeting: Callable[[int], bytes]  # given the port on which we listen
    advice: str  # for when it does not answer
    always: bool = False  # it stops unless it is asked again; others are asked while silent


class Timeouts(NamedTuple):
    """Seconds without a packet, after which a feed's part eases to rest, and it is forgotten."""

    silence: float = SILENCE_SECONDS
    idle: float = IDLE_SECONDS


@dataclass(frozen=True)
class Source:
    """A protocol: what it yields, whom its feeds join, and how they are to be treated.

    `decode` takes a packet's bytes and that sender's `memory`, and gives the observations that the
    packet completes. It raises `BadPacket` for anything else, with the memory unchanged.
    """

    name: str  # in lower case, as takes, profiles, settings and --input spell it
    label: str  # for people
    decode: Callable[[bytes, Any], Sequence[AnyObservation]]
    port: int | None = None  # its usual UDP port; None if it does not come by UDP
    signature: bytes | None = None  # a pattern for its packets, to find them in a pcap on any port
    asking: Handshake | None = None
    clockless: bool = False  # its packets never have a time, so that is nothing to warn of
    unsure_sides: bool = False  # no maker states them, so guided calibration checks
    memory: type[State] | None = None  # for a protocol that spreads a face over several packets
    exact_clock: bool = False  # its stamps need not earn trust, and none is ever stale
    noisy: bool = False  # it is filtered as [smoothing.webcam] says, with the lips as a ratio
    fitted: bool = False  # its skeletons are smooth already, so they are not filtered again
    has_landmarks: bool = False  # an estimator can read it
    corrections: type[Corrections] | None = None
    dead: tuple[str, ...] = ()  # prefixes of the channels that move only once they are taught
    part: PartName = "face"  # what it yields
    joins: JoinRule = "nobody"
    animator: Callable[[], Animator] | None = None  # for a mouth whose packets hold speech
    is_enabled: Callable[[Tuning], bool] | None = None  # while it is not, it gives nothing
    timeouts: Callable[[Tuning], Timeouts] = lambda _: Timeouts()
    body: "Source | None" = None  # the source of the bodies that `decode` gives among its faces


Sources = dict[str, Source]  # by name


def likely_sources(sources: Sources, data: bytes) -> list[Source]:
    """Return the sources whose packets look like this one."""
    start = data[:2000]
    return [s for s in sources.values() if s.signature and _compiled(s.signature).match(start)]


_compiled = functools.cache(functools.partial(re.compile, flags=re.DOTALL))
