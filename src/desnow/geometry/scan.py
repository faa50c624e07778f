"""The step before every method: from a cloud's rows to its distinct measurements, and back."""

import math
from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import Any, Literal, TypeVar

import numpy as np
from numpy.typing import NDArray

from desnow.cloud import Doubles, Mask, Origin, PointCloud, Singles, as_origin
from desnow.compute.jit import Strided, kernel
from desnow.compute.threads import Once, default_threads
from desnow.fields import SENSOR
from desnow.geometry.index.morton import partition
from desnow.geometry.index.neighbours import PointIndices
from desnow.geometry.index.points import Indices, Points, distinct_points
from desnow.geometry.index.rays import Rays, Sensors
from desnow.geometry.index.tree import Tree, tree_over
from desnow.geometry.levelling import Z_UP
from desnow.geometry.sample import Sample

Scalar = TypeVar("Scalar", bound=np.generic)

ZERO: Origin = (0.0, 0.0, 0.0)
_LARGE = 500_000  # Points. Their ranges and rays take 13 MB.
_AT_ORIGIN = 0.002  # Metres. A change of frame and rounding leave an empty row this near.

Basis = Literal["given", "assumed", "confirmed", "found", "unsure"]


class Unjudged(str):
    """A note which says that the snow may have stayed, so the scan must not pass for clear."""


class Scan:
    """A cloud's *points*: its distinct coordinates, in an order that suits the spatial index.

    Rows that are no measurement (not finite, or at a sensor's origin) have no point. The points
    and `origins` are in metres, whatever the cloud's units. The lookups in space and by direction,
    `tree` and `rays`, are built when they are first asked for.

    A scan takes its cloud at its word: the origins are the stated ones, and a merged cloud's
    `sensor` field is each row's index into them, as `desnow.geometry.merged_clouds.merge` leaves
    it. A user's cloud may be otherwise, so its scan comes from `desnow.sensors.placement`.
    """

    points: Points
    origins: Doubles
    """(sensors, 3). The first is also `origin`."""
    sensors: Sensors
    """Each point's index into `origins`."""

    def __init__(
        self, cloud: PointCloud, threads: int | None = None, *, centred: bool = False
    ) -> None:
        self.centred = centred
        """Whether the cloud is already known to be one scan around its origin."""
        self.notes: list[str] = []
        """What the steps that handled the scan have to tell the user."""
        self.basis: Basis = "given" if cloud.origin_is_given else "assumed"
        """How the origins are known."""
        self.unplaced: Mask | None = None
        """The points whose sensor could not be found, if there are any. They are never snow."""
        self.is_map = False
        """Whether it was found to be gathered from many places. Then all of it is unplaced."""
        self.expected: Sequence[Origin] = ()
        """Where the stream's other scans were taken from, if its sensors were looked for."""
        self.as_stated: Scan | None = None
        """The scan around the origin that its cloud states, if it has since been moved."""
        self.cloud = cloud
        self.threads = threads or default_threads()
        self.find_up = Once(None, Z_UP)
        """What gives `up`. The placing of sensors sets it, and a filter never calls it."""
        origin = ZERO if cloud.origins else cloud.origin
        xyz, scale, metres = cloud.xyz, cloud.scale, origin
        if scale != 1:  # The origin is rounded as the rows are, so that it still equals some.
            xyz, metres = scale * xyz, as_origin(scale * np.array(origin, xyz.dtype))
        self.points = distinct_points(xyz, without=metres, threads=self.threads)
        self.origin, self.origins_in_cloud = metres, [origin]
        self.origins, self.sensors = np.array([metres]), np.zeros(len(self), np.uint8)
        self._tree: Tree | None = None
        self._rays: Rays | None = None
        self._sample: Sample | None = None
        if cloud.origins:
            if SENSOR in cloud and cloud[SENSOR].dtype.kind in "iuf":
                last = len(cloud.origins) - 1
                self.sensors = self.largest(cloud[SENSOR]).clip(0, last).astype(np.uint8)
            self.place_as_stated(self.sensors)

    def place_as_stated(self, sensors: Sensors) -> None:
        """Say which of a merged cloud's stated sensors took each point."""
        self.place(self.cloud.scale * np.array(self.cloud.origins), sensors)
        self.origins_in_cloud = list(self.cloud.origins)

    def place(self, origins: Doubles, sensors: Sensors) -> None:
        """Put the sensors at these places, in metres, and say which of them took each point."""
        self.origins, self.sensors, self.origin = origins, sensors, as_origin(origins[0])
        self.origins_in_cloud = [as_origin(each) for each in origins / self.cloud.scale]
        self._forget_rays()
        if len(empty := self.points_near(origins, _AT_ORIGIN)):
            self._leave_out(empty)

    def _leave_out(self, points: PointIndices) -> None:
        """Order the scan anew without some points. A change of frame moves its empty rows too."""
        gone = np.zeros(len(self), np.bool_)
        gone[points] = True
        kept = np.flatnonzero(~gone)
        rest = distinct_points(self.coordinates.take(kept, axis=1).T, threads=self.threads)
        renumbered = np.full(len(self) + 1, -1, np.int32)
        renumbered[kept] = rest.point_of_row
        sensors = np.empty(len(rest), np.uint8)
        sensors[rest.point_of_row] = self.sensors[kept]
        self.points = replace(rest, point_of_row=renumbered.take(self.point_of_row))
        self.sensors, self._tree = sensors, None

    def of_rows(self, rows: PointIndices) -> "Scan":
        """A scan of some rows that are measurements, around the same sensors."""
        cloud = replace(self.cloud[rows], origin=self.origin_in_cloud, origins=())
        rest = Scan(cloud, self.threads, centred=True)
        if len(self.origins) > 1:
            sensors = rest.largest(self.sensors[self.point_of_row[rows]])
            rest.place(self.origins, sensors.astype(np.uint8))
        rest.find_up = self.find_up
        return rest

    def seen_by(self, cloud: PointCloud, rows: slice) -> "Scan":
        """The same points, for one of the clouds that were joined. Some then have no row."""
        part = copy(self)
        part.cloud = cloud
        part.points = replace(self.points, point_of_row=self.point_of_row[rows])
        return part

    def origins_of(self, points: PointIndices) -> Doubles:
        """(points, 3): where each was seen from, in the cloud's own units."""
        return np.array(self.origins_in_cloud)[self.sensors[points]]

    def points_near(self, places: Doubles, radius: float) -> PointIndices:
        """The points in the cubes that reach so many metres from any of some places."""
        xyz = self.coordinates
        return np.concatenate([_points_near(xyz, len(self), x, y, z, radius) for x, y, z in places])

    @property
    def xyz(self) -> Doubles:
        """(points, 3), in metres."""
        return self.points.xyz

    @property
    def coordinates(self) -> Doubles:
        """The same as (3, points), for kernels. A few columns of padding follow."""
        return self.points.coordinates

    @property
    def point_of_row(self) -> Indices:
        """Each row's point, or −1 if it is no measurement."""
        return self.points.point_of_row

    @property
    def up(self) -> Origin:
        """A unit vector in the cloud's axes. It is exactly +z unless the sensor is found tilted."""
        return self.find_up()

    @property
    def origin_in_cloud(self) -> Origin:
        """The first sensor's place, in the cloud's own units."""
        return self.origins_in_cloud[0]

    def __len__(self) -> int:
        return len(self.points)

    @property
    def empty_rows(self) -> int:
        return int(np.count_nonzero(self.point_of_row < 0))

    @property
    def duplicate_rows(self) -> int:
        return len(self.cloud) - len(self) - self.empty_rows

    @cached_property
    def ranges(self) -> Doubles:
        """Each point's distance from its sensor."""
        return self._ranges(1.0)

    @cached_property
    def horizontal_ranges(self) -> Doubles:
        """Each point's distance from the vertical through its sensor."""
        return self._ranges(0.0)

    def _ranges(self, z_weight: float) -> Doubles:
        coordinates, ranges = self.coordinates, np.empty(len(self))
        return _ranges(coordinates, self.origins, self.sensors, z_weight, ranges)

    @property
    def sample(self) -> Sample:
        """Some of the points, evenly spread, which are all that the motion and the weather need."""
        if (sample := self._sample) is None:
            sample = self._sample = Sample.of(self.coordinates, self.origins, self.sensors)
        return sample

    @property
    def tree(self) -> Tree:
        """The lookup in space."""
        if self._tree is None:  # Before Python 3.12, cached_property builds one at a time.
            self._tree = tree_over(self.points, self.threads)
        return self._tree

    @property
    def rays(self) -> Rays:
        """The lookup by direction."""
        if (rays := self._rays) is None:
            rays = self._rays = Rays(self.coordinates, self.ranges, self.origins, self.sensors)
        return rays

    @property
    def has_rays(self) -> bool:
        """Whether the lookup by direction is built, and so costs nothing more."""
        return self._rays is not None

    def shed(self) -> None:
        """Free what a large scan hardly needs while it is remembered. Asking builds it again."""
        if len(self) > _LARGE:
            self._forget_rays()

    def _forget_rays(self) -> None:
        self._rays = self._sample = None
        for name in ("ranges", "horizontal_ranges"):
            vars(self).pop(name, None)

    def largest(self, row_values: NDArray[Any]) -> Singles:
        """For each point, the largest value among its rows. NaN counts as infinity."""
        values = np.asarray(row_values, np.float32)
        return _largest(values, self.point_of_row, np.full(len(self), -np.inf, np.float32))

    def to_points(self, rows: Mask) -> Mask:
        """The points that have a row in the mask."""
        points = np.zeros(len(self) + 1, np.bool_)
        points[self.point_of_row[rows]] = True
        return points[:-1]

    def to_rows(self, values: NDArray[Scalar]) -> NDArray[Scalar]:
        """For each row, its point's value; zero or False where it has no point."""
        padded = np.concatenate([np.zeros(1, values.dtype), values])
        if padded.itemsize not in (1, 4):
            return padded.take(self.point_of_row + 1)
        rows, bits = np.empty(len(self.point_of_row), values.dtype), f"u{padded.itemsize}"
        _to_rows(padded.view(bits), self.point_of_row, rows.view(bits))
        return rows

    def first_rows(self) -> NDArray[np.intp]:
        """The first row of each point."""
        first = np.empty(len(self) + 1, np.intp)
        first[self.point_of_row[::-1]] = np.arange(len(self.cloud))[::-1]
        return first[:-1]


def warm_up_index() -> None:
    """Load or compile the kernels that a scan needs, for each type of coordinate."""
    for dtype in (np.float32, np.float64):
        scan = Scan(PointCloud.from_array(np.eye(3, dtype=dtype)), 1)
    partition(np.arange(4, dtype=np.int64), 1, 2)  # As for a large cloud, on two threads.
    tree_over(scan.points)
    scan.to_rows(scan.largest(scan.to_rows(scan.sensors)))


@kernel
def _ranges(
    coordinates: Doubles, origins: Doubles, sensors: Sensors, z_weight: float, ranges: Doubles
) -> Doubles:
    origin = origins[0, 0], origins[0, 1], origins[0, 2]
    for point in range(len(ranges)):
        if len(origins) > 1:  # The compiler makes a loop without this for one sensor.
            sensor = sensors[point]
            origin = origins[sensor, 0], origins[sensor, 1], origins[sensor, 2]
        x = coordinates[0, point] - origin[0]
        y = coordinates[1, point] - origin[1]
        z = (coordinates[2, point] - origin[2]) * z_weight
        ranges[point] = math.sqrt(x * x + y * y + z * z)
    return ranges


@kernel
def _points_near(
    coordinates: Doubles, count: int, x: float, y: float, z: float, radius: float
) -> PointIndices:
    found, near = np.empty(count, np.intp), 0
    for point in range(count):
        if abs(coordinates[0, point] - x) < radius:
            aside = max(abs(coordinates[1, point] - y), abs(coordinates[2, point] - z))
            if aside < radius:
                found[near], near = point, near + 1
    return found[:near]


@kernel
def _largest(values: Strided, point_of_row: Indices, largest: Singles) -> Singles:
    for row in range(len(values)):
        if point_of_row[row] >= 0:
            point = np.uint64(point_of_row[row])
            value = values[row] if values[row] == values[row] else np.float32(np.inf)
            largest[point] = value if value > largest[point] else largest[point]
    return largest


@kernel
def _to_rows(padded: NDArray[Scalar], point_of_row: Indices, rows: NDArray[Scalar]) -> None:
    for row in range(len(rows)):
        rows[row] = padded[np.uint64(point_of_row[row] + 1)]
