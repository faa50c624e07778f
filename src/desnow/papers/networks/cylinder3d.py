"""Cylinder3D (Zhu and others): a sparse U-Net on cylindrical voxels, as the thesis cut it down."""

import torch
from torch import Tensor, nn

from desnow.papers.networks.pillars import CellEncoder, GridInput
from desnow.papers.networks.sparse import Size, SparseConvolution, Voxels

_ACROSS = (1, 3, 3)  # A kernel's size in voxels. The paper's asymmetric blocks pair it
_ALONG = (3, 1, 3)  # with this one, which costs less than a cube.
_CUBE = (3, 3, 3)  # The full kernel.


class _Layers(nn.Module):
    """Submanifold convolutions in a row, each with a leaky ReLU and then batch norm."""

    def __init__(self, inputs: int, outputs: int, *sizes: Size) -> None:
        super().__init__()
        self.convolutions = nn.ModuleList(
            SparseConvolution(outputs if index else inputs, outputs, size)
            for index, size in enumerate(sizes)
        )
        self.norms = nn.ModuleList(nn.BatchNorm1d(outputs) for _ in sizes)

    def forward(self, features: Tensor, voxels: Voxels) -> Tensor:
        for convolution, norm in zip(self.convolutions, self.norms, strict=True):
            features = norm(nn.functional.leaky_relu(convolution(features, voxels)))
        return features


class _Asymmetric(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.first = _Layers(inputs, outputs, _ACROSS, _ALONG)
        self.second = _Layers(inputs, outputs, _ALONG, _ACROSS)

    def forward(self, features: Tensor, voxels: Voxels) -> Tensor:
        return torch.add(self.first(features, voxels), self.second(features, voxels))


class _Level(nn.Module):
    """An encoder block, the levels below it, and its decoder block."""

    def __init__(self, sizes: list[int]) -> None:
        super().__init__()
        inputs, size, *deeper = sizes
        self.encoder, self.down = _Asymmetric(inputs, size), SparseConvolution(size, size)
        self.below = _Level(sizes[1:]) if deeper else None
        self.turn, self.up = (
            _Layers(deeper[0] if deeper else size, size, _CUBE),
            SparseConvolution(size, size),
        )
        self.decoder = _Layers(size, size, _ACROSS, _ALONG, _CUBE)

    def forward(self, features: Tensor, voxels: Voxels) -> Tensor:
        skip = self.encoder(features, voxels)
        coarse, stride = voxels.strided()
        features = self.down(skip, stride)
        if self.below:
            features = self.below(features, coarse)
        raised = self.up(self.turn(features, coarse), stride.transposed)
        decoded: Tensor = self.decoder(raised + skip, voxels)
        return decoded


class Cylinder3D(nn.Module):
    """Gives a logit for each point: its voxel's."""

    def __init__(self, inputs: int, outputs: int, depth: int, width: int, dropout: float) -> None:
        super().__init__()
        self.cells = CellEncoder(inputs, width, 8 * width, width // 2)
        self.context = _Asymmetric(width // 2, width)
        self.levels = _Level([width << level for level in range(depth + 1)])
        lines = ((3, 1, 1), (1, 3, 1), (1, 1, 3))
        self.gates = nn.ModuleList(SparseConvolution(2 * width, 2 * width, size) for size in lines)
        self.gate_norms = nn.ModuleList(nn.BatchNorm1d(2 * width) for _ in lines)
        self.dropout = nn.Dropout(dropout)
        self.head, self.bias = SparseConvolution(4 * width, 1), nn.Parameter(torch.zeros(()))

    def forward(self, grid: GridInput) -> Tensor:
        voxels = Voxels(grid.cells, grid.shape)
        features = self.levels(self.context(self.cells(grid), voxels), voxels)
        gate = sum(
            norm(each(features, voxels)).sigmoid()
            for each, norm in zip(self.gates, self.gate_norms, strict=True)
        )
        logits: Tensor = (
            self.head(self.dropout(torch.cat([gate * features, features], dim=1)), voxels)
            + self.bias
        )
        return logits[grid.groups, 0]
