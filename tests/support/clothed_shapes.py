"""Generators of dresses, coats and baggy trousers, and of fused bodies with their arms down.

Everything is in character space: Z up, facing -Y, in metres.
"""

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from charface.autorig.surface import face_vectors, sample_surface
from charface.character import humanoid
from charface.geometry.mesh import split_quads
from tests.support.hard_shapes import Shape, height_of, sheet, tube, with_pieces

LEGS = list(range(humanoid.UPPER_LEGS[0], humanoid.BODY_JOINTS))


def limb_of(joint, count):
    """The bones, among the first `count`, that hang on `joint`, and that one."""
    bones = [joint]
    for bone in range(joint + 1, count):
        if humanoid.PARENTS[bone] in bones:
            bones.append(bone)
    return bones


def rotated(points, joints, skin, degrees):
    """`points` once each limb of `degrees`, {joint: rotation vector}, is rotated at its root."""
    result = points.copy()
    for joint, vector in degrees.items():
        moved = Rotation.from_rotvec(vector, degrees=True).apply(points - joints[joint])
        share = skin[:, limb_of(joint, skin.shape[1])].sum(axis=1, keepdims=True)
        result += share * (moved + joints[joint] - points)
    return result


def _levels(body):
    """The heights of the waist, hip joints, knees and ankles."""
    hip, knee, ankle = body.joints[LEGS[:3], 2]
    return hip + 0.3 * (hip - knee), hip, knee, ankle


def _pelvis(body):
    """The middle and the half sizes, in X and Y, of the body at its hips."""
    _, hip, knee, _ = _levels(body)
    near = np.abs(body.vertices[:, 2] - hip) < 0.4 * (hip - knee)
    points = body.vertices[near & (body.skin[:, [0, *LEGS]].sum(axis=1) > 0.5), :2]
    return (points.min(axis=0) + points.max(axis=0)) / 2, np.ptp(points, axis=0) / 2


def _bell(body, hem, flare, opening=0.0, pleats=0.0, power=1.0):
    """Cloth from the waist to the height `hem`. `opening` is half the gap in front, in radians."""
    middle, half = _pelvis(body)
    down = np.linspace(0, 1, 24)[:, None]
    around = np.linspace(opening, 2 * np.pi - opening, 56, endpoint=opening > 0)
    heights = _levels(body)[0] * (1 - down) + hem * down
    size = np.minimum(0.85 + 2 * down, 1.12) + flare * down**power
    size = size * (1 + pleats * down * np.cos(14 * around + 2))
    x = middle[0] - half[0] * size * np.sin(around)
    y = middle[1] - (half[1] + 0.4 * down * (half[0] - half[1])) * size * np.cos(around)
    return sheet(np.stack([x, y, heights + 0 * x], axis=-1), wrap=not opening)


def _without_legs(body, hem):
    heights = body.vertices[:, 2]
    hidden = (heights > hem + 0.03) & (heights < _levels(body)[1])
    hidden &= body.skin[:, [0, *LEGS]].sum(axis=1) > 0.5
    return body._replace(faces=body.faces[~hidden[body.faces].all(axis=1)])


def long_dress(body, rng):
    return with_pieces(body, [_bell(body, _levels(body)[3] + 0.03, rng.uniform(0.6, 1.2))])


def open_coat(body, rng):
    hem = np.mean(_levels(body)[2:])
    return with_pieces(body, [_bell(body, hem, rng.uniform(0.3, 0.6), opening=0.6)])


def short_skirt(body, rng):
    hem = np.mean(_levels(body)[1:3]) - 0.03
    return with_pieces(body, [_bell(body, hem, rng.uniform(0.3, 0.6), pleats=0.06)])


def ball_gown(body, rng):
    """A pleated dome down to the floor, with nothing under it."""
    cloth = _bell(body, 0.0, rng.uniform(1.2, 1.8), pleats=0.07, power=0.5)
    return with_pieces(_without_legs(body, -1.0), [cloth])


def baggy_trousers(body, rng):
    """Two wide tubes, which overlap between the legs."""
    legs = body.joints[LEGS].reshape(2, 4, 3)
    radius = rng.uniform(1.1, 1.3) * abs(legs[0, 1, 0])
    steps = np.linspace(0, 0.95, 16)[:, None]
    paths = [leg[0] * (1 - steps) + leg[2] * steps for leg in legs]
    return with_pieces(body, [tube(path, np.full(16, radius), 20) for path in paths])


def tiered_dress(body, rng):
    """Separate overlapping flounces, with ragged hems, which lengthen into a train behind."""
    waist, _, _, ankle = _levels(body)
    middle, half = _pelvis(body)
    around, pieces = np.arange(36) * np.pi / 18, []
    for tier in range(4):
        down = (tier + np.linspace(0, 1.25, 6)[:, None]) / 4.25
        radius = half[0] * (0.95 + 0.8 * down + 0.12 * np.linspace(0, 1, 6)[:, None])
        radius = radius * (1 + rng.normal(0, 0.02, 36))
        x, y = radius * np.cos(around), radius * np.sin(around) * (0.85 + 0.2 * down)
        z = waist + (ankle - waist) * down * (0.9 + 0.1 * np.sin(around))
        grid = np.stack([x + middle[0], y + middle[1] + 0.05 * down, z], axis=-1)
        pieces.append(sheet(grid, wrap=True))
    return with_pieces(body, pieces)


def fused_dress(body, rng):
    """A solid cone, of one piece with the body, out of which the shins come."""
    waist, _, knee, ankle = _levels(body)
    middle, half = _pelvis(body)
    hem, flare = ankle + rng.uniform(0.1, 0.4) * (knee - ankle), rng.uniform(0.4, 0.8)

    def is_cloth(points):
        down = (waist - points[..., 2]) / (waist - hem)
        radius = np.linalg.norm((points[..., :2] - middle) / half, axis=-1)
        return (down > 0) & (down < 1) & (radius < 1 + flare * down)

    shape = remeshed(body, is_cloth, cells=90)
    is_added = KDTree(body.vertices).query(shape.vertices)[0] > 0.02 * height_of(body)
    heights = shape.vertices[:, 2]
    return shape._replace(added=is_added & (heights > hem + 0.03) & (heights < waist))


def with_arms_down(body, degrees):
    """The body with each arm that many degrees out from the vertical."""
    vectors = {}
    for sign, arm, hand in zip((1, -1), humanoid.UPPER_ARMS, humanoid.HANDS, strict=True):
        along = body.joints[hand] - body.joints[arm]
        wanted = (sign * np.sin(np.radians(degrees)), -0.05, -np.cos(np.radians(degrees)))
        vectors[arm] = Rotation.align_vectors(wanted, along)[0].as_rotvec(degrees=True)
    joints = rotated(np.nan_to_num(body.joints), body.joints, np.eye(len(body.joints)), vectors)
    return body._replace(
        vertices=rotated(body.vertices, body.joints, body.skin, vectors),
        joints=np.where(np.isnan(body.joints), np.nan, joints),
    )


def remeshed(body, is_solid=None, cells=130, blur=0.8):
    """One closed surface around the body, by surface nets, with `cells` voxels to its height.

    The result's `body` has the new mesh, with the weights of the nearest point of the old one.
    """
    step = height_of(body) / cells
    area = np.linalg.norm(face_vectors(body.vertices, body.faces), axis=1).sum()
    count = int(10 * area / step**2)
    samples = sample_surface(body.vertices, body.faces, count, np.random.default_rng(0))
    points = samples.of(body.vertices)
    margin = np.array([0.15, 0.15, 0]) * cells * (is_solid is not None) + 4
    origin = points.min(axis=0) - margin * step
    solid = np.zeros((np.ptp(points, axis=0) / step + 2 * margin + 1).astype(int), bool)
    solid[tuple(np.rint((points - origin) / step).astype(int).T)] = True
    if is_solid:
        solid |= is_solid(np.moveaxis(np.indices(solid.shape), 0, -1) * step + origin)
    flat = np.zeros((3, 3, 3), bool)
    flat[..., 1] = ndimage.generate_binary_structure(2, 1)
    solid = ndimage.binary_fill_holes(ndimage.binary_fill_holes(solid, flat))
    vertices, faces = _surface_nets(ndimage.gaussian_filter(solid.astype("f4"), blur) - 0.55)
    vertices = vertices * step + origin
    nearest = KDTree(points[::8]).query(vertices)[1] * 8
    skin = body.skin[samples.corners[nearest, samples.barycentric[nearest].argmax(axis=1)]]
    truth = body._replace(vertices=vertices, faces=faces, skin=skin)
    return Shape(vertices, faces, np.zeros(len(vertices), bool), truth)


def _surface_nets(field):
    """The mesh, in voxels, around where `field` is positive."""
    cells, crossings = [], []
    for axis, (along, first, second) in enumerate(
        np.roll(np.eye(3, dtype=int), -n, 0) for n in range(3)
    ):
        starts = np.argwhere(np.diff(field > 0, axis=axis))
        here, there = field[tuple(starts.T)], field[tuple((starts + along).T)]
        around = starts[:, None] - [first + second, second, 0 * first, first]
        around[here <= 0] = around[here <= 0, ::-1]
        cells.append(np.ravel_multi_index(around.reshape(-1, 3).T, field.shape))
        crossings.append(np.repeat(starts + np.outer(here / (here - there), along), 4, axis=0))
    _, corners, counts = np.unique(np.concatenate(cells), return_inverse=True, return_counts=True)
    sums = [np.bincount(corners, column) for column in np.vstack(crossings).T]
    return np.column_stack(sums) / counts[:, None], split_quads(corners.reshape(-1, 4))


def arms_near(body, rng):
    return remeshed(with_arms_down(body, rng.uniform(15, 18)))


def arms_touching(body, rng):
    return remeshed(with_arms_down(body, rng.uniform(6, 9)))


def coarse_scan(body, rng):
    """Arms against the trunk, in a coarse and blurred mesh with noise on it."""
    shape = remeshed(with_arms_down(body, rng.uniform(8, 12)), cells=85, blur=1.0)
    noise = rng.normal(0, 0.001 * height_of(body), shape.vertices.shape)
    return shape._replace(vertices=shape.vertices + noise)


def draped_statue(body, rng):
    """A solid, folded robe that hangs from the chest to the floor, and hides the feet."""
    middle, half = _pelvis(body)
    top, phases = body.joints[humanoid.UPPER_ARMS[0], 2] * 0.9, rng.uniform(0, 6, 2)

    def is_cloth(points):
        x, y = np.moveaxis((points[..., :2] - middle) / half[0], -1, 0)
        angle, down = np.arctan2(y, x), 1 - points[..., 2] / top
        folds = np.sin(5 * angle + phases[0] + 3 * down) + np.sin(9 * angle + phases[1])
        radius = 0.8 + down * (0.9 + 0.08 * folds)
        return (down > 0) & (down < 1) & (np.abs(x) ** 3 + np.abs(y / 0.8) ** 3 < radius**3)

    return remeshed(body, is_cloth, cells=90)


def clay_figure(body, rng):
    """Capsules around the body's bones, with its arms down, which melt into one another."""
    body = with_arms_down(body, rng.uniform(8, 11))
    joints, height = body.joints, height_of(body)
    step = height / 100
    origin = joints[0] * (1, 1, 0) - np.array([28, 18, 4]) * step
    points = np.moveaxis(np.indices((57, 33, 112)), 0, -1) * step + origin
    capsules = [(joints[5] + (0, 0, 0.03 * height), joints[5] + (0, 0, 0.06 * height), 0.055)]
    capsules += [(joints[3], joints[5], 0.03)]
    for arm, leg in zip(humanoid.UPPER_ARMS, humanoid.UPPER_LEGS, strict=True):
        fingertips = joints[arm + 2] + 0.5 * (joints[arm + 2] - joints[arm + 1])
        capsules += [(joints[arm] * (0.45, 1, 0.97), joints[leg] * (0.7, 1, 1), 0.055)]
        capsules += [(joints[3], joints[arm], 0.03), (joints[arm + 2], fingertips, 0.02)]
        radii = {arm: 0.028, arm + 1: 0.022, leg: 0.04, leg + 1: 0.028, leg + 2: 0.022}
        capsules += [(joints[n], joints[n + 1], radius) for n, radius in radii.items()]
    field = np.zeros(points.shape[:3])
    for start, end, radius in capsules:
        along = ((points - start) @ (end - start) / np.sum((end - start) ** 2)).clip(0, 1)
        gaps = np.linalg.norm(points - start - along[..., None] * (end - start), axis=-1)
        field += np.exp((radius - gaps / height) / 0.005)
    field[..., 0] = 0
    vertices, faces = _surface_nets(np.log(field + 1e-9))
    return Shape(vertices * step + origin, faces, np.zeros(len(vertices), bool), body)
