"""Which way is up. The oracle is the turn that was applied to a level scan."""

import numpy as np
import pytest
from hypothesis import given
from scipy.spatial.transform import Rotation

import desnow
from desnow.cleaning.weather.measurement import measure
from desnow.sensors.placement import located
from desnow.simulation.sensors import Sensor, spinning
from desnow.simulation.sequences import scan_sequence
from tests.clouds import awkward_rows

Z = (0, 0, 1)
TURNS = {
    name: Rotation.from_euler("xy", angles, degrees=True).as_matrix()
    for name, angles in {
        "pitched": (0, 20),
        "rolled": (-12, 5),
        "on its side": (90, 0),
        "upside down": (180, 0),
    }.items()
}
turned = pytest.mark.parametrize("turn", TURNS.values(), ids=TURNS)


def scan_of(xyz, **options):
    return located(desnow.PointCloud.from_array(np.float32(xyz)), 1, **options)


def degrees(one, other):
    return np.degrees(np.arccos(min(np.dot(one, other), 1)))


@turned
@pytest.mark.parametrize("name", ["kitti_a.bin", "ouster_os1_64.bin", "vlp16_a.pcd"])
def test_up_is_found_in_real_scans(data, name, turn):
    assert (
        degrees(scan_of(desnow.read(data / "clear/train" / name).xyz @ turn.T).up, turn[:, 2]) < 3
    )


def test_up_is_exactly_z_unless_the_ground_says_otherwise(fall):
    xyz, slightly = fall.cloud.xyz, Rotation.from_euler("y", 3, degrees=True).as_matrix()
    walls, ground = xyz[xyz[:, 2] > -1.5], xyz[xyz[:, 2] < -1.7]
    roofed = np.vstack([xyz, ground * (1.5, 1.5, -1.5)])
    for cloud in (xyz, xyz @ slightly, walls, walls[walls[:, 1] > 0], roofed):
        assert scan_of(cloud).up == Z
    assert scan_of(xyz + np.array([1.3, 0, 1.9]), unasked=False).up == Z


def test_a_streams_up_holds_until_a_scan_shows_another(fall):
    xyz, turn = fall.cloud.xyz, TURNS["pitched"]
    up = tuple(Rotation.from_euler("y", 21, degrees=True).apply(Z).tolist())
    assert scan_of(xyz @ turn.T, up=up).up == up
    assert scan_of(xyz[xyz[:, 2] > -1.5] @ turn.T, up=up).up == up
    assert scan_of(xyz, up=up).up == Z


@turned
def test_a_turned_scan_has_the_level_ones_weather_and_no_note(street, fall, turn):
    level, snowy = desnow.clean(fall.cloud.xyz), desnow.clean(fall.cloud.xyz @ turn.T)
    assert snowy.weather.severity == pytest.approx(level.weather.severity, rel=0.15)
    clear = desnow.clean(street.cloud.xyz @ turn.T)
    assert (clear.weather.level, clear.notes, snowy.notes) == ("clear", [], [])


def test_a_tilted_sensor_has_the_same_weather_in_a_level_frame():
    """Its beams crowd around its own horizon, and one in twenty ends on a flake."""
    rays = spinning(np.r_[-25:-6:2.5, -6:2:0.4, 3:15:3], 1.0)
    random, turn = np.random.default_rng(0), TURNS["pitched"]
    snow = random.random(len(rays)) < 0.05

    def severity(mount, frame):
        ranges = np.where(snow, 2.0, 1.9 / np.maximum(-rays @ mount[2], 1.9 / 60))
        xyz = np.float32(rays * ranges[:, None] @ frame.T)
        scan = located(desnow.cloud.as_cloud(xyz, (0, 0, 0)))
        return measure(scan, scan.to_points(snow)).severity

    level = severity(np.eye(3), np.eye(3))
    assert severity(turn, np.eye(3)) == pytest.approx(level, rel=0.3)
    assert severity(turn, turn) == pytest.approx(level, rel=0.3)


@turned
def test_a_turned_scan_has_the_level_ones_objects(street, turn):
    def named(xyz):
        found = desnow.find_objects(xyz, None)
        return [each for each in found if each.label in ("car", "pedestrian")]

    xyz = street.cloud.xyz @ turn.T
    level, tilted = named(street.cloud.xyz), named(xyz)
    centres = np.array([each.box.centre for each in tilted]) @ turn
    gaps = np.linalg.norm(centres - np.array([[each.box.centre] for each in level]), axis=2)
    assert np.mean(gaps.min(axis=1) < 0.3) > 0.7
    for each in tilted:
        first, *others = each.box.corners()[[0, 1, 3, 4]]
        shares = (xyz[each.rows] - first) @ np.linalg.inv(np.array(others) - first)
        assert (abs(shares - 0.5) < 0.501).all()


@turned
def test_a_tilted_stream_is_registered(turn):
    frames = list(scan_sequence(2, Sensor(spinning(np.linspace(-18, 10, 24), 0.4)), scans=2))
    cleaner = desnow.Cleaner()
    first, second = (cleaner(each.cloud.xyz @ turn.T) for each in frames)
    assert second.scan.up == first.scan.up
    truth = np.linalg.solve(frames[0].pose, frames[1].pose)
    np.testing.assert_allclose(second.motion[:3, 3] @ turn, truth[:3, 3], atol=0.05)


@given(awkward_rows())
def test_up_is_always_a_unit_vector(rows):
    assert np.linalg.norm(located(desnow.PointCloud.from_array(rows)).up) == pytest.approx(1)
