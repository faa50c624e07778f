"""Our sparse convolutions against spconv on a CPU (`pip install spconv`), on a WADS scan.

Both find their neighbours anew in each run. spconv works in float32. Without it, its columns
are NaN.
"""

from functools import partial
from importlib import import_module
from importlib.util import find_spec
from math import nan

import torch

import desnow
from benchmarks.common import DATA, SCANS, medians, print_header, print_row, sized
from desnow.geometry.scan import Scan
from desnow.papers.networks.sparse import SparseConvolution, Voxels
from desnow.papers.segmentation.design import PUBLISHED
from desnow.papers.segmentation.encoding import encode
from desnow.papers.segmentation.sensor import Measurements

spconv = find_spec("spconv") and import_module("spconv.pytorch")


def submanifold(channels, size):
    ours = SparseConvolution(channels, channels, size)
    return ours, ours, spconv and spconv.SubMConv3d(channels, channels, size, bias=False)


def down_and_up(channels):
    layer = SparseConvolution(channels, channels)

    def ours(features, voxels):
        _, stride = voxels.strided()
        return layer(layer(features, stride), stride.transposed)

    theirs = spconv and spconv.SparseSequential(
        spconv.SparseConv3d(channels, channels, 3, 2, 1, bias=False, indice_key="down"),
        spconv.SparseInverseConv3d(channels, channels, 3, bias=False, indice_key="down"),
    )
    return layer, ours, theirs


CASES = {
    "submanifold 1×3×3, 32 channels": partial(submanifold, 32, (1, 3, 3)),
    "submanifold 3×3×3, 64 channels": partial(submanifold, 64, (3, 3, 3)),
    "submanifold 3×3×3, 128 channels": partial(submanifold, 128, (3, 3, 3)),
    "strided and its inverse, 64 channels": partial(down_and_up, 64),
    "strided and its inverse, 128 channels": partial(down_and_up, 128),
}


def check_agreement(ours, theirs):
    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # Compared on one thread, where no scatter can race.
    torch.testing.assert_close(ours(), theirs(), rtol=1e-3, atol=1e-3)
    torch.set_num_threads(threads)


def measure(grid, layer, ours, theirs):
    features = torch.randn(len(grid.cells), layer.weight.shape[1])
    places = torch.stack(Voxels(grid.cells, grid.shape).places, 1)
    contenders = {
        "ours": lambda: ours(features, Voxels(grid.cells, grid.shape)),
        "theirs": lambda: (
            theirs(spconv.SparseConvTensor(features, places, grid.shape[1:], 1)).features
        ),
    }
    if spconv:
        for weight in theirs.parameters():
            weight.copy_(layer.weight.permute(2, 0, 1).reshape(weight.shape))
        check_agreement(*contenders.values())
    else:
        del contenders["theirs"]
    halved = features.bfloat16()
    contenders["bfloat16"] = lambda: ours(halved, Voxels(grid.cells, grid.shape))
    times = medians(contenders, rounds=3)
    return times["ours"], times.get("theirs", nan), times["bfloat16"]


@torch.no_grad()
def main():
    scan = Measurements.of(Scan(desnow.read(DATA / SCANS["WADS"])[: sized(None, 5000)]))
    grid = encode(PUBLISHED["cylinder3d"], scan.xyz, scan.intensity).input
    print_header(
        f"On {len(grid.cells):,} voxels",
        "Ours, ms",
        "spconv, ms",
        "Ratio",
        "Ours in bfloat16",
        "Ratio",
    )
    for name, make in CASES.items():
        ours, theirs, halved = measure(grid, *make())
        print_row(name, ours, theirs, theirs / ours, halved, theirs / halved)


if __name__ == "__main__":
    main()
