"""The name and meaning of each feature, in the order of the rows that the kernels fill.

To add one, append it to its table, and write it last in its kernel. Weights name the features that
they read, so older ones ignore it. Never change or remove a feature.

A *neighbour* is one of the 8 nearest points in space, and a *ray* one of the 12 nearest in
direction. Logarithms are to base 2. A ray's *step* is the signed logarithm of its echo's range less
the point's, in units of 5 cm. A *score* is the shape network's probability.
"""

from collections.abc import Iterable, Mapping


def _each(numbers: Iterable[int], definitions: Mapping[str, str]) -> dict[str, str]:
    return {
        name.format(n=n): text.format(n=n) for n in numbers for name, text in definitions.items()
    }


SHAPE = {
    "range": "The logarithm of the range.",
    "isolated": "1 if the point has fewer than two others close by.",
    "spacing_1": "The logarithm of the distance to neighbour 1, over the range.",
    "along_ray_1": "How nearly the way to neighbour 1 follows the point's ray, as a cosine.",
}
for _group in ((2,), (3, 4), (5, 6, 7, 8)):
    SHAPE |= _each(_group, {"spacing_{n}": "As spacing_1, for neighbour {n}."})
    SHAPE |= _each(
        _group[-1:],
        {
            "along_ray_{n}": "As along_ray_1, averaged over {n} neighbours.",
            "isolated_{n}": "The share of {n} neighbours that are isolated.",
            "one_sided_{n}": "The length of the mean direction to {n} neighbours.",
            "spread_{n}": "The logarithm of how far {n} neighbours' directions are from one line.",
        },
    )
SHAPE |= {
    "behind": "The mean signed cosine between the ray and the ways to the neighbours.",
    "to_surface": "The logarithm of the distance to a neighbour that is not isolated, up to 4 m.",
    "narrowest": "The logarithm of the least squared angle between its ray and a neighbour's.",
    **_each(
        (4, 8),
        {
            "opposed_{n}": "The logarithm of how far any two of {n} neighbours are from opposite.",
            "aligned_{n}": "The logarithm of how far any two of {n} neighbours are from in line.",
        },
    ),
    "patch_size": "The logarithm of the trace of the neighbours' covariance.",
    "patch_area": "The logarithm of the trace of its adjugate, at unit size: low for a line.",
    "patch_volume": "The logarithm of its determinant, at unit size: low for a plane.",
    "off_patch": "The logarithm of the point's squared Mahalanobis distance from the neighbours.",
    "line_support": "How many more neighbours lie within 3.5 cm of the best line to one of them.",
    "isolation": "The logarithm of the odds that a point of the scan, within 25 m, is isolated.",
    "isolation_here": "The same, for the points at about the point's range.",
    "isolation_beyond": "The same, for the points up to three times as far away.",
}
"""What both networks read."""

_ANGLE = {"angle_{n}": "The logarithm of the angle to ray {n}."}
_STEP = {"step_{n}": "The step to ray {n}."}
_SCORE = {"score_{n}": "The mean score of {n} neighbours."}
_LEAST = {"least_score_{n}": "The least score among {n} neighbours."}
_RAY_GROUP = {
    "ray_score_{n}": "The mean score of the echoes of {n} rays.",
    "surface_beside_{n}": "The share of {n} rays that meet a surface within about 0.25 m of it.",
    "rays_one_sided_{n}": "The length of the mean direction to {n} rays, across the point's own.",
}
RAYS = {
    "logit": "The point's own score, as a logit.",
    **_each((1, 2), _SCORE),
    **_each((3,), _LEAST),
    **_each((4,), _SCORE),
    **_each((8,), _SCORE | _LEAST),
    "to_scored_surface": "The logarithm of the distance to a neighbour with a low score.",
    **_each((1, 2), _ANGLE | _STEP),
    **_each((3,), _ANGLE),
    **_each((4,), _ANGLE | _RAY_GROUP),
    **_each((1, 2, 3, 4), {"step_{n}_of_4": "Step {n} of 4 rays', counted from the lowest."}),
    **_each((8,), _ANGLE),
    **_each((12,), _ANGLE | _RAY_GROUP),
    **_each((1, 2, 3, 5, 7, 9, 12), {"step_{n}_of_12": "Step {n} of all, from the lowest."}),
    **_each((1, 2, 3, 5), {"step_size_{n}": "Size {n} of all the steps, from the smallest."}),
    "surface_step": "The mean step to the rays whose echoes have low scores.",
    "least_surface_step": "The size of the smallest step to such a ray.",
    "gentlest_slope": "The logarithm of the least change of range for each metre across the ray.",
    "sure_flakes": "The logarithm of the share of the scan that is surely snow.",
    "sure_flakes_here": "The same, for the flakes at about the point's range.",
    "sure_flakes_beyond": "The same, for the flakes that are farther away.",
    "thinness": "As isolation, counting only the isolated points with low scores.",
    "thinness_here": "The same, for the points at about the point's range.",
    "thinness_beyond": "The same, for the points up to three times as far away.",
}
"""What the ray network reads after those."""

VERSION_1 = {"shape": [*SHAPE][:34], "rays": [*SHAPE][:34] + [*RAYS][:43]}
"""What each network reads, in weights from before they named their features."""
