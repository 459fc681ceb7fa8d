"""A guided calibration, run in the background while the page shows its cues."""

import threading

import numpy as np

from charface.calibration.guide import Cue, guide, profile_in_force, put_in_force
from charface.calibration.learn import CalibrationResult
from charface.errors import CharfaceError
from charface.face.channels import CHANNEL_INDEX, POSE
from charface.face.profile import Profile
from charface.monitor.wording import in_page_words
from charface.util.documents import Document
from charface.wire.connection import Connection

# A step can ask for two things in turn. The head shows the first.
_SECOND_HALVES = ("JawRight", "MouthRight", "MouthFunnel", "MouthRoll", "TongueOut", "JawForward")
_MANY_WEAK = 20
_TAB_TIMEOUT = 10  # seconds; a tab that has not fetched a cue by then has crashed or frozen


class CalibrationSession:
    """Runs a calibration, but only while the tab that began it keeps polling."""

    def __init__(
        self, daemon: Connection, performer: str, neutral_only: bool, pace: float, tab: str
    ) -> None:
        self.shown: Document = {"prompt": "Get ready", "note": "", "step": 0, "steps": 0}
        self.example = np.zeros(len(POSE))  # the pose that is asked for
        self.tab, self.cancelled = tab, False
        self._daemon, self._seen = daemon, threading.Event()
        self._storing = threading.Lock()
        arguments = profile_in_force(daemon, performer), neutral_only, pace
        threading.Thread(target=self._run, args=arguments, daemon=True).start()

    @property
    def running(self) -> bool:
        """Whether it has neither finished nor been cancelled."""
        return not (self.cancelled or self.shown.get("done"))

    def seen_by(self, tab: str) -> None:
        """Note that a tab has fetched the current cue."""
        if tab == self.tab:
            self._seen.set()

    def cancel(self) -> None:
        """Stop, so that nothing is stored after this returns. A finished one stays."""
        with self._storing:
            if self.running:
                self.cancelled = True
        self._seen.set()

    def _run(self, base: Profile, neutral_only: bool, pace: float) -> None:
        try:
            for step in guide(self._daemon, base, neutral_only, pace):
                if isinstance(step, Cue):
                    self._show(step)
                self._await_tab()
                with self._storing:
                    if self.cancelled:
                        return
                    if isinstance(step, CalibrationResult):
                        self._store(step)
        except CharfaceError as error:
            note = in_page_words(str(error))
            self.shown = {"prompt": "Not calibrated", "note": note, "done": True}

    def _show(self, cue: Cue) -> None:
        pose = np.zeros(len(POSE))
        pose[
            [CHANNEL_INDEX[name] for name in cue.channels if not name.startswith(_SECOND_HALVES)]
        ] = 0.85
        self.example, self.shown = pose, cue._asdict()

    def _await_tab(self) -> None:
        self._seen.clear()
        if not (self.cancelled or self._seen.wait(_TAB_TIMEOUT)):
            self.cancel()

    def _store(self, result: CalibrationResult) -> None:
        put_in_force(self._daemon, result.profile)
        note = ""
        if result.weak:
            note = f"Weak, so not rescaled: {', '.join(result.weak)}. Bigger poses may help."
        prompt = "Partly calibrated" if len(result.weak) > _MANY_WEAK else "Calibrated"
        stored_for = result.profile.performer
        self.shown = {"prompt": prompt, "note": note, "done": True, "stored_for": stored_for}
