"""The interface that every reader of recordings implements."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Protocol

from charface.audio.blocks import Block
from charface.engine.events import Event
from charface.errors import CharfaceError
from charface.recording.format import Opening


class Recording(Protocol):
    """A file that holds a performance, read as the engine's events.

    A reader subclasses this, sets `path` and `warnings`, implements `events`, and overrides the
    defaults that do not fit its format. Its row in `recordings.FORMATS` says which files it opens.
    All times are nanoseconds on the recording's own clock.
    """

    path: Path
    warnings: list[str]  # what is missing; complete once `events` has run to its end
    progress: float = 0.0  # the fraction of the file that `events` has read

    opening: Opening | None = None  # the settings and state that it was recorded with
    damage: Sequence[int] = ()  # the time of each event that follows missing ones
    has_sound: bool = False  # whether `events` has met audio so far
    end: int = 0  # when a live capture stopped, once `events` has run to its end

    # The daemon captured it: face and audio are stamped on arrival, and devices may drop out.
    is_live_capture: bool = False
    # Its events come from running the face tracker on its frames, which is slow.
    needs_tracking: bool = False
    # Its events' times are frame times, with no network jitter to remove.
    has_exact_times: bool = False
    no_audio_advice: str = ""  # for a user who asks for audio that it lacks

    def events(self) -> Iterator[Event]:
        """Yield the events in time order. Each call starts again from the first."""

    def audio(self) -> Iterator[Block]:
        """Yield its audio blocks, if it has any, on the clock of `events`."""
        return iter(())

    def frame_rate(self) -> float | None:
        """Return its frames a second, if it states them."""
        return None

    def shows_a_face(self) -> bool:
        """Return False if it has only a voice to make a performance from. This may take a while."""
        return True

    def describe(self) -> list[str]:
        """Return the lines that `charface info` adds for this format, once `events` has run."""
        return []

    def warn(self, *warnings: str) -> None:
        """Add to `warnings` those that are not there already, as on a second reading."""
        for warning in warnings:
            if warning not in self.warnings:
                self.warnings.append(warning)


def no_audio_error(recording: Recording) -> CharfaceError:
    """Return the error for a recording with no audio, with its likely cure."""
    damage = next((each for each in recording.warnings if each.startswith("its sound")), "")
    why = f"({damage})" if damage else recording.no_audio_advice
    return CharfaceError(f"{recording.path} has no sound. {why}".strip())
