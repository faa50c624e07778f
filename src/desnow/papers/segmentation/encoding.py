"""From points to a network's input, for training and for use alike."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from desnow.cloud import Singles
from desnow.fields import AXES
from desnow.papers.gans.models import GANS
from desnow.papers.grids.cylinder import FEATURES, CylindricalGrid
from desnow.papers.grids.range_image import Projection, RangeImage
from desnow.papers.networks.cylinder3d import Cylinder3D
from desnow.papers.networks.generator import Generator
from desnow.papers.networks.pillars import GridInput
from desnow.papers.networks.polarnet import PolarNet
from desnow.papers.networks.salsanext import SalsaNext
from desnow.papers.networks.weathernet import WeatherNet
from desnow.papers.segmentation.design import Design

_NETWORKS = {
    "salsanext": SalsaNext,
    "weathernet": WeatherNet,
    "basic-segmenter": Generator,
    "cylinder3d": Cylinder3D,
    "polarnet": PolarNet,
}

_UNITS = {"x": 20, "y": 20, "z": 2, "intensity": 1}  # Of an image's channels.


class Arc(NamedTuple):
    """A stretch of azimuth, in turns."""

    start: float = 0.0
    share: float = 1.0

    def columns(self, width: int, stride: int) -> tuple[int, int]:
        """The first of some columns, and their number."""
        count = min(max(round(self.share * width / stride), 2) * stride, width)
        return int(self.start * width) if count < width else 0, count


class ImageInput(NamedTuple):
    """A range image's filled pixels, which are less to send to a GPU than the image."""

    features: Tensor
    """(pixels, channels)."""
    cells: Tensor
    """Flat indices into `shape`."""
    shape: tuple[int, ...]
    """Scans, rows, columns and layers."""

    def image(self) -> Tensor:
        """(scans, layers × channels, rows, columns), with 0 in the empty pixels."""
        canvas = self.features.new_zeros((math.prod(self.shape), self.features.shape[1]))
        canvas[self.cells] = self.features
        return canvas.view(*self.shape[:3], -1).permute(0, 3, 1, 2)


Input = ImageInput | GridInput


@dataclass(frozen=True)
class Encoded:
    input: Input
    points: NDArray[Any]
    """The points that the network's logits are for: a mask, or indices in the logits' order."""
    image: RangeImage | None = None

    def decode(self, probabilities: Singles, count: int) -> Singles:
        """A probability for each of the scan's points."""
        every = np.zeros(count, np.float32)
        every[self.points] = probabilities
        if self.image and len(probabilities) < count:
            self.image.spread(every)
        return every


def build_network(design: Design) -> nn.Module:
    if design.model in GANS:
        return GANS[design.model](design.depth, design.width)
    if isinstance(design.layout, Projection):
        ends = design.layout.layers * len(design.channels), design.layout.layers
    else:
        ends = FEATURES, design.layout.shape[2]
    network: nn.Module = _NETWORKS[design.model](*ends, design.depth, design.width, design.dropout)
    return network


def encode(design: Design, xyz: Singles, intensity: Singles, sector: Arc = Arc()) -> Encoded:  # noqa: B008
    """`xyz` is from the sensor, and `intensity` runs from 0 to 1."""
    brightness = np.log1p(255 * intensity)  # Snow is the difference between 0 and 1 of 255.
    if isinstance(design.layout, Projection):
        return _encode_image(design, design.layout, xyz, brightness, sector)
    return _encode_grid(design, design.layout, xyz, brightness, sector)


def _encode_image(
    design: Design, projection: Projection, xyz: Singles, brightness: Singles, sector: Arc
) -> Encoded:
    image = projection.project(xyz)
    first, count = sector.columns(projection.width, design.stride)
    cells = image.cells
    if count < projection.width:
        across = projection.width * projection.layers
        rows, places = cells // across, (cells - first * projection.layers) % across
        is_inside = (cells >= 0) & (places < count * projection.layers)
        cells = np.where(is_inside, rows * count * projection.layers + places, -1)
    shown = cells >= 0  # Nearly all are, and NumPy then copies whole runs of them.
    sources = dict(zip(AXES, xyz.T, strict=True), range=image.ranges, intensity=brightness)
    features = np.empty((len(design.channels), np.count_nonzero(shown)), np.float32)
    for name, row in zip(design.channels, features, strict=True):
        if name == "range":
            np.log1p(sources[name][shown], out=row)
        else:
            np.divide(sources[name][shown], _UNITS[name], out=row)
    height = len(projection.rows)
    shape = (1, height + -height % design.stride, count, projection.layers)
    tensors = torch.from_numpy(features).T, torch.from_numpy(cells[shown].astype(np.int64))
    return Encoded(ImageInput(*tensors, shape), shown, image)


def _encode_grid(
    design: Design, grid: CylindricalGrid, xyz: Singles, brightness: Singles, sector: Arc
) -> Encoded:
    first, count = sector.columns(grid.shape[1], design.stride)
    binned = grid.bin(xyz, brightness, (first, count), pillars=design.model != "cylinder3d")
    arrays = binned.features, binned.groups, binned.heights, binned.cells
    features, groups, heights, cells = map(torch.from_numpy, arrays)
    return Encoded(GridInput(features, groups, heights, cells, (1, *binned.shape)), binned.points)


def move(single: Input, device: torch.device) -> Input:
    """Without waiting for the device, whose queue may hold another thread's batch."""

    def send(part: Tensor) -> Tensor:
        if device.type != "cuda":
            return part.to(device)
        pinned = torch.empty_like(part, pin_memory=True)
        np.copyto(pinned.numpy(), part.numpy())  # PyTorch's copy would wake a thread on every core.
        return pinned.to(device, non_blocking=True)

    parts: list[Any] = [send(part) if isinstance(part, Tensor) else part for part in single]
    return type(single)(*parts)


def predict(
    network: nn.Module, inputs: Sequence[Any], dtype: torch.dtype = torch.float32
) -> Tensor:
    """The logits of every input's points, one input after another, from one pass over them all."""
    shape, size = (len(inputs), *inputs[0].shape[1:]), math.prod(inputs[0].shape)
    features = torch.cat([each.features for each in inputs]).to(dtype)
    cells = torch.cat([each.cells + index * size for index, each in enumerate(inputs)])
    if isinstance(inputs[0], ImageInput):
        pixels: Tensor = network(ImageInput(features, cells, shape).image())
        return pixels.permute(0, 2, 3, 1).flatten()[cells]
    cells_before = accumulate((len(each.cells) for each in inputs), initial=0)
    groups = torch.cat(
        [each.groups + before for each, before in zip(inputs, cells_before, strict=False)]
    )
    heights = torch.cat([each.heights for each in inputs])
    logits: Tensor = network(GridInput(features, groups, heights, cells, shape))
    return logits
