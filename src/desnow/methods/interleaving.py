"""Judging a cloud whose rays are so dense that its flakes are no longer alone.

The joined frames of a standing sensor are such a cloud, and so is a scan with very fine steps.
Every so-manieth point of it makes an ordinary scan, so it is judged as several such.
"""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from desnow.cloud import Singles
from desnow.geometry.scan import Scan, Unjudged
from desnow.methods.base import Verdict

_DENSE = 70.0  # Rays in a square degree. A spinning sensor's scan has up to 35.
_ORDINARY = 40.0  # The same, of the part in which the flakes are counted.
_SPARSEST = 10.0  # The same, under which no part is thinned.
_FEWEST_POINTS = 5_000  # In a part.
_CROWDING = 8.0  # Flakes in a square degree. With more, snow stays, or bushes go with it.
_UNCROWDED = 3.0  # The same, to which each part is brought.
_TOO_DENSE = Unjudged(
    "nothing was removed, since the rays are too dense to tell snow from the scene; if several "
    "frames were joined, clean each before joining them"
)


def interleaved(scan: Scan, judge: Callable[[Scan], Verdict]) -> Verdict:
    """The verdict on a scan; or if its flakes are crowded, on parts in which they are not."""
    notes, verdict = len(scan.notes), judge(scan)
    if verdict.margin == math.inf and not verdict.snow.any():  # The air is clear.
        return verdict
    if len(scan) < 4 * _FEWEST_POINTS or (density := scan.rays.density()) < _DENSE:
        return verdict
    most = 2 ** math.floor(math.log2(min(len(scan) / _FEWEST_POINTS, density / _SPARSEST)))
    parts = min(_parts_for(density / _ORDINARY), most)
    trial, is_judged = _on_part(scan, judge, 0, parts)
    while not is_judged and parts > 2:  # Frames that repeat their rays thin out unevenly.
        parts //= 2
        trial, is_judged = _on_part(scan, judge, 0, parts)
    if (flakes := density * trial.snow.mean()) >= _CROWDING:
        del scan.notes[notes:]
        return _on_parts(scan, judge, min(_parts_for(flakes / _UNCROWDED), most))
    return verdict if is_judged or not verdict.snow.any() else _left_alone(scan, verdict)


def _parts_for(excess: float) -> int:
    return 1 << math.ceil(math.log2(excess))


def _on_part(
    scan: Scan, judge: Callable[[Scan], Verdict], first: int, parts: int
) -> tuple[Verdict, bool]:
    """On every so-manieth point, which lie evenly; and whether they could be judged."""
    rows = np.flatnonzero((scan.point_of_row >= 0) & (scan.point_of_row % parts == first))
    part = scan.of_rows(rows)
    verdict, own = judge(part), scan.point_of_row[rows] // parts
    snow = np.zeros(len(range(first, len(scan), parts)), np.bool_)
    scores = np.zeros(len(snow), np.float32)
    snow[own], scores[own] = part.to_rows(verdict.snow), part.to_rows(verdict.probability)
    is_judged = not any(isinstance(note, Unjudged) for note in part.notes)
    return replace(verdict, snow=snow, scores=scores), is_judged


def _on_parts(scan: Scan, judge: Callable[[Scan], Verdict], parts: int) -> Verdict:
    snow = np.zeros(len(scan), np.bool_)
    scores: Singles = np.zeros(len(scan), np.float32)
    for first in range(parts):
        verdict, is_judged = _on_part(scan, judge, first, parts)
        if not is_judged:
            return _left_alone(scan, verdict)
        snow[first::parts], scores[first::parts] = verdict.snow, verdict.probability
    return replace(verdict, snow=snow, scores=scores)


def _left_alone(scan: Scan, like: Verdict) -> Verdict:
    scan.notes.append(_TOO_DENSE)
    return replace(like, snow=np.zeros(len(scan), np.bool_), scores=np.zeros(len(scan), np.float32))
