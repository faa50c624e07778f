"""Finding the sensors. The oracle is the place from which each scan was cast or shifted."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given

import desnow
from desnow.cleaning.steps import index
from desnow.geometry.scan import Scan
from desnow.sensors.placement import as_stated, locate
from desnow.training.thinning import random_share, sector_crop, voxel_grid
from tests.clouds import as_map, awkward_rows

MOUNT = np.array([1.3, 0, 1.9])
PITCHED = np.array([[0.8, 0, 0.6], [0, 1, 0], [-0.6, 0, 0.8]])


def located(xyz, expected=(), **cloud):
    scan = as_stated(replace(desnow.PointCloud.from_array(xyz), **cloud))
    locate(scan, expected)
    return scan


def assert_at(scan, *places, within=0.2):
    assert len(scan.origins) == len(places)
    gaps = np.linalg.norm(scan.origins[:, None] - np.array(places), axis=2)
    assert gaps.min(axis=0).max() < within, scan.origins


@pytest.mark.parametrize("place", [MOUNT, (0, 0, 5.5), (-12, 8, 1), (551_204.7, 5_249_155.3, 310)])
@pytest.mark.parametrize("turn", [np.eye(3), PITCHED, -np.eye(3)])
def test_a_sensor_is_found_anywhere_and_at_any_tilt(fall, place, turn):
    scan = located(fall.cloud.xyz @ turn + place)
    assert scan.basis == "found"
    assert_at(scan, place, within=0.05)


@pytest.mark.parametrize(
    "thin",
    [
        lambda xyz: xyz[np.random.default_rng(0).permutation(len(xyz))],
        lambda xyz: voxel_grid(xyz, 0.1)[0],
        lambda xyz: random_share(xyz, 0.25)[0],
        lambda xyz: sector_crop(xyz, 40, 30)[0],
        lambda xyz: xyz[xyz[:, 0] > 4],
    ],
)
def test_a_sensor_is_found_from_part_of_its_scan(fall, thin):
    assert_at(located(thin(fall.cloud.xyz) + MOUNT), MOUNT)


@pytest.mark.parametrize(
    "name",
    ["kitti_a.bin", "livox_a.pcd", "nuscenes_b.pcd.bin", "ouster_os1_64.bin", "vlp16_a.pcd"],
)
def test_a_real_scan_keeps_its_origin_exactly_and_is_found_once_shifted(data, name):
    xyz = desnow.read(data / "clear/train" / name).xyz
    raw, shifted = located(xyz), located(xyz + np.float32([7, -9, 2]))
    assert (raw.basis, raw.origins_in_cloud) == ("confirmed", [(0, 0, 0)])
    assert_at(shifted, (7, -9, 2))
    assert shifted.empty_rows == raw.empty_rows


@pytest.mark.parametrize("name", ["kitti_a.bin", "nuscenes_b.pcd.bin", "ouster_os1_128.bin"])
def test_a_sensor_is_found_from_rounded_coordinates(data, name):
    xyz = desnow.read(data / "clear/train" / name).xyz + MOUNT
    for rounded in (xyz.astype(np.float16), xyz.round(2)):
        assert_at(located(rounded), MOUNT, within=0.3)


def test_real_scans_in_a_vehicles_frame(data):
    aimotive = desnow.read(data / "sequences/train/aimotive/000000.laz").xyz
    assert_at(located(aimotive), (1.16, 0, 1.68), within=0.05)
    pandaset = located(desnow.read(data / "clear/vehicle-frame/pandaset_001.bin").xyz)
    assert len(pandaset.origins) == 1
    assert 1.5 < pandaset.origin[2] < 2.1


def test_rows_without_an_echo_stay_empty_in_any_frame(fall):
    xyz = fall.cloud.xyz.copy()
    xyz[::10] = 0
    xyz += np.float32(MOUNT)
    xyz[1::100] = 0
    first = located(xyz)
    for scan in (first, located(xyz, first.origins_in_cloud)):
        empty = scan.point_of_row < 0
        np.testing.assert_array_equal(empty, ~xyz.any(axis=1) | (xyz == xyz[0]).all(axis=1))
        np.testing.assert_array_equal(scan.xyz[scan.point_of_row[~empty]], xyz[~empty])


def test_a_given_origin_wins_and_a_viewpoint_is_a_hint(fall):
    xyz = fall.cloud.xyz + MOUNT
    assert located(xyz, origin=(5, 5, 5), origin_is_given=True).origin == (5, 5, 5)
    assert located(xyz, origin=(1.35, 0, 1.9)).origin == (1.35, 0, 1.9)
    assert_at(located(xyz, origin=(5, 5, 5)), MOUNT)


def test_an_expected_place_is_kept_only_while_it_holds(fall):
    expected = [(1.35, 0.0, 1.9)]
    assert located(fall.cloud.xyz + MOUNT, expected).origins_in_cloud == expected
    assert located(fall.cloud.xyz, expected).origins_in_cloud == [(0, 0, 0)]
    assert_at(located(fall.cloud.xyz + 3 * MOUNT, expected), 3 * MOUNT)


def test_without_sight_lines_only_a_plausible_origin_is_trusted(fall):
    blurred = as_map(fall.cloud.xyz)
    assert located(blurred).basis == "assumed"
    assert located(blurred + MOUNT).basis == "unsure"
    assert located(blurred + MOUNT, [tuple(MOUNT)]).origin == tuple(MOUNT)


@pytest.mark.parametrize("has_field", [True, False])
@pytest.mark.parametrize("origins", ["in order", "reversed", "none"])
def test_each_row_of_a_merged_cloud_gets_its_sensor(pair, has_field, origins):
    given = {"in order": pair.origins, "reversed": pair.origins[::-1], "none": None}[origins]
    cloud = desnow.PointCloud(pair.rows) if has_field else pair.xyz
    scan = index(desnow.Cleaner(origin=given).settings, cloud)
    assert_at(scan, *pair.origins)
    truth = np.linalg.norm(pair.xyz - np.array(pair.origins)[pair["sensor"]], axis=1)
    wrong = abs(scan.to_rows(scan.ranges) - truth) > 0.05
    assert wrong.sum() <= (0 if has_field else 20)


@pytest.mark.parametrize(
    ("name", "values"), [("lidar_id", (7, 3)), ("Sensor_ID", ("top", "front"))]
)
def test_the_field_may_have_another_name_and_any_values(pair, name, values):
    shuffled = pair[np.random.default_rng(0).permutation(len(pair))]
    fields = {axis: shuffled[axis] for axis in "xyz"} | {name: np.take(values, shuffled["sensor"])}
    scan = index(
        desnow.Cleaner(origin=pair.origins).settings, desnow.PointCloud.from_fields(fields)
    )
    np.testing.assert_array_equal(scan.to_rows(scan.sensors), shuffled["sensor"])


def test_a_field_that_numbers_one_sensors_parts_gives_one_sensor(fall):
    scan = Scan(fall.cloud.with_field("sensor", (fall.cloud["x"] > 0).astype(np.uint8)))
    locate(scan)
    assert (scan.origins_in_cloud, scan.sensors.any()) == ([(0, 0, 0)], False)


def test_neighbours_by_direction_are_of_the_same_sensor(pair):
    scan = Scan(pair[::20], centred=True)
    directions = (scan.xyz - scan.origins[scan.sensors]) / scan.ranges[:, None]
    cosines = directions @ directions.T - 9 * (scan.sensors != scan.sensors[:, None])
    np.fill_diagonal(cosines, -9)
    points = np.arange(len(scan))
    found = cosines[points, scan.rays.nearest(points, 1)[:, 0]]
    np.testing.assert_allclose(found, cosines.max(axis=1), atol=1e-5)


@given(awkward_rows())
def test_any_cloud_gets_finite_origins(rows):
    sensors = np.arange(len(rows)) % 3
    with_field = desnow.PointCloud.from_array(rows).with_field("sensor", sensors)
    for cloud in (rows, with_field):
        for origin in (None, [(0, 0, 0), (2, 0, 0)]):
            scan = index(desnow.Cleaner(origin=origin).settings, cloud)
            assert np.isfinite(scan.origins).all()
            assert len(scan.sensors) == len(scan)
            assert (scan.sensors < len(scan.origins)).all()


def test_a_scan_builds_no_lookup_until_it_is_asked_for(fall, monkeypatch):
    for name in ("tree_over", "Rays"):
        monkeypatch.setattr(f"desnow.geometry.scan.{name}", None)
    scan = located(fall.cloud.xyz)
    assert scan.basis == "confirmed"
    np.testing.assert_allclose(
        scan.to_rows(scan.ranges), np.linalg.norm(fall.cloud.xyz, axis=1), 1e-6
    )


def test_a_remembered_scan_sheds_its_rays_and_loses_nothing(fall, monkeypatch):
    monkeypatch.setattr("desnow.geometry.scan._LARGE", 0)
    cleaner = desnow.Cleaner()
    scan = cleaner(fall.cloud).scan
    rays, ranges = scan.rays, scan.ranges
    cleaner(fall.cloud)
    assert scan.rays is not rays
    np.testing.assert_array_equal(scan.ranges, ranges)
