"""The filters by brute force, straight from their definitions."""

import numpy as np
from scipy.spatial.distance import cdist


def snow_rows(rows, method, origin=(0, 0, 0)):
    xyz = rows[:, :3]
    measured = np.isfinite(xyz).all(axis=1) & (xyz != np.array(origin, xyz.dtype)).any(axis=1)
    points, point_of_row = np.unique(xyz[measured].astype(float) + 0.0, axis=0, return_inverse=True)
    intensity = np.zeros(len(points))
    np.maximum.at(intensity, point_of_row, rows[measured, 3])

    snow = np.zeros(len(points), bool)
    for _ in range(method.iterations):
        left = np.flatnonzero(~snow)
        snow[left] = _one_pass(points[left], intensity[left], method, origin)
    result = np.zeros(len(rows), bool)
    result[measured] = snow[point_of_row]
    return result


def _one_pass(points, intensity, method, origin):
    gaps = cdist(points, points, "cityblock" if method.distance == "l1" else "sqeuclidean")
    np.fill_diagonal(gaps, np.inf)
    power = 1 if method.distance == "l1" else 2
    ranges = np.linalg.norm(points - origin, axis=1)

    def too_few(radius, needed):
        return (gaps <= np.reshape(radius, (-1, 1)) ** power).sum(axis=1) < needed

    snow = np.ones(len(points), bool)
    for part in method.name.split("-"):
        if part == "lior":
            prefix = "" if method.name == "lior" else "lior_"
            snow &= (intensity <= method.intensity_threshold) | (ranges >= 144)
            snow &= too_few(
                getattr(method, prefix + "radius"), getattr(method, prefix + "min_neighbours")
            )
        elif part == "ror":
            snow &= too_few(method.radius, method.min_neighbours)
        elif part == "dror":
            level = np.linalg.norm((points - origin)[:, :2], axis=1)
            snow &= too_few(np.maximum(method.c * level, method.min_radius), method.min_neighbours)
        elif len(points) <= method.k:
            snow[:] = False
        else:
            mean = (np.sort(gaps, axis=1)[:, : method.k] ** (1 / power)).mean(axis=1)
            limit = mean.mean() + method.s * mean.std(ddof=1)
            snow &= mean > limit if part == "sor" else mean >= limit * method.r * ranges
    return snow
