"""Restoring with the scans before."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial import cKDTree

import desnow
from benchmarks.restoring import score, with_earlier
from desnow.datasets.semantic_kitti import find_samples
from desnow.geometry.merged_clouds import merge
from desnow.geometry.registration.motion import Registered
from desnow.geometry.scan import Scan
from desnow.simulation.sensors import Sensor, spinning
from desnow.simulation.sequences import Mover, scan_sequence

SENSOR = Sensor(spinning(np.linspace(-16, 8, 32), 0.3), dropout=0)
WEIGHTS = ["default", "simulated"]


def directions(xyz):
    return xyz / np.linalg.norm(xyz, axis=1, keepdims=True)


def remembered(frames):
    """The last frame's earlier ones, with the true motions."""
    scans = [(Scan(each.cloud), np.linalg.solve(each.pose, frames[-1].pose)) for each in frames]
    return [Registered(scan, np.zeros(len(scan), bool), motion) for scan, motion in scans[-2::-1]]


def restore(xyz, blocked, earlier, weights="default"):
    """The rows that get a point once flakes block them, and the points."""
    scan = Scan(desnow.PointCloud.from_array(np.where(blocked[:, None], directions(xyz), xyz)))
    made = desnow.Restorer(weights=weights).restore_points(scan, scan.to_points(blocked), earlier)
    return made.rows, made.cloud.xyz


@pytest.fixture(scope="module")
def drive():
    return scan_sequence(3, SENSOR, scans=4)


@pytest.fixture(scope="module")
def blocked(drive):
    return np.random.default_rng(0).random(len(drive[-1].cloud)) < 0.3


@pytest.fixture(scope="module", params=[(0, 0.1), (0, 0.3), (8, 0.1)], ids=str)
def traffic(request):
    speed, period = request.param
    return scan_sequence(1, SENSOR, scans=4, speed=speed, period=period)


def right_and_invented(drive, blocked, earlier, weights="default"):
    xyz = drive[-1].cloud.xyz
    rows, points = restore(xyz, blocked, earlier, weights)
    errors = np.linalg.norm(points - xyz[rows], axis=1)
    assert np.mean(errors > 1) < 0.02
    return np.count_nonzero(errors < 0.2), np.count_nonzero(errors > 1)


@pytest.mark.parametrize(
    ("weights", "least_right", "most_invented"), [("default", 1.03, 1.2), ("simulated", 0.98, 0.6)]
)
def test_earlier_scans_give_more_points_or_fewer_false_ones(
    drive, blocked, weights, least_right, most_invented
):
    right, invented = right_and_invented(drive, blocked, remembered(drive), weights)
    right_alone, invented_alone = right_and_invented(drive, blocked, [], weights)
    assert right > least_right * right_alone
    assert invented < most_invented * invented_alone


@pytest.mark.parametrize("weights", WEIGHTS)
@pytest.mark.parametrize("share", [0.3, 0.7, 1])
def test_what_has_moved_away_does_not_come_back(traffic, share, weights):
    """Snow hides some or all of the rays through the places that the movers have left."""
    *before, now = traffic
    xyz, scene = now.cloud.xyz, cKDTree(now.cloud.xyz)
    left = []
    for mover in Mover:
        places = [
            each.cloud.xyz[each.objects == mover] @ motion[:3, :3].T + motion[:3, 3]
            for each in before
            for motion in [np.linalg.solve(now.pose, each.pose)]
        ]
        places = np.vstack(places)
        left.append(places[scene.query(places)[0] > 0.2])
        assert len(left[-1])
    left = np.vstack(left)
    through = cKDTree(directions(left)).query(directions(xyz))[0] < 0.01
    blocked = through & (np.random.default_rng(0).random(len(xyz)) < share)
    rows, points = restore(xyz, blocked, remembered(traffic), weights)
    assert len(rows) or share == 1
    is_wrong = np.linalg.norm(points - xyz[rows], axis=1) > 0.3
    ghosts = is_wrong & (cKDTree(left).query(points)[0] < 0.2) & (scene.query(points)[0] > 0.3)
    assert not ghosts.any()


def test_a_thing_that_stood_in_every_earlier_scan_and_is_gone_does_not_come_back(drive):
    xyz = drive[-1].cloud.xyz
    patch = (abs(np.arctan2(xyz[:, 1], xyz[:, 0])) < 0.1) & (np.linalg.norm(xyz, axis=1) > 8)
    then = Scan(desnow.PointCloud.from_array(np.where(patch[:, None], 5 * directions(xyz), xyz)))
    earlier = [Registered(then, np.zeros(len(then), bool), np.eye(4))] * 3
    for share in (0.3, 1):
        _, points = restore(
            xyz, patch & (np.random.default_rng(0).random(len(xyz)) < share), earlier
        )
        assert not (abs(np.linalg.norm(points, axis=1) - 5) < 0.5).any()


def test_earlier_scans_that_show_nothing_do_little_harm(drive, blocked):
    blind = [each._replace(snow=~each.snow) for each in remembered(drive)]
    right, invented = right_and_invented(drive, blocked, blind)
    right_alone, invented_alone = right_and_invented(drive, blocked, [])
    assert right == pytest.approx(right_alone, rel=0.1)
    assert invented <= 1.1 * invented_alone


def test_each_sensor_of_a_merged_cloud_looks_from_its_own_place(drive, blocked):
    xyz, place = drive[-1].cloud.xyz, np.float32([500, -300, 2])
    flaked = np.where(blocked[:, None], directions(xyz), xyz)

    def merged(points):
        far = replace(desnow.PointCloud.from_array(points + place), origin=tuple(place))
        return Scan(merge([desnow.PointCloud.from_array(points), far]), centred=True)

    scan, then = merged(flaked), merged(xyz)
    earlier = [Registered(then, np.zeros(len(then), bool), np.eye(4))]
    made = desnow.Restorer().restore_points(scan, scan.to_points(np.tile(blocked, 2)), earlier)
    assert np.mean(made.rows < len(xyz)) == pytest.approx(0.5, abs=0.005)


def test_released_weights_use_no_earlier_scan(drive, blocked):
    xyz, weights = (
        drive[-1].cloud.xyz,
        str(Path(__file__).parents[1] / "released/restorer.safetensors"),
    )
    alone, in_stream = (restore(xyz, blocked, each, weights)[1] for each in ([], remembered(drive)))
    np.testing.assert_array_equal(alone, in_stream)


def test_a_cleaner_uses_its_memory(drive):
    cleaner = desnow.Cleaner(restore=True)
    for seed, frame in enumerate(drive):
        cloud = desnow.simulate_snow(frame.cloud, 2, seed=seed).cloud
        result = cleaner(cloud, time=frame.time, pose=frame.pose)
    alone = desnow.restore(cloud, result.snow)
    assert not np.array_equal(result.restored.xyz, alone.xyz)
    assert len(result.restored) > 0.9 * len(alone) > 0


def test_real_hidden_echoes(data):
    cases = with_earlier(find_samples(data / "wads/train")[5:9], 3)
    _, restored, right, invented = score(cases)
    assert restored > 1.2 * score([replace(cases[0], earlier=())])[1]
    assert right > 87
    assert invented < 4
