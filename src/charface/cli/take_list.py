"""The command takes: it lists, finds, renames, deletes and restores recordings."""

import os
import re
import sys
import unicodedata
from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from charface.cli.common import new_app
from charface.cli.progress import progress_bar
from charface.errors import CharfaceError, printable
from charface.recording import take_moves
from charface.recording.recordings import looks_like_a_recording
from charface.recording.take_index import TakeEntry, list_takes, marks_of_listed, remember
from charface.settings import load_settings
from charface.util.rescue import rescue_folder

app = new_app()

_MANAGING = "Managing takes"  # the heading of these in --help


def _option(metavar: str | None, meaning: str, *flags: str) -> typer.models.OptionInfo:
    option: typer.models.OptionInfo = typer.Option(
        *flags, metavar=metavar, help=meaning, rich_help_panel=_MANAGING
    )
    return option


@app.command()
def takes(
    folder: Annotated[Path | None, typer.Argument(help="The settings', if left out.")] = None,
    config: Annotated[Path | None, typer.Option(metavar="FILE", help="The settings.")] = None,
    input_fps: Annotated[
        str | None, typer.Option(metavar="N", help="The frame rate of a file that states none.")
    ] = None,
    search: Annotated[
        str, typer.Option(metavar="WORDS", help="In the name, date, slate, performers or note.")
    ] = "",
    good: Annotated[bool, typer.Option("--good", help="Only those marked as good.")] = False,
    rename: Annotated[str | None, _option("TAKE", "Rename it, with its mark and video.")] = None,
    to: Annotated[str | None, _option("NAME", "The new name, for --rename.")] = None,
    delete: Annotated[list[str] | None, _option("TAKE", "Move it to the folder's bin.")] = None,
    undo: Annotated[bool, _option(None, "Bring back the last deleted take.", "--undo")] = False,
    restore: Annotated[str | None, _option("TAKE", "Bring back this deleted take.")] = None,
    deleted: Annotated[bool, _option(None, "List what the bin holds.", "--deleted")] = False,
) -> None:
    """List the recordings in a folder, oldest first. Or rename, delete or restore one."""
    if (rename is None) != (to is None):
        raise CharfaceError("--rename and --to go together: --rename TAKE --to NAME")
    jobs = rename is not None, delete, undo, restore is not None, deleted, search or good
    if sum(map(bool, jobs)) > 1:
        raise CharfaceError("Do one at a time: find, --rename, --delete, --undo or --restore")
    folders = [folder] if folder else [load_settings(config).takes.path(), rescue_folder()]
    folders = list(dict.fromkeys(folders))
    if folder:
        folder.stat()
    if rename is not None and to is not None:
        path = _find(rename, folders)
        print(printable(f"Renamed {path.name} to {take_moves.rename_take(path, to).name}"))
    elif delete:
        _delete([_find(name, folders) for name in delete])
    elif undo or restore is not None:
        _restore(restore, folders)
    elif deleted:
        _print_deleted(folders)
    else:
        _print_lists(folders, _rate_of(input_fps), search, good)


def _rate_of(typed: str | None) -> float | None:
    if typed is None:
        return None
    from charface.offline.resample import parse_fps  # a list of known takes needs no processing

    return parse_fps(typed)


def _find(take: str, folders: list[Path]) -> Path:
    """A recording by its name in one of the folders, where .mcap may be left out, or its path."""
    if Path(take).name == take:
        places = [folder / name for folder in folders for name in (take, f"{take}.mcap")]
    else:
        places = [Path(take)]
    for path in places:
        if path.name not in ("", "..") and looks_like_a_recording(path):
            # As the disk spells it, since Windows finds it in any letter case.
            return path.absolute() if path.is_symlink() else path.resolve()
    raise CharfaceError(f"{places[0].parent} has no recording {places[0].name!r:.80}")


def _delete(paths: list[Path]) -> None:
    for path in paths:
        if os.path.lexists(path):  # or it went with its take
            kept = f"It stays in {take_moves.delete_take(path).bin} until you empty that"
            undo = f'charface takes "{path.parent}" --restore "{path.name}"'
            print(printable(f"Deleted {path.name}. {kept}. To undo: {undo}"))


def _print_deleted(folders: list[Path]) -> None:
    binned = take_moves.deleted_takes(*folders)
    if bins := dict.fromkeys(str(each.bin.absolute()) for each in binned):
        print(printable(f"In {' and '.join(bins)}, until you empty that:"), file=sys.stderr)
    lines = [f"{each.path.name}  deleted {_date(each.time)}" for each in reversed(binned)]
    print(*map(printable, lines or [f"No deleted takes in {folders[0]}"]), sep="\n")


def _restore(name: str | None, folders: list[Path]) -> None:
    binned = take_moves.deleted_takes(*folders)
    if name is not None:
        wanted = Path(name).name
        binned = [each for each in binned if each.path.name in (wanted, f"{wanted}.mcap")]
    if not binned:
        which = "" if name is None else f" {name!r:.80}"
        raise CharfaceError(f"{folders[0]} has no deleted take{which}")
    path = take_moves.restore_take(binned[0])
    renamed = "" if path.name == binned[0].path.name else f" as {path.name}: its name was taken"
    print(printable(f"Restored {binned[0].path.name}{renamed}"))


def _print_lists(folders: list[Path], rate: float | None, search: str, good: bool) -> None:
    folder, *rescued = folders
    if lines := _lines(folder, rate, search, good):
        # Not on standard output, where scripts count on a line for each take.
        print(printable(f"In {folder.absolute()}:"), file=sys.stderr)
    none = f"No {'such ' if search or good else ''}recordings in {folder}"
    print("\n".join(map(printable, lines or [none])))
    for other in rescued:
        if lines := _lines(other, rate, search, good):
            print("", *map(printable, [f"Rescued, in {other}:", *lines]), sep="\n")


def _folded(text: str) -> str:
    """Drop case and accents, as the page's search does."""
    return re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text).casefold())


def _lines(folder: Path, rate: float | None, search: str, good: bool) -> list[str]:
    entries = list_takes(folder) if folder.exists() else {}
    marks = marks_of_listed(entries)
    entries = {path: entry for path, entry in entries.items() if marks[path].good or not good}
    errors = _add_details(folder, entries, rate)
    name_width = max((len(path.name) for path in entries), default=0)
    slate_width = max((len(entry.slate) for entry in entries.values()), default=0)
    words, lines = _folded(search).split(), []
    for path, entry in sorted(entries.items(), key=lambda item: item[1].date):
        length, about = _in_brief(entry) if path not in errors else ("", f"({errors[path]})")
        mark, date = marks[path], _date(entry.date)
        performers = entry.details.performers if entry.details else ()
        text = _folded(" ".join([path.name, date, entry.slate, *performers, mark.note]))
        if all(word in text for word in words):
            slate = f"{entry.slate:<{slate_width}}  " if slate_width else ""
            line = f"{path.name:<{name_width}}  {date}  {length:>8}  {slate}{about}"
            lines.append(f"{line}  [{mark}]" if str(mark) else line)
    return lines


def _add_details(
    folder: Path, entries: dict[Path, TakeEntry], rate: float | None
) -> dict[Path, str]:
    """Read the details that `entries` lack. Return why, for those that cannot be read."""
    unknown = [path for path, entry in entries.items() if not entry.details_at(rate)]
    if not unknown:
        return {}
    from charface.offline.take_details import read_details

    learned: dict[Path, TakeEntry] = {}
    errors: dict[Path, str] = {}
    try:
        with progress_bar("Reading new takes", lambda: (len(learned) + len(errors)) / len(unknown)):
            for path in unknown:
                try:
                    learned[path] = entries[path]._replace(details=read_details(path, rate))
                except (CharfaceError, OSError) as error:
                    errors[path] = str(error).replace(str(path), path.name)
    finally:  # also after Ctrl-C
        remember(folder, learned)
    entries.update(learned)
    return errors


def _in_brief(entry: TakeEntry) -> tuple[str, str]:
    """A recording's length, and what it holds."""
    details = entry.details
    assert details
    minutes, seconds = divmod(round(details.seconds or 0, 1), 60)
    length = "" if details.seconds is None else f"{minutes:.0f}:{seconds:04.1f}"
    if details.kind != "performance":
        return length, f"(a {details.kind})"
    named = [
        printable(name, 30) + (" with a body" if name in details.with_body else "")
        for name in details.performers
    ]
    damage = f"  ({details.warning})" if details.warning else ""
    return length, f"{', '.join(named) or 'nobody'}{damage}"


def _date(seconds: float) -> str:
    try:
        return datetime.fromtimestamp(seconds).strftime("%Y-%m-%d %H:%M")
    except (OverflowError, OSError, ValueError):  # on Windows, any time before 1970
        return "an unknown date"
