"""A frame as a picture: the bird's-eye view and the range image of each panel."""

import io
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import Patch, Polygon
from matplotlib.patheffects import withStroke
from PIL import Image

from desnow.errors import printable
from desnow.geometry.beams import beam_elevations, firings
from desnow.geometry.range_image import Projection
from desnow.io.atomic import atomic
from desnow.view import colours
from desnow.view.colours import BACKGROUND, FAINT_TEXT, TEXT, Bytes, Colouring
from desnow.view.frames import Frame, Layer, Panel

# The layout is in pixels, at 100 to the inch.
_WIDTH = 1600  # Of the picture, which fits a usual screen.
_LARGEST_VIEW = 900  # The side of a bird's-eye view.
_STRIP = 150  # The height of a range image.
_TITLE = 34  # The height of a panel's title.
_LEFT = 72  # The margin for an axis's labels.
_GAP = 28  # Between rows.
_HEADER = 96  # The height of the name and the legend.
_LARGEST_DOT = 5  # The side of a point in a sparse cloud.
_ACROSS = 3  # The most views in a row.
_MOST_SWATCHES = 24  # That fit in the legend's one row.
_AROUND_THE_SENSOR = 30.0  # Metres; the snow lies within them.
_AROUND_A_MAP = 150.0  # Metres. A cloud that reaches further is shown whole.
_ANIMATION_SCALE = 0.7  # Of a picture's size, to keep the file small.
_FRAME_TIME = 300  # Milliseconds: long enough to see each scan.
_STYLE = {
    "text.parse_math": False,  # A name may hold dollar signs.
    **dict.fromkeys(("figure.facecolor", "axes.facecolor"), BACKGROUND),
    **dict.fromkeys(("xtick.color", "ytick.color", "axes.labelcolor"), FAINT_TEXT),
    "text.color": TEXT,
    "axes.edgecolor": "#39414f",
    "font.size": 11,
}


@dataclass(frozen=True)
class _Camera:
    """Fixed by the first frame, so that an animation stands still."""

    centre: tuple[float, float]
    radius: float
    projection: Projection
    columns: slice

    @classmethod
    def on(cls, frame: Frame, radius: float | None) -> "_Camera":
        far = frame.xyz[np.linalg.norm(frame.xyz, axis=1) > 1]  # Not the sensor's own mount.
        xyz = far if len(far) > len(frame.xyz) / 10 else frame.xyz
        if len(xyz) < 2:
            return cls((0, 0), radius or 10, Projection((1.0, -1.0)), slice(None))
        lowest, highest = np.percentile(xyz[:, :2], (2, 98), axis=0)
        around = (lowest < 0).all() and (highest > 0).all()
        if np.maximum(lowest, -highest).max() < (highest - lowest).max():  # Snow is at the sensor.
            lowest, highest = np.minimum(lowest, 0), np.maximum(highest, 0)
        (x, y), whole = (lowest + highest) / 2, 0.6 * float((highest - lowest).max()) + 0.01
        if around and whole < _AROUND_A_MAP:
            x, y, whole = 0, 0, min(whole, _AROUND_THE_SENSOR)
        projection = Projection(tuple(beam_elevations(xyz)), min(firings(xyz), _WIDTH))
        used = projection.project(xyz).pixels % projection.width
        return cls((x, y), radius or whole, projection, slice(used.min(), used.max() + 1))


@contextmanager
def plain_text() -> Iterator[None]:
    with rc_context({"text.parse_math": False}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # A name in a script that the font lacks.
        yield


def write_picture(
    path: Path,
    frames: Sequence[Frame],
    colour: str | None,
    radius: float | None,
    *,
    overwrite: bool,
) -> None:
    """A PNG of one frame, or a GIF of several."""
    colouring, camera = colours.colourings(frames, colour)[0], _Camera.on(frames[0], radius)
    with atomic(path, overwrite=overwrite) as partial:
        if path.suffix.lower() != ".gif":
            _draw(frames[0], colouring, camera).save(partial, "png", compress_level=3)
            return
        drawn = (_draw(frame, colouring, camera, _ANIMATION_SCALE) for frame in frames)
        first, *rest = (image.quantize(method=Image.Quantize.FASTOCTREE) for image in drawn)
        first.save(partial, "gif", save_all=True, append_images=rest, duration=_FRAME_TIME, loop=0)


def png_of(frame: Frame) -> bytes:
    content = io.BytesIO()
    _draw(frame, colours.colourings([frame])[0], _Camera.on(frame, None)).save(content, "png")
    return content.getvalue()


def _draw(frame: Frame, colouring: Colouring, camera: _Camera, scale: float = 1) -> Image.Image:
    count = len(frame.panels)
    across = 2 if count == 4 else min(count, _ACROSS)
    side = min((_WIDTH - _LEFT) // across - _LEFT, _LARGEST_VIEW)
    strips_top = _HEADER + -(-count // across) * (side + _TITLE + _GAP) + _GAP
    height = strips_top + count * (_STRIP + _TITLE) + 2 * _GAP
    with plain_text(), rc_context(_STYLE):  # type: ignore[arg-type]
        figure = Figure((_WIDTH / 100, height / 100), dpi=100 * scale)

        def place(left: float, top: float, wide: float, high: float) -> Axes:
            bottom = 1 - (top + high) / height
            return figure.add_axes((left / _WIDTH, bottom, wide / _WIDTH, high / height))

        figure.text(0.5, 1 - 14 / height, printable(frame.name), size=15, ha="center", va="top")
        _legend(figure, place(_WIDTH / 2 - 200, 52, 400, 12), colouring, height)
        for index, panel in enumerate(frame.panels):
            row, column = divmod(index, across)
            left = (_WIDTH - across * (side + _LEFT) + _LEFT) / 2 + column * (side + _LEFT)
            view = place(left, _HEADER + _TITLE + row * (side + _TITLE + _GAP), side, side)
            _birds_eye(view, frame, panel, colouring, camera, round(side * scale))
            view.set_title(_caption(frame, panel), size=12)
            top = strips_top + _TITLE + index * (_STRIP + _TITLE)
            strip = place(_LEFT, top, _WIDTH - 2 * _LEFT, _STRIP)
            _range_image(strip, frame, panel, colouring, camera)
            title = printable(panel.name) if count > 1 else "Range image"
            strip.set_title(title, size=11, loc="left")
            strip.tick_params(labelbottom=index == count - 1)
        canvas = FigureCanvasAgg(figure)
        canvas.draw()  # type: ignore[no-untyped-call]
    return Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")  # type: ignore[no-untyped-call]


def _caption(frame: Frame, panel: Panel) -> str:
    counts = panel.counts
    removed = counts[Layer.REMOVED] + counts[Layer.WRONGLY_REMOVED]
    text = f"{printable(panel.name)}: {removed:,} removed"
    if frame.classes is not None:
        text += f", {counts[Layer.WRONGLY_REMOVED]:,} wrongly; {counts[Layer.MISSED]:,} missed"
    return text


def _legend(figure: Figure, bar: Axes, colouring: Colouring, height: int) -> None:
    if colouring.ticks:
        scale = ScalarMappable(cmap=ListedColormap(colouring.palette / 255))
        figure.colorbar(scale, bar, orientation="horizontal")
        bar.set_xticks(list(colouring.ticks.values()), list(colouring.ticks))
        bar.set_ylabel(colouring.name, rotation=0, ha="right", va="center", labelpad=12)
        return
    bar.remove()
    swatches = list(colouring.swatches.items())[:_MOST_SWATCHES]
    figure.legend(
        [Patch(color=colouring.palette[index] / 255) for _, index in swatches],
        [name for name, _ in swatches],
        loc="upper center",
        bbox_to_anchor=(0.5, 1 - 44 / height),
        ncols=_MOST_SWATCHES,
        frameon=False,
        handlelength=1,
        handletextpad=0.4,
        columnspacing=1.0,
    )


def _blank(height: int, width: int) -> Bytes:
    return np.full((height, width, 3), np.multiply(to_rgb(BACKGROUND), 255).round(), np.uint8)


def _birds_eye(
    axes: Axes, frame: Frame, panel: Panel, colouring: Colouring, camera: _Camera, side: int
) -> None:
    """Painted pixel by pixel, which is many times faster than a scatter plot."""
    corner = np.subtract(camera.centre, camera.radius)
    column, row = ((frame.xyz[:, :2] - corner) * (side / (2 * camera.radius))).T
    dot = int(np.clip(side / 2.5 / np.sqrt(len(column) + 1), 1, _LARGEST_DOT))
    inside = (np.minimum(column, row) >= 0) & (np.maximum(column, row) < side - dot)
    image, paint = _blank(side, side), colouring.palette[colouring.indices(frame, panel)]
    for layer in list(Layer)[:-1]:
        points = np.flatnonzero(inside & (panel.layers == layer))
        points = points[np.argsort(frame.xyz[points, 2])]
        size = dot + (layer > Layer.REMOVED)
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
        place = box.corners[:, 0].mean(), box.corners[:, 1].max()
        outline = [withStroke(linewidth=2, foreground=BACKGROUND)]
        style = {"size": 8, "ha": "center", "clip_on": True, "path_effects": outline}
        axes.annotate(printable(box.name), place, (0, 3), textcoords="offset points", **style)  # type: ignore[arg-type]


def _range_image(
    axes: Axes, frame: Frame, panel: Panel, colouring: Colouring, camera: _Camera
) -> None:
    shown = np.flatnonzero(panel.layers != Layer.ABSENT)
    owners = camera.projection.project(frame.xyz[shown]).owners[:, camera.columns, 0]
    image = _blank(*owners.shape)
    paint = colouring.palette[colouring.indices(frame, panel, from_sensor=True)]
    image[owners >= 0] = paint[shown[owners[owners >= 0]]]
    ends = camera.columns.indices(camera.projection.width)[:2]
    left, right = (180 - 360 * column / camera.projection.width for column in ends)
    axes.imshow(image, extent=(left, right, 0, 1), aspect="auto", interpolation="nearest")
    rows = camera.projection.rows
    axes.set_yticks((0, 1), (f"{rows[-1]:.0f}°", f"{rows[0]:.0f}°"))
    axes.xaxis.set_major_formatter("{x:g}°")
