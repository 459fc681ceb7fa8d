"""Upgrades the notes of stored takes to the present revision, from document to document.

A note is a message on a take's `events` channel. `upgrade_note` runs before a note is validated,
and `upgrade_states` once its recipe is known. Each step names the revisions that it reads.

Revisions  Differences
1 to 6     A `recipe` has no `tuning.lip_sync`, `tuning.body` or `tuning.vmc_body`: they are off
1 to 5     It has no `tuning.face`: that is "solver" if `solve.enabled` is true, and else "scores"
2 to 5     The opening also has a `change`, to lay over its `recipe`
1          `performers` stands for `states`, and a `retune` note with a whole `recipe` for `change`.
           Channels have no `origin`
"""

from collections.abc import Iterable

from charface.face.tuning import SCORES, SOLVER
from charface.util.documents import Document

_LAST_SPLIT_REVISION = 5
_LAST_REVISION_WITHOUT_LIP_SYNC = 6


def upgrade_note(note: Document) -> Document:
    """Return `note` with the recipe that the present revision would have stored.

    The opening of revisions 2 to 5 also keeps a `change`, which the reader lays over its recipe:
    later changes refer to the profiles that it numbers.
    """
    recipe, revision = note.get("recipe"), note.get("revision", 1)
    if not recipe:
        return note
    if revision <= _LAST_SPLIT_REVISION:
        recipe = _name_the_estimator(recipe)
    if revision <= _LAST_REVISION_WITHOUT_LIP_SYNC:
        recipe = _switch_lip_sync_and_body_off(recipe)
    return note | {"recipe": recipe}


def _name_the_estimator(recipe: Document) -> Document:
    """Revisions 1 to 5: a whole recipe has no `face`, and means the solver or the scores."""
    tuning = recipe["tuning"]
    face = SOLVER if tuning.get("solve", {}).get("enabled") else SCORES
    return recipe | {"tuning": {"face": face} | tuning}


def _switch_lip_sync_and_body_off(recipe: Document) -> Document:
    """Revisions 1 to 6: the microphone's sound moved nothing, and no body was taken."""
    off = {"lip_sync": {"enabled": False}, "body": "off", "vmc_body": False}
    return recipe | {"tuning": off | recipe["tuning"]}


def upgrade_states(note: Document, controls: Iterable[str]) -> Document:
    """Revision 1: return `note` with its `performers` as `states`.

    `controls` names the axes of the mapping in force, in order.
    """
    if not note.get("performers"):
        return note
    names = list(controls)
    states = [_upgrade_performer(as_dict(each), names) for each in note["performers"]]
    return note | {"performers": [], "states": states}


def _upgrade_performer(stored: Document, controls: list[str]) -> Document:
    """Revision 1: the steps lie in `pipeline`, and a webcam's extras go by control index."""
    state = {"source": "livelink"} | stored
    is_webcam = state["source"] == "webcam"
    steps = as_dict(state.get("pipeline"))
    steps["extras"] = as_dict(steps.get("extras")) | {"names": controls if is_webcam else []}
    steps |= {"clock": state.get("clock"), "rate": {}, "corrections": steps.get("gaze", {})}
    origin = "" if is_webcam else _origin_of(state.get("sender"))
    return state | {"steps": steps, "origin": origin}


def upgrade_channel_metadata(metadata: dict[str, str]) -> dict[str, str]:
    """Revision 1: a Live Link channel's metadata has no `origin`."""
    return {"origin": _origin_of(metadata.get("sender"))} | metadata


def _origin_of(sender: object) -> str:
    """Revision 1: a playback's name stands in place of a phone's address."""
    return str(sender) if sender in ("replay", "demo") else ""


def as_dict(stored: object) -> Document:
    """Copy `stored`, or give an empty table, which the engine reports as damaged state."""
    return dict(stored) if isinstance(stored, dict) else {}
