"""Made-up LiDAR sensors."""

from dataclasses import dataclass, replace

import numpy as np

from desnow.cloud import Doubles
from desnow.geometry.beams import unit_vectors
from desnow.simulation.physics import Optics


@dataclass(frozen=True)
class Sensor:
    directions: Doubles
    """A unit vector for each ray."""
    height: float = 1.9
    noise: float = 0.012
    """The standard deviation of a range, in metres."""
    max_range: float = 120.0
    dropout: float = 0.01
    """The share of echoes that is lost."""
    mixed_pixels: float = 0.0
    """The chance that a ray which grazes one surface before another reports a range between."""
    dual_return: bool = False
    sees_own_vehicle: bool = False
    divergence: float = Optics.divergence
    """The angle by which a beam widens, in radians."""


def spinning(
    elevations: Doubles, step: float, offsets: Doubles | float = 0.0, half_width: float = 180
) -> Doubles:
    """The rays of beams at some elevations that fire every `step`, all in degrees.

    They reach `half_width` to either side of +x.
    """
    firings = np.arange(0, 360, step)
    firings = firings[np.minimum(firings, 360 - firings) <= half_width]
    azimuth = firings[:, None] + (offsets if half_width >= 180 else np.mod(offsets, step))
    azimuth = azimuth + np.zeros_like(elevations)
    elevation = np.broadcast_to(elevations, azimuth.shape)
    return unit_vectors(np.radians(azimuth.ravel()), np.radians(elevation.ravel()))


def demo_sensor() -> Sensor:
    return Sensor(spinning(np.linspace(-20, 12, 64), 0.2))


def rosette(rays: int, half_width: float, random: np.random.Generator) -> Doubles:
    """The rays of two spinning prisms, which crowd a cone of so many degrees around +x."""
    time = np.linspace(0, 2 * np.pi, rays)
    turns = random.uniform([20, -90], [90, -20])
    tip = np.radians(half_width) / 2 * np.exp(1j * turns[:, None] * time).sum(axis=0)
    return unit_vectors(tip.real, tip.imag)


def random_sensor(random: np.random.Generator, half_width: float = 180) -> Sensor:
    """Evenly spaced beams, beams crowded at the horizon, or a pattern that never repeats.

    A spinning one has rays only up to so many degrees to either side of +x.
    """
    style = random.choice(["even", "crowded", "non-repeating"], p=[0.45, 0.43, 0.12])
    if style == "non-repeating":
        time = np.linspace(0, 1, int(random.uniform(15_000, 60_000)))
        width, height = np.radians(random.uniform([30, 10], [70, 30]))
        sweeps = random.uniform([250, 40], [450, 70])
        azimuth, elevation = width * np.sin(sweeps[0] * time), height * np.sin(sweeps[1] * time)
        directions = unit_vectors(azimuth, elevation)
    else:
        beams = random.choice([16, 32, 40, 64, 128], p=[0.15, 0.25, 0.1, 0.4, 0.1])
        elevations = np.linspace(random.uniform(-32, -12), random.uniform(3, 22), beams)
        if style == "crowded":
            crowd = np.linspace(random.uniform(-8, -4), random.uniform(1, 4), beams * 3 // 4)
            outer = elevations[::3]
            apart = (outer < crowd[0] - 0.5) | (outer > crowd[-1] + 0.5)
            elevations = np.append(crowd, outer[apart])
        step = random.choice([0.1, 0.17, 0.2, 0.2, 0.35, 0.5]) * (2 if beams == 128 else 1)
        offsets = random.choice([0, step / 2, random.uniform(0, 3)]) * np.arange(len(elevations))
        directions = spinning(elevations, step, offsets, half_width)
    sensor = Sensor(
        directions,
        height=random.uniform(0.7, 2.6),
        noise=random.uniform(0.004, 0.03),
        max_range=random.uniform(60, 200),
        dropout=random.uniform(0, 0.35) ** 2,
        mixed_pixels=random.uniform(0, 0.5),
        dual_return=bool(random.random() < 0.5),
        sees_own_vehicle=bool(random.random() < 0.5),
        divergence=random.uniform(0.0015, 0.0035),
    )
    if style == "non-repeating" and random.random() < 0.5:
        return replace(sensor, directions=rosette(len(directions), random.uniform(6, 40), random))
    return sensor
