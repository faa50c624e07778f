"""The calls for one scan. Each is a view of a `Cleaner` that sees that scan alone."""

from typing import Any

from numpy.typing import ArrayLike

from desnow.cleaning.cleaner import Cleaner
from desnow.cleaning.maps.cleanings import clean_if_map
from desnow.cleaning.registry import DEFAULT, MethodLike
from desnow.cleaning.result import Cleaning
from desnow.cleaning.steps import index
from desnow.cloud import CloudLike, Mask, PointCloud, Singles, as_cloud, as_mask
from desnow.errors import DesnowError, warn_of
from desnow.geometry.scan import Scan
from desnow.methods.base import KeepAll, Verdict
from desnow.restoring.restorer import CONFIDENCE, Restorer

_USED_BY = {
    "restore": "`desnow.clean` gives a restored cloud",
    "flatten": "`desnow.clean` gives a flat cloud",
    "memory": "a `Cleaner` weighs each scan of a stream against the last few",
}


def clean(cloud: CloudLike, method: MethodLike = DEFAULT, **settings: Any) -> Cleaning:
    """Take the snow out of one scan; or of a map, if its rows have times.

    Args:
        cloud: A `PointCloud`; an (N, 3), (N, 4) or (H, W, C) array or tensor; an Open3D cloud; or
            a record array, dict, data frame or Arrow table with x, y and z.
        method: A method's name, a parameter file from `desnow tune`, a function, or a `Method`.
        **settings: `origin`, `units`, `restore` and `flatten`, as `Cleaner` takes them; and the
            method's parameters, such as `threshold`, `weights` or `threads`.

    Returns:
        The cleaned cloud, the verdict on each row, the sensors' places and any notes.

    Raises:
        DesnowError: If an argument is not valid, or the method cannot judge such a cloud.
    """
    _refuse(settings, "memory")
    cleaner = Cleaner(method, **settings)
    cloud = as_cloud(cloud, cleaner.settings.origin, cleaner.settings.units)
    return clean_if_map(cleaner.settings, cloud) or cleaner(cloud)


def detect(cloud: CloudLike, method: MethodLike = DEFAULT, **settings: Any) -> Mask:
    """Find the snow in one scan. Notes become warnings of the class `DesnowWarning`.

    Args:
        cloud: The scan, as `clean` takes it.
        method: A method's name, a parameter file from `desnow tune`, a function, or a `Method`.
        **settings: `origin` and `units`, as `Cleaner` takes them; and the method's parameters.

    Returns:
        True for each row that is snow.

    Raises:
        DesnowError: If an argument is not valid, or the method cannot judge such a cloud.
    """
    scan, verdict = _judged(cloud, method, settings)
    return scan.cloud.shaped(scan.to_rows(verdict.snow))


def score(cloud: CloudLike, method: MethodLike = DEFAULT, **settings: Any) -> Singles:
    """Say how surely each row is snow. Notes become warnings of the class `DesnowWarning`.

    Args:
        cloud: The scan, as `clean` takes it.
        method: A method's name, a parameter file from `desnow tune`, a function, or a `Method`.
        **settings: `origin` and `units`, as `Cleaner` takes them; and the method's parameters.

    Returns:
        Each row's probability of being snow. A filter, which has none, gives 0 or 1.

    Raises:
        DesnowError: If an argument is not valid, or the method cannot judge such a cloud.
    """
    scan, verdict = _judged(cloud, method, settings)
    return scan.cloud.shaped(scan.to_rows(verdict.probability))


def _refuse(settings: dict[str, Any], *unused: str) -> None:
    """A `Cleaner` takes these, but they would do nothing in this call."""
    for name in unused:
        if settings.pop(name, None):
            raise DesnowError(f"`{name}=` has no effect in this call; {_USED_BY[name]}")


def _judged(cloud: CloudLike, method: MethodLike, settings: dict[str, Any]) -> tuple[Scan, Verdict]:
    _refuse(settings, *_USED_BY)
    cleaner = Cleaner(method, **settings)
    cloud = as_cloud(cloud, cleaner.settings.origin, cleaner.settings.units)
    if whole := clean_if_map(cleaner.settings, cloud):
        scan, verdict = whole.scan, whole.verdict
    else:
        scan = index(cleaner.settings, cloud)
        verdict = cleaner.settings.method.judge(scan)
    warn_of(scan.notes, depth=2)
    return scan, verdict


def restore(
    cloud: CloudLike,
    snow: ArrayLike,
    *,
    confidence: float = CONFIDENCE,
    weights: str = "default",
    **settings: Any,
) -> PointCloud:
    """Find the surface points that some rows hid.

    A ray gets no point if it has a real echo, or only sky behind it.

    Args:
        cloud: The scan, as `clean` takes it.
        snow: True for each row that is snow, as `detect` gives it.
        confidence: How sure a point must be. Lower gives more points, and more wrong ones.
        weights: default, simulated, or a file from `desnow train restorer`.
        **settings: `origin` and `units`, as `Cleaner` takes them.

    Returns:
        The restored points alone, with the cloud's fields.

    Raises:
        DesnowError: If an argument is not valid, or the cloud is no scan around its sensor.
    """
    _refuse(settings, *_USED_BY)
    restorer = Restorer(confidence, weights)
    scan = index(Cleaner(KeepAll(), restore=restorer, **settings).settings, cloud)
    return restorer.restore_points(scan, scan.to_points(as_mask(snow, scan.cloud))).cloud
