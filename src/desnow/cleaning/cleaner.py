"""The one place where the steps from a cloud to a cleaned cloud are put together."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, islice, pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from typing_extensions import Self

from desnow.cleaning.memory.history import History
from desnow.cleaning.memory.recall import Observation, memory_for, recall, warm_up_memory
from desnow.cleaning.registry import DEFAULT, MethodLike, make_method
from desnow.cleaning.result import Cleaning
from desnow.cleaning.weather.measurement import measure
from desnow.cleaning.weather.report import Weather, WeatherTracker
from desnow.cloud import (
    AUTO,
    CloudLike,
    Origin,
    Placement,
    PlacementLike,
    PointCloud,
    as_cloud,
    as_origin,
    as_placement,
    as_units,
)
from desnow.errors import DesnowError
from desnow.geometry.merged_clouds import join
from desnow.geometry.registration.motion import Registered
from desnow.geometry.scan import Scan, warm_up_index
from desnow.methods.base import Method, Verdict, warm_up_cloud
from desnow.restoring.restoration import Restoration, Restores
from desnow.restoring.restorer import Restorer, weights_beside
from desnow.sensors.placement import located, warm_up_search

_SETTLING_POINTS = 5_000  # A scan of so many shows where it was taken from.


@dataclass(frozen=True)
class CleanerSettings:
    """What a `Cleaner` does. It holds no state, so threads and machines may share it."""

    method: Method
    restorer: Restores | None = None
    origin: Placement | None = None
    units: str | None = None
    flatten: bool = False
    memory: int = 0
    expected: tuple[Origin, ...] = ()
    """Where other scans of the stream were taken from, in metres. Each scan checks them."""

    @property
    def finds_sensors(self) -> bool:
        """Whether the sensors are looked for in a cloud that states none."""
        if self.origin is not None:
            return self.origin == AUTO
        return self.method.finds_sensors or self.restorer is not None


class Cleaner:
    """Cleans the scans of one stream, such as a topic. Call it with each cloud in turn.

    It settles on the first scans where their sensors are and how they mark missing echoes. Later
    scans only check that, and one odd scan never raises an error in mid-drive. It weighs each
    scan against the last few, and keeps what they show to be standing there.

    Args:
        method: A method's name, a parameter file from `desnow tune`, or a `Method`.
        origin: The sensor's place in the clouds' frame. A merged cloud takes a list of places. By
            default raynet finds them, and "auto" has them found for any other method too.
        units: Of the coordinates and the origin: m, cm, mm, ft or in. By default, metres.
        restore: Whether to put back the surface points that the snow hid; or a `Restorer`.
        flatten: Whether an organised cloud loses its grid and its snow's rows. By default it
            keeps the grid, and those rows are blanked.
        memory: How many earlier scans count, up to 10. By default 3 for raynet, and 0 for the
            published methods. With 0, each scan is judged alone.
        **parameters: The method's, such as `threshold`, `weights` or `threads`.

    Raises:
        DesnowError: If the method is unknown, or an argument is not valid.
    """

    _centred = False
    _marker: float | None = None
    _settled = False

    def __init__(
        self,
        method: MethodLike = DEFAULT,
        *,
        origin: PlacementLike | None = None,
        units: str | None = None,
        restore: bool | Restores = False,
        flatten: bool = False,
        memory: int | None = None,
        **parameters: Any,
    ) -> None:
        made = make_method(method, **parameters)
        if restore and not isinstance(restore, Restores):
            restore = Restorer(weights=weights_beside([made]))
        place = None if origin is None else as_placement(origin)
        self.settings = CleanerSettings(
            made,
            restore or None,
            place,
            units and as_units(units),
            flatten,
            memory_for(made, memory),
        )

    @classmethod
    def from_settings(cls, settings: CleanerSettings) -> Self:
        """A cleaner for a new stream, with another's settings.

        Args:
            settings: The other cleaner's `settings`.

        Returns:
            A cleaner that has seen no scan.
        """
        cleaner = cls.__new__(cls)
        cleaner.settings = settings
        return cleaner

    def __call__(
        self, cloud: CloudLike, *, time: float | None = None, pose: ArrayLike | None = None
    ) -> Cleaning:
        """Clean the stream's next scan.

        Args:
            cloud: The scan, as `desnow.clean` takes it.
            time: When it was taken, in seconds. A jump back, or of over a second, clears memory.
            pose: The 4×4 matrix that takes it into a fixed frame. It is checked against the scans.

        Returns:
            The cleaned cloud, with the verdict on each row.

        Raises:
            DesnowError: If the cloud is not valid, or the method cannot judge such a cloud.
        """
        return self.together([cloud], time=time, pose=pose)[0]

    def together(
        self,
        clouds: Sequence[CloudLike],
        *,
        time: float | None = None,
        pose: ArrayLike | None = None,
    ) -> list[Cleaning]:
        """Clean a scan that comes as several clouds, such as its first and its second returns.

        Args:
            clouds: In one frame, and with the same fields.
            time: When they were taken, in seconds.
            pose: The 4×4 matrix that takes them into a fixed frame.

        Returns:
            A result for each cloud.

        Raises:
            DesnowError: If the clouds' fields differ, or the method cannot judge them.
        """
        if not len(clouds):
            return []
        settings = self.settings
        observation = self.observe(clouds, time=time, pose=pose)
        if self._history.is_fragment(observation):
            self.settings = settings  # It shows the sensors less well than the whole scans did.
        results = self.conclude(observation, self._history.add(observation))
        weather = self._tracker(results[0].measurement, time, follows=results[0].motion is not None)
        return [replace(each, weather=weather) for each in results]

    def observe(
        self,
        clouds: Sequence[CloudLike],
        *,
        time: float | None = None,
        pose: ArrayLike | None = None,
    ) -> Observation:
        """The first half of `together`, for callers that clean a stream on several threads.

        Args:
            clouds: One scan, as one cloud or more.
            time: When it was taken, in seconds.
            pose: The 4×4 matrix that takes it into a fixed frame.

        Returns:
            The scan, indexed and judged alone.

        Raises:
            DesnowError: If the clouds' fields differ, or the method cannot judge them.
        """
        parts = [self._prepared(cloud) for cloud in clouds]
        scan = self._located(parts[0]) if len(parts) == 1 else self.index(join(parts))
        return Observation(parts, scan, self.judge(scan), time, pose)

    def conclude(self, observation: Observation, before: Iterable[Observation]) -> list[Cleaning]:
        """The second half: weigh a scan against earlier ones, then drop or restore its snow.

        Args:
            observation: What `observe` gave.
            before: The same for the scans before it, latest first.

        Returns:
            A result for each of its clouds, with the weather of this scan alone.

        Raises:
            DesnowError: If a scan that is to be restored does not lie around its sensor.
        """
        scan, parts = observation.scan, observation.parts
        verdict, earlier = recall(observation, islice(before, self.settings.memory))
        restoration, results = self._restored(scan, verdict, earlier), []
        if len(parts) == 1:
            results.append(self._cleaned(scan, verdict, restoration))
        else:
            for part, ends in zip(parts, pairwise([0, *accumulate(map(len, parts))]), strict=True):
                own = restoration and restoration.within(slice(*ends))
                results.append(self._cleaned(scan.seen_by(part, slice(*ends)), verdict, own))
        time, pose = observation.time, observation.pose
        motion = earlier[0].motion if earlier else None
        return [replace(each, time=time, pose=pose, motion=motion) for each in results]

    @cached_property
    def _history(self) -> History:
        return History(self.settings.memory)

    @cached_property
    def _tracker(self) -> WeatherTracker:
        return WeatherTracker()

    def index(self, cloud: CloudLike) -> Scan:
        """The first step: a cloud's distinct points around their sensor, under a spatial index.

        Args:
            cloud: The scan, as `desnow.clean` takes it.

        Returns:
            The indexed scan.

        Raises:
            DesnowError: If the cloud is not valid.
        """
        return self._located(self._prepared(cloud))

    def _located(self, cloud: PointCloud) -> Scan:
        threads, expected = self.settings.method.threads, self.settings.expected
        unasked = self.settings.finds_sensors
        scan = located(cloud, threads, unasked=unasked, expected=expected)
        scan.centred = self._centred
        if not self._settled and scan.basis in ("found", "confirmed"):
            found = tuple(map(as_origin, scan.origins)) if scan.basis == "found" else ()
            if found != expected:
                self.settings = replace(self.settings, expected=found)
        return scan

    def _prepared(self, cloud: CloudLike) -> PointCloud:
        cloud = as_cloud(cloud, self.settings.origin, self.settings.units)
        if cloud.grid and self._marker is None and not self._settled:
            self._marker = cloud.marker_in_rows()
        return cloud if self._marker is None else replace(cloud, marker=self._marker)

    def judge(self, scan: Scan) -> Verdict:
        """The second step: which of the points are snow.

        Args:
            scan: What `index` gave.

        Returns:
            The mask of its points, and their probabilities if there are any.

        Raises:
            DesnowError: If the method cannot judge such a scan.
        """
        verdict = self.settings.method.judge(scan)
        self._centred |= len(scan) >= _SETTLING_POINTS
        return verdict

    def apply(self, scan: Scan, verdict: Verdict) -> Cleaning:
        """The last step: drop the snow's rows, and put in the points that it hid if so asked.

        Args:
            scan: What `index` gave.
            verdict: What `judge` gave.

        Returns:
            The cleaned cloud, with the verdict on each row.

        Raises:
            DesnowError: If a scan that is to be restored does not lie around its sensor.
        """
        return self._cleaned(scan, verdict, self._restored(scan, verdict))

    def _restored(
        self, scan: Scan, verdict: Verdict, earlier: Sequence[Registered] = ()
    ) -> Restoration | None:
        restorer = self.settings.restorer
        return restorer.restore_points(scan, verdict.snow, earlier) if restorer else None

    def _cleaned(self, scan: Scan, verdict: Verdict, restoration: Restoration | None) -> Cleaning:
        snow, flatten = scan.to_rows(verdict.snow), self.settings.flatten
        measurement = measure(scan, verdict.snow)
        weather = Weather.of(measurement.severity)
        if restoration is None:
            kept = scan.cloud.without(snow, flatten=flatten)
            return Cleaning(kept, snow, scan.cloud[:0], scan, verdict, measurement, weather)
        kept = restoration.put_into(scan.cloud, snow, flatten=flatten)
        return Cleaning(kept, snow, restoration.cloud, scan, verdict, measurement, weather)

    def settle(self, samples: Iterable[PointCloud]) -> Self:
        """Decide from some of a stream's clouds, for good.

        Threads may then share `observe` and `conclude`.

        Args:
            samples: A few of the stream's clouds.

        Returns:
            The cleaner itself.

        Raises:
            DesnowError: If the method refuses every one of them.
        """
        refusals, accepted = [], False
        for scan in map(self.index, samples):
            try:
                accepted = accepted or bool(self.judge(scan))
            except DesnowError as refusal:
                refusals.append(refusal)
        if refusals and not accepted:
            raise refusals[-1]
        self._centred = self._settled = True
        return self

    def warm_up(self) -> Self:
        """Load or compile every kernel now, so that no scan has to wait, whatever its layout.

        Returns:
            The cleaner itself.
        """
        self.settings.method.warm_up()
        warm_up_index()
        warm_up_search()  # A cloud may ask for that itself, or come with a viewpoint.
        if self.settings.memory:
            warm_up_memory()
        if isinstance(self.settings.restorer, Restorer):
            scan = Scan(warm_up_cloud(), centred=True)
            snow = np.arange(len(scan)) % 4 == 0
            self.settings.restorer.restore_points(scan, snow, [Registered(scan, snow, np.eye(4))])
        return self
