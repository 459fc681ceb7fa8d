"""The settings that change how a face moves. configs/default.toml explains each."""

from typing import Annotated, Literal, get_args

from pydantic import AfterValidator, BeforeValidator, Field

from charface.documents import Model, known_name
from charface.face.channels import WEIGHTS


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
Hertz = Annotated[float, Field(ge=0.01, le=1000)]
WeightName = Annotated[str, AfterValidator(_weight_name)]
AnyCase = BeforeValidator(lambda word: word.strip().lower() if isinstance(word, str) else word)


class OneEuro(Model):
    min_cutoff: Hertz
    beta: Annotated[float, Field(ge=0, le=1000)]
    d_cutoff: Hertz


class WebcamSmoothing(Model):
    """A webcam is noisier than a phone, and has half as many frames to follow a motion with."""

    blink: OneEuro = OneEuro(min_cutoff=1.5, beta=15.0, d_cutoff=10.0)
    mouth: OneEuro = OneEuro(min_cutoff=0.8, beta=6.0, d_cutoff=8.0)
    gaze: OneEuro = OneEuro(min_cutoff=0.5, beta=4.0, d_cutoff=3.0)
    brows: OneEuro = OneEuro(min_cutoff=0.5, beta=3.0, d_cutoff=3.0)
    head: OneEuro = OneEuro(min_cutoff=0.5, beta=8.0, d_cutoff=3.0)


class Smoothing(Model):
    mode: Annotated[Literal["live", "off"], AnyCase] = "live"
    # A low d_cutoff keeps the filter open just after a blink, so the lid settles at once.
    blink: OneEuro = OneEuro(min_cutoff=3.0, beta=70.0, d_cutoff=0.8)
    mouth: OneEuro = OneEuro(min_cutoff=0.2, beta=10.0, d_cutoff=15.0)
    gaze: OneEuro = OneEuro(min_cutoff=0.5, beta=15.0, d_cutoff=6.0)
    brows: OneEuro = OneEuro(min_cutoff=0.3, beta=10.0, d_cutoff=6.0)
    head: OneEuro = OneEuro(min_cutoff=0.5, beta=20.0, d_cutoff=4.0)
    webcam: WebcamSmoothing = WebcamSmoothing()


class Mirror(Model):
    livelink: bool = False
    webcam: bool = False
    performers: dict[Annotated[str, Field(max_length=300)], bool] = Field(
        default_factory=dict, max_length=1000
    )


class Gains(Model):
    brows: Gain = 1.0
    eyes: Gain = 1.0
    gaze: Gain = 1.0
    cheeks: Gain = 1.0
    nose: Gain = 1.0
    mouth: Gain = 1.0
    jaw: Gain = 1.0
    tongue: Gain = 1.0
    channels: dict[WeightName, Gain] = Field(default_factory=dict)


class Derived(Model):
    lips_together: Gain = 1.0
    lid_follow: Gain = 1.0
    lid_press: Gain = 1.0


class HeadAxis(Model):
    gain: Gain = 1.0
    invert: bool = False


class Head(Model):
    yaw: HeadAxis = HeadAxis()
    pitch: HeadAxis = HeadAxis()
    roll: HeadAxis = HeadAxis()


class FaceLoss(Model):
    hold: Seconds = 0.3
    ease: Seconds = 0.5
    come_back: Seconds = 0.25


Region = Literal["brows", "eyes", "gaze", "cheeks", "nose", "mouth", "jaw"]


class Solve(Model):
    enabled: bool = False
    regions: list[Annotated[Region, AnyCase]] = Field(default=list(get_args(Region)), min_length=1)


class Tuning(Model):
    blend: Annotated[Literal["soft", "sum"], AnyCase] = "soft"
    smoothing: Smoothing = Smoothing()
    mirror: Mirror = Mirror()
    gains: Gains = Gains()
    derived: Derived = Derived()
    head: Head = Head()
    face_loss: FaceLoss = FaceLoss()
    solve: Solve = Solve()
