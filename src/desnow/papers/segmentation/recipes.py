"""How each network is trained: the thesis's recipes, and quicker ones."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from desnow.cloud import Mask, Singles
from desnow.errors import unknown
from desnow.training.augmentation import rotation


@dataclass(frozen=True)
class Augmentation:
    """The chance of each change."""

    rotation: float = 0.0
    flips: float = 0.0
    dropping: float = 0.0
    stretching: float = 0.0
    """By up to 5% in x and y."""

    def apply(self, xyz: Singles, random: np.random.Generator) -> tuple[Singles, Mask]:
        """The moved points, and which of them stay."""
        turn = rotation(random.uniform(0, 360) * (random.random() < self.rotation), 0)
        turn[:2] *= np.where(random.random((2, 1)) < self.flips, -1, 1)
        turn[:2] *= random.uniform(0.95, 1.05) if random.random() < self.stretching else 1
        lost = random.uniform(0, 0.2) * (random.random() < self.dropping)
        x, y, z = xyz.T
        (a, b, _), (c, d, _), _ = turn.astype(np.float32)
        return np.column_stack([a * x + b * y, c * x + d * y, z]), random.random(len(xyz)) >= lost


@dataclass(frozen=True)
class Recipe:
    optimiser: Literal["sgd", "adam", "amsgrad", "adamw"]
    rate: float
    batch: int
    epochs: int
    augmentation: Augmentation
    decay: float | None = 1.0
    """The rate's factor for each epoch. None warms it up and then anneals it to 0."""
    snow_weight: float = 0.5
    """In the loss; the other points weigh 1 less this."""
    rows: Literal["thesis", "beams"] = "thesis"
    sector: float = 360.0
    """Degrees of azimuth in each training example."""

    def __post_init__(self) -> None:
        if self.rows not in ("beams", "thesis"):
            raise unknown("kind of rows", self.rows, ("beams", "thesis"))


_FOR_IMAGES = Augmentation(rotation=0.5, flips=0.5, dropping=0.5)
_THESIS = {
    "salsanext": Recipe("sgd", 0.01, 4, 400, _FOR_IMAGES, decay=0.99, snow_weight=0.72),
    "weathernet": Recipe("adam", 5e-5, 4, 400, _FOR_IMAGES, snow_weight=0.72),
    # The thesis gives this model no recipe, so it has that of the network that it mends.
    "basic-segmenter": Recipe("sgd", 0.01, 4, 400, _FOR_IMAGES, decay=0.99, snow_weight=0.72),
    "cylinder3d": Recipe(
        "amsgrad", 1e-4, 2, 200, Augmentation(rotation=1, flips=0.5, stretching=1)
    ),
    "polarnet": Recipe("amsgrad", 5e-4, 2, 200, Augmentation(rotation=0.25, flips=0.25)),
}


_QUICK: dict[str, Any] = {
    "optimiser": "adamw",
    "rate": 3e-3,
    "batch": 2,
    "epochs": 250,
    "decay": None,
    "snow_weight": 0.5,
    "rows": "beams",
}
_PRESETS = {"quick": _QUICK, "thesis": {}}


def recipe_for(model: str, preset: str, *, augment: bool = True, **changes: Any) -> Recipe:
    """`quick` keeps the thesis's augmentation, and converges in a small share of its steps."""
    if preset not in _PRESETS:
        raise unknown("preset", preset, _PRESETS)
    recipe = replace(_THESIS[model], **_PRESETS[preset] | changes)
    return recipe if augment else replace(recipe, augmentation=Augmentation())
