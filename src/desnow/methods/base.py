"""The interface that every method has."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar
from weakref import WeakSet

import numpy as np
from typing_extensions import Self

from desnow.cloud import CloudLike, Mask, PlacementLike, PointCloud, Singles, as_cloud
from desnow.errors import DesnowError, warn_of
from desnow.geometry.scan import Scan, Unjudged
from desnow.interop import as_array
from desnow.methods.parameters import About, parameters_of
from desnow.sensors.placement import located, warm_up_search
from desnow.sensors.viewpoints import MAP_NOTE

_SUSPICIOUS_SHARE = 1 / 3  # Of a scan's points. The heaviest real snow that we know is a tenth.
_UNSURE = (
    "nothing was removed{}, since the points do not show where the sensor was; "
    "give its place with `origin=`"
)
_JUDGE_POINTS: WeakSet[type] = WeakSet()  # The classes that have shown it.


@dataclass(frozen=True, eq=False)
class Verdict:
    """What a method makes of each of a scan's points."""

    snow: Mask
    scores: Singles | None = None
    margin: float = math.inf
    """By how much it passed the method's own check. Under 0, it failed, and nothing is snow."""

    @property
    def probability(self) -> Singles:
        """The method's scores; or 0 and 1, if it has none."""
        return self.snow.astype(np.float32) if self.scores is None else self.scores

    @property
    def is_final(self) -> bool:
        """Whether all of it stays, whatever earlier scans show: no check has found snowfall."""
        return not (0 < self.margin < math.inf or self.snow.any())

    def carried(self, source: Scan, target: Scan) -> "Verdict":
        """The same verdict on each row, for another scan of the same cloud."""
        if source.points is target.points:
            return self
        scores = None if self.scores is None else target.largest(source.to_rows(self.scores))
        return Verdict(target.to_points(source.to_rows(self.snow)), scores, self.margin)

    def sparing(self, points: Mask) -> "Verdict":
        scores = None if self.scores is None else self.scores * ~points
        return Verdict(self.snow & ~points, scores, self.margin)


@dataclass(frozen=True, kw_only=True)
class Method(ABC):
    """Tells snow from the scene. A method never changes, so threads may share one.

    A subclass judges the points of a `Scan`; `detect` and `score` carry that to the cloud's rows.
    The first line of its docstring is its summary in `desnow methods`.

    Raises:
        DesnowError: If a parameter's value is not valid.
    """

    name: ClassVar[str]
    """What `method=` calls it."""
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {}
    """Sets of parameters, by the name that `preset=` takes."""
    takes_one_sensor: ClassVar[bool] = False
    """Whether it sees a merged cloud from the first of its sensors alone."""
    uses_memory: ClassVar[bool] = False
    """Whether a stream weighs it against earlier scans unasked. A published method must be told."""

    threads: Annotated[int | None, About("threads to use; all cores, up to 8", 1, 1024)] = None
    """For each scan; by default all cores, up to 8."""

    def __post_init__(self) -> None:
        for name, parameter in parameters_of(type(self)).items():
            object.__setattr__(self, name, parameter.check(getattr(self, name)))

    @abstractmethod
    def detect_points(self, scan: Scan) -> Mask:
        """Find the snow among a scan's distinct points. A subclass must define this.

        Args:
            scan: The cloud's distinct points, as `Cleaning.scan` has them.

        Returns:
            True for each point that is snow.

        Raises:
            DesnowError: If the method cannot judge such a scan.
        """

    def verdict_on(self, scan: Scan) -> Verdict:
        """`detect_points` with probabilities. A subclass that has some defines this too.

        Args:
            scan: The cloud's distinct points, as `Cleaning.scan` has them.

        Returns:
            The mask of the points, and their probabilities if there are any.

        Raises:
            DesnowError: If the method cannot judge such a scan.
        """
        return Verdict(self.detect_points(scan))

    def judge(self, scan: Scan) -> Verdict:
        """`verdict_on`, with a note in the scan if the result is hard to believe.

        Args:
            scan: The cloud's distinct points, as `Cleaning.scan` has them.

        Returns:
            The mask of the points, and their probabilities if there are any.

        Raises:
            DesnowError: If the method cannot judge such a scan.
        """
        if not len(scan.cloud):
            return Verdict(np.zeros(0, np.bool_))
        own = view_for(self, scan)
        if own.is_map:
            scan.notes.append(MAP_NOTE)
            return Verdict(np.zeros(len(scan), np.bool_))
        verdict = checked_verdict(self, own).carried(own, scan)
        if own.unplaced is not None:
            verdict = verdict.sparing(own.unplaced)
            part = "" if own.unplaced.all() else " from part of the cloud"
            scan.notes.append(Unjudged(_UNSURE.format(part)))
        if self.takes_one_sensor and len(own.origins) > 1:
            scan.notes.append(f"{self.name} takes one sensor, so it saw the cloud from the first")
        if np.count_nonzero(verdict.snow) > _SUSPICIOUS_SHARE * len(scan):
            scan.notes.append(
                f"{self.name} removed over a third of the points, which few snowfalls explain; "
                "look at what went before you rely on the result"
            )
        return verdict

    def detect(
        self, cloud: CloudLike, *, origin: PlacementLike | None = None, units: str | None = None
    ) -> Mask:
        """Find the snow in one scan. Notes become warnings of the class `DesnowWarning`.

        Args:
            cloud: The scan, as `desnow.clean` takes it.
            origin: The sensor's place, a list of places, or "auto", as `Cleaner` takes it.
            units: Of the coordinates and the origin: m, cm, mm, ft or in. By default, metres.

        Returns:
            True for each row that is snow.

        Raises:
            DesnowError: If an argument is not valid, or the method cannot judge such a cloud.
        """
        cloud = as_cloud(cloud, origin, units)
        if (snow := self._detect_unindexed(cloud)) is None:
            scan, verdict = self._judged(cloud)
            snow = scan.to_rows(verdict.snow)
        return cloud.shaped(snow)

    def _detect_unindexed(self, cloud: PointCloud) -> Mask | None:
        """The same mask of the rows, where the method can find it without a scan of them all."""
        return None

    def score(
        self, cloud: CloudLike, *, origin: PlacementLike | None = None, units: str | None = None
    ) -> Singles:
        """Say how surely each row is snow. Notes become warnings, as in `detect`.

        Args:
            cloud: The scan, as `desnow.clean` takes it.
            origin: The sensor's place, a list of places, or "auto", as `Cleaner` takes it.
            units: Of the coordinates and the origin: m, cm, mm, ft or in. By default, metres.

        Returns:
            Each row's probability of being snow. A filter, which has none, gives 0 or 1.

        Raises:
            DesnowError: If an argument is not valid, or the method cannot judge such a cloud.
        """
        scan, verdict = self._judged(as_cloud(cloud, origin, units))
        return scan.cloud.shaped(scan.to_rows(verdict.probability))

    def _judged(self, cloud: PointCloud) -> tuple[Scan, Verdict]:
        scan = located(cloud, self.threads, unasked=self.finds_sensors)
        verdict = self.judge(scan)
        warn_of(scan.notes, depth=2)
        return scan, verdict

    def settings(self) -> dict[str, Any]:
        """List everything that decides the result.

        Returns:
            Each parameter but `threads`, by its name.
        """
        names = [name for name in parameters_of(type(self)) if name != "threads"]
        return {name: getattr(self, name) for name in names}

    @property
    def finds_sensors(self) -> bool:
        """Whether it looks for a scan's sensors unasked. A published method must be told."""
        return False

    @property
    def scans_at_once(self) -> int | None:
        """How many scans it is best given side by side, if not one for each core."""
        return None

    def cards(self) -> list[Mapping[str, Any]]:
        """Say where the weights in use come from.

        Returns:
            Each set's card, with its training data and terms. A filter has none.
        """
        return []

    def warm_up(self) -> Self:
        """Load or compile the kernels now, so that the first real scan is as quick as the rest.

        Returns:
            The method itself.
        """
        scan = located(warm_up_cloud(), self.threads, unasked=False)
        scan.to_rows(self.judge(scan).snow)
        if self.finds_sensors:
            warm_up_search()
        return self


def checked_verdict(method: Method, scan: Scan) -> Verdict:
    """A method's own verdict. Kernels carry it to the rows, and check no bounds."""
    verdict, kind = method.verdict_on(scan), type(method)
    snow, scores = as_array(verdict.snow), verdict.scores
    if snow.dtype != np.bool_ or snow.shape != (len(scan),):
        raise _misfit(method, f"{snow.dtype} of the shape {snow.shape} for {len(scan):,} points")
    if scores is not None and (scores := as_array(scores)).shape != snow.shape:
        raise _misfit(method, f"scores of the shape {scores.shape} for {len(scan):,} points")
    if len(scan) == len(scan.cloud) and kind not in _JUDGE_POINTS:
        if not kind.__module__.startswith("desnow.") and _judges_rows(method, scan):
            raise _misfit(method, "a value for each row, and the points are in another order")
        _JUDGE_POINTS.add(kind)
    scores = None if scores is None else scores.astype(np.float32, copy=False)
    return Verdict(snow, scores, verdict.margin)


def _judges_rows(method: Method, scan: Scan) -> bool:
    """Where each row is one point, only a repeated row shows which of the two a mask is of."""
    rows: Any = np.arange(-1, len(scan))
    probe = scan.seen_by(scan.cloud[rows], rows)
    probe.notes = []
    with suppress(Exception):  # The method may need the grid, which this cloud has lost.
        return len(method.verdict_on(probe).snow) == len(rows)
    return False


def _misfit(method: Method, given: str) -> DesnowError:
    return DesnowError(
        f"the method {getattr(method, 'name', type(method).__name__)} must give True or False for "
        f"each of a scan's distinct points, but gave {given}; return `scan.to_points(mask)` for a "
        "mask of the rows, or pass a plain function of the cloud as the method"
    )


def view_for(method: Method, scan: Scan) -> Scan:
    """The scan as a method would take it alone, though its sensors were found for another step."""
    if scan.as_stated is None or method.finds_sensors or scan.cloud.seeks_origin:
        return scan
    return scan.as_stated


def warm_up_cloud() -> PointCloud:
    return as_cloud(np.random.default_rng(0).normal(0, 4, (6000, 4)).astype(np.float32))


@dataclass(frozen=True, kw_only=True)
class KeepAll(Method):
    """Removes nothing, for looking at a scan as it is."""

    name = "none"

    def detect_points(self, scan: Scan) -> Mask:
        return np.zeros(len(scan), np.bool_)
