"""The two flat views of a panel: from above, and as a range image."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import product

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.font_manager import FontProperties
from matplotlib.patches import Polygon
from matplotlib.patheffects import withStroke
from matplotlib.textpath import text_to_path
from matplotlib.transforms import Bbox

from desnow.errors import printable
from desnow.geometry.beams import beam_elevations, firings
from desnow.papers.grids.range_image import Projection
from desnow.view.colours import BACKGROUND, FAINT_TEXT, TEXT, Bytes, Colouring
from desnow.view.frames import Frame, Panel
from desnow.view.layers import FIRST_LARGE, Layer

_MOST_COLUMNS = 1600  # Of a range image, which then fits a usual screen.
_LARGEST_DOT = 5  # Pixels: the side of a point in a sparse cloud.
_AROUND_THE_SENSOR = 30.0  # Metres; the snow lies within them.
_AROUND_A_MAP = 150.0  # Metres. A cloud that reaches further is shown whole.
_NAME_SIZE = 8  # In typographic points, as are the places below.
_LINE = 11
# Where an object's name may go, from just above its box; the nearest first.
_NAME_PLACES = sorted(
    product(range(-90, 91, 15), range(_LINE // 2 - 8 * _LINE, 9 * _LINE, _LINE)),
    key=lambda place: np.hypot(*place) * (1 if place[1] > 0 else 2),
)
_STYLE = {
    **dict.fromkeys(("figure.facecolor", "axes.facecolor"), BACKGROUND),
    **dict.fromkeys(("xtick.color", "ytick.color", "axes.labelcolor"), FAINT_TEXT),
    "text.color": TEXT,
    "axes.edgecolor": "#39414f",
    "font.size": 11,
}


@dataclass(frozen=True)
class Camera:
    """Fixed by the first frame, so that an animation stands still."""

    centre: tuple[float, float]
    radius: float
    projection: Projection
    columns: slice

    @classmethod
    def on(cls, frame: Frame, radius: float | None) -> "Camera":
        xyz = frame.points.xyz
        far = xyz[np.linalg.norm(xyz, axis=1) > 1]  # Not the sensor's own mount.
        xyz = far if len(far) > len(xyz) / 10 else xyz
        if len(xyz) < 2:
            return cls((0, 0), radius or 10, Projection((1.0, -1.0)), slice(None))
        lowest, highest = np.percentile(xyz[:, :2], (2, 98), axis=0)
        around = (lowest < 0).all() and (highest > 0).all()
        if np.maximum(lowest, -highest).max() < (highest - lowest).max():  # Snow is at the sensor.
            lowest, highest = np.minimum(lowest, 0), np.maximum(highest, 0)
        (x, y), whole = (lowest + highest) / 2, 0.6 * float((highest - lowest).max()) + 0.01
        if around and whole < _AROUND_A_MAP:
            x, y, whole = 0, 0, min(whole, _AROUND_THE_SENSOR)
        projection = Projection(tuple(beam_elevations(xyz)), min(firings(xyz), _MOST_COLUMNS))
        used = projection.project(xyz).pixels % projection.width
        return cls((x, y), radius or whole, projection, slice(used.min(), used.max() + 1))


@contextmanager
def plain_text() -> Iterator[None]:
    """A name may hold dollar signs, which are no formula."""
    with rc_context({"text.parse_math": False}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # A name in a script that the font lacks.
        yield


@contextmanager
def dark_style() -> Iterator[None]:
    with plain_text(), rc_context(_STYLE):  # type: ignore[arg-type]
        yield


def _blank(height: int, width: int) -> Bytes:
    return np.full((height, width, 3), np.multiply(to_rgb(BACKGROUND), 255).round(), np.uint8)


def draw_from_above(
    axes: Axes, frame: Frame, panel: Panel, colouring: Colouring, camera: Camera, side: int
) -> None:
    """Painted pixel by pixel, which is many times faster than a scatter plot."""
    corner = np.subtract(camera.centre, camera.radius)
    column, row = ((frame.points.xyz[:, :2] - corner) * (side / (2 * camera.radius))).T
    dot = int(np.clip(side / 2.5 / np.sqrt(len(column) + 1), 1, _LARGEST_DOT))
    inside = (np.minimum(column, row) >= 0) & (np.maximum(column, row) < side - dot)
    image, paint = _blank(side, side), colouring.palette[colouring.indices(frame, panel)]
    layers = panel.layers(labelled=colouring.shows_labels(frame))
    for layer in list(Layer)[:-1]:
        points = np.flatnonzero(inside & (layers == layer))
        points = points[np.argsort(frame.points.xyz[points, 2])]
        size = dot + (layer >= FIRST_LARGE)
        for down, across in np.ndindex(size, size):
            pixels = row[points].astype(int) + down, column[points].astype(int) + across
            image[pixels] = paint[points]
    (x, y), span = corner, 2 * camera.radius
    axes.imshow(image, origin="lower", extent=(x, x + span, y, y + span), interpolation="nearest")
    axes.set(xlim=(x, x + span), ylim=(y, y + span))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter("{x:g} m")
        axis.get_major_locator().set_params(nbins=5)  # type: ignore[call-arg]
    for box in panel.boxes:
        axes.add_patch(Polygon(box.corners[:4, :2], fill=False, color=TEXT, linewidth=0.8))
        x, y, _ = (box.track and box.track.velocity) or (0, 0, 0)
        if x or y:
            middle = box.corners.mean(axis=0)
            axes.arrow(middle[0], middle[1], x, y, color=TEXT, head_width=0.5)
    _name_boxes(axes, panel)


def _name_boxes(axes: Axes, panel: Panel) -> None:
    """Each name goes to the nearest free place, with a line to its box."""
    to_points, font = 72 / axes.figure.dpi, FontProperties(size=_NAME_SIZE)
    room, taken = Bbox(axes.bbox.get_points() * to_points), list[Bbox]()
    for box in panel.boxes:
        text, corner = printable(box), box.corners[box.corners[:, 1].argmax(), :2]
        x, y = axes.transData.transform(corner) * to_points
        width = text_to_path.get_text_width_height_descent(text, font, ismath=False)[0] + 4
        for right, up in _NAME_PLACES if room.contains(x, y) else ():
            own = Bbox.from_bounds(x + right - width / 2, y + up - _LINE / 2, width, _LINE - 0.1)
            if room.count_contains(own.corners()) == 4 and not own.count_overlaps(taken):
                taken.append(own)
                axes.annotate(
                    text,
                    tuple(corner),
                    (right, up),
                    textcoords="offset points",
                    arrowprops={"arrowstyle": "-", "color": TEXT, "linewidth": 0.5, "shrinkB": 0},
                    path_effects=[withStroke(linewidth=2, foreground=BACKGROUND)],
                    size=_NAME_SIZE,
                    ha="center",
                    va="center",
                )
                break


def range_image(frame: Frame, panel: Panel, colouring: Colouring, camera: Camera) -> Bytes:
    shown = np.flatnonzero(panel.layers() != Layer.ABSENT)
    owners = camera.projection.project(frame.points.xyz[shown]).owners[:, camera.columns, 0]
    image = _blank(*owners.shape)
    paint = colouring.palette[colouring.indices(frame, panel, from_sensor=True)]
    image[owners >= 0] = paint[shown[owners[owners >= 0]]]
    return image


def draw_range_image(axes: Axes, image: Bytes, camera: Camera) -> None:
    ends = camera.columns.indices(camera.projection.width)[:2]
    left, right = (180 - 360 * column / camera.projection.width for column in ends)
    axes.imshow(image, extent=(left, right, 0, 1), aspect="auto", interpolation="nearest")
    rows = camera.projection.rows
    axes.set_yticks((0, 1), (f"{rows[-1]:.0f}°", f"{rows[0]:.0f}°"))
    axes.xaxis.set_major_formatter("{x:g}°")
