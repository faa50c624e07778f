"""A method made of methods."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np

from desnow.cloud import Mask
from desnow.errors import DesnowError
from desnow.geometry.scan import Scan
from desnow.methods.base import Method, Verdict, checked_verdict, view_for
from desnow.methods.parameters import About, Parameter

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
        if self.weights is not None:
            object.__setattr__(self, "weights", tuple(map(_WEIGHT.check, self.weights)))
        if not self.members:
            raise DesnowError("a vote needs at least one method")
        if (self.rule == "weighted") != (self.weights is not None):
            raise DesnowError("a weighted vote needs weights, and the other rules take none")
        if self.weights is not None and not (
            len(self.weights) == len(self.members) and any(self.weights)
        ):
            raise DesnowError(f"give {len(self.members)} weights, one for each method, not all 0")

    def count(self, masks: Iterable[Mask]) -> Verdict:
        """The outcome of the members' masks, given in their order. A score is a share of votes."""
        shares = np.average(list(masks), axis=0, weights=self.weights or [1.0] * len(self.members))
        # The margin keeps a tie such as 0.1 + 0.2 against 0.3 from being settled by rounding.
        needed = 1 - 1e-9 if self.rule == "unanimous" else 0.5 + 1e-9
        return Verdict(shares > needed, shares.astype(np.float32))

    def verdict_on(self, scan: Scan) -> Verdict:
        views = ((each, view_for(each, scan)) for each in self.members)
        verdicts = (checked_verdict(each, own).carried(own, scan) for each, own in views)
        return self.count(verdict.snow for verdict in verdicts)

    def detect_points(self, scan: Scan) -> Mask:
        return self.verdict_on(scan).snow

    @property
    def finds_sensors(self) -> bool:
        return any(member.finds_sensors for member in self.members)

    @property
    def scans_at_once(self) -> int | None:
        return max(filter(None, (member.scans_at_once for member in self.members)), default=None)

    def cards(self) -> list[Mapping[str, Any]]:
        return [card for member in self.members for card in member.cards()]

    def settings(self) -> dict[str, Any]:
        members = [{"method": member.name, **member.settings()} for member in self.members]
        return {**super().settings(), "members": members, "weights": self.weights}
