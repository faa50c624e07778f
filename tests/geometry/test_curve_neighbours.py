"""Neighbours along the curve against SciPy's exact ones, and against sorting each window."""

import numpy as np
import pytest
from scipy.spatial import cKDTree

from desnow.geometry.index.curve_neighbours import WINDOW, lone_points, nearest_on_curve
from desnow.geometry.index.points import distinct_points


def along_the_curve(count):
    xyz = distinct_points(np.random.default_rng(count).normal(0, 1, (count, 3))).xyz
    return np.ascontiguousarray(xyz.T, np.float32)


@pytest.mark.parametrize("count", [WINDOW, WINDOW + 7, 3000])
def test_no_lone_point_is_missed_and_most_others_are_ruled_out(count):
    places = along_the_curve(count)
    second = cKDTree(places.T).query(places.T, 3)[0][:, 2]
    radii = np.full(count, np.quantile(second, 0.8) * 1.001, np.float32)
    radii[::10] = np.inf
    found = np.isin(np.arange(count), lone_points(places, radii, 2))
    assert found[second > radii].all()
    assert not found[::10].any()
    assert found[second < radii].mean() < 0.15


@pytest.mark.parametrize("count", [WINDOW, 500])
def test_the_nearest_are_those_of_the_window(count):
    places = along_the_curve(count)
    for point, found in enumerate(nearest_on_curve(places, np.arange(count), 4)):
        window = np.arange(WINDOW) + np.clip(point - WINDOW // 2, 0, count - WINDOW)
        distances = np.linalg.norm(places - places[:, [point]], axis=0)
        np.testing.assert_allclose(distances[found], np.sort(distances[window])[1:5], rtol=1e-4)
