"""What a picture shows: a scan's points, and what each method makes of them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from desnow.cleaning.weather.report import Weather
from desnow.cloud import Doubles, Origin, Singles
from desnow.objects.classifier import UNKNOWN
from desnow.view.layers import LAYER_OF, WITHOUT_LABELS, Layer, Trait
from desnow.view.spots import Spot
from desnow.view.thresholds import Slider

Part = TypeVar("Part", "DrawnPoints", "Panel")


class Track(NamedTuple):
    """As a `TrackedObject` has it."""

    number: int
    sightings: int
    velocity: Origin | None
    heading: float | None


class NamedBox(NamedTuple):
    name: str
    confidence: float
    corners: Singles
    track: Track | None = None

    def __str__(self) -> str:
        named = self.name if self.name == UNKNOWN else f"{self.name} {self.confidence:.0%}"
        if not self.track:
            return named
        speed = math.hypot(*self.track.velocity or ())
        return f"#{self.track.number} {named}" + f", {speed:.1f} m/s" * bool(speed)


class Sensor(NamedTuple):
    place: list[float]
    basis: str
    """How it is known: given, assumed, confirmed or found. An unsure one is not drawn."""


@dataclass(frozen=True)
class DrawnPoints:
    """The scan's distinct points, then each panel's restored ones."""

    xyz: Singles
    """In metres from the first sensor."""
    rows: NDArray[np.intp]
    """Each one's first row, counted from 1. A restored point has 0."""
    sensors: NDArray[np.uint8]
    intensity: Singles | None
    """As it is stored."""
    classes: NDArray[np.intp] | None


@dataclass(frozen=True)
class Panel:
    """One method's part of a frame. Its arrays have a value for each of the `DrawnPoints`."""

    name: str
    traits: NDArray[np.uint8]
    probabilities: Singles | None
    objects: NDArray[np.intp] | None
    """Each point's place in `boxes`, counted from 1."""
    in_spots: NDArray[np.uint8] | None
    """The same for `spots`."""
    tally: Mapping[int, int]
    """How many of all the scan's points have each set of traits, however many are drawn."""
    tally_over: Mapping[int, Sequence[int]]
    """For a slider: how many of those lie over each of the `THRESHOLDS`."""
    removed_rows: int
    remembers: bool
    assumes_sensor: bool
    """Whether its method measured from the cloud's (0, 0, 0), though the sensor is elsewhere."""
    slider: Slider | None
    settings: str
    weather: Weather | None
    notes: Sequence[str]
    boxes: Sequence[NamedBox]
    spots: Sequence[Spot]

    def layers(self, *, labelled: bool = True) -> NDArray[np.uint8]:
        return LAYER_OF[self.traits if labelled else self.traits & WITHOUT_LABELS]

    def counts(self, *, labelled: bool = True) -> dict[Layer, int]:
        counts = dict.fromkeys(Layer, 0)
        for traits, count in self.tally.items():
            counts[Layer(LAYER_OF[traits if labelled else traits & WITHOUT_LABELS])] += count
        return counts

    @property
    def left_in_open_air(self) -> int:
        """How many of the missed flakes stand there."""
        in_open_air = (traits for traits in self.tally if traits & Trait.IN_OPEN_AIR)
        return sum(self.tally[each] for each in in_open_air if LAYER_OF[each] == Layer.MISSED)


@dataclass(frozen=True)
class Frame:
    name: str
    points: DrawnPoints
    panels: Sequence[Panel]
    rows: int
    """How many the cloud has."""
    sensors: Sequence[Sensor]
    """None are known for a map."""
    viewpoint: Doubles
    """Where the points' (0, 0, 0) lies in the cloud's frame, in metres."""
    scale: float
    """Metres for each of the cloud's units."""
    full_intensity: float
    class_names: Mapping[int, str]
    is_model_labelled: bool
    number: int = 0
    """The scan's place in its source, from 0."""
    has_time: bool = False

    @property
    def is_labelled(self) -> bool:
        return self.points.classes is not None

    @property
    def ranges(self) -> Singles:
        """Each point's distance from its own sensor."""
        places = np.array([each.place for each in self.sensors] or [[0, 0, 0]], np.float32)
        return np.asarray(np.linalg.norm(self.points.xyz - places[self.points.sensors], axis=1))

    def thinned(self, most: int) -> "Frame":
        """With at most so many points. The scene gives way before the snow does."""
        if len(self.points.xyz) <= most:
            return self
        telling = Trait.SUSPECTED | Trait.RESTORED | Trait.MADE | Trait.SNOW
        plain = np.all([panel.traits & telling == 0 for panel in self.panels], axis=0)
        ranks = np.random.default_rng(0).random(len(plain)) * np.where(plain, 4, 1)
        kept = np.sort(np.argpartition(ranks, most)[:most])

        def some(part: Part) -> Part:
            values = {each.name: getattr(part, each.name) for each in fields(part)}
            arrays: dict[str, Any] = {
                name: each[kept] for name, each in values.items() if isinstance(each, np.ndarray)
            }
            return replace(part, **arrays)

        return replace(self, points=some(self.points), panels=list(map(some, self.panels)))
