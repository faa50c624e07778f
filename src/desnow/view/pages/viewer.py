"""Frames as a page with an orbitable 3-D view."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

from desnow.errors import as_options, printable
from desnow.view import colours, spots
from desnow.view.colours import Colouring
from desnow.view.frames import Frame, Panel
from desnow.view.layers import FIRST_LARGE, LAYER_OF, WITHOUT_LABELS, Layer, Trait, layer_name
from desnow.view.pages.html import Preface, encoded, render

LARGEST_PAGE = 100_000_000  # Bytes that a browser opens with ease. Frames are thinned to fit.
LARGEST_FRAME = 9_500_000  # Bytes, so that a page of one scan can be mailed.

_SCRIPTS = ("data.js", "camera.js", "points.js", "marks.js", "panels.js", "viewer.js")
_BESIDE_THE_FRAMES = 60_000  # Bytes of a page: its script and its palettes.
_BESIDE_THE_POINTS = 8_000  # Bytes of a panel: its counts, its weather and its boxes.
_COLOUR_BYTES = 4  # For each point: its grey, and the colours of its range, intensity and class.
_BASE64 = 4 / 3  # Characters for each byte.
_THOUSANDTHS = (np.arange(1000) / 1000).astype(np.float32)
_AROUND = 15.0  # Metres around the sensor, in which the ground is looked for.

Arrays = dict[str, NDArray[Any] | None]


def fitted(frame: Frame, frames: int) -> Frame:
    """Thinned, if need be, for a page of so many frames."""
    room = min(LARGEST_FRAME, 0.97 * (LARGEST_PAGE - _BESIDE_THE_FRAMES) / frames)
    arrays = [_point_arrays(frame), *map(_panel_arrays, frame.panels)]
    size = sum(each.nbytes for own in arrays for each in own.values() if each is not None)
    per_point = _BASE64 * (_COLOUR_BYTES + size / max(len(frame.points.xyz), 1))
    return frame.thinned(int((room - _BESIDE_THE_POINTS * len(frame.panels)) / per_point))


def viewer_page(
    title: str,
    frames: Sequence[Frame],
    colour: str | None = None,
    notes: Sequence[str] = (),
    *,
    preface: Preface | None = None,
    first: int = 0,
    shows_boxes: bool = True,
) -> bytes:
    """It opens on the frame `first`."""
    offered = colours.colourings(frames, colour)
    xyz = frames[0].points.xyz if len(frames[0].points.xyz) else np.zeros((1, 3))
    scene = {
        "reach": max(float(np.ptp(np.percentile(xyz, (10, 90), axis=0), axis=0).max()), 2),
        "centre": np.median(xyz, axis=0).tolist(),
        "layerOf": LAYER_OF.tolist(),
        "withoutLabels": WITHOUT_LABELS,
        "firstLarge": FIRST_LARGE,
        "Layer": {each.name: each for each in Layer},
        "Trait": {each.name: each for each in Trait},
        "first": first,
        "layerNames": [[layer_name(x, labelled=known) for x in Layer] for known in (False, True)],
        "colourings": [
            {
                "name": each.name,
                "palette": encoded(each.palette.tobytes()),
                "showsLayers": each.shows_layers,
                "ticks": list(each.ticks.items()),
                "swatches": each.swatches,
            }
            for each in offered
        ],
        "frames": [_frame(frame, offered) for frame in frames],
        "spots": list(_spots(frames)),
    }
    return render(
        "viewer.html",
        [f"viewer/{name}" for name in _SCRIPTS],
        title=title,
        scene=scene,
        preface=preface,
        shows_boxes=shows_boxes,
        notes=notes,
        has_boxes=any(panel.boxes for frame in frames for panel in frame.panels),
        has_slider=any(panel.slider for frame in frames for panel in frame.panels),
    )


def _frame(frame: Frame, offered: Sequence[Colouring]) -> dict[str, Any]:
    painted: Arrays = {
        each.name: each.indices(frame, frame.panels[0])
        for each in offered
        if each.name in ("range", "intensity", "class")
    }
    names = frame.class_names.items()
    return {
        "name": printable(frame.name),
        "number": frame.number,
        "rows": frame.rows,
        "hasTime": frame.has_time,
        "points": _encoded(_point_arrays(frame)),
        "colours": _encoded({"shades": colours.shades(frame), **painted}),
        "labels": frame.is_labelled and ("model" if frame.is_model_labelled else "given"),
        "layers": [colours.shown_layers(frame, labelled=known) for known in (False, True)],
        "classes": {number: colours.class_title(number, name) for number, name in names},
        "sensors": [each._asdict() for each in frame.sensors],
        "ground": _ground(frame),
        "viewpoint": frame.viewpoint.tolist(),
        "scale": frame.scale,
        "panels": [_panel(panel) for panel in frame.panels],
    }


def _panel(panel: Panel) -> dict[str, Any]:
    return {
        "name": printable(panel.name),
        "settings": printable(panel.settings),
        "notes": [printable(as_options(note)) for note in panel.notes],
        "weather": panel.weather and panel.weather.as_json(),
        "points": _encoded(_panel_arrays(panel)),
        "remembers": panel.remembers,
        "assumesSensor": panel.assumes_sensor,
        "tally": panel.tally,
        "tallyOver": panel.tally_over,
        "slider": panel.slider and asdict(panel.slider),
        "boxes": [
            {
                "name": printable(box),
                "corners": box.corners.astype(float).round(2).tolist(),
                "track": box.track and box.track._asdict(),
            }
            for box in panel.boxes
        ],
    }


def _spots(frames: Sequence[Frame]) -> Iterator[dict[str, Any]]:
    """For each method, the worst of all its frames."""
    for index in range(len(frames[0].panels)):
        every = [
            {"panel": index, "frame": number, "place": place, **spot._asdict()}
            for number, frame in enumerate(frames)
            for place, spot in enumerate(frame.panels[index].spots, start=1)
        ]
        every.sort(key=lambda each: -each["points"])
        for layer, most in spots.LISTED.items():
            yield from [each for each in every if each["layer"] == layer][:most]


def _ground(frame: Frame) -> float:
    """About the height of the ground beside the sensor, for the rings to lie on."""
    x, y, z = frame.points.xyz.T
    near = z[np.hypot(x, y) < _AROUND]
    return min(float(np.percentile(near, 10)), 0) if len(near) else 0


def _point_arrays(frame: Frame) -> Arrays:
    points = frame.points
    return {
        "xyz": points.xyz,
        "rows": _narrowed(points.rows),
        "sensors": points.sensors if len(frame.sensors) > 1 else None,
        "intensity": _narrowed(points.intensity),
        "classes": _narrowed(points.classes),
    }


def _panel_arrays(panel: Panel) -> Arrays:
    own = panel.probabilities
    # Rounded up, so that one is over a slider's threshold exactly if the probability is.
    thousandths = None if own is None else np.searchsorted(_THOUSANDTHS, own).astype(np.uint16)
    return {
        "traits": panel.traits,
        "thousandths": thousandths,
        "objects": _narrowed(panel.objects),
        "spots": panel.in_spots,
    }


def _narrowed(values: NDArray[Any] | None) -> NDArray[Any] | None:
    """In the smallest type that loses nothing."""
    if values is None:
        return None
    with np.errstate(invalid="ignore"):
        narrow = (values.astype(kind) for kind in (np.uint8, np.uint16, np.uint32))
        return next((each for each in narrow if np.array_equal(each, values)), values)


def _encoded(arrays: Arrays) -> dict[str, list[str]]:
    """Each as its type's name and its bytes."""
    return {
        name: [each.dtype.name, encoded(each.tobytes())]
        for name, each in arrays.items()
        if each is not None
    }
