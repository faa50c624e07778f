"""The interface that every method has."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from desnow.cloud import CloudLike, Mask, Singles, as_cloud
from desnow.errors import warn_of
from desnow.geometry.scan import Scan
from desnow.methods.parameters import About, parameters_of

_SUSPICIOUS_SHARE = 1 / 3  # Of a scan's points. The heaviest real snow that we know is a tenth.


@dataclass(frozen=True, kw_only=True)
class Method(ABC):
    """Tells snow from the scene. A method never changes, so threads may share one.

    A subclass judges the points of a `Scan`; `detect` and `score` carry that to the cloud's rows.
    The first line of its docstring is its summary in `desnow methods`.
    """

    name: ClassVar[str]
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {}

    threads: Annotated[int | None, About("threads to use; all cores, up to 8", 1, 1024)] = None

    def __post_init__(self) -> None:
        for name, parameter in parameters_of(type(self)).items():
            object.__setattr__(self, name, parameter.check(getattr(self, name)))

    @abstractmethod
    def detect_points(self, scan: Scan) -> Mask:
        """Which of the scan's points are snow."""

    def score_points(self, scan: Scan) -> Singles:
        """From 0 to 1, how surely each of the scan's points is snow."""
        return self.detect_points(scan).astype(np.float32)

    def detect_rows(self, scan: Scan) -> Mask:
        snow = self.detect_points(scan)
        if np.count_nonzero(snow) > _SUSPICIOUS_SHARE * len(snow):
            scan.notes.append(
                f"{self.name} removed over a third of the points, which few snowfalls explain; "
                "look at what went before you rely on the result"
            )
        return scan.to_rows(snow)

    def detect(
        self, cloud: CloudLike, *, origin: ArrayLike | None = None, units: str | None = None
    ) -> Mask:
        """True for each row that is snow."""
        scan = Scan(as_cloud(cloud, origin, units), self.threads)
        snow = self.detect_rows(scan)
        warn_of(scan.notes)
        return snow

    def score(
        self, cloud: CloudLike, *, origin: ArrayLike | None = None, units: str | None = None
    ) -> Singles:
        """Each row's probability of being snow. A filter, which has none, gives 0 or 1."""
        scan = Scan(as_cloud(cloud, origin, units), self.threads)
        scores = scan.to_rows(self.score_points(scan))
        warn_of(scan.notes)
        return scores

    def settings(self) -> dict[str, Any]:
        """Everything that decides the result."""
        names = [name for name in parameters_of(type(self)) if name != "threads"]
        return {name: getattr(self, name) for name in names}

    @property
    def scans_at_once(self) -> int | None:
        """How many scans it is best given side by side, if not one for each core."""
        return None

    def cards(self) -> list[Mapping[str, Any]]:
        """The cards of the weights in use, if the method has learned anything."""
        return []

    def warm_up(self) -> Self:
        """Load or compile the kernels now, so that the first real scan is as quick as the rest."""
        rows = np.random.default_rng(0).normal(0, 4, (6000, 4)).astype(np.float32)
        self.detect_rows(Scan(as_cloud(rows), self.threads))
        return self
