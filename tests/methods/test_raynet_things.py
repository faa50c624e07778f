"""Dark and thin things stay, and the lane is emptied."""

import numpy as np
import pytest

import desnow
from benchmarks import lane
from benchmarks.rods import standing_in
from desnow.geometry.scan import Scan
from desnow.methods.raynet.features import FAR_WINDOWS, WINDOWS
from desnow.methods.raynet.shadows import Shadows
from desnow.simulation import obstacles
from desnow.simulation.sensors import Sensor, spinning
from desnow.simulation.sequences import scan_sequence
from desnow.simulation.street import scan_street

WEIGHTS = ["default", "simulated"]
GROUND = -Sensor.height


def test_a_window_holds_the_echoes_of_its_cells(fall):
    scan, windows = Scan(fall.cloud), [*WINDOWS.values(), *FAR_WINDOWS.values()]
    is_isolated, points = scan.to_points(fall.snow), np.flatnonzero(scan.to_points(fall.snow))[::25]
    found = np.empty((4 * len(windows), len(points)), np.float32)
    Shadows.of(scan, np.eye(4), is_isolated).describe(scan, points, np.float32(windows), found)

    cell, (x, y, z), ranges = np.pi / 256, scan.xyz.T, scan.ranges
    columns, rows = (np.arctan2(y, x) + np.pi) / cell, (z / ranges + 1) / cell
    expected = []
    for point in points:
        for half, low, high in np.divide(windows, cell * max(ranges[point], 1)):
            left, right = np.floor(columns[point] + np.array([-1, 1]) * min(half, 255))
            bottom, top = np.floor(rows[point] + (low, high))
            inside = (
                ((columns - left) % 512 < right + 1 - left) & (rows >= bottom) & (rows < top + 1)
            )
            height = min(top, rows.max() // 1) + 1 - max(bottom, rows.min() // 1)
            for own in (inside & ~is_isolated, inside & is_isolated):
                expected.append(np.log((own.sum() + 0.5) / (right + 1 - left) / max(height, 1)))
                expected.append(np.log2(ranges[own] / ranges[point]).sum() / (own.sum() + 1))
    # The kernel's logarithm of a range is within 0.09, and an echo at a cell's edge may cross it.
    assert np.isclose(found.T.ravel(), expected, rtol=0, atol=0.12).mean() > 0.98


@pytest.fixture(scope="module")
def blizzard():
    clear = scan_street(5, Sensor(spinning(np.linspace(-16, 4, 48), 0.25)))
    return desnow.simulate_snow(clear.cloud, 3, seed=1).cloud


@pytest.mark.parametrize("weights", WEIGHTS)
@pytest.mark.parametrize("make", [lane.dark_people, lane.black_cars])
def test_dark_road_users_stay_in_heavy_snow(blizzard, make, weights):
    cases = []
    for random in map(np.random.default_rng, range(3)):
        rows, things = standing_in(blizzard, [each for each, _ in make(random, GROUND)], random)
        cases.append(([desnow.clean(rows, weights=weights)] * 2, things))
    points, (kept, _) = lane.kept_of_each(cases, 10)
    assert len(points) >= 6
    assert kept.min() >= 3
    assert np.mean(2 * kept > points) >= 0.9


@pytest.mark.parametrize("weights", WEIGHTS)
@pytest.mark.parametrize("beams", [16, 32, 64])
@pytest.mark.parametrize("make", [obstacles.stalks, obstacles.grass, obstacles.glass])
def test_thin_things_in_clear_air_stay_and_are_no_weather(make, beams, weights):
    sensor, random = (
        Sensor(spinning(np.linspace(-15, 15, beams), 0.3)),
        np.random.default_rng(beams),
    )
    things = [make(random).at(x, y, GROUND, 1) for x, y in ((8, 0), (-7, 1))]
    rows, numbers = standing_in(scan_street(2, sensor).cloud, things, random)
    result = desnow.clean(rows, weights=weights)
    assert result.snow[numbers >= 0].mean() <= 0.02
    assert result.weather.level == "clear"


def test_dark_walkers_are_kept_in_the_first_scan_and_in_later_ones():
    random, cleaner, kept = np.random.default_rng(0), desnow.Cleaner(), []
    walkers = lane.dark_people(random, GROUND)
    sensor = Sensor(spinning(np.linspace(-16, 4, 40), 0.3))
    for index, frame in enumerate(scan_sequence(3, sensor, scans=4, speed=0, traffic=False)):
        placed = [lane.Moving(*each).after(frame.time, np.eye(4)) for each in walkers]
        rows, things = standing_in(
            desnow.simulate_snow(frame.cloud, 4, seed=index).cloud, placed, random
        )
        kept.append(1 - cleaner(rows).snow[things >= 0].mean())
    assert min(kept) > 0.95


@pytest.mark.parametrize(("weights", "most"), [("default", 1), ("simulated", 12)])
def test_the_lane_of_real_training_scans(data, weights, most):
    method = desnow.load_method(weights=weights)
    _, in_a_stream = lane.left_in_lane(method, lane.WADS.format("train"), scans=8)
    assert in_a_stream.mean() <= most
