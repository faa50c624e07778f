from itertools import pairwise

import numpy as np
import pytest
from scipy.spatial import KDTree

import desnow
from benchmarks.memory import motion_errors
from desnow.geometry.index.occupancy import Occupancy
from desnow.geometry.index.places import nearest_to
from desnow.geometry.index.tree import build_tree
from desnow.geometry.registration.motion import Landmarks, register
from desnow.geometry.scan import Scan
from tests.drives import assert_close, drive, step


def landmarks(scan):
    indexed = Scan(desnow.PointCloud.from_array(scan.rows))
    return Landmarks.of(indexed, ~indexed.to_points(scan.snow))


def test_the_nearest_points_are_scipys():
    random = np.random.default_rng(0)
    tree, places = build_tree(random.normal(0, 2, (3000, 3))), random.normal(0, 3, (500, 3))
    among = random.random(3000) < 0.7
    found, distances = nearest_to(tree, places, 3, within=0.6, among=among)
    expected, ranks = KDTree(tree.xyz[among]).query(places, 3, distance_upper_bound=0.6)
    np.testing.assert_allclose(distances, expected)
    np.testing.assert_array_equal(found, np.append(np.flatnonzero(among), -1)[ranks])


def test_ties_do_not_depend_on_the_threads_that_built_the_tree():
    lattice = np.indices((40, 40, 40)).reshape(3, -1).T.astype(float)
    one, three = (nearest_to(build_tree(lattice, threads=n), lattice[::9] + 0.5, 2) for n in (1, 3))
    np.testing.assert_array_equal(one[0], three[0])


def test_occupancy_is_exact_inside_and_beyond_its_grid():
    random = np.random.default_rng(0)
    scan = Scan(desnow.PointCloud.from_array(random.normal(0, (30, 30, 8), (5000, 3))))
    some, places = random.random(5000) < 0.5, scan.xyz + random.normal(0, 0.15, (5000, 3))
    expected = KDTree(scan.xyz[some]).query(places)[0] < 0.25
    near = np.zeros(5000, bool)
    Occupancy(scan, np.flatnonzero(some), 0.25).mark_near(
        places - (3, 0, 0), np.eye(4) + 3 * np.eye(4, k=3), near
    )
    np.testing.assert_array_equal(near, expected)


def test_the_motion_does_not_depend_on_the_threads(data):
    paths = sorted((data / "wads/val").rglob("*.bin"))
    scans = [[Scan(desnow.read(path), threads) for path in paths] for threads in (1, 3)]
    one, three = ([Landmarks.of(each, each.ranges > 8) for each in pair] for pair in scans)
    assert register(*one).tobytes() == register(*three).tobytes()


@pytest.mark.parametrize("traffic", [False, True])
def test_a_motorway_shows_no_motion_and_a_guess_fills_the_gap(traffic):
    scans = drive(scene="motorway", speed=30, traffic=traffic)
    for earlier, later in pairwise(scans):
        assert register(landmarks(earlier), landmarks(later)) is None
    truth, pair = step(*scans[:2]), list(map(landmarks, scans[:2]))
    sideways = truth + 2 * np.eye(4, k=2) * [0, 0, 0, 1]
    assert register(*pair, sideways) is None
    if not traffic:
        assert_close(register(*pair, truth), truth)


def test_a_guess_reaches_past_the_search():
    (earlier, later), turn = drive()[:2], np.eye(4)[[1, 0, 2, 3]] * (1, -1, 1, 1)
    turned = later._replace(rows=later.rows @ turn)
    pair, truth = (landmarks(earlier), landmarks(turned)), step(earlier, later) @ turn
    assert register(*pair) is None
    assert_close(register(*pair, truth + 0.2 * np.eye(4, k=3)), truth)


def test_real_scans_move_as_the_reference_says(data):
    errors = motion_errors("wads/val/sequences/36/velodyne")
    assert (errors < (5, 0.1)).all()
