"""Makes docs/pictures:  python run.py python -m scripts.manual_pictures [NAME...] [--keep FOLDER]

Those of `renders.py` need Blender. The name `page` stands for all screenshots, and needs Chromium.
readme_clip.py and render_faces.py make the other two pictures.
"""

import argparse
import os
import tempfile
from pathlib import Path

from scripts.manual_pictures import diagrams, renders, screenshots

MAKERS = {
    "shot": renders.shot,
    "rigged": renders.rigged,
    "plot": renders.plot,
    "mouths": renders.mouths,
    "motions": renders.motions,
    "framing": renders.framing,
    "machines": diagrams.machines,
    "strips": diagrams.strips,
    "page": screenshots.page,
}


def main() -> None:
    """Make the pictures that are named, or all of them."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=", ".join(MAKERS))
    parser.add_argument("--keep", type=Path, help="a folder that keeps the rigged example")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["CHARFACE_HOME"] = scratch
        folder = (arguments.keep or Path(scratch)).resolve()
        folder.mkdir(parents=True, exist_ok=True)
        for name in arguments.names or MAKERS:
            MAKERS[name](folder)


if __name__ == "__main__":
    main()
