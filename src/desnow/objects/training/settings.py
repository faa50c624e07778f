"""Which object classifier to train, and the trainer that it needs."""

from dataclasses import dataclass
from typing import Any

from desnow.datasets.object_sets import ObjectSet
from desnow.errors import DesnowError, unknown
from desnow.objects.classifier import MODELS
from desnow.objects.ensemble import NAME
from desnow.objects.training.ensemble import train_ensemble
from desnow.papers.voxnet.classifier import ObjectDesign
from desnow.papers.voxnet.training import ObjectRecipe, train_object_network
from desnow.training.run import Run, Trained


@dataclass(frozen=True)
class ClassifierSettings:
    """The fields after `model` are for the networks alone. None keeps the report's value."""

    model: str = NAME
    voxel: float | None = None
    """In metres. With 0, each object is scaled to fit."""
    jitter: float | None = None
    scaling: float | None = None
    l2: float | None = None
    remove_outliers: bool = False

    def __post_init__(self) -> None:
        if self.model not in MODELS:
            raise unknown("model", self.model, MODELS)
        changed = self.remove_outliers or {self.voxel, self.jitter, self.scaling, self.l2} != {None}
        if self.model == NAME and changed:
            raise DesnowError(
                "the default classifier has its own input and views; only `epochs=` applies"
            )

    @property
    def design(self) -> ObjectDesign:
        voxel = ObjectDesign.voxel if self.voxel is None else self.voxel or None
        return ObjectDesign(self.model, voxel, self.remove_outliers)

    @property
    def recipe(self) -> ObjectRecipe:
        changes = {"jitter": self.jitter, "scaling": self.scaling, "l2": self.l2}
        given: dict[str, Any] = {name: value for name, value in changes.items() if value}
        return ObjectRecipe(anneal=self.model == "pointnet", **given)

    def train(self, objects: ObjectSet, run: Run) -> Trained:
        if self.model == NAME:
            return train_ensemble(objects, run)
        return train_object_network(objects, run, self.design, self.recipe)
