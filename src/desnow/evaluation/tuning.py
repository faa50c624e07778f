"""Fitting a method's parameters to labelled scans."""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from desnow.cloud import Mask
from desnow.datasets.metrics import Confusion
from desnow.datasets.semantic_kitti import Sample, check_has_snow
from desnow.errors import DesnowError
from desnow.geometry.scan import Scan
from desnow.methods.base import Method, checked_verdict
from desnow.methods.parameters import Parameter, parameters_of
from desnow.sensors.placement import located


@dataclass(frozen=True)
class Fit:
    method: Method
    f1: float


def tune(
    method: Method,
    samples: Sequence[Sample],
    *,
    trials: int,
    fixed: Collection[str] = (),
    seed: int = 0,
) -> Iterator[Fit]:
    """Search for the highest F1. Gives the starting point, then the best so far after each trial.

    F1 is a step function of parameters that trade off against each other. So each trial moves a
    few of them at once, by a random factor that shrinks as the search goes on.
    """
    free = [
        p for p in parameters_of(type(method)).values() if p.about.tuned and p.name not in fixed
    ]
    if not free:
        raise DesnowError(f"{method.name} has no parameter left to tune")
    scans = [_labelled_scan(sample, method) for sample in samples]
    check_has_snow(snow for _, _, snow in scans)

    def fit(candidate: Method) -> Fit:
        counts = (
            Confusion.of(checked_verdict(candidate, scan).snow[judged], snow)
            for scan, judged, snow in scans
        )
        return Fit(candidate, sum(counts, Confusion()).f1 or 0.0)

    random = np.random.default_rng(seed)
    best = fit(method)
    tried = {method}
    yield best
    for trial in range(trials):
        reach = 0.3 * (0.02 / 0.3) ** (trial / trials)
        moved = random.permutation(len(free))[: random.integers(1, 4)]
        changes = {
            free[i].name: _step(free[i], best.method, reach * random.normal()) for i in moved
        }
        candidate = replace(best.method, **changes)  # type: ignore[arg-type]
        if candidate not in tried:
            tried.add(candidate)
            best = max(best, fit(candidate), key=lambda result: result.f1)
        yield best


def _labelled_scan(sample: Sample, method: Method) -> tuple[Scan, Mask, Mask]:
    """The scan, its points that have a verdict, and which of those are snow."""
    cloud, snow = sample.read()
    scan = located(cloud, method.threads, unasked=method.finds_sensors)
    judged = scan.to_points(sample.judged())
    return scan, judged, scan.to_points(snow)[judged]


def _step(parameter: Parameter, method: Method, share: float) -> float:
    """A parameter's value, moved by a share of its span on a logarithmic scale."""
    assert parameter.about.tuned
    low, high = parameter.about.tuned
    value = max(getattr(method, parameter.name), low)
    moved = value * (high / low) ** share
    if parameter.kind is int:
        moved = math.ceil(moved) if share > 0 else math.floor(moved)
    return float(f"{min(max(moved, low), high):.3g}")
