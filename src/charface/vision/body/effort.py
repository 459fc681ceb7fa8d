"""How much work the tracker spends on a frame: live, and from a file."""

from typing import Literal, NamedTuple

Quality = Literal["live", "file"]


class Effort(NamedTuple):
    """What a quality stands for."""

    full_hands: int  # with more hands in view, the lite network takes them, at half the cost
    mirrored_look: bool  # whether the pose network also sees each frame flipped
    optical_flow: bool  # whether the pose network skips every other frame of a slow body
    search_every: float  # seconds between runs of a detector, while something is lost
    small_hand: float  # pixels of its crop. A smaller one shows little, and gets less work


EFFORTS: dict[Quality, Effort] = {
    "live": Effort(1, False, True, 0.19, 112),
    "file": Effort(2, True, False, 0.06, 0),
}
