"""Every source. A new protocol is one module with a `Source`, and one row here."""

from charface.face.source import Sources
from charface.inputs import livelink
from charface.webcam import source as webcam

SOURCES: Sources = {
    "livelink": livelink.SOURCE,
    "webcam": webcam.SOURCE,
}
