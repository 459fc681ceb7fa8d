"""A feed: one source, device and clock, which drives one part of a performer."""

import zlib
from dataclasses import dataclass, field

from charface.engine.clock import SenderClock
from charface.engine.events import SECOND, Packet
from charface.engine.parts import PARTS, PerformerPart
from charface.face.source import SILENCE_SECONDS, AnyObservation, Source
from charface.face.tuning import FaceLoss, Tuning

SILENCE = round(SILENCE_SECONDS * SECOND)
_EASING_STEP = SECOND // 60
# A mouth that held its last shape would hang open.
_MOUTH_LOSS = FaceLoss(hold=0, ease=0.2)

# The origin, the source, the device's id or else the sender's address, and the subject.
FeedIdentity = tuple[str, str, bytes | str, str]


@dataclass(slots=True, eq=False)
class Feed:
    """One sender's observations of one subject. Times are the engine's nanoseconds."""

    source: Source
    origin: str
    device: bytes
    subject: str  # the name that it sends
    sender: str
    heard: int  # when the last accepted packet arrived
    former_subject: str | None = None
    renamed: int = 0
    tracked: bool = False  # whether its part is in view
    packets: int = 0
    eased: int = 0  # easing steps since `heard`: 0 while it is sending
    clock: SenderClock = field(default_factory=SenderClock)
    part: PerformerPart = field(init=False)

    def __post_init__(self) -> None:
        self.part = PARTS[self.source.part](self.source)

    @property
    def identity(self) -> FeedIdentity:
        """What tells its packets from any other feed's."""
        return self.origin, self.source.name, self.device or self.sender, self.subject

    def accept(self, observation: AnyObservation, packet: Packet) -> float | None:
        """Note an arrival, and return the seconds to step by. None for a duplicate or late one."""
        waited, stamp = (packet.time - self.heard) / SECOND, observation.stamp
        if stamp is None:
            stamp = observation.timecode.seconds()
        if stamp is not None and self.source.exact_clock:
            seconds: float | None = self.clock.exact_step(stamp, waited)
        else:
            seconds = self.clock.step(stamp, zlib.crc32(packet.data), waited)
        if seconds is None:
            return None
        if self.eased:  # the easing steps have already spent the silence
            seconds = min(seconds, _EASING_STEP / SECOND)
        self.heard, self.sender, self.eased = packet.time, packet.sender, 0
        self.packets += 1
        if observation.skipped:
            self.clock.lost += observation.skipped
        return seconds

    def next_easing(self, tuning: Tuning) -> int | None:
        """Return when silence calls for an easing step, or None once the part is at rest."""
        if self.eased and self.part.presence.at_rest(self._own(tuning.face_loss)):
            return None
        silence = round(self.source.timeouts(tuning).silence * SECOND)
        return self.heard + silence + self.eased * _EASING_STEP

    def expiry(self, tuning: Tuning) -> int:
        """Return when it is to be forgotten, unless it sends again."""
        return self.heard + round(self.source.timeouts(tuning).idle * SECOND)

    def is_silent(self, now: int) -> bool:
        """Whether it is not pacing the poses: it eases, or it is a body that may only be slow."""
        return bool(self.eased) or (self.source.fitted and now >= self.heard + SILENCE)

    def ease(self, loss: FaceLoss) -> None:
        """Take the part one step on its way to rest."""
        loss = self._own(loss)
        # The silence counts toward the hold, but never past it: that would be a jump.
        seconds = min(SILENCE_SECONDS, loss.hold) if self.tracked else _EASING_STEP / SECOND
        self.eased, self.tracked = self.eased + 1, False
        self.part.presence.lost(seconds, loss)

    def rest(self) -> None:
        """Put the part at rest at once. It glides back with its next observation."""
        self.tracked = False
        self.part.presence.lost(SILENCE_SECONDS, FaceLoss(hold=0, ease=0))

    def _own(self, loss: FaceLoss) -> FaceLoss:
        return _MOUTH_LOSS if self.source.part == "mouth" else loss
