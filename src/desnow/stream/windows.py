"""From a source's scans to their windows, which `conclude` may then take in any order."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial

from desnow.cleaning.memory.history import History, Window
from desnow.cleaning.memory.recall import Observation
from desnow.cleaning.steps import CleanerSettings, observe, settle
from desnow.cloud import PointCloud
from desnow.compute.threads import Once
from desnow.errors import DesnowError, concerning
from desnow.stream.sources import Entry, Read, Stream


class Windows:
    """Takes every scan in its turn, and reads none: a window that is never used costs nothing.

    Windows share their scans, so each is judged once in a process, and is freed with the last
    window that holds it. They can be pickled, for a cluster.
    """

    def __init__(self, settings: CleanerSettings) -> None:
        self._settings = settings
        self._stream: Stream | None = None

    def settings_for(self, stream: Stream) -> Once[CleanerSettings]:
        """With what its first scans settle. A new stream takes the last one's place."""
        if stream is not self._stream:
            self._stream, self.history = stream, History(self._settings.memory)
            self._settled = Once(partial(_settled, self._settings, stream))
        return self._settled

    def add(self, entry: Entry) -> Window:
        settled = self.settings_for(entry.stream)
        return self.history.add(partial(_observed, settled, entry))


def readable(reads: Iterable[Read]) -> Iterator[PointCloud]:
    for read in reads:
        with suppress(Exception):  # Whatever a library makes of a damaged file, its turn reports.
            cloud = read()
            yield cloud


def _settled(settings: CleanerSettings, stream: Stream) -> CleanerSettings:
    if not stream.may_be_unrelated:
        return settle(settings, readable(stream.samples))
    clouds = (c for c in readable(stream.samples) if settings.finds_sensors or c.seeks_origin)
    with suppress(DesnowError):
        return settle(settings, clouds, may_be_unrelated=True)
    return settings


def _observed(settled: Once[CleanerSettings], entry: Entry) -> Observation:
    with concerning(entry):
        return observe(settled(), [entry.read(), *entry.partners], entry.time, entry.pose)
