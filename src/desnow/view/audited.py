"""Choosing and labelling the scans to show by an audit."""

from collections.abc import Mapping, Sequence
from itertools import zip_longest

from desnow.datasets.model_labels import SNOW, UNJUDGED, classes
from desnow.evaluation.auditing.audit import run_audit
from desnow.evaluation.auditing.result import Audit
from desnow.evaluation.auditing.stretches import Indexed
from desnow.evaluation.auditing.witnessing import Witnessed
from desnow.methods.base import Method
from desnow.stream.sources import Source
from desnow.view.labels import Labels


def audited(
    source: Source, methods: Mapping[str, Method], spread: Sequence[int]
) -> tuple[Audit, dict[int, Labels]]:
    """The audit, and its labels for as many scans as are in `spread`, by their numbers.

    The scans in which the methods lost most come first, and those of `spread` fill the rest.
    """
    kept: dict[int, Labels] = {}

    def watch(audit: Audit, indexed: Indexed, evidence: Witnessed) -> None:
        snow, rows = evidence.snow, indexed.witness.scan.to_rows
        values = rows(classes(snow, snow | evidence.scene))
        kept[indexed.number] = Labels(values, (SNOW,), UNJUDGED, rows(evidence.in_open_air))
        for number in set(kept) - {*_worst_first(audit), *spread, min(kept)}:
            del kept[number]

    audit = run_audit(source, methods, watch=watch)
    wanted = dict.fromkeys(n for n in (*_worst_first(audit), *spread, *kept) if n in kept)
    return audit, {number: kept[number] for number in sorted(list(wanted)[: len(spread)])}


def _worst_first(audit: Audit) -> list[int]:
    """Each method's largest loss, then each one's second, and so on.

    What moves comes last, since it is not judged, and so makes no worst spot.
    """
    lists = (
        sorted(own.losses, key=lambda loss: loss.kind == "moving") for own in audit.methods.values()
    )
    ranks = zip_longest(*lists)
    return [loss.number for rank in ranks for loss in rank if loss]
