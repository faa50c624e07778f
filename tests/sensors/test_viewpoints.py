"""Maps, and rounded scans. The oracle is the places from which they were cast."""

import numpy as np
import pytest

import desnow
from desnow.sensors.placement import located
from desnow.simulation.sensors import Sensor, spinning
from desnow.simulation.sequences import scan_sequence
from desnow.simulation.street import scan_street

MOUNT = np.array([1.3, 0, 1.9])


def scan_of(xyz):
    return located(desnow.PointCloud.from_array(np.float32(xyz)))


@pytest.fixture(scope="module")
def placed():
    """The snowy scans of a drive, in the first one's frame."""
    frames = scan_sequence(2, Sensor(spinning(np.linspace(-18, 10, 24), 0.5)), scans=16)
    return [
        desnow.simulate_snow(each.cloud, seed=seed).cloud.xyz @ each.pose[:3, :3].T
        + each.pose[:3, 3]
        for seed, each in enumerate(frames)
    ]


@pytest.mark.parametrize("kind", ["whole", "shuffled", "a few far apart", "far away"])
def test_a_map_has_no_sensor(placed, kind):
    xyz = np.vstack(placed[::3] if kind == "a few far apart" else placed)
    xyz = np.random.default_rng(0).permutation(xyz) if kind == "shuffled" else xyz
    scan = scan_of(xyz + 900 * (kind == "far away"))
    assert (scan.is_map, scan.basis, scan.unplaced.all()) == (True, "unsure", True)


def test_a_map_loses_nothing_and_info_confirms_no_sensor(placed, cli, tmp_path):
    np.save(tmp_path / "map.npy", np.float32(np.vstack(placed)))
    result = desnow.clean(desnow.read(tmp_path / "map.npy"))
    assert (result.snow.any(), result.weather.level) == (False, "unknown")
    assert ["gathered from many places" in note for note in result.notes] == [True]
    assert "gathered from many places" in cli("info", tmp_path / "map.npy").out


def test_one_dense_scan_and_a_merged_pair_are_no_maps(pair):
    dense = scan_street(1, Sensor(spinning(np.linspace(-15, -2, 64), 0.1))).cloud.xyz
    assert len(dense) > 200_000
    for xyz in (dense, (dense + MOUNT).round(2), pair.xyz):
        assert not scan_of(xyz).is_map


@pytest.mark.parametrize("name", ["vlp32.bin", "nuscenes_b.pcd.bin", "ouster_os1_128.bin"])
def test_a_rounded_scan_shows_its_sensor_whatever_the_order_of_its_rows(data, name):
    xyz = np.random.default_rng(0).permutation(desnow.read(data / "clear/train" / name).xyz)
    xyz = xyz[np.linalg.norm(xyz, axis=1) > 1]
    shifted = scan_of((xyz + MOUNT).round(2))
    assert shifted.basis == "found"
    assert np.linalg.norm(shifted.origins - MOUNT) < 0.5
    assert scan_of(xyz.round(2)).origins_in_cloud == [(0, 0, 0)]


def test_rounded_snow_in_a_vehicles_frame_keeps_its_weather(fall):
    xyz = np.random.default_rng(0).permutation(fall.cloud.xyz)
    result = desnow.clean((xyz + MOUNT + (0, 0, 0.3)).round(2))
    assert np.linalg.norm(result.scan.origins - MOUNT - (0, 0, 0.3)) < 0.5
    assert result.weather.level == desnow.clean(xyz).weather.level
