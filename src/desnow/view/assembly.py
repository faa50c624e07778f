"""From a scan and its methods' verdicts to a `Frame`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from desnow.cloud import Doubles, PointCloud, Singles
from desnow.fields import RESTORED
from desnow.geometry.scan import Scan
from desnow.methods.intensity import intensity_scale, point_intensities
from desnow.objects.classifier import UNKNOWN
from desnow.objects.scene import FoundObject
from desnow.objects.tracking.tracker import TrackedObject
from desnow.sensors.placement import located
from desnow.view.frames import DrawnPoints, Frame, NamedBox, Panel, Sensor, Track
from desnow.view.judgements import Judgement, Restored
from desnow.view.labels import Labels
from desnow.view.layers import LAYER_OF, Trait
from desnow.view.spots import worst_spots
from desnow.view.thresholds import THRESHOLDS

_FARTHEST = 1e6  # Metres, to which wild points are clipped so that they can be drawn.
_FARTHEST_SENSOR = 1e3  # Metres. No LiDAR has its median point further, so such a cloud is a map.
_BRIGHTEST = 65535  # The top of the largest scale of intensity.


def frame_of(
    name: str,
    cloud: PointCloud,
    judged: Mapping[str, Judgement],
    labels: Labels | None = None,
) -> Frame:
    """With a panel for each judgement. It lies around the sensors that a method found, if any."""
    placed = [each.scan for each in judged.values() if each.scan is not None]
    scan = placed[0] if placed else located(cloud)
    made = [each.restored or Restored(scan.cloud[:0]) for each in judged.values()]
    restored = [each.cloud for each in made]
    owners = np.repeat(np.arange(len(restored)), [len(cloud) for cloud in restored])
    rows, is_map = scan.first_rows(), _is_map(scan)
    # A map's coordinates would not fit into float32.
    viewpoint = np.asarray(np.median(scan.xyz, axis=0) if is_map else scan.origin, np.float64)
    xyz = np.concatenate([scan.xyz, *(cloud.xyz * cloud.scale for cloud in restored)])
    xyz = (xyz - viewpoint).clip(-_FARTHEST, _FARTHEST).astype(np.float32)

    def padded(values: NDArray[Any] | None) -> Any:
        return None if values is None else np.pad(values, (0, len(owners)))

    shared = labels.traits(scan) if labels else np.zeros(len(scan), np.uint8)
    if RESTORED in scan.cloud:
        shared[scan.to_points(scan.cloud[RESTORED] == 1)] |= np.uint8(Trait.RESTORED)
    panels = []
    for index, (method, own) in enumerate(judged.items()):
        standing = np.zeros_like(own.suspected) if own.standing is None else own.standing
        removed = own.suspected & ~standing
        verdicts = Trait.SUSPECTED * own.suspected[rows] + Trait.STANDING * standing[rows]
        traits = np.append(shared | verdicts, np.full(len(owners), Trait.MADE)).astype(np.uint8)
        probabilities = padded(None if own.probability is None else own.probability[rows])
        own_made = len(scan) + np.flatnonzero(owners == index)
        traits[own_made] |= np.uint8(Trait.SUSPECTED) * made[index].is_made
        if made[index].until is not None:
            probabilities[own_made] = made[index].until
        boxes, numbers = _boxes(scan, own.objects, viewpoint) if own.objects else ([], None)
        spots, in_spots = worst_spots(xyz, LAYER_OF[traits])
        panel = Panel(
            name=method,
            traits=traits,
            probabilities=probabilities,
            objects=padded(numbers),
            in_spots=in_spots if labels else None,
            tally={kind: n for kind, n in enumerate(np.bincount(traits).tolist()) if n},
            tally_over=_tally_over(traits, probabilities) if own.slider else {},
            removed_rows=int(np.count_nonzero(removed)),
            remembers=own.standing is not None,
            assumes_sensor=own.assumes_sensor and bool(scan.origins.any()) and not is_map,
            slider=own.slider,
            settings=own.settings,
            weather=own.weather,
            notes=list(own.notes),
            boxes=boxes,
            spots=spots,
        )
        panels.append(panel)

    classes, names = labels.classes(scan) if labels else (None, {})
    intensity, full = _intensity(scan, restored)
    sensors = [] if is_map else _sensors(scan, viewpoint)
    whose = padded(scan.sensors * np.uint8(not is_map))
    return Frame(
        name=name,
        points=DrawnPoints(xyz, padded(rows + 1), whose, intensity, padded(classes)),
        panels=panels,
        rows=len(scan.cloud),
        sensors=sensors,
        viewpoint=viewpoint,
        scale=scan.cloud.scale,
        full_intensity=full,
        class_names=names,
        is_model_labelled=bool(labels and labels.unjudged_class is not None),
    )


def _is_map(scan: Scan) -> bool:
    return bool(len(scan) and np.median(scan.ranges[:: len(scan) // 1000 + 1]) > _FARTHEST_SENSOR)


def _sensors(scan: Scan, viewpoint: Doubles) -> list[Sensor]:
    unsure = np.zeros(len(scan.origins), np.bool_)
    if scan.unplaced is not None:
        unsure[scan.sensors[scan.unplaced]] = True
    basis = "found" if scan.basis == "unsure" else scan.basis
    return [
        Sensor((place - viewpoint).tolist(), "unsure" if is_unsure else basis)
        for place, is_unsure in zip(scan.origins, unsure, strict=True)
    ]


def _tally_over(traits: NDArray[np.uint8], probabilities: Singles) -> dict[int, list[int]]:
    stops, tally = np.array(THRESHOLDS, np.float32), {}
    for kind in np.flatnonzero(np.bincount(traits)).tolist():
        own = np.sort(probabilities[traits == kind])
        tally[kind] = (len(own) - np.searchsorted(own, stops, side="right")).tolist()
    return tally


def _boxes(
    scan: Scan, objects: Sequence[FoundObject], viewpoint: Doubles
) -> tuple[list[NamedBox], NDArray[np.intp]]:
    """Of the objects that have a name or that move, and each point's place among them."""
    boxes, numbers = [], np.zeros(len(scan), np.intp)
    for found in objects:
        track = None
        if isinstance(found, TrackedObject):
            track = Track(found.track, found.sightings, found.velocity, found.heading)
        if found.label != UNKNOWN or (track and any(track.velocity or ())):
            corners = (found.box.corners() - viewpoint).astype(np.float32)
            boxes.append(NamedBox(found.label, found.confidence, corners, track))
            numbers[scan.point_of_row[found.rows]] = len(boxes)
    return boxes, numbers


def _intensity(scan: Scan, restored: Sequence[PointCloud]) -> tuple[Singles | None, float]:
    """With the top of its scale."""
    if (own := point_intensities(scan)) is None:
        return None, 1
    values = np.concatenate([own, *(cloud["intensity"] for cloud in restored)], dtype=np.float32)
    return values, intensity_scale(own.clip(max=_BRIGHTEST))
