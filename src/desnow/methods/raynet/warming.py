"""The kernels of raynet's features and networks, run on no points, and so without any index."""

import numpy as np

from desnow.compute.perceptron import Perceptron
from desnow.geometry.index.plan_grid import Ellipsoids, PlanGrid
from desnow.methods.raynet import features, ray_features, scan_features, shape_features
from desnow.methods.raynet.batches import ScanArrays


def warm_up_networks() -> None:
    """Those that a first scan needs last."""
    points, found, score = np.zeros(0, np.intp), np.zeros((0, 0), np.int32), np.zeros(0, np.float32)
    xyz, places = np.zeros((3, 3)), np.zeros((3, 0), np.float32)
    arrays = ScanArrays(xyz, xyz[0, :0], xyz, np.zeros(0, np.uint8), score)
    counts = scan_features.count_by_band(arrays.ranges, points)
    by_band = scan_features.of_isolation(counts, counts)
    rows = np.zeros((ray_features.COUNT, 0), np.float32)
    PlanGrid.of(places).counts(places, places, Ellipsoids.of(features.AROUND.values()))
    shape_features.describe(arrays, by_band, points, found, rows)
    sure_flakes = ray_features.count_sure_flakes(arrays, points)
    ray_features.describe(arrays, sure_flakes, by_band, points, found, found, rows)
    Perceptron([(np.zeros((1, len(rows)), np.float32), np.zeros(1, np.float32))]).probabilities(
        rows
    )
