"""Telling the sensor's own vehicle from the things around it."""

from collections import deque

import numpy as np

from desnow.geometry.index.places import nearest_to
from desnow.geometry.index.tree import Tree, build_tree
from desnow.geometry.scan import Scan
from desnow.objects.survey import Survey

_REACH = 3.5  # Metres from the sensor. A wall along the road keeps its place too, but is longer.
_APART = 1.0  # Metres of travel between two views. What stands still has then gone by.
_VIEWS = 3
_RIGID = 0.06  # Metres. A cyclist who keeps pace does not hold a place so exactly.
_LEAST_SHARE = 0.7  # Of an object's points, in every view.


class OwnVehicle:
    """What kept its place beside the sensor over the last few metres of travel."""

    def __init__(self) -> None:
        self._views = deque[Tree](maxlen=_VIEWS)
        self._travel = 0.0

    def is_part(self, survey: Survey, thing: int) -> bool:
        """Until the sensor has moved, nothing is."""
        scan, rows = survey.scan, survey.rows[thing]
        if len(self._views) < _VIEWS or survey.ranges[thing] > _REACH:
            return False
        xyz = scan.xyz[scan.point_of_row[rows]] - scan.origin
        found = (nearest_to(view, xyz, within=_RIGID)[0] >= 0 for view in self._views)
        return abs(xyz).max() <= _REACH and all(each.mean() >= _LEAST_SHARE for each in found)

    def look(self, scan: Scan, travel: float) -> None:
        """At a scan that was taken so many metres after the last."""
        self._travel += travel
        if self._travel >= _APART:
            near = scan.points_near(np.array([scan.origin]), _REACH + _RIGID)
            self._views.append(build_tree(scan.xyz[near] - scan.origin))
            self._travel = 0.0
