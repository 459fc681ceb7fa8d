"""Channels that ARKit does not measure, worked out from those that it does."""

from charface.channels import SIDES, SLOT

# MouthClose / JawOpen is mostly noise when the jaw is nearly shut.
_LIP_FADE_JAW = 0.05
_FIRM_BLINK = 0.8

_JAW, _CLOSE = SLOT["JawOpen"], SLOT["MouthClose"]
_EYES = [[SLOT[f"Eye{part}{side}"] for part in ("Blink", "LookUp", "LookDown")] for side in SIDES]


def smoothstep(x: float) -> float:
    """0 up to x = 0, 1 from x = 1, and no kink at either end."""
    return 0.0 if x <= 0 else 1.0 if x >= 1 else x * x * (3 - 2 * x)


def derive(channels: list[float], gains: list[float]) -> list[float]:
    """The values of `channels.DERIVED`, before their own strengths."""
    jaw, close = channels[_JAW], channels[_CLOSE]
    # Epic's rule. Gains stay out of it: a smaller jaw must not seal the lips.
    derived = [min(close / jaw, 1.0) * smoothstep(jaw / _LIP_FADE_JAW) if jaw > 0 else 0.0]
    for blink, up, down in _EYES:
        shut = min(channels[blink] * gains[blink], 1.0)
        # Fading with the blink keeps a raised lid from holding a closing eye open.
        follow = (channels[up] * gains[up] - channels[down] * gains[down]) * (1 - shut)
        press = smoothstep((shut - _FIRM_BLINK) / (1 - _FIRM_BLINK))
        derived += (follow, 0.0, press) if follow > 0 else (0.0, -follow, press)
    return derived
