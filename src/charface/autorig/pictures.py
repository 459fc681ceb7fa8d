"""Visualises a rig as a contact sheet: the skeleton in the mesh, skin weights, and their faults."""

from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import hsv_to_rgb
from PIL import Image, ImageDraw

from charface.autorig import extreme_poses, metrics, stretch
from charface.autorig.assets import Asset
from charface.character import axes, humanoid
from charface.character.body_rig import BodyRig
from charface.character.model import Character
from charface.geometry import raster
from charface.geometry.arrays import Float32Array, Float64Array, Indices
from charface.geometry.mesh import submesh
from charface.geometry.rotations import frame_from

_SIZE = 520  # pixels, for each view
_LOOK = raster.Lighting(distance=100)  # next to no perspective
_VIEWS = {
    "front": axes.Y_UP,
    "left": np.array([[0.0, 1, 0], [0, 0, 1], [1, 0, 0]]),
    "back": axes.Y_UP * (-1, -1, 1),
    "above": np.eye(3),
    "front left": np.array([[0.6, 0.8, 0], [0, 0, 1], [0.8, -0.6, 0]]),
    "back left": np.array([[-0.8, 0.6, 0], [0, 0, 1], [0.6, 0.8, 0]]),
    "thumb": np.array([[1, 0, 0], [0, -0.6, 0.8], [0, -0.8, -0.6]]),  # of a hand, and from below
}
_POSE_VIEWS = {
    extreme_poses.ARMS_RAISED: ("front", "Arms raised. Red tears; yellow only stretches"),
    extreme_poses.SQUAT: ("front left", "Squat"),
    extreme_poses.STRIDE: ("front left", "Stride"),
    extreme_poses.TWIST: ("back left", "Head turned, from behind"),
}
_CLAY, _STRETCHED, _TORN = (0.6, 0.6, 0.6), (0.9, 0.8, 0.25), (1.0, 0.1, 0.08)
# Steps of the golden ratio keep neighbouring bones' hues apart.
_BONE_COLOURS = hsv_to_rgb([(joint * 0.618 % 1, 0.7, 1) for joint in range(humanoid.JOINTS)])
_LEFT, _RIGHT, _MIDDLE, _TRUE = "#ff9a2e", "#38a8ff", "#ffffff", "#39e75f"


def draw_sheet(predicted: Asset, truth: Asset | None, target: Path) -> None:
    """Write a PNG of a rig in character space. A `truth` adds a map of the weights' error."""
    _save(_rest_views(predicted, truth), target)


def draw_rigged(character: Character, target: Path) -> None:
    """Write a PNG of a character's new rig, and of the extreme poses with their stretch marked."""
    rig = stretch.humanoid_rig(character)
    used, faces = submesh(character.faces)
    vertices, rig = character.vertices[used], rig._replace(skin=rig.skin[used])
    rest = Asset(vertices @ rig.frame, faces, rig.joints @ rig.frame, rig.skin.astype(float))
    _save(_rest_views(rest, None) + _pose_views(vertices, faces, rig), target)


def _pose_views(vertices: Float64Array, faces: Indices, rig: BodyRig) -> list[Image.Image]:
    views = []
    for trial in stretch.trials(vertices, faces, rig):
        colours = np.tile(_CLAY, (len(vertices), 1))
        colours[faces[trial.stretched]] = _STRETCHED
        for _, torn in trial.tears.values():
            colours[faces[torn]] = _TORN
        moves = extreme_poses.skinning_transforms(rig, extreme_poses.POSES[trial.pose])
        joints = np.einsum("jab,jb->ja", moves[:, :3, :3], rig.joints) + moves[:, :3, 3]
        posed = metrics.normalised(
            Asset(trial.vertices @ rig.frame, faces, joints @ rig.frame, rig.skin.astype(float))
        )
        if trial.pose == extreme_poses.FIST:
            for side, name in enumerate(("Left fist", "Right fist")):
                views.append(_view(_close_up(posed, posed, side), colours, "thumb", name))
        else:
            views.append(_view(posed, colours, *_POSE_VIEWS[trial.pose]))
    return views


def _rest_views(predicted: Asset, truth: Asset | None) -> list[Image.Image]:
    predicted = metrics.normalised(predicted)
    truth = metrics.normalised(truth) if truth else None
    grey = np.full((len(predicted.vertices), 3), 0.5)
    weights = predicted.skin @ _BONE_COLOURS[: len(predicted.joints)]
    true = "; true joints green" if truth else ""
    views = [
        _view(predicted, grey, "front", f"Left orange, right blue{true}", truth, skeleton=True),
        _view(predicted, grey, "left", "From its left", truth, skeleton=True),
        _view(predicted, weights, "front", "Weights"),
        _view(predicted, weights, "back", "Weights, from behind"),
    ]
    if len(predicted.joints) == humanoid.JOINTS:
        for side, name in enumerate(("Left hand", "Right hand")):
            hand = _close_up(predicted, predicted, side)
            true_hand = _close_up(truth, predicted, side) if truth else None
            views.append(_view(hand, weights * 0.75, "above", name, true_hand, skeleton=True))
    if truth:
        misplaced = colormaps["inferno"](metrics.skin_errors(truth, predicted).sum(axis=1) / 2)
        label = "Misplaced weight: black none, yellow all"
        views += [
            _view(predicted, 0.1 + misplaced[:, :3], direction, label)
            for direction in ("front", "back")
        ]
    return views


def _save(views: list[Image.Image], target: Path) -> None:
    sheet = Image.new("RGB", (_SIZE * len(views) // 2, _SIZE * 2))
    for number, view in enumerate(views):
        sheet.paste(view, (number // 2 * _SIZE, number % 2 * _SIZE))
    sheet.save(target, "PNG")


def _close_up(asset: Asset, predicted: Asset, side: int) -> Asset:
    """`asset`, with only one hand of `predicted` in view, and its back upward."""
    joints, knuckles = (
        predicted.joints[humanoid.HAND_BONES[side]],
        predicted.joints[humanoid.FINGERS[side, :, 0]],
    )
    along = knuckles[2] - joints[0]
    sign = -1 if side else 1
    view = frame_from(sign * along, sign * np.cross(along, knuckles[4] - knuckles[1]))
    middle = joints.mean(axis=0)
    reach = 1.4 * np.linalg.norm(joints - middle, axis=1).max() + 1e-9
    vertices = (asset.vertices - middle) @ view / reach
    shown = np.full_like(asset.joints, np.nan)
    bones = humanoid.HAND_BONES[side][humanoid.HAND_BONES[side] < len(shown)]
    shown[bones] = (asset.joints[bones] - middle) @ view / reach
    on_hand = (
        predicted.skin[:, [humanoid.LOWER_ARMS[side], *humanoid.HAND_BONES[side]]].sum(axis=1) > 0.5
    )
    return Asset(vertices, asset.faces[on_hand[asset.faces].all(axis=1)], shown, asset.skin)


def _view(
    asset: Asset,
    colours: Float64Array,
    direction: str,
    label: str,
    truth: Asset | None = None,
    skeleton: bool = False,
) -> Image.Image:
    def to_view(points: Float64Array) -> Float32Array:
        return np.asarray(points @ _VIEWS[direction].T * 0.46, "f4")

    pixels = raster.draw(to_view(asset.vertices), asset.faces, colours.astype("f4"), _SIZE, _LOOK)
    image = Image.fromarray(pixels)
    pen = ImageDraw.Draw(image)
    for rig in filter(None, (truth, asset if skeleton else None)):
        pixels_xy = raster.project(to_view(rig.joints), _SIZE, _LOOK.distance)[:, :2]
        far_to_near = to_view(rig.joints)[:, 2].argsort()
        for joint in far_to_near[np.isfinite(pixels_xy[far_to_near]).all(axis=1)]:
            sided = {"l_": _LEFT, "r_": _RIGHT}.get(humanoid.NAMES[joint][:2], _MIDDLE)
            pen.circle(pixels_xy[joint].tolist(), 2.5, _TRUE if rig is truth else sided)
            if (
                rig is asset
                and joint
                and np.isfinite(parent := pixels_xy[humanoid.PARENTS[joint]]).all()
            ):
                pen.line([*pixels_xy[joint].tolist(), *parent.tolist()], sided, 2)
    pen.text((8, 6), label, "white", font_size=14)
    return image
