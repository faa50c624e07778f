import numpy as np
import pytest
from hypothesis import given
from scipy.spatial import cKDTree

import desnow
from benchmarks.growth import SHAPES
from desnow.geometry.index.neighbours import (
    are_isolated,
    isolated_with_nearest,
    mean_distances,
    nearest,
)
from desnow.geometry.index.tree import build_tree
from desnow.geometry.scan import Scan
from tests.clouds import awkward_rows


@given(awkward_rows())
def test_the_tree_holds_each_finite_row_once(rows):
    xyz = rows[:, :3]
    tree, finite = build_tree(xyz), np.isfinite(xyz).all(axis=1)
    assert len(tree) == len(np.unique(xyz[finite] + 0, axis=0))
    np.testing.assert_array_equal(tree.point_of_row >= 0, finite)
    np.testing.assert_array_equal(tree.xyz[tree.point_of_row[finite]], xyz[finite])


@pytest.mark.parametrize("far", [30, 3_000, 100_000, 1e30])
def test_the_points_order_depends_on_the_points_alone(street, far):
    """One far point widens the cells, until each holds a few points, dozens, or all."""
    random = np.random.default_rng(0)
    xyz = np.vstack([street.cloud.xyz[:30_000].round(2), np.float32([far, 0, 0])])
    expected = build_tree(xyz).xyz
    for copies, threads in ((1, 1), (2, 3), (5, 2)):
        rows = np.vstack([np.repeat(xyz, copies, axis=0), np.full((9, 3), np.nan, np.float32)])
        for each in (rows, random.permutation(rows).astype(np.float64)):
            np.testing.assert_array_equal(build_tree(each, threads=threads).xyz, expected)


@pytest.mark.parametrize("threads", [1, 3, 8])
@pytest.mark.parametrize("shape", SHAPES)
def test_large_awkward_shapes_match_scipy(shape, threads):
    xyz = SHAPES[shape](170_000 if threads == 8 else 61_000, np.random.default_rng(0))
    tree = build_tree(xyz, threads=threads)
    np.testing.assert_array_equal(tree.xyz[tree.point_of_row], xyz)
    if shape == "equal points":
        assert len(tree) == 1
        return
    gaps = cKDTree(tree.xyz).query(tree.xyz, 4, workers=-1)[0]
    np.testing.assert_allclose(mean_distances(tree, 3, "l2"), gaps[:, 1:].mean(axis=1), rtol=1e-12)
    radius = np.median(gaps[:, 3]) * 1.0001
    isolated = are_isolated(tree, np.ones(len(tree), bool), radius, 3, "l2")
    np.testing.assert_array_equal(isolated, gaps[:, 3] > radius)


def test_nearest_gives_the_right_points_in_order(fall):
    tree = build_tree(fall.cloud.xyz)
    gaps = cKDTree(tree.xyz).query(tree.xyz, 9)[0][:, 1:]
    points, found = isolated_with_nearest(tree, np.arange(len(tree)), np.full(len(tree), 0.2), 2, 8)
    np.testing.assert_array_equal(points, np.flatnonzero(gaps[:, 1] > 0.2))
    np.testing.assert_array_equal(found, nearest(tree, points, 8))
    np.testing.assert_allclose(
        np.linalg.norm(tree.xyz[found] - tree.xyz[points, None], axis=2), gaps[points], rtol=1e-7
    )


def test_rays_are_nearest_by_angle_and_include_a_second_echo(street):
    cloud = desnow.simulate_snow(street.cloud, 3, returns="dual").cloud
    twins = cKDTree(cloud.xyz).query_pairs(0.01, output_type="ndarray")[:, 1]
    scan = Scan(cloud[np.delete(np.arange(len(cloud)), twins)])  # Those may count as one echo.
    directions = scan.xyz / scan.ranges[:, None]
    found = scan.rays.nearest(np.arange(len(scan)), 6)
    angles = np.linalg.norm(directions[found] - directions[:, None], axis=2)
    np.testing.assert_allclose(
        angles, cKDTree(directions).query(directions, 7)[0][:, 1:], atol=1e-5
    )
    assert (angles[:, 0] < 1e-6).sum() > 100


@pytest.mark.parametrize("threads", [1, 3])
def test_a_dual_return_sensors_repeats_leave_the_points_as_they_were(street, threads):
    blocks = street.cloud.xyz[:16_000].reshape(-1, 1, 64, 3)
    xyz = np.tile(blocks, (1, 4, 1, 1)).reshape(-1, 3)
    xyz[5::1000] = np.nan
    tree, finite = build_tree(xyz, threads=threads), np.isfinite(xyz).all(axis=1)
    np.testing.assert_array_equal(tree.point_of_row >= 0, finite)
    np.testing.assert_array_equal(tree.xyz[tree.point_of_row[finite]], xyz[finite])
    assert len(tree) == len(np.unique(blocks.reshape(-1, 3), axis=0))
