"""Soft counts against sums over every point."""

import numpy as np
import pytest

from desnow.geometry.index.plan_grid import Ellipsoid, Ellipsoids, PlanGrid

SHAPES = [Ellipsoid(0.3, 0.1, 0.7), Ellipsoid(0.5, 0.2, 0.4, above=0.6), Ellipsoid(0.9, 0.1, 1)]


def counted(xyz, weights, places, shape):
    azimuths = np.arctan2(places[1], places[0])[:, None]
    x, y, z = xyz[:, None] - places[:, :, None]
    side = y * np.cos(azimuths) - x * np.sin(azimuths)
    depth = x * np.cos(azimuths) + y * np.sin(azimuths)
    spent = (
        (side / shape.wide) ** 2 + (depth / shape.deep) ** 2 + ((z - shape.above) / shape.tall) ** 2
    )
    return (1 - spent).clip(0) @ weights


def scattered(count, spread, middle):
    random = np.random.default_rng(count)
    xyz = random.normal(0, (spread, spread, 0.5), (count, 3)) + middle
    return np.ascontiguousarray(xyz.T, np.float32), random.random(count, np.float32)


@pytest.mark.parametrize(
    "middle", [(0, 0, 0), (5, -7, 1), (31, 33, 0)], ids=["near", "far", "outside"]
)
def test_counts_are_the_sums_over_all_points(middle):
    xyz, weights = scattered(1200, 2, middle)
    places = xyz[:, :200].copy()
    found = PlanGrid.of(xyz, weights).counts(places, places, Ellipsoids.of(SHAPES))
    expected = [counted(xyz, weights, places, shape) for shape in SHAPES]
    np.testing.assert_allclose(found, expected, atol=2e-3)


def test_a_sample_stands_in_for_a_crowd():
    xyz, weights = scattered(40_000, 0.7, (6, 0, 0))
    places = np.float32([[6, 6.3], [0, 0.2], [0, 0]])
    found = PlanGrid.of(xyz, weights).counts(places, places, Ellipsoids.of(SHAPES))
    expected = [counted(xyz, weights, places, shape) for shape in SHAPES]
    np.testing.assert_allclose(found, expected, rtol=0.35)


def test_a_centre_is_the_weighted_mean_within_reach():
    xyz, weights = scattered(500, 2, (4, 4, 0))
    places = np.column_stack([xyz[:, :50], np.float32([-20, 0, 0])]).copy()
    near = weights * (np.linalg.norm(xyz[:, None] - places[:, :, None], axis=0) < 1)
    found = PlanGrid.of(xyz, weights).centres(places, 1.0)
    np.testing.assert_allclose(found[:2, :50], xyz[:2] @ near[:50].T / near[:50].sum(1), atol=1e-3)
    np.testing.assert_array_equal(found[:, 50], places[:, 50])
