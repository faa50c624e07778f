"""How bright a point is against this scan's flakes and surfaces.

Sensors differ too much in intensity for a network to read it raw, so each scan calibrates itself.
Only ranks and ratios are used, which no change of scale alters.
"""

from typing import NamedTuple

import numpy as np

from desnow.cloud import Doubles, Mask, Singles
from desnow.compute.sampling import evenly, quantile
from desnow.geometry.index.neighbours import PointIndices, nearest
from desnow.geometry.scan import Scan
from desnow.methods.intensity import point_intensities
from desnow.methods.scene_sample import kept_near

_FEWEST = 30  # Flakes, and surface points, that are needed to calibrate.
_SAMPLE = 1024  # Points of each kind that do so.
_GLARE = 3.0  # Metres within which a flake may fill the beam, and outshine a surface.
_PLAIN = 0.5  # Of the way from dark to the surfaces' median, which no farther flake reaches.
_DARK_SHARE = 0.95  # Of the flakes are dark. The rest may be obstacles that were taken for flakes.

# The rule that the second release's weights ask for. Their scores rest on these numbers.
_BRIGHT = 0.147  # Of the way from dark to the surfaces' median. Whole counts never land on it.
_SPREADS = 2.9  # Of the flakes' own, beyond dark. That is bright too, however bright surfaces are.
_VERY_BRIGHT = 0.447  # The same. From here on, a point is kept even if it is the only bright one.
_NEIGHBOURS = 16  # Among so many, an echo of a thin pole in dense snow finds another.
_SPARED = 0.2  # The factor on a kept point's probability.


class Brightness(NamedTuple):
    """A scan's intensities, where its flakes prove darker than its surfaces."""

    of_points: Singles
    of_flakes: Singles
    """An ascending sample."""
    of_surfaces: Singles
    """The same, at the flakes' ranges."""

    @classmethod
    def of(cls, scan: Scan, flakes: PointIndices, is_suspected: Mask) -> "Brightness | None":
        """None if the intensities tell nothing. No suspected point counts as a surface."""
        if len(flakes) < _FEWEST or (intensity := point_intensities(scan)) is None:
            return None
        flakes = evenly(flakes, _SAMPLE)
        # Only those at the flakes' ranges, since many sensors' intensities follow the range.
        surfaces = kept_near(scan, is_suspected, flakes, _DARK_SHARE, _SAMPLE)
        found = cls(intensity, np.sort(intensity[flakes]), np.sort(intensity[surfaces]))
        return found if len(surfaces) >= _FEWEST and 0 < found.span < np.inf else None

    @property
    def dark(self) -> float:
        """The intensity up to which a point is as dark as the flakes."""
        return float(self.of_flakes[int(_DARK_SHARE * len(self.of_flakes))])

    @property
    def span(self) -> float:
        """From there to the surfaces' median."""
        return float(self.of_surfaces[len(self.of_surfaces) // 2]) - self.dark

    def are_plainly_real(self, points: PointIndices, ranges: Doubles) -> Mask:
        """As bright as a flake can be only closer to the sensor, where it fills more of a beam."""
        share = (self.of_points[points] - self.dark) / self.span
        return (ranges[points] > _GLARE) & (share > _PLAIN) & (share * ranges[points] > _GLARE)

    def ranks(self, points: PointIndices) -> tuple[Doubles, Doubles]:
        """The logarithm of the flakes for each as bright, and the share of darker surfaces."""
        own, flakes, surfaces = self.of_points[points], self.of_flakes, self.of_surfaces
        as_bright = len(flakes) - flakes.searchsorted(own)
        rarity = np.log((len(flakes) + 1) / (as_bright + 1))
        return rarity, surfaces.searchsorted(own) / len(surfaces)


def spare_bright(scan: Scan, probabilities: Singles) -> None:
    """Lower the probabilities of bright points, as weights with `Stages.spares_bright` expect."""
    is_suspected = probabilities > _SPARED
    suspected = np.flatnonzero(is_suspected)
    if not (brightness := Brightness.of(scan, suspected, is_suspected)):
        return
    intensity, dark, span = brightness.of_points, brightness.dark, brightness.span
    spread = dark - quantile(brightness.of_flakes, 0.5)
    limit = dark + min(_BRIGHT * span, _SPREADS * spread)
    bright = suspected[intensity[suspected] > limit]
    beside = intensity[nearest(scan.tree, bright, _NEIGHBOURS)] > limit
    kept = beside.any(axis=1) | (intensity[bright] > dark + _VERY_BRIGHT * span)
    probabilities[bright[kept]] *= _SPARED
