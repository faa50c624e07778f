"""An audit's tables and verdicts, as both the command and the page give them."""

from typing import NamedTuple

from desnow.evaluation.auditing.result import Audit, MethodAudit

Cell = float | int | None

BLIND_SPOT = (
    "A thing that moves and returns only a few of the rays looks like snow to the audit, "
    "so its loss is not reported."
)


class Table(NamedTuple):
    columns: list[str]
    rows: dict[str, list[Cell]]
    """By each method's name."""


def scores(audit: Audit) -> Table:
    """In percent. Without snowfall, precision, recall and F1 are left empty."""
    rows: dict[str, list[Cell]] = {}
    for name, own in audit.methods.items():
        found = (own.counts.precision, own.counts.recall, own.counts.f1)
        rows[name] = [*(found if audit.snowing else [None] * 3), own.scene_removed, own.unjudged]
    return Table(["Precision", "Recall", "F1", "Scene removed", "Removals not judged"], rows)


def left_in_open_air(audit: Audit) -> Table:
    rows: dict[str, list[Cell]] = {
        name: [own.mean_left, own.most_left, own.clear_scans] for name, own in audit.methods.items()
    }
    return Table(["In a scan", "In the worst scan", "Clear scans, %"], rows)


def verdicts(audit: Audit) -> dict[str, str]:
    """For each method, what to say after its name."""
    return {name: f"{_snow(audit, own)} {_things(own)}" for name, own in audit.methods.items()}


def _snow(audit: Audit, own: MethodAudit) -> str:
    if not audit.snowing:
        return "had no snowfall to remove."
    return (
        f"removed {own.counts.recall:.1f}% of the snow, and left {own.mean_left:,.1f} flakes a scan"
        " in open air."
    )


def _things(own: MethodAudit) -> str:
    standing, moving = own.counts.false_positives, own.moving_removed
    if not standing + moving:
        return "It removed nothing that was witnessed as real."
    points = f"It removed {standing:,} of the points that stand and {moving:,} of those that move"
    losses = [each for each in own.losses if each.kind != "own vehicle"]
    if not losses:
        return f"{points}, but never five from one thing around the vehicle."
    worst = next((each for each in losses if not each.in_gust), losses[0])
    doubt = ", but that may be the core of a gust" * worst.in_gust
    return (
        f"{points}. A {worst.kind} thing lost {worst.removed:,} of its {worst.witnessed:,} points "
        f"in {worst.scan}{doubt}."
    )
