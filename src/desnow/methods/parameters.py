"""A method's parameters: dataclass fields annotated with their meaning and limits."""

import math
from dataclasses import dataclass, fields
from functools import cache
from numbers import Real
from os import PathLike, fspath
from types import NoneType
from typing import Any, Literal, get_args, get_origin, get_type_hints

from desnow.errors import DesnowError


@dataclass(frozen=True)
class About:
    """The annotation of a parameter, as in `Annotated[int, About("neighbours", low=1)]`."""

    meaning: str
    low: float = 0.0
    high: float = math.inf
    tuned: tuple[float, float] | None = None
    """The span in which `tune` searches. Without one, it leaves the parameter alone."""


@dataclass(frozen=True)
class Parameter:
    name: str
    kind: Any
    """int, float, bool, str or a Literal of strings."""
    optional: bool
    default: Any
    about: About

    def check(self, value: object) -> Any:
        """The value in the parameter's own type. Text, as from a command line, is parsed."""
        if value is None and self.optional:
            return None
        if get_origin(self.kind) is Literal:
            if isinstance(value, str) and value.lower() in get_args(self.kind):
                return value.lower()
            expected = " or ".join(get_args(self.kind))
        elif self.kind is bool:
            if str(value).lower() in ("true", "false"):
                return str(value).lower() == "true"
            expected = "true or false"
        elif self.kind is str:
            if isinstance(value, str | PathLike):
                return fspath(value)
            expected = "a name or a path"
        else:
            number, low, high = _as_number(value), self.about.low, self.about.high
            if math.isfinite(number) and low <= number <= high and number == self.kind(number):
                return self.kind(number)
            expected = "a whole number" if self.kind is int else "a number"
            expected += f" from {low:g} to {high:g}" if high < math.inf else f" of {low:g} or more"
        raise DesnowError(f"{self.name} must be {expected}, not {value!r}")


def _as_number(value: object) -> float:
    try:
        return float(value) if isinstance(value, str | Real) else math.nan
    except (ValueError, OverflowError):
        return math.nan


@cache
def parameters_of(method: type) -> dict[str, Parameter]:
    """The annotated fields of a method's class, by name."""
    hints = get_type_hints(method, include_extras=True)
    found = {}
    for field in fields(method):
        match get_args(hints[field.name]):
            case (kind, About() as about):
                optional = NoneType in get_args(kind)
                kind = get_args(kind)[0] if optional else kind
                found[field.name] = Parameter(field.name, kind, optional, field.default, about)
    return found
