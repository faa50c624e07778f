"""A picture of a scan with its snow, and without."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from desnow.cloud import Doubles, Mask
from desnow.io.atomic import atomic
from desnow.view.colours import BACKGROUND, FAINT_TEXT

_EYE = np.array([-24.0, -5.0, 13.0])  # Metres from the sensor: behind it, and above.
_TARGET = np.array([3.0, 0.0, -1.0])  # Metres from the sensor: the road just ahead.
_FLAKES = "#ffffff"


def draw_before_after(path: Path, xyz: Doubles, snow: Mask, removed: Mask, caption: str) -> None:
    """Two views from behind the sensor, which is at (0, 0, 0). Snow is white; colour is height."""
    across, up, depth = _project(xyz)
    figure = Figure(figsize=(14, 5), dpi=110, facecolor=BACKGROUND, layout="constrained")
    panels = {"Before": np.ones(len(xyz), np.bool_), "After": ~removed}
    for axes, (title, shown) in zip(figure.subplots(1, 2), panels.items(), strict=True):
        scene, flakes = (np.flatnonzero(shown & (depth > 1) & kind) for kind in (~snow, snow))
        scene = scene[np.argsort(-depth[scene])]
        axes.scatter(across[scene], up[scene], 0.7, xyz[scene, 2], linewidths=0, vmin=-3.5, vmax=3)
        axes.scatter(across[flakes], up[flakes], 0.9, _FLAKES, linewidths=0)
        axes.set(xlim=(-0.62, 0.62), ylim=(-0.36, 0.42), aspect="equal")
        axes.set_title(title, color=_FLAKES, fontsize=15)
        axes.set_axis_off()
    figure.supxlabel(caption, color=FAINT_TEXT, fontsize=11, parse_math=False)
    with atomic(path) as partial:
        figure.savefig(partial, format="png")


def _project(xyz: Doubles) -> tuple[Doubles, Doubles, Doubles]:
    forward = (_TARGET - _EYE) / np.linalg.norm(_TARGET - _EYE)
    right = np.cross(forward, (0, 0, 1)) / np.hypot(*forward[:2])
    across, up, depth = np.array([right, np.cross(right, forward), forward]) @ (xyz - _EYE).T
    return across / np.maximum(depth, 1), up / np.maximum(depth, 1), depth
