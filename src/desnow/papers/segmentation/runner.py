"""A trained network, made fast for its device."""

from functools import lru_cache
from itertools import pairwise

import numpy as np
import torch
from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_eval, fuse_linear_bn_eval

from desnow.cloud import Singles
from desnow.errors import DesnowError, concerning
from desnow.io.weights import Stamp, Weights, read_weights
from desnow.papers.segmentation.batching import Batcher
from desnow.papers.segmentation.design import Design
from desnow.papers.segmentation.encoding import Input, build_network, encode, move, predict
from desnow.papers.segmentation.sensor import Measurements, SensorProfile
from desnow.training.devices import fast_dtype, find_device
from desnow.training.state import load_arrays

_LARGEST_BATCH = 8  # Scans. It bounds the memory, and the wait for the last of them.
_ROOM_FOR_A_SCAN = 3 << 30  # Cylinder3D takes 1 GB at its peak in 16 bits, and 2 GB in 32.


def load_network(weights: Weights) -> tuple[Design, SensorProfile, nn.Module]:
    try:
        design = Design.from_config(weights.config["design"])
        sensor = SensorProfile(**weights.config["sensor"])
        network = build_network(design)
    except (LookupError, TypeError, AttributeError) as error:
        raise DesnowError(f"does not describe a {weights.model} network") from error
    load_arrays(network, weights.arrays)
    return design, sensor, network.eval()


def _batch_size(device: torch.device) -> int:
    if device.type != "cuda":
        return 1
    room: int = torch.cuda.get_device_properties(device).total_memory // _ROOM_FOR_A_SCAN
    return min(max(room, 1), _LARGEST_BATCH)


class Runner:
    """Scans that threads bring at the same time share a batch."""

    def __init__(
        self, design: Design, network: nn.Module, device: torch.device, dtype: torch.dtype
    ) -> None:
        self.design, self.network, self.device, self.dtype = design, network, device, dtype
        self.batch_size = _batch_size(device)
        self._batcher = Batcher(self._run, self.batch_size)

    def probabilities(self, scan: Measurements) -> Singles:
        if not len(scan.xyz):
            return np.zeros(0, np.float32)
        encoded = encode(self.design, scan.xyz, scan.intensity)
        return encoded.decode(self._batcher(move(encoded.input, self.device)), len(scan.xyz))

    def _run(self, inputs: list[Input]) -> list[Singles]:
        with torch.inference_mode():
            together = predict(self.network, inputs, self.dtype).float().sigmoid().cpu().numpy()
        return np.split(
            together, np.cumsum([len(each.features) for each in inputs[:-1]], dtype=int)
        )


@lru_cache(maxsize=8)
def load_runner(
    stamp: Stamp, model: str, device_name: str, half: bool
) -> tuple[Weights, SensorProfile, Runner]:
    weights, device = read_weights(stamp[0], model), find_device(device_name)
    with concerning(stamp[0]):
        design, sensor, network = load_network(weights)
    dtype = fast_dtype(device) if half else torch.float32
    _fold_norms(network)
    network.to(device, dtype, memory_format=torch.channels_last)  # type: ignore[call-overload]
    return weights, sensor, Runner(design, network, device, dtype)


def _fold_norms(network: nn.Module) -> None:
    """A batch norm straight after a convolution or a linear layer becomes part of it."""
    for chain in [module for module in network.modules() if isinstance(module, nn.Sequential)]:
        for index, (layer, norm) in enumerate(pairwise(list(chain))):
            if isinstance(layer, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
                chain[index], chain[index + 1] = fuse_conv_bn_eval(layer, norm), nn.Identity()
            elif isinstance(layer, nn.Linear) and isinstance(norm, nn.BatchNorm1d):
                chain[index], chain[index + 1] = fuse_linear_bn_eval(layer, norm), nn.Identity()
