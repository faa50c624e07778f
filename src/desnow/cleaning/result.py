"""What cleaning one scan gives."""

from collections.abc import Callable
from dataclasses import dataclass, field

from numpy.typing import ArrayLike

from desnow.cleaning.weather.measurement import Measurement
from desnow.cleaning.weather.report import Weather
from desnow.cloud import Doubles, Mask, Origin, PointCloud, Singles
from desnow.geometry.scan import Scan
from desnow.methods.base import Verdict


@dataclass(frozen=True, eq=False)
class Cleaning:
    """The result of `desnow.clean`, and of calling a `Cleaner`."""

    cloud: PointCloud
    """The input without its snow. With `restore`, it also has the flagged points that it hid."""
    snow: Mask
    """For each input row, whether it is snow."""
    restored: PointCloud
    """The points that were put back, alone."""
    scan: Scan = field(repr=False)
    """The input's distinct points, under their spatial index."""
    verdict: Verdict = field(repr=False)
    """What the method made of each of those points."""
    measurement: Measurement = field(repr=False)
    """What this scan alone shows of the weather."""
    weather: Weather
    """The snowfall's `level` and `severity`, the `visibility`, and what is `blocked`."""
    time: float | None = None
    """As it was given, in seconds."""
    pose: ArrayLike | None = field(default=None, repr=False)
    """As it was given."""
    find_motion: Callable[[], Doubles | None] | None = field(default=None, repr=False)
    """What gives `motion`. In clear air nothing else needs it, so it is found when asked for."""
    earlier_time: float | None = field(default=None, repr=False)
    """The time of the scan that `motion` leads to, since scans may have been stepped over."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "snow", self.scan.cloud.shaped(self.snow.ravel()))

    @property
    def motion(self) -> Doubles | None:
        """The 4×4 matrix that takes this scan into the last one's frame, in metres.

        It is None if memory is off, or the two scans do not surely follow each other.
        """
        return self.find_motion() if self.find_motion else None

    @property
    def probability(self) -> Singles:
        """For each input row, the probability that it is snow. A filter gives 0 or 1."""
        return self.scan.cloud.shaped(self.scan.to_rows(self.verdict.probability))

    @property
    def removed(self) -> PointCloud:
        """The snow's rows."""
        return self.scan.cloud[self.snow]

    @property
    def origins(self) -> list[Origin]:
        """Where the sensors were taken to be, in the cloud's own frame and units."""
        return list(self.scan.origins_in_cloud)

    @property
    def notes(self) -> list[str]:
        """What the user should know, such as why nothing was removed."""
        return self.scan.notes
