"""The ways to colour points. Pictures and pages share them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_hex, to_rgb
from numpy.typing import ArrayLike, NDArray

from desnow.cloud import Doubles
from desnow.errors import DesnowError, unknown
from desnow.view.frames import Frame, Panel
from desnow.view.layers import LAYER_OF, Layer, Trait, layer_name

Bytes = NDArray[np.uint8]

BACKGROUND = "#10141c"
TEXT = "#f2f4f8"
FAINT_TEXT = "#aab2c0"
# After Okabe and Ito, and apart in lightness too, so that no kind of colour blindness merges two.
LAYER_COLOURS = {
    Layer.KEPT: "#69717d",
    Layer.KEPT_UNJUDGED: "#785a4b",
    Layer.REMOVED: "#56b4e9",
    Layer.REMOVED_UNJUDGED: "#b42dff",
    Layer.RESTORED: "#ffffff",
    Layer.REMEMBERED: "#a5c396",
    Layer.MISSED: "#f0e442",
    Layer.WRONGLY_REMOVED: "#f0590a",
}
NAMES = ("verdict", "errors", "probability", "intensity", "range", "class")

_SHADES = 256 - len(Layer)  # Of the scene's grey: what the layers leave of a palette.
_BRIGHTNESSES = (0.72, 1.4)  # Times that grey, from the lowest point to the highest.
_RANGES = (1, 120)  # Metres at the two ends of the scale.
_ROOT = 1 / 8  # The power of range and intensity that the thesis draws.
_DARKEST = 0.35  # The place in viridis at which a scale starts. Darker points would not show.
_CLASS_COLOURS = {
    **dict.fromkeys(("unlabelled", "scene"), LAYER_COLOURS[Layer.KEPT]),
    "not judged": LAYER_COLOURS[Layer.KEPT_UNJUDGED],
    "falling snow": LAYER_COLOURS[Layer.REMOVED],
    "ground snow": "#e6e6e6",
    "person": "#ff2020",
    "car": "#d840ff",
    "road": "#a07850",
    "building": "#e6c220",
    "vegetation": "#2e9e3f",
}
_LEAST_LIGHTNESS = 0.58  # Of any other class's colour, in Oklab.


@dataclass(frozen=True)
class Colouring:
    name: str
    palette: Bytes
    """(256, 3)."""
    ticks: Mapping[str, float] = field(default_factory=dict)
    """For a scale: places along it, from 0 to 1."""
    swatches: Mapping[str, int] = field(default_factory=dict)
    """For classes: places in the palette."""

    @property
    def shows_layers(self) -> bool:
        return self.name in ("verdict", "errors")

    def shows_labels(self, frame: Frame) -> bool:
        """Whether the frame's layers are told by its labels, or are just kept and removed."""
        return frame.is_labelled and self.name != "verdict"

    def indices(self, frame: Frame, panel: Panel, *, from_sensor: bool = False) -> Bytes:
        """Each point's place in the palette."""
        points = frame.points
        if self.shows_layers:
            layers = panel.layers(labelled=self.shows_labels(frame))
            return np.where(layers == Layer.KEPT, shades(frame, from_sensor=from_sensor), layers)
        if self.name == "probability":
            own = panel.probabilities
            return _bytes(panel.traits & Trait.SUSPECTED if own is None else own)
        if self.name == "range":
            return _bytes(_along_ranges(frame.ranges))
        if self.name == "intensity" and points.intensity is not None:
            shares = np.nan_to_num(points.intensity / frame.full_intensity).clip(0, 1)
            return _bytes(shares**_ROOT)
        if self.name == "class" and points.classes is not None:
            places = np.zeros(max(frame.class_names, default=0) + 1, np.uint8)
            for number, name in frame.class_names.items():
                places[number] = self.swatches.get(class_title(number, name), 0)
            return np.where(points.rows > 0, places[points.classes], np.uint8(0))
        return np.zeros(len(points.xyz), np.uint8)  # One frame of several may lack the field.

    def key(self, frame: Frame) -> dict[str, str]:
        """The colour of each layer or class that the frame has."""
        if self.shows_layers:
            labelled = self.shows_labels(frame)
            layers = shown_layers(frame, labelled=labelled)
            return {layer_name(each, labelled=labelled): LAYER_COLOURS[each] for each in layers}
        own = {class_title(*each) for each in frame.class_names.items()}
        places = {name: place for name, place in self.swatches.items() if name in own}
        return {name: to_hex(tuple(self.palette[place] / 255)) for name, place in places.items()}


def class_title(number: int, name: str) -> str:
    return f"class {number}" if name == "class" else f"{name} ({number})"


def shades(frame: Frame, *, from_sensor: bool = False) -> Bytes:
    """The scene's greys in the layers' palette. They show height, or else nearness."""
    light = -_along_ranges(frame.ranges) if from_sensor else frame.points.xyz[:, 2]
    span = np.percentile(light[:: len(light) // 4096 + 1] if len(light) else 0.0, (2, 95))
    return np.asarray(np.interp(light, span, (len(Layer), 255)), np.uint8)


def shown_layers(frame: Frame, *, labelled: bool) -> list[Layer]:
    """In the order of a legend."""
    kinds = (traits for panel in frame.panels for traits in panel.tally)
    restores = any(each & Trait.MADE or LAYER_OF[each] == Layer.RESTORED for each in kinds)
    return [
        *(Layer.KEPT, Layer.REMOVED),
        *(Layer.MISSED, Layer.WRONGLY_REMOVED) * labelled,
        *(Layer.KEPT_UNJUDGED, Layer.REMOVED_UNJUDGED) * (labelled and frame.is_model_labelled),
        *[Layer.REMEMBERED] * any(panel.remembers for panel in frame.panels),
        *[Layer.RESTORED] * restores,
    ]


def colourings(frames: Sequence[Frame], first: str | None = None) -> list[Colouring]:
    """Those that the frames allow, with the wanted or the most telling one first."""
    viridis = _bytes(colormaps["viridis"](np.linspace(_DARKEST, 1, 256))[:, :3])
    ranges = {f"{r} m": float(_along_ranges(r)) for r in (1, 3, 10, 30, 100)}
    labelled = any(frame.is_labelled for frame in frames)
    offered = [Colouring("errors", _layer_palette())] * labelled
    offered += [
        Colouring("verdict", _layer_palette()),
        Colouring("probability", viridis, {f"{p:g}": p for p in (0, 0.5, 1)}),
        Colouring("range", viridis, ranges),
    ]
    if any(frame.points.intensity is not None for frame in frames):
        shares = {f"{share:.0%}": share**_ROOT for share in (0, 0.01, 0.1, 1)}
        offered.append(Colouring("intensity", viridis, shares))
    if labelled:
        offered.append(_by_class(frames))

    if first and first not in NAMES:
        raise unknown("colouring", first, NAMES)
    if first and first not in [each.name for each in offered]:
        needed = "an intensity field" if first == "intensity" else "labels; give `labels=`"
        raise DesnowError(f"colouring by {first} needs {needed}")
    return sorted(offered, key=lambda each: each.name != first)


def _bytes(shares: ArrayLike) -> Bytes:
    return np.asarray(np.clip(shares, 0, 1) * 255.0 + 0.5, np.uint8)


def _along_ranges(ranges: ArrayLike) -> Doubles:
    return np.asarray(np.interp(np.power(ranges, _ROOT), np.power(_RANGES, _ROOT), (0, 1)))


def _layer_palette() -> Bytes:
    """The layers, then the scene's grey by height, which gives it shape."""
    layers = [to_rgb(LAYER_COLOURS.get(layer, BACKGROUND)) for layer in Layer]
    greys = np.outer(np.linspace(*_BRIGHTNESSES, _SHADES), layers[Layer.KEPT])
    return _bytes(np.vstack([layers, greys]))


def _by_class(frames: Sequence[Frame]) -> Colouring:
    """A class without a colour of its own gets the one that is least like those in use.

    The palette's first place is for points without a class.
    """
    present = sorted({each for frame in frames for each in frame.class_names.items()})[:255]
    choices = np.stack(np.meshgrid(*[np.linspace(0, 1, 8)] * 3), axis=-1).reshape(-1, 3)
    choices = choices[_oklab(choices)[:, 0] > _LEAST_LIGHTNESS]
    taken = [to_rgb(colour) for colour in _CLASS_COLOURS.values()]
    palette = np.tile(to_rgb(LAYER_COLOURS[Layer.KEPT]), (256, 1))
    for place, (_, name) in enumerate(present, start=1):
        if name in _CLASS_COLOURS:
            palette[place] = to_rgb(_CLASS_COLOURS[name])
            continue
        gaps = np.linalg.norm(_oklab(choices)[:, None] - _oklab(np.array(taken)), axis=-1)
        palette[place] = choices[gaps.min(axis=1).argmax()]
        taken.append(tuple(palette[place]))
    swatches = {class_title(*each): place for place, each in enumerate(present, start=1)}
    return Colouring("class", _bytes(palette), swatches=swatches)


def _oklab(rgb: Doubles) -> Doubles:
    """Ottosson's space, in which the distance between two colours is about what the eye sees."""
    cones = [[0.412, 0.536, 0.051], [0.212, 0.681, 0.107], [0.088, 0.282, 0.630]]
    axes = [[0.210, 0.794, -0.004], [1.978, -2.429, 0.451], [0.026, 0.783, -0.809]]
    return np.asarray(np.cbrt(rgb**2.2 @ np.transpose(cones)) @ np.transpose(axes))
