import numpy as np
import pytest
from scipy.spatial import KDTree

from desnow.simulation.sensors import Sensor, spinning
from desnow.simulation.sequences import Mover, scan_sequence
from desnow.simulation.street import Thing, scan_town

SENSOR = Sensor(spinning(np.linspace(-20, 10, 32), 0.5))


def in_first_frame(frame, rows):
    return frame.cloud.xyz[rows] @ frame.pose[:3, :3].T + frame.pose[:3, 3]


def test_the_poses_put_the_buildings_of_a_turning_drive_on_top_of_each_other():
    first, last = scan_sequence(1, SENSOR, scans=2, speed=10, turn_rate=60, period=0.3)
    assert np.degrees(np.arctan2(last.pose[1, 0], last.pose[0, 0])) == pytest.approx(18)
    assert np.linalg.norm(last.pose[:3, 3]) == pytest.approx(3, abs=0.02)
    walls, again = (in_first_frame(each, each.things == Thing.BUILDING) for each in (first, last))
    distances, nearest = KDTree(walls[:, :2]).query(again[:, :2])
    assert np.median(distances) < 0.1
    numbers = [each.objects[each.things == Thing.BUILDING] for each in (first, last)]
    assert np.mean(numbers[0][nearest] == numbers[1]) > 0.9


@pytest.mark.parametrize(("mover", "step"), [(Mover.PERSON, (0, 0.7)), (Mover.CYCLIST, (2.5, 0))])
def test_things_move_at_their_own_speeds(mover, step):
    frames = scan_sequence(0, SENSOR, scans=2, speed=4, period=0.5, scene="motorway")
    before, after = (in_first_frame(each, each.objects == mover).mean(axis=0) for each in frames)
    assert (after - before)[:2] == pytest.approx(step, abs=0.25)


def test_an_empty_motorway_looks_the_same_from_everywhere():
    first, last = scan_sequence(0, SENSOR, scans=2, speed=35, scene="motorway", traffic=False)
    assert not first.moving.any()
    assert np.median(KDTree(first.cloud.xyz).query(last.cloud.xyz)[0]) < 0.03


def test_a_town_is_scanned_as_a_street_is():
    first, again = (scan_town(2, SENSOR) for _ in range(2))
    assert first.cloud.rows.tobytes() == again.cloud.rows.tobytes()
    assert {Thing.PERSON, Thing.VEHICLE, Thing.FOLIAGE, Thing.OTHER} <= set(first.things)
    road = first.cloud.xyz[first.things == Thing.GROUND, 2]
    assert np.percentile(road, 10) == pytest.approx(-SENSOR.height, abs=0.03)
