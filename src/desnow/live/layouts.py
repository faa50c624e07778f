"""A `Cleaner` for each kind of cloud that comes on one topic."""

from collections.abc import Hashable

from desnow.cleaning.cleaner import Cleaner, new_cleaner
from desnow.cleaning.steps import CleanerSettings
from desnow.cleaning.weather.baseline import Baseline
from desnow.cloud import PointCloud
from desnow.errors import DesnowError

MOST_LAYOUTS = 4  # Each holds a few scans. A topic seldom has two.


class CleanersByLayout:
    """What a cleaner has settled holds for one frame and one layout of the rows alone.

    So a driver that changes either starts afresh, and a stray message of another kind changes
    nothing for the rest.
    """

    def __init__(self, settings: CleanerSettings, baseline: Baseline | None = None) -> None:
        self._settings, self._baseline = settings, baseline
        self._cleaners: dict[Hashable, Cleaner] = {}  # The one that was used last comes last.

    def cleaner_for(self, frame: str, cloud: PointCloud) -> Cleaner:
        key: Hashable = frame, cloud.rows.dtype, cloud.grid is None
        if not len(cloud):  # A driver may give it no fields, and it tells of the same sensor.
            key = next(reversed(self._cleaners), key)
        cleaner = self._cleaners.pop(key, None) or new_cleaner(self._settings, self._baseline)
        self._cleaners[key] = cleaner
        if len(self._cleaners) > MOST_LAYOUTS:
            del self._cleaners[next(iter(self._cleaners))]
        return cleaner


def passed_on(error: Exception) -> str:
    """The note for a scan that could not be judged, whatever the cause."""
    cause = error if isinstance(error, DesnowError) else f"desnow failed with {error!r}"
    return f"a scan was passed on unchanged: {cause}"
