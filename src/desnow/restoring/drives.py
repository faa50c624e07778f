"""Short drives, recorded or made in code, from which the restorer learns to use earlier scans."""

import numpy as np
from numpy.random import Generator

from desnow.geometry.registration.motion import Landmarks, Registered, register
from desnow.geometry.scan import Scan
from desnow.methods.raynet.method import Raynet
from desnow.restoring.earlier import SCANS
from desnow.simulation.sensors import random_sensor
from desnow.simulation.sequences import scan_sequence
from desnow.training.unlabelled import Scans, checked_example

_LENGTHS = (1, 2, SCANS, SCANS, SCANS)  # Earlier scans. A stream has fewer only as it begins.
_SPEEDS = (-3, 25)  # Metres a second. Those under 0 stand for a sensor at rest.
_TURN_RATE = 8.0  # Degrees a second, as a standard deviation.
_SHAKING = 0.001  # Radians by which a motion is off, as a vehicle pitches during a scan.
_SHIFT = 0.02  # Metres by which it is off.

Drive = list[Registered]
"""The present scan, with no motion, and then the earlier ones, the latest first."""


def recorded_drive(scans: Scans, random: Generator) -> Drive | None:
    """A random scan and those before it, if they prove to be consecutive."""
    last = int(random.integers(len(scans)))
    drive: Drive = []
    motion, later = np.eye(4), None
    for path in scans.paths[last::-1][: random.choice(_LENGTHS) + 1]:
        scan = Scan(checked_example(path, scans.reading.read(path)).cloud(), 1, centred=True)
        snow = Raynet().detect_points(scan)
        landmarks = Landmarks.of(scan, ~snow)
        if (step := register(landmarks, later) if later else np.eye(4)) is None:
            break
        motion, later = step @ motion, landmarks
        drive.append(Registered(scan, snow, motion))
    return drive if len(drive) > 1 else None


def simulated_drive(random: Generator) -> Drive:
    """With traffic, and with motions that are as rough as measured ones."""
    frames = scan_sequence(
        int(random.integers(2**31)),
        random_sensor(random),
        scans=random.choice(_LENGTHS) + 1,
        speed=max(random.uniform(*_SPEEDS), 0),
        turn_rate=random.normal(0, _TURN_RATE),
    )
    drive = []
    for frame in reversed(frames):
        scan, motion = Scan(frame.cloud, 1), np.linalg.solve(frame.pose, frames[-1].pose)
        motion[:3, :3] += np.cross(random.normal(0, _SHAKING, 3), motion[:3, :3])
        motion[:3, 3] += random.normal(0, _SHIFT, 3)
        drive.append(Registered(scan, np.zeros(len(scan), np.bool_), motion.astype(np.float64)))
    return drive
