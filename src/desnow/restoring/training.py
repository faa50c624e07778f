"""Training the restorer, with no labels: rays of clear scans are blocked at random."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from desnow.cloud import Floats, PointCloud
from desnow.geometry.scan import Scan
from desnow.io.weights import Weights
from desnow.methods.raynet.method import Raynet
from desnow.restoring.candidates import CANDIDATES
from desnow.restoring.restorer import FEATURES_VERSION, NAME, propose
from desnow.simulation.snowfall import gust_field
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
_INVENTING_COST = 3.0  # The weight of such a candidate in the loss, against 1 for the others.
_STREET_SHARE = 0.3  # Of the examples, where there are real scans too.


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
    judge = fit_perceptron(NAME, table, _LAYERS, run)
    card = run.card({"scans": scans.names()}, {"examples": examples}) | {"scans": len(clear)}
    return Weights(NAME, judge.to_arrays("judge"), {"features": FEATURES_VERSION}, card)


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
    """Whatever lies beyond a random reach becomes sky, which gives the sky true outlines."""
    reach = augmentation.log_uniform(random, 12, 400)
    last = example.xyz[augmentation.echo_order(example.xyz) >= 0]
    cloud = PointCloud.from_array(last if random.random() < 0.5 else example.xyz)
    whole = Scan(cloud, threads=1)
    directions = whole.tree.xyz / whole.ranges[:, None]
    chance = augmentation.log_uniform(random, 0.02, 0.4) * gust_field(directions, 1.0, random)
    # A flake more easily outshines a far surface.
    chance *= np.minimum(whole.ranges / np.median(whole.ranges), 4) ** random.uniform(0, 1.5)
    blocked = random.random(len(whole)) < chance
    # The other echoes of a blocked ray go with it, so that the last one is the truth.
    other = whole.rays.other_echoes()
    last_range = np.maximum(whole.ranges, whole.ranges[other])
    blocked = np.where(whole.ranges < last_range, blocked[other], blocked)
    kept = np.where(blocked, whole.ranges == last_range, whole.ranges < reach)

    xyz = np.where(blocked[:, None], directions * 0.2, whole.tree.xyz)[kept]
    truths = np.where(whole.ranges < reach, whole.ranges, np.inf)[kept]
    scan = Scan(PointCloud.from_array(xyz), threads=1)
    snow = scan.to_points(blocked[kept])
    flakes = np.sort(random.permutation(np.flatnonzero(snow))[:_RAYS_PER_EXAMPLE])
    found = propose(scan, scan.rays, snow, flakes)
    errors = abs(found.ranges.ravel() - scan.largest(truths)[found.points].repeat(CANDIDATES))
    costs = np.where(errors > _INVENTED, _INVENTING_COST, 1).astype(np.float32)
    return Table(found.features.T.copy(), errors < _RIGHT, costs)
