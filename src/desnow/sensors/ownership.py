"""Which sensor took each point of a merged cloud."""

import numpy as np

from desnow.cloud import MAX_SENSORS, Doubles, PointCloud
from desnow.compute.jit import kernel
from desnow.compute.sampling import evenly
from desnow.fields import SENSOR
from desnow.geometry.index.neighbours import PointIndices
from desnow.geometry.index.points import Indices, Points
from desnow.geometry.index.rays import Sensors
from desnow.sensors.sight_lines import lines_at, sample_lines, votes

_FIELD_SAMPLE = 256  # Rows. They show every sensor that has 2% of a cloud, or a run of 0.4%.
_MATCHING_SAMPLE = 2_000  # Points. Even a small sensor's lines then cast a few votes.
_RUN_SAMPLE = 3_000  # Rows. A third of them vote, so runs down to 1% of a cloud show.
_BORDER_SAMPLE = 600  # Rows between two runs. They place the border to within a few rows.
_LEAST_VOTES = 3  # Fewer for one sensor, or against the run that they are in, are chance.
_LEAST_KAPPA = 0.5  # Agreement of successive votes: 0 in shuffled rows, and near 1 in runs.


def groups_by_field(cloud: PointCloud, points: Points) -> Sensors | None:
    """Each point's rank among the values of the cloud's `sensor` field, if that tells any apart."""
    if SENSOR not in cloud or not len(points):
        return None
    values = cloud[SENSOR]
    values = values.astype(str) if values.dtype.hasobject else values  # A data frame's names.
    if values.ndim != 1 or (evenly(values, _FIELD_SAMPLE) == values[0]).all():
        return None
    # Most clouds have a few long runs of one value, and sorting only those is far quicker.
    starts = np.flatnonzero(np.append(True, values[1:] != values[:-1]))
    names, ranks = np.unique(values[starts], return_inverse=True)
    if len(names) > MAX_SENSORS:  # Some drivers call each beam a sensor.
        return None
    groups = _of_runs(points, starts, ranks)
    present = np.array([rank in groups for rank in range(len(names))])
    if present.all():
        return groups
    return (present.cumsum() - 1).astype(np.uint8)[groups] if present.sum() > 1 else None


def match_groups(points: Points, groups: Sensors, origins: Doubles) -> Sensors:
    """Give each group of points the origin that its lines vote for; without votes, in order."""
    step, count = len(points) // _MATCHING_SAMPLE + 1, int(groups.max()) + 1
    arrays, matched = (points.coordinates, points.point_of_row, groups), np.full(count, -1)
    for group in range(count):
        cast = votes(sample_lines(arrays, group, step, False), origins)
        tally = np.bincount(cast + 1, minlength=len(origins) + 1)[1:]
        second, first = np.sort(tally)[-2:]
        if first >= 2 * second + _LEAST_VOTES:
            matched[group] = tally.argmax()
    free = [index for index in range(len(origins)) if index not in matched]
    for group in np.flatnonzero(matched < 0).tolist():
        matched[group] = free.pop(0) if free else 0
    return groups if (matched == np.arange(count)).all() else matched.astype(np.uint8).take(groups)


def by_geometry(points: Points, origins: Doubles) -> Sensors:
    """By runs of rows whose lines agree, as concatenating leaves them; else by nearness."""
    rows, cast = _vote(points, origins, 0, len(points.point_of_row), _RUN_SAMPLE)
    tally = np.bincount(cast, minlength=len(origins))
    if np.sort(tally)[-2] < _LEAST_VOTES:
        return np.full(len(points), tally.argmax(), np.uint8)
    by_chance = ((tally / len(cast)) ** 2).sum()
    agreeing = (cast[1:] == cast[:-1]).mean()
    if by_chance < 0.9 and agreeing < by_chance + _LEAST_KAPPA * (1 - by_chance):
        return _nearest_origins(points.coordinates, origins, len(points))
    runs = _smoothed(cast, len(origins))
    starts, sensors = [0], [runs[0]]
    for last in np.flatnonzero(runs[1:] != runs[:-1]).tolist():
        low, high = rows[max(last - 2, 0)], rows[min(last + 3, len(rows) - 1)]
        starts.append(_border(points, origins[runs[last : last + 2]], max(low, starts[-1]), high))
        sensors.append(runs[last + 1])
    return _of_runs(points, np.array(starts), np.array(sensors))


def warm_up(points: Points, origins: Doubles) -> Sensors:
    """Run every kernel of this module."""
    _, cast = _vote(points, origins, 0, len(points), len(points))
    _smoothed(cast, len(origins))
    _of_runs(points, np.zeros(1, np.intp), np.zeros(1, np.intp))
    return _nearest_origins(points.coordinates, origins, len(points))


def _vote(
    points: Points, origins: Doubles, start: int, stop: int, sample: int
) -> tuple[PointIndices, Indices]:
    """Those of a sample of rows whose lines vote, and their votes."""
    rows = np.arange(start, stop, (stop - start) // sample + 1)
    rows = rows[points.point_of_row[rows] >= 0]
    chosen, alike = points.point_of_row[rows].astype(np.intp), np.zeros(len(points), np.uint8)
    cast = votes(lines_at(points.coordinates, alike, chosen), origins)
    return rows[cast >= 0], cast[cast >= 0]


def _border(points: Points, pair: Doubles, low: int, high: int) -> int:
    """The row between two others at which the first of two sensors gives way to the second."""
    rows, cast = _vote(points, pair, low, high, _BORDER_SAMPLE)
    last = int(np.append(0, np.where(cast == 0, 1, -1).cumsum()).argmax())
    return int(np.concatenate([[low], rows, [high]])[last : last + 2].sum() + 1) // 2


@kernel
def _smoothed(cast: Indices, count: int) -> Indices:
    """The runs that fit the votes best if each change of sensor has a cost (Viterbi's way)."""
    costs, came_from = np.zeros(count, np.int64), np.empty((len(cast), count), np.int32)
    best = 0
    for index, vote in enumerate(cast):
        changed = costs[best] + _LEAST_VOTES
        for sensor in range(count):
            came_from[index, sensor] = sensor if costs[sensor] <= changed else best
            costs[sensor] = min(costs[sensor], changed) + (sensor != vote)
        for sensor in range(count):
            best = sensor if costs[sensor] < costs[best] else best
    runs = np.empty(len(cast), np.int32)
    for index in range(len(cast) - 1, -1, -1):
        runs[index], best = best, came_from[index, best]
    return runs


def _of_runs(points: Points, starts: PointIndices, sensors: PointIndices) -> Sensors:
    return _spread(points.point_of_row, starts, sensors.astype(np.uint8), len(points))


@kernel
def _spread(point_of_row: Indices, starts: PointIndices, sensors: Sensors, count: int) -> Sensors:
    """Give the points of each run of rows its sensor."""
    padded = np.empty(count + 1, np.uint8)
    for run in range(len(starts)):
        stop = starts[run + 1] if run + 1 < len(starts) else len(point_of_row)
        for point in point_of_row[starts[run] : stop]:
            padded[np.uint64(point + 1)] = sensors[run]
    return padded[1:]


@kernel
def _nearest_origins(xyz: Doubles, origins: Doubles, count: int) -> Sensors:
    """Echoes thin out with range, and flakes most, so the nearest sensor is the likeliest."""
    sensors, least = np.zeros(count, np.uint8), np.full(count, np.inf)
    for sensor in range(len(origins)):
        x, y, z = origins[sensor, 0], origins[sensor, 1], origins[sensor, 2]
        for point in range(count):
            squared = (xyz[0, point] - x) ** 2 + (xyz[1, point] - y) ** 2 + (xyz[2, point] - z) ** 2
            sensors[point] = sensor if squared < least[point] else sensors[point]
            least[point] = min(squared, least[point])
    return sensors
