"""The bridge's modules that know no Blender, loaded without its `__init__`, which does."""

import importlib
import math
import sys
import time
import types

from charface import __version__ as VERSION  # noqa: N812
from tests.support import ROOT

_package = sys.modules["bridge_alone"] = types.ModuleType("bridge_alone")
_package.__path__ = [str(ROOT / "blender_bridge")]
link = importlib.import_module("bridge_alone.live.link")
peaks = importlib.import_module("bridge_alone.live.peaks")
gltf_json = importlib.import_module("bridge_alone.common.gltf_json")
stored_json = importlib.import_module("bridge_alone.common.stored_json")
vrm = importlib.import_module("bridge_alone.live.vrm")
address = importlib.import_module("bridge_alone.ui.address")
tables = importlib.import_module("bridge_alone.timeline.tables")


class BoardLink(link.Link):
    """The bridge's link, which keeps asking for Ada on a face board as its planner would."""

    def __init__(self, host, port, key):
        super().__init__(host, port, key, VERSION, local=host.startswith("127."))
        self.plan, self._asked = None, -math.inf

    def drain(self):
        """The new frames, by performer."""
        frames = super().drain()
        self.collect_replies()
        if not self.status:
            self._asked = -math.inf
        elif time.monotonic() > self._asked + 2:
            self._asked = time.monotonic()
            axes = dict(zip(self.status["controls"], self.status["ranges"], strict=True))
            self.request(
                "character", self._keep, 5, character={"board_axes": axes}, performers=["Ada"]
            )
        return {performer: each for (performer, _), each in frames.items()}

    def _keep(self, reply):
        if "error" not in reply:
            self.plan = reply
