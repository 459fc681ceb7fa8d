"""Learns the body fit's pose prior:  python run.py python -m scripts.build_body_prior FOLDER

FOLDER holds motions as .npz files, with world `rotations` from the T-pose. The NOTICE.txt in
src/charface/bodyfit/trained says where they come from.
"""

import argparse
from pathlib import Path

import numpy as np
from scipy.stats import multivariate_normal

from charface.bodyfit import kinematics, limbs, prior
from charface.character import humanoid
from charface.character.motion import inherit
from charface.geometry.arrays import Float64Array
from charface.geometry.rotations import rotvecs_from_matrices

LEFT_OUT = ("salsa", "talk")  # the clips on which the fit is measured show these motions
HELD_OUT = ("indian", "soccer", "washwindow")
FRAMES_A_CLIP = 150  # at most, so that a few long clips do not outweigh the rest
# The sources' skeletons differ, and some never move a joint. No angle is known better than this.
LEAST_DEVIATION = np.radians(4)


def angles_of(rotations: Float64Array) -> Float64Array:
    """Convert world rotations, (frames, 52, 3, 3), to the fit's angles, (frames, 30)."""
    body = rotations[:, : kinematics.JOINTS]
    above = body[:, kinematics.PARENTS.clip(0)].swapaxes(-1, -2)
    local = above @ body
    rotvecs = rotvecs_from_matrices(local)
    # Joints that share an angle add up to it, however the source divides it among them.
    angles = np.einsum("fja,jan->fn", rotvecs, np.sign(kinematics.ROTVECS_OF_ANGLES))
    upper = local[:, limbs.UPPER_JOINTS]
    lower = upper @ local[:, limbs.UPPER_JOINTS + 1]
    directions = (np.einsum("flab,lb->fla", bone, limbs.ALONG) for bone in (upper, lower))
    angles[:, limbs.LIMB_ANGLES] = limbs.limb_angles(*directions, upper)
    return angles


def read_angles(path: Path) -> Float64Array:
    """Return the angles of evenly spaced frames of a motion, and of their mirror images."""
    with np.load(path) as stored:
        rotations, known = stored["rotations"], np.isfinite(stored["rest_joints"]).all(axis=1)
    frames = np.linspace(0, len(rotations) - 1, min(len(rotations), FRAMES_A_CLIP)).astype(int)
    rotations = inherit(rotations[frames].astype(float), known)
    return angles_of(np.concatenate([rotations, humanoid.mirror_rotations(rotations)]))


def fit_gaussian(angles: Float64Array) -> tuple[Float64Array, Float64Array]:
    """Return the mean and covariance of `angles`, (frames, 30)."""
    angles = angles.clip(kinematics.LEAST, kinematics.GREATEST)
    return angles.mean(axis=0), np.cov(angles.T) + LEAST_DEVIATION**2 * np.eye(kinematics.ANGLES)


def centred_on_rest(mean: Float64Array, covariance: Float64Array) -> Float64Array:
    """Shift the mean so that resting limbs go with a resting trunk, whatever the sources' rests."""
    given = limbs.LIMB_ANGLES.ravel()
    offset = np.linalg.solve(covariance[np.ix_(given, given)], (mean - kinematics.RESTING)[given])
    return np.asarray(kinematics.RESTING + covariance[:, given] @ offset)


def main() -> None:
    """Report how well the prior does on held-out kinds of motion, and write it."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    paths = sorted(parser.parse_args().folder.glob("*.npz"))
    clips = {p.stem: read_angles(p) for p in paths if not any(w in p.stem for w in LEFT_OUT)}
    held_out = [name for name in clips if any(word in name for word in HELD_OUT)]
    training = np.vstack([angles for name, angles in clips.items() if name not in held_out])
    check = np.vstack([clips[name] for name in held_out])

    mean, covariance = fit_gaussian(training)
    print(f"{len(clips) - len(held_out)} clips, and {len(held_out)} held out")
    for name, spread in (("full", covariance), ("diagonal", np.diag(np.diag(covariance)))):
        loss = -multivariate_normal(mean, spread).logpdf(check).mean()
        print(f"Held-out negative log likelihood, {name} covariance: {loss:.1f}")
    inside = (check >= kinematics.LEAST) & (check <= kinematics.GREATEST)
    print(f"Held-out angles within the joint limits: {inside.mean():.1%}")
    mean = centred_on_rest(mean, covariance)
    np.savez(prior.PATH, version=prior.VERSION, mean=mean, covariance=covariance)


if __name__ == "__main__":
    main()
