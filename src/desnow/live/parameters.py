"""The settings that may change while the node runs."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

from desnow.errors import DesnowError
from desnow.methods.base import Method

_THRESHOLD = "threshold"


@dataclass(frozen=True)
class Limits:
    """The visibilities below which the status of the view is WARN, and ERROR."""

    visibility_warn: float
    visibility_error: float

    def __post_init__(self) -> None:
        if not 0 <= self.visibility_error <= self.visibility_warn <= 1:
            raise DesnowError(
                f"visibility_error ({self.visibility_error}) must be from 0 to visibility_warn "
                f"({self.visibility_warn}), which is at most 1"
            )


@dataclass
class Parameters:
    """One thread changes them, and the topics' threads read them for each scan."""

    method: Method
    limits: Limits

    def values(self) -> dict[str, float]:
        own = self.method.settings()
        return {name: own[name] for name in own.keys() & {_THRESHOLD}} | vars(self.limits)

    def change(self, changes: Mapping[str, Any]) -> None:
        """All of them, or else none."""
        known = self.values()
        for name, value in changes.items():
            if name not in known:
                raise DesnowError(
                    f"{name} cannot change while the node runs, so restart it. These can: "
                    f"{', '.join(known)}"
                )
            if isinstance(value, bool) or not isinstance(value, Real):
                raise DesnowError(f"{name} must be a number, not {value!r}")
        limits: dict[str, Any] = dict(changes)
        own = {name: limits.pop(name) for name in changes.keys() & {_THRESHOLD}}
        method = replace(self.method, **own) if own else self.method
        self.method, self.limits = method, replace(self.limits, **limits)
