"""The severity, the level and the blind sectors."""

from dataclasses import replace
from itertools import groupby

import numpy as np
import pytest

import desnow
from benchmarks._drives import within
from desnow.cleaning.weather.measurement import measure
from desnow.cleaning.weather.report import BOUNDS
from desnow.cleaning.weather.tracker import WeatherTracker
from desnow.geometry.scan import Scan
from desnow.io.folders import find_scans
from desnow.methods.base import KeepAll
from desnow.simulation.sensors import Sensor, spinning
from desnow.simulation.sequences import scan_sequence
from desnow.simulation.street import scan_street
from desnow.training.thinning import voxel_grid

SENSOR = Sensor(spinning(np.linspace(-18, 10, 16), 0.6))


def measured(xyz, snow=None):
    scan = Scan(desnow.PointCloud.from_array(np.float32(xyz)))
    return measure(scan, scan.to_points(np.zeros(len(xyz), bool) if snow is None else snow))


def tracked(measurements, times=None):
    tracker, times = WeatherTracker(), times or 0.1 * np.arange(len(measurements))
    return [tracker(each, time) for each, time in zip(measurements, times, strict=True)]


def blocked(*scans):
    return [each.blocked for each in tracked([measured(xyz) for xyz in scans])]


@pytest.fixture(scope="module")
def xyz(street):
    return street.cloud.xyz


@pytest.fixture(scope="module")
def drive():
    return [frame.cloud.xyz for frame in scan_sequence(2, SENSOR, scans=14)]


@pytest.mark.parametrize(
    ("elevations", "step", "view", "wall"),
    [
        (np.linspace(-15, 15, 16), 0.2, 360, 40),
        (np.linspace(-25, 2, 64), 0.2, 360, 10),
        (np.linspace(-12, 12, 128), 0.1, 70, 20),
        (np.linspace(20, 60, 32), 0.4, 360, 40),
    ],
)
def test_the_severity_is_the_chance_of_a_flake_in_50_m(elevations, step, view, wall):
    """Flakes hang evenly in a round room, whose wall a third of the sectors' upper beams clear."""
    rays, random = spinning(elevations, step), np.random.default_rng(0)
    rays = rays[within(rays, 0, view)]
    sky = within(rays, 0, view / 3) & (rays[:, 2] > np.median(rays[:, 2]) - 0.1)
    path = np.where(sky, 50, wall)
    snow = random.random(len(rays)) < 0.05 * path / 50
    ranges = np.where(snow, random.uniform(1.1, path), wall)
    seen = snow | ~sky
    severity = measured((rays * ranges[:, None])[seen], snow[seen]).severity
    assert severity == pytest.approx(0.05, rel=0.15)


def test_one_scan(street):
    assert desnow.clean(street.cloud).weather[:4] == ("clear", 0, (), 1)
    assert desnow.clean(np.zeros((0, 3))).weather.level == "unknown"
    assert desnow.clean(np.eye(3) * 1e200, KeepAll()).weather.level == "unknown"
    found = [desnow.clean(desnow.simulate_snow(street.cloud, r).cloud).weather for r in (0.2, 1, 8)]
    assert 0 < found[0].severity < found[1].severity < found[2].severity <= 1
    assert found[2].level == "heavy"


def test_a_scan_that_cannot_be_judged_is_unknown_and_leaves_the_level_alone(fall, tmp_path, cli):
    thin, cleaner = voxel_grid(fall.cloud.xyz, 0.6)[0], desnow.Cleaner(origin=(0, 0, 0))
    scans = [fall.cloud.xyz, *[thin] * 25, thin[:0], fall.cloud.xyz]
    first, *between, last = (cleaner(each, time=n / 10).weather for n, each in enumerate(scans))
    assert first.level == last.level != "clear"
    assert all(each.level == "unknown" and np.isnan(each.severity) for each in between)

    desnow.write(path := tmp_path / "thin.pcd", thin)
    assert "The weather is unknown" in cli("info", path).out
    outputs = ["-o", tmp_path / "a.pcd", "--report", tmp_path / "a.html", "--json"]
    (scan,) = cli("clean", path, *outputs).json["weather"]
    assert (scan["level"], scan["severity"]) == ("unknown", None)


def test_the_frame_and_the_units_do_not_matter(fall):
    moved = desnow.clean(
        (fall.cloud.xyz + np.float64([5, 3, 2])) * 100, origin=(500, 300, 200), units="cm"
    )
    expected = desnow.clean(fall.cloud.xyz).weather.severity
    assert moved.weather.severity == pytest.approx(expected, rel=0.05)


def test_real_scans(data):
    for name in ("kitti_a.bin", "nuscenes_a.pcd.bin", "livox_a.pcd", "vlp16_a.pcd"):
        assert desnow.clean(desnow.read(data / "clear/train" / name)).weather.level == "clear"
    assert desnow.clean(desnow.read(find_scans(data / "wads/val")[0])).weather.level == "heavy"


def levels(xyz, severities, times=None):
    scan = measured(xyz)
    weather = tracked([scan._replace(severity=each) for each in severities], times)
    return [level for level, _ in groupby(each.level for each in weather)]


def test_levels_do_not_flicker(xyz):
    noise = np.exp(np.random.default_rng(0).normal(0, 0.3, 300))
    for bound in BOUNDS:
        assert len(levels(xyz, bound * noise)) == 1
    assert levels(xyz, [0, 0.3] * 30) == levels(xyz, [0] * 20 + [0.3] * 3 + [0] * 9) == ["clear"]
    assert levels(xyz, np.geomspace(1e-4, 0.5, 300) * noise) == [
        "clear",
        "light",
        "moderate",
        "heavy",
    ]


def test_levels_follow_a_change_within_two_seconds_whatever_the_clock(xyz):
    severities = [0] * 30 + [0.2] * 20 + [0] * 20
    for times in (None, [None] * 70, [5.0] * 70, [np.nan] * 70, list(range(70, 0, -1))):
        assert levels(xyz, severities, times) == ["clear", "heavy", "clear"]
    assert levels(xyz, [0] * 30 + [0.2], [*np.arange(30) / 10, 60]) == ["clear", "heavy"]


@pytest.mark.parametrize("start", [0, 33, 178, 352])
@pytest.mark.parametrize("window_echoes", [False, True])
def test_a_caked_sector_is_reported_within_a_second_until_it_clears(drive, start, window_echoes):
    def caked(xyz):
        hidden = within(xyz, start, 20)
        at_window = 0.08 * xyz[hidden] / np.linalg.norm(xyz[hidden], axis=1, keepdims=True)
        return np.vstack([xyz[~hidden], at_window[: None if window_echoes else 0]])

    cleaner, scans = desnow.Cleaner(KeepAll()), [*drive[:3], *map(caked, drive[3:13]), drive[13]]
    found = [cleaner(each).weather.blocked for each in scans]
    assert not any([*found[:6], found[13]])
    for (sector,) in found[9:13]:
        assert start <= sector.start <= start + 5
        assert start + 15 <= sector.end <= start + 20


def test_a_sector_that_cakes_slowly_stays_reported(xyz):
    chance = np.random.default_rng(0).random(len(xyz))
    scans = [xyz[~within(xyz, 90, 40) | (chance < left)] for left in np.linspace(1, 0, 60)]
    weather = tracked([measured(each) for each in scans] + [measured(scans[-1])] * 300)
    assert all(each.blocked == ((90, 130, 0, "all"),) for each in weather[66:])


def test_a_sensor_that_sees_nothing_is_blind_all_round(xyz):
    assert blocked(xyz, *[xyz[:0]] * 8)[-1] == ((0, 360, 0, "all"),)


def test_a_merged_cloud_names_the_sensor(pair):
    cleaner = desnow.Cleaner(KeepAll())
    hidden = (pair["sensor"] == 1) & within(pair.xyz - pair.origins[1], 40, 30)
    weather = [cleaner(cloud).weather for cloud in [pair] + [pair[~hidden]] * 8]
    assert weather[-1].blocked == ((40, 70, 1, "all"),)


def test_crops_and_scans_in_parts_are_no_alarm(drive):
    assert not any(blocked(*(xyz[within(xyz, -45, 90)] for xyz in drive)))
    parts = [xyz[within(xyz, 120 * index, 120)] for index, xyz in enumerate(drive)]
    assert not any(blocked(*parts))
    caked = [xyz[~within(xyz, 150, 30)] for xyz in parts]
    assert blocked(*parts, *caked)[-1] == ((150, 180, 0, "all"),)


def test_what_passes_through_an_empty_sector_is_no_alarm(xyz):
    crop = xyz[~within(xyz, 60, 60)]
    assert not any(blocked(*[crop] * 20, *[xyz] * 3, *[crop] * 10))


@pytest.mark.parametrize(("gap", "least_range"), [(2.0, 0), (0.5, 0), (0.9, 1.5)])
def test_a_truck_that_stops_alongside_is_no_alarm(xyz, gap, least_range):
    """Its side may be nearer than the sensor can measure."""
    on_side = xyz * (gap / np.maximum(xyz[:, 1:2], 1e-9))

    def beside(front):
        hit = (xyz[:, 1] > gap) & (front - 16 < on_side[:, 0]) & (on_side[:, 0] < front)
        seen = np.where(hit[:, None], on_side, xyz)
        return seen[np.linalg.norm(seen, axis=1) > least_range]

    assert not any(blocked(*map(beside, [-30, -20, *range(-6, 6), *[6] * 12, *range(6, 30, 2)])))


def test_unrelated_scans_start_anew(fall):
    other = scan_street(5, replace(SENSOR, height=1.2)).cloud.xyz
    cleaner = desnow.Cleaner()
    assert cleaner(fall.cloud).weather.level == "heavy"
    assert {cleaner(other[other[:, 0] > 0]).weather[:3:2] for _ in range(8)} == {("clear", ())}
