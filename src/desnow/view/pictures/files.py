"""Frames as a PNG or a GIF: the bird's-eye view and the range image of each panel."""

import textwrap
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from PIL import Image

from desnow.errors import printable
from desnow.io.atomic import atomic
from desnow.view import colours
from desnow.view.colours import FAINT_TEXT, Colouring
from desnow.view.frames import Frame, Panel
from desnow.view.layers import Layer
from desnow.view.pictures.flat_views import (
    Camera,
    dark_style,
    draw_from_above,
    draw_range_image,
    range_image,
)

# The layout is in pixels, at 100 to the inch.
_WIDTH = 1600  # Of the picture, which fits a usual screen.
_LARGEST_VIEW = 900  # The side of a bird's-eye view.
_STRIP = 150  # The height of a range image.
_TITLE = 34  # The height of a panel's title.
_LINE = 18  # The height of a line of its caption.
_LETTER = 8  # The width of a letter there.
_LEFT = 72  # The margin for an axis's labels.
_GAP = 28  # Between rows.
_HEADER = 96  # The height of the name and one row of the legend.
_ACROSS = 3  # The most views in a row.
_SWATCHES_ACROSS = 7  # That fit in a row of the legend.
_ANIMATION_SCALE = 0.7  # Of a picture's size, to keep the file small.
_FRAME_TIME = 300  # Milliseconds: long enough to see each scan.


def write_picture(
    path: Path,
    frames: Sequence[Frame],
    colour: str | None,
    radius: float | None,
    *,
    overwrite: bool,
) -> None:
    """A PNG of one frame, or a GIF of several."""
    layout = _Layout(frames, colours.colourings(frames, colour)[0], Camera.on(frames[0], radius))
    with atomic(path, overwrite=overwrite) as partial:
        if path.suffix.lower() != ".gif":
            layout.draw(frames[0]).save(partial, "png", compress_level=3)
            return
        drawn = (layout.draw(frame, _ANIMATION_SCALE) for frame in frames)
        first, *rest = (image.quantize(method=Image.Quantize.FASTOCTREE) for image in drawn)
        first.save(partial, "gif", save_all=True, append_images=rest, duration=_FRAME_TIME, loop=0)


def caption(frame: Frame, panel: Panel) -> list[str]:
    """The counts, then the settings. Errors are of distinct points, as in `evaluate`."""
    share = panel.removed_rows / max(frame.rows, 1)
    lines = [f"{panel.removed_rows:,} of {frame.rows:,} rows removed ({share:.2%})"]
    if frame.is_labelled:
        wrong, missed = (panel.counts()[each] for each in (Layer.WRONGLY_REMOVED, Layer.MISSED))
        left = f"{panel.left_in_open_air:,} in open air"
        lines.append(f"Distinct points: {wrong:,} wrongly removed, {missed:,} missed ({left})")
    else:
        lines.append("This scan has no labels")
    return [*lines, printable(panel.settings.removeprefix(f"{panel.name}: "))]


class _Layout:
    """Where the parts go. Every frame's words fit, so that an animation stands still."""

    def __init__(self, frames: Sequence[Frame], colouring: Colouring, camera: Camera) -> None:
        self._colouring, self._camera, count = colouring, camera, len(frames[0].panels)
        self._across = 2 if count == 4 else min(count, _ACROSS)
        self._side = min((_WIDTH - _LEFT) // self._across - _LEFT, _LARGEST_VIEW)
        swatches = max(len(colouring.key(frame)) for frame in frames)
        self._header = _HEADER + _GAP * (max(swatches - 1, 0) // _SWATCHES_ACROSS)
        lines = max(len(self._caption(frame, panel)) for frame in frames for panel in frame.panels)
        self._title = _TITLE + lines * _LINE
        self._row = self._title + self._side + _GAP
        self._strips_top = self._header + -(-count // self._across) * self._row + _GAP
        self._height = self._strips_top + count * (_STRIP + _TITLE) + 2 * _GAP

    def _caption(self, frame: Frame, panel: Panel) -> list[str]:
        wrapped = (textwrap.wrap(text, self._side // _LETTER) for text in caption(frame, panel))
        return [line for lines in wrapped for line in lines]

    def draw(self, frame: Frame, scale: float = 1) -> Image.Image:
        colouring, camera, side, height = self._colouring, self._camera, self._side, self._height
        with dark_style():
            figure = Figure((_WIDTH / 100, height / 100), dpi=100 * scale)

            def place(left: float, top: float, wide: float, high: float) -> Axes:
                bottom = 1 - (top + high) / height
                return figure.add_axes((left / _WIDTH, bottom, wide / _WIDTH, high / height))

            def write(
                x: float, top: float, text: str, size: int, colour: str | None = None
            ) -> None:
                style = {"size": size, "color": colour, "ha": "center", "va": "top"}
                figure.text(x / _WIDTH, 1 - top / height, printable(text), style)

            write(_WIDTH / 2, 14, frame.name, 15)
            self._legend(figure, place(_WIDTH / 2 - 200, 52, 400, 12), frame)
            for index, panel in enumerate(frame.panels):
                row, column = divmod(index, self._across)
                left = (_WIDTH + _LEFT) / 2 + (column - self._across / 2) * (side + _LEFT)
                top = self._header + row * self._row
                write(left + side / 2, top + 6, panel.name, 13)
                for line, text in enumerate(self._caption(frame, panel)):
                    write(left + side / 2, top + _TITLE - 4 + line * _LINE, text, 10, FAINT_TEXT)
                view = place(left, top + self._title, side, side)
                draw_from_above(view, frame, panel, colouring, camera, round(side * scale))
                top = self._strips_top + _TITLE + index * (_STRIP + _TITLE)
                strip = place(_LEFT, top, _WIDTH - 2 * _LEFT, _STRIP)
                draw_range_image(strip, range_image(frame, panel, colouring, camera), camera)
                title = printable(panel.name) if len(frame.panels) > 1 else "Range image"
                strip.set_title(title, size=11, loc="left")
                strip.tick_params(labelbottom=panel is frame.panels[-1])
            canvas = FigureCanvasAgg(figure)
            canvas.draw()  # type: ignore[no-untyped-call]
        return Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")  # type: ignore[no-untyped-call]

    def _legend(self, figure: Figure, bar: Axes, frame: Frame) -> None:
        colouring = self._colouring
        if colouring.ticks:
            scale = ScalarMappable(cmap=ListedColormap(colouring.palette / 255))
            figure.colorbar(scale, bar, orientation="horizontal")
            bar.set_xticks(list(colouring.ticks.values()), list(colouring.ticks))
            bar.set_ylabel(colouring.name, rotation=0, ha="right", va="center", labelpad=12)
            return
        bar.remove()
        if key := colouring.key(frame):
            figure.legend(
                [Patch(color=colour) for colour in key.values()],
                list(key),
                loc="upper center",
                bbox_to_anchor=(0.5, 1 - 44 / self._height),
                ncols=_SWATCHES_ACROSS,
                frameon=False,
                handlelength=1,
                handletextpad=0.4,
                columnspacing=1.0,
            )
