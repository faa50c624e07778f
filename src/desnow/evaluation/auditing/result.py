"""What an audit gives."""

from dataclasses import dataclass, field
from typing import Any

from desnow.datasets.metrics import Confusion, percent
from desnow.evaluation.auditing.losses import Loss


@dataclass
class MethodAudit:
    """One method's part of an `Audit`."""

    counts: Confusion = field(default_factory=Confusion)
    """Over the points that were judged. It has the `precision`, `recall` and `f1`, in percent."""
    removed_unjudged: int = 0
    """How many points it removed that could not be judged."""
    losses: list[Loss] = field(default_factory=list)
    """The real things that lost most, the largest loss first."""

    @property
    def scene_removed(self) -> float | None:
        """The percentage of the witnessed scene that it removed."""
        return percent(self.counts.false_positives, self.counts.points - self.counts.snow)

    @property
    def unjudged(self) -> float | None:
        """The percentage of what it removed that could not be judged."""
        judged = self.counts.true_positives + self.counts.false_positives
        return percent(self.removed_unjudged, self.removed_unjudged + judged)

    def as_dict(self) -> dict[str, Any]:
        """As `desnow audit --json` prints it."""
        return {
            **self.counts.as_dict(),
            "scene_removed": self.scene_removed,
            "unjudged": self.unjudged,
            "losses": [loss.as_dict() for loss in self.losses],
        }


@dataclass
class Audit:
    """The result of `desnow.audit`. Its figures are estimates, from model-made labels."""

    methods: dict[str, MethodAudit]
    """By each method's name."""
    scans: int
    """How many scans there were."""
    judged_scans: int = 0
    """How many of them were registered to enough others. All counts are of these."""
    points: int = 0
    """Their distinct rows."""
    snow: int = 0
    """How many of those are witnessed snow."""
    scene: int = 0
    """How many are witnessed scene."""
    notes: list[str] = field(default_factory=list)
    """What a reader of the figures should know."""

    @property
    def unjudged(self) -> float | None:
        """The percentage of the points that are neither witnessed snow nor witnessed scene."""
        return percent(self.points - self.snow - self.scene, self.points)

    def as_dict(self) -> dict[str, Any]:
        """Put the whole audit into plain values.

        Returns:
            What `desnow audit --json` prints.
        """
        names = ("scans", "judged_scans", "points", "snow", "scene", "unjudged", "notes")
        return {
            "labels": "model-made",
            **{name: getattr(self, name) for name in names},
            "methods": {name: each.as_dict() for name, each in self.methods.items()},
        }
