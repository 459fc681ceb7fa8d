"""Poses a character from what the monitor sends, as the page does but with NumPy."""

import numpy as np
from scipy.spatial.transform import Rotation

from charface.face.channels import CHANNEL_INDEX, POSE
from charface.monitor.stage import pose_from_channels


def skinned(mesh, geometry, pose):
    """The vertices, (vertices, 3), for the replies to `mesh`, `geometry` and `pose`."""
    arrays = {
        name: np.frombuffer(geometry, kind, count, offset)
        for name, (kind, offset, count) in mesh["arrays"].items()
    }
    if "morph_starts" not in arrays:
        return pose.reshape(-1, 3)
    counts = np.diff(arrays["morph_starts"])
    weights, matrices = np.split(pose[4:], [len(counts)])
    points = arrays["rest"].astype(float)
    np.add.at(points, arrays["morph_coordinates"], arrays["morph_deltas"] * weights.repeat(counts))
    points = np.column_stack([points.reshape(-1, 3), np.ones(len(points) // 3)])
    joints, shares = (arrays[name].reshape(len(points), -1) for name in ("joints", "weights"))
    return np.einsum("vj,vjab,vb->va", shares, matrices.reshape(-1, 3, 4)[joints], points)


def posed(on_stage, head_wxyz=(1, 0, 0, 0), **weights):
    pose = np.zeros(len(POSE))
    pose[[CHANNEL_INDEX[name] for name in weights]] = list(weights.values())
    asked = pose_from_channels(pose, on_stage.target)._replace(head_wxyz=head_wxyz)
    return skinned(on_stage.mesh(), on_stage.geometry, on_stage.pose(asked))


def served(page, query):
    """The vertices of the model that a page's monitor shows, for the query of a pose."""

    def get(path):
        return page.request.get(f"{page.url}api/{path}", headers={"X-Charface": "1"})

    while True:
        mesh, pose = get("mesh").json(), np.frombuffer(get(f"pose?{query}").body(), "<f4")
        if geometry := get(f"geometry?mesh={mesh['number']}").body():  # else the model has changed
            return skinned(mesh, geometry, pose)


def rotation_offsets(wxyz):
    """A bone's offsets, (frames, 4, 4), for rotations in its own axes, (frames, 4)."""
    offsets = np.tile(np.eye(4), (len(wxyz), 1, 1))
    offsets[:, :3, :3] = Rotation.from_quat(wxyz, scalar_first=True).as_matrix()
    return offsets
