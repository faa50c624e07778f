"""A method made of methods."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np

from desnow.cloud import Doubles, Mask, Singles
from desnow.errors import DesnowError
from desnow.geometry.scan import Scan
from desnow.methods.base import Method
from desnow.methods.parameters import About, Parameter
from desnow.methods.registry import MethodLike, make_method

Rule = Literal["unanimous", "majority", "weighted"]

_WEIGHT = Parameter("a vote's weight", float, False, None, About("a member's say"))


@dataclass(frozen=True, kw_only=True)
class Vote(Method):
    """Several methods' verdicts, counted. A tie keeps the point."""

    name = "vote"

    members: tuple[Method, ...]
    weights: tuple[float, ...] | None = None
    rule: Annotated[Rule, About("how the verdicts are counted")] = "majority"

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.members:
            raise DesnowError("a vote needs at least one method")
        if (self.rule == "weighted") != (self.weights is not None):
            raise DesnowError("a weighted vote needs weights, and the other rules take none")
        if self.weights is not None and not (
            len(self.weights) == len(self.members) and any(self.weights)
        ):
            raise DesnowError(f"give {len(self.members)} weights, one for each method, not all 0")

    def _share(self, verdicts: Iterable[Mask]) -> Doubles:
        weights = self.weights or [1.0] * len(self.members)
        return np.average(list(verdicts), axis=0, weights=weights)

    def decide(self, verdicts: Iterable[Mask]) -> Mask:
        """The outcome of the members' verdicts, given in their order."""
        # The margin keeps a tie such as 0.1 + 0.2 against 0.3 from being settled by rounding.
        return self._share(verdicts) > (1 - 1e-9 if self.rule == "unanimous" else 0.5 + 1e-9)

    def score_points(self, scan: Scan) -> Singles:
        """The share of the votes that call each point snow."""
        return self._share(each.detect_points(scan) for each in self.members).astype(np.float32)

    def detect_points(self, scan: Scan) -> Mask:
        return self.decide(each.detect_points(scan) for each in self.members)

    @property
    def scans_at_once(self) -> int | None:
        return max(filter(None, (member.scans_at_once for member in self.members)), default=None)

    def cards(self) -> list[Mapping[str, Any]]:
        return [card for member in self.members for card in member.cards()]

    def settings(self) -> dict[str, Any]:
        members = [{"method": member.name, **member.settings()} for member in self.members]
        return {**super().settings(), "members": members, "weights": self.weights}


def vote(
    methods: Iterable[MethodLike],
    rule: Rule = "majority",
    *,
    weights: Sequence[float] | None = None,
    threads: int | None = None,
) -> Method:
    """Join methods, or their names, by a unanimous, majority or weighted vote."""
    if isinstance(methods, str):
        raise DesnowError(f"a vote needs a list of methods, not the text {methods!r}")
    members = tuple(make_method(method) for method in methods)
    checked = None if weights is None else tuple(_WEIGHT.check(weight) for weight in weights)
    return Vote(members=members, rule=rule, weights=checked, threads=threads)
