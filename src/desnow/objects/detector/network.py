"""The detector's network: a U-Net over the occupied cells alone."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from desnow.cloud import Singles
from desnow.compute import lanes
from desnow.compute.jit import inline, kernel
from desnow.compute.threads import share
from desnow.datasets.boxes import KINDS
from desnow.errors import DesnowError
from desnow.geometry.index.tree import Indices
from desnow.objects.detector.grid import LEVELS, Links
from desnow.objects.detector.pillars import FEATURES

Values = TypeVar("Values")
Bytes = NDArray[np.uint8]

CLASSES = len(KINDS) + 1
"""The first outputs are logits: of each kind, and last of none."""
OFFSET, LENGTH, TOP = slice(CLASSES, CLASSES + 2), CLASSES + 2, CLASSES + 3
"""Of the pillar's road user: the way to its middle, away from the sensor and around it; the
logarithm of its length; and its height. All are in metres."""
OUTPUTS = TOP + 1

_HIDDEN = 64  # Channels of the first layer, and of the one before the outputs.
_WIDTHS = (32, 64, 64, 96, 96)  # Channels at each level.
_DEPTHS = (1, 1, 2, 1, 1)  # Convolutions at each level, on the way down.
_CHANNELS = 2 * lanes.SINGLES  # That the kernel computes at once.
_WIDE = 64  # Channels, from which a convolution gains by leaving out its inputs that are zero.
_LINKS = 4  # That it follows at once.
_BLOCK = 256  # Cells whose sums stay in the cache while every column is added to them.
_GRAIN = 256  # The fewest cells that are worth a thread.


class Layer(NamedTuple):
    name: str
    width: int
    links: str | None = None
    """The field of `Links` that it reads through. With None, it reads its own cell."""
    level: int = 0
    is_last: bool = False

    @property
    def columns(self) -> int:
        return {None: 1, "around": 9}.get(self.links, 4)


class Apply(Protocol[Values]):
    def __call__(self, layer: Layer, values: Values, onto: Values | None = None) -> Values:
        """The layer's sums, added to `onto`, and then through a ReLU unless it is the last."""


def forward(apply: Apply[Values], features: Values) -> Values:
    """Training and running differ only in `apply`."""
    values, skips = apply(Layer("first", _HIDDEN), features), []
    for level, (width, depth) in enumerate(zip(_WIDTHS, _DEPTHS, strict=True)):
        links = "children" if level else None
        values = apply(Layer(f"down{level}", width, links, level - 1), values)
        for index in range(depth):
            values = apply(Layer(f"around{level}-{index}", width, "around", level), values, values)
        skips.append(values)
    for level in reversed(range(LEVELS - 1)):
        values = apply(Layer(f"up{level}", _WIDTHS[level], "parents", level), values, skips[level])
        values = apply(Layer(f"merge{level}", _WIDTHS[level], "around", level), values, values)
    hidden = apply(Layer("hidden", _HIDDEN), values)
    return apply(Layer("last", OUTPUTS, is_last=True), hidden)


def shapes() -> dict[str, tuple[int, int, int]]:
    """Of each layer's weights: columns of its links, inputs and outputs."""
    found = {}

    def note(layer: Layer, values: int, onto: int | None = None) -> int:
        found[layer.name] = layer.columns, values, layer.width
        return layer.width

    forward(note, FEATURES)
    return found


@dataclass(frozen=True)
class Network:
    layers: Mapping[str, tuple[Singles, Singles]]
    """Weights and biases, as the kernel reads them."""

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> "Network":
        """The kernel checks no bounds, so the shapes are checked here."""
        layers = {}
        for name, (columns, inputs, outputs) in shapes().items():
            weights, biases = (
                arrays.get(f"{name}.{part}", np.ones(0)) for part in ("weight", "bias")
            )
            fits = (weights.shape, biases.shape) == ((columns * inputs, outputs), (1, outputs))
            if not (fits and np.isfinite(weights).all() and np.isfinite(biases).all()):
                raise DesnowError("does not hold a whole detector network")
            padding = (0, 0), (0, -outputs % _CHANNELS)
            channels = _CHANNELS
            if columns == 9 and outputs >= _WIDE:
                channels = outputs // math.ceil(outputs / _WIDE)
            split = np.pad(weights, padding).reshape(columns, inputs, -1, channels)
            packed = _aligned(split.transpose(0, 2, 1, 3))
            layers[name] = packed, np.pad(biases, padding)[0].astype(np.float32)
        return cls(layers)

    def __call__(self, features: Singles, links: Links, threads: int = 1) -> Singles:
        """(pillars, OUTPUTS)."""
        own = np.arange(len(features), dtype=np.int32).reshape(-1, 1)

        def apply(layer: Layer, values: Singles, onto: Singles | None = None) -> Singles:
            table = getattr(links, layer.links)[layer.level] if layer.links else own
            weights, biases = self.layers[layer.name]
            sums = np.empty((len(table), len(biases)), np.float32)
            floor, start = -np.inf if layer.is_last else 0.0, sums[:0] if onto is None else onto

            filled = _filled(values[:0] if weights.shape[3] == _CHANNELS else values)

            def span(a: int, b: int) -> None:
                _convolve(values, filled, table[a:b], weights, biases, start[a:b], floor, sums[a:b])

            share(span, len(table), threads, max(_GRAIN, len(table) // threads))
            return sums

        return forward(apply, features)[:, :OUTPUTS]


def _aligned(array: NDArray[Any]) -> Singles:
    """A copy from which no load straddles two lines of the cache."""
    room = np.empty(array.size + lanes.SINGLES, np.float32)
    start = -room.ctypes.data // room.itemsize % lanes.SINGLES
    room[start : start + array.size] = array.ravel()
    return room[start : start + array.size].reshape(array.shape)


@kernel
def _filled(values: Singles) -> Bytes:
    """For each cell: how many of its values are not zero, and then which those are."""
    filled = np.empty((len(values), values.shape[1] + 2), np.uint8)
    for cell in range(len(values)):
        count = 0
        for index in range(values.shape[1]):
            filled[cell, np.uint64(count + 1)] = index
            count += values[cell, index] > 0
        filled[cell, 0] = count
    return filled


@inline
def _sparse_link(values: Singles, filled: Bytes, weights: Singles, sums: Singles, at: int) -> None:
    """For three or four lanes of channels. A ReLU leaves some 60% of the values zero."""
    width, step = weights.shape[1], lanes.SINGLES
    a, b, c = lanes.load(sums, at), lanes.load(sums, at + step), lanes.load(sums, at + 2 * step)
    d = lanes.load(sums, at + width - step)
    for place in range(filled[0]):
        index = np.intp(filled[np.uint64(place + 1)])
        value, start = values[np.uint64(index)], index * width
        a = lanes.multiply_add(lanes.load(weights, start), value, a)
        b = lanes.multiply_add(lanes.load(weights, start + step), value, b)
        c = lanes.multiply_add(lanes.load(weights, start + 2 * step), value, c)
        if width == _WIDE:
            d = lanes.multiply_add(lanes.load(weights, start + 3 * step), value, d)
    lanes.store(sums, at + width - step, d)  # Of three lanes, the last then replaces this.
    lanes.store(sums, at, a)
    lanes.store(sums, at + step, b)
    lanes.store(sums, at + 2 * step, c)


@inline
def _add_to(sums: Singles, at: int, low: lanes.Lanes, high: lanes.Lanes) -> None:
    lanes.store(sums, at, lanes.load(sums, at) + low)
    lanes.store(sums, at + lanes.SINGLES, lanes.load(sums, at + lanes.SINGLES) + high)


@inline
def _four_links(values: Singles, links: Indices, weights: Singles, sums: Singles, at: int) -> None:
    """As many sums at once as stay in registers, which keeps the multipliers busy."""
    p, q, r, s = values[links[0, 0]], values[links[1, 0]], values[links[2, 0]], values[links[3, 0]]
    zero = lanes.repeat(np.float32(0))
    low = high = zero, zero, zero, zero
    for index in range(len(weights)):
        own, start = (p[index], q[index], r[index], s[index]), index * _CHANNELS
        low = lanes.add_products(low, lanes.load(weights, start), own)
        if lanes.eight_fit():
            high = lanes.add_products(high, lanes.load(weights, start + lanes.SINGLES), own)
    for index in range(0 if lanes.eight_fit() else len(weights)):
        own, start = (p[index], q[index], r[index], s[index]), index * _CHANNELS
        high = lanes.add_products(high, lanes.load(weights, start + lanes.SINGLES), own)
    _add_to(sums, links[0, 1] + at, low[0], high[0])
    _add_to(sums, links[1, 1] + at, low[1], high[1])
    _add_to(sums, links[2, 1] + at, low[2], high[2])
    _add_to(sums, links[3, 1] + at, low[3], high[3])


@kernel
def _convolve(
    values: Singles,
    filled: Bytes,
    table: Indices,
    weights: Singles,
    biases: Singles,
    onto: Singles,
    floor: float,
    results: Singles,
) -> None:
    width = len(biases)
    sums = np.zeros((_BLOCK + 1, width), np.float32)
    links = np.empty((_BLOCK + _LINKS, 2), np.int32)  # A row of values, and a place in sums.
    for first in range(0, len(table), _BLOCK):
        cells = min(_BLOCK, len(table) - first)
        for column in range(table.shape[1]):
            count = 0
            for cell in range(cells):
                links[count, 0], links[count, 1] = table[first + cell, column], cell * width
                count += links[count, 0] >= 0
            for spare in range(count, count + _LINKS):  # They add to a row that is never read.
                links[spare, 0], links[spare, 1] = 0, _BLOCK * width
            for part in range(weights.shape[1]):
                at = part * weights.shape[3]
                _add_links(values, filled, links, count, weights[column, part], sums, at)
        for cell in range(cells):
            for channel in range(0, width, lanes.SINGLES):
                at = cell * width + channel
                total = lanes.load(sums, at) + lanes.load(biases, channel)
                if len(onto):
                    total += lanes.load(onto, first * width + at)
                lanes.store(results, first * width + at, lanes.maximum(total, floor))
                lanes.store(sums, at, lanes.repeat(np.float32(0)))


@inline
def _add_links(
    values: Singles,
    filled: Bytes,
    links: Indices,
    count: int,
    weights: Singles,
    sums: Singles,
    at: int,
) -> None:
    if len(filled):
        for link in range(count):
            row = np.uint64(links[link, 0])
            _sparse_link(values[row], filled[row], weights, sums, links[link, 1] + at)
    else:
        for link in range(0, count, _LINKS):
            _four_links(values, links[link:], weights, sums, at)
