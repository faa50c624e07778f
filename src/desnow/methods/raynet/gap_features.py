"""A point against a few others that were found without a search."""

import numpy as np

from desnow.cloud import Singles
from desnow.compute import lanes
from desnow.compute.jit import kernel
from desnow.geometry.index.neighbours import PointIndices
from desnow.geometry.index.tree import Indices
from desnow.methods.raynet import scan_features
from desnow.methods.raynet.batches import (
    WIDTH,
    Columns,
    ScanArrays,
    constant,
    dot,
    finish,
    gather,
    itself,
    length,
    log2,
    neighbour,
    new_batch,
    put,
)
from desnow.methods.raynet.features import GAPS

NEIGHBOURS = 4
_COUNT = len(GAPS)


def describe(
    arrays: ScanArrays, by_band: Singles, points: PointIndices, neighbours: Indices, rows: Singles
) -> None:
    """Fill the rows of `features.GAPS`."""
    _describe(arrays, points, neighbours, rows)
    scan_features.fill(by_band, arrays.ranges, points, rows[-len(by_band) :])


@kernel
def _describe(arrays: ScanArrays, points: PointIndices, neighbours: Indices, rows: Singles) -> None:
    batch, spare, row = new_batch(NEIGHBOURS), np.empty((_COUNT, WIDTH), np.float32), 0
    for first in range(0, len(points), WIDTH):
        gather(arrays, points, neighbours, first, batch)
        out = Columns(rows, first) if first + WIDTH <= len(points) else Columns(spare, 0)
        _, own_range, score = itself(batch)
        row = put(out, put(out, 0, log2(own_range)), score)
        along_ray = isolated = in_line = constant(0)
        for rank in range(NEIGHBOURS):
            offset, excess, score = neighbour(batch, rank)
            distance = length(offset) + 1e-4
            along_ray, isolated = along_ray + lanes.absolute(excess) / distance, isolated + score
            if rank != 2:
                row = put(out, row, log2(distance / own_range + 1e-4))
            for earlier in range(rank):
                other = neighbour(batch, earlier)[0]
                cosine = dot(offset, other) / (distance * length(other) + 1e-8)
                in_line = lanes.maximum(in_line, lanes.absolute(cosine))
        row = put(out, put(out, row, along_ray / NEIGHBOURS), log2(constant(1.002) - in_line))
        row = put(out, row, isolated / NEIGHBOURS)
    finish(rows, spare, 0, row)
