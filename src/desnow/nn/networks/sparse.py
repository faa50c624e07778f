"""Sparse 3-D convolutions in plain PyTorch: submanifold, strided and inverse.

Features are rows, one for each occupied voxel. Each convolution is a `Wiring`, which says which
input row every output row sees through each of the kernel's taps.
"""

import math
from collections.abc import Sequence
from functools import cached_property
from itertools import product
from typing import Any

import torch
from torch import Tensor, nn

Size = tuple[int, int, int]

_TAPS = list(product((-1, 0, 1), repeat=3))


class Wiring:
    def __init__(self, table: Tensor, inputs: int) -> None:
        self.table = table
        """(outputs, taps): an input row, or `inputs` where the tap meets an empty voxel."""
        self.inputs = inputs

    @cached_property
    def transposed(self) -> "Wiring":
        """The same links, from the outputs to the inputs."""
        outputs = len(self.table)
        rows = torch.arange(outputs, device=self.table.device)[:, None].expand_as(self.table)
        table = self.table.new_full((self.inputs + 1, self.table.shape[1]), outputs)
        return Wiring(table.scatter_(0, self.table, rows)[:-1], outputs)

    @cached_property
    def _links(self) -> list[tuple[Tensor, Tensor]]:
        """For each tap, the output rows that use it, and their input rows."""
        used = [(column < self.inputs).nonzero()[:, 0] for column in self.table.T]
        return [(rows, column[rows]) for rows, column in zip(used, self.table.T, strict=True)]

    def gathered(self, features: Tensor) -> Tensor:
        """(outputs, taps × channels), with zeros for empty voxels."""
        padded = nn.functional.pad(features, (0, 0, 0, 1))
        if not padded.is_cuda or padded.shape[1] * padded.element_size() % 16:
            return padded[self.table].flatten(1)
        # For whole rows, CUDA starts a block of threads for each, which is slow for rows this
        # short. Indexing 16-byte pieces takes another kernel.
        pieces = padded.view(torch.complex128)
        columns = torch.arange(pieces.shape[1], device=pieces.device)
        return pieces[self.table[..., None], columns].flatten(1).view(features.dtype)

    def convolve(self, features: Tensor, weight: Tensor) -> Tensor:
        """`weight` is (taps, input channels, output channels)."""
        if features.device.type != "cpu":  # One large product beats many small ones, zeros and all.
            return self.gathered(features) @ weight.flatten(0, 1)
        result = features.new_zeros((len(self.table), weight.shape[2]))
        for (outputs, inputs), matrix in zip(self._links, weight, strict=True):
            result.index_add_(0, outputs, features.index_select(0, inputs) @ matrix)
        return result


class Voxels:
    """The occupied voxels of a batch of grids."""

    def __init__(self, cells: Tensor, shape: Sequence[int]) -> None:
        """`cells` are flat indices into `shape`, which begins with the number of grids."""
        self.shape = tuple(shape)
        self.places = torch.stack(
            [cells // math.prod(shape[axis + 1 :]) % shape[axis] for axis in range(4)], dim=1
        )
        self._wirings: dict[Size, Wiring] = {}

    def _around(self, centres: Tensor) -> Wiring:
        """The 3 × 3 × 3 voxels around some places, by way of a dense index with a margin."""
        sizes = [self.shape[0], *(size + 2 for size in self.shape[1:])]
        steps = [math.prod(sizes[axis + 1 :]) for axis in range(4)]
        strides, count = centres.new_tensor(steps), len(self.places)
        offsets = centres.new_tensor(
            [sum((t + 1) * s for t, s in zip(tap, steps[1:], strict=True)) for tap in _TAPS]
        )
        index = torch.full((math.prod(sizes),), count, dtype=torch.int32, device=centres.device)
        index[(self.places * strides).sum(1) + sum(steps[1:])] = torch.arange(
            count, dtype=torch.int32, device=centres.device
        )
        return Wiring(index[(centres * strides).sum(1, keepdim=True) + offsets].long(), count)

    def submanifold(self, size: Size) -> Wiring:
        """A convolution whose outputs are at the occupied voxels alone. Sides are 1 or 3."""
        if size not in self._wirings:
            if size == (3, 3, 3):
                self._wirings[size] = self._around(self.places)
            else:
                taps = [
                    index
                    for index, tap in enumerate(_TAPS)
                    if all(abs(t) < side - 1 or not t for t, side in zip(tap, size, strict=True))
                ]
                self._wirings[size] = Wiring(
                    self.submanifold((3, 3, 3)).table[:, taps], len(self.places)
                )
        return self._wirings[size]

    def strided(self) -> tuple["Voxels", Wiring]:
        """The voxels that a 3³ convolution of stride 2 reaches, and it. Transposed, it inverts."""
        shape = [self.shape[0], *((size + 1) // 2 for size in self.shape[1:])]
        reached = torch.zeros(
            [shape[0], *(size + 1 for size in shape[1:])],
            dtype=torch.bool,
            device=self.places.device,
        )
        corners = self.places.new_tensor([(0, *corner) for corner in product((0, 1), repeat=3)])
        halving = self.places.new_tensor((1, 2, 2, 2))
        reached[((self.places[:, None] + corners) // halving).unbind(2)] = True
        coarse = Voxels(reached[:, :-1, :-1, :-1].flatten().nonzero()[:, 0], shape)
        return coarse, self._around(coarse.places * halving)


class _Convolve(torch.autograd.Function):
    """The gradient is a convolution too. Autograd would keep every gathered copy, and scatter."""

    @staticmethod
    def forward(context: Any, features: Tensor, weight: Tensor, wiring: Wiring) -> Tensor:
        context.save_for_backward(features, weight)
        context.wiring = wiring
        return wiring.convolve(features, weight)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        (features, weight), wiring = context.saved_tensors, context.wiring
        to_features = wiring.transposed.convolve(gradient, weight.transpose(1, 2))
        return to_features, (wiring.gathered(features).T @ gradient).view_as(weight), None


class SparseConvolution(nn.Module):
    def __init__(self, inputs: int, outputs: int, size: Size = (3, 3, 3)) -> None:
        super().__init__()
        self.size = size
        taps = math.prod(size)
        self.weight = nn.Parameter(torch.randn(taps, inputs, outputs) / math.sqrt(taps * inputs))

    def forward(self, features: Tensor, where: Voxels | Wiring) -> Tensor:
        """Submanifold on some voxels, or along a wiring of theirs."""
        wiring = where.submanifold(self.size) if isinstance(where, Voxels) else where
        device = features.device.type
        kind = (
            torch.get_autocast_dtype(device)
            if torch.is_autocast_enabled(device)
            else features.dtype
        )
        result: Tensor = _Convolve.apply(features.to(kind), self.weight.to(kind), wiring)  # type: ignore[no-untyped-call]
        return result
