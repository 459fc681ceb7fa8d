"""The part of the face that each of a character's controls belongs to, for patching it alone."""

from collections.abc import Iterable

from charface.face.channels import SLOT, region
from charface.targets.mapping import Mapping
from charface.targets.metahuman import axis_region

# The lids follow the gaze, and the lips the jaw, so those go together.
_PARTS = {"gaze": "eyes", "jaw": "mouth", "tongue": "mouth", "nose": "cheeks"}


def parts_of(controls: Iterable[str], mapping: Mapping) -> list[str | None]:
    """Each one's part: that of the channel that pushes it most. None if nothing can move it."""
    strongest: dict[str, tuple[float, str]] = {}
    for channel, weights in (mapping.channels | mapping.derived).items():
        name = region(channel) if channel in SLOT else "mouth"
        for control, weight in weights.items():
            strongest[control] = max(strongest.get(control, (0, "")), (abs(weight), name))
    regions = (
        strongest[each][1]
        if each in strongest
        else each in mapping.solver_axes and axis_region(each)
        for each in controls
    )
    return [_PARTS.get(name, name) if name else None for name in regions]
