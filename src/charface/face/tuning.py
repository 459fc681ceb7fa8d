"""The settings that change how a face moves. configs/default.toml explains each."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, PrivateAttr

from charface.face.channels import CHANNEL_INDEX, DERIVED, WEIGHTS, region
from charface.face.derived import smoothstep
from charface.util.documents import AnyCase, Document, Model, known_name, merge, validate

SCORES = "scores"  # the estimator that keeps a tracker's own channels
LEARNED = "learned"
AUTO = "auto"  # that one, except for a performer whose profile was made with the scores
SOLVER = "solver"  # the one that `solve.enabled` switches on

BodyMode = Literal["off", "upper", "full"]  # how much of the body the webcam tracks
# "upper" holds the hips and leaves the legs undriven. "full" adds the legs and travel.
TrackedMode = Literal["upper", "full"]


def _not_a_switch(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("it takes a number, not true or false")
    return value


def _weight_name(name: str) -> str:
    if name.casefold().startswith("head"):
        raise ValueError("the head is not a channel here: see the settings under [head]")
    return known_name(name, WEIGHTS, "channel")


Gain = Annotated[float, Field(ge=0, le=10), BeforeValidator(_not_a_switch)]
Seconds = Annotated[float, Field(ge=0, le=10), BeforeValidator(_not_a_switch)]
Offset = Annotated[float, Field(ge=-2, le=2), BeforeValidator(_not_a_switch)]
Hertz = Annotated[float, Field(ge=0.01, le=1000)]
WeightName = Annotated[str, AfterValidator(_weight_name)]


class OneEuro(Model):
    """One group's settings for the one-euro filter. Cutoffs are in hertz."""

    min_cutoff: Hertz
    beta: Annotated[float, Field(ge=0, le=1000)]
    d_cutoff: Hertz


class WebcamSmoothing(Model):
    """The filters of a webcam, which is noisier than a phone and has half as many frames."""

    blink: OneEuro = OneEuro(min_cutoff=1.5, beta=15.0, d_cutoff=10.0)
    mouth: OneEuro = OneEuro(min_cutoff=0.8, beta=6.0, d_cutoff=8.0)
    gaze: OneEuro = OneEuro(min_cutoff=0.5, beta=4.0, d_cutoff=3.0)
    brows: OneEuro = OneEuro(min_cutoff=0.5, beta=3.0, d_cutoff=3.0)
    head: OneEuro = OneEuro(min_cutoff=0.5, beta=8.0, d_cutoff=3.0)


class Smoothing(Model):
    """The live filters, by group of channels."""

    mode: Annotated[Literal["live", "off"], AnyCase] = "live"
    # A low d_cutoff keeps the filter open just after a blink, so the lid settles at once.
    blink: OneEuro = OneEuro(min_cutoff=3.0, beta=70.0, d_cutoff=0.8)
    mouth: OneEuro = OneEuro(min_cutoff=0.2, beta=10.0, d_cutoff=15.0)
    gaze: OneEuro = OneEuro(min_cutoff=0.5, beta=15.0, d_cutoff=6.0)
    brows: OneEuro = OneEuro(min_cutoff=0.3, beta=10.0, d_cutoff=6.0)
    head: OneEuro = OneEuro(min_cutoff=0.5, beta=20.0, d_cutoff=4.0)
    webcam: WebcamSmoothing = WebcamSmoothing()


class Mirror(Model, extra="allow"):
    """Whom to mirror. Any source's name is a key, and one that is not listed is not mirrored."""

    __pydantic_extra__: dict[str, bool] = Field(init=False)
    livelink: bool = False
    webcam: bool = False
    performers: dict[Annotated[str, Field(max_length=300)], bool] = Field(
        default_factory=dict, max_length=1000
    )

    def applies(self, performer: str, source: str) -> bool:
        """Return whether to mirror. A performer's own entry overrules their source's."""
        return self.performers.get(performer, dict(self).get(source, False))


class SwapSides(Model, extra="allow"):
    """The sources whose weights have left and right the wrong way round, by their names."""

    __pydantic_extra__: dict[str, bool] = Field(init=False)

    def applies(self, source: str) -> bool:
        """Return whether to swap this source's sides."""
        return self.__pydantic_extra__.get(source, False)


class SoundOffset(Model, extra="allow"):
    """Seconds by which each source's face arrives later than the microphone's sound."""

    __pydantic_extra__: dict[str, Offset] = Field(init=False)

    def of(self, source: str) -> float:
        """Return this source's offset, or 0 if it has none."""
        return self.__pydantic_extra__.get(source, 0.0)


class Gains(Model):
    """Factors on the weights, by region and by single channel."""

    brows: Gain = 1.0
    eyes: Gain = 1.0
    gaze: Gain = 1.0
    cheeks: Gain = 1.0
    nose: Gain = 1.0
    mouth: Gain = 1.0
    jaw: Gain = 1.0
    tongue: Gain = 1.0
    channels: dict[WeightName, Gain] = Field(default_factory=dict)


REGIONS = tuple(name for name in Gains.model_fields if name != "channels")
_SOLVABLE = tuple(name for name in REGIONS if name != "tongue")  # it has no landmarks


class Derived(Model):
    """Strengths of the derived channels."""

    lips_together: Gain = 1.0
    lid_follow: Gain = 1.0
    lid_press: Gain = 1.0


class HeadAxis(Model):
    """The factor on one of the head's angles, and its direction."""

    gain: Gain = 1.0
    invert: bool = False


class HeadGains(Model):
    """Factors on the head's angles."""

    yaw: HeadAxis = HeadAxis()
    pitch: HeadAxis = HeadAxis()
    roll: HeadAxis = HeadAxis()

    def signed(self) -> tuple[float, ...]:
        """Return the factors on yaw, pitch and roll, negative where inverted."""
        return tuple(-a.gain if a.invert else a.gain for a in (self.yaw, self.pitch, self.roll))


class FaceLoss(Model):
    """Seconds for which a lost part is held, eases to neutral, and glides back."""

    hold: Seconds = 0.3
    ease: Seconds = 0.5
    come_back: Seconds = 0.25

    def remaining(self, lost_for: float) -> float:
        """Return the weight, 0 to 1, of the last pose, `lost_for` seconds after it was lost."""
        return 1 - smoothstep((lost_for - self.hold) / max(self.ease, 1e-9))


Strength = Annotated[float, Field(ge=0, le=2), BeforeValidator(_not_a_switch)]


class LipSync(Model):
    """How speech moves a face."""

    enabled: bool = False
    jaw_strength: Strength = 1.0
    lip_strength: Strength = 1.0
    liveliness: Strength = 1.0  # of the blinks, gaze, brows and head: 0 is off
    seed: Annotated[int, Field(ge=0, lt=2**32), BeforeValidator(_not_a_switch)] = 0
    performer: Annotated[str, Field(max_length=300)] = ""  # whose voice it is; "" is the first face


SolvedRegion = Annotated[
    str, AfterValidator(lambda name: known_name(name, _SOLVABLE, "region")), AnyCase
]


class Solve(Model):
    """The settings of the estimator that fits the rig."""

    enabled: bool = False  # another spelling of face = "solver": see `Tuning.changed`
    regions: list[SolvedRegion] = Field(default=list(_SOLVABLE), min_length=1)


class Tuning(Model):
    """All the settings that decide how observations become poses."""

    nested_names = tuple(f"gains.channels.{name}" for name in WEIGHTS)

    blend: Annotated[Literal["soft", "sum"], AnyCase] = "soft"
    face: Annotated[str, AnyCase] = SCORES
    body: Annotated[BodyMode, AnyCase] = "off"
    body_performer: Annotated[str, Field(max_length=300)] = ""  # see `engine/body_host.py`
    vmc_body: bool = True  # take a VMC sender's body as well as its face
    smoothing: Smoothing = Smoothing()
    mirror: Mirror = Mirror()
    swap_sides: SwapSides = SwapSides()
    sound_offset: SoundOffset = SoundOffset()
    gains: Gains = Gains()
    derived: Derived = Derived()
    head: HeadGains = HeadGains()
    face_loss: FaceLoss = FaceLoss()
    lip_sync: LipSync = LipSync()
    solve: Solve = Solve()
    _before_solver: str = PrivateAttr(SCORES)  # the estimator that `solve.enabled` displaced

    def changed(self, changes: Document, origin: object) -> Self:
        """Return a copy with `changes` laid over it. `origin` names them in errors.

        `face` alone decides the estimator. A change of `solve.enabled` stands for one of `face`,
        unless that changes too. Switching it off undoes switching it on, and else gives the scores.
        """
        new = validate(type(self), merge(self.model_dump(), changes), origin)
        face = new.face
        before = self._before_solver if face == self.face else SCORES
        if face == self.face and new.solve.enabled != self.solve.enabled:
            face, before = (SOLVER, face) if new.solve.enabled else (before, SCORES)
        solve = new.solve.model_copy(update={"enabled": face == SOLVER})
        new = new.model_copy(update={"face": face, "solve": solve})
        new._before_solver = before  # noqa: SLF001
        return new

    def gain(self, channel: str) -> float:
        """Return the factor on one of a pose's channels."""
        gains, derived = self.gains, self.derived
        if channel == "LipsTogether":
            # Lips that met must still meet in a toned-down mouth, so only 0 switches this off.
            if gains.mouth == 0:
                return 0.0
            return derived.lips_together * gains.channels.get("MouthClose", 1.0)
        if channel in DERIVED:
            return derived.lid_press if channel.startswith("LidPress") else derived.lid_follow
        if CHANNEL_INDEX[channel] < len(WEIGHTS):
            return float(getattr(gains, region(channel))) * gains.channels.get(channel, 1.0)
        return 1.0
