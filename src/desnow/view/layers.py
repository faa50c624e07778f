"""What is known of a point in one panel, and the layer that this puts it in."""

from enum import IntEnum

import numpy as np


class Trait(IntEnum):
    """The bits of a point's traits. A page's threshold slider changes only the first."""

    SUSPECTED = 1
    """The method takes it for snow, from this scan alone."""
    STANDING = 2
    """The earlier scans show it to be no snow, so memory keeps it if it is suspected."""
    RESTORED = 4
    MADE = 8
    """No row has it: some panel's restorer made it. It shows where its flake is suspected."""
    SNOW = 16
    """By its label, as are the next two."""
    SCENE = 32
    UNJUDGED = 64
    IN_OPEN_AIR = 128
    """It is snow, and so far from everything real that it looks like an obstacle."""


WITHOUT_LABELS = Trait.SNOW - 1
"""A mask that leaves out the traits that labels give."""


class Layer(IntEnum):
    """In the order of drawing. Without labels, nothing is missed or wrongly removed."""

    KEPT = 0
    KEPT_UNJUDGED = 1
    REMOVED = 2
    REMOVED_UNJUDGED = 3
    RESTORED = 4
    REMEMBERED = 5
    MISSED = 6
    WRONGLY_REMOVED = 7
    ABSENT = 8


FIRST_LARGE = Layer.REMOVED_UNJUDGED
"""From this layer on, points are few and matter most, so they are drawn larger."""

_NAMES = {
    Layer.KEPT_UNJUDGED: "kept, not judged",
    Layer.REMOVED_UNJUDGED: "removed, not judged",
    Layer.REMEMBERED: "kept by memory",
    Layer.MISSED: "missed snow",
}
_BY_LABELS = {Layer.KEPT: "kept scene", Layer.REMOVED: "removed snow"}


def layer_name(layer: Layer, *, labelled: bool) -> str:
    names = _NAMES | _BY_LABELS if labelled else _NAMES
    return names.get(layer, layer.name.lower().replace("_", " "))


def _layer_of(traits: int) -> Layer:
    removed = traits & Trait.SUSPECTED and not traits & Trait.STANDING
    if traits & Trait.MADE:
        return Layer.RESTORED if removed else Layer.ABSENT
    if traits & Trait.SNOW:
        return Layer.REMOVED if removed else Layer.MISSED
    if removed and traits & Trait.SCENE:
        return Layer.WRONGLY_REMOVED
    if removed:
        return Layer.REMOVED_UNJUDGED if traits & Trait.UNJUDGED else Layer.REMOVED
    if traits & Trait.SUSPECTED:
        return Layer.REMEMBERED
    if traits & Trait.RESTORED:
        return Layer.RESTORED
    return Layer.KEPT_UNJUDGED if traits & Trait.UNJUDGED else Layer.KEPT


LAYER_OF = np.array([_layer_of(traits) for traits in range(2 * max(Trait))], np.uint8)
"""By a point's traits."""
