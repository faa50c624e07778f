"""A frame as small pictures, which a report lays out to fit the screen."""

import io
from typing import NamedTuple

from matplotlib.figure import Figure
from PIL import Image

from desnow.view.colours import colourings
from desnow.view.frames import Frame
from desnow.view.layers import Layer
from desnow.view.pictures.flat_views import Camera, dark_style, draw_from_above, range_image

_INCHES = 5  # The side of a view, at which its text can still be read on a phone.
_SIDE = 600  # The same in pixels.
_AXES = (0.14, 0.09, 0.84, 0.84)  # Left, bottom, width and height, as shares of that.


class Tile(NamedTuple):
    """One panel."""

    name: str
    wrongly_removed: int
    missed: int
    left_in_open_air: int
    above: bytes
    range_image: bytes


class Tiles(NamedTuple):
    key: dict[str, str]
    """Each layer's colour."""
    tiles: list[Tile]


def tiles_of(frame: Frame) -> Tiles:
    colouring, camera, tiles = colourings([frame])[0], Camera.on(frame, None), []
    for panel in frame.panels:
        with dark_style():
            figure = Figure((_INCHES, _INCHES), dpi=_SIDE / _INCHES)
            side = round(_SIDE * _AXES[2])
            draw_from_above(figure.add_axes(_AXES), frame, panel, colouring, camera, side)
            figure.savefig(above := io.BytesIO(), format="png")
        image = Image.fromarray(range_image(frame, panel, colouring, camera))
        image.save(strip := io.BytesIO(), "png")
        wrong, missed = (panel.counts()[each] for each in (Layer.WRONGLY_REMOVED, Layer.MISSED))
        counts = wrong, missed, panel.left_in_open_air
        tiles.append(Tile(panel.name, *counts, above.getvalue(), strip.getvalue()))
    return Tiles(colouring.key(frame), tiles)
