"""Short synthetic drives through snow, small enough to clean many times."""

from functools import cache
from typing import NamedTuple

import numpy as np

import desnow
from desnow.simulation.sensors import Sensor, spinning
from desnow.simulation.sequences import Frame, scan_sequence

SENSOR = Sensor(spinning(np.linspace(-16, 8, 32), 0.4))
STRICT = "dsor"  # It takes many thin things for snow, so memory has something to keep.


class Snowy(NamedTuple):
    rows: np.ndarray
    snow: np.ndarray
    moving: np.ndarray
    frame: Frame


@cache
def drive(rate=1.5, scans=5, seed=3, **settings):
    made = []
    for index, frame in enumerate(scan_sequence(seed, SENSOR, scans=scans, **settings)):
        fall = desnow.simulate_snow(frame.cloud, rate, seed=index)
        rows = np.column_stack([fall.cloud.xyz, fall.cloud.intensity]).astype(np.float32)
        made.append(Snowy(rows, fall.snow, frame.moving[fall.source_rows] & ~fall.snow, frame))
    return made


def caked_drive():
    """The rows of 13 scans. From the fourth on, the sensor is blind from 30° to 60°."""
    for index, each in enumerate(drive(0.1, 13, traffic=False)):
        azimuths = np.degrees(np.arctan2(each.rows[:, 1], each.rows[:, 0]))
        yield each.rows[(abs(azimuths - 45) > 15) | (index < 3)]


def step(earlier, later):
    """The true motion."""
    return np.linalg.inv(earlier.frame.pose) @ later.frame.pose


def assert_close(motion, truth):
    """Within 5 cm and 0.1°."""
    gap = np.linalg.inv(truth) @ motion
    assert np.linalg.norm(gap[:3, 3]) < 0.05
    assert np.degrees(np.linalg.norm(gap[:3, :3] - np.eye(3)) / np.sqrt(2)) < 0.1
