"""The route of Install in Blender. Only a browser on this machine may ask for it."""

import threading

from flask import Blueprint, abort, request

from charface.errors import CharfaceError
from charface.extension_install import install_extension
from charface.monitor.wording import all_in_page_words
from charface.util.documents import Document


def blueprint() -> Blueprint:
    """Return the route. It takes no path, so that no request can choose a program to run."""
    routes, busy = Blueprint("installing", __name__, url_prefix="/api"), threading.Lock()

    @routes.post("/do/install")
    def install() -> Document:
        if request.remote_addr != "127.0.0.1":
            abort(403)
        if not busy.acquire(blocking=False):
            raise CharfaceError("It is being installed already. That can take a minute.")
        try:
            return {"lines": all_in_page_words(install_extension(None, announce=lambda _: None))}
        except OSError as error:
            raise CharfaceError(f"It could not be installed: {error}") from None
        finally:
            busy.release()

    return routes
