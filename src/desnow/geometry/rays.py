"""Neighbours by direction: the echoes on the rays beside a point's own, at whatever range."""

import numpy as np
from numpy.typing import NDArray

from desnow.cloud import Doubles, Origin, Singles
from desnow.geometry.jit import kernel
from desnow.geometry.neighbours import nearest
from desnow.geometry.scan import Scan
from desnow.geometry.tree import Indices, build_tree


def nearest_rays(scan: Scan, points: NDArray[np.intp], k: int) -> Indices:
    """(points, k): the scan's points that are nearest in direction, nearest first.

    Another echo of a point's own ray counts. Ranks that the scan cannot fill hold the point itself.
    """
    directions = _directions(scan.tree.nodes.coordinates, scan.ranges, scan.cloud.origin)
    tree = build_tree(directions.T, threads=scan.tree.threads)
    if len(tree) <= k:
        return np.repeat(points.astype(np.int32), k).reshape(-1, k)
    rays = tree.point_of_row[points].astype(np.intp)
    order = np.argsort(rays)
    return _as_points(nearest(tree, rays[order], k), order, tree.point_of_row)


@kernel
def _directions(coordinates: Doubles, ranges: Doubles, origin: Origin) -> Singles:
    """Unit vectors, a hair longer for a farther echo so that those of one ray stay distinct."""
    directions = np.empty((3, len(ranges)), np.float32)
    for point in range(len(ranges)):
        reach = ranges[point]
        scale = (10.0 + 1.0002 * reach) / max((10.0 + reach) * reach, 1e-200)
        for axis in range(3):
            directions[axis, point] = (coordinates[axis, point] - origin[axis]) * scale
    return directions


@kernel
def _as_points(found: Indices, order: NDArray[np.intp], ray_of_point: Indices) -> Indices:
    point_of_ray = np.empty(len(ray_of_point), np.int32)
    for point in range(len(ray_of_point)):
        point_of_ray[np.uint64(ray_of_point[point])] = point
    points = np.empty_like(found)
    for index in range(len(order)):
        for rank in range(found.shape[1]):
            points[order[index], rank] = point_of_ray[np.uint64(found[index, rank])]
    return points
