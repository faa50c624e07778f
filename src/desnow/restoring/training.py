"""Training the restorer, with no labels: rays of clear scans are blocked at random."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from desnow.cloud import Floats, Mask, PointCloud, Singles
from desnow.compute.perceptron import Perceptron
from desnow.geometry.scan import Scan
from desnow.io.weights import Weights
from desnow.methods.raynet.method import Raynet
from desnow.restoring.blocking import in_gusts, in_snow, random_reach, some_of, with_flakes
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
from desnow.simulation.street import scan_random_street
from desnow.training import augmentation, thinning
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
# In the loss, against 1 for a right candidate: one that only misses, and one that is invented.
_COSTS = 0.6, 3.6
_MEMORY_COSTS = 0.6, 4.6  # Earlier scans offer more candidates to choose from.
# Simulated scans agree better than real ones, so a judge that has seen no others must be stricter.
_SIMULATED_COSTS, _SIMULATED_MEMORY_COSTS = (1.0, 4.0), (1.0, 14.0)
_STREET_SHARE = 0.3  # Of the examples, where there are real scans too.
_MEMORY_LAYERS = (
    32,
)  # Of the judge that has earlier scans, and builds on the first one's opinion.
_RAYS_PER_DRIVE = 4000  # At most.
_EXAMPLES_PER_DRIVE = 16  # That judge is smaller, and a drive takes longer to make.


def train_restorer(scans: Scans, examples: int | None, run: Run) -> Weights:
    """Train on the scans, if any, less their snow; and on streets made in code."""
    run, examples = run.with_default_epochs(_EPOCHS), examples or _EXAMPLES
    scans = scans.at_most(run.most_scans)
    clear = [example[~Raynet().detect(example.xyz)] for example in scans.examples()]

    def tabulate(random: Generator) -> Table:
        if clear and random.random() > _STREET_SHARE:
            example = augmentation.sparser(clear[int(random.integers(len(clear)))], random)
        else:
            street = scan_random_street(random)
            example = Example.of(street.cloud)
        return _block_rays(_varied(example, random), random)

    table = Table.of_examples(tabulate, examples, (run.seed,))
    _set_costs(table, *(_COSTS if clear else _SIMULATED_COSTS))
    judge = fit_perceptron(NAME, table, _LAYERS, run)
    with_memory = train_memory_judge(judge, scans, examples // _EXAMPLES_PER_DRIVE + 1, run)
    arrays = judge.to_arrays("judge") | with_memory.to_arrays(MEMORY_JUDGE)
    card = run.card({"scans": scans.names()}, {"examples": examples}) | {"scans": len(clear)}
    return Weights(NAME, arrays, {"features": FEATURES_VERSION}, card)


def train_memory_judge(alone: Perceptron, scans: Scans, drives: int, run: Run) -> Perceptron:
    """Train on those of the scans that are consecutive, and on drives made in code."""
    were_recorded: list[bool] = []

    def tabulate(random: Generator) -> Table:
        is_recorded = len(scans) and random.random() > _STREET_SHARE
        recorded = recorded_drive(scans, random) if is_recorded else None
        were_recorded.append(recorded is not None)
        present, *earlier = recorded or simulated_drive(random)
        reach = random_reach(random)
        blocked = in_snow(present, random)
        scan, snow, truths = with_flakes(present.scan, blocked, reach, present.snow)
        earlier = [
            each._replace(snow=in_snow(each, random) | (each.scan.ranges > reach))
            for each in earlier
        ]
        flakes = some_of(snow & (truths > 0), _RAYS_PER_DRIVE, random)
        found = propose_with_memory(scan, snow, flakes, EarlierScene(scan, earlier), alone)
        return _table(found, truths, found.ranges.ravel() > 0)

    table = Table.of_examples(tabulate, drives, (run.seed, 1))
    _set_costs(table, *(_MEMORY_COSTS if any(were_recorded) else _SIMULATED_MEMORY_COSTS))
    return fit_perceptron(f"{NAME} with memory", table, _MEMORY_LAYERS, run)


def _varied(example: Example, random: Generator) -> Example:
    """As vehicles give scans: from finer sensors, thinned, or around an origin a little off."""
    if random.random() < 0.1:
        example = example[augmentation.in_sector(example.xyz, 70, random)]
        example = augmentation.finer(example, random)
    turn = augmentation.rotation(random.uniform(0, 360), random.normal(0, 10))
    xyz: Floats = example.xyz @ turn.T
    xyz += random.normal(0, 0.05, 3) * (random.random() < 0.15)
    rows = np.arange(len(xyz))
    if random.random() < 0.15:
        xyz, rows = thinning.random_share(xyz, random.uniform(0.2, 0.8))
    elif random.random() < 0.1:
        xyz, rows = thinning.voxel_grid(xyz, random.uniform(0.05, 0.2))
    return augmentation.rescaled(replace(example[rows], xyz=xyz), random, 1.5)


def _block_rays(example: Example, random: Generator) -> Table:
    reach = random_reach(random)
    last = example.xyz[augmentation.echo_order(example.xyz) >= 0]
    whole = Scan(PointCloud.from_array(last if random.random() < 0.5 else example.xyz), threads=1)
    scan, snow, truths = with_flakes(whole, in_gusts(whole, random), reach)
    flakes = some_of(snow, _RAYS_PER_EXAMPLE, random)
    return _table(propose(scan, scan.rays, snow, flakes), truths, slice(None))


def _table(found: Candidates, truths: Singles, wanted: Mask | slice) -> Table:
    errors = abs(found.ranges - truths[found.points, None]).ravel()[wanted]
    return Table(found.features.T[wanted].copy(), errors < _RIGHT, errors.astype(np.float32))


def _set_costs(table: Table, missing: float, inventing: float) -> None:
    """Until now, the table's weights have held the candidates' errors."""
    table.weight[:] = np.select([table.weight > _INVENTED, table.truth], [inventing, 1], missing)
