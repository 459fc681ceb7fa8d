"""Decides what becomes of a recording's body packets: kept, dropped, or solved from landmarks."""

import contextlib
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import pairwise

from charface.body.pose import blend
from charface.engine.events import SECOND, Event, Packet, Restore
from charface.errors import CharfaceError
from charface.face.observation import BadPacket
from charface.inputs import vmc
from charface.offline.body_framing import Framing
from charface.offline.dropouts import list_spans
from charface.offline.options import ProcessOptions
from charface.recording.base import Recording
from charface.vision import body_source
from charface.vision.body_source import BodyFrame
from charface.vision.estimators.offline import ReadEvents, WebcamKey
from charface.vision.landmarks import Landmarks
from charface.vision.source import SOURCE as WEBCAM

_LATEST = 2.0  # seconds by which a body's packet may come after the face's of the same frame
_LONG_ABSENCE = SECOND // 2
_LOOK_AHEAD = 64  # frames, for a face's packet to find the body's on either side


def no_body_error(recording: Recording, options: ProcessOptions) -> CharfaceError:
    """Return the error for a recording that gave no body, with its likely cause."""
    where = " in that range" if options.start or options.end is not None else ""
    if options.body == "off":
        return CharfaceError("This needs a body. Give --body upper or --body full.")
    if recording.needs_tracking:
        if not options.tracks_body:
            return CharfaceError(
                f"To track the body in {recording.path}, give --body upper for someone at a desk, "
                "or --body full."
            )
        return CharfaceError(
            f"Nobody is in view in {recording.path}{where}: no body or hand was found."
        )
    if recording.opening and recording.opening.recipe.tuning.body != "off":
        return CharfaceError(
            f"{recording.path} holds no body{where}: nobody was in view, or its tracker had not "
            "started."
        )
    return CharfaceError(
        f"{recording.path} holds no body{where}. One comes from a video, from a take that was "
        "recorded with --body, or from a VMC sender."
    )


def with_body(
    events: Iterable[Event], read: ReadEvents, recording: Recording, options: ProcessOptions
) -> Iterable[Event]:
    """Return `events` with the body that `options` ask for. `read` gives them again.

    A take keeps the skeletons that were streamed, unless hindsight or another mode is asked for.
    """
    if options.body == "off":
        return _without(events, body_source.SOURCE.name, vmc.BODY_SOURCE.name)
    is_new = bool(options.body or recording.needs_tracking)
    if is_new:
        events = _warn_of_framing(events, recording, options)
    if options.smoothing == "offline" or (is_new and options.smoothing is None):
        return _warn_of_absences(_with_hindsight(events, read, options), recording)
    if is_new:
        return _warn_of_absences(_causal(events, options, recording.needs_tracking), recording)
    return events


def _warn_of_framing(
    events: Iterable[Event], recording: Recording, options: ProcessOptions
) -> Iterator[Event]:
    """Pass `events` through, and at their end say if the picture did not suit the mode."""
    framing = Framing()
    for event in events:
        if frame := _body_in(event):
            framing.add(_in_mode(frame, options))
        yield event
    recording.warn(*framing.warnings())


def _warn_of_absences(events: Iterable[Event], recording: Recording) -> Iterator[Event]:
    """Pass `events` through, and at their end say when the live webcam had no body in view."""
    absences: list[tuple[int, int]] = []
    start, was_seen = None, True
    for event in events:
        if start is None and isinstance(event, Packet):
            start = event.time
        if isinstance(event, Packet) and not event.origin and (frame := _body_in(event)):
            if frame.skeleton is None:
                since = event.time if was_seen else absences.pop()[0]
                absences.append((since, event.time))
            was_seen = frame.skeleton is not None
        yield event
    if long := [(since, until) for since, until in absences if until - since > _LONG_ABSENCE]:
        recording.warn(f"no body was in view {list_spans(long, start or 0)}")


def _without(events: Iterable[Event], *sources: str) -> Iterator[Event]:
    for event in events:
        if not (isinstance(event, Packet) and event.source in sources):
            yield _without_state(event, *sources)


def _without_state(event: Event, *sources: str) -> Event:
    if not isinstance(event, Restore):
        return event
    kept = [feed for feed in event.performers if feed.get("source") not in sources]
    return event._replace(performers=kept)


def _body_in(event: Event) -> BodyFrame | None:
    if isinstance(event, Packet) and event.source == body_source.SOURCE.name:
        with contextlib.suppress(BadPacket):  # the engine reports junk
            return BodyFrame.unpack(event.data)
    return None


def _in_mode(frame: BodyFrame, options: ProcessOptions) -> BodyFrame:
    return frame._replace(mode=options.body) if options.body in ("upper", "full") else frame


def _causal(events: Iterable[Event], options: ProcessOptions, is_video: bool) -> Iterator[Event]:
    """Run the live solver on a video, and on those frames of a take that were in another mode."""
    from charface.bodyfit.live import LiveFit  # SciPy is slow to import

    fits: dict[WebcamKey, tuple[LiveFit, float]] = {}  # each with its last frame's seconds
    for event in events:
        if isinstance(event, Packet) and (recorded := _body_in(event)):
            frame, key = _in_mode(recorded, options), (event.origin, recorded.performer)
            if is_video or frame.mode != recorded.mode:
                fit, last = fits.get(key) or (LiveFit(frame.mode), frame.seconds)
                fits[key] = fit, frame.seconds
                skeleton = fit.step(frame.landmarks, frame.seconds - last)
                event = event._replace(data=frame._replace(skeleton=skeleton).pack())
        yield event


def _with_hindsight(
    events: Iterable[Event], read: ReadEvents, options: ProcessOptions
) -> Iterator[Event]:
    """Put a solved body just before each of the face's frames, so that both show in one pose."""
    bodies: dict[WebcamKey, _SolvedBody] = {}
    for event in events:
        if not isinstance(event, Packet):
            yield _without_state(event, body_source.SOURCE.name)
            continue
        if frame := _body_in(event):
            key = event.origin, frame.performer
            if key not in bodies:
                bodies[key] = _SolvedBody(_frames_of(key, read(True), options))
            if solved := bodies[key].next_frame():
                yield event._replace(data=solved.pack())
            continue
        if bodies and event.source == WEBCAM.name:
            with contextlib.suppress(ValueError, TypeError, AttributeError):  # as for junk above
                face = Landmarks.unpack(event.data)
                body = bodies.get((event.origin, face.performer))
                frame = body.at(face.seconds) if body else None
            if frame:
                yield event._replace(source=body_source.SOURCE.name, data=frame.pack())
        yield event


def _frames_of(
    key: WebcamKey, events: Iterable[Event], options: ProcessOptions
) -> Iterator[BodyFrame]:
    for event in events:
        frame = _body_in(event)
        if frame and isinstance(event, Packet) and (event.origin, frame.performer) == key:
            yield _in_mode(frame, options)


class _SolvedBody:
    """One webcam's solved frames, handed out in step with the recording's own packets."""

    def __init__(self, frames: Iterator[BodyFrame]) -> None:
        from charface.offline import body_fitting  # SciPy is slow to import

        self._solved, self._follows = body_fitting.fit_frames(frames), body_fitting.follows
        self._ahead: deque[BodyFrame] = deque()  # from the frame whose packet was met last
        self._given = -_LATEST  # the seconds of the last frame that was handed out

    def next_frame(self) -> BodyFrame | None:
        """Return the frame for the body's next packet, unless a face's packet has had it."""
        if self._ahead:
            self._ahead.popleft()
        while len(self._ahead) < _LOOK_AHEAD and (frame := next(self._solved, None)):
            self._ahead.append(frame)
        if not self._ahead or 0 <= self._given - self._ahead[0].seconds < _LATEST:
            return None
        self._given = self._ahead[0].seconds
        return self._ahead[0]

    def at(self, seconds: float) -> BodyFrame | None:
        """Return the body at a face's frame, interpolated if its tracker skipped that."""
        for before, after in pairwise(self._ahead):
            if seconds <= before.seconds or not self._follows(before, after):
                break
            if seconds <= after.seconds:
                self._given, skeleton = seconds, after.skeleton
                if before.skeleton and skeleton:
                    fraction = (seconds - before.seconds) / (after.seconds - before.seconds)
                    skeleton = blend(before.skeleton, skeleton, fraction)
                return after._replace(seconds=seconds, skeleton=skeleton)
        return None
