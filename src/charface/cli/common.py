"""What the two programs share: errors without tracebacks, and the status display."""

import glob
import io
import re
import sys
from pathlib import Path

import typer
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from charface import __version__
from charface.errors import CharfaceError, printable
from charface.wire.messages import Status

_TAKE_ONE = (
    "-o",
    "--output",
    "--slate",
    "--performer",
    "--name",
    "--note",
)  # flags whose value stays as is
_STATE_COLOURS = {"tracking": "green", "no face": "yellow", "silent": "red"}


def new_app(description: str | None = None) -> typer.Typer:
    return typer.Typer(
        help=description,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
        no_args_is_help=description is not None,
    )


def print_version(asked: bool) -> None:
    if asked:
        print(f"charface {__version__}")
        raise typer.Exit


def run(app: typer.Typer) -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # a Windows code page lacks most scripts
            stream.reconfigure(errors="backslashreplace", line_buffering=True)
    try:
        # Typer's own expansion would take scene[1].csv for scene1.csv, and pa$$word for pa$word.
        app(expand(sys.argv[1:]) if sys.platform == "win32" else None, windows_expand_args=False)
    except (CharfaceError, OSError) as error:
        complain(error)
        sys.exit(1)


def expand(arguments: list[str]) -> list[str]:
    """Expand ~, * and ?, as Windows' shells do not. No file there has * or ? in its name."""
    expanded = []
    for before, word in zip(["", *arguments], arguments, strict=False):
        word = str(Path(word).expanduser()) if word[:2] in ("~/", "~\\") else word
        pattern = re.search("[*?]", word) and "://" not in word and before not in _TAKE_ONE
        matches = glob.glob(word.replace("[", "[[]")) if pattern else []  # noqa: PTH207
        expanded += sorted(matches) or [word]
    return expanded


def complain(error: Exception) -> None:
    reason = str(error)
    if isinstance(error, OSError) and error.filename:
        reason = f"{error.filename}: {error.strerror}"
    print(f"Error: {printable(reason)}", file=sys.stderr)


def warn(*warnings: str) -> None:
    for warning in warnings:
        print(f"Warning: {printable(warning)}", file=sys.stderr)


def show_status(status: Status) -> RenderableType:
    """A line for each performer, then one for each problem."""
    recording = status["recording"]
    taking = "not recording"
    if recording:
        minutes, seconds = divmod(int(recording["seconds"]), 60)
        taking = f"recording {printable(recording['take'] or '')} {minutes}:{seconds:02d}"
    table = Table.grid(padding=(0, 2))
    for one in status["performers"]:
        table.add_row(
            Text(printable(one["name"], 24), "bold"),
            Text(label if (label := one.get("label", "")) not in one["name"] else "", "dim"),
            f"{one['rate']:.0f} Hz",
            f"{one['lost'] / max(one['lost'] + one['packets'], 1):.1%} lost",
            Text(one["state"], _STATE_COLOURS.get(one["state"], "")),
            Text(", ".join(word for word in ("calibrated", "solving") if one.get(word)), "dim"),
            Text(taking, "red" if recording else "dim"),
        )
    if not status["performers"]:
        table.add_row("Waiting for a performer", Text(taking, "red" if recording else "dim"))
    absent = [
        Text(printable(f"{one['name']} does not send {', '.join(one['absent'])}"), "dim")
        for one in status["performers"]
        if one.get("absent")
    ]
    if sound := status.get("sound"):
        level = f"{sound['level']:.0f} dB" if sound["state"] == "on" else sound["state"]
        absent.append(Text(printable(f"Microphone {sound['name']}: {level}")))
    unanswered = [
        row["advice"] for row in status.get("inputs", []) if row["phone"] and row["advice"]
    ]
    problems = (Text(printable(problem), "yellow") for problem in status["problems"] + unanswered)
    return Group(table, *absent, *problems)
