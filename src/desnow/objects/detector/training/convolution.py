"""A convolution over sparse cells, in PyTorch. It multiplies only along the links that exist."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from desnow.geometry.index.neighbours import PointIndices
from desnow.geometry.index.tree import Indices
from desnow.objects.detector.grid import Links


class Ends(NamedTuple):
    """One end of each link."""

    cells: Tensor
    by_cell: Tensor
    """The links in the order of those cells."""
    starts: Tensor
    """Where each cell's links begin in that order."""

    @classmethod
    def of(cls, cells: PointIndices, count: int) -> "Ends":
        sizes, order = np.bincount(cells, minlength=count), np.argsort(cells, kind="stable")
        return cls(*map(torch.from_numpy, (cells, order, sizes.cumsum() - sizes)))


class Pairs(NamedTuple):
    """The links of a table, column after column."""

    sources: Ends
    targets: Ends
    in_columns: list[int]

    @classmethod
    def of(cls, table: Indices, sources: int) -> "Pairs":
        columns, rows = np.divmod(np.flatnonzero(table.T >= 0), max(len(table), 1))
        return cls(
            Ends.of(table[rows, columns].astype(np.intp), sources),
            Ends.of(rows, len(table)),
            np.bincount(columns, minlength=table.shape[1]).tolist(),
        )


def pairs_of(links: Links) -> dict[str, list[Pairs]]:
    sizes = [len(table) for table in links.around]
    return {
        "around": [*map(Pairs.of, links.around, sizes)],
        "children": [*map(Pairs.of, links.children, sizes)],
        "parents": [*map(Pairs.of, links.parents, sizes[1:])],
    }


def _sums(values: Tensor, weights: Tensor, in_columns: list[int], ends: Ends) -> Tensor:
    """Of each link's values times its column's weights. Scattering them would be slow on a CPU."""
    products = values.new_empty(len(values), weights.shape[2])
    parts = (torch.split(each, in_columns) for each in (values, products))
    for weight, own, product in zip(weights, *parts, strict=True):
        torch.mm(own, weight, out=product)
    return embedding_bag(ends.by_cell, products, ends.starts, mode="sum")


class _Convolve(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, values: Tensor, weight: Tensor, pairs: Pairs) -> Tensor:
        linked = values.index_select(0, pairs.sources.cells)
        weights = weight.view(len(pairs.in_columns), values.shape[1], -1)
        context.pairs = pairs
        context.save_for_backward(linked, weights)
        return _sums(linked, weights, pairs.in_columns, pairs.targets)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, Tensor, None]:
        (linked, weights), (sources, targets, in_columns) = context.saved_tensors, context.pairs
        spread = gradients[0].index_select(0, targets.cells)
        columns = zip(linked.split(in_columns), torch.split(spread, in_columns), strict=True)
        of_weight = torch.cat([values.T @ gradient for values, gradient in columns])
        return _sums(spread, weights.transpose(1, 2), in_columns, sources), of_weight, None


def convolve(values: Tensor, weight: Tensor, pairs: Pairs) -> Tensor:
    """`weight` has a row for each channel of each column."""
    sums: Tensor = _Convolve.apply(values, weight, pairs)  # type: ignore[no-untyped-call]
    return sums
