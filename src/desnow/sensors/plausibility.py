"""Whether a cloud can be one scan taken from its origin."""

import math

import numpy as np

from desnow.cloud import Doubles, Origin, as_origin
from desnow.compute.jit import kernel
from desnow.compute.sampling import evenly
from desnow.errors import DesnowError
from desnow.geometry.index.tree import Indices
from desnow.geometry.scan import Scan, Unjudged
from desnow.sensors.vertical import find_up

_FARTHEST_MEDIAN = 300.0  # Metres. No vehicle's sensor has half its echoes farther away.
_LEAVES = 256  # Of the tree, sampled. They show a scan's thinning to within a tenth.
_AMID = 0.75  # Of the median range. With a tenth of the points nearer, the origin is amid them.
_USUAL_MEDIAN = 15.0  # Metres. A street's median range is 5 to 25 m, and so 16 to 80 in feet.
_HIGH_MEDIAN = 60.0  # Metres. Beyond it, feet are likelier than so open a scene.
_HIGH_MOUNT = 3.6  # Metres above the ground. Few sensors are higher, and most are in feet.
_PLAIN_LEAD = 0.1  # Of one correlation over another. The sample is no more exact.
_WIDE_LEAD = 0.35  # The same, to refuse a cloud. Quarters of real scans reach 0.25 by chance.
_LOW_MOUNT = 0.25  # Metres above the ground. A vehicle's frame has its origin lower.
_LEAST_BELOW = 0.03  # Of the nearer points. So few may be a kerb's foot, or reflections.
_STEEP_SINE = 0.17  # Rays that dip by 10° or more mostly meet the ground.
_FEWEST_STEEP = 10  # Sampled points. Fewer may be reflections below the road.
_MAY_BE_FEET = Unjudged(
    "the scan is so large that its units may be feet, in which case most snow stays; "
    'state them with `units="ft"` or `units="m"`'
)


def check_centred(scan: Scan) -> None:
    """Refuse a cloud that plainly is not one scan, in metres, around its origin."""
    if scan.centred or not len(scan):
        return
    ranges = _sorted_ranges(scan)
    median = ranges[len(ranges) // 2]
    if median > _FARTHEST_MEDIAN and ranges[len(ranges) // 10] < _AMID * median:
        raise DesnowError(
            f"half its points would be over {median:,.0f} m away, so its units are probably wrong. "
            "State them with `units=` mm, cm, in or ft"
        )
    if fault := centring_fault(scan):
        raise DesnowError(
            f"this is not one scan around its origin: {fault}. If it is one scan, give the "
            "sensor's place with `origin=`; a map's scans must be cleaned before they are joined"
        )
    if scan.cloud.units is None and median > _USUAL_MEDIAN and _seems_in_feet(scan, median):
        scan.notes.append(_MAY_BE_FEET)
    scan.centred = True


def _sorted_ranges(scan: Scan) -> Doubles:
    return np.sort(evenly(scan.ranges, _LEAVES))


def _seems_in_feet(scan: Scan, median: float) -> bool:
    step = len(scan) // _LEAVES + 1
    drops = (scan.origins[scan.sensors[::step]] - scan.xyz[::step]) @ scan.up
    drops = drops[drops > _STEEP_SINE * scan.ranges[::step]]
    high = np.count_nonzero(drops > _HIGH_MOUNT)
    return bool(median > _HIGH_MEDIAN or high > max(len(drops) / 2, _FEWEST_STEEP))


def centring_fault(scan: Scan) -> str | None:
    """A scan's points thin out with their distance from the sensor, which shows where that was."""
    if not len(scan):
        return None
    sample = _sorted_ranges(scan)
    if (median := sample[len(sample) // 2]) > _FARTHEST_MEDIAN:
        return f"half its points are over {median:.3g} m away"
    if scan.basis in ("confirmed", "found"):
        return None
    faults = [_spreading_fault(scan, as_origin(origin)) for origin in scan.origins]
    return faults[0] if all(faults) else None


def is_plausible(scan: Scan, place: Origin) -> bool:
    """Whether a sensor can have been at a place: amid the points, and above the ground."""
    offsets = evenly(scan.xyz, _LEAVES) - place
    ranges = np.linalg.norm(offsets, axis=1)
    median = np.median(ranges)
    heights = offsets[ranges <= median] @ find_up(scan.points, place)
    is_raised = np.mean(heights < -_LOW_MOUNT) > _LEAST_BELOW
    return bool(is_raised and median <= _FARTHEST_MEDIAN and not _spreading_fault(scan, place))


def thinning_from(scan: Scan, place: Origin) -> float:
    """How closely the points' spacing follows their distance from a place, as a correlation."""
    return _thinning(*_sample_leaves(scan.tree.nodes.boxes, scan.tree.nodes.leaves), place)


def thins_out_more_from(scan: Scan, place: Origin, *, than: Origin) -> bool:
    """Whether the points' spacing plainly follows their distance from one place, not the other."""
    return thinning_from(scan, place) > thinning_from(scan, than) + _PLAIN_LEAD


def _spreading_fault(scan: Scan, origin: Origin) -> str | None:
    nodes = scan.tree.nodes
    if len(nodes.links) < _LEAVES // 2:
        return None
    centres, sizes = _sample_leaves(nodes.boxes, nodes.leaves)
    if (from_origin := _thinning(centres, sizes, origin)) > 0.5:
        return None
    x, y, z = np.median(centres[np.argsort(sizes)[: len(sizes) // 4]], axis=0)
    from_densest = _thinning(centres, sizes, (x, y, z))
    if math.dist((x, y, z), origin) > 12 and from_densest > max(0.5, from_origin + _WIDE_LEAD):
        return f"its points spread out from about {x:.0f},{y:.0f},{z:.0f}"
    return None


@kernel
def _sample_leaves(boxes: Doubles, leaves: Indices) -> tuple[Doubles, Doubles]:
    """The centres of some of the tree's leaves, and the logarithms of their sizes."""
    centres, sizes = np.empty((_LEAVES, 3)), np.empty(_LEAVES)
    for index in range(_LEAVES):
        box = boxes[leaves[index * len(leaves) // _LEAVES]]
        for axis in range(3):
            centres[index, axis] = (box[axis] + box[axis + 3]) / 2
        sizes[index] = np.log(max(box[3] - box[0], box[4] - box[1], box[5] - box[2], 0.01))
    return centres, sizes


@kernel
def _thinning(centres: Doubles, sizes: Doubles, place: Origin) -> float:
    """The correlation of the leaves' sizes with the logarithms of their distances from a place."""
    far = size = far_squared = size_squared = product = 0.0
    for index in range(len(sizes)):
        x, y, z = centres[index, 0], centres[index, 1], centres[index, 2]
        reach = np.log((x - place[0]) ** 2 + (y - place[1]) ** 2 + (z - place[2]) ** 2 + 1)
        far, far_squared = far + reach, far_squared + reach**2
        size, size_squared = size + sizes[index], size_squared + sizes[index] ** 2
        product += reach * sizes[index]
    count = len(sizes)
    spread = (count * far_squared - far**2) * (count * size_squared - size**2)
    return float((count * product - far * size) / np.sqrt(max(spread, 1e-12)))
