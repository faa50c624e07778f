"""Training the restorer, with no labels: rays of clear scans are blocked at random."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from desnow.cloud import Mask, PointCloud, Singles
from desnow.compute.perceptron import Perceptron
from desnow.geometry.neighbours import PointIndices
from desnow.geometry.registration import Registered
from desnow.geometry.scan import Scan
from desnow.io.weights import Weights
from desnow.methods.raynet.method import Raynet
from desnow.restoring.candidates import Candidates
from desnow.restoring.drives import recorded_drive, simulated_drive
from desnow.restoring.earlier import EarlierScene
from desnow.restoring.restorer import (
    FEATURES_VERSION,
    MEMORY_JUDGE,
    NAME,
    propose,
    propose_with_memory,
)
from desnow.simulation.snowfall import gust_field
from desnow.simulation.street import scan_random_street
from desnow.training import augmentation as variants
from desnow.training.augmentation import Example
from desnow.training.fitting import Table, fit_perceptron
from desnow.training.run import Run
from desnow.training.unlabelled import Scans

_LAYERS = (64, 32)  # Hidden units: few, since every candidate of every flake goes through them.
_EXAMPLES = 2000  # Variants of the scans and streets, by default.
_EPOCHS = 12  # Passes over them, by default.
_RAYS_PER_EXAMPLE = 1500  # At most, so that a dense sensor does not outweigh the others.
_RIGHT = 0.2  # Metres from the true surface within which a candidate is right.
_INVENTED = 1.0  # Metres from it beyond which a candidate would be a false obstacle.
_INVENTING_COST = 3.0  # The weight of such a candidate in the loss, against 1 for the others.
_STREET_SHARE = 0.3  # Of the examples, where there are real scans too.
_MEMORY_LAYERS = (
    32,
)  # Of the judge that has earlier scans, and builds on the first one's opinion.
_RAYS_PER_DRIVE = 4000  # At most.
_FEWEST_BEHIND = 1000  # Echoes behind real flakes, for a scan to need no flakes of ours.
_EXAMPLES_PER_DRIVE = 16  # That judge is smaller, and a drive takes longer to make.


def train_restorer(scans: Scans, examples: int | None, run: Run) -> Weights:
    """Train on the scans, if any, less their snow; and on streets made in code."""
    run, examples = run.with_default_epochs(_EPOCHS), examples or _EXAMPLES
    some = scans.at_most(run.most_scans)
    clear = [example[~Raynet().detect(example.xyz)] for example in some.examples()]

    def tabulate(random: Generator) -> Table:
        if clear and random.random() > _STREET_SHARE:
            example = variants.thinned(clear[int(random.integers(len(clear)))], random)
        else:
            street = scan_random_street(random)
            example = Example.of(street.cloud)
        turn = variants.rotation(random.uniform(0, 360), random.normal(0, 10))
        example = replace(example, xyz=np.einsum("ij,kj->ik", example.xyz, turn))
        return _block_rays(variants.rescaled(example, random, 1.5), random)

    table = Table.of_examples(tabulate, examples, (run.seed,))
    judge = fit_perceptron(NAME, table, _LAYERS, run)
    with_memory = train_memory_judge(judge, scans, examples // _EXAMPLES_PER_DRIVE + 1, run)
    arrays = judge.to_arrays("judge") | with_memory.to_arrays(MEMORY_JUDGE)
    card = run.card({"scans": scans.names()}, {"examples": examples}) | {"scans": len(clear)}
    return Weights(NAME, arrays, {"features": FEATURES_VERSION}, card)


def train_memory_judge(alone: Perceptron, scans: Scans, drives: int, run: Run) -> Perceptron:
    """Train on those of the scans that are consecutive, and on drives made in code."""

    def tabulate(random: Generator) -> Table:
        is_recorded = len(scans) and random.random() > _STREET_SHARE
        drive = (recorded_drive(scans, random) if is_recorded else None) or simulated_drive(random)
        reach, (present, *earlier) = _reach(random), drive
        blocked = _in_snow(present, random)
        scan, snow, truths = _with_flakes(present.scan, blocked, reach, present.snow)
        earlier = [
            each._replace(snow=_in_snow(each, random) | (each.scan.ranges > reach))
            for each in earlier
        ]
        flakes = _some(snow & (truths > 0), _RAYS_PER_DRIVE, random)
        found = propose_with_memory(scan, snow, flakes, EarlierScene(scan, earlier), alone)
        return _table(found, truths, found.ranges.ravel() > 0)

    table = Table.of_examples(tabulate, drives, (run.seed, 1))
    return fit_perceptron(f"{NAME} with memory", table, _MEMORY_LAYERS, run)


def _block_rays(example: Example, random: Generator) -> Table:
    reach = _reach(random)
    last = example.xyz[variants.echo_order(example.xyz) >= 0]
    whole = Scan(PointCloud.from_array(last if random.random() < 0.5 else example.xyz), threads=1)
    scan, snow, truths = _with_flakes(whole, _in_gusts(whole, random), reach)
    flakes = _some(snow, _RAYS_PER_EXAMPLE, random)
    return _table(propose(scan, scan.rays, snow, flakes), truths, slice(None))


def _reach(random: Generator) -> float:
    """Whatever lies beyond it becomes sky, which gives the sky true outlines."""
    return variants.log_uniform(random, 12, 400)


def _in_gusts(scan: Scan, random: Generator) -> Mask:
    """The points whose rays are to be blocked."""
    directions = scan.tree.xyz / scan.ranges[:, None]
    chance = variants.log_uniform(random, 0.02, 0.4) * gust_field(directions, 1.0, random)
    # A flake more easily outshines a far surface.
    chance *= np.minimum(scan.ranges / np.median(scan.ranges), 4) ** random.uniform(0, 1.5)
    return random.random(len(scan)) < chance


def _in_snow(seen: Registered, random: Generator) -> Mask:
    """The same, in a drive. The echoes from behind real flakes show what snow truly hides."""
    behind = seen.snow[seen.scan.rays.other_echoes()] & ~seen.snow
    is_enough = np.count_nonzero(behind) > _FEWEST_BEHIND
    return seen.snow | (behind if is_enough else _in_gusts(seen.scan, random))


def _with_flakes(
    whole: Scan, blocked: Mask, reach: float, unknown: Mask | bool = False
) -> tuple[Scan, Mask, Singles]:
    """A scan with flakes on the blocked rays, its snow, and each ray's true range, or 0."""
    # The other echoes of a blocked ray go with it, so that the last one is the truth.
    other = whole.rays.other_echoes()
    last_range = np.maximum(whole.ranges, whole.ranges[other])
    blocked = np.where(whole.ranges < last_range, blocked[other], blocked)
    kept = np.where(blocked, whole.ranges == last_range, whole.ranges < reach)

    directions = whole.tree.xyz / whole.ranges[:, None]
    xyz = np.where(blocked[:, None], directions * 0.2, whole.tree.xyz)[kept]
    truths = np.where(unknown, 0, np.where(whole.ranges < reach, whole.ranges, np.inf))[kept]
    scan = Scan(PointCloud.from_array(xyz), threads=1)
    return scan, scan.to_points(blocked[kept]), scan.largest(truths)


def _some(points: Mask, most: int, random: Generator) -> PointIndices:
    return np.sort(random.permutation(np.flatnonzero(points))[:most])


def _table(found: Candidates, truths: Singles, wanted: Mask | slice) -> Table:
    errors = abs(found.ranges - truths[found.points, None]).ravel()[wanted]
    costs = np.where(errors > _INVENTED, _INVENTING_COST, 1).astype(np.float32)
    return Table(found.features.T[wanted].copy(), errors < _RIGHT, costs)
