"""Rotations, skeletons, skinning, meshes and rasterising, on plain NumPy arrays.

Points are rows of x, y, z. Matrices act on columns, and quaternions are (w, x, y, z). A phone-only
daemon loads this package, so only `connectivity` and `time_series` import SciPy before it is used.
"""
