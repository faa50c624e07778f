"""The one place where the steps from a cloud to a cleaned cloud are put together.

They keep no state, so the scans of a stream may go through them in any order, on any machine.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import accumulate, chain, pairwise

import numpy as np
from numpy.typing import ArrayLike

from desnow.cleaning.memory.history import Window, earlier_in
from desnow.cleaning.memory.recall import Observation, recall
from desnow.cleaning.result import Cleaning
from desnow.cleaning.settling import Settled
from desnow.cleaning.weather.measurement import measure
from desnow.cleaning.weather.report import Weather
from desnow.cloud import AUTO, CloudLike, Mask, Placement, PointCloud, as_cloud
from desnow.compute.threads import Once
from desnow.errors import DesnowError
from desnow.geometry.merged_clouds import join
from desnow.geometry.scan import Scan
from desnow.methods.base import Method, Verdict
from desnow.restoring.restoration import Restoration, Restores
from desnow.sensors.placement import located


@dataclass(frozen=True)
class CleanerSettings:
    """What the steps do. It never changes, so threads and machines may share it."""

    method: Method
    restorer: Restores | None = None
    origin: Placement | None = None
    units: str | None = None
    flatten: bool = False
    memory: int = 0
    settled: Settled = field(default_factory=Settled)

    @property
    def finds_sensors(self) -> bool:
        """Whether the sensors are looked for in a cloud that states none."""
        if self.origin is not None:
            return self.origin == AUTO
        return self.method.finds_sensors or self.restorer is not None

    def settling(self, settled: Settled) -> "CleanerSettings":
        return self if settled == self.settled else replace(self, settled=settled)


def settle(
    settings: CleanerSettings, samples: Iterable[PointCloud], *, may_be_unrelated: bool = False
) -> CleanerSettings:
    """Decide from a stream's first clouds, ahead of cleaning it.

    Unless they `may_be_unrelated`, a stream is refused here or never.
    """
    refusal, is_accepted = None, may_be_unrelated
    for cloud in samples:
        scan = index(settings, cloud)
        try:
            is_accepted = is_accepted or bool(settings.method.judge(scan))
        except DesnowError as error:
            refusal = error
            continue
        settings = settings.settling(settings.settled.after(scan, [cloud]))
        if may_be_unrelated and scan.basis in ("given", "confirmed"):
            break
        del scan  # A large one would double the memory that the next needs.
    if refusal and not is_accepted:
        raise refusal
    settled = settings.settled._replace(is_centred=True)
    return settings.settling(settled.as_hints() if may_be_unrelated else settled)


def index(settings: CleanerSettings, cloud: CloudLike) -> Scan:
    """A cloud's distinct points around their sensors."""
    cloud, settled = as_cloud(cloud, settings.origin, settings.units), settings.settled
    unasked = settings.finds_sensors
    scan = located(
        cloud, settings.method.threads, unasked=unasked, expected=settled.origins, up=settled.up
    )
    scan.centred = settled.is_centred
    return scan


def observe(
    settings: CleanerSettings,
    clouds: Sequence[CloudLike],
    time: float | None = None,
    pose: ArrayLike | None = None,
) -> Observation:
    """Judge a scan alone. It may come as several clouds, such as first and second returns."""
    parts = [_marked(as_cloud(each, settings.origin, settings.units), settings) for each in clouds]
    scan = index(settings, parts[0] if len(parts) == 1 else join(parts))
    return Observation(parts, scan, settings.method.judge(scan), time, pose)


def conclude(settings: CleanerSettings, window: Window) -> list[Cleaning]:
    """Weigh a scan against the earlier ones, then drop or restore the snow of each of its clouds.

    The weather is that of this scan alone.
    """
    current, restorer = window[0](), settings.restorer
    scan, parts, verdict = current.scan, current.parts, current.verdict
    before, restoration = earlier_in(window, settings.memory), None
    last = next(before, None)
    motion = Once(partial(current.motion_to, last)) if last else None
    if restorer or not verdict.is_final:
        verdict, earlier = recall(settings.method, current, chain([last], before) if last else ())
        restoration = restorer.restore_points(scan, verdict.snow, earlier) if restorer else None
        motion = Once(None, earlier[0].motion) if earlier else None
    results, taken = [], (current.time, current.pose, motion, last.time if last else None)
    for part, ends in zip(parts, pairwise([0, *accumulate(map(len, parts))]), strict=True):
        own, restored = scan, restoration
        if len(parts) > 1:
            own = scan.seen_by(part, slice(*ends))
            restored = restoration and restoration.within(slice(*ends))
        kept, snow, put_back = _cleaned(own, verdict, restored, flatten=settings.flatten)
        measurement = measure(own, verdict.snow)
        weather = Weather.of(measurement.severity)
        results.append(Cleaning(kept, snow, put_back, own, verdict, measurement, weather, *taken))
    return results


def _marked(cloud: PointCloud, settings: CleanerSettings) -> PointCloud:
    marker = settings.settled.marker
    if marker is None and cloud.grid:
        marker = cloud.marker_in_rows()
    return cloud if marker is None else replace(cloud, marker=marker)


def _cleaned(
    scan: Scan, verdict: Verdict, restoration: Restoration | None, *, flatten: bool
) -> tuple[PointCloud, Mask, PointCloud]:
    """What is kept, the snow's rows, and what is put back."""
    cloud = scan.cloud
    snow = scan.to_rows(verdict.snow) if verdict.snow.any() else np.zeros(len(cloud), np.bool_)
    if restoration is None:
        return cloud.without(snow, flatten=flatten), snow, cloud[:0]
    return restoration.put_into(cloud, snow, flatten=flatten), snow, restoration.cloud
