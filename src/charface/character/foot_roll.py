"""Corrects the rotation of a foot that is on the ground: flat, steady, and bent at the toes."""

import numpy as np

from charface.character.axes import UP
from charface.character.contacts import Contact
from charface.character.posed_body import PosedBody
from charface.geometry.falloff import smoothstep
from charface.geometry.rotations import (
    matrices_from_rotvecs,
    rotvecs_from_matrices,
    swing,
)
from charface.geometry.time_series import Timeline

_NEARLY_FLAT = np.radians([20, 8])  # tilts at which a resting foot is left alone, and laid flat
_FLATTEN_SECONDS = 0.08
_FREE_SECONDS, _STEADY_SECONDS = 0.04, 0.4
_MOST_STEADYING = np.radians(8)
_MOST_TOE_BEND = np.radians(60)
_ON_THE_INSTEP = np.radians([110, 80])  # pitches at which toes no longer bend, and still do


def settle_foot(body: PosedBody, foot: int, contact: Contact, timeline: Timeline) -> None:
    """Lay a resting foot flat if it nearly is, and take the capture's jitter out of it."""
    normals = body.limb_rotation(foot)[:, :, 2]
    tilts = rotvecs_from_matrices(swing(normals, np.broadcast_to(UP, normals.shape)))
    weight = contact.at_rest * smoothstep(np.linalg.norm(tilts, axis=1), *_NEARLY_FLAT)
    share = timeline.smooth(weight, _FLATTEN_SECONDS)[:, None]
    flattening = timeline.smooth(tilts * weight[:, None], _FLATTEN_SECONDS)
    flattening *= smoothstep(share, 0, 0.5) / np.maximum(share, 1e-9)
    body.rotate(foot, matrices_from_rotvecs(flattening))
    if timeline.frames == 1:
        return
    rotations = body.rotations[:, foot]
    steps = timeline.padded(rotvecs_from_matrices(rotations[1:] @ rotations[:-1].swapaxes(1, 2)))
    memory = _FREE_SECONDS * (_STEADY_SECONDS / _FREE_SECONDS) ** contact.at_rest
    steadying = timeline.integrate(-steps * contact.planted[:, None], memory, _MOST_STEADYING)
    body.rotate(foot, matrices_from_rotvecs(steadying))


def bend_toes(body: PosedBody, foot: int, contact: Contact) -> None:
    """Keep the toes of a grounded foot level as its heel rises, so that it stands on its ball."""
    toes, axes = foot + 1, body.limb_rotation(foot)
    pitch = np.arctan2(axes[:, 2, 1], axes[:, 2, 2])
    bend = pitch.clip(0, _MOST_TOE_BEND) * smoothstep(pitch, *_ON_THE_INSTEP)
    level = matrices_from_rotvecs(-axes[:, :, 0] * bend[:, None]) @ body.rotations[:, foot]
    change = rotvecs_from_matrices(level @ body.rotations[:, toes].swapaxes(1, 2))
    body.rotate(toes, matrices_from_rotvecs(change * contact.grounded[:, None]))
