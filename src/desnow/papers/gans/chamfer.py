"""How far two clouds lie from each other."""

from desnow.cloud import Doubles, Floats
from desnow.geometry.index.places import nearest_to
from desnow.geometry.index.tree import build_tree


def distances_to(targets: Floats, queries: Floats) -> Doubles:
    """Each query's distance from its nearest target."""
    return nearest_to(build_tree(targets), queries)[1][:, 0]


def chamfer_distance(first: Floats, second: Floats) -> float:
    """The mean distance to the other cloud, averaged over both directions."""
    return float(distances_to(first, second).mean() + distances_to(second, first).mean()) / 2
