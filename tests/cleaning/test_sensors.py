"""Cleaning clouds whose sensors are elsewhere, or several."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial import KDTree

import desnow
from desnow.sensors import placement
from desnow.training.thinning import voxel_grid
from desnow.view.layers import Layer
from tests.clouds import as_map
from tests.view.frames import make_frame

MOUNT = np.float32([1.3, 0, 1.9])


def agreement(found, expected):
    return 2 * (found & expected).sum() / (found.sum() + expected.sum())


@pytest.fixture
def searches(monkeypatch):
    calls, search = [], placement.search
    monkeypatch.setattr(placement, "search", lambda *given: calls.append(1) or search(*given))
    return calls


def test_a_shifted_scan_is_cleaned_as_the_raw_one_is(fall):
    xyz = fall.cloud.xyz + MOUNT
    result = desnow.clean(xyz)
    assert agreement(result.snow, desnow.detect(fall.cloud)) > 0.995
    np.testing.assert_allclose(result.origins, [MOUNT], atol=0.05)
    assert (result.notes, result.cloud.origin) == ([], (0, 0, 0))
    np.testing.assert_array_equal(desnow.load_method().detect(xyz), result.snow)
    np.testing.assert_allclose(desnow.clean(xyz * 100, units="cm").origins, [MOUNT * 100], atol=5)


def test_a_raw_scan_is_notsearch_and_not_changed(fall, searches):
    given = desnow.score(fall.cloud, origin=(0, 0, 0))
    np.testing.assert_array_equal(desnow.score(fall.cloud), given)
    assert not searches


def test_a_filter_takes_a_found_origin_only_when_asked(fall):
    xyz = fall.cloud.xyz + 3 * MOUNT
    stated = desnow.detect(xyz, "dror", origin=(0, 0, 0))
    np.testing.assert_array_equal(desnow.detect(xyz, "dror"), stated)
    np.testing.assert_array_equal(desnow.clean(xyz, "dror", restore=True).snow, stated)
    raw = desnow.detect(fall.cloud, "dror")
    assert agreement(desnow.detect(xyz, "dror", origin="auto"), raw) > 0.99 > agreement(stated, raw)


def test_an_unsure_scan_loses_nothing_and_says_so(fall):
    result = desnow.clean(as_map(fall.cloud.xyz) + MOUNT, restore=True)
    assert (result.snow.sum(), result.probability.sum(), len(result.restored)) == (0, 0, 0)
    assert any("do not show where the sensor was" in note for note in result.notes)


def test_a_thinned_map_is_left_alone_though_its_poses_show(data):
    drive = data / "sequences/train/kitti"
    poses = np.loadtxt(drive / "poses.txt").reshape(-1, 3, 4)
    scans = [desnow.read(path).xyz for path in sorted(drive.glob("*.bin"))]
    placed = [xyz @ pose[:, :3].T + pose[:, 3] for xyz, pose in zip(scans, poses, strict=True)]
    with pytest.warns(desnow.DesnowWarning, match="gathered from many places"):
        assert not desnow.detect(voxel_grid(np.concatenate(placed), 0.2)[0] + (500, 300, 10)).any()


def test_only_the_points_of_an_unsure_sensor_are_spared(pair):
    cloud, second = desnow.PointCloud(pair.rows).copy(), pair["sensor"] == 1
    cloud.xyz[second] = as_map(cloud.xyz[second]) + np.float32([0, 0, 2])
    result = desnow.clean(cloud)
    assert result.snow[~second].sum() > 100
    assert not result.snow[second].any()
    assert "from part of the cloud" in result.notes[0]


def test_a_stream_searches_once_and_again_when_its_sensor_moves(fall, searches):
    cleaner = desnow.Cleaner()
    origins = [cleaner(fall.cloud.xyz[index:] + MOUNT).origins for index in range(3)]
    assert (origins, len(searches)) == (3 * origins[:1], 1)
    for place in [(900, 40, 2), (901.3, 40, 2), (0, 0, 0)]:
        moved = cleaner(fall.cloud.xyz + np.float32(place))
        np.testing.assert_allclose(moved.origins, [place], atol=0.05)


def test_a_merged_cloud_is_cleaned_alike_however_it_is_described(pair, fall):
    told = desnow.detect(pair)
    assert agreement(told[: len(fall.snow)], fall.snow) > 0.9
    assert agreement(desnow.detect(desnow.PointCloud(pair.rows)), told) > 0.98
    assert agreement(desnow.detect(pair.xyz, origin=pair.origins[::-1]), told) > 0.98
    assert agreement(desnow.detect(pair.xyz), told) > 0.98


def test_a_filter_takes_each_points_range_from_its_own_sensor(pair):
    xyz = pair.xyz.astype(np.float64)
    reach = np.hypot(*(xyz - np.array(pair.origins)[pair["sensor"]])[:, :2].T)
    kept = np.arange(len(xyz))
    for _ in range(2):
        radii = np.maximum(0.08, 0.032 * reach[kept])
        counts = KDTree(xyz[kept]).query_ball_point(xyz[kept], radii, p=1, return_length=True)
        kept = kept[counts - 1 >= 7]
    np.testing.assert_array_equal(np.flatnonzero(~desnow.detect(pair, "dror", iterations=2)), kept)


def test_a_restored_point_lies_on_its_own_sensors_ray(pair):
    def directions_and_ranges(cloud):
        offsets = cloud.xyz - np.array(pair.origins)[cloud["sensor"]]
        ranges = np.linalg.norm(offsets, axis=1)
        return offsets / ranges[:, None], ranges

    cloud = pair.with_field("range", directions_and_ranges(pair)[1])
    cloud = cloud.with_field("row", np.arange(len(cloud)))
    restored = desnow.clean(cloud, restore=True).restored
    assert np.bincount(restored["sensor"]).min() > 50
    directions, ranges = directions_and_ranges(restored)
    np.testing.assert_allclose(
        directions, directions_and_ranges(cloud[restored["row"]])[0], atol=1e-5
    )
    np.testing.assert_allclose(restored["range"], ranges, atol=1e-3)


def test_clouds_cleaned_together_are_judged_as_one(street):
    cloud = desnow.simulate_snow(street.cloud, 1.5, seed=1, returns="dual").cloud
    cleaner, cut = desnow.Cleaner(restore=True), len(cloud) // 4 * 2
    whole = cleaner(cloud)
    first, second = cleaner.together([replace(cloud[:cut], grid=(2, cut // 2)), cloud[cut:]])
    np.testing.assert_array_equal(np.append(first.snow, second.snow), whole.snow)
    restored = np.append(first.restored.rows, second.restored.rows)
    np.testing.assert_array_equal(restored, whole.restored.rows)
    np.testing.assert_array_equal(second.cloud.rows, whole.cloud.rows[-len(second.cloud) :])
    assert first.cloud.grid == (2, cut // 2)
    with pytest.raises(desnow.DesnowError, match="same fields"):
        cleaner.together([cloud, cloud.xyz.astype(np.float64)])


def test_objects_are_found_in_a_maps_frame(street):
    place = np.array([5e5, 5e6, 200])
    raw, moved = (desnow.find_objects(street.cloud.xyz + each, None) for each in (0, place))
    named = [[each for each in found if each.label != "unknown"] for found in (raw, moved)]
    assert len(named[0]) > 0
    assert abs(len(named[0]) - len(named[1])) <= 1


def test_the_viewer_shows_each_method_as_it_cleans(pair):
    cloud = desnow.PointCloud(pair.rows)
    methods = {name: desnow.load_method(name) for name in ("raynet", "dror")}
    for panel in make_frame(cloud, methods).panels:
        assert panel.counts()[Layer.REMOVED] == desnow.detect(cloud, panel.name).sum()


def test_the_simulator_takes_one_sensor(pair, street):
    with pytest.raises(desnow.DesnowError, match="one sensor"):
        desnow.simulate_snow(pair)
    fall = desnow.simulate_snow(street.cloud.xyz + 20 * MOUNT, origin="auto")
    assert np.median(np.linalg.norm(fall.cloud.xyz[fall.snow] - 20 * MOUNT, axis=1)) < 12


@pytest.mark.parametrize(
    "origin", ["automatic", [], [(0, 0, 0), (1, 2)], [(0, 0, 0), (1, 2, np.nan)], np.ones((17, 3))]
)
def test_bad_origins_are_refused(fall, origin):
    with pytest.raises(desnow.DesnowError, match="origin"):
        desnow.detect(fall.cloud, origin=origin)
