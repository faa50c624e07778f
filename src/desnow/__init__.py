"""Take falling snow out of LiDAR scans, and name the objects that remain.

cloud = desnow.read("scan.bin")
desnow.write("clean.bin", desnow.clean(cloud).cloud)
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from desnow.cleaning.cleaner import Cleaner as Cleaner
    from desnow.cleaning.functions import clean as clean
    from desnow.cleaning.functions import detect as detect
    from desnow.cleaning.functions import restore as restore
    from desnow.cleaning.functions import score as score
    from desnow.cleaning.registry import load_method as load_method
    from desnow.cleaning.registry import vote as vote
    from desnow.cleaning.result import Cleaning as Cleaning
    from desnow.cleaning.weather.baseline import Baseline as Baseline
    from desnow.cloud import PointCloud as PointCloud
    from desnow.errors import DesnowError as DesnowError
    from desnow.errors import DesnowWarning as DesnowWarning
    from desnow.evaluation.auditing.function import audit as audit
    from desnow.evaluation.auditing.result import Audit as Audit
    from desnow.evaluation.function import Evaluation as Evaluation
    from desnow.evaluation.function import evaluate as evaluate
    from desnow.geometry.boxes import Box as Box
    from desnow.io.formats import read as read
    from desnow.io.formats import write as write
    from desnow.io.labels import read_labels as read_labels
    from desnow.io.labels import write_labels as write_labels
    from desnow.live.messages import MessageCleaner as MessageCleaner
    from desnow.methods.base import Method as Method
    from desnow.objects.classifier import Classification as Classification
    from desnow.objects.classifier import classify as classify
    from desnow.objects.scene import FoundObject as FoundObject
    from desnow.objects.scene import find_objects as find_objects
    from desnow.objects.tracking.tracker import TrackedObject as TrackedObject
    from desnow.objects.tracking.tracker import Tracker as Tracker
    from desnow.restoring.restorer import Restorer as Restorer
    from desnow.simulation.physics import Optics as Optics
    from desnow.simulation.snowfall import simulate_snow as simulate_snow
    from desnow.view.function import show as show

# Names load on first use, so that `desnow --help` waits for neither NumPy nor Numba.
_MODULES = {
    "Audit": "evaluation.auditing.result",
    "Baseline": "cleaning.weather.baseline",
    "Box": "geometry.boxes",
    "Classification": "objects.classifier",
    "Cleaner": "cleaning.cleaner",
    "Cleaning": "cleaning.result",
    "Restorer": "restoring.restorer",
    "DesnowError": "errors",
    "DesnowWarning": "errors",
    "Evaluation": "evaluation.function",
    "FoundObject": "objects.scene",
    "MessageCleaner": "live.messages",
    "Method": "methods.base",
    "Optics": "simulation.physics",
    "PointCloud": "cloud",
    "TrackedObject": "objects.tracking.tracker",
    "Tracker": "objects.tracking.tracker",
    "audit": "evaluation.auditing.function",
    "classify": "objects.classifier",
    "clean": "cleaning.functions",
    "detect": "cleaning.functions",
    "evaluate": "evaluation.function",
    "find_objects": "objects.scene",
    "load_method": "cleaning.registry",
    "read": "io.formats",
    "read_labels": "io.labels",
    "restore": "cleaning.functions",
    "score": "cleaning.functions",
    "show": "view.function",
    "simulate_snow": "simulation.snowfall",
    "vote": "cleaning.registry",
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
