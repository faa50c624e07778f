"""The ways to colour points. Pictures and pages share them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import hsv_to_rgb, to_rgb
from numpy.typing import ArrayLike, NDArray

from desnow.cloud import Singles
from desnow.errors import DesnowError, unknown
from desnow.view.frames import Frame, Layer, Panel

Bytes = NDArray[np.uint8]

BACKGROUND = "#10141c"
TEXT = "#f2f4f8"
FAINT_TEXT = "#aab2c0"
# After Okabe and Ito, and apart in lightness too, so that no kind of colour blindness merges two.
LAYER_COLOURS = {
    Layer.KEPT: "#69717d",
    Layer.REMOVED: "#56b4e9",
    Layer.RESTORED: "#ffffff",
    Layer.MISSED: "#f0e442",
    Layer.WRONGLY_REMOVED: "#f0590a",
}
NAMES = ("verdict", "errors", "probability", "intensity", "range", "class")

_SHADES = 256 - len(Layer)  # Of the scene's grey: what the layers leave of a palette.
_BRIGHTNESSES = (0.65, 1.4)  # Times that grey, from the lowest point to the highest.
_RANGES = (1, 120)  # Metres at the two ends of the scale.
_ROOT = 1 / 8  # The power of range and intensity that the thesis draws.
_GOLDEN_TURN = 0.381966  # Of the circle of hues, which keeps successive classes far apart.


@dataclass(frozen=True)
class Colouring:
    name: str
    palette: Bytes
    """(256, 3)."""
    ticks: Mapping[str, float] = field(default_factory=dict)
    """For a scale: places along it, from 0 to 1."""
    swatches: Mapping[str, int] = field(default_factory=dict)
    """For categories: places in the palette."""

    @property
    def by_panel(self) -> bool:
        return self.name in ("verdict", "errors", "probability")

    def indices(self, frame: Frame, panel: Panel, *, from_sensor: bool = False) -> Bytes:
        """Each point's place in the palette. The scene's grey shows height, or else nearness."""
        if self.name == "probability":
            return _bytes(panel.probabilities)
        if self.by_panel:
            layers = panel.layers if self.name == "errors" else _VERDICTS[panel.layers]
            light = -_along_ranges(_ranges(frame)) if from_sensor else frame.xyz[:, 2]
            span = np.percentile(light[:: len(light) // 4096 + 1] if len(light) else 0.0, (2, 95))
            shades = np.interp(light, span, (len(Layer), 255)).astype(np.uint8)
            return np.where(layers == Layer.KEPT, shades, layers)
        if self.name == "range":
            return _bytes(_along_ranges(_ranges(frame)))
        if self.name == "intensity" and frame.intensity is not None:
            return _bytes(frame.intensity**_ROOT)
        if self.name == "class" and frame.classes is not None:
            return frame.classes.astype(np.uint8)
        return np.zeros(len(frame.xyz), np.uint8)  # One frame of several may lack the field.


_VERDICTS = np.array(
    [{Layer.MISSED: Layer.KEPT, Layer.WRONGLY_REMOVED: Layer.REMOVED}.get(x, x) for x in Layer],
    np.uint8,
)


def layer_name(layer: Layer, *, labelled: bool) -> str:
    if labelled and layer in (Layer.KEPT, Layer.REMOVED):
        return "kept scene" if layer == Layer.KEPT else "removed snow"
    return "missed snow" if layer == Layer.MISSED else layer.name.lower().replace("_", " ")


def shown_layers(frames: Sequence[Frame]) -> list[Layer]:
    restored = any(panel.counts[Layer.RESTORED] for frame in frames for panel in frame.panels)
    errors = [Layer.MISSED, Layer.WRONGLY_REMOVED] * is_labelled(frames)
    return [Layer.KEPT, Layer.REMOVED, *errors, *[Layer.RESTORED] * restored]


def is_labelled(frames: Sequence[Frame]) -> bool:
    return any(frame.classes is not None for frame in frames)


def colourings(frames: Sequence[Frame], first: str | None = None) -> list[Colouring]:
    """Those that the frames allow, with the wanted or the most telling one first."""
    viridis = _bytes(colormaps["viridis"](np.arange(256))[:, :3])
    layers = {layer_name(x, labelled=True): int(x) for x in shown_layers(frames)}
    verdicts = {
        layer_name(x, labelled=False): int(x) for x in shown_layers(frames) if _VERDICTS[x] == x
    }
    ranges = {f"{r} m": float(_along_ranges(r)) for r in (1, 3, 10, 30, 100)}
    offered = [Colouring("errors", _layer_palette(), swatches=layers)] * is_labelled(frames)
    offered += [
        Colouring("verdict", _layer_palette(), swatches=verdicts),
        Colouring("probability", viridis, {f"{p:g}": p for p in (0, 0.5, 1)}),
        Colouring("range", viridis, ranges),
    ]
    if any(frame.intensity is not None for frame in frames):
        shares = {f"{share:.0%}": share**_ROOT for share in (0, 0.01, 0.1, 1)}
        offered.append(Colouring("intensity", viridis, shares))
    if labels := [frame.classes for frame in frames if frame.classes is not None]:
        present = np.flatnonzero(np.bincount(np.concatenate(labels))).tolist()[:256]
        classes = {str(number): number % 256 for number in present}
        offered.append(Colouring("class", _class_palette(), swatches=classes))

    if first and first not in NAMES:
        raise unknown("colouring", first, NAMES)
    if first and first not in [each.name for each in offered]:
        needed = "an intensity field" if first == "intensity" else "labels; give `labels=`"
        raise DesnowError(f"colouring by {first} needs {needed}")
    return sorted(offered, key=lambda each: each.name != first)


def _bytes(shares: ArrayLike) -> Bytes:
    return np.asarray(np.clip(shares, 0, 1) * 255 + 0.5, np.uint8)


def _ranges(frame: Frame) -> Singles:
    return np.asarray(np.linalg.norm(frame.xyz, axis=1))


def _along_ranges(ranges: ArrayLike) -> NDArray[np.float64]:
    return np.asarray(np.interp(np.power(ranges, _ROOT), np.power(_RANGES, _ROOT), (0, 1)))


def _layer_palette() -> Bytes:
    """The layers, then the scene's grey by height, which gives it shape."""
    layers = [to_rgb(LAYER_COLOURS.get(layer, BACKGROUND)) for layer in Layer]
    shades = np.outer(np.linspace(*_BRIGHTNESSES, _SHADES), layers[Layer.KEPT])
    return _bytes(np.vstack([layers, shades]))


def _class_palette() -> Bytes:
    numbers = np.arange(256)
    hsv = [numbers * _GOLDEN_TURN % 1, 0.75 - 0.3 * (numbers // 10 % 2), 1 - 0.1 * (numbers % 3)]
    colours = hsv_to_rgb(np.column_stack(hsv))
    colours[0] = to_rgb(LAYER_COLOURS[Layer.KEPT])  # Unlabelled.
    return _bytes(colours)
