"""What a stream's first scans settle for the rest."""

from collections.abc import Sequence
from typing import NamedTuple

from desnow.cleaning.memory.history import is_fragment
from desnow.cloud import Origin, PointCloud, as_origin
from desnow.geometry.levelling import Z_UP
from desnow.geometry.scan import Scan

_FEWEST_POINTS = 5_000  # A scan of so many shows whether it lies around its sensor.


class Settled(NamedTuple):
    origins: tuple[Origin, ...] = ()
    """Where the sensors were found, in metres. Each scan checks that."""
    points: int = 0
    """In the scan that showed them."""
    marker: float | None = None
    """What organised clouds have for a missing echo."""
    up: Origin = Z_UP
    """Which way was up in the first whole scan. Each scan checks that."""
    is_centred: bool = False
    """Whether a scan has passed for one around its sensor. No later one is then refused."""

    def after(self, scan: Scan, parts: Sequence[PointCloud]) -> "Settled":
        """With what one more scan shows, which came as these clouds."""
        settled = self._replace(is_centred=self.is_centred or len(scan) >= _FEWEST_POINTS)
        if settled.is_centred and not self.is_centred:
            settled = settled._replace(up=scan.up)
        if self.marker is None and parts[0].grid:
            settled = settled._replace(marker=parts[0].marker_in_rows())
        if scan.basis in ("found", "confirmed") and not is_fragment(len(scan), self.points):
            found = tuple(map(as_origin, scan.origins)) if scan.basis == "found" else ()
            settled = settled._replace(origins=found, points=len(scan))
        return settled

    def as_hints(self) -> "Settled":
        """Only what each scan checks for itself, for files that may be unrelated."""
        return self._replace(marker=None, is_centred=False)
