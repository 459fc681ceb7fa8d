"""One sender's state, and the frames that it gives."""

from dataclasses import dataclass, field

from charface.engine.clock import SenderClock
from charface.engine.events import SECOND
from charface.engine.pose import Frame
from charface.engine.recipe import Recipe
from charface.face.channels import HEAD, Floats, Source
from charface.face.pipeline import Pipeline
from charface.geometry.rotations import quaternion
from charface.inputs.livelink import Packet

SILENCE_SECONDS = 0.25
SILENCE = round(SILENCE_SECONDS * SECOND)
_EASING_STEP = SECOND // 60
_TIME_STEP = 1000  # the least that frame times rise by; it survives the change to float seconds


@dataclass(slots=True)
class Performer:
    """Times are nanoseconds on the stage's clock."""

    device: bytes
    subject: str
    name: str
    sender: str
    heard: int  # when the last accepted packet arrived
    frame_time: int
    source: Source = "livelink"
    former_subject: str | None = None
    renamed: int = 0
    tracked: bool = False
    seq: int = 0
    packets: int = 0
    elapsed: float = 0.0
    eased: int = 0  # frames made up since `heard`
    clock: SenderClock = field(default_factory=SenderClock)
    pipeline: Pipeline = field(default_factory=Pipeline)

    def hear(self, packet: Packet, checksum: int, time: int, recipe: Recipe) -> Frame | None:
        """The packet's frame, or None if it is a duplicate or came late."""
        waited = (time - self.heard) / SECOND
        if packet.camera_time:
            seconds: float | None = self.clock.camera_step(*packet.camera_time, waited)
        else:
            seconds = self.clock.step(packet.time.seconds(), checksum, waited)
        if seconds is None:
            return None
        if self.packets:
            self.elapsed += seconds
        if self.eased:  # the made-up frames have already spent the silence
            seconds = min(seconds, _EASING_STEP / SECOND)
        self.heard, self.eased, self.tracked = time, 0, packet.channels is not None
        self.packets += 1
        if packet.channels is None:
            pose = self.pipeline.no_face(seconds, recipe)
        else:
            setup = recipe.setup(self.name, self.source)
            pose = self.pipeline.face(packet.channels, seconds, recipe, setup, packet.solved)
        return self._frame(time, packet, pose, recipe)

    def next_easing(self, recipe: Recipe) -> int | None:
        """When silence calls for a made-up frame. None once the face has come to rest."""
        if self.eased and self.pipeline.presence.at_rest(recipe.tuning.face_loss):
            return None
        return self.heard + SILENCE + self.eased * _EASING_STEP

    def ease(self, time: int, recipe: Recipe) -> Frame:
        # The silence counts toward the hold, but never past it: that would be a jump.
        first_step = min(SILENCE_SECONDS, recipe.tuning.face_loss.hold)
        seconds = first_step if self.tracked else _EASING_STEP / SECOND
        self.eased, self.tracked = self.eased + 1, False
        return self._frame(time, None, self.pipeline.no_face(seconds, recipe), recipe)

    def _frame(self, time: int, packet: Packet | None, pose: Floats, recipe: Recipe) -> Frame:
        self.seq += 1
        if time < self.frame_time + _TIME_STEP:
            time = self.frame_time + _TIME_STEP
        self.frame_time = time
        values, head = recipe.map(pose), quaternion(*pose.data[HEAD])
        return Frame(
            self.name,
            self.seq,
            time,
            self.elapsed,
            packet,
            self.tracked,
            recipe,
            pose,
            values,
            head,
        )
