"""The statistical filters against pykdtree, SciPy and Open3D: from array to mask, in L2.

Everyone uses all cores. Peers get the points free of repeats, and their cheapest exact query.
"""

from functools import partial

import numpy as np
import open3d
from pykdtree.kdtree import KDTree
from scipy.spatial import cKDTree

import desnow
from benchmarks.common import SCANS, distinct, medians, print_header, print_row, raw_array, sized
from desnow.methods.intensity import intensity_scale

TARGETS = {"dror": 5, "ror": 5, "lior": 3, "dsor": 2, "sor": 2, "lior-dsor": 2, "lior-dror": 2}


def pykdtree_search(xyz):
    tree = KDTree(xyz)
    return lambda queries, k, bound: tree.query(queries, k, distance_upper_bound=bound)[0]


def scipy_search(xyz):
    tree = cKDTree(xyz, balanced_tree=False, compact_nodes=False)
    return lambda queries, k, bound: tree.query(queries, k, 0, 2, bound or np.inf, workers=-1)[0]


def open3d_search(xyz):
    index = open3d.core.nns.NearestNeighborSearch(open3d.core.Tensor.from_numpy(xyz))
    index.knn_index()

    def query(queries, k, bound):
        return np.sqrt(index.knn_search(open3d.core.Tensor.from_numpy(queries), k)[1].numpy())

    return query


def peer_filter(search, method, xyz, intensity):
    query = search(xyz)
    ranges = np.sqrt(np.einsum("ij,ij->i", xyz, xyz))

    def isolated(among, radius, neighbours):
        points = xyz[among]
        snow = np.zeros(len(xyz), bool)
        if len(points):
            bound = float(np.max(radius)) * 1.0001
            snow[among] = query(points, neighbours + 1, bound)[:, -1] > radius
        return snow

    among = slice(None)
    if method.name.startswith("lior"):
        dim = intensity <= method.intensity_threshold * intensity_scale(intensity) / 255
        candidates = dim | (ranges >= method.far_range)
        if method.name == "lior":
            return isolated(candidates, method.radius, method.min_neighbours)
        among = isolated(candidates, method.lior_radius, method.lior_min_neighbours)
    if method.name == "ror":
        return isolated(among, method.radius, method.min_neighbours)
    if method.name.endswith("dror"):
        radii = np.maximum(method.c * np.hypot(xyz[among, 0], xyz[among, 1]), method.min_radius)
        return isolated(among, radii, method.min_neighbours)
    spacing = np.einsum("ij->i", query(xyz, method.k + 1, None)) / method.k
    limit = spacing.mean() + method.s * spacing.std(ddof=1)
    if method.name == "sor":
        return spacing > limit
    snow = spacing >= limit * method.r * ranges
    return snow & among if method.name == "lior-dsor" else snow


def main():
    print_header("Scan", "Filter", "L2, ms", "L1, ms", "Fastest peer", "Peer, ms", "Ratio", "Goal")
    for sensor, path in sized(SCANS, {"nuScenes": SCANS["nuScenes"]}).items():
        rows = raw_array(path)
        points = distinct(rows)
        xyz, intensity = points[:, :3].copy(), points[:, 3].copy()
        legacy = open3d.geometry.PointCloud(open3d.utility.Vector3dVector(xyz))
        for name, target in TARGETS.items():
            l2, l1 = (desnow.load_method(name, distance=distance) for distance in ("l2", "l1"))
            peers = {
                "pykdtree": partial(peer_filter, pykdtree_search, l2, xyz, intensity),
                "SciPy": partial(peer_filter, scipy_search, l2, xyz, intensity),
                "Open3D": partial(peer_filter, open3d_search, l2, xyz, intensity),
            }
            expected = l2.detect(points)
            for peer in peers.values():  # Peers in float32 may round a borderline point.
                assert np.count_nonzero(peer() != expected) <= 1e-4 * len(points)
            if name == "sor":
                peers["Open3D's SOR"] = partial(legacy.remove_statistical_outlier, l2.k + 1, l2.s)
            ours = {"l2": partial(l2.detect, rows), "l1": partial(l1.detect, rows)}
            times = medians(ours | peers)
            fastest = min(peers, key=times.get)
            ratio = times[fastest] / times["l2"]
            print_row(
                sensor, name, times["l2"], times["l1"], fastest, times[fastest], ratio, target
            )


if __name__ == "__main__":
    main()
