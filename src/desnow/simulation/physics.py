"""How many particles a laser beam meets, and how strongly they echo.

An echo's strength is a reflectivity over the range squared. Lengths are in metres.
"""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from desnow.cloud import Doubles, Mask
from desnow.compute.jit import kernel
from desnow.errors import unknown

Kind = Literal["snow", "rain"]

_GUESSES = 4096  # A table of so many steps spares a search in each interpolation.


@dataclass(frozen=True)
class Particles:
    """Particles whose diameters are exponentially distributed."""

    density: float
    """How many there are in a cubic metre."""
    mean_diameter: float
    reflectivity: float

    @classmethod
    def falling(cls, kind: Kind, rate: float) -> "Particles":
        """Snow by Gunn and Marshall, or rain by Marshall and Palmer, at a water rate in mm/h."""
        if kind == "snow":
            intercept, slope, reflectivity = 7600 * rate**-0.87, 2.55 * rate**-0.48, 0.9
        elif kind == "rain":  # A drop sends back little of the light that it stops.
            intercept, slope, reflectivity = 8000, 4.1 * rate**-0.21, 0.2
        else:
            raise unknown("weather", kind, ("snow", "rain"))
        return cls(intercept / slope, 1e-3 / slope, reflectivity)

    @property
    def extinction(self) -> float:
        """The light lost in a metre. A particle removes twice what its outline stops."""
        return math.pi * self.density * self.mean_diameter**2


@dataclass(frozen=True)
class Optics:
    """A sensor's beam and receiver. The defaults resemble those of the sensor that made WADS.

    Its arguments are the fields below. Give it to `simulate_snow`.
    """

    divergence: float = 0.003
    """The angle by which the beam widens, in radians."""
    aperture: float = 0.008
    """The beam's width as it leaves, in metres."""
    floor: float = 2e-5
    """The weakest echo that is detected, as a reflectivity over the squared range."""
    blind_range: float = 2.8
    """Nearer than so many metres, the receiver sees nothing of the beam."""
    full_range: float = 6.5
    """From so many metres on, it sees all of it."""
    sharing: float = 0.1
    """The chance that a particle where two beams overlap shows on both."""
    noise: float = 0.015
    """The standard deviation of a faint echo's range, in metres."""
    range_step: float = 0.0
    """Some receivers place a faint echo only to the nearest sample, so many metres long."""
    black_level: float = 0.03
    """The reflectivity up to which an echo has an intensity of 0."""
    bright_range: float = 2.0
    """Nearer than so many metres, flakes seem brighter."""

    def width(self, ranges: Doubles) -> Doubles:
        """How wide the beam is.

        Args:
            ranges: Distances from the sensor, in metres.

        Returns:
            The width at each, in metres.
        """
        return self.aperture + self.divergence * ranges

    def gain(self, ranges: Doubles) -> Doubles:
        """The echo of a white target that fills the beam.

        Args:
            ranges: Distances from the sensor, in metres.

        Returns:
            The strength at each, on the scale of `floor`.
        """
        overlap = (ranges - self.blind_range) / (self.full_range - self.blind_range)
        return np.asarray((overlap.clip(1e-6, 1) / ranges.clip(1e-3)) ** 2)


@dataclass(frozen=True)
class Echoes:
    """Of particles, before the receiver has chosen among those of each ray."""

    ray: NDArray[np.intp]
    ranges: Doubles
    strength: Doubles

    def __getitem__(self, kept: Mask | NDArray[np.intp]) -> "Echoes":
        return Echoes(self.ray[kept], self.ranges[kept], self.strength[kept])

    def __add__(self, other: "Echoes") -> "Echoes":
        return Echoes(
            np.append(self.ray, other.ray),
            np.append(self.ranges, other.ranges),
            np.append(self.strength, other.strength),
        )


def particle_echoes(
    particles: Particles,
    optics: Optics,
    free_path: Doubles,
    gust: Doubles,
    random: np.random.Generator,
) -> Echoes:
    """Draw the detectable particles on rays that are free for so far, in air so much denser."""
    edges = np.linspace(optics.blind_range, 60, 600)
    widths = optics.width(edges)
    # A particle covers (diameter / width)² of the beam, which sets the smallest that is seen.
    smallest = widths * np.sqrt(optics.floor / (particles.reflectivity * optics.gain(edges)))
    seen = np.exp(-smallest / particles.mean_diameter) * (smallest < widths)
    per_metre = particles.density * math.pi / 4 * widths**2 * seen
    expected = (np.cumsum(per_metre) - per_metre[0]) * (edges[1] - edges[0])

    on_ray = _interpolated(free_path, edges, expected)
    ray = np.repeat(np.arange(len(free_path)), random.poisson(on_ray * gust))
    ranges = _interpolated(random.random(len(ray)) * on_ray[ray], expected, edges)
    # Above any size, an exponential distribution looks the same.
    excess = random.exponential(particles.mean_diameter, len(ray))
    diameter = _interpolated(ranges, edges, smallest) + excess
    covered = np.minimum(diameter / optics.width(ranges), 1) ** 2
    return Echoes(ray, ranges, particles.reflectivity * covered * optics.gain(ranges))


def _interpolated(places: Doubles, known: Doubles, values: Doubles) -> Doubles:
    """`np.interp`, for many places in no order."""
    scale = _GUESSES / max(known[-1] - known[0], 1e-300)
    guesses = known.searchsorted(known[0] + (np.arange(_GUESSES + 1) - 1) / scale) - 1
    return _interpolate(places, known, values, guesses.clip(0), scale)


@kernel
def _interpolate(
    places: Doubles, known: Doubles, values: Doubles, guesses: NDArray[np.intp], scale: float
) -> Doubles:
    found = np.empty(len(places))
    for index in range(len(places)):
        place = places[index]
        if not known[0] <= place < known[-1]:
            found[index] = values[0] if place < known[0] else values[-1]
            continue
        at = guesses[int((place - known[0]) * scale)]
        while known[at + 1] <= place:
            at += 1
        slope = (values[at + 1] - values[at]) / (known[at + 1] - known[at])
        found[index] = slope * (place - known[at]) + values[at]
    return found
