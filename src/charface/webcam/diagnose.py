"""What to tell a user when MediaPipe or OpenCV fails, most often for want of a library."""

import re

from charface.errors import CharfaceError

_DEBIAN_PACKAGES = {
    "libEGL": "libegl1",
    "libGLESv2": "libgles2",
    "libGL": "libgl1",
    "libglib": "libglib2.0-0",
    "libgthread": "libglib2.0-0",
    "libxcb": "libxcb1",
}


def explain(error: Exception) -> str:
    """The cause of `error`, with the package to install if a library is missing."""
    if missing := re.search(r"((lib[A-Za-z0-9]+)[\w.-]*\.so[.0-9]*): cannot open", str(error)):
        package = _DEBIAN_PACKAGES.get(missing[2], "the package that holds it")
        return f"The system library {missing[1]} is missing. On Debian or Ubuntu, install {package}"
    if "DLL load failed" in str(error) or "Could not find module" in str(error):
        return (
            "A system library is missing. Install the Microsoft Visual C++ Redistributable and, "
            f"on a Windows N edition, the Media Feature Pack ({error})"
        )
    return str(error) if isinstance(error, CharfaceError) else f"The tracker failed: {error}"
