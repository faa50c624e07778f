"""The VoxNets and PointNet as classifiers: their input, and voting over rotations."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from desnow.cloud import Doubles, Floats
from desnow.errors import DesnowError
from desnow.geometry.boxes import Posed
from desnow.io.weights import Weights
from desnow.methods.filters import Sor
from desnow.papers.networks.pointnet import POINTS, PointNet
from desnow.papers.networks.voxnet import VoxNet
from desnow.papers.voxnet.occupancy import occupancy
from desnow.training.augmentation import rotation
from desnow.training.state import load_arrays

_VERSION = 1
_NOWHERE = (0, 0, 1e9)  # A row at the sensor would be set aside, and an object may lie around 0.


@dataclass(frozen=True)
class ObjectDesign:
    model: str
    voxel: float | None = 0.2
    """In metres, or None to scale each object to fit."""
    remove_outliers: bool = False
    votes: int = 12

    def build(self, classes: int) -> nn.Module:
        return PointNet(classes) if self.model == "pointnet" else VoxNet(self.model, classes)

    def prepare(self, xyz: Floats) -> Floats:
        """What is done once to an object, before any copy is made."""
        if self.remove_outliers:
            xyz = xyz[~Sor(threads=1).detect(xyz, origin=_NOWHERE)]
        return np.asarray(xyz - xyz.mean(axis=0), np.float32)

    def encode(self, xyz: Floats, shift: Floats | float = 0.0) -> NDArray[Any]:
        if self.model != "pointnet":
            return occupancy(xyz, self.voxel, shift)
        return xyz[np.arange(POINTS) * len(xyz) // POINTS].astype(np.float32)

    def to_config(self) -> dict[str, Any]:
        return {"version": _VERSION, "design": asdict(self)}


@dataclass(frozen=True)
class ObjectNetwork:
    classes: tuple[str, ...]
    design: ObjectDesign
    network: nn.Module

    @torch.inference_mode()
    def logits(self, encoded: Sequence[NDArray[Any]]) -> Tensor:
        logits: Tensor = self.network(torch.from_numpy(np.stack(encoded)))
        return logits

    def probabilities(self, objects: Sequence[Posed], threads: int = 1) -> Doubles:
        """The mean over evenly spaced headings. PyTorch has its own threads."""
        headings = np.linspace(0, 360, self.design.votes, endpoint=False)
        turns = [rotation(heading, 0).T.astype(np.float32) for heading in headings]
        votes = [
            self.logits([self.design.encode(xyz @ turn) for turn in turns]).softmax(dim=1).mean(0)
            for xyz in (self.design.prepare(each.xyz) for each in objects)
        ]
        return torch.stack(votes).double().numpy()


def load(weights: Weights) -> ObjectNetwork:
    if weights.config["version"] != _VERSION:
        raise DesnowError("describes a network that this desnow lacks; upgrade it")
    design, classes = ObjectDesign(**weights.config["design"]), tuple(weights.config["classes"])
    network = design.build(len(classes))
    load_arrays(network, weights.arrays)
    return ObjectNetwork(classes, design, network.eval())
