"""From points to a network's input, for training and for use alike."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from desnow.cloud import Singles
from desnow.geometry.cylinder import CylindricalGrid
from desnow.geometry.range_image import Projection, RangeImage
from desnow.nn.networks.cylinder3d import Cylinder3D
from desnow.nn.networks.pillars import GridInput
from desnow.nn.networks.polarnet import PolarNet
from desnow.nn.networks.salsanext import SalsaNext
from desnow.nn.networks.weathernet import WeatherNet
from desnow.nn.segmentation.design import Design

_NETWORKS = {
    "salsanext": SalsaNext,
    "weathernet": WeatherNet,
    "cylinder3d": Cylinder3D,
    "polarnet": PolarNet,
}
_GRID_FEATURES = 9


class Sector(NamedTuple):
    """A stretch of azimuth, in turns."""

    start: float = 0.0
    share: float = 1.0

    def columns(self, width: int, stride: int) -> tuple[int, int]:
        """The first of some columns, and their number."""
        count = min(max(round(self.share * width / stride), 2) * stride, width)
        return int(self.start * width) if count < width else 0, count


class ImageInput(NamedTuple):
    image: Tensor
    """(1, height, width, layers × channels)."""
    owned: Tensor
    """The flat indices, into (layers, height, width), of the pixels that show a point."""


Input = ImageInput | GridInput


@dataclass(frozen=True)
class Encoded:
    input: Input
    points: NDArray[Any]
    """The points that the network's logits are for, in their order."""
    image: RangeImage | None = None

    def decode(self, probabilities: Singles, count: int) -> Singles:
        """A probability for each of the scan's points."""
        every = np.zeros(count, np.float32)
        every[self.points] = probabilities
        if self.image and len(self.points) < count:
            self.image.spread(every)
        return every


def build_network(design: Design) -> nn.Module:
    if isinstance(design.layout, Projection):
        ends = design.layout.layers * len(design.channels), design.layout.layers
    else:
        ends = _GRID_FEATURES, design.layout.shape[2]
    network: nn.Module = _NETWORKS[design.model](*ends, design.depth, design.width, design.dropout)
    return network


def encode(design: Design, xyz: Singles, intensity: Singles, sector: Sector = Sector()) -> Encoded:  # noqa: B008
    """`xyz` is from the sensor, and `intensity` runs from 0 to 1."""
    brightness = np.log1p(255 * intensity)  # Snow is the difference between 0 and 1 of 255.
    if isinstance(design.layout, Projection):
        return _encode_image(design, design.layout, xyz, brightness, sector)
    return _encode_grid(design, design.layout, xyz, brightness, sector)


def _encode_image(
    design: Design, projection: Projection, xyz: Singles, brightness: Singles, sector: Sector
) -> Encoded:
    image = projection.project(xyz)
    channels: dict[str, Callable[[], NDArray[Any]]] = {
        "range": lambda: np.log1p(image.ranges),
        "x": lambda: xyz[:, 0] / 20,
        "y": lambda: xyz[:, 1] / 20,
        "z": lambda: xyz[:, 2] / 2,
        "intensity": lambda: brightness,
    }
    first, count = sector.columns(projection.width, design.stride)
    owners = image.owners
    if count < projection.width:
        owners = owners.take(range(first, first + count), axis=2, mode="wrap")
    if spare_rows := -owners.shape[1] % design.stride:
        owners = np.pad(owners, ((0, 0), (0, spare_rows), (0, 0)), constant_values=-1)
    values = np.array([channels[name]() for name in design.channels], np.float32)
    painted = RangeImage(owners, image.pixels, image.ranges).paint(values)
    owned = np.flatnonzero(owners >= 0)
    tensors = ImageInput(torch.from_numpy(painted).flatten(2)[None], torch.from_numpy(owned))
    return Encoded(tensors, owners.take(owned), image)


def _encode_grid(
    design: Design, grid: CylindricalGrid, xyz: Singles, brightness: Singles, sector: Sector
) -> Encoded:
    cells, places = grid.locate(xyz)
    rings, sectors, layers = grid.shape
    first, count = sector.columns(sectors, design.stride)
    across = (cells[:, 1] - first) % sectors
    shape, keys = [1, rings, count], cells[:, 0].astype(np.int64) * count + across
    if design.model == "cylinder3d":
        shape, keys = [*shape, layers], keys * layers + cells[:, 2]
    words = np.sort((keys << 32 | np.arange(len(keys)))[across < count])
    points, keys = words & 0xFFFFFFFF, words >> 32
    opens = np.diff(keys, prepend=-1) != 0
    features = np.column_stack([places, xyz[:, :2], brightness]).take(points, axis=0)
    arrays = features, np.cumsum(opens) - 1, cells[:, 2].take(points).astype(np.int64), keys[opens]
    features_tensor, groups, heights, occupied = map(torch.from_numpy, arrays)
    return Encoded(GridInput(features_tensor, groups, heights, occupied, tuple(shape)), points)


def move(single: Input, device: torch.device) -> Input:
    parts: list[Any] = [part.to(device) if isinstance(part, Tensor) else part for part in single]
    return type(single)(*parts)


def predict(
    network: nn.Module, inputs: Sequence[Any], dtype: torch.dtype = torch.float32
) -> list[Tensor]:
    """The logits of each input's points, from one pass over them all."""
    if isinstance(inputs[0], ImageInput):
        images = torch.cat([each.image.to(dtype) for each in inputs]).permute(0, 3, 1, 2)
        return [
            logits.flatten()[each.owned]
            for logits, each in zip(network(images), inputs, strict=True)
        ]
    grid_size = int(np.prod(inputs[0].shape))
    cells_before = np.cumsum([0, *(len(each.cells) for each in inputs)]).tolist()
    batch = GridInput(
        torch.cat([each.features.to(dtype) for each in inputs]),
        torch.cat(
            [each.groups + before for each, before in zip(inputs, cells_before, strict=False)]
        ),
        torch.cat([each.heights for each in inputs]),
        torch.cat([each.cells + index * grid_size for index, each in enumerate(inputs)]),
        (len(inputs), *inputs[0].shape[1:]),
    )
    return list(network(batch).split([len(each.groups) for each in inputs]))
