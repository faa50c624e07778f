"""What an audit gives."""

from dataclasses import dataclass, field
from typing import Any

from desnow.datasets.metrics import Confusion, percent
from desnow.evaluation.auditing.losses import Loss

_FEWEST_FLAKES = 10  # In open air, in a scan. Clear scans give a few by mistake.


@dataclass
class MethodAudit:
    """One method's part of an `Audit`."""

    counts: Confusion = field(default_factory=Confusion)
    """Over the points that were judged. It has the `precision`, `recall` and `f1`, in percent."""
    removed_unjudged: int = 0
    """How many points it removed that could not be judged."""
    losses: list[Loss] = field(default_factory=list)
    """The real things that lost most, the largest loss first."""
    moving_removed: int = 0
    """How many points it removed from solid things that move. They are among the unjudged."""
    left_in_open_air: dict[int, int] = field(default_factory=dict)
    """By each judged scan's number: the flakes that it left over 0.5 m from everything real."""

    @property
    def scene_removed(self) -> float | None:
        """The percentage of the witnessed scene that it removed."""
        return percent(self.counts.false_positives, self.counts.points - self.counts.snow)

    @property
    def unjudged(self) -> float | None:
        """The percentage of what it removed that could not be judged."""
        judged = self.counts.true_positives + self.counts.false_positives
        return percent(self.removed_unjudged, self.removed_unjudged + judged)

    @property
    def mean_left(self) -> float:
        """The flakes that it left in open air in a scan, on average."""
        return sum(self.left_in_open_air.values()) / max(len(self.left_in_open_air), 1)

    @property
    def most_left(self) -> int:
        """The same in its worst scan."""
        return max(self.left_in_open_air.values(), default=0)

    @property
    def clear_scans(self) -> float | None:
        """The percentage of the scans in which it left none."""
        counts = list(self.left_in_open_air.values())
        return percent(counts.count(0), len(counts))

    def as_dict(self) -> dict[str, Any]:
        """As `desnow audit --json` prints it."""
        return {
            **self.counts.as_dict(),
            "scene_removed": self.scene_removed,
            "unjudged": self.unjudged,
            "moving_removed": self.moving_removed,
            "left_in_open_air": {str(scan): left for scan, left in self.left_in_open_air.items()},
            **{name: getattr(self, name) for name in ("mean_left", "most_left", "clear_scans")},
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
    moving: int = 0
    """How many of the others lie on solid things that move."""
    in_open_air: int = 0
    """How many of the witnessed snow stand over 0.5 m from everything real."""
    notes: list[str] = field(default_factory=list)
    """What a reader of the figures should know."""

    @property
    def unjudged(self) -> float | None:
        """The percentage of the points that are neither witnessed snow nor witnessed scene."""
        return percent(self.points - self.snow - self.scene, self.points)

    @property
    def snowing(self) -> bool:
        """Whether snow fell. If not, what passed for it is twigs, and the scores mean nothing."""
        return self.in_open_air >= max(_FEWEST_FLAKES * self.judged_scans, self.snow / 2, 1)

    def as_dict(self) -> dict[str, Any]:
        """Put the whole audit into plain values.

        Returns:
            What `desnow audit --json` prints.
        """
        names = ("scans", "judged_scans", "points", "snow", "scene", "moving", "in_open_air")
        return {
            "labels": "model-made",
            **{name: getattr(self, name) for name in (*names, "snowing", "unjudged", "notes")},
            "methods": {name: each.as_dict() for name, each in self.methods.items()},
        }
