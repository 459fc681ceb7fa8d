"""Puts messages that were worded for the command line in the page's own words.

A command in curly quotes is one that the user has to type, since the page cannot do it.
tests/unit/monitor/test_wording.py finds any message in charface whose flag no rule removes.
"""

import re
from collections.abc import Iterable

from charface.inputs.table import SOURCES
from charface.util.documents import Document
from charface.wire.messages import Status

_APP_LABELS = {name: source.label for name, source in SOURCES.items() if source.port}
_APP_LABELS |= {"livelink": "Live Link", "vmc": "VMC"}  # these are formats of outputs too
_ADDRESS = re.compile(r"\b(\w+)://([\w.-]*\w)?(?::(\d+))?(?:\?[\w=&.:-]*\w)?")
_GOES_ON = "This page goes on when it is back."
_LOOK = "Press Look for devices, under Sources"
_MARKERS = "with markers, under Add Face Shapes in Blender."

# Each pattern's replacement. They are applied in this order.
_CONNECTING = {
    r"^No daemon answers at (127\.0\.0\.1|localhost):.*": "The daemon is not running. "
    f"To start it, press Connect in Blender, or run “charface-daemon”. {_GOES_ON}",
    r"Start charface-daemon, with --lan.*": "To start it, run “charface-daemon --lan” on that "
    f"machine. {_GOES_ON}",
    r"refused this client": "does not know this page",
    r"If it runs with --lan, give.*": "Paste the pairing line that it printed when it started.",
    r"That is neither HOST, .*": "That is not a pairing line. Copy the whole line that the "
    "daemon printed.",
    r"'(charface (pair --renew|bridge --install --blender FOLDER))'": r"“\1”",
}
_SOURCES = {
    r"--input takes KIND:.*": "Type a port from 1 to 65535 or, where the phone's address is "
    "asked for, one such as 192.168.1.20.",
    r"(--\w+|An address) takes KIND:.*|An output needs the receiver's host and port.*": "Type the "
    "receiver's address and port, such as 127.0.0.1:11112.",
    r"\. For an app that is asked, it is KIND://PHONE": "",
    r"\w+:// has no option": "That address has no option",
    r"(which the app shows): \w+://\S+": r"\1.",
    r"choose another port with --livelink or --input": "add the app under Sources with another "
    "port",
    r"needs an --input of its own": "must be added under Sources",
    r"(Cannot find the host .*) of --\w+": r"\1",
    r"is not in network\.allowed_senders": "is not among the senders that the settings file allows",
    r"A camera is a number, or an http or rtsp address": "Type the camera's whole address, as its "
    "app or its manual gives it.",
    r"'charface (cameras|microphones)' lists (them|what is there)": _LOOK,
    r"Choose a camera, or give --webcam": "Choose a camera under Sources",
    r"Choose one, or for the replay's own sound start.*": "Choose one under Sources",
    r"are under lip_sync in the settings": "are below the Lip sync switch",
    r"'charface status' may say why": "Sources may say why",
}
_RIGGING = {
    r"show where with twelve markers.*": f"show where {_MARKERS}",
    r"(say where( the mouth is)?) with markers\.": rf"\1 {_MARKERS}",
    r"--keep-mouth leaves it as it is": "To leave it, clear “Cut a sealed mouth open”",
    r"use --keep-eyes": "clear “Add lids to painted eyes”",
    r"leave out --keep-eyes": "tick “Add lids to painted eyes”",
    r"Press Save Mapping and fill it in.*": "Add face shapes makes known ones",
    r"make them with 'charface face rig'": "press Add face shapes",
    r"Install it, or say where it is with --blender.*": "Install it, or drop a glb instead.",
    r"The material file (.*) was not found": r"Its material file \1 did not come with it",
}
_RECORDINGS = {
    r"(To track the body in .*), give --body.*": r"\1, switch on Body, under Sources.",
    r"One comes from a video, from a take.*": "Switch on Body, and record a take or drop a video.",
    r"Give --body upper or --body full": "Switch on Body, under Sources",
    r"(the waist up), give --body upper": r"\1, set Body to Upper body and hands",
    r"Give --lip-sync to make": "Switch on Lip sync, under Sources, to make",
    r"Start the daemon with --microphone": "Choose a Microphone, under Sources,",
    r"Choose a part with --start and --end, or a lower --fps": "Set In and Out, or a lower rate",
    r"Give --start and --end": "Set In and Out",
    r"Choose with --performer:": "It holds",
    r"Give its frame rate, such as with --input-fps.*": "Bake File takes it in Blender, where you "
    "can give its Input Rate.",
}
# Sentences of advice that cannot be followed on the page, and whose message stands without them.
_LEFT_OUT = (
    r"A camera is a number or URL",
    r"Give --livelink again, or set network\.livelink",
    r"To (leave it|rig that as part of the body), use `charface body rig --[\w-]+`",
    r"--loop repeats the motion",
    r"--motion takes walk, talk, a file, or none for no motion",
    r"--clip NAME plays one as the motion",
    r"--input-fps sets it",
    r"If ; means drop-frame, give --input-fps \S+",
    r"If it plays ahead on purpose, convert with --sender-clock",
    r"Choose one with --config",
    r"Give it with --(dna|profile|config)",
    r"To apply it all the same, give it with --profile",
    r"To estimate it again, give --face \w+",
    r"See how it looks with 'charface render', or solve on the demo head, without --dna",
)
# A download from the page always uses the page's settings and trim.
_NEEDLESS = (
    r"(?s).*it was processed with the saved settings.*",
    r"The shot starts where Record was pressed\. --pre-roll.*",
    r"For just its marked trim, give --start.*",
)
_RULES = (
    *(_CONNECTING | _SOURCES | _RIGGING | _RECORDINGS).items(),
    *((rf"(^|\. ){sentence}", "") for sentence in _LEFT_OUT),
    *((message, "") for message in _NEEDLESS),
)


def app_label(name: str) -> str:
    """Return what the page calls a kind of input or output."""
    return _APP_LABELS.get(name, name)


def _described(address: re.Match[str]) -> str:
    """Such as "Face Cap on port 9001". The address of anything but an app stays as it is."""
    kind, host, port = address.groups()
    if not (label := _APP_LABELS.get(kind.lower())):
        return address[0]
    if host:
        return f"{label} at {host}:{port}" if port else f"{label} at {host}"
    return f"{label} on port {port}" if port else label


def in_page_words(message: str) -> str:
    """Reword a message or an address. A message that is needless on the page becomes empty."""
    for pattern, replacement in _RULES:
        message = re.sub(pattern, replacement, message)
    return _ADDRESS.sub(_described, message)


def all_in_page_words(messages: Iterable[str]) -> list[str]:
    """Reword messages, and leave out the needless and the repeated."""
    return list(dict.fromkeys(filter(None, map(in_page_words, messages))))


def status_in_page_words(status: Status) -> Document:
    """Reword the daemon's status, and leave out the two long lists that the page does not need."""
    shown: Document = {k: v for k, v in status.items() if k not in ("controls", "ranges")}
    inputs = [{**row, "advice": in_page_words(row["advice"] or "")} for row in status["inputs"]]
    return shown | {"problems": all_in_page_words(status["problems"]), "inputs": inputs}


def reply_in_page_words(reply: Document) -> Document:
    """Reword a reply of the daemon, and name the addresses in settings."""
    for key in reply.keys() & {"warnings", "faults"}:
        reply[key] = all_in_page_words(reply[key])
    if warning := reply.get("warning"):
        reply["warning"] = in_page_words(warning)
    if network := reply.get("settings", {}).get("network"):
        urls = [*network["inputs"], *network["outputs"]]
        reply["addresses"] = {url: in_page_words(url.strip()) for url in urls}
    return reply
