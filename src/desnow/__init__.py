"""Take falling snow out of LiDAR scans, and name the objects that remain.

cloud = desnow.read("scan.bin")
desnow.write("clean.bin", cloud[~desnow.detect(cloud)])
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from desnow.cloud import PointCloud as PointCloud
    from desnow.errors import DesnowError as DesnowError
    from desnow.errors import DesnowWarning as DesnowWarning
    from desnow.io.formats import read as read
    from desnow.io.formats import write as write
    from desnow.io.labels import read_labels as read_labels
    from desnow.io.labels import write_labels as write_labels
    from desnow.methods.base import Method as Method
    from desnow.methods.live import MessageCleaner as MessageCleaner
    from desnow.methods.registry import detect as detect
    from desnow.methods.registry import load_method as load_method
    from desnow.methods.registry import score as score
    from desnow.methods.restorer.restorer import restore as restore
    from desnow.methods.voting import vote as vote
    from desnow.objects.classifier import Classification as Classification
    from desnow.objects.classifier import classify as classify
    from desnow.objects.pose import Box as Box
    from desnow.objects.scene import FoundObject as FoundObject
    from desnow.objects.scene import find_objects as find_objects
    from desnow.weather.physics import Optics as Optics
    from desnow.weather.snowfall import simulate_snow as simulate_snow

# Names load on first use, so that `desnow --help` waits for neither NumPy nor Numba.
_MODULES = {
    "Box": "objects.pose",
    "Classification": "objects.classifier",
    "DesnowError": "errors",
    "DesnowWarning": "errors",
    "FoundObject": "objects.scene",
    "MessageCleaner": "methods.live",
    "Method": "methods.base",
    "Optics": "weather.physics",
    "PointCloud": "cloud",
    "classify": "objects.classifier",
    "detect": "methods.registry",
    "find_objects": "objects.scene",
    "load_method": "methods.registry",
    "read": "io.formats",
    "read_labels": "io.labels",
    "restore": "methods.restorer.restorer",
    "score": "methods.registry",
    "simulate_snow": "weather.snowfall",
    "vote": "methods.voting",
    "write": "io.formats",
    "write_labels": "io.labels",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
