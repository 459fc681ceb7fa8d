"""The surface that wraps no bone, split into connected pieces, and what each of them touches.

Lengths are in the character's size.
"""

import numpy as np
from scipy.spatial import KDTree

from charface.autorig import flesh
from charface.autorig.preprocess import WeldedMesh
from charface.character import humanoid
from charface.character.rest_pose import torso_rotation
from charface.geometry.arrays import Float64Array, Mask

CONTACT = 0.022  # the widest gap between a root and what it is attached to
_MOST_VERTICES = 8_000  # that are looked at, beside the samples


class LoosePieces:
    """Points on the loose surface, in the torso's frame: X left, Y back and Z up from the hips."""

    def __init__(
        self, mesh: WeldedMesh, landmarks: Float64Array, body: flesh.Flesh, is_loose: Mask
    ) -> None:
        frame, origin = torso_rotation(landmarks), landmarks[humanoid.UPPER_LEGS].mean(axis=0)
        self.joints, self.vertices = (landmarks - origin) @ frame, (mesh.vertices - origin) @ frame
        self.parts, self.vertex_normals = body.parts, mesh.normals @ frame
        patches = flesh.patches_of(mesh, is_loose)
        self.of_vertex = np.zeros(len(is_loose), np.intp)  # piece 0 is the flesh
        self.of_vertex[is_loose] = np.unique(patches[is_loose], return_inverse=True)[1] + 1
        self.count = int(self.of_vertex.max()) + 1
        self.is_sleeve = body.wraps_a_limb(self.of_vertex)

        # Samples cover large faces, and vertices cover thin strands.
        in_body = np.zeros(len(is_loose), bool)
        in_body[mesh.body_faces] = True
        extra = np.flatnonzero(is_loose & in_body)
        firsts = extra[np.unique(self.of_vertex[extra], return_index=True)[1]]
        extra = np.append(firsts, np.random.default_rng(0).permutation(extra)[:_MOST_VERTICES])
        corners = np.append(body.corners, extra)
        points = np.vstack([(body.points - origin) @ frame, self.vertices[extra]])
        normals = np.vstack([body.normals, mesh.normals[extra]]) @ frame
        loose = is_loose[corners]
        self.flesh_points, self.flesh_parts = points[~loose], self.parts[corners[~loose]]
        self.flesh_normals = normals[~loose]
        self.points, self.normals = points[loose], normals[loose]
        self.of_point = self.of_vertex[corners[loose]]
        self.on_limb = self.parts[corners[loose]] == flesh.LIMB

        self.low, self.high = self.bounds(np.ones(len(self.points), bool))
        self.sizes = np.linalg.norm((self.high - self.low).clip(0), axis=1)
        seams = mesh.edges[is_loose[mesh.edges[:, 0]] != is_loose[mesh.edges[:, 1]]]
        self.seams = np.where(is_loose[seams[:, :1]], seams, seams[:, ::-1])  # loose end first

    def having(self, points: Mask) -> Mask:
        """Mask the pieces that have any of `points`."""
        return np.bincount(self.of_point[points], minlength=self.count) > 0

    def means(self, values: Float64Array | Mask) -> Float64Array:
        """Return each piece's mean of `values`, of which each point has one."""
        counts = np.bincount(self.of_point, minlength=self.count).clip(1)
        return np.asarray(np.bincount(self.of_point, values, self.count) / counts, float)

    def bounds(self, points: Mask) -> tuple[Float64Array, Float64Array]:
        """Return the corners, (pieces, 3), of the box around each piece's share of `points`."""
        low, high = np.full((self.count, 3), 9.0), np.full((self.count, 3), -9.0)
        for axis, values in enumerate(self.points[points].T):
            np.minimum.at(low[:, axis], self.of_point[points], values)
            np.maximum.at(high[:, axis], self.of_point[points], values)
        return low, high

    def touching(self, targets: Float64Array, among: Mask) -> Mask:
        """Mask those of the points `among` that are in contact with `targets`, (n, 3)."""
        touches = np.zeros(len(self.points), bool)
        touches[among] = gaps_to(self.points[among], targets, CONTACT) < CONTACT
        return touches

    def along_bones(self, bones: list[int]) -> Float64Array:
        """Return points, (n, 3), spread along `bones`."""
        return np.linspace(self.joints[bones], self.joints[humanoid.TAILS[bones]], 20).reshape(
            -1, 3
        )

    def seam_fraction(self, vertices: Mask) -> Float64Array:
        """Return the fraction of each piece's seam with the flesh that ends in `vertices`."""
        pieces = self.of_vertex[self.seams[:, 0]]
        totals = np.bincount(pieces, minlength=self.count).clip(1)
        return np.asarray(np.bincount(pieces, vertices[self.seams[:, 1]], self.count) / totals)


def gaps_to(points: Float64Array, targets: Float64Array, most: float) -> Float64Array:
    """The distance from each of `points` to the nearest of `targets`, up to `most`."""
    if not len(points) or not len(targets):
        return np.full(len(points), most)
    tree = KDTree(targets, balanced_tree=False, compact_nodes=False)
    return np.asarray(tree.query(points, distance_upper_bound=most)[0]).clip(max=most)
