"""No message that can reach the page names a flag, a command or a URL scheme."""

import ast
import re

import pytest

from charface.monitor.wording import all_in_page_words, in_page_words
from tests.support import ROOT

COMMAND_LINE = re.compile(r"(?<![\w-])--[a-z]|['`]charface |://|\bnetwork\.\w")
TO_TYPE = re.compile(r"“charface[^”]*”")
ONLY_FOR_COMMANDS = ("cli", "training", "doctor.py")

# A part of each message that the page cannot cause, by the reason.
NEVER_ON_THE_PAGE = {
    "it takes an option that the page never gives": (
        "Check --up",
        "Check --unit",
        "Leave --keep-joints out",
        "--height",
        "--up and --front must",
        "--arm-spacing must",
        "must come after --start",
        "--loop is how many",
        "must be 0 or more seconds",
        "--start is at",
        "--end is at",
        "Choose with --clip",
        "has nothing to move. Leave it out",
        "--sound-only",
        "--sound names",
        "--target takes",
        "--solve",
        "Leave --timecode out",
        "Rig it to a glb or fbx",
    ),
    "it is another command's": (
        "Name the motion with --motion",
        "Give it one with `charface body rig`",
        "Choose one with --performer",
        "A GIF holds",
        "Nothing lies between --start and --end",
        "only --smoothing live gives what was streamed",
        "or give --force",
    ),
    "it ends a start, before there is a page": (
        "The monitor cannot start",
        "choose another port with --port",
    ),
    "it ends a note that is left out whole": (" --end 1",),
}


def texts_in(node):
    """Each string but for docstrings. In an f-string, a value is 1 unless it is called a flag."""
    match node:
        case ast.Expr(value=ast.Constant()):
            pass
        case ast.Constant(value=str(text)):
            yield text
        case ast.JoinedStr(values=parts):
            yield "".join(
                part.value
                if isinstance(part, ast.Constant)
                else ("--flag" if ast.unparse(part.value) == "flag" else "1")
                for part in parts
            )
        case _:
            for child in ast.iter_child_nodes(node):
                yield from texts_in(child)


def unworded(source):
    """The messages in Python source that would show the command line's words on the page."""
    exempt = [part for parts in NEVER_ON_THE_PAGE.values() for part in parts]
    return [
        text
        for text in texts_in(ast.parse(source))
        if " " in text
        and COMMAND_LINE.search(text)
        and COMMAND_LINE.search(TO_TYPE.sub("", in_page_words(text)))
        and not any(part in text for part in exempt)
    ]


def test_every_message_with_a_flag_is_reworded_or_cannot_reach_the_page():
    """To mend a failure, word the message without its flag, or else add a rule to wording.py."""
    package, found = ROOT / "src" / "charface", {}
    for path in package.rglob("*.py"):
        inner = path.relative_to(package)
        if inner.parts[0] in ONLY_FOR_COMMANDS or inner.as_posix() == "monitor/wording.py":
            continue
        source = path.read_text("utf-8")
        if re.search(r"--[a-z]|charface |://|network\.|flag", source) and (
            left := unworded(source)
        ):
            found[inner.as_posix()] = left
    assert not found


@pytest.mark.parametrize(
    "message",
    ['f"{name} is dark. Give --brighter"', "\"Run 'charface mend' first\"", '"Try osc://:1 too"'],
)
def test_a_new_flag_is_found(message):
    assert unworded(f"raise CharfaceError({message})")


@pytest.mark.parametrize(
    ("message", "worded"),
    [
        (
            "It stands idle. --motion takes walk, talk, a file, or none for no motion.",
            "It stands idle.",
        ),
        (
            "a.csv: it is taken as 30 fps. If ; means drop-frame, give --input-fps 29.97",
            "a.csv: it is taken as 30 fps",
        ),
        (
            "No daemon answers at pc:5570. Start charface-daemon, with --lan if it is elsewhere.",
            "No daemon answers at pc:5570. To start it, run “charface-daemon --lan” on that "
            "machine. This page goes on when it is back.",
        ),
        ("facecap://:9001 is busy.", "Face Cap on port 9001 is busy."),
        ("Sending to livelink://10.0.0.2:11111.", "Sending to Live Link at 10.0.0.2:11111."),
        ("vmc://pc?body=off", "VMC at pc"),
        ("rtsp://camera:554/live has ended", "rtsp://camera:554/live has ended"),
        ("my --final.obj is 1.8 m tall.", "my --final.obj is 1.8 m tall."),
    ],
)
def test_the_cause_stays(message, worded):
    assert in_page_words(message) == worded


def test_a_report_leaves_out_what_is_needless_or_repeated():
    notes = ["For just its marked trim, give --start 1.5 --end 2", "It is tall.", "It is tall."]
    assert all_in_page_words(notes) == ["It is tall."]
