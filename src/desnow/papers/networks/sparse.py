"""Sparse 3-D convolutions with no compiled extension: submanifold, strided and inverse.

Features are rows, one for each occupied voxel. Each convolution is a `Wiring`, which says which
input row every output row sees through each of the kernel's taps.
"""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from desnow.cloud import Singles
from desnow.compute.jit import kernel
from desnow.errors import DesnowError

Size = tuple[int, int, int]

_CHUNK = 8192  # Voxels gathered at once, so that they stay in the processor's cache.
_CHUNK_STEP = 512  # Voxels. Sizes are rounded up to it, since each new size is compiled.


class Wiring:
    def __init__(self, table: Tensor, inputs: int, *, centred: bool = False) -> None:
        self.table = table
        """(taps, outputs): an input row, or `inputs` where the tap meets an empty voxel."""
        self.inputs = inputs
        self.centred = centred
        """Whether the outputs are the inputs, so that each link has its mirror image."""

    @cached_property
    def transposed(self) -> "Wiring":
        """The same links, from the outputs to the inputs."""
        taps, outputs = self.table.shape
        if self.centred:
            return Wiring(self.table.flip(0), outputs, centred=True)
        rows = torch.arange(outputs, dtype=self.table.dtype, device=self.table.device)
        table = self.table.new_full((taps, self.inputs + 1), outputs)
        return Wiring(table.scatter_(1, self.table.long(), rows.expand(taps, -1))[:, :-1], outputs)

    @cached_property
    def _by_output(self) -> Tensor:
        return self.table.T.to(torch.int64, memory_format=torch.contiguous_format)

    @cached_property
    def _links(self) -> list[tuple[int, NDArray[np.intp], Tensor]]:
        """Chunks of one tap's output rows and input rows. On the CPU, NumPy finds them faster."""
        links = []
        for tap, sources in enumerate(self.table.numpy()):
            used = np.flatnonzero(sources < self.inputs)
            for start in range(0, len(used), _CHUNK):
                rows = used[start : start + _CHUNK]
                links.append((tap, rows, torch.from_numpy(sources[rows])))
        return links

    def gathered(self, features: Tensor) -> Tensor:
        """(outputs, taps × channels), with zeros for empty voxels."""
        padded = torch.cat([features, features.new_zeros((1, features.shape[1]))])
        if not padded.is_cuda or padded.shape[1] * padded.element_size() % 16:
            return padded[self._by_output].flatten(1)
        # For whole rows, CUDA starts a block of threads for each, which is slow for rows this
        # short. Indexing 16-byte pieces takes another kernel.
        pieces = padded.view(torch.complex128)
        columns = torch.arange(pieces.shape[1], device=pieces.device)
        return pieces[self._by_output[..., None], columns].flatten(1).view(features.dtype)

    def convolve(self, features: Tensor, weight: Tensor) -> Tensor:
        """`weight` is (taps, input channels, output channels)."""
        if features.device.type != "cpu":  # One large product beats many small, zeros and all.
            return self.gathered(features) @ weight.flatten(0, 1)
        kernels = weight.detach().transpose(1, 2).contiguous()[..., None, None]
        stage = features.new_zeros((_CHUNK, features.shape[1]))

        def product(tap: int, count: int) -> Tensor:
            # As a convolution it goes to oneDNN, which is twice as fast as `@` on some processors.
            # That compiles for each new size, so sizes are rounded up.
            image = stage[None, None, : count + -count % _CHUNK_STEP].permute(0, 3, 1, 2)
            return nn.functional.conv2d(image, kernels[tap])[0, :, 0, :count].T

        halved = features.dtype == torch.bfloat16
        sums = features.new_zeros(
            (self.table.shape[1], weight.shape[2]), dtype=torch.float32 if halved else None
        )
        for tap, outputs, inputs in self._links:
            torch.index_select(features, 0, inputs, out=stage[: len(inputs)])
            terms = product(tap, len(inputs))
            if self.centred and tap == len(weight) // 2:
                sums[outputs[0] : outputs[-1] + 1] += terms
            elif halved:
                add_bfloat16_rows(sums.numpy(), outputs, terms.view(torch.uint16).numpy())
            else:
                sums.index_add_(0, torch.from_numpy(outputs), terms)
        return sums.to(features.dtype)


@kernel
def add_bfloat16_rows(sums: Singles, rows: NDArray[np.intp], terms: NDArray[np.uint16]) -> None:
    """In bfloat16, PyTorch's index_add_ takes longer on a CPU than the products do."""
    for index, row in enumerate(rows):
        target, source = sums[row], terms[index]
        for channel in range(len(target)):  # A bfloat16 is the upper half of a float32.
            target[channel] += np.uint32(np.uint32(source[channel]) << 16).view(np.float32)


def _strides(shape: Sequence[int]) -> list[int]:
    return [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]


def _flat(places: Sequence[Tensor], shape: Sequence[int]) -> Tensor:
    flat = places[0]
    for place, size in zip(places[1:], shape[1:], strict=True):
        flat = flat * size + place
    return flat


class Voxels:
    """The occupied voxels of a batch of grids."""

    def __init__(self, cells: Tensor, shape: Sequence[int]) -> None:
        """`cells` are flat indices into `shape`, which begins with the number of grids."""
        self.shape = tuple(shape)
        self._padded = (shape[0], *(size + 2 for size in shape[1:]))
        if math.prod(self._padded) >= 1 << 31:
            raise DesnowError(
                "the batch is too large for 32-bit voxel indices; choose a smaller one"
            )
        self.places = [
            cells.int() // step % size for step, size in zip(_strides(shape), shape, strict=True)
        ]
        self._wirings: dict[Size, Wiring] = {}

    @cached_property
    def _index(self) -> Tensor:
        """Every voxel's row, in a dense grid with a margin."""
        count, device = len(self.places[0]), self.places[0].device
        index = torch.full((math.prod(self._padded),), count, dtype=torch.int32, device=device)
        own = _flat(self.places, self._padded) + sum(_strides(self._padded)[1:])
        index[own] = torch.arange(count, dtype=torch.int32, device=device)
        return index

    def _around(self, centres: Sequence[Tensor], size: Size) -> Tensor:
        steps = [
            torch.arange(1 - side // 2, 2 + side // 2, dtype=torch.int32, device=self._index.device)
            for side in size
        ]
        taps = _flat(torch.meshgrid(*steps, indexing="ij"), self._padded[1:]).reshape(-1, 1)
        wanted = _flat(centres, self._padded) + taps
        return self._index.index_select(0, wanted.flatten()).view_as(wanted)

    def submanifold(self, size: Size) -> Wiring:
        """A convolution whose outputs are at the occupied voxels alone. Sides are 1 or 3."""
        if size not in self._wirings:
            self._wirings[size] = Wiring(
                self._around(self.places, size), len(self.places[0]), centred=True
            )
        return self._wirings[size]

    def strided(self) -> tuple["Voxels", Wiring]:
        """The voxels that a 3³ convolution of stride 2 reaches, and it. Transposed, it inverts."""
        shape = [self.shape[0], *((size + 1) // 2 for size in self.shape[1:])]
        grid, *axes = self.places
        # An even place reaches one coarse voxel along its axis, and an odd one two.
        reach = [
            torch.stack([place >> 1, ((place + 1) >> 1).clamp(max=size - 1)])
            for place, size in zip(axes, shape[1:], strict=True)
        ]
        corners = _flat([grid, reach[0][:, None, None], reach[1][:, None], reach[2]], shape)
        reached = torch.zeros(math.prod(shape), dtype=torch.bool, device=grid.device)
        coarse = Voxels(
            reached.index_fill_(0, corners.flatten().long(), True).nonzero()[:, 0], shape
        )
        centres = [coarse.places[0], *(2 * place for place in coarse.places[1:])]
        return coarse, Wiring(self._around(centres, (3, 3, 3)), len(grid))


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
