"""From scans with boxes, and towns made in code, to a detector's weights with their card."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import numpy as np
from numpy.random import Generator

from desnow.datasets.boxes import BoxedFile
from desnow.datasets.reading import AS_STORED, ReadSettings
from desnow.datasets.semantic_kitti import spread_over
from desnow.errors import DesnowError, concerning
from desnow.io.weights import Weights, find_weights, read_weights
from desnow.objects.detector.model import CONFIG, NAME, Detector
from desnow.objects.detector.training import cutouts, mining, variants
from desnow.objects.detector.training.scenes import NONE, Scene
from desnow.objects.detector.training.sectors import TrainingSector
from desnow.objects.detector.training.task import DetectorTask
from desnow.simulation.town.city import MAKERS, City
from desnow.simulation.town.layout import make_stock
from desnow.training.run import Run, Trained
from desnow.training.state import halved, load_arrays, to_arrays
from desnow.training.trainer import fit

_log = logging.getLogger(__name__)

_FROM_NOTHING = (24_000, 6, 4e-3)  # Sectors, passes over them, and the peak learning rate.
_FINE_TUNING = (2400, 2, 1e-3)
_REAL_SHARE = 0.4  # Of the sectors, if there are real scans. They hold too few people for more.
_MOST_FIGURES = 2000  # Of each role.
_MOST_CUT_SCANS = 60  # That objects are cut from, which bounds the memory.


@dataclass(frozen=True)
class Sources:
    boxed: Sequence[BoxedFile] = ()
    reading: ReadSettings = AS_STORED
    sydney: Path | None = None
    unboxed: Sequence[Path] = ()


class _SectorMaker:
    """Makes scenes to learn from."""

    def __init__(self, sources: Sources, figures: int, seed: int, parent: Detector | None) -> None:
        random, self.seed = np.random.default_rng(seed), seed
        self.scenes: list[Scene] = []
        for file in sources.boxed:
            with concerning(file.path):
                self.scenes.append(Scene.of(file.read(sources.reading)))
        if self.scenes and all(each.kinds[each.owners].min() >= NONE for each in self.scenes):
            raise DesnowError(
                "no box of a road user holds a point; give them in the scans' frame and in metres"
            )
        if parent:
            for path in sources.unboxed:
                with concerning(path):
                    self.scenes.append(mining.without_boxes(path, sources.reading, parent))
            self.scenes = [mining.with_false_alarms(each, parent) for each in self.scenes]

        # A folder's scans are often of one place, so each counts for less the more there are.
        paths = [*(file.path for file in sources.boxed), *sources.unboxed]
        counts = Counter(path.parent for path in paths)
        self.odds = np.array([counts[path.parent] for path in paths]) ** -0.5
        self.odds /= self.odds.sum()
        real = list(cutouts.of_sydney(sources.sydney, random)) if sources.sydney else []
        for scene in spread_over(self.scenes, _MOST_CUT_SCANS):
            real += cutouts.of_scene(scene, random)
        self.stock, self.real = make_stock(random, figures, MAKERS), cutouts.stock_of(real)

    def _scenes(self, random: Generator) -> Iterator[Scene]:
        while True:
            town = City(random, self.stock, self.real)
            for heading in variants.headings(random):
                while self.scenes and random.random() < _REAL_SHARE:
                    scene = self.scenes[random.choice(len(self.odds), p=self.odds)]
                    yield variants.varied(scene, random, self.stock, self.real)
                yield variants.synthetic(town, heading, random)

    def sectors(self, count: int) -> list[TrainingSector]:
        """On one thread, since laying out a town is plain Python."""
        sectors, random = [], np.random.default_rng((self.seed, len(self.scenes)))
        for index, scene in enumerate(islice(self._scenes(random), count)):
            if index % 1000 == 0:
                _log.info("Making sectors: %d of %d", index, count)
            sectors.append(TrainingSector.of(scene))
        return sectors


def train_detector(sources: Sources, start: str | None, examples: int | None, run: Run) -> Trained:
    """On from the weights that `start` names, or else from nothing."""
    if sources.unboxed and not start:
        raise DesnowError("scans without boxes need weights to start from; give --from")
    usual, epochs, rate = _FINE_TUNING if start else _FROM_NOTHING
    examples, run, parent = examples or usual, run.with_default_epochs(epochs), _parent(start)
    boxed = spread_over(sources.boxed, run.most_scans)
    unboxed = spread_over(sources.unboxed, run.most_scans)
    sources, figures = replace(sources, boxed=boxed, unboxed=unboxed), min(examples, _MOST_FIGURES)
    maker = _SectorMaker(
        sources, figures, run.seed, Detector.from_weights(parent) if parent else None
    )

    task = DetectorTask(maker.sectors(examples), rate, run.seed)
    if parent:
        load_arrays(task.network, {name: parent.arrays[name] for name in task.network.state_dict()})
        task.fingerprint += parent.digest
    history = fit(task, run) or []
    arrays = halved(to_arrays(task.network.state_dict()))

    recipe = {"examples": examples, "sydney": bool(sources.sydney)}
    files = {"boxed": [each.name for each in boxed], "unboxed": [each.name for each in unboxed]}
    card = run.card(files, recipe, parent)
    return Weights(NAME, arrays, CONFIG, card), history


def _parent(start: str | None) -> Weights | None:
    if not start:
        return None
    path = find_weights(NAME, start)
    parent = read_weights(path, NAME)
    with concerning(path):
        Detector.from_weights(parent)
    return parent
