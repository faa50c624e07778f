"""The dense networks as ONNX."""

import json
import logging
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import torch
from torch import Tensor, nn

from desnow.errors import DesnowError, concerning, unknown
from desnow.geometry.scan import Scan
from desnow.io.atomic import atomic, check_apart, check_writable
from desnow.io.weights import find_weights, read_weights
from desnow.papers.networks.pillars import GridInput
from desnow.papers.segmentation.design import Design
from desnow.papers.segmentation.encoding import encode
from desnow.papers.segmentation.runner import load_network
from desnow.papers.segmentation.sensor import Measurements
from desnow.simulation.snowfall import simulate_snow
from desnow.simulation.street import scan_street

_DENSE = ("salsanext", "weathernet", "polarnet")
_TOLERANCE = 0.01  # In probability. Rounding alone stays far below it.


class _OneScan(nn.Module):
    """A grid network with plain tensors for inputs."""

    def __init__(self, network: nn.Module, shape: tuple[int, ...]) -> None:
        super().__init__()
        self.network, self.shape = network, shape

    def forward(self, features: Tensor, groups: Tensor, heights: Tensor, cells: Tensor) -> Any:
        return self.network(GridInput(features, groups, heights, cells, self.shape))


def export(model: str, name: str, target: Path, *, overwrite: bool) -> float:
    """Write a network, and give how far ONNX Runtime's probabilities differ on a new scan."""
    if model not in _DENSE:
        raise unknown("dense network", model, _DENSE)
    weights_file = find_weights(model, name)
    check_apart([weights_file], [target])
    check_writable(target, overwrite=overwrite)
    weights = read_weights(weights_file, model)
    with concerning(weights_file):
        design, _, network = load_network(weights)
    traced, shape = _inputs(design, seed=0)
    checked, _ = _inputs(design, seed=1)
    if shape:
        network = _OneScan(network, shape).eval()
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")  # The exporter's own deprecations.
        sizes = [{0: torch.export.Dim.DYNAMIC}] * len(traced) if shape else None
        program = torch.onnx.export(
            network,
            tuple(traced.values()),
            input_names=list(traced),
            output_names=["logits"],
            dynamic_shapes=sizes,
            dynamo=True,
            verbose=False,
        )
        expected = network(*checked.values()).sigmoid()
    assert program
    proto = program.model_proto
    for node in proto.graph.node:  # These would carry the exporting machine's paths.
        node.ClearField("metadata_props")
    proto.metadata_props.add(
        key="desnow", value=json.dumps({"config": weights.config, "card": weights.card})
    )
    content = proto.SerializeToString()

    session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
    (logits,) = session.run(None, {name: tensor.numpy() for name, tensor in checked.items()})
    difference = float((torch.from_numpy(np.asarray(logits)).sigmoid() - expected).abs().max())
    if not difference <= _TOLERANCE:
        raise DesnowError(
            f"ONNX Runtime's probabilities differ by {difference:.3g}; nothing was written"
        )
    with atomic(target, overwrite=overwrite) as partial:
        partial.write_bytes(content)
    return difference


def _inputs(design: Design, seed: int) -> tuple[dict[str, Tensor], tuple[int, ...] | None]:
    """A synthetic scan as the network's inputs by name, and the grid's shape if it has one."""
    scan = Measurements.of(Scan(simulate_snow(scan_street(seed).cloud, seed=seed).cloud))
    single = encode(design, scan.xyz, scan.intensity).input
    if isinstance(single, GridInput):
        return {name: getattr(single, name) for name in single._fields[:-1]}, single.shape
    return {"image": single.image().contiguous()}, None
