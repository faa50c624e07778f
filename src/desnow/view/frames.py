"""What a picture shows: a scan's points, and what each method makes of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from desnow.cleaning.cleaner import Cleaner
from desnow.cleaning.result import Cleaning
from desnow.cloud import Doubles, Mask, PointCloud, Singles
from desnow.errors import concerning
from desnow.fields import RESTORED
from desnow.geometry.locating import located
from desnow.geometry.scan import Scan
from desnow.io.labels import CLASS_BITS
from desnow.methods.base import KeepAll, Method, Verdict
from desnow.methods.intensity import intensity_scale, point_intensities
from desnow.objects.classifier import UNKNOWN
from desnow.objects.scene import objects_among
from desnow.restoring.restoration import Restores

_FARTHEST = 1e6  # Metres, to which wild points are clipped so that they can be drawn.
_FARTHEST_SENSOR = 1e3  # Metres. No LiDAR has its median point further, so such a cloud is a map.
_BRIGHTEST = 65535  # The top of the largest scale of intensity.


class Layer(IntEnum):
    """In the order of drawing. Without labels, nothing is missed or wrongly removed."""

    KEPT = 0
    REMOVED = 1
    RESTORED = 2
    MISSED = 3
    WRONGLY_REMOVED = 4
    ABSENT = 5
    """A point that another panel's method restored."""


@dataclass(frozen=True)
class Source:
    """A scan to show."""

    name: str
    cloud: PointCloud
    labels: NDArray[np.uint32] | None = None
    snow: Mask | None = None
    """For each row, by its label."""
    centred: bool = False


@dataclass(frozen=True)
class NamedBox:
    name: str
    corners: Singles


@dataclass(frozen=True)
class Panel:
    name: str
    layers: NDArray[np.uint8]
    probabilities: Singles
    counts: Mapping[Layer, int]
    """Of all the scan's points, however many are drawn."""
    boxes: Sequence[NamedBox] = ()


@dataclass(frozen=True)
class Frame:
    name: str
    xyz: Singles
    """From the sensor: the scan's distinct points, then each panel's restored ones."""
    intensity: Singles | None
    """From 0 to 1."""
    classes: NDArray[np.uint16] | None
    panels: Sequence[Panel]
    notes: Sequence[str] = ()

    def thinned(self, most: int) -> "Frame":
        """With at most so many points. The scene gives way before the snow does."""
        if len(self.xyz) <= most:
            return self
        plain = np.all([panel.layers == Layer.KEPT for panel in self.panels], axis=0)
        ranks = np.random.default_rng(0).random(len(plain)) * np.where(plain, 4, 1)
        kept = np.sort(np.argpartition(ranks, most)[:most])

        def some(values: Any) -> Any:
            return None if values is None else values[kept]

        panels = [
            replace(each, layers=some(each.layers), probabilities=some(each.probabilities))
            for each in self.panels
        ]
        return Frame(self.name, some(self.xyz), some(self.intensity), some(self.classes), panels)


def make_frame(
    source: Source,
    detectors: Mapping[str, Method | Mask],
    restorer: Restores | None = None,
    *,
    objects: bool = False,
) -> Frame:
    """A panel for each detector: a method, or a mask of the rows."""
    with concerning(source.name):
        scan = located(source.cloud)
        scan.centred = source.centred
        cleanings = {name: _clean(scan, each, restorer) for name, each in detectors.items()}
        boxes = [_boxes(scan, each.verdict.snow) if objects else () for each in cleanings.values()]
    restored = [each.restored for each in cleanings.values()]
    xyz = np.concatenate([scan.tree.xyz, *(cloud.xyz * cloud.scale for cloud in restored)])
    owners = np.repeat(np.arange(len(restored)), [len(cloud) for cloud in restored])

    def padded(values: NDArray[Any]) -> NDArray[Any]:
        return np.pad(values, (0, len(owners)))

    panels = []
    for index, (name, cleaning) in enumerate(cleanings.items()):
        made = np.where(owners == index, Layer.RESTORED, Layer.ABSENT)
        layers = np.append(_layers(scan, source, cleaning.verdict.snow), made).astype(np.uint8)
        counts = dict(zip(Layer, np.bincount(layers, minlength=len(Layer)).tolist(), strict=True))
        probabilities = padded(cleaning.verdict.probability)
        panels.append(Panel(name, layers, probabilities, counts, boxes[index]))
    classes = None if source.labels is None else scan.largest(source.labels & CLASS_BITS)
    return Frame(
        source.name,
        (xyz - _viewpoint(scan)).clip(-_FARTHEST, _FARTHEST).astype(np.float32),
        _intensity(scan, restored),
        None if classes is None else padded(classes.astype(np.uint16)),
        panels,
        scan.notes,
    )


def _viewpoint(scan: Scan) -> Doubles:
    """The sensor; or the middle of a map, whose coordinates float32 could not hold."""
    is_map = len(scan) and np.median(scan.ranges[:: len(scan) // 1000 + 1]) > _FARTHEST_SENSOR
    return np.asarray(np.median(scan.tree.xyz, axis=0) if is_map else scan.origin)


def _clean(scan: Scan, detector: Method | Mask, restorer: Restores | None) -> Cleaning:
    if isinstance(detector, Method):
        cleaner = Cleaner(detector, restore=restorer or False)
        return cleaner.apply(scan, cleaner.judge(scan))
    given = Verdict(scan.to_points(detector))
    return Cleaner(KeepAll(), restore=restorer or False).apply(scan, given)


def _layers(scan: Scan, source: Source, removed: Mask) -> NDArray[np.intp]:
    layers = np.where(removed, Layer.REMOVED, Layer.KEPT)
    if RESTORED in scan.cloud:
        layers[~removed & scan.to_points(scan.cloud[RESTORED] == 1)] = Layer.RESTORED
    if source.snow is not None:
        snow = scan.to_points(source.snow)
        layers[snow & ~removed], layers[removed & ~snow] = Layer.MISSED, Layer.WRONGLY_REMOVED
    return layers


def _boxes(scan: Scan, removed: Mask) -> list[NamedBox]:
    return [
        NamedBox(found.label, (found.box.corners() - scan.origin).astype(np.float32))
        for found in objects_among(scan, ~removed)
        if found.label != UNKNOWN
    ]


def _intensity(scan: Scan, restored: Sequence[PointCloud]) -> Singles | None:
    own = point_intensities(scan)
    if own is None:
        return None
    values = np.concatenate([own, *(cloud["intensity"] for cloud in restored)], dtype=np.float32)
    full = np.float32(intensity_scale(own.clip(max=_BRIGHTEST)))
    return np.asarray(np.nan_to_num(values / full).clip(0, 1))
