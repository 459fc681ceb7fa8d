"""A guided calibration, run in the background while the page shows its cues."""

import threading

import numpy as np

from charface.calibration.guide import Cue, guide, profile_in_force, put_in_force
from charface.documents import Document
from charface.errors import CharfaceError
from charface.face.channels import POSE, SLOT
from charface.face.profile import Profile
from charface.wire.connection import Connection

# A step can ask for two things in turn. The head shows the first.
_SECOND_HALVES = ("JawRight", "MouthRight", "MouthFunnel", "MouthRoll", "TongueOut", "JawForward")
_MANY_WEAK = 20


class CalibrationSession:
    def __init__(self, daemon: Connection, performer: str, neutral_only: bool, pace: float) -> None:
        self.shown: Document = {"prompt": "Get ready", "note": "", "step": 0, "steps": 0}
        self.example = np.zeros(len(POSE))  # the pose that is asked for
        self.cancelled = False
        arguments = daemon, profile_in_force(daemon, performer), neutral_only, pace
        threading.Thread(target=self._run, args=arguments, daemon=True).start()

    def _run(self, daemon: Connection, base: Profile, neutral_only: bool, pace: float) -> None:
        try:
            for cue in guide(daemon, base, neutral_only, pace):
                if self.cancelled:
                    return
                if isinstance(cue, Cue):
                    pose = np.zeros(len(POSE))
                    pose[[SLOT[n] for n in cue.channels if not n.startswith(_SECOND_HALVES)]] = 0.85
                    self.example, self.shown = pose, cue._asdict()
                else:
                    path = put_in_force(daemon, cue.profile)
                    weak = f"Weak, so not rescaled: {', '.join(cue.weak)}. Bigger poses may help. "
                    note = f"{weak * bool(cue.weak)}To undo, delete {path} and restart the daemon."
                    prompt = "Partly calibrated" if len(cue.weak) > _MANY_WEAK else "Calibrated"
                    self.shown = {"prompt": prompt, "note": note, "done": True}
        except CharfaceError as error:
            self.shown = {"prompt": "Not calibrated", "note": str(error), "done": True}
