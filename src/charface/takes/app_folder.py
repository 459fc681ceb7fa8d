"""A take folder, as Live Link Face exports it."""

import contextlib
from pathlib import Path

from charface.documents import read_json
from charface.errors import CharfaceError
from charface.takes.app_csv import AppCsv

DESCRIPTION = "take.json"


def open_take_folder(folder: Path) -> AppCsv:
    """Open the folder's CSV. Of a calibrated take's three, `_cal` is what the performer saw."""
    files = {path.name.lower(): path for path in sorted(folder.iterdir())}
    tables = [
        path
        for name, path in files.items()
        if name.endswith(".csv") and not name.endswith(("frame_log.csv", "_neutral.csv"))
        if not name.startswith(".")  # macOS leaves such twins on other systems' disks
        if not (name.endswith("_raw.csv") and name.removesuffix("raw.csv") + "cal.csv" in files)
    ]
    subject = None
    with contextlib.suppress(CharfaceError):  # the file's name has the subject too
        description = read_json(files.get(DESCRIPTION, folder / DESCRIPTION))
        subject = str(description.get("subject") or "")
        own_name = f"{description.get('slate')}_{description.get('take')}_{subject}"
        own = [path for path in tables if path.stem in (own_name, f"{own_name}_cal")]
        tables = own or tables
    if len(tables) == 1:
        return AppCsv(tables[0], subject)
    if not tables and DESCRIPTION in files:
        raise CharfaceError(
            f"{folder} has no CSV of blend shapes. Takes made in MetaHuman Animator mode have "
            "none: set Capture Mode to ARKit."
        )
    raise CharfaceError(
        f"{folder} is not one Live Link Face take: it holds {len(tables)} CSV files. "
        "Name the recordings in it instead."
    )
