"""What the two grid networks share: a point MLP, pooled by cell."""

from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor, nn


class GridInput(NamedTuple):
    """Points in the order of their cells."""

    features: Tensor
    """(points, channels)."""
    groups: Tensor
    """Each point's place among `cells`."""
    heights: Tensor
    """Each point's layer of the grid."""
    cells: Tensor
    """The occupied cells, ascending, as flat indices into `shape`."""
    shape: tuple[int, ...]
    """Scans, rings and sectors; and layers, unless a cell spans them all."""


class CellEncoder(nn.Module):
    def __init__(self, inputs: int, width: int, pooled: int, outputs: int) -> None:
        super().__init__()
        layers: list[nn.Module] = [nn.BatchNorm1d(inputs)]
        for pair in pairwise((inputs, 2 * width, 4 * width, 8 * width)):
            layers += [nn.Linear(*pair), nn.BatchNorm1d(pair[1]), nn.ReLU(inplace=True)]
        self.points = nn.Sequential(*layers, nn.Linear(8 * width, pooled))
        self.compression = nn.Sequential(nn.Linear(pooled, outputs), nn.ReLU(inplace=True))

    def forward(self, grid: GridInput) -> Tensor:
        """(cells, outputs)."""
        features: Tensor = self.compression(_pool(self.points(grid.features), grid))
        return features


def _pool(features: Tensor, grid: GridInput) -> Tensor:
    count = grid.cells.shape[0]
    if torch.compiler.is_exporting():  # ONNX has no quick form of the bags below.
        groups = grid.groups[:, None].expand_as(features)
        return features.new_full((count, features.shape[1]), -torch.inf).scatter_reduce(
            0, groups, features, "amax"
        )
    # The points are sorted, so pooling needs none of the atomic writes that slow a scatter.
    starts = torch.searchsorted(grid.groups, torch.arange(count, device=features.device))
    rows = torch.arange(len(features), device=features.device)
    return nn.functional.embedding_bag(
        rows, features.float() if features.requires_grad else features, starts, mode="max"
    )
