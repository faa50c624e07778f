"""The name and meaning of each feature, in the order of the rows that the kernels fill.

To add one, append it to its table, and write it last in the code that fills that table.
Weights name the features that they read, so older ones ignore it. Never change or remove a feature.

A *neighbour* is one of the 8 nearest points in space, and a *ray* one of the 12 nearest in
direction. Logarithms are to base 2. A ray's *step* is the signed logarithm of its echo's range less
the point's, in units of 5 cm. A *score* is the shape network's probability. A *count* is the
natural logarithm of a quarter plus the points in an `Ellipsoid`.
"""

from collections.abc import Iterable, Mapping

from desnow.geometry.index.plan_grid import Ellipsoid
from desnow.geometry.index.totals import Window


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
"""What the ray network reads of a point's exact neighbours, and the first too unless it screens."""

GAPS = {
    **{name: SHAPE[name] for name in ("range", "isolated")},
    **_each((1, 2, 4), {"gap_{n}": "As spacing_{n}, among the points that are stored around it."}),
    "gaps_along_ray": "As along_ray_4, for those.",
    "gaps_in_line": "The logarithm of how far any two of those are from a line through the point.",
    "gaps_isolated": "As isolated_4, for those.",
    **{name: SHAPE[name] for name in ("isolation", "isolation_here", "isolation_beyond")},
}
"""What a screen reads in their place."""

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

_CLOSE, _NEAR = Window(-0.1, 0.1, -0.3, 0.3), Window(-0.4, 0.4, -0.45, 0.45)
_WIDE, _ABOVE = Window(-1.5, 1.5, -0.45, 0.45), Window(-1.5, 1.5, 0.7, 2.0)
_BELOW = Window(-0.15, 0.15, -1.0, -0.3)
WINDOWS = {
    "dense": {
        "own": Window(-0.03, 0.03, -0.03, 0.03),
        "close": _CLOSE,
        "near": _NEAR,
        "wide": _WIDE,
        "below": _BELOW,
    },
    "isolated": {"close": _CLOSE, "near": _NEAR, "above": _ABOVE},
    "plan": {
        "column": Window(-0.05, 0.05, -0.07, 0.07),
        "slab": Window(-0.2, 0.2, -0.12, 0.12),
        "before": Window(-0.2, 0.2, -0.7, -0.25),
        "behind": Window(-0.2, 0.2, 0.25, 0.7),
        "sheet": Window(-0.9, 0.9, -0.12, 0.12),
        "room": Window(-0.9, 0.9, -0.9, 0.9),
    },
}
"""In three grids: the dense points and the isolated ones by direction, and the latter from above.

The scene shows through snow, but a dark thing swallows the rays that it does not return. Points
beyond 25 m count as dense.
"""


def _in_windows(grids: Mapping[str, Mapping[str, Window]]) -> dict[str, str]:
    return {
        f"{what}_{grid}_{name}": text
        for grid, windows in grids.items()
        for name in windows
        for what, text in (
            ("density_of", "The logarithm of the window's points in a cell."),
            ("depth_of", "About their mean depth, less the point's: see `Totals`."),
        )
    }


SURROUNDINGS = {
    "elevation": "The sine of the point's elevation.",
    "height": "Metres above the lowest tenth of the scan's near points, from −1 to 4.",
    **_in_windows(WINDOWS),
}
"""What both networks read first, if the first is a screen."""

_FAR = {
    "person": Window(-0.22, 0.22, -0.8, 0.1),
    "car": Window(-0.9, 0.9, -0.7, 0.3),
    "ring": Window(-1e3, 1e3, -0.45, 0.45),
    "air": Window(-1e3, 1e3, 0.7, 2.5),
}
FAR_WINDOWS = {
    "dense": {"above": _ABOVE, **_FAR},
    "isolated": {"wide": _WIDE, "below": _BELOW, **_FAR},
    "plan": {
        "near_left": Window(-0.9, -0.2, -0.8, -0.15),
        "far_left": Window(-0.9, -0.2, 0.15, 0.8),
        "near_right": Window(0.2, 0.9, -0.8, -0.15),
        "far_right": Window(0.2, 0.9, 0.15, 0.8),
        "well_before": Window(-1.0, 1.0, -4.0, -1.2),
        "well_behind": Window(-1.0, 1.0, 1.2, 4.0),
        "sector": Window(-4.0, 4.0, -0.6, 0.6),
        "ring": Window(-1e3, 1e3, -1.0, 1.0),
    },
}
AROUND = {
    "ball": Ellipsoid(0.3, 0.3, 0.3),
    "body": Ellipsoid(0.35, 0.16, 1.1),
    "head": Ellipsoid(0.25, 0.14, 0.45, above=0.5),
    "legs": Ellipsoid(0.3, 0.25, 0.5, above=-0.6),
    "ceiling": Ellipsoid(0.35, 0.35, 0.9, above=1.3),
    "upright": Ellipsoid(0.07, 0.08, 1.3),
    "stalk": Ellipsoid(0.03, 0.06, 1.0),
}
SOLID = {"close": Ellipsoid(0.3, 0.2, 0.6), "around": Ellipsoid(0.9, 0.9, 1.2)}
THINGS = {
    **_in_windows(FAR_WINDOWS),
    **{f"seen_in_{name}": "The count of the points that have a score." for name in AROUND},
    **{f"solid_{name}": "The count of those points, each times 1 − its score." for name in SOLID},
}
"""What the ray network reads after its rays, if the first is a screen."""

BRIGHT = {
    **{f"bright_{name}": "The count of the bright points, less that of none." for name in SOLID},
    "rarely_so_bright": "The natural logarithm of the flakes for each that is as bright.",
    "bright_as_surfaces": "The share of the surfaces at the flakes' ranges that are darker.",
}
"""What it reads last. These are 0 except when a bright point is judged again.

A point is *bright* if it is brighter than nearly all the scan's flakes, and those are dark.
"""

ECHOES = {
    "nearest": "The natural logarithm of the distance to the nearest of four echoes within 0.5 m.",
    "fourth": "The same for the last of them.",
    "real_close": "How many of them are real, counting half at 8 cm.",
    "real": "How many of them are real.",
    "upright": "How many lie on the point's vertical, counting real ones twice.",
}
TRACES = {
    "spot": Ellipsoid(0.2, 0.15, 0.35),
    "upright": Ellipsoid(0.08, 0.1, 1.3),
    "body": Ellipsoid(0.4, 0.35, 1.2),
}
CAR = Ellipsoid(1.6, 1.6, 1.2)
_SPARED = {
    f"spared_in_{name}": "The count of the suspected points that are real." for name in TRACES
}
_FOLLOWED = {
    f"followed_{name}": "The same, where those around the point have come from." for name in TRACES
}
MEMORY = {
    "alone": "The probability that the point got alone, as a logit.",
    "distance": "The natural logarithm of its range.",
    "elevation": SURROUNDINGS["elevation"],
    "snowfall": "The natural logarithm of the share of the scan that is surely snow.",
    "witnesses": "How many earlier scans there are, up to three.",
    **{f"{name}_now": f"In its own scan. {text}" for name, text in _SPARED.items()},
    "spared_in_car_now": "As spared_in_spot_now, in a larger space.",
    "followed_car_last": "As followed_spot_last, in that space.",
    **{
        f"{name}_riding": f"In the last, at rest with the sensor. {text}"
        for name, text in ECHOES.items()
    },
    **{
        f"{name}_{when}": f"{which}. {text}"
        for when, which in (("last", "In the last scan"), ("earlier", "The earlier scans' mean"))
        for name, text in (ECHOES | _SPARED | _FOLLOWED).items()
    },
    "travel": "The natural logarithm of how far those points have come in each scan.",
    "on_line": "The highest share of the earlier scans that have an echo on one line through it.",
    "real_on_line": "The same, counting real echoes.",
    "on_steep_line": "As on_line, times the line's sine.",
    "real_on_steep_line": "As real_on_line, times the line's sine.",
    "off_line": "The fewest echoes of a scan that lie off such a line.",
}
"""What the memory network reads. An echo is as *real* as 1 less the probability that it got."""

VERSION_1 = {"shape": [*SHAPE][:34], "rays": [*SHAPE][:34] + [*RAYS][:43]}
"""What each network reads, in weights from before they named their features."""
