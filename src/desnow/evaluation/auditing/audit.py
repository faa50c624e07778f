"""The audit: witness each scan of a sequence, and score methods against that."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from copy import copy
from functools import partial
from itertools import chain, islice
from typing import NamedTuple

from desnow.batch.sequences import Entries, Entry
from desnow.cleaning.cleaner import Cleaner
from desnow.cloud import AUTO, Mask, PointCloud
from desnow.compute.threads import default_threads
from desnow.datasets.metrics import Confusion
from desnow.datasets.model_labels import LabelWriter
from desnow.errors import DesnowError, concerning
from desnow.evaluation.auditing.losses import with_losses_of
from desnow.evaluation.auditing.result import Audit, MethodAudit
from desnow.evaluation.auditing.windows import WINDOW, Indexed, Placed, Window, Windows, in_parallel
from desnow.evaluation.auditing.witnessing import Evidence
from desnow.methods.base import KeepAll, Method

_MOST_WORKERS = 4  # By default. Each holds about six scans with their indexes.
_LEAST_SNOW = 0.01  # Of the points. Under that, twigs and fences may make up most of it.


class _Outcome(NamedTuple):
    evidence: Evidence
    removed: dict[str, Mask]
    notes: list[str]


def run_audit(
    entries: Entries,
    methods: Mapping[str, Method],
    labels: LabelWriter | None = None,
    workers: int | None = None,
    watch: Callable[[Audit, Indexed, Evidence], None] | None = None,
) -> Audit:
    """Audit methods on a sequence. Its memory does not grow with the sequence's length.

    `watch` is called for each judged scan, with the audit so far.
    """
    if entries.total < WINDOW:
        raise DesnowError(f"an audit needs {WINDOW} consecutive scans, not {entries.total}")
    workers, rest = workers or min(default_threads(), _MOST_WORKERS), iter(entries.each)
    first = list(islice(rest, WINDOW))
    samples = list(_readable(first))
    origin = None if any(each.origin_is_given for each in samples) else AUTO
    windows = Windows(Cleaner(KeepAll(threads=1), origin=origin).settle(samples), workers)
    cleaners = {name: Cleaner(method).settle(samples) for name, method in methods.items()}

    audit = Audit({name: MethodAudit() for name in methods}, entries.total)
    notes, judge = Counter[str](), partial(_judged, cleaners)
    for window, outcome in in_parallel(judge, windows.over(chain(first, rest)), workers):
        assert outcome
        _add(audit, window.own, outcome)
        notes.update(outcome.notes)
        if labels:
            labels.write(window.own.indexed.witness.scan, *outcome.evidence)
        if watch:
            watch(audit, window.own.indexed, outcome.evidence)

    obstacles = _obstacles(windows, audit.scans)
    if not audit.snow + audit.scene:
        raise DesnowError("; ".join([_why_no_figure(audit), *obstacles]))
    audit.notes = [*entries.notes, *obstacles, *_doubts(audit)]
    audit.notes += [f"on {scans} of {audit.judged_scans} scans, {n}" for n, scans in notes.items()]
    return audit


def _readable(entries: Iterable[Entry]) -> Iterator[PointCloud]:
    for entry in entries:
        with suppress(DesnowError):  # It is reported when its turn comes.
            yield entry.read()


def _judged(cleaners: Mapping[str, Cleaner], window: Window) -> _Outcome:
    """Each method sees this scan alone."""
    own, outcome = window.own.indexed, _Outcome(window.evidence(), {}, [])
    for name, cleaner in cleaners.items():
        scan = copy(own.witness.scan)
        scan.notes = list(scan.notes)
        with concerning(own.name):
            outcome.removed[name] = cleaner.judge(scan).snow
        outcome.notes.extend(f"{name}: {note}" for note in scan.notes)
    return outcome


def _add(audit: Audit, placed: Placed, outcome: _Outcome) -> None:
    snow, scene = outcome.evidence
    judged = snow | scene
    audit.judged_scans += 1
    audit.points += len(snow)
    audit.snow += int(snow.sum())
    audit.scene += int(scene.sum())
    for name, removed in outcome.removed.items():
        own = audit.methods[name]
        own.counts += Confusion.of(removed[judged], snow[judged])
        own.removed_unjudged += int((removed & ~judged).sum())
        own.losses = with_losses_of(own.losses, placed, scene, removed)


def _obstacles(windows: Windows, scans: int) -> list[str]:
    counts = {
        "the motion from the scan before is unsure": windows.unsure_steps,
        "the points repeat those of the scan before": windows.repeated,
        f"reading failed, as in {windows.first_error}": windows.unreadable,
    }
    return [f"on {count:,} of {scans:,} scans, {what}" for what, count in counts.items() if count]


def _why_no_figure(audit: Audit) -> str:
    if audit.judged_scans:
        return "no point could be judged, so there is no figure. State the sensor's `origin=`"
    return (
        f"the scans cannot be registered, so there is no figure. It takes {WINDOW} in a row, of "
        "one drive; where the scene does not show the motion, give their poses too"
    )


def _doubts(audit: Audit) -> Iterator[str]:
    if left := audit.scans - audit.judged_scans:
        yield f"{left:,} of {audit.scans:,} scans were not judged; it takes {WINDOW} in a row"
    if audit.snow < _LEAST_SNOW * audit.points:
        yield "under 1% of the points are snow, so the scores are rough; go by the scene removed"
