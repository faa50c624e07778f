"""The audit: witness each scan of a sequence, and score methods against that."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from copy import copy
from functools import partial
from itertools import chain, islice
from typing import NamedTuple

from desnow.cleaning.steps import CleanerSettings, settle
from desnow.cloud import AUTO, Mask, Placement
from desnow.compute.threads import default_threads
from desnow.datasets.metrics import Confusion
from desnow.datasets.model_labels import LabelWriter
from desnow.errors import DesnowError, concerning
from desnow.evaluation.auditing.losses import with_losses_of
from desnow.evaluation.auditing.result import Audit, MethodAudit
from desnow.evaluation.auditing.stretches import (
    IN_A_ROW,
    Indexed,
    Neighbourhood,
    Placed,
    Stretches,
    in_parallel,
)
from desnow.evaluation.auditing.witnessing import LIGHT_SNOW, Witnessed
from desnow.methods.base import KeepAll, Method
from desnow.stream.sources import Source
from desnow.stream.windows import readable

_MOST_WORKERS = 4  # By default. Each holds about six scans with their indexes.


class _Outcome(NamedTuple):
    evidence: Witnessed
    removed: dict[str, Mask]
    notes: list[str]


def run_audit(
    source: Source,
    methods: Mapping[str, Method],
    labels: LabelWriter | None = None,
    workers: int | None = None,
    watch: Callable[[Audit, Indexed, Witnessed], None] | None = None,
) -> Audit:
    """Audit methods on a sequence. Its memory does not grow with the sequence's length.

    `watch` is called for each judged scan, with the audit so far.
    """
    if source.total < IN_A_ROW:
        raise DesnowError(f"an audit needs {IN_A_ROW} consecutive scans, not {source.total}")
    workers, rest = workers or min(default_threads(), _MOST_WORKERS), iter(source.entries)
    first = list(islice(rest, IN_A_ROW))
    samples = list(readable(entry.read for entry in first))
    origin: Placement | None = None if any(each.origin_is_given for each in samples) else AUTO
    indexing = settle(CleanerSettings(KeepAll(threads=1), origin=origin), samples)
    stretches = Stretches(indexing, workers)
    for method in methods.values():  # It may refuse such a stream.
        settle(CleanerSettings(method), samples)

    audit = Audit({name: MethodAudit() for name in methods}, source.total)
    notes, judge = Counter[str](), partial(_judged, methods)
    for around, outcome in in_parallel(judge, stretches.over(chain(first, rest)), workers):
        assert outcome
        _add(audit, around.own, outcome)
        notes.update(outcome.notes)
        if labels:
            labels.write(around.own.indexed.witness.scan, *outcome.evidence[:2])
        if watch:
            watch(audit, around.own.indexed, outcome.evidence)

    obstacles = _obstacles(stretches, audit.scans)
    if not audit.snow + audit.scene:
        raise DesnowError("; ".join([_why_no_figure(audit), *obstacles]))
    audit.notes = [*source.notes, *obstacles, *_doubts(audit)]
    audit.notes += [f"on {scans} of {audit.judged_scans} scans, {n}" for n, scans in notes.items()]
    return audit


def _judged(methods: Mapping[str, Method], around: Neighbourhood) -> _Outcome:
    """Each method sees this scan alone."""
    own, outcome = around.own.indexed, _Outcome(around.evidence(), {}, [])
    for name, method in methods.items():
        scan = copy(own.witness.scan)
        scan.notes = list(scan.notes)
        with concerning(own.name):
            outcome.removed[name] = method.judge(scan).snow
        outcome.notes.extend(
            note if note.startswith(f"{name} ") else f"{name}: {note}" for note in scan.notes
        )
    return outcome


def _add(audit: Audit, placed: Placed, outcome: _Outcome) -> None:
    snow, scene, moving, _, in_open_air = outcome.evidence
    judged = snow | scene
    audit.judged_scans += 1
    audit.points += len(snow)
    audit.snow += int(snow.sum())
    audit.scene += int(scene.sum())
    audit.moving += int(moving.sum())
    audit.in_open_air += int(in_open_air.sum())
    for name, removed in outcome.removed.items():
        own = audit.methods[name]
        own.counts += Confusion.of(removed[judged], snow[judged])
        own.removed_unjudged += int((removed & ~judged).sum())
        own.moving_removed += int((removed & moving).sum())
        own.left_in_open_air[placed.indexed.number] = int((in_open_air & ~removed).sum())
        own.losses = with_losses_of(own.losses, placed, outcome.evidence, removed)


def _obstacles(stretches: Stretches, scans: int) -> list[str]:
    counts = {
        "the motion from the scan before is unsure": stretches.unsure_steps,
        "the points repeat those of the scan before": stretches.repeated,
        f"reading failed, as in {stretches.first_error}": stretches.unreadable,
    }
    return [f"on {count:,} of {scans:,} scans, {what}" for what, count in counts.items() if count]


def _why_no_figure(audit: Audit) -> str:
    if audit.judged_scans:
        return "no point could be judged, so there is no figure. State the sensor's `origin=`"
    return (
        f"the scans cannot be registered, so there is no figure. It takes {IN_A_ROW} in a row, of "
        "one drive; where the scene does not show the motion, give their poses too"
    )


def _doubts(audit: Audit) -> Iterator[str]:
    if left := audit.scans - audit.judged_scans:
        yield f"{left:,} of {audit.scans:,} scans were not judged; it takes {IN_A_ROW} in a row"
    if not audit.snowing:
        yield "no snowfall was witnessed, so only what the methods removed counts"
    elif audit.snow < LIGHT_SNOW * audit.points:
        yield "under 1% of the points are snow, so the scores are rough; go by the scene removed"
