"""Frames as a page with an orbitable 3-D view."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from desnow.errors import printable
from desnow.view import colours
from desnow.view.colours import Colouring
from desnow.view.frames import Frame
from desnow.view.html import encoded, write_page

LARGEST_PAGE = 100_000_000  # Bytes that a browser opens with ease. Frames are thinned to fit.
LARGEST_FRAME = 9_500_000  # Bytes, so that a page of one scan can be mailed.

_BYTES_OF_A_POINT = 15  # Its coordinates, and three colourings.
_MORE_FOR_A_PANEL = 4  # Bytes for each point: its layer, and three colourings.
_BASE64 = 4 / 3  # Characters for each byte.


def points_that_fit(frames: int, panels: int) -> int:
    room = min(LARGEST_FRAME, 0.95 * LARGEST_PAGE / frames) / _BASE64
    return int(room / (_BYTES_OF_A_POINT + _MORE_FOR_A_PANEL * panels))


def write_viewer(
    path: Path, title: str, frames: Sequence[Frame], colour: str | None, *, overwrite: bool
) -> None:
    offered, labelled = colours.colourings(frames, colour), colours.is_labelled(frames)
    layers = [
        {
            "number": int(layer),
            "name": colours.layer_name(layer, labelled=labelled),
            "colour": colours.LAYER_COLOURS[layer],
        }
        for layer in colours.shown_layers(frames)
    ]
    xyz = frames[0].xyz if len(frames[0].xyz) else np.zeros((1, 3))
    scene = {
        "reach": max(float(np.ptp(np.percentile(xyz, (10, 90), axis=0), axis=0).max()), 2),
        "centre": np.median(xyz, axis=0).tolist(),
        "colourings": [
            {
                "name": each.name,
                "palette": encoded(each.palette.tobytes()),
                "ticks": list(each.ticks.items()),
                "swatches": list(each.swatches.items()) if each.name == "class" else [],
            }
            for each in offered
        ],
        "frames": [_describe(frame, offered) for frame in frames],
    }
    write_page(
        path,
        "viewer.html",
        overwrite=overwrite,
        title=title,
        scene=scene,
        layers=layers,
        has_boxes=any(panel.boxes for frame in frames for panel in frame.panels),
    )


def _describe(frame: Frame, offered: Sequence[Colouring]) -> dict[str, Any]:
    def painted(panel: int, *, by_panel: bool) -> dict[str, str]:
        return {
            each.name: encoded(each.indices(frame, frame.panels[panel]).tobytes())
            for each in offered
            if each.by_panel == by_panel
        }

    return {
        "name": printable(frame.name),
        "xyz": encoded(frame.xyz.astype("<f4").tobytes()),
        "colours": painted(0, by_panel=False),
        "panels": [
            {
                "name": printable(panel.name),
                "layers": encoded(panel.layers.tobytes()),
                "colours": painted(index, by_panel=True),
                "counts": list(panel.counts.values()),
                "boxes": [
                    {
                        "name": printable(box.name),
                        "corners": box.corners.astype(float).round(2).tolist(),
                    }
                    for box in panel.boxes
                ],
            }
            for index, panel in enumerate(frame.panels)
        ],
    }
