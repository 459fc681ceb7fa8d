"""The requests about takes: start, stop, list, mark, rename, delete, restore and bake."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from charface.daemon import take_folder
from charface.daemon.recorder import Recorder
from charface.daemon.rpc import Arguments, DeferredReply, in_background
from charface.daemon.uploads import Uploads
from charface.engine.engine import Engine
from charface.engine.events import SECOND
from charface.offline.bake_job import BakeChoices, BakeJob
from charface.recording import take_moves
from charface.recording.marks import MarkChange
from charface.settings import Settings
from charface.wire import ops


class StartArguments(Arguments):
    """The arguments of `record_start`."""

    slate: str | None = None
    phones: bool | None = None


class TakeArguments(Arguments):
    """Names a take. With `id`, the name must still be that recording's."""

    take: str
    id: str | None = None


class MarkArguments(TakeArguments, MarkChange, extra="ignore"):
    """The arguments of `mark`."""


class RenameArguments(TakeArguments):
    """The arguments of `rename_take`."""

    name: str


class RestoreArguments(Arguments):
    """The arguments of `restore_take`. With no key, it is the last take to be deleted."""

    key: str | None = None


class BakeArguments(Arguments, BakeChoices):
    """The arguments of `bake`."""

    id: str | None = None
    upload: str | None = None
    characters: str | None = None  # an upload: a msgpack list of descriptions


@dataclass(frozen=True)
class TakeHandlers:
    """Handles the requests about takes. All disk work runs off the loop's thread."""

    recorder: Recorder
    engine: Engine
    settings: Settings
    video_outcome: Callable[[int], str | None]
    uploads: Uploads = field(default_factory=Uploads)

    def start(self, given: StartArguments, now: int) -> DeferredReply[ops.RecordStartReply]:
        """Start a take, and reply once its file is open."""

        def started(opened: tuple[Path, int]) -> ops.RecordStartReply:
            self.recorder.cue_phones()
            return {"take": opened[0].name, "time": now / SECOND}

        return DeferredReply(self.recorder.start(given.slate, now, given.phones).opened, started)

    def stop(self, given: Arguments, now: int) -> DeferredReply[ops.RecordStopReply]:
        """Stop the take, and reply once it is safely written."""
        writer, began = self.recorder.stop(), self.recorder.began
        is_empty = not self.recorder.has_input

        def saved() -> ops.RecordStopReply:
            path = writer.wait()
            emptiness = f"Nothing was sending, so {path.name} is empty" if is_empty else None
            warnings = filter(None, [emptiness, writer.rescue(), self.video_outcome(began)])
            return {
                "take": take_folder.listed_name(self.recorder.folder, path),
                "id": writer.id,
                "path": str(path),
                "dropped": writer.dropped,
                "empty": is_empty,
                "warning": ". ".join(warnings) or None,
            }

        return DeferredReply(in_background(saved))

    def takes(self, given: Arguments, now: int) -> DeferredReply[ops.TakesReply]:
        """List the take folder."""
        folder, webcam = self.recorder.folder, self.settings.webcam.name
        return DeferredReply(in_background(lambda: take_folder.describe(folder, webcam)))

    def take(self, given: TakeArguments, now: int) -> DeferredReply[ops.TakeReply]:
        """Name one take's performers, and give its length."""
        webcam = self.settings.webcam.name
        return DeferredReply(in_background(lambda: take_folder.outline(self._find(given), webcam)))

    def mark(self, given: MarkArguments, now: int) -> DeferredReply[ops.MarkReply]:
        """Change a take's mark."""
        return DeferredReply(in_background(lambda: take_folder.mark(self._find(given), given)))

    def rename(self, given: RenameArguments, now: int) -> DeferredReply[ops.MovedTakeReply]:
        """Rename a take."""
        being_recorded = self.recorder.open_files()

        def rename() -> ops.MovedTakeReply:
            path = take_moves.rename_take(self._find(given), given.name, being_recorded)
            return {"take": take_folder.listed_name(self.recorder.folder, path)}

        return DeferredReply(in_background(rename))

    def delete(self, given: TakeArguments, now: int) -> DeferredReply[ops.DeleteTakeReply]:
        """Move a take to the bin."""
        being_recorded = self.recorder.open_files()

        def delete() -> ops.DeleteTakeReply:
            deleted = take_moves.delete_take(self._find(given), being_recorded)
            return take_folder.deleted_reply(deleted)

        return DeferredReply(in_background(delete))

    def restore(self, given: RestoreArguments, now: int) -> DeferredReply[ops.MovedTakeReply]:
        """Bring a take back from the bin."""
        folder = self.recorder.folder
        return DeferredReply(in_background(lambda: take_folder.restore(folder, given.key)))

    def bake(self, given: BakeArguments, now: int) -> DeferredReply[ops.BakeReply]:
        """Process a take or an upload into animation, in a child process."""
        recipe = self.engine.recipe
        content = self.uploads.take(given.upload) if given.upload else None
        characters = self.uploads.take(given.characters) if given.characters else None

        def bake() -> bytes:
            job = BakeJob.of(given, recipe, self.settings.webcam, self.settings.dna, characters)
            if content is not None:
                return take_folder.bake_upload(given.take, content, job)
            return take_folder.bake(self._find(given), job)

        return DeferredReply(in_background(bake), bytes)

    def _find(self, given: TakeArguments | BakeArguments) -> Path:
        return take_folder.find(self.recorder.folder, given.take, given.id)
