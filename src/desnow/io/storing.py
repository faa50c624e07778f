"""Fitting a cloud's fields to what a format can hold, and saying what that costs."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from desnow.cloud import PointCloud, Rows, pack
from desnow.fields import AXES, find_field
from desnow.io.colour import Colour

NUMBER_TYPES = ("f4", "f8", "u1", "u2", "u4", "u8", "i1", "i2", "i4", "i8")
"""Those that PCD and LAS can store."""


@dataclass
class Storage:
    """The columns that a writer will store for a cloud."""

    cloud: PointCloud
    colour: Colour | None = None
    """What is stored in place of the cloud's own colour."""
    columns: dict[str, NDArray[Any]] = field(default_factory=dict)
    sources: dict[str, tuple[str, int]] = field(default_factory=dict)
    """For each column, its field, and the index of its first value there."""
    _order: Any = "="
    _held: set[str] = field(default_factory=set)
    _rounded: list[str] = field(default_factory=list)
    _renamed: list[str] = field(default_factory=list)

    def hold(self, source: str, name: str, dtype: DTypeLike, *, spread: bool = False) -> None:
        """Store a field under a name. `spread` gives each of its several values a column."""
        if self.colour and source in self.colour.sources:
            self._hold_colour(self.colour)
            return
        values = self.cloud.rows[source]
        with np.errstate(over="ignore", invalid="ignore"):
            stored = values.astype(dtype, copy=False)
            read_back = stored.astype(values.dtype, copy=False)
        if stored is not values and not np.array_equal(read_back, values, equal_nan=True):
            self._rounded.append(source)
        self._held.add(source)
        if spread and stored.ndim > 1:
            flat = stored.reshape(len(stored), int(np.prod(stored.shape[1:])))
            names = [self._add(f"{name}_{index}", part) for index, part in enumerate(flat.T)]
            self.sources |= {column: (source, index) for index, column in enumerate(names)}
            self._renamed.append(f"{source} as {names[0]} to {names[-1]}")
            return
        self.sources[name := self._add(name, stored)] = source, 0
        if find_field(name, (source,)) is None:
            self._renamed.append(f"{source} as {name}")

    def _hold_colour(self, colour: Colour) -> None:
        if self._held.issuperset(colour.sources):
            return
        self._held.update(colour.sources)
        self._rounded += colour.sources * colour.rounded
        names = [
            self._add(name, values.astype(values.dtype.newbyteorder(self._order)))
            for name, values in colour.columns.items()
        ]
        if any(find_field(name, colour.sources) is None for name in names):
            self._renamed.append(f"{', '.join(colour.sources)} as {', '.join(names)}")

    def hold_numbers(self, types: Collection[str], order: str, *, whole: Collection[str]) -> None:
        """Store every field of numbers under a name without spaces, in one of some types.

        A field of several values is spread over columns, unless it is among `whole`.
        """
        self._order = order
        # Other programs know the axes by their lower-case names alone.
        axes = {find_field(axis, self.cloud.fields): axis for axis in AXES}
        for source in self.cloud.fields:
            own = self.cloud.rows.dtype[source].base
            if own.kind in "fiub":
                kind = own.str[1:] if own.str[1:] in types else "u1" if own.kind == "b" else "f8"
                name = axes.get(source) or re.sub(r"\s", "_", source)
                self.hold(source, name, order + kind, spread=source not in whole)

    def _add(self, name: str, values: NDArray[Any]) -> str:
        while name in self.columns:
            name += "_"
        self.columns[name] = values
        return name

    def rows(self) -> Rows:
        layout = np.dtype([(name, v.dtype, v.shape[1:]) for name, v in self.columns.items()])
        return self.cloud.rows if layout == self.cloud.rows.dtype else pack(self.columns)

    def losses(self) -> list[str]:
        """What the format does to the fields, as in "cannot hold ring, time"."""
        dropped = [name for name in self.cloud.fields if name not in self._held]
        changes = (("cannot hold", dropped), ("rounds", self._rounded), ("stores", self._renamed))
        return [f"{verb} {', '.join(names)}" for verb, names in changes if names]
