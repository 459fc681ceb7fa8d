"""Head rotation relative to a rest pose.

Angles are Live Link Face's, in radians: yaw toward the performer's left, then pitch up, then
roll toward the right shoulder. Quaternions are (w, x, y, z) in character space: Z up, facing -Y.
"""

from dataclasses import dataclass, field
from math import asin, atan2, cos, sin

from charface.pipeline.derived import smoothstep

Quaternion = tuple[float, float, float, float]

REST_FRAMES = 30


def quaternion(yaw: float, pitch: float, roll: float) -> Quaternion:
    """Rz(yaw) Rx(-pitch) Ry(-roll)."""
    cz, sz = cos(yaw / 2), sin(yaw / 2)
    cx, sx = cos(pitch / 2), -sin(pitch / 2)
    cy, sy = cos(roll / 2), -sin(roll / 2)
    return (
        cz * cx * cy - sz * sx * sy,
        cz * sx * cy - sz * cx * sy,
        cz * cx * sy + sz * sx * cy,
        cz * sx * sy + sz * cx * cy,
    )


def _angles_between(rest: Quaternion, now: Quaternion) -> list[float]:
    """Yaw, pitch and roll of rest^-1 now: the turn as seen from the resting head."""
    a, b, c, d = rest
    e, f, g, h = now
    w = a * e + b * f + c * g + d * h
    x = a * f - b * e - c * h + d * g
    y = a * g + b * h - c * e - d * f
    z = a * h - b * g + c * f - d * e
    down = 2 * (w * x + y * z)
    return [
        atan2(2 * (w * z - x * y), 1 - 2 * (x * x + z * z)),
        -asin(down if -1 < down < 1 else round(down)),
        -atan2(2 * (w * y - x * z), 1 - 2 * (x * x + y * y)),
    ]


@dataclass(slots=True)
class HeadRest:
    """Learns where the head rests, so that a camera set low does not tip the character back."""

    frames: int = 0
    total: list[float] = field(default_factory=lambda: [0.0, 0.0, 0.0])
    angles: list[float] | None = None
    former: list[float] | None = None  # the rest pose that re-centring glides away from
    rotation: Quaternion = (1.0, 0.0, 0.0, 0.0)
    given: list[float] | None = None  # the rest pose that a profile last gave

    def adopt(self, given: list[float] | None) -> None:
        """Use a profile's rest pose, until the next re-centring."""
        self.given = given
        if given is None:
            self.recentre()
        else:
            self.frames, self.angles, self.rotation = REST_FRAMES, given, quaternion(*given)

    def recentre(self) -> None:
        self.frames, self.total, self.former = 0, [0.0, 0.0, 0.0], self.angles

    def learn(self, angles: list[float]) -> None:
        """Take one more tracked frame into the average."""
        self.frames += 1
        self.total = [total + angle for total, angle in zip(self.total, angles, strict=True)]
        mean = [total / self.frames for total in self.total]
        share = smoothstep(self.frames / REST_FRAMES)
        pairs = zip(self.former or mean, mean, strict=True)
        self.angles = [old + (new - old) * share for old, new in pairs]
        self.rotation = quaternion(*self.angles)

    def relative(self, yaw: float, pitch: float, roll: float) -> list[float]:
        return _angles_between(self.rotation, quaternion(yaw, pitch, roll))
