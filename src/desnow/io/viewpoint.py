"""The sensor's pose as a PCD's viewpoint or a PLY's camera states it."""

from collections.abc import Sequence

import numpy as np

from desnow.cloud import Doubles, PointCloud

IDENTITY = (0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0)
"""A position, then a quaternion with w first."""


def viewpoint_of(cloud: PointCloud) -> tuple[float, ...]:
    """The viewpoint to write: the file's own, unless the sensor has been placed elsewhere."""
    stated: tuple[float, ...] = cloud.header.get("viewpoint", IDENTITY)
    return (*cloud.origin, *stated[3:]) if any(cloud.origin) else stated


def to_matrix(quaternion: Sequence[float]) -> Doubles:
    w, x, y, z = np.divide(quaternion, np.linalg.norm(quaternion) or 1)
    cross = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])
    return np.asarray(np.eye(3) + 2 * w * cross + 2 * cross @ cross)


def to_quaternion(matrix: Doubles) -> tuple[float, ...]:
    """The nearest rotation's, as the leading eigenvector of Davenport's matrix."""
    twist = (matrix - matrix.T)[[2, 0, 1], [1, 2, 0]]
    trace = np.trace(matrix)
    davenport = np.block([[trace, twist], [twist[:, None], matrix + matrix.T - trace * np.eye(3)]])
    quaternion = np.linalg.eigh(davenport)[1][:, -1]
    positive = quaternion * np.copysign(1, quaternion[0])
    return tuple((positive.round(7) + 0.0).tolist())  # A camera holds no more digits.
