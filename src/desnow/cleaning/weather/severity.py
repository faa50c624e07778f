"""How much snow hangs in the air, whatever the sensor and the scene."""

from bisect import bisect_left

import numpy as np

from desnow.cleaning.weather.profile import SECTORS, WINDOW
from desnow.cloud import Doubles, Mask, Singles
from desnow.compute.jit import kernel
from desnow.geometry.index.neighbours import PointIndices
from desnow.geometry.index.rays import Sensors
from desnow.geometry.levelling import level_axes
from desnow.geometry.sample import RANGE, TURN, Sample, seen_from, turn_of
from desnow.geometry.scan import Scan
from desnow.sensors.beams_axis import beams_axis

_SAMPLE = 4000  # Points of the scene, and as many flakes, at most: dozens in each sector.
_PATH = 50.0  # Metres of open air that count as a whole beam. No flake echoes from farther.
_LEVEL = 0.105  # The sine of 6°. Every vehicle's sensor has such beams, and they fly the farthest.
_LEAST_LEVEL = 0.02  # Of the points. A sensor with fewer near the horizon is measured on them all.
_FULL = 0.9  # The quantile of the sectors' counts that stands for a sector without sky.
_WITH_SKY = 0.75  # Of that count. A sector with fewer echoes has sky, and not just bad luck.
_LEAST_OPEN = 0.15  # Of the beams, so that a few wrong points in a garage make no blizzard.
_NUDGE = 1e-5  # Turns. Rays that are fired at whole degrees then fill the sectors evenly.


def severity_of(scan: Scan, snow: Mask, judged: Sample | None = None) -> float:
    """The flakes on the level beams, divided by those beams.

    One that a surface stops after a third of `_PATH` counts as a third, so that a narrow street
    reads as a field does. `snow` need only be right for the points that were `judged`.
    """
    if not len(flakes := snow.nonzero()[0]):
        return 0.0
    sample, known = (judged, judged.step) if judged else (scan.sample, 1)
    axes, step = level_axes(beams_axis(scan, _LEVEL)), len(flakes) // _SAMPLE + 1
    some, every = flakes[::step].copy(), len(sample.points) // _SAMPLE + 1
    in_air = seen_from(scan.coordinates, scan.origins, scan.sensors, some), some, 1, known * step
    scene = sample.seen, sample.points, every, every * sample.step
    for sine in (_LEVEL, 2.0):
        counts = np.zeros((len(scan.origins), SECTORS))
        level, stopped, _ = _tally(*in_air, scan.sensors, snow, True, axes, sine, counts)
        more, reached, cut_short = _tally(*scene, scan.sensors, snow, False, axes, sine, counts)
        if level + more >= _LEAST_LEVEL * len(scan):
            break
    # Where most echoes are flakes, they show the rays into the sky too.
    beams = stopped + reached if stopped > reached else sum(map(_beams_fired, counts.tolist()))
    return min(stopped / max(beams - cut_short, _LEAST_OPEN * beams, 1), 1.0)


@kernel
def _tally(
    seen: Singles,
    points: PointIndices,
    step: int,
    weight: int,
    sensors: Sensors,
    snow: Mask,
    of_snow: bool,
    axes: Doubles,
    sine: float,
    counts: Doubles,
) -> tuple[int, int, float]:
    """Add the snow's or the scene's echoes that are so near the horizon to their sectors.

    Gives how many there are, how many of them count, and the parts of beams that those cut off.
    """
    level, counted, cut_short = 0, 0, 0.0
    for index in range(0, len(points), step):
        point, reach, turn = np.uint64(points[index]), seen[RANGE, index], seen[TURN, index]
        u, v, w = seen[0, index], seen[1, index], seen[2, index]
        is_level = abs(axes[2, 0] * u + axes[2, 1] * v + axes[2, 2] * w) < sine * reach
        if not is_level & (snow[point] == of_snow):
            continue
        if axes[2, 2] != 1:
            x = np.float32(axes[0, 0] * u + axes[0, 1] * v + axes[0, 2] * w)
            turn = turn_of(x, np.float32(axes[1, 0] * u + axes[1, 1] * v + axes[1, 2] * w))
        own = weight * ((reach > WINDOW) & ((reach < _PATH) | (not of_snow)))
        counts[sensors[point], np.uint32((turn + _NUDGE) * SECTORS) % SECTORS] += own
        level, counted = level + weight, counted + own
        cut_short += own * max(1 - reach * (1 / _PATH), 0.0)
    return level, counted, cut_short


def _beams_fired(echoes: list[float]) -> float:
    """A beam into the sky leaves no row, so a sector with sky counts as much as a full one."""
    in_view = sorted(filter(None, echoes))
    if not in_view:
        return 0.0
    full = in_view[int(_FULL * len(in_view))]
    with_sky = bisect_left(in_view, _WITH_SKY * full)
    return with_sky * full + sum(in_view[with_sky:])
