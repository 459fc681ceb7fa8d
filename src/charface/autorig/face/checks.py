"""Tries the shapes as an animator would, and says what failed or was left out."""

from collections.abc import Collection, Iterator, Sequence

import numpy as np
from scipy.ndimage import binary_opening, grey_closing, minimum_filter

from charface.autorig.face.close_up import CloseUp, Weights, face_window
from charface.autorig.face.eyes.finding import EYEBALL_ROLES, Eye, EyeKind
from charface.autorig.face.head import SHAPE_NAMES, Head, Role, Shapes
from charface.autorig.face.mouth.lips import find_lips
from charface.autorig.face.skin_patch import skin_near_face
from charface.autorig.face.view import View, Window
from charface.autorig.surface import face_vectors
from charface.geometry.arrays import Float64Array, Mask

_LIPS, _CORNERS, _CHIN = [13, 14], [78, 308], 199
_EYEBALLS = (Role.LEFT_EYEBALL, Role.RIGHT_EYEBALL)
_WITHOUT_LIDS = (EyeKind.PAINTED, EyeKind.SHUT)
_TEETH = (Role.UPPER_TEETH, Role.LOWER_TEETH, Role.TONGUE)

# In face space.
_STILL = 0.002
_SEAM_GAP = 0.01
_SPIKE = 0.15  # how far a vertex may leave all of its neighbours
_MOST_NAMED = 6  # in one message
_BURIED = 0.08  # what lay this far behind the face at rest is inside the head
_ON_SURFACE = 0.015  # and what lay this near is its outside
# Shares of an area.
_MOST_EYE_SHOWING, _MOST_SQUASHED_EYE = 0.06, 0.3  # of the open eye
_LEAST_PARTING = 0.1  # of the mouth's width times the chin's travel
_MOST_AJAR, _MOST_WEBBED = 0.15, 0.15  # of the open mouth
_MOST_TEETH_SHOWING = 0.008  # of the square on the mouth's width
_MOST_FOLDED = 0.003  # of the face

_OPEN: Weights = {"jawOpen": 1}
_SHUT_AGAIN: Weights = {"jawOpen": 1, "mouthClose": 1}
MOUTH_POSES: dict[str, Weights] = {
    "an open jaw": _OPEN,
    "closed lips over an open jaw": {"jawOpen": 0.6, "mouthClose": 0.6},
    "a smile": {"mouthSmile": 1, "cheekSquint": 0.5},
    "a smile with an open jaw": {"mouthSmile": 0.9, "jawOpen": 0.6},
    "a pucker with a funnel": {"mouthPucker": 0.8, "mouthFunnel": 0.6},
    "a jaw to the side": {"jawLeft": 1, "jawOpen": 0.2},
}
EYE_POSES: dict[str, Weights] = {
    "a blink while looking down": {"eyeBlink": 0.8, "eyeLookDown": 0.6},
    "raised brows": {"browInnerUp": 1, "browOuterUp": 1, "eyeWide": 1},
    "a frown": {"browDown": 1, "eyeSquint": 0.7, "noseSneer": 0.5},
}


def check_shapes(
    head: Head,
    eyes: Sequence[Eye],
    shapes: Shapes,
    own: Collection[str] = (),
    lips_may_part: bool = True,
) -> list[str]:
    """Return a warning for each fault. The character's `own` shapes are not judged alone."""
    moving = np.asarray(~head.has_role(Role.PROP)[head.triangles].all(axis=1))
    warnings = list(_empty_shapes(head, eyes, shapes))
    for eye in eyes:
        if f"eyeBlink{eye.side}" not in own:
            warnings += _blink(head, eye, shapes, moving)
    if head.face.has_mouth and lips_may_part:
        # The tracker's mouth may be wider than the slit in the mesh.
        lips = find_lips(skin_near_face(head)[0], head.landmarks)
        head = head.updated(face=head.face._replace(landmarks=lips.landmarks))
        middle = head.landmarks[_LIPS].mean(axis=0)
        width = max(float(np.ptp(head.landmarks[_CORNERS, 0])), 0.3)
        window = Window.around(middle[0], middle[1] - 0.3 * width, 1.8 * width, 2 * width, 90)
        mouth = CloseUp(head, shapes, window, moving)
        if len(mouth.triangles):
            warnings += _lips(head, mouth, width, own)
            warnings += _teeth(mouth, width, own)
    warnings += _folds(CloseUp(head, shapes, face_window(head, 110), moving), own)
    warnings += _tears(head, {name: each for name, each in shapes.items() if name not in own})
    return warnings


def _listed(names: Sequence[str]) -> str:
    if len(names) > _MOST_NAMED:
        return f"{', '.join(names[: _MOST_NAMED - 1])} and {len(names) - _MOST_NAMED + 1} more"
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def _is_made(weights: Weights, own: Collection[str]) -> bool:
    """Whether an expression uses a shape that was made here."""
    return any(name not in own and name + "Left" not in own for name in weights)


def _empty_shapes(head: Head, eyes: Sequence[Eye], shapes: Shapes) -> Iterator[str]:
    """Name the shapes that move nothing, but for those of parts already said to be missing."""
    empty = [name for name in SHAPE_NAMES if np.abs(shapes[name]).max(initial=0) < _STILL]
    for eye in eyes:
        if eye.kind in _WITHOUT_LIDS or not head.has_role(EYEBALL_ROLES[eye.side]).any():
            stem = "eye" if eye.kind in _WITHOUT_LIDS else "eyeLook"
            empty = [n for n in empty if not (n.startswith(stem) and n.endswith(eye.side))]
    if not head.face.has_mouth:
        empty = [name for name in empty if not name.startswith(("mouth", "jaw", "tongue"))]
    if "tongueOut" in empty and not head.has_role(Role.TONGUE).any():
        empty.remove("tongueOut")
        yield "No tongue was found, so tongueOut moves nothing."
    if empty:
        yield f"{_listed(empty)} came out empty, and {'move' if empty[1:] else 'moves'} nothing."


def _in_opening(eye: Eye, points: Float64Array) -> Mask:
    """Mark the points, (..., 2 or 3), that lie well within an eye's opening from the front."""
    x, y = points[..., 0], points[..., 1]
    top, bottom = (np.interp(x, lid[:, 0], lid[:, 1]) for lid in (eye.upper, eye.lower))
    margin = 0.12 * (eye.upper[:, 1].max() - eye.lower[:, 1].min())
    between = (x > eye.upper[0, 0]) & (x < eye.upper[-1, 0])
    return np.asarray(between & (y < top - margin) & (y > bottom + margin))


def _blink(head: Head, eye: Eye, shapes: Shapes, moving: Mask) -> Iterator[str]:
    outline, name = np.vstack([eye.upper, eye.lower])[:, :2], f"eyeBlink{eye.side}"
    low, high = outline.min(axis=0), outline.max(axis=0)
    if (high - low).min() < _STILL:
        return
    if eye.kind in _WITHOUT_LIDS and np.abs(shapes[name]).max() < _STILL:
        return  # the user has been told why
    (x, y), (width, height) = (low + high) / 2, high - low
    window = Window.around(x, y, width, height, 48)
    close_up = CloseUp(head, shapes, window, moving)
    if not len(close_up.triangles):
        return
    rows, columns = np.indices((window.height, window.width)).reshape(2, -1)
    opening = _in_opening(eye, window.to_plane(np.column_stack([columns, rows]).astype(float)))
    view = close_up.view(close_up.posed({name: 1}))
    roles = close_up.roles[close_up.triangles[view.face, 0]]
    unmoved_eye = (roles == Role.SKIN) & _in_opening(eye, view.blend(close_up.points))
    unmoved_eye &= eye.has_lids  # behind an eye that is stuck on, the skin is only skin
    showing = (np.isin(roles, _EYEBALLS) | unmoved_eye | ~view.hit).ravel()[opening]
    share = showing.sum() / max(len(showing), 1)
    if share > (_MOST_EYE_SHOWING if eye.has_lids else _MOST_SQUASHED_EYE):
        yield (
            f"The {eye.side.lower()} eye does not shut: about {share:.0%} of it shows in {name}. "
            "Markers on its lids may help."
        )


def _buried(close_up: CloseUp, rest: View, view: View, depth: float = _BURIED) -> Mask:
    """Mark the pixels of `view` that show what lay inside the head at rest, or nothing."""
    origins = view.blend(close_up.points).reshape(-1, 3)
    window = close_up.window
    limit = (window.width - 1, window.height - 1)
    columns, rows = np.rint(window.to_pixels(origins)).clip(0, limit).astype(np.intp).T
    before = minimum_filter(rest.depth, 3)[rows, columns]
    return np.asarray((origins[:, 2] < before - depth).reshape(view.face.shape) | ~view.hit)


def _lips(head: Head, mouth: CloseUp, width: float, own: Collection[str]) -> Iterator[str]:
    rest, window = mouth.view(mouth.points), mouth.window
    skin = np.flatnonzero(mouth.roles == Role.SKIN)
    if not len(skin):
        return
    chin = skin[np.linalg.norm(mouth.points[skin] - head.landmarks[_CHIN], axis=1).argmin()]
    lips_depth = head.landmarks[_CORNERS, 2].min()

    def hole(weights: Weights) -> float:
        points = mouth.posed(weights)
        view = mouth.view(points)
        is_teeth = np.isin(mouth.roles[mouth.triangles[view.face, 0]], _TEETH)
        inside = _buried(mouth, rest, view) | is_teeth | (view.depth < lips_depth - width)
        (left, bottom), (right, _) = window.to_pixels(
            np.array([(x, points[chin, 1]) for x in head.landmarks[_CORNERS, 0]])
        ).clip(0)
        return float(inside[: int(bottom), int(left) : int(right) + 1].sum()) * window.pixel**2

    at_rest, travel = hole({}), mouth.points[chin, 1] - mouth.posed(_OPEN)[chin, 1]
    opened = hole(_OPEN) - at_rest
    if opened < max(_LEAST_PARTING * width * travel, _STILL):
        if _is_made(_OPEN, own):
            yield "The lips do not part in jawOpen, but stretch. Markers on the mouth may help."
    elif _is_made(_OPEN, own) and _webs(mouth, head, width, travel) > _MOST_WEBBED * opened:
        yield (
            "The lips stay joined in places when the jaw opens, or the teeth behind them do. "
            "Part them in the mesh, or seal the lips from corner to corner, and run this again."
        )
    elif (
        _is_made(_SHUT_AGAIN, own) and (ajar := (hole(_SHUT_AGAIN) - at_rest) / opened) > _MOST_AJAR
    ):
        yield (
            f"mouthClose does not seal the lips over an open jaw: about {min(ajar, 1):.0%} of the "
            'gap stays, which will show in "m", "b" and "p".'
        )


def _webs(mouth: CloseUp, head: Head, width: float, travel: float) -> float:
    """The area of skin that an open jaw stretches from lip to lip, away from their corners."""
    points, middle = mouth.posed(_OPEN), head.landmarks[_LIPS].mean(axis=0)
    offsets = np.abs(mouth.points - middle)[mouth.triangles].min(axis=1)
    stretched = np.ptp((points - mouth.points)[mouth.triangles, 1], axis=1) > 0.4 * travel
    stretched &= (offsets < width * np.array([0.25, 0.2, 0.3])).all(axis=1)
    stretched &= mouth.made_of(Role.SKIN)
    view = mouth.view(points)
    return float((stretched[view.face] & view.hit).sum()) * mouth.window.pixel**2


def _teeth(mouth: CloseUp, width: float, own: Collection[str]) -> Iterator[str]:
    is_teeth = mouth.made_of(*_TEETH)
    is_skin = mouth.made_of(Role.SKIN)
    if not is_teeth.any():
        return
    rest = mouth.view(mouth.points, is_skin)
    # The lining that shows between lips that are ajar is not the outside.
    rest = rest._replace(depth=grey_closing(rest.depth, (rest.window.height // 8, 1)))

    def poking(weights: Weights) -> float:
        """The area of teeth that lies just in front of the outside of the face."""
        points = mouth.posed(weights)
        skin, teeth = mouth.view(points, is_skin), mouth.view(points, is_teeth)
        outside = ~_buried(mouth, rest, skin, _ON_SURFACE) & (skin.depth > -_BURIED - width)
        through = outside & (teeth.depth > skin.depth) & (teeth.depth < skin.depth + 0.3 * width)
        through = binary_opening(through, np.ones((2, 2)))  # not the line where they meet a lip
        return float(through.sum()) * (mouth.window.pixel / width) ** 2

    limit = poking({}) + _MOST_TEETH_SHOWING
    failed = [n for n, each in MOUTH_POSES.items() if _is_made(each, own) and poking(each) > limit]
    if failed:
        yield f"The teeth come through the skin in {_listed(failed)}."


def _folds(face: CloseUp, own: Collection[str]) -> Iterator[str]:
    """Name the expressions in which one sees the back of skin whose front one saw."""
    is_skin = face.made_of(Role.SKIN)
    if not is_skin.any():
        return
    rest, normals = face.view(face.points), face_vectors(face.points, face.triangles)
    failed = []
    for name, weights in (MOUTH_POSES | EYE_POSES).items():
        points = face.posed(weights)
        turned = face_vectors(points, face.triangles)
        folded = is_skin & (np.einsum("nc,nc->n", turned, normals) < 0)
        folded &= turned[:, 2] * normals[:, 2] < 0
        if folded.any() and _is_made(weights, own):
            view = face.view(points)
            seen = folded[view.face] & ~_buried(face, rest, view)
            if seen.sum() > _MOST_FOLDED * rest.hit.sum():
                failed.append(name)
    if failed:
        yield f"The skin folds over itself in {_listed(failed)}."


def _tears(head: Head, shapes: Shapes) -> Iterator[str]:
    """Name the shapes that open a seam of the skin, or pull a spike out of it."""
    topology = head.topology
    skin = head.has_role(Role.SKIN) & (np.abs(head.points) < 3).all(axis=1)
    twin = topology.vertex[topology.node]
    seams = np.flatnonzero(skin & skin[twin] & (twin != np.arange(len(twin))))
    nodes = np.unique(topology.node[skin])
    lengths = topology.graph(head.points, skin)[nodes][:, nodes]
    links = (lengths > 0).astype("f4")
    counts = np.maximum(links.sum(axis=1), 1)
    allowed = _SPIKE + lengths.sum(axis=1) / counts
    torn = []
    for name, deltas in shapes.items():
        at_nodes = deltas[topology.vertex[nodes]]
        strays = np.linalg.norm(at_nodes - links @ at_nodes / counts[:, None], axis=1)
        gap = np.abs(deltas[seams] - deltas[twin[seams]]).max(initial=0)
        if gap > _SEAM_GAP or (strays > allowed).any():
            torn.append(name)
    if torn:
        yield f"The skin tears, or comes to a spike, in {_listed(torn)}."
