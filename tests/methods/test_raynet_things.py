"""Dark and thin things stay, and the lane is emptied."""

import numpy as np
import pytest

import desnow
from benchmarks import lane
from benchmarks.rods import standing_in
from desnow.simulation import obstacles
from desnow.simulation.sensors import Sensor, spinning
from desnow.simulation.sequences import scan_sequence
from desnow.simulation.street import scan_street

WEIGHTS = ["default", "simulated"]
GROUND = -Sensor.height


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
