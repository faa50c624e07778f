"""From scans with boxes, and towns made in code, to a detector's weights with their card."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator

from desnow.datasets.boxes import BoxedFile
from desnow.datasets.reading import AS_STORED, ReadSettings
from desnow.datasets.semantic_kitti import spread_over
from desnow.errors import DesnowError, concerning
from desnow.io.weights import Weights, find_weights, read_weights
from desnow.objects.detector import pillars
from desnow.objects.detector.model import NAME, Detector
from desnow.objects.detector.training import cutouts, variants
from desnow.objects.detector.training.scenes import NONE, Scene
from desnow.objects.detector.training.sectors import TrainingSector
from desnow.objects.detector.training.task import DetectorTask
from desnow.simulation.draws import one_of
from desnow.simulation.town.layout import make_stock
from desnow.training.devices import fast_dtype, find_device
from desnow.training.run import Run, Trained
from desnow.training.state import halved, load_arrays, to_arrays
from desnow.training.trainer import fit

_log = logging.getLogger(__name__)

_FROM_NOTHING = (16_000, 8, 4e-3)  # Sectors, passes over them, and the peak learning rate.
_FINE_TUNING = (4000, 3, 1e-3)
_REAL_SHARE = 0.3  # Of the sectors, if there are real scans. They hold too few people for more.
_MOST_FIGURES = 2000  # Of each role.
_MOST_CUT_SCANS = 60  # That objects are cut from, which bounds the memory.


@dataclass(frozen=True)
class Sources:
    boxed: Sequence[BoxedFile] = ()
    reading: ReadSettings = AS_STORED
    sydney: Path | None = None


class _SectorMaker:
    """Makes scenes to learn from, each from its own random numbers."""

    def __init__(self, sources: Sources, figures: int, seed: int) -> None:
        random, self.seed, self.scenes = np.random.default_rng(seed), seed, []
        real = list(cutouts.of_sydney(sources.sydney, random)) if sources.sydney else []
        cut_from = spread_over(range(len(sources.boxed)), _MOST_CUT_SCANS)
        for index, file in enumerate(sources.boxed):
            with concerning(file.path):
                self.scenes.append(Scene.of(file.read(sources.reading)))
            if index in cut_from:
                real += cutouts.of_scene(self.scenes[-1], random)
        if self.scenes and all(each.kinds[each.owners].min() >= NONE for each in self.scenes):
            raise DesnowError(
                "no box of a road user holds a point; give them in the scans' frame and in metres"
            )
        self.stock, self.real = make_stock(random, figures), cutouts.stock_of(real)

    def _one(self, random: Generator) -> Scene:
        if self.scenes and random.random() < _REAL_SHARE:
            return variants.varied(one_of(random, self.scenes), random, self.stock, self.real)
        return variants.synthetic(random, self.stock, self.real)

    def sectors(self, count: int) -> list[TrainingSector]:
        """On one thread, since laying out a town is plain Python."""
        sectors = []
        for index in range(count):
            if index % 1000 == 0:
                _log.info("Making sectors: %d of %d", index, count)
            random = np.random.default_rng((self.seed, len(self.scenes), index))
            sectors.append(TrainingSector.of(self._one(random)))
        return sectors


def train_detector(sources: Sources, start: str | None, examples: int | None, run: Run) -> Trained:
    """On from the weights that `start` names, or else from nothing."""
    usual, epochs, rate = _FINE_TUNING if start else _FROM_NOTHING
    examples, run, parent = examples or usual, run.with_default_epochs(epochs), _parent(start)
    boxed = spread_over(sources.boxed, run.most_scans)
    figures = min(examples, _MOST_FIGURES)
    maker = _SectorMaker(Sources(boxed, sources.reading, sources.sydney), figures, run.seed)

    dtype = fast_dtype(find_device(run.device))  # Half precision would need its loss scaled.
    dtype = dtype if dtype == torch.bfloat16 else torch.float32
    task = DetectorTask(maker.sectors(examples), rate, run.seed, dtype)
    if parent:
        load_arrays(task.network, {name: parent.arrays[name] for name in task.network.state_dict()})
        task.fingerprint += parent.digest
    history = fit(task, run) or []
    arrays = halved(to_arrays(task.network.state_dict()))

    recipe = {"examples": examples, "sydney": bool(sources.sydney)}
    card = run.card({"boxed": [each.name for each in boxed]}, recipe, parent)
    return Weights(NAME, arrays, {"features": pillars.VERSION}, card), history


def _parent(start: str | None) -> Weights | None:
    if not start:
        return None
    path = find_weights(NAME, start)
    parent = read_weights(path, NAME)
    with concerning(path):
        Detector.from_weights(parent)
    return parent
