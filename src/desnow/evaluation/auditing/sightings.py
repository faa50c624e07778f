"""What one sensor's scan shows at any place: an echo, free space, or nothing."""

import math
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from desnow.cloud import Doubles, Singles
from desnow.compute.jit import inline, kernel
from desnow.geometry.index.tree import Indices

_COLUMNS = 1440  # Of azimuth: a quarter of a degree each, about one firing of a spinning sensor.
_ROWS = 256  # Of elevation. They only shorten the search in a column.
_FARTHEST = 1e6  # Metres, to which wild points are clipped so that single precision holds them.
_STRAYS = 10  # Fewer echoes may lie above the field of view by mistake.
_SAME_BEAM = 0.001  # Radians of elevation: a third of the finest spacing between real beams.
_WIDEST_GAP = 0.12  # Radians across which two beams still outline a surface: seven degrees.
_SAME_PLACE = (0.03, 0.004)  # Metres, and a share of the range: noise, and the error of a pose.
_ON_SURFACE = (0.05, 0.02)  # The same, along the ray. Roads are rough and seen at a slant.
_BEYOND = (0.2, 0.03)  # The same, by which a ray must pass a place to show that it is free.


class Sighting(IntEnum):
    UNSEEN = 0
    """The place is hidden, or outside the field of view."""
    FREE = 1
    """Rays pass above it and below it, and end further away."""
    SURFACE = 2
    """It lies on the surface that joins the echoes above it and below it."""
    ECHO = 3
    """An echo comes from the place itself."""


class View(NamedTuple):
    """A sensor's echoes, sorted by column and then by elevation."""

    echoes: Singles
    """(echoes, 3): the azimuth in columns, the elevation's sine, and the range."""
    starts: Indices
    """The first echo of each cell, column by column."""
    top: float
    """The sine of the elevation up to which the sensor looks."""


def view_of(xyz: Doubles) -> View:
    """For points around a sensor at (0, 0, 0)."""
    polar = _polar(xyz.clip(-_FARTHEST, _FARTHEST))
    order = np.argsort(np.floor(polar[:, 0]) * 4.0 + polar[:, 1].astype(np.float64))
    echoes = polar.take(order, axis=0)
    top = np.partition(polar[:, 1], -_STRAYS)[-_STRAYS] if len(polar) >= _STRAYS else -1
    return View(echoes, _starts(echoes), float(top))


def sightings(view: View, xyz: Doubles) -> NDArray[np.uint8]:
    """A `Sighting` for each of some places, which are in the view's frame."""
    return _sightings(view, _polar(xyz))


def _polar(xyz: Doubles) -> Singles:
    x, y, z = xyz.T.astype(np.float32, order="C")
    ranges = np.maximum(np.sqrt(x * x + y * y + z * z), np.float32(1e-6))
    columns = (np.arctan2(y, x) + np.float32(math.pi)) * np.float32(_COLUMNS / math.tau)
    return np.stack([np.clip(columns, 0, _COLUMNS - 0.001), z / ranges, ranges], axis=1)


@inline
def _row(sine: float) -> int:
    return min(max(int((sine + 1) * (_ROWS / 2)), 0), _ROWS - 1)


@kernel
def _starts(echoes: Singles) -> Indices:
    starts = np.zeros(_COLUMNS * _ROWS + 1, np.int32)
    for echo in range(len(echoes)):
        starts[int(echoes[echo, 0]) * _ROWS + _row(echoes[echo, 1]) + 1] += 1
    for cell in range(1, len(starts)):
        starts[cell] += starts[cell - 1]
    return starts


@inline
def _beam(
    echoes: Singles, first: int, stop: int, step: int, place: tuple[float, float, float]
) -> tuple[float, float, float, float]:
    """Of the beam that has the echo `first`: its angle from the place, the range that is most
    like the place's, the farthest range, and the least squared distance from the place."""
    azimuth, sine, reach = place
    gap, likest, farthest, nearest = abs(echoes[first, 1] - sine), np.inf, 0.0, np.inf
    echo = first
    while echo != stop and abs(echoes[echo, 1] - sine) <= gap + _SAME_BEAM:
        own, aside = echoes[echo, 2], abs(echoes[echo, 0] - azimuth)
        aside = min(aside, _COLUMNS - aside) * (math.tau / _COLUMNS)
        likest = own if abs(own - reach) < abs(likest - reach) else likest
        farthest = max(farthest, own)
        nearest = min(nearest, (own - reach) ** 2 + (aside**2 + gap**2) * reach**2)
        echo += step
    return gap, likest, farthest, nearest


@inline
def _sighting(view: View, place: tuple[float, float, float]) -> int:
    (azimuth, sine, reach), echoes = place, view.echoes
    beyond = reach + _BEYOND[0] + _BEYOND[1] * reach
    passes_below = passes_above = on_surface = False
    for aside in (0, -1, 1):
        cell = (int(azimuth) + aside) % _COLUMNS * _ROWS
        start, stop = view.starts[cell], view.starts[cell + _ROWS]
        above = view.starts[cell + _row(sine)]
        while above < stop and echoes[above, 1] < sine:
            above += 1
        low = high = (np.inf, np.inf, 0.0, np.inf)
        if above > start:
            low = _beam(echoes, above - 1, start - 1, -1, place)
        if above < stop:
            high = _beam(echoes, above, stop, 1, place)
        if min(low[3], high[3]) < (_SAME_PLACE[0] + _SAME_PLACE[1] * reach) ** 2:
            return Sighting.ECHO.value
        if low[0] + high[0] < _WIDEST_GAP:  # On a plane, 1 / range is linear in the angle.
            between = (low[0] + high[0]) / (high[0] / low[1] + low[0] / high[1])
            on_surface |= abs(between - reach) < _ON_SURFACE[0] + _ON_SURFACE[1] * reach
        passes_below |= low[2] > beyond
        passes_above |= high[2] > beyond or (start < above == stop and sine < view.top)  # Sky.
    if on_surface:
        return Sighting.SURFACE.value
    return Sighting.FREE.value if passes_below and passes_above else Sighting.UNSEEN.value


@kernel
def _sightings(view: View, places: Singles) -> NDArray[np.uint8]:
    seen = np.empty(len(places), np.uint8)
    for index in range(len(places)):
        place = float(places[index, 0]), float(places[index, 1]), float(places[index, 2])
        seen[index] = _sighting(view, place)
    return seen
