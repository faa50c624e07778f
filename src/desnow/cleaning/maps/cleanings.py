"""Cleaning a map's slices as a stream, and carrying their verdicts back to its rows."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from desnow.cleaning.maps.slices import Map, RowNumbers, as_map
from desnow.cleaning.memory.history import History
from desnow.cleaning.memory.recall import Observation
from desnow.cleaning.result import Cleaning
from desnow.cleaning.steps import CleanerSettings, conclude, observe, settle
from desnow.cleaning.weather.measurement import Measurement
from desnow.cleaning.weather.report import Weather
from desnow.cloud import PointCloud
from desnow.compute.threads import default_threads
from desnow.compute.workers import in_order
from desnow.errors import DesnowError
from desnow.geometry.scan import Scan
from desnow.methods.base import Verdict

STILL = np.eye(4)
"""Every slice's pose, since all are in one frame."""


def clean_slices(
    settings: CleanerSettings, sliced: Map, workers: int
) -> Iterator[tuple[RowNumbers, Cleaning]]:
    """Each slice in its turn, with its rows' places in the map."""
    if settings.restorer:
        raise DesnowError(
            "holds many scans, which have seen behind each other's snow; leave out `restore=`"
        )
    if settings.method.threads is None:
        threads = max(default_threads() // workers, 1)
        settings = replace(settings, method=replace(settings.method, threads=threads))
    settings, history = settle(settings, ()), History(settings.memory)

    def observed(number: int) -> Observation:
        return observe(settings, [sliced.read(number)], sliced.slices[number].time, STILL)

    steps = (
        (number, partial(conclude, settings, history.add(partial(observed, number))))
        for number in range(len(sliced.slices))
    )
    for number, cleanings in in_order(steps, workers, lambda _: 0):
        assert cleanings
        yield sliced.row_numbers(number), cleanings[0]


def clean_if_map(settings: CleanerSettings, cloud: PointCloud) -> Cleaning | None:
    """As one result. It has its slices' median weather, and the first one's sensors."""
    if not (sliced := as_map(cloud)):
        return None
    snow, scores = np.zeros(len(cloud), np.bool_), np.zeros(len(cloud), np.float32)
    scan = Scan(cloud, settings.method.threads)
    weathers: list[tuple[Weather, Measurement]] = []
    for rows, each in clean_slices(settings, sliced, 1):
        snow[rows], scores[rows] = each.snow, each.probability
        scan.notes += [note for note in each.notes if note not in scan.notes]
        if not weathers:
            scan.origins_in_cloud = each.origins
        weathers.append((each.weather, each.measurement))
    scan.notes += sliced.notes
    known = [each for each in weathers if each[0].is_known] or weathers[:1]
    weather, measurement = sorted(known, key=lambda each: each[0].severity)[len(known) // 2]
    # A point that two slices share is snow only if both say so.
    verdict = Verdict(~scan.to_points(~snow), -scan.largest(-scores))
    snow = scan.to_rows(verdict.snow)
    kept = cloud.without(snow, flatten=settings.flatten)
    return Cleaning(kept, snow, cloud[:0], scan, verdict, measurement, weather)
