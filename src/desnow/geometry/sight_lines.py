"""Lines from a scan's points to its sensor, read from the points alone.

A sensor aims its rays far more exactly than it measures their ranges. So an echo between those of
two neighbouring rays lies off their midpoint along its own ray, whatever the kind of sensor.
"""

from dataclasses import dataclass

import numpy as np

from desnow.cloud import Doubles, Origin
from desnow.geometry.neighbours import nearest
from desnow.geometry.tree import Tree

_LEAST_OFFSET = 0.004  # Metres. In a smaller one, the rounding of coordinates sets the direction.
_MOST_OFFSET = 0.9  # Of the neighbours' gap. Beyond it, they are not on opposite sides.
_AIMED_AT = 0.05  # The sine of the angle within which a line counts as passing through a place.


@dataclass(frozen=True)
class SightLines:
    points: Doubles
    directions: Doubles
    """Unit vectors, towards the sensor or away from it. Half or more point elsewhere."""

    @classmethod
    def of(cls, tree: Tree, sample: int) -> "SightLines":
        """From an even sample of so many points, about half of which give a line."""
        if len(tree) <= 2:
            return cls(np.empty((0, 3)), np.empty((0, 3)))
        chosen = np.arange(0, len(tree), len(tree) // sample + 1)
        points, (first, second) = tree.xyz[chosen], tree.xyz[nearest(tree, chosen, 2).T]
        offsets = first + second - 2 * points
        lengths, gaps = (np.linalg.norm(each, axis=1) for each in (offsets, first - second))
        telling = (lengths > _LEAST_OFFSET) & (lengths < _MOST_OFFSET * gaps)
        return cls(points[telling], offsets[telling] / lengths[telling, None])

    def support(self, place: Origin) -> int:
        """How many of the lines pass through a place."""
        offsets = self.points - place
        along = np.einsum("ij,ij->i", offsets, self.directions)
        return int((along**2 > (1 - _AIMED_AT**2) * np.einsum("ij,ij->i", offsets, offsets)).sum())
